"""What users of other libraries type. It works, or the error says what to type instead."""

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import (
    MaxAndSkipObservation,
    RecordEpisodeStatistics,
    TimeAwareObservation,
)
from omegaconf import OmegaConf
from pettingzoo.sisl import pursuit_v6

import envloom
from envloom import ConfigError

from support.counter import Counter


def pendulum():
    return gymnasium.make("Pendulum-v1")


def episode(env, most=2000):
    """Its length and last info, or None where it goes on."""
    with env:
        env.reset(seed=0)
        for step in range(1, most):
            *_, terminated, truncated, info = env.step(np.zeros(env.action_space.shape, np.float32))
            if terminated or truncated:
                return step, info
    return None


@pytest.mark.parametrize("steps", [100, 600])
@pytest.mark.parametrize("frame_skip", [1, 3])
@pytest.mark.parametrize("factory", [pendulum, lambda: MaxAndSkipObservation(pendulum(), 4)])
def test_max_episode_steps_replaces_a_factorys_limit(factory, frame_skip, steps):
    env = envloom.make(factory, max_episode_steps=steps, frame_skip=frame_skip)
    assert env.spec.max_episode_steps == episode(env)[0] == steps


def test_the_option_lengthens_in_a_saved_plan_too_and_a_stage_only_cuts():
    plan = envloom.describe(pendulum, max_episode_steps=300)
    assert episode(envloom.make(plan))[0] == 300
    assert episode(envloom.make(plan.to_dict(), name=pendulum))[0] == 300
    assert episode(envloom.make(pendulum, extra_stages=[envloom.stages.Limit(300)]))[0] == 200


def test_a_factorys_statistics_see_the_longer_episode():
    env = envloom.make(lambda: RecordEpisodeStatistics(pendulum()), max_episode_steps=600)
    assert episode(env)[1]["episode"]["l"] == 600


@pytest.mark.parametrize("steps", [5000, -1])
@pytest.mark.parametrize(
    "factory",
    [
        lambda: TimeAwareObservation(pendulum()),
        lambda: envloom.make("Pendulum-v1", frame_skip=2),
        lambda: envloom.make("dmc/cartpole-balance"),
        lambda: gymnasium.make("minigrid:MiniGrid-Empty-5x5-v0"),
        pursuit_v6.parallel_env,
    ],
)
def test_a_limit_that_cannot_be_lengthened_is_refused(factory, steps):
    with pytest.raises(ConfigError, match="inside the factory"):
        envloom.make(factory, max_episode_steps=steps)


@pytest.mark.parametrize("config", ["Pendulum-v1", pendulum, "dmc/cartpole-balance"])
def test_minus_one_is_no_limit(config):
    env = envloom.make(config, max_episode_steps=-1)
    assert env.spec.max_episode_steps is None
    assert episode(env, 1100) is None
    with envloom.make_vec(config, 1, workers=0, max_episode_steps="-1") as envs:
        envs.reset()
        assert not any(envs.step([[0.0]])[3] for _ in range(1100))


def test_minus_one_removes_a_protocols_limit():
    limited = envloom.describe("atari/pong", protocol="sb3", max_episode_steps=5)
    assert envloom.describe(limited, max_episode_steps=-1) == envloom.describe(
        "atari/pong", protocol="sb3"
    )


@pytest.mark.parametrize(
    ("config", "options", "limit"),
    [
        ("Pendulum-v1", {"frame_skip": 2}, 100),
        (pendulum, {"frame_skip": 2}, 100),
        ("dmc/cartpole-balance", {"frame_skip": 4}, 250),
        ("minigrid/Empty-5x5", {"image_only": True}, 100),
        ("toy/maze1", {}, 200),
    ],
)
def test_wrappers_vectors_and_ids_read_the_true_limit(config, options, limit, monkeypatch):
    timed = envloom.make(config, wrappers=[TimeAwareObservation], **options)
    assert timed.get_wrapper_attr("max_timesteps") == timed.spec.max_episode_steps == limit
    with envloom.make_vec(config, 1, workers=0, **options) as envs:
        assert envs.get_attr("spec")[0].max_episode_steps == limit
    envloom.register("Limited-v0", config, **options)
    try:
        assert TimeAwareObservation(gymnasium.make("Limited-v0")).max_timesteps == limit
    finally:
        del gymnasium.registry["Limited-v0"]


@pytest.mark.parametrize(
    "name", ["PointMaze_UMaze-v3", "AntMaze_UMaze", "AdroitHandDoor-v1", "FrankaKitchen-v1"]
)
def test_a_worker_finds_the_robotics_ids(name):
    with envloom.make_vec(name, 1, workers=int(name.startswith("Point")), seed=0) as envs:
        envs.reset()
        assert envs.observation_space.contains(envs.step(envs.action_space.sample())[0])


class Grid(Counter):
    def __init__(self, size=5):
        super().__init__(size)
        self.size = size


@pytest.mark.parametrize("config", [Grid, "Grid-v0"])
def test_a_constructors_size_is_not_taken_for_an_images(config, monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Grid-v0", Grid)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    with pytest.raises(ConfigError, match=r"keywords=\{'size'"):
        envloom.make(config, size=10)
    env = envloom.make(config, keywords={"size": 10})
    assert env.unwrapped.size == 10
    assert env.plan != envloom.describe(config)


def test_a_masked_reset_passes_no_options():
    class Noting(Counter):
        def reset(self, *, seed=None, options=None):
            self.options = options
            return super().reset(seed=seed)

    with envloom.make_vec(lambda: Noting(3), 2, workers=0) as envs:
        envs.reset(options={"any": 1})
        envs.reset(options={"reset_mask": np.array([True, False])})
        assert envs.get_attr("options") == (None, {"any": 1})


@pytest.mark.parametrize(
    ("name", "key", "hint"),
    [
        ("atari/pong", "game_mode", "Pass game_mode= to make"),
        ("ALE/Pong-v5", "difficulty", "Pass difficulty= to make"),
        ("dmc/cartpole-balance", "level_seed", "takes none"),
        ("minigrid/Empty-5x5", "level_seed", "takes none"),
        ("mpe/simple", "level_seed", "takes none"),
        ("CartPole-v1", "lo", "Did you mean 'low'"),
    ],
)
def test_a_reset_option_that_nothing_reads_is_refused(name, key, hint):
    for env in (envloom.make(name), envloom.make_vec(name, 1, workers=0)):
        with pytest.raises(ConfigError, match=hint):
            env.reset(options={key: 1})
        env.reset(options={})
        env.close()


def test_a_users_wrapper_may_read_any_reset_option():
    with envloom.make("CartPole-v1", wrappers=[gymnasium.Wrapper]) as env:
        assert env.reset(options={"mine": 1, "low": 0.1, "high": 0.1})[0][0] == np.float32(0.1)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("clip_reward", "reward_clip"),
        ("action_repeat", "frame_skip"),
        ("stack_num", "frame_stack"),
        ("episodic_life", "life_loss"),
        ("Terminal-On-Life-Loss", "life_loss"),
        ("num_threads", "workers"),
        ("n_envs", "num_envs"),
    ],
)
def test_another_librarys_option_is_answered_with_envlooms(theirs, ours):
    with pytest.raises(ConfigError, match=f"envloom calls it '{ours}'"):
        envloom.make_vec("atari/pong", **{theirs: 4})


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("Breakout-v5", "ALE/Breakout-v5"), ("atari100k_ms_pacman", "atari/ms_pacman")],
)
def test_another_librarys_name_is_answered_with_envlooms(theirs, ours):
    with pytest.raises(ConfigError, match=f"'{ours}'"):
        envloom.make(theirs)


def test_a_config_may_come_as_keywords_but_holds_no_num_envs():
    config = OmegaConf.create({"name": "CartPole-v1", "num_envs": 2})
    with envloom.make_vec(**config) as envs:
        assert (envs.plan.name, envs.num_envs) == ("gym/CartPole-v1", 2)
    with pytest.raises(ConfigError, match=r"'num_envs' .* Pass it to make_vec"):
        envloom.make_vec(config)
