"""A lockstep engine with no plain twin. One environment of it is a batch of one."""

import abc
import collections
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from envloom.core.batched_path import BatchedPath
from envloom.core.dynamics import DynamicsSimulator
from envloom.core.lockstep import Asked, Lockstep, Played, Shown, asked_of_one, entry_of
from envloom.core.seeding import generator_from_state
from envloom.core.simulator import ResetOptions, Simulator, Transition
from envloom.core.spaces import Space, is_shareable, join, leaves
from envloom.core.suite import Recipe
from envloom.errors import RefusedOptionError, RefusedSnapshotError, UnsupportedError
from envloom.stages.compilable import fits_lockstep, is_compilable_action

Opener = Callable[[Recipe, int, int], "Source"]
"""Takes the recipe and the numbers of rows and threads."""


class Source(Lockstep):
    plain: "OneRow"
    has_twin = False

    def __init__(
        self, name: str, observations: Space, actions: Space, render_mode: str | None = None
    ) -> None:
        self.name = name
        for space in (observations, actions):
            if not is_shareable(space):
                raise UnsupportedError(f"{name} has the space {space}, which is not of arrays.")
        self._generators: dict[int, Any] = collections.defaultdict(np.random.default_rng)
        self.plain = OneRow(self, observations, actions, render_mode)

    def play(self, asked: Asked) -> list[Played]:
        for row, seed in asked.seeds.items():
            self._generators[row] = np.random.default_rng(seed)
        return self.answer(asked)

    @abc.abstractmethod
    def answer(self, asked: Asked) -> list[Played]: ...

    def generator(self, row: int) -> np.random.Generator:
        """For stages. The engine has random numbers of its own."""
        return self._generators[row]  # type: ignore[no-any-return]

    def render(self, row: int) -> Any:
        return None

    def state_of(self, row: int) -> Any:
        raise RefusedSnapshotError(f"{self.name} cannot save its state.")

    def put(self, row: int, state: Any) -> None:
        raise RefusedSnapshotError(f"{self.name} cannot restore a state.")

    def reseed(self, row: int, seed: int) -> None:
        self._generators[row] = np.random.default_rng(seed)

    def show(self, row: int, last: Shown) -> None:
        self.plain.row, self.plain.last = row, last

    def load(self, row: int, state: Any) -> Played:
        self.put(row, state["engine"])
        self._generators[row] = generator_from_state(state["generator"])
        return Played(np.array([row]), [np.array([part]) for part in state["observations"]], {})

    def close(self) -> None:
        pass


class OneRow(Simulator):
    def __init__(
        self, source: Source, observations: Space, actions: Space, render_mode: str | None
    ) -> None:
        self._source, self.render_mode = source, render_mode
        self.observation_space, self.action_space = observations, actions
        if type(source).render is not Source.render:
            self.metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # type: ignore[misc]
        self.row, self.last = 0, Shown([], {})
        self._action, self._end = actions.sample(), (False, False)

    @property
    def rng(self) -> np.random.Generator:  # type: ignore[override]
        return self._source.generator(self.row)

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self._take(self._source.play(asked_of_one(0, self._action, True, seed, options))[-1])

    def step(self, action: Any) -> Transition:
        if any(self._end):
            return 0.0, *self._end  # the engine would begin another game unasked
        (played,) = self._source.play(asked_of_one(0, action, False))
        self._take(played)
        self._end = bool(played.terminated[0]), bool(played.truncated[0])
        return float(played.rewards[0]), *self._end

    def observe(self) -> Any:
        return join(self.observation_space, (part[()] for part in self.last.observations))

    def info(self) -> dict[str, Any]:
        return self.last.info

    def render(self) -> Any:
        return self._source.render(self.row) if self.render_mode else None

    def reseed(self, seed: int) -> None:
        self._source.reseed(self.row, seed)

    def save(self) -> Any:
        return {
            "engine": self._source.state_of(self.row),
            "observations": [np.array(part) for part in self.last.observations],
            "generator": self.rng.bit_generator.state,
        }

    def load(self, state: Any) -> None:
        self._take(self._source.load(0, state))

    def close(self) -> None:
        self._source.close()

    def _take(self, played: Played) -> None:
        pairs = zip(leaves(self.observation_space), played.observations, strict=True)
        parts = [np.array(part[0], leaf.dtype).reshape(leaf.shape or ()) for leaf, part in pairs]
        self.last, self._end = Shown(parts, entry_of(played.infos, 0)), (False, False)


def path_on(
    name: str, opener: Opener, recipe: Recipe, own_mode: AutoresetMode | None = None
) -> BatchedPath | str:
    if not fits_lockstep(recipe.stages):
        return "these stages need an environment each"
    return BatchedPath(name, functools.partial(_open_rows, opener), own_mode=own_mode)


def _open_rows(opener: Opener, recipe: Recipe, rows: int, threads: int) -> DynamicsSimulator:
    from envloom.compiled.lockstep import LockstepSimulator  # loads Numba

    source = opener(recipe, rows, threads)
    if not is_compilable_action(space := source.plain.action_space):
        source.close()
        raise RefusedOptionError(
            f"In a batch, an action is a number or a flat array, and {source.name} has {space}. "
            "With tuned=False each environment is a batch of its own."
        )
    return LockstepSimulator(source, rows, recipe.stages)
