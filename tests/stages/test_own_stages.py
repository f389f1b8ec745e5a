"""Stages and protocols that a user writes."""

import subprocess
import sys

import pytest

import envloom
from envloom.stages import Filter, Gray, Stack, Stage

from support.counter import Counter

pytestmark = pytest.mark.quick

SCRIPT = """
import numpy as np

import envloom
from envloom.stages import Filter, Gray, Repeat, Resize


class Invert(Filter):
    white: int = 255

    def apply(self, observation):
        return self.white - observation


if __name__ == "__main__":
    plain = (Repeat(4), Gray(), Resize(21, 16))
    envloom.register_protocol(
        envloom.Protocol(name="negative", suite="atari", stages=(*plain, Invert(250)))
    )
    with envloom.make_vec("atari/pong", 2, protocol="negative", workers=2) as envs:
        envs.reset(seed=0)
        inverted = envs.step([2, 3])[0][1]
        print(len(set(envs.worker_pids)))
    env = envloom.make("atari/pong", protocol="raw", extra_stages=plain)
    env.reset(seed=1)
    np.testing.assert_array_equal(inverted, 250 - env.step(3)[0], strict=True)
"""


class Double(Filter):
    def apply(self, observation):
        return observation * 2


class GrowingBonus(Stage):
    step_up: float = 10.0

    def setup(self):
        self.bonus = 0.0

    def step(self, action):
        reward, terminated, truncated = self.inner.step(action)
        self.bonus += self.step_up
        return reward + self.bonus, terminated, truncated


@pytest.fixture(autouse=True)
def empty_registry(monkeypatch):
    monkeypatch.setattr("envloom.protocols._registered", {})


def test_a_registered_protocol_with_a_scripts_own_filter_runs_in_workers(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(SCRIPT)
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (run.returncode, run.stdout) == (0, "2\n"), run.stderr


def test_options_and_saved_plans_work_on_an_own_protocol():
    envloom.register_protocol(envloom.Protocol(name="mine", suite="gym", stages=[Double()]))
    plan = envloom.describe("CartPole-v1", protocol="mine", frame_stack=2)
    assert sorted(map(repr, plan.stages)) == sorted(map(repr, [Double(), Stack(2)]))
    assert plan.modified
    assert envloom.describe(plan.to_dict()) == plan


def test_registering_again_replaces():
    for stages in ([Gray()], [Double()]):
        envloom.register_protocol(envloom.Protocol(name="mine", suite="atari", stages=stages))
    assert envloom.describe("atari/pong", protocol="mine").stages == (Double(),)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "Ale_Vector"}, "is a built-in protocol"),
        ({"name": ""}, "needs a name"),
        ({"stages": [Gray]}, "is not a stage"),
        ({"stages": Gray()}, "list of stages"),
        ({"stages": [envloom.Off(Gray)]}, "is not a stage"),
        ({"in_eval": [Double()]}, "No option places a Double"),
        ({"per_task": {"pong": [Double()]}}, "has no Double to replace"),
    ],
)
def test_a_wrong_protocol_is_refused(fields, message):
    fields = {"name": "mine", "suite": "atari", "stages": [Gray()], **fields}
    with pytest.raises(envloom.ConfigError, match=message):
        envloom.register_protocol(envloom.Protocol(**fields))


def test_a_stage_is_data_so_environments_share_no_state():
    bonus = GrowingBonus()
    for _ in range(2):
        env = envloom.wrap(Counter(9), bonus)
        env.reset()
        assert [env.step(0)[1] for _ in range(2)] == [11, 21]


def test_a_snapshot_holds_an_own_stages_state():
    env = envloom.make("CartPole-v1", extra_stages=[GrowingBonus()])
    env.reset(seed=0)
    env.step(0)
    snapshot = env.snapshot()
    env.step(0)
    env.restore(snapshot)
    assert env.step(0)[1] == 21


def test_a_constructor_is_refused_with_the_way_out():
    with pytest.raises(TypeError, match="annotated fields"):

        class Hidden(Stage):
            def __init__(self, size):
                self.size = size
