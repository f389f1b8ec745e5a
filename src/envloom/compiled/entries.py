"""Calls across a chain. Each entry is compiled for one class, and reached by its address.

So a chain is put together at run time, and no protocol is compiled by itself. In the entries,
`this` stands for the maker of that class's handles.
"""

from typing import Any

from envloom.compiled.layout import DOUBLES, ENTRIES, WORD
from envloom.compiled.lowering import (
    action_of,
    doubles_at,
    singles_at,
    words_at,
    words_of,
)
from envloom.core.simulator import Transition
from envloom.kernels.machine import call, call_c, call_step, peek

RESET, STEP, OBSERVE, WRITE, KEEP, LIVES, RUN = range(len(ENTRIES))
this: Any = None


class CallbackError(Exception):
    """Stands for what a method raised that compiled code had called as Python."""


def _reset(table: int, row: int, is_seeded: int) -> int:
    this(table, row).reset(0 if is_seeded else None, None)
    return 0


def _reset_dynamics(table: int, row: int, _: int) -> int:
    this(table, row).reset()
    return 0


def _observe(table: int, row: int, _: int) -> int:
    this(table, row).show()
    return 0


def _write(table: int, row: int, address: int) -> int:
    this(table, row).write(address)
    return 0


def _keep(table: int, row: int, _: int) -> Any:
    return this(table, row).keep()


def _lives(table: int, row: int, _: int) -> Any:
    return this(table, row).lives


def _run(table: int, row: int, task: int) -> int:
    this(table, row).run(task)
    return 0


def _step(table: int, row: int, form: int, number: int, items: int) -> Any:
    return this(table, row).step(action_of(form, number, items))


def _step_number(table: int, row: int, form: int, number: int, items: int) -> Any:
    return this(table, row).step(number)


def _step_integers(table: int, row: int, form: int, number: int, items: int) -> Any:
    return this(table, row).step(words_at(items, number))


def _step_floats(table: int, row: int, form: int, number: int, items: int) -> Any:
    """Results depend on the precision in which the caller gave the action."""
    if form == DOUBLES:
        return this(table, row).step(doubles_at(items, number))
    return this(table, row).step(singles_at(items, number))


BODIES = {
    body.__name__[1:]: body
    for body in (
        *(_reset, _reset_dynamics, _observe, _write, _keep, _lives, _run),
        *(_step, _step_number, _step_integers, _step_floats),
    )
}


def enter(table: int, row: int, entry: int, argument: int) -> Any:
    at = table + 2 * WORD * entry
    return call(peek(at), peek(at + WORD), row, argument)


def enter_step(table: int, row: int, form: int, number: int, items: int) -> Any:
    at = table + 2 * WORD * STEP
    return call_step(peek(at), peek(at + WORD), row, form, number, items)


def call_back(handle: Any, slot: int) -> None:
    table, row = words_of(handle)
    if not call_c(peek(table + WORD * slot), row):
        raise CallbackError


class Link:
    """The methods of a layer whose class is not known."""

    def reset(self, seed: Any = None, options: Any = None) -> None:
        table, row = words_of(self)
        enter(table, row, RESET, int(seed is not None))

    def step(self, action: Any) -> Transition:
        (table, row), (form, number, items) = words_of(self), words_of(action)
        return enter_step(table, row, form, number, items)  # type: ignore[no-any-return]

    def observe(self) -> None:
        table, row = words_of(self)
        enter(table, row, OBSERVE, 0)

    def write(self, address: int) -> None:
        table, row = words_of(self)
        enter(table, row, WRITE, address)

    def keep(self) -> Any:
        table, row = words_of(self)
        return enter(table, row, KEEP, 0)

    def lives_left(self) -> Any:
        table, row = words_of(self)
        return enter(table, row, LIVES, 0)
