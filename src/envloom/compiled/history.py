"""How compiled rows store stacks and running statistics. Their rules are inherited."""

from typing import Any

import numpy as np

from envloom.compiled.lowering import bytes_at
from envloom.compiled.twin import Twin, shared
from envloom.core.dynamics import parts_of, spans_of, value_of
from envloom.core.spaces import join, split
from envloom.kernels.machine import copy_bytes
from envloom.kernels.memory import copy_into
from envloom.kernels.sums import pairwise_sum
from envloom.stages import RunningNormalize, Stack


class RingStack(Stack, Twin):
    saved = Stack.saved
    observe = Twin.observe
    observe_into = Twin.observe_into

    def setup(self) -> None:
        self._frame_space = space = self.observation_space
        self.source = self.take_source()
        self.ring, self.newest = np.zeros((self.depth, len(self.source)), np.uint8), 0
        super().setup()
        self.make_block(self.observation_space)
        # A stacked Dict may have its keys in another order.
        sources = split(self.observation_space, join(space, iter(spans_of(space))))
        spans = zip(sources, spans_of(self.observation_space), strict=True)
        self.spans = shared([(start, size, new_start) for (start, size), (new_start, _) in spans])
        first = parts_of(space, self.source)[0]
        self.run = first.shape[-1] * first.itemsize if self._axis == "last" else 0
        """How many bytes of one frame stand together, unless all do."""

    @property
    def frames(self) -> tuple[Any, ...]:
        ages = ((self.newest + 1 + age) % self.depth for age in range(self.depth))
        rings = parts_of(self._frame_space, self.ring)
        return tuple(value_of(self._frame_space, [ring[at] for ring in rings]) for at in ages)

    @frames.setter
    def frames(self, frames: tuple[Any, ...]) -> None:
        space, self.newest = self._frame_space, self.depth - 1
        by_leaf = zip(*(split(space, frame) for frame in frames), strict=True)
        for ring, parts in zip(parts_of(space, self.ring), by_leaf, strict=True) if frames else ():
            ring[...] = np.reshape(parts, ring.shape)

    def advance(self, observation: Any) -> None:
        self.newest = self.newest + 1 if self.newest + 1 < self.depth else 0
        copy_into(self.ring[self.newest], self.source)

    def _start_over(self, observation: Any) -> None:
        for frame in self.ring:
            if self._pads_with_zeros:
                frame[:] = 0
            else:
                copy_into(frame, self.source)
        self.advance(observation)

    def show(self) -> None:
        self.write(np.int64(self.block.ctypes.data))

    def write(self, address: Any) -> None:
        run, depth = self.run, self.depth
        for leaf in range(len(self.spans)):
            start, size, new_start = self.spans[leaf, 0], self.spans[leaf, 1], self.spans[leaf, 2]
            out = bytes_at(address + new_start, size * depth)
            if run == 1 and depth == 4:
                _interleave_four(self._aged(0), self._aged(1), self._aged(2), self._aged(3), out)
                continue
            for age in range(depth):
                _spread(
                    self._aged(age)[start : start + size],
                    run or size,
                    depth,
                    out[age * (run or size) :],
                )

    def _aged(self, age: int) -> Any:
        """The oldest frame is 0."""
        at = self.newest + 1 + age
        return self.ring[at - self.depth if at >= self.depth else at]


def _interleave_four(a: Any, b: Any, c: Any, d: Any, out: Any) -> None:
    for at in range(len(a)):
        out[4 * at], out[4 * at + 1], out[4 * at + 2], out[4 * at + 3] = a[at], b[at], c[at], d[at]


def _spread(frame: Any, run: int, depth: int, out: Any) -> None:
    source, target = np.int64(frame.ctypes.data), np.int64(out.ctypes.data)
    for at in range(0, len(frame), run):
        # A constant length makes each copy an instruction or two.
        if run == 1:
            copy_bytes(target + at * depth, source + at, 1)
        elif run == 3:
            copy_bytes(target + at * depth, source + at, 3)
        elif run == 4:
            copy_bytes(target + at * depth, source + at, 4)
        else:
            copy_bytes(target + at * depth, source + at, run)


class NormalizeInPlace(RunningNormalize, Twin):
    saved = RunningNormalize.saved
    observe = Twin.observe

    def setup(self) -> None:
        self.source = parts_of(self.observation_space, self.take_source())[0].reshape(-1)
        super().setup()
        self.out = self.make_block(self.observation_space).reshape(-1)

    @property
    def current(self) -> Any:
        return self.out.reshape(self.observation_space.shape or ())

    @current.setter
    def current(self, values: Any) -> None:
        self.current[...] = values

    def show(self) -> None:
        pass

    def _moments(self, observation: Any) -> tuple[float, float]:
        source, values = self.source, self.out
        for at in range(len(values)):
            values[at] = source[at]
        mean = np.float32(float(pairwise_sum(values)) / len(values))
        for at in range(len(values)):
            values[at] = (values[at] - mean) * (values[at] - mean)
        return float(mean), float(np.sqrt(np.float32(float(pairwise_sum(values)) / len(values))))

    def _standardise(self, observation: Any, mean: float, deviation: float) -> None:
        source, values = self.source, self.out
        for at in range(len(values)):
            values[at] = (np.float32(source[at]) - np.float32(mean)) / np.float32(deviation)
