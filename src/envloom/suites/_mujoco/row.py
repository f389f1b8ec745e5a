"""A compiled row of MuJoCo, as the suite's plain simulator shows and saves it."""

import copy
import ctypes
import mmap
import threading
from typing import Any

import numpy as np

from envloom.compiled.rows import Rows
from envloom.core.dynamics import DynamicsSimulator
from envloom.core.quantities import Quantity, is_model_field
from envloom.core.simulator import Simulator
from envloom.core.stand_in import StandIn
from envloom.suites._mujoco.dynamics import MujocoDynamics, mujoco
from envloom.suites._mujoco.fields import ModelFields
from envloom.suites._mujoco.guard import MESSAGE_BYTES, address_of, guarded
from envloom.suites._mujoco.saved import SavedModel

_STATE = mujoco.mjtState.mjSTATE_INTEGRATION
_COPY_DATA = address_of("mj_copyData")
_advise = ctypes.CDLL(None).madvise
_advise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


class MujocoRow(StandIn):
    """`dynamics` comes on the plain simulator's model and data, and each row gets others."""

    probe_steps = 4
    dynamics: MujocoDynamics

    def __init__(self, dynamics: MujocoDynamics, plain: Simulator) -> None:
        super().__init__(dynamics, plain)
        self.model, self.data = dynamics.model, dynamics.data
        plain.reset(0, None)  # some tasks finish their model here, and none is saved before
        self.stepped_model = _textureless(self.model)
        self._saved_model = SavedModel(self.model)
        self._models_differ = threading.Event()
        """One for all rows. Once it is set, they may differ in any real number of the model."""
        self._own: tuple[SavedModel, ModelFields] | None = None
        self._parameters: dict[str, Any] = {}

    def own_row(self, row: int) -> None:
        super().own_row(row)
        self._own = None
        model = _textureless(self.stepped_model) if self.dynamics.varied else self.stepped_model
        self.dynamics.attach(model, mujoco.MjData(model))

    def quantity(self, path: str) -> Quantity:
        shown = self.plain.quantity(path).unlocked()
        self._models_differ.set()
        is_template = self.dynamics.model is self.model
        return shown if is_template else self._own_model()[1].quantity(path)

    def set_parameter(self, name: str, value: Any) -> bool:
        if not is_model_field(name):
            return False
        self.quantity(name).assign(value)
        self._parameters.pop(name, None)  # the last one wins
        self._parameters[name] = copy.deepcopy(value)
        return True

    def parameters(self) -> dict[str, Any]:
        return self._parameters

    def _own_model(self) -> tuple[SavedModel, ModelFields]:
        if self._own is None:
            if self.dynamics.model is self.stepped_model:
                self.dynamics.attach(_textureless(self.stepped_model), self.dynamics.data)
            model = self.dynamics.model
            self._own = SavedModel(model), ModelFields(lambda: model)
        return self._own

    def show_physics(self) -> None:
        """Put the plain simulator's physics where the row's is."""
        if self._models_differ.is_set():
            self._saved_model.copy_reals(self._own_model()[0])
        for name in self.dynamics.varied:
            getattr(self.model, name)[:] = getattr(self.dynamics.model, name)
        _copy_data(self.data, self.model, self.dynamics.data)

    def take_physics(self) -> None:
        """Put the row's physics where the plain simulator's is."""
        if self._models_differ.is_set():
            self._own_model()[0].copy_reals(self._saved_model)
        for name in self.dynamics.varied:
            getattr(self.dynamics.model, name)[:] = getattr(self.model, name)
        _copy_data(self.dynamics.data, self.model, self.data)

    def model_constants(self) -> object:
        """What a snapshot can change of the plain simulator's model, and the rows share."""
        if self._models_differ.is_set():
            return self._saved_model.whole_settings()
        varied = {name: getattr(self.model, name).copy() for name in self.dynamics.varied}
        for name in varied:
            getattr(self.model, name)[:] = 0
        saved = self._saved_model.save()
        for name, values in varied.items():
            getattr(self.model, name)[:] = values
        settings = [np.asarray(value).tobytes() for value in saved["settings"].values()]
        return saved["model"][1].tobytes(), settings

    def place(self, state: Any) -> None:
        """Put the plain simulator's physics at a state vector, as release 0.1 stored it."""
        mujoco.mj_resetData(self.model, self.data)
        mujoco.mj_setState(self.model, self.data, state, _STATE)
        mujoco.mj_forward(self.model, self.data)
        mujoco.mj_setState(self.model, self.data, state, _STATE)


def _copy_data(target: Any, model: Any, source: Any) -> None:
    """MuJoCo 3.3's bindings have no `mj_copyData`."""
    message = ctypes.create_string_buffer(MESSAGE_BYTES + 1)
    addresses = target._address, model._address, source._address
    if not guarded(_COPY_DATA, 1, *addresses, 0, ctypes.addressof(message)):
        raise mujoco.FatalError(message.value.decode(errors="replace"))


def compiled_alone(dynamics: MujocoDynamics) -> Any:
    """`dynamics` with a compiled `reset`, `step` and `show`, on the model and data that it has."""
    DynamicsSimulator(dynamics)  # which gives it a generator and an `observation`
    return Rows(dynamics, 1).view(dynamics, 0)


def _textureless(model: Any) -> Any:
    """A copy that is never drawn, and gives back the pages of its textures: 12 MB in dm_control."""
    model = copy.copy(model)
    textures = model.tex_data
    skipped = -textures.ctypes.data % mmap.PAGESIZE
    if (pages := (textures.nbytes - skipped) // mmap.PAGESIZE) > 0:
        _advise(textures.ctypes.data + skipped, pages * mmap.PAGESIZE, mmap.MADV_DONTNEED)
    return model
