"""envloom against whichever Gymnasium, NumPy and MuJoCo are installed, the oldest among them."""

import importlib.util

import gymnasium
import numpy as np
import pytest

import envloom

pytestmark = pytest.mark.quick

CLASSIC = ["CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCarContinuous-v0", "FrozenLake-v1"]
MUJOCO = ["Hopper-v5", "HalfCheetah-v5", "Ant-v5", "Humanoid-v5", "Reacher-v5"]


@pytest.fixture(params=[*CLASSIC, *MUJOCO])
def name(request):
    if request.param in MUJOCO and importlib.util.find_spec("mujoco") is None:
        pytest.skip("this environment has only the base dependencies")
    return request.param


def test_a_vector_plays_and_resumes_as_gymnasiums_plays(name):
    theirs = gymnasium.vector.SyncVectorEnv(
        [lambda: gymnasium.make(name, max_episode_steps=20)] * 2
    )
    theirs.action_space.seed(0)
    actions = [theirs.action_space.sample() for _ in range(50)]
    first, _ = theirs.reset(seed=1)
    expected = [theirs.step(action)[:4] for action in actions]
    with envloom.make_vec(name, 2, workers=0, max_episode_steps=20) as ours:
        # Batched MuJoCo tasks sum in another order.
        tolerance = 1e-9 if name in MUJOCO and ours.batched else 0

        def assert_plays(steps):
            for action, step in zip(actions[steps], expected[steps], strict=True):
                for got, wanted in zip(ours.step(action), step, strict=False):
                    np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)

        np.testing.assert_allclose(ours.reset(seed=1)[0], first, rtol=tolerance, atol=tolerance)
        assert_plays(slice(10))
        snapshot = ours.snapshot()
        assert_plays(slice(10, None))
        ours.restore(snapshot)
        assert_plays(slice(10, None))
