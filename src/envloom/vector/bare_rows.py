"""Steps Gymnasium environments that have no stages, in one loop.

It comes to what their pipelines would do, whose calls cost as much as half a CartPole. The loop is
`kernels/quiet/rows.c`, which leaves to `_account` every step that ends or is at all unusual.
"""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from envloom.core.infos import copy_info
from envloom.core.simulator_kinds import array_reward
from envloom.core.spaces import is_array
from envloom.env.pipeline import Pipeline
from envloom.kernels import quiet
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
        is_one_array = is_array(buffers.spec.observation_space)
        column = buffers.observations[0] if is_one_array else np.empty((buffers.size, 0))
        self._columns: Any = (
            buffers.cursor.data,
            buffers.rewards.data,
            buffers.raw_rewards.data,
            column.data,
            np.ndarray if is_one_array else None,
            np.dtype(column.dtype.str),  # NumPy's own object compares faster than an unpickled one
            copy_info,
        )
        self._rows: list[Any] = [(env.env, None, env.simulator, env.board) for env in pipelines]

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
        return quiet.rows.step(self._rows, rows, actions, self._columns, self._account)  # type: ignore[no-any-return]

    def _account(self, row: int, result: Any, infos: Infos) -> None:
        _, limit, simulator, board = self._rows[row]
        seen, reward, terminated, truncated, info = simulator.latest = result
        if limit is not None:
            limit._elapsed_steps = elapsed = limit._elapsed_steps + 1
            if elapsed >= limit._max_episode_steps:
                truncated = True
        self._writers[row](seen)
        if type(reward) is not float:
            reward = _one_number(reward)
        self._columns[1][row] = self._columns[2][row] = reward
        board.score += reward
        board.frames = board.steps = board.steps + 1
        if terminated or truncated:
            self._buffers.terminated[row], self._buffers.truncated[row] = terminated, truncated
            board.finish()
            outcome, board.outcome = board.outcome, None
            self._report(row, info, outcome, infos)
        elif info:
            infos[row] = copy_info(info)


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
