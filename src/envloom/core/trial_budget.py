"""When a snapshot is worth a trial restore, which can take far longer than the snapshot."""

import contextlib
import contextvars
import math
import time
import weakref
from collections.abc import Callable, Iterator

_SHARE_OF_TIME = 1 / 20
_deadline = contextvars.ContextVar("deadline of trials", default=math.inf)
_everyone: "weakref.WeakSet[Trials]" = weakref.WeakSet()


@contextlib.contextmanager
def trials_within(seconds: float) -> Iterator[None]:
    """No trial begins later than this, or than an outer limit. Those left out stay due."""
    token = _deadline.set(min(time.monotonic() + seconds, _deadline.get()))
    try:
        yield
    finally:
        _deadline.reset(token)


class Trials:
    """One environment's. The first is due at once, and so is the one after a trial that raised."""

    def __init__(self) -> None:
        self._due_at = -math.inf

    def run_if_due(self, trial: Callable[[], None]) -> None:
        if self._due_at <= (start := time.monotonic()) < _deadline.get():
            trial()
            _everyone.add(self)
            self._due_at = start + (time.monotonic() - start) * len(_everyone) / _SHARE_OF_TIME
