"""Keepers for Gymnasium's Box2D tasks, whose worlds cannot be copied: they log for a replay."""

import copy
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from envloom.core.simulator import ResetOptions
from envloom.errors import RefusedSnapshotError
from envloom.snapshots.replay import digest_of, replay
from envloom.snapshots.stock import Keeper

MOST_REPLAYED_STEPS = 1_000_000


class EpisodeLog(Keeper):
    """Notes what the innermost environment was given since its last reset."""

    _replayed = "its episode"

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self._actions: list[Any] = []
        self._latest: Any = None

    def reset(self, *, seed: int | None = None, options: ResetOptions = None) -> Any:
        generator = None if seed is not None else self._bits.state
        self._start = {"seed": seed, "options": copy.deepcopy(options), "generator": generator}
        self._actions, self._score = [], 0.0
        self._draws: dict[int, Any] = {}
        """The generator before each step ahead of which a stage or wrapper drew from it."""
        self._latest = self.env.reset(seed=seed, options=options)
        self._generator_left = self._bits.state
        return self._latest

    def step(self, action: Any) -> Any:
        if len(self._actions) <= MOST_REPLAYED_STEPS:
            if _differ(generator := self._bits.state, self._generator_left):
                self._draws[len(self._actions)] = generator
            is_array = type(action) is np.ndarray
            self._actions.append(action.copy() if is_array else copy.deepcopy(action))
        self._latest = _, reward, *_ = self.env.step(action)
        self._generator_left = self._bits.state
        self._score += float(reward)
        return self._latest

    def save(self, earlier_steps: int = 0) -> dict[str, Any]:
        if earlier_steps + len(self._actions) > MOST_REPLAYED_STEPS:
            raise RefusedSnapshotError(
                f"{self.env} is restored by replaying {self._replayed}, and that is past the "
                f"limit of {MOST_REPLAYED_STEPS:,} steps."
            )
        return {
            "start": copy.deepcopy(self._start),
            "actions": list(self._actions),
            "draws": dict(self._draws),
            "generator": self._bits.state,
            "digest": digest_of(self.env, self._latest[0], self._score),
        }

    def load(self, saved: dict[str, Any]) -> None:
        replay(self, saved)

    @property
    def _bits(self) -> np.random.BitGenerator:
        return self.env.np_random.bit_generator


class WorldLog(EpisodeLog):
    """For a task that keeps one world, which orders its contacts by all the bodies it has held.

    Each seeded reset gets a new world, and every episode since is replayed.
    """

    env: Any
    _replayed = "all since its last seeded reset"

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._earlier: list[dict[str, Any]] = []
        self._earlier_steps = 0

    def reset(self, *, seed: int | None = None, options: ResetOptions = None) -> Any:
        if seed is not None:
            self._renew()
        elif self._latest is not None:
            self._earlier_steps += len(self._actions) + 1
            if self._earlier_steps > MOST_REPLAYED_STEPS:
                self._earlier = []
            else:
                dtypes = {getattr(action, "dtype", None) for action in self._actions}
                # One array takes a tenth of the memory of its rows.
                actions = np.array(self._actions) if len(dtypes) == 1 else self._actions
                self._earlier.append({**super().save(), "actions": actions})
        return super().reset(seed=seed, options=options)

    def save(self, earlier_steps: int = 0) -> dict[str, Any]:
        return {"episodes": [*self._earlier, super().save(self._earlier_steps)]}

    def load(self, saved: dict[str, Any]) -> None:
        self._renew()
        for episode in saved["episodes"]:
            super().load(episode)

    def _renew(self) -> None:
        self.env._destroy()
        self.env.world = type(self.env.world)()
        self._earlier, self._earlier_steps, self._latest = [], 0, None


def _differ(state: Any, other: Any) -> bool:
    try:
        return bool(state != other)
    except ValueError:  # some generators' states hold arrays
        return not data_equivalence(state, other, exact=True)
