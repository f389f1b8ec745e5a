"""Imports MuJoCo's packages, and compiles models, with no GL library and no clutter.

Each package loads a GL backend when it is imported. Here that waits until something draws.
"""

import contextlib
import ctypes
import importlib
import logging
import os
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from envloom.suites._mujoco.gl_context import shared_context

_DEPRECATED = "compiler attribute 'settotalmass' is deprecated"


def import_mujoco() -> Any:
    """`mujoco`. Call this before importing a module that imports it."""
    if "mujoco" not in sys.modules:
        with variable("MUJOCO_GL", "off"):
            importlib.import_module("mujoco")
        # MuJoCo 3.3 has the last of these.
        for name in ("mujoco", "mujoco.rendering.classic.gl_context", "mujoco.gl_context"):
            if name in sys.modules:
                _supply_later(sys.modules[name], "GLContext", lambda: _backend().GLContext)
    return importlib.import_module("mujoco")


def mujoco_library() -> ctypes.CDLL:
    """Except on Windows, a symbol is also looked up in the libraries that a module links."""
    module = import_mujoco()._functions.__file__
    return ctypes.CDLL("mujoco.dll" if os.name == "nt" else module)


def import_control_suite() -> Any:
    """`dm_control.suite`."""
    import_mujoco()
    if "dm_control._render" not in sys.modules:
        with variable("MUJOCO_GL", "off"):
            contexts = importlib.import_module("dm_control._render")
        del contexts.Renderer
        _supply_later(contexts, "Renderer", lambda: _with_backend(contexts).Renderer)
    return importlib.import_module("dm_control.suite")


def import_gymnasium_mujoco() -> Any:
    """`gymnasium.envs.mujoco`, which imports GLFW for the sake of its window."""
    import_mujoco()
    if "glfw" not in sys.modules and "gymnasium.envs.mujoco" not in sys.modules:
        sys.modules["glfw"] = types.ModuleType("glfw")
        try:
            rendering = importlib.import_module("gymnasium.envs.mujoco.mujoco_rendering")
        finally:
            del sys.modules["glfw"]
        vars(rendering.glfw)["__getattr__"] = lambda name: getattr(
            importlib.import_module("glfw"), name
        )
    return importlib.import_module("gymnasium.envs.mujoco")


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Drops a notice that the cheetahs give on every load, in a file in the working directory."""
    mujoco = import_mujoco()

    def warn(message: str) -> None:
        if not message.startswith(_DEPRECATED):
            logging.getLogger("envloom").warning("MuJoCo: %s", message)

    before = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(warn)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(before)


@contextlib.contextmanager
def variable(name: str, value: str) -> Iterator[None]:
    """Sets an environment variable for a while."""
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


def _supply_later(module: types.ModuleType, name: str, find: Callable[[], Any]) -> None:
    """Keeps the user's own `mujoco.Renderer` and `physics.render` working."""

    def missing(wanted: str) -> Any:
        if wanted != name:
            raise AttributeError(f"module {module.__name__!r} has no attribute {wanted!r}")
        return find()

    vars(module)["__getattr__"] = missing


def _backend() -> Any:
    return importlib.import_module(f"mujoco.{shared_context().backend}")


def _with_backend(contexts: types.ModuleType) -> Any:
    backend = _backend().__name__.removeprefix("mujoco.")
    with variable("MUJOCO_GL", "glfw" if backend == "cgl" else backend):
        return importlib.reload(contexts)
