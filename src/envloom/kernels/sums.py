"""Sums in NumPy's order of operations, and so with its last bit."""

from typing import Any

import numpy as np

_BLOCK, _LANES, _DEEPEST = 128, 8, 40


def pairwise_sum(values: Any) -> Any:
    """`np.add.reduce` of a flat array of floats, which halves it until the parts are short."""
    if len(values) <= _BLOCK:
        return _block_sum(values, 0, len(values))
    # For each halving on the way down: the length of its right half until that is begun, and
    # from then on the sum of its left one.
    rights, lefts = np.empty(_DEEPEST, np.int64), np.empty(_DEEPEST, values.dtype)
    start, count, depth = 0, len(values), 0
    while True:
        while count > _BLOCK:
            left = count // 2 - count // 2 % _LANES
            rights[depth], count, depth = count - left, left, depth + 1
        total = _block_sum(values, start, count)
        start += count
        while depth and not rights[depth - 1]:
            depth -= 1
            total = lefts[depth] + total
        if not depth:
            return total
        count, rights[depth - 1], lefts[depth - 1] = rights[depth - 1], 0, total


def _block_sum(values: Any, start: int, count: int) -> Any:
    v = values[start : start + count]
    total, whole = v.dtype.type(0), count - count % _LANES
    if whole:
        a, b, c, d, e, f, g, h = v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]
        for at in range(np.uint64(_LANES), np.uint64(whole), np.uint64(_LANES)):
            w = v[at:]
            a, b, c, d = a + w[0], b + w[1], c + w[2], d + w[3]
            e, f, g, h = e + w[4], f + w[5], g + w[6], h + w[7]
        total = ((a + b) + (c + d)) + ((e + f) + (g + h))
    for at in range(whole, count):
        total += v[at]
    return total
