import functools

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

import envloom
from envloom.errors import (
    ActionError,
    ConfigError,
    RefusedOptionError,
    RefusedSnapshotError,
    UnsupportedError,
)

from support.replays import assert_same
from support.sources import MODES, Episodes


class Countdown(gymnasium.Env):
    """Every episode of one seed is the same, however many were begun before it."""

    observation_space = gymnasium.spaces.Box(-99, 99, (2,))
    action_space = gymnasium.spaces.Discrete(2)
    length = 2

    def reset(self, *, seed=None, options=None):
        self.length = self.length if seed is None else 2 + seed % 7
        self.left = self.length
        return np.float32([self.left, -1]), {"fresh": True}

    def step(self, action):
        self.left -= 1
        info = {"left": self.left, "nested": {"action": int(action)}}
        return np.float32([self.left, action]), action + 0.5, not self.left, False, info


def countdowns(mode, size=3):
    return SyncVectorEnv([Countdown] * size, autoreset_mode=mode)


class Walk(VectorEnv):
    """As users write them: it resets in the same step, and knows no reset_mask."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012

    def __init__(self, num_envs, goal=5):
        self.num_envs, self.goal = num_envs, goal
        self.single_observation_space = gymnasium.spaces.Box(-99, 99, (1,))
        self.single_action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.random((self.num_envs, 1), np.float32)
        return self.x.copy(), {}

    def step(self, actions):
        self.x[:, 0] += actions + 0.5
        last, done = self.x.copy(), self.x[:, 0] > self.goal
        self.x[done] = self.np_random.random((done.sum(), 1), np.float32)
        return self.x.copy(), last[:, 0], done, done & False, {"final_obs": last, "goal": self.goal}


@pytest.mark.parametrize("own", MODES)
@pytest.mark.parametrize("mode", MODES)
def test_any_mode_above_any_other_gives_what_gymnasium_gives(own, mode):
    theirs = countdowns(mode)
    with envloom.wrap(countdowns(own), autoreset_mode=mode) as ours:
        Episodes(ours, mode, seed=0).assert_equal(Episodes(theirs, mode, seed=0))
        for envs in (ours, theirs):
            envs.reset(seed=0)
        for _ in range(2 if mode == "Disabled" else 9):
            info, expected = (envs.step(np.array([1, 0, 1]))[4] for envs in (ours, theirs))
            for one in (info, info.get("final_info", {})):
                for key in ("raw_reward", "_raw_reward", "outcome", "_outcome"):
                    one.pop(key, None)
            assert_same(info, expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda: envloom.wrap(CartPoleVectorEnv(5, max_episode_steps=25)),
        lambda: envloom.make_vec(CartPoleVectorEnv, 5, max_episode_steps=25),
        lambda: envloom.make_vec(functools.partial(CartPoleVectorEnv, max_episode_steps=25), 5),
        lambda: envloom.make_vec(
            "CartPole-v1", 5, vectorization_mode="vector_entry_point", max_episode_steps=25
        ),
    ],
)
def test_a_numpy_vector_plays_its_own_episodes(make):
    expected = Episodes(CartPoleVectorEnv(5, max_episode_steps=25), "NextStep", seed=4)
    with make() as envs:
        Episodes(envs, "NextStep", seed=4).assert_equal(expected)
        assert envs.batched


@pytest.mark.parametrize("mode", ["SameStep", "Disabled"])
def test_a_same_step_vector_needs_no_reset_mask(mode):
    with envloom.make_vec(Walk, 4, autoreset_mode=mode, keywords={"goal": 7}) as envs:
        Episodes(envs, mode, seed=1).assert_equal(Episodes(Walk(4, 7), "SameStep", seed=1))
        assert envs.step([0] * 4)[4]["goal"].tolist() == [7] * 4


@pytest.mark.parametrize("mode", MODES)
def test_a_vector_each_gives_every_mode(mode):
    with envloom.make_vec(
        CartPoleVectorEnv, 2, autoreset_mode=mode, tuned=False, workers=0
    ) as envs:
        played = Episodes(envs, mode, seed=4)
    played.assert_scores()
    assert played.games == [Episodes(CartPoleVectorEnv(1), "NextStep", s).games[0] for s in (4, 5)]


def test_options_lie_above_the_score():
    options = {"max_episode_steps": 3, "reward_clip": "sign", "frame_stack": 2, "seed": 0}
    with (
        envloom.wrap(countdowns("NextStep"), **options) as wrapped,
        envloom.make_vec(Countdown, 3, workers=0, **options) as plain,
    ):
        assert_same(wrapped.reset(), plain.reset())
        for _ in range(12):
            assert_same(wrapped.step([1, 0, 1]), plain.step([1, 0, 1]))


def test_evaluate_takes_a_live_vector_or_its_class():
    live = gymnasium.make_vec("CartPole-v1", 4)
    live.close = lambda: pytest.fail("It is the caller's to close.")
    results = [
        envloom.evaluate("random", config, episodes=10, seed=0, **options)
        for config, options in ((live, {}), (CartPoleVectorEnv, {"num_envs": 4}))
    ]
    assert list(results[0].scores) == list(results[1].scores)
    assert list(results[0].scores) == [outcome["steps"] for outcome in results[0].outcomes]
    assert (len(results[0].scores), results[0].plans[0].name) == (10, "gym/CartPole-v1")
    assert len(envloom.evaluate("random", Walk, episodes=5).scores) == 5


def test_rollout_takes_a_live_vector_or_its_class():
    def policy(seen):
        return np.zeros(3, int)

    for envs, options in ((CartPoleVectorEnv(3), {}), (CartPoleVectorEnv, {"num_envs": 3})):
        first = envloom.rollout(policy, envs, 5, **options)
        second = envloom.rollout(policy, envs, 8, start=first)
        lengths = 6 + second.terminated.argmax(0)
        scores = {outcome["env"]: outcome["score"] for outcome in second.outcomes}
        assert scores == dict(enumerate(lengths.tolist()))


def test_a_run_folder_goes_on_with_another_vector_of_the_same_kind(tmp_path):
    for seed in (0, 1):
        live = gymnasium.make_vec("CartPole-v1", 3, "sync")
        live.reset(seed=seed)
        with envloom.wrap(live, record=tmp_path) as envs:
            envloom.rollout(lambda seen: np.zeros(3, int), envs, 15)
        assert live.closed
    rows = [row for path in tmp_path.glob("*.monitor.csv") for row in path.read_text().splitlines()]
    assert sum(row[0].isdigit() for row in rows) == 6


def test_what_a_vector_cannot_do_is_refused():
    live = CartPoleVectorEnv(4)
    for options, message in [
        ({"autoreset_mode": "SameStep"}, "cannot give autoreset_mode='SameStep'"),
        ({"max_episode_steps": 9}, "cannot end episodes at a limit"),
        ({"max_episode_steps": 900}, "would not hold"),
        ({"frame_skip": 2}, "cannot repeat actions"),
        ({"sticky_actions": 0.2}, "cannot be taken apart"),
        ({"workers": 2}, "takes no workers"),
        ({"audit": True}, "one by one"),
    ]:
        with pytest.raises(RefusedOptionError, match=message):
            envloom.wrap(live, **options)
    with envloom.wrap(live) as envs:
        envs.reset(seed=0)
        with pytest.raises(RefusedOptionError, match="takes no env_ids"):
            envs.step([0], [1])
        with pytest.raises(ActionError, match="env 2"):
            envs.step([0, 0, 5, 0])
        with pytest.raises(RefusedSnapshotError, match="CartPoleVectorEnv cannot save"):
            envs.snapshot()
        with pytest.raises(UnsupportedError, match="is one batch"):
            envs.get_attr("unwrapped")
        envs.step([0] * 4)
        with pytest.raises(RefusedOptionError, match="ignores reset_mask"):
            envs.reset(options={"reset_mask": np.arange(4) == 0})
        with pytest.raises(ConfigError, match="envloom's already"):
            envloom.wrap(envs)
    with pytest.raises(RefusedOptionError, match="has no vector_entry_point"):
        envloom.describe("Acrobot-v1", vectorization_mode="vector_entry_point")


def test_a_vector_that_hides_its_scores_is_refused():
    def clipped():
        return gymnasium.wrappers.ClipReward(Countdown(), 0, 1)

    for envs in (
        gymnasium.wrappers.vector.NormalizeReward(CartPoleVectorEnv(2)),
        SyncVectorEnv([clipped] * 2),
    ):
        with pytest.raises(RefusedOptionError, match="Reward in this vector hides the true scores"):
            envloom.evaluate("random", envs)
