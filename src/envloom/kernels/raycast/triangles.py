"""A mesh's triangles: where they are, how they look, and whether they block a light."""

from typing import Any

from envloom.kernels.raycast.facets import Corner, Facet
from envloom.kernels.raycast.lanes import (
    WIDTH,
    Lanes,
    Triple,
    absolute,
    bits,
    gather_pairs,
    inlined,
    load,
    lowest_bit,
    maximum,
    minimum,
    numbered,
    permute,
    routine,
    sqrt,
    triple,
)
from envloom.kernels.raycast.maths import cross, dot
from envloom.kernels.raycast.meshes import CORNER, Meshes
from envloom.kernels.raycast.scene import HEIGHT_FIELD, SKIN, Scene

_TRIPLE = 3 * WIDTH
_LEAF = 3 * _TRIPLE


@inlined
def mesh_of(scene: Scene, geom: Any) -> Any:
    slot = geom.dataid + 0
    if geom.type == HEIGHT_FIELD:
        slot += scene.settings.first_field
    elif geom.type == SKIN:
        slot = geom.objid + scene.settings.first_skin
    return scene.meshes.table[slot]


@inlined
def _triple_at(array: Any, start: int) -> Triple:
    return triple(load(array, start), load(array, start + WIDTH), load(array, start + 2 * WIDTH))


@inlined
def corners_of(points: Any, leaf: int, corner: int) -> Triple:
    """One corner of each of a leaf's triangles."""
    return _triple_at(points, leaf * _LEAF + corner * _TRIPLE)


@inlined
def _corner(corners: Any, at: Lanes, has_places: bool) -> Corner:
    x, y = gather_pairs(corners, at)
    z, normal_x = gather_pairs(corners, at + 2)
    normal_y, normal_z = gather_pairs(corners, at + 4)
    u, v = gather_pairs(corners, at + 6) if has_places else (x, y)
    point = triple(x, y, z)
    return Corner(point, triple(normal_x, normal_y, normal_z), u, v, point)


@routine
def facet_of(corners: Any, triangles: Lanes, has_places: bool) -> Facet:
    at = triangles * (3 * CORNER)
    return (
        _corner(corners, at, has_places),
        _corner(corners, at + CORNER, has_places),
        _corner(corners, at + 2 * CORNER, has_places),
    )


@inlined
def _leaf_blocks(
    points: Any, leaf: int, origin: Triple, direction: Triple, start: Lanes, margin: Lanes
) -> int:
    first = corners_of(points, leaf, 0)
    side, other_side = corners_of(points, leaf, 1) - first, corners_of(points, leaf, 2) - first
    normal, offset = cross(side, other_side), first - origin
    facing, turn = dot(normal, direction), cross(offset, direction)
    inverse = 1.0 / facing
    u, v = dot(other_side, turn) * inverse, (0.0 - dot(side, turn)) * inverse
    t = dot(normal, offset) * inverse
    hit = (u >= 0.0) & (v >= 0.0) & (u + v <= 1.0) & (t >= start) & (t < 0.0)
    if not bits(hit):
        return 0
    # OpenGL sets a triangle back by its slope, lest a shadow map's texels shade their own surface.
    across = cross(normal, direction)
    slope = sqrt(dot(across, across)) * absolute(inverse)
    return int(bits(hit & (t < 0.0 - margin * maximum(slope, 0.1))))


@routine
def blocks(
    meshes: Meshes, root: int, stack: Any, wanted: int,
    origins: Triple, directions: Triple, starts: Lanes, margins: Lanes,
) -> Lanes:  # fmt: skip
    """Of the lanes whose bits are wanted, those whose line meets the mesh between `starts` and 0.

    Lines go one at a time, each against sixteen boxes or triangles.
    """
    found, inverses = 0, 1.0 / directions
    while wanted:
        line = lowest_bit(wanted)
        wanted &= wanted - 1
        pick = (numbered() & 0) + line
        origin, direction = permute(origins, pick), permute(directions, pick)
        inverse, start, margin = (
            permute(inverses, pick),
            permute(starts, pick),
            permute(margins, pick),
        )
        stack[0], count = root, 1
        while count:
            count -= 1
            node = stack[count]
            if node < 0:
                if _leaf_blocks(meshes.points, ~node, origin, direction, start, margin):
                    found |= 1 << line
                    break
                continue
            a = (_triple_at(meshes.boxes, 2 * node * _TRIPLE) - origin) * inverse
            b = (_triple_at(meshes.boxes, (2 * node + 1) * _TRIPLE) - origin) * inverse
            first, last = minimum(a, b), maximum(a, b)
            enter = maximum(start, maximum(maximum(first.x, first.y), first.z))
            met = bits(enter <= minimum(0.0, minimum(minimum(last.x, last.y), last.z)))
            child = meshes.children[node]
            while met:
                stack[count] = child + (lowest_bit(met) if child >= 0 else -lowest_bit(met))
                count += 1
                met &= met - 1
    return ((found >> numbered()) & 1) > 0
