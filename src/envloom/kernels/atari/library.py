"""Finds the compiled core, which setup.py builds where there is a C compiler."""

import ctypes
import functools
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path


def library_path() -> str | None:
    # The plainest name first: a checkout may still hold a build under one Python's own.
    paths = (Path(__file__).with_name(f"_core{suffix}") for suffix in reversed(EXTENSION_SUFFIXES))
    return next((str(path) for path in paths if path.exists()), None)


@functools.cache
def library() -> ctypes.CDLL:
    """Calls through it release the GIL. Raises OSError if the core is missing or does not load."""
    path = library_path()
    if path is None:
        raise OSError("it was not built")
    return ctypes.CDLL(path)
