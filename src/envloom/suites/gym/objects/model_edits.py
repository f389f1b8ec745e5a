"""The arrays of a MuJoCo model that no snapshot holds: its integers, meshes and textures."""

import weakref
import zlib
from typing import Any

import numpy as np

from envloom.errors import RefusedSnapshotError, SnapshotError
from envloom.suites.gym.objects.engines import model_of

_copies: "weakref.WeakValueDictionary[Any, np.ndarray]" = weakref.WeakValueDictionary()
"""Shared by the environments of a process, since meshes and textures are large."""


class ModelAsBuilt:
    """`holder` is a model or a `Physics`, which may compile another."""

    def __init__(self, holder: Any) -> None:
        self._holder = holder
        arrays = self._arrays()
        self._checksums = {name: zlib.crc32(array.data) for name, array in arrays.items()}
        self._copies = {
            name: _copies.setdefault((name, array.shape, self._checksums[name]), array.copy())
            for name, array in arrays.items()
        }

    def require_unedited(self) -> None:
        if edited := self._edited():
            raise RefusedSnapshotError(
                f"The environment cannot be saved: its MuJoCo model's {', '.join(edited)} changed "
                "after it was built, and a snapshot holds no such array. Edit it in a constructor, "
                "or give that class snapshot_state() and restore_state(state) methods."
            )

    def undo_edits(self) -> None:
        edited = self._edited()
        for name, array in edited.items():
            if name not in self._copies or self._copies[name].shape != array.shape:
                raise SnapshotError(
                    f"The MuJoCo model has been compiled anew, with another {name}."
                )
        for name, array in edited.items():
            array[...] = self._copies[name]

    def _edited(self) -> dict[str, np.ndarray]:
        arrays = self._arrays().items()
        return {name: a for name, a in arrays if zlib.crc32(a.data) != self._checksums.get(name)}

    def _arrays(self) -> dict[str, np.ndarray]:
        from envloom.suites._mujoco.saved import unsaved_arrays  # loads MuJoCo

        return unsaved_arrays(model_of(self._holder))
