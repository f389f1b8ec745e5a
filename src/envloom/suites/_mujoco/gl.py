"""MuJoCo's own renderer, on the process's one OpenGL context."""

import functools
import logging
import re
import weakref
from typing import Any

import numpy as np

from envloom.suites._mujoco.gl_context import SharedContext, shared_context
from envloom.suites._mujoco.loading import import_mujoco

mujoco = import_mujoco()

_SOFTWARE = re.compile("llvmpipe|softpipe|swrast|software", re.IGNORECASE)
_MOST_DECORATIONS = 1000
_LABEL_FLAGS = [int(mujoco.mjtRndFlag.mjRND_SEGMENT), int(mujoco.mjtRndFlag.mjRND_IDCOLOR)]


@functools.cache
def _hint_at_ray_caster(device: str) -> None:
    logging.getLogger("envloom.hints").warning(
        "OpenGL runs in software here (%s), which is slow. renderer='raycast' draws nearly the "
        "same frames many times faster.",
        device,
    )


class GlRenderer:
    def __init__(self, model: Any, height: int, width: int) -> None:
        self._context = shared_context()
        if _SOFTWARE.search(self._context.device) and not model.nflex:
            _hint_at_ray_caster(self._context.device)
        self._model = model
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self._scene: Any = None
        self._terrain: Any = None

    def render(self, data: Any, camera: Any, options: Any) -> np.ndarray:
        return self._draw(data, camera, options, in_labels=False)

    def depth(self, data: Any, camera: Any, options: Any) -> np.ndarray:
        # Drawn in labels, since nothing is then smoothed, blended or hidden by the sky.
        buffer = np.empty((self._viewport.height, self._viewport.width), np.float32)
        self._draw(data, camera, options, in_labels=True, depth=buffer)
        eye, nearness = self._scene.camera[0], buffer[::-1].astype(np.float64)
        near, far = eye.frustum_near, eye.frustum_far
        if eye.orthographic:
            return np.asarray(far - nearness * (far - near), np.float32)
        return np.asarray(near * far / (near + nearness * (far - near)), np.float32)

    def segmentation(self, data: Any, camera: Any, options: Any) -> np.ndarray:
        colours = self._draw(data, camera, options, in_labels=True)
        labels = np.full((self._scene.ngeom + 1, 2), -1, np.int32)
        for geom in self._scene.geoms[: self._scene.ngeom]:
            if geom.segid >= 0:
                labels[geom.segid + 1] = geom.objid, geom.objtype
        return np.asarray(labels[colours @ (1, 1 << 8, 1 << 16)])

    def _draw(
        self, data: Any, camera: Any, options: Any, in_labels: bool, depth: np.ndarray | None = None
    ) -> np.ndarray:
        model, viewport = self._model, self._viewport
        frame = np.empty((viewport.height, viewport.width, 3), np.uint8)
        with self._context.current():
            if self._scene is None:  # textures and shadows take tens of megabytes
                self._upload()
            if not np.array_equal(self._terrain, model.hfield_data):
                self._terrain = model.hfield_data.copy()
                for field in range(model.nhfield):
                    mujoco.mjr_uploadHField(model, self._resources, field)
            everything = mujoco.mjtCatBit.mjCAT_ALL
            mujoco.mjv_updateScene(model, data, options, None, camera, everything, self._scene)
            self._scene.flags[_LABEL_FLAGS] = in_labels
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._resources)
            mujoco.mjr_render(viewport, self._scene, self._resources)
            mujoco.mjr_readPixels(frame, depth, viewport, self._resources)
        return frame[::-1].copy()

    def _upload(self) -> None:
        model, buffer = self._model, self._model.vis.global_
        buffer.offwidth = max(buffer.offwidth, self._viewport.width)
        buffer.offheight = max(buffer.offheight, self._viewport.height)
        self._resources = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_150)
        self._resources.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR  # finer far away
        # Not at exit, when EGL may have been shut down already.
        weakref.finalize(self, _free, self._context, self._resources).atexit = False
        self._scene = mujoco.MjvScene(model, model.ngeom + model.nsite + _MOST_DECORATIONS)


def _free(context: SharedContext, resources: Any) -> None:
    # With another context current, this would delete that one's textures.
    with context.current():
        resources.free()
