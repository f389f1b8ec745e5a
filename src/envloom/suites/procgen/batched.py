"""Procgen's batched path: one call of the engine steps every row."""

from typing import Any

import numpy as np
from gymnasium.utils import seeding

from envloom.core.lockstep import Asked, Lockstep, Played, Shown
from envloom.core.seeding import generator_from_state
from envloom.core.suite import Recipe
from envloom.suites.procgen.games import NEXT_LEVEL, Games
from envloom.suites.procgen.simulator import ProcgenSimulator


class ProcgenBatch(Lockstep):
    plain: ProcgenSimulator

    def __init__(self, recipe: Recipe, size: int, threads: int) -> None:
        self.plain = ProcgenSimulator(recipe)
        self._games = Games(recipe.task, recipe.settings, size, threads)
        self._generators = [seeding.np_random()[0] for _ in range(size)]
        self._ends = np.zeros((2, size), bool)
        self._loading: dict[int, Any] = {}

    def play(self, asked: Asked) -> list[Played]:
        for row, seed in asked.seeds.items():
            self._generators[row] = seeding.np_random(seed)[0]
        parts = self._games.play(asked)
        for played in parts:
            self._ends[:, played.rows] = played.terminated, played.truncated
        return parts

    def show(self, row: int, last: Shown) -> None:
        self.plain.screen, self.plain.rng = last.observations[0], self._generators[row]
        self.plain.games.choose_next_level(0, self._games.next_level(row))

    def set_parameter(self, row: int, name: str, value: Any) -> bool:
        if name == NEXT_LEVEL:
            self._games.choose_next_level(row, value)
        return name == NEXT_LEVEL

    def save(self, row: int, last: Shown) -> Any:
        self.finish_loading()
        (screen,) = last.observations
        return {
            "game": self._games.save(row, screen),
            "screen": screen,
            "ending": tuple(self._ends[:, row].tolist()),
            "info": last.info,
            "generator": self._generators[row].bit_generator.state,
        }

    def load(self, row: int, state: Any) -> Played:
        self._loading[row], self._ends[:, row] = state["game"], state["ending"]
        self._generators[row] = generator_from_state(state["generator"])
        infos = {key: np.array([value]) for key, value in state["info"].items()}
        return Played(np.array([row]), [np.array(state["screen"])], infos)

    def from_first_release(self, state: dict[str, Any], frames: int) -> Any:
        screen = np.array(state["screen"], np.uint8)
        screen = screen if screen.shape[-1] == 3 else screen.transpose(1, 2, 0)
        return {
            "game": {**state["game"], "digest": self._games.digest(screen)},
            "screen": screen,
            "ending": (False, False),
            "info": {"level_seed": 0, "level_complete": False},
            "generator": np.random.default_rng().bit_generator.state,
        }

    def finish_loading(self) -> None:
        loading, self._loading = self._loading, {}
        if loading:
            self._games.load(sorted(loading), [loading[row] for row in sorted(loading)])

    def close(self) -> None:
        super().close()
        self._games.close()
