"""Stops MuJoCo's profiler, whose clock takes up to a third of a small model's step.

The Python bindings install it, and `set_mjcb_time(None)` only installs it again.
"""

import ctypes

from envloom.suites._mujoco.loading import mujoco_library

_clock = ctypes.c_void_p.in_dll(mujoco_library(), "mjcb_time")


class Unprofiled:
    """Inside this context `MjData.timer` stands still. The caller's own MuJoCo keeps its clock."""

    __slots__ = ("_before",)

    def __enter__(self) -> None:
        self._before, _clock.value = _clock.value, None

    def __exit__(self, *_: object) -> None:
        if self._before is not None:  # else an outer context, or another thread's, puts it back
            _clock.value = self._before
