"""State that no walk over objects can see is found by a trial restore, and refused."""

import functools
import os
import string
import time
import uuid

import cv2
import gymnasium
import numba
import numpy as np
import pytest

import envloom
from envloom.core import trial_budget
from envloom.core.trial_budget import Trials, trials_within

from support.replays import assert_resumes, assert_same, play
from support.state_kinds import Mixed, Way


@functools.cache
def visits_of(cell):
    return []


@functools.lru_cache(maxsize=9)
def level(number):
    return time.perf_counter_ns() % 1000


@numba.njit
def compiled_draw():
    return np.random.random()  # noqa: NPY002


def edits_a_cached_result(self, env, action):
    visits_of(action).append(1)
    return len(visits_of(action))


def caches_what_cannot_be_made_again(self, env, action):
    return level(0)


def counts_in_the_environment(self, env, action):
    os.environ["TALLY"] = str(int(os.environ["TALLY"]) + 1)
    return int(os.environ["TALLY"])


def reads_the_clock(self, env, action):
    return np.random.default_rng(time.time_ns()).random()


def names_at_random(self, env, action):
    return uuid.uuid4().int % 1000


def draws_in_numba(self, env, action):
    return compiled_draw()


def draws_in_opencv(self, env, action):
    return cv2.randu(np.zeros((1, 1)), 0, 1)[0, 0]


def makes_up_a_global(self, env, action):
    globals()[f"seen {action}"] = globals().get(f"seen {action}", 0) + 1
    return globals()[f"seen {action}"]


def counts_on_a_librarys_module(self, env, action):
    string.tally += 1
    return string.tally


def is_unseeded_late_in_an_episode(self, env, action):
    return np.random.default_rng().random() if env.steps > 7 else 0


HIDDEN = {
    edits_a_cached_result: "the cache of visits_of",
    caches_what_cannot_be_made_again: "the cache of level",
    counts_in_the_environment: r"os\.environ",
    reads_the_clock: "the clock",
    names_at_random: "uuid",
    draws_in_numba: "Numba's own generator",
    draws_in_opencv: "OpenCV's own generator",
    makes_up_a_global: r"globals\(\)",
    counts_on_a_librarys_module: "something outside its own objects",
    is_unseeded_late_in_an_episode: "plays on differently",
}


@pytest.mark.parametrize("move", HIDDEN, ids=lambda move: move.__name__)
def test_hidden_state_is_refused_each_time_and_named(move, monkeypatch):
    monkeypatch.setenv("TALLY", "0")
    monkeypatch.setattr(string, "tally", 0, raising=False)
    with envloom.make(functools.partial(Mixed, [type("Hides", (Way,), {"move": move})])) as env:
        env.reset(seed=0)
        play(env, 3)
        for _ in range(2):
            with pytest.raises(envloom.UnsupportedError, match=HIDDEN[move]):
                env.snapshot()
        play(env, 12)


@pytest.mark.parametrize("workers", [0, 1])
def test_in_a_wrapper_of_a_vector(workers):
    class Bonus(gymnasium.RewardWrapper):
        def reward(self, reward):
            return reward + time.time_ns() % 1000

    with envloom.make_vec("CartPole-v1", 3, workers=workers, wrappers=[Bonus]) as envs:
        envs.reset(seed=0)
        with pytest.raises(envloom.UnsupportedError, match="the clock"):
            envs.snapshot()


def test_the_time_in_an_info_is_no_state_and_the_trial_leaves_no_trace(tmp_path):
    class Logged(gymnasium.Wrapper):
        def step(self, action):
            with (tmp_path / "log").open("a") as log:
                log.write(".")
            return self.env.step(action)

    def timed():
        return envloom.make("CartPole-v1", wrappers=[Timed])

    class Timed(gymnasium.Wrapper):
        def step(self, action):
            *results, info = self.env.step(action)
            return *results, {**info, "seconds": time.time()}

    assert_resumes(timed, tmp_path / "saved")
    with envloom.make("CartPole-v1", wrappers=[Logged]) as env:
        env.reset(seed=0)
        snapshot, expected = env.snapshot(), play(env, 4)
        env.restore(snapshot)
        assert_same(play(env, 4), expected)
    assert (tmp_path / "log").read_text() == "." * 8


def test_trials_take_a_small_share_of_the_time_and_none_is_lost(monkeypatch):
    now, done = [0.0], []
    monkeypatch.setattr(trial_budget.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(trial_budget, "_everyone", set())

    def trial(row):
        now[0] += 1
        done.append(row)

    rows = [Trials() for _ in range(4)]
    for _ in range(4000):
        with trials_within(0.5):
            before = len(done)
            for row, trials in enumerate(rows):
                trials.run_if_due(functools.partial(trial, row))
            assert len(done) - before <= 1
        now[0] += 1
    assert done[:4] == [0, 1, 2, 3]
    assert 0.04 < len(done) / now[0] < 0.06
