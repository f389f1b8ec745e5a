"""The same jobs give the same results with the calls removed that other systems lack."""

import errno
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

STAND_IN = Path(__file__).parent / "support/other_system"
JOBS = """
import json, pathlib, sys, zlib
import gymnasium, numpy as np
import envloom
from envloom.suites import suite_problem

def played(env, steps):
    env.action_space.seed(0)
    crc = 0
    for _ in range(steps):
        observation, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        crc = zlib.crc32(np.asarray(observation).tobytes() + np.float64(reward).tobytes(), crc)
        if terminated is True or truncated is True:
            env.reset()
    return crc

def refusal(make, *arguments, **options):
    try:
        make(*arguments, **options).close()
    except envloom.UnsupportedError as error:
        return str(error)

results = {}
for name, options in {"CartPole-v1": {}, "atari/pong": {"protocol": "baselines"}}.items():
    with envloom.make(name, seed=0, **options) as env:
        env.reset()
        results[f"one {name}"] = played(env, 30)
    with envloom.make_vec(name, 2, seed=0, **options) as envs, envloom.Preemption():
        envs.reset()
        played(envs, 10)
        envs.save("snapshot")
        results[f"two {name}"] = played(envs, 20)
        envs.load("snapshot")
        assert played(envs, 20) == results[f"two {name}"]

with envloom.make_vec(lambda: gymnasium.make("CartPole-v1"), 2, seed=0, record="run") as envs:
    envs.reset()
    played(envs, 50)
    envs.save("snapshot")
    results["factory"] = played(envs, 100)
with envloom.make_vec(lambda: gymnasium.make("CartPole-v1"), 2, seed=0, record="run") as envs:
    envs.load("snapshot")
    played(envs, 60)
for path in pathlib.Path("run").glob("*.csv"):
    results[path.name] = [line.split(",")[:2] for line in path.read_text().splitlines()[2:]]

refusals = {"workers": refusal(envloom.make_vec, "CartPole-v1", 1, workers=1)}
for name in ("doom", "flash", "mario", "n64", "smac", "unreal", "vnc"):
    refusals[name] = suite_problem(name)
print(json.dumps([results, refusals, envloom.describe("CartPole-v1").path]))
"""


@functools.cache
def run_on(system):
    paths = [str(STAND_IN), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = {**os.environ, "ENVLOOM_TEST_SYSTEM": system, "PYTHONPATH": os.pathsep.join(paths)}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", JOBS]
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode == errno.ENOSYS:
        pytest.skip("PR_SET_MDWE needs Linux 6.3.")
    assert done.returncode == 0, done.stderr
    assert "sitecustomize" not in done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("system", ["macos", "windows", "no_huge_pages", "no_executable_memory"])
def test_environments_snapshots_and_run_folders_are_as_on_linux(system):
    expected = run_on("")[0]
    assert expected["0.superseded.csv"]
    assert run_on(system)[0] == expected


def test_macos_has_workers_and_refuses_the_suites_that_need_linux():
    refusals = run_on("macos")[1]
    assert refusals["workers"] is None
    for name in ("flash", "mario", "n64", "vnc"):
        assert "only on Linux" in refusals[name]


def test_windows_refuses_workers_and_the_suites_that_start_programs():
    refusals = run_on("windows")[1]
    assert refusals.pop("workers").startswith("Workers need Linux or macOS")
    assert all("only on Linux" in refusal for refusal in refusals.values())


def test_a_plan_says_why_it_is_not_compiled():
    assert run_on("")[2].startswith("batched")
    assert "may not run code that it compiles" in run_on("no_executable_memory")[2]


def test_a_python_without_memfd_create_as_condas_is_still_on_linux():
    script = """
import os, pathlib
vars(os).pop("memfd_create", None)
import envloom
from envloom.suites import suite_problem

print([suite_problem(suite) for suite in ("mario", "n64", "vnc", "flash")])
with envloom.make_vec("CartPole-v1", 2, workers=1):
    print("memfd:envloom" in pathlib.Path("/proc/self/maps").read_text())
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "only on Linux" not in printed
    assert printed.splitlines()[-1] == "True"
