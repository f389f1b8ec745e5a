"""Many rows of one MuJoCo model."""

import copy
import importlib
from typing import Any

import numpy as np

from envloom.core.batched_simulator import ALL, ArraySimulator, Index, RowError
from envloom.core.simulator import Simulator
from envloom.suites._mujoco.fields import Fields
from envloom.suites._mujoco.loading import import_mujoco
from envloom.suites._mujoco.profiler import Unprofiled

mujoco = import_mujoco()
Batch = importlib.import_module("mujoco.batch").Batch

_STATE = mujoco.mjtState.mjSTATE_INTEGRATION


class UnstableError(RowError):
    def __init__(self, row: int, warning: str) -> None:
        super().__init__(f"The physics state is invalid: MuJoCo raised {warning}.")
        self.row = row


class MujocoBatch(ArraySimulator):
    """The rows share one plain simulator, which draws their start states and their frames.

    Formulas run over every row, moved or not: that is faster than picking some out first.
    """

    probe_steps = 4

    def __init__(self, plain: Simulator, size: int, model: Any, data: Any) -> None:
        self.plain = plain
        self.size = size
        self.model = model
        self.data = data

    def _open(self, threads: int, persistent: bool) -> None:
        # Some tasks finish their model here, and Gymnasium renders nothing before it.
        self.plain.reset(0, None)
        stepped = self.model if persistent else _without_onlookers(self.model)
        self.physics = Batch(stepped, self.size, min(threads, self.size), persistent)
        self.fields = Fields(self.physics)
        self._placed = np.ones(self.size, bool)
        """The rows whose state was written since their last step, so that nothing is derived."""
        self._restored: dict[int, Any] = {}
        """For those that were loaded, what had been derived: some of it is a substep old."""

    def load_bare_row(self, row: int, state: dict[str, Any]) -> None:
        self.physics.state[row] = np.reshape(state["physics"], self.physics.nstate)
        self._placed[row] = True
        self._restored.pop(row, None)

    def show(self, row: int, frames: int) -> None:
        if self._placed[row] and row in self._restored:
            mujoco.mj_copyData(self.data, self.model, self._restored[row])
            return
        self.physics.get_data(row, self.data)
        if self._placed[row] or not self.physics.persistent:
            mujoco.mj_forward(self.model, self.data)
            mujoco.mj_setState(self.model, self.data, self.physics.state[row], _STATE)

    def _model_bytes(self) -> bytes:
        buffer = np.empty(mujoco.mj_sizeModel(self.model), np.uint8)
        mujoco.mj_saveModel(self.model, None, buffer)
        return buffer.tobytes()

    def _take_state(self, row: int, restored: bool = False) -> None:
        """Put the row where the plain simulator is."""
        mujoco.mj_getState(self.model, self.data, self.physics.state[row], _STATE)
        self._placed[row] = True
        if restored:
            self._restored[row] = copy.copy(self.data)
        else:
            self._restored.pop(row, None)

    def _advance(self, index: Index, substeps: int, stage: int) -> None:
        rows = None if index is ALL else np.asarray(index, np.int32)
        with Unprofiled():
            self.physics.step(rows, substeps, stage)
        self._placed[index] = False


def _without_onlookers(model: Any) -> Any:
    """Cameras and lights that follow no body, and no energies. `show` derives them all anew."""
    model = copy.copy(model)
    model.cam_mode[:] = model.light_mode[:] = mujoco.mjtCamLight.mjCAMLIGHT_FIXED
    model.opt.enableflags &= ~mujoco.mjtEnableBit.mjENBL_ENERGY.value
    return model


def write_joined(parts: list[np.ndarray], index: Index, out: np.ndarray) -> None:
    """Flatten each row of the parts, and put them side by side."""
    parts = [part if part.ndim == 2 else part.reshape(len(part), -1) for part in parts]
    if index is ALL:
        np.concatenate(parts, 1, out)
    else:
        out[index] = np.concatenate(parts, 1)[index]
