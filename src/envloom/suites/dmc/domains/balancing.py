"""Poles to swing up, and springs to bring to rest."""

from types import ModuleType
from typing import Any

import numpy as np

from envloom.kernels.numpy_loops import dot
from envloom.suites.dmc.domains.tolerances import (
    above,
    gaussian,
    gaussian_of_item,
    small_control,
    sparse,
)
from envloom.suites.dmc.domains.vectors import XZ, ZZ, distance, norm, put
from envloom.suites.dmc.dynamics import ControlDynamics

_FIRST_POLE = 2
"""The world and the cart come before it."""


class Acrobot(ControlDynamics):
    def look_up(self, task: Any) -> None:
        self.target, self.tip = self.ids("site", "target", "tip")
        self.is_sparse = bool(task._sparse)

    def observe(self, out: np.ndarray) -> None:
        upper, lower = self.xmat[1], self.xmat[2]
        put(put(out, (upper[XZ], lower[XZ], upper[ZZ], lower[ZZ])), self.qvel)

    def reward(self) -> float:
        apart = distance(self.site_xpos[self.target], self.site_xpos[self.tip])
        miss = above(apart, self.site_size[self.target, 0])
        return sparse(miss == 0) if self.is_sparse else gaussian(miss)


class Cartpole(ControlDynamics):
    def read_goals(self, task: Any, domain: ModuleType) -> None:
        self.is_sparse = bool(task._sparse)
        self.leftmost, self.rightmost = map(float, task._CART_RANGE)
        self.least_cosine, self.most_cosine = map(float, task._ANGLE_COSINE_RANGE)

    def observe(self, out: np.ndarray) -> None:
        out = put(out, self.qpos[:1])
        for pole in range(_FIRST_POLE, len(self.xmat)):
            out = put(out, (self.xmat[pole, ZZ], self.xmat[pole, XZ]))
        put(out, self.qvel)

    def reward(self) -> float:
        poles = len(self.xmat) - _FIRST_POLE
        is_balanced, upright, slow = self.leftmost <= self.qpos[0] <= self.rightmost, 0.0, 1.0
        for pole in range(poles):
            cosine = self.xmat[_FIRST_POLE + pole, ZZ]
            is_balanced &= self.least_cosine <= cosine <= self.most_cosine
            upright += (cosine + 1) / 2
            slow = min(slow, gaussian_of_item(abs(self.qvel[1 + pole]) / 5))
        if self.is_sparse:
            return sparse(is_balanced)
        centred = (1 + gaussian(abs(self.qpos[0]) / 2)) / 2
        return upright / poles * small_control(self.ctrl, self.scratch) * ((1 + slow) / 2) * centred


class Pendulum(ControlDynamics):
    def read_goals(self, task: Any, domain: ModuleType) -> None:
        self.least_cosine = float(domain._COSINE_BOUND)

    def observe(self, out: np.ndarray) -> None:
        put(out, (self.xmat[1, ZZ], self.xmat[1, XZ], self.qvel[0]))

    def reward(self) -> float:
        return sparse(self.least_cosine <= self.xmat[1, ZZ] <= 1)


class Lqr(ControlDynamics):
    varied = ("jnt_stiffness",)

    def look_up(self, task: Any) -> None:
        self.joints = np.zeros(2 * self.model.nq)

    def read_goals(self, task: Any, domain: ModuleType) -> None:
        self.control_cost, self.at_rest = float(task.control_cost_coef), float(task._TERMINAL_TOL)

    def reward(self) -> float:
        effort = 0.5 * dot(self.ctrl, self.ctrl) * self.control_cost
        return float(1 - (0.5 * dot(self.qpos, self.qpos) + effort))

    def has_ended(self) -> bool:
        self.observe(self.joints)
        return norm(self.joints) < self.at_rest
