"""A shard in the calling process. It has no deadline and no isolation."""

import collections
import concurrent.futures
import math
from typing import Any, TypeGuard

from envloom.vector.buffers import StepBuffers
from envloom.vector.shard import Shard
from envloom.vector.transports.shared_memory import SharedMemory
from envloom.vector.transports.transport import Failure, FaultPolicy, Request, Transport, execute

_Future = concurrent.futures.Future[list[Any]]


class InlineTransport(Transport):
    shard: Shard | None = None
    _thread: concurrent.futures.ThreadPoolExecutor | None = None

    def launch(self, memory: SharedMemory | None) -> None:
        self._answers: collections.deque[list[Any] | Failure | _Future] = collections.deque()
        try:
            self.shard = self.maker(self.start, self.stop)
            self._answers.append([self.shard.spec])
        except Exception as error:
            self._answers.append(Failure.of(error, None, travels=False))

    def attach(self, whole: StepBuffers, first: int) -> None:
        assert self.shard is not None
        self.buffers = whole.part(first, first + self.stop - self.start)
        try:
            self.shard.attach(self.buffers, self.mode)
            self._answers.append([])
        except Exception as error:
            self._answers.append(Failure.of(error, None, travels=False))

    def pack(self, request: Request) -> Request:
        return request

    def post(self, message: Request) -> None:
        assert self.shard is not None
        if self.may_overlap and self.shard.overlaps and message.command == "step":
            self._thread = self._thread or concurrent.futures.ThreadPoolExecutor(1)
            self._answers.append(self._thread.submit(execute, self.shard, message, False))
            return
        try:
            if self._thread is not None:
                concurrent.futures.wait([a for a in self._answers if _is_future(a)])
            self._answers.append(execute(self.shard, message, travels=False))
        except Failure as failure:
            self._answers.append(failure)
        except BaseException:
            self._answers.append(Failure("was interrupted halfway", alive=True))
            raise

    def wait(self, seconds: float) -> bool:
        answer: Any = self._answers[0]
        return not _is_future(answer) or bool(concurrent.futures.wait([answer], seconds).done)

    def receive(self) -> list[Any] | None:
        if not self.wait(0):
            return None
        answer = self._answers.popleft()
        if isinstance(answer, Failure):
            raise answer
        return answer if isinstance(answer, list) else answer.result()

    def seconds_for(self, command: str, policy: FaultPolicy) -> float:
        return math.inf

    def pids(self) -> list[int]:
        return []

    def close(self) -> None:
        shard, self.shard = self.shard, None
        if self._thread is not None:
            self._thread.shutdown(cancel_futures=True)
            self._thread = None
        if shard is not None:
            shard.close()


def _is_future(answer: object) -> TypeGuard[_Future]:
    return isinstance(answer, concurrent.futures.Future)
