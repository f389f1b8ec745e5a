"""Stops MuJoCo's profiler, whose clock takes up to a third of a small model's step.

The Python bindings install it, and `set_mjcb_time(None)` only installs it again.
"""

import ctypes

from envloom.suites._mujoco.loading import import_mujoco

# A symbol is also looked up in the libraries that a module links, so this finds libmujoco's.
_clock = ctypes.c_void_p.in_dll(ctypes.CDLL(import_mujoco()._functions.__file__), "mjcb_time")


class Unprofiled:
    """Inside this context `MjData.timer` stands still. The caller's own MuJoCo keeps its clock."""

    __slots__ = ("_before",)

    def __enter__(self) -> None:
        self._before, _clock.value = _clock.value, None

    def __exit__(self, *_: object) -> None:
        if self._before is not None:  # else an outer context, or another thread's, puts it back
            _clock.value = self._before
