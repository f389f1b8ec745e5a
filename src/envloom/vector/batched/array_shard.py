"""A shard over an `ArraySimulator`: repeats, limits, scores and episode ends over whole arrays.

Each NumPy call here costs as much as a step of dozens of CartPoles or, in the caches that physics
leaves cold, of a small MuJoCo model. A step makes as few as it can.
"""

import copy
import dataclasses
from time import perf_counter
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from envloom.core.batched_simulator import (
    ALL,
    ArraySimulator,
    FrameResult,
    Index,
    NeedsPlainPathError,
    RowError,
    Schedule,
    Seeds,
)
from envloom.core.plain_data import is_storable
from envloom.core.simulator import ResetOptions
from envloom.core.spaces import leaves
from envloom.core.team import TeamSimulator
from envloom.env.pipeline import Pipeline
from envloom.kernels import ledger
from envloom.stages import Limit
from envloom.vector.batched.array_row import ArrayRow, TeamRow
from envloom.vector.batched.shard import BatchedShard, PipelineMaker
from envloom.vector.buffers import StepBuffers
from envloom.vector.infos import OUTCOME, InfoColumn

_GENERATOR = ("np_random", "np_random_seed")
_READING_METHODS = (
    "__str__",
    "has_wrapper_attr",
    "is_wrapped",
    "render",
    "render_depth",
    "render_segmentation",
    "state",
)


class ArrayShard(BatchedShard):
    _simulator: ArraySimulator

    def __init__(
        self, simulator: ArraySimulator, size: int, schedule: Schedule, make_pipeline: PipelineMaker
    ) -> None:
        parts: list[Any] = leaves(simulator.plain.observation_space)
        self._seen = [np.zeros((size, *part.shape), part.dtype) for part in parts]
        """What the simulator shows, where stages come between it and the agent."""
        self._ledger = np.zeros((len(ledger.COLUMNS), size))
        frames = self._ledger[ledger.FRAMES]
        kind = TeamRow if isinstance(simulator.plain, TeamSimulator) else ArrayRow
        self._rows = [kind(simulator, row, self._seen, frames) for row in range(size)]
        self._reference = make_pipeline(0, simulator.plain)
        """Never stepped. It has the attributes that a plain environment would."""
        stages: list[Any] = self._reference.stages
        # A team's pipeline has stages that its plan does not list.
        positions = [at for at, stage in enumerate(stages) if isinstance(stage, Limit)]
        limits = dict(zip(positions, schedule.limits.values(), strict=True))
        schedule = dataclasses.replace(schedule, limits=limits)
        super().__init__(simulator, self._rows, schedule, make_pipeline)
        # A row `_has_restarted` if it has been reset since its pipeline last caught up.
        self._scores, self._frames, self._began, self._has_finished, self._has_restarted = (
            self._ledger
        )
        self._action_maps = [
            stage.apply for stage in reversed(stages) if stage in schedule.action_maps
        ]
        stage_limit = self._frames_to_limit(self._reference)
        self._limits = float(simulator.frame_limit), float(stage_limit), float(schedule.repeat)
        # A subclass of Pipeline, such as one that records video, must see every step.
        is_watched = any(type(pipeline) is not Pipeline for pipeline in self._pipelines)
        self._runs_pipelines = is_watched or not simulator.fuse(schedule)

    def attach(self, buffers: StepBuffers, mode: AutoresetMode) -> None:
        super().attach(buffers, mode)
        self._out = self._seen if self._runs_pipelines else buffers.observations
        self._has_outcomes = bool(self._simulator.outcomes(self.all_rows))
        self._results = buffers.raw_rewards, buffers.terminated, buffers.truncated, buffers.outcomes

    def load(self, *arguments: Any) -> list[Any]:
        answer = super().load(*arguments)
        if self.batched:
            self.buffers.cursor[0] = -1
            self._simulator.finish_loading()
        return answer

    def _begin_rows(
        self, rows: np.ndarray, seeds: Seeds, options: ResetOptions
    ) -> list[InfoColumn]:
        info = self._simulator.reset(rows, seeds, options, self._out)
        ledger.open_episodes(self._ledger, rows, perf_counter())
        if self._runs_pipelines:
            self._plain.begin(rows, seeds, options)
            self._has_restarted[rows] = False
        return [InfoColumn((key,), rows, values) for key, values in info.items()]

    def _advance_rows(self, rows: np.ndarray, resetting: np.ndarray) -> list[InfoColumn]:
        buffers, simulator = self.buffers, self._simulator
        index: Index = ALL if len(rows) == buffers.size else rows
        (actions,) = buffers.read_actions(index)
        for apply in self._action_maps:
            actions = apply(actions)
        started = perf_counter()
        try:
            frames, ends = self._repeat(rows, index, actions)
        except RowError as error:
            buffers.cursor[0] = error.row
            raise
        simulator.observe(index, self._out)
        self.timings.simulator += perf_counter() - started
        columns = []
        for key, values in simulator.info().items():
            columns.append(
                InfoColumn((key,), rows, values.copy() if index is ALL else values[rows])
            )
        if self._runs_pipelines:
            return columns + self._plain.advance(rows, [])
        self.timings.frames += frames
        if self._schedule.reward_maps:
            self._write_rewards(index)
        else:  # faster than picking rows out. Each agent of a team gets the team's reward.
            buffers.rewards.T[...] = buffers.raw_rewards
        return columns + self._outcome_columns(rows) if ends and self._has_outcomes else columns

    def _repeat(self, rows: np.ndarray, index: Index, actions: np.ndarray) -> tuple[int, int]:
        """Give the frames played and the episodes ended. A row drops out at its episode's end."""
        played = ends = ended = 0
        for frame in range(self._schedule.repeat):
            if ended:
                if ended == len(rows):
                    break
                goes_on = self._has_finished[rows] == 0
                index = rows = rows[goes_on]
                actions = actions[goes_on]
            result = self._simulator.step(index, actions)
            ended = ledger.count_frame(
                self._ledger, rows, *result, not frame, self._limits, perf_counter(), self._results
            )
            played, ends = played + len(rows), ends + ended
            if self._runs_pipelines:
                self._tell_rows(rows, result)
        return played, ends

    def _tell_rows(self, rows: np.ndarray, result: FrameResult) -> None:
        rewards, terminated, is_cut = result
        truncated = self._frames[rows] >= self._simulator.frame_limit
        truncated = truncated if is_cut is None else truncated | is_cut
        terminated = np.zeros_like(truncated) if terminated is None else terminated
        transitions = zip(rewards.tolist(), terminated.tolist(), truncated.tolist(), strict=True)
        for row, transition in zip(rows.tolist(), transitions, strict=True):
            self._rows[row].transitions.append(transition)

    def _outcome_columns(self, rows: np.ndarray) -> list[InfoColumn]:
        rows = rows[self._has_finished[rows] != 0]
        outcomes = self._simulator.outcomes(rows).items()
        columns = [InfoColumn((OUTCOME, key), rows, values) for key, values in outcomes]
        return [InfoColumn((OUTCOME,), rows, None), *columns]

    def _catch_up(self, row: int) -> int:
        if self._has_restarted[row]:
            self._has_restarted[row] = False
            self._pipelines[row].begin(0, None)  # any seed, so that nothing is carried over
        steps = super()._catch_up(row)
        board = self._pipelines[row].board
        board.began, board.finished = self._began[row].item(), bool(self._has_finished[row])
        return steps

    def _load_row(self, row: int, state: Any, simulator_only: bool) -> None:
        if "simulation" in state:
            self._load_bare_row(row, state)
            return
        super()._load_row(row, state, simulator_only)
        self._has_restarted[row] = False
        self._has_finished[row] = self._pipelines[row].board.finished

    def _load_bare_row(self, row: int, state: dict[str, Any]) -> None:
        """Version 0.1 stored these rows with no scoreboard, and only the observers' states."""
        self._simulator.load_bare_row(row, state["simulation"])
        pipeline = self._pipelines[row]
        pipeline.begin(0, None)
        observers = [stage for stage in pipeline.stages if stage in self._schedule.observers]
        for stage, saved in zip(observers, state["stages"], strict=False):
            stage.load(saved)
        self._scores[row], self._frames[row] = state["score"], state["frames"]
        self._began[row] = perf_counter() - state["seconds"]
        self._has_restarted[row] = self._has_finished[row] = False
        self._catch_up(row)

    def _row_attribute(self, row: int, name: str) -> Any:
        """Plain data can be read. A change made through anything else would be lost."""
        if name in _GENERATOR:
            return self._simulator.generator(row)[_GENERATOR.index(name)]
        self._rows[row].shown()
        found = self._reference.get_wrapper_attr(name)
        if name in _READING_METHODS and callable(found):
            return found
        if not (isinstance(found, gymnasium.Space | EnvSpec) or is_storable(found)):
            raise NeedsPlainPathError(f"each environment's own {name!r}")
        return copy.deepcopy(found)
