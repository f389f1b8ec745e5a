"""The memory of many environments, and the code that runs on it."""

import ctypes
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from envloom.compiled import entries, jit
from envloom.compiled.entries import OBSERVE, RESET, CallbackError
from envloom.compiled.layout import ARRAY_FORMS, ENTRIES, NUMBER, Layout, Node
from envloom.compiled.views import new_view, view_class
from envloom.core.dynamics import Dynamics, DynamicsSimulator
from envloom.core.score import Score
from envloom.core.simulator import Layer, ResetOptions, Transition
from envloom.core.stage import Stage
from envloom.kernels.memory import address_of, allocate
from envloom.stages import ActionTable, RescaleActions

_Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)


class Rows:
    """Each row begins as a copy of the objects that `top` leads to, which are its templates."""

    def __init__(self, top: Any, size: int, action_size: int = 0, shelf: Any = None) -> None:
        self.layout = Layout(top, action_size, None if shelf is None else shelf.held)
        self.shelf = shelf
        self.memory = allocate(size, self.layout.size)
        self.address, self.stride = self.memory.ctypes.data, self.memory.shape[1]
        self.flat = self.memory.reshape(-1)
        self.integers: Any = self.flat.data.cast("q")
        self.floats: Any = self.flat.data.cast("d")
        self._views: dict[tuple[int, int], Any] = {}
        self._classes: dict[int, type] = {}
        self._callbacks: list[Any] = []
        self._errors: dict[int, BaseException] = {}
        self._enter = jit.callable_from_python(entries.enter)
        self._enter_step = jit.callable_from_python(entries.enter_step)
        for node in self.layout.nodes.values():
            self._link(node)
        self._fill()

    def view(self, template: Any, row: int) -> Any:
        """An object like `template` whose state is the row's, and whose steps run compiled."""
        key = id(template), row
        if key not in self._views:
            node = self.layout.nodes[id(template)]
            view = self._views[key] = self._new_view(node, row)
            for name, kind, _ in node.shape.slots():
                if kind.name in ("link", "object"):
                    setattr(view, name, self.view(getattr(template, name), row))
            vars(view).update(self._compiled_methods(node, view, self.address_of(row)))
        return self._views[key]

    def address_of(self, row: Any) -> Any:
        return self.address + self.stride * row

    def offset(self, template: Any, name: str) -> int:
        """Where in a row a number, an array of the row's own or a borrowed one's pointer lies."""
        node = self.layout.nodes[id(template)]
        kind, slot = next((kind, slot) for own, kind, slot in node.shape.slots() if own == name)
        return int(node.table[slot + (kind.name == "array" and kind.detail.place == "row")])

    def column(self, template: Any, name: str, dtype: Any = np.int64) -> np.ndarray:
        """That number or pointer in every row."""
        first = self.offset(template, name)
        return np.ndarray(len(self.memory), dtype, self.flat, first, (self.stride,))

    def entry(self, template: Any, name: str) -> list[int]:
        """The function and the table to call it with."""
        first = 2 * ENTRIES.index(name)
        return self.layout.nodes[id(template)].table[first : first + 2].tolist()  # type: ignore[no-any-return]

    def cause(self, error: BaseException, row: int) -> BaseException:
        """What a method raised that compiled code had called as Python, or else `error`."""
        errors, self._errors = self._errors, {}
        return errors[row] if isinstance(error, CallbackError) else error

    def _new_view(self, node: Node, row: int) -> Any:
        if id(node) not in self._classes:
            self._classes[id(node)] = view_class(node)
        return new_view(self._classes[id(node)], node, self, row)

    def _fill(self) -> None:
        for node in self.layout.nodes.values():
            self._new_view(node, 0).take_template()
        words = self.memory.view(np.int64)
        used = np.flatnonzero(words[0])  # the other pages stay untouched
        words[1:, used] = words[0, used]

    def _link(self, node: Node) -> None:
        for at, name in enumerate(ENTRIES):
            owner = node.template
            while owner is not None and (body := _body(owner, name)) is None:
                is_board = isinstance(owner, Score)
                owner = owner.simulator.dynamics if is_board else getattr(owner, "inner", None)
            if owner is not None and body is not None:
                own = self.layout.nodes[id(owner)]
                node.table[2 * at : 2 * at + 2] = jit.entry(own.shape, body), own.table.ctypes.data
        for name, kind, slot in node.shape.slots():
            if kind.name == "callback":
                self._callbacks.append(_Callback(functools.partial(self._call_back, node, name)))
                node.table[slot] = ctypes.cast(self._callbacks[-1], ctypes.c_void_p).value

    def _call_back(self, node: Node, name: str, address: int) -> bool:
        row = (address - self.address) // self.stride
        try:
            getattr(self.view(node.template, row), name)()
        except BaseException as error:
            self._errors[row] = error
            return False
        return True

    def _compiled_methods(self, node: Node, view: Any, address: int) -> dict[str, Any]:
        template, table = node.template, node.table.ctypes.data
        if isinstance(template, DynamicsSimulator):
            return {}
        enter = functools.partial(self._call, self._enter, table, address)
        methods: dict[str, Any] = {
            "step": functools.partial(self._step, table, address),
            "show": functools.partial(enter, OBSERVE, 0),
        }
        if hasattr(view, "inner") and type(template).info is Stage.info:
            methods["info"] = view.inner.info  # a call saved for each stage
        if isinstance(template, Dynamics):
            methods["reset"] = functools.partial(enter, RESET, 0)
        elif (simulator := getattr(view, "simulator", None)) is not None:
            methods["reset"] = functools.partial(_reset, simulator, enter)
        return methods

    def _call(self, function: Any, table: int, address: int, *arguments: int) -> Any:
        try:
            return function(table, address, *arguments)
        except CallbackError as error:
            raise self.cause(error, (address - self.address) // self.stride) from None

    def _step(self, table: int, address: int, action: Any) -> Transition:
        if isinstance(action, np.ndarray) and action.ndim:
            action = np.array(action, action.dtype if action.dtype in ARRAY_FORMS else np.int64)
            words = ARRAY_FORMS[action.dtype], action.size, address_of(action)
        else:
            words = NUMBER, int(action), 0
        return self._call(self._enter_step, table, address, *words)  # type: ignore[no-any-return]


def _reset(
    simulator: Any, enter: Callable[..., Any], seed: int | None, options: ResetOptions
) -> None:
    simulator.prepare(seed, options)
    if seed is not None:
        simulator.last_seed = seed
    enter(RESET, int(seed is not None))


def _body(template: Any, entry: str) -> str | None:
    """The name of the code for this entry, where the object has its own."""
    if entry == "lives":
        return entry if isinstance(template, Dynamics) and template.lives is not None else None
    kind = type(template)
    name = {"observe": "show"}.get(entry, entry)
    method = getattr(kind, name, None)
    inherited = [getattr(base, name, None) for base in (Layer, Stage)]
    if not inspect.isfunction(method) or method in inherited:
        return None
    if isinstance(template, DynamicsSimulator):
        return None
    if entry == "reset" and isinstance(template, Dynamics):
        return "reset_dynamics"
    if entry == "step" and isinstance(template, Dynamics | ActionTable | RescaleActions):
        space = template.action_space
        if isinstance(space, spaces.Discrete):
            return "step_number"
        return "step_floats" if np.dtype(space.dtype).kind == "f" else "step_integers"
    return entry
