"""The space of an environment's global state, where it has a `state()` and declares none."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from envloom.core.spaces import Space
from envloom.core.wrappers import layers

_ONLY_FORWARD = ("pettingzoo.utils.", "envloom.")
"""The modules whose `state` methods refuse, or hand on to the layer beneath."""


def state_space_of(env: Any, factory: Callable[[], Any]) -> Space | None:
    """A state shows only after a reset, which a spare takes, lest it use up a game of `env`."""
    declared: Space | None = getattr(env, "state_space", None)
    if declared is not None or not any(map(_has_own_state, layers(env))):
        return declared
    spare = factory()
    try:
        spare.reset()
        return _space_holding(spare.state())
    except NotImplementedError:
        return None
    finally:
        if spare.unwrapped is not env.unwrapped:
            spare.close()


def _has_own_state(layer: Any) -> bool:
    method = getattr(layer, "state", None)
    return callable(method) and not getattr(method, "__module__", "").startswith(_ONLY_FORWARD)


def _space_holding(state: Any) -> Space | None:
    """None for a state that no array holds. `call("state")` still reads that."""
    if isinstance(state, Mapping | tuple):
        items = state.items() if isinstance(state, Mapping) else enumerate(state)
        parts: dict[Any, Any] = {key: _space_holding(part) for key, part in items}
        if not parts or any(part is None for part in parts.values()):
            return None
        is_named = isinstance(state, Mapping)
        return spaces.Dict(list(parts.items())) if is_named else spaces.Tuple(parts.values())
    try:
        array = np.asarray(state)
    except ValueError:  # rows of different lengths
        return None
    dtype: Any = array.dtype
    if dtype.kind not in "biuf" or not array.size:
        return None
    if dtype.kind == "f" or dtype == np.int64:  # Python's whole numbers may later have fractions
        return spaces.Box(-np.inf, np.inf, array.shape, dtype if dtype.kind == "f" else np.float64)
    if dtype.kind == "b":
        return spaces.Box(0, 1, array.shape, np.int8)
    return spaces.Box(np.iinfo(dtype).min, np.iinfo(dtype).max, array.shape, dtype)
