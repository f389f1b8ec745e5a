"""Compiled filters above a simulator or a stage that runs in Python."""

import math
from typing import Any

import numpy as np

from envloom.compiled.chain import Chain, screens_pooled_by
from envloom.compiled.shelf import GivenShelf
from envloom.core.dynamics import new_block
from envloom.core.frames import Frame
from envloom.core.simulator import Layer
from envloom.core.stage import Stage


class _Source(Stage):
    """The bottom of a chain of filters, which reads the array that Python points it at."""

    borrowed = ("block",)
    simulator = None  # type: ignore[assignment]

    def show(self) -> None:
        pass

    def observe(self) -> Any:
        return self.block  # type: ignore[attr-defined]


class KernelFilters(Stage):
    """Gives what `filters` would make of the observation beneath, or of its pooled colours."""

    saved = ()
    filters: Any
    palette: Any

    def setup(self) -> None:
        source: Any = _Source()
        vars(source).update(
            observation_space=self.observation_space,
            action_space=self.action_space,
            indexed=self.indexed,
            block=new_block(self.observation_space),
        )
        shelf = GivenShelf().bind(source, source) if self.indexed else None
        most = math.prod(map(screens_pooled_by, self.stages_beneath()))
        chain = Chain(source, self.filters, self.filters, self.palette, shelf, most)
        rows = chain.rows(1)
        self._source = rows.view(shelf or source, 0)
        self._compiled = self._above(rows.view(chain.top, 0), self.filters[len(chain.stages) :])
        self._library = self._above(self.inner, self.filters)
        self._form = self.observation_space.shape, self.observation_space.dtype
        self.observation_space, self.indexed = self._compiled.observation_space, False

    def observe(self) -> Any:
        seen = self.inner.observe()
        if self.inner.indexed:
            self._source.given = Frame(seen)
        elif type(seen) is np.ndarray and (seen.shape, seen.dtype) == self._form:
            self._source.block = np.ascontiguousarray(seen)
        else:  # a user's environment may give other than it declares
            return self._library.observe()
        return self._compiled.observe()

    def _above(self, top: Layer, filters: Any) -> Layer:
        for stage in filters:
            top = stage.bind(top, self.board)
        return top
