"""What the readers are asked for, and what they give."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from envloom.config.plan import Plan
from envloom.errors import ConfigError, brief
from envloom.evaluation.atari import Conditions
from envloom.records.curves import Curve
from envloom.records.reader import Run
from envloom.support.values import Count, checked, choose

Kind = Literal["evaluation", "run folder", "log", "table", "array", "published"]
SeedsInTurn = Literal["runs", "one run"]
ColumnNames = Mapping[str, str | Sequence[str] | None]
ROLES = ("method", "task", "seed", "step", "score")
MOST_BYTES = 64 * 1024**2
_MOST_LISTED = 8


@dataclasses.dataclass(frozen=True, eq=False)
class RunScore:
    """How one training run did on one task."""

    task: str | None
    """None where neither its file nor its path says."""
    score: float | None
    """None for a run that cannot be scored."""
    kind: Kind
    origin: str
    """Where to find it, down to the line."""
    method: str | None = None
    seed: str | None = None
    """As its file says. An evaluation's is that of its games, not of the training run."""
    agent: str | None = None
    path: Path | None = None
    """Its file or folder. A run that is named within a file lies beneath that."""
    named_seed: str | None = None
    """What the caller's pattern calls its seed."""
    column: str | None = None
    """The column or tag that gave its score."""
    plan: Plan | None = None
    attributes: Mapping[str, str] = dataclasses.field(default_factory=dict)
    conditions: Conditions | None = None
    folder: Run | None = None
    curve: Curve | None = None
    step_unit: str = "steps"
    steps_reached: float | None = None
    why_unscored: str | None = None
    why_not_human_normalized: str | None = None

    @property
    def is_bare(self) -> bool:
        """Whether it is a number alone, which does not say what it measures."""
        return self.kind in ("table", "array")


Grid = Mapping[str, Mapping[str, Sequence[RunScore]]]
"""Runs by method and task. Every method has a list for every task."""


class Request:
    """The caller's choices of what to read, and what the readers have to tell."""

    def __init__(
        self,
        tasks: Sequence[str] | None,
        metric: str = "score",
        agent: str | None = None,
        columns: ColumnNames | None = None,
        last_games: int | None = None,
        last_points: int | None = None,
        seeds_in_turn: SeedsInTurn | None = None,
    ) -> None:
        self.tasks = tasks
        self.metric: str = checked("metric", str, metric)
        self.agent = None if agent is None else str(agent)
        self.last_games: int | None = checked("last_games", Count | None, last_games)
        self.last_points: int | None = checked("last_points", Count | None, last_points)
        self.seeds_in_turn = checked("seeds_in_turn", SeedsInTurn | None, seeds_in_turn)
        given = checked("columns", dict[str, str | list[str] | None], columns or {})
        self.columns: dict[str, list[str]] = {
            choose("key of columns", role, ROLES): [names]
            if isinstance(names, str)
            else names or []
            for role, names in given.items()
        }
        """An empty list says that tables have no such column."""
        if self.columns.get("score") == []:
            raise ConfigError("columns= should name the score's column, or leave that key out.")
        self._unused = {role for role, names in self.columns.items() if names}
        self._unused |= {"last_points"} if last_points else set()
        self._unused |= {"agent"} if agent is not None else set()
        self.notes: list[str] = []
        self.files: list[Path] = []
        """All that were opened."""

    def took(self, choice: str) -> None:
        self._unused.discard(choice)

    def require_all_taken(self) -> None:
        for choice in sorted(self._unused):
            if choice == "last_points":
                raise ConfigError("last_points= is for tables and logs with steps. None was given.")
            if choice == "agent":
                raise ConfigError("agent= is for runs that recorded several. None was given.")
            raise ConfigError(
                f"columns= names {brief(self.columns[choice])} as the {choice}. No table has it."
            )

    def scored(self, run: RunScore, x: np.ndarray, y: np.ndarray) -> RunScore:
        """`run` with its curve, in the order of its steps, and its last point as its score."""
        self.took("last_points")
        order = np.argsort(x, kind="stable")
        x, y = np.asarray(x, np.float64)[order], np.asarray(y, np.float64)[order]
        if not np.isfinite(x).all():
            raise ConfigError(f"{run.origin}: its run has a step that is no finite number.")
        if not len(x):
            return dataclasses.replace(run, score=None, why_unscored="has no score")
        # Logs hold NaN until a game has ended. At the end it may be a failure, so it stays.
        kept = ~np.isnan(y)
        kept[-1] = True
        x, y = x[kept], y[kept]
        score = float(y[-(self.last_points or 1) :].mean())
        curve = Curve(x, y) if len(x) > 1 else None
        return dataclasses.replace(run, score=score, curve=curve, steps_reached=float(x[-1]))


def listed(names: Sequence[str], most: int = _MOST_LISTED) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + f" and {more} more" * (more > 0)


def unnamed_task(at: int) -> str:
    return f"task {at}"


def too_large(path: Path) -> ConfigError:
    return ConfigError(f"{path} is past the limit of {MOST_BYTES >> 20} MB for a file of scores.")


class NotComparableError(ConfigError):
    """Runs or tasks are missing, the methods ran different plans, or runs have two readings."""
