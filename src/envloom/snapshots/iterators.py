"""Where an iterator stands, as pickle has it. From Python 3.14 on, those of itertools don't say."""

import ast
import gc
import itertools
import operator
import sys
import warnings
from typing import Any


def reduced(iterator: Any) -> list[Any]:
    """The arguments that make it, and then its position if they do not hold that."""
    if sys.version_info >= (3, 14) and type(iterator).__module__ == "itertools":
        return _from_its_parts(iterator)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return list(iterator.__reduce__()[1:])


def set_position(iterator: Any, position: Any) -> Any:
    if hasattr(iterator, "__setstate__"):
        iterator.__setstate__(position)
        return iterator
    (seen, has_seen_all), (source, own) = position, _parts(iterator)
    if has_seen_all:
        rest = list(source)
        return itertools.cycle(rest + seen[: len(seen) - len(rest)])
    own[:] = seen
    return iterator


def _parts(iterator: Any) -> list[Any]:
    return [part for part in gc.get_referents(iterator) if part is not type(iterator)]


def _from_its_parts(iterator: Any) -> list[Any]:
    if isinstance(iterator, itertools.count):
        return [ast.literal_eval(repr(iterator).removeprefix("count")[:-1] + ",)")]
    if isinstance(iterator, itertools.repeat):
        times = operator.length_hint(iterator, sys.maxsize)
        return [(*_parts(iterator), *[times] * (times < sys.maxsize))]
    *source, seen = _parts(iterator)
    if source:
        return [tuple(source), (seen, False)]
    return [(list(itertools.islice(iterator, len(seen))),)]  # a whole round leaves it as it was
