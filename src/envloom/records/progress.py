"""How far a writer got, and the games that it has not finished: `N.progress.json`.

Rows alone cannot say. An agent that has stopped losing ends no more games.
"""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from envloom.records.folder import progress_path
from envloom.support.files import write_atomically


@dataclasses.dataclass(frozen=True)
class Unfinished:
    """A game so far. Its score and steps are None where it was joined after its start."""

    env_index: int
    score: float | None
    steps: int | None


@dataclasses.dataclass(frozen=True)
class Progress:
    training_step: int
    first_step_time: float | None
    last_step_time: float | None
    closed: bool
    unfinished: list[Unfinished]
    resumed_by: int | None = None
    """The writer that took over from a snapshot, and whose progress replaces this."""


_FILE = pydantic.TypeAdapter(Progress)


def read_progress(monitor: Path) -> Progress | None:
    """None where the file is damaged, or the writer was of a release that kept none."""
    if monitor.name.endswith("monitor.csv"):
        with contextlib.suppress(OSError, pydantic.ValidationError):
            return _FILE.validate_json(progress_path(monitor).read_text("utf-8-sig", "replace"))
    return None


def write_progress(monitor: Path, progress: Progress) -> None:
    write_atomically(progress_path(monitor), [_FILE.dump_json(progress), b"\n"])


def mark_resumed(monitor: Path, by: int) -> None:
    progress = read_progress(monitor) or Progress(0, None, None, False, [])
    if progress.resumed_by != by:
        write_progress(monitor, dataclasses.replace(progress, resumed_by=by))


class GamesUnderWay:
    """The true score and steps so far of each environment's game. NaN stands for unknown."""

    def __init__(self, num_envs: int) -> None:
        self._scores, self._steps = np.zeros((2, num_envs))

    def add(self, envs: np.ndarray | int, raw_rewards: Any, steps: Any) -> None:
        self._scores[envs] += raw_rewards
        self._steps[envs] += steps

    def begin(self, env: int) -> None:
        self._scores[env] = self._steps[env] = 0

    def join_late(self, envs: Sequence[int]) -> None:
        self._scores[envs] = self._steps[envs] = np.nan

    def games(self) -> list[Unfinished]:
        pairs = enumerate(zip(self._scores.tolist(), self._steps.tolist(), strict=True))
        return [
            Unfinished(env, None, None) if np.isnan(steps) else Unfinished(env, score, int(steps))
            for env, (score, steps) in pairs
            if steps
        ]

    def save(self) -> dict[str, Any]:
        return {"scores": self._scores.copy(), "steps": self._steps.copy()}

    def load(self, state: Mapping[str, Any] | None) -> None:
        self._scores[:] = state["scores"] if state else np.nan
        self._steps[:] = state["steps"] if state else np.nan
