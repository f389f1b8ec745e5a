"""One dm_control task, a control step at a time."""

import copy
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from envloom.core.quantities import Quantity, is_model_field
from envloom.core.simulator import ResetOptions, Simulator, Transition
from envloom.suites._mujoco.cameras import Renderer, control_view, draw, open_renderer
from envloom.suites._mujoco.fields import ModelFields
from envloom.suites._mujoco.observing import Picture, entries_of
from envloom.suites._mujoco.profiler import Unprofiled
from envloom.suites._mujoco.saved import SavedPhysics
from envloom.suites.dmc.actions import ActionScaler
from envloom.suites.dmc.settings import DmcSettings
from envloom.suites.dmc.tasks import default_camera
from envloom.suites.dmc.upstream import load_task, reset_task, seed_task

RENDER_SIZE = (240, 320)
"""Of `render` where the agent sees the state. It is dm_control's default."""


class DmcSimulator(Simulator):
    exposed: ClassVar[tuple[str, ...]] = ("physics", "task", "render_depth", "render_segmentation")

    def __init__(self, task: str, settings: DmcSettings, render_mode: str | None) -> None:
        self._name, self._settings, self.render_mode = task, settings, render_mode
        self._env = env = load_task(task)
        self.physics, self.task = env.physics, env.task
        model, self._data = env.physics.model.ptr, env.physics.data.ptr
        self.substeps = round(env.control_timestep() / env.physics.timestep())
        rate = round(1 / env.control_timestep())
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": rate}  # type: ignore[misc]
        self.rng = np.random.default_rng()
        self.scaled = ActionScaler(model, settings.action_scaling)
        self.action_space = self.scaled.space
        self._entries = entries_of(settings)
        self.observation_space = self._observation_space()
        self._fields = ModelFields(lambda: model)
        self._saved = SavedPhysics(model, self._data)
        camera = default_camera(task) if settings.camera is None else settings.camera
        self._views = {one: control_view(model, one) for one in (camera, *(settings.cameras or ()))}
        self._camera = camera
        self._renderer: Renderer | None = None
        if settings.pixels or render_mode:
            size = settings.size if settings.pixels else RENDER_SIZE
            self._renderer = open_renderer(settings.renderer, model, *size)
        self._steps = 0
        self._observation: Any = None

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        if seed is not None:
            self.rng = np.random.default_rng(seed)
            seed_task(self._env, self._name, seed)
        reset_task(self._env)
        self._steps, self._observation = 0, None

    def step(self, action: Any) -> Transition:
        # dm_control's own step, less the observation, which a repeat or a frame leaves unread.
        physics, task = self.physics, self.task
        task.before_step(self.scaled(np.asarray(action)), physics)
        with Unprofiled():
            physics.step(self.substeps)
        task.after_step(physics)
        self._steps, self._observation = self._steps + 1, None
        terminated = task.get_termination(physics) is not None
        truncated = not terminated and self._steps >= self._settings.time_limit
        return float(task.get_reward(physics)), terminated, truncated

    def observe(self) -> Any:
        if self._observation is None:
            if self._entries is not None:
                self._observation = self._entries.joined(self._state(), self._picture)
            else:
                self._observation = self._frame() if self._settings.pixels else self._state()
        return self._observation

    def quantity(self, path: str) -> Quantity:
        field = path.removeprefix("physics.")
        return self._fields.quantity(field) if is_model_field(field) else super().quantity(path)

    def render(self) -> Any:
        return self._frame() if self.render_mode else None

    def render_depth(self) -> np.ndarray:
        return self._picture(Picture("depth", None))

    def render_segmentation(self) -> np.ndarray:
        return self._picture(Picture("segmentation", None))

    def reseed(self, seed: int) -> None:
        # In place, since the generator may be a batched row's.
        self.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
        self.task.random.seed(self.rng.integers(2**32))

    def save(self) -> Any:
        others = {"task": vars(self.task), "rng": self.rng, "steps": self._steps}
        return {"physics": self._saved.save(), **copy.deepcopy(others)}

    def load(self, state: Any) -> None:
        self._saved.load(state["physics"])
        vars(self.task).update(copy.deepcopy(state["task"]))
        self.rng = copy.deepcopy(state["rng"])
        self._steps, self._observation = state["steps"], None

    def moved_to(self, steps: int) -> None:
        """The physics has been set from outside, to a state that many steps into an episode."""
        self._steps, self._observation = steps, None

    def close(self) -> None:
        self._renderer = None
        self.physics.free()

    def _observation_space(self) -> spaces.Space[Any]:
        if self._entries is not None:
            return self._entries.space(self._state_space(), self._settings.size)
        if self._settings.pixels:
            return spaces.Box(0, 255, (*self._settings.size, 3), np.uint8)
        return self._state_space()

    def _state_space(self) -> spaces.Space[Any]:
        state = self._state()
        if self._settings.flatten:
            return _unbounded(state)
        return spaces.Dict([(key, _unbounded(value)) for key, value in state.items()])

    def _state(self) -> Any:
        parts = self.task.get_observation(self.physics)
        if self._settings.flatten:
            return np.concatenate(list(parts.values()), axis=None, dtype=np.float64)
        # Copies, since some of the parts are views of the physics.
        return {key: np.array(value, np.float64) for key, value in parts.items()}

    def _frame(self) -> np.ndarray:
        return self._picture(Picture("pixels", None))

    def _picture(self, picture: Picture) -> np.ndarray:
        view = self._views[self._camera if picture.camera is None else picture.camera]
        return draw(self._renderer, picture.kind, self._data, view)


def _unbounded(example: np.ndarray) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, example.shape, np.float64)
