"""Single environments' states, moved between rows, vectors and `make`."""

import functools
import pickle

import numpy as np
import pytest

import envloom
from envloom import EnvloomError, SnapshotError

from support.engine_envs import MODES, SPACES, Do, Obedient, Wanderer, assert_same

pytestmark = pytest.mark.quick

WANDERER = functools.partial(Wanderer, SPACES["box"], SPACES["discrete"])
GAMES = {
    "own": (WANDERER, {"frame_stack": 2}),
    "cartpole": ("CartPole-v1", {}),
    "hopper": ("Hopper-v5", {}),
    "dmc": ("dmc/cartpole-swingup", {"frame_stack": 2, "max_episode_steps": 9}),
    "pong": ("atari/breakout", {"protocol": "dopamine"}),
}


def future(env, actions):
    """The observations of one environment in next-step mode."""
    seen, ended = [], False
    for action in actions:
        result = (env.reset()[0], 0, False, False) if ended else env.step(action)
        ended = result[2] or result[3]
        seen.append(result[0])
    return np.array(seen)


@pytest.mark.parametrize("game", GAMES)
def test_a_state_moves_between_make_and_rows_with_or_without_a_new_seed(game):
    config, options = GAMES[game]
    with (
        envloom.make(config, **options) as env,
        envloom.make_vec(config, 4, workers=0, **options) as envs,
    ):
        env.action_space.seed(0)
        actions = [env.action_space.sample() for _ in range(60)]
        env.reset(seed=1)
        observation = env.step(actions[0])[0]
        root = env.snapshot()
        expected = future(env, actions)
        env.restore(root, seed=8)
        reseeded = future(env, actions)
        assert not np.array_equal(reseeded, expected)

        envs.restore(env.snapshot())
        assert_same(envs.restore(root, env_ids=[3, 0]), np.array([observation] * 2))
        assert_same(envs.restore(root, env_ids=[2, 1], seed=7), np.array([observation] * 2))
        from_row = envs.snapshot(env_ids=1)
        seen = np.array([envs.step(np.array([action] * 4))[0] for action in actions])
        for row, wanted in ((0, expected), (3, expected), (1, reseeded)):
            assert_same(seen[:, row], wanted)
        assert not np.array_equal(seen[:, 2], reseeded)
        env.restore(from_row)
        assert_same(future(env, actions), reseeded)


@pytest.fixture(scope="module")
def counters():
    with envloom.make_vec(lambda: Obedient(3), 4, workers=2, autoreset_mode="Disabled") as envs:
        yield envs


def test_a_list_of_states_goes_to_its_rows_and_finished_branches_rest(counters):
    envs = counters
    envs.reset()
    envs.set_attr("pay", [7.0, 5.0], env_ids=[3, 0])
    for ids in ([0, 1, 2], [1, 2], [2]):
        observations, _, terminated, *_ = envs.step([0] * len(ids), env_ids=ids)
    assert (observations.item(), terminated.item()) == (3, True)
    states = envs.snapshot(env_ids=[3, 2, 0])
    assert envs.restore(states, env_ids=[2, 0, 3]).tolist() == [[0], [3], [1]]
    assert envs.needs_reset.tolist() == [True, False, False, False]
    assert envs.at_start.tolist() == [False, False, True, False]
    with pytest.raises(EnvloomError, match=r"envs \[0\] have ended"):
        envs.step([0] * 4)
    observations, rewards, *_ = envs.step([0] * 3, env_ids=[3, 2, 1])
    assert (observations.tolist(), rewards.tolist()) == ([[2], [1], [3]], [5.0, 7.0, 1.0])


def test_a_failed_restore_of_some_rows_changes_nothing(counters):
    envs = counters
    envs.reset()
    good, spoiled = envs.snapshot(env_ids=[0, 1])
    del spoiled.state["score"]
    envs.step([0] * 4)
    with envloom.make("CartPole-v1") as other:
        other.reset()
        wrong = [[good, good, spoiled], spoiled, [good, good], other.snapshot(), "a path"]
    for given in wrong:
        with pytest.raises(SnapshotError):
            envs.restore(given, env_ids=[0, 1, 3])
    assert envs.step([0] * 4)[0].tolist() == [[2]] * 4


def test_rows_of_a_whole_snapshot_are_restored_while_others_step(counters):
    envs = counters
    envs.reset()
    whole = envs.snapshot()
    envs.step([0] * 4)
    envs.send([0], [0])
    with pytest.raises(EnvloomError, match="still stepping"):
        envs.restore(whole, env_ids=[0])
    assert envs.restore(whole, env_ids=[1, 3]).tolist() == [[0], [0]]
    assert envs.recv()[0].item() == 2
    assert envs.get_attr("count", env_ids=[3, 2, 1]) == (0, 1, 0)


@pytest.mark.parametrize("mode", MODES)
def test_an_ended_episode_is_followed_by_the_modes_reset(mode):
    with (
        envloom.make(lambda: Obedient(1)) as env,
        envloom.make_vec(lambda: Obedient(1), 2, workers=0, autoreset_mode=mode) as envs,
    ):
        env.reset()
        env.step(0)
        observations = envs.restore(env.snapshot())
        assert observations.tolist() == [[0 if mode == "SameStep" else 1]] * 2
        assert envs.needs_reset.tolist() == [mode != "SameStep"] * 2
        if mode == "NextStep":
            assert envs.step([0, 0])[0].tolist() == [[0], [0]]


@pytest.mark.parametrize("protocol", ["baselines", "dopamine", "sb3"])
def test_rows_that_are_copied_from_one_another_equal_rows_that_are_loaded(protocol, tmp_path):
    with envloom.make_vec("atari/space_invaders", 4, workers=0, protocol=protocol) as envs:
        actions = np.random.default_rng(0).integers(6, size=(400, 4))
        envs.reset(seed=0)
        for batch in actions[:60]:
            envs.step(batch)
        state = envs.snapshot(env_ids=1)
        assert len(pickle.dumps(state)) < 64 * 1024
        state.save(tmp_path / "state")
        envs.restore([envloom.Snapshot.load(tmp_path / "state"), state, state, state])
        for batch in actions:
            *arrays, info = envs.step(batch[[0] * 4])
            for array in (*arrays, info["lives"]):
                assert_same(array[1:], array[[0] * 3])


def test_only_the_simulator_goes_into_another_plan():
    with (
        envloom.make_vec("atari/breakout", 2, workers=0, protocol="dopamine") as explorers,
        envloom.make_vec("atari/breakout", 2, workers=0, protocol="baselines") as learners,
        envloom.make("atari/breakout", protocol="baselines") as learner,
    ):
        explorers.reset(seed=0)
        for _ in range(30):
            explorers.step([1, 3])
        state = explorers.snapshot(env_ids=1)
        with pytest.raises(SnapshotError, match="plan hash"):
            learners.restore(state)
        first = learner.restore(state, simulator_only=True)
        assert_same(learners.restore(state, simulator_only=True), np.array([first] * 2))
        for _ in range(5):
            assert_same(learners.step([2, 2])[0][1], learner.step(2)[0])


def test_set_attr_and_restart_seeds_outlast_a_save_a_load_and_a_restart(tmp_path):
    class Seeded(Obedient):
        def step(self, action):
            *result, _ = super().step(action)
            return *result, {"draw": self.np_random.random()}

    def crash(envs):
        results = [envs.step([action, 0]) for action in (Do.RAISE, 0, 0)]
        return results[-1][1].tolist(), results[-1][4]["draw"].tolist()

    make = functools.partial(envloom.make_vec, Seeded, 2, workers=0, on_failure="restart")
    with make(seed=5) as first, make() as second:
        first.reset()
        first.set_attr("pay", [2.0, 3.0])
        first.save(tmp_path / "run")
        second.set_attr("pay", 9.0)
        second.load(tmp_path / "run")
        rewards, draws = crash(second)
        assert (rewards, draws) == ([2.0, 3.0], crash(first)[1])
