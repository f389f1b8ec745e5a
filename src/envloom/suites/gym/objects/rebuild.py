"""Puts a table of nodes together again. It imports nothing, and calls no user's constructor."""

import copy
from collections.abc import Set
from types import CellType, FunctionType
from typing import Any

import numpy as np

from envloom.errors import SnapshotError
from envloom.suites.gym.objects import engines, kinds, library_kinds
from envloom.suites.gym.objects.classify import attributes_of, hashes_as, slots_of
from envloom.suites.gym.objects.nodes import LEFT, Node, Origins, fingerprint_of
from envloom.suites.gym.objects.program import ABSENT, Program, label_of
from envloom.suites.gym.objects.review import indices


class MissingCodeError(SnapshotError):
    """The snapshot names a class or function that this environment's code does not have."""


class Rebuild:
    """Whatever has its id in `protected` stays as it is, where it is.

    `loans` has, by their nodes, objects to refill besides those that the constructor made.
    """

    def __init__(
        self,
        table: list[Any],
        program: Program,
        origins: Origins,
        known: dict[Any, Any],
        protected: Set[int] = frozenset(),
        loans: dict[int, Any] | None = None,
    ) -> None:
        self._nodes = [Node(*row) for row in table]
        self._program, self._origins, self._known = program, origins, known
        self._protected = protected
        self._made: dict[int, Any] = {}
        self._claimed: set[int] = set()
        self._filled: set[int] = set()
        self._completed: set[int] = set()
        for at, value in (loans or {}).items():
            if kinds.BY_NAME[self._nodes[at].kind].fits(value, self._nodes[at].data):
                self._made[at] = value

    def run(self, added_since: dict[int, set[str]] | None = None) -> None:
        """`added_since` has, by an object's id, attributes that its constructor has gained."""
        self._added_since = added_since or {}
        # Classes first, so that one which is missing is found before anything has changed.
        for at, node in enumerate(self._nodes):
            if node.kind == "code":
                self.get([at])
        for at, node in enumerate(self._nodes):
            if node.origin and node.origin[0] == "in":
                self.get([at])
        for at in range(len(self._nodes)):
            self._fill(at)

    def get(self, reference: Any) -> Any:
        """The object, which may still be empty. `ABSENT` stands for what is left alone."""
        if type(reference) is not list:
            return reference
        if reference == LEFT:
            return ABSENT
        (at,) = reference
        if at not in self._made:
            self._made[at] = self._make(self._nodes[at])
        return self._made[at]

    def _make(self, node: Node) -> Any:
        if node.kind == "known":
            return self._known[node.data]
        if node.kind == "fixture":
            return self._built(node)
        if node.kind == "code":
            return self._code(node)
        if node.kind == "function":
            return self._function(node)
        if node.kind == "field":
            field = engines.fields_of(self.get(node.items[0]))[node.data[0]]
            return library_kinds.make_view(field, node.data[1])
        kind, built = kinds.BY_NAME[node.kind], self._built(node)
        cls = self.get(node.cls)
        if not (cls is None or isinstance(cls, type)):
            raise TypeError(f"{cls!r} is no class")
        if kind.fill is not None:
            if self._can_refill(built, node, kind, cls):
                self._claimed.add(id(built))
                return built
            is_located = node.origin and node.origin[0] == "in"
            return ABSENT if is_located else kind.make(cls, node.data, [])
        items = self._items(node, kind)
        if kind is library_kinds.VIEW:
            self._fill(node.items[0][0])
        if built is not ABSENT and _is_unchanged(built, kind, node.data, items):
            return built
        return kind.make(cls, copy.deepcopy(node.data), items)

    def _built(self, node: Node) -> Any:
        if not node.origin:
            return ABSENT
        if node.origin[0] == "in":
            holder = self.get([node.origin[1]])
            return ABSENT if holder is ABSENT else attributes_of(holder).get(node.origin[2], ABSENT)
        built = self._origins.at_address.get(node.origin[0])
        is_alike = built and built.kind in (node.kind, "native" * (node.kind == "fixture"))
        return built.value if built and is_alike else ABSENT

    def _can_refill(self, built: Any, node: Node, kind: kinds.Kind, cls: Any) -> bool:
        if built is ABSENT or id(built) in self._claimed:
            return False
        if node.origin[0] == "in":
            return type(built) is cls or kinds.BY_TYPE.get(type(built)) is kind
        if (cls is not None and type(built) is not cls) or not kind.fits(built, node.data):
            return False
        ours = self._origins.at_address[node.origin[0]]
        held = [*node.items, *(node.attributes or {}).values()]
        if ours.is_pinned or kind.is_native or any(type(one) is list and not one for one in held):
            return True
        # Such as the arguments of a script that is run again with others: they are not ours.
        return bool(ours.fingerprint == node.origin[1] or fingerprint_of(node) != node.origin[1])

    def _code(self, node: Node) -> Any:
        found = built = self._built(node)
        if built is ABSENT or label_of(built) != node.data:
            self._program.variables()
            found = self._program.find(node.data)
        found = built if found is ABSENT else found  # it has been edited or moved since
        if found is ABSENT:
            raise MissingCodeError(
                f"It holds {node.data}, which this environment's code does not have. A snapshot "
                "imports nothing: import that module first."
            )
        self._program.add_code(found)
        return found

    def _function(self, node: Node) -> FunctionType:
        if node.data not in self._program.codes:
            self._program.variables()
        if node.data not in self._program.codes:
            raise MissingCodeError(f"It holds {node.data}, which this environment's code lacks.")
        code, namespace = self._program.codes[node.data]
        defaults, keywords, *cells = map(self.get, node.items)
        if not all(isinstance(cell, CellType) for cell in cells):
            raise TypeError("a closure of something other than cells")
        function = FunctionType(code, namespace, None, defaults, tuple(cells))
        function.__kwdefaults__ = keywords
        self._program.add_function(function, with_closure=False)
        return function

    def _items(self, node: Node, kind: kinds.Kind) -> list[Any]:
        if kind.reads_items:
            is_mapping = node.kind.lower().endswith("dict")
            for reference in node.items[:: 1 + is_mapping]:
                if type(reference) is list and reference:
                    self._complete(reference[0])
        return [self.get(item) if type(item) is list else item for item in node.items]

    def _complete(self, first: int) -> None:
        """Fills all that a key's hash or an iterator's position may depend on."""
        found, waiting = [], [first]
        while waiting:
            if (at := waiting.pop()) not in self._completed:
                self._completed.add(at)
                found.append(at)
                if not hashes_as(self._shell(at), object):
                    waiting += indices(self._nodes[at])
        for at in reversed(found):
            self._fill(at)

    def _shell(self, at: int) -> Any:
        kind = kinds.BY_NAME.get(self._nodes[at].kind)
        return self.get([at]) if kind and kind.fill else ()

    def _fill(self, at: int) -> None:
        node = self._nodes[at]
        kind = kinds.BY_NAME.get(node.kind)
        if at in self._filled or kind is None:
            return
        self._filled.add(at)
        value = self.get([at])
        if value is ABSENT or id(value) in self._protected:
            return
        if node.attributes is not None:
            self._set_attributes(value, node.attributes)
        if kind.fill is not None:
            items = self._items(node, kind)
            if any(item is ABSENT for item in items):
                items = _with_present_values(value, items)
            kind.fill(value, node.data, items)

    def _set_attributes(self, owner: Any, attributes: dict[str, Any]) -> None:
        slots, present = slots_of(owner), attributes_of(owner)
        for name in present.keys() - attributes.keys() - self._added_since.get(id(owner), set()):
            if id(present[name]) not in self._protected:
                slots[name].__delete__(owner) if name in slots else vars(owner).pop(name)
        for name, reference in attributes.items():
            value = self.get(reference)
            if value is ABSENT or id(present.get(name)) in self._protected:
                continue
            if name in slots:
                slots[name].__set__(owner, value)
            else:
                vars(owner)[name] = value


def _with_present_values(mapping: Any, items: list[Any]) -> list[Any]:
    if not isinstance(mapping, dict):
        raise SnapshotError("This environment was built without one of the snapshot's objects.")
    pairs = zip(items[::2], items[1::2], strict=True)
    filled = ((key, mapping.get(key, ABSENT) if value is ABSENT else value) for key, value in pairs)
    return [part for pair in filled if pair[1] is not ABSENT for part in pair]


def _is_unchanged(built: Any, kind: kinds.Kind, data: Any, items: list[Any]) -> bool:
    """An object that cannot be refilled stays the same object while it holds the same ones."""
    if kind is library_kinds.VIEW or kind is library_kinds.SCALAR:
        return False
    ours, held = kind.split(built)
    if kind.name == "frozenset":
        return bool(built == frozenset(items))
    is_same = len(held) == len(items) and all(a is b for a, b in zip(held, items, strict=False))
    return is_same and not isinstance(data, np.ndarray) and bool(ours == data)
