"""OpenGL's fixed lighting equation, and shadows."""

from typing import Any

from envloom.kernels.raycast.lanes import (
    WIDTH,
    Lanes,
    Triple,
    absolute,
    bits,
    floats,
    fused,
    inlined,
    load,
    maximum,
    merged,
    minimum,
    nearest,
    negate,
    permute,
    store,
    triple,
    where,
)
from envloom.kernels.raycast.maths import dot, inverse_root, power, unit, vector
from envloom.kernels.raycast.scene import DIRECTIONAL, FIRST_LIGHT, PASSES, SPOT, Lighting, Scene
from envloom.kernels.raycast.shapes import enter, is_mesh, localise
from envloom.kernels.raycast.triangles import blocks, mesh_of
from envloom.kernels.raycast.views import project


@inlined
def _illuminate(
    light: Any, view: Any, geom: Any, tint: Triple, point: Triple, normal: Triple, to_eye: Triple
) -> Triple:
    """What one light adds to the colour of a point."""
    if light.type == SPOT:
        to_light = vector(light.pos) - point
        squared = dot(to_light, to_light)
        shrink = inverse_root(squared)
        distance, to_light = squared * shrink, to_light * shrink
        aim = 0.0 - dot(to_light, vector(view.forward))
        inside = aim >= view.cone
        if not bits(inside):
            return triple(0.0, 0.0, 0.0)
        fall = light.attenuation
        fade = fall[0] + distance * (fall[1] + distance * fall[2])
        strength = where(inside, power(aim, light.exponent) / fade, 0.0)
    else:
        to_light, strength = 0.0 - vector(view.forward), floats(1.0)
    facing = dot(normal, to_light)
    colour = tint * fused(vector(light.diffuse), maximum(facing, 0.0), vector(light.ambient))
    if geom.specular > 0:
        match, exponent = dot(normal, unit(to_light + to_eye)), geom.shininess * 128
        # Elsewhere the highlight is below exp(-8), a tenth of a level.
        shines = (facing > 0.0) & ((1.0 - match) * exponent < 8.0)
        if bits(shines):
            gleam = where(shines, power(match, exponent) * geom.specular, 0.0)
            colour += vector(light.specular) * gleam
    return colour * strength


@inlined
def _in_shadow(scene: Scene, light: int, own: int, point: Triple, normal: Triple) -> Lanes:
    """Whether anything lies between the light's near plane and a point on the geom `own`."""
    view, bounds = scene.views[FIRST_LIGHT + light], scene.bounds[FIRST_LIGHT + light]
    seen = project(view, point)
    mapped = (absolute(seen.x) < 1.0) & (absolute(seen.y) < 1.0)
    mapped &= (seen.z > view.near) & (seen.z < view.far)
    if not bits(mapped):
        return mapped
    texel = floats(2 * view.step_x / scene.settings.shadow_size)
    if view.parallel:
        direction = vector(view.forward)
    else:
        direction, texel = (point - vector(view.eye)) * (1.0 / seen.z), texel * seen.z
    start = view.near - seen.z
    # A convex geom shades only its own far side.
    faces_light = dot(normal, direction) < 0.0
    open_lanes = mapped
    for index in range(len(scene.geoms)):
        near = (seen.x >= bounds[index, 0]) & (seen.x <= bounds[index, 1])
        near &= (seen.y >= bounds[index, 2]) & (seen.y <= bounds[index, 3]) & open_lanes
        if index == own and not is_mesh(scene.geoms[index]):
            near &= negate(faces_light)
        if not bits(near):
            continue
        geom = scene.geoms[index]
        origin, heading = localise(geom, point, direction)
        if is_mesh(geom):
            root, lines = mesh_of(scene, geom).root, (origin, heading, start, 1.5 * texel)
            open_lanes &= negate(blocks(scene.meshes, root, scene.stack, bits(near), *lines))
            continue
        t = enter(geom, origin, heading)
        blocked = near & (t < -1.5 * texel)
        if bits(blocked & (t < start)):
            # The near plane cuts this geom or lies past it, so its far side decides.
            leave = 0.0 - enter(geom, origin, 0.0 - heading)
            blocked &= (t >= start) | ((leave >= start) & (leave < -1.5 * texel))
        open_lanes &= negate(blocked)
    return mapped & negate(open_lanes)


@inlined
def _keep_pass(lit: Any, slot: int, number: int, colour: Triple) -> None:
    at, colour = (slot * PASSES + number) * 3 * WIDTH, minimum(colour, 1.0)
    store(lit, at, colour.x)
    store(lit, at + WIDTH, colour.y)
    store(lit, at + 2 * WIDTH, colour.z)


@inlined
def _kept_pass(lit: Any, corner: Any, number: int) -> Triple:
    slot, lanes = corner
    at = (slot * PASSES + number) * 3 * WIDTH
    return permute(triple(load(lit, at), load(lit, at + WIDTH), load(lit, at + 2 * WIDTH)), lanes)


@merged
def light_points(
    scene: Scene | Lighting, coat: Any, lit: Any, slot: int, point: Triple, normal: Triple
) -> None:
    """Fills a slot of `lit` with each pass's colour at sixteen vertices."""
    geom = scene.geoms[coat.geom]
    tint = vector(geom.rgba) * coat.brightness
    to_eye = unit(vector(scene.views[coat.seen_by].eye) - point)
    rest, is_lit = tint * geom.emission, False
    for number in range(len(scene.lights)):
        light, beam = scene.lights[number], scene.views[FIRST_LIGHT + number]
        if light.type <= DIRECTIONAL:
            is_lit, added = True, _illuminate(light, beam, geom, tint, point, normal, to_eye)
            if coat.shadows and light.castshadow:
                _keep_pass(lit, slot, number + 1, added)
            else:
                rest += added
    _keep_pass(lit, slot, 0, rest if is_lit else rest + tint * 0.3)


@merged
def add_passes(
    scene: Scene, coat: Any, lit: Any, corners: Any, second: Lanes, third: Lanes, surface: Triple,
    point: Triple, normal: Triple,
) -> Triple:  # fmt: skip
    """The colour, from 0 to 255, at a point with these shares of a triangle's later corners.

    A corner is a slot of `lit` and its lanes. Each pass is clamped and rounded by itself.
    """
    total = triple(0.0, 0.0, 0.0)
    for number in range(1 + len(scene.lights) * coat.shadows):
        if number:
            light = scene.lights[number - 1]
            if light.type > DIRECTIONAL or not light.castshadow:
                continue
        a, b = _kept_pass(lit, corners[0], number), _kept_pass(lit, corners[1], number)
        colour = fused(b - a, second, fused(_kept_pass(lit, corners[2], number) - a, third, a))
        levels = nearest(minimum(maximum(colour * surface, 0.0), 255.0))
        if number and bits(levels.x + levels.y + levels.z > 0.0):
            levels = where(_in_shadow(scene, number - 1, coat.geom, point, normal), 0.0, levels)
        total += levels
    return total
