"""Walks an environment's wrappers, whichever library they are of."""

from collections.abc import Iterator
from typing import Any

_BASE_CLASSES = {"Wrapper", "VectorWrapper", "BaseWrapper", "BaseParallelWrapper"}
_BASE_CLASSES |= {"aec_to_parallel_wrapper", "parallel_to_aec_wrapper"}
"""Gymnasium's, old Gym's and PettingZoo's. By name, since the last two may not be installed."""


def layers(env: Any) -> Iterator[Any]:
    """`env` and all beneath it, from the outside in."""
    yield env
    kind = type(env)
    if hasattr(kind, "wraps_old_gym") or any(c.__name__ in _BASE_CLASSES for c in kind.__mro__):
        inner = vars(env).get("env", vars(env).get("aec_env"))
        if inner is not None:
            yield from layers(inner)
