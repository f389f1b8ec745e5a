"""Which frames a step shows when the game ends inside it. Frame 0 is the reset's."""

import pytest

import envloom
from envloom.stages import MaxRepeat, RollingMaxRepeat

from support.reference_script import Scripted, frames_in, shown

pytestmark = pytest.mark.quick

# The second step plays frames 5 to 8, after a step that showed frames 3 and 4.
K1 = [[3, 4], [3, 4], [4, 7], [7, 8]]
K2 = [[3, 4], [3, 4], [3, 4], [3, 4, 7]]
K3 = [[3, 4], [3, 4], [3, 4], [4, 7]]
K4 = [[3, 4], [3, 4], [7], [7, 8]]


def last_pictures(stage, lengths):
    return [frames_in(shown(envloom.wrap(Scripted(length), stage))[-1]) for length in lengths]


@pytest.mark.parametrize(
    ("like", "rule"),
    [
        ("baselines", K1),
        ("dopamine", K1),
        ("dreamerv3", K1),
        ("gymnasium", K2),
        ("dreamer", K3),
        ("envpool", K4),
    ],
)
def test_ending_in_a_later_step(like, rule):
    assert last_pictures(MaxRepeat(4, like), [5, 6, 7, 8]) == rule
    env = envloom.wrap(Scripted(9), MaxRepeat(4, like))
    assert [frames_in(picture) for picture in shown(env)[:3]] == [[0], [3, 4], [7, 8]]


@pytest.mark.parametrize(
    ("like", "pictures"),
    [
        ("baselines", [[], [], [3], [3, 4]]),
        ("dopamine", [[0], [0], [3], [3, 4]]),
        ("dreamerv3", [[0], [0], [0, 3], [3, 4]]),
        ("gymnasium", [[0], [0], [0], [0, 3]]),
        ("dreamer", [[0], [0], [0], [3]]),
        ("envpool", [[0], [0], [3], [3, 4]]),
    ],
)
def test_ending_in_the_first_step(like, pictures):
    assert last_pictures(MaxRepeat(4, like), [1, 2, 3, 4]) == pictures


@pytest.mark.parametrize(
    ("length", "seed", "frames"), [(1, None, [7, 8]), (3, None, [3, 8]), (1, 0, []), (3, 0, [3])]
)
def test_baselines_shows_the_last_game_unless_seeded(length, seed, frames):
    game = Scripted(8)
    env = envloom.wrap(game, MaxRepeat(4, "baselines"))
    shown(env)
    game.length = length
    assert frames_in(env.reset(seed=seed)[0]) == [0]
    assert frames_in(env.step(0)[0]) == frames


@pytest.mark.parametrize(
    ("depth", "pictures"),
    [
        (2, [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [5, 6], [6, 7], [7, 8]]),
        (3, [[0, 1], [0, 1, 2], [1, 2, 3], [2, 3, 4], [3, 4, 5], [4, 5, 6], [5, 6, 7], [6, 7, 8]]),
    ],
)
def test_rolling_maximum(depth, pictures):
    assert last_pictures(RollingMaxRepeat(4, depth), range(1, 9)) == pictures


def test_rolling_maximum_forgets_the_last_game():
    game = Scripted(8)
    env = envloom.wrap(game, RollingMaxRepeat(4, 3))
    shown(env)
    game.length = 1
    env.reset()
    assert frames_in(env.step(0)[0]) == [0, 1]


@pytest.mark.parametrize("like", ["baselines", "gymnasium", "dreamer", "envpool"])
def test_a_repeat_of_one_pools_nothing(like):
    env = envloom.wrap(Scripted(2), MaxRepeat(1, like))
    assert [frames_in(picture) for picture in shown(env)] == [[0], [1], [2]]
