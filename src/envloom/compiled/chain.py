"""Binds stages for compiled rows: control stages as they are, and twins for the others."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from envloom import stages as known
from envloom.compiled.dict_entry import ReturnEntry, TakeEntry
from envloom.compiled.filters import filter_twin
from envloom.compiled.history import NormalizeInPlace, RingStack
from envloom.compiled.layout import ARRAY_FORMS
from envloom.compiled.painter import Painter, RgbPainter
from envloom.compiled.rows import Rows
from envloom.compiled.shelf import ImageShelf, Pooled, ScreenShelf, Shelf
from envloom.core.simulator import Layer
from envloom.core.stage import Stage
from envloom.stages.compilable import HOLDING_FRAMES, is_filter
from envloom.stages.entry import filter_within

_HISTORIES = {known.Stack: RingStack, known.RunningNormalize: NormalizeInPlace}


class Chain:
    """The leading stages that can be compiled, bound to templates of the board and the simulator.

    `palette` is that of an indexed layer. `most_screens` is how many a frame beneath may pool.
    """

    def __init__(
        self,
        board: Any,
        compilable: Sequence[Stage],
        stages: Sequence[Stage],
        palette: np.ndarray | None = None,
        shelf: Shelf | None = None,
        most_screens: int = 1,
    ) -> None:
        self.board, self._palette, self._most_screens = board, palette, most_screens
        queue = list(compilable)
        if shelf is None and (board.indexed or any(type(s) in HOLDING_FRAMES for s in queue)):
            shelf = (ScreenShelf if board.indexed else ImageShelf)().bind(board, board)
        self.shelf = shelf
        self.top: Layer = shelf or board
        self.stages: list[Stage] = []
        """One for each of the plan's. A filter is there to be found, and its twin runs."""
        self._shows_frames, self._is_gray = shelf is not None, False
        while queue and self._add(queue):
            pass
        rest = stages[len(self.stages) :]
        if self._shows_frames and not (
            self.top.indexed and rest and not rest[0].reads_observations
        ):
            self._turn_into_image([])

    def rows(self, size: int, driver: Any = None) -> Rows:
        layers = (self.board, *self.stages)
        actions = max(int(np.prod(layer.action_space.shape or ())) for layer in layers)
        return Rows(driver or self.top, size, actions, self.shelf)

    def simulators(self, rows: Rows) -> list[Any]:
        """A simulator for each row, on which a pipeline finds the compiled layers."""
        simulators = [rows.view(self.board.simulator, row) for row in range(len(rows.memory))]
        for row, simulator in enumerate(simulators):
            simulator.own_row(row)
            simulator.compiled_layers = functools.partial(self._layers, rows, row)
        return simulators

    def _layers(self, rows: Rows, row: int) -> tuple[Any, list[Stage], Layer]:
        """The row's board, stages and top."""
        stages = [s if is_filter(s) else rows.view(s, row) for s in self.stages]
        return rows.view(self.board, row), stages, rows.view(self.top, row)

    def _add(self, queue: list[Stage]) -> bool:
        if queue[0].reads_observations and self._shows_frames:
            self._turn_into_image(queue)
            return True
        stage = queue.pop(0)
        bound = twin = self._bound(stage)
        if type(stage) in _HISTORIES:
            bound = twin = self._bound(_HISTORIES[type(stage)](**stage.values()))
        elif is_filter(stage):
            if (twin := self._filter_twin(stage, bound)) is None:
                return False
            stage = filter_within(stage)
        elif isinstance(bound, known.ActionTable) and bound._table.dtype not in ARRAY_FORMS:  # type: ignore[union-attr]
            return False
        if stage.reads_observations:
            keeps_range = self._is_gray and isinstance(stage, known.Crop | known.Resize)
            self._is_gray = keeps_range or isinstance(stage, known.Gray)
        self._most_screens *= screens_pooled_by(stage)
        self.top = twin
        self.stages.append(bound)
        return True

    def _filter_twin(self, stage: Stage, bound: Any) -> Any:
        beneath, plain = self.top, filter_within(stage)
        if plain is not stage:
            leaf = list(bound.observation_space).index(bound.key)
            beneath = self._bound(TakeEntry(leaf))
        found = filter_twin(plain, beneath.observation_space, self._is_gray)
        twin = found and found.bind(beneath, self.board)
        if twin is None or plain is stage:
            return twin
        return ReturnEntry(bound.observation_space).bind(twin, self.board)

    def _bound(self, stage: Stage) -> Any:
        return stage.bind(self.top, self.board)

    def _turn_into_image(self, queue: list[Stage]) -> None:
        """A painter also does a crop of lines and a gray, where those come next."""
        self._shows_frames, beneath = False, self.top
        if self._palette is None:
            self.top = self._bound(Pooled(self.shelf))
            return
        height, width, _ = beneath.observation_space.shape or ()
        lines, gray, first = range(height), None, queue[0] if queue else None
        if type(first) is known.Crop and first.left == 0 and first.right in (None, width):
            lines = lines[first.top : first.bottom]
            self._absorb(queue.pop(0))
        if queue and type(queue[0]) is known.Gray and self._most_screens <= 2:
            gray, self._is_gray = queue[0], True
            self._absorb(queue.pop(0))
        kind = RgbPainter if gray is None and self._palette.shape[1] == 3 else Painter
        self.top = kind(self.shelf, self._palette, lines, gray).bind(beneath, self.board)

    def _absorb(self, stage: Stage) -> None:
        self.top = self._bound(stage)
        self.stages.append(self.top)


def screens_pooled_by(stage: Stage) -> int:
    if isinstance(stage, known.MaxRepeat):
        return 3 if stage.like == "gymnasium" else 2
    return stage.depth if isinstance(stage, known.RollingMaxRepeat) else 1
