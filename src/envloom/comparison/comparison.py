"""What `compare` returns."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from envloom.comparison import plots, tables
from envloom.errors import ConfigError, UnsupportedError, unknown
from envloom.evaluation import statistics
from envloom.evaluation.statistics import Interval
from envloom.records.curves import Curve
from envloom.support.files import FilePath
from envloom.support.values import Count, checked, choose

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Band(NamedTuple):
    """A curve with its pointwise 95% interval."""

    x: np.ndarray
    y: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MethodScores:
    """One method of a `Comparison`. Arrays are of runs by tasks."""

    name: str
    tasks: tuple[str, ...]
    scores: np.ndarray
    """On the comparison's scale."""
    raw_scores: np.ndarray
    curves: list[list[Curve]] | None = None
    """By task and run, where all runs have one."""
    _intervals: dict[tuple[float, int], dict[str, Interval]] = dataclasses.field(
        default_factory=dict
    )

    @property
    def iqm(self) -> float:
        """The mean of the middle half of all runs of all tasks."""
        return float(statistics.iqm(self.scores.T))

    @property
    def mean(self) -> float:
        return float(statistics.mean(self.scores.T))

    @property
    def median(self) -> float:
        """Of the tasks' means."""
        return float(statistics.median(self.scores.T))

    @property
    def optimality_gap(self) -> float:
        """How far runs fall short of 1, on average."""
        return float(statistics.optimality_gap(self.scores.T))

    def interval(self, statistic: str = "iqm", confidence: float = 0.95, seed: int = 0) -> Interval:
        """By 10,000 resamples of each task's runs, for iqm, mean, median or optimality_gap."""
        name, key = choose("statistic", statistic, statistics.AGGREGATES), (confidence, seed)
        if key not in self._intervals:
            self._intervals[key] = statistics.aggregate_intervals(self.scores.T, *key)
        return self._intervals[key][name]

    def profile(self, thresholds: Sequence[float] | np.ndarray) -> Band:
        """The share of runs that score above each threshold."""
        x = np.array(thresholds, np.float64).ravel()
        low, high = statistics.bands(self.scores.T, lambda tables: statistics.profile(tables, x))
        return Band(x, statistics.profile(self.scores.T, x), low, high)

    def sample_efficiency(self, statistic: str = "iqm", points: int = 20) -> Band:
        """The statistic over training steps, for as long as every run has a score."""
        estimator = statistics.AGGREGATES[choose("statistic", statistic, statistics.AGGREGATES)]
        if self.curves is None:
            raise UnsupportedError(
                f"{self.name} has only final scores. Give run folders, or a table with steps."
            )
        every = [curve for own in self.curves for curve in own]
        first, last = max(curve.x[0] for curve in every), min(curve.x[-1] for curve in every)
        shared = np.unique(np.concatenate([curve.x for curve in every]))
        steps = shared[(first <= shared) & (shared <= last)]
        if len(steps) > checked("points", Count, points):
            steps = np.linspace(first, last, points)
        values = np.array([[curve.at(steps) for curve in own] for own in self.curves])
        by_step = np.moveaxis(values, -1, 0)
        ends = np.reshape([statistics.bands(table, estimator) for table in by_step], (-1, 2))
        return Band(steps, np.array([estimator(table) for table in by_step]), *ends.T)

    def __repr__(self) -> str:
        runs, tasks = self.scores.shape
        return f"<{self.name}: {runs} runs of {tasks} tasks, IQM {self.iqm:g}>"


class Comparison(Mapping[str, MethodScores]):
    """Methods by name, on the same tasks. Printing it gives the table and its notes.

    Each `to_` method returns text and each `plot_` method a Matplotlib figure. Given a path, they
    also write it there.
    """

    def __init__(
        self, methods: dict[str, MethodScores], scale: str, notes: tuple[str, ...]
    ) -> None:
        self._methods = methods
        self.tasks = next(iter(methods.values())).tasks
        self.scale = scale
        """What the scores are, such as "Human-normalised score"."""
        self.notes = notes
        """What a reader of the results should know: sources, accepted differences, short runs."""

    def probability_of_improvement(self, a: str, b: str) -> float:
        """That a run of `a` beats a run of `b` on a task picked at random. A tie counts half."""
        return statistics.probability_of_improvement(self[a].scores.T, self[b].scores.T)

    def improvement_interval(
        self, a: str, b: str, confidence: float = 0.95, seed: int = 0
    ) -> Interval:
        """The bootstrap interval of `probability_of_improvement(a, b)`."""
        return statistics.improvement_interval(self[a].scores.T, self[b].scores.T, confidence, seed)

    def to_markdown(self, path: FilePath | None = None, *, by_task: bool = False) -> str:
        """The aggregates with their intervals, or with `by_task` each task's raw scores."""
        return tables.written(path, tables.markdown(tables.cells(self, by_task)))

    def to_latex(self, path: FilePath | None = None, *, by_task: bool = False) -> str:
        """The same as a `tabular`, which needs no package."""
        return tables.written(path, tables.latex(tables.cells(self, by_task)))

    def to_csv(self, path: FilePath | None = None, *, by_task: bool = False) -> str:
        """The aggregates unrounded, or with `by_task` a score table of every run."""
        return tables.written(path, tables.runs_csv(self) if by_task else tables.summary_csv(self))

    def to_html(self, path: FilePath | None = None) -> str:
        """The tables and figures as one page that needs no other file."""
        from envloom.comparison.report import comparison_page  # loads Jinja2

        return tables.written(path, comparison_page(self))

    def plot_intervals(self, path: FilePath | None = None) -> "Figure":
        return plots.saved(plots.intervals(self), path)

    def plot_profiles(self, path: FilePath | None = None) -> "Figure":
        return plots.saved(plots.profiles(self), path)

    def plot_sample_efficiency(
        self, path: FilePath | None = None, statistic: str = "iqm"
    ) -> "Figure":
        """Methods that have only final scores are drawn as level lines."""
        return plots.saved(plots.sample_efficiency(self, statistic), path)

    def __getitem__(self, name: str) -> MethodScores:
        if name not in self._methods:
            raise UnknownMethodError(str(unknown("method", name, self._methods)))
        return self._methods[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._methods)

    def __len__(self) -> int:
        return len(self._methods)

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(self)} on {len(self.tasks)} tasks>"

    def __str__(self) -> str:
        return "\n".join([tables.caption(self), "", tables.plain(tables.cells(self)), *self.notes])


class UnknownMethodError(ConfigError, KeyError):
    """A comparison has no method of this name."""

    __str__ = Exception.__str__  # KeyError would quote the message
