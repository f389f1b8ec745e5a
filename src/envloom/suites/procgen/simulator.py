"""One Procgen game, for stages, wrappers and video."""

from typing import Any, ClassVar

import numpy as np
from gymnasium.utils import seeding

from envloom.core.lockstep import Played, asked_of_one, entry_of
from envloom.core.seeding import generator_from_state
from envloom.core.simulator import ResetOptions, Simulator, SimulatorEnv, Transition
from envloom.core.suite import Recipe
from envloom.errors import ActionError
from envloom.suites.procgen.games import METADATA, NOOP, Games, action_space, screen_space


class ProcgenSimulator(Simulator):
    metadata: ClassVar[dict[str, Any]] = METADATA
    noop_action = NOOP

    def __init__(self, recipe: Recipe) -> None:
        self.observation_space = screen_space()
        self.action_space = action_space()
        self.render_mode = recipe.render_mode
        self.rng = seeding.np_random()[0]
        self.games = Games(recipe.task, recipe.settings, 1)
        self.screen = np.zeros(self.observation_space.shape, np.uint8)
        self._info: dict[str, Any] = {}
        self._end = False, False

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        if seed is not None:
            self.rng = seeding.np_random(seed)[0]
        self._show(*self.games.play(asked_of_one(0, NOOP, True, seed, options)))

    def step(self, action: Any) -> Transition:
        if any(self._end):
            return 0.0, *self._end  # the engine would begin another game unasked
        if not 0 <= action < self.action_space.n:  # type: ignore[attr-defined]
            raise ActionError(f"The action {action} is not in {self.action_space}.")
        (played,) = self.games.play(asked_of_one(0, action, False))
        self._show(played)
        return played.rewards.item(), *self._end

    def _show(self, played: Played) -> None:
        self.screen, self._info = played.observations[0][0], entry_of(played.infos, 0)
        self._end = played.terminated.item(), played.truncated.item()

    def observe(self) -> Any:
        return self.screen

    def info(self) -> dict[str, Any]:
        return self._info

    def render(self) -> Any:
        return self.screen.copy() if self.render_mode else None

    def save(self) -> Any:
        return {
            "game": self.games.save(0, self.screen),
            "screen": self.screen.copy(),
            "ending": self._end,
            "info": dict(self._info),
            "generator": self.rng.bit_generator.state,
        }

    def load(self, state: Any) -> None:
        self.games.load([0], [state["game"]])
        self.screen = state["screen"].copy()
        self._end, self._info = state["ending"], dict(state["info"])
        self.rng = generator_from_state(state["generator"])

    def close(self) -> None:
        self.games.close()

    def as_env(self) -> SimulatorEnv:
        return _ProcgenEnv(self)


class _ProcgenEnv(SimulatorEnv):
    simulator: ProcgenSimulator

    @property
    def next_level_seed(self) -> int | None:
        return self.simulator.games.next_level(0)

    @next_level_seed.setter
    def next_level_seed(self, level: int | None) -> None:
        self.simulator.games.choose_next_level(0, level)
