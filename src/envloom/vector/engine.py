"""Sends commands to shards and gathers their answers."""

import contextlib
import ctypes
import errno
import os
import select
import time
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from envloom.errors import UnsupportedError
from envloom.support import system
from envloom.support.files import cause_of
from envloom.vector.buffers import StepBuffers
from envloom.vector.faults import error_for
from envloom.vector.fitting import joined_spec
from envloom.vector.infos import InfoColumn, renumbered
from envloom.vector.interrupts import held_signals
from envloom.vector.machine import require_memory
from envloom.vector.recovery import Recovery
from envloom.vector.transports.inline import InlineTransport
from envloom.vector.transports.shared_memory import SharedMemory
from envloom.vector.transports.transport import (
    STEP_ALL,
    WRITES_OBSERVATIONS,
    Failure,
    FaultPolicy,
    Request,
    Transport,
)
from envloom.vector.worker_handle import WATCH_SECONDS, Job, Task, WorkerHandle, error_of

_TAKES_VALUES = ("reset", "set_attr", "load", "show", "take_over")
_NAP_SECONDS = 50e-6
_living: "weakref.WeakSet[Engine]" = weakref.WeakSet()


class Engine:
    """Rows count from the first transport's start. `shares` gives transports memory to share."""

    def __init__(self, transports: Sequence[Transport], policy: FaultPolicy, shares: bool) -> None:
        self.policy = policy
        self._handles = [
            WorkerHandle(transport, transport.start - transports[0].start, policy)
            for transport in transports
        ]
        self._edges = np.array([0, *(handle.end for handle in self._handles)])
        self._owner = os.getpid()
        self._memory: SharedMemory | None = None
        self._restarts = policy.on_failure == "restart"
        self._last_round = 0.0
        _living.add(self)
        self.is_inline = isinstance(transports[0], InlineTransport)
        self.steps_directly = self.is_inline and not self._restarts
        try:
            self._start(shares)
        except BaseException as error:
            self.close(patient=False)
            if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.EAGAIN):
                raise UnsupportedError(
                    f"Cannot start {len(transports)} workers: {cause_of(error)} Or lower workers."
                ) from error
            raise

    def _start(self, shares: bool) -> None:
        handles, size = self._handles, self._handles[-1].end
        memory = self._memory = SharedMemory() if shares else None
        for handle in handles:
            handle.transport.launch(memory)
        spec = joined_spec([(handle.expect("launch")[0], handle.size) for handle in handles])
        require_memory(spec, size)
        shared = memory.allocate(StepBuffers.bytes_needed(spec, size)) if memory else None
        self.buffers = StepBuffers(spec, size, shared)
        self.recovery = Recovery(self.buffers, memory, self._restarts)
        for handle in handles:
            handle.transport.attach(self.buffers, handle.first)
        for handle in handles:
            handle.expect("attach")

    def pids(self) -> list[int]:
        return [pid for handle in self._handles for pid in handle.transport.pids()]

    def loss(self) -> BaseException | None:
        """Why a shard is gone, if one is. The next reset or load builds it anew."""
        return next((handle.down for handle in self._handles if handle.down is not None), None)

    def step_directly(self, hands_over: bool) -> list[InfoColumn]:
        """A step of all rows where `steps_directly` holds, with no job to keep track of."""
        transport: Any = self._handles[0].transport
        shard, buffers = transport.shard, self.buffers
        buffers.accepts_hand_over = hands_over
        try:
            return shard.step(shard.all_rows)  # type: ignore[no-any-return]
        except Exception as error:
            failure = Failure.of(error, transport.current_row(), travels=False)
        finally:
            buffers.accepts_hand_over = False
        raise error_for(failure, transport, "step")

    def run(self, command: str, rows: np.ndarray | None = None, *arguments: Any) -> list[Any]:
        return self.collect(self.submit(command, rows, *arguments))

    def submit(self, command: str, rows: np.ndarray | None = None, *arguments: Any) -> Job:
        """`rows` rise. For a command that takes a value for each, those are the first argument."""
        if command in ("reset", "load"):
            self.recovery.expect_load()
            self._revive()
        return self._send(self._tasks(command, rows, arguments))

    def submit_step(self, rows: np.ndarray | None, singly: bool, is_awaited: bool) -> Job:
        """With `singly`, each row is answered as soon as it has stepped."""
        self._handles[0].transport.may_overlap = not (is_awaited or self._restarts)
        if rows is None:
            job = [Task(handle, STEP_ALL, handle.envs) for handle in self._handles]
        else:
            job = self._tasks("step", rows, ())
        if singly:
            job = [
                Task(task.handle, Request("step", env - task.handle.first), env)
                for task in job
                for env in task.envs[:, None]
            ]
        return self._send(job)

    def collect(self, job: Job) -> list[Any]:
        """The shards' answers, joined in the order of their rows."""
        joined: list[Any] = []
        failed = False
        for task in job:
            while task.answer is None:
                self._await(task.handle)
            joined += task.answer
            failed |= task.error is not None
        if failed:
            raise error_of(job)  # type: ignore[misc]
        return joined

    def attend(self, wait: bool) -> list[Task]:
        """The tasks that any shard has finished. With `wait`, gives one a short while to."""
        busy = [handle for handle in self._handles if handle.waiting]
        heard = self._heard_from(busy, WATCH_SECONDS if wait else 0)
        if (now := time.monotonic()) - self._last_round > WATCH_SECONDS:
            # The others' answers must not hide a shard that is dead or past its deadline.
            heard, self._last_round = busy, now
        finished = []
        for handle in heard:
            tasks = list(handle.waiting)
            while self._take(handle) and handle.waiting and handle.transport.wait(0):
                pass
            finished += tasks[: len(tasks) - len(handle.waiting)]
        if wait:
            held_signals.deliver_ctrl_c()
        return finished

    def overwrite(self, columns: dict[str, list[np.ndarray]]) -> None:
        """Replace whole columns of the buffers, while no shard has work."""
        for handle in self._handles:
            rows = slice(handle.first, handle.end)
            handle.transport.overwrite(
                {name: [a[rows] for a in group] for name, group in columns.items()}
            )

    def settle(self) -> None:
        """Wait until no shard has work, whether or not anyone will collect it."""
        for handle in self._handles:
            while handle.waiting:
                self._await(handle)

    def finish_within(self, seconds: float) -> None:
        """Like `settle`, for a vector that is closing: nothing is restarted or waited out."""
        self._restarts = False
        deadline = time.monotonic() + seconds
        while any(handle.waiting for handle in self._handles) and time.monotonic() < deadline:
            self.attend(wait=True)

    def close(self, patient: bool = True) -> None:
        """Raises `WorkerError` if an environment failed to close, once all the others have."""
        if os.getpid() != self._owner:
            return
        transports = [handle.transport for handle in self._handles]
        errors = []
        with contextlib.ExitStack() as ending:
            ending.callback(self._release_memory)
            for transport in transports:
                ending.callback(transport.close)
            closing = [
                transport for transport in transports if patient and transport.ask_to_close()
            ]
            while closing:
                closing[0].wait(WATCH_SECONDS)
                for transport in closing.copy():
                    try:
                        if transport.has_closed(self.policy.close_seconds):
                            closing.remove(transport)
                    except Failure as failure:
                        errors.append(error_for(failure, transport, "close"))
                        closing.remove(transport)
        if errors:
            for other in errors[1:]:
                errors[0].add_note(str(other))
            raise errors[0]

    def _tasks(self, command: str, rows: np.ndarray | None, arguments: tuple[Any, ...]) -> Job:
        edges = (self._edges if rows is None else rows.searchsorted(self._edges)).tolist()
        job = []
        for handle, low, high in zip(self._handles, edges, edges[1:], strict=False):
            if low < high:
                own = arguments
                if command in _TAKES_VALUES:
                    own = (arguments[0][low:high], *arguments[1:])
                envs = handle.envs if rows is None else rows[low:high]
                job.append(Task(handle, Request(command, envs - handle.first, own), envs))
        return job

    def _send(self, job: Job) -> Job:
        now = time.monotonic()
        for task in job:
            handle = task.handle
            if handle.down is not None:
                task.answer, task.error = [], handle.down
                continue
            if self._restarts and task.request.command == "step":
                self.recovery.keep_rows(task.envs)
            if not handle.waiting:
                handle.since = now
            message = handle.transport.pack(task.request)
            try:
                handle.waiting.append(task)
                handle.transport.post(message)
            except BaseException as error:
                if not self.is_inline:  # which answers even then
                    handle.take_down(error)
                raise
        return job

    def _await(self, handle: WorkerHandle) -> None:
        # A signal handler may raise in the wait, where nothing is half done.
        handle.transport.wait(WATCH_SECONDS)
        if not self._take(handle):
            held_signals.deliver_ctrl_c()

    def _heard_from(self, busy: list[WorkerHandle], seconds: float) -> list[WorkerHandle]:
        by_descriptor = {handle.transport.descriptor(): handle for handle in busy}
        if None in by_descriptor:
            heard = [handle for handle in busy if handle.transport.wait(0)]
            time.sleep(0 if heard else min(seconds, _NAP_SECONDS))
            return heard
        poller = select.poll()
        for descriptor in by_descriptor:
            poller.register(descriptor or 0, select.POLLIN)
        return [by_descriptor[descriptor] for descriptor, _ in poller.poll(seconds * 1000)]

    def _take(self, handle: WorkerHandle) -> bool:
        """Take the handle's next answer, if it has come."""
        task = handle.waiting[0]
        command = task.request.command
        try:
            try:
                answer = handle.receive(command)
            except Failure as failure:
                self._recover(handle, failure)
                return True
            if answer is None:
                return False
            if command == "step":
                handle.steady_steps += len(task.envs) / handle.size
            else:
                self.recovery.remember(task)
            if answer and handle.first and command in WRITES_OBSERVATIONS:
                answer = renumbered(answer, lambda rows: np.add(rows, handle.first))
            task.answered_at = handle.since = time.monotonic()
            task.answer = answer
            handle.waiting.popleft()
        except BaseException as error:
            # Half an answer may be lost, or half a replacement built.
            handle.take_down(error)
            raise
        return True

    def _recover(self, handle: WorkerHandle, failure: Failure) -> None:
        command = handle.waiting[0].request.command
        error = error_for(failure, handle.transport, command)
        disturbs = command in ("step", "reset") or not failure.alive
        gave_up_there = handle.transport.nested and failure.alive
        if self._restarts and disturbs and not (failure.is_refusal or gave_up_there):
            try:
                self.recovery.restart(handle, error)
            except Exception as fatal:
                handle.take_down(fatal)
        elif failure.alive:
            handle.fail_first(error)
        else:
            handle.take_down(error)

    def _revive(self) -> None:
        for handle in self._handles:
            if handle.down is not None:
                self.recovery.relaunch(handle)
                handle.down, handle.strikes = None, 0

    def _release_memory(self) -> None:
        # The mapping holds a descriptor of its own for as long as an array refers to it.
        for name in ("buffers", "recovery"):
            vars(self).pop(name, None)
        if self._memory is not None:
            self._memory.close()


def _never_free() -> None:
    """A fork has none of a simulator's threads, so freeing its pool would wait for them forever."""
    for engine in _living:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))


system.register_at_fork(after_in_child=_never_free)
