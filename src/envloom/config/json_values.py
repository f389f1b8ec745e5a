"""Settings as strict JSON and back. What JSON lacks is an object that names its Python type."""

from pathlib import Path
from typing import Any

import numpy as np

from envloom.config.hashing import OBJECT_KEY, content_of, name_of
from envloom.errors import ConfigError, brief
from envloom.support.strict_json import with_floats_spelt

_READERS: dict[str, Any] = {
    "python float": float,
    "python path": Path,
    "python tuple": tuple,
    "python set": set,
    "python frozenset": frozenset,
    "python dict": dict,
    "numpy array": lambda held: np.array(held["values"], _number_type(held["dtype"])),
}


def to_json_values(values: dict[str, Any]) -> dict[str, Any]:
    """A field's annotation restores its type. Nothing does so for a constructor's keywords."""
    data = {
        name: _typed(value) if name == "keywords" else content_of(value, by_content=False)
        for name, value in values.items()
    }
    return dict(with_floats_spelt(data, "python float"))


def from_json_value(value: Any) -> Any:
    if type(value) is list:
        return [from_json_value(part) for part in value]
    if type(value) is not dict:
        return value
    read = {key: from_json_value(part) for key, part in value.items()}
    if len(read) != 1 or (kind := next(iter(read))) not in _READERS:
        return read
    try:
        return _READERS[kind](read[kind])
    except (TypeError, ValueError, LookupError, OverflowError):
        raise ConfigError(f"{brief(read[kind])} is not a {kind}.") from None


def _typed(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float | np.generic):
        return content_of(value, by_content=False)
    if isinstance(value, Path):
        return {"python path": str(value)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        return {"numpy array": {"dtype": value.dtype.str, "values": value.tolist()}}
    if isinstance(value, dict):
        if all(isinstance(key, str) for key in value):
            return {key: _typed(part) for key, part in value.items()}
        return {"python dict": _typed([list(item) for item in value.items()])}
    if isinstance(value, list):
        return [_typed(part) for part in value]
    if type(value) in (tuple, set, frozenset):
        parts = list(value) if type(value) is tuple else sorted(value, key=repr)
        return {f"python {type(value).__name__}": _typed(parts)}
    return {OBJECT_KEY: name_of(value)}


def _number_type(name: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(str(name))
    if dtype.kind not in "biufU":
        raise ValueError(name)
    # The text sets its own width, so that a file cannot ask for gigabytes a letter.
    return np.dtype(str) if dtype.kind == "U" else dtype
