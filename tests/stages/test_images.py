"""Crop, gray, resize and channel order."""

import gymnasium
import numpy as np
import pytest
from PIL import Image

import envloom
from envloom.stages import ChannelsFirst, Crop, Gray, Resize, Scale, Truncate

from support.reference_script import Slides

pytestmark = pytest.mark.quick

COLOURS = [[[255, 0, 0], [0, 255, 0], [0, 0, 255], [10, 20, 33]]]
NOISE = np.random.default_rng(0).integers(256, size=(21, 16, 4), dtype=np.uint8)


def filtered(image, *stages):
    env = envloom.wrap(Slides([image]), *stages)
    observation = env.reset()[0]
    space = env.observation_space
    assert (observation.shape, observation.dtype) == (space.shape, space.dtype)
    assert observation in space
    return observation


def test_crop():
    image = np.arange(12).reshape(3, 4)
    assert filtered(image, Crop(1, 3, 1, 3)).tolist() == [[5, 6], [9, 10]]
    assert filtered(image, Crop(top=2)).tolist() == [[8, 9, 10, 11]]
    assert filtered(COLOURS, Crop(right=1)).tolist() == [[[255, 0, 0]]]


@pytest.mark.parametrize(
    ("stage", "dtype", "values"),
    [
        (Gray(), "uint8", [76, 150, 29, 18]),
        (Gray("mean"), "float64", [85, 85, 85, 21]),
        (Gray("luma"), "float64", [76.245, 149.685, 29.07, 18.492]),
        (Gray("luma-sum"), "float64", [76.245, 149.685, 29.07, 18.492]),
        (Gray("luma-float32"), "float32", [76.245, 149.685, 29.07, 18.492]),
        (Gray("luma-2989", "float32"), "float32", [76.2195, 149.685, 29.07, 18.491]),
        (Gray("luma", "uint8"), "uint8", [76, 149, 29, 18]),
        (Gray("luma-dreamerv3", "uint8"), "uint8", [76, 149, 29, 18]),
    ],
    ids=repr,
)
def test_gray(stage, dtype, values):
    gray = filtered(COLOURS, stage)
    assert (gray.shape, gray.dtype) == ((1, 4, 1), dtype)
    assert [round(value, 4) for value in gray.ravel().tolist()] == values


def test_truncated_grays_keep_their_order_of_arithmetic():
    neutral = np.repeat(np.arange(256, dtype=np.uint8), 3).reshape(16, 16, 3)
    for method, blue in (("luma-sum", 0.114), ("luma-dreamerv3", 1 - (0.299 + 0.587))):
        expected = [int(v * 0.299 + v * 0.587 + v * blue) for v in range(256)]
        assert filtered(neutral, Gray(method, "uint8")).ravel().tolist() == expected


@pytest.mark.parametrize("gray", ["mean", "luma", "luma-sum", "luma-float32", "luma-dreamerv3"])
@pytest.mark.parametrize("method", ["area", "linear"])
def test_white_stays_inside_the_declared_space(gray, method):
    white = np.full((210, 160, 3), 255)
    filtered(white, Gray(gray), Resize(110, 84, method))
    filtered(white, Gray(gray), Resize(110, 84, method), Scale())


@pytest.mark.parametrize(
    ("method", "values"), [("area", [60, 0]), ("linear", [0, 0]), ("pillow", [45, 0])]
)
def test_the_three_resizes_differ(method, values):
    row = [[180, 0, 0, 0, 0, 0]]
    assert filtered(row, Resize(1, 2, method)).tolist() == [values]


@pytest.mark.parametrize("method", ["area", "linear", "pillow"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_resize_treats_channels_apart(method, channels):
    resize = Resize(8, 5, method)
    apart = [filtered(NOISE[..., at], resize) for at in range(channels)]
    np.testing.assert_array_equal(filtered(NOISE[..., :channels], resize), np.dstack(apart))


def test_pillow_resize_is_pillows():
    expected = Image.fromarray(NOISE[..., :3]).resize((5, 8), Image.Resampling.BILINEAR)
    np.testing.assert_array_equal(filtered(NOISE[..., :3], Resize(8, 5, "pillow")), expected)


def test_area_resize_is_gymnasiums():
    theirs = gymnasium.wrappers.ResizeObservation(Slides([NOISE[..., :3]]), (8, 5))
    np.testing.assert_array_equal(filtered(NOISE[..., :3], Resize(8, 5)), theirs.reset()[0])


def test_channels_first():
    planes = [[[255, 0, 0, 10]], [[0, 255, 0, 20]], [[0, 0, 255, 33]]]
    assert filtered(COLOURS, ChannelsFirst()).tolist() == planes
    assert filtered([[1, 2]], ChannelsFirst()).tolist() == [[[1, 2]]]


def test_truncate():
    assert filtered(COLOURS, Gray("luma"), Truncate()).ravel().tolist() == [76, 149, 29, 18]


def test_an_observation_is_the_callers_to_write_to():
    game = Slides([[[1, 2]]])
    envloom.wrap(game, Crop(right=1)).reset()[0][:] = 9
    assert game.slides.tolist() == [[[1, 2]]]


def test_resize_keeps_values_that_a_wrongly_declared_space_leaves_out():
    game = Slides([np.full((2, 2), 200, np.float32)], gymnasium.spaces.Box(0, 1, (2, 2)))
    assert envloom.wrap(game, Resize(1, 1)).reset()[0].tolist() == [[200]]
