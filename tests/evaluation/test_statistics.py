"""Each estimator against SciPy's and, where it is installed, rliable's own."""

import numpy as np
import pytest
from scipy import stats

import envloom
from envloom.evaluation import statistics

SCIPY = {
    "iqm": lambda x: stats.trim_mean(x, 0.25, axis=None),
    "mean": np.mean,
    "median": lambda x: np.median(x.mean(0)),
    "optimality_gap": lambda x: np.maximum(1 - x, 0).mean(),
}
SHAPES = [(1, 1), (7, 1), (1, 6), (3, 3), (5, 26), (10, 57)]


def scores(shape, seed=0):
    """Skewed, on scales that differ by task, and with ties."""
    generator = np.random.default_rng(seed)
    return (generator.lognormal(-1, 0.7, shape) * np.linspace(0.5, 3, shape[1])).round(1)


def pair(shape):
    a, b = scores(shape), scores((shape[0] + 2, shape[1]), 1)
    return a, b, envloom.compare({"a": a, "b": b})


@pytest.mark.parametrize("shape", SHAPES)
def test_estimates_equal_scipys(shape):
    a, b, comparison = pair(shape)
    for name, estimator in SCIPY.items():
        assert getattr(comparison["a"], name) == pytest.approx(estimator(a), abs=1e-12)
    expected = stats.mannwhitneyu(a, b).statistic.mean() / (len(a) * len(b))
    assert comparison.probability_of_improvement("a", "b") == pytest.approx(expected)
    thresholds = [0.1, 0.5, 2]
    expected = stats.ecdf(a.ravel()).sf.evaluate(thresholds)
    np.testing.assert_allclose(comparison["a"].profile(thresholds).y, expected, atol=1e-12)


def assert_same_interval(ours, theirs):
    """Two bootstraps of 10,000 resamples differ by chance: an end by about 1% of the width."""
    assert ours == pytest.approx(tuple(theirs), abs=0.04 * (theirs[1] - theirs[0]))


def test_intervals_equal_scipys_bootstrap_with_a_sample_for_each_task():
    a, b, comparison = pair((10, 6))
    options = {"method": "percentile", "rng": 0, "confidence_level": 0.9, "vectorized": True}
    by_resample = {
        "iqm": lambda x: stats.trim_mean(np.concatenate(x, -1), 0.25, axis=-1),
        "mean": lambda x: np.mean(x, (0, -1)),
        "median": lambda x: np.median(np.mean(x, -1), 0),
        "optimality_gap": lambda x: np.maximum(1 - np.array(x), 0).mean((0, -1)),
    }
    for name, estimator in by_resample.items():
        theirs = stats.bootstrap(list(a.T), lambda *x, axis, f=estimator: f(x), **options)
        assert_same_interval(comparison["a"].interval(name, 0.9), theirs.confidence_interval)

    def improvement(*x, axis):
        return stats.mannwhitneyu(x[:6], x[6:], axis=-1).statistic.mean(0) / 120

    theirs = stats.bootstrap([*a.T, *b.T], improvement, **options)
    assert_same_interval(comparison.improvement_interval("a", "b", 0.9), theirs.confidence_interval)


def test_unequal_runs_count_as_if_each_task_were_repeated_to_the_same_number():
    generator = np.random.default_rng(0)
    a, b = (
        {f"t{at}": generator.lognormal(at - 2, 1, n) for at, n in enumerate(counts)}
        for counts in ((2, 4, 6), (3, 3, 4))
    )
    comparison = envloom.compare({"a": a, "b": b}, normalize=(0, 1))

    def repeated(*runs):
        return np.stack([np.repeat(own, 12 // len(own)) for own in runs], 1)

    for name, estimator in SCIPY.items():
        assert getattr(comparison["a"], name) == pytest.approx(estimator(repeated(*a.values())))
    assert comparison["a"].profile([0.5]).y == pytest.approx((repeated(*a.values()) > 0.5).mean())
    wins = stats.mannwhitneyu(repeated(*a.values()), repeated(*b.values())).statistic.mean() / 144
    assert comparison.probability_of_improvement("a", "b") == pytest.approx(wins)
    theirs = stats.bootstrap(
        list(a.values()),
        lambda *x, axis: np.mean([own.mean(axis) for own in x], 0),
        method="percentile",
        rng=0,
    )
    assert_same_interval(comparison["a"].interval("mean"), theirs.confidence_interval)


@pytest.mark.parametrize("shape", SHAPES)
def test_estimates_equal_rliables(shape):
    metrics = pytest.importorskip("rliable.metrics")
    a, b, comparison = pair(shape)
    for name in SCIPY:
        expected = getattr(metrics, f"aggregate_{name}")(a)
        assert getattr(comparison["a"], name) == pytest.approx(expected, abs=1e-12)
    expected = metrics.probability_of_improvement(a, b)
    assert comparison.probability_of_improvement("a", "b") == pytest.approx(expected)


@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_the_binomial_interval_is_scipys_wilson(confidence):
    for count in (1, 7, 30):
        for successes in range(count + 1):
            expected = stats.binomtest(successes, count).proportion_ci(confidence, "wilson")
            ours = statistics.binomial_interval(successes, count, confidence)
            assert ours == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", ["iqm", "mean", "optimality_gap"])
def test_intervals_at_ten_runs_cover_the_truth_nearly_as_often_as_they_say(name):
    generator, estimator = np.random.default_rng(0), statistics.AGGREGATES[name]

    def draw(runs):
        return generator.lognormal(-1, 0.5, (12, runs)) * np.linspace(0.5, 3, 12)[:, None]

    truth = estimator(draw(200_000))
    ends = np.array([statistics.bands(draw(10), estimator, 500) for _ in range(400)])
    # At 93%, a count over 400 studies has a standard error of 1.3%.
    assert 0.89 < ((ends[:, 0] <= truth) & (truth <= ends[:, 1])).mean() < 0.97
