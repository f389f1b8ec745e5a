"""Which runs a folder holds, and of which methods."""

import functools
import json
import re
from pathlib import Path

import numpy as np
import pytest

import envloom
from envloom import ConfigError, NotComparableError, compare

pytestmark = pytest.mark.usefixtures("cli")  # which runs each test in an empty folder


def record(folder, seed, task="CartPole-v1", steps=12, policy=lambda _: [0, 0], **options):
    options = {"max_episode_steps": 5, "workers": 0, **options}
    with envloom.make_vec(task, 2, seed=seed, record=folder, **options) as envs:
        envloom.rollout(policy, envs, steps)


def save(path, seed, **options):
    envloom.evaluate("random", "CartPole-v1", episodes=1, seed=seed, **options).save(path)


def counts(comparison):
    return {name: len(method.raw_scores) for name, method in comparison.items()}


def write(layout, variants, seed_of=lambda seed: seed, **options):
    for variant in variants:
        for seed in (1, 2, 3):
            path = "runs/" + layout.format(variant, seed)
            (save if path.endswith(".json") else record)(path, seed_of(seed), **options)


@pytest.mark.parametrize("suffix", ["", ".json"])
@pytest.mark.parametrize(
    ("layout", "variants", "names"),
    [
        ("dqn/{}/seed{}", (32, 64), ("dqn/32", "dqn/64")),
        ("dqn/{}/{}", (1, 2), ("dqn/1", "dqn/2")),
        ("seed{1}/{0}", (100000, 200000), ("100000", "200000")),
        ("ppo_s{}_seed{}", (4, 5), ("ppo_s4", "ppo_s5")),
        ("ppo_s{}_{}", (4, 5), ("ppo_s4", "ppo_s5")),
        ("{}/CartPole-v1_{}", ("ppo", "a2c"), ("ppo", "a2c")),
        ("td{}-lr=0.01-run{}", (3, 7), ("td3-lr=0.01", "td7-lr=0.01")),
    ],
)
def test_only_the_seed_leaves_the_name(layout, variants, names, suffix):
    write(layout + suffix, variants)
    assert counts(compare("runs")) == dict.fromkeys(names, 3)


def test_sb3s_zoo_has_no_seeds_and_numbers_its_runs():
    for method, score in (("ppo", 10), ("a2c", 20)):
        for number in (1, 2, 3):
            folder = Path(f"logs/{method}/CartPole-v1_{number}")
            folder.mkdir(parents=True)
            header = json.dumps({"t_start": 5.0, "env_id": "CartPole-v1"})
            (folder / "0.monitor.csv").write_text(f"#{header}\nr,l,t\n{score},9,1\n")
            np.savez(folder / "evaluations.npz", timesteps=[1, 2], results=[[0, 0], [number, 5]])
    comparison = compare("logs")
    assert (counts(comparison), comparison["ppo"].mean) == ({"a2c": 3, "ppo": 3}, 10)
    assert "ppo: from logs/ppo/CartPole-v1_1, logs/ppo/CartPole-v1_2" in str(comparison)
    comparison = compare("logs/*/*/evaluations.npz")
    assert (counts(comparison), comparison["ppo"].mean) == ({"a2c": 3, "ppo": 3}, 3.5)
    assert comparison.tasks == ("CartPole-v1",)


@pytest.mark.parametrize(
    ("layout", "seed_of"),
    [
        ("{}/{}", lambda seed: 100 + seed),
        ("{}/{}.json", lambda _: 0),
        ("{}_s{}", lambda _: 0),
        ("{}/run{}/seed0.json", lambda _: 0),
        ("CartPole-v1__{0}__{1}__169{1}", lambda seed: seed),
    ],
)
def test_numbers_that_may_be_seeds_are_refused_with_patterns_that_settle_it(layout, seed_of, cli):
    write(layout, ("dqn", "ppo"), seed_of)
    with pytest.raises(NotComparableError, match="which numbers are seeds") as refusal:
        compare("runs")
    readings = [counts(compare(p)) for p in re.findall("which is '(.*?)'", str(refusal.value))]
    assert {"dqn": 3, "ppo": 3} in readings
    assert any(len(reading) == 6 for reading in readings)
    if not layout.endswith(".json"):
        assert "shown one by one" in cli("report runs").err


def test_a_recorded_method_settles_it(cli):
    for at in range(4):
        record(f"runs/{at}{at}", at, method="ab"[at % 2])
        save(f"saved/{at}{at}.json", 0, method="ab"[at % 2])
    cli("eval CartPole-v1 --policy random --episodes 1 --method c --save saved/4.json --out played")
    assert counts(compare("runs")) == {"a": 2, "b": 2}
    assert counts(compare("saved")) == {"a": 2, "b": 2, "c": 1}
    assert counts(compare("played")) == {"c": 1}
    assert compare({"b": "runs"})["b"].sources == ("runs/11", "runs/33")
    with pytest.raises(ConfigError, match="Unknown method in runs/00 'c'"):
        compare({"c": "runs"})
    loaded = [envloom.Evaluation.load(f"saved/{at}{at}.json") for at in range(4)]
    assert counts(compare(loaded)) == {"a": 2, "b": 2}


@pytest.mark.parametrize("layout", ["seed{1}/{0}.json", "run_{1}/{0}.json", "r{1}_{0}.json"])
def test_checkpoints_of_a_run_are_not_more_runs(layout):
    write(f"dqn/{layout}", ("best", "final"))
    for runs in ("runs/dqn", sorted(Path("runs").rglob("*.json"))):
        with pytest.raises(NotComparableError, match=r"best.json and .*final.json would be two"):
            compare({"dqn": runs})
    assert counts(compare({"dqn": "runs/dqn/" + layout.format("final", "*")})) == {"dqn": 3}
    assert list(counts(compare("runs")).values()) == [3, 3]


def test_a_sweep_is_not_one_methods_seeds_unless_the_pattern_says_so():
    write("{}/seed{}", ("small", "large"))
    with pytest.raises(NotComparableError, match="runs of two methods"):
        compare({"dqn": "runs"})
    assert counts(compare({"dqn": "runs/{seed}/{seed}"})) == {"dqn": 6}


def test_an_evaluation_in_a_runs_folder_is_of_that_run():
    for seed in (7, 8):
        record(f"runs/dqn/{seed}", seed)
        save(f"runs/dqn/{seed}/final.json", 0)
    assert compare("runs")["dqn"].sources == ("runs/dqn/7/final.json", "runs/dqn/8/final.json")
    save("runs/dqn/7/best.json", 0)
    with pytest.raises(NotComparableError, match="two results of one run"):
        compare({"dqn": "runs"})


@pytest.mark.parametrize("seeds", [range(3), [None] * 3])
def test_seeds_recorded_in_turn_are_what_the_caller_says(seeds):
    for seed in seeds:
        record("runs/a", seed)
    with pytest.raises(NotComparableError, match="3 seeds that were recorded in turn"):
        compare("runs")
    assert counts(compare("runs", seeds_in_turn="runs")) == {"a": 3}
    assert counts(compare("runs", seeds_in_turn="one run")) == {"a": 1}


def test_ranks_and_resumptions_are_one_run():
    options = {"record": "runs/a", "workers": 0, "max_episode_steps": 5}
    with (
        envloom.make_vec("CartPole-v1", 1, seed=0, **options) as first,
        envloom.make_vec("CartPole-v1", 1, seed=1, **options) as second,
    ):
        first.reset(), second.reset()
        for _ in range(20):
            first.step([0]), second.step([0])
        snapshot = first.snapshot()
    with envloom.make_vec("CartPole-v1", 1, seed=2, **options) as resumed:
        resumed.restore(snapshot)
        for _ in range(20):
            resumed.step([0])
    samples = Path(__file__).parents[1] / "samples"
    for folder in ("runs/a", *(path.parent for path in samples.glob("run-*/**/run.json"))):
        assert counts(compare({"a": folder})) == {"a": 1}


def test_a_run_whose_games_no_longer_end_is_not_ranked_by_its_old_ones(cli):
    def learner(good_from):
        steps = iter(range(10**6))
        return lambda x: (x @ [0.1, 0.5, 5, 1] > 0).astype(int) * (next(steps) >= good_from)

    for name, good_from in {"learns": 200, "late": 590, "never": 600}.items():
        record(f"runs/{name}", 0, steps=600, policy=learner(good_from), max_episode_steps=5000)
    with pytest.raises(NotComparableError, match=r"learns reached step 1,200 with games unfinish"):
        compare("runs")
    assert "stale" in cli("report runs").err
    assert "after 1,200 steps" in Path("report.html").read_text()
    assert counts(compare(["runs/late", "runs/never"])) == {"late": 1, "never": 1}


def test_opponents_are_scored_one_by_one_in_run_folders_as_in_evaluations(cli):
    rps = pytest.importorskip("pettingzoo.classic.rps_v2")
    game, runs = functools.partial(rps.parallel_env, max_cycles=5), {}
    for name, actions in {"wins": [0, 2], "loses": [2, 0]}.items():
        options = {"episodes": 2, "num_envs": 1, "workers": 0, "record": f"runs/{name}"}
        runs[name] = envloom.evaluate(lambda _, own=actions: [own], game, **options)
    for source in (runs, "runs"):
        comparison = compare(source, normalize=None)
        assert comparison["wins"].raw_scores.tolist() == [[5, -5]]
        assert comparison.tasks[1].endswith(": player_1")
        with pytest.raises(envloom.UnsupportedError, match="agent="):
            _ = comparison["wins"].mean
        chosen = compare(source, agent="player_0")
        assert (chosen["wins"].mean, chosen["loses"].mean) == (5, -5)
        assert compare(source, metric="win_rate")["wins"].raw_scores.tolist() == [[1, 0]]
    cli("report runs/wins")
    assert "player_0 5, player_1 -5" in Path("report.html").read_text()


@pytest.mark.parametrize(
    "options", [{"metrics": {"achievements": "last"}}, {"record_info": ["achievements"]}]
)
def test_crafters_score_from_recorded_achievements(options):
    pytest.importorskip("crafter")
    shared = {"episodes": 2, "seed": 0, "workers": 0, "max_episode_steps": 40, "record": "run"}
    result = envloom.evaluate(lambda _: [5, 5], "crafter/reward", **shared, **options)
    expected = {**result.benchmark_scores, **{k: v.mean() for k, v in result.metrics.items()}}
    assert expected["crafter_score"] > 0
    for metric in ("crafter_score", "achievements.collect_sapling"):
        assert compare({"a": "run"}, metric=metric)["a"].mean == pytest.approx(expected[metric])


def test_a_figure_that_was_not_recorded_names_the_way_to_get_it():
    record("run", 0)
    for metric, remedy in {"win_rate": "no winner", "speed": "metrics={'speed': 'last'}"}.items():
        with pytest.raises(ConfigError, match=remedy):
            compare({"a": "run"}, metric=metric)
