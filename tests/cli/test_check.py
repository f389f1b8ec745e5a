"""`envloom check` on an environment with each kind of fault."""

import json
from pathlib import Path

import pytest

from envloom.testing import diagnosis

FAULTY = """
import ctypes, itertools, sqlite3, time
import gymnasium
import numpy as np

class Sound(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (2,), np.float64)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        print("a line that must not spoil the JSON")
        self.steps = 0
        return self.np_random.random(2), {}

    def step(self, action):
        self.steps += 1
        return self.observe(), self.reward(), self.steps == 40, False, {}

    def observe(self):
        return self.np_random.random(2)

    def reward(self):
        return 1.0

class OutOfBounds(Sound):
    def observe(self):
        return np.full(2, 7.0)

class WrongShape(Sound):
    def observe(self):
        return np.zeros(3)

class Unseeded(Sound):
    def reward(self):
        return time.perf_counter()

class GlobalDraws(Sound):
    def reward(self):
        return np.random.rand()

class Reuses(Sound):
    buffer = np.zeros(2)

    def observe(self):
        return self.np_random.random(out=self.buffer)

class Remembers(Sound):
    total = 0

    def reward(self):
        self.total += 1
        return self.total

def opaque():
    env = gymnasium.Wrapper(Sound())
    env.engine = sqlite3.connect(":memory:")
    return env

class Raises(Sound):
    def reward(self):
        return 1 / 0

def unbuilt():
    raise KeyError("level")

class Hangs(Sound):
    def reward(self):
        return sum(itertools.repeat(0))

class Crashes(Sound):
    def reward(self):
        return ctypes.string_at(0)
"""


@pytest.fixture(autouse=True)
def faulty(cli):
    Path("faulty.py").write_text(FAULTY)


def test_a_sound_environment_passes_with_its_speed_and_worker_count(cli):
    report = cli("check faulty:Sound --json --num-envs 2").data
    findings = {finding["check"]: finding for finding in report["findings"]}
    assert report["ok"]
    assert {finding["status"] for finding in findings.values()} == {"ok"}
    assert {"spaces", "buffers", "seeding", "snapshots", "vector"} < findings.keys()
    assert findings["speed"]["steps_per_second"] > 0
    rates = findings["workers"]["steps_per_second"]
    assert str(findings["workers"]["best_workers"]) == max(rates, key=rates.get)


@pytest.mark.parametrize(
    ("name", "faults"),
    [
        ("OutOfBounds", {"spaces": "is not in Box"}),
        ("WrongShape", {"spaces": "is not in Box", "vector": "(3,)"}),
        ("Unseeded", {"seeding": "same seed differs in reward", "snapshots": "the clock"}),
        ("GlobalDraws", {"global randomness": "numpy", "seeding": "", "snapshots": "numpy.random"}),
        ("Reuses", {"buffers": "Return a copy", "snapshots": "self.buffer"}),
        ("Remembers", {"seeded reset": "a used environment differs"}),
        ("opaque", {"snapshots": "'engine' holds a Connection"}),
        ("Raises", {"play": "ZeroDivisionError"}),
        ("unbuilt", {"build": "level"}),
    ],
)
def test_each_fault_is_named_and_nothing_else(name, faults, monkeypatch):
    """In this process and without workers, which the tests through the command cover."""
    monkeypatch.setattr(diagnosis, "_TIMED_SECONDS", 0.02)
    monkeypatch.setattr(diagnosis, "_WORKER_COUNTS", (0,))
    job = {"config": f"faulty.py:{name}", "options": {}, "steps": 20, "num_envs": 2}
    found = {}
    for finding in diagnosis._findings(job, lambda _: None):
        if finding["check"] == "speed":
            break
        if finding["status"] in ("failed", "warning"):
            found[finding["check"]] = json.dumps(finding["detail"])
    assert found.keys() == faults.keys()
    assert all(words in found[check] for check, words in faults.items()), found


@pytest.mark.parametrize(("name", "words"), [("Hangs", "hung"), ("Crashes", "SIGSEGV")])
def test_a_hang_or_a_crash_is_a_finding(cli, name, words):
    timeout = 3 if name == "Hangs" else 60
    said = cli(f"check faulty.py:{name} --timeout {timeout}", code=1).out
    assert words in said
    assert "Last seen at" in said


def test_a_reference_that_names_nothing_is_an_error(cli):
    assert "Did you mean 'Sound'" in cli("check faulty.py:Soudn", code=2).err
