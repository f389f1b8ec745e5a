"""A vector environment as functions that JAX can trace."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from jax.experimental import io_callback

from envloom.core.actions import action_parts
from envloom.core.infos import reported_key
from envloom.core.spaces import is_shareable, join, leaves
from envloom.core.team import reward_shape_of
from envloom.errors import ActionError, ConfigError, UnsupportedError
from envloom.training.rows import autoreset_mode_of, columns_of_rows, views_of
from envloom.vector.infos import outcome_columns

Info = dict[str, Any]
_OUTCOME = {"score": np.float64, "steps": np.int64, "frames": np.int64}


class JaxEnv(NamedTuple):
    handle: Any
    reset: Callable[[Any], tuple[Any, tuple[Any, Info]]]
    step: Callable[[Any, Any], tuple[Any, tuple[Any, Any, Any, Any, Info]]]


def jax_env(envs: VectorEnv[Any, Any, Any]) -> JaxEnv:
    bridge = _Bridge(envs)
    return JaxEnv(jax.numpy.zeros((), np.int32), jax.jit(bridge.reset), jax.jit(bridge.step))


class _Bridge:
    """The state stays in the vector. Ordered callbacks are never dropped, repeated or swapped."""

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        mode = autoreset_mode_of(envs)
        if mode is AutoresetMode.DISABLED:
            raise ConfigError(
                "to_jax got autoreset_mode='Disabled', but its reset is of all environments. "
                "Use 'NextStep' or 'SameStep'."
            )
        for space in (envs.single_observation_space, envs.single_action_space):
            if not is_shareable(space):
                raise UnsupportedError(f"JAX holds only arrays of a fixed size, not {space}.")
        self._envs, self._space, size = envs, envs.single_observation_space, envs.num_envs
        self._has_finals = mode is AutoresetMode.SAME_STEP
        self._observations = [
            _zeros((size, *leaf.shape), leaf.dtype)  # type: ignore[misc]
            for leaf in leaves(self._space)
        ]
        self._rewards = _zeros((size, *reward_shape_of(envs)), np.float64)
        self._flags = np.zeros(size, bool)
        self._no_info: Info = {
            "raw_reward": _zeros((size,), np.float64),
            "outcome": {key: _zeros((size,), dtype) for key, dtype in _OUTCOME.items()},
            "_outcome": self._flags,
        }
        if reward_shape_of(envs):
            self._no_info["outcome"]["agent_scores"] = self._rewards
        if self._has_finals:
            self._no_info |= {"final_obs": self._observations, "_final_obs": self._flags}

    def reset(self, handle: Any) -> tuple[Any, tuple[Any, Info]]:
        like = (self._observations, self._no_info)
        observations, info = io_callback(self._reset, _shapes(like), ordered=True)
        return handle, (join(self._space, iter(observations)), self._joined(info))

    def step(self, handle: Any, actions: Any) -> tuple[Any, tuple[Any, Any, Any, Any, Info]]:
        parts = self._parts(actions)
        like = (self._observations, self._rewards, self._flags, self._flags, self._no_info)
        observations, rewards, terminated, truncated, info = io_callback(
            self._step, _shapes(like), *parts, ordered=True
        )
        observations = join(self._space, iter(observations))
        return handle, (observations, rewards, terminated, truncated, self._joined(info))

    def _parts(self, actions: Any) -> list[Any]:
        """A wrong shape is refused while tracing, where the error keeps its type and place."""
        space = self._envs.single_action_space
        parts = [jax.numpy.asarray(part) for part in action_parts(space, actions)]
        for part, leaf in zip(parts, leaves(space), strict=True):
            if part.shape != (wanted := (self._envs.num_envs, *(leaf.shape or ()))):
                raise ActionError(
                    f"The actions have shape {part.shape}, and {leaf} needs {wanted}."
                )
        # NumPy has no bfloat16.
        return [part.astype(np.float32) if part.dtype == "bfloat16" else part for part in parts]

    def _joined(self, info: Info) -> Info:
        if not self._has_finals:
            return info
        return {**info, "final_obs": join(self._space, iter(info["final_obs"]))}

    def _reset(self) -> tuple[list[np.ndarray], Info]:
        observations, info = self._envs.reset()
        return self._narrowed(views_of(self._space, observations)), self._fixed(info)

    def _step(self, *parts: Any) -> tuple[Any, ...]:
        actions = join(self._envs.single_action_space, map(np.array, parts))
        observations, rewards, terminated, truncated, info = self._envs.step(actions)
        fixed = self._fixed(info)
        raw = info.get(reported_key(info, "raw_reward"), rewards)
        fixed["raw_reward"] = np.asarray(raw, self._rewards.dtype)
        if self._has_finals and (ended := terminated | truncated).any():
            rows = columns_of_rows(self._space, info[reported_key(info, "final_obs")][ended])
            finals = [np.zeros(like.shape, like.dtype) for like in self._observations]
            for column, part in zip(finals, self._narrowed(rows), strict=True):
                column[ended] = part
            fixed |= {"final_obs": finals, "_final_obs": ended}
        columns = self._narrowed(views_of(self._space, observations))
        return columns, np.asarray(rewards, self._rewards.dtype), terminated, truncated, fixed

    def _fixed(self, info: Info) -> Info:
        fixed = dict(self._no_info)
        for outcome in outcome_columns(info):
            finished = outcome["_score"] & ~fixed["_outcome"]
            fixed["outcome"] = {
                key: np.where(finished, outcome[key].T, others.T).T.astype(others.dtype)
                for key, others in fixed["outcome"].items()
            }
            fixed["_outcome"] = fixed["_outcome"] | finished
        return fixed

    def _narrowed(self, columns: list[np.ndarray]) -> list[np.ndarray]:
        narrowed = []
        for column, like in zip(columns, self._observations, strict=True):
            narrow = np.asarray(column, like.dtype)
            if narrow is not column and like.dtype.kind in "iu" and (narrow != column).any():
                raise UnsupportedError(
                    f"An observation does not fit JAX's {like.dtype}. Turn on jax_enable_x64."
                )
            narrowed.append(narrow)
        return narrowed


def _zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    return np.zeros(shape, jax.dtypes.canonicalize_dtype(dtype))


def _shapes(arrays: Any) -> Any:
    return jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), arrays)
