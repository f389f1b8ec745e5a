"""Tells what sort of thing an object is."""

import collections
import enum
import functools
import io
import logging
import random
import re
import sys
from collections.abc import Callable, Iterable
from types import BuiltinMethodType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, TypeVar

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from envloom.snapshots import kinds, library_kinds

T = TypeVar("T")
LIBRARIES = {"numpy", "scipy", "pandas", "torch", "jax", "jaxlib", "tensorflow", "numba", "PIL"}
LIBRARIES |= {"gymnasium", "gym", "pygame", "mujoco", "Box2D", "cv2", "matplotlib", "envloom"}
"""Their code is not read, and their objects are not taken apart, but for these:"""
PLAIN_MODULES = ("gymnasium.", "gym.", "pygame.sprite", "torch.nn.modules", "envloom.models")
DESCRIBES_LAYER = {"metadata", "_metadata", "render_mode", "_saved_kwargs", "spec", "_cached_spec"}
DESCRIBES_LAYER |= {"_ezpickle_args", "_ezpickle_kwargs", "__orig_class__"}
_DRAWS: dict[str, Any] = {"numpy.random": np.random.rand, "random": random.random}
GLOBAL_GENERATORS = {id(draw.__self__): name for name, draw in _DRAWS.items()}
PLAIN = {type(None), bool, int, float, str, bytes}
PLAIN |= {np.dtype(code).type for code in "?bBhHiIlLefdFD"}

_OUTPUTS = re.compile(
    r"matplotlib\.(?!path|transforms)|tkinter|(pyglet|tqdm|wandb|typing)\.|_csv\.writer|csv\.DictW"
    r"|(torch\.utils\.)?tensorboard|pygame\.(time|font|mixer|freetype)|mujoco\.(viewer|render)"
    r"|gymnasium.*mujoco_rendering|envloom\.suites\.gym\.physics|highway_env\.envs\.common\.graph"
)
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


def _for_each_class(function: Callable[[type], T]) -> Callable[[type], T]:
    return functools.lru_cache(maxsize=4096)(function)


@_for_each_class
def slots_of(cls: type) -> dict[str, MemberDescriptorType]:
    members = [m for base in cls.__mro__ if "__slots__" in vars(base) for m in vars(base).items()]
    return {name: member for name, member in members if isinstance(member, MemberDescriptorType)}


@_for_each_class
def kind_beneath(cls: type) -> kinds.Kind | None:
    """The kind of the built-in type that a class written in Python extends."""
    is_open = str(cls.__module__).startswith(PLAIN_MODULES) or issubclass(cls, gymnasium.Env)
    if package_of(cls.__module__) in LIBRARIES and not is_open:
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
    is_wrapped = name != "method" and callable(value) and "__wrapped__" in attributes_of(value)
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
    is_file = isinstance(value, np.memmap) and value.mode == "r"
    return bool(_OUTPUTS.match(name)) or (is_file and not isinstance(value.base, np.ndarray))


def is_data(value: Any) -> bool:
    """Whether a method that is not known to write to it only reads it."""
    cls = type(value)
    is_librarys = package_of(cls.__module__) in LIBRARIES and cls.__name__ != "MjData"
    return bool(is_librarys or issubclass(cls, enum.Enum) or kind_of(value) or kind_beneath(cls))


def items_of(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return [(k if is_plain(k) else at, v) for at, (k, v) in enumerate(dict.items(value))]
    return enumerate(value) if isinstance(value, list | tuple | collections.deque) else ()
