"""The fields of a MuJoCo model as quantities, and the constants that follow from them."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from envloom.core.quantities import Quantity, parse_path
from envloom.errors import ConfigError, unknown
from envloom.suites._mujoco.loading import import_mujoco
from envloom.suites._mujoco.saved import ASSETS

mujoco = import_mujoco()

_OWNERS = {"jnt": "joint", "dof": "joint", "cam": "camera", "mat": "material", "eq": "equality"}
_STAND_ALONE = (
    *("opt", "light_", "mat_", "dof_damping", "dof_frictionloss", "jnt_stiffness", "jnt_range"),
    *("geom_friction", "geom_solref", "geom_solimp", "geom_rgba", "site_rgba"),
)
"""Nothing is derived from these."""
_PLACEMENTS = ("geom_pos", "geom_quat", "site_pos", "site_quat", "body_ipos", "body_iquat")
_GEOM = mujoco.mjtGeom
_BOXES = {
    int(_GEOM.mjGEOM_SPHERE): lambda x, y, z: (x, (x, x, x)),
    int(_GEOM.mjGEOM_CAPSULE): lambda x, y, z: (x + y, (x, x, x + y)),
    int(_GEOM.mjGEOM_CYLINDER): lambda x, y, z: (np.sqrt(x * x + y * y), (x, x, y)),
    int(_GEOM.mjGEOM_ELLIPSOID): lambda x, y, z: (max(x, y, z), (x, y, z)),
    int(_GEOM.mjGEOM_BOX): lambda x, y, z: (np.sqrt(x * x + y * y + z * z), (x, y, z)),
}
"""The radius and the half sides that bound a geom of a given size."""


class _Field(Quantity):
    writes_in_place = True

    def unlocked(self) -> Self:
        field = ".".join(self.names[1:])
        is_saved = self.names[1:-1] in ([], ["opt"]) and not field.startswith(ASSETS)
        if not is_saved or np.asarray(self.get()).dtype.kind != "f":
            raise ConfigError(
                f"model.{field} cannot be changed. Only the real numbers of the model and of "
                "model.opt can, other than those of meshes."
            )
        self.root.drop_shortcuts(field, self.index[0] if self.index else slice(None))
        self.root.edited[field, repr(self.index)] = self
        return self


class ModelFields:
    def __init__(self, find_model: Callable[[], Any]) -> None:
        self._find_model = find_model
        self._is_resized = False
        self._scratch: Any = None
        self.edited: dict[tuple[str, str], Quantity] = {}

    @property
    def model(self) -> Any:
        """A reset may build another."""
        return self._find_model()

    def quantity(self, path: str) -> Quantity:
        """`path` begins with `model.`. In brackets it may name a body, a geom or the like."""
        names, keys = parse_path(path)
        field = ".".join(names[1:])
        if keys and isinstance(keys[0], str):
            keys[0] = self._entries_of(field, keys[0])
        found = _Field(self, names, keys)
        if not field.startswith(_STAND_ALONE):
            found.derive = self.derive
        return found

    @contextlib.contextmanager
    def keeping_edits(self) -> Iterator[None]:
        """Around code that puts the model back as it was built."""
        held = [(quantity, quantity.get()) for quantity in self.edited.values()]
        yield
        for quantity, value in held:
            quantity.assign(value)

    def derive(self) -> None:
        model, stat = self.model, self.model.stat
        for geom in range(model.ngeom) if self._is_resized else ():
            if box := _BOXES.get(model.geom_type[geom]):
                model.geom_rbound[geom], model.geom_aabb[geom, 3:] = box(*model.geom_size[geom])
        # Cameras and lights go by these, which a model's file may have chosen.
        view = stat.extent, stat.meansize, stat.center.copy()
        if self._scratch is None or self._scratch.model is not model:
            self._scratch = mujoco.MjData(model)  # since the next call overwrites a state
        mujoco.mj_setConst(model, self._scratch)
        stat.extent, stat.meansize, stat.center = view

    def _entries_of(self, field: str, name: str) -> Any:
        prefix = field.partition("_")[0]
        kind = _OWNERS.get(prefix, prefix)
        if not callable(find := getattr(self.model, kind, None)):
            raise ConfigError(f"The entries of model.{field} have no names. Give a number.")
        try:
            number = find(name).id
        except KeyError:
            count = getattr(self.model, "njnt" if kind == "joint" else f"n{prefix}", self.model.nu)
            names = filter(None, (find(at).name for at in range(count)))
            raise unknown(f"{kind} in model.{field}:", name, names) from None
        if prefix != "dof":
            return number
        dofs = np.flatnonzero(self.model.dof_jntid == number).tolist()
        return dofs[0] if len(dofs) == 1 else slice(dofs[0], dofs[-1] + 1)

    def drop_shortcuts(self, field: str, entries: Any) -> None:
        """Those that MuJoCo's compiler took since it knew these values."""
        model = self.model
        if field in ("body_ipos", "body_iquat") and np.any(model.body_simple[entries]):
            raise ConfigError(
                f"model.{field} cannot be changed for a body that MuJoCo compiled as centred, "
                "such as the world. Name other bodies, or give this one an offset in its file."
            )
        if field == "geom_size":
            self._is_resized = True
            if not set(np.ravel(model.geom_type[entries])) <= {*_BOXES, int(_GEOM.mjGEOM_PLANE)}:
                raise ConfigError("model.geom_size does not resize a mesh. Name other geoms.")
        if field in _PLACEMENTS:
            model.body_sameframe[:] = model.geom_sameframe[:] = model.site_sameframe[:] = 0
        if field in ("geom_size", *_PLACEMENTS):
            model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)
