"""dm_control's own environments under each original's preprocessing, written out plainly."""

import contextlib

import numpy as np

import envloom
from envloom.suites._mujoco.loading import compiling, import_control_suite

from support.replays import assert_same, play


@contextlib.contextmanager
def upstream(name, seed):
    with compiling():
        env = import_control_suite().load(*name.split("-"), task_kwargs={"random": seed})
    try:
        yield env
    finally:
        env.physics.free()


def scaled(protocol, action, spec):
    low, high = spec.minimum.astype(np.float32), spec.maximum.astype(np.float32)
    if high.max() >= 1e10:  # how MuJoCo writes "no bound"
        return action
    if protocol == "dreamerv3":
        unit = np.clip(action, -1, 1).astype(np.float32)
        return (unit + 1) / 2 * (spec.maximum - spec.minimum) + spec.minimum
    if protocol == "dreamer":
        return (action + 1) / 2 * (high - low) + low
    if protocol == "drqv2":
        return (low + (high - low) / 2 * (action + 1)).astype(np.float32)
    return ((action.astype(np.float64) + 1) / 2 * (high - low) + low).astype(np.float32)


def flat(time_step):
    return np.concatenate([np.ravel(part) for part in time_step.observation.values()])


def assert_plays_like_upstream(name, episodes, steps):
    """In an environment that has played before. Episodes of 1,000 steps check the ending too."""
    actions = np.random.default_rng(0)
    with envloom.make(f"dmc/{name}") as ours, upstream(name, 3) as theirs:
        ours.reset(seed=99)
        play(ours, 3)
        spec = theirs.action_spec()
        for episode in range(episodes):
            assert_same(ours.reset(seed=None if episode else 3)[0], flat(theirs.reset()), name)
            for step in range(1, steps + 1):
                action = actions.uniform(-1, 1, spec.shape).astype(np.float32)
                observation, reward, terminated, truncated, _ = ours.step(action)
                expected = theirs.step(scaled("dmc2gym", action, spec))
                assert_same(observation, flat(expected), name)
                assert_same(ours.unwrapped.physics.get_state(), theirs.physics.get_state(), name)
                is_last = step == 1000 if name.startswith("lqr") else expected.last()
                assert (reward, terminated, truncated) == (expected.reward, False, is_last), name


def assert_resumes(config, path, before, after, **options):
    """From a file, in an environment that has never begun and in one that has played on."""
    with envloom.make(config, **options) as env, envloom.make(config, **options) as new:
        shown = env.reset(seed=4)[0]
        shown = play(env, before)[-1][0] if before else shown
        env.save(path)
        expected = play(env, after, seed=1)
        for one in (new, env):
            assert_same(one.load(path), shown, config)
            assert_same(play(one, after, seed=1), expected, config)
