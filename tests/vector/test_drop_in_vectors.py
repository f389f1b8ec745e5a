"""Whatever `SyncVectorEnv` runs, `make_vec` runs the same. What it would bend is an error."""

import contextlib
import copy
import fractions
import functools
import importlib.util
import sys
import zlib

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import envloom
from envloom import ActionError, ConfigError
from envloom.vector.infos import finished_games

from support.engine_envs import MODES, Obedient, Wanderer, assert_same, reset_ended

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import tests

SIZE = 3
LEAVES = [
    spaces.Box(-1, 1, (2, 1)),
    spaces.Box(-1, 1, (), np.float64),
    spaces.Box(-5, 5, (2,), np.int16),
    spaces.Box(0, 1, (2,), bool),
    spaces.Discrete(4),
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([2, 5]),
    spaces.MultiBinary(2),
    spaces.Text(5),
    spaces.Sequence(spaces.Discrete(3)),
    spaces.Sequence(spaces.Box(0, 1, (2,)), stack=True),
    spaces.Graph(spaces.Box(0, 1, (2,)), spaces.Discrete(2)),
    spaces.OneOf([spaces.Discrete(2), spaces.Box(0, 1, (1,))]),
]
any_space = st.recursive(
    st.sampled_from(LEAVES),
    lambda parts: (
        st.lists(parts, min_size=1, max_size=2).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("abc"), parts, min_size=1, max_size=2).map(spaces.Dict)
    ),
    max_leaves=3,
)
INFOS = {
    "whole": int,
    "single": np.float32,
    "small": lambda n: np.uint8(n % 256),
    "yes": lambda n: n % 2 == 0,
    "text": str,
    "nothing": lambda n: None,
    "listed": lambda n: [n, "x"],
    "grid": lambda n: np.full((2, 2), n),
    "large": lambda n: np.full(100, n / 3),
    "nested": lambda n: {"deep": {"x": n / 2}, "empty": {}},
    7: int,
    ("a", 1): float,
    "outcome": lambda n: "crashed",
    "raw_reward": lambda n: -n,
}
REWARDS = [int, float, bool, np.float32, np.int8, np.array, fractions.Fraction]


class Odd(gymnasium.Env):
    """All that it gives depends on its seed and on every action so far."""

    def __init__(self, observation_space, action_space, keys, reward_type):
        self.observation_space = copy.deepcopy(observation_space)
        self.action_space = copy.deepcopy(action_space)
        self.keys, self.reward_type = keys, reward_type

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._draw(int(self.np_random.integers(2**31)))

    def step(self, action):
        observation, info = self._draw(zlib.crc32(repr(action).encode(), self.trail))
        n = self.trail
        return observation, self.reward_type(n % 3), np.bool_(n % 5 == 0), n % 7 == 0, info

    def _draw(self, trail):
        self.trail = trail
        self.observation_space.seed(trail)
        present = [key for at, key in enumerate(self.keys) if not at or trail >> at & 1]
        return self.observation_space.sample(), {key: INFOS[key](trail % 999) for key in present}


def without_ours(info, theirs):
    """An info less what envloom adds, which must not have displaced anything."""
    ours = {"raw_reward", "outcome", "envloom_raw_reward", "envloom_outcome"}
    return {
        key: without_ours(value, theirs[key]) if key == "final_info" else value
        for key, value in info.items()
        if key in theirs or str(key).removeprefix("_") not in ours
    }


def assert_equal_to_gymnasium(factory, mode, workers, steps, seed=0):
    oracle = SyncVectorEnv([factory] * SIZE, autoreset_mode=AutoresetMode(mode))
    with (
        contextlib.closing(oracle),
        envloom.make_vec(factory, SIZE, workers=workers, autoreset_mode=mode) as envs,
    ):

        def agree(act):
            theirs, ours = act(oracle), act(envs)
            if theirs is not None:
                assert_same((*ours[:-1], without_ours(ours[-1], theirs[-1])), theirs)
            return ours

        oracle.action_space.seed(seed)
        agree(lambda either: either.reset(seed=seed))
        for _ in range(steps):
            actions = oracle.action_space.sample()
            result = agree(lambda either, actions=actions: either.step(actions))
            assert len(list(finished_games(result[4]))) == np.count_nonzero(result[2] | result[3])
            agree(functools.partial(reset_ended, result=result))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("workers", "examples"), [(0, 30), (2, 1)])
def test_random_environments(mode, workers, examples):
    keys = st.lists(st.sampled_from(list(INFOS)), unique=True, max_size=5)

    @settings(max_examples=examples, phases=[Phase.generate])  # shrinking starts many workers
    @given(any_space, any_space, keys, st.sampled_from(REWARDS), st.integers(0, 999))
    def compare(observations, actions, keys, reward_type, seed):
        factory = functools.partial(Odd, observations, actions, keys, reward_type)
        assert_equal_to_gymnasium(factory, mode, workers, 15, seed)

    compare()


@pytest.mark.parametrize(
    ("mode", "space", "keys"),
    [
        ("NextStep", LEAVES[0], ["whole", "single", "small", "yes", "grid", "nested", 7]),
        ("SameStep", LEAVES[4], ["grid", "nested", "raw_reward", "large"]),
        ("SameStep", spaces.Tuple(LEAVES), list(INFOS)),
    ],
    ids=["numbers", "final numbers", "everything"],
)
def test_every_space_and_info_crosses_to_workers(mode, space, keys):
    assert_equal_to_gymnasium(functools.partial(Odd, space, space, keys, float), mode, 2, 60)


def minatar():
    from minatar.gym import BaseEnv

    return BaseEnv("breakout")


def popgym():
    from popgym.envs import RepeatPreviousEasy

    return RepeatPreviousEasy()


def highway():
    from highway_env.envs import HighwayEnvFast

    class Seeded(HighwayEnvFast):
        """A reset's info holds a draw from a new, unseeded action space."""

        def define_spaces(self):
            super().define_spaces()
            self.action_space.seed(0)

    return Seeded({"duration": 3, "vehicles_count": 2})


PACKAGES = {
    "minigrid": lambda: gymnasium.make("minigrid:MiniGrid-Empty-Random-5x5-v0", max_steps=9),
    "minatar": minatar,
    "highway_env": highway,
    "popgym": popgym,
    "shimmy": lambda: gymnasium.make("shimmy:dm_control/cartpole-swingup-v0", max_episode_steps=7),
}


@pytest.mark.parametrize("package", PACKAGES)
def test_other_packages_environments(package, missing):
    if importlib.util.find_spec(package) is None:
        missing(f"install {package}")
    steps = 8 if package == "highway_env" else 60
    for mode, workers in zip(MODES, (0, 1, 0), strict=True):
        assert_equal_to_gymnasium(PACKAGES[package], mode, workers, steps)


class Scripted(gymnasium.Env):
    """Gives `late` as its observation at the second step, if its action is 1."""

    action_space = spaces.Discrete(2)

    def __init__(self, space, late):
        self.observation_space, self.late = space, late

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.late if action else self.observation_space.sample(), 0.0, False, False, {}


BYTES = spaces.Box(0, 255, (2,), np.uint8)
NESTED = spaces.Dict(a=spaces.Tuple([spaces.Discrete(2), BYTES]))
WITH_TEXT = spaces.Dict(mission=spaces.Text(4), image=BYTES)


@pytest.mark.parametrize(
    ("space", "late", "words"),
    [
        (
            spaces.Box(-1, 1, (3,)),
            np.zeros(1, np.float32),
            r"observation is float32 with shape \(1,",
        ),
        (spaces.Box(-1, 1, (3,)), 0.5, r"shape \(\)"),
        (spaces.Box(-1, 1, (1,)), None, "observation is None"),
        (spaces.Box(-1, 1, (1,)), ["1"], r"observation is \['1'\]"),
        (spaces.Box(-1, 1, (1,)), np.array([1e60]), "float32 cannot hold"),
        (BYTES, np.array([300, -1]), r"\[300, -1\], which uint8 cannot hold"),
        (BYTES, np.array([np.nan, 0]), "cannot hold"),
        (spaces.Discrete(3), 0.7, "0.7, which int64 cannot hold"),
        (NESTED, {"a": (0, [1, 2, 3])}, r"observation\['a'\]\[1\] is int64 with shape \(3,\)"),
        (NESTED, {"a": (0,)}, r"observation\['a'\] is \(0,\)"),
        (NESTED, {}, r"observation\['a'\] is missing"),
        (WITH_TEXT, {"mission": "go", "image": [1]}, r"observation\['image'\]"),
        (WITH_TEXT, {"mission": None, "image": [1, 2]}, r"observation\['mission'\] is None"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"reward_scale": 2.0}], ids=["bare", "staged"])
def test_an_observation_that_does_not_fit_names_its_environment_and_key(
    space, late, words, options
):
    with envloom.make_vec(lambda: Scripted(space, late), 2, workers=0, **options) as envs:
        envs.reset()
        envs.step([0, 0])
        with pytest.raises(ConfigError, match=f"^Env 1 declares .*{words}"):
            envs.step([0, 1])


def test_a_misfit_is_found_beneath_a_stack_and_in_a_worker():
    factory = functools.partial(Scripted, spaces.Box(-1, 1, (3,)), np.zeros(1, np.float32))
    with envloom.make_vec(factory, 4, workers=2, frame_stack=2, on_failure="restart") as envs:
        envs.reset()
        with pytest.raises(ConfigError, match=r"^Env 3 .*shape \(1,\)"):
            envs.step([0, 0, 0, 1])


@pytest.mark.parametrize(
    ("space", "late"),
    [(BYTES, [255.0, 0.0]), (spaces.Box(-1, 1, (2,)), np.array([0.5, 1])), (BYTES, (True, 3))],
)
def test_a_cast_that_loses_nothing_is_made(space, late):
    with envloom.make_vec(lambda: Scripted(space, late), 1, workers=0) as envs:
        envs.reset()
        assert_same(envs.step([1])[0], np.array([late], space.dtype))


@pytest.mark.parametrize("workers", [0, 2])
def test_boxes_keep_their_own_bounds(workers):
    boxes = [spaces.Dict(x=spaces.Box(0, high, (1,), np.int64)) for high in (1, 1, 5, 9)]
    with envloom.make_vec(
        [functools.partial(Wanderer, box) for box in boxes], workers=workers
    ) as e:
        for space in (e.observation_space, e.action_space):
            assert space["x"].high.tolist() == [[1], [1], [5], [9]]
        assert e.reset(seed=0)[0] in e.observation_space
        assert e.step({"x": [[1], [1], [5], [9]]})[0] in e.observation_space
        with pytest.raises(ActionError, match="env 2 is"):
            e.step({"x": [[9], [6]]}, env_ids=[3, 2])


def test_loose_actions_are_checked_before_any_environment_moves():
    factory = functools.partial(Odd, LEAVES[4], spaces.Text(3), [], float)
    with envloom.make_vec(factory, 2, workers=0) as envs:
        envs.reset(seed=0)
        before = envs.get_attr("trail")
        for actions, words in [(("a", "toolong"), "env 1"), ("ab", "each of 2"), (("a",), "each")]:
            with pytest.raises(ActionError, match=words):
                envs.step(actions)
        assert envs.get_attr("trail") == before


class Reshaping(Scripted):
    def reset(self, *, seed=None, options=None):
        self.observation_space = (options or {}).get("space", self.observation_space)
        return super().reset()


def test_a_replaced_observation_space_is_followed_if_it_fits_and_else_explained():
    with envloom.make_vec(lambda: Reshaping(BYTES, None), 2, workers=0) as envs:
        assert envs.reset(options={"space": spaces.Box(3, 3, (2,), np.uint8)})[0].sum() == 12
        with pytest.raises(ConfigError, match=r"Env 0 replaced its observation_space.*pad"):
            envs.reset(options={"space": spaces.Box(0, 1, (5,))})


class Diarist(Obedient):
    """Reports one dict, list and array, which it goes on changing."""

    def reset(self, *, seed=None, options=None):
        self.report.setdefault("log", []).clear()
        self.report.setdefault("array", np.zeros(1))[0] = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.report["log"].append(self.count)
        self.report["array"] += 1
        return super().step(action)


def test_mutable_info_values_are_those_of_their_step():
    with envloom.make_vec(lambda: Diarist(2), 1, workers=0, autoreset_mode="SameStep") as envs:
        envs.reset()
        first, last = envs.step([0])[4], envs.step([0])[4]["final_info"]
    assert (first["log"][0], first["array"].item()) == ([0], 1)
    assert (last["log"][0], last["array"].item()) == ([0, 1], 2)


def test_the_vectors_own_keys_give_way_to_the_environments():
    with envloom.make_vec(Obedient, 2, workers=0) as envs:
        envs.reset()
        envs.set_attr("report", {"env_id": "mine"})
        envs.send([0], [1])
        info = envs.recv()[4]
    assert (info["env_id"].tolist(), info["envloom_env_id"].tolist()) == (["mine"], [1])


def test_several_rewards_are_refused_with_the_fix():
    with envloom.make_vec(Obedient, 2, workers=0) as envs:
        envs.reset()
        envs.set_attr("pay", [np.array([1.0, 2.0])], env_ids=[1])
        with pytest.raises(ConfigError, match=r"Env 1 gave the reward.*sums"):
            envs.step([0, 0])


@pytest.mark.parametrize("wrappers", [[], [gymnasium.Wrapper]])
@pytest.mark.parametrize("name", ["load", "plan", "save", "board"])
def test_an_attribute_named_like_one_of_envlooms(name, wrappers):
    def build():
        env = gymnasium.make("CartPole-v1")
        setattr(env.unwrapped, name, 1)
        return env

    with envloom.make_vec(build, 2, workers=0, wrappers=wrappers) as envs:
        envs.set_attr(name, 2, env_ids=[1])
        assert envs.get_attr(name) == (1, 2)
        envs.reset()
        envs.restore(envs.snapshot())
        assert getattr(envs.get_attr("unwrapped")[1], name) == 2


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("name", ["CartPole-v1", "FrozenLake-v1"])
def test_a_row_cannot_be_restored_behind_the_vectors_back(name, workers):
    with envloom.make_vec(name, 2, workers=workers) as envs:
        envs.reset()
        with pytest.raises(ConfigError, match="bypass"):
            envs.call("restore", envs.snapshot(0))
