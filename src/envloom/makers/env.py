"""One environment from a config."""

import dataclasses
import functools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

import gymnasium

from envloom.config.plan import Plan
from envloom.config.record import VideoConfig
from envloom.config.resolve import resolve
from envloom.config.sources import Config
from envloom.core.dynamics import DynamicsSimulator
from envloom.core.simulator import Simulator
from envloom.core.stage import Stage
from envloom.core.team import TEAM_KEY, TeamSimulator, team_of
from envloom.env.binding import compiled_chain
from envloom.env.pipeline import Pipeline
from envloom.errors import RefusedOptionError, UnsupportedError, unknown
from envloom.makers.factories import fit_limit, simulator_from, task_of
from envloom.makers.specs import limit_of, spec_of
from envloom.multiagent.stages import for_team, team_above
from envloom.records.monitor import Monitor
from envloom.records.video import VideoPipeline
from envloom.stages import Stack
from envloom.stages.entry import on_entries
from envloom.suites.atari.acceleration import building
from envloom.suites.gym.simulator import GymSimulator

if TYPE_CHECKING:
    from envloom.compiled.chain import Chain
    from envloom.multiagent.aec_env import LoomAECEnv
    from envloom.multiagent.parallel_env import LoomParallelEnv

    _Made = Pipeline | LoomParallelEnv | LoomAECEnv


@overload
def make(config: Callable[[], gymnasium.Env[Any, Any]], /, **options: Any) -> Pipeline: ...
@overload
def make(config: Config | None = None, /, **options: Any) -> "_Made": ...
def make(config: Config | None = None, /, **options: Any) -> "_Made":
    """One environment: a `gymnasium.Env`, or for several agents a `ParallelEnv` or `AECEnv`.

    Args:
        config: A name such as "atari/pong", a mapping, a config file, a plan, or a function
            that returns an environment.
        **options: These override the config. Common ones are `protocol`, `mode`, `seed`,
            `frame_skip`, `frame_stack`, `size`, `grayscale`, `life_loss`, `reward_clip`,
            `max_episode_steps`, `wrappers`, `render_mode`, `record` and `method`. A suite adds
            its own, and a Gymnasium id its constructor's keywords.

    Example:
        with envloom.make("atari/pong", protocol="sb3", seed=0) as env:
            observation, info = env.reset()
            observation, reward, terminated, truncated, info = env.step(0)
    """
    env = make_pipeline(config, **options)
    if (team := team_of(env)) is None:
        return env
    from envloom.multiagent.aec_env import LoomAECEnv  # these load PettingZoo
    from envloom.multiagent.parallel_env import LoomParallelEnv

    return LoomAECEnv(env) if team.takes_turns else LoomParallelEnv(env)


def make_pipeline(config: Any, /, **options: Any) -> Pipeline:
    """Always a `gymnasium.Env`: several agents share arrays, as in a row of `make_vec`."""
    plan, destination = resolve(config, options)
    require_suite(plan)
    env = build(plan, destination.video if destination else None)
    plan, env.first_seed = env.plan, plan.seed
    if destination is not None:
        try:
            env.recorder = monitor = Monitor(destination, [plan], team_of(env))
            if isinstance(env, VideoPipeline):
                env.monitor_rows = monitor.rows_of(0)
        except BaseException:
            env.close()
            raise
    return env


def make_for_gymnasium(plan: Config, env_id: str, **options: Any) -> Pipeline:
    """What `gymnasium.make` calls for a registered plan, or for an environment's `spec`."""
    env = make_pipeline(plan, **options)
    env.spec = spec_of(env.plan, env_id, limit_of(env, env.plan))
    return env


def staged(env: gymnasium.Env[Any, Any], *stages: Stage) -> Pipeline:
    wrapped = Pipeline(GymSimulator(env), stages, scores=False)
    wrapped.spec = None  # the inner one would rebuild the environment without the stages
    return wrapped


def require_suite(plan: Plan) -> None:
    problem = plan.suite.problem()
    if problem is not None:
        raise UnsupportedError(f"{plan.name} cannot run here: {problem}")


def build(
    plan: Plan,
    video: VideoConfig | None = None,
    simulator: Simulator | None = None,
    is_sealed: bool = False,
    is_plain: bool = False,
) -> Pipeline:
    """The plan's pipeline, on the given simulator, or on a compiled row unless `is_plain`."""
    outermost = Pipeline if video is None else functools.partial(VideoPipeline, video=video)
    if simulator is None:
        path = None if is_plain else plan.batched_path
        if path and path.is_whole:
            simulator = path.open(plan.recipe, 1, 1)
        else:
            with building(on_core=plan.is_tuned_here):
                simulator = _simulator(plan, is_sealed, is_plain)
        if isinstance(simulator, DynamicsSimulator) and plan.is_tuned_here and not is_plain:
            chain = chain_of(plan, simulator)
            (simulator,) = chain.simulators(chain.rows(1))
    try:
        if plan.factory is not None:
            plan = dataclasses.replace(plan, factory_task=task_of(simulator))
            fit_limit(simulator, plan)
        modes = simulator.as_env().metadata.get("render_modes", [])
        if plan.render_mode is not None and plan.render_mode.removesuffix("_list") not in modes:
            raise unknown(f"render_mode for {plan.name}", plan.render_mode, modes)
        if isinstance(simulator, TeamSimulator):
            _require_team_options(plan, simulator, video)
        stages = arranged_stages(plan, simulator)
        env = (Pipeline if plan.wrappers else outermost)(simulator, stages, tuned=plan.tuned)
        if isinstance(simulator, TeamSimulator):
            env.metadata = {**env.metadata, TEAM_KEY: team_above(env.stages)}
        if plan.render_mode == f"{simulator.render_mode}_list":
            env.collect_frames()
        _declare(env, plan)
        if plan.wrappers:
            wrapped: Any = env
            for wrapper in plan.wrappers:
                wrapped = wrapper(wrapped)
            # This outer layer scores a game that one of the wrappers cuts short.
            env = outermost(GymSimulator(wrapped, plan.wrappers))
            _declare(env, plan)
    except BaseException:
        simulator.close()
        raise
    env.plan, env.remake = plan, functools.partial(build, plan)
    env.envloom_task = plan.factory_task  # type: ignore[attr-defined]  # a vector asks for it
    return env


def _declare(env: Pipeline, plan: Plan) -> None:
    """Give it a spec of the plan's, unless that of a Gymnasium id inside it says all."""
    is_changed = plan.settings.chosen_values().keys() - (
        {"keywords", "time_limit"} if plan.task else set()
    )
    if plan.stages or plan.wrappers or is_changed or env.spec is None:
        name = re.sub(r"[^\w.-]", "_", plan.name)
        env.spec = spec_of(plan, f"envloom/{name}", limit_of(env, plan))


def chain_of(plan: Plan, template: DynamicsSimulator) -> "Chain":
    if plan.factory is not None:
        fit_limit(template, plan)
    return compiled_chain(template, arranged_stages(plan, template))


def arranged_stages(plan: Plan, simulator: Simulator) -> list[Stage]:
    """What is bound for the plan's stages, where there are several agents or entries."""
    screens = plan.suite.screen_keys(plan.recipe)
    if isinstance(simulator, TeamSimulator):
        return for_team(plan.stages, simulator)
    if screens and isinstance(simulator.observation_space, gymnasium.spaces.Dict):
        return on_entries(screens, plan.stages)
    return list(plan.stages)


def _require_team_options(plan: Plan, simulator: Simulator, video: VideoConfig | None) -> None:
    if plan.wrappers:
        raise RefusedOptionError(
            "wrappers are Gymnasium's, for one agent. Apply PettingZoo's inside a factory, "
            "such as lambda: wrapper(envloom.make(...))."
        )
    if any(isinstance(stage, Stack) and stage.lazy for stage in plan.stages):
        raise RefusedOptionError("lazy_frames is for one agent: several share one array.")
    if video is not None and (video.view, simulator.render_mode) != ("simulator", "rgb_array"):
        raise RefusedOptionError(
            "With several agents, record_video shows what the simulator renders. Leave video_view "
            "out and add render_mode='rgb_array'; a factory sets that itself."
        )


def _simulator(plan: Plan, is_sealed: bool, is_plain: bool) -> Simulator:
    if plan.factory is None:
        may_compile = plan.is_tuned_here and not is_plain
        recipe = dataclasses.replace(plan.recipe, is_sealed=is_sealed, may_compile=may_compile)
        if plan.render_mode is not None and plan.suite.name != "gym":  # Gymnasium lists by itself
            recipe = dataclasses.replace(recipe, render_mode=plan.render_mode.removesuffix("_list"))
        return plan.suite.simulator(recipe)
    return simulator_from(plan)
