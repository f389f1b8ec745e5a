"""Values of nested spaces as flat lists of arrays, and back."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

Space = spaces.Space[Any]
_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class ShortText(spaces.Text):
    """Text that lies in arrays as `max_length` bytes of UTF-8, padded with zeros."""


def stored_as(leaf: Space) -> tuple[tuple[int, ...], Any]:
    """The shape and dtype of the array that holds a value of an array space or a `ShortText`."""
    if isinstance(leaf, ShortText):
        return (leaf.max_length,), np.dtype(np.uint8)
    return leaf.shape or (), np.dtype(leaf.dtype)


def text_in(stored: np.ndarray) -> str:
    return stored.tobytes().rstrip(b"\0").decode()


def leaves(space: Space) -> list[Space]:
    if isinstance(space, spaces.Dict):
        return [leaf for part in space.values() for leaf in leaves(part)]
    if isinstance(space, spaces.Tuple):
        return [leaf for part in space for leaf in leaves(part)]
    return [space]


def is_array(space: Space) -> bool:
    return isinstance(space, _ARRAY_SPACES)


def is_text(space: Space) -> bool:
    return space.dtype is not None and space.dtype.kind == "U"


def is_shareable(space: Space) -> bool:
    """Whether every value of the space takes the same number of bytes."""
    return all(is_array(leaf) for leaf in leaves(space))


def fits_in_arrays(space: Space) -> bool:
    return all(is_array(leaf) or isinstance(leaf, ShortText) for leaf in leaves(space))


def value_of(space: Space, parts: Iterable[np.ndarray]) -> Any:
    """What these stored arrays hold, one for each leaf. A number may have an axis of one."""
    values = (
        text_in(part) if isinstance(leaf, ShortText) else part if leaf.shape else part.flat[0]
        for leaf, part in zip(leaves(space), parts, strict=True)
    )
    return join(space, values)


def split(space: Space, value: Any) -> list[Any]:
    """The parts of `value`, in the order of `leaves(space)`."""
    if isinstance(space, spaces.Dict):
        return [leaf for key, part in space.items() for leaf in split(part, value[key])]
    if isinstance(space, spaces.Tuple):
        return [leaf for part, item in zip(space, value, strict=True) for leaf in split(part, item)]
    return [value]


def join(space: Space, parts: Iterator[Any]) -> Any:
    """The inverse of `split`."""
    if isinstance(space, spaces.Dict):
        return {key: join(part, parts) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(join(part, parts) for part in space)
    return next(parts)
