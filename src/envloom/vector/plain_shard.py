"""The ordinary shard: one pipeline for each row."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from envloom.core.infos import copy_info
from envloom.core.simulator import Layer, ResetOptions
from envloom.core.simulator_kinds import EnvSimulator
from envloom.core.spaces import is_array, join
from envloom.core.team import team_of
from envloom.env.pipeline import Pipeline
from envloom.env.scoreboard import OUTCOME_KEYS
from envloom.kernels import quiet
from envloom.vector.bare_rows import BareRows, Infos
from envloom.vector.buffers import ShardSpec, StepBuffers
from envloom.vector.fitting import (
    MisfitError,
    alike,
    fitted,
    joined_spec,
    observation_writer,
    odd_reward,
)
from envloom.vector.infos import OUTCOME, InfoColumn, columns_of
from envloom.vector.shard import Seeds, Shard


def spec_of(env: Pipeline) -> ShardSpec:
    team = team_of(env)
    return ShardSpec(
        env.observation_space,
        env.action_space,
        dict(env.metadata),
        env.render_mode,
        team.reward_shape if team else (),
    )


class PlainShard(Shard):
    def __init__(self, pipelines: Sequence[Pipeline]) -> None:
        self._pipelines = list(pipelines)
        for pipeline in pipelines:
            pipeline.join_vector()
        self._declared = [pipeline.top.observation_space for pipeline in pipelines]
        self.spec = joined_spec((spec_of(pipeline), 1) for pipeline in pipelines)
        self._cursor: Any = [-1]

    def attach(self, buffers: StepBuffers, mode: AutoresetMode) -> None:
        super().attach(buffers, mode)
        self._writers = [observation_writer(buffers, row) for row in range(buffers.size)]
        self._showers = [self._shower(row) for row in range(buffers.size)]
        # Memory views take a Python number three times faster than arrays do.
        self._cursor = buffers.cursor.data
        self._rewards: Any = buffers.rewards if self.spec.reward_shape else buffers.rewards.data
        self._raw_rewards: Any = buffers.raw_rewards.data
        self._bare: BareRows | None = None
        if quiet.rows and all(pipeline.is_bare for pipeline in self._pipelines):
            self._bare = BareRows(self._pipelines, buffers, self._writers, self._report)

    def begin(self, rows: Any, seeds: Seeds, options: ResetOptions) -> list[InfoColumn]:
        infos: Infos = {}
        for at, row in enumerate(np.asarray(rows).tolist()):
            self._cursor[0] = row
            pipeline = self._pipelines[row]
            pipeline.begin(
                None if seeds is None else seeds[at], None if options is None else dict(options)
            )
            if pipeline.top.observation_space is not self._declared[row]:
                self._follow_space(row)
            self._showers[row]()
            info, _, outcome = pipeline.reported(False)
            if info or outcome:
                self._report(row, info, outcome, infos)
            board = pipeline.scoring_board  # a reset's time is counted whole, as a reset
            self.timings.frames += board.untallied_frames
            board.simulator_seconds, board.untallied_frames = 0.0, 0
            if self._bare is not None:
                self._bare.shorten(row)
        self._cursor[0] = -1
        return columns_of(list(infos), list(infos.values())) if infos else []

    def advance(self, rows: Any, resetting: Any) -> list[InfoColumn]:
        parts = self.buffers.read_actions(self.index(rows))
        space = self.spec.action_space
        actions: Any = parts[0] if is_array(space) else _joined(space, parts, len(rows))
        listed = rows if isinstance(rows, list) else rows.tolist()
        if self._bare is None:
            infos = self._step_pipelines(listed, actions)
        else:
            started = perf_counter()
            infos = self._bare.step(listed, actions)
            self.timings.simulator += perf_counter() - started
            self.timings.frames += len(rows)
        self._cursor[0] = -1
        if not infos:
            return []
        return columns_of(rows if len(infos) == len(rows) else list(infos), list(infos.values()))

    def _step_pipelines(self, rows: list[int], actions: Any) -> Infos:
        buffers, pipelines, showers = self.buffers, self._pipelines, self._showers
        cursor, rewards, raw_rewards = self._cursor, self._rewards, self._raw_rewards
        infos: Infos = {}
        seconds, frames = 0.0, 0
        for row, action in zip(rows, actions, strict=True):
            cursor[0] = row
            pipeline = pipelines[row]
            reward, terminated, truncated = pipeline.advance(action)
            showers[row]()
            info, raw_reward, outcome = pipeline.reported(terminated or truncated)
            try:
                rewards[row], raw_rewards[row] = reward, raw_reward
            except TypeError:
                raise odd_reward(reward) from None
            if terminated or truncated:
                buffers.terminated[row], buffers.truncated[row] = terminated, truncated
            if info or outcome:
                self._report(row, info, outcome, infos)
            board = pipeline.scoring_board
            seconds += board.simulator_seconds
            frames += board.untallied_frames
            board.simulator_seconds, board.untallied_frames = 0.0, 0
        self.timings.simulator += seconds
        self.timings.frames += frames
        return infos

    def save_row(self, row: int) -> Any:
        return self._pipelines[row].save_state()

    def load_row(self, row: int, state: Any, simulator_only: bool = False) -> None:
        self._pipelines[row].load_state(state, simulator_only=simulator_only)
        self._lengthen(row)

    def reseed_row(self, row: int, seed: int) -> None:
        self._pipelines[row].reseed(seed)

    def show_row(self, row: int) -> bool:
        self._showers[row]()
        return self._pipelines[row].episode_over

    def attribute(self, row: int, name: str) -> Any:
        return self._pipelines[row].get_wrapper_attr(name)

    def set_attribute(self, row: int, name: str, value: Any) -> None:
        self._pipelines[row].set_wrapper_attr(name, value)
        self._lengthen(row)

    def close(self) -> None:
        with contextlib.ExitStack() as closing:
            for row in reversed(range(len(self._pipelines))):
                closing.callback(self._close_row, row)

    def _lengthen(self, row: int) -> None:
        if self._bare is not None:
            self._bare.lengthen(row)

    def _close_row(self, row: int) -> None:
        self._cursor[0] = row
        try:
            self._pipelines[row].close()
        except Exception as error:
            vars(error)["shard_row"] = row  # the cursor moves on to the rows that remain
            raise

    def _report(self, row: int, info: Any, outcome: dict[str, Any] | None, infos: Infos) -> None:
        """Write the usual values of an outcome to the buffers. A suite's own join the info."""
        info = copy_info(info) if info else {}
        if outcome:
            self.buffers.outcomes[row] = [outcome.pop(key) for key in OUTCOME_KEYS]
            if outcome:
                info[OUTCOME] = outcome
        if info:
            infos[row] = info

    def _shower(self, row: int) -> Callable[[], None]:
        """A function that writes the row's current observation."""
        pipeline, write = self._pipelines[row], self._writers[row]
        top, simulator = pipeline.top, pipeline.simulator
        # A stage that assembles its observation, as a stack does, can do so in place.
        into = getattr(top.observe_into, "__func__", None)
        in_place = pipeline.stages and into is not Layer.observe_into
        if in_place and is_array(self.spec.observation_space):
            show = functools.partial(top.observe_into, self.buffers.observations[0][row, ...])
        else:
            show = functools.partial(_pipe, top.observe, write)
        if not pipeline.stages or not isinstance(simulator, EnvSimulator):
            return show

        def check_and_show() -> None:
            fitted(simulator.observation_space, simulator.observe())
            show()

        return check_and_show

    def _follow_space(self, row: int) -> None:
        space = self._pipelines[row].top.observation_space
        if not alike(space, self.spec.observation_space):
            raise MisfitError(
                f"replaced its observation_space, {self.spec.observation_space}, with {space} at "
                "a reset. A vector's arrays are laid out once, so declare one space that holds "
                "every episode's observations, and pad them. envloom.make follows such a change."
            )
        self._declared[row] = space


def _pipe(observe: Callable[[], Any], write: Callable[[Any], None]) -> None:
    write(observe())


def _joined(space: Any, parts: list[np.ndarray], count: int) -> list[Any]:
    return [join(space, iter([part[at] for part in parts])) for at in range(count)]
