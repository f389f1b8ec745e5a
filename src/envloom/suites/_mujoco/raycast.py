"""MuJoCo's scene, drawn without OpenGL."""

import hashlib
import threading
from typing import Any

import numpy as np

from envloom.errors import RefusedOptionError
from envloom.kernels.raycast import frame, textures
from envloom.kernels.raycast import scene as layout
from envloom.suites._mujoco.loading import import_mujoco
from envloom.suites._mujoco.scene_records import SceneRecords
from envloom.suites._mujoco.surfaces import Surfaces

mujoco = import_mujoco()

# Where in a pixel OpenGL puts its four samples.
_SAMPLE_X, _SAMPLE_Y = (0.375, 0.875, 0.125, 0.625), (0.125, 0.375, 0.625, 0.875)
_SHOWN_GROUPS = 3
_STACK = 128  # fifteen siblings wait at each level of a mesh's tree, which has at most seven
_NO_PICTURE = np.empty((0, 0, 3), np.uint8)
_thread = threading.local()
_packed: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}


class RayCaster:
    """Draws one model at one size. As with OpenGL, its textures and meshes are read only once."""

    def __init__(self, model: Any, height: int, width: int) -> None:
        if not (0 < height <= layout.MAX_SIDE and 0 < width <= layout.MAX_SIDE):
            raise RefusedOptionError(
                f"renderer='raycast' draws from 1 to {layout.MAX_SIDE} pixels a side, "
                f"not {height}×{width}."
            )
        _check_drawable(model)
        self._model, self._shape = model, (height, width)
        self._samples = layout.samples_in(height, width)
        capacity = 1000 + model.ngeom + model.nsite
        self._records = SceneRecords(model, capacity)
        self._surfaces = Surfaces(model, self._records.scene)
        self._settings = _settings(model, self._surfaces, height, width)
        self._centres = self._settings.copy()
        self._centres["sample_x"] = self._centres["sample_y"] = 0.5
        self._centres["sky"] = -1
        views = layout.FIRST_LIGHT + layout.MAX_LIGHTS
        self._arguments = (
            self._records.eyes,
            *_textures(model),
            np.zeros(_STACK, np.int32),
            np.zeros(views, layout.VIEW),
            np.zeros((views, capacity, 4), np.float32),
            np.zeros(capacity, np.intp),
        )
        self._trace(self._centres, 0, 0, _NO_PICTURE)  # compiles now, and not in a timed step

    def __reduce__(self) -> Any:
        """A copy needs arrays that point into its own scene."""
        return RayCaster, (self._model, *self._shape)

    def render(self, data: Any, camera: Any, options: Any) -> np.ndarray:
        out = np.empty((*self._shape, 3), np.uint8)
        self._draw(data, camera, options, self._settings, out)
        return out

    def depth(self, data: Any, camera: Any, options: Any) -> np.ndarray:
        return self._first_samples(self._draw(data, camera, options, self._centres).depth)

    def segmentation(self, data: Any, camera: Any, options: Any) -> np.ndarray:
        canvas = self._draw(data, camera, options, self._centres)
        geoms = self._records.geoms[: self._records.scene.ngeom]
        labels = np.full((len(geoms) + 1, 2), -1, np.int32)
        labels[:-1, 0], labels[:-1, 1] = geoms["objid"], geoms["objtype"]
        return np.asarray(labels[self._first_samples(canvas.owner)])

    def _draw(
        self, data: Any, camera: Any, options: Any, settings: Any, out: Any = _NO_PICTURE
    ) -> layout.Canvas:
        scene = self._records.scene
        self._records.update(data, camera, options)
        self._surfaces.follow()
        return self._trace(settings, scene.ngeom, min(scene.nlight, layout.MAX_LIGHTS), out)

    def _trace(self, settings: Any, geoms: int, lights: int, out: Any) -> layout.Canvas:
        canvas, records = _canvas(self._samples), self._records
        while True:
            unknown = frame.draw(
                *(settings, records.geoms, geoms, records.lights, lights, *self._arguments),
                *(*self._surfaces.meshes, *canvas, out is not _NO_PICTURE, out),
            )
            if unknown < 0:
                return canvas
            if not self._surfaces.hold(records.geoms[:geoms]):
                geom = records.scene.geoms[unknown]
                raise _refusal(self._model, geom.type, geom.objtype, geom.objid)

    def _first_samples(self, layers: np.ndarray) -> np.ndarray:
        (height, width), side = self._shape, layout.TILE
        samples = layers[layout.CAMERA, : self._samples]
        tiles = samples.reshape(-(-height // side), -1, layout.SAMPLES, side, side)
        frame = tiles[:, :, 0].transpose(0, 2, 1, 3).reshape(len(tiles) * side, -1)
        return frame[height - 1 :: -1, :width].copy()


def _canvas(samples: int) -> layout.Canvas:
    """A thread's environments share their working memory, which then stays in the CPU's cache."""
    canvas: layout.Canvas | None = getattr(_thread, "canvas", None)
    if canvas is None or canvas.depth.shape[1] < samples:
        canvas = _thread.canvas = layout.new_canvas(samples)
    return canvas


def _settings(model: Any, surfaces: Surfaces, height: int, width: int) -> np.ndarray:
    quality, scales = model.vis.quality, model.vis.map
    skies = np.flatnonzero(model.tex_type == int(mujoco.mjtTexture.mjTEXTURE_SKYBOX))
    values = {
        "height": height,
        "width": width,
        "slices": quality.numslices,
        "stacks": quality.numstacks,
        "quads": quality.numquads,
        "sky": skies[0] if len(skies) else -1,
        "first_field": surfaces.first_field,
        "first_skin": surfaces.first_skin,
        "projects_textures": mujoco.__version__.startswith("3."),
        "shadow_size": quality.shadowsize,
        "shadow_clip": model.stat.extent * scales.shadowclip,
        "shadow_scale": scales.shadowscale,
        "haze": scales.haze,
        "haze_rgb": model.vis.rgba.haze[:3],
        "sample_x": _SAMPLE_X if quality.offsamples else 0.5,
        "sample_y": _SAMPLE_Y if quality.offsamples else 0.5,
    }
    settings = np.zeros(1, layout.SETTINGS)
    for name, value in values.items():
        settings[name] = value
    return settings


def _textures(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """Copies of a model share these: dm_control's sky alone takes 20 MB."""
    digest = hashlib.sha256(model.tex_data)
    for name in ("type", "height", "width", "nchannel", "colorspace"):
        digest.update(getattr(model, f"tex_{name}", b""))
    key = digest.digest()
    if key not in _packed:
        if len(_packed) >= 4:
            del _packed[next(iter(_packed))]
        _packed[key] = textures.pack([_image(model, index) for index in range(model.ntex)])
    return _packed[key]


def _image(model: Any, index: int) -> tuple[np.ndarray, bool]:
    height, width = model.tex_height[index], model.tex_width[index]
    channels, start = model.tex_nchannel[index], model.tex_adr[index]
    image = model.tex_data[start : start + height * width * channels].reshape(height, width, -1)
    image = np.ascontiguousarray(np.broadcast_to(image[..., :3], (height, width, 3)))
    if model.tex_type[index] != int(mujoco.mjtTexture.mjTEXTURE_2D):
        return image.reshape(-1, width, width, 3), True
    spaces = getattr(model, "tex_colorspace", None)  # MuJoCo 3.3 has none
    if spaces is not None and spaces[index] == int(mujoco.mjtColorSpace.mjCOLORSPACE_SRGB):
        level = np.arange(256) / 255
        linear = np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
        image = np.rint(linear * 255).astype(np.uint8)[image]
    return image[None], False


def _check_drawable(model: Any) -> None:
    """A hidden flex does no harm. If an option shows one, the frame is refused instead."""
    for index in np.flatnonzero(model.flex_group < _SHOWN_GROUPS):
        raise _refusal(model, mujoco.mjtGeom.mjGEOM_FLEX, mujoco.mjtObj.mjOBJ_FLEX, int(index))


def _refusal(model: Any, kind: int, owner: int, index: int) -> RefusedOptionError:
    word = mujoco.mjtGeom(kind).name.removeprefix("mjGEOM_").lower()
    name = mujoco.mj_id2name(model, owner, index) if index >= 0 else None
    return RefusedOptionError(
        f"renderer='raycast' cannot draw the {word} {repr(name) if name else f'number {index}'}. "
        "It draws geoms, sites, tendons and skins. Use renderer='gl' for this model."
    )
