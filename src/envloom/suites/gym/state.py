"""Snapshots of Gymnasium's own environments, and the log from which an engine is replayed.

A layer whose attributes are all plain data is saved attribute by attribute. An innermost
environment that holds other objects gets a keeper, which by default logs its episode.
"""

import abc
import copy
import functools
import hashlib
import inspect
from collections.abc import Callable, Iterator, Set
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.wrappers.utils import RunningMeanStd

from envloom.core.plain_data import is_storable
from envloom.core.simulator import ResetOptions
from envloom.core.spaces import is_shareable, split
from envloom.env.pipeline import Pipeline
from envloom.errors import RefusedSnapshotError, SnapshotError

MOST_REPLAYED_STEPS = 1_000_000
_NOT_STATE = {"env", "metadata", "_metadata", "render_mode", "_saved_kwargs"}
_NOT_STATE |= {"_ezpickle_args", "_ezpickle_kwargs"}


class Keeper(gymnasium.Wrapper[Any, Any, Any, Any], abc.ABC):
    """Lies just above an innermost environment that is not plain data, and saves it."""

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        return self.env.spec

    @abc.abstractmethod
    def save(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def load(self, saved: dict[str, Any]) -> None: ...


class EpisodeLog(Keeper):
    """Notes what the innermost environment was given since its last reset."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self._start: dict[str, Any] = {}
        self._actions: list[Any] = []
        self._draws: dict[int, Any] = {}
        """The generator before each step ahead of which a stage or wrapper drew from it."""
        self._generator_left: Any = None
        self._latest: Any = None
        self._score = 0.0
        self.is_active = True
        """False once it is known that the environment can be saved without a replay."""
        self.before_reset: Callable[[], None] | None = None

    def reset(self, *, seed: int | None = None, options: ResetOptions = None) -> Any:
        if self.is_active and self.before_reset is not None:
            self.before_reset()
        if not self.is_active:
            return self.env.reset(seed=seed, options=options)
        generator = None if seed is not None else self._generator()
        self._start = {"seed": seed, "options": copy.deepcopy(options), "generator": generator}
        self._actions, self._draws, self._score = [], {}, 0.0
        self._latest = self.env.reset(seed=seed, options=options)
        self._generator_left = self._generator()
        return self._latest

    def step(self, action: Any) -> Any:
        if not self.is_active:
            return self.env.step(action)
        if len(self._actions) <= MOST_REPLAYED_STEPS:
            if _differ(generator := self._generator(), self._generator_left):
                self._draws[len(self._actions)] = generator
            is_array = type(action) is np.ndarray
            self._actions.append(action.copy() if is_array else copy.deepcopy(action))
        self._latest = self.env.step(action)
        self._generator_left = self._generator()
        self._score += _total(self._latest[1])
        return self._latest

    @property
    def has_ended(self) -> bool:
        return bool(self._actions and (self._latest[2] or self._latest[3]))

    def save(self) -> dict[str, Any]:
        if len(self._actions) > MOST_REPLAYED_STEPS:
            raise RefusedSnapshotError(
                f"{self.env} is restored by replaying its episode, and this one is past the limit "
                f"of {MOST_REPLAYED_STEPS:,} steps."
            )
        return {
            "start": copy.deepcopy(self._start),
            "actions": list(self._actions),
            "draws": dict(self._draws),
            "generator": self._generator(),
            "digest": self._digest(),
        }

    def load(self, saved: dict[str, Any]) -> None:
        start = saved["start"]
        if start["generator"] is not None:
            self._set_generator(start["generator"])
        self.reset(seed=start["seed"], options=copy.deepcopy(start["options"]))
        for at, action in enumerate(saved["actions"]):
            if at in saved["draws"]:
                self._set_generator(saved["draws"][at])
            self.step(copy.deepcopy(action))
        if self._digest() != saved["digest"]:
            raise SnapshotError(
                f"Replaying the episode of {self.env} ended in another state. It depends on more "
                "than its generator and actions, or on another build of its simulator."
            )
        self._set_generator(saved["generator"])

    def _generator(self) -> Any:
        generator: Any = self.env.np_random
        if isinstance(generator, np.random.RandomState):
            return generator.get_state(legacy=False)
        return generator.bit_generator.state

    def _set_generator(self, state: Any) -> None:
        generator: Any = self.env.np_random
        if isinstance(generator, np.random.RandomState):
            generator.set_state(state)
        else:
            generator.bit_generator.state = state

    def _digest(self) -> str:
        digest = hashlib.sha256(repr(self._score).encode())
        for part in split(self.observation_space, self._latest[0]):
            digest.update(np.asarray(part).tobytes())
        return digest.hexdigest()


def _total(reward: Any) -> float:
    """A wrapper further out may be what turns several rewards into one."""
    return float(reward) if isinstance(reward, float | int) else float(np.sum(reward))


def _differ(state: Any, other: Any) -> bool:
    try:
        return bool(state != other)
    except ValueError:  # some generators' states hold arrays
        return not data_equivalence(state, other, exact=True)


def innermost(env: gymnasium.Env[Any, Any]) -> Any:
    """The unwrapped environment, unless a pipeline or a keeper looks after that already."""
    return list(chain(env))[-1]


def with_keeper(env: gymnasium.Env[Any, Any], keeper: type[Keeper]) -> gymnasium.Env[Any, Any]:
    """`env`, with a keeper just above its innermost environment if that one needs it."""
    *wrappers, base = chain(env)
    # ALE's sticky actions draw from a generator that no reset or attribute reaches.
    replayable = is_shareable(base.observation_space) and not hasattr(base, "ale")
    if isinstance(base, Pipeline | Keeper) or saves_itself(base) or not replayable:
        return env
    if all(map(is_storable, _attributes(base).values())):
        return env
    if not wrappers:
        return keeper(base)
    wrappers[-1].env = keeper(base)
    return env


def saves_itself(layer: Any) -> bool:
    return all(hasattr(type(layer), name) for name in ("snapshot_state", "restore_state"))


def attribute_names(env: gymnasium.Env[Any, Any]) -> set[str]:
    return {name for layer in chain(env) for name in vars(layer)}


def load_attributes(layer: Any, saved: dict[str, Any], built_with: set[str]) -> None:
    attributes = vars(layer)
    # Those it was built with stay, so that a file outlives a release that adds an attribute.
    for name in _attributes(layer).keys() - saved.keys() - built_with:
        del attributes[name]
    for name, value in copy.deepcopy(saved).items():
        current: Any = attributes.get(name)
        if isinstance(current, RunningMeanStd):
            vars(current).update(value)
        elif _is_same_generator(current, value):
            # In place, since the environment may have shared its generator.
            current.bit_generator.state = value.bit_generator.state
        else:
            attributes[name] = value


def _is_same_generator(current: Any, value: Any) -> bool:
    both = isinstance(current, np.random.Generator) and isinstance(value, np.random.Generator)
    return both and type(current.bit_generator) is type(value.bit_generator)


def chain(env: Any) -> Iterator[Any]:
    """The layers from the outside in, as far as one that saves all beneath it."""
    yield env
    if isinstance(env, gymnasium.Wrapper) and not isinstance(env, Pipeline | Keeper):
        yield from chain(env.env)


def save_attributes(layer: Any, apart_from: Set[str] = frozenset()) -> dict[str, Any]:
    attributes = {key: value for key, value in _attributes(layer).items() if key not in apart_from}
    for name, value in attributes.items():
        if not is_storable(value):
            hint = " Use atari/GAME, whose snapshots are exact." if name == "ale" else ""
            raise RefusedSnapshotError(
                f"{type(layer).__name__} cannot be saved: its attribute {name!r} holds a "
                f"{type(value).__name__}, which is not plain data.{hint}"
            )
    return copy.deepcopy(attributes)


def _attributes(layer: Any) -> dict[str, Any]:
    return {
        name: vars(value) if isinstance(value, RunningMeanStd) else value
        for name, value in vars(layer).items()
        if name not in _NOT_STATE and not _is_fixture(value)
    }


def _is_fixture(value: Any) -> bool:
    """Whether this is part of how the layer is built or drawn, which steps do not change."""
    if isinstance(value, list | tuple) and value:
        return all(map(_is_fixture, value))
    if isinstance(value, gymnasium.Space | EnvSpec | type | np.dtype | functools.partial):
        return True
    return inspect.isroutine(value) or type(value).__module__.startswith("pygame")
