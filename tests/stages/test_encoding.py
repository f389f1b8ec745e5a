"""Observations as JPEG and PNG bytes."""

import cv2
import numpy as np
import pytest

import envloom
from envloom.stages import Encode, decode_image

from support.reference_script import Slides

pytestmark = pytest.mark.quick

NOISE = np.random.default_rng(0).integers(256, size=(16, 24, 4), dtype=np.uint8)


def encoded(image, *parameters):
    env = envloom.wrap(Slides([image]), Encode(*parameters))
    observation = env.reset()[0]
    assert observation in env.observation_space
    assert env.observation_space.sample() in env.observation_space
    return observation


@pytest.mark.parametrize("image", [NOISE, NOISE[..., :3], NOISE[..., :1], NOISE[..., 0]])
def test_png_is_exact(image):
    data = encoded(image, "png")
    assert data.startswith(b"\x89PNG")
    np.testing.assert_array_equal(decode_image(data), np.atleast_3d(image), strict=True)


@pytest.mark.parametrize("channels", [1, 3])
def test_jpeg_is_opencvs_default(channels):
    image = NOISE[..., :channels].copy()
    data = encoded(image)
    assert data == cv2.imencode(".jpg", image)[1].tobytes()
    assert decode_image(data).shape == image.shape
    assert len(encoded(image, "jpeg", 10)) < len(data)


def test_jpeg_keeps_the_channel_order():
    red = np.full((8, 8, 3), [254, 0, 0])
    assert decode_image(encoded(red))[0, 0].tolist() == [254, 0, 0]


@pytest.mark.parametrize("data", [b"", b"no image", "text", None])
def test_decoding_refuses_what_is_no_image(data):
    with pytest.raises(envloom.ConfigError, match="not a JPEG or PNG"):
        decode_image(data)


def test_the_space_holds_only_images_of_its_shape():
    space = envloom.wrap(Slides([NOISE]), Encode("png")).observation_space
    for other in (encoded(NOISE[1:], "png"), encoded(NOISE[..., :3], "png"), b"", NOISE):
        assert other not in space


def test_bytes_arrive_from_a_vector_environment():
    stages = [Encode("png")]
    with envloom.make_vec(lambda: Slides([NOISE]), 2, workers=0, extra_stages=stages) as envs:
        np.testing.assert_array_equal(list(map(decode_image, envs.reset()[0])), [NOISE] * 2)
