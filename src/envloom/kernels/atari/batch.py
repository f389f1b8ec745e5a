"""The binding of batch.h: many games that step together, and the threads that step them."""

import ctypes
import functools
import math
import threading
from collections.abc import Callable, Sequence
from ctypes import c_bool, c_int32, c_int64, c_uint8, c_void_p
from typing import Any

import numpy as np

from envloom.kernels.atari.game import SCREEN_WIDTH, Emulator
from envloom.kernels.atari.library import library
from envloom.kernels.atari.observe import IMAGE_PADDING, AfterResize, FrameFormat
from envloom.kernels.atari.rules import ACTIONS

_NO_ROW = -1
_OBSERVER_ARRAYS = ("seen", "image", "resized", "frame", "stack")
_COLUMNS = ("tasks", "actions", "rewards", "score_changes", "frames", "lives")


class _Row(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("emulator", "format", *_OBSERVER_ARRAYS)),
        ("newest", c_int32),
        ("buffer", c_int32),
        ("codes", c_uint8 * len(ACTIONS)),
    )


class _Batch(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("queue", "rows", *_COLUMNS, "observations", "copies")),
        ("observation_size", c_int64),
        *((name, c_int32) for name in ("size", "repeat", "watches_lives")),
    )


@functools.cache
def _functions() -> ctypes.CDLL:
    core = library()
    signatures: dict[str, tuple[Any, ...]] = {
        "batch_open": (c_bool,),
        "batch_stop": (None,),
        "batch_close": (None,),
        "batch_begin": (c_int32,),
        "batch_go_on": (c_int32,),
        "batch_serve": (c_int32, c_int32),
        "batch_resume": (None, c_int32),
    }
    for name, (result, *arguments) in signatures.items():
        function = getattr(core, name)
        function.restype, function.argtypes = result, [c_void_p, *arguments]
    return core


class GameBatch:
    """A row can be told to play only once it has been given a format."""

    def __init__(self, size: int) -> None:
        self.tasks = np.zeros(size, np.uint8)
        self.actions, self.lives = np.zeros((2, size), np.int64)
        self.rewards, self.score_changes, self.frames = np.zeros((3, size))
        self._rows = (_Row * size)()
        self._arrays: dict[int, dict[str, np.ndarray]] = {}
        self._kept: list[Any] = []
        self._struct = _Batch(
            rows=ctypes.addressof(self._rows),
            size=size,
            **{name: getattr(self, name).ctypes.data for name in _COLUMNS},
        )
        self._address = ctypes.addressof(self._struct)
        self._core = _functions()
        self._threads: list[threading.Thread] = []
        self._observations: np.ndarray | None = None
        self._failure: tuple[int, BaseException] | None = None
        if not self._core.batch_open(self._address):
            raise MemoryError("The Atari core could not make its queue.")

    def set_step(self, repeat: int, watches_lives: bool) -> None:
        self._struct.repeat, self._struct.watches_lives = repeat, watches_lives

    def set_row(
        self, row: int, emulator: Emulator, codes: Sequence[int], frame_format: FrameFormat
    ) -> None:
        fields = frame_format.struct

        def zeros(*shape: int) -> np.ndarray:
            size = math.prod(shape)
            return np.zeros(size + IMAGE_PADDING, np.uint8)[:size].reshape(shape)

        image = zeros(*frame_format.image_shape)
        resized = zeros(*frame_format.resized_shape) if fields.method else image
        arrays = self._arrays[row] = {
            "seen": zeros(2, fields.screen_height, SCREEN_WIDTH),
            "image": image,
            "resized": resized,
            "frame": resized if fields.after == AfterResize.NOTHING else zeros(fields.frame_size),
            "stack": zeros(fields.depth, fields.frame_size),
        }
        self._rows[row] = _Row(
            emulator.address,
            frame_format.address,
            *(arrays[name].ctypes.data for name in _OBSERVER_ARRAYS),
            buffer=-1,
            codes=tuple(codes[: len(ACTIONS)]),
        )
        self._kept += [emulator, frame_format]

    def start(self, threads: int) -> None:
        """`threads` counts the caller's own."""
        for _ in range(min(threads, len(self.tasks)) - 1):
            thread = threading.Thread(target=self._serve, name="envloom", daemon=True)
            thread.start()
            self._threads.append(thread)

    def step(
        self, observations: np.ndarray, copies: np.ndarray | None, hand_back: Callable[[int], None]
    ) -> tuple[int, BaseException] | None:
        """Do each row's task. Both arrays are contiguous, with a row for each game."""
        struct, core, address = self._struct, self._core, self._address
        self._hand_back = hand_back
        if observations is not self._observations:
            self._observations = observations
            struct.observations = observations.ctypes.data
            struct.observation_size = observations[0].nbytes
        struct.copies = (
            None if copies is None else ctypes.addressof(c_uint8.from_buffer(copies.data))
        )
        row = core.batch_begin(address)
        while row != _NO_ROW:
            self._handle(row)
            row = core.batch_go_on(address)
        failure, self._failure = self._failure, None
        return failure

    def screens(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """Copies of the last two that the row observed, the older first."""
        seen, last = self._arrays[row]["seen"], self._rows[row].buffer
        return seen[1 - last].copy(), seen[last].copy()

    def stack(self, row: int) -> list[np.ndarray]:
        """Copies of its flat frames, the oldest first."""
        stack, oldest = self._arrays[row]["stack"], self._rows[row].newest + 1
        return [stack[(oldest + age) % len(stack)].copy() for age in range(len(stack))]

    def resume(self, row: int, frames: Sequence[np.ndarray]) -> None:
        stack = self._arrays[row]["stack"]
        for place, frame in zip(stack, frames, strict=True):
            place[:] = frame.reshape(-1)
        self._rows[row].newest = len(stack) - 1
        self._core.batch_resume(self._address, row)

    def close(self) -> None:
        if self._struct.queue:
            self._core.batch_stop(self._address)
            for thread in self._threads:
                thread.join()
            self._core.batch_close(self._address)

    def _serve(self) -> None:
        row = _NO_ROW
        while (row := self._core.batch_serve(self._address, row)) != _NO_ROW:
            self._handle(row)

    def _handle(self, row: int) -> None:
        try:
            self._hand_back(row)
        except BaseException as error:  # the other threads are still at work on the arrays
            self._failure = self._failure or (row, error)
