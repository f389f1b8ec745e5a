"""A compiled row of a MuJoCo task, as the upstream environment shows and saves it."""

import copy
from typing import Any

import numpy as np
from gymnasium.utils import seeding

from envloom.core.batched_path import NeedsPlainPathError
from envloom.core.simulator import ResetOptions, Simulator
from envloom.core.spaces import split
from envloom.errors import SnapshotError
from envloom.suites._mujoco.dynamics import mujoco
from envloom.suites._mujoco.row import MujocoRow
from envloom.suites.gym.mujoco.task import Task, task_of
from envloom.suites.gym.stock import StockEnv

_MOST_NUDGES = 200


class GymRow(MujocoRow):
    dynamics: Task

    def __init__(self, plain: Simulator, name: str, limit: int | None) -> None:
        self._stock = StockEnv(plain)
        self._env = self._stock.base
        task = task_of(name, self._env)
        task.time_limit, self._has_begun = limit, False
        plain.reset(0, None)
        task.reset_info_keys = _known(plain.info(), task)
        plain.step(np.zeros(task.action_space.shape or ()))
        task.info_keys = _known(plain.info(), task)
        super().__init__(task, plain)
        model = self.stepped_model
        if not (model.npair or np.any(model.geom_contype[:, None] & model.geom_conaffinity)):
            model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)  # none can touch

    def own_row(self, row: int) -> None:
        super().own_row(row)
        self.rng, self.last_seed = seeding.np_random()
        self._has_begun = False

    def prepare(self, seed: int | None, options: ResetOptions) -> None:
        super().prepare(seed, options)
        self.dynamics.aims |= seed is not None
        self._has_begun = True

    def shown(self) -> Simulator:
        env, task = self._env, self.dynamics
        self.show_physics()
        if task.lacks_forces:
            mujoco.mj_rnePostConstraint(self.model, self.data)
        self._stock.show((self.rng, self.last_seed), self.elapsed, self._has_begun)
        vars(env).update({name: getattr(task, name).copy() for name in task.carried})
        env.mujoco_renderer.lookat = np.median(task.aimed_at, axis=0)
        return self.plain

    def save(self) -> Any:
        return {**super().save(), "observation": self.dynamics.observed()}

    def load(self, state: Any) -> None:
        env, task = self._env, self.dynamics
        self._stock.take_generator()  # which may be another row's
        self.load_plain(state, self._constants)
        if not isinstance(env.np_random, np.random.Generator):
            raise NeedsPlainPathError(f"a {type(env.np_random).__name__} as np_random")
        self.take_physics()
        task.needs_clearing = True
        self.rng, self.last_seed = self._stock.take_generator()
        self.elapsed, self._has_begun = self._stock.elapsed(), True
        for name in task.carried:
            getattr(task, name)[:] = getattr(env, name)
        task.seen[:] = np.concatenate(split(self.observation_space, self.plain.observe()))
        task.aimed_at[:], task.aims, task.lacks_forces = env.mujoco_renderer.lookat, False, False

    def from_first_release(self, state: dict[str, Any], frames: int) -> Any:
        self.place(np.reshape(state["physics"], -1))
        self._stock.show(copy.deepcopy(state["generator"]), frames)
        # Only the position was stored of what is a substep old, so move the bodies until it fits.
        task: Any = task_of(self._env.spec.id, self._env)
        masses, axes = self.model.body_mass, len(state["position"])
        for _ in range(_MOST_NUDGES):
            error = state["position"] - np.array(task.position())[:axes]
            if not error.any():
                return {**self.plain.save(), "observation": self._env._get_obs()}
            self.data.xpos[:, :axes] += error
            self.data.xipos[-1, :axes] += error * masses.sum() / masses[-1] / 2
        raise SnapshotError("The saved position does not fit the saved physics.")

    def _constants(self) -> object:
        return self._stock.constants(*self.dynamics.carried), self.model_constants()


def _known(info: dict[str, Any], task: Task) -> tuple[str, ...]:
    """The keys that the task has. The probe misses any other, and takes the plain path."""
    return tuple(key for key in info if hasattr(task, task.attribute_of(key)))
