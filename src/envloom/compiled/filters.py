"""The compiled versions of the filters that work line by line. They skip unchanged lines."""

from typing import Any

import numpy as np

from envloom import stages
from envloom.compiled.resize import resize_twin
from envloom.compiled.twin import ALL_WORDS, Twin, shared
from envloom.core.dynamics import parts_of
from envloom.core.stage import Stage
from envloom.kernels.libm import fma
from envloom.stages.images import GRAY_WEIGHTS


class _LineFilter(Twin):
    plain: Any

    def setup(self) -> None:
        (source,) = parts_of(self.observation_space, self.take_source())
        space = self.plain.output_space(self.observation_space)
        self.top, lines, new_lines = self._lines(source)
        self.source = source.reshape(lines, -1)
        self.out = self.make_block(space, new_lines).reshape(new_lines, -1)

    def _lines(self, source: np.ndarray) -> tuple[int, int, int]:
        """The first line that is read, and how many lines the source and the result have."""
        return 0, len(source), len(source)

    def show(self) -> None:
        self.inner.observe()
        for y in range(len(self.changes)):
            if self.take_changes(self.top + y):
                self._filter(self.source[self.top + y], self.out[y])  # type: ignore[attr-defined]
                self.changes[y] = ALL_WORDS


class _Crop(_LineFilter):
    def _lines(self, source: np.ndarray) -> tuple[int, int, int]:
        self.first = self.plain.left * np.atleast_3d(source).shape[2]
        return self.plain.top, len(source), len(self.plain.apply(source))

    def _filter(self, line: Any, out: Any) -> None:
        line = line[self.first :]
        for at in range(len(out)):
            out[at] = line[at]


class _OpenCvGray(_LineFilter):
    def _filter(self, line: Any, out: Any) -> None:
        for x in range(len(out)):  # its weights have 15 bits
            total = line[3 * x] * 9798 + line[3 * x + 1] * 19235 + line[3 * x + 2] * 3735
            out[x] = np.uint32(total + (1 << 14)) >> 15


class _SummedGray(_LineFilter):
    def setup(self) -> None:
        super().setup()
        is_mean = self.plain.method == "mean"
        self.weights = shared(np.ones(3) if is_mean else GRAY_WEIGHTS[self.plain.method])
        self.divisor = 3.0 if is_mean else 1.0

    def _filter(self, line: Any, out: Any) -> None:
        red, green, blue, divisor = self.weights[0], self.weights[1], self.weights[2], self.divisor
        for x in range(len(out)):
            total = line[3 * x] * red + line[3 * x + 1] * green + line[3 * x + 2] * blue
            out[x] = min(total if divisor == 1 else total / divisor, 255.0)


class _FusedGray(_SummedGray):
    def _filter(self, line: Any, out: Any) -> None:
        red, green, blue = self.weights[0], self.weights[1], self.weights[2]
        for x in range(len(out)):
            total = fma(line[3 * x + 2], blue, fma(line[3 * x + 1], green, line[3 * x] * red))
            out[x] = min(total, 255.0)


class _Cast(_LineFilter):
    """For observations of any shape, which are one line unless their changes are known."""

    def _lines(self, source: np.ndarray) -> tuple[int, int, int]:
        lines = len(self.changes_beneath) or 1
        return 0, lines, lines

    def setup(self) -> None:
        super().setup()
        if not len(self.changes_beneath):
            self.changes = self.changes[:0]

    def show(self) -> None:
        self.inner.observe()
        for y in range(len(self.out)):
            if self.take_changes(y):
                self._filter(self.source[y], self.out[y])
                if len(self.changes):
                    self.changes[y] = ALL_WORDS

    def _filter(self, line: Any, out: Any) -> None:
        for at in range(len(out)):
            out[at] = line[at]


class _Multiplied(_Cast):
    def _filter(self, line: Any, out: Any) -> None:
        for at in range(len(out)):
            out[at] = np.float32(line[at]) * np.float32(1 / 255)


class _Divided(_Cast):
    def _filter(self, line: Any, out: Any) -> None:
        for at in range(len(out)):
            out[at] = np.float32(line[at]) / np.float32(255)


class _Bits(_Cast):
    def _filter(self, line: Any, out: Any) -> None:
        for at in range(len(line)):
            for bit in range(8):
                out[8 * at + bit] = line[at] >> 7 - bit & 1


class _Reshaped(Twin):
    """Channels first, where there is one channel."""

    plain: Any

    def setup(self) -> None:
        self.block = self.take_source()
        self.observation_space = self.plain.output_space(self.observation_space)

    def observe(self) -> Any:
        return self.inner.observe().reshape(self.observation_space.shape)


class _Planes(Twin):
    plain: Any

    def setup(self) -> None:
        (self.source,) = parts_of(self.observation_space, self.take_source())
        self.out = self.make_block(self.plain.output_space(self.observation_space))

    def show(self) -> None:
        self.inner.observe()
        channels, height, width = self.out.shape
        for y in range(height):
            if not self.take_changes(y):
                continue
            line = self.source[y].reshape(-1)
            if channels == 3:  # a constant stride lets the compiler use shuffles
                red, green, blue = self.out[0, y], self.out[1, y], self.out[2, y]
                for x in range(width):
                    red[x], green[x], blue[x] = line[3 * x], line[3 * x + 1], line[3 * x + 2]
                continue
            for channel in range(channels):
                for x in range(width):
                    self.out[channel, y, x] = line[channels * x + channel]


def filter_twin(plain: Any, space: Any, is_gray: bool) -> Stage | None:
    """What stands in for a filter on `space`. `is_gray` promises values from 0 to 255."""
    match plain:
        case stages.Resize():
            return resize_twin(plain, space) if is_gray or space.dtype == np.uint8 else None
        case stages.Crop():
            return _Crop(plain)
        case stages.Gray():
            return {"opencv": _OpenCvGray, "luma": _FusedGray}.get(plain.method, _SummedGray)(plain)
        case stages.ChannelsFirst():
            return (_Reshaped if space.shape[2:] in ((), (1,)) else _Planes)(plain)
        case stages.Scale():
            return (_Multiplied if plain.method == "multiply" else _Divided)(plain)
        case stages.RamBits():
            return _Bits(plain)
    casts = isinstance(plain, stages.Truncate | stages.Float32) and space.shape is not None
    return _Cast(plain) if casts else None
