"""Builds the shard for some of a vector's plans, in whichever process is to run it."""

import contextlib
import logging
from collections.abc import Sequence

from envloom.config.plan import Plan
from envloom.config.record import VideoConfig
from envloom.core.batched_simulator import (
    ArraySimulator,
    BatchedPath,
    BatchedSimulator,
    ThreadedSimulator,
)
from envloom.core.simulator import Simulator
from envloom.env.pipeline import Pipeline
from envloom.errors import RefusedOptionError
from envloom.makers.env import build
from envloom.makers.probe import disagreement
from envloom.makers.registry import CarriedRegistry
from envloom.makers.users_code import runs_users_code
from envloom.stages import TeamReward
from envloom.stages.schedule import schedule_of
from envloom.vector.batched.threaded_shard import ThreadedShard
from envloom.vector.machine import MemoryGauge, usable_cores, weigh_batch
from envloom.vector.plain_shard import PlainShard
from envloom.vector.shard import Shard

_FEW_ROWS = 512


def batched_path(plans: Sequence[Plan]) -> BatchedPath | None:
    """The path that takes all of these plans together, if one does."""
    path = plans[0].batched_path
    distinct = {id(plan): plan for plan in plans}.values()
    if path is None or any(plan.native_path != path.name for plan in distinct):
        return None
    is_uniform = len({(plan, plan.render_mode) for plan in distinct}) == 1
    return path if is_uniform or path.mixes_recipes else None


def _opened(plans: Sequence[Plan]) -> BatchedSimulator | None:
    """The plans' batched simulator, if they have one that agrees with the installed package."""
    path = batched_path(plans)
    if path is None:
        return None
    simulator = path.open([plan.recipe for plan in plans])
    with contextlib.ExitStack() as unless_taken:
        unless_taken.callback(simulator.close)
        reason = disagreement(simulator) if isinstance(simulator, ArraySimulator) else None
        if reason is None:
            unless_taken.pop_all()
            return simulator
    logging.getLogger("envloom.hints").warning(
        "%s runs on the plain path, since the batched one does not agree with the installed "
        "package: %s.",
        plans[0].name,
        reason,
    )
    return None


class PlannedShards:
    def __init__(
        self,
        plans: Sequence[Plan],
        video: VideoConfig | None,
        is_alone: bool,
        is_spread: bool = False,
        audit: bool = False,
    ) -> None:
        """`is_alone`: a shard has its machine to itself. `is_spread`: there may be several."""
        uses_ids = any(plan.suite.name == "gym" for plan in plans)
        self._registry = CarriedRegistry() if uses_ids else None
        self._plans = plans
        self._is_alone = is_alone
        self._is_spread = is_spread
        self._video = video
        self._audit = audit
        if audit and not batched_path(plans):
            why = next((p.path for p in plans if not p.batched_path), "plain: the plans differ")
            raise RefusedOptionError(f"audit=True checks a batched path, and this one is {why}.")

    def __call__(self, start: int, stop: int) -> Shard:
        if start:  # a worker other than the first, which would only repeat its hints
            logging.getLogger("envloom.hints").disabled = True
        plans = self._plans[start:stop]
        neighbours = plans if self._is_spread else self._plans
        if len(plans) > _FEW_ROWS and batched_path(plans):
            weigh_batch(
                lambda rows: PlannedShards([plans[0]] * rows, None, True)(0, rows), len(neighbours)
            )
        gauge = MemoryGauge(len(plans), len(neighbours), len(set(map(id, neighbours))) == 1)

        def make_pipeline(row: int, simulator: Simulator | None) -> Pipeline:
            has_video = self._video is not None and start + row < self._video.envs
            plan, video = plans[row], self._video if has_video else None
            # In the caller's process, `get_attr` hands out the engine itself.
            is_sealed = plan.tuned and not (self._is_alone or runs_users_code(plan))
            return gauge.passed(build(plan, video, simulator, is_sealed))

        shard: Shard
        with contextlib.ExitStack() as on_error:
            if simulator := _opened(plans):
                on_error.callback(simulator.close)
                is_uniform = all(plan.stages == plans[0].stages for plan in plans)
                stages = [stage for stage in plans[0].stages if type(stage) is not TeamReward]
                schedule = schedule_of(stages) if is_uniform else None
                if isinstance(simulator, ThreadedSimulator):
                    shard = ThreadedShard(simulator, len(plans), schedule, make_pipeline)
                else:
                    from envloom.vector.batched.array_shard import ArrayShard  # loads Numba

                    assert isinstance(simulator, ArraySimulator)
                    assert schedule is not None
                    shard = ArrayShard(simulator, len(plans), schedule, make_pipeline)
                shard.audits = self._audit and start == 0
                shard.threads = usable_cores() if self._is_alone else 1
            else:
                rows = range(len(plans))
                shard = PlainShard(
                    [on_error.enter_context(make_pipeline(row, None)) for row in rows]
                )
            on_error.pop_all()
        return shard
