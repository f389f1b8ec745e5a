"""What `compare` returns."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from envloom.comparison import method_scores, page, plots, tables
from envloom.comparison.method_scores import MethodScores, runs_of, scale_of
from envloom.errors import ConfigError, unknown
from envloom.evaluation.statistics import Interval
from envloom.support.files import FilePath, refuse_to_replace

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison(Mapping[str, MethodScores]):
    """Methods by name, on the same tasks. Printing it gives the table, its files and its notes.

    Each `to_` method returns text and each `plot_` method a Matplotlib figure. Given a path, they
    also write it there, but never over a file that was read. Where the tasks share no scale,
    tables are by task.
    """

    def __init__(
        self, methods: dict[str, MethodScores], notes: tuple[str, ...], inputs: Sequence[Path] = ()
    ) -> None:
        self._methods = methods
        self._inputs = [path.absolute() for path in inputs]
        self.tasks = next(iter(methods.values())).tasks
        self.scale = scale_of(methods).label
        """What the scores are, such as "Human-normalised score"."""
        self.notes = notes
        """What a reader of the results should know: sources, accepted differences, short runs."""

    def probability_of_improvement(self, a: str, b: str) -> float:
        """That a run of `a` beats a run of `b` on a task picked at random. A tie counts half."""
        return method_scores.improvement(self[a], self[b])

    def improvement_interval(
        self, a: str, b: str, confidence: float = 0.95, seed: int = 0
    ) -> Interval:
        """The bootstrap interval of `probability_of_improvement(a, b)`."""
        return method_scores.improvement_interval(self[a], self[b], confidence, seed)

    def to_markdown(self, path: FilePath | None = None, *, by_task: bool = False) -> str:
        """The aggregates with their intervals, or with `by_task` each task's raw scores."""
        return tables.written(self._output(path), tables.markdown(tables.cells(self, by_task)))

    def to_latex(self, path: FilePath | None = None, *, by_task: bool = False) -> str:
        """The same as a `tabular`, which needs no package."""
        return tables.written(self._output(path), tables.latex(tables.cells(self, by_task)))

    def to_csv(self, path: FilePath | None = None, *, by_task: bool = False) -> str:
        """The aggregates unrounded, or with `by_task` a score table of every run."""
        return tables.written(self._output(path), tables.csv_of(self, by_task))

    def to_html(self, path: FilePath | None = None) -> str:
        """The tables and figures as one page that needs no other file."""
        return tables.written(self._output(path), page.page(runs_of(self), self, self.notes))

    def plot_intervals(self, path: FilePath | None = None) -> "Figure":
        return plots.saved(plots.intervals(self), self._output(path))

    def plot_profiles(self, path: FilePath | None = None) -> "Figure":
        return plots.saved(plots.profiles(self), self._output(path))

    def plot_sample_efficiency(
        self, path: FilePath | None = None, statistic: str = "iqm"
    ) -> "Figure":
        """Methods that have only final scores are drawn as level lines."""
        return plots.saved(plots.sample_efficiency(self, statistic), self._output(path))

    def plot_learning_curves(self, path: FilePath | None = None) -> "Figure":
        """A panel for each task, on its own scale: each run, and each method's mean."""
        figure = plots.learning_curves(runs_of(self), scale_of(self).raw_label)
        return plots.saved(figure, self._output(path))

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
        table = tables.plain(tables.cells(self))
        return "\n".join([tables.caption(self), "", table, *tables.sources(self), *self.notes])

    def _output(self, path: FilePath | None) -> FilePath | None:
        if path is not None:
            refuse_to_replace(path, self._inputs)
        return path


class UnknownMethodError(ConfigError, KeyError):
    """A comparison has no method of this name."""

    __str__ = Exception.__str__  # KeyError would quote the message
