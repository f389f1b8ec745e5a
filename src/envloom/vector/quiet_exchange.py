"""A step of all workers at once that needs no job, if each answers soon and has nothing to say."""

import time
from collections.abc import Sequence
from typing import Any

from envloom.kernels import quiet
from envloom.vector.buffers import StepBuffers
from envloom.vector.transports.process import ProcessTransport
from envloom.vector.transports.transport import STEP_ALL
from envloom.vector.worker_handle import WATCH_SECONDS, Job, WorkerHandle

_UNASKED, _ASKED, _ANSWERED = range(3)
_MILLISECONDS = round(1000 * WATCH_SECONDS)


class QuietExchange:
    def __init__(self, handles: Sequence[WorkerHandle]) -> None:
        self._handles: Sequence[Any] = handles
        self._slowest = 0
        self.size = len(handles)
        self._all_answered = bytes([_ANSWERED]) * self.size

    @staticmethod
    def serves(handles: Sequence[WorkerHandle], buffers: StepBuffers) -> bool:
        has_workers = isinstance(handles[0].transport, ProcessTransport)
        return bool(quiet.exchange) and has_workers and not (buffers.loose or buffers.loose_actions)

    def step(self, progress: bytearray) -> bool:
        """Whether the step is over. If not, `progress` says how far each worker has got."""
        pipes = b""
        for handle in self._handles:
            if handle.waiting or handle.down is not None:
                return False
            pipes += handle.transport.pipes
        self._slowest = quiet.exchange.step(pipes, progress, self._slowest, _MILLISECONDS)
        return progress == self._all_answered

    def adopt(self, job: Job, progress: bytearray) -> Job:
        """Notes in a step's tasks what has been done already. Gives those still to be sent."""
        for task, stage in zip(job, progress, strict=True):
            handle: Any = task.handle
            if stage == _ANSWERED:
                task.answer, task.answered_at = [], time.monotonic()
            elif stage == _ASKED:
                handle.since = time.monotonic()
                handle.waiting.append(task)
                handle.transport.expect_answer(STEP_ALL)
        return [task for task, stage in zip(job, progress, strict=True) if stage == _UNASKED]
