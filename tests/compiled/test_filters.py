from fractions import Fraction

import cv2
import gymnasium
import numpy as np
import pytest

import envloom
from envloom.stages import Crop, Gray, Resize
from envloom.stages.images import GRAY_WEIGHTS


class Noise(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (140, 160, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        frame = np.random.default_rng(seed).integers(256, size=(140, 160, 3), dtype=np.uint8)
        frame[0] = np.arange(96, 256)[:, None]  # true grays lie at the edge of a rounding
        return frame, {}


@pytest.mark.parametrize("dtype", [None, "uint8", "float32"])
@pytest.mark.parametrize("method", ["mean", *GRAY_WEIGHTS])
def test_the_kernel_equals_the_plain_filter_on_a_cropped_frame(method, dtype):
    stages = [Crop(0, 130, 3, 160), Gray(method, dtype)]
    tuned, plain = (envloom.make(Noise, extra_stages=stages, tuned=flag) for flag in (True, False))
    assert [env.top is not env.stages[-1] for env in (tuned, plain)] == [True, False]
    np.testing.assert_array_equal(tuned.reset(seed=0)[0], plain.reset(seed=0)[0], strict=True)


class Pictures(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, shape, given=np.uint8):
        self.observation_space, self.given = gymnasium.spaces.Box(0, 255, shape, np.uint8), given

    def reset(self, *, seed=None, options=None):
        rng, shape = np.random.default_rng(seed), self.observation_space.shape
        # Two neighbouring values give many sums that end in a half.
        low, high = ((0, 256), (254, 256), (0, 2))[seed % 3]
        return rng.integers(low, high, shape).astype(self.given)[::-1], {}


@pytest.mark.parametrize("channels", [(), (1,), (3,), (4,)])
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ((240, 320), (84, 84)),
        ((224, 240), (84, 84)),
        ((480, 640), (64, 100)),
        ((129, 131), (129, 2)),
        ((128, 160), (3, 1)),
        ((128, 160), (1, 64)),
        ((210, 160), (105, 64)),
    ],
)
def test_the_area_kernel_equals_opencv(source, target, channels):
    with envloom.make(lambda: Pictures(source + channels), extra_stages=[Resize(*target)]) as env:
        assert env.top is not env.stages[-1]
        for seed in range(6):
            image = env.unwrapped.reset(seed=seed)[0]
            expected = cv2.resize(image, target[::-1], interpolation=cv2.INTER_AREA)
            expected = expected.reshape(target + channels)
            np.testing.assert_array_equal(env.reset(seed=seed)[0], expected, strict=True)


def test_an_image_of_an_undeclared_dtype_is_resized_as_on_the_plain_path():
    tuned, plain = (
        envloom.make(lambda: Pictures((240, 320, 3), np.float32), size=84, tuned=flag)
        for flag in (True, False)
    )
    np.testing.assert_array_equal(tuned.reset(seed=0)[0], plain.reset(seed=0)[0], strict=True)


def test_luma_rounds_each_sum_once_on_every_cpu():
    """True grays lie at the edge of a whole number, so they tell the orders of rounding apart."""
    colours = [(value,) * 3 for value in range(256)] + [(210, 210, 64), (181, 83, 40)]
    expected = []
    for colour in colours:
        total = 0.0
        for value, weight in zip(colour, (0.299, 0.587, 0.114), strict=True):
            total = float(value * Fraction(weight) + Fraction(total))
        expected.append(min(total, 255))
    assert Gray("luma").apply(np.array([colours], np.uint8)).ravel().tolist() == expected
