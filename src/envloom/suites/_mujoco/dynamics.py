"""Dynamics on MuJoCo: each row steps its own `mjData`, and reads the arrays where they lie."""

import ctypes
from typing import TYPE_CHECKING, Any

import numpy as np

from envloom.core.dynamics import Dynamics, in_python
from envloom.suites._mujoco.guard import MESSAGE_BYTES, address_of, guarded
from envloom.suites._mujoco.loading import import_mujoco

mujoco = import_mujoco()

_FUNCTIONS = (
    *("mj_step", "mj_step1", "mj_step2", "mj_forward", "mj_forwardSkip", "mj_resetData"),
    *("mj_kinematics", "mj_collision", "mj_rnePostConstraint", "mj_setConst"),
)
STEP, STEP1, STEP2, FORWARD, FORWARD_SKIP, RESET_DATA = range(6)
KINEMATICS, COLLISION, RNE_POST_CONSTRAINT, SET_CONST = range(6, len(_FUNCTIONS))

_SCALARS = {"time": "f8", "ncon": "i4", "timestep": "f8", "disableflags": "i4", "integrator": "i4"}
_MARK = 0x5EED1E55
_offsets: dict[str, int] = {}


class MujocoDynamics(Dynamics):
    """`borrowed` names arrays of `mjData` and `mjModel`, which become attributes.

    It may also name `warnings`, the count of each kind in column 1, and the scalars `time`, `ncon`,
    `timestep` and `disableflags`, as arrays of one item.
    """

    varied: tuple[str, ...] = ()
    """The model's arrays that differ between rows. With any, each row has a model of its own."""

    def __init__(self, model: Any, data: Any) -> None:
        self.guarded = guarded
        self.functions = np.array([address_of(name) for name in _FUNCTIONS])
        self.functions.flags.writeable = False
        self.message = np.zeros(MESSAGE_BYTES, np.uint8)
        self.attach(model, data)

    if TYPE_CHECKING:

        def __getattr__(self, borrowed: str) -> Any: ...

    def attach(self, model: Any, data: Any) -> None:
        self.model, self.data = model, data
        self.model_address, self.data_address = model._address, data._address
        for name in self.borrowed:
            setattr(self, name, self.find(name))

    def find(self, name: str) -> Any:
        model, data = self.model, self.data
        if name == "warnings":
            return _array_at(data.warning.lastinfo.ctypes.data, "i4", len(data.warning), 2)
        if name not in _SCALARS:
            return getattr(data if hasattr(data, name) else model, name)
        owner, start = (data, data._address) if hasattr(data, name) else (model.opt, model._address)
        if name not in _offsets:
            # The bindings give no scalar's address, so mark it and look, up to a later member.
            end = (data.energy if owner is data else model.vis.rgba.fog).ctypes.data
            items = _array_at(start, _SCALARS[name], (end - start) // int(_SCALARS[name][1]))
            before = getattr(owner, name)
            setattr(owner, name, _MARK)
            _offsets[name] = items.tobytes().index(items.dtype.type(_MARK).tobytes())
            setattr(owner, name, before)
        return _array_at(start + _offsets[name], _SCALARS[name], 1)

    def call(self, function: int, times: int) -> None:
        """Call one of the functions above on the row's model and data."""
        self.call_with(function, times, 0, 0)

    def call_with(self, function: int, times: int, first: int, second: int) -> None:
        model, data, message = self.model_address, self.data_address, self.message.ctypes.data
        if not self.guarded(self.functions[function], times, model, data, first, second, message):
            self.fail()

    @in_python
    def fail(self) -> None:
        raise mujoco.FatalError(self.message.tobytes().rstrip(b"\0").decode(errors="replace"))


def _array_at(address: int, dtype: str, *shape: int) -> np.ndarray:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, memoryview((ctypes.c_char * size).from_address(address)))
