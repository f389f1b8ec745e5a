"""Finding layers among Gymnasium wrappers and stages."""

import gymnasium
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics, TimeLimit

import envloom
from envloom import find_wrapper, is_wrapped, unwrap
from envloom.stages import Gray, Repeat, Stack, Stage

from support.counter import Counter

pytestmark = pytest.mark.quick


@pytest.fixture
def env():
    inner = envloom.wrap(TimeLimit(Counter(9), 5), Repeat(2), Repeat(3))
    return RecordEpisodeStatistics(envloom.wrap(inner, Stack(4)))


def test_the_outermost_match_is_found_by_class_or_name(env):
    assert find_wrapper(env, RecordEpisodeStatistics) is env
    assert find_wrapper(env, "Repeat").frames == find_wrapper(env, Repeat).frames == 3
    assert find_wrapper(env, "Stage") is find_wrapper(env, Stage) is find_wrapper(env, Stack)
    assert type(find_wrapper(env, "TimeLimit")) is TimeLimit
    assert find_wrapper(env, Gray) is None


def test_is_wrapped_takes_whole_names(env):
    found = [is_wrapped(env, kind) for kind in (Stack, "TimeLimit", "Time", Gray)]
    assert found == [True, True, False, False]


def test_unwrap(env):
    assert type(unwrap(env)) is Counter
    assert unwrap(env, until=TimeLimit).env is unwrap(env)
    with pytest.raises(envloom.ConfigError, match="Did you mean 'Repeat'"):
        unwrap(env, until="Repaet")


def test_vector_wrappers_are_found():
    wrapper = gymnasium.wrappers.vector.ClipReward
    with envloom.make_vec("CartPole-v1", 2, workers=0) as envs:
        wrapped = gymnasium.wrappers.vector.RecordEpisodeStatistics(wrapper(envs, 0, 1))
        assert (is_wrapped(wrapped, wrapper), is_wrapped(envs, wrapper)) == (True, False)
        assert unwrap(wrapped) is envs


def test_atari_shows_its_emulator_and_its_fused_stages():
    env = envloom.make("atari/breakout", protocol="sb3", wrappers=[RecordEpisodeStatistics])
    env.reset(seed=0)
    assert env.unwrapped.ale.lives() == 5
    assert unwrap(env).get_action_meanings() == ["NOOP", "FIRE", "RIGHT", "LEFT"]
    assert find_wrapper(env, "Resize").observation_space.shape == (84, 84, 1)
    assert is_wrapped(env, RecordEpisodeStatistics)
