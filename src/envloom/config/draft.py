"""A protocol's settings and stages while options are applied to them."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from envloom.core.stage import Role, Stage
from envloom.core.suite import Suite
from envloom.errors import RefusedOptionError
from envloom.protocols import Off


@dataclasses.dataclass(eq=False)
class Slot:
    stage: Any
    on: bool


class Draft:
    """A pipeline while options are applied to it."""

    def __init__(self, suite: Suite, settings: Any, stages: Iterable[Stage | Off]) -> None:
        self.suite = suite
        self.settings = settings
        self.has_noop, self.has_lives = suite.has_noop, suite.has_lives
        self.slots: list[Slot] = []
        self.append(stages)

    def append(self, stages: Iterable[Stage | Off]) -> None:
        self.slots += [
            Slot(item.stage, False) if isinstance(item, Off) else Slot(item, True)
            for item in stages
        ]

    def replace_stages(self, stages: Iterable[Stage]) -> None:
        """Where these are the protocol's own stages, it keeps the places of those that are off."""
        stages = tuple(stages)
        if repr(stages) != repr(self.stages()):
            self.slots = []
            self.append(stages)

    def stages(self) -> tuple[Stage, ...]:
        return tuple(slot.stage for slot in self.slots if slot.on)

    def slot(self, role: Role) -> Slot | None:
        """The outermost stage with that role, on or off."""
        return next((slot for slot in reversed(self.slots) if slot.stage.role is role), None)

    def active(self, role: Role) -> Any:
        slot = self.slot(role)
        return slot.stage if slot and slot.on else None

    def put(self, stage: Stage) -> None:
        """Replace the stage that has this one's role, or insert it at that role's usual place."""
        role = stage.role
        assert role is not None
        slot = self.slot(role)
        if slot is not None:
            slot.stage, slot.on = stage, True
            return
        self.slots.insert(self.usual_place(role), Slot(stage, True))

    def usual_place(self, role: Role) -> int:
        """After the last stage whose role comes earlier."""
        earlier = [at for at, other in enumerate(self.slots) if (other.stage.role or role) < role]
        return earlier[-1] + 1 if earlier else 0

    def change(self, default: Stage, **changes: Any) -> None:
        """Turn on the stage with `default`'s role, or `default` itself, with some changes."""
        assert default.role is not None
        slot = self.slot(default.role)
        self.put((slot.stage if slot else default).replace(**changes))

    def drop(self, *roles: Role) -> None:
        for slot in self.slots:
            slot.on = slot.on and slot.stage.role not in roles

    def refuse(self, option: str, reason: str) -> RefusedOptionError:
        return RefusedOptionError(f"The {self.suite.name} suite cannot honour {option}: {reason}.")
