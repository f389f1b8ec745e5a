"""The dog, on the flat and with a ball."""

import ctypes
from types import ModuleType
from typing import Any

import numpy as np

from envloom.kernels.numpy_loops import times_matrix
from envloom.suites._mujoco.dynamics import mujoco
from envloom.suites._mujoco.guard import address_of
from envloom.suites.dmc.domains.tolerances import above, below, gaussian, linear, reciprocal
from envloom.suites.dmc.domains.vectors import ZX, ZZ, X, Y, Z, distance, minus, pick, put
from envloom.suites.dmc.dynamics import ControlDynamics

_SITE, _GEOM = int(mujoco.mjtObj.mjOBJ_SITE), int(mujoco.mjtObj.mjOBJ_GEOM)
_ObjectVelocity = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 6)


class Dog(ControlDynamics):
    def look_up(self, task: Any) -> None:
        self.skull, self.torso, self.pelvis = self.ids("body", "skull", "torso", "pelvis")
        self.angles, self.speeds = self.hinges()
        self.velocity = self.readings("torso_linvel")
        inertial = ("accelerometer", "velocimeter", "gyro")
        self.inertia_and_forces = self.readings(*inertial, "foot_L", "foot_R", "hand_L", "hand_R")
        self.touches = self.readings("palm_L", "palm_R", "sole_L", "sole_R")

    def read_goals(self, task: Any, domain: ModuleType) -> None:
        self.torso_height, self.pelvis_height = map(float, vars(task).get("_stand_height", (0, 0)))
        self.weight = float(vars(task).get("_body_weight", 0))  # a reset measures these three
        self.least_cosine = float(domain._MIN_UPRIGHT_COSINE)
        self.moves, self.speed = (
            hasattr(task, "_move_speed"),
            float(getattr(task, "_move_speed", 0)),
        )

    def own_velocity(self) -> Any:
        velocity = self.sensordata[self.velocity[0] :]
        return times_matrix((velocity[X], velocity[Y], velocity[Z]), self.xmat[self.torso])

    def put_body(self, out: np.ndarray) -> np.ndarray:
        out = pick(pick(out, self.qpos, self.angles), self.qvel, self.speeds)
        out = put(out, (self.xpos[self.torso, Z], self.xpos[self.pelvis, Z]))
        for body in (self.skull, self.torso, self.pelvis):
            out = put(out, self.xmat[body][ZX:])
        out = pick(put(out, self.own_velocity()), self.sensordata, self.inertia_and_forces)
        return put(pick(out, self.sensordata, self.touches), self.act)

    def standing(self) -> float:
        product, least, load = 1.0, self.least_cosine, 0.0
        for body, height in ((self.torso, self.torso_height), (self.pelvis, self.pelvis_height)):
            product *= gaussian(below(self.xpos[body, Z], height) / height)
        for body in (self.skull, self.torso, self.pelvis):
            product *= linear(below(self.xmat[body, ZZ], least) / (least + 1), 0.0)
        for touch in self.touches:
            load += self.sensordata[touch]
        return product * linear(below(load, self.weight) / self.weight, 0.9)

    def observe(self, out: np.ndarray) -> None:
        self.put_body(out)

    def reward(self) -> float:
        if not self.moves:
            return self.standing()
        forward = self.own_velocity()[X]
        miss = (below(forward, self.speed) + above(forward, 2 * self.speed)) / max(1.0, self.speed)
        return self.standing() * ((4 * linear(miss, 0.0) + 1) / 5)


class FetchingDog(Dog):
    def look_up(self, task: Any) -> None:
        super().look_up(task)
        self.head, self.upper, self.lower = self.ids("site", "head", "upper_bite", "lower_bite")
        self.ball, self.target, self.floor = self.ids("geom", "ball", "target", "floor")
        self.object_velocity = _ObjectVelocity(address_of("mj_objectVelocity"))
        self.head_motion, self.ball_motion = np.zeros(6), np.zeros(6)

    def velocity_of(self, kind: int, number: int, motion: np.ndarray) -> np.ndarray:
        model, data = self.model_address, self.data_address
        self.object_velocity(model, data, kind, number, motion.ctypes.data, 0)
        return motion[3:]

    def observe(self, out: np.ndarray) -> None:
        head, frame = self.site_xpos[self.head], self.site_xmat[self.head]
        of_ball = self.velocity_of(_GEOM, self.ball, self.ball_motion)
        of_head = self.velocity_of(_SITE, self.head, self.head_motion)
        out = put(self.put_body(out), times_matrix(minus(self.geom_xpos[self.ball], head), frame))
        out = put(out, times_matrix(minus(of_ball, of_head), frame))
        put(out, times_matrix(minus(self.geom_xpos[self.target], head), frame))

    def reward(self) -> float:
        ball, radius = self.geom_xpos[self.ball], self.geom_size[self.target, 0]
        to_target = distance(ball, self.geom_xpos[self.target])
        fetched = (reciprocal(above(to_target, radius) / self.geom_size[self.floor, X]) + 1) / 2
        if to_target < 2 * radius:
            return self.standing() * fetched
        upper, lower = self.site_xpos[self.upper], self.site_xpos[self.lower]
        to_mouth = 0.5 * (distance(ball, upper) + distance(ball, lower))
        reached = (6 * reciprocal(above(to_mouth, self.site_size[self.upper, 0]) / 2) + 1) / 7
        return self.standing() * reached * fetched
