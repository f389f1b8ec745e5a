"""The triangle that MuJoCo draws at a point of a unit shape.

OpenGL lights only a triangle's corners, which shows in highlights and at a spotlight's edge.
MuJoCo's meshes are regular, and need not be built to find a triangle.
"""

import math
from typing import Any, NamedTuple

from envloom.kernels.raycast.lanes import (
    Lanes,
    Triple,
    absolute,
    floats,
    floor,
    inlined,
    maximum,
    minimum,
    negate,
    routine,
    sqrt,
    triple,
    truncate,
    where,
)
from envloom.kernels.raycast.maths import angle, sine_cosine
from envloom.kernels.raycast.scene import BOX, CAPSULE, CYLINDER


class Corner(NamedTuple):
    point: Triple
    normal: Triple
    u: Lanes  # the place in a 2D texture
    v: Lanes
    cube: Triple  # the direction into a cube texture


Facet = tuple[Corner, Corner, Corner]


@inlined
def _cell(at: Lanes, start: Any, step: Any, count: Any) -> tuple[Lanes, Lanes]:
    """Which of `count` cells holds a value, and how far through it the value is."""
    steps = (at - floats(start)) * (1.0 / floats(step))
    index = minimum(maximum(floor(steps), 0.0), floats(count) - 1.0)
    return index, steps - index


@inlined
def _box_corner(on_x: Lanes, on_y: Lanes, side: Lanes, a: Lanes, b: Lanes) -> Corner:
    point = where(on_x, triple(side, a, b), where(on_y, triple(a, side, b), triple(a, b, side)))
    normal = triple(where(on_x, side, 0.0), where(on_y, side, 0.0), where(on_x | on_y, 0.0, side))
    return Corner(point, normal, 0.5 + 0.5 * a, 0.5 - 0.5 * b, point)


@inlined
def _on_box(point: Triple, quads: int) -> Any:
    """The face, the cell on that face, and whether the point is in the cell's first triangle."""
    size = absolute(point)
    on_x = (size.x >= size.y) & (size.x >= size.z)
    on_y = negate(on_x) & (size.y >= size.z)
    side = where(where(on_x, point.x, where(on_y, point.y, point.z)) < 0.0, -1.0, 1.0)
    turn = where(on_y, 0.0 - side, side)  # half of the faces are laid out from the other end
    step = 2 / quads
    i, f = _cell(where(on_x, point.y, point.x), -1.0, step, quads)
    j, g = _cell(where(on_x | on_y, point.z, point.y) * turn, -1.0, step, quads)
    return on_x, on_y, side, turn, i, j, f + g < 1.0


@inlined
def box_triangle(point: Triple, quads: int) -> Lanes:
    """A number that two points share if they are in one triangle."""
    on_x, on_y, side, _, i, j, is_first = _on_box(point, quads)
    face = where(on_x, 0, where(on_y, 2, 4)) + where(side < 0.0, 1, 0)
    return ((truncate(i) * quads + truncate(j)) * 6 + face) * 2 + where(is_first, 0, 1)


@routine
def _box(point: Triple, quads: int) -> Facet:
    on_x, on_y, side, turn, i, j, is_first = _on_box(point, quads)
    step = 2 / quads
    a, b, third = i * step - 1.0, j * step - 1.0, where(is_first, 0.0, step)
    return (
        _box_corner(on_x, on_y, side, a + step, b * turn),
        _box_corner(on_x, on_y, side, a, (b + step) * turn),
        _box_corner(on_x, on_y, side, a + third, (b + third) * turn),
    )


@inlined
def _ring(geom: Any, on_end: Lanes, side: Lanes, at: Lanes) -> Corner:
    """A corner at azimuth 0. `at` runs from -1 to 1 up a ball or a tube, or 1 to 0 into a disc."""
    if geom.type == CYLINDER:
        point = where(on_end, triple(at, 0.0, side), triple(1.0, 0.0, at))
        normal = where(on_end, triple(0.0, 0.0, side), triple(1.0, 0.0, 0.0))
        return Corner(point, normal, floats(0.0), 0.5 - 0.5 * at, point)
    sine, cosine = sine_cosine(where(on_end, at * (math.pi / 2), 0.0))
    normal = triple(cosine, 0.0, sine)
    if geom.type != CAPSULE:
        return Corner(normal, normal, floats(0.0), 0.5 - 0.5 * at, normal)
    along = where(on_end, side, at)
    point = triple(cosine, 0.0, sine + along * (geom.size[2] / geom.size[0]))
    v = where(on_end, where(side > 0.0, 1.0 - at, 0.0 - at), 0.5 - 0.5 * at)
    return Corner(point, normal, floats(0.0), v, triple(cosine, 0.0, sine + along))


@inlined
def _spin(ring: Corner, on_disc: Lanes, turns: Lanes, sine: Lanes, cosine: Lanes) -> Corner:
    point = triple(ring.point.x * cosine, ring.point.x * sine, ring.point.z)
    normal = triple(ring.normal.x * cosine, ring.normal.x * sine, ring.normal.z)
    u = where(on_disc, 0.5 + 0.5 * point.x, turns)
    v = where(on_disc, 0.5 + 0.5 * point.y, ring.v)
    return Corner(point, normal, u, v, triple(point.x, point.y, ring.cube.z))


@routine
def _round(geom: Any, point: Triple, slices: int, stacks: int) -> Facet:
    radius = sqrt(point.x * point.x + point.y * point.y)
    side = where(point.z < 0.0, -1.0, 1.0)
    if geom.type == CYLINDER:
        on_end = absolute(point.z) > radius
        at = where(on_end, radius, point.z)
    else:
        length = geom.size[2] / geom.size[0] if geom.type == CAPSULE else 0.0
        beyond = absolute(point.z) - length
        on_end = beyond >= 0.0
        at = where(on_end, angle(beyond, radius) * side * (2 / math.pi), point.z / length)
    on_disc = on_end & (geom.type == CYLINDER)
    rows = where(on_end, stacks // 2 * 2, stacks)
    height = 2.0 / floats(rows)
    j, g = _cell(at, -1.0, height, rows)
    low = j * height - 1.0
    high = low + height

    turns = angle(point.y, point.x) * (slices / (2 * math.pi))
    i = floor(turns)
    first = turns - i + g < 1.0
    # One half of a cell at a pole or at a disc's centre has no area.
    first = (first | (on_end & (high > 0.999))) & negate(on_end & (low < -0.999))
    first = (first & negate(on_disc)) | (on_disc & (turns - i + g < 1.0) & (low > 0.001))
    left = where(i < 0.0, i + slices, i) * (1 / slices)
    right = left + 1 / slices
    sine, cosine = sine_cosine(i * (2 * math.pi / slices))
    next_sine, next_cosine = sine_cosine((i + 1.0) * (2 * math.pi / slices))
    return (
        _spin(_ring(geom, on_end, side, low), on_disc, right, next_sine, next_cosine),
        _spin(_ring(geom, on_end, side, high), on_disc, left, sine, cosine),
        _spin(
            _ring(geom, on_end, side, where(first, low, high)), on_disc, where(first, left, right),
            where(first, sine, next_sine), where(first, cosine, next_cosine),
        ),
    )  # fmt: skip


@inlined
def facet_at(geom: Any, point: Triple, settings: Any) -> Facet:
    if geom.type == BOX:
        return _box(point, settings.quads)
    return _round(geom, point, settings.slices, settings.stacks)
