"""Environments without stages, with all that they may return, beside `SyncVectorEnv`."""

import contextlib
import functools

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv

import envloom

from support.replays import assert_same

BUILD = functools.partial(gymnasium.make, "Pendulum-v1", max_episode_steps=4)


@pytest.fixture
def both():
    with (
        envloom.make_vec(BUILD, 2, workers=0) as ours,
        contextlib.closing(SyncVectorEnv([BUILD] * 2)) as theirs,
    ):
        for envs in (ours, theirs):
            envs.reset(seed=0)
        assert_play_alike(ours, theirs, 12)  # by which the checks are over
        yield ours, theirs


def assert_play_alike(ours, theirs, steps):
    for _ in range(steps):
        actions = np.ones((2, 1), np.float32)
        assert_same(ours.step(actions)[:4], theirs.step(actions)[:4])
        assert ours.get_attr("_elapsed_steps") == theirs.get_attr("_elapsed_steps")


def test_a_limit_that_is_set_later(both):
    for envs in both:
        envs.set_attr("_max_episode_steps", [3, 7])
    assert_play_alike(*both, 20)


def test_a_step_that_would_be_passed_by_is_refused(both):
    with pytest.raises(envloom.ConfigError, match="in the factory"):
        both[0].set_attr("step", print)


def test_the_count_of_steps_after_a_restore(both):
    snapshot = both[0].snapshot()
    both[0].step(np.zeros((2, 1), np.float32))
    both[0].restore(snapshot)
    assert_play_alike(*both, 12)


class Returns(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, result, shape=(2, 3)):
        self.result, self.observation_space = result, gymnasium.spaces.Box(-9, 9, shape)

    def reset(self, *, seed=None, options=None):
        return np.zeros(self.observation_space.shape, np.float32), {}

    def step(self, action):
        return self.result


def stepped(result, **keywords):
    build = lambda: gymnasium.wrappers.TimeLimit(Returns(result, **keywords), 3)  # noqa: E731
    with envloom.make_vec(build, 2, workers=0) as envs:
        envs.reset()
        try:
            return [envs.step([0, 1]) for _ in range(9)]
        except envloom.EnvloomError as error:
            return type(error)


GRID = np.arange(6, dtype=np.float32).reshape(2, 3)
USUAL = GRID, 0.5, False, False, {}
ODD_ITEMS = [
    *(
        (0, seen)
        for seen in (GRID[::-1], np.asfortranarray(GRID), GRID.astype(">f4"), GRID.tolist())
    ),
    *((1, reward) for reward in (2, True, np.float64(1), np.float32(0.1))),
    *((at, flag) for at in (2, 3) for flag in (np.False_, np.True_, 1)),
]


@pytest.mark.parametrize(("at", "item"), ODD_ITEMS)
def test_results_of_other_types_arrive_as_in_gymnasiums_vector(at, item):
    result = (*USUAL[:at], item, *USUAL[at + 1 :])
    theirs = SyncVectorEnv([lambda: gymnasium.wrappers.TimeLimit(Returns(result), 3)] * 2)
    theirs.reset()
    for ours in stepped(result):
        assert_same(ours[:4], theirs.step([0, 1])[:4])


@pytest.mark.parametrize("seen", [GRID.T.copy(), GRID[0], GRID[..., None], None])
def test_an_observation_of_another_shape_is_refused(seen):
    assert issubclass(stepped((seen, *USUAL[1:])), envloom.EnvloomError)


@pytest.mark.parametrize("shape", [(), (0,), (1,)])
def test_observations_with_few_numbers(shape):
    seen = np.ones(shape, np.float32)
    assert_same(stepped((seen, *USUAL[1:]), shape=shape)[0][0], np.stack([seen, seen]))
