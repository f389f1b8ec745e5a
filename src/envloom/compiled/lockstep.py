"""Runs compiled rows above a `Lockstep` engine.

A row asks for frames one by one, and the engine plays them for all rows at once. So a row whose
frame is not there yet notes what it wants, and goes back to the start of its step or reset. Once
the engine has played, it runs again, and finds its frames waiting. Stages that draw random numbers
or keep a history beneath a repeat could not go back, so `fits_lockstep` refuses those.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from envloom.compiled.lowering import words_of
from envloom.compiled.twin import shared
from envloom.core.dynamics import Dynamics, in_python, spans_of
from envloom.core.lockstep import Lockstep, Played
from envloom.core.simulator import ResetOptions, Simulator, Transition
from envloom.core.spaces import leaves, split
from envloom.core.stage import Stage
from envloom.core.stand_in import StandIn
from envloom.core.team import TeamSimulator
from envloom.kernels.machine import abandon, copy_bytes
from envloom.kernels.memory import copy_into

_NOTHING, _A_FRAME, _A_RESET = range(3)
_MOST_HEAD_BYTES = 4096


class Exchange:
    """The arrays through which rows ask and the engine answers."""

    def __init__(self, engine: Lockstep, size: int, frames_a_step: int) -> None:
        self.engine = engine
        self._leaves: list[Any] = leaves(engine.plain.observation_space)
        self._action_space: Any = engine.plain.action_space
        examples = {
            key: np.asarray(v) for key, v in (engine.info_keys | engine.outcome_keys).items()
        }
        self.dtype = np.dtype([(key, a.dtype, a.shape) for key, a in examples.items()], align=True)
        self.values = np.zeros((size, self.dtype.itemsize), np.uint8)
        self._values = np.ndarray(size, self.dtype, self.values)
        self.wants, self.answers = np.zeros(size, np.int64), np.zeros(size, np.int64)
        self.actions = np.zeros((size, *self._action_space.shape), self._action_space.dtype)
        self.transitions = np.zeros((size, frames_a_step, 3))
        self.sources = np.zeros((size, len(self._leaves)), np.int64)
        """The address of each leaf of a row's observation."""
        self._kept = np.full((size, len(self._leaves)), None)
        self.seeds: dict[int, int] = {}
        self.options: ResetOptions = None

    def serve(self) -> np.ndarray:
        """Play what the rows want, and give those rows."""
        rows = self.wants.nonzero()[0]
        wants, self.wants[rows] = self.wants[rows], _NOTHING
        if len(stepping := rows[wants == _A_FRAME]):
            self.take(stepping, self.engine.step(stepping, self.actions[stepping]))
        if len(stepping) < len(rows):
            starting = rows[wants == _A_RESET]
            seeds = [self.seeds.pop(row, None) for row in starting.tolist()]
            options, self.options = self.options, None
            self.take(starting, self.engine.reset(starting, seeds, options))
        self.answers[rows] += 1
        return rows

    def take(self, rows: np.ndarray, played: Played) -> None:
        places = self.answers[rows] % self.transitions.shape[1]
        for column, values in enumerate(played[2:]):
            self.transitions[rows, places, column] = values
        for key, values in played.values.items():
            self._values[key][rows] = values
        for at, (leaf, given) in enumerate(zip(self._leaves, played.observations, strict=True)):
            array = np.ascontiguousarray(given, leaf.dtype).reshape(len(rows), *leaf.shape)
            self.sources[rows, at] = array.ctypes.data + array[0].nbytes * np.arange(len(rows))
            self._kept[rows, at] = {"alive": array}


class Follower(Dynamics):
    borrowed = ("wants", "answers", "actions", "transitions", "sources", "values")

    def __init__(self, exchange: Exchange) -> None:
        engine, self.exchange = exchange.engine, exchange
        self.observation_space = engine.plain.observation_space
        self.action_space = engine.plain.action_space
        for name in self.borrowed:
            setattr(self, name, getattr(exchange, name))
        self.row = self.taken = self.head_size = 0
        self.is_alone = True
        """Whether Python steps this row by itself, so that it cannot wait for the others."""
        self.checkpoint = np.zeros(_MOST_HEAD_BYTES, np.uint8)
        self.spans = shared(spans_of(self.observation_space))
        self.own_values = np.zeros(exchange.dtype.itemsize, np.uint8)
        self.info_keys = self.reset_info_keys = tuple(engine.info_keys)  # type: ignore[misc]
        self.outcome_keys = tuple(engine.outcome_keys)  # type: ignore[misc]
        self._names: dict[str, str] = {}
        for key, (dtype, offset) in (exchange.dtype.fields or {}).items():  # type: ignore[misc]
            self._names[key] = f"value_{len(self._names)}"
            setattr(
                self, self._names[key], np.ndarray(dtype.shape, dtype.base, self.own_values, offset)
            )

    block: np.ndarray

    def attribute_of(self, key: str) -> str:
        return self._names[key]

    def commit(self) -> None:
        """What the row has done so far stands."""
        copy_bytes(self.checkpoint.ctypes.data, words_of(self)[1], self.head_size)

    def reset(self) -> None:
        self._await(_A_RESET)

    def step(self, action: Any) -> Transition:
        self.actions[self.row] = action
        given = self.transitions[self.row, self._await(_A_FRAME) % self.transitions.shape[1]]
        return given[0], given[1] != 0, given[2] != 0

    def observe(self, out: Any) -> None:
        self.write(np.int64(self.block.ctypes.data))

    def write(self, address: Any) -> None:
        for leaf in range(len(self.spans)):
            copy_bytes(
                address + self.spans[leaf, 0], self.sources[self.row, leaf], self.spans[leaf, 1]
            )

    def _await(self, wanted: int) -> int:
        if self.taken == self.answers[self.row]:
            self.wants[self.row] = wanted
            if self.is_alone:
                self._serve()
            else:
                copy_bytes(words_of(self)[1], self.checkpoint.ctypes.data, self.head_size)
                abandon()
        copy_into(self.own_values, self.values[self.row])
        self.taken += 1
        return self.taken - 1

    @in_python
    def _serve(self) -> None:
        self.exchange.serve()


class LockstepSimulator(StandIn):
    dynamics: Follower

    def __init__(self, engine: Lockstep, size: int, stages: Sequence[Stage]) -> None:
        frames = math.prod(getattr(stage, "frames", 1) for stage in stages)
        self.engine, self.exchange = engine, Exchange(engine, size, frames)
        super().__init__(Follower(self.exchange), engine.plain)
        self.dynamics.block = self.block
        self.probe_steps, self.noop_action = engine.probe_steps, engine.plain.noop_action

    def own_row(self, row: int) -> None:
        self.dynamics.row = row
        self._forget_answers()

    def prepare(self, seed: int | None, options: ResetOptions) -> None:
        self._forget_answers()
        self.exchange.options = options
        if seed is not None:
            self.exchange.seeds[self.dynamics.row] = seed

    def shown(self) -> Simulator:
        self.engine.show(self.dynamics.row, self._last())
        self.plain.last_seed = self.last_seed
        return self.plain

    def save(self) -> Any:
        return self.engine.save(self.dynamics.row, self._last())

    def load(self, state: Any) -> None:
        self._forget_answers()
        row = self.dynamics.row
        self.exchange.take(np.array([row]), self.engine.load(row, state))
        self.dynamics.own_values[:] = self.exchange.values[row]

    def from_first_release(self, state: Any, frames: int) -> Any:
        return self.engine.from_first_release(state, frames)  # type: ignore[attr-defined]

    def finish_loading(self) -> None:
        self.engine.finish_loading()

    def release(self) -> None:
        self.engine.close()

    def _forget_answers(self) -> None:
        """An error may have left some that the row never took."""
        self.dynamics.taken = int(self.exchange.answers[self.dynamics.row])
        self.exchange.wants[self.dynamics.row] = _NOTHING

    def _last(self) -> Played:
        parts = [np.array(part) for part in split(self.observation_space, self.observe())]
        return Played(parts, self.info() | self.outcome())


class TeamFollower(LockstepSimulator, TeamSimulator):
    """A row whose agents all get the team's reward."""

    def __init__(self, engine: Lockstep, size: int, stages: Sequence[Stage]) -> None:
        super().__init__(engine, size, stages)
        self.team, self.is_void = engine.plain.team, False  # type: ignore[attr-defined]

    play = LockstepSimulator.step

    @property  # type: ignore[override]
    def rewards(self) -> np.ndarray:  # type: ignore[override]
        transitions = self.exchange.transitions[self.dynamics.row]
        return np.full(
            len(self.team.agents), transitions[(self.dynamics.taken - 1) % len(transitions), 0]
        )

    def state(self) -> Any:
        return self.shown().state()  # type: ignore[attr-defined]
