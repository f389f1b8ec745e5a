import functools
import os
import signal
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

import envloom
from envloom.training.diagnostics import Diagnostics

from support.counter import Counter

pytestmark = pytest.mark.quick


def test_counts_for_each_worker_since_the_last_reading_and_across_a_restart():
    factory = functools.partial(Counter, 1000)
    with envloom.make_vec(factory, 4, workers=2, frame_skip=3, on_failure="restart") as envs:
        envs.reset()
        envs.step([0] * 4)
        diagnostics = Diagnostics(gymnasium.vector.VectorWrapper(envs))
        envs.step([0] * 4)
        envs.send([0], [3])
        reading = diagnostics.read()
        envs.recv()
        counts = [(one.num_envs, one.steps, one.frames) for one in (reading, *reading.workers)]
        assert counts == [(4, 5, 15), (2, 2, 6), (2, 3, 9)]
        assert reading.frames_per_second == 15 / reading.seconds
        assert "worker 1: 3 steps" in str(reading)
        os.kill(envs.worker_pids[1], signal.SIGKILL)
        for _ in range(10):
            envs.step([0] * 4)
        # Of the new worker's ten steps, one ends the lost episodes and one resets.
        assert [one.steps for one in diagnostics.read().workers] == [20, 16]


def test_time_goes_to_the_part_that_took_it(monkeypatch):
    clock = [0.0]
    make_vec = envloom.make_vec  # loads the modules that keep time
    for name, module in list(sys.modules.items()):
        if name.split(".")[0] in ("time", "envloom") and "perf_counter" in vars(module):
            monkeypatch.setattr(module, "perf_counter", lambda: clock[0])

    class Slow(Counter):
        def reset(self, **arguments):
            clock[0] += 100
            return super().reset(**arguments)

        def step(self, action):
            clock[0] += 1
            return super().step(action)

    with make_vec(lambda: Slow(3), 1, workers=0, autoreset_mode="SameStep") as envs:
        envs.reset()
        diagnostics = Diagnostics(envs)
        for _ in range(4):
            envs.step([0])
            clock[0] += 10
        reading = diagnostics.read()
    assert reading.time == {"simulator": 4, "filters": 0, "resets": 100, "waiting": 40}
    assert reading.steps_per_second == 4 / 144


def test_tensorboard_reads_what_was_written_without_torch(tmp_path, missing):
    try:
        from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    except ImportError:
        missing("pip install tensorboard")
    script = """
import sys, envloom
from envloom.training.diagnostics import Diagnostics
with envloom.make_vec("CartPole-v1", 2, workers=0) as envs:
    envs.reset()
    diagnostics = Diagnostics(envs, tensorboard=sys.argv[1])
    for step in (None, None, 50):
        envs.step([0, 0])
        print(diagnostics.read(step).steps_per_second)
assert "torch" not in sys.modules
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "new"], text=True)
    events = EventAccumulator(str(tmp_path / "new")).Reload()
    scalars = events.Scalars("envloom/steps_per_second")
    assert [scalar.step for scalar in scalars] == [2, 4, 50]
    assert [one.value for one in scalars] == pytest.approx([*map(float, printed.split())], 1e-6)
    assert len(events.Scalars("envloom_worker_0/share_waiting")) == 3


def test_bad_input(tmp_path, monkeypatch):
    with pytest.raises(envloom.ConfigError, match="make_vec"):
        Diagnostics(gymnasium.make_vec("CartPole-v1", 2))
    with envloom.make_vec("CartPole-v1", 2, workers=0) as envs:
        with pytest.raises(envloom.ConfigError, match="a folder"):
            Diagnostics(envs, tensorboard=True)
        monkeypatch.setitem(sys.modules, "tensorboard.compat.proto.event_pb2", None)
        with pytest.raises(envloom.UnsupportedError, match=r"pip install .*\[tensorboard\]"):
            Diagnostics(envs, tensorboard=tmp_path)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_whole_unclipped_games_are_given_and_logged_in_every_mode(mode, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    logged, counted, given, sums = [], [], [], np.zeros(2)
    options = {"protocol": "dopamine", "life_loss": True, "autoreset_mode": mode, "seed": 0}
    with (
        envloom.make_vec("atari/ms_pacman", 2, **options) as envs,
        Diagnostics(envs, tensorboard=tmp_path, log=logged.append) as diagnostics,
    ):
        envs.action_space.seed(0)
        envs.reset()
        while len(counted) < 3:
            _, _, terminated, _, info = envs.step(envs.action_space.sample())
            given += [(row, game["score"]) for row, game in envloom.finished_games(info)]
            sums += info["raw_reward"]
            for row in np.flatnonzero(terminated):
                if info.get("final_info", info)["lives"][row] == 0:
                    counted.append((row, sums[row]))
                    sums[row] = 0
            if mode == "Disabled" and terminated.any():
                envs.reset(options={"reset_mask": terminated})
        scores = [score for _, score in counted]
        assert given == counted
        assert diagnostics.read(7).scores.tolist() == scores
        assert diagnostics.read(8).scores.tolist() == []
    assert (logged[0]["global_step"], logged[0]["games/count"]) == (7, len(scores))
    assert logged[0]["games/score"] == np.mean(scores) > 50
    assert logged[0]["envloom/steps_per_second"] > 0
    assert "games/score" not in logged[1]
    [point] = EventAccumulator(str(tmp_path)).Reload().Scalars("games/score")
    assert (point.step, point.value) == (7, np.float32(np.mean(scores)))


def test_tasks_are_not_averaged_together_and_groups_keep_their_ids():
    logged = []
    configs = [{"name": "CartPole-v1", "max_episode_steps": steps} for steps in (1, 2)]
    with envloom.make_vec(configs, workers=2) as envs:
        diagnostics = Diagnostics(envs, log=logged.append)
        envs.reset()
        envs.step([0], env_ids=[1])
        envs.send([0, 0], [1, 0])
        envs.recv()
        assert [one.scores.tolist() for one in diagnostics.read().workers] == [[1], [2]]
    scores = {key: value for key, value in logged[0].items() if key.endswith("score")}
    assert scores == {"games/gym/CartPole-v1#0/score": 1, "games/gym/CartPole-v1#1/score": 2}


@pytest.mark.parametrize("in_rows", [False, True])
def test_opponents_scores_are_logged_apart(in_rows):
    from pettingzoo.classic import rps_v2

    logged = []
    with envloom.make_vec(lambda: rps_v2.parallel_env(max_cycles=1), 1, workers=0) as games:
        envs = envloom.per_agent(games) if in_rows else games
        diagnostics = Diagnostics(envs, log=logged.append)
        envs.reset()
        envs.step([1, 0] if in_rows else [[1, 0]])
        assert diagnostics.read().scores.tolist() == [[1, -1]]
    scores = {key: value for key, value in logged[0].items() if "score" in key}
    assert scores == {"games/score/player_0": 1, "games/score/player_1": -1}


def test_finished_games_takes_one_environments_info_and_refuses_a_list():
    with envloom.make("CartPole-v1", max_episode_steps=1) as env:
        assert envloom.finished_games(env.reset()[1]) == []
        info = env.step(0)[4]
    assert envloom.finished_games(info) == [(0, info["outcome"])]
    with pytest.raises(envloom.ConfigError, match="outcome_of"):
        envloom.finished_games([info])
