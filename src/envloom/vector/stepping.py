"""The part of a vector environment that resets and steps, in lockstep or in groups."""

import contextlib
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium.vector import AutoresetMode

from envloom.core.actions import ActionChecker
from envloom.errors import OrderError, brief
from envloom.vector.buffers import ALL
from envloom.vector.call_order import CallOrder, Group
from envloom.vector.engine import Engine
from envloom.vector.infos import InfoColumn
from envloom.vector.results import Results, StepResult
from envloom.vector.worker_handle import Job, error_of

_LAST_STEP_SECONDS = 3.0


class Recorder(Protocol):
    """Sees every reset and step once, even those whose result the caller never got."""

    def note_reset(
        self, info: dict[str, Any], was_reset: np.ndarray, seeds: list[int | None]
    ) -> None: ...

    def note_step(self, info: dict[str, Any], envs: np.ndarray, ended: np.ndarray) -> None: ...

    def note_jump(self, envs: list[int]) -> None: ...

    def save(self) -> Any: ...

    def load(self, state: Any) -> None: ...

    def close(self) -> None: ...


class _Reset(NamedTuple):
    job: Job
    mask: np.ndarray
    seeds: list[int | None]


class Stepper:
    """Its arguments have been checked, but for actions. `ids` of None means all environments."""

    def __init__(
        self,
        engine: Engine,
        checker: ActionChecker,
        first_seeds: list[int | None],
        mode: AutoresetMode,
        copy: bool,
    ) -> None:
        self.engine = engine
        self.buffers = engine.buffers
        self.mode = mode
        self.first_seeds = first_seeds
        self.recorder: Recorder | None = None
        self.all = np.arange(engine.buffers.size)
        self.order = CallOrder(engine.buffers.size)
        self.results = Results(engine.buffers, mode, copy)
        self.answers_singly = True
        """Whether `recv` may next ask for the first few that are ready, wherever they lie."""
        self._checker = checker
        self._copy = copy
        self._is_manual = mode is AutoresetMode.DISABLED
        self._resetting: _Reset | None = None
        """A reset whose end nobody has seen yet, as after Ctrl-C."""

    def reset(self, mask: np.ndarray, seeds: list[int | None], options: Any) -> dict[str, Any]:
        order, rows = self.order, self.all[mask]
        self.settle()
        order.require_ready(self.all[~mask])
        if mask.all():
            self.drop_steps()
        self.finish_interrupted()
        order.require_idle(rows)
        played: list[int | None] = [None] * len(mask)
        for row in rows.tolist():
            played[row] = self.first_seeds[row] if seeds[row] is None else seeds[row]
        order.unready.update(rows.tolist())
        job: Job = []
        parts = [(rows, options)]
        if isinstance(options, list):
            parts = list(zip(rows[:, None], options, strict=True))
        for part, own in parts:
            job += self.engine.submit("reset", part, [played[row] for row in part], own)
        reset = self._resetting = _Reset(job, mask, played)
        self.engine.settle()
        info = self._finish_reset(reset)
        if info is None:
            raise error_of(job)  # type: ignore[misc]
        return info

    def step(self, actions: Any, ids: np.ndarray | None) -> StepResult:
        order, engine = self.order, self.engine
        self._write(actions, ids)
        if ids is None and engine.steps_directly:
            try:
                columns = engine.step_directly(hands_over=self._copy)
            except BaseException as error:
                order.break_off(error)
                raise
            return self._result(columns, None)
        return self.collect(self._submit(ids, is_awaited=True))

    def send(self, actions: Any, ids: np.ndarray | None) -> None:
        self._write(actions, ids)
        self._submit(ids, is_awaited=False)

    def first_ready(self) -> Group:
        wait = False
        while True:
            self.engine.attend(wait)
            for group in self.order.sent:
                if all(task.answer is not None for task in group.job):
                    return group
            wait = True

    def collect(self, group: Group) -> StepResult:
        try:
            columns = self.engine.collect(group.job)
        except Exception as error:
            if error is error_of(group.job):
                self._break_off(error)
            raise
        return self._result(columns, self.order.take(group))

    def collect_ready(self, count: int) -> tuple[StepResult, np.ndarray]:
        """The `count` environments that were done first, and their ids."""
        order = self.order
        if (stepping := np.count_nonzero(order.stepping)) < count:
            raise OrderError(
                f"batch_size={count} is more than the {stepping} environments that are stepping. "
                "Call send() first, or ask for fewer."
            )
        self.engine.attend(wait=False)
        done = [task for group in order.sent for task in group.job if task.answer is not None]
        ready = 0
        while True:
            if (error := error_of(done)) is not None:
                self._break_off(error)
                raise error
            ready += sum(len(task.envs) for task in done)
            if ready >= count:
                ids, columns = order.take_ready(count)
                return self._result(columns, ids), ids
            done = self.engine.attend(wait=True)

    def ended(self) -> np.ndarray:
        """Which environments await a reset."""
        if self.mode is AutoresetMode.SAME_STEP:
            return np.zeros(len(self.all), bool)
        return np.logical_or(self.buffers.terminated, self.buffers.truncated)  # type: ignore[no-any-return]

    def settle(self) -> None:
        """Wait until no shard is working."""
        self.engine.settle()
        if self._resetting is not None:
            self._finish_reset(self._resetting)
        if (loss := self.engine.loss()) is not None:
            self._break_off(loss)

    def finish_interrupted(self) -> None:
        if self.order.interrupted is not None:
            self.collect(self.order.interrupted)

    def drop_steps(self) -> None:
        """Give up the steps that nobody has received. The recorder sees those that are done."""
        if self.recorder is not None and self.order.sent:
            ids, columns = self.order.take_ready(len(self.all))
            self.order.forget_steps()
            if len(ids):
                self._result(columns, ids)
        self.order.forget_steps()

    def close(self) -> None:
        """The games that steps still under way end are recorded first."""
        with contextlib.ExitStack() as closing:
            if self.recorder is not None:
                closing.callback(self.recorder.close)
            closing.callback(self.engine.close)
            if self.recorder is not None and self.order.sent:
                self.engine.finish_within(_LAST_STEP_SECONDS)
                self.drop_steps()

    def shown(self, ids: np.ndarray | None) -> None:
        """Called when these environments have new observations."""

    def vet(self, actions: list[np.ndarray], envs: np.ndarray) -> None:
        """Called with actions that fit their space, before any environment moves."""

    def _write(self, actions: Any, ids: np.ndarray | None) -> None:
        order = self.order
        envs, rows = (self.all, ALL) if ids is None else (ids, ids)
        if order.unready:
            if self._resetting is not None:
                self.settle()
            order.require_ready(envs)
        arrays = self._checker.batch(actions, envs)
        if order.sent:
            self.finish_interrupted()
            order.require_idle(envs)
        if self._is_manual and 1 in (ended := self.ended()[rows]).tobytes():
            raise OrderError(
                f"The episodes of envs {brief(envs[ended].tolist())} have ended, and autoreset is "
                "disabled. Call reset(options={'reset_mask': ...}) first, or leave them out with "
                "env_ids."
            )
        self.vet(arrays, envs)
        self.buffers.write_actions(arrays, rows)

    def _submit(self, ids: np.ndarray | None, is_awaited: bool) -> Group:
        engine = self.engine
        try:
            rows = None if ids is None else np.sort(ids)
            singly = self.answers_singly and not is_awaited
            group = self.order.add(engine.submit_step(rows, singly, is_awaited), ids)
            if is_awaited:
                self.order.interrupted = group
        except BaseException as error:
            self.order.break_off(error)
            raise
        return group

    def _result(self, columns: list[InfoColumn], ids: np.ndarray | None) -> StepResult:
        result = self.results.step(columns, ids)
        self.shown(ids)
        if self.recorder is not None:
            envs = self.all if ids is None else ids
            self.recorder.note_step(result[4], envs, result[2] | result[3])
        return result

    def _finish_reset(self, reset: _Reset) -> dict[str, Any] | None:
        self._resetting = None
        if (error := error_of(reset.job)) is not None:
            self.order.fault = error
            if self.engine.loss() is not None:
                self._break_off(error)
            return None
        self.order.begun(self.all[reset.mask].tolist())
        self.first_seeds = [None] * len(self.all)
        info = self.results.reset_info(self.engine.collect(reset.job), reset.mask)
        self.shown(None)
        if self.recorder is not None:
            self.recorder.note_reset(info, reset.mask, reset.seeds)
        return info

    def _break_off(self, fault: BaseException) -> None:
        """The games that other workers finished in that step are still recorded."""
        with contextlib.ExitStack() as afterwards:
            afterwards.callback(self.order.break_off, fault)
            self.drop_steps()
