import ctypes.util
import os
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

import envloom
from envloom.suites.dmc import SUITE
from envloom.testing import check

from support.reference_control import assert_resumes, scaled, upstream
from support.replays import assert_same, play

SMALL = {"height": 48, "width": 64}
LOADED = """
def loaded():
    names = {line.split("/")[-1].strip() for line in open("/proc/self/maps")}
    return sorted(n for n in names if n.startswith(("libGL", "libEGL", "libOSMesa", "libglfw")))
"""
WITHOUT = """
import ctypes
load = ctypes.CDLL.__init__
def load_unless_missing(self, name, *args, **kwargs):
    if any(part in str(name) for part in {missing}):
        raise OSError(f"{{name}}: cannot open shared object file")
    load(self, name, *args, **kwargs)
ctypes.CDLL.__init__ = load_unless_missing
"""


@pytest.fixture(autouse=True)
def _installed(missing):
    if problem := SUITE.problem():
        missing(problem)


@pytest.fixture
def backend(missing):
    from envloom.suites._mujoco import gl

    try:
        return gl.shared_context().backend
    except envloom.UnsupportedError as error:
        missing(str(error))


def run(script, folder, **variables):
    """In a new interpreter, since a process keeps the GL libraries that it has loaded."""
    unset = ("MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY")
    inherited = {name: value for name, value in os.environ.items() if name not in unset}
    done = subprocess.run(
        [sys.executable, "-c", f"{LOADED}\nimport envloom, numpy as np\n{script}"],
        env={**inherited, **variables},
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    assert list(folder.iterdir()) == []
    return done


@pytest.mark.parametrize(
    ("protocol", "options", "repeat", "size", "shown"),
    [
        ("dmc2gym", {"pixels": True}, 1, 84, lambda frames: frames[-1].transpose(2, 0, 1)),
        ("efficientzero", {}, 2, 96, lambda frames: frames[-1]),
        ("drqv2", {}, 2, 84, lambda frames: np.dstack(frames[-3:]).transpose(2, 0, 1)),
        ("dreamer", {}, 2, 64, lambda frames: frames[-1]),
        ("dreamerv3", {}, 1, 64, lambda frames: frames[-1]),
    ],
)
def test_protocols_show_dm_controls_own_render(protocol, options, repeat, size, shown, backend):
    with (
        envloom.make("dmc/cartpole-balance", protocol=protocol, **options) as ours,
        upstream("cartpole-balance", 2) as theirs,
    ):
        theirs.reset()
        frames = [theirs.physics.render(size, size, 0)] * 3
        assert_same(ours.reset(seed=2)[0], shown(frames))
        for action in np.random.default_rng(0).uniform(-1, 1, (2, 1)).astype(np.float32):
            for _ in range(repeat):
                theirs.step(scaled(protocol, action, theirs.action_spec()))
            frames.append(theirs.physics.render(size, size, 0))
            assert_same(ours.step(action)[0], shown(frames))


@pytest.mark.parametrize(
    ("name", "camera", "their_camera", "size"),
    [
        ("quadruped-escape", None, 2, (40, 40)),  # its terrain is drawn anew for each episode
        ("reacher-hard", "Hand", 1, (30, 50)),
        ("ball_in_cup-catch", -1, -1, (50, 30)),
    ],
)
def test_cameras_and_sizes(name, camera, their_camera, size, backend):
    options = {"protocol": "dreamer", "camera": camera, "size": size}
    with envloom.make(f"dmc/{name}", **options) as ours, upstream(name, 2) as theirs:
        for seed in (2, None):
            theirs.reset()
            assert_same(ours.reset(seed=seed)[0], theirs.physics.render(*size, their_camera))


def test_a_picture_may_be_larger_than_the_models_buffer(backend):
    with (
        envloom.make("dmc/pendulum-swingup", protocol="dreamer", size=(20, 700)) as ours,
        upstream("pendulum-swingup", 0) as theirs,
    ):
        theirs.physics.model.vis.global_.offwidth = 700
        theirs.reset()
        assert_same(ours.reset(seed=0)[0], theirs.physics.render(20, 700, 0))


def test_a_state_task_is_filmed_and_plays_as_it_would_unfilmed(tmp_path, backend):
    film = {"render_mode": "rgb_array", "record": tmp_path, "record_video": 1}
    with (
        envloom.make("dmc/pendulum-swingup", time_limit=2, video_format="png", **film) as filmed,
        envloom.make("dmc/pendulum-swingup", time_limit=2) as plain,
    ):
        assert_same(filmed.reset(seed=0), plain.reset(seed=0))
        assert_same(filmed.render(), plain.unwrapped.physics.render(camera_id=0))
        assert_same(play(filmed, 2), play(plain, 2))
    assert len(list(tmp_path.rglob("*.png"))) == 3


def test_conformance_from_pixels(backend):
    check("InvertedPendulum-v5", pixels=True, steps=4, workers=(), **SMALL)


@pytest.mark.parametrize("name", ["dmc/reacher-easy", "Hopper-v5"])
def test_pictures_resume(name, tmp_path, backend):
    options = {"size": 32} if name.startswith("dmc") else SMALL
    assert_resumes(name, tmp_path / "saved", 1, 2, pixels=True, max_episode_steps=2, **options)


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("Hopper-v5", {}),
        ("Ant-v5", {"camera_name": "track"}),
        ("FetchReach-v4", {}),
    ],
)
def test_gymnasium_pictures_are_its_own(name, keywords, backend, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", backend)
    keywords = {**keywords, **SMALL}
    with (
        envloom.make(name, pixels=True, **keywords) as ours,
        gymnasium.make(name, render_mode="rgb_array", **keywords) as theirs,
    ):
        theirs.reset(seed=5)
        assert_same(ours.reset(seed=5)[0], theirs.render())
        action = theirs.action_space.high
        theirs.step(action)
        assert_same(ours.step(action)[0], theirs.render())


def test_state_tasks_load_no_gl_and_say_nothing(tmp_path):
    script = """
for name in ("dmc/cheetah-run", "dmc/quadruped-escape", "HalfCheetah-v5", "FetchReach-v4"):
    env = envloom.make(name)
    env.reset()
    env.step(env.action_space.sample())
print(loaded())
"""
    done = run(script, tmp_path, MUJOCO_GL="egl")
    assert (done.stdout, done.stderr) == ("[]\n", "")


def test_workers_draw_after_the_parent_has_with_one_hint_and_end_quietly(tmp_path, backend):
    script = """
env = envloom.make("dmc/pendulum-swingup", pixels=True)
expected = [env.reset(seed=seed)[0] for seed in (0, 1)]
envs = envloom.make_vec("dmc/pendulum-swingup", 2, workers=2, pixels=True)
assert np.array_equal(envs.reset(seed=0)[0], expected)
from envloom.suites._mujoco import gl
print(gl.shared_context().device)
"""
    done = run(script, tmp_path)
    hints = ["renderer='raycast'" in line for line in done.stderr.splitlines()]
    assert hints == [True, True] * ("llvmpipe" in done.stdout)  # the parent's, and the workers'


def test_the_users_own_contexts_go_on_working(tmp_path, backend):
    script = """
from dm_control import suite
theirs = suite.load("pendulum", "swingup")
before = theirs.physics.render(32, 32, 0)
ours = envloom.make("dmc/cartpole-balance", pixels=True)
ours.reset()
assert np.array_equal(theirs.physics.render(32, 32, 0), before)
theirs.physics.free()
"""
    assert "Traceback" not in run(script, tmp_path, MUJOCO_GL=backend).stderr


def test_osmesa_stands_in_for_a_missing_egl(tmp_path, missing):
    if not ctypes.util.find_library("OSMesa"):
        missing("Run: apt-get install libosmesa6")
    script = """
env = envloom.make("dmc/cartpole-balance", protocol="dreamer")
picture = env.reset()[0]
import mujoco
physics = env.unwrapped.physics
with mujoco.Renderer(physics.model.ptr, 64, 64) as own:
    own.update_scene(physics.data.ptr, 0)
    assert np.array_equal(own.render(), picture)
print(loaded())
"""
    done = run(WITHOUT.format(missing=["EGL"]) + script, tmp_path)
    assert "libOSMesa" in done.stdout
    assert "Traceback" not in done.stderr


def test_missing_gl_names_the_packages_and_the_option(tmp_path):
    script = """
import os
for name, value in (("dmc/walker-walk", ""), ("Hopper-v5", "egl"), ("Hopper-v5", "off")):
    os.environ["MUJOCO_GL"] = value
    try:
        envloom.make(name, pixels=True)
    except envloom.UnsupportedError as error:
        print(error)
"""
    lines = run(WITHOUT.format(missing=["EGL", "OSMesa"]) + script, tmp_path).stdout.splitlines()
    assert ["apt-get install libegl1" in line for line in lines] == [True, True, False]
    assert all("renderer='raycast'" in line for line in lines)
    assert "MUJOCO_GL=off" in lines[2]
