"""Reacher and Pusher."""

from typing import Any

from envloom.core.simulator import Transition
from envloom.kernels.numpy_loops import cos, sin
from envloom.suites.gym.mujoco.task import Task, norm, put, weighted_squares


class Arm(Task):
    borrowed = (*Task.borrowed, "xpos")
    single_keys = ("reward_ctrl",)

    def __init__(self, env: Any, version: int) -> None:
        super().__init__(env, version)
        self.distance_weight = 1.0 if self.is_v4 else float(env._reward_dist_weight)
        self.control_weight = 1.0 if self.is_v4 else float(env._reward_control_weight)
        self.reward_dist = self.reward_ctrl = 0.0

    def distance(self, body: int, other: int) -> float:
        here, there = self.xpos[body], self.xpos[other]
        return norm((here[0] - there[0], here[1] - there[1], here[2] - there[2]))

    def start_velocities(self, resting: int) -> None:
        self.scatter(self.qvel, self.init_qvel, 0.005)
        self.qvel[-resting:] = 0


class Reacher(Arm):
    carried = (*Task.carried, "goal")

    def __init__(self, env: Any, version: int) -> None:
        super().__init__(env, version)
        self.tip, self.target = (env.model.body(name).id for name in ("fingertip", "target"))

    def draw_start(self) -> None:
        self.scatter(self.qpos, self.init_qpos, 0.1)
        goal = self.goal
        while True:
            goal[0], goal[1] = self.uniform(-0.2, 0.2), self.uniform(-0.2, 0.2)
            if norm(goal) < 0.2:
                break
        put(self.qpos, len(self.qpos) - 2, goal)
        self.start_velocities(2)

    def step(self, action: Any) -> Transition:
        before = self.distance(self.tip, self.target)
        self.simulate(action)
        self.see()
        distance = before if self.is_v4 else self.distance(self.tip, self.target)
        self.reward_dist = -distance * self.distance_weight
        self.reward_ctrl = -weighted_squares(self.control_weight, action)
        return self.reward_dist + self.reward_ctrl, False, False

    def see(self) -> None:
        seen, qpos = self.seen, self.qpos
        seen[0], seen[1], seen[2], seen[3] = cos(qpos[0]), cos(qpos[1]), sin(qpos[0]), sin(qpos[1])
        at = put(seen, put(seen, 4, qpos[2:]), self.qvel[:2])
        for axis in range(len(seen) - at):
            seen[at + axis] = self.xpos[self.tip, axis] - self.xpos[self.target, axis]


class Pusher(Arm):
    carried = (*Task.carried, "cylinder_pos")

    def __init__(self, env: Any, version: int) -> None:
        super().__init__(env, version)
        bodies = (env.model.body(name).id for name in ("tips_arm", "object", "goal"))
        self.tip, self.cylinder, self.target = bodies
        self.near_weight, self.reward_near = float(env._reward_near_weight), 0.0

    def draw_start(self) -> None:
        place, start = self.cylinder_pos, self.init_qpos
        while True:
            place[0], place[1] = self.uniform(-0.3, 0.0), self.uniform(-0.2, 0.2)
            if norm(place) > 0.17:
                break
        start[put(start, len(start) - 4, place) :] = 0
        put(self.qpos, 0, start)
        self.start_velocities(4)

    def step(self, action: Any) -> Transition:
        self.simulate(action)
        self.see()
        self.reward_near = -self.distance(self.cylinder, self.tip) * self.near_weight
        self.reward_dist = -self.distance(self.cylinder, self.target) * self.distance_weight
        self.reward_ctrl = -weighted_squares(self.control_weight, action)
        return self.reward_dist + self.reward_ctrl + self.reward_near, False, False

    def see(self) -> None:
        at = put(self.seen, put(self.seen, 0, self.qpos[:7]), self.qvel[:7])
        for body in (self.tip, self.cylinder, self.target):
            at = put(self.seen, at, self.xpos[body])
