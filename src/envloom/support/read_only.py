"""Copies of an environment's attributes that refuse edits, which could not reach it."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from envloom.errors import UnsupportedError

_ENGINES = ("mujoco", "dm_control")


def read_only(value: Any) -> Any:
    """An array that cannot be written, or a view of a MuJoCo object or of an environment."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
        return value
    if type(value) is tuple:
        return tuple(map(read_only, value))
    is_live = type(value).__module__.partition(".")[0] in _ENGINES or hasattr(value, "unwrapped")
    return _Copy(value) if is_live and not hasattr(value, "__int__") else value


class _Copy:
    def __init__(self, held: Any) -> None:
        vars(self)["_held"] = held

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._held)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._held, name)
        if callable(found):
            return lambda *arguments, **keywords: read_only(found(*arguments, **keywords))
        return read_only(found)

    def __getitem__(self, key: Any) -> Any:
        return read_only(self._held[key])

    def __setattr__(self, name: Any, value: Any) -> None:
        raise UnsupportedError(
            f"This {type(self._held).__name__} is a copy, so an edit would not reach the "
            "environment. Use set_attr, as in set_attr('model.opt.timestep', 0.004). For one of "
            "your own, use copy.copy."
        )

    __setitem__ = __setattr__

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copy.copy, (self._held,)

    def __dir__(self) -> Iterator[str]:
        return iter(dir(self._held))

    def __repr__(self) -> str:
        return repr(self._held)
