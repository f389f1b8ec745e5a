"""A game on the Atari core, as dynamics."""

from typing import Any

import numpy as np
from gymnasium import spaces

from envloom.core.dynamics import Dynamics, in_python
from envloom.core.simulator import Transition
from envloom.kernels.atari.game import LIVES, RAM_SIZE, Emulator, FrameRecord, functions

_REWARD, _SCORE_CHANGE = FrameRecord.reward.offset // 4, FrameRecord.score_change.offset // 4
_TERMINATED, _TRUNCATED = FrameRecord.terminated.offset, FrameRecord.truncated.offset


class Console(Dynamics):
    """It observes RAM. Compiled stages take the screens from `buffers`."""

    info_keys = reset_info_keys = ("lives",)
    borrowed = ("buffers", "changed_lines", "ram", "variables")

    def __init__(self, simulator: Any) -> None:
        self.simulator = simulator
        self.observation_space = spaces.Box(0, 255, (RAM_SIZE,), np.uint8)
        self.action_space = simulator.action_space
        self.codes = np.array(simulator.codes)
        self.codes.flags.writeable = False
        self.numbers = np.zeros(4, np.int32)
        self.flags = self.numbers.view(np.uint8)
        """These two are the last frame's `FrameRecord`."""
        core = functions()
        self._reset, self._step, self._show = core.game_reset, core.game_step, core.game_show

    def plug_in(self, emulator: Emulator) -> None:
        self.address, self.lives = emulator.address, emulator.lives
        self.buffers, self.changed_lines = emulator.whole_buffers, emulator.changed_lines
        self.ram, self.variables = emulator.ram, emulator.variables

    def reset(self) -> None:
        if not self._reset(self.address):
            self._refuse()
        self.lives = int(self.variables[LIVES])

    def step(self, action: Any) -> Transition:
        simulator, numbers = self.simulator, self.numbers
        self._step(
            self.address, int(self.codes[action]), not simulator.is_unseen, numbers.ctypes.data
        )
        self.lives = int(self.variables[LIVES])
        simulator.hidden_score = float(numbers[_SCORE_CHANGE]) - float(numbers[_REWARD])
        return numbers[_REWARD], self.flags[_TERMINATED] != 0, self.flags[_TRUNCATED] != 0

    def observe(self, out: Any) -> None:
        for at in range(RAM_SIZE):
            out[at] = self.ram[at]

    def current_buffer(self) -> Any:
        return self._show(self.address)

    @in_python
    def _refuse(self) -> None:
        self.simulator.check_started(False)
