"""A game on the Atari core, as dynamics."""

from typing import Any

import numpy as np
from gymnasium import spaces

from envloom.core.dynamics import Dynamics, in_python
from envloom.core.simulator import Transition
from envloom.kernels.atari.game import (
    FULL_TURN,
    LIVES,
    RAM_SIZE,
    Emulator,
    FrameRecord,
    functions,
    paddle_turn,
)
from envloom.kernels.memory import copy_into
from envloom.suites.atari.polar import position_of

_REWARD, _SCORE_CHANGE = FrameRecord.reward.offset // 4, FrameRecord.score_change.offset // 4
_TERMINATED, _TRUNCATED = FrameRecord.terminated.offset, FrameRecord.truncated.offset


class Console(Dynamics):
    """It observes RAM. Compiled stages take the screens from `buffers`."""

    info_keys = reset_info_keys = ("lives",)
    borrowed = ("buffers", "changed_lines", "live_ram", "variables")

    def __init__(self, simulator: Any) -> None:
        self.simulator = simulator
        self.observation_space = spaces.Box(0, 255, (RAM_SIZE,), np.uint8)
        self.action_space = simulator.action_space
        self.codes = np.array(simulator.codes)
        self.codes.flags.writeable = False
        self.numbers = np.zeros(4, np.int32)
        self.flags = self.numbers.view(np.uint8)
        """These two are the last frame's `FrameRecord`."""
        self.reports_ram = simulator.settings.ram_in_info
        self.ram = np.zeros(RAM_SIZE, np.uint8)
        """The row's own copy, for infos."""
        if self.reports_ram:
            self.info_keys = self.reset_info_keys = ("lives", "ram")  # type: ignore[assignment]
        core = functions()
        self._reset, self._step, self._show = core.game_reset, core.game_step, core.game_show

    def plug_in(self, emulator: Emulator) -> None:
        self.address, self.lives = emulator.address, emulator.lives
        self.buffers, self.changed_lines = emulator.whole_buffers, emulator.changed_lines
        self.live_ram, self.variables = emulator.ram, emulator.variables

    def reset(self) -> None:
        if not self._reset(self.address):
            self._refuse()
        self.read_infos()

    def step(self, action: Any) -> Transition:
        return self.play(int(self.codes[action]), FULL_TURN)

    def play(self, code: int, turn: int) -> Transition:
        simulator, numbers = self.simulator, self.numbers
        self._step(self.address, code, turn, not simulator.is_unseen, numbers.ctypes.data)
        self.read_infos()
        simulator.hidden_score = float(numbers[_SCORE_CHANGE]) - float(numbers[_REWARD])
        return numbers[_REWARD], self.flags[_TERMINATED] != 0, self.flags[_TRUNCATED] != 0

    def read_infos(self) -> None:
        """Call it after any other change to the emulator, too."""
        self.lives = int(self.variables[LIVES])
        if self.reports_ram:
            copy_into(self.ram, self.live_ram)

    def observe(self, out: Any) -> None:
        copy_into(out, self.live_ram)

    def current_buffer(self) -> Any:
        return self._show(self.address)

    @in_python
    def _refuse(self) -> None:
        self.simulator.check_started(False)


class PolarConsole(Console):
    """For `continuous=True`."""

    def __init__(self, simulator: Any) -> None:
        super().__init__(simulator)
        self.threshold = float(simulator.settings.continuous_action_threshold)

    def step(self, action: Any) -> Transition:
        code = self.codes[position_of(action, self.threshold)]
        return self.play(int(code), paddle_turn(action[0]))
