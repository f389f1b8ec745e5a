"""Gymnasium's own layers, which are saved attribute by attribute or by a keeper."""

import abc
import copy
import functools
import inspect
from collections.abc import Iterator, Set
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers.utils import RunningMeanStd

from envloom.core.plain_data import ATOMS, is_storable
from envloom.core.wrappers import layers
from envloom.env.pipeline import Pipeline
from envloom.errors import RefusedSnapshotError
from envloom.snapshots.classify import DESCRIBES_LAYER

STOCK_WRAPPERS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
_STOCK_MODULES = ("gymnasium.envs.", "gymnasium_robotics.envs.fetch.", "ale_py.")
_NOT_STATE = DESCRIBES_LAYER - {"spec", "_cached_spec"} | {"env"}


class Keeper(gymnasium.Wrapper[Any, Any, Any, Any], abc.ABC):
    """Lies just above one of Gymnasium's environments that is not plain data, and saves it."""

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        return self.env.spec

    @abc.abstractmethod
    def save(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def load(self, saved: dict[str, Any]) -> None: ...


def chain(env: Any) -> Iterator[Any]:
    """The layers from the outside in, as far as one that saves all beneath it."""
    for layer in layers(env):
        yield layer
        if isinstance(layer, Pipeline | Keeper):
            return


def is_stock(layer: Any) -> bool:
    """Whether it is Gymnasium's own, and no user has replaced a method of it."""
    methods = (value for name, value in vars(layer).items() if hasattr(type(layer), name))
    is_as_made = type(layer).__module__.startswith(_STOCK_MODULES) and not any(
        map(callable, methods)
    )
    return is_as_made or type(layer) in STOCK_WRAPPERS


def saves_itself(layer: Any) -> bool:
    return all(hasattr(type(layer), name) for name in ("snapshot_state", "restore_state"))


def needs_keeper(layer: Any) -> bool:
    return is_stock(layer) and not all(map(is_storable, _attributes(layer).values()))


def save_attributes(layer: Any, apart_from: Set[str] = frozenset()) -> dict[str, Any]:
    attributes = {key: value for key, value in _attributes(layer).items() if key not in apart_from}
    if not is_storable(attributes.get("_previous_data")):  # only compared, for a warning
        attributes["_previous_data"] = None, {}
    for name, value in _mutable(attributes).items():
        if not is_storable(value):
            hint = " Use atari/GAME, whose snapshots are exact." if name == "ale" else ""
            raise RefusedSnapshotError(
                f"{type(layer).__name__} cannot be saved: its attribute {name!r} holds a "
                f"{type(value).__name__}, which is not plain data.{hint}"
            )
    return _copied(attributes)


def load_attributes(layer: Any, saved: dict[str, Any], built_with: Set[str]) -> None:
    attributes = vars(layer)
    # Those it was built with stay, so that a file outlives a release that adds an attribute.
    for name in _attributes(layer).keys() - saved.keys() - built_with:
        del attributes[name]
    replaced = dict(saved)
    for name, value in _mutable(saved).items():
        current: Any = attributes.get(name)
        are_generators = type(current) is type(value) is np.random.Generator
        if isinstance(current, RunningMeanStd):
            vars(current).update(copy.deepcopy(replaced.pop(name)))
        elif are_generators and type(current.bit_generator) is type(value.bit_generator):
            # In place, since the environment may have shared its generator.
            current.bit_generator.state = replaced.pop(name).bit_generator.state
    attributes.update(_copied(replaced))


def _mutable(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if type(value) not in ATOMS}


def _copied(attributes: dict[str, Any]) -> dict[str, Any]:
    mutable = _mutable(attributes)
    return attributes | copy.deepcopy(mutable) if mutable else attributes


def _attributes(layer: Any) -> dict[str, Any]:
    found = vars(layer).items()
    return {
        name: value
        for name, value in found
        if name not in _NOT_STATE and (type(value) in ATOMS or not _is_fixture(value))
    }


def _is_fixture(value: Any) -> bool:
    """Whether this is part of how the layer is built or drawn, which steps do not change."""
    if isinstance(value, list | tuple) and value:
        return all(map(_is_fixture, value))
    if isinstance(value, gymnasium.Space | EnvSpec | type | np.dtype | functools.partial):
        return True
    return inspect.isroutine(value) or type(value).__module__.startswith("pygame")
