"""A digest of all that some compiled code depends on. Numba's cache looks at one file only."""

import enum
import functools
import hashlib
import inspect
import sys
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from envloom.compiled.layout import Shape

_COMPILER = ("compiled.entries", "compiled.jit", "compiled.lowering", "kernels.machine")


def fingerprint(function: Callable[..., Any], shape: Shape | None) -> str:
    """Follows the function's globals, and every method of the shape's objects that it may name."""
    owners = [nested.owner for nested in shapes_in(shape)] if shape else []
    digest = hashlib.sha256(repr(shape).encode())
    for name in _COMPILER:
        digest.update(_source_digest(f"envloom.{name}"))
    queue: list[Any] = [function]
    for reached in queue:
        found: list[Any] = [cell.cell_contents for cell in reached.__closure__ or ()]
        names = [name for code in _codes(reached.__code__) for name in code.co_names]
        found += [reached.__globals__.get(name) for name in names]
        modules = [one for one in found if inspect.ismodule(one) and is_ours(one.__name__)]
        found += [getattr(owner, name, None) for owner in owners + modules for name in names]
        for code in _codes(reached.__code__):
            constants = [one for one in code.co_consts if not inspect.iscode(one)]
            digest.update(code.co_code + repr((code.co_names, constants)).encode())
        for value in [*found, *(reached.__defaults__ or ())]:
            if inspect.isfunction(value):
                digest.update(repr(vars(value).get("runs")).encode())
                queue += [value] * (value not in queue and is_ours(value.__module__))
            else:
                digest.update(_described(value))
    return digest.hexdigest()[:20]


def shapes_in(shape: Shape) -> Iterator[Shape]:
    yield shape
    for _, kind in shape.fields:
        if kind.name == "object":
            yield from shapes_in(kind.detail)


def is_ours(module: str) -> bool:
    return module.startswith("envloom.")


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if inspect.iscode(constant):
            yield from _codes(constant)


def _described(value: Any) -> bytes:
    if isinstance(value, np.ndarray):
        return repr((value.dtype, value.shape)).encode() + value.tobytes()
    if isinstance(value, enum.EnumType):
        return repr(list(value)).encode()
    if isinstance(value, tuple):
        return b"(" + b",".join(map(_described, value)) + b")"
    if isinstance(value, int | float | str | np.generic):
        return repr(value).encode()
    module = getattr(inspect.unwrap(value), "__module__", "") if callable(value) else ""
    return _source_digest(module) if is_ours(module or "") else b""  # such as an intrinsic


@functools.cache
def _source_digest(module: str) -> bytes:
    return hashlib.sha256(Path(sys.modules[module].__file__ or "").read_bytes()).digest()
