"""Gymnasium's MuJoCo tasks and Fetch, compiled. This file loads no simulator."""

from typing import Any

_MODULES = {
    "Ant": ("ant", "runners:ant"),
    "HalfCheetah": ("half_cheetah", "runners:half_cheetah"),
    "Hopper": ("hopper", "runners:hopper"),
    "Humanoid": ("humanoid", "runners:humanoid"),
    "HumanoidStandup": ("humanoidstandup", "runners:humanoidstandup"),
    "InvertedDoublePendulum": ("inverted_double_pendulum", "pendulums:DoublePendulum"),
    "InvertedPendulum": ("inverted_pendulum", "pendulums:Pendulum"),
    "Pusher": ("pusher", "arms:Pusher"),
    "Reacher": ("reacher", "arms:Reacher"),
    "Swimmer": ("swimmer", "runners:swimmer"),
    "Walker2d": ("walker2d", "runners:walker2d"),
}
_FETCH = {"PickAndPlace": "pick_and_place", "Push": "push", "Reach": "reach", "Slide": "slide"}

MUJOCO_TASKS = {
    f"{name}-v{version}": (f"gymnasium.envs.mujoco.{module}_v{version}:{name}Env", ours)
    for name, (module, ours) in _MODULES.items()
    for version in (4, 5)
    if (name, version) != ("Pusher", 4)  # which needs MuJoCo 2
} | {
    f"Fetch{name}{reward}-v4": (
        f"gymnasium_robotics.envs.fetch.{module}:MujocoFetch{name}Env",
        "fetch:Fetch",
    )
    for name, module in _FETCH.items()
    for reward in ("", "Dense")
}
"""The entry point of each id, and what makes its dynamics in this package."""

_WEIGHTS = {
    *("contact_cost_weight", "ctrl_cost_weight", "forward_reward_weight", "healthy_reward"),
    *("impact_cost_weight", "reward_control_weight", "reward_dist_weight", "reward_near_weight"),
    *("uph_cost_weight", "reset_noise_scale", "frame_skip"),
}
_RANGES = {
    *("contact_cost_range", "contact_force_range", "impact_cost_range"),
    *("healthy_angle_range", "healthy_state_range", "healthy_z_range"),
}
KEYWORDS = {
    *_WEIGHTS,
    *_RANGES,
    *(f"include_{part}_in_observation" for part in ("cfrc_ext", "cinert", "cvel", "qfrc_actuator")),
    *("exclude_current_positions_from_observation", "main_body", "terminate_when_unhealthy"),
    *("use_contact_forces", "reward_type", "disable_env_checker"),
    *("camera_id", "camera_name", "default_camera_config", "height", "width"),
}
"""The constructors' keywords that the dynamics honour."""


def unfit_value(keywords: dict[str, Any]) -> str | None:
    """A NumPy scalar brings its own precision, and an array can be edited unseen."""
    for name, value in keywords.items():
        if name in _WEIGHTS and type(value) not in (int, float):
            return f"the batched one takes {name} only as a Python number"
        if name in _RANGES and not (type(value) is tuple and len(value) == 2):
            return f"the batched one takes {name} only as a pair"
    return None
