"""`make` and wrappers keep Gymnasium's own environment, and compile only its step."""

import copy
import pickle
import sys

import gymnasium
import numpy as np
import pytest

import envloom
from envloom.errors import WorkerError
from envloom.suites._mujoco.loading import compiling, import_mujoco
from envloom.suites.gym.mujoco import MUJOCO_TASKS

from support.replays import assert_same

pytestmark = pytest.mark.filterwarnings("ignore:.*is out of date")
mujoco = import_mujoco()


def upstream(task, **keywords):
    envloom.describe(task)  # registers Fetch
    with compiling():
        return gymnasium.make(task, **keywords)


def play(env, steps, dtype=np.float32, seed=3):
    rng, results = np.random.default_rng(0), [] if seed is None else [env.reset(seed=seed)]
    for _ in range(steps):
        action = rng.uniform(-1.1, 1.1, env.action_space.shape).astype(dtype)
        observation, reward, terminated, truncated, info = env.step(action)
        info = {key: value for key, value in info.items() if key not in ("outcome", "raw_reward")}
        forces = env.unwrapped.data.cfrc_ext.copy()
        results.append((observation, float(reward), bool(terminated), truncated, info, forces))
        if terminated or truncated:
            results.append(env.reset())
    return results


def steps_in_python(env, run):
    """How often the environment's own `step` is called."""
    code, calls = type(env.unwrapped).step.__code__, []
    sys.setprofile(lambda frame, event, _: calls.append(event == "call" and frame.f_code is code))
    try:
        return run(), sum(calls)
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize("task", [task for task in MUJOCO_TASKS if "Dense" not in task])
def test_make_equals_gymnasium(task):
    with envloom.make(task, time_limit=12) as env, upstream(task, max_episode_steps=12) as theirs:
        assert type(env.unwrapped) is type(theirs.unwrapped)
        for dtype in (np.float32, np.float64):
            ours, count = steps_in_python(env, lambda dtype=dtype: play(env, 15, dtype))
            assert_same(ours, play(theirs, 15, dtype))
            assert count == 1


def test_tuned_false_leaves_every_step_to_gymnasium():
    with envloom.make("Hopper-v5", tuned=False) as env:
        assert steps_in_python(env, lambda: play(env, 5))[1] == 5


def replace_physics(env):
    env.model = copy.copy(env.model)
    env.model.opt.gravity[2] = -3
    env.data = copy.copy(env.data)


def subclass(env):
    env.__class__ = type("Frail", (type(env),), {"is_healthy": False})


@pytest.mark.parametrize(
    ("edit", "stays_compiled"),
    [
        (lambda env: env.model.body_mass.fill(2), True),
        (lambda env: setattr(env.model.opt, "timestep", 0.001), True),
        (lambda env: env.set_state(env.init_qpos + 0.01, env.init_qvel), True),
        (lambda env: setattr(env, "init_qpos", env.init_qpos + 0.02), True),
        (lambda env: setattr(env, "np_random", np.random.default_rng(8)), True),
        (lambda env: setattr(env, "note", 1), True),
        (lambda env: setattr(env, "_ctrl_cost_weight", 3.0), False),
        (lambda env: setattr(env, "frame_skip", 2), False),
        (lambda env: setattr(env, "_healthy_z_range", np.array([1.24, 2])), False),
        (lambda env: setattr(env, "control_cost", lambda action: 7.0), False),
        (replace_physics, False),
        (subclass, False),
    ],
)
def test_an_edit_takes_effect(edit, stays_compiled):
    def results(env):
        play(env, 3)
        edit(env.unwrapped)
        return steps_in_python(env, lambda: play(env, 40, seed=None))

    with envloom.make("Hopper-v5") as env:
        ours, count = results(env)
    assert_same(ours, results(upstream("Hopper-v5"))[0])
    assert count == (0 if stays_compiled else 40)


@pytest.mark.parametrize("is_early", [True, False])
def test_a_patched_class_takes_effect_where_it_first_differs_late(is_early, monkeypatch):
    def patch():
        young = property(lambda env: env.data.time < 0.05)
        monkeypatch.setattr(type(upstream("Hopper-v5").unwrapped), "is_healthy", young)

    if is_early:
        patch()
    with envloom.make("Hopper-v5") as env:
        play(env, 2)
        patch()
        assert_same(play(env, 10), play(upstream("Hopper-v5"), 10))


def test_snapshots_and_copies():
    with envloom.make("FetchPush-v4") as env:
        play(env, 3)
        snapshot, twins = env.snapshot(), [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
        expected = play(env, 4, seed=None)
        env.reset()
        env.restore(snapshot)
        assert_same(steps_in_python(env, lambda: play(env, 4, seed=None)), (expected, 0))
        for twin in twins:
            assert_same(play(twin, 4, seed=None), expected)


class Heavier(gymnasium.Wrapper):
    def reset(self, **arguments):
        self.unwrapped.model.body_mass[1:] *= 1.1
        return super().reset(**arguments)

    def step(self, action):
        *result, info = super().step(action)
        return *result, {**info, "height": self.unwrapped.data.xpos[1, 2]}


def test_a_wrapper_has_its_own_environments_model_and_data():
    def results(tuned):
        with envloom.make_vec("Hopper-v5", 2, workers=0, wrappers=[Heavier], tuned=tuned) as envs:
            envs.reset(seed=0)
            first = gymnasium.Wrapper(envs.get_attr("unwrapped")[0])
            actions = np.ones(envs.action_space.shape, np.float32)
            return steps_in_python(first, lambda: [envs.step(actions) for _ in range(60)])

    ours, count = results(True)
    assert_same(ours, results(False)[0])
    assert count == 2


def test_a_fatal_error_of_mujoco_is_raised_by_one_environment():
    with envloom.make("Hopper-v5") as env:
        expected = play(env, 3)
        env.unwrapped.model.opt.integrator, usual = 77, env.unwrapped.model.opt.integrator
        with pytest.raises(mujoco.FatalError, match="invalid integrator"):
            play(env, 1, seed=None)
        env.unwrapped.model.opt.integrator = usual
        assert_same(play(env, 3), expected)


def test_a_fatal_error_of_mujoco_is_raised_from_a_vectors_threads():
    def refuse(model, data):
        raise RuntimeError

    with envloom.make_vec("Hopper-v5", 16, workers=0) as envs:
        actions = np.zeros(envs.action_space.shape, np.float32)
        expected = envs.reset(seed=0), envs.step(actions)
        mujoco.set_mjcb_control(refuse)
        try:
            with pytest.raises(WorkerError, match="env 0"):
                envs.step(actions)
        finally:
            mujoco.set_mjcb_control(None)
        assert_same((envs.reset(seed=0), envs.step(actions)), expected)
        assert envs.batched
