"""Reads what `compare` is given into one score for each run and task."""

import collections
import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from envloom.comparison.published import PublishedScores
from envloom.comparison.score_table import TableRow, read_score_table
from envloom.config.plan import Plan
from envloom.errors import ConfigError, brief, unknown
from envloom.evaluation import atari
from envloom.evaluation.result import Evaluation
from envloom.evaluation.result_file import is_evaluation
from envloom.evaluation.tasks import task_key
from envloom.records.curves import Curve, moving_mean
from envloom.records.reader import Run, in_number_order, is_run_folder, read_run
from envloom.support.values import fold

Kind = Literal["evaluation", "run folder", "table", "array", "published"]


@dataclasses.dataclass(frozen=True, eq=False)
class RunScore:
    """How one training run did on one task."""

    task: str | None
    """None for a run folder that has lost its plan."""
    score: float | None
    """None for a run that has finished no game."""
    kind: Kind
    origin: str
    seed: str | None = None
    plan: Plan | None = None
    conditions: atari.Conditions | None = None
    curve: Curve | None = None
    is_human_normalized: bool = False
    why_not_human_normalized: str | None = None


class SourceReader:
    def __init__(self, metric: str, last_games: int | None, tasks: Sequence[str] | None) -> None:
        self.notes: list[str] = []
        self.runs: dict[Path, Run] = {}
        self._metric, self._last_games, self._tasks = metric, last_games, tasks
        self._column = {"score": "r", "success_rate": "succeeded", "win_rate": "won"}.get(
            metric, metric
        )
        self._seen: dict[tuple[str, object], object] = {}

    def read(self, method: str, source: Any) -> list[RunScore]:
        if isinstance(source, Evaluation):
            return self._evaluation(
                source, self._once(method, source, f"an evaluation of {method}")
            )
        if isinstance(source, PublishedScores):
            return self._published(source)
        if isinstance(source, str | os.PathLike):
            return self._path(method, Path(source).expanduser())
        if isinstance(source, Mapping):
            return [
                score
                for task, runs in source.items()
                for score in _of_array(_numbers(method, runs).reshape(-1, 1), [str(task)])
            ]
        if isinstance(source, Iterator | set):  # as from Path.glob
            source = sorted(source, key=str)
        kinds = (str, os.PathLike, Evaluation, Mapping)
        if isinstance(source, list | tuple) and any(isinstance(one, kinds) for one in source):
            return [score for one in source for score in self.read(method, one)]
        return self._array(method, source)

    def read_table(self, path: Path) -> dict[str, list[RunScore]]:
        """Every method of a score table. Without that column, one that has the file's name."""
        rows: dict[str, list[TableRow]] = collections.defaultdict(list)
        spellings: dict[str, str] = {}
        for row in read_score_table(path, self._metric):
            name = row.method or path.stem
            # With seeds, two methods that differ only in letter case would show as duplicates.
            rows[spellings.setdefault(name.casefold(), name) if row.seed else name].append(row)
        return {method: _of_rows(path, own) for method, own in rows.items()}

    def run(self, folder: Path) -> Run:
        if folder not in self.runs:
            self.runs[folder] = run = read_run(folder, [self._column])
            self.notes += [f"{folder}: {note}" for note in run.notes]
        return self.runs[folder]

    def _once(self, method: str, source: object, origin: str) -> str:
        if (method, source) in self._seen:
            raise ConfigError(f"The runs of {method} name {origin} twice. A run counts once.")
        self._seen[method, source] = source
        return origin

    def _path(self, method: str, path: Path) -> list[RunScore]:
        if not path.exists():
            raise ConfigError(f"{path}, among the runs of {method}, does not exist.")
        self._once(method, path.resolve(), str(path))
        if path.is_dir() and is_run_folder(path):
            return list(self._run_folder(self.run(path)))
        if path.is_dir():
            found = self.preferred(method, find_runs(path))
            return [score for one in found for score in self._path(method, one)]
        if path.suffix.lower() == ".json" or is_evaluation(path):
            return self._evaluation(Evaluation.load(path), str(path))
        table = self.read_table(path)
        matches = [name for name in table if fold(name) == fold(method)]
        if method in table or len(matches) == 1 or len(table) == 1:
            return table.get(method) or table[(matches or list(table))[0]]
        raise unknown(f"method in {path}", method, table)

    def preferred(self, method: str, found: list[Path]) -> list[Path]:
        """A run's saved evaluation and its training games are not two runs."""
        files = [path for path in found if path.is_file()]
        if files and len(files) < len(found):
            self.notes.append(f"{method} is scored by its saved evaluations, not its run folders.")
        return files or found

    def _evaluation(self, result: Evaluation, origin: str) -> list[RunScore]:
        plans = result.plans
        return [
            RunScore(
                name,
                self._figure_of(task, origin),
                "evaluation",
                origin,
                plan=plan,
                is_human_normalized=result.is_human_normalized and self._metric == "score",
                why_not_human_normalized=task.why_not_human_normalized,
            )
            for task, plan, name in zip(result.tasks, plans, _task_names(plans), strict=True)
        ]

    def _figure_of(self, task: Evaluation, origin: str) -> float:
        if self._metric == "score":
            return task.mean
        figures = {name: float(values.mean()) for name, values in task.metrics.items()}
        rates = {"success_rate": task.success_rate, "win_rate": task.win_rate}
        figures |= {name: rate for name, rate in rates.items() if rate is not None}
        figures |= task.benchmark_scores
        if self._metric not in figures:
            raise unknown(f"metric in {origin}", self._metric, ["score", *figures])
        return figures[self._metric]

    def _run_folder(self, run: Run) -> Iterator[RunScore]:
        origin, values = str(run.folder), run.column(self._column)
        if self._column != "r" and len(values) and np.isnan(values).all():
            raise ConfigError(f"{origin} has no {self._metric}. Record it with metrics=.")
        if self._column == "succeeded":
            values = np.nan_to_num(values)
        is_cut_short = bool((run.column("cut_short") == 1).any())
        if is_cut_short:
            self.notes.append(f"{origin} holds games that were cut short at a lost life.")
        header = run.writers[0].header if run.writers else {}
        for plan, name in zip(run.plans, _task_names(run.plans), strict=True):
            own = run.games_of(plan)
            curve = moving_mean(run.training_steps[own], values[own], self._last_games)
            reason = atari.why_references_do_not_apply(plan)
            yield RunScore(
                name,
                float(curve.y[-1]) if own.any() else None,
                "run folder",
                origin,
                None if header.get("seed") is None else str(header["seed"]),
                plan,
                curve=curve,
                why_not_human_normalized=reason or (self.notes[-1][:-1] if is_cut_short else None),
            )
        if not run.plans:  # as from Stable-Baselines3's own monitor
            curve = moving_mean(run.training_steps, values, self._last_games)
            task = header.get("env_id")
            score = float(curve.y[-1]) if len(values) else None
            yield RunScore(task and str(task), score, "run folder", origin, curve=curve)

    def _published(self, published: PublishedScores) -> list[RunScore]:
        if self._metric != "score":
            raise ConfigError(f"{published.name} has published scores, but no {self._metric}.")
        self.notes.append(
            f"{published.name}, after 100,000 steps: {published.paper}. Scores from "
            f"{published.source}. {published.protocol}"
        )
        return [
            RunScore(task, score, "published", published.name, conditions=published.conditions)
            for task, scores in published.scores.items()
            for score in scores.tolist()
        ]

    def _array(self, method: str, source: Any) -> list[RunScore]:
        table = _numbers(method, source)
        if table.ndim == 1 and len(self._tasks or [None]) == 1:
            table = table[:, None]
        if table.ndim != 2 or not table.size:
            raise ConfigError(
                f"The scores of {method} have shape {table.shape}, not runs by tasks."
            )
        labels = getattr(source, "columns", None)  # a DataFrame's
        tasks = self._tasks or [f"task {at}" for at in range(table.shape[1])]
        if labels is not None and all(isinstance(label, str) for label in labels):
            tasks = list(labels)
        if len(tasks) != table.shape[1]:
            raise ConfigError(
                f"The scores of {method} have {table.shape[1]} columns, for {len(tasks)} tasks."
            )
        return _of_array(table, tasks)


def find_runs(folder: Path) -> list[Path]:
    """The run folders and saved evaluations beneath a folder."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "videos"]
        files = [Path(parent, name) for name in names if name.lower().endswith(".json")]
        found += [path for path in files if path.is_file() and is_evaluation(path)]
        found += [Path(parent)] * any(name.endswith("monitor.csv") for name in names)
    if not found:
        raise ConfigError(
            f"{folder} is not a run folder, and holds none, nor a saved evaluation. "
            "Give a folder that record= or `envloom run --out` wrote."
        )
    return sorted(found, key=in_number_order)


def _task_names(plans: Sequence[Plan]) -> list[str]:
    """Plans of one run that share a name, as for two step limits, are tasks of their own."""
    names = [plan.name for plan in plans]
    labels = [f"{p.name} ({p.hash})" if names.count(p.name) > 1 else p.name for p in plans]
    return [
        f"{label} #{labels[: at + 1].count(label)}" if labels.count(label) > 1 else label
        for at, label in enumerate(labels)
    ]


def _numbers(method: str, source: Any) -> np.ndarray:
    try:
        return np.array(source, np.float64)
    except (TypeError, ValueError):
        raise ConfigError(
            f"The runs of {method} are {brief(source)}. Give evaluations, their files, run "
            "folders, a CSV file, or an array of runs by tasks in which no score is missing."
        ) from None


def _of_array(table: np.ndarray, tasks: Sequence[str]) -> list[RunScore]:
    return [
        RunScore(task, score, "array", f"run {run}")
        for run, row in enumerate(table.tolist())
        for task, score in zip(tasks, row, strict=True)
    ]


def _of_rows(path: Path, rows: list[TableRow]) -> list[RunScore]:
    """With a step column a run has several rows, and its score is that of its last step."""
    runs: dict[tuple[str, object], dict[float, TableRow]] = collections.defaultdict(dict)
    for row in rows:
        is_own_run = row.seed is None and row.step is None
        steps = runs[task_key(row.task), row.line if is_own_run else row.seed]
        if (earlier := steps.setdefault(row.step or 0.0, row)) is not row:
            raise ConfigError(
                f"{path}: lines {earlier.line} and {row.line} both score {row.task} with seed "
                f"{row.seed}. Keep one, or give them different seeds."
            )
    scores = []
    for steps in runs.values():
        x, own = zip(*sorted(steps.items()), strict=True)
        curve = Curve(np.array(x), np.array([row.score for row in own])) if len(x) > 1 else None
        last = own[-1]
        origin = f"{path}, line {last.line}"
        scores.append(RunScore(last.task, last.score, "table", origin, last.seed, curve=curve))
    return scores
