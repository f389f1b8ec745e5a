"""Draws from many NumPy generators in one call, through each one's C interface."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from envloom.kernels.caching import kernel

_STATE, _NEXT_WORD = range(2)
# Its own annotations count the context among the arguments of a call.
_intrinsic: Callable[[Any], Any] = extending.intrinsic


class RowGenerators:
    """A generator for each row. What is drawn here, the generator itself has drawn."""

    def __init__(self, size: int) -> None:
        self._generators: dict[int, np.random.Generator] = {}
        self._addresses = np.zeros((size, 2), np.uint64)
        for row in range(size):
            self[row] = np.random.default_rng()

    def __getitem__(self, row: int) -> np.random.Generator:
        return self._generators[row]

    def __setitem__(self, row: int, generator: np.random.Generator) -> None:
        bits = generator.bit_generator.ctypes
        pointers = (bits.state, bits.next_uint32)
        self._addresses[row] = np.array(
            [ctypes.cast(one, ctypes.c_void_p).value for one in pointers]
        )
        self._generators[row] = generator  # which keeps those addresses alive

    def words(self, rows: np.ndarray, out: np.ndarray) -> None:
        """Fill each of these rows of `out` with its `integers(2**32, dtype=np.uint32)`."""
        _words(self._addresses, rows, out)


def _call_giving(kind: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        function, state = arguments
        pointer = ir.IntType(8).as_pointer()
        declared = ir.FunctionType(context.get_value_type(kind), [pointer]).as_pointer()
        return builder.call(
            builder.inttoptr(function, declared), [builder.inttoptr(state, pointer)]
        )

    return kind(types.uint64, types.uint64), generate


@_intrinsic
def _next_word(context: Any, function: Any, state: Any) -> Any:
    return _call_giving(types.uint32)


@kernel
def _words(addresses: Any, rows: Any, out: Any) -> None:
    for row in rows:
        for at in range(out.shape[1]):
            out[row, at] = _next_word(addresses[row, _NEXT_WORD], addresses[row, _STATE])
