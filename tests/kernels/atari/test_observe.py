"""The core's pooling and resizing against OpenCV and Pillow, with and without vector code."""

import functools

import numpy as np
import pytest
from envloom.kernels.atari.observe import FrameFormat, can_observe
from envloom.stages.fused import screen_filters
from hypothesis import given, settings
from hypothesis import strategies as st

from envloom.stages import Crop, Gray, Resize
from envloom.suites.atari.availability import core_problem
from envloom.suites.atari.palette import palette_of


@pytest.fixture(autouse=True)
def core(missing):
    if problem := core_problem():
        missing(problem)


def assert_like_the_filters(height, grayscale, filters, seed):
    palette, rng = palette_of("pong", grayscale), np.random.default_rng(seed)
    fused, count = screen_filters((height, 160), palette, filters)
    if not can_observe(fused):
        return False
    # Runs of one colour take a shortcut, and the second screen is mostly the first.
    first = rng.integers(256, size=(height, 160), dtype=np.uint8)
    first[::3] = first[::3, ::16].repeat(16, axis=1)
    second = np.where(rng.random(first.shape) < 0.05, np.roll(first, 7), first)
    pooled = np.maximum(palette[first], palette[second])
    expected = functools.reduce(lambda image, stage: stage.apply(image), filters[:count], pooled)
    for vectors in (True, False):
        np.testing.assert_array_equal(
            FrameFormat(fused, {}, vectors).draw((first, second)), expected
        )
    return count == len(filters)


@pytest.mark.parametrize("height", [210, 250])
@pytest.mark.parametrize(
    ("grayscale", "filters"),
    [
        (True, [Resize(84, 84)]),
        (False, [Gray(), Resize(84, 84)]),
        (True, [Resize(84, 84, "linear")]),
        (False, [Resize(96, 96)]),
        (False, [Resize(64, 64, "pillow")]),
        (False, [Crop(34, 194), Gray("luma", "uint8")]),
        (False, []),
    ],
    ids=str,
)
def test_the_protocols_own_sizes(height, grayscale, filters):
    assert assert_like_the_filters(height, grayscale, filters, seed=0)


@settings(max_examples=90)
@given(
    st.booleans(),
    st.integers(0, 40),
    st.integers(1, 170),
    st.integers(1, 160),
    st.sampled_from(["area", "pillow", "linear"]),
)
def test_any_size(grayscale, top, height, width, method):
    assert_like_the_filters(210, grayscale, [Crop(top), Resize(height, width, method)], seed=width)


def test_a_screen_of_another_shape_never_reaches_the_c():
    fused, _ = screen_filters((210, 160), palette_of("pong", True), [Resize(84, 84)])
    with pytest.raises(ValueError, match="shape"):
        FrameFormat(fused, {}).draw((np.zeros((3, 160), np.uint8),))
