"""Gymnasium's `EnvSpec` for a plan, from which `gymnasium.make` builds the environment again."""

import functools
import json
import math
import pkgutil
from collections.abc import Iterable
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from envloom.config.hashing import OBJECT_KEY
from envloom.config.plan import Plan
from envloom.config.sources import ENTRY_POINT
from envloom.core.dynamics import DynamicsSimulator
from envloom.core.stage import Role, Stage
from envloom.core.wrappers import layers
from envloom.env.pipeline import Pipeline
from envloom.stages import Limit
from envloom.support.limits import NO_LIMIT


def spec_of(plan: Plan, env_id: str, limit: int | None, **options: Any) -> EnvSpec:
    """It survives `to_json` unless the plan holds code, which Gymnasium then names as the cause."""
    data = plan.to_config()
    entry_point: Any = ENTRY_POINT
    arguments = {"plan": data, "env_id": env_id, **options}
    if plan.factory is not None or plan.wrappers or json.dumps(OBJECT_KEY) in json.dumps(data):
        entry_point = functools.partial(pkgutil.resolve_name(ENTRY_POINT), plan=plan)
        del arguments["plan"]
    return EnvSpec(
        env_id,
        entry_point,
        nondeterministic=plan.suite.real_time,
        max_episode_steps=limit,
        order_enforce=False,
        disable_env_checker=True,
        kwargs=arguments,
    )


def limit_of(env: gymnasium.Env[Any, Any], plan: Plan | None = None) -> int | None:
    """The most steps in an episode, where a simulator, a time limit or a stage says so."""
    limit = None if plan is None else own_limit(plan)
    for layer in reversed(list(layers(env))):
        if isinstance(layer, gymnasium.wrappers.TimeLimit) and layer._max_episode_steps < NO_LIMIT:
            limit = min(filter(None, (limit, layer._max_episode_steps)))
        elif isinstance(layer, Pipeline):
            limit = limit or (None if layer.plan is None else own_limit(layer.plan))
            if isinstance(layer.simulator, DynamicsSimulator):
                limit = limit or layer.simulator.time_limit or None
            limit = limit_above(layer.stages, limit)
    return limit


def own_limit(plan: Plan) -> int | None:
    """The simulator's, in its own steps."""
    limit = plan.suite.time_limit(plan.recipe)
    return None if limit == NO_LIMIT else limit


def limit_above(stages: Iterable[Stage], limit: int | None) -> int | None:
    """A limit on the steps beneath these stages, and their own limits, in the agent's steps."""
    for stage in stages:
        if isinstance(stage, Limit):
            limit = min(stage.steps, limit or stage.steps)
        elif stage.role is Role.REPEAT and limit is not None:
            limit = math.ceil(limit / stage.values().get("frames", 1))
    return limit
