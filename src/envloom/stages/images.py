"""Filters on images of shape (height, width) or (height, width, channels)."""

from typing import Any, ClassVar, Literal

import cv2
import numpy as np
from gymnasium import spaces
from PIL import Image

from envloom.core.spaces import Space
from envloom.core.stage import Filter, Role
from envloom.errors import ConfigError, RefusedOptionError
from envloom.kernels.taps import resized_as_on_x86
from envloom.support import system
from envloom.support.values import Natural, Side

_LUMA = np.array([0.299, 0.587, 0.114])
_WHOLE = 2.0**56
GRAY_WEIGHTS = {
    "luma": _LUMA,
    "luma-sum": _LUMA,
    "luma-float32": _LUMA.astype(np.float32),
    "luma-dreamerv3": np.array([0.299, 0.587, 1 - (0.299 + 0.587)]),
    "luma-709": np.array([0.2125, 0.7154, 0.0721]),
    "luma-2989": np.array([0.2989, 0.587, 0.114]),
}
_GRAY_DTYPES = {"opencv": np.uint8, "luma-float32": np.float32}
_PILLOW_MODES = {1: "L", 3: "RGB", 4: "CMYK"}
"""Not RGBA, in which Pillow weighs the other channels by the fourth."""


def image_space(space: Space) -> spaces.Box:
    if not isinstance(space, spaces.Box) or len(space.shape) not in (2, 3):
        raise RefusedOptionError(
            f"it needs an image, and the observation is {space}. "
            "Where the environment renders, pixels=True gives one. An option that is meant for its "
            "constructor goes in keywords={...}."
        )
    return space


def reshaped(space: spaces.Box, shape: tuple[int, ...], dtype: Any = None) -> spaces.Box:
    """A space with the widest bounds of `space`, in another shape."""
    kind = np.dtype(dtype or space.dtype).type
    low, high = np.full(shape, space.low.min(), kind), np.full(shape, space.high.max(), kind)
    return spaces.Box(low, high, dtype=kind)


class Crop(Filter):
    """Keeps rows `top:bottom` and columns `left:right`."""

    role: ClassVar[Role | None] = Role.CROP
    top: Natural = 0
    bottom: Side | None = None
    left: Natural = 0
    right: Side | None = None

    def output_space(self, space: Space) -> Space:
        box = image_space(space)
        height, width = box.shape[:2]
        bottom, right = self.bottom or height, self.right or width
        if not (self.top < bottom <= height and self.left < right <= width):
            raise ConfigError(f"that is not a rectangle inside the {height}×{width} image.")
        return reshaped(box, self.apply(box.low).shape)

    def apply(self, observation: Any) -> Any:
        return observation[self.top : self.bottom, self.left : self.right]


class Gray(Filter):
    """Turns RGB into one channel.

    `opencv` gives uint8 and `luma-float32` float32. The others give float64: the channel `mean`,
    or a weighted sum, by fused multiply-adds (`luma`) or term by term. `dtype` casts that,
    truncating.
    """

    role: ClassVar[Role | None] = Role.GRAY
    method: Literal[
        "opencv",
        "mean",
        "luma",
        "luma-sum",
        "luma-float32",
        "luma-dreamerv3",
        "luma-2989",
        "luma-709",
    ] = "opencv"
    dtype: Literal["uint8", "float32"] | None = None

    def output_space(self, space: Space) -> Space:
        box = image_space(space)
        if box.shape[2:] != (3,) or box.dtype != np.uint8:
            raise RefusedOptionError(f"it needs uint8 RGB, and the observation is {space}.")
        dtype = self.dtype or _GRAY_DTYPES.get(self.method, np.float64)
        return spaces.Box(0, 255, (*box.shape[:2], 1), np.dtype(dtype).type)

    def apply(self, observation: Any) -> Any:
        if self.method == "opencv":
            gray = cv2.cvtColor(observation, cv2.COLOR_RGB2GRAY)
        elif self.method == "luma":
            gray = _fused_luma(observation)
        else:
            red, green, blue = cv2.split(observation)
            if self.method == "mean":
                gray = (red.astype(np.uint16) + green + blue) / 3
            else:
                weights = GRAY_WEIGHTS[self.method]
                gray = red * weights[0] + green * weights[1] + blue * weights[2]
        if gray.dtype.kind == "f":
            np.minimum(gray, 255, out=gray)  # rounding can take white just past it
        return gray.astype(self.dtype or gray.dtype, copy=False)[..., None]


def _fused_luma(image: np.ndarray) -> Any:
    """What `np.dot` gave the originals, on every CPU: each sum is rounded once, with its product.

    Scaled to whole numbers, products and sums are exact, and the cast to a float rounds.
    """
    total = np.zeros(image.shape[:2])
    for channel, weight in zip(cv2.split(image), (_LUMA * _WHOLE).astype(np.uint64), strict=True):
        total = (total.astype(np.uint64) + channel * weight).astype(np.float64)
    return total / _WHOLE


class Resize(Filter):
    """OpenCV's `area` or `linear` resize, or `pillow`'s bilinear one, which differs from both."""

    role: ClassVar[Role | None] = Role.RESIZE
    height: Side
    width: Side
    method: Literal["area", "linear", "pillow"] = "area"

    def output_space(self, space: Space) -> Space:
        box = image_space(space)
        dtypes = ("uint8",) if self.method == "pillow" else ("uint8", "float32", "float64")
        if box.dtype not in dtypes or box.shape[2:] not in ((), (1,), (3,), (4,)):
            raise RefusedOptionError(
                f"it needs a {' or '.join(dtypes)} image with 1, 3 or 4 channels last, "
                f"and the observation is {space}."
            )
        return reshaped(box, (self.height, self.width, *box.shape[2:]))

    def apply(self, observation: Any) -> Any:
        size = (self.width, self.height)
        if self.method == "pillow":
            mode = _PILLOW_MODES[np.atleast_3d(observation).shape[2]]
            image = Image.frombytes(mode, observation.shape[1::-1], observation.tobytes())
            resized = np.array(image.resize(size, Image.Resampling.BILINEAR))
        elif not system.IS_X86 and (alike := self._as_on_x86(observation)) is not None:
            resized = alike
        else:
            interpolation = cv2.INTER_AREA if self.method == "area" else cv2.INTER_LINEAR
            resized = cv2.resize(observation, size, interpolation=interpolation)
        return resized.reshape(self.height, self.width, *observation.shape[2:])

    def _as_on_x86(self, image: np.ndarray) -> np.ndarray | None:
        """Which is what the compiled stage and the traces give on every processor."""
        return resized_as_on_x86(image, (self.height, self.width), self.method)

    def observe(self) -> Any:
        return self.within(self.observation_space, np.asarray(self.inner.observe()))

    def within(self, space: Any, image: np.ndarray) -> Any:
        """`apply`, held to the bounds of the resized space."""
        resized = self.apply(image)
        if image.dtype.kind == "f":
            # OpenCV's weights can sum to a little over 1, which takes pure white out of the space.
            # An image that was outside it already is left as it is.
            low, high = space.low.item(0), space.high.item(0)
            if resized.max() > high >= image.max() or resized.min() < low <= image.min():
                resized.clip(low, high, out=resized)
        return resized


class ChannelsFirst(Filter):
    """Turns (height, width, channels) into (channels, height, width)."""

    role: ClassVar[Role | None] = Role.CHANNEL_ORDER

    def output_space(self, space: Space) -> Space:
        box = image_space(space)
        return reshaped(box, self.apply(box.low).shape)

    def apply(self, observation: Any) -> Any:
        if observation.ndim == 2:
            return observation[None]
        return np.ascontiguousarray(observation.transpose(2, 0, 1))
