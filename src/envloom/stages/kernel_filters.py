"""The grays and resizes that a kernel gives byte for byte, and several times faster."""

from collections.abc import Callable
from typing import Any

import numpy as np

from envloom.core.stage import Filter, Stage
from envloom.kernels.taps import can_resize
from envloom.stages.images import GRAY_WEIGHTS, Gray, Resize

KERNEL_GRAYS: dict[str, tuple[float, float, float, float]] = {
    "mean": (1.0, 1.0, 1.0, 3.0),
    **{
        method: (float(weights[0]), float(weights[1]), float(weights[2]), 1.0)
        for method, weights in GRAY_WEIGHTS.items()
        if weights.dtype == np.float64
    },
}
"""The weights and divisor of each gray that is summed term by term in float64."""
_PIXELS_WORTH_LOADING_NUMBA = 128 * 128


def kernel_for(gray: Gray, dtype: np.dtype) -> Callable[[np.ndarray], np.ndarray]:
    """What stands in for `gray.apply`."""
    from envloom.kernels.gray import weigh  # loads Numba

    weights = KERNEL_GRAYS[gray.method]

    def apply(image: np.ndarray) -> np.ndarray:
        out = np.empty((*image.shape[:2], 1), dtype)
        weigh(image.reshape(3 * out.size), *weights, out.reshape(-1))
        return out

    return apply


class _KernelGray(Filter):
    gray: Any

    def setup(self) -> None:
        self.observation_space = self.gray.output_space(self.inner.observation_space)
        self._kernel = kernel_for(self.gray, np.dtype(self.observation_space.dtype))

    def apply(self, observation: Any) -> Any:
        return self._kernel(observation)


class _KernelResize(Filter):
    resize: Any

    def setup(self) -> None:
        from envloom.kernels.area import shrinking  # loads Numba

        source: Any = self.inner.observation_space
        self.observation_space = self.resize.output_space(source)
        self._shape = source.shape if _has_kernel(self.resize, source) else None
        if self._shape is not None:
            self._kernel = shrinking(self._shape, self.resize.height, self.resize.width)

    def apply(self, observation: Any) -> Any:
        # A user's environment may replace its space, or give another dtype than it declares.
        if observation.shape == self._shape and observation.dtype == np.uint8:
            return self._kernel(observation)
        return self.resize.within(self.observation_space, observation)


def _has_kernel(resize: Resize, source: Any) -> bool:
    size = resize.height, resize.width
    is_bytes = source.dtype == np.uint8 and resize.method == "area"
    return is_bytes and can_resize(source.shape[:2], size, "area", source.dtype)


def fastest(bound: Stage) -> Stage:
    """`bound`, or a stage on the same layer that gives its bytes sooner."""
    source = bound.inner.observation_space
    if np.prod((source.shape or ())[:2]) < _PIXELS_WORTH_LOADING_NUMBA:
        return bound
    if type(bound) is Gray and bound.method in KERNEL_GRAYS:
        return _KernelGray(bound.replace()).bind(bound.inner, bound.board)
    if type(bound) is Resize and _has_kernel(bound, source):
        return _KernelResize(bound.replace()).bind(bound.inner, bound.board)
    return bound
