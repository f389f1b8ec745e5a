"""`make` on environments that users bring gives what the environment itself gives."""

import copy
import pickle
import threading
import types

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformReward

import envloom
from envloom.core.infos import outcome_of
from envloom.errors import ConfigError, SnapshotError, UnsupportedError
from envloom.stages import StickyActions

pytestmark = pytest.mark.quick


class Plain(gymnasium.Env):
    """Three steps. Subclasses and keywords make it odd in one way."""

    observation_space = spaces.Box(0, 9, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self, reward=1.0, info=None):
        self.reward, self.info, self.radius, self.board = reward, info or {}, 1, "the user's"

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = 0
        return self.seen(), self.info

    def step(self, action):
        self.at += 1
        return self.seen(), self.reward, self.at == 3, False, self.info

    def seen(self):
        return np.full(self.observation_space.shape, self.at, self.observation_space.dtype)


def episode(env):
    env.reset(seed=0)
    return [env.step(0) for _ in range(3)]


def weighted(env):
    return TransformReward(env, lambda rewards: float(rewards @ [10, 1]))


@pytest.mark.parametrize(
    ("factory", "options", "reward", "score"),
    [
        (lambda: Plain(np.array([1.0, 2.0])), {"wrappers": [weighted]}, 12, 36),
        (lambda: weighted(Plain(np.array([1.0, 2.0]))), {}, 12, 36),
        (lambda: Plain([1, 2]), {"wrappers": [weighted], "reward_clip": True}, 11, 33),
        (lambda: Plain(np.array([1.0, 2.0])), {}, [1, 2], 9),
        (lambda: Plain(np.array([2.0])), {}, 2, 6),
        (lambda: Plain(np.True_), {}, 1, 3),
    ],
)
def test_rewards_of_any_type(factory, options, reward, score):
    last = episode(envloom.make(factory, **options))[-1]
    assert np.array_equal(last[1], reward)
    assert last[4]["outcome"]["score"] == score


def test_a_reward_that_is_no_number_is_named():
    with pytest.raises(ConfigError, match="reward is None"):
        episode(envloom.make(lambda: Plain(None)))


class Labels(gymnasium.Wrapper):
    def step(self, action):
        *step, info = self.env.step(action)
        return *step, {**info, "outcome": "crashed", "raw_reward": -7}


@pytest.mark.parametrize(
    ("factory", "options"),
    [
        (lambda: Labels(Plain()), {}),
        (lambda: Labels(Plain()), {"wrappers": [gymnasium.Wrapper]}),
        (Plain, {"wrappers": [Labels]}),
    ],
)
def test_an_environments_own_outcome_and_raw_reward_survive(factory, options):
    infos = [step[4] for step in episode(envloom.make(factory, **options))]
    assert infos[0] == {"outcome": "crashed", "raw_reward": -7, "envloom_raw_reward": 1}
    assert (outcome_of(infos[0]), infos[2]["outcome"]) == (None, "crashed")
    assert outcome_of(infos[2]) is infos[2]["envloom_outcome"]
    assert outcome_of(infos[2])["score"] == 3


def test_info_values_are_those_of_their_step():
    class Mutating(Plain):
        def step(self, action):
            self.info["path"].append(self.at)
            self.info["deep"]["array"] += 1
            self.info["object"].count += 1
            return super().step(action)

    lock, counter = threading.Lock(), types.SimpleNamespace(count=0)
    info = {"path": [], "deep": {"array": np.zeros(1)}, "object": counter, "handle": lock}
    first = episode(envloom.make(lambda: Mutating(info=info)))[0][4]
    assert (first["path"], first["deep"]["array"], first["object"].count) == ([0], [1], 1)
    assert first["handle"] is lock


class Growing(Plain):
    def reset(self, *, seed=None, options=None):
        self.radius += 1
        self.observation_space = spaces.Box(0, 9, (self.radius,), np.float32)
        self.action_space = spaces.Discrete(self.radius)
        return super().reset(seed=seed)


@pytest.mark.parametrize(
    ("options", "stacked"),
    [({}, ()), ({"frame_stack": 2}, (2,)), ({"frame_stack": 2, "wrappers": [Labels]}, (2,))],
)
def test_replaced_spaces_are_followed(options, stacked):
    env = envloom.make(Growing, **options)
    for radius in (2, 3, 4):
        observation, _ = env.reset()
        assert observation.shape == env.observation_space.shape == (*stacked, radius)
        assert env.step(radius - 1)[0] in env.observation_space


def test_a_boolean_image_is_transposed():
    class Grid(Plain):
        observation_space = spaces.Box(0, 1, (4, 5, 2), bool)

    env = envloom.make(Grid, channel_order="chw", frame_stack=2, stack_padding="zero")
    assert env.observation_space == spaces.Box(0, 1, (4, 4, 5), bool)
    assert episode(env)[0][0] in env.observation_space


def test_stages_draw_from_a_random_state():
    class Legacy(Plain):
        def reset(self, *, seed=None, options=None):
            self.np_random, self.at = np.random.RandomState(seed), 0
            return self.seen(), {}

        def step(self, action):
            return self.seen(), float(action), False, False, {}

    def played():
        env = envloom.make(Legacy, extra_stages=[StickyActions(0.5)])
        env.reset(seed=0)
        return [env.step(at % 2)[1] for at in range(20)]

    assert played() == played() != [0, 1] * 10


def test_a_misspelt_attribute_is_refused_with_the_nearest_name():
    env = envloom.make(Plain, frame_stack=2, wrappers=[Labels])
    with pytest.raises(ConfigError, match=r"'raduis'.*Did you mean 'radius'"):
        env.set_wrapper_attr("raduis", 2)
    assert env.set_wrapper_attr("raduis", 2, force=False) is False
    env.set_wrapper_attr("radius", 2)
    assert env.unwrapped.radius == 2


def test_a_pipelines_attributes_do_not_hide_the_environments():
    env = envloom.make(Plain, wrappers=[Labels])
    assert env.get_wrapper_attr("board") == "the user's"
    env.set_wrapper_attr("board", "another")
    assert (env.unwrapped.board, len(episode(env))) == ("another", 3)


def test_compute_reward_is_on_the_scale_of_the_steps():
    class Goal(Plain):
        def compute_reward(self, achieved, desired, info):
            return -np.float32(achieved != desired)

    def relabelled(**options):
        compute_reward = envloom.make(Goal, **options).get_wrapper_attr("compute_reward")
        return compute_reward(np.array([0, 1]), np.array([1, 1]), None).tolist()

    assert relabelled() == [-1, 0]
    assert relabelled(reward_scale=10) == relabelled(reward_scale=10, wrappers=[Labels]) == [-10, 0]
    assert relabelled(reward_scale=10, reward_clip=2) == [-2, 0]
    with pytest.raises(UnsupportedError, match="Repeat"):
        relabelled(frame_skip=2)


def unpickled(env):
    return pickle.loads(pickle.dumps(env))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, unpickled])
@pytest.mark.parametrize(
    "build",
    [
        lambda: envloom.make("atari/breakout"),
        lambda: envloom.make("Hopper-v5", frame_stack=2),
        lambda: envloom.make("CartPole-v1", wrappers=[lambda env: TransformReward(env, abs)]),
        lambda: envloom.wrap(gymnasium.make("CartPole-v1"), StickyActions()),
    ],
    ids=["atari", "mujoco", "wrappers", "wrap"],
)
def test_a_copy_in_mid_game_is_a_twin(build, duplicate):
    env = build()
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(3):
        env.step(env.action_space.sample())
    twin = duplicate(env)
    assert twin.unwrapped is not env.unwrapped
    for _ in range(5):
        ours, theirs = (each.step(each.action_space.sample()) for each in (env, twin))
        assert np.array_equal(ours[0], theirs[0])
        assert ours[1:4] == theirs[1:4]


def test_a_copy_before_the_first_reset_keeps_what_was_set():
    env = envloom.make("Pendulum-v1", seed=3)
    env.unwrapped.g = 1.0
    twin = copy.deepcopy(env)
    assert twin.unwrapped.g == 1
    assert np.array_equal(twin.reset()[0], env.reset()[0])


def test_what_cannot_be_copied_is_refused():
    env = envloom.make(lambda: gymnasium.make("ale_py:ALE/Pong-v5"))
    env.reset(seed=0)
    with pytest.raises(SnapshotError, match="cannot be pickled or copied"):
        copy.deepcopy(env)


@pytest.mark.parametrize("name", ["atari/pong", "dmc/cartpole_swingup"])
def test_a_list_of_rendered_frames(name):
    listing, single = (envloom.make(name, render_mode=f"rgb_array{end}") for end in ("_list", ""))
    assert listing.render_mode == "rgb_array_list"
    expected = []
    for env in (listing, single):
        env.reset(seed=0)
    for _ in range(2):
        expected.append(single.render())
        action = single.action_space.sample()
        for env in (listing, single):
            env.step(action)
    assert np.array_equal(listing.render(), [*expected, single.render()])
    assert listing.render() == []


def test_restoring_with_a_seed_changes_only_the_draws():
    env = envloom.make("FrozenLake-v1", map_name="8x8")
    env.reset(seed=0)
    snapshot = env.snapshot()

    def path(seed):
        return [env.restore(snapshot, seed=seed), *(env.step(3)[0] for _ in range(20))]

    assert path(1) == path(1) != path(2)


def test_another_plans_snapshot_gives_the_simulator_alone():
    raw = envloom.make("atari/breakout", protocol="raw")
    raw.reset(seed=0)
    for _ in range(50):
        raw.step(1)
    env = envloom.make("atari/breakout", protocol="baselines")
    observation = env.restore(raw.snapshot(), simulator_only=True)
    assert np.array_equal(env.unwrapped.ale.getRAM(), raw.unwrapped.ale.getRAM())
    assert observation.any()
    assert (observation == observation[..., :1]).all()
