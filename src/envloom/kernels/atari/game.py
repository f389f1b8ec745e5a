"""The binding of game.h: a loaded ROM, and one game running on it."""

import ctypes
import functools
import math
import weakref
from ctypes import c_bool, c_char_p, c_int32, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

import numpy as np

from envloom.kernels.atari.catalogue import GameSpec, game_spec
from envloom.kernels.atari.library import library
from envloom.kernels.atari.rules import COMMON_VARIABLES, MAX_VARIABLES, Compiler
from envloom.kernels.memory import allocate

SCREEN_WIDTH = 160
RAM_SIZE = 128
MERSENNE_WORDS = 624
FULL_TURN = 23_000
WITHOUT_VECTORS, WITHOUT_TRANSLATION = 1, 2
_CARTRIDGE_TYPES = ("2K", "4K", "F8", "F8SC", "F6", "F6SC", "E0", "FE", "DPC")
LIVES = COMMON_VARIABLES.index("reported_lives")


class Properties(ctypes.Structure):
    _fields_ = (
        *((name, c_int32) for name in ("type", "first_line", "height", "format")),
        ("paddles", c_bool * 2),
        ("swap_ports", c_bool),
        ("swap_paddles", c_bool),
        ("no_hmove_blanks", c_bool),
        ("black_and_white", c_bool),
        ("difficulty", c_uint8),
        ("without", c_uint8),
    )


class _Rules(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("initial", "choose", "frame", "restored")),
        *((name, c_int32) for name in ("default_mode", "paddle_max", "start_length")),
        ("start", c_uint8 * 512),
    )


class GameSetup(ctypes.Structure):
    _fields_ = (
        ("sticky_threshold", c_uint64),
        *((name, c_int32) for name in ("mode", "difficulty", "max_frames", "unused")),
    )


class _Progress(ctypes.Structure):
    _fields_ = (
        ("variables", c_int32 * MAX_VARIABLES),
        ("paddle", c_int32),
        *((name, c_uint32) for name in ("frame", "episode_frame", "played")),
        ("turn", c_int32),
        ("applied", c_uint8),
        ("previous_is_copy", c_bool),
    )


class _Mersenne(ctypes.Structure):
    _fields_ = (("words", c_uint32 * MERSENNE_WORDS), ("used", c_uint32))


class GameHead(ctypes.Structure):
    """A Game up to its console."""

    _fields_ = (("setup", GameSetup), ("progress", _Progress), ("sticky", _Mersenne))


class FrameRecord(ctypes.Structure):
    _fields_ = (
        *((name, c_int32) for name in ("reward", "score_change", "lives")),
        ("action", c_uint8),
        ("terminated", c_bool),
        ("truncated", c_bool),
    )


class Layout(NamedTuple):
    """Sizes and offsets in bytes, from `game_layout` in game.c."""

    game_size: int
    console: int
    screens_size: int
    changed: int
    buffer: int
    mid_frame: int
    history_size: int
    previous_screen: int
    actions: int
    max_height: int
    state_size: int
    extras_size: int


@functools.cache
def layout() -> Layout:
    return Layout(*(c_size_t * len(Layout._fields)).in_dll(library(), "game_layout"))


@functools.cache
def functions() -> ctypes.CDLL:
    """The library, with the types of the functions in game.h and console.h declared."""
    core = library()
    signatures: dict[str, tuple[Any, ...]] = {
        "cartridge_create": (c_void_p, c_char_p, c_size_t, c_void_p),
        "cartridge_destroy": (None, c_void_p),
        "console_save": (c_size_t, c_void_p, c_void_p, c_void_p),
        "console_save_extras": (None, c_void_p, c_void_p),
        "console_load": (c_size_t, c_void_p, c_void_p, c_char_p, c_size_t, c_char_p),
        "screens_overwritten": (None, c_void_p),
        "game_power_on": (c_bool, c_void_p, c_void_p, c_uint32),
        "game_seed": (None, c_void_p, c_uint32),
        "game_reset": (c_bool, c_void_p),
        "game_step": (None, c_void_p, c_int32, c_int32, c_bool, c_void_p),
        "game_act": (c_int32, c_void_p, c_int32, c_int32),
        "game_look": (c_int32, c_void_p),
        "game_draw": (None, c_void_p),
        "game_show": (c_int32, c_void_p),
        "game_play": (c_int32, c_void_p, c_int32, c_int32, c_void_p),
        "game_restored": (None, c_void_p, c_void_p),
    }
    for name, (result, *arguments) in signatures.items():
        function = getattr(core, name)
        function.restype, function.argtypes = result, arguments
    return core


@functools.cache
def frame_functions() -> ctypes.PyDLL:
    """For `game_act` and `game_look`, which keep the GIL.

    A frame takes microseconds, and getting the GIL back from a busy thread takes milliseconds.
    They declare no types, which would double the cost of a call: pass the emulator as a pointer.
    """
    return ctypes.PyDLL(library()._name)


def paddle_turn(strength: float) -> int:
    """ALE takes the strength as a float32, of either sign. No paddle turns 100 times as far."""
    return int(FULL_TURN * min(100.0, abs(np.float64(np.float32(strength)))))


def sticky_threshold(probability: float) -> int:
    """ALE keeps the probability as a float32, and compares it with a 32-bit draw over 2**32."""
    return math.ceil(float(np.float32(probability)) * 2**32)


class Cartridge:
    """A ROM with its compiled rules, which any number of emulators share.

    `without` holds the WITHOUT_* bits of the speed-ups to do without.
    """

    def __init__(self, spec: GameSpec, rom: bytes, without: int = 0) -> None:
        self.spec = spec
        console = spec.console
        # The format is left for the console to detect, since those frames leave their RAM behind.
        properties = Properties(
            type=_CARTRIDGE_TYPES.index(console.cartridge),
            first_line=console.first_line,
            height=console.height,
            paddles=(console.left_paddles, console.right_paddles),
            swap_ports=console.swap_ports,
            swap_paddles=console.swap_paddles,
            no_hmove_blanks=not console.hmove_blanks,
            difficulty=console.difficulty_at_power_on,
            without=without,
        )
        self.address: int = functions().cartridge_create(rom, len(rom), ctypes.byref(properties))
        if not self.address:
            raise MemoryError(f"The Atari core could not load {spec.name}.")
        # Not at exit, when a daemon thread may still be playing.
        weakref.finalize(self, functions().cartridge_destroy, self.address).atexit = False

        compiler = Compiler()
        self._programs = {
            name: np.array(compiler.compile(source), np.int32)
            for name, source in spec.sources().items()
        }
        start = spec.start_codes()
        self.rules = _Rules(
            **{name: program.ctypes.data for name, program in self._programs.items()},
            default_mode=spec.modes[0],
            paddle_max=spec.paddle_max if console.left_paddles else 0,
            start_length=len(start),
            start=tuple(start),
        )
        self.slots = {name: slot for slot, name in enumerate(compiler.variables)}
        """Where each of the rules' variables is."""


@functools.cache
def cartridge_of(game: str, rom: bytes) -> Cartridge:
    return Cartridge(game_spec(game), rom)


class Emulator:
    """One running game.

    >>> emulator = Emulator(Cartridge(game_spec("pong"), rom))
    >>> emulator.power_on(GameSetup(), seed=0) and emulator.reset()
    True
    >>> rewards = [frame.reward for frame in emulator.play(action=1, frames=4)]
    """

    def __init__(self, cartridge: Cartridge) -> None:
        sizes = layout()
        self.cartridge = cartridge
        parts = sizes.game_size, sizes.screens_size, sizes.history_size
        ends = np.cumsum([-(-size // 64) * 64 for size in parts])
        self.game, self.screens, history, _ = np.split(allocate(1, ends[-1])[0], ends)
        self.game = self.game[: sizes.game_size]
        self.before_reset = history[: sizes.game_size]
        self.actions = history[sizes.actions : sizes.history_size]

        self.head = GameHead.from_buffer(self.game.data)
        self.progress: Any = self.head.progress
        self.variables = np.frombuffer(self.progress.variables, np.int32)
        self._console = self.game[sizes.console :]
        self.ram = self._console[:RAM_SIZE]
        shape = (sizes.max_height, SCREEN_WIDTH)
        height, size = cartridge.spec.console.height, math.prod(shape)
        self.buffers = self.screens[: 2 * size].reshape(2, *shape)[:, :height]
        self._copy = history[sizes.previous_screen :][:size].reshape(shape)[:height]
        self._buffer_at = sizes.buffer
        self.changed_lines = self.screens[sizes.changed :][: 2 * sizes.max_height].reshape(2, -1)
        self.whole_buffers = self.screens[: 2 * size].reshape(2, *shape)

        places = (part.ctypes.data for part in (self.game, self.screens, history))
        self._struct = (c_void_p * 5)(cartridge.address, ctypes.addressof(cartridge.rules), *places)
        self.address = ctypes.addressof(self._struct)
        """Of the Emulator struct."""

    def power_on(self, setup: GameSetup, seed: int) -> bool:
        return bool(functions().game_power_on(self.address, ctypes.byref(setup), seed))

    def seed(self, seed: int) -> None:
        functions().game_seed(self.address, seed)

    def reset(self) -> bool:
        return bool(functions().game_reset(self.address))

    def play(self, action: int, frames: int = 1) -> list[Any]:
        """The FrameRecord of each frame that was played."""
        record = (FrameRecord * frames)()
        played = functions().game_play(self.address, action, frames, record)
        return record[:played]

    def draw(self) -> None:
        """Bring the screens up to date after `game_step`. Call it before you read or write."""
        functions().game_draw(self.address)

    @property
    def lives(self) -> int:
        return int(self.variables[LIVES])

    @property
    def screen(self) -> np.ndarray:
        return self.buffers[functions().game_show(self.address)]  # type: ignore[no-any-return]

    @property
    def other_buffer(self) -> np.ndarray:
        self.draw()
        return self.buffers[1 - self._console[self._buffer_at]]  # type: ignore[no-any-return]

    @property
    def previous_screen(self) -> np.ndarray:
        self.draw()
        return self._copy if self.progress.previous_is_copy else self.other_buffer

    def set_screens(self, screen: np.ndarray, other_buffer: np.ndarray) -> None:
        self.screen[...] = screen
        self.other_buffer[...] = other_buffer
        functions().screens_overwritten(self.screens.ctypes.data)
        self.progress.previous_is_copy = False
