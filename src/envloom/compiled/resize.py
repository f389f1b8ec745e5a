"""Resizes with the very arithmetic of OpenCV or Pillow, and only where the image has changed.

A strip is eight values of a resized line. It is summed along the lines, and then down them.
"""

import functools
from typing import Any, ClassVar

import numpy as np

from envloom.compiled.painter import WORD_PIXELS
from envloom.compiled.twin import ALL_WORDS, Twin, shared
from envloom.core.dynamics import parts_of
from envloom.kernels.strips import (
    LANES,
    SHUFFLED_BYTES,
    load_strip,
    lowest_bit,
    multiply_add,
    picked,
    store_strip,
)
from envloom.kernels.taps import PILLOW_BITS, arithmetic_of, taps

_BITS = 63
"""Of the marks of a line's strips. Where there are more, one bit stands for several."""


class _Resize(Twin):
    plain: Any
    arithmetic: ClassVar[str]

    def setup(self) -> None:
        (source,) = parts_of(self.observation_space, self.take_source())
        height, width, self.channels = np.atleast_3d(source).shape
        space = self.plain.output_space(self.observation_space)
        self.source = source.reshape(height, -1)
        self.out = self.make_block(space, self.plain.height).reshape(self.plain.height, -1)
        self.first_lines, self.y_weights = map(shared, taps(self.arithmetic, height, len(self.out)))
        tables = _across(self.arithmetic, width, self.plain.width, self.channels)
        self.places, self.offsets, self.x_weights, self.strips_of_word, self.is_near = tables
        self.strips_of_bit = -(-len(self.places) // _BITS)
        self.narrowed = np.zeros((height, LANES), self.x_weights.dtype)
        self.source_marks, self.marks = (
            np.zeros(height, np.int64),
            np.zeros(len(self.out), np.int64),
        )

    def show(self) -> None:
        self.inner.observe()
        marked = self._mark()
        while marked:
            bit = lowest_bit(marked)
            first = bit * self.strips_of_bit
            for strip in range(first, min(first + self.strips_of_bit, len(self.places))):
                self._resize_strip(strip, bit)
            marked &= marked - 1

    def _mark(self) -> Any:
        """Mark the strips of each resized line that take from changed words. Gives all marks."""
        source_marks, marks, first_lines = self.source_marks, self.marks, self.first_lines
        for line in range(len(source_marks)):
            words, strips = self.take_changes(line), 0
            if words == ALL_WORDS:
                words, strips = 0, (1 << _BITS) - 1
            while words:
                strips |= self.strips_of_word[lowest_bit(words)]
                words &= words - 1
            source_marks[line] = strips
        marked = 0
        for y in range(len(marks)):
            strips = 0
            for tap in range(self.y_weights.shape[1]):
                strips |= source_marks[np.uint64(first_lines[y] + tap)]
            marks[y] = strips
            marked |= strips
            self.changes[y] |= ALL_WORDS if strips else 0
        return marked

    def _resize_strip(self, strip: int, bit: int) -> None:
        source, out, narrowed, marks = self.source, self.out, self.narrowed, self.marks
        x_weights, y_weights, first_lines = self.x_weights[strip], self.y_weights, self.first_lines
        start, low, high = self.places[strip, 0], self.places[strip, 1], self.places[strip, 2]
        offsets, channels, is_near = (
            load_strip(self.offsets, LANES * strip),
            self.channels,
            self.is_near,
        )
        next_line = 0
        for y in range(len(marks)):
            if not marks[y] >> bit & 1:
                continue
            first = np.int64(first_lines[y])
            for line in range(max(next_line, first), first + y_weights.shape[1]):  # type: ignore[call-overload]
                at = line * source.shape[1]
                pixels = picked(source, at + low, at + high, offsets, x_weights, is_near)
                total = pixels * load_strip(x_weights, 0)
                for tap in range(1, len(x_weights)):
                    at += channels
                    pixels = picked(source, at + low, at + high, offsets, x_weights, is_near)
                    total = self._add(total, pixels, load_strip(x_weights, LANES * tap))
                store_strip(narrowed, LANES * line, self._along(total))
            next_line = first + y_weights.shape[1]
            total = self._term(load_strip(narrowed, LANES * first) * y_weights[y, 0])
            for tap in range(1, y_weights.shape[1]):
                line_sum = load_strip(narrowed, LANES * (first + tap))
                total = self._add_down(total, line_sum, y_weights[y, tap])
            store_strip(out, y * out.shape[1] + start, self._down(total))

    def _add(self, total: Any, values: Any, weights: Any) -> Any:
        return total + values * weights

    def _add_down(self, total: Any, values: Any, weight: Any) -> Any:
        return total + self._term(values * weight)

    def _along(self, total: Any) -> Any:
        return total

    def _term(self, product: Any) -> Any:
        return product

    def _down(self, total: Any) -> Any:
        """Weights can sum to a little over 1, which would take pure white out of the space."""
        return min(total, 255)


class _Area(_Resize):
    arithmetic: ClassVar[str] = "area"


class _RealLinear(_Resize):
    """The first weight is 1, and the second says how far to go on to the second pixel."""

    arithmetic: ClassVar[str] = "real linear"

    def _add(self, total: Any, values: Any, weights: Any) -> Any:
        return multiply_add(values - total, weights, total)

    def _add_down(self, total: Any, values: Any, weight: Any) -> Any:
        return self._add(total, values, weight)


class _Linear(_Resize):
    """OpenCV's weights have 11 bits. It sheds the 22 bits of fraction in three goes."""

    arithmetic: ClassVar[str] = "linear"

    def _along(self, total: Any) -> Any:
        return total >> 4

    def _term(self, product: Any) -> Any:
        return product >> 16

    def _down(self, total: Any) -> Any:
        return (total + 2) >> 2


class _Pillow(_Resize):
    arithmetic: ClassVar[str] = "pillow"

    def _along(self, total: Any) -> Any:
        return min((total + (1 << PILLOW_BITS - 1)) >> PILLOW_BITS, 255)

    def _down(self, total: Any) -> Any:
        return self._along(total)


def resize_twin(plain: Any, space: Any) -> Twin | None:
    """None where the library has other arithmetic."""
    found = arithmetic_of(space.shape[:2], (plain.height, plain.width), plain.method, space.dtype)
    kind = {one.arithmetic: one for one in _Resize.__subclasses__()}.get(found or "")
    return kind(plain) if kind and plain.width >= LANES else None


@functools.cache
def _across(arithmetic: str, width: int, new_width: int, channels: int) -> tuple[Any, ...]:
    """The tables along a line. Its last strip overlaps the one before, so as to be whole."""
    first, weights = taps(arithmetic, width, new_width)
    length, reach = new_width * channels, (weights.shape[1] - 1) * channels
    starts = np.minimum(np.arange(0, length, LANES), length - LANES)
    pixel, channel = np.divmod(starts[:, None] + np.arange(LANES), channels)
    sources = (first[pixel].astype(np.int64) * channels + channel).reshape(-1, 2, LANES // 2)
    last_base = width * channels - reach - SHUFFLED_BYTES
    bases = np.minimum(sources.min(2), max(last_base, 0))
    offsets = sources - bases[..., None]

    words = np.arange(width // WORD_PIXELS)[:, None]
    lowest, highest = first[pixel[:, 0]], first[pixel[:, -1]] + weights.shape[1] - 1
    takes = (lowest // WORD_PIXELS <= words) & (words <= highest // WORD_PIXELS)
    bits = 1 << np.arange(len(starts)) // -(-len(starts) // _BITS)
    return (
        shared(np.column_stack([starts, bases])),
        shared(offsets, np.int32),
        shared(weights[pixel].transpose(0, 2, 1)),
        shared(np.bitwise_or.reduce(takes * bits, 1)),
        bool(last_base >= 0 and offsets.max() < SHUFFLED_BYTES),
    )
