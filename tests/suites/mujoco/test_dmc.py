import numpy as np
import pytest

import envloom
from envloom.suites._mujoco.loading import import_control_suite
from envloom.suites.dmc import SUITE
from envloom.testing import check

from support.reference_control import (
    assert_plays_like_upstream,
    assert_resumes,
    flat,
    scaled,
    upstream,
)
from support.replays import assert_same, play

EDIT_THEIR_MODELS = """finger-turn_hard fish-swim lqr-lqr_6_2 manipulator-insert_peg point_mass-hard
quadruped-escape reacher-hard stacker-stack_2 swimmer-swimmer6""".split()  # noqa: SIM905
# The batched path's tests cover its domains, and benchmarks/control_sweep.py every task.
SAMPLE = [*EDIT_THEIR_MODELS, "cheetah-run", "hopper-hop", "humanoid_CMU-stand"]


@pytest.fixture(autouse=True)
def _installed(missing):
    if problem := SUITE.problem():
        missing(problem)


def whole_episode(env):
    env.reset(seed=0)
    steps = [env.step([0.25])]
    while not any(steps[-1][2:4]):
        steps.append(env.step([0.25]))
    return steps


def test_the_tasks_are_those_of_dm_control():
    assert list(SUITE.tasks()) == list(map("-".join, import_control_suite().ALL_TASKS))


@pytest.mark.parametrize(
    ("spelling", "task"),
    [
        ("dmc/cup_catch", "ball_in_cup-catch"),
        ("dmc_cup_catch", "ball_in_cup-catch"),
        ("dmc/ball_in_cup_catch", "ball_in_cup-catch"),
        ("dmc/point_mass_easy", "point_mass-easy"),
        ("dmc/pointmass-easy", "point_mass-easy"),
        ("dmc_humanoid_CMU_run", "humanoid_CMU-run"),
        ("dmc/humanoid_cmu-run", "humanoid_CMU-run"),
        ("DMC/Walker/Walk ", "walker-walk"),
        ("dmc/lqr_2_1", "lqr-lqr_2_1"),
    ],
)
def test_spellings(spelling, task):
    assert envloom.describe(spelling).task == task


@pytest.mark.parametrize("name", SAMPLE)
def test_states_and_rewards_are_dm_controls(name):
    assert_plays_like_upstream(name, episodes=2, steps=30)


@pytest.mark.parametrize("name", EDIT_THEIR_MODELS)
def test_a_snapshot_resumes_into_the_next_episode(name, tmp_path):
    assert_resumes(f"dmc/{name}", tmp_path / "saved", 25, 20, max_episode_steps=35)


def test_a_snapshot_keeps_the_users_own_edit_of_the_model():
    with envloom.make("dmc/pendulum-swingup") as env, envloom.make("dmc/pendulum-swingup") as new:
        env.reset(seed=0)
        env.unwrapped.physics.model.dof_damping[:] = 2.0
        play(env, 1)
        new.restore(env.snapshot())
        assert_same(play(new, 5), play(env, 5))


def test_a_snapshot_with_another_layout_is_refused_and_changes_nothing():
    with envloom.make("dmc/reacher-easy") as env:
        env.reset(seed=0)
        foreign = env.snapshot()
        foreign.state["simulator"]["physics"]["data"][0] += 1
        env.reset(seed=1)
        now = env.snapshot()
        with pytest.raises(envloom.SnapshotError, match="another version of MuJoCo"):
            env.restore(foreign)
        played = play(env, 3)
        env.restore(now)
        assert_same(play(env, 3), played)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("protocol", "repeat"), [("dmc2gym", 1), ("efficientzero", 2), ("drqv2", 2), ("dreamer", 2)]
)
def test_protocols_scale_and_repeat_as_their_originals(protocol, repeat, dtype):
    """Quadruped's bounds are not [-1, 1], so the rounding shows."""
    options = {"protocol": protocol, "pixels": False, "frame_stack": 1}
    with (
        envloom.make("dmc/quadruped-walk", **options) as ours,
        upstream("quadruped-walk", 1) as env,
    ):
        ours.reset(seed=1)
        env.reset()
        for action in np.random.default_rng(0).uniform(-1, 1, (5, 12)).astype(dtype):
            observation, reward, *_ = ours.step(action)
            steps = [env.step(scaled(protocol, action, env.action_spec())) for _ in range(repeat)]
            parts = {key: np.asarray(part) for key, part in steps[-1].observation.items()}
            assert_same(observation, parts if protocol == "dreamer" else flat(steps[-1]))
            assert reward == sum(step.reward for step in steps)
            assert ours.observation_space.contains(observation)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["quadruped-walk", "walker-walk"])
def test_dreamerv3_clips_and_rounds_as_its_original(name, dtype):
    with (
        envloom.make(f"dmc/{name}", protocol="dreamerv3", pixels=False) as ours,
        upstream(name, 1) as env,
    ):
        assert not ours.plan.modified
        ours.reset(seed=1)
        env.reset()
        spec = env.action_spec()
        for action in np.random.default_rng(0).uniform(-1.5, 1.5, (5, *spec.shape)).astype(dtype):
            observation, reward, *_ = ours.step(action)
            step = env.step(scaled("dreamerv3", action, spec))
            parts = {key: np.asarray(part, np.float32) for key, part in step.observation.items()}
            assert_same(observation, parts)
            assert_same(ours.unwrapped.physics.get_state(), env.physics.get_state())
            assert reward == step.reward
            assert ours.observation_space.contains(observation)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dreamerv3_is_the_same_on_the_batched_path(dtype):
    actions = np.random.default_rng(0).uniform(-1.5, 1.5, (5, 2, 12)).astype(dtype)

    def run(tuned):
        options = {"protocol": "dreamerv3", "pixels": False, "tuned": tuned}
        with envloom.make_vec("dmc/quadruped-walk", 2, workers=0, **options) as envs:
            return [envs.reset(seed=0)[0], *(envs.step(action)[:4] for action in actions)]

    assert_same(run(True), run(False))


def test_dmc2gym_clips_an_action_that_is_out_of_bounds():
    with envloom.make("dmc/cartpole-balance") as env:
        results = []
        for force in (1.0, 1e300):
            env.reset(seed=0)
            results.append(env.step([force]))
        assert_same(*results)


def test_swingup_is_truncated_at_step_1000():
    assert_plays_like_upstream("cartpole-swingup", episodes=1, steps=1000)


def test_frame_skip_halves_the_steps_and_sums_the_rewards():
    with envloom.make("dmc/cartpole-balance") as env:
        singles = [step[1] for step in whole_episode(env)]
    with envloom.make("dmc/cartpole-balance", frame_skip=2) as env:
        steps = whole_episode(env)
    assert [step[1] for step in steps] == np.add(singles[::2], singles[1::2]).tolist()
    outcome = steps[-1][4]["outcome"]
    assert (outcome["steps"], outcome["frames"], outcome["score"]) == (500, 1000, sum(singles))


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"frame_skip": 3}, 334),
        ({"protocol": "dreamer", "pixels": False, "max_episode_steps": 510}, 510),
        ({"time_limit": 9, "frame_skip": 2}, 5),
    ],
)
def test_limits(options, steps):
    with envloom.make("dmc/pendulum-swingup", **options) as env:
        played = whole_episode(env)
    assert (len(played), *played[-1][2:4]) == (steps, False, True)


def test_lqr_terminates_at_rest():
    with envloom.make("dmc/lqr_2_1") as env:
        env.reset(seed=0)
        with env.unwrapped.physics.reset_context():
            pass
        assert env.step([0.0])[2:4] == (True, False)


def test_seeds_past_32_bits_are_distinct():
    with envloom.make("dmc/reacher-easy") as env:
        starts = [env.reset(seed=seed)[0].tobytes() for seed in (0, 2**32, 2**33, 2**70, 2**32)]
    assert len(set(starts)) == 4
    assert starts[1] == starts[4]


@pytest.mark.parametrize(
    ("protocol", "pixels"), [("dmc2gym", True), ("efficientzero", False), ("dreamer", False)]
)
def test_choosing_a_published_observation_is_no_modification(protocol, pixels, tmp_path):
    plan = envloom.describe("dmc/quadruped-run", protocol=protocol, pixels=pixels, camera=2)
    plan.save(tmp_path / "plan.json")
    loaded = envloom.describe(tmp_path / "plan.json")
    assert (plan.modified, loaded.modified, loaded.hash) == (False, False, plan.hash)


@pytest.mark.parametrize("name", ["dmc/walker-walk", "Hopper-v5"])
def test_the_renderer_is_part_of_the_hash(name):
    plans = [envloom.describe(name, pixels=True, renderer=one) for one in (None, "gl", "raycast")]
    assert plans[0].hash == plans[1].hash != plans[2].hash


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("walker-wlak", {}, "Did you mean 'walker-walk'"),
        ("walker-walk", {"size": 64}, "needs an image"),
        ("walker-walk", {"camera": 2}, r"Accepted: -1 \(free\), 0 \(side\), 1 \(back\)"),
        ("walker-walk", {"camera": "sid"}, "Did you mean 'side'"),
        ("walker-walk", {"camera": True}, "camera=True"),
        ("walker-walk", {"renderer": "egl"}, "Accepted: gl, raycast"),
        ("walker-walk", {"render_mode": "human"}, "Unknown render_mode"),
        ("walker-walk", {"time_limit": 5, "max_episode_steps": 5}, "exclude each other"),
        ("walker-walk", {"noop_max": 3}, "cannot honour noop_max"),
    ],
)
def test_refusal(name, options, message):
    with pytest.raises(envloom.ConfigError, match=message):
        envloom.make(f"dmc/{name}", **options)


def test_conformance():
    check("dmc/fish-swim", protocol="dreamer", pixels=False, time_limit=18, steps=24, workers=(0,))
