"""An engine that cannot be looked into is replayed exactly, or refused at `snapshot`."""

import functools
import mmap
import os
import socket
import sqlite3
import threading
import time

import gymnasium
import numpy as np
import pytest

import envloom
from envloom.support import sealed_fork
from envloom.support.sealed_fork import run_sealed

from support.replays import assert_resumes, assert_same, play


class Opaque(gymnasium.Env):
    """Keeps its position and a count of its episodes in an engine."""

    observation_space = gymnasium.spaces.Box(0, np.inf, (1,), np.float64)
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, level=lambda episodes: 0, on_reset=lambda: None):
        self.engine, self.level, self.on_reset = sqlite3.connect(":memory:"), level, on_reset
        self.speed = 1

    def cell(self, name, value=None):
        if value is not None:
            self.engine.execute(f"pragma {name} = {value}")
        return self.engine.execute(f"pragma {name}").fetchone()[0]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.on_reset()
        self.steps = 0
        self.cell("application_id", self.cell("application_id") + 1)
        return np.array([self.cell("user_version", self.np_random.integers(9))], float), {}

    def step(self, action):
        self.steps += 1
        position = self.cell("user_version", self.cell("user_version") + action * self.speed)
        reward = self.level(self.cell("application_id"))
        return np.array([position], float), reward, self.steps == 5, False, {}


def opaque(**keywords):
    return envloom.make(functools.partial(Opaque, **keywords))


LEVELS = {
    "each episode": lambda episodes: episodes,
    "every twentieth": lambda episodes: episodes // 20,
    "in turn": lambda episodes: episodes % 2,
    "up to a last": lambda episodes: min(episodes, 2),
}


@pytest.mark.parametrize("before", [0, 3, 5, 22])
@pytest.mark.parametrize("level", LEVELS)
def test_an_engine_that_counts_its_episodes_is_refused_and_play_goes_on(level, before):
    with opaque(level=LEVELS[level]) as env, opaque(level=LEVELS[level]) as unbroken:
        for one in (env, unbroken):
            one.reset(seed=0)
            play(one, before)
        with pytest.raises(envloom.UnsupportedError, match="'engine' holds a Connection"):
            env.snapshot()
        assert_same(play(env, 20), play(unbroken, 20))


def test_an_engine_that_forgets_is_replayed_though_it_reads_files(tmp_path):
    (tmp_path / "level").write_text("1")
    assert_resumes(lambda: opaque(on_reset=(tmp_path / "level").read_text), tmp_path / "saved")


def test_in_a_worker(tmp_path):
    class Walks(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Discrete(9)

        def __init__(self, forgets):
            self.engine, self.forgets = sqlite3.connect(":memory:"), forgets

        def reset(self, *, seed=None, options=None):
            if self.forgets:
                self.engine.execute("pragma user_version = 0")
            return 0, {}

        def step(self, action):
            (total,) = self.engine.execute("pragma user_version").fetchone()
            self.engine.execute(f"pragma user_version = {total + action}")
            return total % 9, total, action == 0, False, {}

    def walks(forgets):
        return envloom.make_vec(functools.partial(Walks, forgets), 2, workers=1)

    assert_resumes(lambda: walks(True), tmp_path / "saved")
    with pytest.raises(envloom.UnsupportedError, match="'engine'"):
        assert_resumes(lambda: walks(False), tmp_path / "saved")


def test_an_edit_in_mid_episode_is_refused_until_the_next_one():
    with opaque() as env:
        env.reset(seed=0)
        play(env, 5)
        env.step(2)
        env.set_wrapper_attr("speed", 3)
        env.step(2)
        with pytest.raises(envloom.UnsupportedError, match="ends in another state"):
            env.snapshot()
        env.reset()
        snapshot, expected = env.snapshot(), play(env, 9)
        env.restore(snapshot)
        assert_same(play(env, 9), expected)


def test_an_engine_that_needs_the_outside_is_refused_and_the_outside_untouched(tmp_path):
    def note():
        with (tmp_path / "log").open("a") as log:
            log.write("reset;")

    with opaque(on_reset=note) as env:
        env.reset()
        with pytest.raises(envloom.UnsupportedError, match="cannot be tried in a fork"):
            env.snapshot()
    assert (tmp_path / "log").read_text() == "reset;"


def test_a_sealed_fork_changes_nothing_outside_it(tmp_path):
    path, shared = tmp_path / "file", mmap.mmap(-1, 8)
    path.write_text("abc")
    ours, theirs = socket.socketpair()
    with ours, theirs, path.open("rb", 0) as reading, path.open("ab", 0) as writing:
        assert reading.read(1) == b"a"
        assert run_sealed(lambda: reading.read().decode() + path.read_text()) == "bcabc"
        assert run_sealed(lambda: str(writing.write(b"d"))) == "1"
        for attempt in (
            lambda: path.write_text(""),
            lambda: path.read_text() and socket.socketpair(),
            lambda: sqlite3.connect(tmp_path / "other"),
            lambda: theirs.send(b"x"),
            lambda: shared.write(b"x"),
            lambda: os.kill(os.getppid(), 0),
            path.unlink,
        ):
            assert run_sealed(lambda attempt=attempt: repr(attempt())) is None
        theirs.send(b"!")
        assert (reading.read(), ours.recv(9), shared.read()) == (b"bc", b"!", bytes(8))
    assert list(tmp_path.iterdir()) == [path]


def test_a_fork_that_waits_for_a_thread_is_given_up(monkeypatch):
    monkeypatch.setattr(sealed_fork, "_STALL_SECONDS", 1)
    assert run_sealed(threading.Event().wait) is None

    def slow():
        for _ in range(3):
            sealed_fork.keep_alive()
            time.sleep(0.4)
        return "done"

    assert run_sealed(slow) == "done"
