"""Stages that change the action on its way to the simulator."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from envloom.core.actions import ActionChecker
from envloom.core.frames import copied
from envloom.core.simulator import ResetOptions, Transition
from envloom.core.spaces import Space, is_array, join, leaves, split
from envloom.core.stage import Role, Stage
from envloom.errors import ActionError, ConfigError
from envloom.support.values import Probability


class StickyActions(Stage):
    """Repeats the previous action with `probability`. After a reset that is the no-op, if any."""

    role: ClassVar[Role | None] = Role.STICKY
    saved: ClassVar[tuple[str, ...] | None] = ("previous",)
    reads_observations: ClassVar[bool] = False
    held_actions: ClassVar[tuple[str, ...]] = ("previous", "_first")
    probability: Probability = 0.25

    def setup(self) -> None:
        renamed = self.action_space is not self.simulator.action_space
        self.previous = self._first = None if renamed else self.simulator.noop_action

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.inner.reset(seed, options)
        self.previous = self._first

    def step(self, action: Any) -> Transition:
        if self.simulator.rng.random() >= self.probability or self.previous is None:
            self.previous = copied(action)
        return self.inner.step(self.previous)


class RescaleActions(Stage):
    """Maps [-1, 1] to the bounds as (a + 1) / 2 * (high - low) + low.

    Unbounded dimensions pass through. `clip` first holds the others to [-1, 1].
    """

    saved: ClassVar[tuple[str, ...] | None] = ()
    reads_observations: ClassVar[bool] = False
    clip: bool = False

    def setup(self) -> None:
        space = self.action_space
        if not isinstance(space, spaces.Box) or np.dtype(space.dtype).kind != "f":
            raise ConfigError(f"it needs continuous actions, not {space}.")
        self._bounded = np.isfinite(space.low) & np.isfinite(space.high)
        self._low = np.where(self._bounded, space.low, -1)
        self._span = np.where(self._bounded, space.high, 1) - self._low
        # Beside a Python number, compiled code would take a float32 action to float64.
        self._one, self._half = np.ones(space.shape, np.float32), np.full(space.shape, 0.5, "f4")
        self.action_space = spaces.Box(
            np.where(self._bounded, -1, space.low).astype(np.float32),
            np.where(self._bounded, 1, space.high).astype(np.float32),
        )

    def step(self, action: Any) -> Transition:
        unit = np.minimum(np.maximum(action, -self._one), self._one) if self.clip else action
        scaled = (unit + self._one) * self._half * self._span + self._low
        return self.inner.step(np.where(self._bounded, scaled, action))


class ActionTable(Stage):
    """A discrete action picks one of `actions`, which may be of any space."""

    saved: ClassVar[tuple[str, ...] | None] = ()
    reads_observations: ClassVar[bool] = False
    actions: Any

    def setup(self) -> None:
        if not isinstance(self.actions, list | tuple | np.ndarray) or not len(self.actions):
            raise ConfigError("actions should be a list with at least one action.")
        checker = ActionChecker(self.action_space)
        table = []
        for position, action in enumerate(self.actions):
            try:
                table.append(_in_dtypes(self.action_space, checker.single(action)))
            except ActionError as error:
                raise ConfigError(f"entry {position} does not fit. {error}") from None
        self._table = np.array(table) if is_array(self.action_space) else table
        self.action_space = spaces.Discrete(len(table))

    def step(self, action: Any) -> Transition:
        # A copy, because some environments write to the action that they are given.
        return self.inner.step(copied(self._table[action]))


def _in_dtypes(space: Space, action: Any) -> Any:
    """A table is written in Python numbers, and a float32 Box does not contain float64 values."""
    parts = (
        np.asarray(part, leaf.dtype) if isinstance(leaf, spaces.Box) else part
        for leaf, part in zip(leaves(space), split(space, action), strict=True)
    )
    return join(space, parts)
