"""Reads what versions 0.1 and 0.2 stored of users' environments.

Those files may hold a replay, globals and closures. To play on as they did, a load replays, sets
those variables, and refills the objects that the environment was built with.
"""

import collections
import hashlib
import itertools
import re
import sys
from types import CellType, FunctionType
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from envloom.errors import SnapshotError
from envloom.snapshots import engines, kinds, library_kinds
from envloom.snapshots.capture import Capture, Node, Place
from envloom.snapshots.classify import attributes_of, is_plain, kind_beneath, kind_of
from envloom.snapshots.kinds import ABSENT
from envloom.snapshots.program import Program, cells_of
from envloom.snapshots.rebuild import NotBuiltError, Rebuild
from envloom.snapshots.replay import replay
from envloom.support import bytecode

if TYPE_CHECKING:
    from envloom.snapshots.env_state import EnvState

Variable = tuple[Any, str]
"""An attribute's owner or a module's namespace, and a name."""
_GRAPH = "<objects>"


def load(state: "EnvState", saved: Any, is_new: bool) -> None:
    if isinstance(saved, dict):  # MiniGrid's
        saved = [[type(state.env).__name__, None], [_GRAPH, {"now": saved}]]
    graph = saved[-1][1] if saved[-1][0] == _GRAPH else {}
    states = saved[: -1 if graph else None]
    # They took an environment in old Gym's interface as one layer, with all its wrappers.
    layers = [layer for layer in state.layers if isinstance(layer, gymnasium.Env)]
    roots = [layer for layer in state.walked if isinstance(layer, gymnasium.Env)]
    if is_new and graph and graph["now"]["needs reset"]:
        raise NotBuiltError
    has_log = states[-1][0] == "EpisodeLog" != type(layers[-1]).__name__
    state.load_layers(states[: -1 if has_log else None], layers[: -1 if has_log else None])
    if "before reset" in graph:
        _load_table(state, graph["before reset"], roots, 1)
    if has_log and states[-1][1] is not None:
        replay(layers[-1], states[-1][1])
    if graph:
        _load_table(state, graph["now"], roots, len(roots))
        state.load_spaces(graph.get("spaces", {}))


def _load_table(state: "EnvState", saved: dict[str, Any], roots: list[Any], count: int) -> None:
    """Its first `count` rows are layers."""
    known, program = state.known(_address), state.objects.program
    present = Capture(program, state.walked, known)
    reached = state.objects.review(present, known).functions
    variables = _variables(program, [*present.values, *reached])
    last = len(state.every_layer()) - 1  # beneath a log, it counted as one layer further in
    known |= {re.sub(rf"^layer {last}\b", f"layer {last + 1}", k): v for k, v in known.items()}
    known |= {f"open layer {at}": one for at, one in enumerate(roots)}
    tables = [(saved["nodes"], roots[:count], saved["variables"]["changed"])]
    for label, copy in saved["variables"]["unchanged"].items():  # but perhaps since
        if copy and ("default of" in label or program.changed.intersection(re.split(r"\W", label))):
            tables.insert(0, (copy[0], [], {label: copy[1]}))
    for rows, layers, references in tables:
        found = [(_find(label, variables, program), held) for label, held in references.items()]
        held_by = [(variable, held) for variable, held in found if variable is not None]
        starts = [([at], layer) for at, layer in enumerate(layers)]
        starts += [(held, _get(*variable)) for variable, held in held_by]
        rebuild = Rebuild([Node(*row[:5]) for row in rows], program, known)
        _reuse(rebuild, [row[5] for row in rows], starts)
        built = zip(layers, saved["built with"], strict=False)
        spared = {at: state.added_to(layer, theirs) for at, (layer, theirs) in enumerate(built)}
        rebuild.run(spared)
        for variable, held in held_by:
            if type(held) is dict or rebuild.get(held) is not ABSENT:  # a dict: there was none
                _set(*variable, ABSENT if type(held) is dict else rebuild.get(held))


def _reuse(rebuild: Rebuild, origins: list[Any], starts: list[tuple[Any, Any]]) -> None:
    """Finds the objects in the places of the nodes. An origin means from the constructor."""
    waiting, seen, taken = collections.deque(starts), set(), set()
    while waiting:
        reference, value = waiting.popleft()
        is_new = type(reference) is list and reference and reference[0] not in seen
        if not is_new or value is ABSENT or is_plain(value):
            continue
        node = rebuild.nodes[at := reference[0]]
        kind = engines.kind_of(value) or kind_of(value) or kind_beneath(type(value))
        kind = library_kinds.ARRAY if type(value) is np.ndarray else kind
        if node.kind in ("fixture", "code") and origins[at]:
            rebuild.made[at] = value
        if kind is None or kind.name != node.kind or id(value) in taken:
            continue
        if _is_of_another_class(rebuild, node, value):  # as a cell is in another level
            continue
        seen.add(at)
        taken.add(id(value))
        data, items = kind.split(value) if node.kind != "Pipeline" else ({}, [])
        layout = ("shape", "axes", "dtype", "writeable") if node.kind == "ndarray" else ()
        # Neither a set's history nor a generator's count of its children can be undone.
        has_past = node.kind == "set" or (node.kind == "bit generator" and node.data["spawns"])
        if (
            origins[at]
            and kind.fill
            and not has_past
            and all(data[k] == node.data[k] for k in layout)
        ):
            rebuild.made[at] = value
        if isinstance(value, dict):
            keys = [key if is_plain(key) else ABSENT for key in node.items[::2]]
            items = [part for key in keys for part in (ABSENT, value.get(key, ABSENT))]
        waiting += [(node.cls, type(value)), *zip(node.items, items, strict=False)]
        present = attributes_of(value)
        waiting += [(v, present.get(name, ABSENT)) for name, v in (node.attributes or {}).items()]
    for at, (node, origin) in enumerate(zip(rebuild.nodes, origins, strict=True)):
        is_unread = origin and node.kind == "code" and rebuild.program.find(node.data) is ABSENT
        if is_unread or (origin and origin[0] == "in") or node.data == "look":
            rebuild.made.setdefault(at, ABSENT)
        node.kind = _SET.name if node.kind == "set" else node.kind


def _is_of_another_class(rebuild: Rebuild, node: Node, value: Any) -> bool:
    named = rebuild.nodes[node.cls[0]] if node.cls else None
    found = rebuild.program.find(named.data) if named and named.kind == "code" else ABSENT
    return isinstance(found, type) and found.__qualname__ != type(value).__qualname__


class _Filler:
    """Takes the slot of its number in a set. Those of one number are equal if `merges` says so."""

    merges = False

    def __init__(self, slot: int) -> None:
        self.slot = slot

    def __hash__(self) -> int:
        return self.slot

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Filler) and self.merges and self.slot == other.slot


def _fill_set(target: set[Any], layout: dict[str, Any], members: list[Any]) -> None:
    """Gives each member its old slot, and so its order, by adding and removing fillers."""
    slots, size = [*layout["slots"], *layout["removed"]], layout["size"]
    if [hash(member) for member in members] == layout["hashes"] and size <= 64 * len(slots) + 8:
        if finger := layout["finger"] % (2 * size):  # where the next `pop` begins
            target.update(range(finger))
            for number in range(finger - 1):
                target.remove(number)
            target.pop()
            target.clear()
        # A dict makes room for twice its keys.
        count = max(5, size // 4) if size > 8 else 0
        fillers = [_Filler(slot) for slot in itertools.islice(itertools.cycle(slots), count)]
        room, fillers = dict.fromkeys(fillers), [*fillers, *map(_Filler, slots)]
        for filler in fillers:
            filler.merges = True
        target.update(room)
        target.update(fillers)
        held = itertools.zip_longest(fillers[count:], members, fillvalue=ABSENT)
        for filler, member in held:  # which takes the one free slot on its way
            target.remove(filler)
            target.update([] if member is ABSENT else [member])
    target.update(members)
    if layout.get("is_read_in_order") and [*target] != members:
        raise SnapshotError("One of its sets has another order here. Use its PYTHONHASHSEED.")


_SET = kinds.define("slots", (), None, kinds.BY_NAME["set"].make, _fill_set, reads_items=True)


def _variables(program: Program, held: list[Any]) -> dict[str, Variable]:
    """By their labels, which number those of one name in the order that they were found."""
    found: dict[str, dict[int, Variable]] = collections.defaultdict(dict)
    functions = [one for one in held if isinstance(one, FunctionType)]
    for function in (one for one in functions if program.is_own(one.__module__)):
        name, namespace = function.__code__.co_qualname, function.__globals__
        for variable, cell in cells_of(function).items():
            found[f"the closure variable {variable!r}"][id(cell)] = cell, "cell_contents"
        found[f"a default of {name}"][id(function)] = function, "__defaults__"
        found[f"a keyword's default of {name}"][id(function)] = function, "__kwdefaults__"
        for scope, variable, *_ in (use.path for use in bytecode.uses_in(function.__code__)):
            if scope == "global":
                found[f"the global {variable!r}"][id(namespace)] = namespace, variable
    return {
        label + f" ({at + 1})" * bool(at): one
        for label, owners in found.items()
        for at, one in enumerate(owners.values())
    }


def _find(label: str, variables: dict[str, Variable], program: Program) -> Variable | None:
    match = re.fullmatch(r"the (?:class attribute|variable) (\S+)\.(\w+)( \(\d+\))?", label)
    if match is None or match[2].startswith("__"):
        return variables.get(label)
    named: list[tuple[str, Any]] = [(cls.__name__, cls) for cls in program.classes]
    named += [(function.__code__.co_qualname, function) for function in program.functions]
    named += [(re.split("[:. ]", address)[-1], one) for address, one in program.outside.items()]
    named += [(match[1], sys.modules.get(match[1]))] if program.is_own(match[1]) else []
    owners = [one for name, one in named if name == match[1] and hasattr(one, "__dict__")]
    owners.sort(key=lambda owner: not hasattr(owner, match[2]))
    return (owners[0], match[2]) if owners else None


def _get(owner: Any, name: str) -> Any:
    if isinstance(owner, CellType):
        return kinds.contents(owner)
    return owner.get(name, ABSENT) if isinstance(owner, dict) else getattr(owner, name, ABSENT)


def _set(owner: Any, name: str, value: Any) -> None:
    if value is not _get(owner, name):
        if isinstance(owner, dict):
            owner.pop(name) if value is ABSENT else owner.update({name: value})
        else:
            delattr(owner, name) if value is ABSENT else setattr(owner, name, value)


def _address(place: Place) -> int | None:
    address, (layer, *steps) = None, place.steps()
    for step in (f"{layer}#0", *steps):
        digest = hashlib.blake2b(ascii((address, step)).encode(), digest_size=7)
        address = int.from_bytes(digest.digest())
    return address
