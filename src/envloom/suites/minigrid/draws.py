"""NumPy's draws, bit for bit, and the bytes of a generator's state.

Numba's `integers` and `shuffle` give the same numbers, but allocate and take seconds to compile.
"""

import ctypes

import numpy as np
from numba import types
from numba.extending import make_attribute_wrapper
from numba.np.random.generator_core import next_double, next_uint32

from envloom.core.dynamics import Dynamics
from envloom.kernels.machine import copy_bytes, peek

STATE_BYTES = 40
_COUNTER_BYTES, _SPARE_BYTES = 32, 8
"""A PCG64 is a pointer to its counter and increment, then the unused half of its last draw."""
_LOW_HALF = (1 << 32) - 1
_MOST_DRAWS = 200_000_000

make_attribute_wrapper(types.NumPyRandomBitGeneratorType, "state_address", "state_address")


class Draws(Dynamics):
    draws: int
    """Since the last reset or step. Compiled code cannot be interrupted, so it must give up."""

    def draw(self, low: int, high: int) -> int:
        count = high - low
        self.draws += 1
        if count < 1 or self.draws > _MOST_DRAWS:
            raise ValueError("No level fits these keywords.")
        while count > 1:  # Lemire's method
            product = int(np.int64(next_uint32(self.rng.bit_generator))) * count
            if product & _LOW_HALF >= count or product & _LOW_HALF >= (1 << 32) % count:
                return low + (product >> 32)
        return low

    def draw_fraction(self) -> float:
        return next_double(self.rng.bit_generator)  # type: ignore[no-any-return]

    def draw_another(self, count: int, taken: int) -> int:
        """From what is left of `range(count)`."""
        drawn = self.draw(0, count - 1)
        return drawn + (drawn >= taken)

    def shuffle(self, items: np.ndarray, count: int) -> None:
        for last in range(count - 1, 0, -1):
            mask, other = 1, count
            while mask < last:
                mask = 2 * mask + 1
            while other > last:
                other = int(np.int64(next_uint32(self.rng.bit_generator))) & mask
            items[last], items[other] = items[other], items[last]

    def note_generator(self, state: np.ndarray) -> None:
        ours, bits = np.int64(state.ctypes.data), self._bits()
        copy_bytes(ours, peek(bits), _COUNTER_BYTES)
        copy_bytes(ours + _COUNTER_BYTES, bits + 8, _SPARE_BYTES)

    def move_generator(self, state: np.ndarray) -> None:
        ours, bits = np.int64(state.ctypes.data), self._bits()
        copy_bytes(peek(bits), ours, _COUNTER_BYTES)
        copy_bytes(bits + 8, ours + _COUNTER_BYTES, _SPARE_BYTES)

    def _bits(self) -> np.int64:
        return np.int64(self.rng.bit_generator.state_address)  # type: ignore[attr-defined]


def state_of(generator: np.random.Generator) -> np.ndarray:
    return np.frombuffer(b"".join(ctypes.string_at(*span) for span in _spans(generator)), np.uint8)


def generator_at(state: bytes) -> np.random.Generator:
    generator = np.random.Generator(np.random.PCG64(0))
    parts = state[:_COUNTER_BYTES], state[_COUNTER_BYTES:]
    for (address, size), part in zip(_spans(generator), parts, strict=True):
        ctypes.memmove(address, part, size)
    return generator


def _spans(generator: np.random.Generator) -> list[tuple[int, int]]:
    bits = generator.bit_generator.ctypes.state_address
    return [(ctypes.c_int64.from_address(bits).value, _COUNTER_BYTES), (bits + 8, _SPARE_BYTES)]
