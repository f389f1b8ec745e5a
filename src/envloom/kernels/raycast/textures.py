"""Mipmapped 2D and cube textures, filtered as OpenGL's `LINEAR_MIPMAP_LINEAR`."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from envloom.kernels.raycast.lanes import (
    WIDTH,
    Lanes,
    Triple,
    absolute,
    bits,
    float_bits,
    floats,
    floor,
    from_bits,
    gather_pairs,
    inlined,
    load,
    maximum,
    minimum,
    negate,
    permute,
    routine,
    triple,
    truncate,
    where,
)
from envloom.kernels.raycast.maths import mix

_MAX_LEVELS = WIDTH
TEXTURE = np.dtype(
    [
        *((name, np.int32) for name in ("is_cube", "faces", "width", "height", "levels")),
        ("starts", np.int32, _MAX_LEVELS),
    ]
)


def pack(images: Sequence[tuple[np.ndarray, bool]]) -> tuple[np.ndarray, np.ndarray]:
    """A table and its texels, from (faces × height × width × 3 bytes, whether it is a cube).

    Each face has a border of one texel, repeated or clamped, so that a lookup needs no wrapping.
    """
    table = np.zeros(len(images), TEXTURE)
    parts, size = [np.zeros(2, np.int32)], 2
    for texture, (image, is_cube) in zip(table, images, strict=True):
        count, height, width = image.shape[:3]
        levels = min(max(height, width).bit_length(), _MAX_LEVELS)
        texture["is_cube"], texture["faces"], texture["levels"] = is_cube, count, levels
        texture["height"], texture["width"] = height, width
        faces = [cv2.cvtColor(face, cv2.COLOR_RGB2RGBA) for face in image]
        border = cv2.BORDER_REPLICATE if is_cube else cv2.BORDER_WRAP
        for level in range(levels):
            shape = max(width >> level, 1), max(height >> level, 1)
            faces = [cv2.resize(f, shape, interpolation=cv2.INTER_LINEAR_EXACT) for f in faces]
            texture["starts"][level] = size
            for face in faces:
                parts.append(cv2.copyMakeBorder(face, 1, 1, 1, 1, border).view(np.int32).ravel())
                size += parts[-1].size
    return table, np.concatenate(parts)


@inlined
def _colour(texel: Lanes) -> Triple:
    return triple(texel & 255, (texel >> 8) & 255, (texel >> 16) & 255)


@inlined
def _bilinear(texture: Any, texels: Any, level: Lanes, face: Lanes, u: Lanes, v: Lanes) -> Triple:
    width, height = maximum(texture.width >> level, 1), maximum(texture.height >> level, 1)
    x, y = u * width + 0.5, v * height + 0.5
    column, row = floor(x), floor(y)
    stride = width + 2
    at = (
        float_bits(permute(from_bits(load(texture.starts, 0)), level))
        + (face * (height + 2) + truncate(row)) * stride
    )
    at += truncate(column)
    first, second = gather_pairs(texels, at), gather_pairs(texels, at + stride)
    a, b, c, d = _colour(first[0]), _colour(first[1]), _colour(second[0]), _colour(second[1])
    return mix(mix(a, b, x - column), mix(c, d, x - column), y - row)


@inlined
def _on_face(on_x: Lanes, on_y: Lanes, side: Lanes, direction: Triple) -> Triple:
    """A direction as (across, down, out) on a face of the cube, in OpenGL's layout."""
    x, y, z = direction.x, direction.y, direction.z
    return where(
        on_x,
        triple(0.0 - z * side, 0.0 - y, x * side),
        where(on_y, triple(x, z * side, y * side), triple(x * side, 0.0 - y, z * side)),
    )


@inlined
def repeated(geom: Any, u: Lanes, v: Lanes) -> Triple:
    """A place in a 2D texture, from one on a geom that would show it once."""
    across = geom.texrepeat[0] if geom.texrepeat[0] > 0 else 1.0
    down = geom.texrepeat[1] if geom.texrepeat[1] > 0 else 1.0
    if geom.texuniform:
        across *= geom.size[0] if geom.size[0] > 0 else 1.0
        down *= geom.size[1] if geom.size[1] > 0 else 1.0
    return triple(u * across, v * down, 0.0)


@inlined
def projected(geom: Any, point: Triple, in_metres: bool) -> Triple:
    """The place in a 2D texture that is cast along z, for a point in metres or on a unit shape."""
    width = geom.size[0] if in_metres and geom.size[0] > 0 else 1.0
    length = geom.size[1] if in_metres and geom.size[1] > 0 else 1.0
    return repeated(geom, point.x * (0.5 / width), point.y * (-0.5 / length)) - 0.5


@routine
def sample(texture: Any, texels: Any, at: Triple, along_x: Triple, along_y: Triple) -> Triple:
    """The colour, from 0 to 255, given how the place changes from one pixel to the next."""
    if texture.is_cube:
        size = absolute(at)
        on_x = (size.x > size.y) & (size.x > size.z)
        on_y = negate(on_x) & (size.y > size.z)
        back = where(on_x, at.x, where(on_y, at.y, at.z)) < 0.0
        face = where(on_x, 0, where(on_y, 2, 4)) + where(back, 1, 0)
        face = minimum(face, texture.faces - 1)
        side = where(back, -1.0, 1.0)
        at = _on_face(on_x, on_y, side, at)
        along_x, along_y = _on_face(on_x, on_y, side, along_x), _on_face(on_x, on_y, side, along_y)
        shrink = 1.0 / at.z
        at *= shrink
        along_x = (along_x - at * along_x.z) * (0.5 * shrink)
        along_y = (along_y - at * along_y.z) * (0.5 * shrink)
        at = at * 0.5 + 0.5
    else:
        face = truncate(floats(0.0))
        at -= floor(at)
    sides = triple(texture.width, texture.height, 0.0)
    along_x, along_y = along_x * sides, along_y * sides
    along_x, along_y = along_x * along_x, along_y * along_y
    footprint = maximum(along_x.x + along_x.y, along_y.x + along_y.y)
    # A float's bits are its logarithm, linear between powers of two. Mesa takes the same shortcut.
    level = floats(float_bits(footprint) - 0x3F800000) * 2.0**-24
    level = minimum(maximum(level, 0.0), texture.levels - 1)
    fine = truncate(level)
    colour = _bilinear(texture, texels, fine, face, at.x, at.y)
    if bits(level > fine):
        coarse = minimum(fine + 1, texture.levels - 1)
        colour = mix(colour, _bilinear(texture, texels, coarse, face, at.x, at.y), level - fine)
    return colour
