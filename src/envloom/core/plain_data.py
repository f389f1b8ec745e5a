"""The values that a saved state may hold, as a JSON tree and a list of byte strings."""

import collections
from typing import Any

import numpy as np
from gymnasium.spaces import GraphInstance

from envloom.core.seeding import generator_from_state
from envloom.errors import RefusedSnapshotError, brief

ATOMS = frozenset({type(None), bool, int, float, str})
"""JSON's own, which need no look inside and no copy."""
_ARRAY_KINDS = "biufcSU"


def encode(value: Any, blobs: list[bytes]) -> Any:
    """JSON's own values stay as they are; any other becomes an object with one tagged entry."""
    kind = type(value)
    if kind in ATOMS:
        return value
    if kind is list:
        return [item if type(item) in ATOMS else encode(item, blobs) for item in value]
    if kind in (tuple, set):
        return {kind.__name__: encode(list(value), blobs)}
    if kind in (dict, collections.OrderedDict):
        tag = "dict" if kind is dict else "ordered_dict"
        pairs = zip(encode(list(value), blobs), encode(list(value.values()), blobs), strict=True)
        return {tag: list(map(list, pairs))}
    if kind is collections.deque:
        return {"deque": encode([list(value), value.maxlen], blobs)}
    if kind is GraphInstance:
        return {"graph": encode(list(value), blobs)}
    if kind is bytes:
        blobs.append(value)
        return {"bytes": len(blobs) - 1}
    if kind is np.random.Generator:
        return {"generator": encode(value.bit_generator.state, blobs)}
    if kind is np.random.RandomState:
        return {"random_state": encode(value.get_state(legacy=False), blobs)}
    # A subclass, such as a masked array, would come back as something else.
    if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in _ARRAY_KINDS:
        blobs.append(value.tobytes())
        tag = "array" if isinstance(value, np.ndarray) else "scalar"
        return {tag: [len(blobs) - 1, value.dtype.str, value.shape]}
    raise RefusedSnapshotError(f"A snapshot cannot hold a {kind.__name__}: {brief(value)}.")


def is_storable(value: Any) -> bool:
    try:
        encode(value, [])
    except (RefusedSnapshotError, RecursionError):
        return False
    return True


def decode(node: Any, blobs: list[memoryview]) -> Any:
    if isinstance(node, list):
        return [item if type(item) in ATOMS else decode(item, blobs) for item in node]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    content = decode(content, blobs)
    if tag in ("array", "scalar"):
        index, dtype, shape = content
        if np.dtype(dtype).kind not in _ARRAY_KINDS:
            raise ValueError(f"an array of {dtype}")
        # An empty string has no bytes to read from.
        array = (
            np.frombuffer(blobs[index], dtype) if np.dtype(dtype).itemsize else np.zeros(1, dtype)
        )
        array = array.reshape(shape).copy()
        return array if tag == "array" else array[()]
    if tag == "bytes":
        return bytes(blobs[content])
    if tag == "random_state":
        random_state = np.random.RandomState(0)
        random_state.set_state(content)
        return random_state
    makers: dict[str, Any] = {
        "tuple": tuple,
        "set": set,
        "dict": dict,
        "ordered_dict": collections.OrderedDict,
        "deque": lambda parts: collections.deque(*parts),
        "graph": lambda parts: GraphInstance(*parts),
        "generator": generator_from_state,
    }
    return makers[tag](content)
