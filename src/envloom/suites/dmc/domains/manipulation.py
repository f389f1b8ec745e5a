"""The planar arm, with a ball, a peg or boxes."""

import math
from types import ModuleType
from typing import Any

import numpy as np

from envloom.kernels.numpy_loops import cos, log1p, sin
from envloom.suites.dmc.domains.tolerances import above, below, gaussian
from envloom.suites.dmc.domains.vectors import X, Z, distance, pick, put
from envloom.suites.dmc.dynamics import ControlDynamics

_ARM = ("arm_root", "arm_shoulder", "arm_elbow", "arm_wrist")
_HAND = ("finger", "fingertip", "thumb", "thumbtip")
_W, _QY = 0, 2


class _Arm(ControlDynamics):
    varied = ("body_pos", "body_quat")

    def look_up_arm(self, objects: list[str], joints: list[str], target: str) -> None:
        # Each joint has one degree of freedom, so its id is also its place in `qpos` and `qvel`.
        self.arm = self.table(self.ids("joint", *_ARM, *_HAND))
        self.posed = self.table(self.ids("body", "hand", *objects))
        self.object_joints = self.table(self.ids("joint", *joints))
        self.target = self.model.body(target).id

    def read_goals(self, task: Any, domain: ModuleType) -> None:
        self.close = float(domain._CLOSE)

    def put_pose(self, out: np.ndarray, body: int) -> np.ndarray:
        position, turn = self.xpos[body], self.xquat[body]
        return put(out, (position[X], position[Z], turn[_W], turn[_QY]))

    def put_all_but_the_target(self, out: np.ndarray) -> np.ndarray:
        for joint in self.arm:
            out = put(out, (sin(self.qpos[joint]), cos(self.qpos[joint])))
        out = pick(out, self.qvel, self.arm)
        for at, touch in enumerate(self.sensordata):
            out[at] = log1p(touch)
        out = out[len(self.sensordata) :]
        for body in self.posed:
            out = self.put_pose(out, body)
        return pick(out, self.qvel, self.object_joints)

    def apart(self, first: int, second: int) -> float:
        return distance(self.site_xpos[first], self.site_xpos[second])


class Manipulator(_Arm):
    def look_up(self, task: Any) -> None:
        self.look_up_arm([task._object], task._object_joints, task._target)
        of_peg = ("peg_tip", "target_peg_tip", "peg_grasp", "grasp", "peg_pinch", "pinch")
        self.has_peg = bool(task._use_peg)
        sites = self.ids("site", task._object, task._target, *of_peg * self.has_peg)
        self.pairs = self.table(sites).reshape(-1, 2)

    def observe(self, out: np.ndarray) -> None:
        self.put_pose(self.put_all_but_the_target(out), self.target)

    def closeness(self, sites: np.ndarray) -> float:
        return gaussian(above(self.apart(sites[0], sites[1]), self.close) / (self.close * 2))

    def reward(self) -> float:
        if not self.has_peg:
            return self.closeness(self.pairs[0])
        bringing = (self.closeness(self.pairs[0]) + self.closeness(self.pairs[1])) / 2
        grasping = (self.closeness(self.pairs[2]) + self.closeness(self.pairs[3])) / 2
        return max(bringing, grasping / 3)


class Stacker(_Arm):
    def look_up(self, task: Any) -> None:
        self.look_up_arm(task._box_names, task._box_joint_names, "target")
        self.boxes = self.table(self.ids("site", *task._box_names))
        self.target_site, self.grasp = self.ids("site", "target", "grasp")
        self.target_geom = self.model.geom("target").id

    def observe(self, out: np.ndarray) -> None:
        target = self.xpos[self.target]
        put(self.put_all_but_the_target(out), (target[X], target[Z]))

    def reward(self) -> float:
        nearest = math.inf
        for box in self.boxes:
            nearest = min(nearest, self.apart(box, self.target_site))
        is_placed = gaussian(nearest / (2 * self.geom_size[self.target_geom, 0]))
        return is_placed * gaussian(
            below(self.apart(self.grasp, self.target_site), 0.1) / self.close
        )
