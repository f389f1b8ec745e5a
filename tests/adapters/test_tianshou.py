import gymnasium
import numpy as np
import pytest

import envloom
from envloom.adapters import to_tianshou

from support.cartpoles import keyed_cartpole, short_cartpole


@pytest.fixture(autouse=True)
def tianshou(library):
    return library("tianshou")


def disabled(config, **options):
    return envloom.make_vec(config, 3, autoreset_mode="Disabled", **{"workers": 0, **options})


def collected(tianshou, envs, steps=60, episodes=5):
    """By steps, and then by episodes, where the surplus environments rest."""
    from tianshou.algorithm.algorithm_base import RandomActionPolicy

    envs.seed(3)
    buffer = tianshou.data.VectorReplayBuffer(3000, len(envs))
    collector = tianshou.data.Collector(RandomActionPolicy(envs.action_space[0]), envs, buffer)
    collector.reset()
    collector.collect(n_step=steps, random=True)
    collector.collect(n_episode=episodes, random=True)
    envs.close()
    return buffer[buffer.sample_indices(0)]


def assert_same_transitions(ours, theirs):
    for key in ("obs", "act", "rew", "terminated", "truncated", "obs_next"):
        got, expected = ours[key], theirs[key]
        if not isinstance(expected, np.ndarray):
            got, expected = got.pole, expected.pole
        np.testing.assert_array_equal(got, expected, err_msg=key, strict=True)
    np.testing.assert_array_equal(ours.info.env_id, theirs.info.env_id)


@pytest.mark.parametrize(
    ("config", "make", "options"),
    [
        ("CartPole-v1", short_cartpole, {"max_episode_steps": 15}),
        (short_cartpole, short_cartpole, {"workers": 2, "copy": False}),
        (keyed_cartpole, keyed_cartpole, {"copy": False}),
    ],
)
def test_the_collector_gets_what_it_gets_from_tianshous_vector(tianshou, config, make, options):
    ours = collected(tianshou, to_tianshou(disabled(config, **options)))
    assert_same_transitions(ours, collected(tianshou, tianshou.env.DummyVectorEnv([make] * 3)))
    assert ours.terminated.any()
    assert ours.truncated.any()
    np.testing.assert_array_equal(ours.info.outcome.steps > 0, ours.done)


def test_atari_with_lives_and_tianshous_wrapper_on_top(tianshou):
    config = {"name": "atari/breakout", "protocol": "baselines", "size": 16}
    own = tianshou.env.DummyVectorEnv([lambda: envloom.make(config)] * 3)
    ours, theirs = (
        collected(tianshou, tianshou.env.VectorEnvNormObs(envs))
        for envs in (to_tianshou(disabled(config)), own)
    )
    assert_same_transitions(ours, theirs)


def test_resets_and_attributes_reach_only_the_chosen_environments(tianshou):
    theirs = tianshou.env.DummyVectorEnv([short_cartpole] * 3)
    with to_tianshou(disabled(short_cartpole, copy=False)) as ours:
        results = []
        for envs in (ours, theirs):
            first = envs.reset(seed=4)[0]
            envs.set_env_attr("gravity", 1.6, id=1)
            some = envs.reset([2, 0], options={"low": 0.1, "high": 0.2})[0]
            stepped = envs.step(np.array([1, 0]), [1, 2])[0]
            results.append([first, some, stepped, envs.get_env_attr("gravity")])
        np.testing.assert_equal(*results)
    assert ours.is_closed


def test_what_tianshou_cannot_step_is_refused():
    with disabled("CartPole-v1") as envs, pytest.raises(envloom.ConfigError, match="wrappers="):
        to_tianshou(gymnasium.wrappers.vector.ClipReward(envs, 0, 1))
    with disabled("Blackjack-v1") as envs, pytest.raises(envloom.UnsupportedError, match="Tuple"):
        to_tianshou(envs)


@pytest.mark.filterwarnings("ignore:Using async")
def test_the_async_collector_gets_what_it_gets_from_tianshous_vector(tianshou):
    class Leaning(tianshou.algorithm.algorithm_base.Policy):
        def forward(self, batch, state=None):  # this collector needs a policy with a state
            return tianshou.data.Batch(act=(batch.obs[:, 2] > 0) * 1, state=batch.obs)

    def collected_in_turn(envs):
        envs.seed(3)
        buffer = tianshou.data.VectorReplayBuffer(3000, len(envs))
        policy = Leaning(action_space=envs.action_space[0])
        collector = tianshou.data.AsyncCollector(policy, envs, buffer)
        collector.collect(n_step=60, reset_before_collect=True)
        collector.collect(n_episode=4)
        envs.close()
        return buffer[buffer.sample_indices(0)]

    ours = collected_in_turn(to_tianshou(disabled(short_cartpole)))
    theirs = collected_in_turn(tianshou.env.DummyVectorEnv([short_cartpole] * 3))
    assert_same_transitions(ours, theirs)
    assert ours.done.any()
