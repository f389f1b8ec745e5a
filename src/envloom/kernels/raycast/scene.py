"""What the kernels are given. Geoms, lights and cameras are records with MuJoCo's field names."""

from typing import Any, NamedTuple

import numpy as np

from envloom.kernels.raycast.lanes import WIDTH
from envloom.kernels.raycast.meshes import Meshes

PLANE, SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX = 0, 2, 3, 4, 5, 6
SHAPES = (PLANE, SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX)
HEIGHT_FIELD, MESH, DISTANCE_FIELD, SKIN = 1, 7, 8, 106
MESHES = (HEIGHT_FIELD, MESH, DISTANCE_FIELD, SKIN)
DECOR = 4
SPOT, DIRECTIONAL = 0, 1
MAX_LIGHTS = 8

TILE = 4  # a tile of 4×4 pixels fills the lanes
SAMPLES = 4
PER_TILE = SAMPLES * WIDTH
MAX_SIDE = TILE << 11  # a sample's place is packed into 31 bits

# Views: the camera, its image in the mirror, and one for each light.
CAMERA, MIRROR, FIRST_LIGHT = 0, 1, 2
# Each of the first two has a layer of samples. A third holds one transparent geom at a time.
GLASS = 2
ONE_MESH = 3  # what a mesh would cover if it were alone

# Lit points: a triangle's three corners, and a patch of a plane's vertices.
PATCH, LIT_SLOTS = 3, 4
# OpenGL draws a pass for each light that casts shadows, and one for all the rest.
PASSES = MAX_LIGHTS + 1
SKY_RADIUS = 0.7  # of the far plane's distance; also half the height of the sky's cylinder

SETTINGS = np.dtype(
    [
        *((name, np.int32) for name in ("height", "width", "slices", "stacks", "quads")),
        *((name, np.int32) for name in ("sky", "shadow_size", "first_field", "first_skin")),
        ("projects_textures", np.int32),  # along z on to every shape, as MuJoCo 3 does
        *((name, np.float32) for name in ("shadow_clip", "shadow_scale", "haze")),
        ("haze_rgb", np.float32, 3),
        ("sample_x", np.float32, SAMPLES),
        ("sample_y", np.float32, SAMPLES),
    ],
    align=True,
)
# The point (x, y) of a view looks `left + x * step_x` to the right and `bottom + y * step_y` up:
# at a depth of 1, or at any depth if the view is parallel.
VIEW = np.dtype(
    [
        *((name, np.float32, 3) for name in ("eye", "right", "up", "forward")),
        *((name, np.float32) for name in ("left", "bottom", "step_x", "step_y", "near", "far")),
        ("parallel", np.int32),
        ("skyless", np.float32),  # the depth within which the sky hides nothing
        ("cone", np.float32),  # the cosine of a spotlight's cutoff
    ],
    align=True,
)


class Scene(NamedTuple):
    settings: Any
    geoms: Any
    lights: Any
    textures: Any
    texels: Any
    meshes: Meshes
    stack: Any  # for walking a mesh's tree
    views: Any
    bounds: Any  # [view, geom]: the least and greatest x, then y


class Lighting(NamedTuple):
    """All of a scene that lights a point. A call copies its arguments, and a `Scene` is large."""

    geoms: Any
    lights: Any
    views: Any


class Coat(NamedTuple):
    """One painting of one geom."""

    geom: int
    seen_by: int
    layer: int
    brightness: float
    opacity: float
    shadows: bool


class Canvas(NamedTuple):
    """Working memory, by tile, then sample, then pixel. Row 0 is the bottom, as in OpenGL."""

    depth: Any
    owner: Any  # the geom that each sample sees, or -1
    facet: Any  # where that is a mesh, its triangle
    colour: Any  # red, green and blue at ten bits each, so that four samples add without a carry
    queue: Any
    lit: Any  # by slot, then pass, then channel, then lane


def samples_in(height: int, width: int) -> int:
    return -(-height // TILE) * -(-width // TILE) * PER_TILE


def new_canvas(size: int) -> Canvas:
    """For pictures of up to this many samples. Colours end with room for unwanted writes."""
    return Canvas(
        _aligned(4 * size, np.float32).reshape(4, size),
        _aligned(3 * size, np.int32).reshape(3, size),
        _aligned(4 * size, np.int32).reshape(4, size),
        _aligned(size + WIDTH, np.int32),
        _aligned(size + WIDTH, np.int32),
        _aligned(LIT_SLOTS * PASSES * 3 * WIDTH, np.float32),
    )


def _aligned(size: int, dtype: type) -> np.ndarray:
    """An array that starts on a cache line, so that no group of lanes straddles two."""
    array: np.ndarray = np.zeros(size + WIDTH, dtype)
    start = -array.ctypes.data // array.itemsize % WIDTH
    return array[start : start + size]
