"""Small MuJoCo models, each of which shows off a few things that a renderer must do."""

import numpy as np

_SHAPES = (
    'type="sphere" size=".3" pos="-.8 .3 .35" euler="20 30 40"',
    'type="capsule" size=".17 .3" pos="0 .6 .5" euler="50 30 0"',
    'type="ellipsoid" size=".35 .2 .12" pos=".8 .3 .4" euler="10 40 30"',
    'type="cylinder" size=".25 .2" pos="-.5 -.5 .3" euler="50 20 0"',
    'type="box" size=".3 .2 .25" pos=".5 -.5 .4" euler="20 30 40"',
)
_PATTERN = 'builtin="checker" rgb1=".9 .3 .2" rgb2=".2 .5 .9" mark="cross" markrgb="1 1 0"'
_ASSETS = f"""
<texture name="flat" type="2d" {_PATTERN} width="64" height="48"/>
<texture name="slope" type="2d" builtin="gradient" rgb1="1 1 0" rgb2="0 .2 1"
         width="64" height="64" mark="random" random=".05" markrgb="1 0 0"/>
<texture name="cube" type="cube" {_PATTERN} width="64"/>
<texture name="dots" type="cube" builtin="gradient" rgb1="1 1 1" rgb2="0 .4 0" width="16"
         mark="random" random=".2" markrgb="1 0 1"/>
<material name="plain" rgba=".8 .6 .3 1"/>
<material name="floor" texture="flat" texrepeat="3 2"/>
<material name="mirror" texture="flat" texrepeat="2 2" texuniform="true" reflectance=".5"
          rgba=".5 .5 .5 1"/>
<material name="flat" texture="flat" texrepeat="2 3"/>
<material name="slope" texture="slope" texuniform="true" texrepeat="3 2"/>
<material name="cube" texture="cube"/>
<material name="dots" texture="dots" texuniform="true"/>
<material name="shiny" rgba=".2 .3 .8 1" specular="1" shininess=".2" emission=".3"/>
<material name="glass" rgba=".3 .9 .5 .4"/>
"""
SKY = """<texture type="skybox" builtin="gradient" rgb1=".4 .6 .9" rgb2=".1 0 0" width="128"
mark="random" markrgb="1 1 1"/>"""
_SPOT = '<light pos="1 -1 4" dir="-.2 .3 -1"/>'
_SUN = '<light type="directional" pos="0 0 4" dir=".1 .15 -1" ambient=".1 .1 .2"/>'
_FLOOR = '<geom type="plane" size="2 1.5 .3" material="floor"/>'
_MIRROR = '<geom type="plane" size="2 2 .5" material="mirror"/>'
_VIEW = 'pos=".3 -2.6 1.7" xyaxes="1 .1 0 0 .5 1"'


def scene(material="plain", floor=_FLOOR, lights=_SPOT, camera=_VIEW, sky=SKY, more="", end=""):
    shapes = "".join(f'<geom {shape} material="{material}"/>' for shape in _SHAPES)
    return f"""
    <mujoco>
      <statistic extent="3"/>
      <visual><quality shadowsize="2048"/></visual>
      <asset>{sky}{_ASSETS}</asset>
      <worldbody>
        {lights}{floor}<camera {camera}/>
        <body name="shapes" pos="0 0 .01"><freejoint/>{shapes}</body>
        {more}
      </worldbody>
      {end}
    </mujoco>"""


def _numbers(array):
    return " ".join(f"{value:.4g}" for value in np.ravel(array))


def _ring(around=24, across=10):
    """A torus, which shades itself and hides a part of itself."""
    i, j = np.indices((around, across))
    a, b = 2 * np.pi * i / around, 2 * np.pi * j / across
    radius = 0.45 + 0.15 * np.cos(b)
    vertices = np.dstack([radius * np.cos(a), 0.8 * radius * np.sin(a), 0.15 * np.sin(b)])
    steps = ((0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1))
    faces = np.dstack([(i + x) % around * across + (j + y) % across for x, y in steps])
    shape = f'vertex="{_numbers(vertices)}" face="{_numbers(faces)}"'
    return shape, f'texcoord="{_numbers(np.dstack([i / around, j / across]))}"'


_RING, _PLACES = _ring()
_HILLS = np.sin(np.arange(9) * 1.3)[:, None] * np.cos(np.arange(13) * 0.9)
_MESHES = f"""<asset>
<mesh name="ring" {_RING}/><mesh name="mapped" {_RING} {_PLACES}/>
<mesh name="wedge" vertex="0 0 0 .7 0 0 0 .5 0 0 0 .6"/>
<hfield name="hills" nrow="9" ncol="13" size="1.5 1.1 .4 .2" elevation="{_numbers(_HILLS)}"/>
</asset>"""
SKIN = f"""<deformable><skin material="flat" {_RING} {_PLACES}>
<bone body="shapes" bindpos="0 .2 -.9" bindquat="1 -.3 0 0" vertid="{_numbers(range(240))}"
      vertweight="{"1 " * 240}"/></skin></deformable>"""


def meshes(material="plain", end="", **others):
    places = ('pos="-.6 -.6 .9" euler="50 0 0"', 'pos=".6 -.7 .8" euler="20 40 0"', 'pos="0 -1 .1"')
    geoms = "".join(
        f'<geom type="mesh" mesh="{name}" material="{material}" {place}/>'
        for name, place in zip(("ring", "mapped", "wedge"), places, strict=True)
    )
    return scene(more=geoms, end=_MESHES + end, **others)


def hills(material="plain", **others):
    floor = f'<geom type="hfield" hfield="hills" pos="0 0 -.3" material="{material}"/>'
    return scene(floor=floor, end=_MESHES, **others)


SCENES = {
    "meshes": meshes("shiny"),
    "meshes with a 2D texture": meshes("flat", lights=_SUN),
    "meshes with a 2D texture by the metre": meshes("slope"),
    "meshes with a cube texture": meshes("cube").replace('mesh="mapped"', 'mesh="ring"'),
    "meshes in a mirror": meshes(floor=_MIRROR),
    "transparent meshes": meshes("glass", floor=_MIRROR),
    "meshes by an orthographic camera": meshes(
        floor=_MIRROR, camera=f'{_VIEW} projection="orthographic" fovy="3"'
    ),
    "height field": hills(),
    "height field with a texture": hills("flat"),
    "height field from below": hills(camera='pos="2 -2.6 -1.5" xyaxes="1 .7 0 .2 -.3 1"'),
    "height field around the camera": hills(camera='pos="0 -1 .15" xyaxes="1 0 0 0 .2 1"'),
    "skin": scene(floor=_MIRROR, end=SKIN),
    "spotlight": scene(),
    "directional light": scene(lights=_SUN),
    "several lights": scene(
        "shiny",
        lights=_SUN
        + '<light pos="-2 0 2" dir="1 0 -1" diffuse=".9 .1 .1" attenuation=".5 .1 .05"/>'
        + '<light pos="2 0 2" dir="-1 0 -1" cutoff="15" exponent="2" castshadow="false"/>',
    ),
    "light among the shapes": scene(lights='<light type="directional" pos="0 0 .5" dir="0 0 -1"/>'),
    "point light": scene(lights='<light type="point" pos="0 0 3"/>'),
    "no light": scene(lights="", end='<visual><headlight active="0"/></visual>'),
    "no sky": scene(sky=""),
    "2D texture": scene("flat"),
    "2D texture by the metre": scene("slope"),
    "cube texture": scene("cube"),
    "cube texture by the metre": scene("dots"),
    "mirror": scene(floor=_MIRROR),
    "mirror on a box": scene(
        floor='<geom type="box" size="1.2 .6 .3" pos="0 0 -.3" material="mirror"/>'
    ),
    "shapes sunk in a mirror": scene(floor=_MIRROR.replace("size", 'pos="0 0 .35" size')),
    "transparency": scene(
        "glass",
        floor=_MIRROR,
        more='<site type="box" size=".7 .05 .4" pos="0 -.9 .4" rgba="1 0 0 .3"/>',
    ),
    "endless floor and haze": scene(
        floor='<geom type="plane" size="0 0 .1" material="mirror"/>',
        camera='pos="0 -3 1.5" xyaxes="1 0 0 0 .2 1"',
        end='<visual><map zfar="5" haze=".5"/><rgba haze=".9 .5 .2 1"/></visual>',
    ),
    "from below the floor": scene(camera='pos="0 -2.6 -1" xyaxes="1 0 0 0 -.5 1"'),
    "from inside a shape": scene(camera='pos="-.8 .3 .4" xyaxes="0 -1 0 0 0 1"'),
    "orthographic camera": scene(
        floor=_MIRROR, camera=f'{_VIEW} projection="orthographic" fovy="3"'
    ),
    "camera with intrinsics": scene(
        camera=f'{_VIEW} resolution="96 96" sensorsize=".01 .008" focal=".01 .012" '
        'principal=".001 -.001"'
    ),
    "sites and tendons": scene(
        more='<site name="a" pos="-1 -.9 .9" size=".1" rgba="1 0 0 1"/>'
        '<site name="b" type="box" pos="1 -.9 .8" size=".1 .1 .1" rgba="0 1 0 1"/>',
        end='<tendon><spatial width=".04" rgba="1 1 1 1"><site site="a"/><site site="b"/>'
        "</spatial></tendon>",
    ),
    "no smoothing or shadows": scene(
        end='<visual><quality offsamples="0" shadowsize="0"/></visual>'
    ),
}
