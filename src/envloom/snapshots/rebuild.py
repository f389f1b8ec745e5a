"""Puts a table of nodes together again. It imports nothing, and calls no user's constructor."""

import copy
from collections.abc import Mapping, Set
from types import CellType, FunctionType
from typing import Any

from envloom.errors import SnapshotError
from envloom.snapshots import engines, kinds, library_kinds
from envloom.snapshots.capture import Node
from envloom.snapshots.classify import attributes_of, is_fixture, is_plain, slots_of
from envloom.snapshots.kinds import ABSENT
from envloom.snapshots.program import Program

FOUND = {"code", "known", "outside", "fixture", *engines.ENGINES}
"""The kinds of what a restore looks up, and does not make."""


class NotBuiltError(SnapshotError):
    """The environment lacks something that the snapshot names, which a first reset may make."""


class Rebuild:
    def __init__(self, nodes: list[Node], program: Program, known: Mapping[str, Any]) -> None:
        self.nodes, self.program, self._known = nodes, program, known
        self.made: dict[int, Any] = {}
        self.here: dict[int, Any] = {}
        """For each node that is looked up, the like object that is now in its place."""
        self.filled: set[int] = set()
        self._completed: set[int] = set()

    def find_all(self) -> list[Any]:
        """Call it before anything changes, so that what is missing is missed in time."""
        return [self.get([at]) for at, node in enumerate(self.nodes) if node.kind in FOUND]

    def run(self, spared: Mapping[int, Set[str]]) -> None:
        """`spared` has, by node, attributes that stay though the snapshot lacks them."""
        self._spared = spared
        self.find_all()
        for at in range(len(self.nodes)):
            self._fill(at)

    def get(self, reference: Any) -> Any:
        """The object, which may still be empty. `ABSENT` stands for what is left alone."""
        if type(reference) is not list:
            return reference
        if reference and reference[0] not in self.made:
            self.made[reference[0]] = self._make(reference[0])
        return self.made[reference[0]] if reference else ABSENT

    def _make(self, at: int) -> Any:
        node = self.nodes[at]
        if node.kind in FOUND:
            found = self._found(at)
            if found is ABSENT and (node.kind != "fixture" or node.data):
                name = node.data if isinstance(node.data, str) else f"a {node.kind}"
                raise NotBuiltError(
                    f"It holds {name}, which this environment does not have. A snapshot imports "
                    "nothing and holds no object of the caller's: import or set that first."
                )
            return found
        if node.kind == "function":
            return self._function(node)
        if node.kind == "field":
            field = engines.fields_of(self.get(node.items[0]))[node.data[0]]
            return library_kinds.make_view(field, node.data[1])
        kind, cls = kinds.BY_NAME[node.kind], self.get(node.cls)
        if not (cls is None or (isinstance(cls, type) and not hasattr(cls, "__del__"))):
            raise TypeError(f"{cls!r} is no class whose objects a snapshot may hold")
        if kind.fill is not None:
            return kind.make(cls, node.data, [])
        items = self._items(node, kind)
        if kind is library_kinds.VIEW:
            self._fill(node.items[0][0])
        return kind.make(cls, copy.deepcopy(node.data), items)

    def _found(self, at: int) -> Any:
        node, here = self.nodes[at], self.here.get(at, ABSENT)
        if node.kind == "known":
            return self._known.get(node.data, ABSENT)
        if node.kind == "outside":  # which the code may have renamed since
            return self.program.outside.get(node.data, here)
        return self.program.find(node.data) if node.kind == "code" and here is ABSENT else here

    def _function(self, node: Node) -> FunctionType:
        if node.data not in self.program.codes:
            raise NotBuiltError(f"It holds {node.data}, which this environment does not have.")
        code, namespace = self.program.codes[node.data]
        defaults, keywords, *cells = map(self.get, node.items)
        if not all(isinstance(cell, CellType) for cell in cells):
            raise TypeError("a closure of something other than cells")
        function = FunctionType(code, namespace, None, defaults, tuple(cells))
        function.__kwdefaults__ = keywords
        return function

    def _items(self, node: Node, kind: kinds.Kind) -> list[Any]:
        if kind.reads_items or node.kind in engines.ENGINES:
            for reference in node.items[:: 1 + node.kind.lower().endswith("dict")]:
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
                kind = kinds.BY_NAME.get(self.nodes[at].kind)
                cls: Any = type(self.get([at])) if kind and kind.fill else tuple
                if cls.__hash__ is not object.__hash__:
                    waiting += self.nodes[at].references()
        for at in reversed(found):
            self._fill(at)

    def _fill(self, at: int) -> None:
        node = self.nodes[at]
        kind = kinds.BY_NAME.get(node.kind)
        if at in self.filled or kind is None:
            return
        self.filled.add(at)
        if (value := self.get([at])) is ABSENT:
            return
        if node.attributes is not None:
            self._set_attributes(value, node.attributes, self._spared.get(at, set()))
        if kind.fill is not None:
            items = self._items(node, kind)
            if any(item is ABSENT for item in items):
                items = _with_present_items(value, items)
            kind.fill(value, node.data, items)

    def _set_attributes(self, owner: Any, attributes: dict[str, Any], spared: Set[str]) -> None:
        slots, present = slots_of(type(owner)), attributes_of(owner)
        # A window or a log that has been opened since stays open.
        opened = {name for name, held in present.items() if not is_plain(held) and is_fixture(held)}
        for name in present.keys() - attributes.keys() - spared - opened:
            slots[name].__delete__(owner) if name in slots else vars(owner).pop(name)
        for name, reference in attributes.items():
            value = self.get(reference)
            if value is ABSENT and name not in present:
                value = None
            if value is not ABSENT and not (value is None and name in opened):
                slots[name].__set__(owner, value) if name in slots else vars(owner).update(
                    {name: value}
                )


def _with_present_items(container: Any, items: list[Any]) -> list[Any]:
    if not isinstance(container, dict):
        return [item for item in items if item is not ABSENT]
    pairs = zip(items[::2], items[1::2], strict=True)
    filled = ((key, container.get(key, ABSENT) if item is ABSENT else item) for key, item in pairs)
    return [part for pair in filled if pair[1] is not ABSENT for part in pair]
