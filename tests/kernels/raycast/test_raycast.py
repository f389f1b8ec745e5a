"""One file, so that parallel test workers do not each compile the ray caster."""

import concurrent.futures
import copy
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import envloom
from envloom.errors import RefusedOptionError
from envloom.suites.dmc import SUITE

from support.reference_control import assert_resumes
from support.replays import assert_same, play
from support.scenes import SCENES, SKIN, meshes, scene

RAYS = {"renderer": "raycast"}
DOMAINS = """acrobot-swingup ball_in_cup-catch cartpole-swingup cheetah-run finger-turn_hard
    hopper-hop humanoid-walk pendulum-swingup quadruped-walk reacher-hard walker-walk fish-swim"""


@pytest.fixture(scope="module", autouse=True)
def cameras(missing):
    if problem := SUITE.problem():
        missing(problem)
    from envloom.suites._mujoco import cameras

    return cameras


@pytest.fixture
def gl(missing):
    from envloom.suites._mujoco import gl

    try:
        gl.shared_context()
    except envloom.UnsupportedError as error:
        missing(str(error))


@pytest.fixture
def staged(cameras):
    """Gives a model and the arguments that draw it."""

    def stage(xml, camera=0):
        model = cameras.mujoco.MjModel.from_xml_string(xml)
        data = cameras.mujoco.MjData(model)
        cameras.mujoco.mj_forward(model, data)
        return model, (data, *cameras.control_view(model, camera))

    return stage


@pytest.fixture
def caster(cameras):
    return lambda model, height=64, width=64: cameras.open_renderer("raycast", model, height, width)


def assert_close(ours, theirs, agent=None):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    error = np.abs(ours.astype(int) - theirs)
    assert error.mean() < 1
    assert (error.max(-1) > 24).mean() < 0.015
    if agent is not None:
        assert agent.any()
        assert error[agent].mean() < 3


@pytest.mark.parametrize("name", SCENES)
def test_scenes_look_as_in_opengl(name, cameras, staged, caster, gl):
    model, view = staged(SCENES[name])
    ours, theirs = caster(model, 96, 96), cameras.open_renderer("gl", model, 96, 96)
    shapes = ours.segmentation(*view)[..., 0] > 0
    assert_close(ours.render(*view), theirs.render(*view), shapes)


@pytest.mark.parametrize(
    ("name", "size"),
    list(zip([*(f"dmc/{name}" for name in DOMAINS.split()), "Ant-v5", "Humanoid-v5", "Hopper-v5"],
             [64, 84, 96] * 5, strict=True)),
)  # fmt: skip
def test_tasks_look_as_in_opengl(name, size, cameras, gl):
    is_dmc = name.startswith("dmc")
    shape = {"size": size} if is_dmc else {"height": size, "width": size}
    options = {"pixels": True, "render_mode": "rgb_array", **shape}
    with envloom.make(name, **options, **RAYS) as ours, envloom.make(name, **options) as theirs:
        ours.reset(seed=1)
        theirs.reset(seed=1)
        ((seen, *rest),), ((wanted, *same),) = play(ours, 1), play(theirs, 1)
        assert_same(rest, same)
        if is_dmc:
            seen, wanted = seen.transpose(1, 2, 0), wanted.transpose(1, 2, 0)
        ids, kinds = np.moveaxis(ours.get_wrapper_attr("render_segmentation")(), -1, 0)
        base = ours.unwrapped
        model = base.physics.model if is_dmc else base.model
        is_geom = kinds == int(cameras.mujoco.mjtObj.mjOBJ_GEOM)
        assert_close(seen, wanted, is_geom & (model.geom_bodyid[ids * is_geom] > 0))


def test_every_kind_of_camera_follows_a_moving_body(cameras, staged, caster, gl):
    modes = ("fixed", "track", "trackcom", "targetbody", "targetbodycom")
    rig = "".join(
        f'<camera mode="{mode}" {"target=" + repr("shapes") if "target" in mode else ""} '
        'pos="0 -3 1" xyaxes="1 0 0 0 .3 1"/>'
        for mode in modes
    )
    model, (data, _, options) = staged(
        scene(more=f'<body><freejoint/><geom size=".1"/>{rig}</body>')
    )
    data.qpos[:] = [0.5, 0.2, 0.3, 1, 0, 0, 0.2, -0.3, 0, 0.2, 1, 0, 0.1, 0]
    cameras.mujoco.mj_forward(model, data)
    views = [cameras.control_view(model, number).camera for number in (-1, -1, 1, 2, 3, 4, 5)]
    views[1].type, views[1].trackbodyid = cameras.mujoco.mjtCamera.mjCAMERA_TRACKING, 1
    ours, theirs = caster(model), cameras.open_renderer("gl", model, 64, 64)
    for camera in views:
        assert_close(ours.render(data, camera, options), theirs.render(data, camera, options))


@pytest.mark.parametrize("size", [(37, 91), (90, 33), (240, 321)])
def test_sizes_that_fill_no_whole_tiles(size, cameras, staged, caster, gl):
    model, view = staged(SCENES["mirror"])
    theirs = cameras.open_renderer("gl", model, *size).render(*view)
    assert_close(caster(model, *size).render(*view), theirs)


@pytest.mark.parametrize("name", ["spotlight", "meshes", "height field"])
def test_depth_and_segmentation_agree_with_mujocos_own_rays(name, cameras, staged, caster):
    mujoco, (height, width) = cameras.mujoco, (30, 41)
    model, view = staged(SCENES[name])
    ours, data = caster(model, height, width), view[0]
    depth, labels = ours.depth(*view), ours.segmentation(*view)
    assert (depth.dtype, labels.dtype) == (np.float32, np.int32)
    step, found = 2 * np.tan(np.radians(model.cam_fovy[0] / 2)) / height, np.zeros(1, np.int32)
    for row, column in np.ndindex(height, width):
        towards = [(column + 0.5 - width / 2) * step, (height / 2 - row - 0.5) * step, -1]
        towards = data.cam_xmat[0].reshape(3, 3) @ towards
        wanted = mujoco.mj_ray(model, data, data.cam_xpos[0], towards, None, True, -1, found)
        if wanted < 0:
            wanted, label = model.vis.map.zfar * model.stat.extent, [-1, -1]
        else:
            label = [found[0], int(mujoco.mjtObj.mjOBJ_GEOM)]
        assert labels[row, column].tolist() == label
        assert depth[row, column] == pytest.approx(wanted, rel=1e-4)
    assert set(labels[..., 0].flat) == set(range(-1, model.ngeom))


@pytest.mark.parametrize("name", ["dmc/walker-walk", "Hopper-v5"])
def test_each_row_of_a_batch_has_its_own_depth(name):
    options = {"render_mode": "rgb_array", **RAYS}
    with envloom.make_vec(name, 2, workers=0, **options) as envs:
        envs.reset(seed=0)
        depths = envs.call("render_depth")
    with envloom.make(name, **options) as env:
        env.reset(seed=1)
        assert_same(env.get_wrapper_attr("render_depth")(), depths[1])
    assert not np.array_equal(*depths)


@pytest.mark.parametrize("name", ["meshes", "skin", "meshes by an orthographic camera"])
def test_both_renderers_give_the_same_depth_and_labels(name, cameras, staged, caster, gl):
    model, view = staged(SCENES[name])
    ours, theirs = caster(model), cameras.open_renderer("gl", model, 64, 64)
    # They differ where OpenGL's facets fall short of a true curve.
    assert (ours.segmentation(*view) == theirs.segmentation(*view)).all(-1).mean() > 0.99
    assert np.isclose(ours.depth(*view), theirs.depth(*view), atol=0.01, rtol=1e-4).mean() > 0.98


@pytest.mark.parametrize(
    ("name", "views"),
    [
        ("dmc/quadruped-escape", [2, "egocentric"]),
        ("dmc/hopper-hop", [0, 1]),
        ("FetchPush-v4", [-1, "gripper_camera_rgb"]),
    ],
)
def test_several_cameras_stack_vectorise_and_resume(name, views, tmp_path):
    options = {"cameras": views, "size": (24, 32), "frame_stack": 2, "max_episode_steps": 3, **RAYS}
    options["observe"] = ["state", "pixels", "depth", "segmentation"]

    def run(**how):
        with envloom.make_vec(name, 2, **options, **how) as envs:
            seen = [envs.reset(seed=4)[0], *(step[0] for step in play(envs, 5))]
            assert all(map(envs.observation_space.contains, seen))
            return seen

    expected = run(workers=0, tuned=False)
    assert_same(run(workers=0), expected)
    assert_same(run(workers=1), expected)
    with envloom.make(name, **options) as env:
        assert_same(env.reset(seed=5)[0], {key: rows[1] for key, rows in expected[0].items()})
    first, second = (expected[-1][f"depth_{view}"] for view in views)
    assert first.shape == (2, 2, 24, 32)
    assert not np.array_equal(first, second)
    assert_resumes(name, tmp_path / "saved", 1, 4, **options)


def test_depth_names_what_it_needs():
    with envloom.make("dmc/pendulum-swingup") as env:
        env.reset()
        with pytest.raises(envloom.UnsupportedError, match="pixels=True"):
            env.get_wrapper_attr("render_depth")()


def test_frames_do_not_depend_on_workers_or_path():
    def run(**how):
        options = {"protocol": "drqv2", "max_episode_steps": 3, **RAYS, **how}
        with envloom.make_vec("dmc/walker-walk", 3, **options) as envs:
            assert (envs.plan.batched_path is None) == ("tuned" in how)
            return [envs.reset(seed=4)[0], *(step[:4] for step in play(envs, 5))]

    expected = run(workers=0)
    assert_same(run(workers=2), expected)
    assert_same(run(workers=0, tuned=False), expected)


def test_a_frame_depends_on_no_earlier_frame_or_other_thread(staged, caster):
    jobs = []
    for number, xml in enumerate(SCENES.values()):
        model, view = staged(xml)
        jobs.append((caster(model, 1 + 3 * number, 110 - 3 * number), view))

    def draw(job):
        return job[0].render(*job[1])

    expected = list(map(draw, jobs))
    with concurrent.futures.ThreadPoolExecutor(3) as threads:
        assert_same(list(threads.map(draw, jobs[::-1]))[::-1], expected)


def test_changes_to_the_model_show_and_a_copy_draws_its_own_scene(staged, caster):
    model, view = staged(scene())
    ours = caster(model)
    before = ours.render(*view)
    model.mat_rgba[:, :3] = 0, 0, 1
    twin = copy.deepcopy(ours)
    assert not np.array_equal(ours.render(*view), before)
    assert_same(twin.render(*view), ours.render(*view))


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("has_meshes", [False, True])
def test_a_diverged_state_leaves_later_frames_alone(value, has_meshes, staged, caster):
    model, (data, *view) = staged(
        meshes("glass", end=SKIN) if has_meshes else SCENES["transparency"]
    )
    ours = caster(model)
    expected = ours.render(data, *view)
    for field in ("geom_xpos", "geom_xmat", "xpos", "cam_xpos", "light_xpos", "light_xdir"):
        broken = copy.copy(data)
        getattr(broken, field)[:] = value
        ours.render(broken, *view)
        assert_same(ours.render(data, *view), expected)


def test_no_gl_is_loaded_and_another_process_draws_the_same(tmp_path):
    script = """
import envloom, numpy as np
for name in ("dmc/cheetah-run", "Ant-v5"):
    frame = envloom.make(name, pixels=True, renderer="raycast").reset(seed=3)[0]
np.save("frame", frame)
names = {line.split("/")[-1].strip() for line in open("/proc/self/maps")}
print([n for n in names if n.startswith(("libGL", "libEGL", "libOSMesa", "libglfw"))])
"""
    variables = {**os.environ, "MUJOCO_GL": "egl"}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert done.stdout == "[]\n"
    assert all("Compiling" in line for line in done.stderr.splitlines()), done.stderr
    with envloom.make("Ant-v5", pixels=True, **RAYS) as env:
        assert_same(env.reset(seed=3)[0], np.load(tmp_path / "frame.npy"))


def test_video_of_a_state_task(tmp_path):
    film = {"render_mode": "rgb_array", "record": tmp_path, "record_video": 1, **RAYS}
    with envloom.make("dmc/cheetah-run", time_limit=2, video_format="png", **film) as env:
        env.reset(seed=0)
        first = env.render()
        play(env, 2)
    frames = sorted(tmp_path.rglob("*.png"))
    assert len(frames) == 3
    assert first.std() > 10
    assert_same(np.array(Image.open(frames[0])), first)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("FetchPickAndPlace-v4", {"width": 84, "height": 84}),
        ("dmc/dog-walk", {}),
        ("dmc/quadruped-escape", {}),  # its terrain is drawn anew for each episode
    ],
)
def test_tasks_with_meshes_look_as_in_opengl(name, options, gl):
    options = {"pixels": True, **options}
    with envloom.make(name, **options, **RAYS) as ours, envloom.make(name, **options) as theirs:
        for seed in (1, 2):
            frames = [[env.reset(seed=seed)[0], play(env, 3)[-1][0]] for env in (ours, theirs)]
            errors = np.abs(np.array(frames[0], int) - frames[1]).mean((1, 2, 3))
            # OpenGL's shadow map speckles the terrain.
            assert errors.max() < (2 if "escape" in name else 1)


def test_hidden_meshes_and_hulls_are_drawn_once_they_show(cameras, staged, caster, gl):
    model, view = staged(meshes().replace('mesh="ring"', 'mesh="ring" group="3"'))
    ours, theirs = caster(model), cameras.open_renderer("gl", model, 64, 64)
    frames, options = [], view[2]
    for shows_group, shows_hulls in ((0, 0), (1, 0), (1, 1)):
        options.geomgroup[3] = shows_group
        options.flags[cameras.mujoco.mjtVisFlag.mjVIS_CONVEXHULL] = shows_hulls
        frames.append(ours.render(*view).tobytes())
        assert_close(ours.render(*view), theirs.render(*view))
    assert len(set(frames)) == 3


def test_a_flex_is_refused_by_name(staged, caster):
    cloth = '<flexcomp name="cloth" count="3 3 1" spacing=".1 .1 .1" dim="2"/>'
    with pytest.raises(RefusedOptionError, match=r"the flex 'cloth'.*'gl'"):
        caster(staged(scene(more=cloth))[0])


def test_a_decoration_is_refused_once_it_shows(cameras, staged, caster):
    model, view = staged(meshes())
    view[2].flags[cameras.mujoco.mjtVisFlag.mjVIS_BODYBVH] = True
    with pytest.raises(RefusedOptionError, match="the linebox"):
        caster(model).render(*view)


@pytest.mark.parametrize("size", [(0, 8), (8, 8193)])
def test_a_size_out_of_range_is_refused(size, staged, caster):
    with pytest.raises(RefusedOptionError, match="1 to 8192 pixels"):
        caster(staged(scene())[0], *size)
