"""The infos that compiled rows write side by side, as the columns of a vector's info."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from envloom.core.dynamics import IS_SINGLE, SUCCESS
from envloom.core.infos import free_key
from envloom.stages.randomize import RANDOMIZED
from envloom.vector.buffers import StepBuffers
from envloom.vector.compiled_row import DRAWN, CompiledRow
from envloom.vector.infos import FINAL_INFO, OUTCOME, InfoColumn


class CompiledInfos:
    def __init__(self, template: CompiledRow, buffers: StepBuffers, mode: AutoresetMode) -> None:
        self._buffers, self._has_finals = buffers, mode is AutoresetMode.SAME_STEP
        self._table, self._finals = np.zeros((2, buffers.size), template.info_dtype)
        self.arrays = {"infos": self._table, "final_infos": self._finals}
        dynamics = template.board.simulator.dynamics
        self._step_keys, self._reset_keys = dynamics.info_keys, dynamics.reset_info_keys
        self._outcome_keys, self._single_keys = dynamics.outcome_keys, dynamics.single_keys
        self._constant = [
            (key, self._table[key]) for key in self._step_keys if key in self._reset_keys
        ]
        self._varies = set(self._step_keys) != set(self._reset_keys)
        self._adds_to_outcomes = bool(self._outcome_keys) or template.may_cut_short
        path = (free_key(dict.fromkeys(self._step_keys), RANDOMIZED),)
        self._drawn = _drawn_in(self._table, path, template)
        self._last_drawn = _drawn_in(self._finals, (FINAL_INFO, *path), template)

    def columns(self, rows: np.ndarray) -> list[InfoColumn]:
        """Of the task that these rows have just run."""
        buffers = self._buffers
        if not len(rows):
            return []
        is_all = len(rows) == buffers.size
        columns = [
            InfoColumn((k,), rows, a.copy() if is_all else a[rows]) for k, a in self._constant
        ]
        for path, held, kind in self._drawn:
            values = held if held is None else (held if is_all else held[rows]).astype(kind)
            columns.append(InfoColumn(path, rows, values))
        if self._varies:
            starts = self._table["is_reset"][rows]
            for keys, others, holders in (
                (self._step_keys, self._reset_keys, rows[~starts] if starts.any() else rows),
                (self._reset_keys, self._step_keys, rows[starts]),
            ):
                columns += self._columns(
                    (), [k for k in keys if k not in others], self._table, holders
                )
        if self._adds_to_outcomes and np.count_nonzero(buffers.outcomes):
            columns += self._outcomes((), self._table, buffers.outcomes, rows)
        has_keys = self._step_keys or self._adds_to_outcomes or self._drawn
        if self._has_finals and has_keys and 1 in buffers.starts.tobytes():
            ended = rows[buffers.terminated[rows] | buffers.truncated[rows]]
            columns += self._columns((FINAL_INFO,), self._step_keys, self._finals, ended)
            for path, held, kind in self._last_drawn if len(ended) else ():
                values = held if held is None else held[ended].astype(kind)
                columns.append(InfoColumn(path, ended, values))
            if self._adds_to_outcomes:
                columns += self._outcomes(
                    (FINAL_INFO,), self._finals, buffers.final_outcomes, ended
                )
        return columns

    def _outcomes(self, path: Any, table: Any, outcomes: Any, rows: Any) -> list[InfoColumn]:
        rows = rows[outcomes[rows, 1] != 0]
        cut = rows[table["cut_short"][rows]]
        holders = rows if self._outcome_keys else cut
        if not len(holders):
            return []
        return [
            InfoColumn((*path, OUTCOME), holders, None),
            *self._columns((*path, OUTCOME), self._outcome_keys, table, rows),
            *self._columns((*path, OUTCOME), ["cut_short"], table, cut),
        ]

    def _columns(self, path: Any, keys: Any, table: Any, rows: np.ndarray) -> list[InfoColumn]:
        columns = []
        for key in keys if len(rows) else ():
            values = table[key][rows]
            if key in self._single_keys and table[IS_SINGLE][rows].all():
                values = values.astype(np.float32)
            elif key == SUCCESS and OUTCOME in path:
                values = values.astype(bool)
            columns.append(InfoColumn((*path, key), rows, values))
        return columns


def _drawn_in(
    table: np.ndarray, path: tuple[str, ...], template: CompiledRow
) -> list[tuple[tuple[str, ...], Any, Any]]:
    """The path, the values and the dtype of each column of `randomize`, its dict's first."""
    columns: list[tuple[tuple[str, ...], Any, Any]] = [
        ((*path, target.path), table[DRAWN][target.path], np.dtype(target.kind))
        for stage in template.randomizers
        for target in stage.targets
    ]
    return [(path, None, None), *columns] if columns else []
