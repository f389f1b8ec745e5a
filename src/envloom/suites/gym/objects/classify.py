"""Tells what sort of thing an object is."""

import functools
import io
import logging
import sys
from types import BuiltinMethodType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from envloom.suites.gym.objects import kinds, library_kinds
from envloom.suites.gym.objects.draws import is_watching
from envloom.suites.gym.objects.global_generators import global_generator_of
from envloom.suites.gym.objects.program import is_library

_OUTPUT_MODULES: tuple[str, ...] = (
    "matplotlib.",
    "tkinter",
    "pyglet.",
    "tqdm.",
    "wandb.",
    "tensorboard",
    "_csv",
)
_OUTPUT_MODULES += ("csv", "torch.utils.tensorboard", "pygame.time", "pygame.font", "pygame.mixer")
_OUTPUT_MODULES += ("pygame.freetype", "gymnasium.envs.mujoco.mujoco_rendering", "mujoco.viewer")
_OUTPUT_MODULES += ("mujoco.render", "envloom.suites.gym.physics", "highway_env.envs.common.graph")
_NATIVE_MEMBERS = ("wrapper_descriptor", "method_descriptor", "builtin_function_or_method")


def hashes_as(value: Any, kind: type) -> bool:
    return bool(type(value).__hash__ is vars(kind)["__hash__"])


def attributes_of(value: Any) -> dict[str, Any]:
    found = dict(getattr(value, "__dict__", ()))
    for name, slot in slots_of(value).items():
        try:
            found[name] = slot.__get__(value)
        except AttributeError:  # not set yet
            continue
    if isinstance(value, gymnasium.Env):
        return {name: held for name, held in found.items() if not is_watching(held)}
    return found


def slots_of(value: Any) -> dict[str, MemberDescriptorType]:
    return _slots_of_class(cast(type, type(value)))


@functools.lru_cache(maxsize=4096)
def _slots_of_class(cls: type) -> dict[str, MemberDescriptorType]:
    return {
        name: member
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType)
    }


def kind_beneath(value: Any) -> kinds.Kind | None:
    """The kind of the built-in type that its class, written in Python, extends."""
    return _kind_beneath_class(cast(type, type(value)))


@functools.lru_cache(maxsize=4096)
def _kind_beneath_class(cls: type) -> kinds.Kind | None:
    if is_library(cls) and not issubclass(cls, gymnasium.Env):
        return None
    for base in cls.__mro__:
        if base in kinds.BY_TYPE or any(map(_is_native_member, vars(base).items())):
            return kinds.BY_TYPE.get(base) if base.__name__ in kinds.EXTENSIBLE else None
    return None


def _is_native_member(member: tuple[str, Any]) -> bool:
    name, value = member
    is_own = getattr(value, "__objclass__", None) not in (object, *kinds.BY_TYPE)
    return name.startswith("__") and type(value).__name__ in _NATIVE_MEMBERS and is_own


def is_special(value: Any) -> bool:
    return isinstance(value, MethodType | np.random.RandomState) and (
        bool(global_generator_of(value)) or kinds.is_builtin_method(value)
    )


def is_code(value: Any) -> bool:
    if isinstance(value, type | FunctionType | np.ufunc):
        return True
    if isinstance(value, BuiltinMethodType):
        return isinstance(value.__self__, ModuleType | type | None) or "PyCapsule" in repr(value)
    name = type(value).__name__
    is_wrapped = callable(value) and "__wrapped__" in getattr(value, "__dict__", ())
    return is_wrapped or name.endswith(("function_or_method", "_descriptor", "FunctionDispatcher"))


def is_fixture(value: Any) -> bool:
    """Whether it only describes the environment, or only receives its output."""
    if isinstance(value, ModuleType | EnvSpec | logging.Filterer | logging.LoggerAdapter):
        return True
    if isinstance(value, BuiltinMethodType):
        return is_fixture(value.__self__)
    if isinstance(value, io.IOBase):
        return value.closed or not value.readable() or value in (sys.stdout, sys.stderr)
    module = str(type(value).__module__)
    if module.startswith("pygame") and type(value).__name__ == "Surface":
        return value is sys.modules["pygame"].display.get_surface()
    is_native_enum = hasattr(type(value), "__members__")
    return module.startswith(_OUTPUT_MODULES) or is_native_enum or module == "typing"


def pygame_kind(value: Any) -> kinds.Kind | None:
    if type(value).__name__ in library_kinds.PYGAME_NUMBERS:
        return library_kinds.PYGAME
    is_whole = type(value).__name__ == "Surface" and value.get_parent() is None
    return library_kinds.SURFACE if is_whole and value.get_bitsize() > 8 else None
