"""The episodes under way in a vector: a step is one assignment for each column."""

from collections.abc import Hashable, Mapping
from typing import Generic, TypeVar

import numpy as np

_Key = TypeVar("_Key", bound=Hashable)
_BLOCK_LENGTH = 128


class EpisodeTable(Generic[_Key]):
    """Columns may come and go, and change their type or shape."""

    def __init__(self, num_envs: int) -> None:
        self._blocks: dict[_Key, np.ndarray] = {}
        """The latest rows of each column, indexed by environment and then by row."""
        self._lengths = np.zeros(num_envs, np.intp)
        self._earlier: list[list[tuple[int, dict[_Key, np.ndarray]]]] = [[] for _ in self._lengths]

    def append(self, envs: np.ndarray, columns: Mapping[_Key, np.ndarray]) -> None:
        """One more row for each of `envs`."""
        for key, column in columns.items():
            block = self._blocks.get(key)
            if block is None or not _fits(column, block):
                self._renew(key, column)
        places = self._lengths[envs]
        for key, block in self._blocks.items():
            block[envs, places] = columns[key] if key in columns else _gap(block)
        self._lengths[envs] = places + 1
        self._set_aside(envs[places == _BLOCK_LENGTH - 1])

    def take(self, env: int) -> dict[_Key, list[np.ndarray]]:
        """An environment's columns, each in parts of one type. They last until the next row."""
        length = int(self._lengths[env])
        parts, self._earlier[env], self._lengths[env] = self._earlier[env], [], 0
        latest = {key: block[env, :length] for key, block in self._blocks.items()}
        if not parts:
            return {key: [column] for key, column in latest.items()} if length else {}
        parts += [(length, latest)] if length else []
        return {
            key: _alike([part.get(key, rows) for rows, part in parts], block)
            for key, block in self._blocks.items()
        }

    def _renew(self, key: _Key, column: np.ndarray) -> None:
        shape, dtype = column.shape[1:], column.dtype
        if (block := self._blocks.get(key)) is not None:
            self._set_aside(np.flatnonzero(self._lengths))
            if block.shape[2:] == shape and _is_numeric(block) and _is_numeric(column):
                dtype = np.result_type(block, dtype)
        shape = (len(self._lengths), _BLOCK_LENGTH, *shape)
        self._blocks[key] = np.empty(shape, dtype) if dtype.hasobject else np.zeros(shape, dtype)

    def _set_aside(self, envs: np.ndarray) -> None:
        for env in envs.tolist():
            length, self._lengths[env] = int(self._lengths[env]), 0
            rows = {key: block[env, :length].copy() for key, block in self._blocks.items()}
            self._earlier[env].append((length, rows))


def _is_numeric(array: np.ndarray) -> bool:
    return array.dtype.kind in "biufc"


def _fits(column: np.ndarray, block: np.ndarray) -> bool:
    return column.shape[1:] == block.shape[2:] and (
        column.dtype == block.dtype
        or (_is_numeric(column) and _is_numeric(block) and np.can_cast(column.dtype, block.dtype))
    )


def _gap(block: np.ndarray) -> object:
    return None if block.dtype.hasobject else np.zeros((), block.dtype)


def _alike(parts: list[np.ndarray | int], block: np.ndarray) -> list[np.ndarray]:
    """A number stands for that many rows from before the column's first."""
    arrays = [
        np.full((part, *block.shape[2:]), _gap(block), block.dtype)
        if isinstance(part, int)
        else part
        for part in parts
    ]
    if all(_fits(array, block) for array in arrays):
        return [array.astype(block.dtype, copy=False) for array in arrays]
    return [np.fromiter(array, object, len(array)) for array in arrays]
