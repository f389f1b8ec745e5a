"""One method's runs, and their statistics."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from envloom.comparison.runs import RunScore
from envloom.comparison.scales import Scale
from envloom.errors import UnsupportedError
from envloom.evaluation import statistics
from envloom.evaluation.statistics import Interval
from envloom.records.curves import Curve
from envloom.support.values import Count, checked, choose


class Band(NamedTuple):
    """A curve with its pointwise 95% interval."""

    x: np.ndarray
    y: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MethodScores:
    """One method of a `Comparison`. Tasks weigh the same, however many runs each has.

    A statistic raises `UnsupportedError` where the tasks share no scale, and the optimality gap
    where a score of 1 means nothing.
    """

    name: str
    by_task: dict[str, np.ndarray]
    """Each task's runs' raw scores."""
    sources: tuple[str, ...]
    """The files and folders that were taken for it."""
    _runs: Mapping[str, Sequence[RunScore]]
    _scale: Scale
    _intervals: dict[tuple[float, int], dict[str, Interval]] = dataclasses.field(
        default_factory=dict
    )

    @classmethod
    def of(cls, name: str, runs: Mapping[str, Sequence[RunScore]], scale: Scale) -> "MethodScores":
        by_task = {t: np.array([run.score for run in own], np.float64) for t, own in runs.items()}
        sources = (str(run.path) for own in runs.values() for run in own if run.path)
        return cls(name, by_task, tuple(dict.fromkeys(sources)), runs, scale)

    @property
    def tasks(self) -> tuple[str, ...]:
        return tuple(self.by_task)

    @property
    def raw_scores(self) -> np.ndarray:
        """Runs by tasks. NaN fills the column of a task that has fewer runs."""
        return _as_columns(list(self.by_task.values()))

    @property
    def scores(self) -> np.ndarray:
        """The same, on the comparison's scale."""
        return _as_columns(self._rows)

    @property
    def curves(self) -> list[list[Curve]] | None:
        """By task and run, on the comparison's scale, where all runs have one."""
        curves = [
            [Curve(run.curve.x, self._scale.apply(task, run.curve.y)) for run in own if run.curve]
            for task, own in self._runs.items()
        ]
        return curves if list(map(len, curves)) == list(map(len, self._rows)) else None

    @property
    def iqm(self) -> float:
        """The mean of the middle half of all runs of all tasks."""
        return self._estimate("iqm")

    @property
    def mean(self) -> float:
        """Of the tasks' means."""
        return self._estimate("mean")

    @property
    def median(self) -> float:
        """Of the tasks' means."""
        return self._estimate("median")

    @property
    def optimality_gap(self) -> float:
        """How far runs fall short of 1, on average."""
        return self._estimate("optimality_gap")

    def interval(self, statistic: str = "iqm", confidence: float = 0.95, seed: int = 0) -> Interval:
        """By 10,000 resamples of each task's runs, for iqm, mean, median or optimality_gap."""
        name, key = self._defined(statistic), (confidence, seed)
        if key not in self._intervals:
            self._intervals[key] = statistics.aggregate_intervals(self._rows, *key)
        return self._intervals[key][name]

    def profile(self, thresholds: Sequence[float] | np.ndarray) -> Band:
        """The share of runs that score above each threshold."""
        self._defined("mean")
        x, (table, counts) = np.array(thresholds, np.float64).ravel(), statistics.padded(self._rows)
        shares = functools.partial(statistics.profile, thresholds=x, counts=counts)
        return Band(x, shares(table), *statistics.bands(table, shares, counts=counts))

    def sample_efficiency(self, statistic: str = "iqm", points: int = 20) -> Band:
        """The statistic over training steps, for as long as every run has a score."""
        name, curves = self._defined(statistic), self.curves
        if curves is None:
            raise UnsupportedError(
                f"{self.name} has only final scores. Give run folders, or a table with steps."
            )
        steps = shared_steps([c for own in curves for c in own], checked("points", Count, points))
        values = [np.array([curve.at(steps) for curve in own]).T for own in curves]
        found = []
        for rows in zip(*values, strict=True):
            table, counts = statistics.padded(rows)
            estimator = functools.partial(statistics.AGGREGATES[name], counts=counts)
            found.append([estimator(table), *statistics.bands(table, estimator, counts=counts)])
        return Band(steps, *np.reshape(found, (-1, 3)).T)

    def __repr__(self) -> str:
        iqm = "" if self._scale.why_not_averaged else f", IQM {self.iqm:g}"
        return f"<{self.name}: {run_counts(self)} runs of {len(self.tasks)} tasks{iqm}>"

    @functools.cached_property
    def _rows(self) -> list[np.ndarray]:
        return [self._scale.apply(task, scores) for task, scores in self.by_task.items()]

    def _defined(self, statistic: str) -> str:
        name, scale = choose("statistic", statistic, statistics.AGGREGATES), self._scale
        if scale.why_not_averaged:
            raise UnsupportedError(scale.why_not_averaged)
        if name == "optimality_gap" and not (scale.has_unit or scale.is_as_given):
            raise UnsupportedError(
                "The optimality gap is the shortfall from 1, which means nothing on this scale. "
                "Give normalize= the (low, high) that become 0 and 1."
            )
        return name

    def _estimate(self, statistic: str) -> float:
        estimator = statistics.AGGREGATES[self._defined(statistic)]
        return float(estimator(*statistics.padded(self._rows)))


Methods = Mapping[str, MethodScores]


def scale_of(methods: Methods) -> Scale:
    return next(iter(methods.values()))._scale


def runs_of(methods: Methods) -> dict[str, Mapping[str, Sequence[RunScore]]]:
    return {name: method._runs for name, method in methods.items()}


def run_counts(method: MethodScores) -> str:
    counts = list(map(len, method.by_task.values()))
    return f"{min(counts)}" + f" to {max(counts)}" * (max(counts) > min(counts))


def improvement(a: MethodScores, b: MethodScores) -> float:
    return statistics.probability_of_improvement(a._rows, b._rows)


def improvement_interval(
    a: MethodScores, b: MethodScores, confidence: float = 0.95, seed: int = 0
) -> Interval:
    return statistics.improvement_interval(a._rows, b._rows, confidence, seed)


def shared_steps(curves: Sequence[Curve], most: int) -> np.ndarray:
    """Where all have a value: their own steps, or `most` evenly spaced if there are more."""
    first, last = max(curve.x[0] for curve in curves), min(curve.x[-1] for curve in curves)
    steps = np.unique(np.concatenate([curve.x for curve in curves]))
    steps = steps[(first <= steps) & (steps <= last)]
    return np.linspace(first, last, most) if len(steps) > most else steps


def _as_columns(rows: Sequence[np.ndarray]) -> np.ndarray:
    table = np.full((max(map(len, rows)), len(rows)), np.nan)
    for at, row in enumerate(rows):
        table[: len(row), at] = row
    return table
