"""Dynamics that repeat another package's environment, and show themselves through it."""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np

from envloom.core.batched_path import NeedsPlainPathError
from envloom.core.dynamics import Dynamics, DynamicsSimulator
from envloom.core.simulator import Simulator


class StandIn(DynamicsSimulator):
    """All rows share one `plain` simulator, which draws their frames and has their attributes.

    It also writes and reads their saved states, so that snapshots pass between the paths.
    """

    has_twin = True
    """Whether the rows can go on along the plain path."""
    probe_steps = 0
    """For how many steps a row is compared with `plain` before use."""

    def __init__(self, dynamics: Dynamics, plain: Simulator) -> None:
        super().__init__(dynamics, plain.render_mode)
        self.plain = plain
        self.metadata = plain.as_env().metadata  # type: ignore[misc]

    @abc.abstractmethod
    def shown(self) -> Simulator:
        """The plain simulator, put where this row is. It is lent the row's own generators."""

    @abc.abstractmethod
    def load(self, state: Any) -> None:
        """Put the row into a state of the plain simulator."""

    def set_parameter(self, name: str, value: Any) -> bool:
        """Whether the row has taken this attribute of the plain environment."""
        return False

    def parameters(self) -> dict[str, Any]:
        """Those that it has taken."""
        return {}

    def agrees(self, ours: Any, theirs: Any) -> bool:
        return bool(np.array_equal(ours, theirs))

    def finish_loading(self) -> None:
        """For work that is faster on all loaded rows at once."""

    def save(self) -> Any:
        return self.shown().save()

    def render(self) -> Any:
        return self.shown().render()

    def reseed(self, seed: int) -> None:
        self.shown().reseed(seed)

    def load_plain(self, state: Any, constants: Callable[[], object]) -> None:
        """Load the plain simulator, unless that changes the `constants` that all rows share."""
        before, stock = self.plain.save(), constants()
        try:
            self.plain.load(state)
            if constants() != stock:
                raise NeedsPlainPathError("the edits to the environment that a snapshot holds")
        except BaseException:
            self.plain.load(before)
            raise

    def release(self) -> None:
        self.plain.close()
