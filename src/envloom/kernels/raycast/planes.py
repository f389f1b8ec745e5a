"""Painting a plane, which fills most of a usual frame.

OpenGL lights only the vertices of the plane's grid, so large cells under a spotlight look nothing
like a floor that is lit pixel by pixel. Neighbouring tiles share a lit patch of 4×4 vertices.
"""

from typing import Any, NamedTuple

from envloom.kernels.raycast.lanes import (
    WIDTH,
    Lanes,
    Triple,
    bits,
    floats,
    floor,
    fused,
    inlined,
    least,
    load,
    maximum,
    minimum,
    negate,
    numbered,
    permute,
    routine,
    store,
    triple,
    truncate,
    varying,
    where,
)
from envloom.kernels.raycast.lighting import add_passes, light_points
from envloom.kernels.raycast.maths import FAR, rotate, vector
from envloom.kernels.raycast.scene import PATCH, PER_TILE, SAMPLES, Canvas, Coat, Scene
from envloom.kernels.raycast.textures import projected, repeated, sample
from envloom.kernels.raycast.tiles import lay, pack, pixels_of, span, tiles_in
from envloom.kernels.raycast.views import local_ray, local_rays

_CELLS = 200  # along a side, at most
_NOWHERE = 1 << 30


class _Axis(NamedTuple):
    step: Lanes
    per_metre: Lanes
    end: Lanes


@inlined
def _axis(geom: Any, axis: int, far: float) -> _Axis:
    half, repeat = geom.size[axis], geom.texrepeat[axis]
    if half > 0:
        step = 2 * max(geom.size[2], half / (_CELLS - 2))
    else:
        slack = 2 / repeat if geom.matid >= 0 and repeat > 0 else 2.1 * far / (_CELLS - 2)
        step = (2.1 * far + 2 * slack) / _CELLS
    return _Axis(floats(step), floats(1 / step), floats(half if half > 0 else FAR))


@inlined
def _cell(axis: _Axis, at: Lanes) -> Lanes:
    inside = minimum(maximum(at, axis.end * -0.99999), axis.end * 0.99999)
    return truncate(floor(inside * axis.per_metre))


@inlined
def _line(axis: _Axis, number: Lanes) -> Lanes:
    return minimum(maximum(axis.step * number, 0.0 - axis.end), axis.end)


@inlined
def _fits(owned: Lanes, across: Lanes, along: Lanes) -> bool:
    inside = ((across | along) >= 0) & (across < 3) & (along < 3)
    return not bits(owned & negate(inside))


@routine
def _light(scene: Scene, coat: Coat, lit: Any, slot: int, x: Lanes, y: Lanes) -> None:
    geom = scene.geoms[coat.geom]
    point = vector(geom.pos) + rotate(geom.mat, triple(x, y, 0.0))
    light_points(scene, coat, lit, slot, point, triple(geom.mat[2], geom.mat[5], geom.mat[8]))


@inlined
def _surface(scene: Scene, geom: Any, point: Triple) -> Triple:
    """The texture's colour at the centres of a tile's pixels."""
    if geom.texid < 0:
        return triple(255.0, 255.0, 255.0)
    texture, width, length = scene.textures[geom.texid], geom.size[0], geom.size[1]
    if texture.is_cube:
        at = point * vector(geom.size) if geom.texuniform else point
    else:
        u = fused(point.x, 0.5 / width, 0.5) if width > 0 else point.x * 0.5
        v = fused(point.y, -0.5 / length, 0.5) if length > 0 else point.y * -0.5
        at = repeated(geom, u, v) - (0.0 if width > 0 and length > 0 else 0.5)
        if scene.settings.projects_textures:
            at = projected(geom, point, True)
    # Pixels share their rate of change in squares of four.
    first = numbered() & 0b1010
    base = permute(at, first)
    along_x, along_y = permute(at, first + 1) - base, permute(at, first + 4) - base
    return sample(texture, scene.texels, at, along_x, along_y)


@routine
def paint_plane(scene: Scene, canvas: Canvas, coat: Coat) -> None:
    geom, view, settings = scene.geoms[coat.geom], scene.views[coat.seen_by], scene.settings
    box, columns = scene.bounds[coat.seen_by, coat.geom], tiles_in(settings.width)
    depth, owner, lit = canvas.depth[coat.layer], canvas.owner[coat.layer], canvas.lit
    across, along = _axis(geom, 0, view.far), _axis(geom, 1, view.far)
    rays, n, patch_i, patch_j = local_rays(view, geom), numbered(), _NOWHERE, _NOWHERE
    for row in span(box[2], box[3], settings.height):
        for column in span(box[0], box[1], settings.width):
            start = (row * columns + column) * PER_TILE
            x, y, t, owned = floats(0.5), floats(0.5), floats(1.0), n < 0
            for number in range(SAMPLES):
                mine = load(owner, start + number * WIDTH) == coat.geom
                x = where(mine, settings.sample_x[number], x)
                y = where(mine, settings.sample_y[number], y)
                t, owned = where(mine, load(depth, start + number * WIDTH), t), owned | mine
            if not bits(owned):
                continue
            # A sample picks the triangle, and the pixel's centre is shaded even if it is off it.
            left, bottom = pixels_of(column, row)
            origin, direction = local_ray(rays, left + x, bottom + y)
            seen = fused(direction, t, origin)
            origin, direction = local_ray(rays, left + 0.5, bottom + 0.5)
            point = fused(direction, (0.0 - origin.z) / direction.z, origin)
            point = triple(point.x, point.y, 0.0)
            i, j = _cell(across, seen.x), _cell(along, seen.y)
            x0, x1, y0, y1 = (
                _line(across, i),
                _line(across, i + 1),
                _line(along, j),
                _line(along, j + 1),
            )
            is_low = (seen.x - x0) * (y1 - y0) < (y1 - seen.y) * (x1 - x0)
            f, g = (point.x - x0) / (x1 - x0), (point.y - y0) / (y1 - y0)
            second, third = where(is_low, g, 1.0 - f), where(is_low, 1.0 - f - g, f + g - 1.0)

            fits = _fits(owned, i - patch_i, j - patch_j)
            if not fits:
                low_i, low_j = least(where(owned, i, _NOWHERE)), least(where(owned, j, _NOWHERE))
                fits = _fits(owned, i - low_i, j - low_j)
                if fits:
                    patch_i, patch_j = low_i, low_j
                    x, y = _line(across, (n & 3) + low_i), _line(along, (n >> 2) + low_j)
                    _light(scene, coat, lit, varying(PATCH), x, y)
            if fits:
                at = i - patch_i + ((j - patch_j) << 2)
                corners = (PATCH, at + 1), (PATCH, at + 4), (PATCH, where(is_low, at, at + 5))
            else:
                xs, ys = (x1, x0, where(is_low, x0, x1)), (y0, y1, where(is_low, y0, y1))
                for slot in range(3):
                    _light(scene, coat, lit, slot, xs[slot], ys[slot])
                corners = (0, n), (1, n), (2, n)

            colour = add_passes(
                scene, coat, lit, corners, second, third, _surface(scene, geom, point),
                vector(geom.pos) + rotate(geom.mat, point),
                triple(geom.mat[2], geom.mat[5], geom.mat[8]),
            )  # fmt: skip
            packed = pack(colour)
            for place in range(start, start + PER_TILE, WIDTH):
                old, mine = load(canvas.colour, place), load(owner, place) == coat.geom
                store(canvas.colour, place, where(mine, lay(coat, old, colour, packed), old))
