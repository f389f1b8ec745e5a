"""Which source pixels a resized pixel takes, and their weights, along one axis."""

import functools
import math
from fractions import Fraction
from typing import Any, NamedTuple

import cv2
import numpy as np

PILLOW_BITS = 22
"""Pillow's weights are fixed-point numbers with this many bits of fraction."""
_LINEAR_ONE = 2048
"""OpenCV's linear weights are whole numbers with this sum."""


class Taps(NamedTuple):
    """Every target pixel takes equally many, padded with zero weights, so loops are predictable."""

    first: np.ndarray
    weights: np.ndarray


@functools.cache
def taps(method: str, source: int, target: int) -> Taps:
    """`method` is as `arithmetic_of` gives it."""
    weigh, dtype = {
        "area": (_area, np.float32),
        "pillow": (_pillow, np.int32),
        "linear": (_linear, np.int32),
        "real linear": (_real_linear, np.float64),
    }[method]
    spans = [weigh(source, target, position) for position in range(target)]
    most = max(len(span) for _, span in spans)
    first = [min(start, source - most) for start, _ in spans]
    weights = np.zeros((target, most), dtype)
    for row, padded_start, (start, span) in zip(weights, first, spans, strict=True):
        row[start - padded_start :][: len(span)] = span
    return Taps(np.array(first, np.uint32), weights)


def _area(source: int, target: int, position: int) -> tuple[int, list[float]]:
    """The share of each source pixel that the target covers, rounded as OpenCV rounds it."""
    scale = 1 / (target / source)
    start = position * scale
    end = start + scale
    covered = min(scale, source - start)
    stop = min(math.floor(end), source - 1)
    first = min(math.ceil(start), stop)
    weights = [1 / covered] * (stop - first)
    if end - stop > 1e-3:
        weights.append(min(end - stop, 1.0, covered) / covered)
    if first - start > 1e-3:
        return first - 1, [(first - start) / covered, *weights]
    return first, weights


def _pillow(source: int, target: int, position: int) -> tuple[int, list[float]]:
    """A triangle as wide as two target pixels, normalised and put in fixed point."""
    scale = source / target
    reach = max(scale, 1.0)
    centre = (position + 0.5) * scale
    first = max(int(centre - reach + 0.5), 0)
    stop = min(int(centre + reach + 0.5), source)
    heights = [max(1 - abs((at - centre + 0.5) * (1 / reach)), 0.0) for at in range(first, stop)]
    total = functools.reduce(float.__add__, heights)  # sum() compensates from Python 3.12 on
    return first, [int(0.5 + height / total * (1 << PILLOW_BITS)) for height in heights]


def _linear(source: int, target: int, position: int) -> tuple[int, list[float]]:
    """The two source pixels around the target's centre, which OpenCV finds in float32."""
    centre = np.float32((position + 0.5) * (1 / (target / source)) - 0.5)
    first = np.floor(centre)
    shares = (1 - (centre - first), centre - first)
    return int(first), [round(float(share) * _LINEAR_ONE) for share in shares]


def _real_linear(source: int, target: int, position: int) -> tuple[int, list[float]]:
    centre = _multiply_add(position + 0.5, source / target, -0.5)
    return math.floor(centre), [1.0, centre - math.floor(centre)]


def _multiply_add(a: float, b: float, addend: float) -> float:
    return float(Fraction(a) * Fraction(b) + Fraction(addend))


@functools.cache
def _has_real_linear(source: tuple[int, int], target: tuple[int, int]) -> bool:
    """For float64, OpenCV takes Intel's arithmetic where it has that. So try a diagonal."""
    image = np.random.default_rng(0).random(source)
    resized = cv2.resize(image, target[::-1], interpolation=cv2.INTER_LINEAR)
    for at in range(max(target)):
        y, x = at % target[0], at % target[1]
        top, (_, down) = _real_linear(source[0], target[0], y)
        left, (_, across) = _real_linear(source[1], target[1], x)
        square = image[top : top + 2, left : left + 2].tolist()
        upper, lower = (_multiply_add(b - a, across, a) for a, b in square)
        if _multiply_add(lower - upper, down, upper) != resized[y, x]:
            return False
    return True


def arithmetic_of(
    source: tuple[int, int], target: tuple[int, int], method: str, dtype: np.dtype[Any]
) -> str | None:
    """The weighted sum over taps that gives what the library gives, if one does."""
    if method == "pillow":
        # Pillow goes down the columns first where the height shrinks much the more.
        lost_rows, lost_columns = source[0] - target[0], source[1] - target[1]
        return method if lost_rows <= max(2 * lost_columns, 0) else None
    pairs = list(zip(source, target, strict=True))
    if all(old == 2 * new for old, new in pairs):  # both methods then take the mean of four
        return "linear" if dtype == np.uint8 else None
    if method == "linear":
        if dtype == np.float32 or any(old <= new for old, new in pairs):
            return None
        if dtype == np.uint8:
            return method
        return "real linear" if _has_real_linear(source, target) else None
    # OpenCV has other arithmetic for enlarging, and for whole factors on both axes.
    shrinks = all(old >= new for old, new in pairs) and any(old % new for old, new in pairs)
    return method if shrinks and dtype in (np.uint8, np.float32) else None


def resized_as_on_x86(image: np.ndarray, target: tuple[int, int], method: str) -> np.ndarray | None:
    """OpenCV's result on x86-64, or None. On other processors it rounds in other places."""
    arithmetic = arithmetic_of((image.shape[0], image.shape[1]), target, method, image.dtype)
    if arithmetic not in ("area", "linear"):
        return None
    values = np.atleast_3d(image)
    for axis in (1, 0):
        first, weights = taps(arithmetic, image.shape[axis], target[axis])
        is_linear_down = arithmetic == "linear" and axis == 0
        lines = values.swapaxes(0, axis) >> 4 if is_linear_down else values.swapaxes(0, axis)
        terms = (lines[first + tap] * one[:, None, None] for tap, one in enumerate(weights.T))
        total = functools.reduce(np.add, (term >> 16 if is_linear_down else term for term in terms))
        values = total.swapaxes(0, axis)
    if image.dtype == np.uint8:
        values = np.minimum(np.rint(values) if arithmetic == "area" else (values + 2) >> 2, 255)
    return np.ascontiguousarray(values, image.dtype)
