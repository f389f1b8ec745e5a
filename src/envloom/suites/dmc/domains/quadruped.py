"""The quadruped, on the flat, in a bowl and with a ball."""

import math
from types import ModuleType
from typing import Any

import numpy as np

from envloom.kernels.numpy_loops import arcsinh, tanh, times_matrix
from envloom.suites._mujoco.dynamics import mujoco
from envloom.suites.dmc.domains.tolerances import above, below, linear
from envloom.suites.dmc.domains.vectors import ZZ, X, Y, Z, minus, norm, pick, put
from envloom.suites.dmc.dynamics import ControlDynamics

_WITHIN_20_DEGREES = np.cos(np.deg2rad(20))
_NOTHING_HIT = -1.0


class _Body(ControlDynamics):
    searches = True

    def look_up_body(self) -> None:
        self.torso, self.workspace = self.model.body("torso").id, self.model.site("workspace").id
        self.angles, self.speeds = self.hinges()
        self.velocity = self.readings("velocimeter")
        self.imu = self.readings_of("GYRO", "ACCELEROMETER")
        self.forces = self.readings_of("FORCE", "TORQUE")

    def readings_of(self, *kinds: str) -> np.ndarray:
        types = [int(getattr(mujoco.mjtSensor, f"mjSENS_{kind}")) for kind in kinds]
        return self.readings(*np.flatnonzero(np.isin(self.model.sensor_type, types)).tolist())

    def put_body(self, out: np.ndarray) -> np.ndarray:
        out = put(pick(pick(out, self.qpos, self.angles), self.qvel, self.speeds), self.act)
        out = put(pick(out, self.sensordata, self.velocity), self.xmat[self.torso][ZZ:])
        out = pick(out, self.sensordata, self.imu)
        for at, force in enumerate(self.forces):
            out[at] = arcsinh(self.sensordata[force])
        return out[len(self.forces) :]

    def upright(self, least_cosine: float) -> float:
        return linear(below(self.xmat[self.torso, ZZ], least_cosine) / (1 + least_cosine), 0.0)


class Quadruped(_Body):
    def look_up(self, task: Any) -> None:
        self.look_up_body()

    def read_goals(self, task: Any, domain: ModuleType) -> None:
        self.speed = float(task._desired_speed)

    def observe(self, out: np.ndarray) -> None:
        self.put_body(out)

    def reward(self) -> float:
        miss = below(self.sensordata[self.velocity[X]], self.speed) / self.speed
        return self.upright(1.0) * linear(miss, 0.5)


class EscapingQuadruped(_Body):
    varied = ("hfield_data",)
    borrowed = (*ControlDynamics.borrowed, "hfield_size")

    def look_up(self, task: Any) -> None:
        self.look_up_body()
        self.ranges = self.readings_of("RANGEFINDER")

    def observe(self, out: np.ndarray) -> None:
        torso = self.xpos[self.torso]
        x, y, z = times_matrix((torso[X], torso[Y], torso[Z]), self.xmat[self.torso])
        out = put(self.put_body(out), (-x, -y, -z))
        for at, place in enumerate(self.ranges):
            reading = self.sensordata[place]
            out[at] = 1.0 if reading == _NOTHING_HIT else tanh(reading)

    def reward(self) -> float:
        radius = self.hfield_size[0, X]
        escaped = linear(below(norm(self.site_xpos[self.workspace]), radius) / radius, 0.0)
        return self.upright(_WITHIN_20_DEGREES) * escaped


class FetchingQuadruped(_Body):
    def look_up(self, task: Any) -> None:
        self.look_up_body()
        self.ball, self.target = self.model.body("ball").id, self.model.site("target").id
        self.ball_geom, self.floor = self.ids("geom", "ball", "floor")
        self.ball_dofs = int(self.model.joint("ball_root").dofadr[0])

    def observe(self, out: np.ndarray) -> None:
        torso, frame = self.xpos[self.torso], self.xmat[self.torso]
        motion = self.qvel[self.ball_dofs :]
        spin = motion[3 + X], motion[3 + Y], motion[3 + Z]
        ball = minus(self.xpos[self.ball], torso) + minus(motion, self.qvel) + spin
        out = put(self.put_body(out), times_matrix(ball, frame))
        put(out, times_matrix(minus(self.site_xpos[self.target], torso), frame))

    def nearness(self, site: int, radius: float) -> float:
        apart = norm(minus(self.site_xpos[site], self.xpos[self.ball])[:2])
        return linear(above(apart, radius) / (self.geom_size[self.floor, X] * math.sqrt(2)), 0.0)

    def reward(self) -> float:
        reach = self.site_size[self.workspace, 0] + self.geom_size[self.ball_geom, 0]
        fetched = self.nearness(self.target, self.site_size[self.target, 0])
        return self.upright(1.0) * (self.nearness(self.workspace, reach) * (0.5 + 0.5 * fetched))
