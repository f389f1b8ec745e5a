"""Many SMAX battles in one compiled call.

The call is a loop over rows. `jax.vmap` takes half the time, but rounds some positions differently.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from envloom.core.batched_simulator import ArraySimulator, FrameResult, Index, Seeds, seeded
from envloom.core.simulator import ResetOptions
from envloom.core.spaces import split
from envloom.core.suite import Recipe
from envloom.core.team import ACTION_MASK, ALIVE, OBSERVATION, STATE
from envloom.kernels.draws import RowGenerators
from envloom.suites.smax.simulator import CompiledMap, SmaxBattle, jax

_LEAST_CAPACITY = 32


class _Mapped:
    """A map's reset and step for the first `count` of `rows`. A `table` is what they give."""

    def __init__(self, single: CompiledMap, size: int) -> None:
        def reset(row: Any, keys: Any, table: Any) -> Any:
            return single.traced_reset(keys[row])

        def step(row: Any, keys: Any, table: Any, actions: Any) -> Any:
            world = jax.tree.map(lambda leaf: leaf[row], table[0])
            return single.traced_step(keys[row], world, actions[row])

        with jax.default_device(jax.devices("cpu")[0]):
            one = single.reset(np.zeros(2, np.uint32))
            self.blank = jax.tree.map(lambda leaf: np.zeros((size, *leaf.shape), leaf.dtype), one)
            given = (
                np.int32(0),
                np.zeros(size, np.int32),
                np.zeros((size, 2), np.uint32),
                self.blank,
            )
            actions = np.zeros((size, single.env.num_allies), np.int32)
            self.reset = jax.jit(_over_rows(reset)).lower(*given).compile()
            self.step = jax.jit(_over_rows(step)).lower(*given, actions).compile()


def _over_rows(function: Callable[..., Any]) -> Callable[..., Any]:
    def mapped(count: Any, rows: Any, keys: Any, table: Any, *others: Any) -> Any:
        def write(at: Any, written: Any) -> Any:
            row = rows[at]
            values = function(row, keys, table, *others)
            put = jax.lax.dynamic_update_index_in_dim
            return jax.tree.map(
                lambda leaf, value: put(leaf, jax.numpy.asarray(value, leaf.dtype), row, 0),
                written,
                values,
            )

        return jax.lax.fori_loop(0, count, write, table)

    return mapped


_mapped = functools.cache(_Mapped)


class SmaxBatch(ArraySimulator):
    plain: SmaxBattle
    frame_limit = np.inf
    probe_steps = 4

    def __init__(self, recipe: Recipe, size: int) -> None:
        self.plain = SmaxBattle(recipe.task, recipe.settings.keywords, recipe.render_mode)
        self.size = size
        self._allies = len(self.plain.team.agents)

    def start(self, threads: int) -> None:
        # Each capacity takes seconds to compile, and rows that are not listed take no time.
        size = max(_LEAST_CAPACITY, 1 << (self.size - 1).bit_length())
        self._mapped = _mapped(self.plain.map, size)
        self._table = self._mapped.blank
        self._rows = np.arange(self.size, dtype=np.intp)
        self._keys = np.zeros((size, 2), np.uint32)
        self._actions = np.zeros((size, self._allies), np.int32)
        self._scores = np.zeros(size)
        self._generators = RowGenerators(self.size)

    def reset(
        self, rows: np.ndarray, seeds: Seeds, options: ResetOptions, out: list[np.ndarray]
    ) -> dict[str, np.ndarray]:
        for row, seed in seeded(rows, seeds) if seeds else ():
            if seed is not None:
                self._generators[row] = np.random.default_rng(seed)
        self._scores[rows] = 0
        self._run(self._mapped.reset, rows)
        self.observe(rows, out)
        return {}

    def step(self, index: Index, actions: np.ndarray) -> FrameResult:
        index = self._rows[index]
        self._actions[index] = actions
        self._run(self._mapped.step, index, self._actions)
        *_, rewards, has_ended = self._table[1]
        rewards = rewards[index].astype(np.float64)
        self._scores[index] += rewards
        allies, enemies = self._alive(index)
        is_decided: Any = ~(allies.any(1) & enemies.any(1))
        return rewards, is_decided, has_ended[index] & ~is_decided

    def observe(self, index: Index, out: list[np.ndarray]) -> None:
        parts = split(self.plain.observation_space, self._observations(self._rows[index]))
        for column, part in zip(out, parts, strict=True):
            column[index] = part

    def info(self) -> dict[str, np.ndarray]:
        return {}

    def outcomes(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        allies, enemies = self._alive(rows)
        return {
            "won": allies.any(1) & ~enemies.any(1),
            "dead_allies": np.count_nonzero(~allies, 1),
            "dead_enemies": np.count_nonzero(~enemies, 1),
            "agent_scores": self._scores[rows, None].repeat(self._allies, 1),
        }

    def generator(self, row: int) -> tuple[Any, int]:
        return self._generators[row], -1

    def show(self, row: int, frames: int) -> None:
        plain, seen = self.plain, self._observations(row)
        plain.world = jax.tree.map(lambda leaf: leaf[row], self._table[0])
        plain.show(seen[OBSERVATION], seen[ACTION_MASK], seen[ALIVE], seen[STATE])
        plain.scores, plain.rng = np.full(self._allies, self._scores[row]), self._generators[row]

    def load(self, row: int, state: Any) -> Any:
        plain = self.plain
        plain.load(state)
        if self._table is self._mapped.blank or not self._table[1][0].flags.writeable:
            self._table = jax.tree.map(np.array, self._table)
        seen = plain.observation
        values = plain.world, (seen[OBSERVATION], seen[ACTION_MASK], seen[STATE], 0.0, False)
        for leaf, value in zip(*map(jax.tree.leaves, (self._table, values)), strict=True):
            leaf[row] = value
        self._scores[row], self._generators[row] = plain.scores[0], plain.rng
        return seen

    def _run(self, call: Callable[..., Any], rows: np.ndarray, *others: np.ndarray) -> None:
        self._generators.words(rows, self._keys)
        padded = np.zeros(len(self._keys), np.int32)
        padded[: len(rows)] = rows
        table = call(np.int32(len(rows)), padded, self._keys, self._table, *others)
        self._table = jax.tree.map(np.asarray, table)

    def _alive(self, index: Index | int) -> tuple[np.ndarray, np.ndarray]:
        alive = self._table[0].state.unit_alive[index]
        return alive[..., : self._allies], alive[..., self._allies :]

    def _observations(self, index: Index | int) -> dict[str, np.ndarray]:
        observations, masks, states = (leaf[index] for leaf in self._table[1][:3])
        alive = self._alive(index)[0]
        return {OBSERVATION: observations, ACTION_MASK: masks, ALIVE: alive, STATE: states}
