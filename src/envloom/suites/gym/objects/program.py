"""The code that an environment's steps and resets can reach, and the variables that it shares."""

import argparse
import builtins
import collections
import dataclasses
import functools
import inspect
import math
import os
import random
import secrets
import sys
import sysconfig
import zlib
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding

from envloom.suites.gym.objects import bytecode
from envloom.suites.gym.objects.global_generators import global_generator_of
from envloom.suites.gym.objects.suspects import is_cache, suspicion_of

ABSENT: Any = object()

_LIBRARIES = {"numpy", "scipy", "pandas", "torch", "jax", "tensorflow", "numba", "matplotlib"}
_LIBRARIES |= {"gymnasium", "gym", "pygame", "mujoco", "Box2D", "cv2", "PIL", "networkx", "envloom"}
_NEVER_DRAW = {"numpy", "gymnasium", "gym", "pygame", "mujoco", "Box2D", "cv2", "PIL", "envloom"}
_NEVER_DRAW |= sys.stdlib_module_names
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_READ_TOO = ("gymnasium.core", "gymnasium.wrappers", "gymnasium.envs", "envloom.")
"""Not the user's code, but it calls the user's."""
_HARMLESS_MODULES = ("gymnasium.spaces.", "gymnasium.wrappers.utils", "pygame.sprite")
_HARMLESS: list[Any] = [SimpleNamespace, argparse.Namespace, collections.Counter, collections.deque]
_HARMLESS += [object, bool, int, float, str, list, tuple, set, dict, min, max, sum, abs, len, round]
_HARMLESS += [np.mean, np.sum, np.max, np.min, *filter(inspect.isbuiltin, vars(math).values())]
"""What a file may name besides the environment's own code."""
_UNSEEDED = {
    np.random.default_rng: "numpy.random.default_rng",
    np.random.RandomState: "numpy.random.RandomState",
    random.Random: "random.Random",
    seeding.np_random: "seeding.np_random",
}
_UNSEEDABLE = {os.urandom: "os.urandom", random.SystemRandom: "random.SystemRandom"}
_HIDDEN_ENGINES = ("pybullet", "traci", "libsumo")
"""Modules that keep a whole simulation where no object shows it."""
_DEFAULTS = ("__defaults__", "__kwdefaults__")
_DESCRIBES_CLASS = {"metadata", "spec", "_abc_impl"}


@dataclasses.dataclass(frozen=True, eq=False)
class Variable:
    """A global, a class attribute, a closed-over variable, or an attribute of one's object."""

    owner: Any
    name: str
    label: str

    def get(self) -> Any:
        if isinstance(self.owner, dict):
            return self.owner.get(self.name, ABSENT)
        if isinstance(self.owner, CellType):
            return contents(self.owner)
        if self.name in _DEFAULTS:
            return getattr(self.owner, self.name)
        return vars(self.owner).get(self.name, ABSENT)

    def set(self, value: Any) -> None:
        if value is self.get():
            return
        name = "cell_contents" if isinstance(self.owner, CellType) else self.name
        if isinstance(self.owner, dict):
            self.owner.pop(name) if value is ABSENT else self.owner.update({name: value})
        elif value is ABSENT:
            delattr(self.owner, name)
        else:
            setattr(self.owner, name, value)


def contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def label_of(code: Any) -> str:
    """The name under which a snapshot refers to a class, a function or a function's code."""
    if isinstance(code, FunctionType):
        return _code_label(code.__code__, code.__globals__)
    name = getattr(code, "__qualname__", None) or getattr(code, "__name__", type(code).__name__)
    return f"{getattr(code, '__module__', None)}:{name}"


def _code_label(code: CodeType, namespace: dict[str, Any]) -> str:
    label = f"{namespace.get('__name__')}:{code.co_qualname}"
    if "<" not in label:
        return label
    # Lambdas and local functions may share a name.
    constants = [value for value in code.co_consts if isinstance(value, int | float | str)]
    return f"{label}#{zlib.crc32(code.co_code + repr((code.co_names, constants)).encode()):08x}"


def is_library(kind: type) -> bool:
    module = str(kind.__module__)
    is_plain = module.startswith(("gymnasium.", "gym.", "envloom.models", "envloom.adapters"))
    return _package(module) in _LIBRARIES and not (is_plain or module.startswith(_HARMLESS_MODULES))


def _package(module: object) -> str:
    return str(module).partition(".")[0]


class Program:
    """Follows calls by name alone, from `step` and `reset`, so it errs towards finding too much."""

    def __init__(self) -> None:
        self.names = {"step", "reset"}
        self.ordered: set[str] = set()
        self.pairs: set[tuple[str, str]] = set()
        self.global_generators: set[str] = set()
        """Those that the code mentions, which it may or may not draw from."""
        self.faults: list[str] = []
        """Why no snapshot can be exact."""
        self.suspects: set[str] = set()
        self.caches: set[Any] = set()
        self.codes: dict[str, tuple[CodeType, dict[str, Any]]] = {}
        self._packages: set[str] = set()
        self._catalogue: dict[str, Any] = {label_of(kind): kind for kind in _HARMLESS}
        self._prefixes: set[str] = set()
        self._assigned: set[str] = set()
        self._seen: dict[Any, Any] = {}
        self._namespaces: dict[int, tuple[Any, str, set[str]]] = {}
        self._variables: dict[tuple[int, str], Variable] = {}
        self._labels: collections.Counter[str] = collections.Counter()

    def adopt_package_of(self, kind: type) -> None:
        for base in kind.__mro__:
            if (package := _package(base.__module__)) not in _LIBRARIES | sys.stdlib_module_names:
                self._packages.add(package)

    def is_own(self, module: object) -> bool:
        """Whether this is the user's code or the environment's package."""
        package = _package(module)
        if package in _LIBRARIES or package in sys.stdlib_module_names:
            return False
        if package in self._packages or package not in sys.modules or package == "__main__":
            return True
        return not str(vars(sys.modules[package]).get("__file__") or "").startswith(_INSTALLED)

    def find(self, label: str) -> Any:
        """The class or function, if the environment's own code has it. Nothing is imported."""
        if label in self._catalogue:
            return self._catalogue[label]
        module, _, name = label.partition(":")
        found: Any = sys.modules.get(module, ABSENT)
        for part in name.split("."):
            found = getattr(found, "__dict__", {}).get(part, ABSENT)
        found = getattr(found, "__func__", found)
        if isinstance(found, np.ufunc) or (module == "numpy" and _is_scalar_type(found)):
            return found
        is_allowed = _package(module) in self._packages or module.startswith(_HARMLESS_MODULES)
        if is_allowed and isinstance(found, type | FunctionType) and label_of(found) == label:
            return found
        # On its way to a worker, a class that is not importable loses all but its last name.
        return self._catalogue.get(f"{module}:{name.rpartition('.')[2]}", ABSENT)

    def add_class(self, kind: type) -> None:
        if kind in self._seen:
            return
        self._seen[kind] = kind
        for base in kind.__mro__:
            if self.is_own(base.__module__):
                self._catalogue.setdefault(label_of(base), base)
                self._catalogue.setdefault(f"{base.__module__}:{base.__name__}", base)
            if self._is_read(base.__module__):
                self._add_namespace(base, base.__name__)

    def add_function(self, function: Any, with_closure: bool = True) -> None:
        """Without `with_closure`, the caller keeps the closed-over variables itself."""
        if not isinstance(function, FunctionType):
            return
        code, namespace = function.__code__, function.__globals__
        is_own = self.is_own(namespace.get("__name__"))
        if with_closure and id(function) not in self._seen:
            self._seen[id(function)] = function
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
                if is_own:
                    self._add_variable(cell, name, f"the closure variable {name!r}")
                else:  # a decorator
                    self.add_function(contents(cell))
            if is_own:
                self._add_namespace(function, code.co_qualname)
                self._add_variable(function, "__defaults__", f"a default of {code.co_qualname}")
                if function.__kwdefaults__:
                    label = f"a keyword's default of {code.co_qualname}"
                    self._add_variable(function, "__kwdefaults__", label)
                if not function.__closure__:
                    self._catalogue.setdefault(label_of(function), function)
        if self._is_read(namespace.get("__name__")) and (code, id(namespace)) not in self._seen:
            self._seen[code, id(namespace)] = namespace
            self._read(code, namespace, is_own)

    def add_code(self, code: Any) -> None:
        """A class or function that the environment may call."""
        if isinstance(code, type):
            self.add_class(code)
        if suspect := suspicion_of(code):
            self.suspects.add(suspect)
        if is_cache(code):
            self.caches.add(code)
        for function in _functions_in(code):
            self.add_function(function)

    def add_module(self, module: ModuleType) -> None:
        if generator := global_generator_of(module):
            self.global_generators.add(generator)
        elif module.__name__ in _HIDDEN_ENGINES:
            self.faults.append(f"it uses {module.__name__}, which keeps its state out of sight")
        elif self.is_own(module.__name__):
            self._add_namespace(module, module.__name__)

    def variables(self) -> dict[str, Variable]:
        """Reads on until no new name turns up, and gives the variables that may hold state."""
        before = None
        while before != (before := (len(self.names), len(self._namespaces), len(self._prefixes))):
            for owner, label, _ in list(self._namespaces.values()):
                self._search(owner, label)
        return {
            variable.label: variable
            for variable in self._variables.values()
            if variable.name in self._assigned or not self._is_followed(variable.get())
        }

    def samples(self, is_for_actions: bool) -> bool:
        """Whether the code may draw from a space's generator."""
        is_read = any(a.endswith("space") and b == "np_random" for a, b in self.pairs)
        may_draw = is_read or "sample" in self.names
        return may_draw and (not is_for_actions or "action_space" in self.names)

    def namespaces(self) -> list[Any]:
        return [owner for owner, _, _ in self._namespaces.values()]

    def variable_called(self, label: str) -> Variable | None:
        """Also an attribute that the code names and has yet to make."""
        for variable in self._variables.values():
            if variable.label == label:
                return variable
        name = label.rpartition(".")[2]
        for owner, owner_label, _ in self._namespaces.values() if name in self.names else ():
            if label == _attribute_label(owner, owner_label, name) and not name.startswith("__"):
                is_own = not isinstance(owner, type) or self.is_own(owner.__module__)
                return Variable(owner, name, label) if is_own else None
        return None

    def is_new(self, variable: Variable) -> bool:
        """Whether an attribute was made after its class, module or object was first read."""
        known = self._namespaces.get(id(variable.owner))
        return known is not None and variable.name not in known[2]

    def _is_read(self, module: object) -> bool:
        return self.is_own(module) or str(module).startswith(_READ_TOO)

    def _read(self, code: CodeType, namespace: dict[str, Any], is_own: bool) -> None:
        reading = bytecode.read(code)
        self.names |= reading.names
        self.ordered |= reading.ordered
        self.pairs |= reading.pairs
        if not is_own:
            return
        self._prefixes |= reading.prefixes
        self._assigned |= reading.assigned
        self.codes |= {
            _code_label(one, namespace): (one, namespace) for one in bytecode.nested(code)
        }
        for module in filter(None, map(sys.modules.get, sorted(reading.imports))):
            self.add_module(module)
        if "random" in reading.imports:
            self.global_generators.add("numpy.random")
        read = {chain.names[0] for chain in reading.chains} & namespace.keys()
        for name in sorted(read | (reading.assigned & set(code.co_names))):
            self._add_variable(namespace, name, f"the global {name!r}")
        for chain in reading.chains:
            self._check_chain(chain, namespace, code)

    def _check_chain(
        self, chain: bytecode.Chain, namespace: dict[str, Any], code: CodeType
    ) -> None:
        found = namespace.get(chain.names[0], vars(builtins).get(chain.names[0], ABSENT))
        for name in chain.names[1:]:
            if not isinstance(found, ModuleType):
                break
            if generator := global_generator_of(found, is_passed_on=False):
                self.global_generators.add(generator)
            found = vars(found).get(name, ABSENT)
        if suspect := suspicion_of(found, chain.names):
            self.suspects.add(suspect)
        if generator := global_generator_of(found):
            self.global_generators.add(generator)
        home = (
            found.__name__ if isinstance(found, ModuleType) else getattr(found, "__module__", None)
        )
        if isinstance(home, str) and not (self.is_own(home) or _package(home) in _NEVER_DRAW):
            self.global_generators.update(("numpy.random", "random"))  # a library that may
        if not (isinstance(found, type) or inspect.isroutine(found)):
            return
        source = _UNSEEDABLE.get(found) or (chain.is_unseeded_call and _UNSEEDED.get(found))
        if getattr(found, "__module__", None) == secrets.__name__:
            source = "secrets"
        if source:
            self.faults.append(
                f"{code.co_qualname} takes new randomness from the system, through {source}. "
                "Call super().reset(seed=seed), and draw from self.np_random"
            )

    def _add_namespace(self, owner: Any, label: str) -> None:
        self._namespaces.setdefault(id(owner), (owner, label, set(vars(owner))))

    def _search(self, owner: Any, label: str) -> None:
        is_class, prefixes = isinstance(owner, type), tuple(self._prefixes)
        for name in list(vars(owner)):
            if (id(owner), name) in self._variables or name in _DESCRIBES_CLASS:
                continue
            is_special = name.startswith("__") and name.endswith("__")
            if is_special and is_class and name != "__init__":
                self.add_code(vars(owner)[name])
            elif not is_special and (name in self.names or name.startswith(prefixes)):
                if is_class and not self.is_own(owner.__module__):
                    self.add_code(vars(owner)[name])
                else:
                    self._add_variable(owner, name, _attribute_label(owner, label, name))

    def _add_variable(self, owner: Any, name: str, label: str) -> None:
        if (id(owner), name) in self._variables:
            return
        self._labels[label] += 1
        label += f" ({self._labels[label]})" * (self._labels[label] > 1)
        variable = self._variables[id(owner), name] = Variable(owner, name, label)
        value = variable.get()
        self.add_code(value)
        if isinstance(value, ModuleType) and not global_generator_of(value):
            self.add_module(value)
        elif isinstance(value, type):
            for base in value.__mro__ if not issubclass(value, gymnasium.Env) else ():
                self.add_function(vars(base).get("__init__"))
        elif self._is_namespace(value):
            self.add_class(type(value))
            self._add_namespace(value, name)

    def _is_namespace(self, value: Any) -> bool:
        """Of a shared object, such as a script's arguments, only what the code names is state."""
        if type(value) in (SimpleNamespace, argparse.Namespace):
            return True
        *classes, _ = type(value).__mro__
        is_plain = classes and all(
            self.is_own(one.__module__) and "__slots__" not in vars(one) for one in classes
        )
        return bool(is_plain) and hasattr(value, "__dict__") and not isinstance(value, type)

    def _is_followed(self, value: Any) -> bool:
        if generator := global_generator_of(value, is_passed_on=False):
            self.global_generators.add(generator)
        if isinstance(value, type | ModuleType) or generator:
            return True
        is_code = any(_functions_in(value)) or type(value).__name__.endswith("_descriptor")
        return is_code or id(value) in self._namespaces


def _attribute_label(owner: Any, label: str, name: str) -> str:
    return f"the {'class attribute' if isinstance(owner, type) else 'variable'} {label}.{name}"


def _functions_in(value: Any) -> Iterator[FunctionType]:
    if isinstance(value, FunctionType):
        yield value
    elif isinstance(value, property):
        yield from (f for f in (value.fget, value.fset) if isinstance(f, FunctionType))
    elif isinstance(value, functools.cached_property):
        yield from _functions_in(value.func)
    elif isinstance(value, staticmethod | classmethod):
        yield from _functions_in(value.__func__)
    elif callable(value) and not isinstance(value, type):  # a cache or a compiler around one
        yield from _functions_in(getattr(value, "__dict__", {}).get("__wrapped__"))


def _is_scalar_type(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, np.number | np.bool_)
