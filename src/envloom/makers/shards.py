"""Builds the shard for some of a vector's plans, in whichever process is to run it."""

import contextlib
import logging
from collections.abc import Callable, Sequence
from typing import Any

from envloom.config.plan import Plan
from envloom.config.record import VideoConfig
from envloom.core.batched_path import NeedsPlainPathError
from envloom.core.simulator import Simulator
from envloom.core.stand_in import StandIn
from envloom.env.pipeline import Pipeline
from envloom.errors import RefusedOptionError
from envloom.makers.env import arranged_stages, build, chain_of
from envloom.makers.probe import disagreement
from envloom.makers.registry import CarriedRegistry
from envloom.makers.users_code import runs_users_code
from envloom.multiagent.stages import is_agent_rewards
from envloom.vector.machine import MemoryGauge, usable_cores, weigh_batch
from envloom.vector.shard import Shard

_FEW_ROWS = 512


def is_batched(plans: Sequence[Plan]) -> bool:
    """Whether one path takes all of these plans together."""
    distinct = {id(plan): plan for plan in plans}.values()
    paths = {plan.batched_path and plan.batched_path.name for plan in distinct}
    return len(paths) == 1 and None not in paths


def steps_together(plans: Sequence[Plan]) -> bool:
    """Whether some of them run on an engine that cannot leave an environment at rest."""
    distinct = {id(plan): plan for plan in plans}.values()
    return any(plan.batched_path and plan.batched_path.own_mode for plan in distinct)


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
        if audit and not is_batched(plans):
            why = next((p.path for p in plans if not p.batched_path), "plain: the plans differ")
            raise RefusedOptionError(f"audit=True checks a batched path, and this one is {why}.")

    def __call__(self, start: int, stop: int) -> Shard:
        if start:  # a worker other than the first, which would only repeat its hints
            logging.getLogger("envloom.hints").disabled = True
        plans = self._plans[start:stop]
        neighbours = plans if self._is_spread else self._plans
        if len(plans) > _FEW_ROWS and is_batched(plans) and not steps_together(plans):
            weigh_batch(
                lambda rows: PlannedShards([plans[0]] * rows, None, True)(0, rows), len(neighbours)
            )
        gauge = MemoryGauge(len(plans), len(neighbours), len(set(map(id, neighbours))) == 1)
        filmed = range(min(self._video.envs, stop) - start if self._video else 0)

        def make_pipeline(row: int, simulator: Simulator | None) -> Pipeline:
            plan, video = plans[row], self._video if row in filmed else None
            # In the caller's process, `get_attr` hands out the engine itself.
            is_sealed = plan.is_tuned_here and not (self._is_alone or runs_users_code(plan))
            return build(plan, video, simulator, is_sealed, is_plain=is_batched([plan]) and audits)

        audits = self._audit and start == 0
        if is_batched(plans) and (shard := self._compiled(plans, filmed, make_pipeline, audits)):
            return shard
        with contextlib.ExitStack() as on_error:
            built = (gauge.passed(make_pipeline(row, None)) for row in range(len(plans)))
            shard = Shard(dict(enumerate(map(on_error.enter_context, built))))
            on_error.pop_all()
        return shard

    def _compiled(
        self, plans: Sequence[Plan], filmed: range, make_pipeline: Callable[..., Any], audits: bool
    ) -> Shard | None:
        """None where the rows cannot share a batch, or disagree with the installed package."""
        from envloom.vector.compiled_row import Batch  # these load Numba
        from envloom.vector.compiled_shard import CompiledShard

        threads = usable_cores() if self._is_alone else 1
        batches, in_python = [], set(filmed)
        with contextlib.ExitStack() as unless_taken:
            for plan, places in _grouped(plans):
                assert plan.batched_path is not None
                try:
                    template = plan.batched_path.open(plan.recipe, len(places), threads)
                except NeedsPlainPathError as reason:
                    _give_way(plan, str(reason))
                    return None
                unless_taken.callback(template.release)
                chain, stages = chain_of(plan, template), arranged_stages(plan, template)
                if plan.wrappers or not all(map(is_agent_rewards, stages[len(chain.stages) :])):
                    in_python.update(places)
                if plan.batched_path.own_mode and (in_python or audits):
                    raise RefusedOptionError(
                        f"{plan.name} steps all its environments at once, and record_video, audit "
                        "and stages in Python take them one by one. With tuned=False, make_vec "
                        "builds a vector for each environment."
                    )
                batches.append(Batch(chain, places))
                if not _agrees(plan, batches[-1]):
                    return None
            if len({batch.template.info_dtype for batch in batches}) > 1:
                return None
            shard = CompiledShard(batches, sorted(in_python), make_pipeline, threads, audits)
            unless_taken.pop_all()
        return shard


def _grouped(plans: Sequence[Plan]) -> list[tuple[Plan, list[int]]]:
    """The rows of each plan. Comparing plans is slow, and most vectors have one."""
    by_identity: dict[int, list[int]] = {}
    for row, plan in enumerate(plans):
        by_identity.setdefault(id(plan), []).append(row)
    groups: dict[Any, list[int]] = {}
    for rows in by_identity.values():
        groups.setdefault((plans[rows[0]], plans[rows[0]].render_mode), []).extend(rows)
    return [(plan, sorted(rows)) for (plan, _), rows in groups.items()]


def _agrees(plan: Plan, batch: Any) -> bool:
    first = batch.simulators[0]
    if not isinstance(first, StandIn) or not first.probe_steps:
        return True
    reason = disagreement(first)
    batch.renew_first_row()
    if reason is not None:
        _give_way(plan, reason)
    return reason is None


def _give_way(plan: Plan, reason: str) -> None:
    logging.getLogger("envloom.hints").warning(
        "%s runs on the plain path, since the batched one does not agree with the installed "
        "package: %s.",
        plan.name,
        reason,
    )
