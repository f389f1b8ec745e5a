"""Memory for many rows, which takes no room until it is written."""

import contextlib
import ctypes
import mmap
import sys

import numpy as np

_ALIGNMENT = 64
_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0  # Python names it from 3.13 on


def allocate(rows: int, size: int) -> np.ndarray:
    """Zeros, with each row on cache lines of its own. A forked child gets a copy."""
    stride = -(-size // _ALIGNMENT) * _ALIGNMENT
    private = {"flags": mmap.MAP_PRIVATE | _MAP_NORESERVE} if hasattr(mmap, "MAP_PRIVATE") else {}
    memory = mmap.mmap(-1, rows * stride, **private)
    with contextlib.suppress(AttributeError, OSError):  # a system without huge pages
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, np.uint8).reshape(rows, stride)


def address_of(array: np.ndarray) -> int:
    """Of a contiguous array. Where it is writable, this is twice as fast as `ctypes.data`."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return array.ctypes.data


def copy_into(target: np.ndarray, source: np.ndarray) -> None:
    """For contiguous arrays of one size and dtype. Compiled, it is one call of `memcpy`."""
    target[...] = source
