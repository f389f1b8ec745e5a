"""What the tasks share. Each rounds as Gymnasium does, so the order of operations matters."""

import math
import pkgutil
from typing import Any

import numpy as np
from gymnasium.spaces import flatdim

from envloom.kernels.numpy_loops import dot
from envloom.kernels.sums import pairwise_sum
from envloom.suites._mujoco.dynamics import (
    FORWARD,
    RESET_DATA,
    RNE_POST_CONSTRAINT,
    STEP,
    MujocoDynamics,
)
from envloom.suites.gym.mujoco import MUJOCO_TASKS


class Task(MujocoDynamics):
    """`env` is the innermost upstream environment. A reset or a step ends by filling `seen`."""

    borrowed: tuple[str, ...] = (
        "qpos",
        "qvel",
        "ctrl",
        "qacc_warmstart",
        "geom_xpos",
        "time",
        "timestep",
    )
    carried: tuple[str, ...] = ("init_qpos", "init_qvel")
    """The arrays of `env` of which each row has its own."""

    def __init__(self, env: Any, version: int) -> None:
        super().__init__(env.model, env.data)
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.is_v4 = version == 4
        self.substeps = int(getattr(env, "frame_skip", 0) or env.n_substeps)
        self.seen = np.zeros(flatdim(env.observation_space))
        for name in self.carried:
            known = getattr(env, name, ())
            setattr(self, name, np.array(known, float) if len(known) else np.zeros(self.unset_size))
        self.aliases: dict[str, str] = {}
        self.reads_forces, self.lacks_forces = False, False
        self.is_single = False
        self.needs_clearing = True
        """Whether its data may hold more than steps leave there: after a load, or an error."""
        self.aims, self.aimed_at = True, np.zeros(env.data.geom_xpos.shape)
        """A free camera looks at where the geoms were after the first or the last seeded reset."""

    unset_size = 2
    """Of a carried array that `env` has only after a reset."""

    def attribute_of(self, key: str) -> str:
        return self.aliases.get(key, key)

    def report_survival(self, weight: float) -> None:
        """It is an integer where its weight is."""
        self.survival_weight, self.survival, self.whole_survival = float(weight), 0.0, 0
        name = "whole_survival" if isinstance(weight, int) else "survival"
        self.aliases |= {"reward_survive": name, "reward_alive": name}

    def survive(self, is_rewarded: bool) -> float:
        self.survival = self.survival_weight * is_rewarded
        self.whole_survival = int(self.survival)
        return self.survival

    def reset(self) -> None:
        if self.needs_clearing or self.reads_forces:
            self.call(RESET_DATA, 1)
        else:  # clearing all of it takes as long as a pendulum's step
            for at in range(len(self.qvel)):
                self.qacc_warmstart[at] = 0.0
            for at in range(len(self.ctrl)):
                self.ctrl[at] = 0.0
            self.time[0] = 0.0
        self.needs_clearing = True
        self.draw_start()
        self.call(FORWARD, 1)
        self.needs_clearing = self.lacks_forces = False
        if self.aims:
            self.aims = False
            put(self.aimed_at.ravel(), 0, self.geom_xpos.ravel())
        self.see()

    def draw_start(self) -> None:
        raise NotImplementedError

    def see(self) -> None:
        raise NotImplementedError

    def shake(self, positions: float, velocities: float, is_normal: bool) -> None:
        self.scatter(self.qpos, self.init_qpos, positions)
        if is_normal:
            for at in range(len(self.qvel)):
                self.qvel[at] = self.init_qvel[at] + velocities * self.rng.standard_normal()
        else:
            self.scatter(self.qvel, self.init_qvel, velocities)

    def scatter(self, values: Any, centres: Any, scale: float) -> None:
        for at in range(len(values)):
            values[at] = centres[at] + self.uniform(-scale, scale)

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def simulate(self, action: Any) -> None:
        put(self.ctrl, 0, action)
        self.is_single = action.itemsize == 4
        needs_clearing, self.needs_clearing = self.needs_clearing, True
        self.call(STEP, self.substeps)
        self.needs_clearing = needs_clearing
        if self.reads_forces:
            self.call(RNE_POST_CONSTRAINT, 1)
        self.lacks_forces = not self.reads_forces

    def observe(self, out: Any) -> None:
        put(out, 0, self.seen)

    def observed(self) -> Any:
        """A new observation, as the environment gives it."""
        return self.seen.copy()


def task_of(name: str, env: Any) -> Task:
    make = pkgutil.resolve_name(f"{__package__}.{MUJOCO_TASKS[name][1]}")
    return make(env, int(name[-1]))  # type: ignore[no-any-return]


def put(out: Any, first: int, values: Any) -> int:
    """Gives where the next values go."""
    for at in range(len(values)):
        out[first + at] = values[at]
    return first + len(values)


def put_clipped(out: Any, first: int, values: Any, low: float, high: float) -> int:
    for at in range(len(values)):
        out[first + at] = clipped(values[at], low, high)
    return first + len(values)


def clipped(value: float, low: float, high: float) -> float:
    """A NaN stays one."""
    raised = low if value < low else value
    return high if raised > high else raised


def weighted_squares(weight: float, values: Any) -> float:
    """In the precision of `values`."""
    squares = np.empty_like(values)
    for at in range(len(values)):
        squares[at] = values[at] * values[at]
    return np.float64(values.dtype.type(weight) * pairwise_sum(squares))


def norm(vector: Any) -> float:
    return math.sqrt(dot(vector, vector))
