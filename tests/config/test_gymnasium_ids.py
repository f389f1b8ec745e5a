import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import envloom
from envloom import ConfigError, UnsupportedError

from support.counter import Counter

IDS = ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1", "Blackjack-v1", "ale_py:ALE/Pong-v5"]


def counter():
    return Counter(10)


def play(env, action=0):
    env.reset(seed=0)
    steps = [env.step(action)]
    while not any(steps[-1][2:4]):
        steps.append(env.step(action))
    return steps


@pytest.mark.parametrize("name", IDS)
def test_make_equals_gymnasium_make(name):
    with envloom.make(name) as ours, gymnasium.make(name) as theirs:
        assert ours.observation_space == theirs.observation_space
        assert (ours.action_space, ours.spec) == (theirs.action_space, theirs.spec)
        assert data_equivalence(ours.reset(seed=3), theirs.reset(seed=3), exact=True)
        theirs.action_space.seed(0)
        for _ in range(220):
            action = theirs.action_space.sample()
            got, expected = ours.step(action), theirs.step(action)
            assert data_equivalence(got[0], expected[0], exact=True)
            assert got[1:4] == expected[1:4]
            assert got[4].pop("raw_reward") == expected[1]
            assert (got[4].pop("outcome", None) is not None) == any(expected[2:4])
            assert got[4] == expected[4]
            if any(expected[2:4]):
                assert data_equivalence(ours.reset(), theirs.reset(), exact=True)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("config", "options"),
    [
        ("CartPole-v1", {}),
        ("Pendulum-v1", {"frame_skip": 2, "frame_stack": 3}),
        ("FrozenLake-v1", {"wrappers": [gymnasium.wrappers.FlattenObservation]}),
        ("atari/pong", {"protocol": "baselines"}),
    ],
)
def test_gymnasiums_checker_passes(config, options):
    with envloom.make(config, **options) as env:
        check_env(env, skip_render_check=True)


@pytest.mark.parametrize(
    ("options", "observations", "rewards"),
    [
        ({"frame_skip": 4}, [[4], [8], [10]], [4, 4, 2]),
        ({"frame_skip": 4, "reward_clip": 3}, [[4], [8], [10]], [3, 3, 2]),
        ({"frame_skip": 4, "reward_clip": "sign"}, [[4], [8], [10]], [1, 1, 1]),
        ({"frame_skip": 4, "reward_scale": 0.4, "reward_clip": 1}, [[4], [8], [10]], [1, 1, 0.8]),
        ({"frame_skip": 5, "frame_stack": 2}, [[[0], [5]], [[5], [10]]], [5, 5]),
    ],
)
def test_options_on_a_factory(options, observations, rewards):
    steps = play(envloom.make(counter, **options))
    assert [step[0].tolist() for step in steps] == observations
    assert [step[1] for step in steps] == rewards
    assert sum(step[4]["raw_reward"] for step in steps) == steps[-1][4]["outcome"]["score"] == 10


def test_sticky_actions_repeat_the_previous_action():
    env = envloom.make("CartPole-v1", sticky_actions=1)
    env.reset(seed=0)
    speeds = [env.step(action)[0][1] for action in (0, 1, 1, 1)]
    assert (np.diff(speeds) < 0).all()


@pytest.mark.parametrize(
    ("config", "options", "steps", "frames"),
    [
        ("Pendulum-v1", {}, 200, 200),
        ("Pendulum-v1", {"frame_skip": 2}, 100, 200),
        ("Pendulum-v1", {"frame_skip": 2, "max_episode_steps": 150}, 150, 300),
        (envloom.describe("Pendulum-v1", frame_skip=2), {"max_episode_steps": 7}, 7, 14),
        (lambda: gymnasium.make("Pendulum-v1"), {"frame_skip": 2, "max_episode_steps": 7}, 7, 14),
    ],
)
def test_limit_counts_agent_steps(config, options, steps, frames):
    *_, terminated, truncated, info = play(envloom.make(config, **options), [0.0])[-1]
    assert (terminated, truncated) == (False, True)
    assert (info["outcome"]["steps"], info["outcome"]["frames"]) == (steps, frames)


def test_pixels():
    options = {"size": (20, 30), "grayscale": True, "channel_order": "chw", "frame_stack": 2}
    with envloom.make("CartPole-v1", pixels=True, **options) as env:
        observation, _ = env.reset(seed=0)
    assert (observation.shape, observation.dtype) == ((2, 20, 30), np.uint8)


def test_render_mode():
    with envloom.make("CartPole-v1", render_mode="rgb_array") as env:
        env.reset(seed=0)
        assert env.render().shape == (400, 600, 3)


def test_constructor_keywords():
    assert envloom.make("Pendulum-v1", g=3.0).unwrapped.g == 3.0
    assert envloom.make("FrozenLake-v1", keywords={"map_name": "8x8"}).observation_space.n == 64


@pytest.mark.parametrize("config", ["CartPole-v1", counter])
@pytest.mark.parametrize("options", [{"noop_max": 3}, {"life_loss": True}])
def test_what_cannot_be_honoured_is_refused(config, options):
    with pytest.raises(UnsupportedError, match=f"cannot honour {next(iter(options))}"):
        envloom.describe(config, **options)


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        ("CartPole-v1", {"size": 8}, "Resize"),
        ("CartPole-v1", {"grayscale": True}, "Gray"),
        (counter, {"frame_diff": True}, "needs an image"),
        ("CartPole-v1", {"protocol": "baselines"}, "Unknown gym protocol"),
        ("CartPole-v1", {"keywords": 5}, "keywords=5"),
        ("CartPole-v1", {"keywords": {"max_episode_steps": 5}}, "out of keywords"),
        ("CartPole-v1", {"time_limit": 5, "max_episode_steps": 6}, "exclude each other"),
        ("atari/pong", {"render_mode": "rgb"}, "Unknown render_mode"),
        ("CartPole-v1", {"renderer": "gl"}, "cannot honour renderer"),
        (counter, {"renderer": "raycast"}, "cannot honour renderer"),
        (counter, {"renderer": "raycats"}, "Did you mean 'raycast'"),
        ("CartPole-v1", {"observation_keys": "x"}, "needs a Dict observation"),
        (counter, {"observation_keys": []}, "at least 1 item"),
        ("CartPole-v1", {"observation_keys": "x", "pixels": True}, "exclude each other"),
        ("Humanoid-v2", {}, "retired 'Humanoid-v2'. Its latest version is 'Humanoid-v5'"),
        ("gym/hopper-v3", {}, "retired 'hopper-v3'. Its latest version is 'Hopper-v5'"),
        ("Pusher-v4", {}, "retired 'Pusher-v4'. Its latest version is 'Pusher-v5'"),
        ("CarRacing-v0", {}, "Its latest version is 'CarRacing-v3'"),
        (counter, {"keywords": {"length": 3}}, "keywords for this factory"),
        (counter, {"render_mode": "rgb_array"}, "inside the factory"),
        (counter, {"pixels": True}, "render_mode='rgb_array'"),
        (lambda: 5, {}, "Expected a gymnasium.Env"),
    ],
)
def test_refusal(config, options, message):
    with pytest.raises(ConfigError, match=message):
        envloom.make(config, **options)
