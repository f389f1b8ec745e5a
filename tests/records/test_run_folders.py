import csv
import errno
import functools
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import envloom
from envloom import ConfigError

from support.counter import Counter

pytestmark = pytest.mark.quick

SAMPLE = Path(__file__).parents[1] / "samples" / "run-format-1"
THREE = functools.partial(Counter, 3)


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        assert file.read(1) == "#"
        return json.loads(file.readline()), list(csv.DictReader(file))


def games(folder, *columns):
    rows = [row for path in sorted(folder.glob("*monitor.csv")) for row in read(path)[1]]
    return [tuple(row[column] for column in columns) for row in rows]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def play(env):
    env.reset()
    while not any(env.step(0)[2:4]):
        pass


class Telling(gymnasium.Wrapper):
    def __init__(self, length, told):
        super().__init__(Counter(length))
        self.told = told

    def reset(self, **keywords):
        return self.env.reset(**keywords)[0], {"count": -1}

    def step(self, action):
        return *self.env.step(action)[:4], {"count": self.env.count, **self.told}


def test_a_game_is_one_flushed_row_with_its_true_score(tmp_path):
    folder = tmp_path / "runs" / "a"
    with envloom.make(THREE, record=folder, reward_scale=9, frame_skip=2, seed=7) as env:
        play(env)
        play(env)
        env.reset()
        env.step(0)
        lines = (folder / "0.monitor.csv").read_bytes().split(b"\n")
    assert (
        lines[1]
        == b"r,l,t,episode_id,env_index,frames,training_step,reset_seed,won,succeeded,cut_short\r"
    )
    assert [line.split(b",")[:2] for line in lines[2:]] == [[b"3.0", b"2"]] * 2 + [[b""]]
    assert games(folder, "episode_id", "frames") == [("w0-0", "3"), ("w0-1", "3")]
    header, rows = read(folder / "0.monitor.csv")
    assert 0 < float(rows[0]["t"]) <= float(rows[1]["t"])
    assert (header["seed"], header["envloom_run"]) == (7, 2)
    assert header["versions"]["gymnasium"] == gymnasium.__version__


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_vector_rows_hold_the_info_of_the_last_step(tmp_path, mode):
    configs = [lambda: Telling(3, {"only": {"a": 1}}), lambda: Telling(4, {})]
    options = {"record": tmp_path, "record_info": ["count", "only"], "workers": 0}
    with envloom.make_vec(configs, autoreset_mode=mode, **options) as envs:
        envs.reset()
        for _ in range(7):
            ended = envs.step([0, 0])[2]
            if mode == "Disabled" and ended.any():
                envs.reset(options={"reset_mask": ended})
    first, second = ("0", "3.0", "3", '{"a": 1}'), ("1", "4.0", "4", "")
    assert games(tmp_path, "env_index", "r", "count", "only") == [first, second, first]


def test_groups_are_recorded_under_their_own_index(tmp_path):
    with envloom.make_vec(THREE, 4, workers=2, record=tmp_path) as envs:
        envs.reset()
        for _ in range(3):
            envs.send([0, 0], [3, 1])
            envs.recv()
    assert games(tmp_path, "env_index") == [("3",), ("1",)]


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("+a", "'+a"),
        ("\ta", "'\ta"),
        ("'a", "''a"),
        ('a,"b"\r\nç', 'a,"b"\r\nç'),
        (-2.5, "-2.5"),
        (np.int64(-2), "-2"),
        (np.array([1, 2]), "[1, 2]"),
        ({(0, np.int64(1)): {np.int8(2): 3}}, '{"(0, 1)": {"2": 3}}'),
    ],
)
def test_text_stays_text(tmp_path, value, cell):
    with envloom.make(lambda: Telling(1, {"=k": value}), record=tmp_path, record_info="=k") as env:
        play(env)
    assert games(tmp_path, "'=k") == [(cell,)]


def test_a_killed_run_keeps_its_games_and_is_resumed(tmp_path):
    code = (
        "import os, signal, sys, envloom\n"
        "env = envloom.make('CartPole-v1', max_episode_steps=1, record=sys.argv[1])\n"
        "for _ in range(3): env.reset(), env.step(0)\n"
        "os.kill(os.getpid(), signal.SIGKILL)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path]).returncode == -signal.SIGKILL
    before = contents(tmp_path)
    with envloom.make(tmp_path / "plan.json", record=tmp_path, seed=1) as env:
        play(env)
    assert before.items() < contents(tmp_path).items()
    assert games(tmp_path, "episode_id") == [("w0-0",), ("w0-1",), ("w0-2",), ("w1-0",)]


def test_racing_ranks_share_a_folder(tmp_path):
    ranks = 8
    together = threading.Barrier(ranks)

    def run(rank):
        together.wait()
        with envloom.make(THREE, record=tmp_path / "run", seed=rank) as env:
            play(env)

    with ThreadPoolExecutor(ranks) as pool:
        list(pool.map(run, range(ranks)))
    assert games(tmp_path / "run", "episode_id") == [(f"w{rank}-0",) for rank in range(ranks)]
    assert len(contents(tmp_path / "run")) == 2 * ranks + 2


def test_record_is_no_part_of_the_plan(tmp_path):
    with envloom.make({"name": "CartPole-v1", "record": str(tmp_path)}, frame_stack=2) as env:
        assert env.plan.to_dict() == envloom.describe("CartPole-v1", frame_stack=2).to_dict()
        before = contents(tmp_path)
        for config in (env.plan, tmp_path / "plan.json"):
            play(envloom.make(config))
        play(gymnasium.make(env.spec))
        envloom.describe("CartPole-v1", record=tmp_path / "other")
        assert contents(tmp_path) == before


def test_a_list_of_configs_keeps_each_plan(tmp_path):
    configs = [{"name": "CartPole-v1", "frame_skip": skip} for skip in (1, 2, 1)]
    envloom.make_vec(configs, record=tmp_path).close()
    hashes = read(tmp_path / "0.monitor.csv")[0]["plans"]
    saved = [envloom.describe(tmp_path / f"plan-{plan_hash}.json") for plan_hash in hashes]
    assert saved == [envloom.describe(config) for config in configs]
    with pytest.raises(ConfigError, match="differ in record"):
        envloom.make_vec([{"name": "CartPole-v1", "record": tmp_path}, "CartPole-v1"])


def test_format_1_is_resumed_in_every_release(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "run")
    with envloom.make(folder / "plan.json", record=folder, record_info="raw_reward") as env:
        play(env)
    (old_header, old), (header, new) = (read(folder / f"{n}.monitor.csv") for n in (0, 1))
    assert old_header.keys() <= header.keys()
    assert old[0].keys() <= new[0].keys()
    assert (old[1]["r"], new[0]["r"]) == ("11.0", "11.0")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"run.json": '{"envloom_run": 1, "plans": ["0123"]}'}, r"holds a run of plan \['0123'\]"),
        ({"run.json": '{"envloom_run": 3}'}, "Upgrade envloom"),
        ({"run.json": "{"}, "damaged"),
        ({"monitor.csv": "mine"}, "not a run folder"),
    ],
)
@pytest.mark.parametrize("make", [envloom.make, functools.partial(envloom.make_vec, num_envs=2)])
def test_another_runs_folder_is_refused_untouched(tmp_path, make, files, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(ConfigError, match=message):
        make("CartPole-v1", record=tmp_path)
    assert contents(tmp_path) == {name: text.encode() for name, text in files.items()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"record": True}, "a folder's path"),
        ({"record": ""}, "a folder's path"),
        ({"record": __file__}, "Cannot record in"),
        ({"record_info": "lives"}, "Add record"),
        ({"method": "ppo"}, "needs record"),
        ({"record": "run", "method": " "}, "a name such as"),
        ({"record": "run", "record_info": ["r"]}, "already a column"),
        ({"record": "run", "record_info": [1]}, "record_info"),
        ({"record": "run", "size": 8}, "Resize"),
    ],
)
def test_a_bad_config_leaves_no_folder(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match=message):
        envloom.make("CartPole-v1", **options)
    assert contents(tmp_path) == {}


def test_a_vectors_dict_keyed_by_tuples_keeps_its_entries(tmp_path):
    options = {"record": tmp_path, "record_info": "visits", "workers": 0}
    with envloom.make_vec(lambda: Telling(1, {"visits": {(0, 1): 2}}), 1, **options) as envs:
        envs.reset()
        envs.step([0])
    assert games(tmp_path, "visits") == [('{"(0, 1)": 2}',)]


@pytest.mark.parametrize(("seed", "in_plan", "listed"), [(7, 7, None), ([7, 3], None, [7, 3])])
def test_the_folder_records_the_seeds_that_were_played(tmp_path, seed, in_plan, listed):
    with envloom.make_vec(THREE, 2, workers=0, seed=0, record=tmp_path) as envs:
        for one in (seed, 20):
            envs.reset(seed=one)
            for _ in range(3):
                envs.step([0, 0])
    header = read(tmp_path / "0.monitor.csv")[0]
    assert (header["seed"], header["seeds"]) == (7, listed)
    assert json.loads((tmp_path / "plan.json").read_text())["seed"] == in_plan
    second = "3" if listed else "8"
    expected = [("7", "6"), (second, "6"), ("20", "12"), ("21", "12")]
    assert games(tmp_path, "reset_seed", "training_step") == expected


def test_one_environment_records_its_seed_and_a_game_cut_short(tmp_path):
    with envloom.make("atari/breakout", protocol="dreamer", seed=0, record=tmp_path) as env:
        env.reset(seed=7)
        while not env.step(1)[2]:
            pass
    assert read(tmp_path / "0.monitor.csv")[0]["seed"] == 7
    assert games(tmp_path, "cut_short") == [("1",)]


def test_a_full_disk_is_named_and_loses_no_row(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with envloom.make(THREE, record=tmp_path) as env:
        room = (tmp_path / "0.monitor.csv").stat().st_size + 9
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(envloom.RecordError, match=r"Cannot record in .*File too large"):
                play(env)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        play(env)
    assert games(tmp_path, "episode_id", "r") == [("w0-0", "3.0"), ("w0-1", "3.0")]


def test_two_closures_of_one_factory_do_not_share_a_folder(tmp_path):
    def pendulum(g):
        return lambda: gymnasium.make("Pendulum-v1", g=g)

    for _ in range(2):
        envloom.make(pendulum(10), record=tmp_path).close()
    with pytest.raises(ConfigError, match="g was 10, and is now 1"):
        envloom.make(pendulum(1), record=tmp_path)


def test_a_drive_without_hard_links_records_games_and_videos(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    with envloom.make("atari/pong", max_episode_steps=3, record=tmp_path, record_video=True) as env:
        play(env)
    assert games(tmp_path, "l") == [("3",)]
    assert [path.name for path in (tmp_path / "videos").iterdir()] == ["w0-env0-game0.mp4"]
