"""An environment's code, and what lies outside the environment because that code names it."""

import argparse
import builtins
import collections
import enum
import functools
import inspect
import math
import operator
import re
import sys
import sysconfig
import weakref
import zlib
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from envloom.core.wrappers import layers
from envloom.snapshots import classify
from envloom.snapshots.classify import attributes_of, is_code, is_fixture, is_plain, package_of
from envloom.snapshots.kinds import ABSENT, contents
from envloom.support import bytecode

_NOT_READ = classify.LIBRARIES | sys.stdlib_module_names
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_HARMLESS_MODULES = r"gymnasium\.(spaces|wrappers|envs)\.|pygame\.sprite|torch\.nn\.modules"
_HARMLESS: list[Any] = [SimpleNamespace, argparse.Namespace, collections.Counter, collections.deque]
_HARMLESS += [object, bool, int, float, str, list, tuple, set, dict, min, max, sum, abs, len, round]
_HARMLESS += [np.mean, np.sum, np.max, np.min, operator.add, operator.sub, operator.mul]
_HARMLESS += filter(inspect.isbuiltin, vars(math).values())
"""What a file may name besides the environment's own code."""
_programs: "weakref.WeakValueDictionary[Any, Program]" = weakref.WeakValueDictionary()


def label_of(code: Any, module: object = None) -> str:
    """The name under which a snapshot refers to a class, a function or a function's code."""
    if isinstance(code, FunctionType):
        code, module = code.__code__, code.__globals__.get("__name__")
    if not isinstance(code, CodeType):
        name = getattr(code, "__qualname__", None) or getattr(code, "__name__", type(code).__name__)
        return f"{getattr(code, '__module__', None)}:{name}"
    label = f"{module}:{code.co_qualname}"
    if "<" not in label:
        return label
    # Lambdas and local functions may share a name.
    constants = [value for value in code.co_consts if isinstance(value, int | float | str)]
    return f"{label}#{zlib.crc32(code.co_code + repr((code.co_names, constants)).encode()):08x}"


def functions_in(value: Any) -> Iterator[FunctionType]:
    """A function, or those inside a method, a property, a cache or a decorator."""
    if isinstance(value, FunctionType):
        yield value
    names = ["__wrapped__"] if is_code(value) and not isinstance(value, type) else []
    if isinstance(value, property | functools.cached_property | functools.partial):
        names = ["fget", "fset", "func"]
    elif isinstance(value, MethodType | staticmethod | classmethod):
        names = ["__func__"]
    for name in names:
        yield from functions_in(getattr(value, name, None))


def cells_of(function: FunctionType) -> dict[str, Any]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def variable_of(function: FunctionType, scope: str, name: str) -> Any:
    """Where a path begins. For a parameter that is its default."""
    if scope == "global":
        return function.__globals__.get(name, vars(builtins).get(name, ABSENT))
    if scope == "free":
        return contents(cells_of(function)[name])
    if scope == "import":
        return sys.modules.get(name, ABSENT)
    parameters = function.__code__.co_varnames[: function.__code__.co_argcount]
    defaults = dict(zip(parameters[::-1], (function.__defaults__ or ())[::-1], strict=False))
    return (defaults | (function.__kwdefaults__ or {})).get(name, ABSENT)


class Program:
    """Grows as classes and functions turn up. `given` are the factory and wrappers that made it."""

    def __init__(self, given: Sequence[Any]) -> None:
        self.outside: dict[str, Any] = {}
        self.addresses: dict[int, str] = {}
        """Globals, class attributes and what the factory holds: by address, and addresses by id."""
        self.codes: dict[str, tuple[CodeType, dict[str, Any]]] = {}
        self.codes_of_methods: set[CodeType] = set()
        self.functions: list[FunctionType] = []
        self.classes: dict[type, None] = {}
        self.catalogue: dict[str, Any] = {label_of(kind): kind for kind in _HARMLESS}
        self.reviews: dict[Any, Any] = {}
        self.changed: set[str] = set()
        """The names of the attributes and variables that steps change, once they are reviewed."""
        self.draws_from: set[str] = set()
        """Has `space` once they are seen to sample one, and `action_space` if they name that."""
        self._given = given
        self._layers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._packages: set[str] = set()
        self._packages_of_layers: set[str] = set()
        self._seen: set[Any] = set()

    @classmethod
    def of(cls, own_layers: list[Any], given: Sequence[Any]) -> "Program":
        """The rows of a vector share one, so that their code is read once."""
        program = _programs.setdefault((*map(type, own_layers), *map(id, given)), cls(given))
        program._layers.update({id(layer): layer for layer in own_layers})
        bases = (base for layer in own_layers for base in type(layer).__mro__)
        program._packages_of_layers.update(package_of(base.__module__) for base in bases)
        for at, value in enumerate(given):
            program._add_outside(value, f"given {at}")
            maker = getattr(value, "__self__", value)  # an object that is called as the factory
            for name, held in () if is_code(maker) else attributes_of(maker).items():
                program._add_outside(held, f"given {at}.{name}")
        return program

    def disown_items_of(self, log: Any) -> None:
        """What steps append to a list outside may still be the environment's own."""
        prefix = f"{self.addresses.get(id(log))}["
        self.addresses = {k: v for k, v in self.addresses.items() if not v.startswith(prefix)}

    def extent(self) -> tuple[int, ...]:
        return len(self.addresses), len(self.codes), len(self.changed), len(self.draws_from)

    def samples(self, is_for_actions: bool) -> bool:
        return self.draws_from >= {"space", "action_space" if is_for_actions else "space"}

    def is_own(self, module: object) -> bool:
        """Whether this is the user's code, or of a package whose objects the environment holds."""
        return package_of(module) in self._packages or self.is_judged(module)

    def is_judged(self, module: object) -> bool:
        """Any other installed package keeps its own caches, and only its draws count."""
        package = package_of(module)
        file = str(getattr(sys.modules.get(package), "__dict__", {}).get("__file__"))
        is_users = package == "__main__" or not file.startswith(_INSTALLED)
        return package not in _NOT_READ and (is_users or package in self._packages_of_layers)

    def find(self, label: str) -> Any:
        """The class or function, if the environment's own code has it. Nothing is imported."""
        if label in self.catalogue:
            return self.catalogue[label]
        module, _, name = label.partition(":")
        found: Any = sys.modules.get(module, ABSENT)
        for part in name.split("."):
            found = getattr(found, "__dict__", {}).get(part, ABSENT)
        found = getattr(found, "__func__", found)
        is_value = isinstance(found, type) and issubclass(found, enum.Enum | np.number | np.bool_)
        if is_value or isinstance(found, np.ufunc):
            return found
        is_allowed = package_of(module) in self._packages or re.match(_HARMLESS_MODULES, module)
        if is_allowed and isinstance(found, type | FunctionType) and label_of(found) == label:
            return found
        # On its way to a worker, a class that is not importable loses all but its last name.
        return self.catalogue.get(f"{module}:{name.rpartition('.')[2]}", ABSENT)

    def adopt(self, cls: type) -> None:
        """For the class of an object that the environment holds."""
        if (cls, "held") not in self._seen:
            self._seen.add((cls, "held"))
            packages = {package_of(base.__module__) for base in cls.__mro__}
            self._packages |= packages - _NOT_READ
            self.catalogue[label_of(cls)] = cls
            self.add(cls)

    def add(self, code: Any, with_closure: bool = True) -> None:
        """Takes in a class or function, with all that it names."""
        for base in code.__mro__ if isinstance(code, type) else ():
            if base not in self.classes and self.is_own(base.__module__):
                self.classes[base] = None
                self.catalogue.setdefault(label_of(base), base)
                self.catalogue.setdefault(f"{base.__module__}:{base.__name__}", base)
                for name, member in list(vars(base).items()):
                    for method in functions_in(member):
                        self.codes_of_methods.update(bytecode.nested(method.__code__))
                    if name not in classify.DESCRIBES_LAYER and (
                        is_code(member) or name[:2] != "__"
                    ):
                        self._add_outside(member, f"{base.__module__}:{base.__name__}.{name}")
        for function in functions_in(code):
            key = function if with_closure else function.__code__
            if key not in self._seen and self.is_own(function.__globals__.get("__name__")):
                self._seen.add(key)
                self._add_function(function, with_closure)

    def _add_function(self, function: FunctionType, with_closure: bool) -> None:
        code, namespace = function.__code__, function.__globals__
        module, label = namespace.get("__name__"), label_of(function)
        self.codes |= {label_of(one, module): (one, namespace) for one in bytecode.nested(code)}
        self.functions.append(function)
        if with_closure:
            self.catalogue.setdefault(label, function)
            for name, cell in cells_of(function).items():
                self._add_outside(cell, f"{module}:{code.co_name} cell {name}")
        for scope, name, *steps in dict.fromkeys(use.path for use in bytecode.uses_in(code)):
            if scope in ("global", "import") or with_closure:
                address = f"{module}:" + (name if scope == "global" else f"{code.co_name} {name}")
                value = variable_of(function, scope, name)
                self._add_outside(value, address)
                for step in steps:  # of an object, only the attributes that the code names
                    if self._is_environment(value):
                        break
                    value, address = attributes_of(value).get(step, ABSENT), f"{address}.{step}"
                    self._add_outside(value, address)

    def _is_environment(self, value: Any) -> bool:
        return any(id(layer) in self._layers for layer in layers(value))

    def _add_outside(self, value: Any, address: str) -> None:
        if value is ABSENT or is_plain(value) or is_fixture(value) or self._is_environment(value):
            return
        if id(value) in self.addresses:
            self.outside.setdefault(address, value)
            return
        self.add(value)
        is_named = is_code(value) and not getattr(value, "__closure__", None)
        if is_named or isinstance(value, enum.Enum | property | staticmethod | classmethod):
            return
        while self.outside.setdefault(address, value) is not value:  # local classes of one name
            address += "'"
        self.addresses[id(value)] = address
        self.add(type(value))
        parts = classify.items_of(value)
        if isinstance(value, functools.partial):
            parts = [*enumerate(value.args), *value.keywords.items(), (None, value.func)]
        elif isinstance(value, MethodType) or inspect.isbuiltin(value):
            parts = [(None, value.__self__)]
        for key, part in parts:
            self._add_outside(part, f"{address}[{key!r}]")
