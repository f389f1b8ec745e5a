"""Which geom each sample sees, and how far away."""

from typing import Any

from envloom.kernels.raycast.lanes import (
    WIDTH,
    Lanes,
    bits,
    inlined,
    load,
    routine,
    store,
    triple,
    where,
)
from envloom.kernels.raycast.maths import FAR, dot, vector
from envloom.kernels.raycast.raster import rasterise
from envloom.kernels.raycast.scene import (
    BOX,
    CAMERA,
    GLASS,
    MIRROR,
    ONE_MESH,
    PER_TILE,
    PLANE,
    SAMPLES,
    Canvas,
    Scene,
)
from envloom.kernels.raycast.shapes import enter, is_mesh, localise
from envloom.kernels.raycast.tiles import pixels_of, span, tiles_in
from envloom.kernels.raycast.views import local_ray, local_rays, ray, sky_depth


@inlined
def is_behind(view: Any, geom: Any) -> bool:
    normal = triple(geom.mat[2], geom.mat[5], geom.mat[8])
    return bool(bits(dot(vector(view.eye) - vector(geom.pos), normal) < 0.0))


@routine
def clear(scene: Scene, canvas: Canvas, seen_by: int) -> None:
    """Empties the camera's layer, or the part of the mirror's that can hold a geom."""
    left, right, bottom, top = -FAR, FAR, -FAR, FAR
    if seen_by == MIRROR:
        left, right, bottom, top = FAR, -FAR, FAR, -FAR
        for index in range(len(scene.geoms)):
            box = scene.bounds[MIRROR, index]
            if box[0] <= box[1]:
                left, right = min(left, box[0]), max(right, box[1])
                bottom, top = min(bottom, box[2]), max(top, box[3])
    far, columns = scene.views[seen_by].far, tiles_in(scene.settings.width)
    depth, owner = canvas.depth[seen_by], canvas.owner[seen_by]
    for row in span(bottom, top, scene.settings.height):
        for column in span(left, right, scene.settings.width):
            for sample in range(SAMPLES):
                at = (row * columns + column) * PER_TILE + sample * WIDTH
                store(depth, at, far)
                store(owner, at, -1)
                if seen_by == CAMERA:
                    store(canvas.colour, at, 0)


@inlined
def _is_reflected(
    scene: Scene, canvas: Canvas, mirror: int, at: int, x: Lanes, y: Lanes, t: Lanes
) -> Lanes:
    """Whether the camera sees the mirror here, and depth `t` is beyond it."""
    glass, depth = scene.geoms[mirror], load(canvas.depth[CAMERA], at)
    beyond = (load(canvas.owner[CAMERA], at) == mirror) & (t >= depth)
    if glass.type == BOX:  # only its top reflects
        origin, direction = localise(glass, *ray(scene.views[CAMERA], x, y))
        beyond &= origin.z + direction.z * depth > 0.999
    return beyond


@routine
def cover(scene: Scene, canvas: Canvas, seen_by: int, index: int, layer: int, mirror: int) -> None:
    """Gives the geom those samples of a layer at which it is nearer than what the view has."""
    geom, view, settings = scene.geoms[index], scene.views[seen_by], scene.settings
    box, columns = scene.bounds[seen_by, index], tiles_in(settings.width)
    if geom.type == PLANE and is_behind(view, geom) != is_behind(scene.views[CAMERA], geom):
        box[1] = 0.0  # MuJoCo draws only the side that faces the camera itself
    nearest_yet, depth, owner = canvas.depth[seen_by], canvas.depth[layer], canvas.owner[layer]
    rays, of_triangles = local_rays(view, geom), is_mesh(geom)
    if of_triangles:
        rasterise(scene, canvas, seen_by, index)
    for row in span(box[2], box[3], settings.height):
        for column in span(box[0], box[1], settings.width):
            left, bottom = pixels_of(column, row)
            for sample in range(SAMPLES):
                at = (row * columns + column) * PER_TILE + sample * WIDTH
                x, y = left + settings.sample_x[sample], bottom + settings.sample_y[sample]
                if of_triangles:
                    t = load(canvas.depth[ONE_MESH], at)
                else:
                    t = enter(geom, *local_ray(rays, x, y))
                old = load(nearest_yet, at)
                hit = (t <= old) & (t >= view.near)
                if seen_by == MIRROR:
                    if bits(hit):
                        hit &= _is_reflected(scene, canvas, mirror, at, x, y, t)
                elif bits(hit & (t > view.skyless)):
                    hit &= t <= sky_depth(view, ray(view, x, y)[1])
                store(depth, at, where(hit, t, old))
                others = load(owner, at) | (-1 if layer == GLASS else 0)
                store(owner, at, where(hit, index, others))
                if of_triangles:
                    new, facets = load(canvas.facet[ONE_MESH], at), canvas.facet[layer]
                    store(facets, at, where(hit, new, load(facets, at)))
