"""Simulators that offer more than the base contract, which a pipeline uses to go faster."""

import abc
from typing import Any

import gymnasium
import numpy as np

from envloom.core.simulator import Simulator, SimulatorEnv
from envloom.errors import ConfigError, brief


class PaletteSimulator(Simulator):
    """One whose screen is palette indices, which cost far less to fetch than their colours.

    A pipeline sets `indexed`. `observe` then gives a tuple of one screen that is never written.
    """

    @abc.abstractmethod
    def palette(self) -> np.ndarray | None:
        """The (256, channels) colours, or None where the observation is not the screen."""

    def as_env(self) -> gymnasium.Env[Any, Any]:
        return _PaletteEnv(self)


class _PaletteEnv(SimulatorEnv):
    simulator: PaletteSimulator

    def observe(self) -> Any:
        observation = self.simulator.observe()
        colours = self.simulator.palette() if self.simulator.indexed else None
        return observation if colours is None else colours[observation[0]]


class EnvSimulator(Simulator):
    """One that hands each step to a Gymnasium environment, so that a caller may do so itself."""

    env: gymnasium.Env[Any, Any]
    latest: tuple[Any, ...] = (None, {})
    """What `env` last returned, to whoever called it."""

    def as_env(self) -> gymnasium.Env[Any, Any]:
        return self.env


def array_reward(reward: Any) -> Any:
    """An environment's reward that is no plain number: one for each objective, as an array."""
    array = np.array(reward)
    if array.dtype.kind not in "biuf":
        raise ConfigError(f"The environment's reward is {brief(reward)}, which is no number.")
    return float(array.item()) if array.size == 1 else array
