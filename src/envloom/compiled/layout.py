"""Where the attributes of a chain's objects lie: in each row, or in a table that all rows share.

An object's table begins with two words for each of ENTRIES: a function, and the table of the object
that it belongs to. A word or more for each field follow, which say where its value is.
"""

import ctypes
import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from envloom.core.dynamics import Dynamics, DynamicsSimulator
from envloom.core.frames import Frame
from envloom.core.score import Score
from envloom.core.simulator import Layer

ENTRIES = ("reset", "step", "observe", "write", "keep", "lives", "run")
"""The methods that can be called without knowing an object's class."""
NO_ACTION, NUMBER, SINGLES, DOUBLES, INTEGERS = 0, 1, 4, 8, 9
"""The forms of an action. Of an array's, the two high bits are the bytes of an item."""
ARRAY_FORMS = {np.dtype("f4"): SINGLES, np.dtype("f8"): DOUBLES, np.dtype("i8"): INTEGERS}
WORD, CACHE_LINE = 8, 64
_SIMULATOR_FIELDS = {
    "after_fire_action",
    "dynamics",
    "elapsed",
    "fire_action",
    "hidden_score",
    "is_unseen",
    "noop_action",
    "rng",
    "time_limit",
}
_ForeignFunction: Any = ctypes._CFuncPtr  # type: ignore[attr-defined]


class Kind(NamedTuple):
    name: str
    detail: Any = None

    @property
    def words(self) -> int:
        if self.name == "arrays":
            return sum(part.words for part in self.detail)
        return 2 + self.detail.ndim if self.name == "array" else int(self.name != "constant")


class ArrayForm(NamedTuple):
    dtype: str
    ndim: int
    place: str
    """In the `row`, `shared` by all, or `borrowed` from elsewhere by each row."""


class Shape(NamedTuple):
    """All that the code for an object depends on."""

    owner: type
    """The class whose methods are compiled."""
    fields: tuple[tuple[str, Kind], ...]

    def slots(self) -> Iterator[tuple[str, Kind, int]]:
        slot = 2 * len(ENTRIES)
        for name, kind in self.fields:
            yield name, kind, slot
            slot += kind.words


class Node(NamedTuple):
    template: Any
    shape: Shape
    table: np.ndarray


class Layout:
    """`held` is the array among the objects' own in which their frames are to lie."""

    def __init__(self, top: Any, action_size: int, held: np.ndarray | None) -> None:
        objects = list(_reachable(top, {}).values())
        self._borrowed = {
            id(root_of(getattr(one, name)))
            for one in objects
            for name in getattr(one, "borrowed", ())
        }
        self.nodes: dict[int, Node] = {}
        for one in objects:
            self._node(one)
        self._offsets: dict[int, int] = {}
        self._held, self._frames = held, 0
        self._action_bytes = WORD * (2 + action_size)
        self.size = 0
        self._place(lambda kind: kind.name in ("number", "action"))
        self.head_size = self.size
        """A row begins with its numbers and actions."""
        self._place(lambda kind: kind.name not in ("number", "action"))
        self.size = -(-self.size // CACHE_LINE) * CACHE_LINE

    def _node(self, one: Any) -> Node:
        if id(one) not in self.nodes:
            kinds = ((name, self._kind(one, name, value)) for name, value in _attributes(one))
            fields = tuple((name, kind) for name, kind in kinds if kind is not None)
            words = 2 * len(ENTRIES) + sum(kind.words for _, kind in fields)
            shape = Shape(_owner(one), fields)
            self.nodes[id(one)] = Node(one, shape, np.zeros(words, np.int64))
        return self.nodes[id(one)]

    def _kind(self, one: Any, name: str, value: Any) -> Kind | None:
        """None for what compiled code cannot use."""
        is_simulator = isinstance(one, DynamicsSimulator)
        if name in getattr(one, "held_actions", ()) or (is_simulator and name.endswith("_action")):
            return Kind("action")
        if isinstance(value, Layer | Dynamics):
            is_link = is_simulator or name in getattr(one, "links", ())
            return Kind("link") if is_link else Kind("object", self._node(value).shape)
        if getattr(value, "runs", None) == "in Python":
            return Kind("callback")
        if isinstance(value, Frame):
            return Kind("frame")
        if isinstance(value, list) and value and isinstance(value[0], Frame):
            return Kind("frames", len(value))
        if isinstance(value, np.random.Generator):
            return Kind("generator")
        if isinstance(value, _ForeignFunction):
            return Kind("function", (value.restype, *value.argtypes))
        if isinstance(value, np.ndarray):
            return self._array_kind(value)
        if type(value) is tuple and value and all(isinstance(a, np.ndarray) for a in value):
            parts = tuple(map(self._array_kind, value))
            return None if None in parts else Kind("arrays", parts)
        if _is_number(value) and (name in vars(one) or is_simulator):
            return Kind("number", np.result_type(value).name)
        return Kind("constant", value) if _is_constant(value) else None

    def _array_kind(self, array: np.ndarray) -> Kind | None:
        if array.dtype.kind not in "biuf" or not array.flags.c_contiguous:
            return None
        place = "row" if array.flags.writeable else "shared"
        if id(root_of(array)) in self._borrowed:
            place = "borrowed"
        return Kind("array", ArrayForm(array.dtype.name, array.ndim, place))

    def _place(self, is_due: Any) -> None:
        for node in self.nodes.values():
            for name, kind, slot in node.shape.slots():
                if is_due(kind):
                    words = self._words(kind, getattr(node.template, name))
                    node.table[slot : slot + kind.words] = words

    def _words(self, kind: Kind, value: Any) -> list[int]:
        match kind.name:
            case "number":
                return [self._reserve(None, WORD)]
            case "action":
                return [self._reserve(None, self._action_bytes)]
            case "generator":
                return [self._reserve(value, WORD)]
            case "frame" | "frames":
                assert self._held is not None
                first, self._frames = self._frames, self._frames + (kind.detail or 1)
                assert self._frames <= len(self._held)
                return [self._reserve(self._held, self._held.nbytes) + WORD * first]
            case "link" | "object":
                return [self.nodes[id(value)].table.ctypes.data]
            case "function":
                return [ctypes.cast(value, ctypes.c_void_p).value or 0]
            case "arrays":
                pairs = zip(kind.detail, value, strict=True)
                return [word for part, array in pairs for word in self._words(part, array)]
            case "array":
                return [*self._array_place(kind.detail.place, value), *value.shape]
        return [0] * kind.words

    def _array_place(self, place: str, array: np.ndarray) -> tuple[int, int]:
        """Where a borrowed array's pointer is, and what to add. Views of one array stay so."""
        root = root_of(array)
        within = array.ctypes.data - root.ctypes.data
        if place == "borrowed":
            return self._reserve(root, WORD), within
        if place == "row":
            return 0, self._reserve(root, root.nbytes) + within
        return 0, array.ctypes.data

    def _reserve(self, shared_by: Any, size: int) -> int:
        if id(shared_by) in self._offsets:
            return self._offsets[id(shared_by)]
        alignment = CACHE_LINE if size > 8 * CACHE_LINE else WORD
        offset = -(-self.size // alignment) * alignment
        self.size = offset + size
        if shared_by is not None:
            self._offsets[id(shared_by)] = offset
        return offset


def root_of(array: np.ndarray) -> np.ndarray:
    return root_of(array.base) if isinstance(array.base, np.ndarray) else array


def _owner(one: Any) -> type:
    """What subclasses of these two add is for Python."""
    return next((kind for kind in (Score, DynamicsSimulator) if isinstance(one, kind)), type(one))


def _attributes(one: Any) -> list[tuple[str, Any]]:
    if isinstance(one, DynamicsSimulator):
        return [(name, getattr(one, name)) for name in sorted(_SIMULATOR_FIELDS)]
    of_class = {
        name: value
        for name, value in inspect.getmembers_static(_owner(one))
        if hasattr(value, "runs") or (isinstance(one, Dynamics) and not name.startswith("__"))
    }
    return sorted({**of_class, **vars(one)}.items())


def _reachable(one: Any, found: dict[int, Any]) -> dict[int, Any]:
    found[id(one)] = one
    for _, value in _attributes(one):
        if isinstance(value, Layer | Dynamics) and id(value) not in found:
            _reachable(value, found)
    return found


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.integer | np.floating | np.bool_)


def _is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return bool(value) and all(map(_is_constant, value))
    return value is None or _is_number(value)
