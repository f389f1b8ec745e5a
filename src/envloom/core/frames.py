"""Observations that are kept past the next step."""

import copy
import functools
from typing import Any

import numpy as np


class Frame(tuple[np.ndarray, ...]):
    """Images that are shown as their maximum, and never written. `a | b` pools two frames.

    In compiled code it is a number, with a bit for each of the row's kept images.
    """

    def __or__(self, other: "Frame") -> "Frame":
        return Frame((*self, *other))

    def pooled(self, space: Any) -> Any:
        return functools.reduce(np.maximum, self) if self else np.zeros(space.shape, space.dtype)


NO_FRAME = Frame()
"""It is false, and shown as black."""


def copied(value: Any) -> Any:
    """A deep copy, without its bookkeeping for the numbers and arrays that most stages hold."""
    kind = type(value)
    if kind is np.ndarray and not value.dtype.hasobject:
        return value.copy("K")
    if kind is tuple:
        return tuple(map(copied, value))
    return value if isinstance(value, int | np.integer) else copy.deepcopy(value)
