"""Painting a geom that is not a plane. Its samples are few and scattered, so they are queued."""

from typing import Any

import numpy as np

from envloom.kernels.raycast.facets import Corner, box_triangle, facet_at
from envloom.kernels.raycast.lanes import (
    WIDTH,
    Lanes,
    Triple,
    bits,
    float_bits,
    floats,
    floor,
    from_bits,
    fused,
    gather,
    inlined,
    lane,
    load,
    merged,
    minimum,
    numbered,
    permute,
    routine,
    store,
    triple,
    varying,
    where,
)
from envloom.kernels.raycast.lighting import add_passes, light_points
from envloom.kernels.raycast.maths import cross, dot, rotate, unit, vector
from envloom.kernels.raycast.scene import (
    BOX,
    CYLINDER,
    GLASS,
    MIRROR,
    PER_TILE,
    SAMPLES,
    TILE,
    Canvas,
    Coat,
    Lighting,
    Scene,
)
from envloom.kernels.raycast.shapes import is_mesh, localise, scale_of
from envloom.kernels.raycast.textures import projected, repeated, sample
from envloom.kernels.raycast.tiles import lay, pack, pixels_of, span, tiles_in
from envloom.kernels.raycast.triangles import facet_of
from envloom.kernels.raycast.views import local_ray, local_rays, project, ray

_ALL_SAMPLES = (1 << SAMPLES) - 1
_LARGE_RADIUS = 6.0  # pixels
_BYTES = np.unpackbits(np.arange(257).astype(np.uint8)[:, None], axis=1, bitorder="little")
# For each byte, the places of its set bits come first. A spare row lets the last load run over.
_SET_BITS = np.argsort(1 - _BYTES, axis=1, kind="stable").astype(np.int32)
_BIT_COUNTS = _BYTES.sum(axis=1, dtype=np.int32)


@inlined
def _texture_place(settings: Any, geom: Any, texture: Any, corner: Corner) -> Triple:
    if texture.is_cube:
        return corner.cube * vector(geom.size) if geom.texuniform else corner.cube
    if is_mesh(geom) and geom.texcoord:
        if settings.projects_textures:
            return triple(corner.u, corner.v, 0.0)
    elif is_mesh(geom) or settings.projects_textures:
        return projected(geom, corner.cube, is_mesh(geom))
    return repeated(geom, corner.u, corner.v)


@routine
def _weights(view: Any, plane: Any, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """The shares of a triangle's second and third corner where a ray meets its plane."""
    first, normal, to_second, to_third = plane
    origin, direction = ray(view, x, y)
    origin -= first
    point = origin - direction * (dot(origin, normal) / dot(direction, normal))
    return dot(point, to_second), dot(point, to_third)


@routine
def _light(
    scene: Lighting, coat: Coat, lit: Any, slot: int, corner: Corner
) -> tuple[Triple, Triple]:
    """Lights a corner. Gives its place and its normal in the world."""
    geom = scene.geoms[coat.geom]
    scale = scale_of(geom)
    point = vector(geom.pos) + rotate(geom.mat, corner.point * scale)
    shrink = triple(scale.y * scale.z, scale.x * scale.z, scale.x * scale.y)
    normal = unit(rotate(geom.mat, corner.normal * shrink))
    light_points(scene, coat, lit, slot, point, normal)
    return point, normal


@merged
def _shade(
    scene: Scene, coat: Coat, lit: Any, x: Lanes, y: Lanes, depth: Lanes, triangles: Lanes
) -> Triple:
    """Colours for the samples at (x, y), which see these triangles of a mesh, or these depths."""
    geom, view = scene.geoms[coat.geom], scene.views[coat.seen_by]
    if is_mesh(geom):
        a, b, c = facet_of(scene.meshes.corners, triangles, geom.texcoord != 0)
    else:
        start, heading = localise(geom, *ray(view, x, y))
        a, b, c = facet_at(geom, fused(heading, depth, start), scene.settings)
    lighting = Lighting(scene.geoms, scene.lights, scene.views)
    origin, outwards = _light(lighting, coat, lit, varying(0), a)
    side = _light(lighting, coat, lit, varying(1), b)[0] - origin
    other_side = _light(lighting, coat, lit, varying(2), c)[0] - origin
    normal = cross(side, other_side)
    dual = normal * (1.0 / dot(normal, normal))
    plane = origin, normal, cross(other_side, dual), cross(dual, side)
    # Multisampling shades at the pixel's centre, even where that is off the triangle.
    second, third = _weights(view, plane, floor(x) + 0.5, floor(y) + 0.5)

    surface = triple(255.0, 255.0, 255.0)
    if geom.texid >= 0:
        texture = scene.textures[geom.texid]
        first = _texture_place(scene.settings, geom, texture, a)
        to_b = _texture_place(scene.settings, geom, texture, b) - first
        to_c = _texture_place(scene.settings, geom, texture, c) - first
        # Pixels share their rate of change in squares of four.
        left, bottom = floor(x * 0.5) * 2.0 + 0.5, floor(y * 0.5) * 2.0 + 0.5
        b0, c0 = _weights(view, plane, left, bottom)
        b1, c1 = _weights(view, plane, left + 1.0, bottom)
        b2, c2 = _weights(view, plane, left, bottom + 1.0)
        along_x, along_y = to_b * (b1 - b0) + to_c * (c1 - c0), to_b * (b2 - b0) + to_c * (c2 - c0)
        at = first + to_b * second + to_c * third
        surface = sample(texture, scene.texels, at, along_x, along_y)

    point = fused(side, second, fused(other_side, third, origin))
    normal = where(dot(normal, outwards) < 0.0, 0.0 - normal, normal)
    corners = (varying(0), numbered()), (varying(1), numbered()), (varying(2), numbered())
    return add_passes(scene, coat, lit, corners, second, third, surface, point, normal)


@inlined
def _shared_from(geom: Any, view: Any, coat: Coat) -> int:
    """The least mask of samples that get one colour, where OpenGL gives one to each triangle.

    That is close enough in a dim reflection, and well inside the outline of a large, smooth geom.
    """
    if geom.type == CYLINDER:
        return _ALL_SAMPLES + 1
    if coat.seen_by == MIRROR:
        return 1
    pixel = view.step_y * (floats(1.0) if view.parallel else project(view, vector(geom.pos)).z)
    scale = scale_of(geom)
    radius = minimum(minimum(scale.x, scale.y), scale.z)
    return _ALL_SAMPLES if bits(radius > pixel * _LARGE_RADIUS) else _ALL_SAMPLES + 1


@inlined
def _enqueue(queue: Any, count: int, tile: int, chosen: int, masks: Lanes) -> int:
    """Appends the chosen lanes, eight at a time."""
    if chosen:
        codes = from_bits(numbered() | (masks << 4) | tile)
        for half in range(2):
            byte = chosen >> 8 * half & 255
            store(queue, count, float_bits(permute(codes, load(_SET_BITS, byte * 8) + 8 * half)))
            count += _BIT_COUNTS[byte]
    return count


@inlined
def _is_flat(geom: Any) -> bool:
    """Whether its triangles are its true surface, so that a sample's own is known exactly."""
    return bool(geom.type == BOX or is_mesh(geom))


@inlined
def _number_triangles(
    scene: Scene, canvas: Canvas, coat: Coat, rays: Any, start: int, pixels: tuple[Lanes, Lanes]
) -> None:
    """Gives a box's samples in one tile what `rasterise` gives a mesh's."""
    settings, facets = scene.settings, canvas.facet[coat.layer]
    for number in range(SAMPLES):
        at = start + number * WIDTH
        x, y = pixels[0] + settings.sample_x[number], pixels[1] + settings.sample_y[number]
        origin, direction = local_ray(rays, x, y)
        point = fused(direction, load(canvas.depth[coat.layer], at), origin)
        mine = load(canvas.owner[coat.layer], at) == coat.geom
        store(facets, at, where(mine, box_triangle(point, settings.quads), load(facets, at)))


@inlined
def _enqueue_by_triangle(
    queue: Any, count: int, tile: int, masks: Lanes, facets: Any, start: int
) -> int:
    """A pixel's samples get one colour for each triangle that they see."""
    for number in range(SAMPLES):
        leads, triangles = (masks & (1 << number)) > 0, load(facets, start + number * WIDTH)
        alike = masks & 0
        for other in range(number, SAMPLES):
            alike |= where(
                leads & (load(facets, start + other * WIDTH) == triangles), 1 << other, 0
            )
        alike &= masks
        count = _enqueue(queue, count, tile, bits(leads), alike)
        masks -= alike
    return count


@routine
def _fill_queue(scene: Scene, canvas: Canvas, coat: Coat) -> int:
    """Lists what to shade: a tile's row and column, a mask of samples, and their pixel."""
    box, settings = scene.bounds[coat.seen_by, coat.geom], scene.settings
    owner, columns, count = canvas.owner[coat.layer], tiles_in(settings.width), 0
    geom, view = scene.geoms[coat.geom], scene.views[coat.seen_by]
    fewest, rays = _shared_from(geom, view, coat), local_rays(view, geom)
    for row in span(box[2], box[3], settings.height):
        for column in span(box[0], box[1], settings.width):
            start, masks = (row * columns + column) * PER_TILE, numbered() & 0
            for number in range(SAMPLES):
                masks |= where(load(owner, start + number * WIDTH) == coat.geom, 1 << number, 0)
            if not bits(masks > 0):
                continue
            tile, shared = row << 19 | column << 8, bits(masks >= fewest)
            if _is_flat(geom):
                if geom.type == BOX:
                    _number_triangles(scene, canvas, coat, rays, start, pixels_of(column, row))
                facets = canvas.facet[coat.layer]
                count = _enqueue_by_triangle(canvas.queue, count, tile, masks, facets, start)
                continue
            count = _enqueue(canvas.queue, count, tile, shared, masks)
            for number in range(SAMPLES):
                own = masks & (1 << number)
                count = _enqueue(canvas.queue, count, tile, bits(own > 0) & ~shared, own)
    return count


@routine
def paint_solid(scene: Scene, canvas: Canvas, coat: Coat) -> None:
    settings, queue, colours = scene.settings, canvas.queue, canvas.colour
    count, depth = _fill_queue(scene, canvas, coat), canvas.depth[coat.layer]
    covers_colour = coat.layer == GLASS or scene.geoms[coat.geom].type == BOX  # maybe the mirror
    of_triangles, is_flat = is_mesh(scene.geoms[coat.geom]), _is_flat(scene.geoms[coat.geom])
    for first in range(0, count, WIDTH):
        code = where(numbered() < count - first, load(queue, first), queue[first])
        rows, columns = code >> 19, (code >> 8) & 2047
        places = (rows * tiles_in(settings.width) + columns) * PER_TILE + (code & 15)
        middle, shares, last = triple(0.0, 0.0, 0.0), floats(0.0), places
        for number in range(SAMPLES):
            has = (code & (16 << number)) > 0
            if is_flat:  # the last sample stands for all
                has = (code & (256 - (16 << number))) == 16 << number
            t = floats(0.0) if of_triangles else gather(depth, places + number * WIDTH)
            middle += where(
                has, triple(settings.sample_x[number], settings.sample_y[number], t), 0.0
            )
            shares += where(has, 1.0, 0.0)
            last = where(has, places + number * WIDTH, last)
        middle *= 1.0 / shares
        x, y = columns * TILE + (code & 3) + middle.x, rows * TILE + ((code >> 2) & 3) + middle.y
        triangles = gather(canvas.facet[coat.layer], last) if of_triangles else last
        colour = _shade(scene, coat, canvas.lit, x, y, middle.z, triangles)
        packed = pack(colour)
        for number in range(SAMPLES):
            at = where((code & (16 << number)) > 0, places + number * WIDTH, len(colours) - 1)
            new = lay(coat, gather(colours, at), colour, packed) if covers_colour else packed
            for pixel in range(WIDTH):
                colours[lane(at, pixel)] = lane(new, pixel)
