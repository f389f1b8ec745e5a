"""Where rays meet geoms. Each geom has a space of its own in which it is a unit shape."""

from typing import Any

from envloom.kernels.raycast.lanes import (
    Lanes,
    Triple,
    absolute,
    floats,
    fused,
    inlined,
    maximum,
    minimum,
    sqrt,
    triple,
    where,
)
from envloom.kernels.raycast.maths import FAR, dot, unrotate, vector
from envloom.kernels.raycast.scene import BOX, CAPSULE, CYLINDER, HEIGHT_FIELD, PLANE


@inlined
def is_mesh(geom: Any) -> bool:
    return bool(geom.type > BOX or geom.type == HEIGHT_FIELD)


@inlined
def scale_of(geom: Any) -> Triple:
    """A plane or a mesh keeps its size, and a capsule its proportions."""
    if geom.type == PLANE or is_mesh(geom):
        return triple(1.0, 1.0, 1.0)
    return triple(geom.size[0], geom.size[1], geom.size[0 if geom.type == CAPSULE else 2])


@inlined
def extent_of(geom: Any) -> Triple:
    """Half the sides of the box around the unit shape."""
    if geom.type == PLANE:
        x, y = geom.size[0], geom.size[1]
        return triple(x if x > 0 else 1e6, y if y > 0 else 1e6, 0.0)
    return triple(1.0, 1.0, 1 + geom.size[2] / geom.size[0] if geom.type == CAPSULE else 1.0)


@inlined
def localise(geom: Any, origin: Triple, direction: Triple) -> tuple[Triple, Triple]:
    shrink = 1.0 / scale_of(geom)
    return (
        unrotate(geom.mat, origin - vector(geom.pos)) * shrink,
        unrotate(geom.mat, direction) * shrink,
    )


@inlined
def _ball(origin: Triple, direction: Triple) -> tuple[Lanes, Lanes]:
    """The middle of a ray's chord through the unit ball, and half its length: NaN for a miss."""
    inverse = 1.0 / maximum(dot(direction, direction), 1e-20)
    middle = (0.0 - dot(origin, direction)) * inverse
    # Measured at the closest point, because the discriminant cancels for a small, far ball.
    closest = fused(direction, middle, origin)
    return middle, sqrt((1.0 - dot(closest, closest)) * inverse)


@inlined
def enter(geom: Any, origin: Triple, direction: Triple) -> Lanes:
    """How far along each line, forwards or back, the unit shape begins. NaN or FAR for a miss."""
    kind = geom.type
    if kind == PLANE:
        t = (0.0 - origin.z) / direction.z
        point, extent = absolute(fused(direction, t, origin)), extent_of(geom)
        return where((point.x <= extent.x) & (point.y <= extent.y), t, FAR)
    if kind == BOX:
        inverse = 1.0 / direction
        a, b = (-1.0 - origin) * inverse, (1.0 - origin) * inverse
        first, last = minimum(a, b), maximum(a, b)
        t = maximum(maximum(first.x, first.y), first.z)
        return where(t <= minimum(minimum(last.x, last.y), last.z), t, FAR)
    if kind in (CAPSULE, CYLINDER):
        flat = triple(direction.x, direction.y, 0.0)
        middle, half = _ball(triple(origin.x, origin.y, 0.0), flat)
        if kind == CYLINDER:
            a, b = (-1.0 - origin.z) / direction.z, (1.0 - origin.z) / direction.z
            t = maximum(minimum(a, b), middle - half)
            return where(t <= minimum(maximum(a, b), middle + half), t, FAR)
        # The ball inside the capsule that is level with the entry into its endless tube.
        length = floats(geom.size[2] / geom.size[0])
        level = minimum(maximum(origin.z + direction.z * (middle - half), 0.0 - length), length)
        origin = triple(origin.x, origin.y, origin.z - level)
    middle, half = _ball(origin, direction)
    return middle - half
