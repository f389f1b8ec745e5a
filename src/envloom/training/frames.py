"""Stacks of frames as the numbers of frames that are each held once.

A frame is shared only where its bytes are seen to be equal. So nothing here knows how a protocol
pads or empties its stack, and what comes out is what went in.
"""

import math
from typing import NamedTuple

import numpy as np


class Layout(NamedTuple):
    """A stack of `shape` is `depth` frames, joined on its first axis or else on its last."""

    shape: tuple[int, ...]
    depth: int
    is_first: bool

    @property
    def frame_size(self) -> int:
        return math.prod(self.shape) // self.depth

    def frames_of(self, stacks: np.ndarray) -> np.ndarray:
        """A view of C-ordered stacks, indexed by stack, then frame, then twice within that."""
        inner = self.frame_size if self.is_first else self.shape[-1] // self.depth
        outer = self.frame_size // max(inner, 1)
        return stacks.reshape(len(stacks), outer, self.depth, inner).swapaxes(1, 2)


class StackStore:
    """One part of the observations, before and after each of `capacity` transitions."""

    def __init__(self, layout: Layout, dtype: np.dtype, capacity: int, num_envs: int) -> None:
        self._layout, self._dtype = layout, dtype
        self._block_length = max(capacity // 64, 16)
        self._blocks: dict[int, np.ndarray] = {}
        self._count = self._filled = 0
        self.before, self.after = np.zeros((2, capacity, layout.depth), np.int64)
        self._latest = np.zeros((num_envs, layout.depth), np.int64)
        self._shown = self._frames(np.zeros((num_envs, *layout.shape), dtype))
        self._is_known = np.zeros(num_envs, bool)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self._blocks.values(), self.before, self.after))

    def begin(self, envs: np.ndarray, stacks: np.ndarray) -> None:
        frames = self._frames(stacks)
        for env, stack in zip(envs.tolist(), frames, strict=True):
            self._latest[env] = self._numbered(env, stack)
            self._shown[env], self._is_known[env] = stack, True

    def advance(self, envs: np.ndarray, stacks: np.ndarray, slots: np.ndarray) -> None:
        self.before[slots] = self.after[slots] = self._latest[envs]
        self._filled = max(self._filled, int(slots.max()) + 1)
        frames = self._frames(stacks)
        for env, stack in zip(envs.tolist(), frames, strict=True):
            numbers = self._latest[env]
            if stack[:-1].tobytes() == self._shown[env, 1:].tobytes():  # nearly every step
                numbers[:] = [*numbers[1:], self._stored(stack[-1])]
            else:
                numbers[:] = self._numbered(env, stack)
            self._shown[env] = stack
        self.after[slots] = self._latest[envs]

    def stacks(self, numbers: np.ndarray) -> np.ndarray:
        stacks = np.empty((len(numbers), *self._layout.shape), self._dtype)
        for frames, own in zip(self._layout.frames_of(stacks), numbers.tolist(), strict=True):
            for at, number in enumerate(own):
                block, row = divmod(number, self._block_length)
                frames[at] = self._blocks[block][row].reshape(frames.shape[1:])
        return stacks

    def _frames(self, stacks: np.ndarray) -> np.ndarray:
        frames = self._layout.frames_of(np.ascontiguousarray(stacks, self._dtype))
        return np.ascontiguousarray(frames).reshape(*frames.shape[:2], self._layout.frame_size)

    def _numbered(self, env: int, stack: np.ndarray) -> list[int]:
        """Padding repeats a frame, and some protocols carry frames over a lost life."""
        known = {}
        if self._is_known[env] and self._layout.depth > 1:
            # Only a recent frame is taken again, or one that never changes would keep all since.
            recent = self._latest[env] >= self._count - self._block_length - self._latest.size
            frames = (frame.tobytes() for frame in self._shown[env, recent])
            known = dict(zip(frames, self._latest[env, recent].tolist(), strict=True))
        numbers = []
        for frame in stack:
            if (content := frame.tobytes()) not in known:
                known[content] = self._stored(frame)
            numbers.append(known[content])
        return numbers

    def _stored(self, frame: np.ndarray) -> int:
        block, row = divmod(self._count, self._block_length)
        if row == 0:
            self._drop_unused()
            self._blocks[block] = np.empty((self._block_length, len(frame)), self._dtype)
        self._blocks[block][row] = frame
        self._count += 1
        return self._count - 1

    def _drop_unused(self) -> None:
        # A stack that is being numbered may hold its newest frames already.
        oldest = self._count - self._layout.depth
        for numbers in (self.before[: self._filled], self.after[: self._filled], self._latest):
            oldest = numbers.min(initial=oldest)
        for block in [block for block in self._blocks if block < oldest // self._block_length]:
            del self._blocks[block]
