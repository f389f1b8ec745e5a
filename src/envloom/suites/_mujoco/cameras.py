"""Frames of a MuJoCo state, by the renderer that the plan names."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from envloom.errors import ConfigError, UnsupportedError
from envloom.suites._mujoco.loading import import_mujoco
from envloom.support import system
from envloom.support.values import choose

mujoco = import_mujoco()

FREE_CAMERA = -1


class View(NamedTuple):
    """An `MjvCamera` and an `MjvOption`."""

    camera: Any
    options: Any


class Renderer(Protocol):
    """Draws any `MjData` of one model, as that model is at the time of the call."""

    def render(self, data: Any, camera: Any, options: Any) -> np.ndarray:
        """A new (height, width, 3) uint8 frame."""

    def depth(self, data: Any, camera: Any, options: Any) -> np.ndarray:
        """Metres along the camera's axis at each pixel's centre, as float32."""

    def segmentation(self, data: Any, camera: Any, options: Any) -> np.ndarray:
        """Each pixel's object id and `mjtObj` type as int32, or -1 twice for the background."""


def open_renderer(name: str, model: Any, height: int, width: int) -> Renderer:
    """Imports only the renderer that is named. Dropping the result frees what it holds."""
    if name == "raycast":
        if not system.may_run_compiled_code():
            raise UnsupportedError(
                "The ray caster is compiled when it starts, and this process may not run code "
                "that it compiles. Pass renderer='gl'."
            )
        from envloom.suites._mujoco.raycast import RayCaster

        return RayCaster(model, height, width)
    from envloom.suites._mujoco.gl import GlRenderer

    return GlRenderer(model, height, width)


def draw(renderer: Renderer | None, kind: str, data: Any, view: View) -> np.ndarray:
    """The pixels, depth or segmentation."""
    if renderer is None:
        raise UnsupportedError(f"Drawing {kind} needs pixels=True or render_mode='rgb_array'.")
    if kind == "pixels":
        return renderer.render(data, *view)
    return (renderer.depth if kind == "depth" else renderer.segmentation)(data, *view)


def camera_number(model: Any, camera: int | str) -> int:
    names = [model.camera(at).name for at in range(model.ncam)]
    number = names.index(choose("camera", camera, names)) if isinstance(camera, str) else camera
    if not FREE_CAMERA <= number < model.ncam:
        listed = ", ".join(f"{at} ({name})" for at, name in enumerate(names))
        raise ConfigError(f"There is no camera={camera}. Accepted: -1 (free), {listed}.")
    return number


def control_view(model: Any, camera: int | str) -> View:
    """What dm_control's `physics.render(camera_id=camera)` shows."""
    number = camera_number(model, camera)
    view = _view(number)
    if number == FREE_CAMERA:
        mujoco.mjv_defaultFreeCamera(model, view.camera)
    view.options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False
    return view


def gymnasium_view(renderer: Any, lookat: np.ndarray, number: int | None = None) -> View:
    """What Gymnasium's `MujocoRenderer` shows, with its free camera first aimed at `lookat`."""
    view = _view(renderer.camera_id if number is None else number)
    view.camera.lookat[:] = lookat
    view.camera.distance = renderer.model.stat.extent
    for name, value in (renderer.default_cam_config or {}).items():
        if name not in ("type", "fixedcamid"):  # Gymnasium sets these again at every frame
            setattr(view.camera, name, value)
    for flag, value in renderer._vopt.items():
        view.options.flags[flag] = value
    return view


def _view(number: int) -> View:
    camera, kinds = mujoco.MjvCamera(), mujoco.mjtCamera
    camera.type = kinds.mjCAMERA_FREE if number == FREE_CAMERA else kinds.mjCAMERA_FIXED
    camera.fixedcamid = number
    return View(camera, mujoco.MjvOption())
