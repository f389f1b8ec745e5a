"""Gives a task the spaces of a batch that it shares with larger ones."""

from typing import Any, ClassVar, Literal

import numpy as np
from gymnasium import spaces

from envloom.core.simulator import Transition
from envloom.core.spaces import Space
from envloom.core.stage import Filter, Stage
from envloom.errors import RefusedOptionError
from envloom.support.values import Count


def flat_size(kind: str, space: Space) -> int:
    if not (isinstance(space, spaces.Box) and len(space.shape) == 1):
        raise RefusedOptionError(f"padding needs a flat Box {kind}, and this one is {space}.")
    return space.shape[0]


class Pad(Filter):
    """Pads a flat observation with zeros, and gives the task the first numbers of the action.

    Without `action_size` the actions stay as they are. `make_vec`'s `pad` finds the sizes.
    """

    exposed: ClassVar[tuple[str, ...]] = ("observation_mask", "action_mask")
    size: Count
    action_size: Count | None = None
    dtype: Literal["float32", "float64"] = "float32"

    def setup(self) -> None:
        actions: Any = self.action_space
        self.observation_mask = _mask("observation", self.observation_space, self.size)
        dtype: Any = self.dtype
        self.observation_space = spaces.Box(-np.inf, np.inf, (self.size,), dtype)
        self.action_mask = np.ones(actions.shape or 1, bool)
        if self.action_size is not None:
            self.action_mask = _mask("action", actions, self.action_size)
            if actions.dtype.kind != "f":
                raise RefusedOptionError(f"padding needs continuous actions, not {actions}.")
            low, high = np.full((2, self.action_size), [[-1], [1]], np.float32)
            low[self.action_mask], high[self.action_mask] = actions.low, actions.high
            self.action_space = spaces.Box(low, high)

    def step(self, action: Any) -> Transition:
        return self.inner.step(action[self.action_mask] if self.action_size else action)

    def apply(self, observation: Any) -> Any:
        padded = np.zeros(self.size, self.dtype)
        padded[: len(observation)] = observation
        return padded


class PadAgents(Stage):
    """Gives agents whose spaces differ the largest of them, beneath all other stages."""

    def setup(self) -> None:
        raise RefusedOptionError("PadAgents needs an environment with several agents.")


def _mask(kind: str, space: Space, size: int) -> np.ndarray:
    own = flat_size(kind, space)
    if own > size:
        raise RefusedOptionError(f"the {kind} has {own} numbers, which is more than {size}.")
    return np.arange(size) < own
