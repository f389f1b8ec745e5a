"""Bodies that are to get something to a target."""

from types import ModuleType
from typing import Any

import numpy as np

from envloom.kernels.numpy_loops import log1p, times_matrix
from envloom.suites.dmc.domains.tolerances import above, gaussian, long_tail, small_control, sparse
from envloom.suites.dmc.domains.vectors import ZZ, Vector, X, Y, Z, distance, minus, norm, pick, put
from envloom.suites.dmc.dynamics import ControlDynamics


class BallInCup(ControlDynamics):
    def look_up(self, task: Any) -> None:
        self.target, self.ball = self.model.site("target").id, self.model.body("ball").id
        self.ball_geom = self.model.geom("ball").id

    def reward(self) -> float:
        x, _, z = minus(self.site_xpos[self.target], self.xpos[self.ball])
        size, radius = self.site_size[self.target], self.geom_size[self.ball_geom, 0]
        return sparse(abs(x) < size[X] - radius and abs(z) < size[Z] - radius)


class Finger(ControlDynamics):
    def look_up(self, task: Any) -> None:
        self.turns = hasattr(task, "_target_radius")
        self.varied = ("site_pos",) if self.turns else ()
        self.target_site = self.model.site("target").id
        self.angles = self.readings("proximal", "distal")
        self.speeds = self.readings("proximal_velocity", "distal_velocity", "hinge_velocity")
        self.touches = self.readings("touchtop", "touchbottom")
        self.tip, self.target, self.spinner = (
            self.readings(name)[0] for name in ("tip", "target", "spinner")
        )

    def read_goals(self, task: Any, domain: ModuleType) -> None:
        self.speed = float(domain._SPIN_VELOCITY)

    def from_spinner(self, sensor: int) -> Vector:
        x, _, z = minus(self.sensordata[sensor:], self.sensordata[self.spinner :])
        return x, z

    def miss(self) -> float:
        target, tip = self.from_spinner(self.target), self.from_spinner(self.tip)
        radius: float = self.site_size[self.target_site, 0]
        return norm((target[0] - tip[0], target[1] - tip[1])) - radius

    def observe(self, out: np.ndarray) -> None:
        sensors = self.sensordata
        out = put(pick(out, sensors, self.angles), self.from_spinner(self.tip))
        out = pick(out, sensors, self.speeds)
        out = put(out, (log1p(sensors[self.touches[0]]), log1p(sensors[self.touches[1]])))
        if self.turns:
            put(out, self.from_spinner(self.target))[0] = self.miss()

    def reward(self) -> float:
        if self.turns:
            return sparse(self.miss() <= 0)
        return sparse(self.sensordata[self.speeds[2]] <= -self.speed)


class Fish(ControlDynamics):
    def look_up(self, task: Any) -> None:
        self.swims = type(task).__name__ == "Swim"
        self.varied = ("geom_pos",) if self.swims else ()
        self.torso = self.model.body("torso").id
        self.mouth, self.target = self.ids("geom", "mouth", "target")

    def to_target(self) -> Any:
        offset = minus(self.geom_xpos[self.target], self.geom_xpos[self.mouth])
        return times_matrix(offset, self.geom_xmat[self.mouth])

    def observe(self, out: np.ndarray) -> None:
        out = put(put(out, self.qpos[7:]), self.xmat[self.torso][ZZ:])
        put(put(out, self.to_target()) if self.swims else out, self.qvel)

    def reward(self) -> float:
        upright: float = self.xmat[self.torso, ZZ]
        if not self.swims:
            return gaussian(abs(1 - upright))
        radii = self.geom_size[self.mouth, 0] + self.geom_size[self.target, 0]
        near = gaussian(above(norm(self.to_target()), radii) / (2 * radii))
        return (7 * near + 0.5 * (upright + 1)) / 8


class PointMass(ControlDynamics):
    def look_up(self, task: Any) -> None:
        self.varied = ("wrap_prm",) if task._randomize_gains else ()
        self.target, self.mass = self.ids("geom", "target", "pointmass")

    def reward(self) -> float:
        radius = self.geom_size[self.target, 0]
        miss = above(distance(self.geom_xpos[self.target], self.geom_xpos[self.mass]), radius)
        return gaussian(miss / radius) * small_control(self.ctrl, self.scratch)


class Reacher(ControlDynamics):
    varied = ("geom_pos",)

    def look_up(self, task: Any) -> None:
        self.target, self.finger = self.ids("geom", "target", "finger")

    def to_target(self) -> Vector:
        return minus(self.geom_xpos[self.target], self.geom_xpos[self.finger])[:2]

    def observe(self, out: np.ndarray) -> None:
        put(put(put(out, self.qpos), self.to_target()), self.qvel)

    def reward(self) -> float:
        radii = self.geom_size[self.target, 0] + self.geom_size[self.finger, 0]
        return sparse(norm(self.to_target()) <= radii)


class Swimmer(ControlDynamics):
    varied = ("geom_pos", "light_pos")

    def look_up(self, task: Any) -> None:
        self.head = self.model.body("head").id
        self.target, self.nose = self.ids("geom", "target", "nose")
        # After four vectors, each body has a velocimeter and a gyro.
        of_bodies = np.arange(12, self.model.nsensordata).reshape(-1, 6)
        self.planar_velocities = self.table(of_bodies[:, [X, Y, 3 + Z]])

    def to_target(self) -> Any:
        offset = minus(self.geom_xpos[self.target], self.geom_xpos[self.nose])
        return times_matrix(offset, self.xmat[self.head])[:2]

    def observe(self, out: np.ndarray) -> None:
        out = put(put(out, self.qpos[3:]), self.to_target())
        pick(out, self.sensordata, self.planar_velocities)

    def reward(self) -> float:
        radius = self.geom_size[self.target, 0]
        return long_tail(above(norm(self.to_target()), radius) / (5 * radius))
