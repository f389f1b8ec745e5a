"""Colours one screen of palette indices after another, redoing only the pixels that changed."""

import functools
from typing import Any

import numpy as np

from envloom.kernels.caching import kernel
from envloom.kernels.machine import copy_bytes

_LINE_WORDS = 20


class Recolouring:
    """`palette[screen]`, for a palette of one or three channels and lines of 160 pixels."""

    def __init__(self, palette: np.ndarray, shape: tuple[int, int]) -> None:
        channels = palette.shape[1]
        self.shape = (*shape, 3) if channels == 3 else shape
        self._colours = palette.astype(np.uint64) @ 256 ** np.arange(channels, dtype=np.uint64)
        self._shown = np.zeros(shape[0] * shape[1] // 8, np.uint64)
        self._image = np.tile(palette[0], self._shown.nbytes).view(np.uint64)

    def write(self, words: np.ndarray, out: np.ndarray) -> None:
        """`words` is the screen, flat and as uint64. `out` is contiguous, and of `self.shape`."""
        _recolour(words, self._shown, self._colours, self._image, out)


@functools.partial(kernel, nogil=False)  # too short to be worth waiting for the GIL again
def _recolour(words: Any, shown: Any, colours: Any, image: Any, out: Any) -> None:
    pixels, is_gray = words.view(np.uint8), len(image) == len(words)
    for line in range(len(words) // _LINE_WORDS):
        start, differences = np.uint64(line * _LINE_WORDS), np.uint64(0)
        for word in range(_LINE_WORDS):  # unsigned indices need no check, so this is vectorised
            differences |= words[start + np.uint64(word)] ^ shown[start + np.uint64(word)]
        if not differences:
            continue
        for at in range(line * _LINE_WORDS, (line + 1) * _LINE_WORDS):
            if words[at] == shown[at]:
                continue
            shown[at] = words[at]
            a, b = colours[pixels[8 * at]], colours[pixels[8 * at + 1]]
            c, d = colours[pixels[8 * at + 2]], colours[pixels[8 * at + 3]]
            e, f = colours[pixels[8 * at + 4]], colours[pixels[8 * at + 5]]
            g, h = colours[pixels[8 * at + 6]], colours[pixels[8 * at + 7]]
            if is_gray:
                image[at] = a | b << 8 | c << 16 | d << 24 | e << 32 | f << 40 | g << 48 | h << 56
            else:
                image[3 * at] = a | b << 24 | c << 48
                image[3 * at + 1] = c >> 16 | d << 8 | e << 32 | f << 56
                image[3 * at + 2] = f >> 8 | g << 16 | h << 40
    copy_bytes(np.int64(out.ctypes.data), np.int64(image.ctypes.data), image.nbytes)
