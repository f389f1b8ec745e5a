"""A fork, as by `Pool` or `DataLoader`, beside or after a vector of MuJoCo."""

import subprocess
import sys

SCRIPT = """
import multiprocessing, threading
import numpy as np
import envloom

def played(envs):
    envs.reset(seed=0)
    return [envs.step(np.ones(envs.action_space.shape))[1].tolist() for _ in range(5)]

def in_child(_):
    with envloom.make_vec("Hopper-v5", 8) as own:
        return played(own)

def forked():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(in_child, [0])

with envloom.make_vec("Hopper-v5", 8) as envs:
    assert envs.batched and not envs.worker_pids
    expected = played(envs)
    assert forked() == expected
    assert played(envs) == expected
assert threading.active_count() == 1
assert forked() == expected
"""


def test_a_child_runs_beside_an_open_vector_and_after_a_closed_one():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, timeout=300)
