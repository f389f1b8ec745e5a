"""Globals, class attributes and closed-over variables, which are state only if they change."""

import dataclasses
import math
import sys
import weakref
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

from envloom.errors import SnapshotError
from envloom.suites.gym.objects import review
from envloom.suites.gym.objects.capture import Capture
from envloom.suites.gym.objects.nodes import LARGE_BYTES
from envloom.suites.gym.objects.program import ABSENT, Program, Variable
from envloom.suites.gym.objects.rebuild import Rebuild

_first_digests: "weakref.WeakKeyDictionary[Any, dict[str, bytes | None]]"
_first_digests = weakref.WeakKeyDictionary()
"""By owner and name, as the first environment in this process found them."""
_MOST_SPARE_BYTES = 2**28


class _Spare(list[Any]):
    """A copy that is too large for every snapshot to hold, so the process holds it once."""


_spares: "weakref.WeakValueDictionary[bytes | None, _Spare]" = weakref.WeakValueDictionary()


@dataclasses.dataclass
class _AsBuilt:
    digest: bytes | None
    """None where it cannot be looked into, or an earlier environment has changed it."""
    copy: list[Any] | None
    """Its nodes and reference, unless it is large or holds a native object."""
    is_always_kept: bool
    wants_spare: bool
    spare: _Spare | None = None


class SharedVariables:
    """One that this process has never changed is part of the program, and a restore leaves it."""

    def __init__(
        self,
        program: Program,
        new_capture: Callable[[], Capture],
        new_rebuild: Callable[[list[Any]], Rebuild],
    ) -> None:
        self._program, self._new_capture, self._new_rebuild = program, new_capture, new_rebuild
        variables = program.variables()
        self._as_built = {label: self._noted(variable) for label, variable in variables.items()}

    def save(self, capture: Capture) -> dict[str, Any]:
        """Adds those that have changed to `capture`. An empty dict is one that does not exist."""
        changed: dict[str, Any] = {}
        unchanged: dict[str, Any] = {}
        seen: set[str] = set()
        # What one of them holds may lead to more code, and that to more of them.
        while found := {k: v for k, v in self._program.variables().items() if k not in seen}:
            seen |= found.keys()
            for label, variable in found.items():
                as_built, value = self._as_built.get(label), variable.get()
                if as_built is None or as_built.is_always_kept or self._has_changed(variable):
                    changed[label] = {} if value is ABSENT else capture.add(value, label)
                else:
                    unchanged[label] = as_built.copy
                    if as_built.wants_spare and as_built.spare is None:
                        as_built.spare = _spares.get(as_built.digest) or self._spare(variable)
        return {"changed": changed, "unchanged": unchanged}

    def restore_unchanged(self, saved: dict[str, Any]) -> None:
        for label, variable in self._program.variables().items():
            if label not in saved["unchanged"]:
                if self._program.is_new(variable) and label not in saved["changed"]:
                    variable.set(ABSENT)
            elif label in self._as_built and self._has_changed(variable):
                if (copy := saved["unchanged"][label] or self._as_built[label].spare) is None:
                    raise SnapshotError(
                        f"It leaves out {label}, which was still as built and is too large or "
                        "native to copy, but has changed since. Make it an attribute."
                    )
                table, reference = copy
                rebuild = self._new_rebuild(table)
                rebuild.run()
                _assign(variable, rebuild, reference)

    def restore_changed(self, saved: dict[str, Any], rebuild: Rebuild) -> None:
        self._program.variables()
        for label, reference in saved["changed"].items():
            if variable := self._program.variable_called(label):
                _assign(variable, rebuild, reference)

    def _noted(self, variable: Variable) -> _AsBuilt:
        capture, reference = self._captured(variable)
        digest, owner = review.digest(capture, reference), variable.owner
        if isinstance(owner, dict):
            module = sys.modules.get(owner.get("__name__", ""))
            owner = module if module is not None and vars(module) is owner else None
        size = math.inf if capture.natives else sum(map(review.size, capture.nodes))
        is_small = size <= LARGE_BYTES
        if is_small and isinstance(owner, type | FunctionType | ModuleType):
            first = _first_digests.setdefault(owner, {}).setdefault(variable.name, digest)
            digest = digest if digest == first else None
        # A factory may have drawn it, so that a twin has another. These types hold settings.
        is_drawn = isinstance(owner, CellType) and not isinstance(variable.get(), dict | str | None)
        copy = [review.plain_nodes(capture), reference] if is_small else None
        return _AsBuilt(
            digest, copy, is_small and is_drawn, LARGE_BYTES < size <= _MOST_SPARE_BYTES
        )

    def _spare(self, variable: Variable) -> _Spare:
        capture, reference = self._captured(variable)
        spare = _Spare([review.plain_nodes(capture), reference])
        _spares[self._as_built[variable.label].digest] = spare
        return spare

    def _captured(self, variable: Variable) -> tuple[Capture, Any]:
        capture, value = self._new_capture(), variable.get()
        reference = {} if value is ABSENT else capture.add(value, variable.label)
        capture.finish()
        return capture, reference

    def _has_changed(self, variable: Variable) -> bool:
        digest = self._as_built[variable.label].digest
        return digest is None or digest != review.digest(*self._captured(variable))


def _assign(variable: Variable, rebuild: Rebuild, reference: Any) -> None:
    if type(reference) is dict:
        variable.set(ABSENT)
    elif (value := rebuild.get(reference)) is not ABSENT:
        variable.set(value)
