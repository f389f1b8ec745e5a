"""Finding a layer of an environment, among Gymnasium wrappers and envloom stages alike."""

from collections.abc import Iterator
from typing import Any

from envloom.core.stage import StagedEnv
from envloom.core.wrappers import layers
from envloom.errors import unknown


def find_wrapper(env: Any, name_or_class: str | type) -> Any:
    """The outermost wrapper or stage of that class or class name, or None."""
    for layer in _layers(env):
        if isinstance(name_or_class, str):
            if any(kind.__name__ == name_or_class for kind in type(layer).__mro__):
                return layer
        elif isinstance(layer, name_or_class):
            return layer
    return None


def is_wrapped(env: Any, name_or_class: str | type) -> bool:
    """Whether `find_wrapper` finds such a layer."""
    return find_wrapper(env, name_or_class) is not None


def unwrap(env: Any, until: str | type | None = None) -> Any:
    """The innermost environment, or the outermost layer that is an `until`."""
    if until is None:
        return env.unwrapped
    found = find_wrapper(env, until)
    if found is None:
        names = [type(layer).__name__ for layer in _layers(env)]
        raise unknown("layer", getattr(until, "__name__", until), names)
    return found


def _layers(env: Any) -> Iterator[Any]:
    for layer in layers(env):
        yield layer
        if isinstance(layer, StagedEnv):
            yield from reversed(layer.stages)
