"""`env.spec`, and plans as Gymnasium ids."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

import envloom
from envloom import ConfigError
from envloom.makers.registry import register

pytestmark = pytest.mark.quick


@pytest.fixture(autouse=True)
def forget_ids():
    yield
    gymnasium.registry.pop("Mine-v0", None)


def assert_same_play(first, second, steps=40):
    first.action_space.seed(0)
    np.testing.assert_equal(first.reset(seed=3)[0], second.reset(seed=3)[0])
    for _ in range(steps):
        action = first.action_space.sample()
        np.testing.assert_equal((step := first.step(action))[:4], second.step(action)[:4])
        if np.any(step[2:4]):
            break


@pytest.mark.parametrize(
    ("name", "options", "limit"),
    [
        ("CartPole-v1", {"frame_stack": 2}, 500),
        ("Pendulum-v1", {"frame_skip": 6, "g": 2.0}, 34),
        ("Pendulum-v1", {"frame_skip": 2, "max_episode_steps": 7}, 7),
        ("CartPole-v1", {"pixels": True, "max_episode_steps": 2}, 2),
        ("atari/pong", {}, 27_000),
        ("atari/pong", {"protocol": "raw"}, None),
    ],
)
def test_a_spec_survives_json_and_remakes_the_environment(name, options, limit):
    env = envloom.make(name, **options)
    again = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
    assert env.spec.max_episode_steps == again.spec.max_episode_steps == limit
    assert_same_play(env, again)


def test_a_spec_with_code_remakes_the_environment_but_is_no_json():
    def limited(env):
        return gymnasium.wrappers.TimeLimit(env, 9)

    env = envloom.make(lambda: gymnasium.make("Pendulum-v1"), frame_stack=2, wrappers=[limited])
    assert env.spec.max_episode_steps == 9
    assert_same_play(env, gymnasium.make(env.spec))
    with pytest.raises(ValueError, match="Callable found"):
        env.spec.to_json()


def test_a_registered_plan_is_an_id():
    register("Mine-v0", "atari/pong", protocol="sb3")
    env = gymnasium.make("Mine-v0", render_mode="rgb_array")
    assert (env.spec.id, env.render_mode) == ("Mine-v0", "rgb_array")
    assert envloom.describe("Mine-v0") == envloom.describe("atari/pong", protocol="sb3")
    assert envloom.describe("Mine-v0", size=32).changes[0] == "Resize height from 84 to 32"
    assert_same_play(env, envloom.make("atari/pong", protocol="sb3"))
    saved = gymnasium.spec("Mine-v0").to_json()
    del gymnasium.registry["Mine-v0"]
    assert_same_play(env, gymnasium.make(EnvSpec.from_json(saved)))


@pytest.mark.parametrize("config", ["Pendulum-v1", lambda: gymnasium.make("Pendulum-v1")])
def test_a_registered_id_runs_in_vectors(config):
    register("Mine-v0", config, frame_stack=2, reward_scale=0.5)
    theirs = gymnasium.make_vec("Mine-v0", 2, vectorization_mode="sync")
    with envloom.make_vec(["Mine-v0", lambda: gymnasium.make("Mine-v0")], workers=1) as ours:
        assert ours.single_observation_space.shape == (2, 3)
        assert_same_play(ours, theirs, 5)


@pytest.mark.parametrize("config", ["Pendulum-v1", lambda: gymnasium.make("Pendulum-v1")])
def test_gymnasiums_make_vec_gives_envlooms_vector(config):
    register("Mine-v0", config, frame_skip=2, max_episode_steps=7)
    theirs = gymnasium.make_vec("Mine-v0", 2, vectorization_mode="sync")
    with gymnasium.make_vec("Mine-v0", 2, workers=0) as ours:
        assert isinstance(ours, envloom.LoomVectorEnv)
        assert ours.plans[0].hash == envloom.describe("Mine-v0").hash
        assert_same_play(ours, theirs, 20)
        with gymnasium.make_vec(ours.spec) as again:
            assert_same_play(ours, again, 20)
    with gymnasium.make_vec("Mine-v0", 2, workers=0, max_episode_steps=1) as short:
        short.reset(seed=0)
        assert short.step(short.action_space.sample())[3].all()


def test_a_registered_id_records(tmp_path):
    register("Mine-v0", {"name": "CartPole-v1", "record": tmp_path}, max_episode_steps=1)
    assert gymnasium.spec("Mine-v0").max_episode_steps == 1
    with gymnasium.make("Mine-v0") as env:
        env.reset()
        env.step(0)
    assert "w0-0" in (tmp_path / "0.monitor.csv").read_text()


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        ("CartPole-v1", {}, "registered already"),
        ("My pong", {}, "is not an id"),
        ("Mine-v0", {"seed": 0}, "all its copies would play the same"),
        ("Mine-v0", {"frame_stak": 2}, "Did you mean"),
    ],
)
def test_register_refuses(env_id, options, message):
    with pytest.raises(ConfigError, match=message):
        register(env_id, "CartPole-v1", **options)
