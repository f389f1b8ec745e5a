"""Quicker forms of three of Fetch's helpers, which look up names and joints at every step."""

import types
from importlib import metadata
from typing import Any

import numpy as np

_COMPARED_VERSIONS = ("1.4.2",)
"""Those in which every task gave the same bits. Any other keeps its own helpers."""


def take_shortcuts(fetch: Any) -> None:
    if metadata.version("gymnasium-robotics") not in _COMPARED_VERSIONS:
        return
    model = fetch.model
    joints = [name for name in fetch._model_names.joint_names if name.startswith("robot")]
    positions = np.concatenate([model.joint(name).qposadr for name in joints])
    velocities = np.concatenate([model.joint(name).dofadr for name in joints])
    fingers = model.jnt_qposadr[model.actuator_trnid[:, 0]]
    gripper = model.body("robot0:gripper_link").id

    def robot_get_obs(model: Any, data: Any, names: Any) -> tuple[np.ndarray, np.ndarray]:
        return data.qpos[positions], data.qvel[velocities]

    def ctrl_set_action(model: Any, data: Any, action: np.ndarray) -> None:
        if len(fingers):
            data.ctrl[:] = data.qpos[fingers] + action[7:]

    def mocap_set_action(model: Any, data: Any, action: np.ndarray) -> None:
        data.mocap_pos[0] = data.xpos[gripper] + action[:3]
        data.mocap_quat[0] = data.xquat[gripper] + action[3:7]

    ours = {each.__name__: each for each in (robot_get_obs, ctrl_set_action, mocap_set_action)}
    fetch._utils = types.SimpleNamespace(**vars(fetch._utils) | ours)
