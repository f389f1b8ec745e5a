"""An environment's values by path, such as `gravity` or `model.geom_friction[floor, 0]`."""

import re
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from envloom.core.wrappers import layers
from envloom.errors import ConfigError, brief, unknown

_PATH = re.compile(r"\s*(\w+(?:\.\w+)*)\s*(?:\[([^][]+)\])?\s*")
_last_writers: "weakref.WeakValueDictionary[Any, Quantity]" = weakref.WeakValueDictionary()


def parse_path(path: object) -> tuple[list[str], list[str | int]]:
    """The names between its dots, and the keys in its brackets."""
    match = _PATH.fullmatch(path) if isinstance(path, str) else None
    if match is None:
        raise ConfigError(
            f"{brief(path)} names no attribute. Write it as gravity, config.wind or "
            "model.geom_friction[floor, 0]."
        )
    keys = [key.strip() for key in match[2].split(",")] if match[2] else []
    return match[1].split("."), [
        int(key) if re.fullmatch(r"-?\d+", key) else key.strip("'\"") for key in keys
    ]


def is_path(name: str) -> bool:
    return _PATH.fullmatch(name) is not None


def is_model_field(path: str) -> bool:
    """For a simulator on MuJoCo."""
    return path.startswith("model.")


def spelt_plainly(path: object) -> str:
    names, keys = parse_path(path)
    return ".".join(names) + (f"[{', '.join(map(str, keys))}]" if keys else "")


class Quantity:
    """What `names` lead to from `root`, or the entries `index` of that.

    It is looked up each time, since a reset may replace the objects on the way.
    """

    derive: Callable[[], None] | None = None
    """Brings the constants that follow from it up to date. Those who `set` it call this."""
    writes_in_place = False
    """Otherwise an array is replaced, since environments may share their default one."""
    is_real = False
    """Whether it takes any number, even if it happens to hold a whole one."""
    _written: Any = None

    def __init__(self, root: Any, names: Sequence[str], index: Sequence[Any] = ()) -> None:
        self.root, self.names, self.index = root, names, tuple(index)
        try:
            self.get()
        except (LookupError, TypeError):
            raise ConfigError(f"{'.'.join(names)} has no entry {list(index)}.") from None

    def get(self) -> Any:
        value = _child(self._owner(), self.names[-1])
        for key in () if isinstance(value, np.ndarray) else self.index:
            value = value[key]
        return value[self.index].copy() if isinstance(value, np.ndarray) else value

    def unlocked(self) -> Self:
        """Ready to be set. It raises where that would have no effect, or a wrong one."""
        return self

    def assign(self, value: Any) -> None:
        """Set it, and what follows from it."""
        self.unlocked()
        try:
            self.set(value)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"{'.'.join(self.names)} cannot be {brief(value)}: {error}") from None
        if self.derive is not None:
            self.derive()

    def set(self, value: Any) -> None:
        owner, name = self._owner(), self.names[-1]
        held = _child(owner, name)
        if self.writes_in_place and isinstance(held, np.ndarray):
            held[self.index or ...] = value
            return
        value = _with_entry(held, self.index, value)
        if isinstance(owner, dict):
            owner[name] = value
        else:
            setattr(owner, name, value)
        if not self.writes_in_place and owner is not self.root:
            self._written = id(owner), name, self.index
            _last_writers[self._written] = self

    def is_shared(self) -> bool:
        """Whether another environment has since set the very same attribute."""
        return self._written is not None and _last_writers.get(self._written) is not self

    def _owner(self) -> Any:
        owner = self.root
        for name in self.names[:-1]:
            owner = _child(owner, name)
        return owner


def quantity_in(env: Any, path: str) -> Quantity:
    """In the innermost layer that has it, since an old wrapper passes on reads but not writes."""
    names, keys = parse_path(path)
    found = list(layers(env))[::-1]
    return Quantity(next((one for one in found if hasattr(one, names[0])), found[0]), names, keys)


def _child(owner: Any, name: str) -> Any:
    try:
        return owner[name] if isinstance(owner, Mapping) else getattr(owner, name)
    except (KeyError, AttributeError):
        known = map(str, owner) if isinstance(owner, Mapping) else dir(owner)
        visible = (one for one in known if not one.startswith("__"))
        raise unknown(f"attribute of {type(owner).__name__}:", name, visible) from None


def _with_entry(held: Any, index: tuple[Any, ...], value: Any) -> Any:
    """A changed copy, of the same type."""
    if isinstance(held, np.ndarray):
        held = held.astype(np.result_type(held, 0.0) if _has_fractions(value) else held.dtype)
        held[index or ...] = value
        return held
    if not index:
        is_listed = isinstance(value, np.ndarray) and type(held) in (list, tuple)
        return type(held)(value.tolist()) if is_listed else value
    changed: Any = dict(held) if isinstance(held, Mapping) else list(held)
    changed[index[0]] = _with_entry(held[index[0]], index[1:], value)
    return tuple(changed) if isinstance(held, tuple) else changed


def _has_fractions(value: Any) -> bool:
    return np.asarray(value).dtype.kind == "f"
