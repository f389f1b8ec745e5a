"""The metaworld suite against the package, which needs an environment with its own MuJoCo.

`.ci/other-environments` runs this file. ENVLOOM_TEST_EVERY_GAME=1 takes all 50 tasks.
"""

import os
import warnings

import gymnasium
import metaworld
import numpy as np
import pytest
from metaworld.env_dict import MT10_V3, MT50_V3
from metaworld.policies import ENV_POLICY_MAP, SawyerReachV3Policy

import envloom
from envloom.suites._mujoco.gl_context import shared_context
from envloom.suites.metaworld import MT10, MT50
from envloom.testing import check

from support.servers import run_example
from support.upstream import play_rows_beside

# Basketball carries edits of the model across episodes, and its goal is a view of MuJoCo's data.
# Lever-pull's reset needs real physics, even while goals are drawn.
TASKS = MT50 if os.environ.get("ENVLOOM_TEST_EVERY_GAME") else ["basketball-v3", "lever-pull-v3"]


def upstream(task, seed, **keywords):
    return gymnasium.make(
        "Meta-World/MT1", env_name=task, seed=seed, disable_env_checker=True, **keywords
    )


def batch(task, count, workers=0, **options):
    name = f"metaworld/{task}"
    return envloom.make_vec(name, count, workers=workers, autoreset_mode="SameStep", **options)


class Tdmpc2:
    def __init__(self, task, seed):
        kind = metaworld.ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE[f"{task}-goal-observable"]
        self.env = kind(seed=seed)
        self.env._freeze_rand_vec = False

    def reset(self, seed=None):
        if seed is not None:
            np.random.seed(seed)  # noqa: NPY002
        state, _ = self.env.reset()
        self.env.step(np.zeros(4))
        self.steps = 0
        return state.astype(np.float32), {}

    def step(self, action):
        first = self.env.step(action.copy())[1]
        state, second, _, _, info = self.env.step(action.copy())
        self.steps += 1
        return state.astype(np.float32), first + second, False, self.steps == 100, info


def test_the_task_sets_are_the_packages():
    assert (tuple(MT10_V3), tuple(MT50_V3)) == (MT10, MT50)


def test_whole_episodes_in_workers_equal_the_package():
    rows = [upstream("push-v3", seed) for seed in (7, 8)]
    outcomes = play_rows_beside(batch("push", 2, workers=2), rows, seed=7, steps=510)
    assert [outcome["steps"] for outcome in outcomes] == [500, 500]


@pytest.mark.parametrize("task", TASKS)
def test_a_task_equals_the_package_and_its_snapshots_are_exact(task, tmp_path):
    envs = batch(task, 1, max_episode_steps=30)
    envs.reset(seed=9)  # which the next seed must undo
    assert play_rows_beside(envs, [upstream(task, 1, max_episode_steps=30)], seed=1, steps=70)
    actions = np.random.default_rng(0).uniform(-1, 1, (60, 4))
    with envloom.make(f"metaworld/{task}", seed=2) as env, envloom.make(env.plan) as other:
        env.reset()
        for action in actions[:20]:
            env.step(action)
        env.save(tmp_path / "snapshot")
        other.load(tmp_path / "snapshot")
        for at, action in enumerate(actions[20:]):
            np.testing.assert_equal(other.step(action), env.step(action))
            if at == 30:
                np.testing.assert_array_equal(other.reset()[0], env.reset()[0])


@pytest.mark.parametrize("task", TASKS if TASKS is MT50 else ["pick-place-v3", "stick-pull-v3"])
def test_an_expert_sees_what_the_package_shows_it(task):
    """Random play grips nothing."""
    expert, grips = ENV_POLICY_MAP[task](), 0
    with envloom.make(f"metaworld/{task}") as ours, upstream(task, 5) as theirs:
        state, _ = ours.reset(seed=5)
        theirs.reset(seed=5)
        for _ in range(150):
            with warnings.catch_warnings(action="ignore"):  # of its actions past the bounds
                action = np.clip(expert.get_action(state.copy()), -1, 1).astype(np.float32)
            state, reward, _, _, info = ours.step(action)
            expected, expected_reward, _, _, expected_info = theirs.step(action)
            np.testing.assert_equal((state, reward), (expected, expected_reward))
            assert {key: info[key] for key in expected_info} == expected_info
            grips += info["grasp_success"]
    assert grips or TASKS is MT50


@pytest.mark.parametrize("task", TASKS)
def test_tdmpc2(task):
    envs = batch(task, 1, protocol="tdmpc2")
    assert envs.single_observation_space.dtype == np.float32
    (outcome,) = play_rows_beside(envs, [Tdmpc2(task, 4)], seed=4, steps=110)
    assert outcome["steps"] == 100


def test_it_conforms():
    check("metaworld/door-open", steps=20, workers=(0,))


@pytest.mark.parametrize(("success", "rate"), [("any", 1), ("last", 0)])
def test_the_success_rate_of_a_policy_that_reaches_the_goal_and_leaves(success, rate):
    expert, steps = SawyerReachV3Policy(), iter(range(10_000))

    def policy(states):
        with warnings.catch_warnings(action="ignore"):  # of its actions past the bounds
            action = expert.get_action(states[0]) if next(steps) < 90 else [0, -1, 1, 0]
        return np.clip([action], -1, 1)

    options = {"success": success, "time_limit": 130, "workers": 0}
    assert envloom.evaluate(policy, "metaworld/reach", episodes=1, **options).success_rate == rate


def test_mt10_is_evaluated_task_by_task():
    policy = lambda states: np.zeros((len(states), 4))  # noqa: E731
    options = {"goals": "new", "time_limit": 2, "workers": 0}
    result = envloom.evaluate(policy, "metaworld/MT10", episodes=1, **options)
    assert [plan.name for plan in result.plans] == [f"metaworld/{task}" for task in MT10]


def test_the_pages_example():
    run_example("crafter-metaworld.md", 'goals="new"', 'goals="new", time_limit=2')


def test_a_goal_seed_gives_every_seed_the_same_goals():
    with envloom.make("metaworld/reach", goal_seed=3) as env:
        goals = {tuple(env.reset(seed=seed)[0][-3:]) for seed in range(3)}
        assert len(goals) > 1
        assert goals <= {tuple(goal[-3:]) for goal in env.simulator._goals}


@pytest.mark.parametrize("task", TASKS)
def test_ray_cast_pictures_beside_the_state_are_close_to_opengls(task):
    name, views = f"metaworld/{task}", ["corner2", "behindGripper"]
    options = {"goals": "new", "seed": 0, "size": 64, "cameras": views}
    options["observe"] = ["state", "pixels", "depth", "segmentation"]
    seen = []
    for chosen in ({**options, "renderer": "raycast"}, options, {"goals": "new", "seed": 0}):
        with envloom.make(name, **chosen) as env:
            env.reset()
            seen.append(env.step(np.ones(4))[0])
            assert env.observation_space.contains(seen[-1])
    ours, theirs, state = seen
    np.testing.assert_array_equal(ours["state"], state)
    for view in views:
        assert np.abs(ours[f"pixels_{view}"].astype(int) - theirs[f"pixels_{view}"]).mean() < 3
        assert np.isclose(ours[f"depth_{view}"], theirs[f"depth_{view}"], 1e-3).mean() > 0.97
        assert (ours[f"segmentation_{view}"] == theirs[f"segmentation_{view}"]).mean() > 0.99


def test_a_dict_of_pictures_conforms():
    options = {"observe": "state,pixels", "size": 16, "renderer": "raycast", "goals": "new"}
    check("metaworld/reach", protocol="tdmpc2", steps=6, workers=(0,), **options)


def test_a_frame_is_the_packages_turned_upright(monkeypatch):
    with envloom.make("metaworld/reach", pixels=True, size=48, goals="new", seed=0) as env:
        env.reset()
        ours = env.step(np.ones(4))[0]
    monkeypatch.setenv("MUJOCO_GL", shared_context().backend)
    view = {"render_mode": "rgb_array", "camera_name": "corner2", "width": 48, "height": 48}
    with metaworld.ALL_V3_ENVIRONMENTS["reach-v3"](**view) as theirs:
        theirs._set_task_called, theirs._freeze_rand_vec = True, False
        np.random.seed(0)  # noqa: NPY002
        theirs.reset()
        theirs.step(np.ones(4))
        np.testing.assert_array_equal(ours, np.rot90(theirs.render(), 2))
