"""Rows that lie in EnvPool's pools. A pool fixes its seeds, so a reseeded row moves to another."""

from typing import Any, NamedTuple

import numpy as np


class Slot(NamedTuple):
    pool: Any
    place: int


class Answer(NamedTuple):
    rows: np.ndarray
    starts: np.ndarray
    observations: Any
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: dict[str, Any]


_Group = tuple[Any, slice | np.ndarray, np.ndarray]
"""A pool, which of some rows lie in it, and their places there."""


class Pools:
    """A pool lasts while a row is in it."""

    def __init__(self, size: int) -> None:
        self.slots: dict[int, Slot] = {}
        self._is_over = np.zeros(size, bool)
        """Whether the pool takes the row's next step as a reset."""
        self._groups_of_all: list[_Group] = []

    def move(self, row: int, slot: Slot) -> None:
        """The row must start next."""
        self.slots[row], self._is_over[row], self._groups_of_all = slot, False, []

    def play(self, rows: np.ndarray, actions: np.ndarray, starts: np.ndarray) -> list[Answer]:
        """Resets go with the steps where they can, so that no thread waits for one."""
        answers = []
        is_early = starts > self._is_over[rows]
        if 1 in is_early.tobytes():
            answers = self._reset(rows[is_early])
            rows, actions, starts = rows[~is_early], actions[~is_early], starts[~is_early]
        groups = self._groups(rows)
        for pool, among, places in groups:
            pool.send(actions[among], places)
        for pool, among, _ in groups:
            answers.append(answer := Answer(rows[among], starts[among], *pool.recv()))
            self._is_over[answer.rows] = answer.terminated | answer.truncated
        return answers

    def close(self) -> None:
        self.slots.clear()
        self._groups_of_all = []

    def _reset(self, rows: np.ndarray) -> list[Answer]:
        answers = []
        for pool, among, places in self._groups(rows):
            observations, info = pool.reset(places)
            no = np.zeros(len(places), bool)
            answers.append(Answer(rows[among], ~no, observations, np.zeros(len(no)), no, no, info))
        return answers

    def _groups(self, rows: np.ndarray) -> list[_Group]:
        is_all = len(rows) == len(self._is_over)
        if is_all and self._groups_of_all:
            return self._groups_of_all
        slots = [self.slots[row] for row in rows.tolist()]
        by_pool: dict[int, list[int]] = {}
        for at, slot in enumerate(slots):
            by_pool.setdefault(id(slot.pool), []).append(at)
        groups: list[_Group] = [
            (
                slots[among[0]].pool,
                slice(None) if len(by_pool) == 1 else np.array(among),
                np.array([slots[at].place for at in among], np.int32),
            )
            for among in by_pool.values()
        ]
        if is_all:
            self._groups_of_all = groups
        return groups
