"""An `MjvScene`'s geoms, lights and cameras as NumPy records, in MuJoCo 4's terms."""

import ctypes
import functools
from typing import Any

import numpy as np

from envloom.kernels.raycast import scene as layout
from envloom.suites._mujoco.loading import import_mujoco

mujoco = import_mujoco()

_NUMBERS = {"int": np.int32, "float": np.float32, "mjtByte": np.uint8, "char": np.uint8}
_EVERYTHING, _COLOUR = int(mujoco.mjtCatBit.mjCAT_ALL), int(mujoco.mjtTextureRole.mjTEXROLE_RGB)
_NEW_IN_GEOMS = {"texid": "i4", "texuniform": "i4", "texrepeat": "2f4", "castshadow": "i4"}


class SceneRecords:
    def __init__(self, model: Any, capacity: int) -> None:
        self._model = model
        self.scene = scene = mujoco.MjvScene(model, capacity)
        scene.ngeom = 1  # the bindings show only the geoms in use
        self.eyes = _records("mjvGLCamera", scene.camera[0], 2)
        self._geoms = _records("mjvGeom", scene.geoms[0], capacity)
        self._lights = _records("mjvLight", scene.lights[0], layout.MAX_LIGHTS)
        self.geoms = _widened(self._geoms, _NEW_IN_GEOMS)
        self.lights = _widened(self._lights, {"type": "i4"})

    def update(self, data: Any, camera: Any, options: Any) -> None:
        model, scene = self._model, self.scene
        # Or an endless plane would be centred on the last frame's camera, altering this one.
        mujoco.mjv_updateCamera(model, data, camera, scene)
        mujoco.mjv_updateScene(model, data, options, None, camera, _EVERYTHING, scene)
        if self.lights is not self._lights:
            _copy(self._lights, self.lights)
            self.lights["type"] = self._lights["directional"]
        if self.geoms is not self._geoms:
            self._complete(self._geoms[: scene.ngeom], self.geoms[: scene.ngeom])

    def _complete(self, theirs: np.ndarray, ours: np.ndarray) -> None:
        """An older MuJoCo leaves these to the geom's material."""
        _copy(theirs, ours)
        if "castshadow" not in (theirs.dtype.names or ()):
            ours["castshadow"] = 1
        ours["texid"] = -1
        model, has = self._model, theirs["matid"] >= 0
        materials = theirs["matid"][has]
        ours["texid"][has] = model.mat_texid[materials, _COLOUR]
        ours["texuniform"][has] = model.mat_texuniform[materials]
        ours["texrepeat"][has] = model.mat_texrepeat[materials]


@functools.cache
def _record_type(struct: str) -> np.dtype[Any]:
    from mujoco.introspect.structs import STRUCTS

    fields = []
    for field in STRUCTS[struct].fields:
        element = getattr(field.type, "inner_type", field.type)
        fields.append((field.name, _NUMBERS[element.name], getattr(field.type, "extents", ())))
    return np.dtype(fields, align=True)


def _records(struct: str, first: Any, count: int) -> np.ndarray:
    """The C array that starts at `first`, in place: the bindings take 1 µs for each field."""
    dtype: Any = _record_type(struct)
    address = first.pos.ctypes.data - dtype.fields["pos"][1]
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype)


def _widened(records: np.ndarray, wanted: dict[str, str]) -> np.ndarray:
    """The records themselves, or else room for a copy that ends with the fields that they lack."""
    own: Any = records.dtype
    lacking = [(name, kind) for name, kind in wanted.items() if name not in own.names]
    fields = [(name, own[name]) for name in own.names] + lacking
    return np.zeros(len(records), np.dtype(fields, align=True)) if lacking else records


def _copy(theirs: np.ndarray, ours: np.ndarray) -> None:
    size = theirs.itemsize
    ours.view(np.uint8).reshape(-1, ours.itemsize)[:, :size] = theirs.view(np.uint8).reshape(
        -1, size
    )
