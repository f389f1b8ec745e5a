"""Procgen's batched path: one call of the engine steps every row."""

from typing import Any

import numpy as np
from gymnasium.utils import seeding

from envloom.core.batched_simulator import (
    ArraySimulator,
    FrameResult,
    Index,
    Schedule,
    Seeds,
    seeded,
)
from envloom.core.seeding import generator_from_state
from envloom.core.simulator import ResetOptions
from envloom.core.suite import Recipe
from envloom.stages import ChannelsFirst
from envloom.suites.procgen.games import Frames, Games, step_limit
from envloom.suites.procgen.simulator import ProcgenSimulator


class ProcgenBatch(ArraySimulator):
    plain: ProcgenSimulator

    def __init__(self, recipe: Recipe, size: int) -> None:
        self.plain = ProcgenSimulator(recipe)
        self.frame_limit = step_limit(recipe.task, recipe.settings)
        self._recipe, self.size = recipe, size
        self._channels_first = False
        self._loading: dict[int, Any] = {}

    def fuse(self, schedule: Schedule) -> bool:
        # The engine moves the channels on its own threads, where a stage would do it row by row.
        self._channels_first = schedule.observers == [ChannelsFirst()]
        return self._channels_first or not schedule.observers

    def start(self, threads: int) -> None:
        recipe, size = self._recipe, self.size
        self._games = Games(recipe.task, recipe.settings, size, self._channels_first, threads)
        self._rows = np.arange(size)
        self._generators = [seeding.np_random() for _ in range(size)]
        self._ends = np.zeros((size, 2), bool)
        # Not the buffers' observations, which the caller may edit where copy=False.
        self._screens: dict[int, np.ndarray] = {}
        self._unseen: list[tuple[Index, np.ndarray]] = []
        self._levels, self._completed = np.zeros(size, np.int64), np.zeros(size, bool)

    def reset(
        self, rows: np.ndarray, seeds: Seeds, options: ResetOptions, out: list[np.ndarray]
    ) -> dict[str, np.ndarray]:
        listed = rows.tolist()
        frames = self._games.reset(listed, list(seeds or [None] * len(rows)))
        self._keep(listed, rows, frames)
        out[0][rows] = frames.screens
        for row, seed in seeded(rows, seeds):
            if seed is not None:
                self._generators[row] = seeding.np_random(seed)
        return {
            "level_seed": frames.levels.astype(np.int64),
            "level_complete": np.zeros(len(rows), bool),
        }

    def step(self, index: Index, actions: np.ndarray) -> FrameResult:
        rows = self._rows[index].tolist()
        frames = self._games.step(rows, actions)
        self._keep(rows, index, frames)
        if self._unseen and len(self._unseen[-1][1]) == len(rows):
            self._unseen.pop()  # an earlier frame of this repeat, of the same rows
        self._unseen.append((index, frames.screens))
        return frames.rewards, frames.terminated, None

    def _keep(self, rows: list[int], index: Index, frames: Frames) -> None:
        self._screens.update(zip(rows, frames.screens, strict=True))
        self._levels[index], self._completed[index] = frames.levels, frames.completed
        self._ends[index, 0], self._ends[index, 1] = frames.terminated, frames.truncated

    def observe(self, index: Index, out: list[np.ndarray]) -> None:
        for rows, screens in self._unseen:
            out[0][rows] = screens
        self._unseen.clear()

    def info(self) -> dict[str, np.ndarray]:
        return {"level_seed": self._levels, "level_complete": self._completed}

    def generator(self, row: int) -> tuple[Any, int]:
        return self._generators[row]

    def show(self, row: int, frames: int) -> None:
        screen = self._screens[row]
        self.plain.screen = screen.transpose(1, 2, 0) if self._channels_first else screen

    def save(self, row: int, frames: int) -> Any:
        self.finish_loading()
        self.show(row, frames)
        return {
            "game": self._games.save(row, self._screens[row]),
            "screen": self.plain.screen.copy(),
            "ending": tuple(self._ends[row].tolist()),
            "info": {key: values[row].item() for key, values in self.info().items()},
            "generator": self._generators[row][0].bit_generator.state,
        }

    def load(self, row: int, state: Any) -> Any:
        screen = np.array(state["screen"], np.uint8)
        self._screens[row] = screen.transpose(2, 0, 1) if self._channels_first else screen
        self._loading[row] = state["game"]
        self._ends[row] = state["ending"]
        for key, values in self.info().items():
            values[row] = state["info"][key]
        self._generators[row] = generator_from_state(state["generator"]), -1
        return screen

    def load_bare_row(self, row: int, state: dict[str, Any]) -> None:
        screen = np.array(state["screen"], np.uint8)
        screen = screen if screen.shape[-1] == 3 else screen.transpose(1, 2, 0)
        self._screens[row] = screen.transpose(2, 0, 1) if self._channels_first else screen
        self._loading[row] = {**state["game"], "digest": self._games.digest(self._screens[row])}
        self._ends[row] = False

    def finish_loading(self) -> None:
        loading, self._loading = self._loading, {}
        if loading:
            self._games.load(list(loading), list(loading.values()))

    def close(self) -> None:
        super().close()
        if hasattr(self, "_games"):
            self._games.close()
