"""The reductions of info values so far in each environment's game, for many rows at once."""

from collections.abc import Iterator
from typing import Any

import numpy as np

Slot = tuple[str, str, str]
"""An info key, its reduction, and the name within a nested dict."""
_Running = tuple[np.ndarray, np.ndarray]
"""A value and a count for each environment."""


class Totals:
    def __init__(self, num_envs: int) -> None:
        self._num_envs = num_envs
        self._slots: dict[Slot, dict[tuple[int, ...], _Running]] = {}
        """By shape too, since the tasks of one vector may differ in it."""

    def add(self, slot: Slot, envs: np.ndarray, given: Any) -> None:
        """One value for each of `envs`. Those that are no numbers of one shape raise an error."""
        values, reduction = np.asarray(given).astype(np.float64, casting="same_kind"), slot[1]
        totals, counts = self._running(slot, values.shape[1:])
        for _, others in self._slots[slot].values():
            if others is not counts:
                if reduction != "last" and others[envs].any():
                    raise ValueError("the shape has changed within a game")
                others[envs] = 0
        so_far = counts[envs]
        if reduction != "last":
            joined = (np.maximum if reduction == "max" else np.add)(totals[envs], values)
            values = np.where(so_far, joined.T, values.T).T
        totals[envs], counts[envs] = values, so_far + 1

    def of(self, env: int) -> Iterator[tuple[Slot, Any]]:
        for slot, (totals, counts) in self._each():
            if count := counts[env]:
                yield slot, (totals[env] / count if slot[1] == "mean" else totals[env]).tolist()

    def begin(self, env: int) -> None:
        for _, (totals, counts) in self._each():
            totals[env] = counts[env] = 0

    def save(self) -> list[list[Any]]:
        return [
            [env, *slot, totals[env].tolist(), int(counts[env])]
            for slot, (totals, counts) in self._each()
            for env in counts.nonzero()[0].tolist()
        ]

    def load(self, state: list[list[Any]]) -> None:
        self._slots = {}
        for env, key, reduction, name, total, count in state:
            totals, counts = self._running((key, reduction, name), np.shape(total))
            totals[env], counts[env] = total, count

    def _each(self) -> Iterator[tuple[Slot, _Running]]:
        return ((slot, one) for slot, shapes in self._slots.items() for one in shapes.values())

    def _running(self, slot: Slot, shape: tuple[int, ...]) -> _Running:
        shapes = self._slots.setdefault(slot, {})
        if shape not in shapes:
            shapes[shape] = np.zeros((self._num_envs, *shape)), np.zeros(self._num_envs, np.int64)
        return shapes[shape]
