"""dm_control's own environment with a compiled step, for `make` and under wrappers."""

import contextlib
import operator
from typing import Any

import numpy as np

from envloom.core.batched_path import NeedsPlainPathError
from envloom.core.simulator import ResetOptions, Transition
from envloom.suites._mujoco.row import compiled_alone
from envloom.suites.dmc.domains import dynamics_of
from envloom.suites.dmc.settings import DmcSettings
from envloom.suites.dmc.simulator import DmcSimulator
from envloom.suites.dmc.upstream import has_own_methods, settings_of

_CHECKED_STEPS = 2
"""At the start of each episode, these are held to the installed package's formulas."""


class CompiledDmcSimulator(DmcSimulator):
    """Users may edit the model and the data. Where they edit more, dm_control takes the steps."""

    _is_compiled = False

    def __init__(self, task: str, settings: DmcSettings, render_mode: str | None) -> None:
        super().__init__(task, settings, render_mode)
        self._stock = settings_of(self.task)
        self._reviewed: list[Any] = []
        self._dynamics: Any = None
        with contextlib.suppress(NeedsPlainPathError):
            self._dynamics = compiled_alone(dynamics_of(task)(self))
        parts, self._parts, start = self.task.get_observation(self.physics), {}, 0
        for key, part in parts.items():
            self._parts[key] = slice(start, start := start + np.size(part)), np.shape(part)

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        super().reset(seed, options)
        self._is_compiled, self._reviewed = False, []

    def load(self, state: Any) -> None:
        super().load(state)
        self._is_compiled, self._reviewed = False, []

    def step(self, action: Any) -> Transition:
        action = np.asarray(action)
        held = [type(self.task), *vars(self.task).values(), *vars(self.physics).values()]
        if len(held) != len(self._reviewed) or any(map(operator.is_not, held, self._reviewed)):
            self._reviewed, self._is_compiled = held, self._review()
        is_usual = action.dtype.char in "fd" and action.shape == self.action_space.shape
        if not (self._is_compiled and is_usual):
            return super().step(action)
        reward, terminated, _ = self._dynamics.step(action)
        self.moved_to(self._steps + 1)
        if self._steps <= _CHECKED_STEPS and not self._agrees(reward):
            self._dynamics, self._is_compiled = None, False
            reward = float(self.task.get_reward(self.physics))
        return reward, terminated, not terminated and self._steps >= self._settings.time_limit

    def _review(self) -> bool:
        """Whether the task and its physics are still the ones that were compiled."""
        physics, task = self.physics, self.task
        is_stock = (
            self._dynamics is not None
            and physics.data.ptr is self._data
            and physics.legacy_step
            and physics._warnings_cause_exception
            and has_own_methods(task, physics)
            and settings_of(task) == self._stock
        )
        if is_stock:
            self._dynamics.follow(task)
        return bool(is_stock)

    def _agrees(self, reward: float) -> bool:
        parts = self.task.get_observation(self.physics).values()
        self._dynamics.show()
        return reward == self.task.get_reward(self.physics) and np.array_equal(
            self._dynamics.observation, np.concatenate(list(parts), axis=None)
        )

    def _state(self) -> Any:
        if not self._is_compiled:
            return super()._state()
        self._dynamics.show()
        state = self._dynamics.observation.copy()
        if self._settings.flatten:
            return state
        return {key: state[span].reshape(shape) for key, (span, shape) in self._parts.items()}
