"""What a user's factory makes: its simulator, its task and its time limit."""

import functools
from typing import Any

import gymnasium
from gymnasium.wrappers import TimeAwareObservation, TimeLimit

from envloom.config.plan import Plan
from envloom.core.dynamics import Dynamics, DynamicsSimulator, OwnSimulator
from envloom.core.simulator import Simulator
from envloom.core.team import TeamSimulator
from envloom.core.wrappers import layers
from envloom.env.pipeline import Pipeline
from envloom.errors import RefusedOptionError
from envloom.makers.specs import limit_of
from envloom.suites._pettingzoo import is_pettingzoo, simulator_of
from envloom.suites._sources.factories import opener_of
from envloom.suites.gym import SUITE as GYM
from envloom.support.limits import NO_LIMIT

_REPEATING = ("AtariPreprocessing", "MaxAndSkipObservation", "RepeatAction")
_OWN_LIMITS = ("max_cycles", "max_steps")
"""Where PettingZoo's games and MiniGrid's keep theirs."""


def simulator_from(plan: Plan) -> Simulator:
    if (open_source := opener_of(plan.factory, plan.limit_for_factory)) is not None:
        return open_source(plan.recipe, 1, 1).plain
    settings: Any = plan.settings
    factory: Any = plan.factory
    if settings.keywords:
        factory = functools.partial(factory, **settings.keywords)
    env = factory()
    chosen = settings.chosen_values().keys() - {"keywords", "time_limit"}
    if isinstance(env, Dynamics):
        if chosen:
            raise RefusedOptionError(f"Dynamics take no {' or '.join(sorted(chosen))}.")
        return OwnSimulator(env, plan.render_mode and plan.render_mode.removesuffix("_list"))
    if is_pettingzoo(env) and chosen:
        env.close()
        raise RefusedOptionError(
            f"{' and '.join(sorted(chosen))} is for one agent. Choose the observations in the "
            "factory."
        )
    simulator = (
        simulator_of(env, factory, plan.is_tuned_here)
        if is_pettingzoo(env)
        else GYM.adopt(env, settings, factory)
    )
    if plan.render_mode not in (None, simulator.render_mode, f"{simulator.render_mode}_list"):
        simulator.close()
        raise RefusedOptionError(f"Set render_mode={plan.render_mode!r} inside the factory.")
    return simulator


def task_of(simulator: Simulator) -> str | None:
    """The name of what a factory made, where that has one."""
    if isinstance(simulator, TeamSimulator):
        name = simulator.metadata.get("name")
        return f"pettingzoo/{name}" if isinstance(name, str) and "/" not in name else name
    for layer in layers(simulator.as_env()):
        if isinstance(layer, Pipeline) and layer.plan is not None:
            return layer.plan.name
    spec = simulator.as_env().unwrapped.spec
    return None if spec is None else f"gym/{spec.id}"


def fit_limit(simulator: Simulator, plan: Plan) -> None:
    """`max_episode_steps` replaces a factory's `TimeLimit`, as it does an id's, or is refused."""
    frames = plan.limit_for_factory
    if frames is None:
        return
    if isinstance(simulator, DynamicsSimulator):
        steps = simulator.time_limit
        simulator.set_time_limit(0 if frames == NO_LIMIT else steps and max(steps, frames))
        return
    env: Any = simulator.as_env()
    if not any(isinstance(layer, TimeAwareObservation) for layer in layers(env)):
        _lengthen(env, frames)
    game = getattr(simulator, "env", env)
    base = vars(getattr(game, "unwrapped", game))
    held = {**getattr(base.get("env"), "__dict__", {}), **base}  # SISL's games lie one further in
    own = [held.get(name) for name in _OWN_LIMITS]
    limit = min((n for n in (limit_of(env), *own) if type(n) is int and n > 0), default=frames)
    if limit < frames:
        raise RefusedOptionError(
            f"What this factory makes ends its episodes after {limit} of its own steps, so a "
            "longer max_episode_steps would not hold. Set the limit inside the factory."
        )


def _lengthen(env: gymnasium.Env[Any, Any], frames: int) -> None:
    for layer in layers(env):
        kind = type(layer)
        if isinstance(layer, Pipeline):
            return
        if isinstance(layer, TimeLimit):
            layer._max_episode_steps = max(layer._max_episode_steps, frames)
        elif not kind.__module__.startswith("gymnasium.") or kind.__name__ in _REPEATING:
            frames = NO_LIMIT  # it may repeat actions, so only the stage above can count
