"""Walks an environment's objects into a table of plain nodes, each object once."""

import collections
import enum
import functools
from collections.abc import Iterable
from types import FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium
import numpy as np

from envloom.suites.gym.objects import engines, kinds, library_kinds
from envloom.suites.gym.objects.classify import (
    attributes_of,
    is_code,
    is_fixture,
    is_special,
    kind_beneath,
    pygame_kind,
)
from envloom.suites.gym.objects.global_generators import global_generator_of
from envloom.suites.gym.objects.nodes import BOUND, LEFT, Node, Origins, Place
from envloom.suites.gym.objects.program import Program, label_of

_PLAIN = {type(None), bool, int, float, str, bytes}
_PLAIN |= {np.dtype(code).type for code in "?bBhHiIlLefdFD"}
_DESCRIBES_LAYER = {"metadata", "_metadata", "render_mode", "_saved_kwargs", "spec", "_cached_spec"}
_DESCRIBES_LAYER |= {"_ezpickle_args", "_ezpickle_kwargs"}


class Capture:
    """`known` has, by name, the objects that something else restores."""

    def __init__(
        self,
        program: Program,
        origins: Origins,
        known: dict[Any, Any],
        base: Any,
        *,
        is_survey: bool = False,
    ) -> None:
        self.nodes: list[Node] = []
        self.values: list[Any] = []
        self.places: list[Place] = []
        self.natives: list[int] = []
        """The nodes of objects that cannot be taken apart."""
        self._base = base
        self._program, self._origins = program, origins
        self._known = {id(value): name for name, value in known.items()}
        self._lent = list(known.values())
        self._is_survey = is_survey
        self._index: dict[int, int] = {}
        self._queue: collections.deque[int] = collections.deque()
        self._borrowed: list[int] = []
        self._adopts = False

    def add_layers(self, layers: Iterable[Any]) -> list[Any]:
        """Innermost first, so that what a wrapper only borrows counts as the environment's."""
        layers = list(layers)
        names = [type(layer).__name__ for layer in layers]
        references = [
            self._refer(layer, None, f"{names[at]}#{at}") for at, layer in enumerate(layers)
        ]
        waiting, self._adopts = list(self._queue), self._is_survey
        self._queue.clear()
        for index in waiting:
            self._queue.append(index)
            self._walk()
        self._adopts = False
        return references

    def add(self, value: Any, label: str) -> Any:
        reference = self._refer(value, None, label)
        self._walk()
        return reference

    def finish(self) -> None:
        """Arrays on memory that NumPy does not own wait until all possible owners are known."""
        memories = [*self.values, *self._lent] if self._borrowed else []
        fields = [(one, *field) for one in memories for field in engines.fields_of(one).items()]
        for index in self._borrowed:
            values, node = self.values[index], self.nodes[index]
            owner = getattr(values.base, "obj", values.base)
            if found := [one for one in fields if np.may_share_memory(values, one[2])]:
                memory, name, field = found[0]
                node.kind, node.data = "field", [name, library_kinds.view_of(values, field)]
                node.items = [self._refer(memory, self.places[index], "<memory>")]
            elif id(owner) in self._index and not isinstance(owner, bytes):
                self.mark_native(index)
        self._walk()

    def found(self) -> Iterable[tuple[Any, Place, Node]]:
        return zip(self.values, self.places, self.nodes, strict=True)

    def is_borrowed(self, index: int) -> bool:
        return self.nodes[index].kind == "ndarray" and self.values[index].base is not None

    def _refer(self, value: Any, parent: Place | None, step: str) -> Any:
        if _is_plain(value):
            return value
        if (index := self._index.get(id(value))) is None:
            index = self._index[id(value)] = len(self.nodes)
            self.nodes.append(Node(origin=self._origins.of_id.get(id(value))))
            self.values.append(value)
            self.places.append(Place(parent, step))
            self._queue.append(index)
        return [index]

    def _walk(self) -> None:
        while self._queue:
            index = self._queue.popleft()
            value, node = self.values[index], self.nodes[index]
            if id(value) in self._known:
                node.kind, node.data, node.origin = "known", self._known[id(value)], None
            elif (kind := kinds.BY_TYPE.get(type(value))) and not is_special(value):
                self._split(index, kind)
            elif not self._describe(index):
                self.mark_native(index)

    def mark_native(self, index: int) -> None:
        self.nodes[index] = Node("native", origin=self.nodes[index].origin)
        self.natives.append(index)

    def _split(self, index: int, kind: kinds.Kind, parts: kinds.Parts | None = None) -> None:
        value, node, place = self.values[index], self.nodes[index], self.places[index]
        node.kind = kind.name
        node.data, items = parts or kind.split(value)
        node.items = [
            item if _is_plain(item) else self._refer(item, place, _step(value, items, at))
            for at, item in enumerate(items)
        ]
        if kind.name == "bit generator":
            node.data["spawns"] = "spawn" in self._program.names
        elif kind.name in kinds.WITH_ATTRIBUTES:
            self._add_attributes(index)

    def _add_attributes(self, index: int) -> None:
        value, node, place = self.values[index], self.nodes[index], self.places[index]
        node.attributes = {
            name: self._refer(held, place, f".{name}")
            if self._is_state(index, name, held)
            else LEFT
            for name, held in attributes_of(value).items()
        }

    def _is_state(self, index: int, name: str, held: Any) -> bool:
        owner = self.values[index]
        if isinstance(owner, gymnasium.Space) and self.nodes[index].origin:
            if name == "_np_random":
                return self._is_drawn_from(index)
            is_images = isinstance(held, np.ndarray) and held.size > 256  # bounds
            return not (is_images or isinstance(held, frozenset))
        if isinstance(owner, gymnasium.Env) and name in _DESCRIBES_LAYER:
            return not (self.nodes[index].origin or self._is_survey)
        if isinstance(owner, gymnasium.Wrapper) and name == "env":
            return (
                not self.places[index].step[-1].isdigit() or self.places[index].parent is not None
            )
        return name != "__orig_class__"

    def _is_drawn_from(self, index: int) -> bool:
        """A policy's `action_space.sample()` is not the environment's to rewind."""
        return self._program.samples(is_for_actions="action_space" in str(self.places[index]))

    def _describe(self, index: int) -> bool:
        value, node, program = self.values[index], self.nodes[index], self._program
        is_built = self._is_survey or node.origin is not None
        if generator := global_generator_of(value):
            program.global_generators.add(generator)
            node.kind = "fixture"
        elif isinstance(value, np.ndarray):
            return self._describe_array(index)
        elif isinstance(value, np.dtype | np.generic):
            self._split(
                index, library_kinds.DTYPE if isinstance(value, np.dtype) else library_kinds.SCALAR
            )
        elif kinds.is_builtin_method(value):
            self._split(index, kinds.BUILTIN_METHOD)
        elif isinstance(value, MethodType):
            self._split(index, kinds.BY_TYPE[MethodType])
        elif is_code(value):
            return self._describe_code(index, is_built)
        elif isinstance(value, enum.Enum):
            self._split(index, kinds.ENUM)
            return self._add_class(index, is_built)
        elif is_fixture(value) or self._encloses(index):
            if isinstance(value, ModuleType):
                program.add_module(value)
            node.kind = "fixture"
        elif engine := engines.kind_of(value, program):
            if is_built:
                self._split(index, engine, (None, []) if self._is_survey else None)
            return is_built
        elif type(value).__module__.startswith("pygame") and (kind := pygame_kind(value)):
            self._split(index, kind)
        elif (kind := kind_beneath(value)) and (is_built or not hasattr(value, "__del__")):
            if self._adopts:
                program.adopt_package_of(type(value))
            if not self._add_class(index, is_built):
                return False
            is_space = isinstance(value, gymnasium.Space) and not self._is_survey
            if is_space and self._is_drawn_from(index):
                value.np_random  # noqa: B018 (or its first draw would come from the system)
            self._split(index, kind)
            if node.attributes is None:
                self._add_attributes(index)
        else:
            return False
        return True

    def _encloses(self, index: int) -> bool:
        """Whether it is what envloom has put around the environment, as a script's `env` is."""
        value = self.values[index]
        if not type(value).__module__.startswith("envloom."):
            return False
        if isinstance(value, gymnasium.Env):
            return value.unwrapped is self._base and value is not self._base
        return self.places[index].root.startswith("the ")

    def _add_class(self, index: int, is_built: bool) -> bool:
        cls = type(self.values[index])
        if not (is_built or self._can_name(cls)):
            return False
        self._program.add_class(cls)
        self.nodes[index].cls = self._refer(cls, self.places[index], ".__class__")
        return True

    def _can_name(self, code: Any) -> bool:
        return id(code) in self._origins.of_id or self._program.find(label_of(code)) is code

    def _describe_code(self, index: int, is_built: bool) -> bool:
        code, node, program = self.values[index], self.nodes[index], self._program
        node.kind, node.data = "code", label_of(code)
        if is_built or self._can_name(code):
            program.add_code(code)
            return True
        if not isinstance(code, FunctionType) or vars(code):
            return False
        program.add_function(code, with_closure=False)
        held = [code.__defaults__, code.__kwdefaults__, *(code.__closure__ or ())]
        node.kind = "function"
        node.items = [self._refer(item, self.places[index], "<closure>") for item in held]
        return program.codes.get(node.data, [None])[0] == code.__code__

    def _describe_array(self, index: int) -> bool:
        values = self.values[index]
        if isinstance(values, np.memmap) and values.mode == "r":
            self.nodes[index].kind = "fixture"
            return True
        owner, base = values, values.base
        while base is not None:  # a sliding window has a stand-in between itself and its owner
            owner = base if isinstance(base, np.ndarray) else owner
            base = getattr(base, "base", None)
        if type(values) is not np.ndarray or type(owner) is not np.ndarray:
            return False
        if owner is values or not values.size:
            if values.dtype.hasobject and values.dtype != object:
                return False
            self._split(index, library_kinds.ARRAY)
            if values.base is not None and values.size:
                self._borrowed.append(index)
            return True
        is_whole = owner.transpose(library_kinds.memory_order(owner)).flags.c_contiguous
        if values.dtype.hasobject or not is_whole:
            return False
        self._split(index, library_kinds.VIEW, (library_kinds.view_of(values, owner), [owner]))
        return True


def _is_plain(value: Any) -> bool:
    kind = type(value)
    return kind in _PLAIN or (kind is tuple and _PLAIN.issuperset(map(type, value)))


def _step(container: Any, items: list[Any], at: int) -> str:
    if isinstance(container, MethodType | functools.partial):
        return BOUND
    if not isinstance(container, dict):
        return f"[{at}]"
    key = items[at - 1]
    return f"[{key!r}]" if at % 2 and type(key) in (str, int) else f"<entry {at}>"
