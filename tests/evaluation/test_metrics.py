import csv
import functools
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from scipy import stats

import envloom
from envloom.core.benchmark import Benchmark
from envloom.stages import EndOnLifeLoss
from envloom.suites import load_suite

from support.counter import Counter
from support.reference_script import Scripted

pytestmark = pytest.mark.quick

SAMPLE = Path(__file__).parents[1] / "samples" / "evaluation-1.json"
SAMPLE_SCORES = [1.0, 2.0, 0.0, 0.0]
MODES = ("NextStep", "SameStep", "Disabled")


class Reporting(Counter):
    """Reports the next of `values` at each step, and a value that must not count at a reset."""

    def __init__(self, values, key="x"):
        super().__init__(len(values))
        self.values, self.key = values, key

    def reset(self, **keywords):
        return super().reset(**keywords)[0], {self.key: 99}

    def step(self, action):
        value = self.values[self.count]
        return *super().step(action)[:4], {} if value is None else {self.key: value}


def idle(observations):
    return np.zeros(len(observations), int)


def evaluate(config, **options):
    return envloom.evaluate(idle, config, **{"episodes": 4, "workers": 0, **options})


def column(folder, title):
    lines = (folder / "0.monitor.csv").read_text().splitlines()[1:]
    return [row[title] for row in csv.DictReader(lines)]


@pytest.mark.parametrize(("how", "value"), [("max", 7), ("last", 2), ("mean", 4), ("sum", 12)])
def test_every_reduction_in_evaluations_and_run_folders(tmp_path, how, value):
    task, metrics = functools.partial(Reporting, [3, 7, None, 2]), {"x": how}
    result = evaluate(task, num_envs=2, metrics=metrics, record=tmp_path / "evaluated")
    assert result.metrics["x"].tolist() == [value] * 4
    assert result.outcomes[3]["metrics"] == {"x": value}
    for mode in MODES:
        options = {"workers": 0, "autoreset_mode": mode, "record": tmp_path / mode}
        with envloom.make_vec([task, lambda: Counter(3)], metrics=metrics, **options) as envs:
            envloom.rollout(idle, envs, 2)  # abandoned by the next reset
            envloom.rollout(idle, envs, 10)
    with envloom.make(task, record=tmp_path / "single", metrics=metrics) as env:
        for steps in (2, 4, 4):
            env.reset()
            for _ in range(steps):
                env.step(0)
    for folder in tmp_path.iterdir():
        assert [float(cell) for cell in column(folder, "x") if cell][:2] == [value] * 2


@pytest.mark.parametrize("mode", MODES)
def test_a_metric_spans_all_lives(tmp_path, mode):
    options = {"record": tmp_path, "metrics": {"raw_reward": "sum"}, "autoreset_mode": mode}
    game = functools.partial(Scripted, 9, rewards={2: 2, 8: 3}, lives={4: 2})
    with envloom.make_vec(game, 1, workers=0, extra_stages=[EndOnLifeLoss()], **options) as envs:
        batch = envloom.rollout(idle, envs, 20)
    assert batch.terminated.sum() > len(batch.outcomes)
    assert column(tmp_path, "raw_reward") == column(tmp_path, "r") == ["5.0"] * 2


@pytest.mark.parametrize(
    ("key", "values", "metrics", "rate"),
    [
        ("success", [0.0, 1.0, 0.0], {}, 1),
        ("success", [0.0, 1.0, 0.0], {"success": "last"}, 0),
        ("success", [0.0, 1.0, 0.0], {"success": "mean"}, 1),
        ("is_success", [False, True, False], {}, 0),
        ("is_success", [None, None, np.True_], {}, 1),
        ("success", ["no", "yes"], {}, None),
        ("other", [1], {}, None),
    ],
)
def test_a_success_rate_comes_unasked(tmp_path, key, values, metrics, rate):
    result = evaluate(lambda: Reporting(values, key), metrics=metrics, record=tmp_path)
    assert result.success_rate == rate
    assert column(tmp_path, "succeeded") == ["" if rate is None else str(rate)] * 4
    if rate is not None:
        expected = stats.binomtest(4 * rate, 4).proportion_ci(method="wilson")
        assert result.interval("success_rate") == pytest.approx(expected)
        compared = envloom.compare({"a": result, "b": tmp_path}, metric="success_rate")
        assert compared["a"].mean == compared["b"].mean == rate


def test_text_is_no_metric():
    with pytest.raises(envloom.ConfigError, match="reports x='high'"):
        evaluate(lambda: Reporting(["high"]), metrics={"x": "max"})


@pytest.mark.parametrize(("how", "value"), [("max", 3), ("last", 1), ("mean", 2), ("sum", 4)])
def test_tasks_in_one_vector_may_report_other_shapes(tmp_path, how, value):
    reports = [[3, 1], [np.array([3, 6]), np.array([1, 2])], [{"y": 3}, {}, {"y": 1}]]
    tasks = [functools.partial(Reporting, values) for values in reports]
    result = evaluate(tasks, episodes=2, metrics={"x": how})
    expected = [{"x": value}, {"x": [value, 2 * value]}, {"x.y": value}]
    assert [game["metrics"] for game in result.outcomes] == [one for one in expected for _ in "12"]


def test_only_a_last_value_may_change_its_shape_within_a_game():
    task = functools.partial(Reporting, [np.zeros(3), 5, np.ones(2)])
    assert evaluate(task, metrics={"x": "last"}).metrics["x"].tolist() == [[1, 1]] * 4
    with pytest.raises(envloom.ConfigError, match="of one shape"):
        evaluate(task, metrics={"x": "sum"})


def crafter_score(metrics):
    percents = [100 * (counts > 0).mean() for counts in metrics.values()]
    return np.exp(np.mean(np.log1p(percents))) - 1


def test_a_suite_supplies_its_task_sets_metrics_and_score(monkeypatch):
    benchmark = Benchmark(
        task_sets={"pair": ("CartPole-v1", "Acrobot-v1")},
        metrics={"achievements": "max"},
        scores={"crafter": crafter_score},
    )
    monkeypatch.setattr(type(load_suite("gym")), "benchmark", benchmark)
    assert len(evaluate("gym/pair", max_episode_steps=2).plans) == 2
    assert envloom.task_set("gym/Pair") == ("gym/CartPole-v1", "gym/Acrobot-v1")
    with pytest.raises(envloom.ConfigError, match="Did you mean 'gym/pair'"):
        envloom.task_set("gym/pairs")

    class Crafting(Counter):
        def step(self, action):
            told = {"wood": self.count, "iron": int(self.np_random.random() < 0.2), "diamond": 0}
            return *super().step(action)[:4], {"achievements": told}

    spec = gymnasium.envs.registration.EnvSpec("Crafting-v0", lambda: Crafting(3))
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    result = evaluate(spec.id, episodes=20, seed=0)
    iron = 100 * result.metrics["achievements.iron"].mean()
    score = result.benchmark_scores["crafter"]
    assert score == pytest.approx((101 * (1 + iron) * 1) ** (1 / 3) - 1)
    assert result.interval("crafter").low < score < result.interval("crafter").high
    assert envloom.compare({"a": result}, metric="crafter")["a"].mean == score


def test_a_saved_evaluation_is_whole(tmp_path):
    tasks = [functools.partial(Reporting, [0, 1], "success"), "CartPole-v1"]
    result = evaluate(tasks, metrics={"success": "mean"}, seed=0)
    result.save(tmp_path / "result.json")
    loaded = envloom.Evaluation.load(tmp_path / "result.json")
    assert (loaded.plans, loaded.outcomes) == (result.plans, result.outcomes)
    assert (repr(loaded), loaded.interval()) == (repr(result), result.interval())
    np.testing.assert_equal(loaded.metrics, {"success": [0.5] * 4 + [np.nan] * 4})
    assert [task.success_rate for task in (loaded, *loaded.tasks)] == [None, 1, None]
    assert envloom.describe(loaded.plans[1]) == result.plans[1]


def test_format_1_opens_in_every_release():
    result = envloom.Evaluation.load(SAMPLE)
    assert [plan.name for plan in result.plans] == ["atari/breakout", "atari/freeway"]
    assert result.scores.tolist() == [game["score"] for game in result.outcomes] == SAMPLE_SCORES
    assert result.metrics["lives"].tolist() == [5, 5, 0, 0]
    assert result.human_normalized.scores[0] == pytest.approx((SAMPLE_SCORES[0] - 1.7) / 28.8)


def test_format_2_opens_in_every_release():
    result = envloom.Evaluation.load(SAMPLE.with_name("evaluation-2.json"))
    assert (result.method, result.attributes) == ("ppo", ({"gravity": "1.6"},))
    assert result.scores.tolist() == [game["score"] for game in result.outcomes] == [5, 5]


def places_in(value, path=()):
    entries = value.items() if isinstance(value, dict) else enumerate(value[:9])
    for key, entry in entries:
        yield (*path, key)
        if isinstance(entry, dict | list) and (*path, key) not in [("plans", 1), ("outcomes", 1)]:
            yield from places_in(entry, (*path, key))


@pytest.mark.parametrize("other", ["x", None, [[1], 2], "gone"])
def test_a_value_of_another_type_is_harmless_or_gives_envlooms_error(tmp_path, other):
    path, refused = tmp_path / "changed.json", 0
    for *parents, key in places_in(json.loads(SAMPLE.read_text())):
        content = json.loads(SAMPLE.read_text())
        holder = functools.reduce(lambda part, step: part[step], parents, content)
        holder.pop(key) if other == "gone" else holder.__setitem__(key, other)
        path.write_text(json.dumps(content))
        try:
            result = envloom.Evaluation.load(path)
            _ = repr(result), result.metrics, result.steps, result.human_normalized
            envloom.compare({"a": path, "b": SAMPLE}, published="IRIS", accept_differences=True)
        except envloom.EnvloomError:
            refused += 1
    assert refused > 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"envloom_evaluation": 3}, "Upgrade envloom"),
        ({"scores": [1.0]}, "do not match"),
        ({"plans": []}, "damaged at plans"),
        ({"outcomes": [{"score": "1"}]}, "damaged at outcomes.0.score"),
        (None, "not a file from Evaluation.save"),
    ],
)
def test_damaged_files(tmp_path, change, message):
    text = json.dumps({**json.loads(SAMPLE.read_text()), **change}) if change else "[]"
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(envloom.ConfigError, match=message):
        envloom.Evaluation.load(tmp_path / "bad.json")
