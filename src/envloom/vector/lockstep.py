"""The lockstep engines beneath a shard's compiled rows, and the infos that they give."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from envloom.core.lockstep import Played, batched_items
from envloom.core.score import OUTCOME_KEYS
from envloom.vector.buffers import StepBuffers
from envloom.vector.compiled_row import Batch
from envloom.vector.infos import FINAL_INFO, OUTCOME, InfoColumn

_STEPS = OUTCOME_KEYS.index("steps")


class Engines:
    def __init__(
        self, batches: Sequence[Batch], buffers: StepBuffers, mode: AutoresetMode, due: np.ndarray
    ) -> None:
        self._exchanges: list[tuple[Any, np.ndarray]] = [(b.exchange, b.places) for b in batches]
        self._buffers, self._due = buffers, due
        self._has_finals = mode is AutoresetMode.SAME_STEP
        self._first = self._exchanges[0][0]
        self._can_play_ahead = len(batches) == 1 and self._first.can_play_ahead
        self._is_answered = False
        """Whether no row will have to ask."""
        self._played: list[tuple[np.ndarray, Played]] = []
        """In the task that is under way, with the shard's numbers for its rows."""
        for exchange, _ in self._exchanges:
            exchange.engine.require_mode(mode)

    def threads_for_rows(self, usable: int) -> int:
        return 1 if self._first.engine.has_threads else usable

    def begin(self, is_step_of_all: bool) -> None:
        self._played, self._is_answered = [], False
        if is_step_of_all and self._can_play_ahead:
            (actions,) = self._buffers.read_actions(slice(None))
            parts = self._first.play_ahead(actions, self._due.copy())
            self._played = [(played.rows, played) for played in parts]
            self._is_answered = not self._has_finals

    def serve(self) -> np.ndarray | None:
        """Let the engines play, and give the rows that were waiting for them, if any."""
        waiting = []
        for exchange, places in () if self._is_answered else self._exchanges:
            rows, parts = exchange.serve()
            if parts:
                waiting.append(places[rows])
                self._played += [(places[played.rows], played) for played in parts]
        return np.sort(np.concatenate(waiting)) if waiting else None

    def columns(self) -> list[InfoColumn]:
        """A row has the info of its last answer. The one before a same-step reset is its final."""
        buffers = self._buffers
        if not any(played.infos or played.outcomes for _, played in self._played):
            return []
        if len(self._played) == 1:
            return list(_columns_of((), *self._played[0], None, buffers.outcomes))
        columns: list[InfoColumn] = []
        later = np.zeros(buffers.size, np.int64)
        for rows, played in reversed(self._played):
            answers_since = later[rows]
            later[rows] += 1
            columns += _columns_of((), rows, played, answers_since == 0, buffers.outcomes)
            if self._has_finals:
                is_final = (answers_since == 1) & (buffers.terminated | buffers.truncated)[rows]
                columns += _columns_of(
                    (FINAL_INFO,), rows, played, is_final, buffers.final_outcomes
                )
        return columns


def _columns_of(
    path: tuple[str, ...], rows: np.ndarray, played: Played, wanted: Any, outcomes: np.ndarray
) -> Iterator[InfoColumn]:
    yield from _columns(path, rows, played.infos, wanted)
    if played.outcomes:
        finished = _both(wanted, outcomes[rows, _STEPS] != 0)
        yield from _columns(path, rows, {OUTCOME: played.outcomes}, finished)


def _columns(
    path: tuple[str, ...], rows: np.ndarray, infos: dict[str, Any], wanted: Any
) -> Iterator[InfoColumn]:
    holders_by_mask: dict[int, tuple[Any, np.ndarray]] = {}
    for key, values, mask in batched_items(infos):
        if id(mask) not in holders_by_mask:
            held = _both(wanted, mask)
            holders_by_mask[id(mask)] = held, rows if held is None else rows[held]
        held, holders = holders_by_mask[id(mask)]
        if not len(holders):
            continue
        if isinstance(values, dict):
            yield InfoColumn((*path, key), holders, None)
            yield from _columns((*path, key), rows, values, held)
        else:
            yield InfoColumn((*path, key), holders, values.copy() if held is None else values[held])


def _both(first: Any, second: Any) -> Any:
    """None is a mask that holds everywhere."""
    return second if first is None else first if second is None else first & second
