"""Many environments from a config."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from pydantic import Field

from envloom.config.plan import Plan
from envloom.config.record import Destination
from envloom.config.resolve import resolve
from envloom.core.team import team_of
from envloom.errors import ConfigError, RefusedOptionError
from envloom.makers.env import require_suite
from envloom.makers.padding import padded
from envloom.makers.shards import PlannedShards, is_batched, steps_together
from envloom.makers.users_code import runs_users_code
from envloom.multiagent.vector_env import TeamVectorEnv
from envloom.records.monitor import Monitor
from envloom.stages.compilable import leading_compilable
from envloom.suites._sources.factories import is_batch_factory, is_live_vector
from envloom.support import limits, system
from envloom.support.values import Count, Natural, Positive, checked, choose
from envloom.vector.engine import Engine
from envloom.vector.local import local_engine
from envloom.vector.transports.transport import FaultPolicy
from envloom.vector.vector_env import LoomVectorEnv

_NumEnvs = Annotated[Count, Field(le=limits.NUM_ENVS)]
_Workers = Annotated[Natural, Field(le=limits.WORKERS)]

DEFAULT_TIMEOUT = 60.0
_WORTH_A_WORKER_SECONDS = 150e-6
"""A batch that takes less than this is done before workers would have heard of it."""


def make_vec(
    config: Any = None,
    /,
    num_envs: int | None = None,
    *,
    workers: int | None = None,
    autoreset_mode: str | AutoresetMode = "NextStep",
    timeout: float | None = None,
    start_timeout: float | None = None,
    on_failure: Literal["raise", "restart"] = "raise",
    copy: bool = True,
    address: str | None = None,
    audit: bool = False,
    pad: bool = False,
    **options: Any,
) -> LoomVectorEnv:
    """A `gymnasium.vector.VectorEnv` of `num_envs` copies of a config, or of a list of configs.

    Args:
        config: A name, mapping, file, plan or factory, as for `make`, or a list of them. A factory
            may be the class of a `VectorEnv`, or of an environment in gymnax's interface.
        num_envs: How many environments. By default the length of the list.
        workers: How many processes; 0 steps in this one. By default one for each usable core.
        autoreset_mode: "NextStep", "SameStep" or "Disabled".
        timeout: Seconds that a worker may take for a step; 60 by default.
        start_timeout: The same for start-up, a reset and every other call.
        on_failure: "restart" replaces a worker that fails, and truncates its episodes.
        copy: With False, observations are views that the next step overwrites.
        address: A Ray cluster, on each node of which `workers` then applies.
        audit: On a batched path, also plays environment 0 on the plain one, and raises
            `AuditError` at the first difference.
        pad: Pads flat observations and actions of different tasks or agents to the largest.
            `observation_mask` and `action_mask` then say which numbers are each one's own.
        options: Those of `make`. With `seed=s`, environment i gets s + i on its first reset.

    Example:
        with envloom.make_vec("CartPole-v1", 8, seed=0) as envs:
            observations, info = envs.reset()
    """
    if config is None:  # beside a positional one, `config` is a keyword of the constructor
        config = options.pop("config", None)
    plans, destination = _plans(config, num_envs, options)
    _refuse_shared_addresses(plans)
    masks: list[Any] = [None, None]
    if checked("pad", bool, pad):
        plans, *masks = padded(plans)
    workers = checked("workers", _Workers | None, workers)
    mode = _autoreset_mode(autoreset_mode)
    copy, audit = checked("copy", bool, copy), checked("audit", bool, audit)
    policy = FaultPolicy(
        checked("timeout", Positive | None, timeout) or DEFAULT_TIMEOUT,
        checked("start_timeout", Positive | None, start_timeout),
        checked("on_failure", Literal["raise", "restart"], on_failure),
    )
    if any(is_live_vector(plan.factory) for plan in {id(plan): plan for plan in plans}.values()):
        _require_one_batch(plans, bool(workers or address), bool(timeout or start_timeout), policy)
    video = destination.video if destination else None
    engine: Engine
    if address is not None:
        from envloom.vector.transports.ray.engine import cluster_engine  # loads Ray

        maker = PlannedShards(plans, video, is_alone=workers == 0, audit=audit, is_spread=True)
        engine = cluster_engine(
            checked("address", str, address), maker, len(plans), workers, mode, policy
        )
    else:
        for plan in {id(plan): plan for plan in plans}.values():
            require_suite(plan)
        if workers is None and any(plan.suite.own_worker for plan in plans):
            workers = min(len(plans), limits.WORKERS)
        wants_isolation = timeout or start_timeout or policy.on_failure == "restart"
        if workers is None and not wants_isolation and _needs_no_workers(plans):
            workers = 0
        maker = PlannedShards(plans, video, is_alone=workers == 0, audit=audit)
        engine = local_engine(maker, 0, len(plans), workers, mode, policy)
    plans, team = _with_factories_tasks(plans, engine), team_of(engine.buffers.spec)
    kind = TeamVectorEnv if team else LoomVectorEnv
    envs = kind(engine, plans, _first_seeds(plans), mode, copy)
    envs.observation_mask, envs.action_mask = masks
    envs.steps_together = envs.batched and steps_together(plans)
    if destination is not None:
        try:
            monitor = Monitor(destination, plans, team)
            envs.record_with(monitor, {"monitor_rows": monitor.video_rows()})
        except BaseException:
            envs.close()
            raise
    return envs


def make_vec_for_gymnasium(plan: Any, env_id: str, num_envs: int, **options: Any) -> LoomVectorEnv:
    """What `gymnasium.make_vec` calls for a registered plan."""
    spec = gymnasium.registry.get(env_id)
    if spec is not None and options.get("max_episode_steps") == spec.max_episode_steps:
        options.pop("max_episode_steps", None)  # Gymnasium passes the plan's own limit back
    return make_vec(plan, num_envs, **options)


def _plans(
    config: Any, num_envs: Any, options: dict[str, Any]
) -> tuple[list[Plan], Destination | None]:
    is_list = isinstance(config, Sequence) and not isinstance(config, str | bytes)
    config = list(config) if is_list else config  # OmegaConf makes its items anew on each access
    if not is_list:
        plan, destination = resolve(config, options, for_vector=True)
        if num_envs is None:
            raise ConfigError("make_vec needs num_envs, as in make_vec(config, 8).")
        return [plan] * checked("num_envs", _NumEnvs, num_envs), destination
    count = checked("num_envs", _NumEnvs, len(config) if num_envs is None else num_envs)
    if len(config) != count:
        raise ConfigError(f"Got {len(config)} configs for num_envs={count}. Give one for each.")
    distinct = {id(one): one for one in config}
    resolved = {key: resolve(one, options, for_vector=True) for key, one in distinct.items()}
    destination, *others = {destination for _, destination in resolved.values()}
    if others:
        raise ConfigError("The configs differ in record or its options. Pass those to make_vec.")
    return [resolved[id(one)][0] for one in config], destination


def _with_factories_tasks(plans: list[Plan], engine: Engine) -> list[Plan]:
    """Each factory's plan, named by the task that it made, if that was the same in all its rows."""
    distinct = {id(plan): plan for plan in plans}.values()
    if not any(plan.factory and not is_batch_factory(plan.factory) for plan in distinct):
        return plans
    try:
        tasks = engine.run("call", np.arange(len(plans)), "envloom_task", (), {})
    except BaseException:
        engine.close()
        raise
    seen = collections.defaultdict(set)
    for plan, task in zip(plans, tasks, strict=True):
        seen[id(plan)].add(task)
    named = {
        key: dataclasses.replace(plan, factory_task=seen[key].pop())
        for key, plan in {id(plan): plan for plan in plans}.items()
        if plan.factory and len(seen[key]) == 1
    }
    return [named.get(id(plan), plan) for plan in plans]


def _require_one_batch(plans: list[Plan], moves: bool, is_timed: bool, policy: FaultPolicy) -> None:
    if moves or is_timed or policy.on_failure == "restart":
        raise RefusedOptionError(
            "A live vector stays in this process, so it takes no workers, address, timeout or "
            "on_failure. Give make_vec its class."
        )
    if any(plan is not plans[0] for plan in plans) or not plans[0].batched_path:
        why = plans[0].path.removeprefix("plain: ") if not plans[0].batched_path else "a list"
        raise RefusedOptionError(
            f"A live vector is one batch, and cannot be taken apart ({why}). "
            "Give make_vec its class."
        )


def _first_seeds(plans: Sequence[Plan]) -> list[int | None]:
    """Configs that give different seeds keep them. One seed for all counts up from there."""
    is_shared = len({plan.seed for plan in plans}) == 1
    return [
        plan.seed + env if is_shared and plan.seed is not None else plan.seed
        for env, plan in enumerate(plans)
    ]


def _refuse_shared_addresses(plans: Sequence[Plan]) -> None:
    distinct = {id(plan): plan for plan in plans}
    claims = {key: plan.suite.claims(plan.recipe) for key, plan in distinct.items()}
    owners: dict[str, int] = {}
    for env, plan in enumerate(plans):
        for address in claims[id(plan)]:
            if owners.setdefault(address, env) != env:
                raise ConfigError(
                    f"Environments {owners[address]} and {env} would both use {address}, and so "
                    "play one game. Give num_envs=1, or a list of configs with an address each."
                )


def _autoreset_mode(given: Any) -> AutoresetMode:
    if isinstance(given, AutoresetMode):
        return given
    return AutoresetMode(choose("autoreset_mode", given, [mode.value for mode in AutoresetMode]))


def _is_wholly_compiled(plan: Plan) -> bool:
    """Python for each row would hold the threads up."""
    path, stages = plan.batched_path, plan.stages
    has_python = path is None or path.needs_python or plan.wrappers
    return not has_python and len(leading_compilable(stages)) == len(stages)


def _needs_no_workers(plans: Sequence[Plan]) -> bool:
    if not system.IS_POSIX:
        return True  # there are none to be had
    distinct = {id(plan): plan for plan in plans}.values()
    if is_batched(plans) and all(map(_is_wholly_compiled, distinct)):
        return True
    if any(map(runs_users_code, distinct)):
        return False  # which may hang or crash, and only a worker has a deadline
    seconds = 0.0
    for plan in plans:
        cost = plan.suite.step_seconds(plan.recipe)
        seconds += _WORTH_A_WORKER_SECONDS if cost is None else cost
        if seconds >= _WORTH_A_WORKER_SECONDS:
            return False
    return True
