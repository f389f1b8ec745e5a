"""Holds signals back until the environments are in a known state, and keeps calls apart.

Swapping a handler is a system call, so a forwarding handler stays in place from one step to the
next. A call only checks that it is still there.
"""

import functools
import os
import signal
import threading
import time
from _signal import getsignal  # type: ignore[import-not-found]  # `signal` spends 5 µs on enums
from collections.abc import Callable
from threading import get_ident
from types import FrameType
from typing import Any, Concatenate, ParamSpec, TypeVar

from envloom.errors import ClosedError, OrderError
from envloom.support import system

_HELD = _INT, _TERM, _USR1, _USR2 = (
    signal.SIGINT.value,
    signal.SIGTERM.value,
    *map(int, system.USER_SIGNALS or [signal.SIGTERM] * 2),
)
_STUCK_SECONDS = 1.0
SAVING_HINT = (
    "To save on a signal, step inside `with envloom.Preemption() as preemption:` and save "
    "between steps once `preemption.requested` is true."
)

_Handler = Callable[[int, FrameType | None], Any]


class _Forwarder:
    """Stands in for one of the caller's handlers."""

    def __init__(self, handler: _Handler) -> None:
        self.handler = handler

    def __call__(self, number: int, frame: FrameType | None) -> None:
        hold = held_signals
        if hold.depth and number not in hold.pending:
            hold.pending[number] = self.handler, time.monotonic()
        elif not hold.depth:
            self.handler(number, frame)
        elif number == _INT or time.monotonic() - hold.pending[number][1] > _STUCK_SECONDS:
            hold.run(number, frame)


class HeldSignals:
    """Inside this context, the caller's handlers of SIGINT, SIGTERM, SIGUSR1 and SIGUSR2 wait.

    They run on leaving it. A second Ctrl-C is not held, so that a stuck environment can be escaped.
    """

    def __init__(self) -> None:
        self.depth = 0
        self.pending: dict[int, tuple[_Handler, float]] = {}
        self.handlers: tuple[Any, ...] = ()
        self.main_thread = threading.main_thread().ident
        self.process = os.getpid()

    def __enter__(self) -> None:
        if get_ident() == self.main_thread:
            if not self.depth and self.handlers != tuple(map(getsignal, _HELD)):
                self.install()
            self.depth += 1

    def __exit__(self, *_: object) -> None:
        if get_ident() == self.main_thread:
            self.depth -= 1
            if self.pending and not self.depth:
                self.deliver()

    def install(self) -> None:
        for number in _HELD:
            handler = getsignal(number)
            if callable(handler) and not isinstance(handler, _Forwarder):
                signal.signal(number, _Forwarder(handler))
        self.handlers = tuple(map(getsignal, _HELD))

    def uninstall(self) -> None:
        """Give the caller's handlers back. Any other vector's next call takes them again."""
        if get_ident() == self.main_thread and not self.depth:
            for number in _HELD:
                if isinstance(handler := getsignal(number), _Forwarder):
                    signal.signal(number, handler.handler)
            self.handlers = ()

    def deliver(self) -> None:
        try:
            self.run(next(iter(self.pending)), None)
        finally:
            if self.pending:
                self.deliver()

    def deliver_ctrl_c(self) -> None:
        """For a wait that can be taken up again later, unless a wrapper must see its end."""
        if _INT in self.pending and self.depth == 1 and get_ident() == self.main_thread:
            self.run(_INT, None)

    def run(self, number: int, frame: FrameType | None) -> None:
        handler, _ = self.pending.pop(number)
        # The handler may pass the signal on to the one before it, which may be a forwarder.
        depth, self.depth = self.depth, 0
        try:
            handler(number, frame)
        finally:
            self.depth = depth


held_signals = HeldSignals()
system.register_at_fork(after_in_child=functools.partial(HeldSignals.__init__, held_signals))


class Exclusive:
    """An object whose `exclusive` methods run one at a time, and only in its own process."""

    closed: bool
    _busy = False
    _process: int

    def _refusal(self) -> Exception:
        if self.closed:
            return ClosedError()
        if self._process != held_signals.process:
            return OrderError(
                f"These environments belong to process {self._process}, and this is a fork of it. "
                "Call make_vec in the process that steps them."
            )
        return OrderError(
            "Another call is under way, in another thread or beneath this signal handler. A vector "
            f"environment takes one call at a time: give each thread its own. {SAVING_HINT}"
        )


_Owner = TypeVar("_Owner", bound=Exclusive)
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Method = Callable[Concatenate[_Owner, _Arguments], _Result]


def exclusive(method: _Method[_Owner, _Arguments, _Result]) -> _Method[_Owner, _Arguments, _Result]:
    """Runs the method with signals held.

    Python switches threads and runs handlers only at calls and loops. There is none between the
    test of `_busy` and the `try`, nor before the `finally` has undone both, so this needs no lock.
    """
    hold = held_signals

    @functools.wraps(method)
    def guarded(self: _Owner, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        holds = get_ident() == hold.main_thread
        if holds and hold.handlers != (
            getsignal(_INT),
            getsignal(_TERM),
            getsignal(_USR1),
            getsignal(_USR2),
        ):
            hold.install()
        if self._busy or self.closed or self._process != hold.process:
            raise self._refusal()
        hold.depth += holds  # first, since under a debugger a handler can run at any line
        self._busy = True
        try:
            return method(self, *args, **kwargs)
        finally:
            self._busy = False
            hold.depth -= holds
            if hold.pending and holds and not hold.depth:
                hold.deliver()

    return guarded
