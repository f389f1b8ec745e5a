"""InvertedPendulum and InvertedDoublePendulum."""

import math
from typing import Any

from envloom.core.simulator import Transition
from envloom.kernels.libm import power
from envloom.kernels.numpy_loops import cos, sin
from envloom.suites.gym.mujoco.task import Task, put, put_clipped


class Pendulum(Task):
    def __init__(self, env: Any, version: int) -> None:
        super().__init__(env, version)
        self.noise = 0.01 if self.is_v4 else float(env._reset_noise_scale)
        self.report_survival(1)

    def draw_start(self) -> None:
        self.shake(self.noise, self.noise, False)

    def step(self, action: Any) -> Transition:
        self.simulate(action)
        self.see()
        is_up = abs(self.qpos[1]) <= 0.2
        for value in self.seen:
            is_up &= math.isfinite(value)
        return self.survive(is_up or self.is_v4), not is_up, False

    def see(self) -> None:
        put(self.seen, put(self.seen, 0, self.qpos), self.qvel)


class DoublePendulum(Task):
    borrowed = (*Task.borrowed, "site_xpos", "qfrc_constraint")

    def __init__(self, env: Any, version: int) -> None:
        super().__init__(env, version)
        self.noise = 0.1 if self.is_v4 else float(env._reset_noise_scale)
        self.distance_penalty = self.velocity_penalty = 0.0
        self.report_survival(10 if self.is_v4 else env._healthy_reward)

    def draw_start(self) -> None:
        self.shake(self.noise, self.noise, True)

    def step(self, action: Any) -> Transition:
        self.simulate(action)
        self.see()
        x, height, qvel = self.site_xpos[0, 0], self.site_xpos[0, 2], self.qvel
        has_fallen = height <= 1
        self.distance_penalty = -(0.01 * power(x, 2.0) + power(height - 2, 2.0))
        self.velocity_penalty = -(1e-3 * power(qvel[1], 2.0) + 5e-3 * power(qvel[2], 2.0))
        bonus = self.survive(self.is_v4 or not has_fallen)
        return bonus + self.distance_penalty + self.velocity_penalty, has_fallen, False

    def see(self) -> None:
        seen, qpos = self.seen, self.qpos
        seen[0], seen[1], seen[2] = qpos[0], sin(qpos[1]), sin(qpos[2])
        seen[3], seen[4] = cos(qpos[1]), cos(qpos[2])
        at = put_clipped(seen, 5, self.qvel, -10.0, 10.0)
        put_clipped(seen, at, self.qfrc_constraint[: len(seen) - at], -10.0, 10.0)
