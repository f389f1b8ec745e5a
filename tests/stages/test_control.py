"""Repeats, action maps, limits and reward maps."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import envloom
from envloom.stages import (
    ActionTable,
    ChosenRepeat,
    ClampReward,
    Limit,
    NoNegativeReward,
    Repeat,
    RescaleActions,
    ScaleReward,
    SignReward,
    StickyActions,
)

from support.counter import Counter
from support.reference_script import Scripted, Slides, shown

pytestmark = pytest.mark.quick


def started(game, *stages):
    env = envloom.wrap(game, *stages)
    env.reset(seed=0)
    return env


def played(env, actions):
    return [(step[0].item(), *step[1:4]) for step in map(env.step, actions)]


def endless(action_space):
    return Slides(np.zeros((2_000, 1)), action_space=action_space)


def test_repeat_sums_rewards_and_stops_at_an_ending():
    assert played(started(Counter(5), Repeat(3)), [0, 0]) == [
        (3, 3, False, False),
        (5, 2, True, False),
    ]
    timed = gymnasium.wrappers.TimeLimit(Counter(5), 2)
    assert played(started(timed, Repeat(3)), [0]) == [(2, 2, False, True)]


def test_a_wrapped_environment_keeps_its_info_and_gains_none():
    assert started(Slides([[0]] * 4), Repeat(2)).step(0)[4] == {"at": 2}


def test_a_drawn_repeat_covers_its_range_and_follows_the_seed():
    first, second = (played(started(Counter(999), Repeat(2, up_to=4)), [0] * 40) for _ in "12")
    assert {step[1] for step in first} == {2, 3, 4}
    assert first == second


def test_chosen_repeat():
    game = Slides([[n] for n in range(6)])
    env = started(game, ChosenRepeat(3))
    assert env.action_space == spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)])
    steps = played(env, [(1, 0), (0, 2), (1, 2)])
    assert steps == [(1, 1, False, False), (4, 3, False, False), (5, 1, True, False)]
    assert game.actions == [1, 0, 0, 0, 1]
    with pytest.raises(envloom.ActionError):
        env.step((0, 3))


@pytest.mark.parametrize(
    ("clip", "action", "expected"),
    [
        (False, [-1, 1, 7], [0, -2, 7]),
        (False, [0, 0.5, -7], [5, -2.5, -7]),
        (False, [2, -3, 7], [15, -6, 7]),
        (True, [2, -3, 7], [10, -4, 7]),
    ],
)
def test_rescale_actions(clip, action, expected):
    game = endless(spaces.Box(np.float32([0, -4, -np.inf]), np.float32([10, -2, np.inf])))
    env = started(game, RescaleActions(clip))
    assert env.action_space.low.tolist() == [-1, -1, -np.inf]
    assert env.action_space.high.tolist() == [1, 1, np.inf]
    env.step(np.float32(action))
    assert (game.actions[0].tolist(), game.actions[0].dtype) == (expected, np.float32)


@pytest.mark.parametrize(
    ("space", "table"),
    [
        (spaces.Discrete(9), [4, 8]),
        (spaces.Box(-1, 1, (2,)), [[-1, 0], [0.5, 1]]),
        (spaces.MultiBinary(2), np.array([[0, 1], [1, 1]])),
        (spaces.Dict(key=spaces.Discrete(3)), [{"key": 2}, {"key": 0}]),
    ],
)
def test_action_table(space, table):
    game = endless(space)
    env = started(game, ActionTable(table))
    assert env.action_space == spaces.Discrete(2)
    played(env, [1, 0])
    np.testing.assert_equal(game.actions, [table[1], table[0]])
    assert all(action in space for action in game.actions)


def test_an_environment_cannot_spoil_the_action_table():
    game = endless(spaces.Box(-1, 1, (1,)))
    env = started(game, ActionTable([[0.5]]))
    env.step(0)
    game.actions[0][:] = 0
    env.step(0)
    assert game.actions[1].tolist() == [0.5]


def test_sticky_actions_follow_the_environments_generator():
    game = endless(spaces.Discrete(100))
    played(started(game, StickyActions(0.25)), range(100))
    expected = [0]
    for action, draw in enumerate(np.random.default_rng(0).random(100)):
        expected.append(action if draw >= 0.25 else expected[-1])
    assert game.actions == expected[1:] != list(range(100))


def test_the_first_sticky_action_is_the_noop_where_there_is_one():
    with_noop, without, renumbered = Scripted(9), endless(None), Scripted(9)
    for game, beneath in ((with_noop, []), (without, []), (renumbered, [ActionTable([2, 1])])):
        env = started(game, *beneath, StickyActions(1))
        env.step(1)
        env.step(0)
    assert (with_noop.actions, without.actions, renumbered.actions) == ([0, 0], [1, 1], [1, 1])


def test_limit_truncates_but_leaves_a_true_ending_alone():
    env = started(Counter(5), Limit(2))
    for _ in range(2):
        assert played(env, [0, 0]) == [(1, 1, False, False), (2, 1, False, True)]
        env.reset()
    assert played(started(Counter(2), Limit(2)), [0, 0])[-1] == (2, 1, True, False)
    assert len(shown(envloom.wrap(Counter(99), Repeat(4), Limit(3)))) == 4


@pytest.mark.parametrize(
    ("stages", "expected"),
    [
        ([ScaleReward(0.5)], [-2.5, -0.25, 0, 0.25, 15]),
        ([SignReward()], [-1, -1, 0, 1, 1]),
        ([ClampReward()], [-1, -0.5, 0, 0.5, 1]),
        ([NoNegativeReward()], [0, 0, 0, 0.5, 30]),
        ([ScaleReward(2), ClampReward(4)], [-4, -1, 0, 1, 4]),
        ([Repeat(5), SignReward()], [1]),
        ([NoNegativeReward(), Repeat(5)], [30.5]),
    ],
    ids=repr,
)
def test_rewards(stages, expected):
    env = started(Slides([[0]] * 6, rewards=[-5, -0.5, 0, 0.5, 30]), *stages)
    assert [env.step(0)[1] for _ in expected] == expected


@pytest.mark.parametrize(
    ("stage", "wrapper"),
    [
        (Repeat(3), lambda env: gymnasium.wrappers.RepeatAction(env, 3)),
        (ClampReward(2), lambda env: gymnasium.wrappers.ClipReward(env, -2, 2)),
        (ScaleReward(3), lambda env: gymnasium.wrappers.TransformReward(env, lambda r: r * 3)),
    ],
    ids=["RepeatAction", "ClipReward", "TransformReward"],
)
def test_gymnasiums_wrapper_does_the_same(stage, wrapper):
    games = [Slides([[n] for n in range(6)], rewards=[-5, -0.5, 0, 0.5, 30]) for _ in "12"]
    actions = [0] * (2 if isinstance(stage, Repeat) else 5)
    ours, theirs = started(games[0], stage), started(wrapper(games[1]))
    assert played(ours, actions) == played(theirs, actions)
