"""What shapes a plan's results and is not in its hash: values that its code reads, and files.

The hash names a function, so `make_env(g=10)` and `make_env(g=1)` return closures with one hash.
Run folders and snapshots record these inputs beside the hash, and refuse another value.
"""

import contextlib
import dis
import functools
import hashlib
import inspect
import json
import os
import types
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from envloom.config.hashing import OBJECT_KEY, content_of, digest, held_by

_OF_THE_RUN = {"seed", "rank", "idx", "run_name", "capture_video", "log_dir", "monitor_dir"}
"""What CleanRL's and SB3's `make_env` capture about a run. A plan's hash has no seed either."""
_WRITING_METHODS = {"append", "appendleft", "add", "extend", "update", "setdefault", "pop", "put"}
_LOADS = ("LOAD_DEREF", "LOAD_GLOBAL", "LOAD_FAST")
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
    return {f"{owner}'s {name}": as_number_or_digest(value) for name, value in _read_by(code, 0)}


def objects_among(owner: str, values: Mapping[str, Any]) -> dict[str, str]:
    """The same for settings that are not plain data, which a snapshot's hash knows by name."""
    found: dict[str, str] = {}
    for name, value in values.items():
        if callable(value):
            found |= captured_values(f"{owner}'s {name}", value)
        if not inspect.isroutine(value) and OBJECT_KEY in json.dumps(content_of(value, False)):
            found[f"{owner}'s {name}"] = as_number_or_digest(value)
    return found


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
    steps = list(_instructions(code))
    read: dict[str, Any] = {}
    written = {step.argval for step in steps if step.opname in ("STORE_DEREF", "STORE_GLOBAL")}
    called = []
    for at, step in enumerate(steps):
        is_global = step.opname == "LOAD_GLOBAL"
        scope = function.__globals__ if is_global else own
        # From Python 3.13 on, one instruction may load two variables.
        names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        for name in (one for one in names if step.opname.startswith(_LOADS) and one in scope):
            following = steps[at + 1 : at + 8] if name == names[-1] else []
            path, value = _attribute_used(name, scope[name], following)
            if _is_written(following[path.count(".") :]):
                written.add(path)
            elif is_global and isinstance(value, type):
                called.append(value.__qualname__)
            elif not (is_global and (inspect.ismodule(value) or inspect.isroutine(value))):
                read[path] = value
    if function.__name__ == "<lambda>":  # which has no name to be told apart by
        read["code"] = [*called, *filter(_is_literal, map(_constant, steps))]
    return {name: value for name, value in read.items() if name not in written}


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _attribute_used(path: str, value: Any, following: list[dis.Instruction]) -> tuple[str, Any]:
    """No property is run, and a method stands for all of its object."""
    for step in following:
        if step.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
            break
        if inspect.ismodule(value) and not isinstance(vars(value).get(step.argval), int | float):
            break
        held = held_by(value)
        if isinstance(held, dict) and step.argval in held:
            part = held[step.argval]
        else:
            part = inspect.getattr_static(value, step.argval, property())
        if hasattr(type(part), "__get__"):
            break
        path, value = f"{path}.{step.argval}", part
    return path, value


def _is_written(following: list[dis.Instruction]) -> bool:
    """Whether the value just loaded is a log or a counter: `x.append`, `x.n += 1`, `x[k] = v`."""
    match [(step.opname, step.argval) for step in following[:2]]:
        case [("LOAD_ATTR" | "LOAD_METHOD", name), *_]:
            return name in _WRITING_METHODS
        case [("STORE_ATTR", _), *_] | [("COPY", 1), ("LOAD_ATTR", _)]:
            return True
        case [_, ("STORE_SUBSCR", _) | ("COPY", 2)]:
            return True
    return False


def _constant(step: dis.Instruction) -> Any:
    return step.argval if step.opname in ("LOAD_CONST", "RETURN_CONST", "LOAD_SMALL_INT") else None


def _is_literal(constant: Any) -> bool:
    """A tuple of text is a call's keywords, which Python versions load in different ways."""
    if isinstance(constant, tuple):
        return not all(isinstance(part, str) for part in constant)
    return isinstance(constant, str | int | float)


def as_number_or_digest(value: Any) -> str:
    """Text is never stored, since it may be a secret."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if value is None or type(value) in (bool, int, float):
        return str(value)
    return f"#{digest(content_of(_state(value, _DEEPEST_VALUE)))}"


def _state(value: Any, depth: int) -> Any:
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
        # One level only: what an object holds in others, as a logger does, is seldom a setting.
        attributes = getattr(value, "__dict__", {}) if depth == _DEEPEST_VALUE else {}
        public = {key: part for key, part in attributes.items() if key[0] != "_"}
        return [type(value).__name__, _state(public, depth - 1)]
    if isinstance(held, Mapping):
        return {
            key: _state(part, depth - 1) for key, part in held.items() if key not in _OF_THE_RUN
        }
    return held if isinstance(held, str) else [_state(part, depth - 1) for part in held]
