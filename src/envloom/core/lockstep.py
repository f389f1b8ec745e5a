"""Engines that step many environments in one call of their own, such as EnvPool and JAX."""

import abc
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from envloom.core.simulator import ResetOptions, Simulator


class Played(NamedTuple):
    """What a call gave, with an entry for each of its rows. The engine leaves the arrays alone."""

    observations: Sequence[np.ndarray]
    """One for each leaf of the space."""
    values: dict[str, Any]
    """Of the engine's `info_keys` and `outcome_keys`."""
    rewards: Any = 0.0
    terminated: Any = False
    truncated: Any = False


class Lockstep(abc.ABC):
    """It supplies frames. The score, the stages and autoreset are compiled above it."""

    plain: Simulator
    """One environment of the same kind, which has the spaces and attributes, and draws frames."""
    info_keys: dict[str, Any]
    outcome_keys: dict[str, Any]
    """Each maps a name to a value of its dtype and shape."""
    probe_steps = 0
    """For how many steps a row is compared with `plain` before use."""

    @abc.abstractmethod
    def reset(self, rows: np.ndarray, seeds: list[int | None], options: ResetOptions) -> Played: ...

    @abc.abstractmethod
    def step(self, rows: np.ndarray, actions: np.ndarray) -> Played:
        """One frame of these rows, which rise. None of them has ended."""

    @abc.abstractmethod
    def show(self, row: int, last: Played) -> None:
        """Put `plain` where the row is, and lend it the row's generator. `last` is for one row."""

    def save(self, row: int, last: Played) -> Any:
        """The row's state, as `plain` saves it."""
        self.show(row, last)
        return self.plain.save()

    @abc.abstractmethod
    def load(self, row: int, state: Any) -> Played: ...

    def finish_loading(self) -> None:  # noqa: B027 (few engines need it)
        """For work that is faster on all loaded rows at once."""

    def close(self) -> None:
        self.plain.close()
