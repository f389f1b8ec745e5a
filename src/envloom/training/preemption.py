"""Turns a cluster's warning signal into a request that the training loop answers between steps."""

import signal
import threading
from typing import Any, Self

from envloom.errors import ConfigError, UnsupportedError, brief
from envloom.support import system

_entered: "list[Preemption]" = []
_forking = threading.local()


class Preemption:
    """Notes a signal in place of ending the process. Enter it in the main thread.

    A handler can run between any two lines, when the environments, `Normalize` and the learner
    are at different steps. The loop reads `requested` where they agree, and saves there. A signal
    that `requested` never reported takes its usual effect when the block ends. A forked
    child has the handlers from before the block.

    Args:
        *signals: By default SIGTERM and SIGUSR1.

    Example:
        with envloom.make_vec("CartPole-v1", 4) as envs, envloom.Preemption() as preemption:
            envs.reset()
            for _ in range(100):
                envs.step(envs.action_space.sample())
                if preemption.requested:
                    break
            envs.save("run.snapshot")
    """

    def __init__(self, *signals: int) -> None:
        catchable = signal.valid_signals() - system.UNCATCHABLE_SIGNALS
        for number in signals:
            if not isinstance(number, int) or number not in catchable:
                raise ConfigError(
                    f"{brief(number)} is not a signal that can be caught, such as signal.SIGTERM."
                )
        self._signals = set(signals or (signal.SIGTERM, *system.USER_SIGNALS[:1]))
        self._handlers_before: dict[int, Any] = {}
        self._received: list[int] = []
        self._reported = 0
        self._cleared = 0

    @property
    def requested(self) -> bool:
        """Whether a signal has come since the block began, or since `clear`."""
        self._reported = len(self._received)
        return self._reported > self._cleared

    @property
    def signal_number(self) -> int | None:
        """The latest signal."""
        return self._received[-1] if self._received else None

    def clear(self) -> None:
        """Forget the signals that `requested` has reported, to go on after a checkpoint."""
        self._cleared = self._reported

    def __enter__(self) -> Self:
        if threading.current_thread() is not threading.main_thread():
            raise UnsupportedError(
                "Python hands signals to the main thread only. Enter Preemption there; any thread "
                "may read `requested`."
            )
        if self._handlers_before:
            raise UnsupportedError("This Preemption is in use already. Make another.")
        for number in self._signals:
            self._handlers_before[number] = signal.signal(number, self._note)
        _entered.append(self)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._leave()
        is_answered = self._reported > self._cleared
        # Ending the process now would hide the traceback of an error on its way out.
        if len(self._received) > self._reported and not is_answered and error_type is None:
            signal.raise_signal(self._received[-1])

    def _leave(self) -> None:
        while self._handlers_before:
            number, handler = self._handlers_before.popitem()
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if self in _entered:
            _entered.remove(self)

    def _note(self, number: int, _frame: object) -> None:
        self._received.append(number)


def _before_fork() -> None:
    """Python drops a signal that reaches a child before it runs, so this makes it wait."""
    noted = {number for preemption in _entered for number in preemption._signals}
    _forking.blocked = noted and noted - signal.pthread_sigmask(signal.SIG_BLOCK, noted)


def _after_fork() -> None:
    if blocked := vars(_forking).pop("blocked", None):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, blocked)


def _in_child() -> None:
    """No loop of the child's reads `requested`, so nothing could end it."""
    for preemption in _entered[::-1]:
        preemption._leave()
        preemption._reported = len(preemption._received)
    _after_fork()


system.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
