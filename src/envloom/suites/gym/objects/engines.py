"""Native objects that can be refilled but not made, so only those that a constructor made."""

import ctypes
import io
import sys
from typing import Any

import numpy as np

from envloom.env.pipeline import Pipeline
from envloom.errors import SnapshotError
from envloom.suites.gym.objects.kinds import Kind, Parts, define
from envloom.suites.gym.objects.program import Program

_READS_CONTACTS = {"contact", "ncon", "nefc", "efc_force", "mj_contactForce"}
"""A restore finds contacts anew, one substep later than the step that had left them."""
_PHYSICS_OWN = ("_contexts", "_data", "_named", "_warnings", "_new_warnings")


def _cannot_make(*_: Any) -> Any:
    raise SnapshotError("This environment was built without one of the snapshot's native objects.")


def _in_place(name: str, split: Any, fill: Any, **options: Any) -> Kind:
    return define(name, (), split, _cannot_make, fill, is_native=True, **options)


def _saved(model: Any, data: Any = None) -> Any:
    from envloom.suites._mujoco.saved import SavedModel, SavedPhysics  # loads MuJoCo

    return SavedModel(model) if data is None else SavedPhysics(model, data)


def _split_physics(physics: Any) -> Parts:
    own = {key: value for key, value in vars(physics).items() if not key.startswith(_PHYSICS_OWN)}
    return _saved(*memories_of(physics)).save(), [own]


def _fill_physics(physics: Any, saved: Any, items: list[Any]) -> None:
    _saved(*memories_of(physics)).load(saved)
    vars(physics).update(items[0])


_MODEL = _in_place(
    "MjModel",
    lambda model: (_saved(model).save(), []),
    lambda model, saved, _: _saved(model).load(saved),
)
_DATA = _in_place(
    "MjData",
    lambda data: (_saved(data.model, data).save(), []),
    lambda data, saved, _: _saved(data.model, data).load(saved),
)
_PHYSICS = _in_place("Physics", _split_physics, _fill_physics, reads_items=True)
_PIPELINE = _in_place(
    "Pipeline",
    lambda env: (env.save_state(), []),
    lambda env, state, _: env.load_state(state),
)
_FILE = _in_place("file", lambda file: (file.tell(), []), lambda file, at, _: file.seek(at))
_C_DATA = _in_place(
    "ctypes",
    lambda value: (bytes(value), []),
    lambda value, data, _: (
        (ctypes.c_char * ctypes.sizeof(value)).from_buffer(value).__setattr__("raw", data)
    ),
)


def kind_of(value: Any, program: Program) -> Kind | None:
    if isinstance(value, Pipeline):
        return _PIPELINE
    if isinstance(value, io.IOBase):
        return _FILE if _can_tell(value) and not value.writable() else None
    if isinstance(value, ctypes._SimpleCData | ctypes.Array | ctypes.Structure):
        return None if _holds_pointers(type(value)) else _C_DATA
    if _is_instance(value, "dm_control.mujoco.engine", "Physics"):
        return _PHYSICS
    if _is_instance(value, "mujoco", "MjData"):
        return None if program.names & _READS_CONTACTS else _DATA
    return _MODEL if _is_instance(value, "mujoco", "MjModel") else None


def memories_of(value: Any) -> list[Any]:
    """The MuJoCo model and data that this is or holds."""
    if _is_instance(value, "dm_control.mujoco.engine", "Physics"):
        return [value.model.ptr, value.data.ptr]
    is_memory = _is_instance(value, "mujoco", "MjModel") or _is_instance(value, "mujoco", "MjData")
    return [value] if is_memory else []


def model_of(value: Any) -> Any:
    """The MuJoCo model that this is or holds, or None."""
    return next((one for one in memories_of(value) if _is_instance(one, "mujoco", "MjModel")), None)


def fields_of(value: Any) -> dict[str, np.ndarray]:
    """The arrays of real numbers in a MuJoCo object, by names such as `1.qpos`."""
    fields = {}
    for at, memory in enumerate(memories_of(value)):
        for prefix, owner in (("", memory), ("opt.", getattr(memory, "opt", None))):
            for name in dir(owner):
                field = None if name.startswith("_") else getattr(owner, name)
                if isinstance(field, np.ndarray) and field.dtype.kind == "f" and field.size:
                    fields[f"{at}.{prefix}{name}"] = field
    return fields


def _is_instance(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _can_tell(file: io.IOBase) -> bool:
    try:
        return file.tell() >= 0
    except OSError:  # a pipe, or a text file that is being iterated
        return False


def _holds_pointers(cls: Any) -> bool:
    if issubclass(cls, ctypes.Structure):
        return any(_holds_pointers(field[1]) for field in cls._fields_)
    if issubclass(cls, ctypes.Array):
        return _holds_pointers(cls._type_)
    return not issubclass(cls, ctypes._SimpleCData) or cls._type_ in "PzZO"
