"""Single steps from states all over their range, where clipping changes NumPy's precision."""

import gymnasium
import numpy as np
import pytest

import envloom
from envloom.suites.gym import classic

SINGLE, DOUBLE = np.float32, np.float64
CAR = ([-1.2, -0.07], [0.6, 0.07])


@pytest.mark.parametrize(
    ("name", "bounds", "state_type", "action_type", "count"),
    [
        ("CartPole-v1", ([-2.5, -3, -3, -3], [2.5, 3, 3, 3]), DOUBLE, int, 3000),
        ("Acrobot-v1", ([-3, -3, -12, -28], [3, 3, 12, 28]), DOUBLE, int, 2000),
        ("Pendulum-v1", ([-30, -8], [30, 8]), DOUBLE, SINGLE, 5000),
        ("Pendulum-v1", ([-30, -8], [30, 8]), DOUBLE, DOUBLE, 5000),
        ("MountainCar-v0", CAR, DOUBLE, int, 3000),
        *(
            ("MountainCarContinuous-v0", CAR, state_type, action_type, 5000)
            for state_type in (SINGLE, DOUBLE)
            for action_type in (SINGLE, DOUBLE)
        ),
    ],
)
def test_a_step_equals_gymnasiums(name, bounds, state_type, action_type, count):
    env, rng = gymnasium.make(name).unwrapped, np.random.default_rng(0)
    starts = rng.uniform(*bounds, (count, len(bounds[0]))).astype(state_type)
    if action_type is int:
        actions = rng.integers(env.action_space.n, size=count)
    else:
        actions = (rng.uniform(-1.3, 1.3, (count, 1)) * env.action_space.high).astype(action_type)
    expected = []
    for start, action in zip(starts, actions, strict=True):
        env.state, env.steps_beyond_terminated = start.copy(), None
        expected.append((*env.step(action)[:3], env.state))

    with envloom.make_vec(name, count, max_episode_steps=-1) as envs:
        envs.reset(seed=0)
        rows = [one.dynamics for one in envs._engine._handles[0].transport.shard._simulators]
        for row, start in zip(rows, starts, strict=True):
            row.state[:], row.last = (
                start,
                classic.STEPPED if state_type is SINGLE else classic.RESET,
            )
        results = *envs.step(actions)[:3], [row.state for row in rows]
    for ours, theirs in zip(results, zip(*expected, strict=True), strict=True):
        np.testing.assert_array_equal(ours, np.array(theirs))
