"""Users' values and code as JSON data that is the same in every run."""

import argparse
import dataclasses
import enum
import functools
import hashlib
import json
import types
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from envloom.config.files import without_omegaconf

OBJECT_KEY = "python object"
"""Stands for a value that is not data, by its name."""


def digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:12]


def name_of(code: Any, by_content: bool = True) -> str:
    """The name of a function or class, or of an object's class, with a partial's arguments."""
    if isinstance(code, functools.partial):
        arguments = json.dumps(content_of([code.args, code.keywords], by_content), sort_keys=True)
        return f"{name_of(code.func, by_content)}{arguments}"
    if by_content and (game := _pettingzoo_game(code)):
        return name_of(game)
    is_named = isinstance(code, type) or (callable(code) and hasattr(code, "__qualname__"))
    named: Any = code if is_named else type(code)
    return f"{getattr(named, '__module__', None)}:{named.__qualname__}"


def _pettingzoo_game(code: Any) -> Any:
    """Every game's `parallel_env` is one function of PettingZoo's, around the game's own code."""
    if isinstance(code, types.FunctionType) and "<locals>" in code.__qualname__:
        is_theirs = code.__module__.partition(".")[0] in ("pettingzoo", "mpe2")
        held = [cell.cell_contents for cell in code.__closure__ or ()] if is_theirs else []
        return held[0] if len(held) == 1 and callable(held[0]) else None
    return None


def content_of(value: Any, by_content: bool = True, within: tuple[int, ...] = ()) -> Any:
    """Without `by_content`, a container other than a dict, list or tuple counts by its type."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Path):
        return str(value)
    if id(value) in within:
        return {OBJECT_KEY: name_of(type(value))}
    inner = functools.partial(content_of, by_content=by_content, within=(*within, id(value)))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "biufU" else inner(value.tolist())
    if isinstance(value, list | tuple):
        return [inner(part) for part in value]
    if isinstance(value, dict):
        if any(all(isinstance(key, kind) for key in value) for kind in (str, int | float)):
            return {key: inner(part) for key, part in value.items()}
        return sorted(([inner(key), inner(part)] for key, part in value.items()), key=repr)
    held = held_by(value) if by_content else None
    return {OBJECT_KEY: name_of(value, by_content)} if held is None else inner(held)


def held_by(value: Any) -> Any:
    """What a container holds, as a dict, a list or text. None for anything else."""
    if type(value).__module__.startswith("multiprocessing."):
        return None  # another process changes what it holds
    if (plain := without_omegaconf(value)) is not value:
        return plain
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value, key=lambda part: repr(content_of(part)))
    if isinstance(value, bytes | bytearray):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, enum.Enum | range | slice | complex | np.dtype):
        return str(value)
    if isinstance(value, Sequence):
        return list(value)
    if isinstance(value, argparse.Namespace | types.SimpleNamespace | BaseModel):
        return vars(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if type(value).__module__.startswith("ml_collections."):
        return dict(value.items())
    return None
