"""Tells what sort of thing an object is."""

import collections
import enum
import functools
import io
import logging
import random
import sys
from collections.abc import Iterable
from types import BuiltinMethodType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from envloom.snapshots import kinds, library_kinds

LIBRARIES = {"numpy", "scipy", "pandas", "torch", "jax", "jaxlib", "tensorflow", "numba", "PIL"}
LIBRARIES |= {"gymnasium", "gym", "pygame", "mujoco", "Box2D", "cv2", "matplotlib", "envloom"}
"""Their code is not read, and their objects are not taken apart, but for these:"""
PLAIN_MODULES = ("gymnasium.", "gym.", "pygame.sprite", "torch.nn.modules", "envloom.models")
DESCRIBES_LAYER = {"metadata", "_metadata", "render_mode", "_saved_kwargs", "spec", "_cached_spec"}
DESCRIBES_LAYER |= {"_ezpickle_args", "_ezpickle_kwargs", "__orig_class__"}
GLOBAL_GENERATORS = {
    id(np.random.rand.__self__): "numpy.random",
    id(random.random.__self__): "random",
}  # type: ignore[attr-defined]
PLAIN = {type(None), bool, int, float, str, bytes}
PLAIN |= {np.dtype(code).type for code in "?bBhHiIlLefdFD"}

_OUTPUTS = ("matplotlib.", "tkinter", "pyglet.", "tqdm.", "wandb.", "tensorboard", "_csv.writer",
    "csv.DictWriter", "torch.utils.tensorboard", "pygame.time", "pygame.font", "pygame.mixer",
    "pygame.freetype", "gymnasium.envs.mujoco.mujoco_rendering", "mujoco.viewer", "mujoco.render",
    "envloom.suites.gym.physics", "highway_env.envs.common.graph", "typing.")  # fmt: skip
_NATIVE_MEMBERS = ("wrapper_descriptor", "method_descriptor", "builtin_function_or_method")


def package_of(module: object) -> str:
    return str(module).partition(".")[0]


def is_plain(value: Any) -> bool:
    kind = type(value)
    return kind in PLAIN or (kind is tuple and PLAIN.issuperset(map(type, value)))


def attributes_of(value: Any) -> dict[str, Any]:
    found = dict(getattr(value, "__dict__", ()))
    for name, slot in slots_of(value.__class__).items():
        try:
            found[name] = slot.__get__(value)
        except AttributeError:  # not set yet
            continue
    return found


@functools.lru_cache(maxsize=4096)
def slots_of(cls: type) -> dict[str, MemberDescriptorType]:
    members = (
        one for base in cls.__mro__ if "__slots__" in vars(base) for one in vars(base).items()
    )
    return {name: member for name, member in members if isinstance(member, MemberDescriptorType)}


@functools.lru_cache(maxsize=4096)
def kind_beneath(cls: type) -> kinds.Kind | None:
    """The kind of the built-in type that a class written in Python extends."""
    is_plain_module = str(cls.__module__).startswith(PLAIN_MODULES)
    if package_of(cls.__module__) in LIBRARIES and not (
        is_plain_module or issubclass(cls, gymnasium.Env)
    ):
        return None
    for base in cls.__mro__:
        if base in kinds.BY_TYPE or any(map(_is_native_member, vars(base).items())):
            return kinds.BY_TYPE.get(base) if base.__name__ in kinds.EXTENSIBLE else None
    return None


def _is_native_member(member: tuple[str, Any]) -> bool:
    name, value = member
    is_own = getattr(value, "__objclass__", None) not in (object, *kinds.BY_TYPE)
    return name.startswith("__") and type(value).__name__ in _NATIVE_MEMBERS and is_own


def kind_of(value: Any) -> kinds.Kind | None:
    """For an object whose class a snapshot need not name."""
    return kinds.BY_TYPE.get(type(value)) or library_kinds.kind_of(value)


def is_code(value: Any) -> bool:
    if isinstance(value, type | FunctionType | np.ufunc):
        return True
    if isinstance(value, BuiltinMethodType):
        is_pybinds = type(value.__self__).__name__.startswith(("PyCapsule", "pybind11"))
        return is_pybinds or isinstance(value.__self__, ModuleType | type | None)
    name = type(value).__name__
    is_wrapped = (
        callable(value) and name != "method" and "__wrapped__" in getattr(value, "__dict__", ())
    )
    return is_wrapped or name.endswith(("function_or_method", "_descriptor", "FunctionDispatcher"))


def is_fixture(value: Any) -> bool:
    """Whether it only describes the environment, or only receives its output."""
    if isinstance(value, ModuleType | EnvSpec | logging.Filterer | logging.LoggerAdapter):
        return True
    if isinstance(value, io.IOBase) and type(value) not in kinds.BY_TYPE:
        return value.closed or not value.readable() or value in (sys.stdout, sys.stderr)
    name = f"{type(value).__module__}.{type(value).__name__}"
    if name.startswith("pygame") and name.endswith(".Surface"):
        return value is sys.modules["pygame"].display.get_surface()
    return name.startswith(_OUTPUTS) or (isinstance(value, np.memmap) and value.mode == "r")


def is_data(value: Any) -> bool:
    """Whether a method that is not known to write to it only reads it."""
    is_librarys = (
        package_of(type(value).__module__) in LIBRARIES and type(value).__name__ != "MjData"
    )
    return bool(
        is_librarys or isinstance(value, enum.Enum) or kind_of(value) or kind_beneath(type(value))
    )


def items_of(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return [
            (key if is_plain(key) else at, item) for at, (key, item) in enumerate(dict.items(value))
        ]
    return enumerate(value) if isinstance(value, list | tuple | collections.deque) else ()
