"""A run's scores and speed over time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from envloom.records.reader import Run, Writer

_MOST_POINTS = 500
_MOST_BINS = 60


class Curve(NamedTuple):
    x: np.ndarray
    y: np.ndarray

    def at(self, x: np.ndarray) -> np.ndarray:
        """The latest value at each of `x`, none of which lies before the curve's start."""
        return np.asarray(self.y[np.searchsorted(self.x, x, side="right") - 1])


def window_for(games: int) -> int:
    """A tenth of a run's games, from 10 to 100: more would reach back to a short run's start."""
    return min(max(games // 10, 10), 100)


def moving_mean(steps: np.ndarray, values: np.ndarray, window: int | None = None) -> Curve:
    return moving(steps, lambda games: values[games].mean(), window)


def moving(steps: np.ndarray, figure: Callable[[slice], float], window: int | None) -> Curve:
    """A figure of the latest games, at a sample of the steps at which they ended."""
    window, shown = window or window_for(len(steps)), _sample(len(steps))
    with np.errstate(invalid="ignore"):
        figures = [figure(slice(max(0, at + 1 - window), at + 1)) for at in shown]
    return Curve(steps[shown], np.array(figures, np.float64))


def score_curves(run: Run, column: str = "r") -> tuple[Curve, Curve]:
    """Single scores, and their moving mean, over training steps."""
    steps, scores = run.training_steps, run.column(column)
    shown = _sample(len(scores))
    return Curve(steps[shown], scores[shown]), moving_mean(steps, scores)


def running_seconds(run: Run) -> float:
    return max((start + _span(writer) for writer, start in _starts(run)), default=0.0)


def throughput(run: Run) -> Curve:
    """Steps a second of all writers together, each game's steps spread over its duration."""
    total = running_seconds(run)
    if not total:
        return Curve(np.empty(0), np.empty(0))
    bins = min(_MOST_BINS, sum(map(len, run.writers)))
    edges = np.linspace(0, total, bins + 1)
    done = np.zeros(bins + 1)
    for writer, start in _starts(run):
        span, envs = _span(writer), np.nan_to_num(writer.column("env_index", 0))
        order = np.lexsort((writer.columns["t"], envs))
        for games in np.split(order, np.flatnonzero(np.diff(envs[order])) + 1):
            ends = np.r_[0.0, writer.columns["t"][games]]
            steps = np.r_[0.0, writer.columns["l"][games].cumsum()]
            # Its last game has no row. Without a guess at that one, every run would seem to stall.
            at_end = steps[-1] * span / ends[-1] if ends[-1] else steps[-1]
            done += np.interp(edges - start, np.r_[ends, span], np.r_[steps, at_end], left=0.0)
    return Curve((edges[:-1] + edges[1:]) / 2, np.diff(done) / (total / bins))


def _sample(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, _MOST_POINTS)).round().astype(int)


def _span(writer: Writer) -> float:
    return float(writer.columns["t"].max())


def _starts(run: Run) -> list[tuple[Writer, float]]:
    """When each writer began, on a clock that stands still between a stop and a resumption."""
    starts = []
    paused = busy_until = 0.0
    for writer in sorted(filter(len, run.writers), key=lambda one: one.started):
        paused += max(0.0, writer.started - busy_until)
        busy_until = max(busy_until, writer.started + _span(writer))
        starts.append((writer, writer.started - paused))
    return starts
