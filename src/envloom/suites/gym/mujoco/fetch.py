"""Gymnasium-Robotics' four Fetch tasks."""

import ctypes
import math
from typing import Any

import numpy as np

from envloom.core.simulator import Transition
from envloom.kernels.numpy_loops import arctan2, times_vector
from envloom.suites._mujoco.dynamics import FORWARD, STEP
from envloom.suites._mujoco.guard import address_of
from envloom.suites.gym.mujoco.task import Task, clipped, norm, put

_GIMBAL_LOCK = 4 * float(np.finfo(float).eps)
_Jacobians = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4, ctypes.c_int32)


class Fetch(Task):
    """`seen` holds the achieved goal, the desired goal and the observation."""

    borrowed = (
        *Task.borrowed,
        *("xpos", "xquat", "site_xpos", "site_xmat", "mocap_pos", "mocap_quat"),
    )
    carried, unset_size = ("goal", "initial_qpos", "initial_qvel", "initial_gripper_xpos"), 3
    outcome_keys = ("is_success",)

    def __init__(self, env: Any, version: int) -> None:
        super().__init__(env, version)
        model = env.model
        self.has_object, self.blocks_gripper = bool(env.has_object), bool(env.block_gripper)
        self.may_float, self.is_sparse = bool(env.target_in_the_air), env.reward_type == "sparse"
        self.initial_time, self.threshold = float(env.initial_time), float(env.distance_threshold)
        self.object_range, self.target_range = float(env.obj_range), float(env.target_range)
        self.target_offset = np.zeros(3) + env.target_offset
        self.height_offset = float(env.height_offset) if self.has_object else 0.0
        self.grip, self.wrist = model.site("robot0:grip").id, model.body("robot0:gripper_link").id
        self.object = model.site("object0").id if self.has_object else self.grip
        self.object_joint = int(model.joint("object0:joint").qposadr[0]) if self.has_object else 0
        self.fingers = int(model.joint("robot0:r_gripper_finger_joint").qposadr[0])
        """Where the two are, in positions and in velocities."""
        self.actuated = model.jnt_qposadr[model.actuator_trnid[:, 0]]
        self.find_jacobians = _Jacobians(address_of("mj_jacSite"))
        self.jacobians, self.velocities = np.zeros((2, 3 * model.nv)), np.zeros((2, 6))
        self.is_success = np.float32(0)

    def draw_start(self) -> None:
        self.time[0], centre, goal = self.initial_time, self.initial_gripper_xpos, self.goal
        put(self.qpos, 0, self.initial_qpos)
        put(self.qvel, 0, self.initial_qvel)
        while self.has_object:
            place = self.qpos[self.object_joint : self.object_joint + 2]
            self.scatter(place, centre, self.object_range)
            if norm((place[0] - centre[0], place[1] - centre[1])) >= 0.1:
                break
        self.scatter(goal, centre, self.target_range)
        if self.has_object:
            goal[0], goal[1] = goal[0] + self.target_offset[0], goal[1] + self.target_offset[1]
            goal[2] = self.height_offset
            if self.may_float and self.rng.random() < 0.5:
                goal[2] += self.uniform(0.0, 0.45)

    def step(self, action: Any) -> Transition:
        precision, self.needs_clearing = action.dtype.type, True  # for the mocap body
        grip = 0.0 if self.blocks_gripper else clipped(action[3], -1.0, 1.0)
        for at, joint in enumerate(self.actuated):
            self.ctrl[at] = self.qpos[joint] + grip
        for axis in range(3):
            move = precision(clipped(action[axis], -1.0, 1.0)) * precision(0.05)
            self.mocap_pos[0, axis] = self.xpos[self.wrist, axis] + move
        for at, turn in enumerate((1.0, 0.0, 1.0, 0.0)):
            self.mocap_quat[0, at] = self.xquat[self.wrist, at] + turn
        self.call(STEP, self.substeps)
        if self.blocks_gripper:
            self.qpos[self.fingers : self.fingers + 2] = 0
            self.call(FORWARD, 1)
        self.see()
        seen, goal = self.seen, self.goal
        x, y, z = seen[0] - goal[0], seen[1] - goal[1], seen[2] - goal[2]
        distance = math.sqrt(x * x + y * y + z * z)
        self.is_success = np.float32(distance < self.threshold)
        return -(1.0 * (distance > self.threshold) if self.is_sparse else distance), False, False

    def see(self) -> None:
        seen, seconds = self.seen, self.substeps * self.timestep[0]
        grip, thing = self.site_xpos[self.grip], self.site_xpos[self.object]
        grip_motion = self.motion(self.grip, self.velocities[0], seconds)
        at = put(seen, put(seen, put(seen, 0, thing), self.goal), grip)
        if self.has_object:
            at = put(seen, at, thing)
            for axis in range(3):
                seen[at + axis] = thing[axis] - grip[axis]
            at += 3
        at = put(seen, at, self.qpos[self.fingers : self.fingers + 2])
        if self.has_object:
            seen[at], seen[at + 1], seen[at + 2] = _euler_angles(self.site_xmat[self.object])
            motion = self.motion(self.object, self.velocities[1], seconds)
            for axis in range(3):
                motion[axis] -= grip_motion[axis]
            at = put(seen, at + 3, motion)
        at = put(seen, at, grip_motion[:3])
        for finger in range(2):
            seen[at + finger] = self.qvel[self.fingers + finger] * seconds

    def motion(self, site: int, out: Any, seconds: float) -> Any:
        """How far a site moves and turns in that time."""
        moves, turns = self.jacobians[0], self.jacobians[1]
        model, data = self.model_address, self.data_address
        self.find_jacobians(model, data, moves.ctypes.data, turns.ctypes.data, site)
        for at, speed in enumerate(times_vector(moves, self.qvel) + times_vector(turns, self.qvel)):
            out[at] = speed * seconds
        return out

    def observe(self, out: Any) -> None:
        put(out[0], 0, self.seen[:3])
        put(out[1], 0, self.seen[3:6])
        put(out[2], 0, self.seen[6:])

    def observed(self) -> Any:
        achieved, desired, rest = self.seen[:3].copy(), self.seen[3:6].copy(), self.seen[6:].copy()
        return {"observation": rest, "achieved_goal": achieved, "desired_goal": desired}


def _euler_angles(matrix: Any) -> tuple[float, float, float]:
    """Of a rotation matrix that is given row by row."""
    level = math.sqrt(matrix[8] * matrix[8] + matrix[5] * matrix[5])
    pitch = -arctan2(-matrix[2], level)
    if level > _GIMBAL_LOCK:
        return -arctan2(matrix[5], matrix[8]), pitch, -arctan2(matrix[1], matrix[0])
    return 0.0, pitch, -arctan2(-matrix[3], matrix[4])
