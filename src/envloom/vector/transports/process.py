"""A shard in a worker process, over shared memory.

The worker is a new interpreter that never imports the caller's main module. So a script needs no
`__main__` guard, and the caller's threads and GL contexts are not inherited.
"""

import collections
import contextlib
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import time
from typing import Any

import cloudpickle
import numpy as np

from envloom.errors import ConfigError
from envloom.support.process_group import GuardedGroup, fill_standard_streams
from envloom.vector.buffers import StepBuffers
from envloom.vector.transports import messages
from envloom.vector.transports.channel import Channel
from envloom.vector.transports.info_slots import InfoSlots
from envloom.vector.transports.shared_memory import SharedMemory
from envloom.vector.transports.transport import (
    WRITES_OBSERVATIONS,
    Failure,
    Request,
    Transport,
)

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
_NO_GPU = {"JAX_PLATFORMS": "cpu"}
"""Or each worker would claim most of the learner's GPU as soon as anything in it starts JAX."""
_BOOT = (
    "import sys; sys.path[:] = sys.argv[4:]; "
    "from envloom.vector.transports.worker import main; main()"
)
_REAP_SECONDS = 5.0
_NUDGE_SECONDS = 3.0
"""At close, how long work under way may go on, and how long a worker has to drop it."""


def packed(value: Any) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
        remedy = "Create that object inside the factory"
        if "through inheritance" in str(error):
            remedy = "Take it from a manager, as in multiprocessing.Manager().Queue()"
        raise ConfigError(
            f"Something here cannot be sent to a worker: {error}. {remedy}, or use workers=0."
        ) from error


class ProcessTransport(Transport):
    _process: subprocess.Popen[bytes] | None = None
    _row: int | None = None
    """The one that is closing."""

    def launch(self, memory: SharedMemory | None) -> None:
        assert memory is not None
        # The key lets the worker reach the caller's multiprocessing managers.
        key = bytes(multiprocessing.current_process().authkey)
        greeting = packed((self.maker, self.start, self.stop, self.mode))
        fill_standard_streams()
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
            self._group = group = GuardedGroup(follows_sessions=True)
            ours.callback(group.kill)
            their_input, our_output = os.pipe()
            ours.callback(os.close, their_input)
            ours.callback(os.close, our_output)
            our_input, their_output = os.pipe()
            theirs.callback(os.close, their_output)
            ours.callback(os.close, our_input)
            inherited = (their_input, their_output, memory.descriptor)
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, *map(str, inherited), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                # A file of the caller's may have taken the number of a closed stream.
                stdout=None if os.get_inheritable(1) else subprocess.DEVNULL,
                stderr=None if os.get_inheritable(2) else subprocess.DEVNULL,
                pass_fds=inherited,
                process_group=group.id,
                env={**os.environ, **_ONE_THREAD, **_NO_GPU, **group.environment},
            )
            ours.pop_all()
        # While this stays open, a write to a dead worker cannot raise SIGPIPE, which kills a
        # caller that has left it at its default. The other pipe reports the death.
        self._their_input = their_input
        self._channel = Channel(our_input, our_output)
        self._asked = collections.deque([Request("launch", None)])
        self._channel.send(key)
        self._channel.send(greeting)

    def attach(self, whole: StepBuffers, first: int) -> None:
        self.buffers = whole.part(first, first + self.stop - self.start)
        self._slots = InfoSlots(self.buffers.info_bytes)
        self.send(
            Request("attach", None, (whole.spec, whole.size, first, first + self.buffers.size))
        )

    def pack(self, request: Request) -> tuple[Request, bytes]:
        if request.command != "step":
            return request, packed(request)
        if self.buffers.loose_actions:
            rows = slice(None) if request.rows is None else request.rows
            actions = self.buffers.export(("actions",), rows)
            return request, packed(request._replace(arguments=(actions,)))
        if request.rows is None:
            return request, messages.EMPTY
        return request, messages.STEP + request.rows.astype(np.intp, copy=False).tobytes()

    def post(self, message: tuple[Request, bytes]) -> None:
        self._asked.append(message[0])
        self._channel.send(message[1])

    def wait(self, seconds: float) -> bool:
        return self._channel.wait(seconds)

    def descriptor(self) -> int | None:
        return self._channel.descriptor()

    def receive(self) -> list[Any] | None:
        message = self._next_message()
        if message is None:
            return None
        request = self._asked.popleft()
        if not message:
            return []
        if message[:1] == messages.SLOTS:
            return self._slots.read(message[1:])
        if message[:1] == messages.NEW_SLOTS:
            self._slots.learn(columns := pickle.loads(message[1:]))
            return columns  # type: ignore[no-any-return]
        answer = _unpickled(message)
        if request.command in WRITES_OBSERVATIONS and self.buffers.loose:
            self.buffers.absorb(answer.pop(), slice(None) if request.rows is None else request.rows)
        return answer

    def overwrite(self, columns: dict[str, list[np.ndarray]]) -> None:
        super().overwrite(columns)
        if self.buffers.loose:  # the worker has its own copy of those, and does not answer
            self._channel.send(packed(Request("overwrite", None, (columns,))))

    def pids(self) -> list[int]:
        return [] if self._process is None else [self._process.pid]

    def ask_to_close(self) -> bool:
        if self._process is None or self._process.poll() is not None:
            return False
        self._channel.send(messages.CLOSE)
        self._is_closing, self._since, self._nudged = False, time.monotonic(), False
        self._stuck: Failure | None = None
        return True

    def has_closed(self, seconds_each: float) -> bool:
        assert self._process is not None
        now, pid = time.monotonic(), self._process.pid
        try:
            while (message := self._next_message()) is not None:
                if message == messages.CLOSE:
                    self._is_closing, self._since, self._nudged = True, now, False
                elif self._is_closing:
                    if self._stuck is not None:
                        raise self._stuck
                    return _unpickled(message) == []
        except Failure:
            if self._is_closing:
                raise
            return True  # it had died before, and has nothing left to close
        if self._is_closing and (row := self.current_row()) != self._row:
            self._row, self._since, self._nudged = row, now, False
        late = now - self._since - (seconds_each if self._is_closing else _NUDGE_SECONDS)
        if late < 0:
            return False
        what = f"was killed after {seconds_each:g} s; the option start_timeout sets that limit"
        failure = Failure(what, pid, self.current_row())
        if not self._nudged and self._stuck is not None:
            raise self._stuck  # a second one: waiting out each in turn could take hours
        if not self._nudged:
            # Breaking off one environment lets the worker's others close.
            self._nudged, self._stuck = True, failure if self._is_closing else None
            self._process.send_signal(messages.DROP_IT)
        elif late > (_NUDGE_SECONDS if self._is_closing else seconds_each):
            raise self._stuck or failure
        return False

    def close(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        for name in ("buffers", "_slots"):  # lets go of the shared memory
            vars(self).pop(name, None)
        process.kill()
        self._group.kill()
        self._channel.close()
        os.close(self._their_input)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_REAP_SECONDS)

    def _next_message(self) -> bytes | None:
        assert self._process is not None
        try:
            message = self._channel.receive()
        except EOFError:
            raise self._death() from None
        # A child of the worker may hold the pipe open after the worker has died.
        if message is None and self._process.poll() is not None and not self._channel.wait(0):
            raise self._death()
        return message

    def _death(self) -> Failure:
        assert self._process is not None
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_REAP_SECONDS)
        code, pid = self._process.returncode, self._process.pid
        if code is None or code >= 0:
            what = "closed its pipe" if code is None else f"exited with code {code}"
            return Failure(what, pid, self.current_row())
        name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
        return Failure(f"was killed by {name}", pid, self.current_row(), name)


def _unpickled(message: bytes) -> list[Any]:
    try:
        answer: list[Any] | Failure = pickle.loads(message)
    except Exception as error:
        raise Failure(f"sent what cannot be unpickled: {error!r}", alive=True) from error
    if isinstance(answer, Failure):
        raise answer
    return answer
