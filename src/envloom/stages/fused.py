"""Runs the leading image filters of a pipeline as kernels on palette indices."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from envloom.core.simulator import Layer, ResetOptions, Transition
from envloom.core.stage import Filter, Stage
from envloom.kernels.taps import ScreenFilters, can_resize
from envloom.stages.images import Crop, Gray, Resize
from envloom.stages.kernel_filters import KERNEL_GRAYS, kernel_for


class ScreenKernel(Protocol):
    most_screens: int

    def draw(self, screens: tuple[np.ndarray, ...]) -> np.ndarray: ...


class BringsKernel:
    """A simulator that has its own kernel for the `screen_filters` of its pipeline."""

    screen_kernel: ScreenKernel | None = None


def screen_filters(
    shape: tuple[int, int], palette: np.ndarray, stages: Sequence[Stage]
) -> tuple[ScreenFilters, int]:
    """What one kernel can do of a leading crop, gray and resize, and how many stages that is."""
    queue: list[Any] = list(stages)

    def take(kind: type, usable: Callable[[Any], bool] = lambda stage: True) -> Any:
        return queue.pop(0) if queue and type(queue[0]) is kind and usable(queue[0]) else None

    height, width = shape
    crop = take(Crop, lambda crop: crop.left == 0 and crop.right in (None, width)) or Crop()
    rows = range(height)[crop.top : crop.bottom]
    gray = take(Gray, lambda gray: palette.shape[1] == 3)
    colours = _gray_of_pairs(palette.tobytes(), gray) if gray else palette
    resize = take(
        Resize,
        lambda it: can_resize((len(rows), width), (it.height, it.width), it.method, colours.dtype),
    )
    target = (resize.height, resize.width, resize.method) if resize else None
    return ScreenFilters(shape, rows, colours, target), len(stages) - len(queue)


class FusedFilters(Layer):
    """Turns an indexed layer's screens into the frame that `filters` would make of them."""

    def __init__(self, inner: Layer, palette: np.ndarray, following: Sequence[Stage]) -> None:
        self._inner = inner
        self._palette = palette
        self.action_space = inner.action_space
        height, width, _ = inner.observation_space.shape or ()
        in_kernel, count = screen_filters((height, width), palette, following)
        rest: list[Any] = list(following[count:])
        resizes = next((at for at, s in enumerate(rest) if type(s) is not Resize), len(rest))
        grays = [s for s in rest[resizes:][:1] if type(s) is Gray and s.method in KERNEL_GRAYS]
        taken: list[Any] = list(following[: count + resizes + len(grays)])
        self.filters: list[Filter] = taken
        """The leading stages of `following` that this layer stands in for."""
        self.observation_space = functools.reduce(
            lambda space, stage: stage.output_space(space), self.filters, inner.observation_space
        )
        self._kernel = _kernel(getattr(inner, "simulator", None), in_kernel)
        dtype = np.dtype(self.observation_space.dtype)
        self._afterwards: list[Callable[[Any], Any]] = [
            *(resize.apply for resize in rest[:resizes]),
            *(kernel_for(gray, dtype) for gray in grays),
        ]
        for name in ("reset", "step", "info"):
            setattr(self, name, getattr(inner, name))

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self._inner.reset(seed, options)

    def step(self, action: Any) -> Transition:
        return self._inner.step(action)

    def observe(self) -> Any:
        screens = self._inner.observe()
        if len(screens) <= self._kernel.most_screens:
            frame = self._kernel.draw(screens)
            for apply in self._afterwards:
                frame = apply(frame)
            return frame
        frame = functools.reduce(np.maximum, (self._palette.take(screen, 0) for screen in screens))
        return functools.reduce(lambda image, stage: stage.apply(image), self.filters, frame)


def _kernel(simulator: object, filters: ScreenFilters) -> ScreenKernel:
    if isinstance(simulator, BringsKernel) and simulator.screen_kernel is not None:
        return simulator.screen_kernel
    from envloom.kernels.screen import Screen  # loads Numba

    return Screen(filters)


@functools.cache
def _gray_of_pairs(palette_bytes: bytes, gray: Gray) -> np.ndarray:
    """What the plain filter makes of the maximum of every two colours: (256 * 256, 1)."""
    palette = np.frombuffer(palette_bytes, np.uint8).reshape(256, 3)
    table: np.ndarray = gray.apply(np.maximum(palette[:, None], palette[None, :]))
    return np.ascontiguousarray(table).reshape(-1, 1)
