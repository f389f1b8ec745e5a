"""OpenCV's area resize of a uint8 image, in its order of float32 operations and so with its bytes.

OpenCV narrows each row one pixel at a time. On the transposed image that is a sum of whole rows,
which the compiler vectorises.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from envloom.kernels.caching import kernel
from envloom.kernels.taps import taps

_index = np.uint64  # unsigned, so that Numba emits no check for a negative index


def shrinking(shape: tuple[int, ...], height: int, width: int) -> Callable[[Any], np.ndarray]:
    """A function that resizes images of this shape, where `can_resize` allows it."""
    across, down = taps("area", shape[1], width), taps("area", shape[0], height)

    def shrink(image: np.ndarray) -> Any:
        narrowed = _summed_rows(cv2.transpose(image).reshape(shape[1], -1), *across)
        upright = cv2.transpose(narrowed.reshape(width, shape[0], -1))
        shrunk = _summed_rows(upright.reshape(shape[0], -1), *down)
        return cv2.convertScaleAbs(shrunk).reshape(height, width, *shape[2:])  # rounds to even

    return shrink


@kernel
def _summed_rows(rows: Any, first: Any, weights: Any) -> Any:
    out = np.zeros((len(first), rows.shape[1]), np.float32)
    for target in range(_index(len(out))):
        totals = out[target]
        for tap in range(_index(weights.shape[1])):
            row, weight = rows[_index(first[target] + tap)], weights[target, tap]
            for at in range(_index(len(totals))):
                totals[at] += np.float32(row[at]) * weight
    return out
