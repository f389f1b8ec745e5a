"""`observe` and `cameras` against the upstream packages' own pictures."""

import gymnasium
import numpy as np
import pytest

import envloom
from envloom.errors import ConfigError, RefusedOptionError
from envloom.suites.dmc import SUITE
from envloom.testing import check

from support.reference_control import flat, scaled, upstream
from support.replays import assert_same

EVERYTHING = ["state", "pixels", "depth", "segmentation"]


@pytest.fixture(autouse=True)
def backend(missing):
    if problem := SUITE.problem():
        missing(problem)
    from envloom.suites._mujoco import gl

    try:
        return gl.shared_context().backend
    except envloom.UnsupportedError as error:
        missing(str(error))


def test_dm_controls_own_state_and_pictures_from_two_cameras():
    options = {"observe": EVERYTHING, "cameras": [0, "hand"], "size": (30, 40)}
    with (
        envloom.make("dmc/reacher-hard", channel_order="hwc", **options) as ours,
        upstream("reacher-hard", 2) as theirs,
    ):
        ours.reset(seed=2)
        theirs.reset()
        action = np.float32([0.5, -1])
        seen, step = ours.step(action)[0], theirs.step(scaled("", action, theirs.action_spec()))
        assert ours.observation_space.contains(seen)
        assert_same(seen.pop("state"), flat(step))
        for view in options["cameras"]:
            draw = theirs.physics.render
            assert_same(seen.pop(f"pixels_{view}"), draw(30, 40, view))
            labels = draw(30, 40, view, segmentation=True)
            assert_same(seen.pop(f"segmentation_{view}"), labels)
            # dm_control takes depth off the pixel's centre, and gives the sky a depth of its own.
            is_close = np.isclose(seen.pop(f"depth_{view}"), draw(30, 40, view, depth=True), 0.02)
            assert is_close[labels[..., 0] >= 0].mean() > 0.9
        assert seen == {}


def test_depth_and_segmentation_are_those_of_mujocos_renderer():
    import mujoco

    with envloom.make("Hopper-v5", observe="depth, Segmentation", cameras="track", size=40) as env:
        seen, base = env.reset(seed=0)[0], env.unwrapped
        with mujoco.Renderer(base.model, 40, 40) as theirs:
            theirs.update_scene(base.data, "track")
            theirs.enable_depth_rendering()
            np.testing.assert_allclose(seen["depth_track"], theirs.render(), rtol=1e-3)
            theirs.enable_segmentation_rendering()
            assert_same(seen["segmentation_track"], theirs.render())


def test_fetch_keeps_its_goals_beside_its_own_render(backend, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", backend)
    with (
        envloom.make("FetchPickAndPlace-v4", observe=["pixels", "state"], size=(48, 64)) as ours,
        gymnasium.make("FetchPickAndPlace-v4", render_mode="rgb_array", height=48, width=64) as env,
    ):
        assert_same(ours.reset(seed=5)[0], {**env.reset(seed=5)[0], "pixels": env.render()})
        for _ in range(2):
            action = env.action_space.high
            assert_same(ours.step(action)[0], {**env.step(action)[0], "pixels": env.render()})


def test_an_environment_without_cameras_shows_its_render_beside_its_state():
    with (
        envloom.make("CartPole-v1", observe=["state", "pixels"]) as ours,
        gymnasium.make("CartPole-v1", render_mode="rgb_array") as env,
    ):
        assert_same(ours.reset(seed=1)[0], {"state": env.reset(seed=1)[0], "pixels": env.render()})
        assert_same(ours.step(1)[0], {"state": env.step(1)[0], "pixels": env.render()})


@pytest.mark.parametrize(
    ("name", "options", "shapes"),
    [
        ("dmc/pendulum-swingup", {"observe": "state"}, {"state": (3,)}),
        ("dmc/pendulum-swingup", {"observe": "depth", "size": 8}, {"depth": (8, 8)}),
        (
            "dmc/pendulum-swingup",
            {"observe": "state,pixels,depth", "size": 8, "protocol": "drqv2"},
            {"state": (3, 3), "pixels": (3, 3, 8, 8), "depth": (3, 8, 8)},
        ),
        (
            "dmc/pendulum-swingup",
            {"observe": "state,pixels", "protocol": "dreamerv3", "extra_stages": ["Float32"]},
            {"orientation": (2,), "velocity": (1,), "pixels": (64, 64, 3)},
        ),
        (
            "FetchReach-v4",
            {"observe": "state,pixels", "observation_keys": "desired_goal", "size": 8},
            {"state": (3,), "pixels": (8, 8, 3)},
        ),
        (
            "Hopper-v5",
            {"cameras": [-1, 0], "size": 8, "grayscale": True, "channel_order": "chw"},
            {"pixels_-1": (1, 8, 8), "pixels_0": (1, 8, 8)},
        ),
    ],
)
def test_entries_and_their_shapes_survive_a_saved_plan(name, options, shapes):
    plan = envloom.describe(name, **options)
    assert envloom.describe(plan.to_dict()).hash == plan.hash
    with envloom.make(plan.to_dict()) as env:
        seen = env.reset(seed=0)[0]
        assert env.observation_space.contains(seen)
        assert {key: part.shape for key, part in seen.items()} == shapes


@pytest.mark.parametrize("name", ["dmc/pendulum-swingup", "InvertedPendulum-v5"])
def test_it_conforms(name):
    check(name, observe=["state", "depth"], size=8, steps=4, workers=())


@pytest.mark.parametrize(
    ("name", "options", "error", "words"),
    [
        ("dmc/walker-walk", {"observe": ["state", "rgb"]}, ConfigError, "segmentation"),
        ("dmc/walker-walk", {"observe": []}, ConfigError, "observe"),
        ("dmc/walker-walk", {"observe": "pixels", "pixels": False}, ConfigError, "contradicts"),
        ("dmc/walker-walk", {"observe": "state", "cameras": 0}, ConfigError, "cameras needs"),
        ("dmc/walker-walk", {"cameras": [0, 0]}, ConfigError, "each camera once"),
        ("dmc/walker-walk", {"cameras": ["side", "front"]}, ConfigError, "back"),
        ("Hopper-v5", {"cameras": [7]}, ConfigError, r"0 \(track\)"),
        ("Hopper-v5", {"observe": "depth", "size": 8, "width": 9}, ConfigError, "Keep one"),
        ("CartPole-v1", {"observe": "depth"}, RefusedOptionError, "cannot show depth"),
        (
            "dmc/walker-walk",
            {"observe": "pixels,depth", "crop": (0, 8, 0, 8)},
            RefusedOptionError,
            "no longer match",
        ),
        ("dmc/walker-walk", {"observe": "depth", "grayscale": True}, RefusedOptionError, "image"),
    ],
)
def test_what_cannot_be_observed_is_refused(name, options, error, words):
    with pytest.raises(error, match=words):
        envloom.make(name, **options)


def test_a_constructors_own_keyword_of_the_same_name_still_reaches_it():
    class Studio(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Discrete(2)

        def __init__(self, cameras=1):
            self.cameras = cameras

    gymnasium.register("Studio-v0", Studio)
    try:
        with envloom.make("Studio-v0", cameras=3) as env:
            assert env.unwrapped.cameras == 3
    finally:
        del gymnasium.registry["Studio-v0"]
