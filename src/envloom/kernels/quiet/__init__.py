"""The two loops of a step in which nothing happens, in C. Each hands all else back to Python.

Both are absent from an install that found no compiler, where the general code does their work.
"""

import importlib
import importlib.util
from typing import Any


def _compiled(name: str) -> Any:
    module = f"{__name__}.{name}"
    return importlib.util.find_spec(module) and importlib.import_module(module)


rows, exchange = _compiled("_rows"), _compiled("_exchange")
