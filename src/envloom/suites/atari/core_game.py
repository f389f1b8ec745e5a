"""The methods of ale-py's `ALEInterface` that need a ROM, over the core."""

# ruff: noqa: N802  # the names are ale-py's

import ctypes
import functools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from ale_py import Action, ALEState

from envloom.errors import SnapshotError
from envloom.kernels.atari.game import (
    FULL_TURN,
    LIVES,
    RAM_SIZE,
    SCREEN_WIDTH,
    Emulator,
    frame_functions,
    paddle_turn,
)
from envloom.kernels.atari.rules import ACTIONS, COMMON_VARIABLES
from envloom.suites.atari.ale_state import parse_state
from envloom.suites.atari.core_state import StoredGame
from envloom.suites.atari.palette import palette_of

if TYPE_CHECKING:
    from envloom.kernels.recolour import Recolouring

_OVER = COMMON_VARIABLES.index("reported_over")
_NOOP, _RESET_SWITCH = ACTIONS.index("NOOP"), 40
_AUDIO_SIZE = 512


class CoreGame:
    """All of the game's state is the emulator's, so others may step it too."""

    def __init__(self, emulator: Emulator, frame_skip: int = 1) -> None:
        self.emulator, self._frame_skip = emulator, frame_skip
        self._spec = spec = emulator.cartridge.spec
        self._pointer = ctypes.c_void_p(emulator.address)
        self._act, self._look = frame_functions().game_act, frame_functions().game_look
        self._setup, self._progress = emulator.head.setup, emulator.progress
        self._variables = emulator.variables.data
        legal = spec.action_codes(full=True)
        self._codes = {code: code if code in legal else _NOOP for code in range(len(ACTIONS))}
        self._codes[_RESET_SWITCH] = _NOOP
        self._words = [buffer.reshape(-1).view(np.uint64) for buffer in emulator.buffers]

    def act(self, action: Action | int, paddle_strength: float = 1.0) -> int:
        code = self._codes.get(action._value_ if type(action) is Action else _whole(action, "act"))  # type: ignore[attr-defined]
        if code is None:
            raise RuntimeError(f"Invalid Player A Action: {action}")
        turn = FULL_TURN if paddle_strength == 1.0 else paddle_turn(paddle_strength)
        if self._frame_skip == 1:
            return self._act(self._pointer, code, turn)  # type: ignore[no-any-return]
        return sum(self._act(self._pointer, code, turn) for _ in range(self._frame_skip))

    def reset_game(self) -> None:
        self.check_started(self.emulator.reset())

    def check_started(self, has_started: bool) -> None:
        if not has_started:  # where ALE would hang
            raise RuntimeError(f"{self._spec.name} never reached mode {self._setup.mode}.")

    def game_over(self, with_truncation: bool = True) -> bool:
        return self._variables[_OVER] != 0 or (bool(with_truncation) and self.game_truncated())

    def game_truncated(self) -> bool:
        return 0 < self._setup.max_frames <= self._progress.episode_frame  # type: ignore[no-any-return]

    def lives(self) -> int:
        return self._variables[LIVES]

    def getFrameNumber(self) -> int:
        return self._progress.frame  # type: ignore[no-any-return]

    def getEpisodeFrameNumber(self) -> int:
        return self._progress.episode_frame  # type: ignore[no-any-return]

    def getLegalActionSet(self) -> list[Action]:
        return [Action(code) for code in self._spec.action_codes(full=True)]

    def getMinimalActionSet(self) -> list[Action]:
        return [Action(code) for code in self._spec.action_codes(full=False)]

    def getAvailableModes(self) -> list[int]:
        return list(self._spec.modes)

    def getAvailableDifficulties(self) -> list[int]:
        return list(self._spec.difficulties)

    def setMode(self, mode: int) -> None:
        if _whole(mode, "setMode") not in self._spec.modes:
            raise RuntimeError("Invalid game mode requested")
        self._setup.mode = int(mode)

    def setDifficulty(self, difficulty: int) -> None:
        if _whole(difficulty, "setDifficulty") not in self._spec.difficulties:
            raise RuntimeError("Invalid difficulty requested")
        self.emulator.draw()
        self._setup.difficulty = int(difficulty)

    def getScreenDims(self) -> tuple[int, int]:
        return self._spec.console.height, SCREEN_WIDTH

    def getScreen(self, buffer: Any = None) -> np.ndarray | None:
        return _given(self.emulator.buffers[self._look(self._pointer)], buffer, "getScreen")

    def getScreenRGB(self, buffer: Any = None) -> np.ndarray | None:
        return self._coloured(self._rgb, buffer, "getScreenRGB")

    def getScreenGrayscale(self, buffer: Any = None) -> np.ndarray | None:
        return self._coloured(self._gray, buffer, "getScreenGrayscale")

    def saveScreenPNG(self, path: str) -> None:
        from PIL import Image

        image: Any = self.getScreenRGB()
        Image.fromarray(image.repeat(2, axis=1)).save(path, "PNG")  # ALE's pixels are wide

    def getAudioSize(self) -> int:
        return _AUDIO_SIZE

    def getAudio(self, buffer: Any = None) -> np.ndarray | None:
        """Silence, as from ALE without `sound_obs`."""
        return _given(np.zeros(_AUDIO_SIZE, np.uint8), buffer, "getAudio")

    def getRAMSize(self) -> int:
        return RAM_SIZE

    def getRAM(self, buffer: Any = None) -> np.ndarray | None:
        return _given(self.emulator.ram, buffer, "getRAM")

    def setRAM(self, index: int, value: int) -> None:
        index, value = _whole(index, "setRAM"), _whole(value, "setRAM", below=256)
        if index >= RAM_SIZE:
            raise RuntimeError("setRAM index out of bounds.")
        self.emulator.draw()
        self.emulator.ram[index] = value

    def cloneState(self, include_rng: bool = False) -> ALEState:
        state = StoredGame(self.emulator.game, self.emulator.cartridge).state(include_rng)
        return ALEState(state.for_ale(self._spec))

    def restoreState(self, state: ALEState) -> None:
        """As in ALE, the screen and the action that stickiness would repeat stay as they are."""
        if not isinstance(state, ALEState):
            raise _wrong_type("restoreState", "an ALEState")
        self.emulator.draw()
        game = StoredGame(self.emulator.game.copy(), self.emulator.cartridge)
        try:
            game.read(parse_state(state.serialize(), self._spec), None)
        except (SnapshotError, ValueError) as error:
            raise RuntimeError(f"This state cannot be restored: {error}") from error
        self.emulator.game[:] = game.memory

    def cloneSystemState(self) -> ALEState:
        return self.cloneState(include_rng=True)

    def restoreSystemState(self, state: ALEState) -> None:
        self.restoreState(state)

    @functools.cached_property
    def _rgb(self) -> "Recolouring":
        return self._recolouring(grayscale=False)

    @functools.cached_property
    def _gray(self) -> "Recolouring":
        return self._recolouring(grayscale=True)

    def _recolouring(self, grayscale: bool) -> "Recolouring":
        from envloom.kernels.recolour import Recolouring  # loads Numba

        return Recolouring(palette_of(self._spec.name, grayscale), self.getScreenDims())

    def _coloured(self, colours: "Recolouring", buffer: Any, method: str) -> np.ndarray | None:
        shape = colours.shape
        out = np.empty(shape, np.uint8) if buffer is None else _checked(buffer, shape, method)
        colours.write(self._words[self._look(self._pointer)], out)
        return out if buffer is None else None


def _given(array: np.ndarray, buffer: Any, method: str) -> np.ndarray | None:
    if buffer is None:
        return array.copy()
    _checked(buffer, array.shape, method)[...] = array
    return None


def _checked(buffer: Any, shape: tuple[int, ...], method: str) -> np.ndarray:
    """A tensor will do too. ale-py takes a wrong length for a wrong type."""
    if not isinstance(buffer, np.ndarray) and hasattr(buffer, "__dlpack__"):
        buffer = np.from_dlpack(buffer)
    is_array = isinstance(buffer, np.ndarray) and buffer.dtype == np.uint8 and buffer.flags.carray
    if not is_array or (len(shape) == 1 and buffer.shape != shape):
        raise _wrong_type(method, f"a writable, contiguous uint8 array of shape {shape}")
    if buffer.shape != shape:
        raise RuntimeError(f"Invalid shape {buffer.shape}, expecting shape {shape}")
    return buffer  # type: ignore[no-any-return]


def _whole(value: Any, method: str, below: int = 2**32) -> int:
    try:
        if 0 <= (number := operator.index(value)) < below:
            return number
    except TypeError:
        pass
    raise _wrong_type(method, f"integers from 0 to {below - 1}")


def _wrong_type(method: str, accepted: str) -> TypeError:
    """It begins as the errors of ale-py's bindings do, which callers match."""
    return TypeError(
        f"{method}(): incompatible function arguments. "
        f"The following argument types are supported: {accepted}."
    )
