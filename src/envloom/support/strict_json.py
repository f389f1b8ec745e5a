"""JSON has no NaN or infinity."""

import math
from typing import Any


def with_floats_spelt(data: Any, key: str) -> Any:
    """JSON data in which each of those has become an object, such as {key: "nan"}."""
    if isinstance(data, dict):
        return {name: with_floats_spelt(part, key) for name, part in data.items()}
    if isinstance(data, list):
        return [with_floats_spelt(part, key) for part in data]
    return {key: str(data)} if isinstance(data, float) and not math.isfinite(data) else data
