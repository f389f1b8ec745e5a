"""A run folder says its task, method, seed and progress, so that no reader need guess them."""

import csv
import functools
import json
import shutil
from pathlib import Path

import gymnasium
import pytest
from pettingzoo.classic import rps_v2
from pettingzoo.sisl import multiwalker_v10, pursuit_v6

import envloom
from envloom import ConfigError
from envloom.records.progress import Unfinished, read_progress
from envloom.records.reader import read_run
from envloom.records.resumption import header_of
from envloom.records.runs import Session, runs_in

from support.counter import Counter

SAMPLES = Path(__file__).parents[1] / "samples"


def make_env(env_id):
    def thunk():
        return gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make(env_id))

    return thunk


def manifest(folder):
    return json.loads((folder / "run.json").read_text())


def rows(folder):
    return list(csv.DictReader((folder / "0.monitor.csv").read_text().splitlines()[1:]))


def play(envs, steps):
    for _ in range(steps):
        envs.step([0] * envs.num_envs)


def test_a_method_is_recorded_kept_and_never_mixed(tmp_path):
    envloom.make("CartPole-v1", record=tmp_path, method="ppo").close()
    envloom.make_vec({"name": "CartPole-v1", "record": tmp_path}, 2).close()
    assert manifest(tmp_path)["method"] == header_of(tmp_path / "1.monitor.csv")["method"] == "ppo"
    with pytest.raises(ConfigError, match="the method 'ppo', and this is 'dqn'"):
        envloom.make_vec("CartPole-v1", 2, record=tmp_path, method="dqn")


def test_an_earlier_releases_folder_gains_a_method(tmp_path):
    folder = shutil.copytree(SAMPLES / "run-format-1", tmp_path / "run")
    envloom.make(folder / "plan.json", record=folder, method="ppo").close()
    assert manifest(folder)["method"] == "ppo"


def test_a_constructor_keeps_its_own_method(tmp_path, monkeypatch):
    def integrated(method="euler"):
        env = Counter(3)
        env.method = method
        return env

    spec = gymnasium.envs.registration.EnvSpec("Integrated-v0", integrated)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    assert envloom.make(spec.id, method="rk4").unwrapped.method == "rk4"
    with pytest.raises(ConfigError, match="keywords="):
        envloom.make(spec.id, method="rk4", record=tmp_path)
    with envloom.make(spec.id, method="ppo", keywords={"method": "rk4"}, record=tmp_path) as env:
        assert (env.unwrapped.method, manifest(tmp_path)["method"]) == ("rk4", "ppo")


@pytest.mark.parametrize("workers", [0, 1])
def test_a_factorys_task_is_named_by_its_id(tmp_path, workers):
    factories = [make_env("CartPole-v1"), make_env("CartPole-v0")]
    with envloom.make_vec(factories, workers=workers, record=tmp_path, seed=0) as envs:
        envs.reset()
        play(envs, 30)
        assert [plan.name for plan in envs.plans] == ["gym/CartPole-v1", "gym/CartPole-v0"]
    run = read_run(tmp_path)
    envs_of = {plan.name: set(run.column("env_index")[run.games_of(plan)]) for plan in run.plans}
    assert envs_of == {"gym/CartPole-v1": {0}, "gym/CartPole-v0": {1}}


def test_one_factory_on_another_id_needs_another_folder(tmp_path):
    with envloom.make(make_env("CartPole-v1"), record=tmp_path) as env:
        assert env.plan == envloom.describe(make_env("CartPole-v1"))
    with pytest.raises(ConfigError, match=r"CartPole-v1.*Acrobot-v1"):
        envloom.make(make_env("Acrobot-v1"), record=tmp_path)


def test_pettingzoos_games_are_tasks_of_their_own(tmp_path):
    games = [rps_v2.parallel_env, pursuit_v6.parallel_env, multiwalker_v10.parallel_env]
    games += [functools.partial(game, max_cycles=5) for game in games]
    assert len({envloom.describe(game).hash for game in games}) == 6
    envloom.make(games[0], record=tmp_path).close()
    assert manifest(tmp_path)["tasks"] == ["pettingzoo/rps_v2"]
    with pytest.raises(ConfigError, match="another folder"):
        envloom.make(games[1], record=tmp_path)


def test_opponents_are_scored_by_agent(tmp_path):
    rock_and_paper = [[0, 1]]
    game = functools.partial(rps_v2.parallel_env, max_cycles=5)
    with envloom.make_vec(game, 1, workers=0, record=tmp_path) as envs:
        envs.reset()
        for _ in range(5):
            envs.step(rock_and_paper)
    (row,) = rows(tmp_path)
    assert (row["score.player_0"], row["score.player_1"], row["won"]) == ("-5.0", "5.0", "")
    header = header_of(tmp_path / "0.monitor.csv")
    assert (header["agents"], header["one_side"]) == (["player_0", "player_1"], False)


@pytest.mark.parametrize(("mode", "left"), [("NextStep", 1), ("SameStep", 2)])
def test_a_vector_records_how_far_it_got_and_its_unfinished_games(tmp_path, mode, left):
    games = [lambda: Counter(5), lambda: Counter(100), lambda: Counter(7)]
    options = {"autoreset_mode": mode, "reward_scale": 9, "workers": 0}
    with envloom.make_vec(games, record=tmp_path, **options) as envs:
        envs.reset()
        start = envs.snapshot()
        play(envs, 7)
        envs.restore(start)  # only to look at it
    progress = read_progress(tmp_path / "0.monitor.csv")
    assert (progress.training_step, progress.closed) == (21, True)
    assert progress.unfinished == [Unfinished(0, left, left), Unfinished(1, 7, 7)]


def test_a_resumed_run_carries_its_progress_on(tmp_path):
    for start in (None, tmp_path / "snapshot"):
        with envloom.make(lambda: Counter(100), record=tmp_path / "run") as env:
            env.reset() if start is None else env.load(start)
            for _ in range(3):
                env.step(0)
            env.save(tmp_path / "snapshot")
            env.step(0)
    first, second = (read_progress(tmp_path / f"run/{n}.monitor.csv") for n in (0, 1))
    assert (first.resumed_by, second.resumed_by) == (1, None)
    assert (second.training_step, second.unfinished) == (7, [Unfinished(0, 7, 7)])


def test_seeds_in_turn_are_runs_and_ranks_and_resumptions_are_not(tmp_path):
    def vector(seed):
        envs = envloom.make_vec("CartPole-v1", 2, seed=seed, record=tmp_path / "run")
        envs.reset()
        return envs

    with vector(0) as rank, vector(2) as other:
        for envs in (rank, other) * 2:
            play(envs, 2)
        rank.save(tmp_path / "snapshot")
    for seed in (10, 20, 10):
        with vector(seed) as envs:
            play(envs, 2)
    with vector(20) as envs:
        envs.load(tmp_path / "snapshot")
        play(envs, 2)
    paths = sorted((tmp_path / "run").glob("*.monitor.csv"))
    sessions = [
        Session(path.name, header_of(path), progress.first_step_time, progress.last_step_time)
        for path, progress in zip(paths, map(read_progress, paths), strict=True)
    ]
    assert runs_in(sessions) == [[0, 1, 5], [2, 4], [3]]
