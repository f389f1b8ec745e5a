"""The `ale` of a game that envloom plays on the core."""

# ruff: noqa: N802  # the names are ale-py's

import os
from typing import TYPE_CHECKING

from ale_py import Action, ALEState, LoggerMode

from envloom.errors import UnsupportedError
from envloom.suites.atari.core_game import CoreGame
from envloom.suites.atari.interface import ALEInterface
from envloom.suites.atari.roms import rom_path

if TYPE_CHECKING:
    from envloom.suites.atari.core_simulator import CoreSimulator


class RowInterface(ALEInterface):
    """It does what the `ale` of `AtariSimulator` does, which is sticky only where it must be."""

    core: CoreGame

    def __init__(self, simulator: "CoreSimulator") -> None:
        self.setLoggerMode(LoggerMode.Error)
        super().__init__()
        self.core, self._console = CoreGame(simulator.emulator), simulator.dynamics
        self._is_sticky = simulator.draws_at_reset
        self.setString("rom_file", str(rom_path(simulator.game)))
        self.setFloat(
            "repeat_action_probability", simulator.settings.sticky_actions * self._is_sticky
        )
        self.setInt("max_num_frames_per_episode", simulator.settings.max_frames or 0)

    def loadROM(self, rom: str | os.PathLike[str]) -> None:
        raise UnsupportedError(
            "This game's ROM cannot be loaded anew from outside. Reset with a seed, or pass "
            "tuned=False."
        )

    def act(self, action: Action | int, paddle_strength: float = 1.0) -> int:
        play = self.core.act if self._is_sticky else self._act_without_draws
        reward = play(action, paddle_strength)
        self._console.read_infos()
        return reward

    def reset_game(self) -> None:
        self.core.reset_game()
        self._console.read_infos()

    def restoreState(self, state: ALEState) -> None:
        self.core.restoreState(state)
        self._console.read_infos()

    restoreSystemState = restoreState  # noqa: N815

    def _act_without_draws(self, action: Action | int, paddle_strength: float) -> int:
        emulator = self.core.emulator
        head, progress = emulator.head, emulator.progress
        generator = type(head.sticky).from_buffer_copy(head.sticky)
        threshold = head.setup.sticky_threshold
        held = progress.applied, progress.turn
        head.setup.sticky_threshold = 0
        try:
            return self.core.act(action, paddle_strength)
        finally:
            emulator.draw()
            head.sticky, head.setup.sticky_threshold = generator, threshold
            progress.applied, progress.turn = held
