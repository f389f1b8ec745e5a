"""One running libretro core.

A core keeps its console in global variables, so each `Core` loads a copy of the library of its own.
"""

import _ctypes
import contextlib
import ctypes
import functools
import os
import struct
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int16, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from envloom.errors import ClosedError, ConfigError, SnapshotError, UnsupportedError
from envloom.suites._libretro import core_path
from envloom.support.system import memory_file

BUTTON_IDS = 16
_SYSTEM_RAM = 2
_JOYPAD, _ANALOG = 1, 5
_SET_PIXEL_FORMAT, _GET_VARIABLE, _GET_LOG_INTERFACE = 10, 15, 27
_FRAME = struct.Struct("NIIN")  # address, width, height and pitch
_LOGGED = struct.Struct("IN")  # level, and address of the message
_TUNABLES = "GLIBCXX_TUNABLES"
_libc = ctypes.CDLL(None)
_libc.fopen.restype = c_void_p
_globals_lock = threading.Lock()

# Every callback of a running core is a function written in C. Python runs signal handlers in the
# first Python function that it enters, and ctypes would swallow their exception: a Ctrl-C would be
# lost, and a button with it.
_IGNORE = CFUNCTYPE(c_bool)(bool)
_ACCEPT_AUDIO = CFUNCTYPE(c_size_t, c_size_t, c_size_t)(min)  # of an address and a count, the count


class _Game(ctypes.Structure):
    _fields_ = (("path", c_char_p), ("data", c_char_p), ("size", c_size_t), ("meta", c_char_p))


class Core:
    """A console one frame after power-on."""

    def __init__(self, name: str, rom: bytes, options: Mapping[str, str]) -> None:
        self._library = library = _private_copy(name)
        self._options = {key.encode(): value.encode() for key, value in options.items()}
        inputs = np.zeros((4, 8, 3, BUTTON_IDS), np.int16)  # port, device, index and id
        self.buttons = inputs[0, _JOYPAD, 0]
        self.stick = inputs[0, _ANALOG, 0, :2]
        self._frame = bytearray(_FRAME.size)
        self._logged = bytearray(_LOGGED.size)
        self._callbacks = {
            "video_refresh": CFUNCTYPE(None, c_size_t, c_uint, c_uint, c_size_t)(
                functools.partial(_FRAME.pack_into, self._frame, 0)
            ),
            "input_state": CFUNCTYPE(c_int16, c_uint, c_uint, c_uint, c_uint)(inputs.item),
            "input_poll": _IGNORE,
            "audio_sample": _IGNORE,
            "audio_sample_batch": _ACCEPT_AUDIO,
        }
        self._log = CFUNCTYPE(None, c_uint, c_size_t)(
            functools.partial(_LOGGED.pack_into, self._logged, 0)
        )
        self.run = library.retro_run
        self.run.restype = None
        for function in ("load_game", "serialize", "unserialize"):
            getattr(library, f"retro_{function}").restype = c_bool
        library.retro_serialize_size.restype = library.retro_get_memory_size.restype = c_size_t
        library.retro_get_memory_data.restype = c_void_p
        # Start-up needs a Python callback, and no signal handler runs outside the main thread.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(self._power_on, rom).result()
        self._unload = weakref.finalize(self, _unload, library, (self._callbacks, self._log))
        self._unload.atexit = False  # a daemon thread may still be inside the core
        self.state_size: int = library.retro_serialize_size()

    def memory(self) -> np.ndarray:
        """The console's RAM itself, which is gone once the core is closed."""
        if not self._unload.alive:
            raise ClosedError
        library = self._library
        return _view(
            library.retro_get_memory_data(_SYSTEM_RAM), library.retro_get_memory_size(_SYSTEM_RAM)
        )

    def image(self, pixel_bytes: int) -> np.ndarray | None:
        """The latest (height, width, pixel_bytes) image, valid until the next frame."""
        address, width, height, pitch = _FRAME.unpack(self._frame)
        if not (address and width and height):
            return None
        rows = _view(address, height * pitch).reshape(height, pitch)
        return rows[:, : width * pixel_bytes].reshape(height, width, pixel_bytes)

    def last_message(self) -> bytes:
        """The format string of the core's latest log entry."""
        address = _LOGGED.unpack(self._logged)[1]
        return ctypes.string_at(address) if address else b""

    def has_image(self) -> bool:
        return any(self._frame[: ctypes.sizeof(c_size_t)])

    def forget_image(self) -> None:
        _FRAME.pack_into(self._frame, 0, 0, 0, 0, 0)

    def save(self) -> bytes:
        state = ctypes.create_string_buffer(self.state_size)
        if not self._library.retro_serialize(state, c_size_t(self.state_size)):
            raise SnapshotError("The emulator cannot save its state.")
        return state.raw

    def load(self, state: bytes) -> None:
        # Not every core checks the length before it reads.
        if not isinstance(state, bytes) or len(state) != self.state_size:
            raise SnapshotError(
                f"The saved state does not have this core's {self.state_size} bytes."
            )
        if not self._library.retro_unserialize(state, c_size_t(self.state_size)):
            raise SnapshotError("The emulator refuses the saved state: it is of another ROM.")

    def close(self) -> None:
        self._unload()
        # A late call is then an AttributeError, and not a jump into unmapped memory.
        vars(self).pop("_library", None)
        vars(self).pop("run", None)
        self.forget_image()

    def _power_on(self, rom: bytes) -> None:
        library = self._library
        environment = CFUNCTYPE(c_bool, c_uint, c_void_p)(self._answer)
        library.retro_set_environment(environment)
        for name, callback in self._callbacks.items():
            getattr(library, f"retro_set_{name}")(callback)
        library.retro_init()
        # Not the file's own name, from which a core would guess the region.
        game = _Game(b"/dev/null/game", rom, len(rom), None)
        with _without_c_stdout():
            if not library.retro_load_game(ctypes.byref(game)):
                raise ConfigError("The emulator cannot load this ROM.")
            self._first_frame()  # some options are read no sooner
        library.retro_set_environment(_IGNORE)

    def _first_frame(self) -> None:
        self.run()

    def _answer(self, command: int, data: int) -> bool:
        if command == _GET_VARIABLE:
            key_and_value = ctypes.cast(data, POINTER(c_char_p))
            key_and_value[1] = value = self._options.get(key_and_value[0])
            return value is not None
        if command == _GET_LOG_INTERFACE:
            ctypes.cast(data, POINTER(c_void_p))[0] = ctypes.cast(self._log, c_void_p)
            return True
        return command == _SET_PIXEL_FORMAT


def _private_copy(name: str) -> Any:
    """The copy lies in memory, because a cluster's /tmp often forbids running code.

    The loader takes a name that it has seen for the same library, so a link gives a new one.
    """
    path = core_path(name)
    assert path is not None
    with memory_file(name) as copy, tempfile.TemporaryDirectory() as folder:
        copy.write(path.read_bytes())
        copy.flush()
        link = Path(folder, path.name)
        link.symlink_to(f"/proc/self/fd/{copy.fileno()}")
        try:
            with _without_exception_pool():
                return ctypes.CDLL(str(link))
        except OSError as error:
            raise UnsupportedError(f"Cannot load {path}: {error}") from None


@contextlib.contextmanager
def _without_exception_pool() -> Iterator[None]:
    """A core's own libstdc++ reserves 72 KB as it loads, and never gives them back."""
    with _globals_lock:
        os.putenv(_TUNABLES, "glibcxx.eh_pool.obj_count=0")
        try:
            yield
        finally:
            if _TUNABLES in os.environ:
                os.putenv(_TUNABLES, os.environ[_TUNABLES])
            else:
                os.unsetenv(_TUNABLES)


@contextlib.contextmanager
def _without_c_stdout() -> Iterator[None]:
    """Drops what a core prints as it starts. Python's own output does not pass through here."""
    stdout = c_void_p.in_dll(_libc, "stdout")
    with _globals_lock:
        real, stdout.value = stdout.value, _null_stream()
        try:
            yield
        finally:
            stdout.value = real


@functools.cache
def _null_stream() -> int:
    return int(_libc.fopen(os.devnull.encode(), b"we"))


def _view(address: int, size: int) -> np.ndarray:
    return np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(address)), np.uint8)


def _unload(library: Any, callbacks: object) -> None:
    """`callbacks` is only held, because a core may call them as it stops."""
    library.retro_unload_game()
    library.retro_deinit()
    _ctypes.dlclose(library._handle)
