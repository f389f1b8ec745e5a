"""Batches as flat lists of arrays, so that rows can be picked and replaced."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from envloom.core.spaces import Space, is_array, join, leaves, split
from envloom.errors import ConfigError, brief


def columns_of(space: Space, batch: Any) -> list[np.ndarray]:
    """Copies. A leaf of no fixed size, such as text, comes as a tuple and becomes objects."""
    return _as_columns(space, split(space, batch))


def views_of(space: Space, batch: Any) -> list[np.ndarray]:
    """The same without copying."""
    return _as_columns(space, split(space, batch), copy=None)


def columns_of_rows(space: Space, rows: Iterable[Any]) -> list[np.ndarray]:
    """The same for single values of the space."""
    return _as_columns(space, zip(*(split(space, row) for row in rows), strict=True))


def batch_of(space: Space, columns: Iterable[np.ndarray]) -> Any:
    pairs = zip(leaves(space), columns, strict=True)
    return join(space, (column if is_array(leaf) else tuple(column) for leaf, column in pairs))


def row_shapes(space: Space) -> list[tuple[int, ...]]:
    return [(leaf.shape or ()) if is_array(leaf) else () for leaf in leaves(space)]


def autoreset_mode_of(envs: object) -> AutoresetMode:
    if not isinstance(envs, VectorEnv):
        raise ConfigError(f"Expected a vector environment, as from make_vec, not {brief(envs)}.")
    return AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))


def _as_columns(space: Space, parts: Iterable[Any], copy: bool | None = True) -> list[np.ndarray]:
    return [
        np.array(part, copy=copy) if is_array(leaf) else np.fromiter(part, object, len(part))
        for leaf, part in zip(leaves(space), parts, strict=True)
    ]
