"""What a simulator and the stages above it have in common."""

import abc
from typing import Any, ClassVar

import gymnasium
import numpy as np

from envloom.core.frames import Frame, copied
from envloom.core.quantities import Quantity, parse_path
from envloom.core.spaces import Space
from envloom.errors import RefusedSnapshotError, UnsupportedError, unknown

Transition = tuple[float, bool, bool]
"""Reward, terminated and truncated."""

ResetOptions = dict[str, Any] | None

NOT_BEGUN = "This environment has not begun. Call reset() first."


class Layer(abc.ABC):
    """Passes actions down and rewards up. Observations are pulled, so unread ones cost nothing."""

    observation_space: Space
    action_space: Space
    indexed = False
    """Whether it shows a tuple of screens of palette indices, in place of their pooled colours."""

    @abc.abstractmethod
    def reset(self, seed: int | None, options: ResetOptions) -> None:
        """Begin an episode. With a seed, nothing that came before may matter."""

    @abc.abstractmethod
    def step(self, action: Any) -> Transition: ...

    @abc.abstractmethod
    def observe(self) -> Any:
        """The current observation, valid until the next step or reset. Do not write to it."""

    def observe_into(self, out: np.ndarray) -> None:
        out[...] = self.observe()

    def keep(self) -> Frame:
        """The current observation, safe to keep past the next step."""
        return Frame(self.observe() if self.indexed else (copied(self.observe()),))

    def info(self) -> dict[str, Any]:
        """The info of the last step or reset. Do not write to it."""
        return {}


class Simulator(Layer):
    """One suite's engine, one frame a step, with no preprocessing."""

    rng: np.random.Generator
    """The generator that stages draw from. A seeded reset replaces it."""

    noop_action: Any = None
    fire_action: Any = None
    after_fire_action: Any = 2
    """What `FireStart` plays next."""
    last_seed = -1
    hidden_score = 0.0
    """Points of the last frame that its reward missed, as where a game's counter rolls over."""
    is_unseen = False
    """Set by stages: the next frame will most likely not be observed, so drawing it can wait."""
    render_mode: str | None = None
    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}

    exposed: ClassVar[tuple[str, ...]] = ()
    """Attributes that users reach through `env.unwrapped`."""

    def lives(self) -> int:
        raise UnsupportedError(f"{type(self).__name__} has no lives.")

    def outcome(self) -> dict[str, Any]:
        """What this suite adds to the outcome of a game that has just ended."""
        return {}

    def reseed(self, seed: int) -> None:
        """Draw other random numbers from here on, in the same state."""
        raise UnsupportedError(f"{type(self).__name__} cannot be reseeded in mid-game.")

    def quantity(self, path: str) -> Quantity:
        """What `randomize` or `set_attr` means by a path such as `model.body_mass[torso]`."""
        names, keys = parse_path(path)
        if names[0] not in self.exposed:
            raise unknown("attribute", names[0], self.exposed)
        return Quantity(self, names, keys)

    def is_quantity(self, name: str) -> bool:
        """Whether `get_attr` and `set_attr` take this name for such a path."""
        return "." in name or "[" in name

    def render(self) -> Any:
        return None

    def save(self) -> Any:
        """The whole state, generators included, as plain data that later steps leave alone."""
        raise RefusedSnapshotError(f"{type(self).__name__} cannot save its state.")

    def load(self, state: Any) -> None:
        """Return to what `save` gave, even before the first reset. Leave `state` as it is."""
        raise RefusedSnapshotError(f"{type(self).__name__} cannot restore a state.")

    def copy_from(self, other: Any) -> bool:
        """Go where another simulator of the same plan is, if that is faster than `load`."""
        return False

    def close(self) -> None:
        pass

    def as_env(self) -> gymnasium.Env[Any, Any]:
        """What lies beneath the stages, as Gymnasium sees it."""
        return SimulatorEnv(self)


class SimulatorEnv(gymnasium.Env[Any, Any]):
    """A bare simulator as a Gymnasium environment: what `env.unwrapped` gives."""

    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator
        self.observation_space = simulator.observation_space
        self.action_space = simulator.action_space
        self.metadata = dict(simulator.metadata)
        self.render_mode = simulator.render_mode

    def __getattr__(self, name: str) -> Any:
        """On demand, since a simulator may have to make it."""
        if name != "simulator" and name in self.simulator.exposed:
            return getattr(self.simulator, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @property
    def _np_random(self) -> np.random.Generator:
        return self.simulator.rng

    @_np_random.setter
    def _np_random(self, generator: Any) -> None:
        self.simulator.rng, self.simulator.last_seed = generator, -1

    @property
    def np_random_seed(self) -> int:
        # Gymnasium's own getter would reseed the generator where no seed is known.
        return self.simulator.last_seed

    def reset(
        self, *, seed: int | None = None, options: ResetOptions = None
    ) -> tuple[Any, dict[str, Any]]:
        self.simulator.reset(seed, options)
        return self.observe(), self.simulator.info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward, terminated, truncated = self.simulator.step(action)
        return self.observe(), reward, terminated, truncated, self.simulator.info()

    def render(self) -> Any:
        return self.simulator.render()

    def close(self) -> None:
        self.simulator.close()

    def observe(self) -> Any:
        return self.simulator.observe()
