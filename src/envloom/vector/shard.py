"""Several environments bound to rows of the step buffers. The only autoreset code."""

import abc
import contextlib
import copy
import dataclasses
from collections.abc import Sequence
from time import perf_counter
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from envloom.core.simulator import ResetOptions
from envloom.env.pipeline import Pipeline
from envloom.errors import ConfigError, RefusedSnapshotError, SnapshotError, UnsupportedError
from envloom.vector.buffers import ALL, ShardSpec, StepBuffers
from envloom.vector.infos import FINAL_INFO, RESTARTED, InfoColumn, select

Seeds = Sequence[int | None] | None
"""One for each row, or None for an autoreset."""
_NO_ROWS = np.empty(0, np.intp)


@dataclasses.dataclass
class Timings:
    """What one shard has done since it was made, and the seconds that it took."""

    steps: int = 0
    frames: int = 0
    simulator: float = 0.0
    filters: float = 0.0
    resets: float = 0.0


class Shard(abc.ABC):
    """A subclass writes `begin` and `advance`, and the methods for single rows.

    Rows count from the shard's first environment and come as a rising array. The engine calls the
    commands, from `reset` on; each takes the rows first and returns a list.
    """

    spec: ShardSpec
    threads = 1
    """How many cores the shard has to itself. Set before `attach`."""
    batched = False
    """Whether one call steps many rows."""
    overlaps = False
    """Whether a step releases the GIL and runs on any thread, so that `send` need not wait."""

    def attach(self, buffers: StepBuffers, mode: AutoresetMode) -> None:
        self.buffers = buffers
        self.mode = mode
        self.timings = Timings()
        self.all_rows = np.arange(buffers.size, dtype=np.intp)
        self._due = np.zeros(buffers.size, bool)
        """The rows whose next step is an autoreset."""
        self._lost: set[int] = set()
        self._is_eventful = True
        """False only while no row is due or lost, and none shows a start, an end or an outcome."""
        self._undo: list[Any] | None = []
        numbers = buffers.rewards, buffers.raw_rewards, buffers.outcomes
        flags = buffers.terminated, buffers.truncated, buffers.starts
        self._eventful_memory = [(a.data.cast("B"), bytes(a.nbytes)) for a in (*numbers, *flags)]
        buffers.cursor[0] = -1

    @abc.abstractmethod
    def begin(self, rows: np.ndarray, seeds: Seeds, options: ResetOptions) -> list[InfoColumn]:
        """Reset `rows` and write their observations."""

    @abc.abstractmethod
    def advance(self, rows: np.ndarray, resetting: np.ndarray) -> list[InfoColumn]:
        """Step `rows` with `buffers.read_actions`, and write all that the step gives.

        That is observations, rewards and raw rewards, and at an episode's end `terminated`,
        `truncated` and the outcome, which are zero on entry. Add to `timings.simulator` and
        `timings.frames`; the other time counts as filters.

        `begin` follows for the rows in `resetting`, on which a shard with threads may start now.
        """

    def save_row(self, row: int) -> Any:
        """The row's state, as `Pipeline.save_state` gives it."""
        raise RefusedSnapshotError(f"{type(self).__name__} cannot save its state.")

    def load_row(self, row: int, state: Any, simulator_only: bool = False) -> None:
        raise RefusedSnapshotError(f"{type(self).__name__} cannot restore a state.")

    def load_rows(self, rows: list[int], states: list[Any], simulator_only: bool) -> None:
        for row, state in zip(rows, states, strict=True):
            self.buffers.cursor[0] = row
            self.load_row(row, state, simulator_only)

    def reseed_row(self, row: int, seed: int) -> None:
        """Draw new randomness from here on, in the same state."""
        raise UnsupportedError(f"{type(self).__name__} cannot restore with a new seed.")

    def show_row(self, row: int) -> bool:
        """Write a loaded row's observation, and say whether its episode had ended."""
        raise RefusedSnapshotError(f"{type(self).__name__} cannot restore single environments.")

    def attribute(self, row: int, name: str) -> Any:
        raise AttributeError(f"The environments of {type(self).__name__} have no {name!r}.")

    def set_attribute(self, row: int, name: str, value: Any) -> None:
        raise UnsupportedError(f"The environments of {type(self).__name__} cannot set {name!r}.")

    def close(self) -> None:  # noqa: B027 (not every shard holds something to release)
        """Each move of `buffers.cursor` to another row extends the deadline."""

    def index(self, rows: np.ndarray | list[int]) -> slice | np.ndarray | list[int]:
        """`rows` in the form that NumPy indexes fastest."""
        return ALL if len(rows) == self.buffers.size else rows

    def reset(self, rows: np.ndarray, seeds: Seeds, options: ResetOptions) -> list[InfoColumn]:
        self._undo, self.buffers.handed_over = [], None
        self._lost.difference_update(rows.tolist())
        self._clear(rows)
        return self._begin(rows, seeds, options)

    def step(self, rows: np.ndarray) -> list[InfoColumn]:
        buffers = self.buffers
        index = ALL if len(rows) == buffers.size else rows
        columns = self._step_after_events(rows, index) if self._is_eventful else self._advance(rows)
        if 1 in buffers.terminated.tobytes() or 1 in buffers.truncated.tobytes():
            self._is_eventful = True
            ended = buffers.terminated[index] | buffers.truncated[index]
            if self.mode is AutoresetMode.NEXT_STEP:
                self._due[index] = ended
            elif self.mode is AutoresetMode.SAME_STEP and len(ended := rows[ended]):
                columns = self._move_to_final(ended, columns) + self._begin(ended, None, None)
        return columns

    def take_over(self, rows: np.ndarray, pasts: list[tuple[int, bool]]) -> list[InfoColumn]:
        """Stand in for a shard that died: each row's next step ends its episode as truncated.

        `pasts` holds each row's new seed and whether its episode had ended already.
        """
        # Not `reset`, which clears rewards that the caller may not have received yet.
        self._begin(rows, [seed for seed, _ in pasts], None)
        self._lost.update(rows.tolist())
        if self.mode is AutoresetMode.NEXT_STEP:
            self._due[rows] = [ended for _, ended in pasts]
        return []

    def call(self, rows: np.ndarray, name: str, args: Any, kwargs: Any) -> list[Any]:
        results = []
        for row in rows.tolist():
            self.buffers.cursor[0] = row
            found = self.attribute(row, name)
            if name in ("restore", "load") and isinstance(getattr(found, "__self__", 0), Pipeline):
                raise bypass_error(name)
            results.append(found(*args, **kwargs) if callable(found) else found)
        return results

    def set_attr(self, rows: np.ndarray, values: list[Any], name: str, _saved: bool) -> list[Any]:
        for row, value in zip(rows.tolist(), values, strict=True):
            self.buffers.cursor[0] = row
            self.set_attribute(row, name, value)
        return []

    def report(self, rows: np.ndarray) -> list[tuple[int, Timings]]:
        return [(len(rows), dataclasses.replace(self.timings))]

    def is_batched(self, rows: np.ndarray) -> list[bool]:
        return [self.batched]

    def save(self, rows: np.ndarray) -> list[Any]:
        return [
            {"ended": bool(self._due[row]), "lost": row in self._lost, "env": self.save_row(row)}
            for row in rows.tolist()
        ]

    def load(
        self, rows: np.ndarray, states: list[Any], guarded: int, simulator_only: bool
    ) -> list[Any]:
        """Each state is as `save` gives it, and may add `assigned` values and a `new_seed`.

        A failure among the first `guarded` rows can be undone.
        """
        self._undo = self.buffers.handed_over = None
        if guarded:
            with contextlib.suppress(RefusedSnapshotError):
                self._undo = self.save(rows[:guarded])
            self._load(rows[:guarded].tolist(), states[:guarded], simulator_only)
        if guarded < len(rows):
            self._undo = None
            self._load(rows[guarded:].tolist(), states[guarded:], simulator_only)
        return []

    def undo_load(self, rows: np.ndarray) -> list[bool]:
        """Go back to before `load`, which failed here or in another shard. Says whether it did."""
        undo, self._undo = self._undo, []
        if undo:
            self._load(rows[: len(undo)].tolist(), undo, False)
        return [undo is not None]

    def show(self, rows: np.ndarray, marks: list[tuple[bool, bool]]) -> list[InfoColumn]:
        """Write what loaded rows show. A mark says whether a state is at an end, and a start."""
        self._clear(rows)
        ended = np.zeros(len(rows), bool)
        for at, (row, (at_end, _)) in enumerate(zip(rows.tolist(), marks, strict=True)):
            self.buffers.cursor[0] = row
            ended[at] = self.show_row(row) or at_end
        self.buffers.starts[rows] = [at_start for _, at_start in marks]
        if self.mode is not AutoresetMode.SAME_STEP:
            self.buffers.terminated[rows] = ended
            self._due[rows] = ended & (self.mode is AutoresetMode.NEXT_STEP)
        elif ended.any():
            self._begin(rows[ended], None, None)
        return []

    def _load(self, rows: list[int], states: list[Any], simulator_only: bool) -> None:
        self._is_eventful = True
        try:
            for row, state in zip(rows, states, strict=True):
                for name, value in state.get("assigned", {}).items():
                    self.set_attribute(row, name, copy.deepcopy(value))
            self.load_rows(rows, [state["env"] for state in states], simulator_only)
            for row, state in zip(rows, states, strict=True):
                self._due[row] = state["ended"]
                (self._lost.add if state["lost"] else self._lost.discard)(row)
                if state.get("new_seed") is not None:
                    self.reseed_row(row, state["new_seed"])
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise SnapshotError(f"The snapshot's contents do not fit: {error!r}") from error

    def _step_after_events(self, rows: np.ndarray, index: slice | np.ndarray) -> list[InfoColumn]:
        buffers = self.buffers
        if index is ALL:
            for memory, zeros in self._eventful_memory:
                memory[:] = zeros
        else:
            self._clear(rows)
            buffers.starts[rows] = False
        self._is_eventful = index is not ALL
        is_due = self._due[index]
        if self._lost:
            return self._step_after_loss(rows, is_due)
        if 1 not in is_due.tobytes():
            return self._advance(rows)
        moving, due = rows[~is_due], rows[is_due]
        return (self._advance(moving, due) if len(moving) else []) + self._begin(due, None, None)

    def _step_after_loss(self, rows: np.ndarray, is_due: np.ndarray) -> list[InfoColumn]:
        is_lost = np.isin(rows, list(self._lost))
        moving, due, lost = rows[~(is_due | is_lost)], rows[is_due], rows[is_lost]
        columns = self._advance(moving, due) if len(moving) else []
        if len(lost):
            self._lost.difference_update(lost.tolist())
            self.buffers.truncated[lost] = ~self._due[lost]
            columns.append(InfoColumn((RESTARTED,), lost, np.ones(len(lost), bool)))
        return columns + self._begin(due, None, None) if len(due) else columns

    def _advance(self, rows: np.ndarray, resetting: np.ndarray = _NO_ROWS) -> list[InfoColumn]:
        timings = self.timings
        started = perf_counter() - timings.simulator
        columns = self.advance(rows, resetting)
        timings.filters += perf_counter() - timings.simulator - started
        timings.steps += len(rows)
        return columns

    def _begin(self, rows: np.ndarray, seeds: Seeds, options: ResetOptions) -> list[InfoColumn]:
        started = perf_counter()
        self._due[rows] = False
        self.buffers.starts[rows] = self._is_eventful = True
        columns = self.begin(rows, seeds, options)
        if (handed_over := self.buffers.handed_over) is not None:
            handed_over[rows] = self.buffers.observations[0][rows]
        self.timings.resets += perf_counter() - started
        return columns

    def _clear(self, rows: np.ndarray) -> None:
        buffers = self.buffers
        buffers.rewards[rows] = buffers.raw_rewards[rows] = buffers.outcomes[rows] = 0.0
        buffers.terminated[rows] = buffers.truncated[rows] = False

    def _move_to_final(self, ended: np.ndarray, columns: list[InfoColumn]) -> list[InfoColumn]:
        buffers = self.buffers
        for final, current in zip(buffers.final_observations, buffers.observations, strict=True):
            final[ended] = current[ended]
        buffers.final_outcomes[ended] = buffers.outcomes[ended]
        buffers.outcomes[ended] = 0
        if not columns:
            return columns
        has_ended = np.zeros(buffers.size, bool)
        has_ended[ended] = True
        # A restart is news of this step, whichever episode the other keys belong to.
        staying = [column for column in columns if column.path == (RESTARTED,)]
        others = [column for column in columns if column.path != (RESTARTED,)]
        finals = [c._replace(path=(FINAL_INFO, *c.path)) for c in select(others, has_ended)]
        return finals + select(others, ~has_ended) + staying


def bypass_error(name: str) -> ConfigError:
    return ConfigError(f"call({name!r}) would bypass the vector environment. Use {name}().")
