"""One space for agents whose spaces differ, and their values in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from envloom.core.spaces import Space, join, leaves, split
from envloom.errors import RefusedOptionError


def common_space(each: Sequence[Any]) -> Space:
    """The least space that holds every one of these, padded with zeros at the end of each axis."""
    first: Any = each[0]
    if all(space == first for space in each):
        return first  # type: ignore[no-any-return]
    if all(isinstance(space, spaces.Dict) and space.keys() == first.keys() for space in each):
        return spaces.Dict([(key, common_space([one[key] for one in each])) for key in first])
    if all(isinstance(space, spaces.Tuple) and len(space) == len(first) for space in each):
        return spaces.Tuple(map(common_space, zip(*each, strict=True)))
    if all(isinstance(space, spaces.Discrete) and space.start == first.start for space in each):
        return max(each, key=lambda space: space.n)  # type: ignore[no-any-return]
    if all(isinstance(one, spaces.Box) and len(one.shape) == len(first.shape) for one in each):
        shape = tuple(np.max([space.shape for space in each], axis=0).tolist())
        dtype: Any = np.result_type(*(space.dtype for space in each))
        low = np.min([_filled(space.low, shape, dtype) for space in each], axis=0)
        high = np.max([_filled(space.high, shape, dtype) for space in each], axis=0)
        return spaces.Box(low, high, shape, dtype)
    other = next(space for space in each if space != first)
    raise RefusedOptionError(
        f"pad=True cannot give agents with {first} and {other} one space. It pads Boxes with the "
        "same number of axes, and Discrete spaces with the same start."
    )


def own_numbers(each: Sequence[Space]) -> np.ndarray | None:
    """By agent, which numbers of a Box, or which choices of a Discrete, are not padding."""
    common: Any = common_space(each)
    sized: Sequence[Any] = each
    if isinstance(common, spaces.Discrete):
        return np.array([np.arange(common.n) < space.n for space in sized])
    if isinstance(common, spaces.Box):
        return np.array([_filled(np.ones(one.shape), common.shape, bool) for one in sized])
    return None


def padded(common: Space, value: Any) -> Any:
    pairs = zip(leaves(common), split(common, value), strict=True)
    return join(common, (_filled(part, leaf.shape or (), leaf.dtype) for leaf, part in pairs))


def unpadded(own: Space, action: Any) -> Any:
    return join(own, map(_own_part, leaves(own), split(own, action)))


def _own_part(space: Any, action: Any) -> Any:
    if isinstance(space, spaces.Discrete):
        return action if action < space.start + space.n else space.start
    part = action[tuple(map(slice, space.shape))]
    return part if space.dtype.kind == "f" else part.astype(space.dtype)


def _filled(value: np.ndarray, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    whole = np.zeros(shape, dtype)
    whole[tuple(map(slice, value.shape))] = value
    return whole
