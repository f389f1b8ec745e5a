"""From the runs of several methods to a `Comparison`."""

import dataclasses
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from envloom.comparison.comparability import (
    Grid,
    NotComparableError,
    listed,
    missing_runs,
    plan_differences,
)
from envloom.comparison.comparison import Comparison, MethodScores
from envloom.comparison.published import PUBLISHED_SCORES
from envloom.comparison.scales import Scale, scale_for
from envloom.comparison.sources import RunScore, SourceReader, find_runs
from envloom.comparison.study_folder import group_by_method
from envloom.errors import ConfigError, brief
from envloom.evaluation.atari import game_named
from envloom.evaluation.atari_scores import REFERENCES
from envloom.evaluation.benchmarks import find_task_set
from envloom.evaluation.tasks import task_key
from envloom.records.curves import Curve
from envloom.support.files import FilePath
from envloom.support.values import Count, checked, choose, fold

_Normalization = Literal["auto", "human"] | Mapping[str, tuple[float, float]] | None
_SHORTER_RUN = 0.8
"""A run that stopped before this share of the longest one's steps is named."""


def compare(
    methods: Mapping[str, Any] | FilePath,
    *,
    tasks: Sequence[str] | str | None = None,
    metric: str = "score",
    normalize: _Normalization = "auto",
    published: Sequence[str] | str = (),
    accept_differences: bool | Sequence[str] | str = False,
    last_games: int | None = None,
) -> Comparison:
    """Compare methods over training runs and tasks, with stratified bootstrap intervals.

    Args:
        methods: Each name's runs: evaluations, their files, run folders, an array of runs by
            tasks, or a CSV file of method, task, seed and score. Or one such file, or a folder
            of runs, for all methods.
        tasks: A list, or a set such as "atari100k". It also names an array's columns. By default
            all that any method ran.
        metric: "score", "success_rate", "win_rate" or a recorded metric.
        normalize: "human", None, or for each task the (low, high) that become 0 and 1. "auto"
            is "human" where that applies to every run.
        published: Methods to add from `PUBLISHED_SCORES`.
        accept_differences: True, or the names of the differences between plans that you accept.
            Any other raises `NotComparableError`.
        last_games: How many of a run folder's last games make its score. By default a tenth,
            from 10 to 100.

    Example:
        scores = {"ours": {"maze": [0.8, 0.9, 0.7]}, "dqn": {"maze": [0.5, 0.7, 0.4]}}
        comparison = envloom.compare(scores)
        print(comparison["ours"].iqm, comparison["ours"].interval("iqm"))
    """
    study = Study(tasks, metric, last_games)
    if isinstance(methods, str | os.PathLike):
        study.add_paths([Path(methods).expanduser()])
    elif isinstance(methods, Mapping) and methods:
        for name, runs in methods.items():
            study.add(str(name), runs)
    else:
        raise ConfigError(
            f"compare takes a mapping from each method's name to its runs, a CSV file or a folder "
            f"of runs, not {brief(methods)}."
        )
    study.add_published(published)
    return study.comparison(normalize, accept_differences)


class Study:
    """Runs by method and task, which need not be comparable yet."""

    def __init__(
        self, tasks: Any = None, metric: str = "score", last_games: int | None = None
    ) -> None:
        if isinstance(tasks, str):
            tasks = find_task_set(tasks) or [tasks]
        self._tasks: list[str] | None = checked("tasks", list[str] | None, tasks)
        keys = [task_key(task) for task in self._tasks or ()]
        if self._tasks == [] or len(set(keys)) < len(keys):
            raise ConfigError(f"tasks={brief(tasks)} is not accepted: it should list each once.")
        self.metric: str = checked("metric", str, metric)
        last_games = checked("last_games", Count | None, last_games)
        self.reader = SourceReader(self.metric, last_games, self._tasks)
        self._runs: dict[str, list[RunScore]] = {}

    def add(self, method: str, runs: Any) -> None:
        self._runs.setdefault(method, []).extend(self.reader.read(method, runs))

    def add_paths(self, paths: Sequence[Path]) -> None:
        """Score tables, and runs or folders of runs whose paths name the methods."""
        places = []
        for path in dict.fromkeys(paths):
            if path.is_dir() or path.suffix.lower() == ".json":
                places.append(path)
                continue
            for method, runs in self.reader.read_table(path).items():
                self._runs.setdefault(method, []).extend(runs)
        found = [run for path in places for run in (find_runs(path) if path.is_dir() else [path])]
        for method, own in group_by_method(places, list(dict.fromkeys(found)), self.reader).items():
            self.add(method, self.reader.preferred(method, own))

    def add_published(self, names: Sequence[str] | str) -> None:
        for given in [names] if isinstance(names, str) else names:
            name = choose("published method", given, PUBLISHED_SCORES)
            self.add(f"{name} (published)" if name in self._runs else name, PUBLISHED_SCORES[name])

    def grid(self) -> Grid:
        runs = [run for own in self._runs.values() for run in own]
        # Published results are given on the tasks that the other methods ran.
        named = [run.task for run in runs if run.task and run.kind != "published"]
        labels: dict[str, str] = {}
        for task in self._tasks or named or [run.task or "task 0" for run in runs]:
            labels.setdefault(task_key(task), game_named(task) or task)
        grid: dict[str, dict[str, list[RunScore]]] = {}
        for method, own in self._runs.items():
            grid[method] = {label: [] for label in labels.values()}
            for run in own:
                if run.task is None and len(labels) > 1:
                    raise ConfigError(f"{run.origin} has no plan, so its task is unknown.")
                if (key := task_key(run.task) if run.task else next(iter(labels))) in labels:
                    grid[method][labels[key]].append(_as_game_score(run))
        return grid

    def comparison(self, normalize: Any = "auto", accepted: Any = False) -> Comparison:
        grid = self.grid()
        if missing := missing_runs(grid):
            raise NotComparableError(
                f"Runs are missing: {'; '.join(missing)}. Add them, or choose the tasks to compare "
                "with tasks=."
            )
        notes = _accepted_differences(grid, accepted)
        if normalize in (None, False, "none") and self._was_given_normalized():
            normalize = "human"
        scale = scale_for(grid, normalize, self.metric)
        notes += [*filter(None, [scale.note]), *_remarks(grid), *self.reader.notes]
        methods = {name: _method(name, by_task, scale) for name, by_task in grid.items()}
        return Comparison(methods, scale.label, tuple(dict.fromkeys(notes)))

    def _was_given_normalized(self) -> bool:
        return any(run.is_human_normalized for own in self._runs.values() for run in own)


def _as_game_score(run: RunScore) -> RunScore:
    if not run.is_human_normalized or run.score is None:
        return run
    random, human = REFERENCES[str(game_named(str(run.plan and run.plan.name)))]
    return dataclasses.replace(run, score=random + run.score * (human - random))


def _accepted_differences(grid: Grid, accepted: Any) -> list[str]:
    names = [accepted] if isinstance(accepted, str) else accepted
    names = checked("accept_differences", bool | list[str], names)
    differences = plan_differences(grid)
    refused = [
        one
        for one in differences
        if names is not True and not any(_is_named(one.name, name) for name in names or ())
    ]
    if refused:
        raise NotComparableError(
            f"The runs' plans differ: {'; '.join(map(str, refused))}. If that is what you compare, "
            f"pass accept_differences={list(dict.fromkeys(one.name for one in refused))} "
            "(on the command line, --accept-differences)."
        )
    return [f"The plans differ, which was accepted: {one}." for one in differences]


def _is_named(difference: str, given: str) -> bool:
    return fold(given) in (fold(difference), fold(difference.partition(" ")[2]))


def _remarks(grid: Grid) -> list[str]:
    runs = {name: [run for own in tasks.values() for run in own] for name, tasks in grid.items()}
    every = [run for own in runs.values() for run in own]
    remarks = []
    counts = {name: len(next(iter(tasks.values()))) for name, tasks in grid.items()}
    if len(set(counts.values())) > 1:
        told = ", ".join(f"{name} has {count}" for name, count in counts.items())
        remarks.append(f"The methods differ in their runs of each task: {told}.")
    if few := [name for name, count in counts.items() if 1 < count < 10]:
        remarks.append(f"With fewer than 10 runs, intervals are too narrow: {listed(few)}.")
    for name, own in runs.items():
        if bad := [f"{r.task} ({r.origin})" for r in own if not math.isfinite(r.score or 0)]:
            remarks.append(f"{name} has scores that are not finite: {listed(bad)}.")
    unchecked = [n for n, own in runs.items() if any(not (r.plan or r.conditions) for r in own)]
    if unchecked and any(run.plan or run.conditions for run in every):
        remarks.append(f"No plan says how {listed(unchecked)} ran, so that was not checked.")
    if trained := [n for n, own in runs.items() if any(r.kind == "run folder" for r in own)]:
        remarks.append(f"Scored by the last games in their run folders: {listed(trained)}.")
    for task in next(iter(grid.values())):
        curves = [(r.origin, r.curve) for own in grid.values() for r in own[task] if r.curve]
        ends = {origin: curve.x[-1] for origin, curve in curves}
        most = max(ends.values(), default=0)
        if short := [f"{o} ({x:,.0f})" for o, x in ends.items() if x < _SHORTER_RUN * most]:
            remarks.append(f"On {task}, some runs end before step {most:,.0f}: {listed(short)}.")
    return remarks


def _method(name: str, by_task: Mapping[str, Sequence[RunScore]], scale: Scale) -> MethodScores:
    raw = np.array([[run.score for run in runs] for runs in by_task.values()], np.float64)
    scaled = np.array([scale.apply(task, row) for task, row in zip(by_task, raw, strict=True)])
    curves = [
        [Curve(run.curve.x, scale.apply(task, run.curve.y)) for run in runs if run.curve]
        for task, runs in by_task.items()
    ]
    is_whole = all(len(own) == raw.shape[1] for own in curves)
    return MethodScores(name, tuple(by_task), scaled.T, raw.T, curves if is_whole else None)
