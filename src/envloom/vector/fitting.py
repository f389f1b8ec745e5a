"""Holds environments to their spaces: the same in all of them, and observations that fit.

NumPy would broadcast a wrong shape, wrap 300 round to 44 and cut 0.7 down to 0, all silently.
"""

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_differing_spaces, batch_space

from envloom.core.spaces import ShortText, Space, is_array
from envloom.errors import ConfigError, brief
from envloom.vector.buffers import ShardSpec, StepBuffers

OBSERVATIONS, ACTIONS = range(2)


class MisfitError(ConfigError):
    """One environment broke its own spaces. The engine puts its index before the message."""


def alike(one: Space, other: Space) -> bool:
    """Whether the spaces differ in nothing but the bounds of their Boxes."""
    if isinstance(one, spaces.Box) and isinstance(other, spaces.Box):
        return (one.shape, one.dtype) == (other.shape, other.dtype)
    if isinstance(one, spaces.Dict) and isinstance(other, spaces.Dict):
        return one.keys() == other.keys() and all(alike(one[key], other[key]) for key in one)
    if isinstance(one, spaces.Tuple) and isinstance(other, spaces.Tuple):
        return len(one) == len(other) and all(map(alike, one, other))
    return one is other or one == other


def joined_spec(parts: Iterable[tuple[ShardSpec, int]]) -> ShardSpec:
    """The spec of consecutive runs of rows, each given with its length."""
    whole, first = None, 0
    other_bounds: dict[int, tuple[Space, Space]] = {}
    for spec, size in parts:
        whole = whole or spec
        require_alike(whole, spec)
        if spec != whole:
            own = spec.observation_space, spec.action_space
            other_bounds |= dict.fromkeys(range(first, first + size), own)
        other_bounds |= {first + row: own for row, own in spec.other_bounds.items()}
        first += size
    assert whole is not None
    return dataclasses.replace(whole, other_bounds=other_bounds)


def require_alike(first: ShardSpec, other: ShardSpec) -> None:
    if first.reward_shape != other.reward_shape:
        raise ConfigError(
            "The environments of a vector must agree on their agents and team_reward."
        )
    pairs = (
        (first.observation_space, other.observation_space),
        (first.action_space, other.action_space),
    )
    if not all(alike(*pair) for pair in pairs):
        raise ConfigError(
            "The environments of a vector must have the same spaces, but for the bounds of Boxes. "
            f"One has observations {first.observation_space} and actions {first.action_space}; "
            f"another has {other.observation_space} and {other.action_space}. pad=True pads flat "
            "Boxes of different sizes. Under full_action_space=True every Atari game has 18 "
            "actions except Skiing, which has 9 and needs a vector of its own."
        )


def batched_space(spec: ShardSpec, size: int, which: int) -> Space:
    """The vector's space of OBSERVATIONS or ACTIONS, with each row's own bounds."""
    usual = (spec.observation_space, spec.action_space)[which]
    others = {row: own[which] for row, own in spec.other_bounds.items()}
    if all(space == usual for space in others.values()):
        return batch_space(usual, size)
    return batch_differing_spaces([others.get(row, usual) for row in range(size)])


def observation_writer(buffers: StepBuffers, row: int) -> Callable[[Any], None]:
    """A function that checks an observation and writes it to this row."""
    space, columns = buffers.spec.observation_space, buffers.observations
    if buffers.loose:
        return lambda observation: columns[0].__setitem__(row, fitted(space, observation))
    return _writer(space, iter([column[row, ...] for column in columns]), "")


def _writer(space: Any, targets: Any, key: str) -> Callable[[Any], None]:
    if isinstance(space, ShortText):
        return functools.partial(_write_text, space, next(targets).data, key)
    if not is_array(space):
        writers = [_writer(part, targets, f"{key}[{name!r}]") for name, part in _parts(space)]

        def write_parts(value: Any) -> None:
            for write, part in zip(writers, _values(space, value, key), strict=True):
                write(part)

        return write_parts
    target = next(targets)
    dtype, shape, ndarray = target.dtype, target.shape, np.ndarray

    def write(value: Any) -> None:
        if type(value) is ndarray and value.dtype == dtype and value.shape == shape:
            target[...] = value
        else:
            target[...] = _fitted_array(space, value, key)

    return write


def _write_text(space: ShortText, target: memoryview, key: str, value: Any) -> None:
    if not isinstance(value, str) or len(text := value.encode()) > len(target):
        raise _misfit(space, key, brief(value))
    target[:] = text.ljust(len(target), b"\0")


def fitted(space: Any, value: Any, key: str = "") -> Any:
    """A copy of the observation, whose arrays have the dtypes of their spaces."""
    if is_array(space):
        return _fitted_array(space, value, key)[()]
    if isinstance(space, spaces.Dict | spaces.Tuple):
        pairs = zip(_parts(space), _values(space, value, key), strict=True)
        parts = {name: fitted(part, item, f"{key}[{name!r}]") for (name, part), item in pairs}
        return parts if isinstance(space, spaces.Dict) else tuple(parts.values())
    wrong_text = isinstance(space, spaces.Text) and not isinstance(value, str)
    known = (spaces.Sequence, spaces.Graph, spaces.OneOf)
    if wrong_text or (value is None and isinstance(space, known)):
        raise _misfit(space, key, brief(value))
    return copy.deepcopy(value)


def _parts(space: Any) -> Iterable[tuple[Any, Space]]:
    return space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)


def _values(space: Any, value: Any, key: str) -> Any:
    if isinstance(space, spaces.Tuple):
        has_parts = isinstance(value, tuple | list) or getattr(value, "ndim", 0) > 0
        if not has_parts or len(value) != len(space.spaces):
            raise _misfit(space, key, brief(value))
        return value
    try:
        return [value[name] for name in space.spaces]
    except (LookupError, TypeError):
        if isinstance(value, Mapping):
            name = next(name for name in space.spaces if name not in value)
            raise _misfit(space[name], f"{key}[{name!r}]", "missing") from None
        raise _misfit(space, key, brief(value)) from None


def _fitted_array(space: Any, value: Any, key: str) -> np.ndarray:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        raise _misfit(space, key, brief(value)) from None
    if array.dtype.kind == "O" and array.shape == space.shape:
        array = np.array(array.tolist())
    if array.dtype.kind not in "biuf":
        raise _misfit(space, key, brief(value))
    if array.shape != space.shape:
        raise _misfit(space, key, f"{array.dtype} with shape {array.shape}")
    if array.dtype == space.dtype:
        return array.copy()
    try:
        with np.errstate(over="raise", invalid="raise"):
            cast: np.ndarray = array.astype(space.dtype)
        # Rounding to the declared float is no loss: the space asks for it.
        if space.dtype.kind == "f" or np.array_equal(cast, array):
            return cast
    except FloatingPointError:
        pass
    raise _misfit(space, key, f"{brief(array.tolist())}, which {space.dtype} cannot hold")


def odd_reward(reward: Any) -> MisfitError:
    return MisfitError(
        f"gave the reward {brief(reward)}, and a vector holds one number for each environment. "
        "Add a wrapper that sums it."
    )


def _misfit(space: Space, key: str, found: str) -> MisfitError:
    return MisfitError(
        f"declares {space}, but its observation{key} is {found}. "
        "Correct the observation or its observation_space."
    )
