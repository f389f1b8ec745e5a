"""What all of dm_control's tasks have in common, for compiled code."""

import abc
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from gymnasium import spaces

from envloom.compiled.twin import shared
from envloom.core.batched_path import NeedsPlainPathError
from envloom.core.dynamics import in_python
from envloom.core.simulator import Transition
from envloom.suites._mujoco.dynamics import FORWARD, STEP, STEP1, STEP2, MujocoDynamics, mujoco
from envloom.suites.dmc.actions import scale
from envloom.suites.dmc.simulator import DmcSimulator
from envloom.suites.dmc.upstream import physics_error

_RK4 = int(mujoco.mjtIntegrator.mjINT_RK4)
_COUNT = 1


class ControlDynamics(MujocoDynamics):
    """Its observation is the task's dict as one vector. Unless overridden, that is of the joints.

    The tasks of a domain differ only in numbers, so that they share their compiled code.
    """

    borrowed: Any = (
        *("qpos", "qvel", "act", "ctrl", "sensordata", "xpos", "xipos", "xquat", "xmat"),
        *("geom_xpos", "geom_xmat", "geom_size", "site_xpos", "site_xmat", "site_size"),
        *("time", "warnings", "integrator"),
    )
    settles = False
    """Whether a reset ends by running the physics for a while."""
    searches = False
    """Whether a reset tries many poses, until one is free of contacts."""

    on_start: Callable[[], None]
    on_draw: Callable[[], None]

    def __init__(self, plain: DmcSimulator) -> None:
        super().__init__(plain.physics.model.ptr, plain.physics.data.ptr)
        size = sum(map(np.size, plain.task.get_observation(plain.physics).values()))
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,), np.float64)
        self.action_space, self.substeps = plain.action_space, plain.substeps
        self.bounds, self.rounding = map(shared, plain.scaled.tables())
        self.scratch, self.warned = np.zeros(self.model.nu), np.zeros(len(self.warnings), np.int32)
        self.steps, self.most_steps, self.settling_steps = 0, 0, 0
        self.draws, self.block = False, np.zeros(0, np.uint8)
        try:
            self.look_up(plain.task)
            self.follow(plain.task)
        except (AttributeError, KeyError) as error:
            raise NeedsPlainPathError(f"reading its task raised {error!r}") from error

    def look_up(self, task: Any) -> None:
        """Find in the model what the formulas read."""

    def read_goals(self, task: Any, domain: ModuleType) -> None:
        """Take the numbers of the reward from the task and its module."""

    def follow(self, task: Any) -> None:
        self.read_goals(task, sys.modules[type(task).__module__])

    def ids(self, kind: str, *names: str) -> list[int]:
        return [getattr(self.model, kind)(name).id for name in names]

    def table(self, places: Any) -> np.ndarray:
        return shared(np.ravel(places), np.int64)

    def readings(self, *sensors: str | int) -> np.ndarray:
        """Their places in `sensordata`."""
        found = map(self.model.sensor, sensors)
        return self.table([one.adr[0] + at for one in found for at in range(one.dim[0])])

    def hinges(self) -> tuple[np.ndarray, np.ndarray]:
        """Their places in `qpos` and in `qvel`."""
        model = self.model
        is_hinge = model.jnt_type == int(mujoco.mjtJoint.mjJNT_HINGE)
        return self.table(model.jnt_qposadr[is_hinge]), self.table(model.jnt_dofadr[is_hinge])

    @abc.abstractmethod
    def reward(self) -> float: ...

    def has_ended(self) -> bool:
        return False

    def observe(self, out: np.ndarray) -> None:
        for at in range(len(self.qpos)):
            out[at], out[len(self.qpos) + at] = self.qpos[at], self.qvel[at]

    def show(self) -> None:
        if self.draws:
            self.draw()
        else:
            self.observe(self.observation)

    def reset(self) -> None:
        self.start()
        if self.settles:
            self.advance(self.settling_steps)
            self.time[0] = 0
            self.call(FORWARD, 1)

    def step(self, action: np.ndarray) -> Transition:
        scale(action, self.bounds, self.rounding, self.ctrl)
        self.advance(self.substeps)
        self.steps += 1
        terminated = self.has_ended()
        return self.reward(), terminated, not terminated and self.steps >= self.most_steps

    def advance(self, substeps: int) -> None:
        """dm_control's step, which leaves what follows from positions and velocities up to date."""
        for kind in range(len(self.warned)):
            self.warned[kind] = self.warnings[kind, _COUNT]
        if self.integrator[0] != _RK4:
            self.call(STEP2, 1)
            substeps -= 1
        if substeps:
            self.call(STEP, substeps)
        self.call(STEP1, 1)
        for kind in range(len(self.warned)):
            if self.warnings[kind, _COUNT] > self.warned[kind]:
                self.blow_up()

    @in_python
    def blow_up(self) -> None:
        """MuJoCo would go on from a default state."""
        kinds = np.flatnonzero(self.warnings[:, _COUNT] > self.warned).tolist()
        raise physics_error([mujoco.mjtWarning(kind).name for kind in kinds])

    @in_python
    def start(self) -> None:
        self.on_start()

    @in_python
    def draw(self) -> None:
        self.on_draw()
