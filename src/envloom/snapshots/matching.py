"""Decides which of an environment's present objects a restore goes on with.

Only layers and engines are written to. Any other object may be the caller's too, so it stays as it
is if it equals the snapshot's, and is otherwise replaced by a new one.
"""

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np

from envloom.snapshots.capture import Capture, Node
from envloom.snapshots.rebuild import Rebuild


def match(rebuild: Rebuild, present: Capture, layers: int) -> None:
    """The first nodes of both tables are the layers."""
    counterparts: dict[int, int] = {}
    taken, waiting = set(), collections.deque((at, at) for at in range(layers))
    while waiting:
        at, now = waiting.popleft()
        node, other = rebuild.nodes[at], present.nodes[now]
        is_named = node.kind in ("code", "fixture")
        fits = node.kind == other.kind and (
            node.data == other.data if is_named else now not in taken
        )
        if fits and at not in counterparts:
            counterparts[at], rebuild.here[at] = now, present.values[now]
            taken.add(now)
            waiting += _paired_parts(node, other)
    rebuild.made = dict(enumerate(present.values[:layers]))
    rebuild.find_all()

    def is_same(saved: Any, now: Any) -> bool:
        if type(saved) is not list or type(now) is not list:
            return _alike(saved, now)
        if saved[0] in rebuild.made:
            return rebuild.made[saved[0]] is present.values[now[0]]
        return bool(counterparts.get(saved[0]) == now[0])

    kept = set(range(len(rebuild.nodes))) - rebuild.made.keys()
    holders, changed = collections.defaultdict(list), []
    for at in kept:
        node = rebuild.nodes[at]
        other = present.nodes[counterparts[at]] if at in counterparts else Node()
        outlines = [(n.kind, n.data, len(n.items), [*(n.attributes or ())]) for n in (node, other)]
        if not (_alike(*outlines) and all(map(is_same, node.parts(), other.parts()))):
            changed.append(at)
        for held in node.references():
            holders[held].append(at)
    while changed:
        if (at := changed.pop()) in kept:
            kept.remove(at)
            changed += holders[at]
    rebuild.made |= {at: rebuild.here[at] for at in kept}
    rebuild.filled |= kept


def _paired_parts(node: Node, now: Node) -> Iterator[tuple[int, int]]:
    theirs = _parts(now)
    for key, part in _parts(node).items():
        if type(part) is list and type(theirs.get(key)) is list:
            yield part[0], theirs[key][0]


def _parts(node: Node) -> dict[Any, Any]:
    is_mapping = node.kind.lower().endswith("dict")
    parts: dict[Any, Any] = {"__class__": node.cls, **(node.attributes or {})}
    for at, item in enumerate(node.items):
        if type(item) is list:
            is_named = is_mapping and at % 2 and type(node.items[at - 1]) is not list
            parts[(node.items[at - 1],) if is_named else at] = item
    return parts


def _alike(first: Any, second: Any) -> bool:
    """To the last bit, which `==` is not for 0.0 and -0.0, or for 1 and True."""
    kind = type(first)
    if first is second or kind is not type(second):
        return first is second
    if kind is dict:
        return _alike([*first.items()], [*second.items()])
    if kind in (list, tuple):
        return len(first) == len(second) and all(map(_alike, first, second))
    if kind in (int, str, bytes):
        return bool(first == second)
    return np.asarray(first).tobytes() == np.asarray(second).tobytes()
