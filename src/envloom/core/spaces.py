"""Values of nested spaces as flat lists of arrays, and back."""

from collections.abc import Iterator
from typing import Any

from gymnasium import spaces

Space = spaces.Space[Any]
_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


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
