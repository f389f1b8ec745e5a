"""The points of view of the camera, the mirror and the lights, and where geoms fall in each."""

import math
from typing import Any

from envloom.kernels.raycast.lanes import (
    Lanes,
    Triple,
    absolute,
    bits,
    floats,
    fused,
    inlined,
    lane,
    maximum,
    numbered,
    routine,
    sqrt,
    triple,
)
from envloom.kernels.raycast.maths import FAR, cross, dot, keep, rotate, vector
from envloom.kernels.raycast.scene import DIRECTIONAL, SKY_RADIUS
from envloom.kernels.raycast.shapes import localise


@inlined
def ray(view: Any, x: Lanes, y: Lanes) -> tuple[Triple, Triple]:
    """An origin and a direction, of a length that makes distance along the ray equal depth."""
    across, above = fused(x, view.step_x, view.left), fused(y, view.step_y, view.bottom)
    offset = fused(vector(view.right), across, vector(view.up) * above)
    if view.parallel:
        return vector(view.eye) + offset, vector(view.forward)
    return vector(view.eye), vector(view.forward) + offset


@routine
def local_rays(view: Any, geom: Any) -> Any:
    """In the geom's space: the ray at (0, 0), and how it changes with x and with y."""
    origin, direction = localise(geom, *ray(view, floats(0.0), floats(0.0)))
    _, step_x = localise(geom, origin, vector(view.right) * view.step_x)
    _, step_y = localise(geom, origin, vector(view.up) * view.step_y)
    return view.parallel, origin, direction, step_x, step_y


@inlined
def local_ray(rays: Any, x: Lanes, y: Lanes) -> tuple[Triple, Triple]:
    parallel, origin, direction, step_x, step_y = rays
    if parallel:
        return fused(step_x, x, fused(step_y, y, origin)), direction
    return origin, fused(step_x, x, fused(step_y, y, direction))


@inlined
def sky_depth(view: Any, direction: Triple) -> Lanes:
    across = sqrt(direction.x * direction.x + direction.y * direction.y)
    return (SKY_RADIUS * view.far) / maximum(across, absolute(direction.z))


@inlined
def project(view: Any, point: Triple) -> Triple:
    """The view's x and y, and the depth."""
    offset = point - vector(view.eye)
    depth = dot(offset, vector(view.forward))
    shrink = floats(1.0) if view.parallel else 1.0 / depth
    x = (dot(offset, vector(view.right)) * shrink - view.left) * (1 / view.step_x)
    y = (dot(offset, vector(view.up)) * shrink - view.bottom) * (1 / view.step_y)
    return triple(x, y, depth)


@routine
def _aim(view: Any, eye: Triple, forward: Triple, up: Triple) -> None:
    # Not `unit`, whose small error would show in the depth of a surface seen at a slant.
    forward /= sqrt(dot(forward, forward))
    right = cross(forward, up)
    right /= sqrt(dot(right, right))
    keep(view.eye, eye)
    keep(view.forward, forward)
    keep(view.right, right)
    keep(view.up, cross(right, forward))


@routine
def aim_camera(view: Any, eyes: Any, settings: Any) -> None:
    """MuJoCo keeps a camera for each eye, and draws from between them."""
    a, b = eyes[0], eyes[1]
    between = (vector(a.pos) + vector(b.pos)) * 0.5
    _aim(view, between, vector(a.forward) + vector(b.forward), vector(a.up) + vector(b.up))
    view.near, view.far, view.parallel = a.frustum_near, a.frustum_far, a.orthographic
    shrink = 1.0 if a.orthographic else 1.0 / a.frustum_near
    height = a.frustum_top - a.frustum_bottom
    width = 2.0 * a.frustum_width if a.frustum_width else height * settings.width / settings.height
    view.left = (a.frustum_center + b.frustum_center - width) / 2 * shrink
    view.bottom = a.frustum_bottom * shrink
    view.step_x, view.step_y = width * shrink / settings.width, height * shrink / settings.height
    across = max(-view.left, view.left + width * shrink)
    above = max(-view.bottom, view.bottom + height * shrink)
    longest = 1.0 if a.orthographic else math.sqrt(1 + across * across + above * above)
    view.skyless = SKY_RADIUS * view.far / longest if settings.sky >= 0 else FAR


@routine
def reflect(view: Any, point: Triple, normal: Triple) -> None:
    """Turns a view into its image in a plane."""
    keep(view.eye, vector(view.eye) - normal * (2.0 * dot(vector(view.eye) - point, normal)))
    for axis in (view.right, view.up, view.forward):
        keep(axis, vector(axis) - normal * (2.0 * dot(vector(axis), normal)))


@routine
def aim_light(view: Any, light: Any, camera: Any, settings: Any) -> None:
    """The light's shadow map covers x and y from -1 to 1. Nothing outside it is in shadow."""
    forward = vector(light.dir)
    up = cross(forward, triple(-1.0, 0.0, 0.0))
    if not bits(dot(up, up) > 0.01):
        up = cross(forward, triple(0.0, 1.0, 0.0))
    _aim(view, vector(light.pos), forward, up)
    view.near, view.far, view.parallel = camera.near, camera.far, light.type == DIRECTIONAL
    spread = math.tan(math.radians(min(light.cutoff * settings.shadow_scale, 80.0)))
    view.step_x = view.step_y = settings.shadow_clip if view.parallel else spread
    view.left = view.bottom = 0.0
    view.cone = math.cos(math.radians(light.cutoff))


@routine
def bound(view: Any, geom: Any, centre: Triple, half: Triple, out: Any) -> None:
    """A rectangle of the view that holds a box around the geom. Behind the eye, it is empty."""
    n = numbered()
    signs = triple(n & 1, (n >> 1) & 1, (n >> 2) & 1) * 2.0 - 1.0
    offsets = rotate(geom.mat, fused(signs, half, centre))
    corners = project(view, vector(geom.pos) + offsets)
    out[0], out[1], out[2], out[3] = FAR, -FAR, FAR, -FAR
    if not bits(corners.z > view.near):
        return
    if not view.parallel and bits(corners.z < view.near):
        out[0], out[1], out[2], out[3] = -FAR, FAR, -FAR, FAR
        return
    for corner in range(8):
        x, y = lane(corners.x, corner), lane(corners.y, corner)
        out[0], out[1] = min(out[0], x), max(out[1], x)
        out[2], out[3] = min(out[2], y), max(out[3], y)
