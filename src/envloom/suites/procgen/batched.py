"""Procgen's batched path: one call of the engine steps every row."""

from typing import Any

import numpy as np
from gymnasium.utils import seeding

from envloom.core.lockstep import Lockstep, Played
from envloom.core.seeding import generator_from_state
from envloom.core.simulator import ResetOptions
from envloom.core.suite import Recipe
from envloom.suites.procgen.games import Frames, Games
from envloom.suites.procgen.simulator import ProcgenSimulator


class ProcgenBatch(Lockstep):
    plain: ProcgenSimulator

    def __init__(self, recipe: Recipe, size: int, threads: int) -> None:
        self.plain = ProcgenSimulator(recipe)
        self.info_keys, self.outcome_keys = {"level_seed": 0, "level_complete": False}, {}
        self._games = Games(recipe.task, recipe.settings, size, threads)
        self._generators = [seeding.np_random()[0] for _ in range(size)]
        self._ends = np.zeros((size, 2), bool)
        self._loading: dict[int, Any] = {}

    def reset(self, rows: np.ndarray, seeds: list[int | None], options: ResetOptions) -> Played:
        for row, seed in zip(rows.tolist(), seeds, strict=True):
            if seed is not None:
                self._generators[row] = seeding.np_random(seed)[0]
        return self._played(rows, self._games.reset(rows.tolist(), seeds))

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Played:
        return self._played(rows, self._games.step(rows.tolist(), actions))

    def show(self, row: int, last: Played) -> None:
        self.plain.screen, self.plain.rng = last.observations[0], self._generators[row]

    def save(self, row: int, last: Played) -> Any:
        self.finish_loading()
        (screen,) = last.observations
        return {
            "game": self._games.save(row, screen),
            "screen": screen,
            "ending": tuple(self._ends[row].tolist()),
            "info": last.values,
            "generator": self._generators[row].bit_generator.state,
        }

    def load(self, row: int, state: Any) -> Played:
        self._loading[row], self._ends[row] = state["game"], state["ending"]
        self._generators[row] = generator_from_state(state["generator"])
        return Played([np.array(state["screen"])], state["info"])

    def from_first_release(self, state: dict[str, Any], frames: int) -> Any:
        screen = np.array(state["screen"], np.uint8)
        screen = screen if screen.shape[-1] == 3 else screen.transpose(1, 2, 0)
        return {
            "game": {**state["game"], "digest": self._games.digest(screen)},
            "screen": screen,
            "ending": (False, False),
            "info": self.info_keys,
            "generator": np.random.default_rng().bit_generator.state,
        }

    def finish_loading(self) -> None:
        loading, self._loading = self._loading, {}
        if loading:
            self._games.load(list(loading), list(loading.values()))

    def close(self) -> None:
        super().close()
        self._games.close()

    def _played(self, rows: np.ndarray, frames: Frames) -> Played:
        self._ends[rows, 0], self._ends[rows, 1] = frames.terminated, frames.truncated
        values = {"level_seed": frames.levels, "level_complete": frames.completed}
        return Played([frames.screens], values, frames.rewards, frames.terminated, frames.truncated)
