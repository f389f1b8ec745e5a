"""The compiled objects that envloom knows. They cannot be made, so a restore refills them."""

import ctypes
import io
import sys
import weakref
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from envloom.env.pipeline import Pipeline
from envloom.errors import SnapshotError
from envloom.snapshots.kinds import Kind, Parts, define

_PHYSICS_OWN = ("_contexts", "_data", "_named", "_warnings", "_new_warnings")
ENGINES: set[str] = set()
_copies: "weakref.WeakValueDictionary[Any, np.ndarray]" = weakref.WeakValueDictionary()
"""Shared by the environments of a process, since meshes and textures are large."""


def _engine(name: str, split: Callable[[Any], Parts], fill: Callable[..., object]) -> Kind:
    ENGINES.add(name)
    return define(name, (), split, None, fill)


def _saved(model: Any, data: Any = None) -> Any:
    from envloom.suites._mujoco.saved import SavedModel, SavedPhysics  # loads MuJoCo

    return SavedModel(model) if data is None else SavedPhysics(model, data)


def _split_physics(physics: Any) -> Parts:
    own = {key: value for key, value in vars(physics).items() if not key.startswith(_PHYSICS_OWN)}
    return _saved(*_memories_of(physics)).save(), [own]


def _fill_physics(physics: Any, saved: Any, items: list[Any]) -> None:
    _saved(*_memories_of(physics)).load(saved)
    vars(physics).update(items[0])


def _fill_c_data(value: Any, data: bytes, _: Any) -> None:
    (ctypes.c_char * ctypes.sizeof(value)).from_buffer(value).raw = data


_MODEL = _engine("MjModel", lambda m: (_saved(m).save(), []), lambda m, s, _: _saved(m).load(s))
_DATA = _engine(
    "MjData",
    lambda data: (_saved(data.model, data).save(), []),
    lambda data, saved, _: _saved(data.model, data).load(saved),
)
_PHYSICS = _engine("Physics", _split_physics, _fill_physics)
_PIPELINE = _engine("Pipeline", lambda e: (e.save_state(), []), lambda e, s, _: e.load_state(s))
_FILE = _engine("file", lambda file: (file.tell(), []), lambda file, at, _: file.seek(at))
_C_DATA = _engine("ctypes", lambda value: (bytes(value), []), _fill_c_data)


def kind_of(value: Any) -> Kind | None:
    if isinstance(value, Pipeline):
        return _PIPELINE
    if isinstance(value, io.IOBase):
        return _FILE if value.seekable() and not value.writable() else None
    if isinstance(value, ctypes._SimpleCData | ctypes.Array | ctypes.Structure):
        return _C_DATA if value._b_needsfree_ and not _holds_pointers(type(value)) else None
    if _is_instance(value, "dm_control.mujoco.engine", "Physics"):
        return _PHYSICS
    if _is_instance(value, "mujoco", "MjData"):
        return _DATA
    return _MODEL if _is_instance(value, "mujoco", "MjModel") else None


def fields_of(value: Any) -> dict[str, np.ndarray]:
    """The arrays of real numbers in a MuJoCo object, by names such as `1.qpos`."""
    fields = {}
    for at, memory in enumerate(_memories_of(value)):
        for prefix, owner in (("", memory), ("opt.", getattr(memory, "opt", None))):
            for name in dir(owner):
                field = None if name.startswith("_") else getattr(owner, name)
                if isinstance(field, np.ndarray) and field.dtype.kind == "f" and field.size:
                    fields[f"{at}.{prefix}{name}"] = field
    return fields


def has_model(value: Any) -> bool:
    return any(_is_instance(one, "mujoco", "MjModel") for one in _memories_of(value))


class ModelAsBuilt:
    """The arrays of a MuJoCo model that no file may set: its integers, meshes and textures."""

    def __init__(self, holder: Any) -> None:
        self.holder = holder  # a `Physics` may compile another model
        arrays = self._arrays()
        self._checksums = {name: zlib.crc32(array.data) for name, array in arrays.items()}
        self._copies = {
            name: _copies.setdefault((name, array.shape, self._checksums[name]), array.copy())
            for name, array in arrays.items()
        }

    def edited(self) -> dict[str, np.ndarray]:
        arrays = self._arrays().items()
        return {name: a for name, a in arrays if zlib.crc32(a.data) != self._checksums.get(name)}

    def undo_edits(self) -> None:
        for name, array in self.edited().items():
            if name not in self._copies or self._copies[name].shape != array.shape:
                raise SnapshotError(
                    f"Its MuJoCo model has been compiled anew, with another {name}."
                )
            array[...] = self._copies[name]

    def _arrays(self) -> dict[str, np.ndarray]:
        from envloom.suites._mujoco.saved import unsaved_arrays  # loads MuJoCo

        return unsaved_arrays(_memories_of(self.holder)[0])


def _memories_of(value: Any) -> list[Any]:
    """The MuJoCo model and data that this is or holds."""
    if _is_instance(value, "dm_control.mujoco.engine", "Physics"):
        return [value.model.ptr, value.data.ptr]
    is_memory = _is_instance(value, "mujoco", "MjModel") or _is_instance(value, "mujoco", "MjData")
    return [value] if is_memory else []


def _is_instance(value: Any, module: str, name: str) -> bool:
    return issubclass(type(value), getattr(sys.modules.get(module), name, ()))


def _holds_pointers(cls: Any) -> bool:
    if issubclass(cls, ctypes.Structure):
        return any(_holds_pointers(field[1]) for field in cls._fields_)
    if issubclass(cls, ctypes.Array):
        return _holds_pointers(cls._type_)
    return not issubclass(cls, ctypes._SimpleCData) or cls._type_ in "PzZO"
