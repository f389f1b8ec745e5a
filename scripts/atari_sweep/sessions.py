"""A session is one run from power on: its setup, its inputs, and what ALE showed on each frame."""

import ctypes
import dataclasses
import json
import zlib

import numpy as np
from ale_py import ALEInterface, LoggerMode

from envloom.kernels.atari.catalogue import game_spec
from envloom.kernels.atari.game import (
    FULL_TURN,
    Emulator,
    FrameRecord,
    GameSetup,
    functions,
    sticky_threshold,
)
from envloom.suites.atari.roms import rom_path

COLUMNS = ("screen", "RAM", "reward", "lives", "terminated", "truncated")


@dataclasses.dataclass(frozen=True)
class Setup:
    game: str
    mode: int
    difficulty: int = 0
    sticky_actions: float = 0.0
    max_frames: int = 0
    seed: int = 0


def play(action, frames, stop_at_lost_life=False):
    """An input. If the episode ends, a reset follows it."""
    return (action, frames, int(stop_at_lost_life))


def write(address, value):
    """An input that sets a byte of RAM."""
    return (address & 0x7F, 0, value)


@dataclasses.dataclass
class Session:
    setup: Setup
    inputs: list
    expected: np.ndarray | None = None
    """COLUMNS for each reset and each frame, in order. The first two are checksums."""


def save_sessions(path, sessions):
    arrays = {"setups": json.dumps([dataclasses.asdict(session.setup) for session in sessions])}
    for index, session in enumerate(sessions):
        arrays[f"inputs{index}"] = np.array(session.inputs, np.uint8)
        arrays[f"expected{index}"] = session.expected
    draft = path.with_suffix(".draft.npz")
    np.savez_compressed(draft, **arrays)
    draft.replace(path)


def load_sessions(path):
    with np.load(path) as arrays:
        return [
            Session(Setup(**setup), arrays[f"inputs{index}"].tolist(), arrays[f"expected{index}"])
            for index, setup in enumerate(json.loads(arrays["setups"].item()))
        ]


def start_ale(setup):
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setInt("random_seed", setup.seed)
    ale.setFloat("repeat_action_probability", setup.sticky_actions)
    ale.setInt("max_num_frames_per_episode", setup.max_frames)
    ale.loadROM(rom_path(setup.game))
    ale.setMode(setup.mode)
    if setup.difficulty:
        ale.setDifficulty(setup.difficulty)
    ale.reset_game()
    return ale


def start_core(setup, cartridge):
    emulator = Emulator(cartridge)
    threshold = sticky_threshold(setup.sticky_actions)
    game = GameSetup(threshold, setup.mode, setup.difficulty, setup.max_frames)
    if not (emulator.power_on(game, setup.seed) and emulator.reset()):
        raise Difference(f"{setup}: the core never reaches its mode")
    return emulator


def record(session):
    """Play the session on ALE, and keep what it shows."""
    ale = start_ale(session.setup)
    screen = np.empty((game_spec(session.setup.game).console.height, 160), np.uint8)
    ram = np.empty(128, np.uint8)
    rows = []

    def observe(reward, terminated, truncated):
        ale.getScreen(screen)
        ale.getRAM(ram)
        lives = ale.lives()
        rows.append((zlib.crc32(screen), zlib.crc32(ram), reward, lives, terminated, truncated))
        return lives

    lives = observe(0, False, False)
    for first, frames, last in session.inputs:
        if not frames:
            ale.setRAM(first, last)
        for _ in range(frames):
            reward = ale.act(first)
            terminated, truncated = ale.game_over(False), ale.game_truncated()
            before, lives = lives, observe(reward, terminated, truncated)
            if terminated or truncated:
                ale.reset_game()
                lives = observe(0, False, False)
            if terminated or truncated or (last and lives != before):
                break
    session.expected = np.array(rows, np.int64)
    return session


class Difference(AssertionError):  # noqa: N818
    pass


def played(emulator, action, frames, stop_at_lost_life):
    """As a repeat plays them, with the last two drawn."""
    lives = emulator.lives
    for remaining in range(frames, 0, -1):
        frame = FrameRecord()
        draws = remaining <= 2
        functions().game_step(emulator.address, action, FULL_TURN, draws, ctypes.byref(frame))
        yield frame
        if frame.terminated or frame.truncated or (stop_at_lost_life and frame.lives != lives):
            return


def replay(session, cartridge, every_frame):
    """Play the session on the core, and raise Difference where it first leaves ALE's record.

    With `every_frame` each frame is a call of its own. Otherwise an input draws
    and shows only its last two screens and its last RAM.
    """
    expected = session.expected.tolist()
    emulator = start_core(session.setup, cartridge)
    row = 0

    def compare(found, wanted, columns):
        if found != wanted:
            values = zip(columns, found, wanted, strict=True)
            wrong = ", ".join(
                f"{name} {ours} for {ales}" for name, ours, ales in values if ours != ales
            )
            how = "frame by frame" if every_frame else "in steps"
            raise Difference(f"{session.setup}, {how}, row {row}: {wrong}")

    def compare_memory():
        found = [zlib.crc32(emulator.screen), zlib.crc32(emulator.ram), emulator.lives]
        compare(found, [*expected[row][:2], expected[row][3]], ("screen", "RAM", "lives"))

    compare_memory()
    for first, frames, last in session.inputs:
        if not frames:
            emulator.ram[first] = last
            continue
        lives = emulator.lives
        for length in [1] * frames if every_frame else [frames]:
            for frame in played(emulator, first, length, stop_at_lost_life=last):
                row += 1
                found = [frame.reward, frame.lives, frame.terminated, frame.truncated]
                compare(found, expected[row][2:], COLUMNS[2:])
            compare_memory()
            if not every_frame:
                previous = zlib.crc32(emulator.previous_screen)
                compare([previous], expected[row - 1][:1], ["previous screen"])
            if frame.terminated or frame.truncated:
                row += 1
                compare([emulator.reset()], [True], ["reset"])
                compare_memory()
                break
            if last and frame.lives != lives:
                break
    compare([row + 1], [len(expected)], ["rows"])
