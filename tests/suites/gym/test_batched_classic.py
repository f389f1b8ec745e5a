"""Batched classic control against Gymnasium's own environments, bit for bit."""

import os

import gymnasium
import numpy as np
import pytest

import envloom
from envloom import stages
from envloom.errors import WorkerError
from envloom.suites.gym.batched_paths import CLASSIC_TASKS

from support.replays import assert_same

pytestmark = pytest.mark.quick

MODES = ("NextStep", "SameStep", "Disabled")
SIZE = 4
# A wrong rounding shows in about one operation of a thousand.
STEPS = 20_000 if os.environ.get("ENVLOOM_TEST_LONG") else 400
CONTINUOUS = ("MountainCarContinuous-v0", "Pendulum-v1")
VARIANTS = [(task, np.float32) for task in CLASSIC_TASKS] + [(t, np.float64) for t in CONTINUOUS]


def actions_for(envs, observations, rng, dtype=np.float32):
    """Mostly along the last velocity, which swings cars and acrobots to their goals and walls."""
    along = np.sign(observations.reshape(envs.num_envs, -1)[:, -1:])
    push = np.where(rng.random(along.shape) < 0.8, along, -along) * rng.uniform(0, 1.3, along.shape)
    space = envs.single_action_space
    if isinstance(space, gymnasium.spaces.Box):
        return (push * space.high).astype(dtype)
    return np.digitize(push[:, 0], [0] if space.n == 2 else [-0.2, 0.2])


def play(envs, steps, observations=None):
    rng, results = np.random.default_rng(1), []
    if observations is None:
        results.append(envs.reset(seed=5))
        observations = results[0][0]
    for _ in range(steps):
        results.append(envs.step(actions_for(envs, observations, rng)))
        ended = results[-1][2] | results[-1][3]
        if envs.autoreset_mode.value == "Disabled" and ended.any():
            results.append(envs.reset(options={"reset_mask": ended}))
        observations = results[-1][0]
    return results


def on_both_paths(results_of, name, **options):
    results = []
    for tuned in (True, False):
        with envloom.make_vec(name, SIZE, workers=0, tuned=tuned, **options) as envs:
            assert envs.batched == tuned
            results.append(results_of(envs))
            assert envs.batched == tuned
    assert_same(*results)
    return results[0]


def terminations_like_gymnasium(task, dtype, steps, options=None, **keywords):
    """Compares the whole state, since a float32 observation hides an error for a long time."""
    theirs = gymnasium.make_vec(task, SIZE, vectorization_mode="sync", **keywords)
    rng, terminations = np.random.default_rng(0), 0
    with envloom.make_vec(task, SIZE, **keywords) as ours:
        observations = ours.reset(seed=3, options=options)[0]
        assert_same(observations, theirs.reset(seed=3, options=options)[0])
        for step in range(steps):
            actions = actions_for(ours, observations, rng, dtype)
            observations, *_ = result = ours.step(actions)
            assert_same(result[:4], theirs.step(actions)[:4])
            terminations += result[2].sum()
            if step % 10 == 0:
                assert_same(*(np.array(envs.get_attr("state"), float) for envs in (ours, theirs)))
        assert [g.random() for g in ours.np_random] == [g.random() for g in theirs.np_random]
        assert ours.np_random_seed == theirs.np_random_seed
        assert (ours.batched, ours.worker_pids) == (True, [])
    return terminations


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize(("task", "dtype"), VARIANTS)
def test_whole_episodes_equal_gymnasiums(task, dtype):
    assert terminations_like_gymnasium(task, dtype, STEPS) or task == "Pendulum-v1"


@pytest.mark.filterwarnings("ignore:.*not within the observation space")
@pytest.mark.parametrize(
    ("task", "keywords", "options"),
    [
        ("CartPole-v1", {"sutton_barto_reward": True}, {"low": -0.2, "high": 0.1}),
        ("Acrobot-v1", {}, {"low": -3, "high": 9}),
        ("Pendulum-v1", {"g": 9.81}, {"x_init": 20, "y_init": 8}),
        ("MountainCar-v0", {"goal_velocity": 0.004}, {"low": 0.55, "high": 0.6}),
        ("MountainCarContinuous-v0", {"goal_velocity": 0.003}, {"low": 0.4, "high": 0.7}),
        ("MountainCarContinuous-v0", {"max_episode_steps": 2}, {"low": -1.3, "high": -1.1}),
    ],
)
def test_keywords_and_reset_options(task, keywords, options):
    for dtype in (np.float32, np.float64):
        terminations_like_gymnasium(task, dtype, 40, options, **keywords)


def test_bad_reset_options_raise_gymnasiums_error():
    with envloom.make_vec("CartPole-v1", 2) as envs, pytest.raises(WorkerError, match="Lower b"):
        envs.reset(options={"low": 1, "high": 0})


def test_an_acrobot_that_diverges_raises_where_gymnasium_hangs():
    with envloom.make_vec("Acrobot-v1", 2) as envs:
        envs.reset(seed=0, options={"low": 1e6, "high": 1e7})
        with pytest.raises(WorkerError, match="diverged"):
            envs.step([0, 0])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("CartPole-v1", {"frame_skip": 3, "time_limit": 20}),
        ("CartPole-v1", {"frame_stack": 2, "reward_scale": 0.5, "time_limit": 20}),
        ("Pendulum-v1", {"extra_stages": [stages.RescaleActions(), stages.Limit(7)]}),
        ("MountainCar-v0", {"max_episode_steps": 9, "reward_scale": 0.1}),
    ],
)
def test_infos_and_outcomes_in_each_autoreset_mode(task, options, mode):
    results = on_both_paths(lambda envs: play(envs, 50), task, autoreset_mode=mode, **options)
    assert any((result[2] | result[3]).any() for result in results if len(result) == 5)


def test_a_draw_from_a_rows_generator_changes_its_next_episode():
    def results(envs):
        observations = envs.reset(seed=0)[0]
        envs.np_random[1].random(3)
        return play(envs, 12, observations)

    on_both_paths(results, "CartPole-v1", max_episode_steps=4)


def test_unseeded_rows_differ():
    with envloom.make_vec("CartPole-v1", SIZE) as envs:
        observations = envs.reset()[0]
        assert_same(envs.reset(seed=list(envs.np_random_seed))[0], observations)
    assert len(np.unique(observations)) == observations.size


@pytest.mark.parametrize("task", ["CartPole-v1", "Acrobot-v1", "MountainCar-v0", *CONTINUOUS])
@pytest.mark.parametrize("steps", [0, 5, 7])
def test_snapshots_pass_between_the_paths(task, steps, tmp_path):
    def make(tuned):
        return envloom.make_vec(task, SIZE, workers=0, time_limit=7, tuned=tuned)

    with make(True) as batched, make(False) as plain, make(True) as fresh:
        for name, envs in (("batched", batched), ("plain", plain)):
            observations = play(envs, steps)[-1][0]
            envs.save(tmp_path / name)
        expected = play(plain, 12, observations)
        for name, envs in (("batched", plain), ("plain", fresh), ("batched", batched)):
            assert_same(envs.load(tmp_path / name), observations)
            assert_same(play(envs, 12, observations), expected)
        assert (batched.batched, fresh.batched) == (True, True)


def test_one_state_in_many_rows_with_new_seeds():
    def results(envs):
        play(envs, 3)
        return play(envs, 12, envs.restore(envs.snapshot(env_ids=1), seed=9))

    last = on_both_paths(results, "CartPole-v1", max_episode_steps=5)[-1][0]
    assert len(np.unique(last, axis=0)) == SIZE


@pytest.mark.parametrize("task", ["CartPole-v1", "Acrobot-v1", "MountainCar-v0", *CONTINUOUS])
def test_frames(task):
    def results(envs):
        play(envs, 0)
        return envs.render(), play(envs, 3), envs.render()

    assert not np.array_equal(*on_both_paths(results, task, render_mode="rgb_array")[2][:2])


def test_set_attr_moves_to_the_plain_path():
    def results(tuned):
        with envloom.make_vec("CartPole-v1", SIZE, workers=0, tuned=tuned) as envs:
            observations = play(envs, 3)[-1][0]
            envs.set_attr("kinematics_integrator", ["euler", "semi", "euler", "semi"])
            assert not envs.batched
            return play(envs, 30, observations)

    assert_same(results(True), results(False))


@pytest.mark.parametrize(
    ("name", "value"), [("state", np.full(4, 0.1, np.float32)), ("kinematics_integrator", "semi")]
)
def test_a_snapshot_of_an_edited_environment_keeps_the_edit(name, value):
    with envloom.make_vec("CartPole-v1", SIZE, workers=0, tuned=False) as envs:
        observations = play(envs, 2)[-1][0]
        setattr(envs.get_attr("unwrapped")[2], name, value)
        snapshot, expected = envs.snapshot(), play(envs, 5, observations)
    with envloom.make_vec("CartPole-v1", SIZE) as envs:
        envs.restore(snapshot)
        assert_same(play(envs, 5, observations), expected)
        assert not envs.batched


@pytest.mark.parametrize("options", [{"pixels": True}, {"render_mode": "rgb_array_list"}])
def test_what_it_cannot_do_exactly_takes_the_plain_path(options):
    assert envloom.describe("Pendulum-v1", **options).batched_path is None
