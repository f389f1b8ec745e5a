"""The main loop of a worker process."""

import atexit
import contextlib
import faulthandler
import mmap
import multiprocessing
import multiprocessing.reduction
import os
import pickle
import signal
import sys
import types
from typing import Any

import cloudpickle
import numpy as np
from gymnasium.vector import AutoresetMode

from envloom.support.role import become_worker
from envloom.vector.buffers import StepBuffers
from envloom.vector.shard import Shard
from envloom.vector.transports import messages
from envloom.vector.transports.channel import Channel
from envloom.vector.transports.info_slots import InfoSlots, holds_only_numbers
from envloom.vector.transports.transport import (
    STEP_ALL,
    WRITES_OBSERVATIONS,
    Failure,
    Request,
    execute,
)

_SPIN_SECONDS = 300e-6
"""Waking a sleeping core costs more than a cheap step, so a worker stays awake this long."""
_CALLERS_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
"""A cluster sends these to every process of a job, and the caller may yet want a snapshot."""


class _Dropped(BaseException):
    """The parent is closing, and will not wait for this."""


class _Worker:
    def __init__(self, channel: Channel, shard: Shard, memory: int, mode: AutoresetMode) -> None:
        self._channel = channel
        self._shard = shard
        self._memory = memory
        self._mode = mode
        self._is_working = self._is_dropped = False
        signal.signal(messages.DROP_IT, self._drop)

    def serve(self) -> None:
        with contextlib.suppress(_Dropped):
            while not self._is_dropped:
                message = _next_message(self._channel)
                if message == messages.CLOSE:
                    return
                try:
                    answer = self._answer(self._request(message))
                except Failure as failure:
                    answer = cloudpickle.dumps(failure)
                except Exception as error:
                    answer = cloudpickle.dumps(Failure.of(error, None, travels=True))
                if answer is not None:
                    self._channel.send(answer)

    def close(self) -> None:
        self._channel.send(messages.CLOSE)
        answer: list[Any] | Failure = []
        try:
            self._is_working = True
            self._shard.close()
        except (Exception, _Dropped) as error:
            answer = Failure.of(error, vars(error).get("shard_row"), travels=True)
        self._is_working = False
        # The parent ends this process once it has the last answer, so all else comes first.
        atexit._run_exitfuncs()
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        self._channel.send(cloudpickle.dumps(answer))

    def _request(self, message: bytes) -> Request:
        if not message:
            return STEP_ALL
        if message[:1] == messages.STEP:
            return Request("step", np.frombuffer(message[1:], np.intp).copy())
        request: Request = pickle.loads(message)
        if request.command == "step":  # with actions that shared memory cannot hold
            rows = slice(None) if request.rows is None else request.rows
            self._shard.buffers.absorb(request.arguments[0], rows)
            return request._replace(arguments=())
        return request

    def _answer(self, request: Request) -> bytes | None:
        shard = self._shard
        if request.command == "attach":
            # Equal Dict spaces may order their keys differently, and the layout follows that.
            shard.spec, size, first, stop = request.arguments
            whole = StepBuffers(shard.spec, size, mmap.mmap(self._memory, 0))
            shard.attach(whole.part(first, stop), self._mode)
            self._slots = InfoSlots(shard.buffers.info_bytes)
            return messages.EMPTY
        if request.command == "overwrite":
            shard.buffers.absorb(request.arguments[0], slice(None))
            return None
        try:
            self._is_working = True
            results = execute(shard, request, travels=True)
        finally:
            self._is_working = False
        if not results:
            return messages.EMPTY
        if request.command in WRITES_OBSERVATIONS and not shard.buffers.loose:
            if (slots := self._slots.write(results)) is not None:
                return messages.SLOTS + slots
            if holds_only_numbers(results):
                self._slots.learn(results)
                return messages.NEW_SLOTS + pickle.dumps(results)
        return bytes(cloudpickle.dumps(results))

    def _drop(self, *_: object) -> None:
        self._is_dropped = True
        if self._is_working:
            raise _Dropped


def main() -> None:
    incoming, outgoing, memory = map(int, sys.argv[1:4])
    del sys.argv[1:]
    become_worker()
    os.set_inheritable(memory, False)
    _leave_signals_to_the_caller()
    faulthandler.enable()
    multiprocessing.reduction.ForkingPickler.reducer_override = _scripts_code_by_value  # type: ignore[method-assign]
    channel = Channel(incoming, outgoing)
    with contextlib.suppress(EOFError):
        multiprocessing.current_process().authkey = _next_message(channel)
        greeting = _next_message(channel)
        try:
            maker, start, stop, mode = pickle.loads(greeting)
            shard = maker(start, stop)
            spec = cloudpickle.dumps([shard.spec])
        except Exception as error:
            channel.send(cloudpickle.dumps(Failure.of(error, None, travels=True)))
        else:
            channel.send(spec)
            worker = _Worker(channel, shard, memory, mode)
            worker.serve()
            worker.close()
        while True:
            _next_message(channel)


def _next_message(channel: Channel) -> bytes:
    while True:
        if not channel.spin(_SPIN_SECONDS):
            channel.wait(None)
        if (message := channel.receive()) is not None:
            return message


def _leave_signals_to_the_caller() -> None:
    def ignore(*_: object) -> None:
        """Unlike SIG_IGN, this does not pass to the programs that an environment starts."""

    def restore() -> None:
        for number in _CALLERS_SIGNALS[1:]:
            if signal.getsignal(number) is ignore:
                signal.signal(number, signal.SIG_DFL)

    for number in _CALLERS_SIGNALS:
        signal.signal(number, ignore)
    os.register_at_fork(after_in_child=restore)  # so that an environment can end its own children
    # A group in the background would be stopped for printing where the terminal asks for that.
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)


def _scripts_code_by_value(_: object, value: Any) -> Any:
    """Lets an environment hand its children functions of the caller's script, absent here."""
    if isinstance(value, types.FunctionType | type) and value.__module__ == "__main__":
        return pickle.loads, (cloudpickle.dumps(value),)
    return NotImplemented
