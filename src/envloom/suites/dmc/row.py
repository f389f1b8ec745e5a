"""A dm_control task as a compiled row. The task's own code draws each start."""

import functools
import threading
from typing import Any

import numpy as np

from envloom.core.dynamics import new_block, parts_of, value_of
from envloom.core.simulator import ResetOptions
from envloom.core.spaces import split
from envloom.core.suite import Recipe
from envloom.suites._mujoco.dynamics import mujoco
from envloom.suites._mujoco.row import MujocoRow
from envloom.suites.dmc.domains import dynamics_of
from envloom.suites.dmc.dynamics import ControlDynamics
from envloom.suites.dmc.simulator import DmcSimulator
from envloom.suites.dmc.upstream import replaced, settings_of


class DmcRow(MujocoRow):
    dynamics: ControlDynamics
    plain: DmcSimulator

    def __init__(self, recipe: Recipe) -> None:
        plain = DmcSimulator(recipe.task, recipe.settings, recipe.render_mode)
        super().__init__(dynamics_of(recipe.task)(plain), plain)
        self.observation_space = plain.observation_space
        if recipe.settings.pixels:
            self.block = new_block(self.observation_space)
        # The parts of a Dict lie in a block just as they do in the vector.
        self.dynamics.draws, self.dynamics.block = recipe.settings.pixels, self.block
        self.dynamics.most_steps = recipe.settings.time_limit
        self._plain_in_use = threading.Lock()

    def own_row(self, row: int) -> None:
        super().own_row(row)
        self._task = vars(self.plain.task) | {"_random": np.random.RandomState()}
        self._seed: int | None = int(self.rng.integers(2**63))  # lqr draws springs only when seeded
        self._parts = parts_of(self.observation_space, self.dynamics.block)
        self.dynamics.on_start, self.dynamics.on_draw = self._start, self._draw

    def prepare(self, seed: int | None, options: ResetOptions) -> None:
        super().prepare(seed, options)
        if seed is not None:
            self._seed = seed

    def observe(self) -> Any:
        self.dynamics.show()
        return value_of(self.observation_space, self._parts)

    def shown(self) -> DmcSimulator:
        self.show_physics()
        vars(self.plain.task).update(self._task)
        self.plain.rng = self.rng
        self.plain.moved_to(self.dynamics.steps)
        return self.plain

    def load(self, state: Any) -> None:
        self.load_plain(state, lambda: (self.model_constants(), settings_of(self.plain.task)))
        self.rng = self.plain.rng
        self._take_state(state["steps"])

    def from_first_release(self, state: dict[str, Any], frames: int) -> Any:
        for name, values in state["model"].items():
            getattr(self.model, name)[:] = values
        self.place(np.ravel(state["physics"]))
        self.plain.task._random, self.plain.rng = state["generators"]
        self.plain.moved_to(frames)
        return self.plain.save()

    def _take_state(self, steps: int) -> None:
        self.take_physics()
        self.dynamics.follow(self.plain.task)
        self._task, self._seed = dict(vars(self.plain.task)), None
        self.elapsed = self.dynamics.steps = steps

    def _draw(self) -> None:
        with self._plain_in_use:
            drawn = split(self.observation_space, self.shown().observe())
        for part, value in zip(self._parts, drawn, strict=True):
            part[...] = value

    def _start(self) -> None:
        with self._plain_in_use:
            physics = self.shown().physics
            with replaced(physics, **self._shortcuts()):
                self.plain.reset(self._seed, None)
            if self.dynamics.searches:
                physics.after_reset()
            self._take_state(0)

    def _shortcuts(self) -> dict[str, Any]:
        """Methods of the physics with which a reset comes to the same state sooner."""
        if self.dynamics.settles:
            return {"step": self._begin_settling}
        if self.dynamics.searches:
            clear = functools.partial(mujoco.mj_resetData, self.model, self.data)
            return {"reset": clear, "after_reset": self._find_contacts}
        return {}

    def _begin_settling(self, nstep: int) -> None:
        """The first step starts from what was derived before the joints were drawn."""
        mujoco.mj_step2(self.model, self.data)
        self.dynamics.settling_steps = nstep - 1

    def _find_contacts(self) -> None:
        """The task would solve for the forces of every pose, and only asks whether it collides."""
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_collision(self.model, self.data)
