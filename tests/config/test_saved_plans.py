import functools
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import envloom
from envloom import ConfigError
from envloom.protocols import protocols_of
from envloom.stages import Repeat

from support.counter import Counter

pytestmark = pytest.mark.quick

SAMPLE = Path(__file__).parents[1] / "samples" / "plan-format-1.json"


def test_format_1_keeps_its_hash_in_every_release():
    plan = envloom.describe(SAMPLE)
    assert (plan.hash, plan.seed) == ("e3455f7d95a1", 3)
    assert envloom.make(SAMPLE).reset()[0].shape == (84, 84, 2)


@pytest.mark.parametrize("protocol", sorted(protocols_of("atari")))
@pytest.mark.parametrize("mode", ["train", "eval"])
def test_a_saved_plan_is_a_config(tmp_path, protocol, mode):
    plan = envloom.describe("atari/space_invaders", protocol=protocol, mode=mode, seed=4)
    plan.save(tmp_path / "plan.json")
    again = envloom.describe(tmp_path / "plan.json")
    assert again.to_dict() == plan.to_dict()
    assert (again.stages, again.settings, again.modified) == (plan.stages, plan.settings, False)
    evaluated = envloom.describe("atari/space_invaders", protocol=protocol, mode="eval")
    assert envloom.describe(tmp_path / "plan.json", mode="eval") == evaluated


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("atari/breakout", {"protocol": "sb3", "sticky_actions": 0.5, "crop": True}),
        ("FrozenLake-v1", {"map_name": "8x8", "frame_skip": 2, "max_episode_steps": 30}),
    ],
)
def test_a_saved_plan_plays_the_same(tmp_path, name, options):
    first = envloom.make(name, seed=2, **options)
    first.plan.save(tmp_path / "plan.json")
    second = envloom.make(tmp_path / "plan.json")
    np.testing.assert_array_equal(first.reset()[0], second.reset()[0])
    for step in range(20):
        np.testing.assert_equal(first.step(step % 4)[:4], second.step(step % 4)[:4])


def test_the_hash_follows_results_only():
    plan = envloom.describe("atari/pong")
    assert envloom.describe("atari_pong", seed=1, render_mode="rgb_array", tuned=False) == plan
    assert envloom.describe("atari/boxing") != plan != envloom.describe("atari/pong", noop_max=1)
    limited = [functools.partial(gymnasium.wrappers.TimeLimit, max_episode_steps=n) for n in (1, 2)]
    assert len({envloom.describe("atari/pong", wrappers=[one]) for one in limited}) == 2


def test_code_must_be_passed_again():
    factory, wrappers = functools.partial(Counter, 3), [gymnasium.wrappers.FlattenObservation]
    plan = envloom.describe(factory, wrappers=wrappers, frame_stack=2)
    with pytest.raises(ConfigError, match="pass that function again"):
        envloom.describe(plan.to_dict())
    with pytest.raises(ConfigError, match="pass wrappers="):
        envloom.describe(plan.to_dict(), name=factory)
    assert envloom.describe(plan.to_dict(), name=factory, wrappers=wrappers) == plan


def test_an_object_among_the_keywords_must_be_passed_again():
    plan = envloom.describe("Pendulum-v1", g=np)
    with pytest.raises(ConfigError, match="g was a Python object"):
        envloom.describe(plan.to_dict())
    assert envloom.describe(plan.to_dict(), g=np) == plan


def test_an_unregistered_protocol_is_only_a_label():
    mine = envloom.Protocol(name="mine", suite="atari", stages=(Repeat(3),))
    plan = envloom.describe("atari/pong", protocol=mine)
    again = envloom.describe(plan.to_dict())
    assert (again, again.protocol.name, again.modified) == (plan, "mine", False)
    assert envloom.describe(plan.to_dict(), frame_skip=2).modified


@pytest.mark.parametrize(
    ("edits", "options", "message"),
    [
        ({"envloom_plan": 2}, {}, "Upgrade envloom"),
        ({}, {"protocol": "sb3"}, "protocol cannot be overridden"),
        ({"mode": "eval"}, {"mode": "train"}, "saved in eval mode"),
        ({"simulator": {"stickyness": 1}}, {}, "Unknown parameter"),
    ],
)
def test_refusal(edits, options, message):
    with pytest.raises(ConfigError, match=message):
        envloom.describe(json.loads(SAMPLE.read_text()) | edits, **options)


def test_a_plan_is_not_saved_under_a_name_that_could_not_be_loaded(tmp_path):
    with pytest.raises(ConfigError, match=r"end in \.json"):
        envloom.describe("CartPole-v1").save(tmp_path / "plan.toml")


def test_a_stored_plan_is_a_plan_like_the_live_one(tmp_path):
    (tmp_path / "maze.txt").write_text("any file that a keyword names")
    live = envloom.describe("FrozenLake-v1", frame_skip=2, map_name=str(tmp_path / "maze.txt"))
    stored = envloom.Plan.from_dict(live.to_dict())
    assert (type(stored), stored, stored.to_dict()) == (envloom.Plan, live, live.to_dict())
    for name in ("name", "inputs", "methods", "versions", "stage_values", "simulator_values"):
        assert getattr(stored, name) == getattr(live, name)
    assert live.files
    assert repr(stored.stages) == repr(live.stages)
    assert envloom.describe(stored) == live
