"""Gymnasium's v5 tasks, as formulas over a whole batch.

`sims` is the `mujoco.batch.Batch`, and `env` the upstream environment, which holds the weights.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

Formula = Callable[[Any, Any], np.ndarray]


@dataclasses.dataclass(frozen=True)
class GymTask:
    entry_point: str
    observed: Callable[[Any, Any], list[np.ndarray]]
    """The parts of an observation that follow the joint positions."""
    axes: int = 1
    """Whether it moves along x alone, or in the plane."""
    position: Callable[[Any, Any], np.ndarray] | None = None
    """The point whose speed is rewarded, if not the root joint. Takes one `MjData` too."""
    healthy: Formula | None = None
    contact_cost: Callable[[Any, np.ndarray], np.ndarray] | None = None
    info: Callable[[Any, Any], dict[str, np.ndarray]] = lambda env, sims: {}
    normal_velocities: bool = False
    """Whether a start's velocities have normal noise, and not uniform."""
    costs_controls: bool = False
    """Whether it squares MuJoCo's controls, which a blow-up zeroes, and not the action as given."""


def _within(values: np.ndarray, bounds: Any) -> np.ndarray:
    return (bounds[0] < values) & (values < bounds[1])  # type: ignore[no-any-return]


def _upright(env: Any, sims: Any) -> Any:
    height, angle = sims.qpos[:, 1], sims.qpos[:, 2]
    return _within(height, env._healthy_z_range) & _within(angle, env._healthy_angle_range)


def _hopper_healthy(env: Any, sims: Any) -> Any:
    state = np.concatenate([sims.qpos[:, 2:], sims.qvel], 1)
    return _upright(env, sims) & _within(state, env._healthy_state_range).all(1)


def _height_info(env: Any, sims: Any) -> dict[str, np.ndarray]:
    return {"z_distance_from_origin": sims.qpos[:, 1] - env.init_qpos[1]}


def _ant_healthy(env: Any, sims: Any) -> Any:
    low, high = env._healthy_z_range
    finite = np.isfinite(sims.qpos).all(1) & np.isfinite(sims.qvel).all(1)
    return finite & (low <= sims.qpos[:, 2]) & (sims.qpos[:, 2] <= high)


def _ant_observed(env: Any, sims: Any) -> list[np.ndarray]:
    forces = sims.contact_forces[:, 1:].clip(*env._contact_force_range)
    return [sims.qvel, forces] if env._include_cfrc_ext_in_observation else [sims.qvel]


def _ant_contact_cost(env: Any, forces: np.ndarray) -> Any:
    return env._contact_cost_weight * np.square(forces.clip(*env._contact_force_range)).sum((1, 2))


def _humanoid_observed(env: Any, sims: Any) -> list[np.ndarray]:
    optional = (
        (env._include_cinert_in_observation, sims.cinert[:, 1:]),
        (env._include_cvel_in_observation, sims.cvel[:, 1:]),
        (env._include_qfrc_actuator_in_observation, sims.qfrc_actuator[:, 6:]),
        (env._include_cfrc_ext_in_observation, sims.contact_forces[:, 1:]),
    )
    return [sims.qvel, *(part for included, part in optional if included is True)]


def _humanoid_contact_cost(env: Any, forces: np.ndarray) -> Any:
    return (env._contact_cost_weight * np.square(forces).sum((1, 2))).clip(*env._contact_cost_range)


def _centre_of_mass(env: Any, sims: Any) -> Any:
    masses = env.model.body_mass
    return np.einsum("b,...bj->...j", masses, sims.xipos)[..., :2] / masses.sum()


GYM_TASKS = {
    "HalfCheetah-v5": GymTask(
        "half_cheetah_v5:HalfCheetahEnv", lambda env, sims: [sims.qvel], normal_velocities=True
    ),
    "Swimmer-v5": GymTask("swimmer_v5:SwimmerEnv", lambda env, sims: [sims.qvel], axes=2),
    "Hopper-v5": GymTask(
        "hopper_v5:HopperEnv",
        lambda env, sims: [sims.qvel.clip(-10, 10)],
        healthy=_hopper_healthy,
        info=_height_info,
    ),
    "Walker2d-v5": GymTask(
        "walker2d_v5:Walker2dEnv",
        lambda env, sims: [sims.qvel.clip(-10, 10)],
        healthy=_upright,
        info=_height_info,
    ),
    "Ant-v5": GymTask(
        "ant_v5:AntEnv",
        _ant_observed,
        axes=2,
        position=lambda env, sims: sims.xpos[..., env.model.body(env._main_body).id, :2],
        healthy=_ant_healthy,
        contact_cost=_ant_contact_cost,
        normal_velocities=True,
    ),
    "Humanoid-v5": GymTask(
        "humanoid_v5:HumanoidEnv",
        _humanoid_observed,
        axes=2,
        position=_centre_of_mass,
        healthy=lambda env, sims: _within(sims.qpos[:, 2], env._healthy_z_range),
        contact_cost=_humanoid_contact_cost,
        info=lambda env, sims: {
            "tendon_length": sims.ten_length,
            "tendon_velocity": sims.ten_velocity,
        },
        costs_controls=True,
    ),
}

KEYWORDS = {
    "contact_cost_range",
    "contact_cost_weight",
    "contact_force_range",
    "ctrl_cost_weight",
    "disable_env_checker",
    "exclude_current_positions_from_observation",
    "forward_reward_weight",
    "healthy_angle_range",
    "healthy_reward",
    "healthy_state_range",
    "healthy_z_range",
    "include_cfrc_ext_in_observation",
    "include_cinert_in_observation",
    "include_cvel_in_observation",
    "include_qfrc_actuator_in_observation",
    "main_body",
    "reset_noise_scale",
    "terminate_when_unhealthy",
}
"""The constructors' keywords that the formulas honour."""
