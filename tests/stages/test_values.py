"""Scaling, RAM bits, running normalisation and the RL² observation."""

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

import envloom
from envloom.stages import RamBits, RL2Observation, RunningNormalize, Scale

from support.reference_script import Slides, shown

pytestmark = pytest.mark.quick


def test_scale_multiplies_or_divides():
    envs = [envloom.wrap(Slides([range(256)]), Scale(how)) for how in ("multiply", "divide")]
    multiplied, divided = (env.reset()[0] for env in envs)
    assert [env.observation_space for env in envs] == [spaces.Box(0, 1, (256,), np.float32)] * 2
    assert (multiplied.dtype, divided.dtype) == (np.float32, np.float32)
    assert multiplied[[0, 3, 255]].tolist() == [0, 0.011764707043766975, 1]
    assert divided[[0, 3, 255]].tolist() == [0, 0.0117647061124444, 1]
    assert np.count_nonzero(multiplied != divided) == 126


def test_ram_bits():
    env = envloom.wrap(Slides([[128, 5]]), RamBits())
    assert env.reset()[0].tolist() == [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1]
    assert env.observation_space == spaces.Box(0, 1, (16,), np.uint8)


def test_running_normalize_survives_resets_unless_seeded():
    env = envloom.wrap(Slides([[0, 2], [3, 11]]), RunningNormalize(decay=0.5))
    # The averages are (1, 1), then (1 + 2 * 7, 1 + 2 * 4) / 3, then (19, 13) / 7.
    first, second = shown(env)
    assert (first.dtype, first.tolist()) == (np.float32, [-1, 1])
    assert second.tolist() == [np.float32(-2 / 3), 2]
    assert [round(value * 13, 4) for value in env.reset()[0].tolist()] == [-19, -5]
    assert env.reset(seed=0)[0].tolist() == [-1, 1]
    assert second in env.observation_space


def test_running_normalize_of_a_blank_screen_is_finite():
    assert envloom.wrap(Slides([[0, 0]]), RunningNormalize()).reset()[0].tolist() == [0, 0]


def test_rl2_with_discrete_actions():
    env = envloom.wrap(Slides([[7], [8], [9]], rewards=[0.5, -2]), RL2Observation())
    assert env.reset()[0].tolist() == [7, 0, 0, 0, 0]
    assert env.step(1)[0].tolist() == [8, 0, 1, 0.5, 0]
    assert env.step(0)[0].tolist() == [9, 1, 0, -2, 1]
    assert env.reset()[0].tolist() == [7, 0, 0, 0, 0]
    assert env.observation_space.shape == (5,)


def test_rl2_with_continuous_actions_and_a_timeout():
    game = Slides([[7], [8], [9]], action_space=spaces.Box(-1, 1, (2,)))
    env = envloom.wrap(TimeLimit(game, 1), RL2Observation())
    env.reset()
    observation, _, _, truncated, _ = env.step([0.25, -1])
    assert (observation.tolist(), truncated) == ([8, 0.25, -1, 1, 0], True)
