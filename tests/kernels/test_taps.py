import cv2
import numpy as np
import pytest

from envloom.kernels.taps import resized_as_on_x86
from envloom.support import system

METHODS = {"area": cv2.INTER_AREA, "linear": cv2.INTER_LINEAR}


@pytest.mark.skipif(not system.IS_X86, reason="The oracle is OpenCV on x86-64.")
@pytest.mark.parametrize("target", [(84, 84), (110, 84), (64, 64), (42, 42), (11, 5)])
@pytest.mark.parametrize("channels", [(), (3,), (4,)])
@pytest.mark.parametrize(
    ("method", "dtype"), [("area", np.uint8), ("area", np.float32), ("linear", np.uint8)]
)
def test_other_processors_resize_as_opencv_does_here(target, channels, method, dtype):
    image = np.random.default_rng(0).uniform(0, 256, (210, 160, *channels)).astype(dtype)
    expected = cv2.resize(image, target[::-1], interpolation=METHODS[method])
    resized = resized_as_on_x86(image, target, method)
    np.testing.assert_array_equal(resized, np.atleast_3d(expected), strict=True)
