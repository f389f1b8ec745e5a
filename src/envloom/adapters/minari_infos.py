"""Infos as Minari stores them: for each key, an array with a row for the reset and each step."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from envloom.core.infos import free_key, reported_key

Path = tuple[str, ...]

_OUTCOME = {"score": np.float64, "steps": np.int64, "frames": np.int64, "seconds": np.float64}


def episode_infos(columns: Mapping[Path, np.ndarray], length: int) -> dict[str, Any]:
    """An episode has an outcome, of zeros, even where no game ended in it."""
    keys = dict.fromkeys(path[0] for path in columns)
    is_ours = ("outcome", "frames") in columns
    key = reported_key(keys, "outcome") if is_ours else free_key(keys, "outcome")
    blank: dict[Path, np.ndarray] = {
        (key, name): np.zeros(length, dtype) for name, dtype in _OUTCOME.items()
    }
    return _nested({**blank, **{path: _storable(column) for path, column in columns.items()}})


def flat_info(info: Mapping[Any, Any], path: Path = ()) -> dict[Path, np.ndarray]:
    """The columns of a batched info, without their masks."""
    masks = {f"_{key}" for key in info}
    columns: dict[Path, np.ndarray] = {}
    for key, column in info.items():
        if isinstance(column, dict):
            columns |= flat_info(column, (*path, str(key)))
        elif key not in masks and isinstance(column, np.ndarray) and column.ndim:
            columns[(*path, str(key))] = column
    return columns


def _storable(column: np.ndarray) -> np.ndarray:
    """Numbers where they are all of one shape, and otherwise text. A gap is zero, or empty."""
    if column.dtype.kind in "biufc":
        return column
    present = np.array([value is not None for value in column])
    with contextlib.suppress(ValueError, TypeError):
        numbers = np.array(list(column[present]))
        if numbers.dtype.kind in "biufc" and numbers.size:
            filled = np.zeros((len(column), *numbers.shape[1:]), numbers.dtype)
            filled[present] = numbers
            return filled
    return np.array([_text(value) for value in column], object)


def _text(value: Any) -> str:
    # NumPy's own text of an array rounds it, and leaves out the middle of a long one.
    shown = value.tolist() if isinstance(value, np.ndarray) else value
    return "" if shown is None else str(shown).replace("\0", r"\0")


def _nested(columns: Mapping[Path, Any]) -> dict[str, Any]:
    """A slash nests, as it does in HDF5. A key that also has parts keeps its own as `value`."""
    paths = [[part for key in path for part in key.split("/") if part] or ["_"] for path in columns]
    parents = {tuple(path[:at]) for path in paths for at in range(1, len(path))}
    tree: dict[str, Any] = {}
    for path, column in zip(paths, columns.values(), strict=True):
        *keys, last = [*path, "value"] if tuple(path) in parents else path
        level = tree
        for key in keys:
            level = level.setdefault(key, {})
        level[last] = column
    return tree
