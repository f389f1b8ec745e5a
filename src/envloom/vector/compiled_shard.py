"""The batched path: one call runs the rows' steps on threads, and no Python runs for each row.

A row with a user's stage or wrapper, or with a video, has those in Python above its compiled part.
"""

import contextlib
import logging
from collections.abc import Callable, Collection, Sequence
from time import perf_counter
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from envloom.compiled.crew import ADDRESS, FUNCTION, TABLE, TASK, TASK_WORDS, Crew
from envloom.core.batched_path import NeedsPlainPathError
from envloom.core.simulator import ResetOptions, Simulator
from envloom.core.stand_in import StandIn
from envloom.env.pipeline import Pipeline
from envloom.errors import UnsupportedError
from envloom.kernels.memory import address_of
from envloom.vector.audit import Audit
from envloom.vector.buffers import ALL, StepBuffers
from envloom.vector.compiled_infos import CompiledInfos
from envloom.vector.compiled_row import COPIED, Batch
from envloom.vector.infos import InfoColumn
from envloom.vector.lockstep import Engines
from envloom.vector.plain_row import PlainRow
from envloom.vector.row import RESET, SEEDED_RESET, STEP
from envloom.vector.shard import Seeds, Shard, Timings, spec_of
from envloom.vector.stand_in_attributes import attribute_of

PipelineMaker = Callable[[int, Simulator | None], Pipeline]
"""Builds a row's pipeline on the given simulator, or else on a plain one of its own."""
_BYTES_WORTH_HANDING_OVER = 1 << 16


class CompiledShard(Shard):
    batched = True

    def __init__(
        self,
        batches: Sequence[Batch],
        in_python: Collection[int],
        make_pipeline: PipelineMaker,
        threads: int,
        audits: bool,
    ) -> None:
        """`audits`: whether to play the first row on the plain path too."""
        self._batches, self._make_pipeline = batches, make_pipeline
        self._threads, self._audits = threads, audits
        placed = {
            at: one
            for b in batches
            for at, one in zip(b.places.tolist(), b.simulators, strict=True)
        }
        self._simulators = [placed[at] for at in range(len(placed))]
        self._is_compiled = np.ones(len(placed), bool)
        self._is_compiled[list(in_python)] = False
        self._has_begun = np.zeros(len(placed), bool)
        self._pipelines = {at: make_pipeline(at, placed[at]) for at in in_python}
        self._onlookers: dict[int, Pipeline] = {}
        """The pipelines of compiled rows, made when one is saved or asked for an attribute."""
        self._references: dict[int, Pipeline] = {}
        self._settings: dict[int, dict[str, Any]] = {}
        self._crew: Crew | None = None
        self._audit: Audit | None = None
        specs: list[Any] = [None] * len(placed)
        for batch in batches:
            spec = spec_of(self.pipeline(int(batch.places[0])))
            for at in batch.places.tolist():
                specs[at] = spec
        super().__init__(self._pipelines, specs)

    def attach(self, buffers: StepBuffers, mode: AutoresetMode) -> None:
        super().attach(buffers, mode)
        self._infos = CompiledInfos(self._batches[0].template, buffers, mode)
        self._targets = np.zeros((3, len(buffers.observations)), np.int64)
        for at, group in enumerate((buffers.observations, buffers.final_observations)):
            self._targets[at] = [column.ctypes.data for column in group]
        arrays = self.row_arrays | self._infos.arrays | {"targets": self._targets}
        arrays |= {"actions": buffers.actions[0], "is_double": buffers.is_double[0]}
        self._tasks = np.zeros((buffers.size, TASK_WORDS), np.int64)
        for batch in self._batches:
            batch.point_at(arrays | {"agents": buffers.rewards[0].size}, self._is_compiled)
            self._tasks[batch.places, FUNCTION], self._tasks[batch.places, TABLE] = batch.entry
            self._tasks[batch.places, ADDRESS] = batch.addresses
        self._tasks[:, TASK] = STEP
        self._compiled_rows = self._is_compiled.nonzero()[0]
        self._all_tasks = self._tasks[self._compiled_rows]
        self._all_tasks_address = self._all_tasks.ctypes.data
        self._engines = None
        if self._batches[0].exchange is not None:
            self._engines = Engines(self._batches, buffers, mode, self._due)
            self._threads = self._engines.threads_for_rows(self._threads)
        self.overlaps = not (self._plain_rows or self._engines)
        is_large = buffers.observations[0].nbytes >= _BYTES_WORTH_HANDING_OVER
        self._hands_over = is_large and len(buffers.observations) == 1 and not self._plain_rows
        self._crew = Crew(min(self._threads, buffers.size))
        self._audit = Audit(self._make_pipeline(0, None), buffers, mode) if self._audits else None

    def pipeline(self, row: int) -> Pipeline:
        if row in self._pipelines:
            return self._pipelines[row]
        if row not in self._onlookers:
            self._onlookers[row] = self._make_pipeline(row, self._simulators[row])
            self._onlookers[row].join_vector()
        self._onlookers[row].has_begun = bool(self._has_begun[row])
        return self._onlookers[row]

    def attribute(self, row: int, name: str) -> Any:
        if name == "get_wrapper_attr":
            return lambda wanted: self.attribute(row, wanted)
        if self.batched and isinstance(simulator := self._simulators[row], StandIn):
            try:
                return attribute_of(simulator, self._reference(row), self.pipeline(row), name)
            except NeedsPlainPathError as reason:
                self._move_to_plain_path(str(reason))
        return super().attribute(row, name)

    def set_attribute(self, row: int, name: str, value: Any) -> None:
        if self.batched and isinstance(simulator := self._simulators[row], StandIn):
            self._reference(row).require_undrawn(name)
            if simulator.set_parameter(name, value):
                pass
            elif self.pipeline(row).is_own_attribute(name):
                super().set_attribute(row, name, value)
                self._settings.setdefault(row, {})[name] = value
            else:
                if not self._reference(row).has_wrapper_attr(name):
                    self._reference(row).set_wrapper_attr(name, value)  # refused, and at no cost
                self._move_to_plain_path(f"a value of {name!r} for each environment")
                super().set_attribute(row, name, value)
        else:
            super().set_attribute(row, name, value)
        if self._audit is not None and row == 0:
            self._audit.twin.set_attribute(0, name, value)

    def take_over(self, rows: np.ndarray, pasts: list[tuple[int, bool]]) -> list[InfoColumn]:
        audit, self._audit = self._audit, None  # the buffers still hold the lost step's results
        columns, self._audit = super().take_over(rows, pasts), audit
        if audit is not None and rows[0] == 0:
            audit.follow(self.save(rows[:1]))
        return columns

    def report(self, rows: np.ndarray) -> list[tuple[int, Timings]]:
        ((count, timings),) = super().report(rows)
        if self.batched:
            timings.frames += sum(batch.frames(self._is_compiled) for batch in self._batches)
        return [(count, timings)]

    def close(self) -> None:
        with contextlib.ExitStack() as closing:
            for batch in self._batches:
                closing.callback(batch.close)
            if self._audit is not None:
                closing.callback(self._audit.twin.close)
            if self._crew is not None:
                closing.callback(self._crew.close)
            super().close()

    def _advance(self, rows: np.ndarray, index: slice | np.ndarray) -> list[InfoColumn]:
        if not self.batched:
            return super()._advance(rows, index)
        buffers, started, copy = self.buffers, perf_counter(), None
        if self._engines is not None:
            self._engines.begin(index is ALL and not (self._plain_rows or self._has_lost))
        if index is not ALL:
            compiled = rows[self._is_compiled[rows]]
            self._run(self._tasks[compiled], compiled)
        elif self._hands_over and buffers.accepts_hand_over and not self._has_lost:
            # The threads make the caller's copy as they go.
            compiled, copy = rows, np.empty_like(buffers.observations[0])
            self._targets[COPIED] = address_of(copy)
            try:
                self._run(self._all_tasks, compiled, self._all_tasks_address)
            finally:
                self._targets[COPIED] = 0
        else:
            compiled = self._compiled_rows
            self._run(self._all_tasks, compiled, self._all_tasks_address)
        buffers.handed_over = copy
        self.timings.simulator += perf_counter() - started
        columns = self._columns(compiled)
        if len(compiled) < len(rows):
            others = rows[~self._is_compiled[rows]]
            columns += super()._advance(others, others)
        if self._audit is not None and rows[0] == 0:
            self._audit.advance(columns)
        return columns

    def _begin(self, rows: np.ndarray, seeds: Seeds, options: ResetOptions) -> list[InfoColumn]:
        if not self.batched:
            return super()._begin(rows, seeds, options)
        started, is_compiled = perf_counter(), self._is_compiled[rows]
        given = np.array(seeds or [None] * len(rows), object)
        is_unrepeatable = given[0] is None and not self._has_begun[0]
        compiled, others = rows[is_compiled], rows[~is_compiled]
        for at, seed in zip(compiled.tolist(), given[is_compiled], strict=True):
            self._cursor[0] = at
            self._simulators[at].prepare(seed, None if options is None else dict(options))
            if seed is not None:
                self._simulators[at].last_seed = seed
        tasks = self._tasks[compiled]
        tasks[:, TASK] = [RESET if seed is None else SEEDED_RESET for seed in given[is_compiled]]
        self._cursor[0], self._has_begun[rows] = -1, True
        if self._engines is not None:
            self._engines.begin(False)
        self._run(tasks, compiled)
        self.timings.resets += (seconds := perf_counter() - started)
        self._seconds += seconds
        columns = self._columns(compiled)
        columns += super()._begin(others, given[~is_compiled].tolist(), options)
        if self._audit is not None and rows[0] == 0:
            if is_unrepeatable:
                self._audit.follow(self.save(rows[:1]))
            else:
                self._audit.begin(given[0], options, columns)
        return columns

    def _columns(self, rows: np.ndarray) -> list[InfoColumn]:
        return self._infos.columns(rows) if self._engines is None else self._engines.columns()

    def _run(self, tasks: np.ndarray, rows: np.ndarray, address: int = 0) -> None:
        assert self._crew is not None
        while len(tasks):
            try:
                self._crew.run(address or address_of(tasks), len(tasks))
            except Exception as error:
                at = self._cursor[0] = int(rows[self._crew.failed])
                batch = next(batch for batch in self._batches if at in batch.places)
                raise batch.cause(error, at) from None
            if self._engines is None or (waiting := self._engines.serve()) is None:
                return
            tasks, rows, address = tasks[rows.searchsorted(waiting)], waiting, 0

    def _load(self, rows: list[int], states: list[Any], simulator_only: bool) -> None:
        super()._load(rows, states, simulator_only)
        if self._audit is not None and 0 in rows:
            self._audit.follow(self.save(self.all_rows[:1]))

    def _load_rows(self, rows: list[int], states: list[Any], simulator_only: bool) -> None:
        if self.batched:
            try:
                super()._load_rows(rows, states, simulator_only)
                self._cursor[0], self._has_begun[rows] = -1, True
                for batch in self._batches:
                    batch.finish_loading()
                return
            except NeedsPlainPathError as reason:
                self._move_to_plain_path(str(reason))
        super()._load_rows(rows, states, simulator_only)

    def _reference(self, row: int) -> Pipeline:
        """A pipeline on the stand-in's plain simulator. It is never stepped."""
        plain = self._simulators[row].plain
        if id(plain) not in self._references:
            self._references[id(plain)] = self._make_pipeline(row, plain)
            self._references[id(plain)].join_vector()
        return self._references[id(plain)]

    def _move_to_plain_path(self, needed: str) -> None:
        """The results stay the same. If this fails, the rows stay as they are."""
        if not all(simulator.has_twin for simulator in self._simulators):
            raise UnsupportedError(f"This engine is one batch, and cannot give {needed}.")
        started = perf_counter()
        with contextlib.ExitStack() as on_error:
            rows = self.all_rows.tolist()
            pipelines = {at: on_error.enter_context(self._make_pipeline(at, None)) for at in rows}
            for at in rows:
                pipelines[at].join_vector()
                given = self._simulators[at].parameters() | self._settings.get(at, {})
                for name, value in given.items():
                    pipelines[at].assign(name, value)
                if self._has_begun[at]:
                    pipelines[at].load_state(self.pipeline(at).save_state())
            on_error.pop_all()
        self.timings.frames = self.report(self.all_rows)[0][1].frames
        self.close()
        self.batched = self.overlaps = False
        self._batches, self._audit, self._onlookers, self._pipelines = (), None, {}, pipelines
        self._plain_rows = {at: PlainRow(env, at, self) for at, env in pipelines.items()}
        self.buffers.handed_over = None
        self.timings.resets += perf_counter() - started
        logging.getLogger("envloom.hints").warning(
            "The batched path cannot give %s, so the environments go on along the plain path, "
            "with the same results but slower. Pass tuned=False to start them there, in workers.",
            needed,
        )
