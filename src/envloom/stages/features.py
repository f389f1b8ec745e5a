"""Features of each transition, for rewards that are linear in them."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from envloom.core.frames import copied
from envloom.core.model import ModelEnv
from envloom.core.simulator import ResetOptions, Transition
from envloom.core.stage import Stage
from envloom.errors import ConfigError, brief
from envloom.support.values import Count


class _TransitionStage(Stage):
    """A stage that sees (observation, action, next observation), and adds to the step's info."""

    saved: ClassVar[tuple[str, ...] | None] = ("_before", "_added")

    def setup(self) -> None:
        self._before: Any = None
        self._added: dict[str, Any] = {}

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.inner.reset(seed, options)
        self._before, self._added = copied(self.inner.observe()), {}

    def _advance(self, action: Any) -> tuple[Transition, tuple[Any, Any, Any]]:
        transition = self.inner.step(action)
        before, self._before = self._before, copied(self.inner.observe())
        return transition, (before, action, self._before)

    def _model_beneath(self) -> ModelEnv | None:
        """The model, if this stage sees that model's own observations and actions."""
        model = self.simulator.as_env().unwrapped
        # Calls skip the stages that do not override them.
        is_unfiltered = self.inner.observe == self.board.observe
        if not (isinstance(model, ModelEnv) and is_unfiltered):
            return None
        theirs = model.observation_space, model.action_space
        return model if (self.observation_space, self.action_space) == theirs else None


class Features(_TransitionStage):
    """Adds `features` to the info of each step.

    They are the `size` numbers of `function(observation, action, next_observation)`. Without a
    function they are the maze's own, or the one-hot next observation where that is discrete.
    """

    exposed: ClassVar[tuple[str, ...]] = ("features_of",)
    function: Callable[..., Any] | dict[str, str] | None = None
    """A dict is what a saved plan leaves of a function; resolving refuses it with advice."""
    size: Count | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.function is not None and self.size is None:
            raise ConfigError("Features needs size=, the count of numbers that function gives.")

    def setup(self) -> None:
        super().setup()
        self._compute: Any
        model: Any = self._model_beneath()
        if self.function is not None:
            require_arguments(self.function, 3)
            self._compute, self.count = self.function, self.size or 0
        elif hasattr(model, "num_features"):
            self._compute, self.count = model.features, model.num_features
        elif isinstance(self.observation_space, spaces.Discrete):
            self._compute, self.count = self._one_hot, int(self.observation_space.n)
        else:
            raise ConfigError(
                f"There are no built-in features for {self.observation_space}. Give a function, "
                "or list this stage before those that change a maze or a discrete observation."
            )
        if self.size not in (None, self.count):
            raise ConfigError(f"The built-in features are {self.count} numbers. Leave size out.")

    def features_of(self, observation: Any, action: Any, next_observation: Any) -> np.ndarray:
        given = self._compute(observation, action, next_observation)
        features = finite_array("The features", given)
        if features.shape != (self.count,):
            raise ConfigError(
                f"The features have shape {features.shape}; size={self.count} needs "
                f"{(self.count,)}."
            )
        return features

    def step(self, action: Any) -> Transition:
        transition, seen = self._advance(action)
        self._added = {"features": self.features_of(*seen)}
        return transition

    def info(self) -> dict[str, Any]:
        return {**self.inner.info(), **self._added}

    def _one_hot(self, observation: Any, action: Any, next_observation: Any) -> np.ndarray:
        features = np.zeros(self.count)
        features[discrete_index(self.observation_space, next_observation)] = 1
        return features


def discrete_index(space: Any, value: Any) -> int:
    index = int(value) - int(space.start)
    if not 0 <= index < space.n:
        raise ConfigError(f"{brief(value)} is not in {space}.")
    return index


def require_arguments(function: Any, count: int) -> None:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError as error:
        raise ConfigError(f"The function is called with {count} arguments: {error}.") from None
    except ValueError:
        pass  # some built-in functions have no signature


def finite_array(what: str, given: Any) -> np.ndarray:
    """A float64 copy of `given`."""
    try:
        array = np.array(given, np.float64)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if not np.isfinite(array).all():
        raise ConfigError(f"{what} should be finite numbers, not {brief(given)}.")
    return array
