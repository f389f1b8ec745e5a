"""Finds state that steps keep outside an environment, by reading the code that they reach.

The methods of the environment's own objects are followed by name, and others' by what is called.
"""

import collections
import functools
import inspect
import random
import re
from collections.abc import Iterable, Iterator, Set
from types import FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium
import numpy as np

from envloom.snapshots import classify
from envloom.snapshots.classify import GLOBAL_GENERATORS
from envloom.snapshots.kinds import ABSENT
from envloom.snapshots.program import Program, cells_of, functions_in, label_of, variable_of
from envloom.support import bytecode
from envloom.support.bytecode import DERIVED, ITEM, RESULT, SAME_ITEMS, Path, Use

_CALL_THE_USERS = ("gymnasium.core", "gymnasium.wrappers", "gymnasium.envs", "envloom.")
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_WRITES = re.compile(
    r"(append|extend)(left)?|add|\w*update|insert|put(_nowait)?|clear|fill|sort|reverse|rotate"
    r"|remove|discard|subtract|write|(add|copy|fill|mul|zero)_"
)
_TAKES = re.compile(r".*\.(pop\w*|setdefault|get_nowait|move_to_end)|gym.*\.sample")
_WRITES_ITS_ARGUMENT = re.compile(r"shuffle|heap\w+|insort\w*|setattr|copyto|putmask|at")
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random, Iterator)
_GENERATORS_NAME = re.compile("rng|random|generator")
# These match a function's module and name.
_DRAWS = re.compile(
    r"(torch|pandas|cv2)\b.*\.(rand\w*|r?sample|normal|bernoulli|multinomial)"
    r"|.*\.(rvs|(uniform|normal|random|bernoulli|exponential)_)"
)
_NEEDS_A_SEED = re.compile(r"numpy.*(default_rng|RandomState)|random\.Random|.*seeding\.np_random")
_NEVER_REPEATS = re.compile(r"\w+\.urandom|random\.SystemRandom|secrets\..*")
_CLOCK = re.compile(r"time\.(time|perf_counter|monotonic)(_ns)?|uuid\.uuid[14]|.*datetime\.now")
_OUT_OF_SIGHT = re.compile(r"builtins\.globals|(pybullet|traci|libsumo)\b.*")
_KNOWN_HARMLESS = re.compile(
    r"pettingzoo\.utils\.env_logger:.*"  # keeps its warnings
    r"|pettingzoo\.classic\.rlcard_envs\..*\._seed"  # builds a game, and seeds it
    r"|pettingzoo\.classic\.go\..*\._overwrite_go_global_variables"  # only its constructor calls it
    r"|pettingzoo\.classic\.chess\..*:make_move_mapping"  # a cache, which its simulator refills
    r"|mpe2\..*:World\.(apply_action_force|update_agent_state)"  # its simulator checks for noise
    r"|minigrid\..*:Grid\.render_tile"  # a cache
)
_SEED: bytecode.Value = frozenset({("local", "seed")})
_SAVERS = ("", "get_state", "getstate", "get_rng_state")
_OUTSIDE = "which lies outside the environment"
Given = list[list[Any]]
"""What each argument may be."""


class Review:
    """`held` are the objects and functions that a snapshot holds or calls. `own` has the ids of
    all that it restores, each with a key that it shares with those that need no look of their own.
    `closed` has those among them that are not to be looked into.
    """

    def __init__(
        self, program: Program, held: list[Any], own: dict[int, Any], closed: Set[int]
    ) -> None:
        self.names = {"step", "reset"}
        self.ordered: set[tuple[str, int]] = set()
        """The names whose items' order the code may read, with how many subscripts deep."""
        self.faults: dict[str, Path] = {}
        """Each problem, and the names by which a `snapshot_state` would look after it."""
        self.functions: dict[FunctionType, dict[str, dict[int, Any]]] = {}
        """Those that steps reach, with what their parameters may be."""
        self._program, self._own, self._closed = program, own, closed
        self._waiting: dict[FunctionType, None] = {}
        self._resolving: set[FunctionType] = set()
        self._prefixes: set[str] = set()
        self._instances: dict[type, list[Any]] = collections.defaultdict(list)
        self._writes: dict[Any, tuple[str, Path]] = {}
        self._reads: set[Any] = set()
        """Of what is outside: a variable by its name, and an object by its id."""
        for value in self._distinct(held).values():
            if id(value) in own and not any(functions_in(value)):
                self._instances[type(value)].append(value)
            elif not isinstance(value, type):
                self._draws(f"it calls {label_of(value)}", value, _name_of(value, ()), ())
                self._called(f"it calls {label_of(value)}", (), value, [], {})
        self._reach_methods()
        while self._waiting:
            while self._waiting:
                self._read(self._waiting.popitem()[0])
            self._reach_methods()
        self.faults |= (fault for key, fault in self._writes.items() if key in self._reads)

    def _reach_methods(self) -> None:
        for cls, instances in list(self._instances.items()):
            for name, member in (one for base in cls.__mro__[:-1] for one in vars(base).items()):
                is_named = name in self.names or name.startswith(("__", *self._prefixes))
                if is_named and not re.match("__(new|(post_)?init|del|.etstate)__", name):
                    first = [cls] if isinstance(member, classmethod) else instances
                    self._reach(member, [] if isinstance(member, staticmethod) else [first], {})

    def _reach(self, called: Any, given: Given, keywords: Any, is_call: bool = False) -> None:
        given = [[called.__self__], *given] if isinstance(called, MethodType) else given
        for function in functions_in(called):
            if function not in self.functions:
                self.functions[function], self._waiting[function] = {}, None
            parameters = function.__code__.co_varnames[: function.__code__.co_argcount]
            passed = dict(zip(parameters, given, strict=False)) | keywords
            if is_call and _generator_parameter(function) not in passed:
                self._reads.add(function)
            for name, values in passed.items():
                known = self.functions[function].setdefault(name, {})
                # A method is a new object each time that it is looked up.
                new = {k: v for k, v in self._distinct(values).items() if _owner_of(v) is None}
                if new.keys() - known.keys():
                    known |= new
                    self._waiting[function] = None

    def _distinct(self, values: Iterable[Any]) -> dict[Any, Any]:
        found = (one for one in values if one is not ABSENT and not classify.is_plain(one))
        return {self._own.get(id(one), id(one)): one for one in found}

    def _read(self, function: FunctionType) -> None:
        module, code = function.__globals__.get("__name__"), function.__code__
        is_own = self._program.is_own(module)
        if not (is_own or str(module).startswith(_CALL_THE_USERS)):
            return
        for inner in bytecode.nested(code):
            texts = {one for one in inner.co_consts if isinstance(one, str) and one.isidentifier()}
            self.names.update(inner.co_names, texts)
            if is_own and "getattr" in inner.co_names:
                self._prefixes |= texts
                self._reads |= texts
        is_judged = self._program.is_judged(module)
        for use in bytecode.uses_in(code) if is_own else ():
            self._note_names(use, is_judged)
            if _KNOWN_HARMLESS.fullmatch(f"{module}:{code.co_qualname}") or _seeds(use):
                continue
            trail = self._trail(function, use.path)
            subject = f"{code.co_qualname} uses {_shown(use.path)}"
            if is_judged:
                self._judge(function, use, subject, trail)
            if use.how in ("call", "read"):  # a function that is passed on may be called
                self._judge_call(function, use, subject, trail, is_judged)

    def _note_names(self, use: Use, is_judged: bool) -> None:
        how, path, name = use.how, use.path, use.path[-1]
        if is_judged and how in ("read", "return", "call"):
            steps = [s for s in path[: -1 if name == "pop" else None] if s != DERIVED]
            steps = [step for step in steps[:-1] if step != SAME_ITEMS] + steps[-1:]
            depth = next(at for at, step in enumerate(steps[::-1]) if not step.startswith("["))
            self.ordered.add((steps[-1 - depth], depth))
        if how in ("set", "update") or _WRITES.fullmatch(name):
            self._program.changed.update(path[-1:] if how == "set" and name != ITEM else path)
        if name == "sample" or "space.np_random" in ".".join(path):
            self._program.draws_from.add("space")
        self._program.draws_from.update({"action_space"}.intersection(path))

    def _judge(self, function: FunctionType, use: Use, subject: str, trail: Given) -> None:
        how, path, name = use.how, use.path, use.path[-1]
        owners = trail[-2] if path[2:] else []
        if how == "set" and name != ITEM:
            is_own_cell = path[0] == "free" and id(cells_of(function)[path[1]]) in self._own
            if any(map(self._is_outside, owners)) or not (path[2:] or is_own_cell):
                self._writes.setdefault(name, _change(function, path))
        elif how == "set" and path[-2] != SAME_ITEMS:
            self._note_write(trail[:-1], _change(function, path))
        elif how == "update":  # an array's item is mostly a number
            is_number = name == ITEM and any(isinstance(one, np.ndarray) for one in owners)
            changed = [one for one in trail[-1] if {"__iadd__", "__ior__"} & set(dir(one))]
            self._note_write([*trail[:-1], [] if is_number else changed], _change(function, path))
        elif _WRITES.fullmatch(name):  # what a cache has returned
            caches = [one for one in owners if hasattr(type(one), "cache_clear")]
            self._note_write([caches], _change(function, path))
        else:
            self._note_reads(path, trail)
        written = use.arguments[:1] if _WRITES_ITS_ARGUMENT.fullmatch(name) else ()
        for one in frozenset().union(*use.arguments[-1:] if "out" in use.keywords else written):
            self._program.changed.update(one)
            self._note_write(self._trail(function, one), _change(function, one))
        for value in (one for values in trail for one in values):
            if how == "return" and _CLOCK.fullmatch(_name_of(value, path)):
                self.faults[f"{subject}, and so the clock or the system, for its result"] = path
            elif isinstance(value, _GENERATORS) and self._is_outside(value):
                self.faults[f"{subject}, a {type(value).__name__} {_OUTSIDE}"] = path

    def _judge_call(
        self, function: FunctionType, use: Use, subject: str, trail: Given, is_judged: bool
    ) -> None:
        given = [[v for p in one for v in self._trail(function, p)[-1]] for one in use.arguments]
        if may_fall_back := _generator_parameter(function):  # `rng or np.random`
            given = [[v for v in values if not isinstance(v, ModuleType)] for values in given]
        keywords = dict(zip(use.keywords[::-1], given[::-1], strict=False))
        is_seed = function.__name__ == "reset" and use.arguments == (_SEED,)
        lacks_seed = use.how == "call" and (is_seed or not use.arguments) and not use.is_lazy
        if use.how == "call" and not trail[-1]:  # such as `torch.distributions.Normal().sample`
            roots = [one.__module__ if isinstance(one, type) else label_of(one) for one in trail[0]]
            home = roots[0].removeprefix("None:") if roots else ""
            self._draws(subject, None, f"{home}.{use.path[-1]}", use.keywords)
        for called in trail[-1] if use.how == "call" else filter(inspect.isroutine, trail[-1]):
            name = _name_of(called, use.path)
            is_unseeded = lacks_seed and _NEEDS_A_SEED.fullmatch(name)
            if may_fall_back and (is_unseeded or id(_owner_of(called)) in GLOBAL_GENERATORS):
                self._writes[function] = f"{subject} where it is handed no generator", ()
                continue
            if is_unseeded or _NEVER_REPEATS.fullmatch(name):
                self.faults[f"{subject}, which takes new randomness from the system"] = ()
            self._draws(subject, called, name, use.keywords)
            if is_judged or self._program.is_own(name):
                positional = given[: len(given) - len(keywords)]
                self._called(subject, use.path, called, positional, keywords)

    def _draws(self, subject: str, called: Any, name: str, keywords: Path) -> None:
        draws = _DRAWS.fullmatch(name) and not any(map(_GENERATORS_NAME.search, keywords))
        if source := GLOBAL_GENERATORS.get(id(_owner_of(called)), draws and "a library"):
            self.faults[f"{subject}, which draws from the global generator of {source}"] = _SAVERS

    def _called(self, subject: str, path: Path, called: Any, given: Given, keywords: Any) -> None:
        name, owner = _name_of(called, path), _owner_of(called)
        if _OUT_OF_SIGHT.fullmatch(name):
            self.faults[f"{subject}, which keeps state out of sight"] = path
        elif isinstance(called, functools.partial):
            held = {key: [value] for key, value in called.keywords.items()} | keywords
            self._draws(subject, called.func, _name_of(called.func, ()), tuple(held))
            self._called(subject, path, called.func, [[v] for v in called.args] + given, held)
        elif isinstance(called, type):
            self._instances.setdefault(called, [])
            for method in (vars(base).get(one) for base in called.__mro__ for one in _CONSTRUCTORS):
                first = called if isinstance(method, staticmethod) else _unborn(called)
                self._reach(method, [[first], *given], keywords, is_call=True)
        else:
            function = called if name else self._attribute(called, "__call__")
            self._reach(function, given, keywords, is_call=True)
        owner = next(iter(given[0]), None) if called is next and given else owner
        if not self._is_outside(owner) or self._program.is_own(name):
            return
        problem = f"{subject}, of a {type(owner).__name__} {_OUTSIDE}"
        if _TAKES.fullmatch(name) or isinstance(owner, _GENERATORS) or not classify.is_data(owner):
            self.faults.setdefault(problem, path)
        elif _WRITES.fullmatch(called.__name__):
            self._program.disown_items_of(owner)
            self._note_write([[owner]], (problem, path))
        else:
            self._reads.add(id(_memory_of(owner)))

    def _note_write(self, trail: list[list[Any]], fault: tuple[str, Path]) -> None:
        """The object at its end changes, and so do the containers on the way."""
        targets = list(filter(self._is_outside, trail[-1]))
        holders = [v for values in trail for v in values if isinstance(v, dict | list | tuple)]
        for one in [*targets, *filter(self._is_outside, holders)] if targets else ():
            self._writes.setdefault(id(_memory_of(one)), fault)

    def _note_reads(self, path: Path, trail: list[list[Any]]) -> None:
        self._reads.update(path[1:2] if path[0] != "local" else ())
        for values, name in zip(trail, [*path[2:], ""], strict=True):
            for value in values:
                if self._is_outside(value):
                    self._reads |= {name, id(_memory_of(value))}
                    self._reads.update(id(item) for _, item in classify.items_of(value))
                elif name not in getattr(value, "__dict__", [name]):  # its class's
                    self._reads.add(name)

    def _is_outside(self, value: Any) -> bool:
        is_output = classify.is_fixture(value) and not isinstance(value, ModuleType)
        is_inert = is_output or classify.is_plain(value) or isinstance(value, _Unborn)
        return not is_inert and id(_memory_of(value)) not in self._own

    def _trail(self, function: FunctionType, path: Path) -> list[list[Any]]:
        """What each step of the path may lead to. No code of the user's is run."""
        scope, name, *steps = path
        bound = self.functions.get(function, {}).get(name, {}) if scope == "local" else {}
        values, trail = [variable_of(function, scope, name), *bound.values()], []
        for step, after in zip(steps, [*steps[1:], ""], strict=False):
            trail.append([*self._distinct(values).values()])
            if step == SAME_ITEMS and after.startswith("["):  # the copy holds the same items
                values = [one for one in trail[-1] if not isinstance(one, np.ndarray)]
            else:
                values = [found for one in trail[-1] for found in self._next(one, step)]
        return [*trail, [*self._distinct(values).values()]]

    def _next(self, value: Any, step: str) -> list[Any]:
        if step.startswith("["):
            items = [v for key, v in classify.items_of(value) if step in (ITEM, f"[{key!r}]")]
            return [value] if isinstance(value, np.ndarray) else items
        found = value if step == RESULT else self._attribute(value, step)
        if isinstance(found, property):
            self._reach(found, [[value]], {})
        elif step != RESULT or hasattr(type(value), "cache_clear"):  # which stands for its results
            return [found]
        results: list[Any] = []
        for function in set(functions_in(found)) - self._resolving:
            self._resolving.add(function)
            is_own = self._program.is_own(function.__module__)
            for use in bytecode.uses_in(function.__code__) if is_own else ():
                results += self._trail(function, use.path)[-1] if use.how == "return" else ()
            self._resolving.remove(function)
        return results

    def _attribute(self, value: Any, name: str) -> Any:
        if name == "__class__":
            return value.cls if isinstance(value, _Unborn) else type(value)
        if name == "unwrapped" and isinstance(value, gymnasium.Env):
            return value.unwrapped
        if id(value) in self._closed or name in classify.DESCRIBES_LAYER:
            return ABSENT
        if not isinstance(value, type) and name in (own := classify.attributes_of(value)):
            return own[name]
        cls = value if isinstance(value, type) else type(value)
        found = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), ABSENT)
        is_method = callable(found) and hasattr(type(found), "__get__")
        if is_method or isinstance(found, classmethod):
            return found.__get__(None if cls is value else value, cls)
        is_compiled = inspect.isdatadescriptor(found) and not isinstance(found, property)
        return ABSENT if is_compiled else found


class _Unborn:
    """Stands for an object that a step makes."""

    def __init__(self, cls: type) -> None:
        self.cls = cls


_unborn = functools.lru_cache(maxsize=4096)(_Unborn)


def _name_of(called: Any, path: Path) -> str:
    """Its module and name. Some compiled functions know no module."""
    if not (inspect.isroutine(called) or classify.is_code(called)):
        return ""
    module = path[1] if path and _owner_of(called) is None else "builtins"
    return f"{getattr(called, '__module__', None) or module}.{getattr(called, '__qualname__', '')}"


def _owner_of(called: Any) -> Any:
    owner = getattr(called, "__self__", None) if inspect.isroutine(called) else None
    return None if isinstance(owner, type) or classify.is_code(called) else owner


def _seeds(use: Use) -> bool:
    """To seed a generator draws nothing from it."""
    return bool(re.search(r"seed\.\(\)", ".".join([*use.path, RESULT * (use.how == "call")])))


def _generator_parameter(function: FunctionType) -> str | None:
    """Such as `rng=None`. The function may then fall back on a generator outside."""
    names = filter(_GENERATORS_NAME.search, function.__code__.co_varnames)
    return next((name for name in names if variable_of(function, "local", name) is None), None)


def _shown(path: Path) -> str:
    return repr(re.sub(r"\.(?=[\[(])|\.[=~]", "", ".".join(path[1:])))


def _change(function: FunctionType, path: Path) -> tuple[str, Path]:
    return f"{function.__code__.co_qualname} changes {_shown(path)}, {_OUTSIDE}", path


def _memory_of(value: Any) -> Any:
    is_view = isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray)
    return value.base if is_view else value
