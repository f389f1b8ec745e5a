"""Steps Gymnasium environments that have no stages, in one loop.

It comes to what their pipelines would do, whose calls cost as much as half a CartPole.
"""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from envloom.core.infos import copy_info
from envloom.core.simulator_kinds import array_reward
from envloom.core.spaces import is_array
from envloom.env.pipeline import Pipeline
from envloom.vector.buffers import StepBuffers
from envloom.vector.fitting import odd_reward

Infos = dict[int, dict[str, Any]]
Report = Callable[[int, Any, dict[str, Any] | None, Infos], None]


class BareRows:
    def __init__(
        self,
        pipelines: Sequence[Pipeline],
        buffers: StepBuffers,
        writers: Sequence[Callable[[Any], None]],
        report: Report,
    ) -> None:
        self._pipelines, self._buffers = pipelines, buffers
        self._writers, self._report = writers, report
        column = buffers.observations[0] if is_array(buffers.spec.observation_space) else None
        # An unpickled dtype is equal to NumPy's own, but another object.
        dtype, shape = (None, None) if column is None else (column.dtype.str, column.shape[1:])
        self._layout = dtype and np.dtype(dtype), shape
        self._columns: Any = buffers.cursor.data, buffers.rewards.data, buffers.raw_rewards.data
        self._rows: list[Any] = [
            (env.env, None, env.simulator, env.board, None if column is None else column[row, ...])
            for row, env in enumerate(pipelines)
        ]

    def shorten(self, row: int) -> None:
        """Pass by the wrappers of `gymnasium.make` whose checks are over. Call it after a reset."""
        env, limit, *rest = self._rows[row]
        if limit is None and env is self._pipelines[row].env:
            if _is_plain(env, TimeLimit) and _is_spent(inner := cast(Any, env).env):
                limit, env = env, inner
            while _is_spent(env):
                env = env.env
            self._rows[row] = (env, limit, *rest)

    def lengthen(self, row: int) -> None:
        """Go through every wrapper again, since their attributes may have been set."""
        self._rows[row] = (self._pipelines[row].env, None, *self._rows[row][2:])

    def step(self, rows: list[int], actions: Any) -> Infos:
        bare, ndarray, (dtype, shape) = self._rows, np.ndarray, self._layout
        cursor, rewards, raw_rewards = self._columns
        infos: Infos = {}
        for row, action in zip(rows, actions, strict=True):
            cursor[0] = row
            env, limit, simulator, board, target = bare[row]
            seen, reward, terminated, truncated, info = simulator.latest = env.step(action)
            if limit is not None:
                limit._elapsed_steps = elapsed = limit._elapsed_steps + 1
                if elapsed >= limit._max_episode_steps:
                    truncated = True
            if type(seen) is ndarray and seen.dtype is dtype and seen.shape == shape:
                target[...] = seen
            else:
                self._writers[row](seen)
            if type(reward) is not float:
                reward = _one_number(reward)
            rewards[row] = raw_rewards[row] = reward
            board.score += reward
            board.frames = board.steps = board.steps + 1
            if terminated or truncated:
                self._buffers.terminated[row], self._buffers.truncated[row] = terminated, truncated
                board.finish()
                outcome, board.outcome = board.outcome, None
                self._report(row, info, outcome, infos)
            elif info:
                infos[row] = copy_info(info)
        return infos


def _is_plain(layer: Any, kind: type) -> bool:
    return type(layer) is kind and "step" not in vars(layer)


def _is_spent(layer: Any) -> bool:
    """Whether this layer, and any check just beneath it, will only pass steps on from now."""
    if _is_plain(layer, OrderEnforcing):
        return type(layer.env) is not PassiveEnvChecker or _is_spent(layer.env)
    return (
        _is_plain(layer, PassiveEnvChecker)
        and layer.checked_step
        and getattr(layer, "checked_data_reuse", True)  # which older Gymnasiums do not check
    )


def _one_number(reward: Any) -> float:
    try:
        return float(reward)
    except TypeError:
        if isinstance(reward := array_reward(reward), float):
            return reward
        raise odd_reward(reward) from None
