"""Puts the scores of different tasks on one scale, or says that they share none."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from envloom.comparison.runs import Grid, Request, RunScore, unnamed_task
from envloom.errors import ConfigError, unknown
from envloom.evaluation.atari import game_named
from envloom.evaluation.atari_scores import REFERENCES
from envloom.evaluation.benchmarks import benchmark_of
from envloom.evaluation.task_names import suite_and_task, task_key
from envloom.support.values import Real, checked, fold

Range = tuple[float, float]
Normalization = str | Range | Mapping[str, Range] | Literal[False] | None
_HUMAN = "Human-normalised"
_RATES = ("success_rate", "success", "win_rate")
_LARGEST_NORMALIZED = 0.2
"""As a share of a random policy's score, in games where that is large."""
_WAYS_OUT = (
    "Give normalize= each task's (low, high), choose one task, or pass normalize=None if they do "
    "share one (on the command line, --range TASK=LOW:HIGH, --task or --normalize none)."
)


class Scale(NamedTuple):
    raw_label: str
    ranges: dict[str, Range] | None = None
    """For each task, the scores that become 0 and 1."""
    prefix: str = "Normalised"
    note: str | None = None
    why_not_averaged: str | None = None
    has_unit: bool = False
    """Whether 1 is the mark to reach."""
    is_as_given: bool = False
    """Whether these are the caller's own numbers, whose meaning only the caller knows."""

    @property
    def label(self) -> str:
        return f"{self.prefix} {self.raw_label.lower()}" if self.ranges else self.raw_label

    def apply(self, task: str, scores: Any) -> Any:
        low, high = (0.0, 1.0) if self.ranges is None else self.ranges[task]
        return (scores - low) / (high - low)


def scale_for(grid: Grid, normalize: Normalization, request: Request) -> Scale:
    tasks = {label: str(runs[0].task) for label, runs in next(iter(grid.values())).items()}
    runs = [run for by_task in grid.values() for own in by_task.values() for run in own]
    scale = _scale(tasks, runs, normalize, request.metric)
    if scale.prefix == _HUMAN and _is(normalize, "auto"):
        scale = scale._replace(note=_of_bare_numbers(grid, scale))
    if request.agent is None and any(run.agent is not None for run in runs):
        reason = "The agents may be opponents, so they have no one score. Choose one with agent=."
        return scale._replace(why_not_averaged=reason)
    return scale


def _is(normalize: Normalization, word: str) -> bool:
    return isinstance(normalize, str) and fold(normalize) == word


def _scale(
    tasks: dict[str, str], runs: list[RunScore], normalize: Normalization, metric: str
) -> Scale:
    label = metric.replace("_", " ").capitalize()
    raw = Scale(label, has_unit=metric in _RATES and all(0 <= (r.score or 0) <= 1 for r in runs))
    if normalize is None or normalize is False or _is(normalize, "none"):
        return raw._replace(is_as_given=all(run.is_bare for run in runs))
    if not isinstance(normalize, str):
        return Scale(label, _ranges(normalize, tasks), has_unit=True)
    reason = _why_not_human(tasks, runs) if metric == "score" else f"{metric} is no game score"
    if _is(normalize, "human") and reason:
        raise ConfigError(f"The scores cannot be human-normalised: {reason}.")
    if (_is(normalize, "human") or _is(normalize, "auto")) and not reason:
        ranges: dict[str, Range] = {k: REFERENCES[str(game_named(t))] for k, t in tasks.items()}
        return Scale(label, ranges, _HUMAN, has_unit=True)
    if not _is(normalize, "auto"):
        return _of_suite(normalize, tasks, runs, metric)
    suites, names = zip(*map(suite_and_task, tasks.values()), strict=True)
    benchmark = benchmark_of(map(str, suites))
    chosen = _ranges_played(runs, benchmark.ranges_by)
    if metric == "score" and len(chosen) == 1 and chosen <= benchmark.ranges.keys():
        return _of_suite(f"{suites[0]}/{chosen.pop()}", tasks, runs, metric)
    if list(tasks.values()) == list(map(unnamed_task, range(len(tasks)))):
        return raw._replace(is_as_given=all(run.kind == "array" for run in runs))
    if metric == "score" and any(map(game_named, tasks.values())):
        raw = raw._replace(note=f"Scores are not human-normalised: {reason}.")
    is_shared = metric == "score" and set(names) <= set(benchmark.same_scale)
    if len(tasks) == 1 or is_shared or metric in (*_RATES, *benchmark.scores):
        return raw
    offered = " or ".join(f"'{suites[0]}/{name}'" for name in benchmark.ranges)
    ways = f"Pass normalize={offered}." if offered and metric == "score" else _WAYS_OUT
    return raw._replace(why_not_averaged=f"The tasks' scores are on no common scale. {ways}")


def _ranges_played(runs: list[RunScore], setting: str | None) -> set[str]:
    """The references are of whole games, so a limit of the user's is another task."""
    return {
        "a limit of steps"
        if any(stage.get("stage") == "Limit" for stage in run.plan.stage_values)
        else str(run.plan.simulator_values.get(setting))
        for run in runs
        if run.plan is not None and setting is not None
    }


def _of_suite(name: str, tasks: dict[str, str], runs: list[RunScore], metric: str) -> Scale:
    suite, _, wanted = name.strip().lower().partition("/")
    benchmark = benchmark_of([suite])
    if wanted not in benchmark.ranges:
        offered = (f"{suite}/{table}" for table in benchmark.ranges)
        raise unknown("normalize", name, ["auto", "human", "none", *offered])
    if other := _ranges_played(runs, benchmark.ranges_by) - {wanted}:
        raise ConfigError(f"The ranges of {name} do not apply to runs with {other.pop()}.")
    if metric != "score":
        raise ConfigError(f"The ranges of {name} are of scores, not of {metric}.")
    ranges = {f"{suite}/{task}": pair for task, pair in benchmark.ranges[wanted].items()}
    note = f"Scores are normalised by the reference ranges of {suite}/{wanted}."
    return Scale("Score", _ranges(ranges, tasks), note=note, has_unit=True)


def _why_not_human(tasks: dict[str, str], runs: list[RunScore]) -> str | None:
    reasons = [run.why_not_human_normalized for run in runs]
    reasons += [f"{t} has no reference scores" for t in tasks.values() if not game_named(t)]
    return next(filter(None, reasons), None)


def _of_bare_numbers(grid: Grid, human: Scale) -> str | None:
    """They count as game scores. Where they can hardly be, the caller must say what they are."""
    assert human.ranges is not None
    bare = []
    for method, by_task in grid.items():
        scores = {task: [r.score for r in own if r.is_bare] for task, own in by_task.items()}
        bare += [method] * any(scores.values())
        shares = np.array(
            [
                abs(score or 0) / abs(human.ranges[task][0])
                for task, own in scores.items()
                for score in own
                if abs(human.ranges[task][0]) > 100
            ]
        )
        if np.isfinite(shares).any() and np.nanmax(shares) < _LARGEST_NORMALIZED:
            raise ConfigError(
                f"The scores of {method} are far smaller than a random policy's. Pass "
                "normalize='human' if they are game scores, or normalize=(0, 1) if all methods' "
                "are normalised already (on the command line, --normalize human or --range 0:1)."
            )
    note = (
        f"The numbers of {', '.join(bare)} were taken as game scores, and human-normalised. "
        "If they were normalised already, pass normalize=(0, 1)."
    )
    return note if bare else None


def _ranges(
    given: Sequence[float] | Mapping[str, Range], tasks: dict[str, str]
) -> dict[str, Range]:
    pairs = given if isinstance(given, Mapping) else dict.fromkeys(tasks.values(), given)
    by_key = {task_key(str(name)): pair for name, pair in pairs.items()}
    if absent := [task for task in tasks.values() if task_key(task) not in by_key]:
        raise ConfigError(f"normalize= gives no (low, high) for {', '.join(absent)}.")
    ranges = {
        label: checked(f"normalize[{task!r}]", tuple[Real, Real], by_key[task_key(task)])
        for label, task in tasks.items()
    }
    if flat := [task for task, (low, high) in ranges.items() if low == high]:
        raise ConfigError(f"normalize= gives {flat[0]} a low that equals its high.")
    return ranges
