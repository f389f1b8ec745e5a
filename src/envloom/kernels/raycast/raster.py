"""Which of a mesh's triangles each sample sees.

Most triangles are smaller than a pixel, so they go to the samples, sixteen at a time, where rays
would each have to search a tree.
"""

from typing import Any

from envloom.kernels.raycast.lanes import (
    WIDTH,
    Lanes,
    Triple,
    bits,
    floats,
    floor,
    fused,
    inlined,
    lane,
    load,
    lowest_bit,
    maximum,
    minimum,
    negate,
    numbered,
    permute,
    routine,
    store,
    triple,
    truncate,
    where,
)
from envloom.kernels.raycast.maths import FAR, dot, vector
from envloom.kernels.raycast.scene import MIRROR, ONE_MESH, PER_TILE, SAMPLES, Canvas, Scene
from envloom.kernels.raycast.tiles import pixels_of, span, tiles_in
from envloom.kernels.raycast.triangles import corners_of, mesh_of

_SMALL = 64.0  # pixels in a triangle's box, below which it does not fill the lanes by itself
_Corners = tuple[Triple, Triple, Triple]
"""Each as the view's x and y times `_divisor`, and its depth. That holds behind the eye too."""


@inlined
def _divisor(parallel: bool, corner: Triple) -> Lanes:
    return floats(1.0) if parallel else corner.z


@inlined
def _in_view(view: Any, offset: Triple, parallel_divisor: float) -> Triple:
    depth = dot(offset, vector(view.forward))
    divisor = floats(parallel_divisor) if view.parallel else depth
    x = (dot(offset, vector(view.right)) - divisor * view.left) / view.step_x
    y = (dot(offset, vector(view.up)) - divisor * view.bottom) / view.step_y
    return triple(x, y, depth)


@inlined
def _moved(axes: Any, point: Triple) -> Triple:
    origin, x, y, z = axes
    return fused(x, point.x, fused(y, point.y, fused(z, point.z, origin)))


@inlined
def _shares(parallel: bool, corners: _Corners, x: Lanes, y: Lanes) -> Triple:
    """Each corner's share, unscaled. None is negative where a sample sees the triangle's front.

    Two triangles get exactly opposite values from their common edge, so no sample slips between.
    """
    a, b, c = corners
    wa, wb, wc = _divisor(parallel, a), _divisor(parallel, b), _divisor(parallel, c)
    x, y = 0.0 - x, 0.0 - y
    ax, ay, bx, by = fused(x, wa, a.x), fused(y, wa, a.y), fused(x, wb, b.x), fused(y, wb, b.y)
    cx, cy = fused(x, wc, c.x), fused(y, wc, c.y)
    return triple(bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx)


@inlined
def _least(a: Triple) -> Lanes:
    return minimum(minimum(a.x, a.y), a.z)


@inlined
def _greatest(a: Triple) -> Lanes:
    return maximum(maximum(a.x, a.y), a.z)


@inlined
def _depth(corners: _Corners, shares: Triple) -> Lanes:
    a, b, c = corners
    return dot(shares, triple(a.z, b.z, c.z)) / (shares.x + shares.y + shares.z)


@inlined
def _draw_together(
    settings: Any, view: Any, layer: Any, leaf: int, corners: _Corners, chosen: Lanes, box: Any
) -> None:
    """Each lane walks the samples in its own triangle's box."""
    (depth, facet), (left, right, bottom, top) = layer, box
    columns, parallel = tiles_in(settings.width), view.parallel != 0
    for sample in range(SAMPLES):
        across, above = floats(settings.sample_x[sample]), floats(settings.sample_y[sample])
        x = first = across - floor(across - left)
        y = above - floor(above - bottom)
        walking = chosen & (x <= right) & (y <= top)
        while bits(walking):
            shares = _shares(parallel, corners, x, y)
            inside = walking & (_least(shares) >= 0.0)
            if bits(inside):
                t, i, j = _depth(corners, shares), truncate(x), truncate(y)
                places = ((j >> 2) * columns + (i >> 2)) * PER_TILE + ((j & 3) << 2) + (i & 3)
                hits = bits(inside & (t >= view.near))
                while hits:
                    hit = lowest_bit(hits)
                    hits &= hits - 1
                    at, new = lane(places, hit) + sample * WIDTH, lane(t, hit)
                    facet[at] = leaf * WIDTH + hit if new <= depth[at] else facet[at]
                    depth[at] = min(new, depth[at])
            goes_on = x + 1.0 <= right
            x, y = where(goes_on, x + 1.0, first), where(goes_on, y, y + 1.0)
            walking &= y <= top


@routine
def _draw_singly(
    settings: Any, view: Any, layer: Any, leaf: int, corners: _Corners, chosen: int, box: Any
) -> None:
    """Each triangle goes over the tiles in its box."""
    (depth, facet), (left, right, bottom, top) = layer, box
    columns, parallel = tiles_in(settings.width), view.parallel != 0
    while chosen:
        number = lowest_bit(chosen)
        chosen &= chosen - 1
        pick = (numbered() & 0) + number
        one = permute(corners[0], pick), permute(corners[1], pick), permute(corners[2], pick)
        for row in span(lane(bottom, number), lane(top, number), settings.height):
            for column in span(lane(left, number), lane(right, number), settings.width):
                x, y = pixels_of(column, row)
                for sample in range(SAMPLES):
                    across, above = x + settings.sample_x[sample], y + settings.sample_y[sample]
                    shares = _shares(parallel, one, across, above)
                    inside = _least(shares) >= 0.0
                    if bits(inside):
                        at = (row * columns + column) * PER_TILE + sample * WIDTH
                        t, old = _depth(one, shares), load(depth, at)
                        hit = inside & (t <= old) & (t >= view.near)
                        store(depth, at, where(hit, t, old))
                        store(facet, at, where(hit, leaf * WIDTH + number, load(facet, at)))


@routine
def rasterise(scene: Scene, canvas: Canvas, seen_by: int, index: int) -> None:
    """Fills the layer `ONE_MESH` within the geom's bounds."""
    geom, view, settings = scene.geoms[index], scene.views[seen_by], scene.settings
    layer, bounds = (canvas.depth[ONE_MESH], canvas.facet[ONE_MESH]), scene.bounds[seen_by, index]
    rows = span(bounds[2], bounds[3], settings.height)
    columns = span(bounds[0], bounds[1], settings.width)
    if not (len(rows) and len(columns)):
        return
    for row in rows:
        start = row * tiles_in(settings.width) * PER_TILE
        for at in range(start + columns.start * PER_TILE, start + columns.stop * PER_TILE, WIDTH):
            store(layer[0], at, FAR)

    m, mesh, points = geom.mat, mesh_of(scene, geom), scene.meshes.points
    axes = (
        _in_view(view, vector(geom.pos) - vector(view.eye), 1.0),
        _in_view(view, triple(m[0], m[3], m[6]), 0.0),
        _in_view(view, triple(m[1], m[4], m[7]), 0.0),
        _in_view(view, triple(m[2], m[5], m[8]), 0.0),
    )
    parallel, width, height = view.parallel != 0, floats(settings.width), floats(settings.height)
    second = 2 if seen_by == MIRROR else 1  # a mirror reverses the order of the corners
    for leaf in range(mesh.first_leaf, mesh.first_leaf + mesh.leaves):
        a = _moved(axes, corners_of(points, leaf, 0))
        b = _moved(axes, corners_of(points, leaf, second))
        c = _moved(axes, corners_of(points, leaf, 3 - second))
        xs, ys = triple(a.x, b.x, c.x), triple(a.y, b.y, c.y)
        divisors = triple(_divisor(parallel, a), _divisor(parallel, b), _divisor(parallel, c))
        shrink = 1.0 / divisors
        x, y = xs * shrink, ys * shrink
        shown = (x.y - x.x) * (y.z - y.x) > (y.y - y.x) * (x.z - x.x)
        left, right = maximum(_least(x), 0.0), minimum(_greatest(x), width)
        bottom, top = maximum(_least(y), 0.0), minimum(_greatest(y), height)
        cut = _least(divisors) < 1e-6
        if bits(cut):
            # What reaches behind the eye has no box, but may lie wholly beyond a side of the view.
            within = (_greatest(xs) > 0.0) & (_least(xs - divisors * width) < 0.0)
            within &= (_greatest(ys) > 0.0) & (_least(ys - divisors * height) < 0.0)
            shown = (shown & negate(cut)) | (cut & within & (_greatest(divisors) > view.near))
            left, right = where(cut, 0.0, left), where(cut, width, right)
            bottom, top = where(cut, 0.0, bottom), where(cut, height, top)
        shown &= (left <= right) & (bottom <= top)
        if not bits(shown):
            continue
        box = left, right, bottom, top
        is_small = (right - left + 1.0) * (top - bottom + 1.0) < _SMALL
        _draw_together(settings, view, layer, leaf, (a, b, c), shown & is_small, box)
        large = bits(shown & negate(is_small))
        if large:
            _draw_singly(settings, view, layer, leaf, (a, b, c), large, box)
