"""Peers for `dmc/*`."""

import contextlib
import functools
from typing import Any

import gymnasium
import numpy as np

from envloom.config.plan import Plan
from envloom.makers.vector import make_vec
from envloom.suites.dmc.upstream import load_task
from envloom.tools.bench.gym import SYNC, envpool_peer, started
from envloom.tools.bench.race import Contender


def peers(plan: Plan, num_envs: int, closing: contextlib.ExitStack) -> dict[str, Contender]:
    contenders = {}
    if plan.batched_path:
        plain = make_vec(plan, num_envs, tuned=False)
        contenders["envloom, tuned=False"] = started(plain, closing)
    if not plan.stages and not plan.settings.values()["pixels"]:
        contenders |= batched_peers(plan, num_envs, closing)
        contenders[SYNC] = one_by_one(plan, num_envs, closing)
    return contenders


def envpool_name(task: str) -> str:
    words = task.replace("-", "_").split("_")
    return "".join(word[0].upper() + word[1:] for word in words) + "-v1"


def batched_peers(plan: Plan, num_envs: int, closing: contextlib.ExitStack) -> dict[str, Contender]:
    return envpool_peer(envpool_name(plan.task), num_envs, closing)


def one_by_one(plan: Plan, num_envs: int, closing: contextlib.ExitStack) -> Contender:
    factories = [functools.partial(_AsGymnasium, plan.task)] * num_envs
    return started(gymnasium.vector.SyncVectorEnv(factories), closing)


class _AsGymnasium(gymnasium.Env[Any, Any]):
    """The least that a user would write around dm_control."""

    def __init__(self, task: str) -> None:
        self._env = load_task(task)
        bounds = self._env.action_spec()
        low, high = (edge.astype(np.float32) for edge in (bounds.minimum, bounds.maximum))
        self.action_space = gymnasium.spaces.Box(low, high)
        shape = self.reset()[0].shape
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, shape, np.float64)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return _flat(self._env.reset()), {}

    def step(self, action: Any) -> Any:
        step = self._env.step(action)
        return _flat(step), step.reward, False, step.last(), {}


def _flat(step: Any) -> np.ndarray:
    return np.concatenate(list(step.observation.values()), axis=None)
