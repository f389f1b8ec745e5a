"""Notices an environment drawing from generators that belong to the whole process."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from types import FrameType, MethodType
from typing import Any

from envloom.suites.gym.objects.global_generators import (
    GENERATORS,
    PendingState,
    numpy_position,
    python_position,
)
from envloom.support.role import is_worker

_WATCHED_CALLS = 32
"""How long code that mentions no such generator is watched, for what its libraries draw."""
_PROFILED_CALLS = range(1, 4)
"""Not the first, which may compile, and in which an unseeded environment seeds itself."""
_CHEAP_TO_WATCH = ("numpy.random", "random")
_pending: dict[str, PendingState] = {}


class DrawWatch:
    """Shadows the outermost layer's `step` and `reset`, and withdraws once there is no need."""

    def __init__(self, env: Any, mentioned: set[str]) -> None:
        self.global_source: str | None = None
        self.system_source: str | None = None
        """What the environment has drawn from."""
        self.has_begun = False
        self._env, self._mentioned = env, mentioned
        self._calls = {"step": 0, "reset": 0}
        self._system_draws = 0
        self._step: Callable[[Any], Any] | None = None
        self._shadowed = {name: vars(env).get(name) for name in self._calls}
        vars(env).update(step=self.step, reset=self.reset)

    def step(self, action: Any) -> Any:
        if (step := self._step) is None:
            return self._watched("step", action)
        if _pending:
            return self._noting_draws(_CHEAP_TO_WATCH, step, action)
        before = numpy_position(), python_position()
        result = step(action)
        if (numpy_position(), python_position()) != before:
            self._note_draw("numpy.random" if numpy_position() != before[0] else "random")
        return result

    def reset(self, *arguments: Any, **keywords: Any) -> Any:
        self.has_begun = True
        return self._watched("reset", *arguments, **keywords)

    def save(self) -> dict[str, Any]:
        names = [name for name in sorted(self._mentioned) if name in sys.modules]
        lent = {name: one.state for name, one in _pending.items() if not one.has_lapsed}
        return {name: lent[name] if name in lent else GENERATORS[name].get() for name in names}

    def load(self, states: dict[str, Any]) -> None:
        for name in states.keys() & self._mentioned & sys.modules.keys():
            _pending[name] = PendingState(name, states[name])
            if is_worker():  # where no caller draws
                _pending.pop(name).swap_in()

    def _watched(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        env, count = self._env, self._calls[method]
        call = self._shadowed[method] or getattr(type(env), method).__get__(env)
        self._calls[method] += 1
        is_early = count < _WATCHED_CALLS
        if not (is_early or self._mentioned):
            self._withdraw(method)
        elif method == "step" and not is_early and "torch" not in self._mentioned:
            self._step = call
        names = GENERATORS.keys() & sys.modules.keys()
        with self._noting_system_draws(count in _PROFILED_CALLS):
            return self._noting_draws(names, call, *arguments, **keywords)

    def _note_draw(self, name: str) -> None:
        self.global_source = f"the global generator of {name}"
        _pending.pop(name, None)

    def _withdraw(self, method: str) -> None:
        if vars(self._env).get(method) == getattr(self, method):
            del vars(self._env)[method]
            if self._shadowed[method] is not None:
                vars(self._env)[method] = self._shadowed[method]

    def _noting_draws(
        self, names: Iterable[str], call: Callable[..., Any], /, *arguments: Any, **keywords: Any
    ) -> Any:
        watched = []
        for name in names:
            pending = _pending.get(name) if name in self._mentioned else None
            if pending is not None and pending.is_in:  # by the watch of a layer further out
                pending = None
            elif pending is not None and pending.has_lapsed:
                del _pending[name]
                pending = None
            elif pending is not None:
                pending.swap_in()
            position = GENERATORS[name].position
            watched.append((name, position, position(), pending))
        try:
            return call(*arguments, **keywords)
        finally:
            for name, position, before, pending in watched:
                if position() != before or not (pending is None or pending.swap_out()):
                    self._note_draw(name)

    @contextlib.contextmanager
    def _noting_system_draws(self, is_due: bool) -> Iterator[None]:
        if not is_due or sys.getprofile() is not None:
            yield
            return
        callers = set()

        def note(frame: FrameType, event: str, function: Any) -> None:
            if function is os.urandom and event == "c_call":
                callers.add(frame.f_globals.get("__name__"))

        sys.setprofile(note)
        try:
            yield
        finally:
            sys.setprofile(None)
        self._system_draws += bool(callers - {"uuid"})
        if self._system_draws > 1:  # once may be a generator that is made on first use, and kept
            self.system_source = "generators that it makes anew without a seed"


def is_watching(method: Any) -> bool:
    return isinstance(method, MethodType) and isinstance(method.__self__, DrawWatch)
