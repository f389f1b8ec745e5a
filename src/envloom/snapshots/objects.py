"""The objects of an environment's layers, saved together so that what they share stays shared."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import gymnasium

from envloom.errors import RefusedSnapshotError
from envloom.snapshots import engines
from envloom.snapshots.capture import Capture, Node, Place
from envloom.snapshots.kinds import ABSENT
from envloom.snapshots.matching import match
from envloom.snapshots.program import Program
from envloom.snapshots.rebuild import NotBuiltError, Rebuild
from envloom.snapshots.review import Review

REMEDY = "the class snapshot_state() and restore_state(state) methods."
_NOT_RESTORED = ("outside", "fixture", "code")
_READS_FORCES = {"nefc", "efc_force", "mj_contactForce"}
"""MuJoCo cannot find them again as the last step left them."""


class Objects:
    """`roots` are innermost first. `saved_elsewhere` has the names in layers' `snapshot_state`."""

    def __init__(self, roots: Sequence[Any], program: Program, saved_elsewhere: Set[str]) -> None:
        self.roots, self.program, self._saved_elsewhere = roots, program, saved_elsewhere

    def save(self, known: Mapping[str, Any]) -> tuple[Capture, Review]:
        before = None
        while before != (before := self.program.extent()):  # what it finds may lead to more code
            capture = Capture(self.program, self.roots, known)
            review = self.review(capture, known)
        for value, place, node in capture.found():
            if node.kind == "opaque":
                hint = "Use atari/GAME, or give" if place.step == ".ale" else "Give"
                kind = type(value).__name__
                raise _refusal(place, f"holds a {kind}, which cannot be copied. {hint}")
            if node.kind == "MjData" and review.names & _READS_FORCES:
                raise _refusal(place, "has contact forces, which the code reads. Give")
        for at, place in capture.shared:
            if capture.nodes[at].kind in ("set", "frozenset") and place.name() in review.ordered:
                raise _refusal(
                    place,
                    "is a set whose order the code may read, and a copy may have another. Read it "
                    "through sorted(), use a dict or a list, or give",
                )
        for problem, names in review.faults.items():
            if self._saved_elsewhere.isdisjoint(set(names[1:]) - {"self"}):
                raise RefusedSnapshotError(
                    f"{type(self.roots[0]).__name__} cannot be saved: {problem}. Keep all "
                    f"state in the environment's own attributes, or give {REMEDY}"
                )
        return capture, review

    def load(
        self, table: list[Any], known: Mapping[str, Any], added: Sequence[Set[str]], is_new: bool
    ) -> Rebuild:
        """`added` has, for each root, attributes that its constructor has gained since."""
        present = Capture(self.program, self.roots, known)
        if is_new:  # as `save` would have learnt which callbacks and spaces are state
            self.review(present, known)
            present = Capture(self.program, self.roots, known)
        rebuild = Rebuild([Node(*row) for row in table], self.program, known)
        match(rebuild, present, len(self.roots))
        if is_new and any(one is ABSENT for one in rebuild.find_all()):
            raise NotBuiltError("It holds a log or a window that this environment lacks.")
        rebuild.run(dict(enumerate(added)))
        return rebuild

    def review(self, capture: Capture, known: Mapping[str, Any]) -> Review:
        """It depends only on the code, and on which attributes lead outside, so it is kept."""
        found = list(zip(capture.values, capture.nodes, strict=True))
        held = [v for v, node in found if node.cls or callable(v) or node.kind == "Physics"]
        key = {getattr(value, "__code__", None) or type(value) for value in held}
        key |= {node.data for _, node in found if node.kind in ("code", "fixture")}
        key |= {(place.name(), type(capture.values[at])) for at, place in capture.shared}
        review: Review | None = self.program.reviews.get(frozenset(key))
        if review is None:
            closed = {id(v) for v, node in found if node.kind in engines.ENGINES}
            closed |= {id(v) for v, node in found if node.cls and isinstance(v, gymnasium.Space)}
            closed |= set(map(id, known.values()))
            own = {
                id(v): _likeness(v, node, capture)
                for v, node in found
                if node.kind not in _NOT_RESTORED
            }
            review = Review(self.program, held, own | {one: one for one in closed}, closed)
        return self.program.reviews.setdefault(frozenset(key), review)  # type: ignore[no-any-return]


def _likeness(value: Any, node: Node, capture: Capture) -> Any:
    """One of fifty vehicles stands for all, unless it leads outside."""
    kinds = {capture.nodes[at].kind for at in node.references()}
    is_usual = (node.cls or not kinds) and kinds.isdisjoint(("outside", "fixture", "view"))
    return type(value) if is_usual and not callable(value) else id(value)


def _refusal(place: Place, problem: str) -> RefusedSnapshotError:
    layer, *steps = place.steps()
    subject = f"its attribute {''.join(steps)[1:]!r}" if steps else "it"
    return RefusedSnapshotError(f"{layer} cannot be saved: {subject} {problem} {REMEDY}")
