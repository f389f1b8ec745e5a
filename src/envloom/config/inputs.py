"""What shapes a plan's results and is not in its hash: values that its code reads, and files.

The hash names a function, so `make_env(g=10)` and `make_env(g=1)` return closures with one hash.
Run folders and snapshots record these inputs beside the hash, and refuse another value.
"""

import contextlib
import functools
import hashlib
import inspect
import itertools
import json
import os
import types
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from envloom.config.hashing import OBJECT_KEY, content_of, digest, held_by
from envloom.support import bytecode

_OF_THE_RUN = {"seed", "rank", "idx", "run_name", "capture_video", "log_dir", "monitor_dir"}
"""What CleanRL's and SB3's `make_env` capture about a run. A plan's hash has no seed either."""
_WRITING_METHODS = {"append", "appendleft", "add", "extend", "update", "setdefault", "pop", "put"}
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_DEEPEST_CODE = 4
_DEEPEST_VALUE = 6


def file_digests(paths: Iterable[str | Path]) -> dict[str, str]:
    """A file that cannot be read is left out. Its suite says what is wrong with it."""
    digests = {}
    for path in paths:
        if os.path.isfile(expanded := os.path.expanduser(path)) and os.access(expanded, os.R_OK):
            with open(expanded, "rb") as file:
                digests[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def captured_values(owner: str, code: Any) -> dict[str, str]:
    """What a function, class or callable object reads, each as a number or a digest."""
    read = _read_by(code, 0)
    return dict(entry for name, value in read for entry in _entries(f"{owner}'s {name}", value))


def objects_among(owner: str, values: Mapping[str, Any]) -> dict[str, str]:
    """The same for settings that are not plain data, which a snapshot's hash knows by name."""
    found: dict[str, str] = {}
    for name, value in values.items():
        if callable(value):
            found |= captured_values(f"{owner}'s {name}", value)
        if not inspect.isroutine(value) and OBJECT_KEY in json.dumps(content_of(value, False)):
            found.update(_entries(f"{owner}'s {name}", value))
    return found


def as_number_or_digest(value: Any) -> str:
    return "".join(shown for _, shown in _entries("", value))


def _read_by(code: Any, depth: int, instance: Any = None) -> Iterator[tuple[str, Any]]:
    if depth > _DEEPEST_CODE:
        return
    if isinstance(code, functools.partial):
        yield from _read_by(code.func, depth)
        variables = {f"argument {at + 1}": value for at, value in enumerate(code.args)}
        variables |= code.keywords
    elif isinstance(code, types.MethodType):
        yield from _read_by(code.__func__, depth, code.__self__)
        return
    elif isinstance(code, types.FunctionType):
        variables = _variables(code, instance)
    elif isinstance(code, type):
        own = vars(code) if "<locals>" in code.__qualname__ else {}
        variables = {key: part for key, part in own.items() if key == "__init__" or key[0] != "_"}
    else:
        yield from _read_by(type(code).__call__, depth + 1, code)
        return
    for name, value in variables.items():
        if name.rpartition(".")[2] not in _OF_THE_RUN:
            yield name, value
            if _is_local_code(value):
                yield from ((f"{name}.{key}", part) for key, part in _read_by(value, depth + 1))


def _is_local_code(value: Any) -> bool:
    is_code = isinstance(value, type | types.FunctionType)
    return isinstance(value, functools.partial) or (is_code and "<" in value.__qualname__)


def _variables(function: types.FunctionType, instance: Any) -> dict[str, Any]:
    """Only the attributes that it uses, or `args.resume` would make `args.env_id` another task."""
    code = function.__code__
    parameters = code.co_varnames[: code.co_argcount]
    defaults = dict(zip(parameters[::-1], (function.__defaults__ or ())[::-1], strict=False))
    own = defaults | (function.__kwdefaults__ or {})
    if instance is not None and parameters:
        own[parameters[0]] = instance
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            own[name] = cell.cell_contents
    own.pop("__class__", None)  # which super() reads
    scopes = {"global": function.__globals__, "free": own, "local": own}
    read, written = {}, set()
    for use in bytecode.uses_in(code):
        scope, name, *steps = use.path
        if name in scopes.get(scope, ()):
            path, value = _attribute_used(name, scopes[scope][name], steps)
            rest = steps[path.count(".") :]
            is_code = isinstance(value, type | types.ModuleType) or inspect.isroutine(value)
            if use.how in ("set", "update") or _WRITING_METHODS.intersection(rest[:1]):
                written.add(path)
            elif not (scope == "global" and is_code):
                read[path] = value
    if function.__name__ == "<lambda>":  # which has no name to be told apart by
        read["code"] = _literals(function)
    return {name: value for name, value in read.items() if name not in written}


def _literals(function: types.FunctionType) -> list[Any]:
    """The classes that it names, then its constants."""
    codes, namespace = bytecode.nested(function.__code__), function.__globals__
    steps = [step for code in codes for step in bytecode.instructions(code)]
    named = [
        _attribute_used(
            "", namespace.get(step.argval), [after.argval] * (after.opname in _ATTRIBUTE_LOADS)
        )[1]
        for step, after in itertools.pairwise(steps)
        if step.opname == "LOAD_GLOBAL"
    ]
    constants = [step.argval for step in steps if step.opname in ("LOAD_CONST", "RETURN_CONST")]
    classes = [one.__qualname__ for one in named if isinstance(one, type)]
    return [*classes, *filter(_is_literal, constants)]


def _attribute_used(path: str, value: Any, names: list[str]) -> tuple[str, Any]:
    """No property is run, and a method stands for all of its object."""
    for name in itertools.takewhile(str.isidentifier, names):
        if inspect.ismodule(value) and not isinstance(vars(value).get(name), int | float):
            break
        held = held_by(value)
        is_held = isinstance(held, dict) and name in held
        part = held[name] if is_held else inspect.getattr_static(value, name, property())
        if hasattr(type(part), "__get__"):
            break
        path, value = f"{path}.{name}", part
    return path, value


def _is_literal(constant: Any) -> bool:
    """A tuple of text is a call's keywords, which Python versions load in different ways."""
    if isinstance(constant, tuple):
        return not all(isinstance(part, str) for part in constant)
    return isinstance(constant, str | int | float)


def _entries(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Text is never stored, since it may be a secret."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and value.is_integer():
        yield name, str(int(value))
    elif value is None or type(value) in (bool, int, float):
        yield name, str(value)
    else:
        tables: list[str] = []
        yield name, f"#{digest(content_of(_state(value, _DEEPEST_VALUE, tables)))}"
        if tables:  # under a name of their own, so that files which lack it still fit
            yield f"{name} (its data)", f"#{digest(tables)}"


def _arrays_in(value: Any) -> list[Any]:
    """All that a data frame, a tensor, a sparse matrix, an image or a graph holds."""
    offered = set(dir(type(value)))
    if "iloc" in offered:
        columns = [one for _, one in value.items()] if value.ndim > 1 else [value]
        return [value.index, [str(one.name) for one in columns], *columns]
    if "tocoo" in offered:
        return [value.shape, (entries := value.tocoo()).row, entries.col, entries.data]
    if "adjacency" in offered:
        return [str(content_of([*value.nodes(data=True), *value.edges(data=True)]))]
    if "detach" in offered and "cpu" in offered:
        return [value.detach().cpu().double()]
    is_on_disk = "file" in offered  # as HDF5's are, which may not fit in memory
    is_array = {"__array__", "__array_interface__"} & offered and not is_on_disk
    return (
        [value, *map(str, getattr(value, "column_names", getattr(value, "columns", ())))]
        if is_array
        else []
    )


def _checksum(part: Any) -> str:
    array = np.asarray(part)
    data = str(content_of(array.tolist())).encode() if array.dtype.hasobject else array.tobytes()
    return f"{array.shape} {hashlib.sha256(data).hexdigest()}"


def _state(value: Any, depth: int, tables: list[str]) -> Any:
    """A container's contents, an object's public attributes, or the name of code."""
    if value is None or isinstance(value, str | int | float | Path | np.generic):
        return value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return [value.shape, value.tobytes()]
    if isinstance(value, type) or inspect.isroutine(value) or inspect.ismodule(value):
        return getattr(value, "__name__", None)
    if depth <= 0:
        return type(value).__name__
    held = value if isinstance(value, dict | list | tuple) else held_by(value)
    if held is None:
        tables += map(_checksum, _arrays_in(value))
        # One level only: what an object holds in others, as a logger does, is seldom a setting.
        attributes = getattr(value, "__dict__", {}) if depth == _DEEPEST_VALUE else {}
        public = {key: part for key, part in attributes.items() if key[0] != "_"}
        return [type(value).__name__, _state(public, depth - 1, tables)]
    if isinstance(held, Mapping):
        return {
            key: _state(part, depth - 1, tables)
            for key, part in held.items()
            if key not in _OF_THE_RUN
        }
    return held if isinstance(held, str) else [_state(part, depth - 1, tables) for part in held]
