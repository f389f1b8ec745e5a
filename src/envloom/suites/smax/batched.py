"""Many SMAX battles in one compiled call.

The call is a loop over rows. `jax.vmap` takes half the time, but rounds some positions differently.
"""

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from envloom.core.lockstep import Asked, Lockstep, Played, Shown
from envloom.core.spaces import split
from envloom.core.suite import Recipe
from envloom.core.team import ACTION_MASK, ALIVE, OBSERVATION, STATE
from envloom.kernels.draws import RowGenerators
from envloom.suites.smax.simulator import CompiledMap, SmaxBattle, jax

_LEAST_CAPACITY = 32


class _Table(NamedTuple):
    """All that a call takes and gives, with a row for each battle."""

    world: Any
    shown: Any
    keys: Any
    actions: Any
    queue: Any
    """The rows to play, in order, then -1."""


class _Packing:
    """Lays a table's arrays side by side, one block for each dtype: JAX charges by the array."""

    def __init__(self, table: _Table) -> None:
        leaves, self._structure = jax.tree.flatten(table)
        self._places = []
        widths: collections.Counter[str] = collections.Counter()
        for leaf in leaves:
            start = widths[leaf.dtype.name]
            widths[leaf.dtype.name] += leaf[0].size
            self._places.append((leaf.dtype.name, start, widths[leaf.dtype.name], leaf.shape))

    def packed(self, table: _Table, library: Any) -> dict[str, Any]:
        blocks = collections.defaultdict(list)
        for leaf in jax.tree.leaves(table):
            blocks[leaf.dtype.name].append(leaf.reshape(len(leaf), -1))
        return {dtype: library.concatenate(parts, 1) for dtype, parts in blocks.items()}

    def table(self, blocks: dict[str, Any]) -> Any:
        """Of NumPy's blocks it gives views."""
        leaves = [blocks[dtype][:, a:b].reshape(shape) for dtype, a, b, shape in self._places]
        return jax.tree.unflatten(self._structure, leaves)


class _Mapped:
    """A map's reset and step for the rows in a packed table's queue."""

    def __init__(self, single: CompiledMap, size: int) -> None:
        def reset(row: Any, table: _Table) -> Any:
            return single.traced_reset(table.keys[row])

        def step(row: Any, table: _Table) -> Any:
            world = jax.tree.map(lambda leaf: leaf[row], table.world)
            return single.traced_step(table.keys[row], world, table.actions[row])

        with jax.default_device(jax.devices("cpu")[0]):
            key, actions = np.zeros(2, np.uint32), np.zeros(single.env.num_allies, np.int32)
            one = _Table(*single.reset(key), key, actions, np.int32(0))  # type: ignore[call-arg]
            blank = jax.tree.map(lambda leaf: np.zeros((size, *leaf.shape), leaf.dtype), one)
            self.packing = _Packing(blank)
            self.blank = self.packing.packed(blank, np)
            self.reset, self.step = (
                jax.jit(_over_rows(function, self.packing)).lower(self.blank).compile()
                for function in (reset, step)
            )


def _over_rows(function: Callable[..., Any], packing: _Packing) -> Callable[..., Any]:
    def mapped(blocks: dict[str, Any]) -> Any:
        table = packing.table(blocks)

        def write(at: Any, written: Any) -> Any:
            row = table.queue[at]
            put = jax.lax.dynamic_update_index_in_dim
            return jax.tree.map(
                lambda leaf, value: put(leaf, jax.numpy.asarray(value, leaf.dtype), row, 0),
                written,
                function(row, table),
            )

        world, shown = jax.lax.fori_loop(0, (table.queue >= 0).sum(), write, table[:2])
        return packing.packed(table._replace(world=world, shown=shown), jax.numpy)

    return mapped


_mapped = functools.cache(_Mapped)


class SmaxBatch(Lockstep):
    plain: SmaxBattle
    probe_steps = 4

    def __init__(self, recipe: Recipe, size: int) -> None:
        self.plain = SmaxBattle(recipe.task, recipe.settings.keywords, recipe.render_mode)
        self._allies = len(self.plain.team.agents)
        # Each capacity takes seconds to compile, and rows that are not listed take no time.
        capacity = max(_LEAST_CAPACITY, 1 << (size - 1).bit_length())
        self._mapped = _mapped(self.plain.map, capacity)
        self._blocks = {dtype: block.copy() for dtype, block in self._mapped.blank.items()}
        self._table = self._mapped.packing.table(self._blocks)
        self._keys = np.zeros((capacity, 2), np.uint32)
        self._scores = np.zeros(capacity)
        self._generators = RowGenerators(size)

    def play(self, asked: Asked) -> Iterator[Played]:
        for row, seed in asked.seeds.items():
            self._generators[row] = np.random.default_rng(seed)
        if len(starting := asked.rows[asked.starts]):
            self._scores[starting] = 0
            self._run(self._mapped.reset, starting)
            yield self._played(starting)
        if len(starting) < len(asked.rows):
            yield self._step(asked.rows[~asked.starts], asked.actions[~asked.starts])

    def _step(self, rows: np.ndarray, actions: np.ndarray) -> Played:
        self._table.actions[rows] = actions
        self._run(self._mapped.step, rows)
        *_, rewards, has_ended = self._table.shown
        self._scores[rows] += (rewards := rewards[rows])
        allies, enemies = self._alive(rows)
        is_decided: Any = ~(allies.any(1) & enemies.any(1))
        return self._played(rows, rewards, is_decided, has_ended[rows] & ~is_decided)

    def show(self, row: int, last: Shown) -> None:
        plain, seen = self.plain, self._observations(row)
        plain.world = jax.tree.map(lambda leaf: leaf[row].copy(), self._table.world)
        plain.show(seen[OBSERVATION], seen[ACTION_MASK], seen[ALIVE], seen[STATE])
        plain.scores, plain.rng = np.full(self._allies, self._scores[row]), self._generators[row]

    def load(self, row: int, state: Any) -> Played:
        plain = self.plain
        plain.load(state)
        seen = plain.observation
        values = plain.world, (seen[OBSERVATION], seen[ACTION_MASK], seen[STATE], 0.0, False)
        for leaf, value in zip(*map(jax.tree.leaves, (self._table[:2], values)), strict=True):
            leaf[row] = value
        self._scores[row], self._generators[row] = plain.scores[0], plain.rng
        return self._played(np.array([row]))

    def _played(self, rows: np.ndarray, *transitions: Any) -> Played:
        allies, enemies = self._alive(rows)
        outcomes = {
            "won": allies.any(1) & ~enemies.any(1),
            "dead_allies": (~allies).sum(1),
            "dead_enemies": (~enemies).sum(1),
            "agent_scores": self._scores[rows, None].repeat(self._allies, 1),
        }
        parts = split(self.plain.observation_space, self._observations(rows))
        return dataclasses.replace(Played(rows, parts, {}, *transitions), outcomes=outcomes)

    def _run(self, call: Callable[..., Any], rows: np.ndarray) -> None:
        table = self._table
        self._generators.words(rows, self._keys)
        table.keys[:], table.queue[: len(rows)], table.queue[len(rows) :] = self._keys, rows, -1
        # All must be done before any block that the call reads is written.
        for dtype, block in jax.tree.map(np.asarray, call(self._blocks)).items():
            self._blocks[dtype][...] = block

    def _alive(self, index: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        alive = self._table.world.state.unit_alive[index]
        return alive[..., : self._allies], alive[..., self._allies :]

    def _observations(self, index: np.ndarray | int) -> dict[str, np.ndarray]:
        observations, masks, states = (leaf[index] for leaf in self._table.shown[:3])
        alive = self._alive(index)[0]
        return {OBSERVATION: observations, ACTION_MASK: masks, ALIVE: alive, STATE: states}
