"""A row whose whole step is compiled: stages, autoreset, outcome, info and observation."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from envloom.compiled.chain import Chain
from envloom.compiled.lockstep import Follower
from envloom.compiled.lowering import words_of
from envloom.compiled.twin import shared, source_layer
from envloom.core.dynamics import IS_SINGLE, spans_of
from envloom.core.score import OUTCOME_KEYS
from envloom.core.stand_in import StandIn
from envloom.kernels.machine import copy_bytes
from envloom.stages import EndOnLifeLoss, Randomize
from envloom.vector.row import Row

_OUTCOME_SIZE = len(OUTCOME_KEYS)
_OWN_INFOS = 2
_FLAGS = ("due", "lost", "terminated", "truncated", "starts", "is_double")
DRAWN = "the drawn values"
OBSERVED, FINAL, COPIED = range(3)
"""A row's `targets` are the addresses of these arrays, for each leaf. The last may be 0."""


class CompiledRow(Row):
    """The template of all rows. Its borrowed arrays only show their types."""

    links = ("top",)
    borrowed = (
        *_FLAGS,
        *("rewards", "raw_rewards", "outcomes", "final_outcomes", "actions"),
        *("targets", "infos", "final_infos"),
    )

    def __init__(self, chain: Chain) -> None:
        self.board = chain.board
        self.top: Any = chain.top
        dynamics = self.board.simulator.dynamics
        self.follower = dynamics if isinstance(dynamics, Follower) else None
        self.may_cut_short = any(isinstance(stage, EndOnLifeLoss) for stage in chain.stages)
        self.at, self.agents, self.autoresets, self.resets_at_once = 0, 1, False, False
        for name in _FLAGS:
            setattr(self, name, np.zeros(1, bool))
        self.rewards, self.raw_rewards = np.zeros(1), np.zeros(1)
        self.outcomes, self.final_outcomes = (
            np.zeros((1, _OUTCOME_SIZE)),
            np.zeros((1, _OUTCOME_SIZE)),
        )
        space = self.top.action_space
        is_float = np.dtype(space.dtype).kind == "f"
        self.actions = np.zeros((1, *(space.shape or ())), np.float64 if is_float else space.dtype)
        self.action = np.zeros(space.shape or 1, space.dtype if is_float else np.int64)

        source = source_layer(self.top)
        self.spans = shared(spans_of(self.top.observation_space))
        self.targets = np.zeros((3, len(self.spans)), np.int64)
        self.block = source.block
        writer = getattr(source, "dynamics", source)
        self.writes_directly = hasattr(writer, "write") and len(self.spans) == 1

        self.randomizers = [stage for stage in chain.stages if isinstance(stage, Randomize)]
        drawn = [(DRAWN, _drawn_dtype(stage)) for stage in self.randomizers]
        own = [("cut_short", bool), ("is_reset", bool)]
        self.info_dtype = np.dtype([*own, *_reported(dynamics), *drawn], align=True)
        self.infos, self.final_infos = (np.zeros((1, self.info_dtype.itemsize), "u1") for _ in "12")
        self.reported = shared(
            np.zeros((len(self.info_dtype.names or ()) - _OWN_INFOS, 3)), np.int64
        )
        """Where each value of an info is in a row, where it goes, and its size."""

    def advance(self) -> bool:
        _commit(self.follower)
        reward, terminated, truncated = self._play()
        at = self.at
        for agent in range(self.agents):  # each of a team gets the team's
            self.rewards[at * self.agents + agent] = reward
        self.raw_rewards[at] = self.board.raw_reward
        self.terminated[at], self.truncated[at] = terminated, truncated
        self._report()
        return bool(terminated or truncated)

    def _play(self) -> Any:
        return self.board.play(self.top, self.actions[self.at])

    def begin(self, is_seeded: bool) -> None:
        _commit(self.follower)
        self.board.begin(self.top, 0 if is_seeded else None, None)
        self._report()

    def keep_final(self) -> None:
        at, targets = self.at, self.targets
        for leaf in range(len(self.spans)):
            size = self.spans[leaf, 1]
            copy_bytes(targets[FINAL, leaf] + at * size, targets[OBSERVED, leaf] + at * size, size)
        size = self.infos.shape[1]
        copy_bytes(self.final_infos[at].ctypes.data, self.infos[at].ctypes.data, size)

    def _report(self) -> None:
        at, result, targets, info = self.at, self.board.result, self.targets, self.infos[self.at]
        if result[1]:
            for key in range(_OUTCOME_SIZE):
                self.outcomes[at, key] = result[key]
            info[0], result[1] = result[_OUTCOME_SIZE], 0
        info[1] = not self.board.simulator.elapsed  # a start sequence leaves a step's info
        row, reported = words_of(self)[1], self.reported
        for key in range(len(reported)):
            copy_bytes(
                np.int64(info.ctypes.data) + reported[key, 1],
                row + reported[key, 0],
                reported[key, 2],
            )
        if not self.writes_directly:
            self.top.observe()
        for leaf in range(len(self.spans)):
            start, size = self.spans[leaf, 0], self.spans[leaf, 1]
            target = targets[OBSERVED, leaf] + at * size
            if self.writes_directly:
                self.top.write(target)
            else:
                copy_bytes(target, np.int64(self.block.ctypes.data) + start, size)
            if targets[COPIED, leaf]:
                copy_bytes(targets[COPIED, leaf] + at * size, target, size)


class _VectorRow(CompiledRow):
    """For actions that are arrays. Floats travel as float64, and are played as they were given."""

    def _play(self) -> Any:
        given, action = self.actions[self.at], self.action
        for index in range(len(action)):
            action[index] = given[index]
        return self.board.play(self.top, action)


class _FloatRow(CompiledRow):
    is_double: np.ndarray

    def _play(self) -> Any:
        given, action = self.actions[self.at], self.action
        if self.is_double[self.at]:
            return self.board.play(self.top, given)
        for index in range(len(action)):
            action[index] = given[index]
        return self.board.play(self.top, action)


def _commit(follower: Follower | None) -> None:
    if follower is not None:
        follower.commit()


def _reported(dynamics: Any) -> Iterator[tuple[str, Any, tuple[int, ...]]]:
    keys = (*dynamics.info_keys, *dynamics.reset_info_keys, *dynamics.outcome_keys)
    for key in dict.fromkeys(keys + (IS_SINGLE,) * bool(dynamics.single_keys)):
        value = np.asarray(getattr(dynamics, dynamics.attribute_of(key)))
        yield key, value.dtype, value.shape


def _drawn_dtype(stage: Randomize) -> np.dtype[Any]:
    return np.dtype([(target.path, np.float64, target.shape) for target in stage.targets])


class Batch:
    """The compiled rows of one plan, which are the shard's rows `places`."""

    def __init__(self, chain: Chain, places: Sequence[int]) -> None:
        space, self.places = chain.top.action_space, np.array(places, np.intp)
        kind = _FloatRow if np.dtype(space.dtype).kind == "f" else _VectorRow
        self.template = (CompiledRow if isinstance(space, spaces.Discrete) else kind)(chain)
        self._rows = rows = chain.rows(len(places), self.template)
        self._board, self._simulator = chain.board, chain.board.simulator
        self._blank = rows.memory[0, : rows.layout.head_size].copy()
        self.simulators = chain.simulators(rows)
        self.exchange = getattr(self._simulator, "exchange", None)
        self.entry = rows.entry(self.template, "run")
        self.addresses = rows.address_of(np.arange(len(places)))

    def renew_first_row(self) -> None:
        """As it was before it was probed."""
        self.simulators[0].prepare(int(np.random.SeedSequence().generate_state(1)[0]), None)
        self._rows.memory[0, : len(self._blank)] = self._blank
        self.simulators[0].own_row(0)

    def point_at(self, arrays: dict[str, Any], is_compiled: np.ndarray) -> None:
        """Give the rows the shard's arrays and numbers."""
        rows, template, dynamics = self._rows, self.template, self._simulator.dynamics
        for name, value in (arrays | {"at": self.places}).items():
            is_array = name in template.borrowed
            rows.column(template, name)[:] = np.asarray(value).ctypes.data if is_array else value
        rows.column(self._board, "is_watched")[:] = ~is_compiled[self.places]
        if template.follower is not None:
            assert rows.layout.head_size <= template.follower.checkpoints.shape[1]
            rows.column(dynamics, "is_alone")[:] = ~is_compiled[self.places]
            rows.column(dynamics, "head_size")[:] = rows.layout.head_size
        template.reported.flags.writeable = True
        fields: Any = template.info_dtype.fields
        for entry, key in zip(template.reported, list(fields)[_OWN_INFOS:], strict=True):
            dtype, place = fields[key]
            if key == DRAWN:
                entry[:] = rows.offset(template.randomizers[0], "drawn"), place, dtype.itemsize
            else:
                entry[:] = rows.offset(dynamics, dynamics.attribute_of(key)), place, dtype.itemsize

    def cause(self, error: BaseException, at: int) -> BaseException:
        return self._rows.cause(error, int(self.places.searchsorted(at)))

    def frames(self, is_compiled: np.ndarray) -> int:
        return int(self._rows.column(self._board, "all_frames")[is_compiled[self.places]].sum())

    def finish_loading(self) -> None:
        if isinstance(self._simulator, StandIn):
            self._simulator.finish_loading()

    def close(self) -> None:
        self._simulator.release()
