"""The objects of an environment's layers, kept together so that what they share stays shared."""

import dataclasses
import weakref
from collections.abc import Iterator
from types import CellType
from typing import Any

import gymnasium

from envloom.errors import RefusedSnapshotError, SnapshotError
from envloom.suites.gym.objects import kinds, review
from envloom.suites.gym.objects.capture import Capture
from envloom.suites.gym.objects.classify import attributes_of
from envloom.suites.gym.objects.engines import model_of
from envloom.suites.gym.objects.loans import Loans
from envloom.suites.gym.objects.model_edits import ModelAsBuilt
from envloom.suites.gym.objects.nodes import Node, Origins, refusal
from envloom.suites.gym.objects.program import Program
from envloom.suites.gym.objects.rebuild import Rebuild
from envloom.suites.gym.objects.shared import SharedVariables

_keepers: "weakref.WeakSet[ObjectKeeper]" = weakref.WeakSet()


@dataclasses.dataclass
class Kept:
    state: dict[str, Any]
    natives: list[tuple[Any, Any]]
    """Each object that it leaves to a replay, with its place."""


class ObjectKeeper:
    """Make it before the first reset. `layers` are innermost first.

    Each method takes `known`: by name, the objects that something else restores.
    """

    def __init__(self, layers: list[Any], base: Any, known: dict[Any, Any]) -> None:
        self.program = Program()
        self._layers, self._base, self._known = layers, base, known
        self._origins = Origins()
        self._built_with = [sorted(attributes_of(layer)) for layer in layers]
        for layer in layers:
            self.program.adopt_package_of(type(layer))
        survey = self._capture(known, is_survey=True)
        survey.add_layers(layers)
        shared: dict[str, Any] = {}
        while found := {k: v for k, v in self.program.variables().items() if k not in shared}:
            shared |= {label: survey.add(one.get(), label) for label, one in found.items()}
        for label, variable in self.program.variables().items():
            if isinstance(variable.owner, CellType):  # a closure made later may share it
                survey.add(variable.owner, f"{label}, whose cell")
        held = [variable.get() for variable in self.program.variables().values()]
        self._origins.note(survey.found(), pinned=[*layers, *held, *self.program.namespaces()])
        self._called = [
            (survey.values[at], survey.places[at], checksum)
            for at in survey.natives
            if survey.places[at].is_behind_a_function
            and (checksum := review.native_checksum(survey.values[at])) is not None
        ]
        """Native objects that layers only call, which are no state for as long as they stay so."""
        holders = {id(model_of(one)): one for one in [*survey.values, *known.values()]}
        self.models = [ModelAsBuilt(one) for one in holders.values() if model_of(one) is not None]
        self._loans = Loans()
        self._iterators = {
            id(value): (value, place)
            for value, place, node in survey.found()
            if issubclass(type(value), Iterator) and "#" in place.root and _is_remade(node)
        }
        _keepers.add(self)
        self._shared = SharedVariables(
            self.program,
            lambda: self._capture(self._with_layers()),
            lambda table: Rebuild(table, self.program, self._origins, self._with_layers()),
        )

    def save(self, known: dict[Any, Any], may_replay: bool, only_base: bool = False) -> Kept:
        """`only_base` is for the start of a replay, which the wrappers take no part in."""
        self._known = known
        if self._layers[0] is self._base and "np_random" in self.program.names:
            self._base.np_random  # noqa: B018 (or its first draw would come from the system)
        capture = self._captured_layers(known, only_base)
        variables = self._shared.save(capture)
        capture.finish()
        if not only_base:
            self._require_own_iterators()
        constant = {id(one) for one, _, was in self._called if review.native_checksum(one) == was}
        for at in [at for at in capture.natives if id(capture.values[at]) in constant]:
            capture.natives.remove(at)
            capture.nodes[at].kind = "fixture"
        needs_reset = review.leave_fixtures(capture)
        natives = [(capture.values[at], capture.places[at]) for at in capture.natives]
        for value, place in natives:
            if not (may_replay and place.root.endswith("#0")):
                raise native_refusal(value, place)
        if self.program.faults:
            name = type(self._base).__name__
            raise RefusedSnapshotError(f"{name} cannot be saved: {self.program.faults[0]}.")
        if natives:
            review.leave_engines(capture, and_large_arrays=only_base)
        review.require_repeatable_sets(capture, self.program)
        loans = self._loans.note(capture, only_base)
        state = {
            "nodes": review.plain_nodes(capture),
            "variables": variables,
            "built with": self._built_with,
            "constant": [id(one) in constant for one, _, _ in self._called],
            "needs reset": needs_reset or bool(natives),
            "loans": loans,
        }
        return Kept(state, natives)

    def load(self, state: dict[str, Any], known: dict[Any, Any], only_base: bool = False) -> None:
        self._known = known
        for (value, place, was), is_constant in zip(self._called, state["constant"], strict=False):
            if is_constant and review.native_checksum(value) != was:
                raise SnapshotError(
                    f"It leaves out a {type(value).__name__} ({place}), which has changed since."
                )
        protected: set[int] = set()
        listed, loans = state.get("loans", []), {}
        if only_base or self._loans.has_any(listed):
            present = self._captured_layers(known, only_base)
            present.finish()
            loans = self._loans.still_held(listed, present)
            if only_base:  # the reset that follows may have to release what the engine holds now
                protected = {id(present.values[at]) for at in review.leave_engines(present)}
        rebuild = Rebuild(
            state["nodes"], self.program, self._origins, self._with_layers(), protected, loans
        )
        names = zip(self._layers, self._built_with, state["built with"], strict=True)
        self._shared.restore_unchanged(state["variables"])
        # So that a file outlives a constructor that gains an attribute.
        rebuild.run({id(layer): set(ours) - set(theirs) for layer, ours, theirs in names})
        for at, layer in enumerate(self._layers[: 1 if only_base else None]):
            if rebuild.get([at]) is not layer:
                raise SnapshotError(f"It does not fit this {type(layer).__name__}.")
        self._shared.restore_changed(state["variables"], rebuild)

    def read_present_code(self, known: dict[Any, Any]) -> None:
        """Learns of functions and classes that the layers were given after they were built."""
        self._captured_layers(known, only_base=False)

    def _require_own_iterators(self) -> None:
        """An iterator cannot be wound back, so each environment would go on with a copy."""
        for other in list(_keepers) if self._iterators else ():
            for key in self._iterators.keys() & other._iterators if other is not self else ():
                problem = "is an iterator that another environment shares"
                raise refusal(self._iterators[key][1], problem, "Give each one its own.")

    def _captured_layers(self, known: dict[Any, Any], only_base: bool) -> Capture:
        if only_base:
            known = {
                name: one for name, one in self._with_layers().items() if one is not self._base
            }
        capture = self._capture(known)
        capture.add_layers(self._layers[: 1 if only_base else None])
        return capture

    def _capture(self, known: dict[Any, Any], is_survey: bool = False) -> Capture:
        return Capture(self.program, self._origins, known, self._base, is_survey=is_survey)

    def _with_layers(self) -> dict[Any, Any]:
        return {**self._known, **{f"open layer {at}": one for at, one in enumerate(self._layers)}}


def _is_remade(node: Node) -> bool:
    kind = kinds.BY_NAME.get(node.kind)
    return kind is not None and kind.fill is None


def native_refusal(value: Any, place: Any, reason: str = "") -> RefusedSnapshotError:
    kind = type(value).__name__
    if isinstance(value, Iterator):
        reason = reason or "whose position cannot be read"
    remedy = "Use atari/GAME, whose snapshots are exact." if kind == "ALEInterface" else ""
    return refusal(place, f"holds a {kind}, {reason or 'which cannot be looked into'}", remedy)


def objects_within(layer: gymnasium.Env[Any, Any], others: list[Any]) -> dict[str, Any]:
    """All that a layer holds, by addresses which another in the same state has too."""
    survey = Capture(Program(), Origins(), dict(enumerate(others)), layer, is_survey=True)
    survey.add_layers([layer])
    origins = Origins()
    origins.note(survey.found(), pinned=[])
    found = origins.at_address.items()
    return {str(at): one.value for at, one in found if one.is_mutable}
