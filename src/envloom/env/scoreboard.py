"""The score as Python keeps it: with watchers, timings, and rewards of any type."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, Protocol

import numpy as np

from envloom.core.score import OUTCOME_KEYS, Score
from envloom.core.simulator import ResetOptions, Simulator, Transition

_SAVED = ("score", "steps", "frames", "finished", "resumable")


class GameWatcher(Protocol):
    raw_reward: float

    def game_finished(self, outcome: dict[str, Any]) -> None: ...

    def game_interrupted(self) -> None:
        """A reset is about to replace a game that has not finished."""


class Scoreboard(Score):
    def __init__(self, simulator: Simulator) -> None:
        super().__init__(simulator)
        self.indexed = simulator.indexed
        self.has_array_rewards = False
        self.simulator_seconds = 0.0
        self.outcome: dict[str, Any] | None = None
        """Of the last finished game, until the pipeline takes it."""
        self.watchers: list[GameWatcher] = []
        self.on_new_spaces: Callable[[], None] | None = None
        self.on_frame: Callable[[], None] | None = None
        """Called before each frame, while `is_filmed`."""
        for name in ("observe", "info"):  # a call saved on every step
            setattr(self, name, getattr(simulator, name))

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        super().reset(seed, options)
        simulator = self.simulator
        if self.on_new_spaces is not None and (
            simulator.observation_space is not self.observation_space
            or simulator.action_space is not self.action_space
        ):
            self.observation_space = simulator.observation_space
            self.action_space = simulator.action_space
            self.on_new_spaces()

    def step(self, action: Any) -> Transition:
        if self.is_filmed:
            self.before_frame()
        started = perf_counter()
        reward, terminated, truncated = transition = self.simulator.step(action)
        self.simulator_seconds += perf_counter() - started
        self.count(reward if type(reward) is float else self.total(reward), terminated or truncated)
        return transition

    def total(self, reward: Any) -> float:
        """An array has one reward for each objective, and counts their sum."""
        self.has_array_rewards |= np.size(reward) > 1
        return float(np.sum(reward))

    def info(self) -> dict[str, Any]:
        return self.simulator.info()

    def share_rewards(self) -> None:
        for watcher in self.watchers:
            watcher.raw_reward += self.unreported
        self.unreported = 0.0

    def leave_game(self) -> None:
        for watcher in () if self.finished else self.watchers:
            watcher.game_interrupted()

    def before_frame(self) -> None:
        if self.on_frame is not None:
            self.on_frame()

    def announce(self) -> None:
        score, steps, frames, seconds, cut_short = self.result.tolist()
        outcome = dict(zip(OUTCOME_KEYS, (score, int(steps), int(frames), seconds), strict=True))
        self.outcome = outcome = outcome | self.simulator.outcome()
        if cut_short:
            outcome["cut_short"] = True
        for watcher in self.watchers:
            watcher.game_finished(outcome)

    def save(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in _SAVED}
        return {**state, "seconds": perf_counter() - self.began}

    def load(self, state: dict[str, Any]) -> None:
        for name in _SAVED:
            setattr(self, name, state[name])
        self.began = perf_counter() - state["seconds"]
        self.outcome, self.unreported, self.cut_short = None, 0.0, False
        self.result[:] = 0
