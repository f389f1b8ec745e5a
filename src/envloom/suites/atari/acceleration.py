"""Puts the core beneath ale-py's own classes: for a whole process, or while envloom builds."""

import contextlib
import contextvars
import dataclasses
import importlib
import logging
import sys
import threading
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from envloom.suites.atari.availability import core_problem


@dataclasses.dataclass
class _Process:
    is_accelerated: bool = False
    builders: int = 0
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)


_PROCESS = _Process()
_WANTS_CORE = contextvars.ContextVar[bool]("wants_core")


def accelerate() -> None:
    """Run this process's Atari games on envloom's core, with the same results as on ALE.

    It holds for `gymnasium.make("ALE/...")`, `ale_py.AtariEnv` and `ale_py.ALEInterface`. Call it
    before any `from ale_py import ALEInterface`.

    Example:
        envloom.accelerate()
        env = gymnasium.make("ALE/Pong-v5")
    """
    importlib.import_module("ale_py")
    _PROCESS.is_accelerated = True
    _install()
    if reason := core_problem():
        logging.getLogger("envloom.hints").warning("Atari stays on ALE, because %s", reason)


def wants_core() -> bool:
    """Whether an `ALEInterface` that is made now, by this thread, should use the core."""
    return _WANTS_CORE.get(_PROCESS.is_accelerated)


@contextlib.contextmanager
def building(on_core: bool) -> Iterator[None]:
    """Chooses the emulator of the Atari games that this thread makes meanwhile."""
    with contextlib.ExitStack() as stack:
        stack.callback(_WANTS_CORE.reset, _WANTS_CORE.set(on_core))
        if on_core:
            stack.callback(_count_builders, -1)
            _count_builders(+1)
        yield


def _count_builders(change: int) -> None:
    with _PROCESS.lock:
        _PROCESS.builders += change
    _install()


def _install() -> None:
    """Importing ale-py registers ids, which may replace a user's. So this waits for another to."""
    with _PROCESS.lock:
        is_waiting = _PROCESS.builders > 0 and "ale_py" not in sys.modules
        if is_waiting != (_AfterImport in sys.meta_path):
            others = [finder for finder in sys.meta_path if finder is not _AfterImport]
            sys.meta_path = [_AfterImport, *others] if is_waiting else others
    if "ale_py" not in sys.modules:
        return
    import ale_py
    from ale_py._ale_py import ALEInterface as OnAle

    from envloom.suites.atari.interface import ALEInterface

    with _PROCESS.lock:
        if ale_py.ALEInterface in (ALEInterface, OnAle):  # else somebody's own, which stays
            is_ours = _PROCESS.is_accelerated or _PROCESS.builders
            ale_py.ALEInterface = ALEInterface if is_ours else OnAle  # type: ignore[misc]


class _AfterImport:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name) if name == "ale_py" else None
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_install(module: ModuleType) -> None:
                execute(module)
                _install()

            spec.loader.exec_module = execute_and_install
        return spec  # type: ignore[no-any-return]
