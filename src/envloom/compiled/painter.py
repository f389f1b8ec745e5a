"""From screens of palette indices to colours, redoing only the words of 8 pixels that changed."""

import functools
from typing import Any

import numpy as np
from gymnasium import spaces

from envloom.compiled.shelf import SLOTS
from envloom.compiled.twin import Twin, shared
from envloom.core.frames import NO_FRAME
from envloom.kernels.strips import differing_words, lowest_bit
from envloom.stages import Gray

WORD_PIXELS = 8
_EVERY_BYTE = np.uint64(0x0101010101010101)


class Painter(Twin):
    """Pools, crops and colours. It applies `gray` too, if frames have two screens at most."""

    shelf: Any
    palette: Any
    lines: Any
    gray: Any

    def setup(self) -> None:
        self.colours, self.pairs = _tables(self.palette.tobytes(), self.gray)
        width, channels = self.shelf.images.shape[2], self.colours.shape[1]
        shape = len(self.lines), width, channels
        self.out = self.make_block(spaces.Box(0, 255, shape, self.colours.dtype), len(self.lines))
        self.words = self.shelf.images.view(np.uint64)
        self.top = self.lines.start
        self.seen, self.is_blank = NO_FRAME, True
        self.slots = np.zeros((2, SLOTS), np.int64)

    def show(self) -> None:
        shelf, words, changes = self.shelf, self.words, self.changes
        frame, now, before = self.inner.keep(), self.slots[0], self.slots[1]
        count, count_before = shelf.list_slots(frame, now), shelf.list_slots(self.seen, before)
        places = max(count, count_before, 2)
        _fill_up(now, count, places)
        _fill_up(before, count_before, places)
        stamps, top = shelf.stamps, self.top
        every_word = (1 << words.shape[2]) - 1 if self.is_blank else 0
        for y in range(len(changes)):
            line, changed = top + y, every_word
            for place in range(places):
                new, old = now[place], before[place]
                if stamps[new, line] != stamps[old, line]:
                    changed |= differing_words(words[new, line], words[old, line])
            changes[y] |= changed
            while changed:
                self._paint(y, lowest_bit(changed), count)
                changed &= changed - 1
        self.seen, self.is_blank = frame, False

    def _paint(self, y: int, word: int, count: int) -> None:
        words, now, line = self.words, self.slots[0], self.top + y
        first, second = words[now[0], line, word], words[now[1], line, word]
        for place in range(2, count):
            other = words[now[place], line, word]
            if first == second:
                second = other
            elif other != first and other != second:
                self._paint_each_pixel(y, word, count)
                return
        self._paint_pairs(y, word * WORD_PIXELS, first, second)

    def _paint_each_pixel(self, y: int, word: int, count: int) -> None:
        images, now, colours = self.shelf.images, self.slots[0], self.colours
        for x in range(word * WORD_PIXELS, (word + 1) * WORD_PIXELS):
            for channel in range(colours.shape[1]):
                value = colours[images[now[0], self.top + y, x], channel]
                for place in range(1, count):
                    value = max(value, colours[images[now[place], self.top + y, x], channel])
                self.out[y, x, channel] = value

    def _paint_pairs(self, y: int, x: int, first: Any, second: Any) -> None:
        pairs, line = self.pairs, self.out[y]
        if _is_one_colour(first) and _is_one_colour(second):
            value = pairs[_pair(first, second, 0)]
            for pixel in range(WORD_PIXELS):
                line[np.uint64(x + pixel), 0] = value
        else:
            for pixel in range(WORD_PIXELS):
                line[np.uint64(x + pixel), 0] = pairs[_pair(first, second, pixel)]


class RgbPainter(Painter):
    def setup(self) -> None:
        super().setup()
        self.quads = self.out.reshape(len(self.out), -1).view("<u4")

    def _paint_pairs(self, y: int, x: int, first: Any, second: Any) -> None:
        """Four pixels fill three 32-bit numbers, which takes a quarter of the stores."""
        pairs, line = self.pairs, self.quads[y]
        for pixel in range(0, WORD_PIXELS, 4):
            a, b = pairs[_pair(first, second, pixel)], pairs[_pair(first, second, pixel + 1)]
            c, d = pairs[_pair(first, second, pixel + 2)], pairs[_pair(first, second, pixel + 3)]
            at = (x + pixel) // 4 * 3
            line[at], line[at + 1], line[at + 2] = a | b << 24, b >> 8 | c << 16, c >> 16 | d << 8


def _fill_up(slots: Any, count: int, places: int) -> None:
    for place in range(count, places):
        slots[place] = slots[0] if count else 0


def _is_one_colour(word: Any) -> Any:
    return word == np.uint64(np.uint8(word)) * _EVERY_BYTE


def _pair(first: Any, second: Any, pixel: int) -> Any:
    shift = np.uint64(8 * pixel)
    return np.uint16(np.uint8(first >> shift) << 8 | np.uint8(second >> shift))


@functools.cache
def _tables(palette_bytes: bytes, gray: Gray | None) -> tuple[np.ndarray, np.ndarray]:
    """What the library makes of each colour, and of the maximum of every two."""
    palette = np.frombuffer(palette_bytes, np.uint8).reshape(256, -1)
    pooled = np.maximum(palette[:, None], palette[None, :])
    pooled = pooled if gray is None else gray.apply(pooled)
    colours = pooled[np.arange(256), np.arange(256)]
    if pooled.shape[2] == 3:
        pooled = np.pad(pooled, ((0, 0), (0, 0), (0, 1))).view("<u4")
    return shared(colours), shared(pooled.reshape(-1))
