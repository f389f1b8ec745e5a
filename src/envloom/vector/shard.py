"""Several environments bound to rows of the step buffers."""

import contextlib
import copy
import dataclasses
import itertools
from collections.abc import Sequence
from time import perf_counter
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from envloom.core.simulator import ResetOptions
from envloom.core.spaces import is_array, join
from envloom.core.team import team_of
from envloom.env.pipeline import Pipeline
from envloom.errors import ConfigError, RefusedSnapshotError, SnapshotError
from envloom.vector.buffers import ALL, ShardSpec, StepBuffers
from envloom.vector.fitting import joined_spec
from envloom.vector.infos import RESTARTED, InfoColumn, columns_of
from envloom.vector.plain_row import Infos, PlainRow
from envloom.vector.row import RESET, STEP

Seeds = Sequence[int | None] | None
"""One for each row, or None for an autoreset."""


@dataclasses.dataclass
class Timings:
    """What one shard has done since it was made, and the seconds that it took."""

    steps: int = 0
    frames: int = 0
    simulator: float = 0.0
    filters: float = 0.0
    resets: float = 0.0


def spec_of(env: Pipeline) -> ShardSpec:
    team = team_of(env)
    return ShardSpec(
        env.observation_space,
        env.action_space,
        dict(env.metadata),
        env.render_mode,
        team.reward_shape if team else (),
    )


class Shard:
    """The plain path, on which each row steps through its pipeline in Python.

    Rows count from the shard's first environment and come as a rising array. The engine calls the
    commands, from `reset` on; each takes the rows first and returns a list.
    """

    batched = False
    """Whether one call steps many rows."""
    overlaps = False
    """Whether a step releases the GIL and runs on any thread, so that `send` need not wait."""

    def __init__(self, pipelines: dict[int, Pipeline], specs: Sequence[ShardSpec] = ()) -> None:
        """`specs` has one for each row, where not all have a pipeline."""
        self._pipelines = pipelines
        for pipeline in pipelines.values():
            pipeline.join_vector()
        specs = specs or [spec_of(pipeline) for pipeline in pipelines.values()]
        runs = (list(run) for _, run in itertools.groupby(specs, id))
        self.spec = joined_spec((run[0], len(run)) for run in runs)
        self._cursor: Any = [-1]

    def attach(self, buffers: StepBuffers, mode: AutoresetMode) -> None:
        self.buffers = buffers
        self.mode = mode
        self.timings = Timings()
        self.infos: Infos = {}
        """Of the plain rows, in the task that is under way."""
        self.all_rows = np.arange(buffers.size, dtype=np.intp)
        self._due, self._lost = np.zeros((2, buffers.size), bool)
        self._has_lost = False
        self._seconds = 0.0
        self._undo: list[Any] | None = []
        names = ("rewards", "raw_rewards", "outcomes", "terminated", "truncated", "starts")
        cleared = [getattr(buffers, name) for name in names]
        self._cleared = [(array.data.cast("B"), bytes(array.nbytes)) for array in cleared]
        arrays = {name: getattr(buffers, name) for name in (*names, "final_outcomes")}
        arrays |= {"due": self._due, "lost": self._lost}
        # Memory views take a Python number three times faster than arrays do.
        self.row_arrays: dict[str, Any] = {
            **{name: array.data for name, array in arrays.items()},
            **({"rewards": buffers.rewards} if self.spec.reward_shape else {}),
            "autoresets": mode is not AutoresetMode.DISABLED,
            "resets_at_once": mode is AutoresetMode.SAME_STEP,
        }
        self._plain_rows = {at: PlainRow(env, at, self) for at, env in self._pipelines.items()}
        self._cursor = buffers.cursor.data
        self._cursor[0] = -1

    def pipeline(self, row: int) -> Pipeline:
        return self._pipelines[row]

    def attribute(self, row: int, name: str) -> Any:
        return self.pipeline(row).get_wrapper_attr(name)

    def set_attribute(self, row: int, name: str, value: Any) -> None:
        self.pipeline(row).set_wrapper_attr(name, value)

    def close(self) -> None:
        """Each move of `buffers.cursor` to another row extends the deadline."""
        with contextlib.ExitStack() as closing:
            for row in reversed(self._pipelines):
                closing.callback(self._close_row, row)

    def reset(self, rows: np.ndarray, seeds: Seeds, options: ResetOptions) -> list[InfoColumn]:
        self._undo, self.buffers.handed_over = [], None
        self._lost[rows] = False
        self._clear(rows)
        return self._begin(rows, seeds, options)

    def step(self, rows: np.ndarray) -> list[InfoColumn]:
        started = perf_counter()
        index = ALL if len(rows) == self.buffers.size else rows
        self._clear(index)
        idle = self._due[index] | self._lost[index] if self._has_lost else self._due[index]
        self.timings.steps += len(rows) - idle.tobytes().count(1)
        columns = self._advance(rows, index)
        if self._has_lost and len(lost := rows[self._lost[rows]]):
            self._lost[lost] = False
            self._has_lost = bool(self._lost.any())
            columns.append(InfoColumn((RESTARTED,), lost, np.ones(len(lost), bool)))
        self._seconds += perf_counter() - started
        return columns

    def take_over(self, rows: np.ndarray, pasts: list[tuple[int, bool]]) -> list[InfoColumn]:
        """Stand in for a shard that died: each row's next step ends its episode as truncated.

        `pasts` holds each row's new seed and whether its episode had ended already.
        """
        # Not `reset`, which clears rewards that the caller may not have received yet.
        self._begin(rows, [seed for seed, _ in pasts], None)
        self._lost[rows] = self._has_lost = True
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
        boards = [row.pipeline.scoring_board for row in self._plain_rows.values()]
        timings = dataclasses.replace(self.timings)
        timings.frames += sum(board.all_frames for board in boards)
        timings.simulator += sum(board.simulator_seconds for board in boards)
        timings.filters = max(self._seconds - timings.simulator - timings.resets, 0.0)
        return [(len(rows), timings)]

    def is_batched(self, rows: np.ndarray) -> list[bool]:
        return [self.batched]

    def save(self, rows: np.ndarray) -> list[Any]:
        return [
            {
                "ended": bool(self._due[row]),
                "lost": bool(self._lost[row]),
                "env": self.pipeline(row).save_state(),
            }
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
            ended[at] = self._show_row(row) or at_end
        self.buffers.starts[rows] = [at_start for _, at_start in marks]
        if self.mode is not AutoresetMode.SAME_STEP:
            self.buffers.terminated[rows] = ended
            self._due[rows] = ended & (self.mode is AutoresetMode.NEXT_STEP)
        elif ended.any():
            self._begin(rows[ended], None, None)
        return []

    def _show_row(self, row: int) -> bool:
        """Write a loaded row's observation, and say whether its episode had ended."""
        (self._plain_rows.get(row) or PlainRow(self.pipeline(row), row, self)).show()
        return self.pipeline(row).episode_over

    def _load(self, rows: list[int], states: list[Any], simulator_only: bool) -> None:
        try:
            for row, state in zip(rows, states, strict=True):
                for name, value in state.get("assigned", {}).items():
                    self.set_attribute(row, name, copy.deepcopy(value))
            self._load_rows(rows, [state["env"] for state in states], simulator_only)
            for row, state in zip(rows, states, strict=True):
                self._due[row], self._lost[row] = state["ended"], state["lost"]
                self._has_lost |= state["lost"]
                if state.get("new_seed") is not None:
                    self.pipeline(row).reseed(state["new_seed"])
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise SnapshotError(f"The snapshot's contents do not fit: {error!r}") from error

    def _load_rows(self, rows: list[int], states: list[Any], simulator_only: bool) -> None:
        for at, row in enumerate(rows):
            self._cursor[0] = row
            # A planner puts one state into many rows, and copying is faster than reading it.
            twin = self.pipeline(rows[at - 1]) if at and states[at] is states[at - 1] else None
            self.pipeline(row).load_state(states[at], simulator_only, twin)

    def _advance(self, rows: np.ndarray, index: slice | np.ndarray) -> list[InfoColumn]:
        parts = self.buffers.read_actions(index)
        space = self.spec.action_space
        actions = parts[0] if is_array(space) else _joined(space, parts, len(rows))
        cursor, plain_rows = self._cursor, self._plain_rows
        self.infos.clear()
        for at, action in zip(rows.tolist(), actions, strict=True):
            cursor[0] = at
            row = plain_rows[at]
            row.action = action
            row.run(STEP)
        return self._info_columns(rows)

    def _begin(self, rows: np.ndarray, seeds: Seeds, options: ResetOptions) -> list[InfoColumn]:
        started = perf_counter()
        self.infos.clear()
        for at, seed in zip(rows.tolist(), seeds or [None] * len(rows), strict=True):
            self._cursor[0] = at
            row = self._plain_rows[at]
            row.seed, row.options = seed, options
            row.run(RESET)
        self._seconds += perf_counter() - started
        return self._info_columns(rows)

    def _info_columns(self, rows: np.ndarray) -> list[InfoColumn]:
        self._cursor[0] = -1
        if not (infos := self.infos):
            return []
        return columns_of(rows if len(infos) == len(rows) else list(infos), list(infos.values()))

    def _clear(self, rows: slice | np.ndarray) -> None:
        buffers = self.buffers
        if rows is ALL:
            for memory, zeros in self._cleared:
                memory[:] = zeros
        else:
            buffers.rewards[rows] = buffers.raw_rewards[rows] = buffers.outcomes[rows] = 0.0
            buffers.terminated[rows] = buffers.truncated[rows] = buffers.starts[rows] = False

    def _close_row(self, row: int) -> None:
        self._cursor[0] = row
        try:
            self._pipelines[row].close()
        except Exception as error:
            vars(error)["shard_row"] = row  # the cursor moves on to the rows that remain
            raise


def _joined(space: Any, parts: list[np.ndarray], count: int) -> list[Any]:
    return [join(space, iter([part[at] for part in parts])) for at in range(count)]


def bypass_error(name: str) -> ConfigError:
    return ConfigError(f"call({name!r}) would bypass the vector environment. Use {name}().")
