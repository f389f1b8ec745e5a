"""A model's meshes, height fields and skins, as the triangles that OpenGL would be given."""

import hashlib
from typing import Any

import numpy as np

from envloom.kernels.raycast import meshes
from envloom.kernels.raycast import scene as layout
from envloom.kernels.raycast.meshes import Meshes, Surface

_SMOOTH = 0.8  # a corner whose normal has a lower cosine with its face's takes the face's
_MOST_SHARED = 8
_shared: dict[bytes, tuple[Meshes, dict[int, np.ndarray]]] = {}


class Surfaces:
    """Holds those that have been shown: a model may hide far more than it shows.

    The slots are each mesh and its convex hull, then the height fields, then the skins.
    """

    def __init__(self, model: Any, scene: Any) -> None:
        self._model, self._scene = model, scene
        self.first_field = 2 * model.nmesh
        self.first_skin = self.first_field + model.nhfield
        self._slots = self.first_skin + model.nskin
        self.meshes, self._orders = meshes.pack({}, self._slots)
        self._skins: dict[int, Surface] = {}
        self._terrain = model.hfield_data.copy()

    def hold(self, geoms: np.ndarray) -> bool:
        """Takes in what these geoms need. False if there was nothing new to take."""
        kinds, ids = geoms["type"], geoms["dataid"]
        slots = np.where(kinds == layout.HEIGHT_FIELD, ids + self.first_field, ids)
        slots = np.where(kinds == layout.SKIN, geoms["objid"] + self.first_skin, slots)
        wanted = {*slots[np.isin(kinds, layout.MESHES)].tolist(), *self._orders}
        if len(wanted) == len(self._orders):
            return False
        surfaces = {slot: self._surface(slot) for slot in sorted(wanted)}
        if max(surfaces) < self.first_field:
            self.meshes, self._orders = _shared_meshes(surfaces, self._slots)
        else:
            self.meshes, self._orders = meshes.pack(surfaces, self._slots)
        self._skins = {
            slot: self._ordered(slot, surface)
            for slot, surface in surfaces.items()
            if slot >= self.first_skin
        }
        return True

    def follow(self) -> None:
        """Moves the skins as the scene has them, and the terrain if the model's has changed."""
        for slot, skin in self._skins.items():
            meshes.fit(self.meshes, slot, skin)
        if self._terrain.size and not np.array_equal(self._terrain, self._model.hfield_data):
            self._terrain = self._model.hfield_data.copy()
            for slot in self._orders.keys() & range(self.first_field, self.first_skin):
                meshes.fit(self.meshes, slot, self._ordered(slot, self._surface(slot)))

    def _ordered(self, slot: int, surface: Surface) -> Surface:
        return surface._replace(faces=surface.faces[self._orders[slot]])

    def _surface(self, slot: int) -> Surface:
        if slot >= self.first_skin:
            return _skin(self._model, self._scene, slot - self.first_skin)
        if slot >= self.first_field:
            return _height_field(self._model, slot - self.first_field)
        return (_hull if slot % 2 else _mesh)(self._model, slot // 2)


def _shared_meshes(
    surfaces: dict[int, Surface], slots: int
) -> tuple[Meshes, dict[int, np.ndarray]]:
    """Copies of a model share what never moves, which then stays in the CPU's cache."""
    digest = hashlib.sha256(
        repr((slots, [(at, len(s.faces)) for at, s in surfaces.items()])).encode()
    )
    for surface in surfaces.values():
        for array in surface:
            digest.update(array.tobytes())
    key = digest.digest()
    packed = _shared.get(key) or meshes.pack(surfaces, slots)
    _shared[key] = packed
    for old in list(_shared)[:-_MOST_SHARED]:
        _shared.pop(old, None)
    return packed


def _mesh(model: Any, index: int) -> Surface:
    start = model.mesh_faceadr[index]
    faces = slice(start, start + model.mesh_facenum[index])
    triangles = model.mesh_vert[model.mesh_face[faces] + model.mesh_vertadr[index]]
    normals = model.mesh_normal[model.mesh_facenormal[faces] + model.mesh_normaladr[index]]
    if (first_place := model.mesh_texcoordadr[index]) >= 0:
        places = model.mesh_texcoord[model.mesh_facetexcoord[faces] + first_place]
        return _separate(triangles, normals, places)
    flat = _flat_normals(triangles)
    is_sharp = (normals * flat).sum(-1, keepdims=True) < _SMOOTH
    return _separate(triangles, np.where(is_sharp, flat, normals))


def _hull(model: Any, index: int) -> Surface:
    graph = model.mesh_graph[model.mesh_graphadr[index] :]
    vertices, count = graph[:2]
    faces = graph[2 + 3 * vertices + 3 * count :][: 3 * count].reshape(-1, 3)
    triangles = model.mesh_vert[faces + model.mesh_vertadr[index]]
    return _separate(triangles, _flat_normals(triangles))


def _skin(model: Any, scene: Any, index: int) -> Surface:
    """Its vertices and normals are the scene's own, in place."""
    start, count = model.skin_vertadr[index], model.skin_vertnum[index]
    faces = model.skin_face[model.skin_faceadr[index] :][: model.skin_facenum[index]]
    vertices, normals = (
        each.reshape(-1, 3)[start : start + count] for each in (scene.skinvert, scene.skinnormal)
    )
    first_place = model.skin_texcoordadr[index]
    places = model.skin_texcoord[first_place:] if first_place >= 0 else np.zeros((count, 2), "f4")
    return Surface(faces, vertices, normals, places)


def _height_field(model: Any, index: int) -> Surface:
    rows, columns = model.hfield_nrow[index], model.hfield_ncol[index]
    width, length, height, base = model.hfield_size[index]
    heights = model.hfield_data[model.hfield_adr[index] :][: rows * columns].reshape(rows, columns)
    top = _grid(width, length, heights * height)
    lines = model.vis.quality.numquads + 1
    sheets = [top, _grid(width, length, np.full((lines, lines), -base))[::-1]]
    for rim in (top[0], top[:, -1], top[-1, ::-1], top[::-1, 0]):
        sheets.append(np.stack([rim * (1, 1, 0) - (0, 0, base), rim]))
    triangles = np.concatenate([_triangles(sheet.astype(np.float32)) for sheet in sheets])
    return _separate(triangles, _flat_normals(triangles))


def _grid(width: float, length: float, heights: np.ndarray) -> np.ndarray:
    rows, columns = heights.shape
    x, y = np.meshgrid(np.linspace(-width, width, columns), np.linspace(-length, length, rows))
    return np.dstack([x, y, heights])


def _triangles(grid: np.ndarray) -> np.ndarray:
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.stack([d, a, c, a, b, c], axis=2).reshape(-1, 3, 3)


def _flat_normals(triangles: np.ndarray) -> np.ndarray:
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    return np.repeat((normals / np.maximum(lengths, 1e-30))[:, None], 3, axis=1)


def _separate(
    triangles: np.ndarray, normals: np.ndarray, places: np.ndarray | None = None
) -> Surface:
    """From values for each corner of each triangle."""
    corners = 3 * len(triangles)
    places = np.zeros((corners, 2), np.float32) if places is None else places.reshape(-1, 2)
    faces = np.arange(corners, dtype=np.int32).reshape(-1, 3)
    return Surface(faces, triangles.reshape(-1, 3), normals.reshape(-1, 3), places)
