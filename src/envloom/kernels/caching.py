"""Compiles a kernel once for each machine, where there is a folder to keep it in."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """`function` compiled at its first call, and by default run without the GIL."""
    options = {"nogil": True, **options}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:
        # The install and the home folder are both read-only, as in many containers. A shared
        # temporary folder would not do: Numba unpickles what it finds in its cache.
        return njit(**options)(function)
