"""Stages that show earlier observations beside the current one."""

import copy
import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import cv2
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array

from envloom.core.simulator import Transition
from envloom.core.spaces import Space, is_shareable, leaves
from envloom.core.stage import HistoryStage, Role
from envloom.errors import RefusedOptionError
from envloom.stages.images import Gray, image_space
from envloom.support import limits
from envloom.support.values import Depth


def _join(frames: Sequence[np.ndarray], axis: str, out: np.ndarray | None = None) -> np.ndarray:
    if axis == "new":
        return np.stack(frames, out=out)
    is_image = frames[0].shape[2:] in ((1,), (3,)) and frames[0].dtype == np.uint8
    if axis == "last" and is_image and 1 < len(frames) <= 4:
        # NumPy interleaves bytes four to ten times slower.
        return cv2.merge(frames, out)
    return np.concatenate(frames, 0 if axis == "first" else -1, out=out)


class LazyFrames:
    """A stack that shares its frames with its neighbours. `np.asarray` joins them."""

    __slots__ = ("_axis", "dtype", "frames", "shape")

    def __init__(self, frames: tuple[np.ndarray, ...], axis: str, shape: tuple[int, ...]) -> None:
        self.frames = frames
        self._axis = axis
        self.shape = shape
        self.dtype = frames[0].dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(_join(self.frames, self._axis), dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __deepcopy__(self, memo: Any) -> "LazyFrames":
        return self


class Stack(HistoryStage):
    """Shows the last `depth` observations, oldest first.

    `axis` joins them on their `first` or `last` axis or along a `new` first one; `auto` is `last`
    for images with channels and `new` otherwise. `lazy` gives `LazyFrames`. Four quirks of
    the originals: `skip_ending` adds no frame on a terminal step, `skip_partial` adds none where an
    episode end cuts the repeat short, `across_lives` keeps the history when a reset stays in the
    same game, and `empty_at_life_loss` drops it already in the step that a lost life ends.
    """

    role: ClassVar[Role | None] = Role.STACK
    saved: ClassVar[tuple[str, ...] | None] = ("frames",)
    depth: Depth
    padding: Literal["repeat", "zero"] = "repeat"
    axis: Literal["auto", "first", "last", "new"] = "auto"
    lazy: bool = False
    skip_ending: bool = False
    across_lives: bool = False
    skip_partial: bool = False
    empty_at_life_loss: bool = False

    def setup(self) -> None:
        space = self.observation_space
        if not is_shareable(space):
            raise RefusedOptionError(f"it cannot stack observations of {space}.")
        size = sum(
            math.prod(leaf.shape or ()) * np.dtype(leaf.dtype).itemsize for leaf in leaves(space)
        )
        limits.require_modest_observation(size * self.depth)
        self._of_arrays = isinstance(space, spaces.Box)
        self._axis: str = self.axis
        if self.axis == "auto":
            self._axis = "last" if len(space.shape or ()) == 3 else "new"
        if self.padding == "zero":
            space = _holding_zero(space)
        if isinstance(space, spaces.Box):
            if not space.shape and self._axis != "new":
                raise RefusedOptionError(f"{space} has no axis to join on. Use axis='new'.")
            low, high = (_join([edge] * self.depth, self._axis) for edge in (space.low, space.high))
            self.observation_space = spaces.Box(low, high, dtype=low.dtype.type)
        elif self.lazy or self.axis not in ("auto", "new"):
            raise RefusedOptionError(f"lazy and joined stacks need a Box observation, not {space}.")
        else:
            self.observation_space = batch_space(space, self.depth)
        repeats = (s.values()["frames"] for s in self.stages_beneath() if s.role is Role.REPEAT)
        self._least_frames = next(repeats, 1) if self.skip_partial else 0
        self._pads_with_zeros = self.padding == "zero"
        self.frames: tuple[Any, ...] = ()

    def begin(self, observation: Any, seeded: bool) -> None:
        if self.across_lives and self.board.steps:
            self.advance(observation)
        else:
            self._start_over(observation)

    def _start_over(self, observation: Any) -> None:
        frame = self._kept(observation)
        filler = _zero_like(frame) if self._pads_with_zeros else frame
        self.frames = (filler,) * (self.depth - 1) + (frame,)

    def step(self, action: Any) -> Transition:
        whole_at = self.board.frames + self._least_frames
        transition = self.inner.step(action)
        if self.empty_at_life_loss and self.board.lost_life:
            self.begin(self.inner.observe(), False)
        elif self.board.frames >= whole_at and not (self.skip_ending and transition[1]):
            self.advance(self.inner.observe())
        return transition

    def advance(self, observation: Any) -> None:
        self.frames = (*self.frames[1:], self._kept(observation))

    def observe(self) -> Any:
        if self.lazy:
            for frame in self.frames:
                frame.flags.writeable = False  # its neighbours hold the same arrays
            return LazyFrames(self.frames, self._axis, self.observation_space.shape or ())
        if self._of_arrays:
            return _join(self.frames, self._axis)
        space = self.inner.observation_space
        out: Any = create_empty_array(space, self.depth)
        return concatenate(space, self.frames, out)

    def observe_into(self, out: np.ndarray) -> None:
        if self._of_arrays:
            _join(self.frames, self._axis, out)
        else:
            super().observe_into(out)

    def _kept(self, observation: Any) -> Any:
        if self._of_arrays:
            return np.array(observation, self.observation_space.dtype)
        return copy.deepcopy(observation)


def _holding_zero(space: Space) -> Space:
    """The space, widened where it has to be to contain the padding."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _holding_zero(part)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_holding_zero, space))
    dtype: Any = space.dtype
    if isinstance(space, spaces.Box):
        low, high = np.minimum(space.low, 0), np.maximum(space.high, 0)
        return spaces.Box(np.asarray(low, dtype), np.asarray(high, dtype), dtype=dtype)
    if isinstance(space, spaces.Discrete):
        start = min(int(space.start), 0)
        return spaces.Discrete(max(int(space.start + space.n), 1) - start, start=start, dtype=dtype)
    if isinstance(space, spaces.MultiDiscrete):
        starts, stops = np.minimum(space.start, 0), np.maximum(space.start + space.nvec, 1)
        return spaces.MultiDiscrete(stops - starts, dtype, start=starts)
    return space


def _zero_like(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _zero_like(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_zero_like, value))
    return np.zeros_like(value)


class FrameDiff(HistoryStage):
    """Appends (now - earlier + 255) // 2 as channels, `earlier` being `distance` steps back.

    With `gray` the difference of an RGB image takes one channel.
    """

    role: ClassVar[Role | None] = Role.DIFFERENCE
    saved: ClassVar[tuple[str, ...] | None] = ("frames",)
    distance: Depth = 1
    gray: bool = False

    def setup(self) -> None:
        space = image_space(self.observation_space)
        if space.dtype != np.uint8:
            raise RefusedOptionError(f"it needs a uint8 image, and the observation is {space}.")
        height, width, channels = np.atleast_3d(space.low).shape
        self._gray = Gray()
        if self.gray:
            self._gray.output_space(space)
        shape = (height, width, channels + (1 if self.gray else channels))
        limits.require_modest_observation(math.prod(shape))
        self.observation_space = spaces.Box(0, 255, shape, np.uint8)
        self.frames: tuple[np.ndarray, ...] = ()

    def begin(self, observation: Any, seeded: bool) -> None:
        self.frames = (np.atleast_3d(observation).copy(),) * (self.distance + 1)

    def advance(self, observation: Any) -> None:
        self.frames = (*self.frames[1:], np.atleast_3d(observation).copy())

    def observe(self) -> Any:
        now, earlier = self.frames[-1], self.frames[0]
        if self.gray:
            now, earlier = self._gray.apply(now), self._gray.apply(earlier)
        difference = (now.astype(np.int16) - earlier + 255) // 2
        return np.concatenate([self.frames[-1], difference.astype(np.uint8)], -1)
