"""Runs compiled rows above a `Lockstep` engine.

A row asks for frames one by one, and the engine plays them for all rows at once. So a row whose
frame is not there yet notes what it wants, and goes back to the start of its step or reset. Once
the engine has played, it runs again, and finds its frames waiting. Stages that draw random numbers
or keep a history beneath a repeat could not go back, so `fits_lockstep` refuses those.

Where the stages leave actions alone, what each row will want is known, and the engine plays first.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from envloom.compiled.lowering import words_of
from envloom.compiled.twin import shared
from envloom.core.dynamics import Dynamics, in_python, new_block, parts_of, spans_of
from envloom.core.frames import copied
from envloom.core.lockstep import Asked, Lockstep, Played, Shown, entry_of
from envloom.core.simulator import ResetOptions, Simulator, Transition
from envloom.core.spaces import leaves, split
from envloom.core.stage import Stage
from envloom.core.stand_in import StandIn
from envloom.core.team import TeamSimulator
from envloom.kernels.machine import abandon, copy_bytes
from envloom.kernels.memory import address_of
from envloom.stages.compilable import passes_actions_on

_NOTHING, _A_FRAME, _A_RESET = range(3)
_MOST_HEAD_BYTES = 4096


class Exchange:
    """The arrays through which rows ask and the engine answers."""

    def __init__(self, engine: Lockstep, size: int, stages: Sequence[Stage]) -> None:
        self.engine = engine
        self.can_play_ahead = passes_actions_on(stages)
        self._leaves: list[Any] = leaves(engine.plain.observation_space)
        space: Any = engine.plain.action_space
        self._all_rows = np.arange(size)
        self.wants, self.answers = np.zeros(size, np.int64), np.zeros(size, np.int64)
        self.actions = np.zeros((size, *space.shape), space.dtype)
        frames = math.prod(getattr(stage, "frames", 1) for stage in stages)
        self.rewards = np.zeros((frames, size))
        self.terminated, self.truncated = (np.zeros((frames, size), bool) for _ in "12")
        self.sources = np.zeros((len(self._leaves), size), np.int64)
        """The address of each leaf of a row's observation."""
        spans = spans_of(engine.plain.observation_space)
        self._offsets = [length * self._all_rows for _, length in spans]
        self.checkpoints = np.zeros((size, _MOST_HEAD_BYTES), np.uint8)
        """Apart from the rows, which then lie close together."""
        self.seeds: dict[int, int] = {}
        self.options: ResetOptions = None
        self._last_of_all: Played | None = None
        self._since: dict[int, Played] = {}
        """These two keep the observations alive."""

    def play_ahead(self, actions: np.ndarray, starts: np.ndarray) -> list[Played]:
        """A step of all rows, none of which has asked yet."""
        return self._play(Asked(self._all_rows, actions, starts, {}))

    def serve(self) -> tuple[np.ndarray, list[Played]]:
        """Play what the rows want, and give those rows."""
        rows = self.wants.nonzero()[0]
        if not len(rows):
            return rows, []
        starts, self.wants[rows] = self.wants[rows] == _A_RESET, _NOTHING
        seeded = [row for row in rows[starts].tolist() if row in self.seeds] if self.seeds else []
        seeds = {row: self.seeds.pop(row) for row in seeded}
        options, self.options = self.options, None
        return rows, self._play(Asked(rows, self.actions[rows], starts, seeds, options))

    def take(self, played: Played) -> None:
        rows: Any = played.rows
        count = len(rows)
        if count == len(self._all_rows):
            rows, self._last_of_all = slice(None), played
            self._since.clear()
        else:
            self._since.update(dict.fromkeys(rows.tolist(), played))
        frames = len(self.rewards)
        places = (0, rows) if frames == 1 else (self.answers[rows] % frames, played.rows)
        self.rewards[places] = played.rewards
        self.terminated[places], self.truncated[places] = played.terminated, played.truncated
        arrays = []
        for at, (leaf, given) in enumerate(zip(self._leaves, played.observations, strict=True)):
            arrays.append(np.ascontiguousarray(given, leaf.dtype).reshape(count, *leaf.shape))
            self.sources[at, rows] = self._offsets[at][:count] + address_of(arrays[at])
        played.observations = arrays

    def has_played(self, row: int) -> bool:
        return self._last_of_all is not None or row in self._since

    def last(self, row: int) -> tuple[Played, int]:
        """What the row was last in, and where."""
        played = self._since.get(row, self._last_of_all)
        assert played is not None
        return played, int(played.rows.searchsorted(row))

    def _play(self, asked: Asked) -> list[Played]:
        parts = list(self.engine.play(asked))
        for played in parts:
            self.take(played)
        if len(asked.rows) == len(self.answers):
            self.answers += 1
        else:
            self.answers[asked.rows] += 1
        return parts


class Follower(Dynamics):
    borrowed = (
        *("wants", "answers", "actions", "checkpoints"),
        *("rewards", "terminated", "truncated", "sources"),
    )
    block: np.ndarray
    wants: np.ndarray
    answers: np.ndarray
    actions: np.ndarray
    checkpoints: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    sources: np.ndarray

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.observation_space = exchange.engine.plain.observation_space
        self.action_space = exchange.engine.plain.action_space
        for name in self.borrowed:
            setattr(self, name, getattr(exchange, name))
        self.row = self.taken = self.head_size = 0
        self.is_alone = True
        """Whether Python steps this row by itself, so that it cannot wait for the others."""
        self.spans = shared(spans_of(self.observation_space))

    def commit(self) -> None:
        """What the row has done so far stands."""
        if self.answers[self.row] - self.taken < len(self.rewards):  # or it will not go back
            copy_bytes(self.checkpoints[self.row].ctypes.data, words_of(self)[1], self.head_size)

    def reset(self) -> None:
        self._await(_A_RESET)

    def step(self, action: Any) -> Transition:
        row, frames = self.row, len(self.rewards)
        if self.taken == self.answers[row]:
            self.actions[row] = action
        taken = self._await(_A_FRAME)
        at = 0 if frames == 1 else taken % frames
        return self.rewards[at, row], self.terminated[at, row], self.truncated[at, row]

    def observe(self, out: Any) -> None:
        self.write(np.int64(self.block.ctypes.data))

    def write(self, address: Any) -> None:
        for leaf in range(len(self.spans)):
            copy_bytes(
                address + self.spans[leaf, 0], self.sources[leaf, self.row], self.spans[leaf, 1]
            )

    def _await(self, wanted: int) -> int:
        if self.taken == self.answers[self.row]:
            self.wants[self.row] = wanted
            if self.is_alone:
                self._serve()
            else:
                copy_bytes(
                    words_of(self)[1], self.checkpoints[self.row].ctypes.data, self.head_size
                )
                abandon()
        self.taken += 1
        return self.taken - 1

    @in_python
    def _serve(self) -> None:
        self.exchange.serve()


class LockstepSimulator(StandIn):
    dynamics: Follower

    def __init__(self, engine: Lockstep, size: int, stages: Sequence[Stage]) -> None:
        self.engine, self.exchange = engine, Exchange(engine, size, stages)
        super().__init__(Follower(self.exchange), engine.plain)
        self.dynamics.block, self.has_twin = self.block, engine.has_twin
        self.probe_steps, self.noop_action = engine.probe_steps, engine.plain.noop_action

    def own_row(self, row: int) -> None:
        self.dynamics.row = row
        self._forget_answers()

    def prepare(self, seed: int | None, options: ResetOptions) -> None:
        self._forget_answers()
        self.exchange.options = options
        if seed is not None:
            self.exchange.seeds[self.dynamics.row] = seed

    def info(self) -> dict[str, Any]:
        played, at = self.exchange.last(self.dynamics.row)
        return entry_of(played.infos, at)

    def outcome(self) -> dict[str, Any]:
        played, at = self.exchange.last(self.dynamics.row)
        return copied(entry_of(played.outcomes, at))  # type: ignore[no-any-return]

    def shown(self) -> Simulator:
        self.engine.show(self.dynamics.row, self._last())
        self.plain.last_seed = self.last_seed
        return self.plain

    def save(self) -> Any:
        return self.engine.save(self.dynamics.row, self._last())

    def load(self, state: Any) -> None:
        self._forget_answers()
        row = self.dynamics.row
        self.exchange.seeds.pop(row, None)
        self.exchange.take(self.engine.load(row, state))

    def set_parameter(self, name: str, value: Any) -> bool:
        return self.engine.set_parameter(self.dynamics.row, name, value)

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

    def _last(self) -> Shown:
        if not self.exchange.has_played(self.dynamics.row):
            blank = parts_of(self.observation_space, new_block(self.observation_space))
            return Shown(blank, {})
        parts = [np.array(part) for part in split(self.observation_space, self.observe())]
        return Shown(parts, self.info())


class TeamFollower(LockstepSimulator, TeamSimulator):
    """A row whose agents all get the team's reward."""

    def __init__(self, engine: Lockstep, size: int, stages: Sequence[Stage]) -> None:
        super().__init__(engine, size, stages)
        self.team, self.is_void = engine.plain.team, False  # type: ignore[attr-defined]

    play = LockstepSimulator.step  # type: ignore[assignment]

    @property
    def rewards(self) -> np.ndarray:  # type: ignore[override]
        rewards = self.exchange.rewards[:, self.dynamics.row]
        return np.full(len(self.team.agents), rewards[(self.dynamics.taken - 1) % len(rewards)])

    def state(self) -> Any:
        return self.shown().state()  # type: ignore[attr-defined]
