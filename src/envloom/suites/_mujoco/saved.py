"""A MuJoCo simulation as plain arrays, from which it goes on bit for bit.

MuJoCo's own state vector is not enough. Tasks edit the model, and read quantities that a step
leaves one substep out of date, so computing those afresh gives Ant another first reward.
"""

import functools
import zlib
from typing import Any

import numpy as np

from envloom.errors import SnapshotError
from envloom.suites._mujoco.loading import import_mujoco

mujoco = import_mujoco()

_STATE = mujoco.mjtState.mjSTATE_INTEGRATION
ASSETS = ("mesh_", "skin_", "bvh_", "oct_")
"""The model's large arrays, which no task edits."""
_SWITCHES = ("geom_contype", "geom_conaffinity", "jnt_limited", "actuator_ctrllimited")
_SWITCHES += ("actuator_forcelimited", "tendon_limited", "eq_active0")  # type: ignore[assignment]
_CHOICES = {"integrator": "mjtIntegrator", "cone": "mjtCone", "solver": "mjtSolver"}
_STRUCTURE = ("geom_type", "geom_condim", "geom_priority", "geom_dataid", "geom_matid", "jnt_type")
"""Integers that a task might edit but a file must not set, so they are only compared."""
_COUNTS = ("iterations", "ls_iterations", "noslip_iterations", "disableflags", "disableactuator")


class SavedModel:
    """Holds no index: one from a file could make MuJoCo read out of bounds."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def save(self) -> dict[str, Any]:
        options = {name: np.array(getattr(self._model.opt, name)) for name in self._options}
        switches = {name: getattr(self._model, name).copy() for name in _SWITCHES}
        return {
            "model": self._of_model.read(),
            "settings": {**options, **switches, "structure": self._structure()},
            "mean inertia": self._model.stat.meaninertia,
        }

    def load(self, saved: dict[str, Any]) -> None:
        settings = saved.get("settings", {})  # the first release saved none
        if settings.get("structure", self._structure()) != self._structure():
            raise SnapshotError(f"Its MuJoCo model differs in one of {', '.join(_STRUCTURE)}.")
        self._of_model.write(saved["model"])
        self._model.stat.meaninertia = saved.get("mean inertia", self._model.stat.meaninertia)
        for name, value in settings.items():
            if name in _SWITCHES:
                getattr(self._model, name)[...] = value
            elif name in self._options:
                if name in _CHOICES and value not in self._choices(name):
                    raise SnapshotError(f"MuJoCo has no {name} {value}.")
                setattr(self._model.opt, name, value if value.ndim else value.item())

    def whole_settings(self) -> list[Any]:
        """What `save` holds and `copy_reals` leaves."""
        settings = self.save()["settings"]
        return [np.asarray(settings[name]).tobytes() for name in (*_SWITCHES, *_CHOICES, *_COUNTS)]

    def copy_reals(self, source: "SavedModel") -> None:
        """From another copy of the same model."""
        self._of_model.copy(source._of_model)
        ours, theirs = self._model.opt, source._model.opt
        for name in source._options[: -len(_CHOICES) - len(_COUNTS)]:
            setattr(ours, name, getattr(theirs, name))
        self._model.stat.meaninertia = source._model.stat.meaninertia

    def _structure(self) -> int:
        return zlib.crc32(b"".join(getattr(self._model, name).tobytes() for name in _STRUCTURE))

    @staticmethod
    def _choices(name: str) -> list[int]:
        return [int(one) for one in getattr(mujoco, _CHOICES[name]).__members__.values()]

    @functools.cached_property
    def _options(self) -> list[str]:
        options = self._model.opt
        reals = [name for name in dir(options) if isinstance(getattr(options, name), float)]
        return [*reals, *_real_arrays(options), *_CHOICES, *_COUNTS]

    @functools.cached_property
    def _of_model(self) -> "_Arrays":
        names = [name for name in _real_arrays(self._model) if not name.startswith(ASSETS)]
        return _Arrays(self._model, names)


class SavedPhysics(SavedModel):
    def __init__(self, model: Any, data: Any) -> None:
        super().__init__(model)
        self._data = data

    def save(self) -> dict[str, Any]:
        state = np.empty(mujoco.mj_stateSize(self._model, _STATE))
        mujoco.mj_getState(self._model, self._data, state, _STATE)
        return {"state": state, **super().save(), "data": self._of_data.read()}

    def load(self, saved: dict[str, Any]) -> None:
        super().load(saved)
        mujoco.mj_setState(self._model, self._data, saved["state"], _STATE)
        # This finds the contacts and constraints, from which dm_control's next step starts.
        mujoco.mj_forward(self._model, self._data)
        self._of_data.write(saved["data"])

    @functools.cached_property
    def _of_data(self) -> "_Arrays":
        # Arrays whose size follows the contacts are empty in a new MjData.
        return _Arrays(self._data, _real_arrays(mujoco.MjData(self._model)))


class _Arrays:
    def __init__(self, owner: Any, names: list[str]) -> None:
        self._views = [getattr(owner, name).reshape(-1) for name in names]
        sizes = [view.size for view in self._views]
        self._ends = np.cumsum(sizes)
        self._layout = zlib.crc32(repr([names, sizes]).encode())

    def read(self) -> list[Any]:
        return [self._layout, np.concatenate(self._views, dtype=np.float64)]

    def copy(self, source: "_Arrays") -> None:
        for view, values in zip(self._views, source._views, strict=True):
            view[:] = values

    def write(self, saved: list[Any]) -> None:
        layout, values = saved
        if layout != self._layout or values.shape != (self._ends[-1],):
            raise SnapshotError("It is of another model, or another version of MuJoCo.")
        for view, end in zip(self._views, self._ends, strict=True):
            view[:] = values[end - view.size : end]


def unsaved_arrays(model: Any) -> dict[str, np.ndarray]:
    return {
        name: array
        for name, array in _arrays(model).items()
        if name.startswith(ASSETS) or not (array.dtype.kind == "f" or name in _SWITCHES)
    }


def _real_arrays(owner: Any) -> list[str]:
    return [name for name, array in _arrays(owner).items() if array.dtype.kind == "f"]


def _arrays(owner: Any) -> dict[str, np.ndarray]:
    values = {name: getattr(owner, name) for name in dir(owner) if not name.startswith("_")}
    return {name: one for name, one in values.items() if isinstance(one, np.ndarray) and one.size}
