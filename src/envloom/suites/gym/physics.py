"""Rendering and exact snapshots for Gymnasium's MuJoCo environments."""

import functools
from typing import Any

import numpy as np

from envloom.core.simulator import ResetOptions
from envloom.errors import RefusedOptionError
from envloom.snapshots.stock import Keeper, load_attributes, save_attributes
from envloom.suites._mujoco.cameras import (
    Renderer,
    camera_number,
    draw,
    gymnasium_view,
    open_renderer,
)
from envloom.suites._mujoco.loading import import_gymnasium_mujoco, import_mujoco
from envloom.suites._mujoco.observing import Picture
from envloom.suites._mujoco.profiler import Unprofiled
from envloom.suites._mujoco.saved import SavedPhysics

mujoco = import_mujoco()
_LAYERS = ("render_depth", "render_segmentation")
_ENGINE = frozenset(
    {"model", "data", "mujoco_renderer", "_mujoco", "_utils", "_model_names", *_LAYERS}
)


class Offscreen(import_gymnasium_mujoco().MujocoRenderer):  # type: ignore[misc]
    """Draws `rgb_array` by the plan's renderer, and leaves other modes to Gymnasium."""

    def __init__(self, original: Any, name: str) -> None:
        self.__dict__.update(vars(original))
        self._name = name
        self._renderer: Renderer | None = None
        at_rest = mujoco.MjData(self.model)
        mujoco.mj_kinematics(self.model, at_rest)
        self.lookat = _middle(at_rest)

    def open(self) -> Renderer:
        if self._renderer is None:
            self._renderer = open_renderer(self._name, self.model, self.height, self.width)
        return self._renderer

    def render(self, render_mode: str | None) -> Any:
        # A factory that has drawn already may have adjusted Gymnasium's viewer.
        if render_mode != "rgb_array" or (self._name == "gl" and render_mode in self._viewers):
            return super().render(render_mode)
        return self.open().render(self.data, *gymnasium_view(self, self.lookat))

    def render_depth(self) -> np.ndarray:
        return self.picture(Picture("depth", None))

    def render_segmentation(self) -> np.ndarray:
        return self.picture(Picture("segmentation", None))

    def picture(self, picture: Picture) -> np.ndarray:
        number = None if picture.camera is None else camera_number(self.model, picture.camera)
        view = gymnasium_view(self, self.lookat, number)
        return draw(self.open(), picture.kind, self.data, view)

    def close(self) -> None:
        self._renderer = None
        super().close()


class KeptPhysics(Keeper):
    """Saves an environment whose state is its `model`, its `data` and plain attributes."""

    env: Any
    compiled: Any = None
    """A `CompiledStep`, where the task has one."""
    _is_aimed = False

    def reset(self, *, seed: int | None = None, options: ResetOptions = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        if seed is not None or not self._is_aimed:
            # Gymnasium aims its free camera at the first frame only, which a seed cannot undo.
            self.env.mujoco_renderer.lookat = _middle(self.env.data)
            self._is_aimed = True
        return result

    def step(self, action: Any) -> Any:
        if self.compiled is not None and (result := self.compiled.step(action)):
            return result
        with Unprofiled():
            return self.env.step(action)

    def save(self) -> dict[str, Any]:
        return {
            "attributes": save_attributes(self.env, _ENGINE),
            "physics": self._physics.save(),
            "lookat": self.env.mujoco_renderer.lookat.copy(),
        }

    def load(self, saved: dict[str, Any]) -> None:
        self._physics.load(saved["physics"])
        load_attributes(self.env, saved["attributes"], set(vars(self.env)))
        self.env.mujoco_renderer.lookat, self._is_aimed = saved["lookat"].copy(), True

    @functools.cached_property
    def _physics(self) -> SavedPhysics:
        return SavedPhysics(self.env.model, self.env.data)


def draw_by(base: Any, renderer: str) -> None:
    """Gives an innermost environment the plan's renderer."""
    if renderer == "raycast" and base.render_mode not in (None, "rgb_array"):
        raise RefusedOptionError(
            f"renderer='raycast' draws render_mode='rgb_array', not {base.render_mode!r}."
        )
    base.mujoco_renderer = Offscreen(base.mujoco_renderer, renderer)
    for name in _LAYERS:
        setattr(base, name, getattr(base.mujoco_renderer, name))
    if base.render_mode == "rgb_array":
        base.mujoco_renderer.open()  # so that missing OpenGL shows now, not at the first video


def _middle(data: Any) -> Any:
    return np.median(data.geom_xpos, axis=0)
