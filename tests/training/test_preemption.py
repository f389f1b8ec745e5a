"""Signals at random moments. ENVLOOM_TEST_SIGNALS=200 sends more."""

import csv
import os
import random
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import envloom
from envloom.support.files import write_atomically

from support.replays import assert_same

pytestmark = pytest.mark.quick

SIGNALS = int(os.environ.get("ENVLOOM_TEST_SIGNALS", "12"))


def normalized(folder, workers):
    return envloom.Normalize(
        envloom.make_vec("CartPole-v1", 4, workers=workers, seed=0, frame_stack=2, record=folder)
    )


def advance(envs, step):
    return envs.step(np.random.default_rng(step).integers(2, size=4))[:4]


def games(folder):
    rows = []
    for path in sorted(folder.glob("*.monitor.csv")):
        lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
        rows += [(row["r"], row["l"]) for row in csv.DictReader(lines)]
    return sorted(rows)


def test_each_signal_leaves_a_snapshot_that_resumes_exactly(tmp_path):
    chance, results, path = random.Random(0), [], tmp_path / "run.snapshot"
    for run in range(SIGNALS):
        workers = 2 if run % 6 == 5 else 0
        with normalized(tmp_path / "broken", workers) as envs, envloom.Preemption() as preemption:
            envs.load(path) if run else envs.reset()
            number = chance.choice([signal.SIGTERM, signal.SIGUSR1])
            # A cluster signals every process of the job.
            pids = [os.getpid(), *(envs.unwrapped.worker_pids if workers else ())]
            timers = [threading.Timer(chance.random() / 50, os.kill, (p, number)) for p in pids]
            for timer in timers:
                timer.start()
            while not preemption.requested:
                results.append(advance(envs, len(results)))
            for timer in timers:
                timer.join()
            envs.save(path)
            assert preemption.signal_number == number
    with normalized(tmp_path / "unbroken", 0) as envs:
        envs.reset()
        assert_same([advance(envs, step) for step in range(len(results))], results)
    assert games(tmp_path / "broken") == games(tmp_path / "unbroken") != []


def test_a_signal_that_nobody_asked_about_reaches_the_earlier_handler():
    seen = []
    before = signal.signal(signal.SIGUSR2, lambda number, _: seen.append(number))
    try:
        with envloom.Preemption(signal.SIGUSR2) as preemption:
            signal.raise_signal(signal.SIGUSR2)
            assert preemption.requested
            preemption.clear()
            assert not preemption.requested
            signal.raise_signal(signal.SIGUSR2)
            assert not seen
    finally:
        signal.signal(signal.SIGUSR2, before)
    assert seen == [signal.SIGUSR2]


@pytest.mark.parametrize("given", [signal.SIGKILL, "SIGTERM", [signal.SIGTERM]])
def test_what_cannot_be_caught_is_refused(given):
    with pytest.raises(envloom.ConfigError, match="not a signal that can be caught"):
        envloom.Preemption(given)


KILLED = """
import os, sys
from envloom.support.files import write_atomically
write_atomically(sys.argv[1], (os.kill(os.getpid(), 9) for _ in "a"))
"""


def test_the_next_save_removes_the_draft_of_a_killed_one_but_not_of_a_live_one(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "1"], check=False)
    assert len(list(tmp_path.iterdir())) == 1

    def chunks():
        write_atomically(tmp_path / "3", [b"inner"])
        yield b"outer"

    write_atomically(tmp_path / "2", chunks())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "2": "outer",
        "3": "inner",
    }


def test_a_home_folder_is_expanded_and_a_missing_one_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with envloom.make("CartPole-v1") as env:
        observation, _ = env.reset()
        env.save("~/x")
        assert (tmp_path / "x").exists()
        assert_same(env.load("~/x"), observation)
        with pytest.raises(envloom.SnapshotError, match=r"folder .*nowhere does not exist"):
            env.save("~/nowhere/x")


@pytest.mark.parametrize("vector", ["None", "envloom.make_vec('CartPole-v1', 2)"])
def test_a_child_that_is_forked_inside_can_be_terminated(vector):
    code = f"""
import multiprocessing, signal, time, envloom
with envloom.Preemption() as outer, envloom.Preemption(signal.SIGTERM) as inner:
    envs = {vector}
    envs and envs.reset()
    for wait in (0, 0, 0, 0.2):
        child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[20])
        child.start()
        time.sleep(wait)
        child.terminate()
        child.join()
        assert child.exitcode == -signal.SIGTERM
    signal.raise_signal(signal.SIGTERM)
    assert inner.requested
"""
    subprocess.run([sys.executable, "-c", code], check=True)
