"""Frame stacks, lazy frames and frame differences."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import envloom
from envloom.stages import ChannelsFirst, FrameDiff, LazyFrames, Repeat, Scale, Stack

from support.reference_script import Slides, shown

pytestmark = pytest.mark.quick


def seven_eight_nine():
    return Slides([[7], [8], [9]])


def flat(observations):
    return [np.ravel(observation).tolist() for observation in observations]


@pytest.mark.parametrize(
    ("padding", "expected"),
    [("repeat", [[7, 7, 7], [7, 7, 8], [7, 8, 9]]), ("zero", [[0, 0, 7], [0, 7, 8], [7, 8, 9]])],
)
class TestPadding:
    def test_after_every_reset(self, padding, expected):
        env = envloom.wrap(seven_eight_nine(), Stack(3, padding))
        assert flat(shown(env)) == expected
        assert flat([env.reset()[0]]) == expected[:1]

    @pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
    def test_after_autoreset(self, padding, expected, mode):
        options = {"frame_stack": 3, "stack_padding": padding, "autoreset_mode": mode}
        with envloom.make_vec(seven_eight_nine, 2, workers=0, **options) as envs:
            envs.reset(seed=0)
            steps = [envs.step([0, 0]) for _ in range(3)]
        seen = flat(step[0][1] for step in steps)
        if mode == "NextStep":
            assert seen == [expected[1], expected[2], expected[0]]
        else:
            assert seen == [expected[1], expected[0], expected[1]]
            assert flat(steps[1][4]["final_obs"]) == [expected[2]] * 2


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("shape", "axis", "expected"),
    [
        ((1, 2, 1), "auto", [[[1, 3], [2, 4]]]),
        ((1, 1, 2), "auto", [[[1, 2, 3, 4]]]),
        ((1, 2), "auto", [[[1, 2]], [[3, 4]]]),
        ((1, 1, 2), "first", [[[1, 2]], [[3, 4]]]),
        ((2,), "last", [1, 2, 3, 4]),
        ((1, 2, 1), "new", [[[[1], [2]]], [[[3], [4]]]]),
    ],
)
def test_axes(shape, axis, expected, lazy):
    game = Slides(np.arange(1, 5).reshape(2, *shape))
    env = envloom.wrap(game, Stack(2, axis=axis, lazy=lazy))
    observation = shown(env)[-1]
    assert np.asarray(observation).tolist() == expected
    assert observation.shape == env.observation_space.shape == np.shape(expected)


@pytest.mark.parametrize(("padding", "theirs"), [("repeat", "reset"), ("zero", "zero")])
def test_a_new_axis_is_gymnasiums_stack(padding, theirs):
    ours = envloom.wrap(gymnasium.make("CartPole-v1"), Stack(3, padding, "new"))
    oracle = gymnasium.wrappers.FrameStackObservation(
        gymnasium.make("CartPole-v1"), 3, padding_type=theirs
    )
    assert ours.observation_space == oracle.observation_space
    np.testing.assert_array_equal(shown(ours), shown(oracle), strict=True)


def test_a_dict_observation_is_stacked_by_key():
    space = spaces.Dict(cell=spaces.Discrete(9), speed=spaces.Box(0, 9, (1,)))
    slides = [{"cell": n, "speed": np.float32([n + 1])} for n in (3, 5)]
    env = envloom.wrap(Slides(slides, space), Stack(3, "zero"))
    last = shown(env)[-1]
    assert (last["cell"].tolist(), last["speed"].tolist()) == ([0, 3, 5], [[0], [4], [6]])
    assert last in env.observation_space


@pytest.mark.parametrize(
    ("space", "slide"),
    [
        (spaces.Box(1, 2, (1,)), np.float32([1])),
        (spaces.Dict(speed=spaces.Box(-2, -1, (1,))), {"speed": np.float32([-1])}),
        (spaces.Tuple([spaces.Discrete(2, start=4)]), (5,)),
        (spaces.MultiDiscrete([2, 2], start=[1, -5]), np.array([2, -5])),
    ],
)
def test_zero_padding_lies_inside_the_space(space, slide):
    env = envloom.wrap(Slides([slide], space), Stack(2, "zero"))
    assert env.reset()[0] in env.observation_space


def test_history_is_safe_from_an_environment_that_reuses_its_array():
    buffer = np.zeros(1, np.uint8)

    def in_place(observation):
        buffer[:] = observation
        return buffer

    game = gymnasium.wrappers.TransformObservation(seven_eight_nine(), in_place, None)
    assert flat(shown(envloom.wrap(game, Stack(3))))[-1] == [7, 8, 9]


def test_skip_ending_adds_no_last_frame():
    env = envloom.wrap(seven_eight_nine(), Stack(2, skip_ending=True))
    assert flat(shown(env)) == [[7, 7], [7, 8], [7, 8]]


@pytest.mark.parametrize(("frames", "last"), [(2, [7, 9]), (3, [7, 7])])
def test_skip_partial_adds_a_last_frame_only_after_a_whole_repeat(frames, last):
    env = envloom.wrap(seven_eight_nine(), Repeat(frames), Stack(2, skip_partial=True))
    env.reset()
    assert env.step(0)[0].ravel().tolist() == last


def test_lazy_frames_share_memory_also_through_a_pickle():
    game = Slides(np.arange(40).repeat(400).reshape(40, 20, 20, 1))
    buffer = shown(envloom.wrap(game, Stack(4, lazy=True)))
    for kept in (buffer, pickle.loads(pickle.dumps(buffer))):
        assert len({id(frame) for stack in kept for frame in stack.frames}) == 40
        assert np.shares_memory(kept[10].frames[3], kept[13].frames[0])
        assert kept[10][0, 0].tolist() == [7, 8, 9, 10]
    assert isinstance(buffer[0], LazyFrames)
    assert (len(buffer[0]), buffer[0].dtype) == (20, np.uint8)


def test_writing_to_lazy_frames_cannot_change_their_neighbours():
    first, second, _ = shown(envloom.wrap(seven_eight_nine(), Stack(2, lazy=True)))
    np.asarray(first)[:] = 0
    with pytest.raises(ValueError, match="read-only"):
        first.frames[1][:] = 0
    assert flat([first, second]) == [[7, 7], [7, 8]]


def test_filters_read_lazy_frames():
    lazy = envloom.wrap(Slides([[[[255]]]]), Stack(2, "zero", lazy=True))
    assert envloom.wrap(lazy, ChannelsFirst()).reset()[0].tolist() == [[[0]], [[255]]]
    assert envloom.wrap(lazy, Scale()).reset()[0].tolist() == [[[0, 1]]]


@pytest.mark.parametrize(
    ("distance", "expected"),
    [
        (1, [[0, 127], [255, 255], [0, 0], [10, 132]]),
        (2, [[0, 127], [255, 255], [0, 127], [10, 5]]),
    ],
)
def test_frame_diff(distance, expected):
    env = envloom.wrap(Slides([[[0]], [[255]], [[0]], [[10]]]), FrameDiff(distance))
    assert flat(shown(env)) == expected
    assert flat([env.reset()[0]]) == expected[:1]
    assert env.observation_space == spaces.Box(0, 255, (1, 1, 2), np.uint8)


@pytest.mark.parametrize(("gray", "channels"), [(False, [255, 0, 127]), (True, [90])])
def test_frame_diff_of_colours(gray, channels):
    env = envloom.wrap(Slides([[[[0, 255, 0]]], [[[255, 0, 0]]]]), FrameDiff(gray=gray))
    last = shown(env)[-1]
    assert last.tolist() == [[[255, 0, 0, *channels]]]
    assert last in env.observation_space
