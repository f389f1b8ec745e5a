import functools
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import envloom
from envloom.training.normalize import Normalize

from support.counter import Counter

pytestmark = pytest.mark.quick

MODES = ("NextStep", "SameStep", "Disabled")
SAMPLE = Path(__file__).parents[1] / "samples" / "normalize-1.statistics"


def counters(mode="SameStep", **settings):
    envs = envloom.make_vec(functools.partial(Counter, 4), 2, workers=0, autoreset_mode=mode)
    return Normalize(envs, **settings)


def play(envs, steps):
    return [envs.step([0, 0]) for _ in range(steps)]


def trained(**settings):
    with counters(**settings) as envs:
        envs.reset()
        play(envs, 12)
    return envs


def numbers(envs):
    moments = [*envs.observation_statistics.values(), envs.return_statistics]
    return [(one.mean.tolist(), one.variance.tolist(), one.count) for one in moments]


class Labelled(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        side = gymnasium.spaces.Discrete(2)
        self.observation_space = gymnasium.spaces.Dict(body=env.observation_space, side=side)

    def observation(self, observation):
        return {"body": observation, "side": int(observation[0] > 0)}


def pendulum(length):
    # SB3's buffers round rewards to float32, so both sides get rewards that are rounded already.
    env = gymnasium.make("Pendulum-v1", max_episode_steps=length)
    return gymnasium.wrappers.TransformReward(env, lambda reward: float(np.float32(reward)))


@pytest.mark.parametrize("is_dict", [False, True])
def test_equals_sb3_in_every_bit(missing, is_dict):
    try:
        from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
    except ImportError:
        missing("run `make trainers`")
    wrap = Labelled if is_dict else lambda env: env
    factories = [lambda length=length: wrap(pendulum(length)) for length in (7, 11, 30)]
    keys = ["body"] if is_dict else None
    theirs = VecNormalize(
        DummyVecEnv(factories), gamma=0.9, clip_obs=1.5, clip_reward=2, norm_obs_keys=keys
    )
    envs = envloom.make_vec(factories, workers=0, autoreset_mode="SameStep")
    settings = {"gamma": 0.9, "clip_observations": 1.5, "clip_rewards": 2}
    with Normalize(envs, observations=keys or True, **settings) as ours:
        theirs.seed(3)
        np.testing.assert_equal(
            ours.reset(seed=3)[0], dict(theirs.reset()) if keys else theirs.reset()
        )
        ours.action_space.seed(0)
        for step in range(200):
            ours.frozen = 100 <= step < 150
            theirs.training = not ours.frozen
            actions = ours.action_space.sample()
            observations, rewards, _, _, info = ours.step(actions)
            expected, expected_rewards, dones, infos = theirs.step(actions)
            assert observations in ours.observation_space
            np.testing.assert_equal(observations, expected)
            np.testing.assert_equal(rewards.astype(np.float32), expected_rewards)
            for row in dones.nonzero()[0]:
                np.testing.assert_equal(info["final_obs"][row], infos[row]["terminal_observation"])
        assert ours.return_statistics.variance == theirs.ret_rms.var


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_learns_from_the_same_24_samples(mode):
    with counters(mode) as envs:
        envs.reset()
        for _ in range(15 if mode == "NextStep" else 12):
            ended = envs.step([0, 0])[2]
            if mode == "Disabled" and ended.any():
                envs.reset(options={"reset_mask": ended})
    assert round(envs.return_statistics.count, 6) == 24.0001
    assert envs.return_statistics.variance == pytest.approx(
        np.var([1, 1.99, 2.9701, 3.940399]), 1e-4
    )
    assert numbers(envs) == numbers(trained())


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("grouped", [False, True])
def test_uneven_episodes_and_groups_count_each_sample_once(mode, grouped):
    lengths = (2, 3, 5)
    factories = [functools.partial(Counter, length) for length in lengths]
    seen, returns = [0, 0, 0], []
    with Normalize(envloom.make_vec(factories, workers=0, autoreset_mode=mode), gamma=1) as envs:
        envs.reset()
        for ids in [[2, 0], [1]] * 20 if grouped else [[0, 1, 2]] * 20:
            envs.send([0] * len(ids), ids)
            _, _, ended, _, info = envs.recv()
            if mode == "Disabled" and ended.any():
                envs.reset(options={"reset_mask": np.isin(range(3), info["env_id"][ended])})
    for length in lengths:
        cycle = [*range(1, length + 1), *[0] * (mode == "NextStep")]
        counts = (cycle * 20)[:20]
        returns += [count for count in counts if count]
        seen += (
            [c for c in counts if c < length]
            if mode == "NextStep"
            else [c % length for c in counts]
        )
    for moments, samples in (
        (envs.return_statistics, returns),
        (envs.observation_statistics[None], seen),
    ):
        count = len(samples) + 1e-4
        mean = sum(samples) / count
        variance = (np.square(samples).sum() + 1e-4) / count - mean**2
        found = (moments.count, moments.mean.item(), moments.variance.item())
        assert found == pytest.approx((count, mean, variance), 1e-12)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("steps", [2, 4])
def test_a_snapshot_resumes_exactly(mode, steps, tmp_path):
    with counters(mode) as first, counters(mode) as second:
        first.reset()
        last = play(first, steps)[-1][0]
        first.save(tmp_path / "snapshot")
        np.testing.assert_equal(second.load(tmp_path / "snapshot"), last)
        np.testing.assert_equal(*([step[:4] for step in play(envs, 9)] for envs in (first, second)))
        assert numbers(first) == numbers(second)


def test_a_refused_snapshot_changes_nothing():
    with counters("NextStep") as source, counters() as target, counters(gamma=0.5) as other:
        source.reset()
        before = numbers(target)
        for envs, snapshot, message in (
            (target, source.snapshot(), "autoreset_mode"),
            (target, source.env.snapshot(), "kind"),
            (other, source.snapshot(), "gamma"),
            (source.env, source.snapshot(), "normalised"),
        ):
            with pytest.raises(envloom.SnapshotError, match=message):
                envs.restore(snapshot)
        assert numbers(target) == before


def test_saved_and_synced_statistics_give_the_same_output_and_stay_frozen(tmp_path):
    source = trained()
    source.save_statistics(tmp_path / "statistics")
    outputs = []
    for origin in (source, tmp_path / "statistics", SAMPLE):
        with counters(frozen=True) as envs:
            envs.sync(origin)
            envs.reset()
            outputs.append([step[:2] for step in play(envs, 6)])
            assert numbers(envs) == numbers(source)
    np.testing.assert_equal(outputs[1:], [outputs[0]] * 2)


@pytest.mark.parametrize("half", ["observations", "rewards"])
def test_sync_with_either_half_off(half):
    whole, partial = trained(), trained(**{half: False})
    for source, settings in ((whole, {half: False}), (partial, {}), (partial, {half: False})):
        with counters(frozen=True, **settings) as envs:
            envs.sync(source)
            assert numbers(envs)[-1] == numbers(whole)[-1]
            envs.reset()
            observations, rewards, *_ = envs.step([0, 0])
            is_raw = {"observations": observations.dtype == np.int64, "rewards": rewards[0] == 1}
            assert {key for key in is_raw if is_raw[key]} == set(settings)


def test_bad_input(tmp_path):
    future = envloom.Snapshot({"kind": "normaliser statistics", "version": 2}, {})
    future.save(tmp_path / "future")
    foreign = gymnasium.make_vec("CartPole-v1", 2, vectorization_mode="sync")
    lakes = gymnasium.make_vec("FrozenLake-v1", 2, vectorization_mode="sync")
    for attempt, message in (
        (lambda: Normalize(Counter(2)), "vector environment"),
        (lambda: Normalize(foreign, gamma=2), "gamma=2"),
        (lambda: Normalize(foreign, observations=["body"]), "lists keys"),
        (lambda: Normalize(lakes), "Only Box"),
        (lambda: Normalize(foreign).send([0, 0]), "has no send"),
        (lambda: Normalize(foreign).sync(SAMPLE), r"shape \(1,\), not \(4,\)"),
        (lambda: Normalize(foreign).sync(tmp_path / "future"), "Upgrade"),
        (lambda: Normalize(foreign).sync(SAMPLE.with_name("cartpole-1.snapshot")), "not a file"),
    ):
        with pytest.raises(envloom.EnvloomError, match=message):
            attempt()


class Spoiling(Counter):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)

    def __init__(self, observation, reward):
        super().__init__(9)
        self.added = observation, reward

    def step(self, action):
        observation, reward, *rest = super().step(action)
        added = self.added if self.count == 2 else (0.0, 0.0)
        return observation + added[0], reward + added[1], *rest


@pytest.mark.parametrize(
    ("added", "named"),
    [
        ((np.nan, 0), r"Env 1 gave observation\[0\] = nan"),
        ((1e200, 0), r"observation\[0\] = 1e\+200"),
        ((0, -np.inf), "Env 1 gave reward = -inf"),
    ],
)
def test_a_nan_is_named_and_spoils_nothing(added, named):
    factories = [lambda: Spoiling(0, 0), lambda: Spoiling(*added)]
    with Normalize(envloom.make_vec(factories, workers=0)) as envs:
        envs.reset()
        play(envs, 1)
        before = numbers(envs)
        with pytest.raises(envloom.NonFiniteError, match=named):
            play(envs, 1)
        assert numbers(envs) == before
        assert all(np.isfinite(part).all() for part in envs.step([0, 0])[:2])


def test_an_action_mask_is_left_alone():
    mask = gymnasium.spaces.Box(0, 1, (2,), np.int8)
    space = gymnasium.spaces.Dict(observation=Counter.observation_space, action_mask=mask)

    def masked():
        def show(count):
            return {"observation": count, "action_mask": np.int8([1, count[0] % 2])}

        return gymnasium.wrappers.TransformObservation(Counter(4), show, space)

    with Normalize(envloom.make_vec(masked, 2, workers=0)) as envs:
        envs.reset()
        assert envs.step([0, 0])[0]["action_mask"].tolist() == [[1, 1]] * 2
        assert envs.single_observation_space["action_mask"] == mask


def test_agents_that_are_not_in_the_game_are_left_alone(tmp_path):
    relay = pytest.importorskip("support.relay")
    options = {"workers": 0, "autoreset_mode": "SameStep", "seed": 0}
    with (
        envloom.make_vec(relay.Relay, 2, **options) as raw,
        Normalize(envloom.make_vec(relay.Relay, 2, **options)) as envs,
    ):
        seen, shown = (
            envloom.rollout(lambda x: x["action_mask"].argmax(-1) + 1, one, 20)
            for one in (raw, envs)
        )
        envs.save_statistics(tmp_path / "statistics")
        envs.sync(tmp_path / "statistics")
    alive, samples = (
        np.concatenate([seen.observations[key], seen.last_observations[key][None]])
        for key in ("alive", "observation")
    )
    assert not alive.all()
    is_blank = (alive[:-1] == 0) & ~samples[:-1].any(-1)  # an agent that leaves has a last view
    assert is_blank.any()
    assert not shown.observations["observation"][is_blank].any()
    moments = envs.observation_statistics["observation"]
    for agent in range(alive.shape[-1]):
        own = samples[:, :, agent][alive[:, :, agent] == 1]
        np.testing.assert_allclose(moments.mean[agent], own.mean(0), atol=1e-3)
        np.testing.assert_allclose(moments.variance[agent], own.var(0), atol=1e-2)
    assert round(envs.return_statistics.count) == ((alive[:-1] == 1) | (seen.rewards != 0)).sum()
