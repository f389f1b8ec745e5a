"""Stages that change the numbers of an observation, whatever its shape."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from gymnasium import spaces
from pydantic import Field

from envloom.core.simulator import ResetOptions, Transition
from envloom.core.spaces import Space, is_shareable
from envloom.core.stage import Filter, HistoryStage, Role, Stage
from envloom.errors import RefusedOptionError
from envloom.support.values import Real


def _box(space: Space) -> spaces.Box:
    if not isinstance(space, spaces.Box):
        raise RefusedOptionError(f"it needs a Box observation, not {space}.")
    return space


class _Rising(Filter):
    """A map that keeps the order of values, so it maps the bounds too."""

    role: ClassVar[Role | None] = Role.PIXEL_VALUES

    def output_space(self, space: Space) -> Space:
        low, high = self.apply(_box(space).low), self.apply(_box(space).high)
        return spaces.Box(low, high, dtype=low.dtype)


class Scale(_Rising):
    """Takes 0..255 to 0..1 in float32. Multiplying and dividing differ on half of all values."""

    method: Literal["multiply", "divide"] = "multiply"

    def apply(self, observation: Any) -> Any:
        values = observation.astype(np.float32)
        return values * np.float32(1 / 255) if self.method == "multiply" else values / 255


class Truncate(_Rising):
    """Drops the fraction of values in 0..255, giving uint8."""

    def output_space(self, space: Space) -> Space:
        if _box(space).low.min() < 0 or _box(space).high.max() > 255:
            raise RefusedOptionError(f"it needs values between 0 and 255, not {space}.")
        return super().output_space(space)

    def apply(self, observation: Any) -> Any:
        return observation.astype(np.uint8)


class Float32(_Rising):
    """Rounds the observation to float32, or those entries of a dict that are float64."""

    role: ClassVar[Role | None] = None

    def output_space(self, space: Space) -> Space:
        if isinstance(space, spaces.Dict):
            return spaces.Dict(list(_on_doubles(self.output_space, space.spaces).items()))
        return super().output_space(space)

    def apply(self, observation: Any) -> Any:
        if isinstance(observation, dict):
            return _on_doubles(self.apply, observation)
        return observation.astype(np.float32)


def _on_doubles(change: Callable[[Any], Any], parts: dict[str, Any]) -> dict[str, Any]:
    return {
        key: change(part) if getattr(part, "dtype", None) == "float64" else part
        for key, part in parts.items()
    }


class RamBits(Filter):
    """Turns each byte into eight zeros and ones, most significant first."""

    def output_space(self, space: Space) -> Space:
        box = _box(space)
        if box.dtype != np.uint8 or len(box.shape) != 1:
            raise RefusedOptionError(f"it needs a vector of bytes, and the observation is {space}.")
        return spaces.Box(0, 1, (8 * box.shape[0],), np.uint8)

    def apply(self, observation: Any) -> Any:
        return np.unpackbits(observation)


class RunningNormalize(HistoryStage):
    """Standardises by moving averages of each observation's own mean and deviation.

    The averages survive resets, except seeded ones.
    """

    role: ClassVar[Role | None] = Role.NORMALIZE
    saved: ClassVar[tuple[str, ...] | None] = ("mean", "deviation", "count", "current")
    decay: Annotated[Real, Field(ge=0, lt=1)] = 0.9999

    def setup(self) -> None:
        self.observation_space = spaces.Box(-np.inf, np.inf, _box(self.observation_space).shape)
        self._forget()

    def _forget(self) -> None:
        self.mean = self.deviation = 0.0
        self.count = 0

    def begin(self, observation: Any, seeded: bool) -> None:
        if seeded:
            self._forget()
        self.advance(observation)

    def advance(self, observation: Any) -> None:
        mean, deviation = self._moments(observation)
        self.count += 1
        self.mean = self.mean * self.decay + mean * (1 - self.decay)
        self.deviation = self.deviation * self.decay + deviation * (1 - self.decay)
        weight = 1 - self.decay ** float(self.count)
        self._standardise(observation, self.mean / weight, self.deviation / weight + 1e-8)

    def _moments(self, observation: Any) -> tuple[float, float]:
        """NumPy's mean and std to the bit, without their wrappers, which cost more than sums."""
        values = np.asarray(observation, np.float32)
        mean = np.float32(float(np.add.reduce(values, None)) / values.size)
        squares = np.square(values - mean)
        deviation = np.sqrt(np.float32(float(np.add.reduce(squares, None)) / values.size))
        return mean.item(), deviation.item()

    def _standardise(self, observation: Any, mean: float, deviation: float) -> None:
        self.current = (np.asarray(observation, np.float32) - mean) / deviation

    def observe(self) -> Any:
        return self.current


class RL2Observation(Stage):
    """Appends the last action, reward and `terminated` to the flattened observation.

    They are zero after a reset. A discrete action is one-hot, and a timeout is not terminal.
    """

    saved: ClassVar[tuple[str, ...] | None] = ("appended",)

    def setup(self) -> None:
        if not (is_shareable(self.observation_space) and is_shareable(self.action_space)):
            raise RefusedOptionError("it needs observations and actions that flatten to vectors.")
        self._width = spaces.flatdim(self.action_space) + 2
        length = spaces.flatdim(self.observation_space) + self._width
        self.observation_space = spaces.Box(-np.inf, np.inf, (length,), np.float64)

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.inner.reset(seed, options)
        self.appended = np.zeros(self._width)

    def step(self, action: Any) -> Transition:
        flat_action: Any = spaces.flatten(self.action_space, action)
        reward, terminated, truncated = self.inner.step(action)
        self.appended = np.concatenate([flat_action, [reward, terminated]], dtype=np.float64)
        return reward, terminated, truncated

    def observe(self) -> Any:
        flat: Any = spaces.flatten(self.inner.observation_space, self.inner.observe())
        return np.concatenate([flat, self.appended], dtype=np.float64)
