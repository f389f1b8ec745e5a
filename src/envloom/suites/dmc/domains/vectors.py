"""Short vectors as tuples, which need no memory, and the writing of observations."""

import math
from typing import Any

import numpy as np

from envloom.kernels.numpy_loops import dot

X, Y, Z = range(3)
XX, XZ, ZX, ZY, ZZ = 0, 2, 6, 7, 8
"""Entries of a flattened rotation matrix."""
Vector = tuple[float, ...]


def minus(left: np.ndarray, right: np.ndarray) -> Vector:
    return left[X] - right[X], left[Y] - right[Y], left[Z] - right[Z]


def norm(vector: Any) -> float:
    return math.sqrt(dot(vector, vector))


def distance(left: np.ndarray, right: np.ndarray) -> float:
    return norm(minus(left, right))


def put(out: np.ndarray, values: Any) -> np.ndarray:
    """Write the values at the start of `out`, and give the rest of it."""
    for at in range(len(values)):
        out[at] = values[at]
    return out[len(values) :]


def pick(out: np.ndarray, values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Like `put`, for `values[places]`."""
    for at in range(len(places)):
        out[at] = values[places[at]]
    return out[len(places) :]
