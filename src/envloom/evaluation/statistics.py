"""The estimators of Agarwal et al. 2021 (arXiv:2108.13264), and their intervals.

A table's last two axes are tasks and samples, which are training runs or one policy's games.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from statistics import NormalDist
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from envloom.support.values import Natural, Real, checked

RESAMPLES = 10_000
Estimator = Callable[[np.ndarray], np.ndarray]
Counts = np.ndarray | None
"""How many samples each task has, where that differs. Tasks still weigh the same."""
_Confidence = Annotated[Real, Field(gt=0, lt=1)]
_VALUES_AT_ONCE = 100_000
"""Few enough to stay in the cache."""


class Interval(tuple[float, float]):
    """A pair of `low` and `high`. Where the data give no interval, `note` says why."""

    note: str | None

    def __new__(cls, ends: tuple[float, float], note: str | None = None) -> Self:
        interval = super().__new__(cls, (float(ends[0]), float(ends[1])))
        interval.note = note
        return interval

    @property
    def low(self) -> float:
        return self[0]

    @property
    def high(self) -> float:
        return self[1]

    def beside(self, value: float) -> dict[str, object]:
        """With its estimate, for JSON."""
        rest = {"interval": None, "note": self.note} if self.note else {"interval": list(self)}
        return {"value": value, **rest}

    def __format__(self, spec: str) -> str:
        return f"({self.note})" if self.note else f"[{self.low:{spec}}, {self.high:{spec}}]"

    def __repr__(self) -> str:
        return f"<no interval: {self.note}>" if self.note else super().__repr__()


def padded(rows: Sequence[np.ndarray]) -> tuple[np.ndarray, Counts]:
    """A table of each task's samples. Short rows repeat their own, which then weigh nothing."""
    counts = np.array([len(row) for row in rows])
    table = np.array([np.resize(row, counts.max()) for row in rows], np.float64)
    return table, None if counts.min() == counts.max() else counts


def mean(tables: np.ndarray, counts: Counts = None) -> np.ndarray:
    """Of the tasks' means."""
    if counts is not None:
        return np.asarray(_task_means(tables, counts).mean(-1))
    return np.asarray(_pooled(tables).mean(-1))


def median(tables: np.ndarray, counts: Counts = None) -> np.ndarray:
    """Of the tasks' means."""
    if counts is not None:
        return np.asarray(np.median(_task_means(tables, counts), axis=-1))
    sums = np.einsum("...i->...", tables)  # several times faster than mean() on a short axis
    return np.asarray(np.median(sums, axis=-1) / tables.shape[-1])


def iqm(tables: np.ndarray, counts: Counts = None) -> np.ndarray:
    """The mean of the middle half of all samples."""
    if counts is not None:
        return _weighted_iqm(tables, counts)
    ordered = np.sort(_pooled(tables))
    count = ordered.shape[-1]
    middle = ordered[..., count // 4 : count - count // 4].mean(-1)
    return np.where(np.isnan(ordered[..., -1]), np.nan, middle)  # NaN sorts last


def optimality_gap(tables: np.ndarray, counts: Counts = None) -> np.ndarray:
    """How far the samples fall short of 1, on average."""
    return np.asarray(1 - mean(np.minimum(tables, 1), counts))


AGGREGATES: dict[str, Callable[..., np.ndarray]] = {
    "iqm": iqm,
    "mean": mean,
    "median": median,
    "optimality_gap": optimality_gap,
}


def aggregates(tables: np.ndarray, counts: Counts = None) -> np.ndarray:
    """All `AGGREGATES`, along a new last axis."""
    return np.stack([estimator(tables, counts) for estimator in AGGREGATES.values()], -1)


def profile(tables: np.ndarray, thresholds: np.ndarray, counts: Counts = None) -> np.ndarray:
    """The share of samples above each threshold, along a new last axis."""
    return np.stack([mean(tables > threshold, counts) for threshold in thresholds], -1)


def probability_of_improvement(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> float:
    """That a run of `first` beats one of `second` on a random task. A tie counts half."""
    return float(np.mean([_wins(*pair).mean() for pair in zip(first, second, strict=True)]))


def bootstrap(
    table: np.ndarray,
    estimator: Estimator,
    seed: int = 0,
    resamples: int = RESAMPLES,
    counts: Counts = None,
) -> np.ndarray:
    """An estimate for each resample. Each task's samples are drawn on their own."""
    generator = np.random.default_rng(checked("seed", Natural, seed))
    values, offsets = table.ravel(), np.arange(0, table.size, table.shape[1])[:, None]
    choices = table.shape[1] if counts is None else counts[:, None]
    estimates = []
    for size in _batches(resamples, table.size):
        picks = generator.integers(choices, size=(size, *table.shape))
        picks += offsets
        estimates.append(estimator(values.take(picks)))
    return np.concatenate(estimates)


def bootstrap_interval(
    table: np.ndarray, estimator: Estimator, confidence: float, seed: int
) -> Interval:
    """By percentiles, over one policy's games."""
    tails = _tails(confidence)
    none = _no_interval(list(table), float(estimator(table)), "game")
    return none or _percentiles(bootstrap(table, estimator, seed), tails)


def aggregate_intervals(
    rows: Sequence[np.ndarray], confidence: float, seed: int
) -> dict[str, Interval]:
    """Of all `AGGREGATES` over each task's runs, from the same resamples."""
    tails, (table, counts) = _tails(confidence), padded(rows)
    estimator = functools.partial(aggregates, counts=counts)
    with np.errstate(invalid="ignore"):
        resampled = bootstrap(table, estimator, seed, counts=counts).T
        return {
            name: _no_interval(rows, value, "run") or _percentiles(estimates, tails)
            for name, value, estimates in zip(AGGREGATES, estimator(table), resampled, strict=True)
        }


def bands(
    table: np.ndarray, estimator: Estimator, resamples: int = 2_000, counts: Counts = None
) -> np.ndarray:
    """The pointwise low and high ends, at 95%, of an estimator that gives a curve."""
    estimates = bootstrap(table, estimator, 0, resamples, counts)
    return np.asarray(np.quantile(estimates, _tails(0.95), axis=0))


def improvement_interval(
    first: Sequence[np.ndarray], second: Sequence[np.ndarray], confidence: float, seed: int
) -> Interval:
    """Each method's runs are resampled on their own, within each task."""
    tails, value = _tails(confidence), probability_of_improvement(first, second)
    if (none := _no_interval([*first, *second], value, "run")) is not None:
        return none
    generator = np.random.default_rng(checked("seed", Natural, seed))
    estimates = np.zeros(RESAMPLES)
    for pair in zip(first, second, strict=True):
        wins = _wins(*pair)
        ours, theirs = (_draw_counts(generator, len(runs)) for runs in pair)
        estimates += ((ours @ wins) * theirs).sum(1) / wins.size
    return _percentiles(estimates / len(first), tails)


def binomial_interval(successes: int, count: int, confidence: float) -> Interval:
    """Wilson's, which has a width even where all games agree."""
    z = NormalDist().inv_cdf(_tails(confidence)[1])
    centre = (successes + z * z / 2) / (count + z * z)
    half = z * math.sqrt(successes * (count - successes) / count + z * z / 4) / (count + z * z)
    return Interval((centre - half if successes else 0, centre + half if successes < count else 1))


def _percentiles(estimates: np.ndarray, tails: list[float]) -> Interval:
    low, high = np.quantile(estimates, tails)
    return Interval((low, high), "no spread" if low == high else None)


def _no_interval(rows: Sequence[np.ndarray], value: float, sample: str) -> Interval | None:
    if not math.isfinite(value):
        return Interval((math.nan, math.nan), "a score is not finite")
    if any(len(row) == 1 for row in rows):
        return Interval((math.nan, math.nan), f"one {sample}")
    if all((row == row[0]).all() for row in rows):
        return Interval((value, value), f"all {sample}s equal")
    return None


def _is_sample(counts: np.ndarray) -> np.ndarray:
    return np.asarray(np.arange(counts.max()) < counts[:, None])


def _task_means(tables: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.asarray(tables.sum(-1, where=_is_sample(counts)) / counts)


def _weighted_iqm(tables: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of the middle half of the weight, of which a sample at either end may have a part."""
    samples = tables[..., _is_sample(counts)]
    weights, order = np.repeat(1 / counts / len(counts), counts), np.argsort(samples)
    ordered = np.take_along_axis(samples, order, -1)
    kept = np.diff(np.cumsum(weights[order], -1).clip(0.25, 0.75), prepend=0.25)
    middle = (np.where(kept > 0, ordered, 0) * kept).sum(-1) / kept.sum(-1)
    return np.where(np.isnan(ordered[..., -1]), np.nan, middle)


def _wins(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    ours, theirs = first[:, None], second[None, :]
    return np.where(
        np.isnan(ours) | np.isnan(theirs), np.nan, (ours > theirs) + (ours == theirs) / 2
    )


def _draw_counts(generator: np.random.Generator, runs: int) -> np.ndarray:
    """How often each run is drawn, by resample and run."""
    picks = generator.integers(runs, size=(runs, RESAMPLES))
    picks += np.arange(0, picks.size, runs)
    return np.bincount(picks.ravel(), minlength=picks.size).reshape(RESAMPLES, runs).astype(float)


def _batches(resamples: int, values_in_one: int) -> Iterator[int]:
    at_once = max(_VALUES_AT_ONCE // values_in_one, 1)
    return (min(at_once, resamples - done) for done in range(0, resamples, at_once))


def _tails(confidence: float) -> list[float]:
    tail = (1 - checked("confidence", _Confidence, confidence)) / 2
    return [tail, 1 - tail]


def _pooled(tables: np.ndarray) -> np.ndarray:
    return tables.reshape(*tables.shape[:-2], -1)
