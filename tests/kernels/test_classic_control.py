"""Single steps from states all over their range, where clipping changes NumPy's precision."""

import gymnasium
import numpy as np
import pytest
from envloom.suites.gym.classic_tasks import CLASSIC_TASKS

from envloom.kernels import classic_control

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
    task, env, rng = CLASSIC_TASKS[name], gymnasium.make(name).unwrapped, np.random.default_rng(0)
    starts = rng.uniform(*bounds, (count, task.variables)).astype(state_type)
    if action_type is int:
        actions = rng.integers(env.action_space.n, size=count)
    else:
        actions = (rng.uniform(-1.3, 1.3, (count, 1)) * env.action_space.high).astype(action_type)
    expected = []
    for start, action in zip(starts, actions, strict=True):
        env.state, env.steps_beyond_terminated = start.copy(), None
        expected.append((*env.step(action)[:3], env.state))

    last = classic_control.STEPPED if state_type is SINGLE else classic_control.RESET
    states = np.column_stack([starts, np.zeros(count), np.full(count, last)])
    seen = np.zeros((count, *env.observation_space.shape), SINGLE)
    rewards, ended = np.zeros(count), np.zeros(count, bool)
    constants = tuple(map(float, task.constants(env)))
    kernel = getattr(classic_control, task.kernel)
    kernel(constants, np.arange(count), actions, states, seen, rewards, ended)
    results = seen, rewards, ended, states[:, : task.variables]
    for ours, theirs in zip(results, zip(*expected, strict=True), strict=True):
        np.testing.assert_array_equal(ours, np.array(theirs))
