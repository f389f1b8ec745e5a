"""Peers for `envpool/*`."""

import contextlib

import envpool

from envloom.config.plan import Plan
from envloom.suites._sources.pooled_task import keywords_of
from envloom.tools.bench.race import Contender, stepping
from envloom.vector.machine import usable_cores


def peers(plan: Plan, num_envs: int, closing: contextlib.ExitStack) -> dict[str, Contender]:
    """EnvPool is the engine itself. It has none of the plan's stages."""
    pool = envpool.make_gymnasium(
        plan.task, num_envs=num_envs, num_threads=usable_cores(), **keywords_of(plan.recipe)
    )
    pool.reset()
    return {"bare engine": stepping(pool, pool.action_space, num_envs)}
