"""Peers for `gym/*`."""

import contextlib
import functools
import importlib.util
from collections.abc import Callable
from typing import Any

import gymnasium

from envloom.config.plan import Plan
from envloom.makers.vector import make_vec
from envloom.tools.bench.bare import bare
from envloom.tools.bench.race import Contender, random_batches, stepping
from envloom.vector.machine import usable_cores

ENVPOOL, SYNC = "EnvPool", "Gymnasium SyncVectorEnv"
_OLDER_VERSIONS = {"CliffWalking-v1": "CliffWalking-v0", "Taxi-v4": "Taxi-v3"}


def peers(plan: Plan, num_envs: int, closing: contextlib.ExitStack) -> dict[str, Contender]:
    if plan.stages or plan.factory:
        return {}
    factory = _factory(plan)
    factories = [factory] * num_envs
    concurrent = gymnasium.vector.AsyncVectorEnv
    return {
        **batched_peers(plan, num_envs, closing),
        "envloom, from a factory": started(make_vec(factory, num_envs), closing),
        SYNC: one_by_one(plan, num_envs, closing),
        "a free-running SyncVectorEnv on each core": closing.enter_context(
            bare(functools.partial(_loop, factory), num_envs)
        ),
        "Gymnasium AsyncVectorEnv": started(concurrent(factories, context="forkserver"), closing),
    }


def batched_peers(plan: Plan, num_envs: int, closing: contextlib.ExitStack) -> dict[str, Contender]:
    """EnvPool, where it can play the same task."""
    return {} if plan.settings.chosen_values() else envpool_peer(plan.task, num_envs, closing)


def one_by_one(plan: Plan, num_envs: int, closing: contextlib.ExitStack) -> Contender:
    return started(gymnasium.vector.SyncVectorEnv([_factory(plan)] * num_envs), closing)


def _loop(factory: Callable[[], gymnasium.Env[Any, Any]], count: int) -> Callable[[], Any]:
    envs = gymnasium.vector.SyncVectorEnv([factory] * count)
    envs.reset()
    actions = random_batches(envs.single_action_space, count)
    return lambda: envs.step(next(actions))


def _factory(plan: Plan) -> Callable[[], gymnasium.Env[Any, Any]]:
    return functools.partial(gymnasium.make, plan.task, **plan.settings.values()["keywords"])


def started(envs: Any, closing: contextlib.ExitStack) -> Contender:
    closing.callback(envs.close)
    envs.reset(seed=0)
    return stepping(envs, envs.single_action_space, envs.num_envs)


def envpool_peer(name: str, num_envs: int, closing: contextlib.ExitStack) -> dict[str, Contender]:
    if not importlib.util.find_spec("envpool"):
        return {}
    import envpool

    name = name if name in envpool.list_all_envs() else _OLDER_VERSIONS.get(name, name)
    if name not in envpool.list_all_envs():
        return {}
    envs = envpool.make_gymnasium(name, num_envs=num_envs, num_threads=usable_cores())
    closing.callback(envs.close)
    envs.reset()
    return {ENVPOOL: stepping(envs, envs.action_space, num_envs)}
