"""Bodies on one or two legs."""

from types import ModuleType
from typing import Any

import numpy as np

from envloom.kernels.numpy_loops import log1p, times_matrix
from envloom.suites.dmc.domains.tolerances import (
    below,
    gaussian,
    gaussian_of_item,
    linear,
    small_control,
)
from envloom.suites.dmc.domains.vectors import XX, XZ, ZX, ZY, ZZ, X, Y, Z, minus, norm, pick, put
from envloom.suites.dmc.dynamics import ControlDynamics


class Cheetah(ControlDynamics):
    settles = True

    def look_up(self, task: Any) -> None:
        self.velocity = self.readings("torso_subtreelinvel")

    def read_goals(self, task: Any, domain: ModuleType) -> None:
        self.speed = float(domain._RUN_SPEED)

    def observe(self, out: np.ndarray) -> None:
        put(put(out, self.qpos[1:]), self.qvel)

    def reward(self) -> float:
        return linear(below(self.sensordata[self.velocity[X]], self.speed) / self.speed, 0.0)


class Hopper(ControlDynamics):
    def look_up(self, task: Any) -> None:
        self.torso, self.foot = self.ids("body", "torso", "foot")
        self.velocity = self.readings("torso_subtreelinvel")
        self.toe, self.heel = self.readings("touch_toe", "touch_heel")
        self.hops = bool(task._hopping)

    def read_goals(self, task: Any, domain: ModuleType) -> None:
        self.height, self.speed = float(domain._STAND_HEIGHT), float(domain._HOP_SPEED)

    def observe(self, out: np.ndarray) -> None:
        touches = log1p(self.sensordata[self.toe]), log1p(self.sensordata[self.heel])
        put(put(put(out, self.qpos[1:]), self.qvel), touches)

    def reward(self) -> float:
        if not self.height <= self.xipos[self.torso, Z] - self.xipos[self.foot, Z] <= 2:
            return 0.0
        if not self.hops:
            return small_control(self.ctrl, self.scratch)
        return linear(below(self.sensordata[self.velocity[X]], self.speed) / (self.speed / 2), 0.5)


class Walker(ControlDynamics):
    def look_up(self, task: Any) -> None:
        self.torso, self.velocity = (
            self.model.body("torso").id,
            self.readings("torso_subtreelinvel"),
        )

    def read_goals(self, task: Any, domain: ModuleType) -> None:
        self.height, self.speed = float(domain._STAND_HEIGHT), float(task._move_speed)

    def observe(self, out: np.ndarray) -> None:
        for body in range(1, len(self.xmat)):
            out = put(out, (self.xmat[body, XX], self.xmat[body, XZ]))
        put(put(out, self.xpos[self.torso][Z:]), self.qvel)

    def reward(self) -> float:
        standing = gaussian(below(self.xpos[self.torso, Z], self.height) / (self.height / 2))
        posture: float = (3 * standing + (1 + self.xmat[self.torso, ZZ]) / 2) / 4
        if self.speed == 0:
            return posture
        miss = below(self.sensordata[self.velocity[X]], self.speed) / (self.speed / 2)
        return posture * (5 * linear(miss, 0.5) + 1) / 6


class Humanoid(ControlDynamics):
    def look_up(self, task: Any) -> None:
        is_cmu = type(task).__name__ == "HumanoidCMU"
        torso, self.up = ("thorax", ZY) if is_cmu else ("torso", ZZ)
        sides = ("l", "r") if is_cmu else ("left_", "right_")
        limbs = (side + limb for side in sides for limb in ("hand", "foot"))
        self.limbs = self.table(self.ids("body", *limbs))
        self.torso, self.head = self.ids("body", torso, "head")
        self.velocity = self.readings(f"{torso}_subtreelinvel")
        self.shows_joints_only = not is_cmu and bool(task._pure_state)

    def read_goals(self, task: Any, domain: ModuleType) -> None:
        self.height, self.speed = float(domain._STAND_HEIGHT), float(task._move_speed)

    def observe(self, out: np.ndarray) -> None:
        if self.shows_joints_only:
            put(put(out, self.qpos), self.qvel)
            return
        frame = self.xmat[self.torso]
        out = put(put(out, self.qpos[7:]), self.xpos[self.head][Z:])
        for limb in self.limbs:
            out = put(out, times_matrix(minus(self.xpos[limb], self.xpos[self.torso]), frame))
        put(pick(put(out, frame[ZX:]), self.sensordata, self.velocity), self.qvel)

    def reward(self) -> float:
        standing = gaussian(below(self.xpos[self.head, Z], self.height) / (self.height / 4))
        upright = linear(below(self.xmat[self.torso, self.up], 0.9) / 1.9, 0.0)
        posture = small_control(self.ctrl, self.scratch) * (standing * upright)
        x, y = self.sensordata[self.velocity[X]], self.sensordata[self.velocity[Y]]
        if self.speed == 0:
            return posture * ((gaussian_of_item(abs(x) / 2) + gaussian_of_item(abs(y) / 2)) / 2)
        return posture * ((5 * linear(below(norm((x, y)), self.speed) / self.speed, 0.0) + 1) / 6)
