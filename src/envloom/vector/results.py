"""Turns rows of the step buffers into what Gymnasium's vector interface returns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from envloom.core.infos import free_key
from envloom.core.score import OUTCOME_KEYS
from envloom.vector.buffers import ALL, StepBuffers
from envloom.vector.infos import FINAL_INFO, OUTCOME, RESTARTED, InfoColumn, batched, renumbered

StepResult = tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]
InfoListener = Callable[[dict[str, Any], np.ndarray | None], None]
"""Takes the info of a step or reset, and whose its rows are unless they are all in order."""
_STEPS = OUTCOME_KEYS.index("steps")


class Results:
    def __init__(self, buffers: StepBuffers, mode: AutoresetMode, copy: bool) -> None:
        self._buffers = buffers
        self._has_finals = mode is AutoresetMode.SAME_STEP
        self._copy = copy
        self._everywhere = np.ones(buffers.size, bool)
        self._outcomes = list(buffers.outcomes.T)
        self.listeners: list[InfoListener] = []

    def observations(self, ids: np.ndarray | None) -> Any:
        return self._buffers.read_observations(ALL if ids is None else ids, self._copy)

    def step(self, columns: list[InfoColumn], ids: np.ndarray | None) -> StepResult:
        """The last step of the environments `ids`, in that order, or of all."""
        buffers = self._buffers
        if ids is None:
            rows: Any = ALL
            rewards, raw_rewards = buffers.rewards.copy(), buffers.raw_rewards.copy()
            terminated, truncated = buffers.terminated.copy(), buffers.truncated.copy()
            everywhere = self._everywhere.copy()
        else:
            rows = ids
            rewards, raw_rewards = buffers.rewards[ids], buffers.raw_rewards[ids]
            terminated, truncated = buffers.terminated[ids], buffers.truncated[ids]
            everywhere = self._everywhere[ids]
            if columns:
                places = np.empty(buffers.size, np.intp)
                places[ids] = np.arange(len(ids))
                columns = renumbered(columns, places.__getitem__)
        if columns:
            info = batched(columns, len(terminated))
            add_to(info, "raw_reward", raw_rewards, everywhere)
            if RESTARTED in info:
                add_to(info, "restarted", info.pop(RESTARTED), info.pop(f"_{RESTARTED}"))
        else:
            info = {"raw_reward": raw_rewards, "_raw_reward": everywhere}
        _add_outcomes(info, self._outcomes if ids is None else buffers.outcomes[ids].T)
        if self._has_finals and (1 in terminated.tobytes() or 1 in truncated.tobytes()):
            self._add_finals(info, rows, terminated | truncated, raw_rewards)
        for listener in self.listeners:
            listener(info, ids)
        return buffers.read_observations(rows, self._copy), rewards, terminated, truncated, info

    def reset_info(self, columns: list[InfoColumn], was_reset: np.ndarray) -> dict[str, Any]:
        info = batched(columns, self._buffers.size)
        _add_outcomes(info, np.where(was_reset, self._buffers.outcomes.T, 0.0))
        for listener in self.listeners:
            listener(info, None)
        return info

    def _add_finals(
        self, info: dict[str, Any], rows: Any, ended: np.ndarray, raw_rewards: np.ndarray
    ) -> None:
        buffers = self._buffers
        places = ended.nonzero()[0]
        observations = np.empty(len(ended), object)
        observations[places] = buffers.read_finals(places if rows is ALL else rows[places])
        final, _ = info.pop(FINAL_INFO, {}), info.pop(f"_{FINAL_INFO}", None)
        add_to(final, "raw_reward", np.where(ended, raw_rewards, 0.0), ended.copy())
        _add_outcomes(final, np.where(ended, buffers.final_outcomes[rows].T, 0.0))
        add_to(info, "final_obs", observations, ended.copy())
        add_to(info, "final_info", final, ended)


def add_to(info: dict[str, Any], key: str, values: Any, mask: np.ndarray) -> None:
    """Add a key of envloom's to a batched info, beside any of the environments' own."""
    key = free_key(info, key)
    info[key], info[f"_{key}"] = values, mask


def _add_outcomes(info: dict[str, Any], columns: Any) -> None:
    """`columns` has one for each of OUTCOME_KEYS."""
    finished = columns[_STEPS].astype(bool)
    if 1 not in finished.tobytes():
        return
    score, steps, frames, seconds = columns
    outcome = {
        "score": score.copy(),
        "_score": finished.copy(),
        "steps": steps.astype(np.int64),
        "_steps": finished.copy(),
        "frames": frames.astype(np.int64),
        "_frames": finished.copy(),
        "seconds": seconds.copy(),
        "_seconds": finished.copy(),
    }
    if OUTCOME in info:  # what a suite adds
        outcome.update(info.pop(OUTCOME))
        del info[f"_{OUTCOME}"]
    add_to(info, "outcome", outcome, finished)
