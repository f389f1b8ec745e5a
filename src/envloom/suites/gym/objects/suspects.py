"""What code may use that no snapshot holds. It is often harmless, so it only explains a refusal."""

import datetime
import functools
import os
import time
import uuid
from typing import Any

_CLOCK = "the clock"
_BY_IDENTITY = {
    id(os.environ): "os.environ",
    id(os.getenv): "os.environ",
    id(datetime.datetime): _CLOCK,
    id(id): "id()",
    id(globals): "globals()",
}
_BY_MODULE = {time.__name__: _CLOCK, uuid.__name__: "uuid"}
_CACHE = type(functools.cache(id))


def is_cache(value: Any) -> bool:
    return type(value) is _CACHE


def suspicion_of(value: Any, names: tuple[str, ...] = ()) -> str | None:
    """`names` are those by which the code reaches the value, such as `cv2`, `randu`."""
    if is_cache(value):
        return f"the cache of {getattr(value, '__qualname__', 'a function')}"
    if type(value).__module__.startswith("numba."):
        return "Numba's own generator"
    if names[:1] == ("cv2",) and names[-1].startswith("rand"):
        return "OpenCV's own generator"
    if type(value).__name__.endswith(("function", "function_or_method")):
        return _BY_IDENTITY.get(id(value)) or _BY_MODULE.get(value.__module__)
    return _BY_IDENTITY.get(id(value))
