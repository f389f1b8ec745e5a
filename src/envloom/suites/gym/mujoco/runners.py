"""The tasks that reward moving forward, and HumanoidStandup, whose body is one of theirs."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from envloom.core.simulator import Transition
from envloom.kernels.sums import pairwise_sum
from envloom.suites.gym.mujoco.task import Task, clipped, norm, put, put_clipped, weighted_squares

ROOT, BODY, CENTRE_OF_MASS = range(3)
_ANY = (-np.inf, np.inf)
_NONE = 1 << 30
"""As the first item that is observed of an array."""
_Limits = Iterable[tuple[float, ...]]


class Runner(Task):
    """One class for all, so that it is compiled once.

    `axes`: whether it moves along x or in the plane. `tracked`: the point whose speed is rewarded.
    `limits`: an index into positions and velocities, and the open range in which it is healthy.
    """

    borrowed = (
        *Task.borrowed,
        *("xpos", "xipos", "body_mass", "cinert", "cvel", "qfrc_actuator", "cfrc_ext"),
        *("ten_length", "ten_velocity"),
    )

    def __init__(
        self, env: Any, version: int, axes: int, tracked: int = ROOT, limits: _Limits = ()
    ) -> None:
        super().__init__(env, version)
        given = {name.removeprefix("_"): value for name, value in vars(env).items()}.get
        self.tracked, self.body, self.height = tracked, 0, axes
        self.limits = np.array(list(limits), float).reshape(-1, 3)
        self.limits.flags.writeable = False
        self.terminates = bool(given("terminate_when_unhealthy"))
        self.noise, self.has_normal_noise = float(given("reset_noise_scale", 0.01)), False
        self.forward_weight = float(given("forward_reward_weight", 1))
        self.control_weight, self.costs_controls = float(given("ctrl_cost_weight", 0.1)), False
        self.contact_weight, self.least_cost, self.most_cost = 0.0, *_ANY
        self.least_force, self.most_force = map(float, given("contact_force_range", _ANY))
        self.most_speed, self.forces = np.inf, np.zeros(env.data.cfrc_ext.size)
        self.first_position = axes * bool(given("exclude_current_positions_from_observation", 1))
        self.first_inertia = self.first_motion = self.first_actuator = self.first_force = _NONE

        self.x_position = self.y_position = self.x_velocity = self.y_velocity = 0.0
        self.distance_from_origin = self.z_distance_from_origin = 0.0
        self.reward_forward = self.reward_ctrl = self.reward_contact = 0.0
        self.tendon_length, self.tendon_velocity = (np.zeros(env.model.ntendon) for _ in "lv")
        forward = ("forward_reward", "reward_fwd", "reward_linup", "reward_linvel", "reward_run")
        self.aliases |= dict.fromkeys(forward, "reward_forward")
        self.aliases |= {"reward_quadctrl": "reward_ctrl", "reward_impact": "reward_contact"}
        self.single_keys = ("reward_ctrl",)
        self.report_survival(given("healthy_reward", 0.0) * (1.0 if self.is_v4 else 1))

    def cost_contacts(self, weight: float, bounds: Any = _ANY) -> None:
        self.reads_forces, self.contact_weight = True, float(weight)
        self.least_cost, self.most_cost = map(float, bounds)

    def draw_start(self) -> None:
        self.shake(self.noise, self.noise, self.has_normal_noise)

    def step(self, action: Any) -> Transition:
        x, y = self.position()
        self.act(action)
        new_x, new_y = self.position()
        seconds = self.timestep[0] * self.substeps
        self.x_velocity, self.y_velocity = (new_x - x) / seconds, (new_y - y) / seconds
        if self.is_v4:
            self.place(new_x, new_y)
        self.reward_forward = self.forward_weight * self.x_velocity
        is_healthy = self.is_healthy()
        gains = self.reward_forward + self.survive(is_healthy or (self.is_v4 and self.terminates))
        reward = gains + (self.reward_ctrl + self.reward_contact)
        return reward, self.terminates and not is_healthy, False

    def act(self, action: Any) -> None:
        self.simulate(action)
        self.see()
        if self.costs_controls:  # which a blow-up zeroes
            self.reward_ctrl = -weighted_squares(self.control_weight, self.ctrl)
        else:
            self.reward_ctrl = -weighted_squares(self.control_weight, action)
        cost = weighted_squares(self.contact_weight, self.forces) if self.contact_weight else 0.0
        self.reward_contact = -clipped(cost, self.least_cost, self.most_cost)

    def position(self) -> tuple[float, float]:
        """Those of bodies are a substep old, as in Gymnasium."""
        if self.tracked == ROOT:
            return self.qpos[0], self.qpos[1]
        if self.tracked == BODY:
            return self.xpos[self.body, 0], self.xpos[self.body, 1]
        x = y = 0.0
        for body, mass in enumerate(self.body_mass):
            x, y = x + mass * self.xipos[body, 0], y + mass * self.xipos[body, 1]
        total = pairwise_sum(self.body_mass)
        return x / total, y / total

    def is_healthy(self) -> bool:
        limits, count = self.limits, len(self.qpos)
        for limit in range(len(limits)):
            at = int(limits[limit, 0])
            value = self.qpos[at] if at < count else self.qvel[at - count]
            if not limits[limit, 1] < value < limits[limit, 2]:
                return False
        return True

    def place(self, x: float, y: float) -> None:
        self.x_position, self.y_position, self.distance_from_origin = x, y, norm((x, y))

    def see(self) -> None:
        seen, qpos = self.seen, self.qpos
        if self.reads_forces:
            put_clipped(self.forces, 0, self.cfrc_ext.ravel(), self.least_force, self.most_force)
        at = put(seen, 0, qpos[self.first_position :])
        at = put_clipped(seen, at, self.qvel, -self.most_speed, self.most_speed)
        at = put(seen, at, self.cinert.ravel()[self.first_inertia :])
        at = put(seen, at, self.cvel.ravel()[self.first_motion :])
        at = put(seen, at, self.qfrc_actuator[self.first_actuator :])
        put(seen, at, self.forces[self.first_force :])
        self.place(qpos[0], qpos[1])
        self.z_distance_from_origin = qpos[self.height] - self.init_qpos[self.height]
        put(self.tendon_length, 0, self.ten_length)
        put(self.tendon_velocity, 0, self.ten_velocity)


class _Standup(Runner):
    def step(self, action: Any) -> Transition:
        self.act(action)
        self.reward_forward = self.qpos[2] / self.timestep[0]
        return self.reward_forward + self.reward_ctrl + self.reward_contact + 1, False, False


def swimmer(env: Any, version: int) -> Runner:
    return Runner(env, version, 2)


def half_cheetah(env: Any, version: int) -> Runner:
    task = Runner(env, version, 1)
    task.has_normal_noise = True
    return task


def walker2d(env: Any, version: int, limits: _Limits = ()) -> Runner:
    upright = [(1, *env._healthy_z_range), (2, *env._healthy_angle_range)]
    task = Runner(env, version, 1, ROOT, [*upright, *limits])
    task.most_speed = 10.0
    return task


def hopper(env: Any, version: int) -> Runner:
    state = range(2, env.model.nq + env.model.nv)
    return walker2d(env, version, [(at, *env._healthy_state_range) for at in state])


def ant(env: Any, version: int) -> Runner:
    finite = [(at, *_ANY) for at in range(env.model.nq + env.model.nv)]
    closed = np.nextafter(np.array(env._healthy_z_range, float), _ANY)
    task = Runner(env, version, 2, BODY, [(2, *closed), *finite])
    task.has_normal_noise = True
    task.body = env.model.body("torso" if task.is_v4 else env._main_body).id
    if not task.is_v4:
        task.cost_contacts(env._contact_cost_weight)
        task.first_force = 6 if env._include_cfrc_ext_in_observation else _NONE
    elif env._use_contact_forces:
        task.cost_contacts(env._contact_cost_weight)
        task.first_force, task.single_keys = 0, ()
        task.aliases["reward_ctrl"] = "reward_contact"
    return task


def humanoid(env: Any, version: int) -> Runner:
    task = Runner(env, version, 2, CENTRE_OF_MASS, [(2, *env._healthy_z_range)])
    if not task.is_v4:
        task.cost_contacts(env._contact_cost_weight, env._contact_cost_range)
    return _with_humanoids_senses(task, env)


def humanoidstandup(env: Any, version: int) -> Runner:
    task = _Standup(env, version, 2)
    if task.is_v4:
        task.cost_contacts(0.5e-6, (-np.inf, 10))
    else:
        task.cost_contacts(env._impact_cost_weight, env._impact_cost_range)
    return _with_humanoids_senses(task, env)


def _with_humanoids_senses(task: Runner, env: Any) -> Runner:
    def first(part: str, skipped: int) -> int:
        """Version 5 leaves out what is always zero."""
        if task.is_v4:
            return 0
        return skipped if getattr(env, f"_include_{part}_in_observation") is True else _NONE

    task.reads_forces, task.costs_controls, task.single_keys = True, True, ()
    task.first_inertia, task.first_motion = first("cinert", 10), first("cvel", 6)
    task.first_actuator, task.first_force = first("qfrc_actuator", 6), first("cfrc_ext", 6)
    return task
