"""Puts the scores of different tasks on one scale."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from envloom.comparison.comparability import Grid
from envloom.comparison.sources import RunScore
from envloom.errors import ConfigError
from envloom.evaluation.atari import game_named
from envloom.evaluation.atari_scores import REFERENCES
from envloom.evaluation.tasks import task_key
from envloom.support.values import Real, checked, choose

_LARGEST_NORMALIZED = 0.2
"""As a share of a random policy's score, in games where that is large."""


class Scale(NamedTuple):
    label: str
    ranges: dict[str, tuple[float, float]] | None = None
    """For each task, the scores that become 0 and 1."""
    note: str | None = None

    def apply(self, task: str, scores: Any) -> Any:
        low, high = (0.0, 1.0) if self.ranges is None else self.ranges[task]
        return (scores - low) / (high - low)


def scale_for(grid: Grid, normalize: Any, metric: str) -> Scale:
    tasks = list(next(iter(grid.values())))
    raw = Scale(metric.replace("_", " ").capitalize())
    if isinstance(normalize, Mapping):
        return Scale(f"Normalised {raw.label.lower()}", _ranges(normalize, tasks))
    wanted = choose("normalize", normalize or "none", ("auto", "human", "none"))
    if wanted == "none" or (wanted == "auto" and metric != "score"):
        return raw
    runs = [run for by_task in grid.values() for own in by_task.values() for run in own]
    reason = _why_not_human(tasks, runs) if metric == "score" else f"{metric} is no game score"
    if reason and wanted == "human":
        raise ConfigError(f"The scores cannot be human-normalised: {reason}.")
    if reason:
        note = "Scores are not normalised, so tasks with large scores weigh most."
        if any(map(game_named, tasks)):
            return raw._replace(note=f"Scores are not human-normalised: {reason}.")
        is_named = any(run.kind != "array" for run in runs)
        return raw._replace(note=note if len(tasks) > 1 and is_named else None)
    human = Scale("Human-normalised score", {t: REFERENCES[str(game_named(t))] for t in tasks})
    if wanted == "human":
        return human
    return _for_bare_numbers(grid, human) or human


def _why_not_human(tasks: list[str], runs: list[RunScore]) -> str | None:
    reasons = [run.why_not_human_normalized for run in runs]
    reasons += [f"{task} has no reference scores" for task in tasks if not game_named(task)]
    return next(filter(None, reasons), None)


def _for_bare_numbers(grid: Grid, human: Scale) -> Scale | None:
    """A table or array of Atari games does not say whether it was normalised already."""
    assert human.ranges is not None
    bare, look_normalized = [], []
    for method, by_task in grid.items():
        if any(run.kind in ("table", "array") for own in by_task.values() for run in own):
            bare.append(method)
            shares = [
                abs(run.score or 0) / human.ranges[task][0]
                for task, own in by_task.items()
                for run in own
                if human.ranges[task][0] > 100
            ]
            if shares and np.nanmax(shares) < _LARGEST_NORMALIZED:
                look_normalized.append(method)
    if len(look_normalized) == len(grid):
        note = (
            "The scores are far below a random policy's, so they were taken as normalised already. "
            "If they are game scores, pass normalize='human'."
        )
        return Scale("Score", None, note)
    if look_normalized:
        raise ConfigError(
            f"The scores of {', '.join(look_normalized)} look normalised already, and the others' "
            "do not. Give game scores for all, or say what holds: normalize='human' or None."
        )
    note = (
        f"The scores of {', '.join(bare)} were taken as game scores, and human-normalised. "
        "If they were normalised already, pass normalize=None."
    )
    return human._replace(note=note) if bare else None


def _ranges(given: Mapping[Any, Any], tasks: list[str]) -> dict[str, tuple[float, float]]:
    by_key = {task_key(str(name)): pair for name, pair in given.items()}
    if absent := [task for task in tasks if task_key(task) not in by_key]:
        raise ConfigError(f"normalize= gives no (low, high) for {', '.join(absent)}.")
    ranges = {
        t: checked(f"normalize[{t!r}]", tuple[Real, Real], by_key[task_key(t)]) for t in tasks
    }
    if flat := [task for task, (low, high) in ranges.items() if low == high]:
        raise ConfigError(f"normalize= gives {flat[0]} a low that equals its high.")
    return ranges
