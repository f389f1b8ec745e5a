"""A compiled step for one upstream environment, on that environment's own model and data."""

import copy
import inspect
import operator
from typing import Any

import numpy as np

from envloom.core.spaces import split
from envloom.core.wrappers import layers
from envloom.snapshots.stock import is_stock
from envloom.suites._mujoco.dynamics import mujoco
from envloom.suites._mujoco.row import compiled_alone
from envloom.suites.gym.mujoco.task import task_of
from envloom.suites.gym.physics import KeptPhysics

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_SETTINGS = (int, float, str, tuple, mujoco.MjModel, mujoco.MjData)


def compile_step(env: Any, name: str) -> None:
    for layer in layers(env):
        if isinstance(layer, KeptPhysics) and layer.env.render_mode != "human":  # drawn by a step
            layer.compiled = CompiledStep(layer.env, name)


class CompiledStep:
    """Takes over once it has agreed with a step of the environment's, from which it also learns
    the info's keys and types. It stops for good when a setting or a method has been changed.
    """

    def __init__(self, env: Any, name: str) -> None:
        task = task_of(name, env)
        task.reads_forces = True  # the user can see `data.cfrc_ext`
        self._env, self._task, self._shape = env, compiled_alone(task), env.action_space.shape
        self._carried = [(getattr(self._task, name), name) for name in task.carried]
        self._forms: dict[Any, tuple[type, list[tuple[str, str, Any]]]] = {}
        settings = {
            name: value
            for name, value in vars(env).items()
            if isinstance(value, _SETTINGS) and name != "_np_random_seed"
        }
        self._read_settings, self._count = operator.itemgetter(*settings), len(vars(env))
        self._classes = [vars(kind) for kind in type(env).__mro__ if _is_upstream(kind.__module__)]
        self._as_made: object = (
            type(env),
            tuple(settings.values()),
            [dict(one) for one in self._classes],
        )
        self._is_usable = not any(_is_foreign(v) for one in self._classes for v in one.values())

    def __reduce__(self) -> Any:
        return type(None), ()  # a copy of the environment takes its own steps

    def step(self, action: Any) -> Any:
        """None where the environment has to take this step itself."""
        is_usual = type(action) is np.ndarray and action.shape == self._shape
        if not (is_usual and action.dtype in _FLOATS and self._is_unchanged()):
            return None
        attributes = vars(self._env)
        for array, name in self._carried:
            array[:] = attributes[name]
        form = self._forms.get(action.dtype)
        return self._step(action, *form) if form else self._compared(action)

    def _step(self, action: np.ndarray, reward_type: type, keys: Any) -> Any:
        task = self._task
        reward, terminated, truncated = task.step(action)
        info = {key: kind(getattr(task, name)) for key, name, kind in keys}
        return task.observed(), reward_type(reward), terminated, truncated, info

    def _is_unchanged(self) -> bool:
        env, attributes = self._env, vars(self._env)
        if self._is_usable:
            try:
                now = type(env), self._read_settings(attributes), self._classes
                is_same = now == self._as_made
            except (KeyError, ValueError):  # a setting is gone, or has become an array
                is_same = False
            self._is_usable = is_same and (len(attributes) == self._count or is_stock(env))
            self._count = len(attributes)
        return self._is_usable

    def _compared(self, action: np.ndarray) -> Any:
        env, task = self._env, self._task
        before = copy.copy(env.data)
        _, reward, *_, info = theirs = env.step(action)
        keys = [
            (key, task.attribute_of(key), np.array if np.ndim(value) else type(value))
            for key, value in info.items()
        ]
        task.attach(env.model, before)
        try:
            self._is_usable = all(hasattr(task, name) for _, name, _ in keys) and np.array_equal(
                self._flat(self._step(action, type(reward), keys)), self._flat(theirs)
            )
        finally:
            task.attach(env.model, env.data)
        self._forms[action.dtype] = type(reward), keys
        return theirs

    def _flat(self, result: Any) -> np.ndarray:
        parts = split(self._task.observation_space, result[0])
        return np.concatenate([*parts, result[1:4], *result[4].values()], axis=None)


def _is_upstream(module: str) -> bool:
    return module.startswith(("gymnasium.envs.", "gymnasium_robotics.envs."))


def _is_foreign(member: Any) -> bool:
    member = member.fget if isinstance(member, property) else member
    if inspect.isfunction(member):
        return not _is_upstream(member.__globals__["__name__"])
    return callable(member)
