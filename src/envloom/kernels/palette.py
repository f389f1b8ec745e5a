"""From palette indices to RGB."""

from collections.abc import Callable
from typing import Any

import numpy as np

from envloom.kernels.caching import kernel


def colouring(palette: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """`palette[indices]`, for images whose pixels come in fours."""
    words = palette.astype(np.uint32) @ np.array([1, 1 << 8, 1 << 16], np.uint32)

    def colour(indices: np.ndarray) -> np.ndarray:
        out = np.empty((*indices.shape, 3), np.uint8)
        _colour(indices.reshape(-1, 4), words, out.reshape(-1, 12).view("<u4"))
        return out

    return colour


@kernel
def _colour(fours: Any, words: Any, out: Any) -> None:
    """Four pixels fill three words, which takes a quarter of the stores that bytes would."""
    for at in range(len(fours)):
        a, b = words[fours[at, 0]], words[fours[at, 1]]
        c, d = words[fours[at, 2]], words[fours[at, 3]]
        out[at, 0], out[at, 1], out[at, 2] = a | b << 24, b >> 8 | c << 16, c >> 16 | d << 8
