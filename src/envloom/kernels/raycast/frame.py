"""A whole frame, in the order of MuJoCo's passes."""

import hashlib
from pathlib import Path
from typing import Any

from envloom.kernels.caching import kernel
from envloom.kernels.raycast.lanes import (
    OPTIONS,
    WIDTH,
    bits,
    lane,
    load,
    merged,
    routine,
    store,
    triple,
    varying,
)
from envloom.kernels.raycast.layers import clear, cover, is_behind
from envloom.kernels.raycast.maths import FAR, dot, rotate, vector
from envloom.kernels.raycast.meshes import Meshes
from envloom.kernels.raycast.planes import paint_plane
from envloom.kernels.raycast.scene import (
    BOX,
    CAMERA,
    DECOR,
    FIRST_LIGHT,
    GLASS,
    MESHES,
    MIRROR,
    PER_TILE,
    PLANE,
    SAMPLES,
    SHAPES,
    SKIN,
    TILE,
    Canvas,
    Coat,
    Scene,
)
from envloom.kernels.raycast.shapes import extent_of, is_mesh, scale_of
from envloom.kernels.raycast.sky import paint_haze, paint_sky
from envloom.kernels.raycast.solids import paint_solid
from envloom.kernels.raycast.tiles import tiles_in
from envloom.kernels.raycast.triangles import mesh_of
from envloom.kernels.raycast.views import aim_camera, aim_light, bound, reflect


@routine
def _sort_out(scene: Scene, order: Any) -> tuple[int, int]:
    """Lists the transparent geoms, nearest first. Gives their count, and the mirror or -1."""
    camera, count, mirror = scene.views[CAMERA], 0, -1
    for index in range(len(scene.geoms)):
        geom = scene.geoms[index]
        geom.transparent = geom.rgba[3] < 0.995 or (geom.type == PLANE and is_behind(camera, geom))
        if not geom.transparent:
            if mirror < 0 and geom.reflectance > 0 and (geom.type == PLANE or geom.type == BOX):
                mirror = index
            continue
        offset, extent = vector(geom.pos) - vector(camera.eye), extent_of(geom) * scale_of(geom)
        radius = geom.modelrbound
        if radius == 0:
            radius = max(lane(extent.x, 0), lane(extent.y, 0), lane(extent.z, 0))
        geom.camdist = FAR if geom.type == PLANE else lane(dot(offset, offset), 0) ** 0.5 - radius
        place = count
        while place and scene.geoms[order[place - 1]].camdist > geom.camdist:
            order[place] = order[place - 1]
            place -= 1
        order[place] = index
        count += 1
    return count, mirror


@routine
def _bound_all(scene: Scene, seen_by: int) -> None:
    for index in range(len(scene.geoms)):
        geom, box = scene.geoms[index], scene.bounds[seen_by, index]
        centre, half = triple(0.0, 0.0, 0.0), extent_of(geom) * scale_of(geom)
        if is_mesh(geom):
            centre, half = vector(mesh_of(scene, geom).centre), vector(mesh_of(scene, geom).half)
        bound(scene.views[seen_by], geom, centre, half, box)
        if seen_by >= FIRST_LIGHT and (geom.category == DECOR or not geom.castshadow):
            box[0], box[1] = FAR, -FAR


@routine
def _cover_reflection(scene: Scene, canvas: Canvas, mirror: int) -> bool:
    """Fills the mirror's layer, unless the camera is behind the mirror."""
    glass, view, seen_by = scene.geoms[mirror], scene.views[MIRROR], varying(MIRROR)
    normal = rotate(glass.mat, triple(0.0, 0.0, 1.0))
    surface = vector(glass.pos) + normal * (glass.size[2] * 1.0 if glass.type == BOX else 0.0)
    scene.views[MIRROR] = scene.views[CAMERA]
    if bits(dot(vector(view.eye) - surface, normal) < 0.0):
        return False
    reflect(view, surface, normal)
    _bound_all(scene, seen_by)
    scene.bounds[MIRROR, mirror, 0], scene.bounds[MIRROR, mirror, 1] = FAR, -FAR
    clear(scene, canvas, seen_by)
    for index in range(len(scene.geoms)):
        if not scene.geoms[index].transparent:
            cover(scene, canvas, seen_by, index, seen_by, mirror)
    return True


@merged
def _paint(scene: Scene, canvas: Canvas, coat: Coat) -> None:
    if scene.geoms[coat.geom].type == PLANE:
        paint_plane(scene, canvas, coat)
    else:
        paint_solid(scene, canvas, coat)


@merged
def _paint_view(
    scene: Scene, canvas: Canvas, seen_by: int, order: Any, count: int, mirror: int
) -> None:
    brightness = scene.geoms[mirror].reflectance * 1.0 if seen_by == MIRROR else 1.0
    shadows = seen_by == CAMERA and scene.settings.shadow_size > 0
    for index in range(len(scene.geoms)):
        if not scene.geoms[index].transparent:
            _paint(scene, canvas, Coat(index, seen_by, seen_by, brightness, 1.0, shadows))
    if seen_by == CAMERA and scene.settings.sky >= 0:
        paint_sky(scene, canvas)
        for index in range(len(scene.geoms)):
            geom = scene.geoms[index]
            if geom.type == PLANE and geom.size[0] == 0 and geom.size[1] == 0:
                paint_haze(scene, canvas, geom)
                break
    # MuJoCo blends each transparent geom twice: front to back, then back to front.
    layer = varying(GLASS)
    for turn in range(2 * count):
        index = order[min(turn, 2 * count - 1 - turn)]
        geom = scene.geoms[index]
        from_behind = geom.type == PLANE and is_behind(scene.views[CAMERA], geom)
        opacity = geom.rgba[3] * (0.3 if from_behind else 1.0)
        cover(scene, canvas, seen_by, index, layer, mirror)
        _paint(scene, canvas, Coat(index, seen_by, layer, brightness, opacity, False))


@routine
def _resolve(settings: Any, colours: Any, out: Any) -> None:
    """Averages each pixel's samples, and turns the picture the right way up."""
    columns = tiles_in(settings.width)
    for row in range(tiles_in(settings.height)):
        for column in range(columns):
            start = (row * columns + column) * PER_TILE
            total = load(colours, start)
            for sample in range(1, SAMPLES):
                total += load(colours, start + sample * WIDTH)
            # Halves round to even.
            store(colours, start, (total + 0x100401 + ((total >> 2) & 0x100401)) >> 2)
    for y in range(settings.height):
        line, start = out[settings.height - 1 - y], y // TILE * columns * PER_TILE + y % TILE * TILE
        for x in range(settings.width):
            packed = colours[start + (x >> 2) * PER_TILE + (x & 3)]
            line[x, 0], line[x, 1], line[x, 2] = packed, packed >> 10, packed >> 20


@merged
def _draw(scene: Scene, canvas: Canvas, eyes: Any, order: Any, in_colour: bool, out: Any) -> int:
    for index in range(len(scene.geoms)):
        geom = scene.geoms[index]
        if geom.type not in SHAPES and not (geom.type in MESHES and mesh_of(scene, geom).leaves):
            return index
        if geom.type == SKIN:  # its vertices are in the world's space
            geom.pos[0] = geom.pos[1] = geom.pos[2] = 0
    settings, camera = scene.settings, varying(CAMERA)
    aim_camera(scene.views[CAMERA], eyes, settings)
    count, mirror = _sort_out(scene, order)
    _bound_all(scene, camera)
    clear(scene, canvas, camera)
    for index in range(len(scene.geoms)):
        if not in_colour or not scene.geoms[index].transparent:
            cover(scene, canvas, camera, index, camera, mirror)
    if not in_colour:
        return -1

    for number in range(len(scene.lights)):
        light = scene.lights[number]
        aim_light(scene.views[FIRST_LIGHT + number], light, scene.views[CAMERA], settings)
        if light.castshadow:
            _bound_all(scene, FIRST_LIGHT + number)
    is_reflected = mirror >= 0 and _cover_reflection(scene, canvas, mirror)
    for seen_by in range(MIRROR if is_reflected else CAMERA, CAMERA - 1, -1):
        _paint_view(scene, canvas, seen_by, order, count, mirror)
    _resolve(settings, canvas.colour, out)
    return -1


def _entry_point() -> Any:
    # Numba's cache watches only this file, but its key includes what a function closes over.
    sources = sorted(Path(__file__).parent.glob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
    version = int.from_bytes(digest[:7])

    def draw(
        settings: Any, geoms: Any, geom_count: int, lights: Any, light_count: int, eyes: Any,
        textures: Any, texels: Any, stack: Any, views: Any, bounds: Any, order: Any,
        table: Any, points: Any, corners: Any, boxes: Any, children: Any,
        depth: Any, owner: Any, facet: Any, colour: Any, queue: Any, lit: Any,
        in_colour: bool, out: Any,
    ) -> int:  # fmt: skip
        """Draws into `out`, or only into the canvas. Gives -1, or a geom that has no shape here."""
        _ = version
        geoms, lights = geoms[:geom_count], lights[:light_count]
        meshes = Meshes(table, points, corners, boxes, children)
        scene = Scene(settings[0], geoms, lights, textures, texels, meshes, stack, views, bounds)
        canvas = Canvas(depth, owner, facet, colour, queue, lit)
        return _draw(scene, canvas, eyes, order, in_colour, out)

    return kernel(draw, **OPTIONS)


draw = _entry_point()
