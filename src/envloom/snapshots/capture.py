"""Walks an environment's objects into a table of plain nodes, each object once."""

import collections
import dataclasses
import enum
import functools
from collections.abc import Mapping, Sequence
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from envloom.core.wrappers import layers
from envloom.snapshots import engines, kinds, library_kinds
from envloom.snapshots.classify import (
    DESCRIBES_LAYER,
    GLOBAL_GENERATORS,
    attributes_of,
    is_code,
    is_fixture,
    is_plain,
    kind_beneath,
    kind_of,
)
from envloom.snapshots.program import Program, label_of


@dataclasses.dataclass(slots=True)
class Node:
    """One object. It refers to another as `[index]`, and holds numbers and text as they are.

    Besides those in `kinds`, it may be `code`, a local `function`, a `field` of MuJoCo's,
    `known` to another layer, `outside`, a `fixture` that stays where it is, or `opaque`.
    """

    kind: str = ""
    data: Any = None
    cls: Any = None
    items: list[Any] = dataclasses.field(default_factory=list)
    attributes: dict[str, Any] | None = None

    def parts(self) -> list[Any]:
        return [*self.items, *(self.attributes or {}).values(), self.cls]

    def references(self) -> list[int]:
        return [part[0] for part in self.parts() if type(part) is list and part]


class Place(NamedTuple):
    """Where an object was found. The first step is its layer's name."""

    parent: "Place | None"
    step: str

    def steps(self) -> list[str]:
        place, steps = self, [self.step]
        while place.parent is not None:
            place = place.parent
            steps.append(place.step)
        return steps[::-1]

    def name(self) -> tuple[str, int]:
        """The nearest attribute, and how many containers deep in it the object lies."""
        steps = self.steps()[::-1]
        return next(((s[1:], depth) for depth, s in enumerate(steps) if s[0] == "."), ("", 0))


class Capture:
    """`known` has, by name, the objects that something else restores."""

    def __init__(self, program: Program, roots: Sequence[Any], known: Mapping[str, Any]) -> None:
        self.nodes: list[Node] = []
        self.values: list[Any] = []
        self.places: list[Place] = []
        self.shared: list[tuple[int, Place]] = []
        """Every place of each set, and of each object that lies outside."""
        self._program, self._roots = program, roots
        self._known = {id(value): name for name, value in known.items()}
        self._index: dict[int, int] = {}
        self._queue: collections.deque[int] = collections.deque()
        self._callbacks: list[int] = []
        self._borrowed: list[int] = []
        for root in roots:
            program.adopt(type(root))
            self._refer(root, None, type(root).__name__)
        self._queue.clear()
        for at in range(len(roots)):  # so that what a wrapper only borrows is the environment's
            self._queue.append(at)
            self._walk()
        while own := [at for at in self._callbacks if self._is_own_callback(at)]:
            for at in own:
                self._callbacks.remove(at)
                self._split_callback(at)
            self._walk()
        self._find_owners(list(known.values()))

    def found(self) -> list[tuple[Any, Place, Node]]:
        return list(zip(self.values, self.places, self.nodes, strict=True))

    def _refer(self, value: Any, parent: Place | None, step: str) -> Any:
        if is_plain(value):
            return value
        if (index := self._index.get(id(value))) is None:
            index = self._index[id(value)] = len(self.nodes)
            self.nodes.append(Node())
            self.values.append(value)
            self.places.append(Place(parent, step))
            self._queue.append(index)
        if issubclass(type(value), set | frozenset) or id(value) in self._program.addresses:
            self.shared.append((index, Place(parent, step)))
        return [index]

    def _walk(self) -> None:
        while self._queue:
            at = self._queue.popleft()
            if not (self._describe_object(at) if at < len(self._roots) else self._describe(at)):
                self.nodes[at] = Node("opaque")

    def _describe(self, at: int) -> bool:
        value, node, program = self.values[at], self.nodes[at], self._program
        cls = type(value)
        if id(value) in program.addresses:
            node.kind, node.data = "outside", program.addresses[id(value)]
        elif id(value) in self._known:
            node.kind, node.data = "known", self._known[id(value)]
        elif id(value) in GLOBAL_GENERATORS:
            node.kind = "fixture"
        elif cls is np.ndarray or (cls is np.memmap and isinstance(value.base, np.ndarray)):
            return self._describe_array(at)
        elif is_code(value) and (cls is not FunctionType or "<" not in value.__code__.co_qualname):
            program.add(value)
            program.catalogue.setdefault(label_of(value), value)
            node.kind, node.data = "code", label_of(value)
        elif cls in (FunctionType, MethodType, BuiltinMethodType, functools.partial):
            program.add(value, with_closure=False)
            node.kind, node.data = "fixture", label_of(getattr(value, "func", value))
            self._callbacks.append(at)
        elif kind := kind_of(value):
            self._split(at, kind)
        elif isinstance(value, enum.Enum):
            self._split(at, kinds.ENUM)
            node.cls = self._refer(cls, self.places[at], ".__class__")
        elif is_fixture(value) or self._encloses(value) or hasattr(cls, "__members__"):
            node.kind, node.data = "fixture", repr(value) if hasattr(cls, "__members__") else None
        elif engine := engines.kind_of(value):
            program.adopt(cls)
            self._split(at, engine)
        else:  # the end of a copy might release what the original uses
            return not hasattr(cls, "__del__") and self._describe_object(at)
        return True

    def _describe_object(self, at: int) -> bool:
        value, node = self.values[at], self.nodes[at]
        if kind := kind_beneath(type(value)):
            self._program.adopt(type(value))
            node.cls = self._refer(type(value), self.places[at], ".__class__")
            self._split(at, kind)
        return kind is not None

    def _split(self, at: int, kind: kinds.Kind, parts: kinds.Parts | None = None) -> None:
        value, node, place = self.values[at], self.nodes[at], self.places[at]
        node.kind = kind.name
        node.data, items = parts or kind.split(value)
        node.items = [
            item if is_plain(item) else self._refer(item, place, _step(value, items, position))
            for position, item in enumerate(items)
        ]
        if node.cls is not None or kind.name in kinds.WITH_ATTRIBUTES:
            attributes = attributes_of(value)
            if isinstance(value, gymnasium.Space):
                # A policy's `action_space.sample()` is not the environment's to rewind.
                is_drawn_from = self._program.samples("action_space" in "".join(place.steps()))
                attributes["_np_random"] = value.np_random if is_drawn_from else None
            left = DESCRIBES_LAYER if at < len(self._roots) else ("__orig_class__",)
            node.attributes = {
                name: self._refer(held, place, f".{name}")
                for name, held in attributes.items()
                if name not in left
            }

    def _is_own_callback(self, at: int) -> bool:
        """Any other, such as `agent.length`, leads only to objects of the caller's."""
        value, program = self.values[at], self._program
        if isinstance(value, FunctionType):
            if vars(value) or label_of(value) not in program.codes:
                return False
            if value.__code__ in program.codes_of_methods:
                return True
            held = [*map(kinds.contents, value.__closure__ or ()), *(value.__defaults__ or ())]
        elif isinstance(value, functools.partial):
            held = [getattr(value.func, "__self__", None), *value.args, *value.keywords.values()]
        elif isinstance(getattr(value, "__func__", None), FunctionType) or kinds.is_builtin_method(
            value
        ):
            held = [value.__self__]
        else:
            return False
        objects = [
            one for one in held if not (is_plain(one) or is_code(one) or id(one) in self._known)
        ]
        found = [
            self._index.get(id(one), -1) for one in objects if id(one) not in program.addresses
        ]
        is_made_in_play = self.places[at].name()[0] in program.changed
        return is_made_in_play or -1 not in found or max(found) >= len(self._roots)

    def _split_callback(self, at: int) -> None:
        value, node = self.values[at], self.nodes[at]
        if isinstance(value, FunctionType):
            held = [value.__defaults__, value.__kwdefaults__, *(value.__closure__ or ())]
            node.kind = "function"
            node.items = [self._refer(one, self.places[at], "<closure>") for one in held]
        else:
            self._split(
                at,
                kinds.BUILTIN_METHOD
                if kinds.is_builtin_method(value)
                else kinds.BY_TYPE[type(value)],
            )

    def _encloses(self, value: Any) -> bool:
        """Whether it has been put around the environment, as a script's `env` has."""
        is_ours = type(value).__module__.startswith("envloom.")
        return is_ours and any(layer is self._roots[0] for layer in layers(value))

    def _describe_array(self, at: int) -> bool:
        values = self.values[at]
        owner, base = values, values.base
        while base is not None:  # a sliding window has a stand-in between itself and its owner
            owner = base if isinstance(base, np.ndarray) else owner
            base = getattr(base, "base", None)
        if owner is values or not values.size:
            self._split(at, library_kinds.ARRAY)
            self._borrowed += [at] if values.base is not None and values.size else []
            return values.dtype == object or not values.dtype.hasobject
        is_whole = owner.transpose(library_kinds.memory_order(owner)).flags.c_contiguous
        self._split(at, library_kinds.VIEW, (library_kinds.view_of(values, owner), [owner]))
        return is_whole and not values.dtype.hasobject

    def _find_owners(self, known: list[Any]) -> None:
        """Of the arrays on memory that NumPy does not own."""
        memories = [*self.values, *known] if self._borrowed else []
        fields = [(one, *field) for one in memories for field in engines.fields_of(one).items()]
        for at in self._borrowed:
            values, node = self.values[at], self.nodes[at]
            owner = getattr(values.base, "obj", values.base)
            if found := [one for one in fields if np.may_share_memory(values, one[2])]:
                memory, name, field = found[0]
                node.kind, node.data = "field", [name, library_kinds.view_of(values, field)]
                node.items = [self._refer(memory, self.places[at], "<memory>")]
            elif id(owner) in self._index and not isinstance(owner, bytes):
                self.nodes[at] = Node("opaque")
        self._walk()


def _step(container: Any, items: list[Any], at: int) -> str:
    if not isinstance(container, dict):
        return f"[{at}]"
    key = items[at - 1]
    return f"[{key!r}]" if at % 2 and type(key) in (str, int) else f"<entry {at}>"
