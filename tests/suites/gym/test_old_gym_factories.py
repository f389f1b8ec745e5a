"""A factory may return an environment in old Gym's interface, with spaces that only look right."""

from types import SimpleNamespace as Like

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import envloom
from envloom.adapters import to_old_gym


class Old:
    metadata = {"render.modes": ["human", "rgb_array"]}  # noqa: RUF012
    action_space = Like(n=2)
    observation_space = Like(
        spaces={"at": Like(low=0, high=9, shape=(1,), dtype="float32"), "die": Like(nvec=[6])}
    )

    def __init__(self, timeout=False):
        self.timeout, self.prize = timeout, 5
        self.seed()

    def seed(self, seed=None):
        self.rng = np.random.RandomState(seed)

    def reset(self):
        self.at = 0
        return self.seen()

    def step(self, action):
        self.at += 1
        done = self.at == 3
        return (
            self.seen(),
            self.prize,
            done,
            {"TimeLimit.truncated": True} if done and self.timeout else {},
        )

    def render(self, mode="human"):
        return np.full((2, 2, 3), self.at, np.uint8) if mode == "rgb_array" else None

    def seen(self):
        return {"at": np.float32([self.at]), "die": self.rng.randint(6, size=1)}


class Wrapper:
    def __init__(self, env):
        self.env = env

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.env, name)


class RewardWrapper(Wrapper):
    pass


class ClipRewardEnv(RewardWrapper):
    def step(self, action):
        observation, reward, done, info = self.env.step(action)
        return observation, np.sign(reward), done, info


@pytest.mark.parametrize("timeout", [False, True])
def test_steps_seeds_spaces_and_frames(timeout):
    env, old = envloom.make(lambda: Old(timeout)), Old(timeout)
    old.seed(4)
    assert env.action_space == spaces.Discrete(2)
    assert env.reset(seed=4)[0]["die"] == old.reset()["die"]
    for _ in range(3):
        observation, reward, terminated, truncated, info = env.step(0)
        assert observation in env.observation_space
        assert (observation["die"], reward) == (old.step(0)[0]["die"], 5)
    assert (terminated, truncated, info["outcome"]["score"]) == (not timeout, timeout, 15)
    assert env.render()[0, 0, 0] == 3


def test_scores_and_attributes_beneath_old_wrappers():
    with envloom.make_vec(lambda: ClipRewardEnv(Old()), 2, workers=0) as envs:
        envs.set_attr("prize", [5, 7])
        envs.reset(seed=0)
        _, rewards, _, _, info = [envs.step([0, 0]) for _ in range(3)][-1]
    assert (rewards.tolist(), info["outcome"]["score"].tolist()) == ([1, 1], [15, 21])


def test_there_and_back():
    env = envloom.make(lambda: to_old_gym(gymnasium.make("MountainCar-v0")))
    theirs = gymnasium.make("MountainCar-v0")
    assert np.array_equal(env.reset(seed=1)[0], theirs.reset(seed=1)[0])
    for _ in range(200):
        ours, expected = env.step(2), theirs.step(2)
        assert np.array_equal(ours[0], expected[0])
        assert ours[1:4] == expected[1:4]
