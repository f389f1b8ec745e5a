"""Engines that step many environments in one call of their own, such as EnvPool and JAX."""

import abc
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode

from envloom.core.simulator import ResetOptions, Simulator


class Asked(NamedTuple):
    """A frame for each of `rows`, which rise, or a new episode where `starts` is set.

    A row whose episode has ended always starts. The engine may keep these arrays, unchanged.
    """

    rows: np.ndarray
    actions: np.ndarray
    starts: np.ndarray
    seeds: dict[int, int]
    """By row, of some that start."""
    options: ResetOptions = None


def asked_of_one(
    row: int, action: Any, starts: bool, seed: int | None = None, options: ResetOptions = None
) -> Asked:
    seeds = {} if seed is None else {row: seed}
    return Asked(np.array([row]), np.array([action]), np.array([starts]), seeds, options)


@dataclasses.dataclass(slots=True)
class Played:
    """What some rows gave, with an entry for each. It holds until they next play."""

    rows: np.ndarray
    observations: Sequence[Any]
    """One for each leaf of the space."""
    infos: dict[str, Any]
    """Batched as in Gymnasium. A key without a `_key` mask holds for all."""
    rewards: Any = 0.0
    terminated: Any = False
    truncated: Any = False
    """These three mean nothing where a row has started."""
    outcomes: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    """What joins the outcome, should the game end here."""


class Shown(NamedTuple):
    """What one row last gave."""

    observations: Sequence[np.ndarray]
    info: dict[str, Any]


class Lockstep(abc.ABC):
    """It supplies frames. The score, the stages and autoreset are compiled above it."""

    plain: Simulator
    """One environment of the same kind, which has the spaces and attributes, and draws frames."""
    has_twin = True
    """Whether rows can move to simulators like `plain`, and go on with the same results."""
    probe_steps = 0
    """For how many steps a row is compared with `plain` before use."""
    has_threads = True
    """Whether it keeps the cores busy itself, so that the rows' threads would be in its way."""

    @abc.abstractmethod
    def play(self, asked: Asked) -> Iterable[Played]:
        """In any number of parts. Where a row is in several, the last one counts."""

    @abc.abstractmethod
    def show(self, row: int, last: Shown) -> None:
        """Put `plain` where the row is, and lend it the row's generator."""

    def save(self, row: int, last: Shown) -> Any:
        """The row's state, as `plain` saves it."""
        self.show(row, last)
        return self.plain.save()

    @abc.abstractmethod
    def load(self, row: int, state: Any) -> Played: ...

    def set_parameter(self, row: int, name: str, value: Any) -> bool:
        """Whether the row has taken this attribute of the plain environment, into its state."""
        return False

    def finish_loading(self) -> None:  # noqa: B027 (few engines need it)
        """For work that is faster on all loaded rows at once."""

    def require_mode(self, mode: AutoresetMode) -> None:  # noqa: B027
        """For an engine that autoresets by itself, to refuse a mode before it is played."""

    def close(self) -> None:
        self.plain.close()


def entry_of(infos: dict[str, Any], at: int) -> dict[str, Any]:
    """One row's info, from a batched one."""
    return {
        key: entry_of(values, at) if isinstance(values, dict) else _as_python(values[at])
        for key, values, mask in batched_items(infos)
        if mask is None or mask[at]
    }


def batched_items(infos: dict[str, Any]) -> Iterable[tuple[str, Any, Any]]:
    """Each key with its values, and its mask or None."""
    return [
        (key, values, infos.get(f"_{key}"))
        for key, values in infos.items()
        if not (isinstance(key, str) and key[:1] == "_" and key[1:] in infos)
    ]


def _as_python(value: Any) -> Any:
    """Where that keeps its dtype."""
    is_usual = isinstance(value, np.int64 | np.float64 | np.bool_)
    return value.item() if is_usual else value
