"""The base of the compiled versions of observation stages."""

import functools
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium.spaces import Box

from envloom.core.dynamics import new_block, parts_of, value_of
from envloom.core.score import Score
from envloom.core.simulator import Layer
from envloom.core.stage import Stage

ALL_WORDS = -1
"""A line's changes have a bit for each word of 8 pixels."""


class Twin(Stage):
    """Gives the bytes of a stage that a library runs. `show` brings `block` up to date.

    A twin whose `changes` are not empty marks there what it alters in each line, and the one twin
    above clears the marks.
    """

    saved: ClassVar[tuple[str, ...] | None] = ()

    def bind(self, inner: Layer, board: Any) -> Self:
        """In place, since a twin's fields are objects of its chain."""
        self._connect(inner, board)
        self.setup()
        return self

    def take_source(self) -> Any:
        """The observation beneath, with its changes as `self.changes_beneath`."""
        layer = source_layer(self.inner)
        self.changes_beneath = getattr(layer, "changes", np.zeros(0, np.int64))
        return layer.block

    def make_block(self, space: Any, lines: int = 0) -> Any:
        """Become the source of observations in this space, and give their first leaf."""
        self.observation_space, self.indexed = space, False
        self.block, self.changes = new_block(space), np.zeros(lines, np.int64)
        return parts_of(space, self.block)[0]

    def take_changes(self, line: int) -> Any:
        if not len(self.changes_beneath):
            return ALL_WORDS
        words = self.changes_beneath[line]
        self.changes_beneath[line] = 0
        return words

    def observe(self) -> Any:
        self.show()  # type: ignore[attr-defined]
        if type(self.observation_space) is Box and self.observation_space.shape:
            return self._parts[0]
        return value_of(self.observation_space, self._parts)

    @functools.cached_property
    def _parts(self) -> list[np.ndarray]:
        return parts_of(self.observation_space, self.block)


def source_layer(layer: Any) -> Any:
    """The twin or simulator whose `block` holds what this layer shows."""
    while not isinstance(layer, Score) and "block" not in vars(layer):
        layer = layer.inner
    return layer.simulator if isinstance(layer, Score) else layer


def shared(table: Any, dtype: Any = None) -> np.ndarray:
    """A table that all rows read."""
    array = np.array(table, dtype, order="C")
    array.flags.writeable = False
    return array
