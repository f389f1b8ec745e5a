"""An environment's rules as plain Python over arrays, which envloom can also compile."""

import abc
import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import gymnasium
import numpy as np

from envloom.core.frames import copied
from envloom.core.quantities import Quantity, parse_path
from envloom.core.simulator import ResetOptions, Simulator, SimulatorEnv, Transition
from envloom.core.spaces import Space, fits_in_arrays, leaves, stored_as
from envloom.core.spaces import value_of as value_of
from envloom.errors import ConfigError, UnsupportedError, brief, unknown

_Method = TypeVar("_Method", bound=Callable[..., None])
_ALIGNMENT = 8
IS_SINGLE = "is_single"
SUCCESS = "is_success"
"""In an outcome it is a bool, whatever it is in the info."""


def in_python(method: _Method) -> _Method:
    """Marks a method without arguments that compiled code calls as Python, under the GIL."""
    vars(method)["runs"] = "in Python"
    return method


def before_compiled(method: _Method) -> _Method:
    """Marks a method that compiled code passes over, since its caller has called it already."""
    vars(method)["runs"] = "beforehand"
    return method


class Dynamics(abc.ABC):
    """Write `reset`, `step` and `observe` in the part of Python that Numba compiles.

    The state is the attributes that `__init__` sets: numbers, which keep their type, and arrays,
    which are written in place. A read-only array is shared by all environments. `__init__` also
    sets both spaces.
    """

    observation_space: Space
    action_space: Space
    rng: np.random.Generator
    """Draw from this. A seeded reset replaces it."""

    time_limit: int | None = None
    """An episode is truncated after this many steps."""
    lives: int | None = None
    """Keep it up to date for the `life_loss` option."""
    noop_action: Any = None
    info_keys: tuple[str, ...] = ()
    """The attributes that each step reports in its info."""
    reset_info_keys: tuple[str, ...] = ()
    outcome_keys: tuple[str, ...] = ()
    """The attributes that join the outcome of a finished game."""
    single_keys: tuple[str, ...] = ()
    """Keys of a step's info that are given as float32 while the attribute `is_single` is true."""
    borrowed: tuple[str, ...] = ()
    """Arrays that are an engine's own memory. `DynamicsSimulator.own_row` sets each row's."""

    @abc.abstractmethod
    def reset(self) -> None: ...

    @abc.abstractmethod
    def step(self, action: Any) -> Transition:
        """Give the reward, terminated and truncated."""

    @abc.abstractmethod
    def observe(self, out: Any) -> None:
        """Write the observation into `out`: an array, or for a Dict or Tuple one for each part."""

    def render(self) -> np.ndarray | None:
        """An RGB image, for `render_mode="rgb_array"`. It is never compiled."""
        return None

    observation: Any
    """Where `show` writes."""

    def show(self) -> None:
        self.observe(self.observation)

    def attribute_of(self, key: str) -> str:
        """Which attribute holds this key of the info or the outcome."""
        return key

    def lives_left(self) -> int:
        if self.lives is None:
            raise UnsupportedError(f"{type(self).__name__} has no lives.")
        return self.lives


def spans_of(space: Space) -> list[tuple[int, int]]:
    """The first byte and the length of each leaf, where a value of the space is one block."""
    spans, start = [], 0
    for shape, dtype in map(stored_as, leaves(space)):
        spans.append((start, math.prod(shape) * dtype.itemsize))
        start += -(-spans[-1][1] // _ALIGNMENT) * _ALIGNMENT
    return spans


def new_block(space: Space) -> np.ndarray:
    return np.zeros(sum(spans_of(space)[-1]), np.uint8)


def parts_of(space: Space, block: np.ndarray) -> list[np.ndarray]:
    """A view of each leaf. One without axes has the shape (1,), so that it can be written.

    Several blocks may be stacked along leading axes, which each view keeps.
    """
    forms, leading = map(stored_as, leaves(space)), block.shape[:-1]
    return [
        block[..., start : start + length].view(dtype).reshape(leading + (shape or (1,)))
        for (shape, dtype), (start, length) in zip(forms, spans_of(space), strict=True)
    ]


class DynamicsSimulator(Simulator):
    """The Python side of dynamics: seeds, options, infos and saved states.

    Compiled, each environment is a row of memory, and has a shallow copy of this object and of its
    dynamics whose numbers and arrays are that row's.
    """

    compiled_layers: Callable[[], Any] | None = None
    """Of a row's copy: gives its scoreboard, its leading stages, and the top of those."""

    def __init__(self, dynamics: Dynamics, render_mode: str | None = None) -> None:
        name = type(dynamics).__name__
        for space in ("observation_space", "action_space"):
            if not fits_in_arrays(getattr(dynamics, space, None)):  # type: ignore[arg-type]
                raise ConfigError(f"{name}.__init__ should set {space} to a space of arrays.")
        self.dynamics = dynamics
        self.observation_space = dynamics.observation_space
        self.action_space = dynamics.action_space
        self.noop_action = dynamics.noop_action
        self.render_mode = render_mode
        if type(dynamics).render is not Dynamics.render:
            self.metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # type: ignore[misc]
        self.rng = np.random.default_rng()
        self._state_names = [key for key, value in vars(dynamics).items() if _is_state(value)]
        self._is_users = not type(dynamics).__module__.startswith("envloom.")
        self.block = new_block(self.observation_space)
        parts = parts_of(self.observation_space, self.block)
        is_nested = isinstance(
            self.observation_space, gymnasium.spaces.Dict | gymnasium.spaces.Tuple
        )
        dynamics.observation = tuple(parts) if is_nested else parts[0]
        self.time_limit, self.elapsed = dynamics.time_limit or 0, 0

    @property
    def rng(self) -> np.random.Generator:
        return self.dynamics.rng

    @rng.setter
    def rng(self, generator: np.random.Generator) -> None:
        self.dynamics.rng = generator

    def own_row(self, row: int) -> None:
        """Called on each row's copy, to give it whatever the rows must not share."""
        self.rng = np.random.default_rng()

    def release(self) -> None:
        """Called on the template, to free what the rows share."""

    @before_compiled
    def prepare(self, seed: int | None, options: ResetOptions) -> None:
        """What a reset takes from its arguments."""
        if seed is not None:
            self.rng = np.random.default_rng(seed)

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.prepare(seed, options)
        self.dynamics.reset()
        self.elapsed = 0

    def step(self, action: Any) -> Transition:
        reward, terminated, truncated = self.dynamics.step(action)
        self.elapsed += 1
        return (
            float(reward),
            bool(terminated),
            bool(truncated) or 0 < self.time_limit <= self.elapsed,
        )

    def lives(self) -> int:
        return self.dynamics.lives_left()

    def observe(self) -> Any:
        self.dynamics.show()
        parts = self.dynamics.observation
        return value_of(self.observation_space, list(parts) if type(parts) is tuple else [parts])

    def info(self) -> dict[str, Any]:
        dynamics = self.dynamics
        info = self._reported(dynamics.info_keys if self.elapsed else dynamics.reset_info_keys)
        for key in dynamics.single_keys:
            if key in info and getattr(dynamics, IS_SINGLE):
                info[key] = np.float32(info[key])
        return info

    def outcome(self) -> dict[str, Any]:
        outcome = self._reported(self.dynamics.outcome_keys)
        return outcome | {SUCCESS: bool(outcome[SUCCESS])} if SUCCESS in outcome else outcome

    def _reported(self, keys: tuple[str, ...]) -> dict[str, Any]:
        values = {key: getattr(self.dynamics, self.dynamics.attribute_of(key)) for key in keys}
        return {
            key: value
            if type(value) is not np.ndarray
            else value.copy()
            if value.ndim
            else value.item()
            for key, value in values.items()
        }

    def quantity(self, path: str) -> Quantity:
        names, keys = parse_path(path)
        if (name := ".".join(names)) not in self._state_names:
            hint = "Only the numbers and writable arrays that __init__ sets can differ or change."
            raise unknown("attribute", name, self._state_names, hint)
        found = Quantity(self.dynamics, names, keys)
        found.writes_in_place = True
        if np.ndim(found.get()) == 0 and not keys:
            found.set = functools.partial(self.assign, name)  # type: ignore[method-assign]
        return found

    def set_time_limit(self, steps: int) -> None:
        self.time_limit = steps
        if "time_limit" in self._state_names:  # and so in snapshots
            self.dynamics.time_limit = steps

    def is_quantity(self, name: str) -> bool:
        return (self._is_users and name in self._state_names) or super().is_quantity(name)

    def render(self) -> Any:
        return self.dynamics.render() if self.render_mode else None

    def reseed(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def save(self) -> Any:
        state = {name: copied(getattr(self.dynamics, name)) for name in self._state_names}
        return {"dynamics": state, "elapsed": self.elapsed}

    def load(self, state: Any) -> None:
        state, self.elapsed = state["dynamics"], state["elapsed"]
        for name in self._state_names:
            self.assign(name, state[name])

    def assign(self, name: str, value: Any) -> None:
        """Set a part of the state, which keeps its type and shape."""
        if name not in self._state_names:
            raise ConfigError(f"{name} is no number or writable array of the dynamics.")
        current = getattr(self.dynamics, name)
        if isinstance(current, np.random.Generator):
            setattr(self.dynamics, name, copied(value))
            return
        held = np.asarray(current)
        if np.shape(value) != held.shape or not np.can_cast(
            np.asarray(value).dtype, held.dtype, "same_kind"
        ):
            raise ConfigError(
                f"{name} holds {held.dtype} of shape {held.shape}, not {brief(value)}."
            )
        if isinstance(current, np.ndarray):
            current[...] = value
        else:
            setattr(self.dynamics, name, type(current)(value))
        if name == "time_limit":
            self.time_limit = value


class OwnSimulator(DynamicsSimulator):
    """For a user's dynamics, whose attributes are those of `env.unwrapped`."""

    def as_env(self) -> gymnasium.Env[Any, Any]:
        return _OwnEnv(self)


class _OwnEnv(SimulatorEnv):
    simulator: OwnSimulator

    def __getattr__(self, name: str) -> Any:
        if name == "simulator" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.simulator.dynamics, name)

    def __setattr__(self, name: str, value: Any) -> None:
        is_set_up = "render_mode" in vars(self)
        if not is_set_up or hasattr(type(self), name) or not hasattr(self.simulator.dynamics, name):
            super().__setattr__(name, value)
        else:
            self.simulator.assign(name, value)


def _is_state(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.flags.writeable
    return isinstance(value, int | float | np.generic | np.random.Generator)
