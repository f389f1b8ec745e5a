import functools

import numpy as np
import pytest
from gymnasium import spaces

import envloom
from envloom import ActionError

from support.counter import Counter
from support.engine_envs import SPACES, Wanderer

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module", params=[0, 2], ids=["inline", "workers"])
def counters(request):
    with envloom.make_vec(lambda: Counter(1000), 3, workers=request.param) as envs:
        yield envs


@pytest.mark.parametrize("steps", [0, 99])
@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([0, 0, 2], "env 2 is 2"),
        ([0, -1, 0], "env 1 is -1"),
        ([0, 0, 10**9], "env 2 is 1000000000"),
        ([0, 0, 10**30], "env 2 is 1000000000"),
        ([0, 0, 1.7], "env 2 is 1.7"),
        ([0, 0, 0.5], "env 2 is 0.5"),
        ([0, np.nan, 0], "env 1 is nan"),
        ([0, None, 0], "env 1 is None"),
        ([0, "up", 0], "env 1 is 'up'"),
        ([0, [0, 1], 0], "not an array"),
        ([0, 0], r"shape \(2,\).*need \(3,\)"),
        ([0, 0, 0, 0], r"shape \(4,\)"),
        ([[0], [0], [0]], r"shape \(3, 1\)"),
        (0, r"shape \(\)"),
    ],
)
def test_a_bad_batch_moves_no_environment(counters, actions, message, steps):
    counters.reset()
    for _ in range(steps):
        counters.step([0, 0, 0])
    with pytest.raises(ActionError, match=message):
        counters.step(actions)
    assert counters.step([0, 0, 0])[0].tolist() == [[steps + 1]] * 3


def wanderers(space):
    return envloom.make_vec(functools.partial(Wanderer, space), 2, workers=0)


@pytest.mark.parametrize(
    "actions", [[1, 0], (1, 0), np.uint8([1, 0]), [1.0, 0.0], [True, False], np.array([1, 0], "O")]
)
def test_any_spelling_of_a_discrete_action_means_the_same(actions):
    with wanderers(spaces.Discrete(2)) as envs:
        envs.reset(seed=0)
        expected = envs.step(np.array([1, 0]))[1]
        envs.reset(seed=0)
        assert envs.step(actions)[1].tolist() == expected.tolist()


@pytest.mark.parametrize("actions", [np.float64([[0.1], [0.2]]), np.float32([[-7], [1e9]])])
def test_continuous_actions_arrive_unrounded_and_unclipped(actions):
    space = spaces.Box(-1, 1, (1,), np.float32)
    singles = [Wanderer(space), Wanderer(space)]
    for seed, env in enumerate(singles):
        env.reset(seed=seed)
    with wanderers(space) as envs:
        envs.reset(seed=0)
        rewards = envs.step(actions)[1].tolist()
    assert rewards == [env.step(action)[1] for env, action in zip(singles, actions, strict=True)]


@pytest.mark.parametrize(
    ("space", "actions", "message"),
    [
        (spaces.Box(-1, 1, (1,)), [[0], [np.inf]], r"env 1 is \[inf\]"),
        (spaces.Box(-1, 1, (1,)), [[np.nan], [0]], r"env 0 is \[nan\]"),
        (spaces.Box(0, 9, (1,), np.uint8), [[0], [256]], r"env 1 is \[256\]"),
        (spaces.MultiDiscrete([2, 5]), [[1, 4], [4, 1]], r"env 1 is \[4, 1\]"),
        (spaces.MultiBinary(2), [[0, 2], [0, 1]], r"env 0 is \[0, 2\]"),
        (SPACES["discrete"], [-2, 3], "env 1 is 3"),
        (SPACES["dict"], {"image": 0}, "not a dict with the keys"),
        (SPACES["tuple"], ([0, 0],), "not a tuple"),
        (SPACES["tuple"], np.array(0), "not a tuple"),
    ],
)
def test_each_kind_of_space_is_checked(space, actions, message):
    with wanderers(space) as envs:
        envs.reset()
        with pytest.raises(ActionError, match=message):
            envs.step(actions)
