"""Passing by the wrappers of `gymnasium.make` changes nothing that their user can see."""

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
