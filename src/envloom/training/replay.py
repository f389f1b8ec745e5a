"""A replay memory that holds each frame once."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from envloom.core.spaces import Space, is_array, leaves
from envloom.core.stage import Role
from envloom.core.team import reward_shape_of
from envloom.errors import ConfigError, brief
from envloom.support.values import Count, Depth, checked
from envloom.training.frames import Layout, StackStore
from envloom.training.rows import batch_of, row_shapes
from envloom.training.transitions import Moves, TransitionWrapper
from envloom.vector.machine import usable_memory
from envloom.vector.vector_env import LoomVectorEnv

_NONE = -1


class Transitions(NamedTuple):
    """What `Replay.transitions` returns: new arrays, with a row for each index."""

    observations: Any
    actions: Any
    rewards: np.ndarray
    next_observations: Any
    """Where an episode ended, its last."""
    terminated: np.ndarray
    truncated: np.ndarray
    following: np.ndarray
    """The index of the episode's next transition, or -1. Follow it for n-step returns."""


class Replay(TransitionWrapper):
    """A vector that keeps its latest transitions, and each frame of their stacks only once.

    It takes any autoreset mode, and keeps no step that only resets. Transitions are kept in the
    order of steps, then of environments, and the n-th has the index `n % capacity`.

    Args:
        envs: A vector environment. Reset and step it through this wrapper.
        capacity: How many transitions to keep, of all environments together.
        frame_stack: The depth of a stack that a factory or wrapper makes. By default the plan's.

    Example:
        with envloom.Replay(envloom.make_vec("atari/pong", 2), capacity=1000) as envs:
            envs.reset(seed=0)
            envs.step([0, 1])
            batch = envs.transitions(np.random.default_rng(0).integers(envs.stored, size=32))
    """

    def __init__(
        self, envs: VectorEnv[Any, Any, Any], capacity: int, *, frame_stack: int | None = None
    ) -> None:
        super().__init__(envs)
        self.capacity: int = checked("capacity", Count, capacity)
        if self.capacity < self.num_envs:
            raise ConfigError(f"capacity={capacity} cannot hold a step of {self.num_envs} envs.")
        space, actions = self.single_observation_space, self.single_action_space
        depth, axis = _stack_of(envs)
        if frame_stack is not None:
            depth, axis = checked("frame_stack", Depth, frame_stack), "auto"
        layouts = [_layout(shape, depth, axis) for shape in row_shapes(space)]
        if frame_stack is not None and all(layout.depth != depth for layout in layouts):
            raise ConfigError(f"frame_stack={depth} is not accepted: {space} is no such stack.")
        parts = list(zip(layouts, _dtypes(space), strict=True))
        _require_memory(parts, self.capacity)
        self._stores = [StackStore(*part, self.capacity, self.num_envs) for part in parts]
        self._actions = [
            np.zeros((self.capacity, *shape), dtype)
            for shape, dtype in zip(row_shapes(actions), _dtypes(actions), strict=True)
        ]
        self._rewards = np.zeros((self.capacity, *reward_shape_of(envs)))
        self._terminated, self._truncated = np.zeros((2, self.capacity), bool)
        self._following = np.zeros(self.capacity, np.int64)
        self._previous = np.full(self.num_envs, _NONE)
        """For each environment, which transition of all so far was its episode's latest."""
        self.total = 0
        """How many transitions there have been."""

    @property
    def stored(self) -> int:
        """How many transitions it holds. Their indices count from 0."""
        return min(self.total, self.capacity)

    @property
    def nbytes(self) -> int:
        """The memory that the observations take."""
        return sum(store.nbytes for store in self._stores)

    def transitions(self, indices: ArrayLike) -> Transitions:
        """These transitions, with the very bytes that the vector returned."""
        slots = np.asarray(indices)
        is_list = slots.ndim == 1 and slots.dtype.kind in "iu"
        if not (is_list and ((slots >= 0) & (slots < self.stored)).all()):
            raise ConfigError(
                f"indices={brief(indices)} is not accepted: it should list whole numbers from 0 "
                f"and below {self.stored}, the number of transitions stored."
            )
        space = self.single_observation_space
        return Transitions(
            batch_of(space, [store.stacks(store.before[slots]) for store in self._stores]),
            batch_of(self.single_action_space, [column[slots] for column in self._actions]),
            self._rewards[slots],
            batch_of(space, [store.stacks(store.after[slots]) for store in self._stores]),
            self._terminated[slots],
            self._truncated[slots],
            self._following[slots],
        )

    def _begin(
        self,
        envs: np.ndarray,
        observations: list[np.ndarray],
        info: dict[str, Any],
        seeds: list[int | None] | None = None,
    ) -> None:
        self._previous[envs] = _NONE
        for store, column in zip(self._stores, observations, strict=True):
            store.begin(envs, column)

    def _advance(self, moves: Moves) -> None:
        numbers = self.total + np.arange(len(moves.envs))
        slots = numbers % self.capacity
        for store, column in zip(self._stores, moves.observations, strict=True):
            store.advance(moves.envs, column, slots)
        for kept, column in zip(self._actions, moves.actions, strict=True):
            kept[slots] = column
        self._rewards[slots] = moves.rewards
        self._terminated[slots], self._truncated[slots] = moves.terminated, moves.truncated
        self.total += len(slots)
        previous = self._previous[moves.envs]
        is_held = previous >= self.total - self.stored
        self._following[previous[is_held] % self.capacity] = slots[is_held]
        self._following[slots], self._previous[moves.envs] = _NONE, numbers


def _stack_of(envs: VectorEnv[Any, Any, Any]) -> tuple[int, str]:
    core = envs.unwrapped
    for stage in reversed(core.plans[0].stages if isinstance(core, LoomVectorEnv) else ()):
        if stage.role is Role.STACK:
            return stage.values().get("depth", 1), stage.values().get("axis", "auto")
    return 1, "auto"


def _layout(shape: tuple[int, ...], depth: int, axis: str) -> Layout:
    is_first = axis in ("first", "new") or (axis == "auto" and shape[:1] == (depth,))
    if not shape or shape[0 if is_first else -1] % depth:  # a part that is not stacked
        return Layout(shape, 1, is_first=True)
    return Layout(shape, depth, is_first)


def _dtypes(space: Space) -> list[np.dtype]:
    return [np.dtype(leaf.dtype if is_array(leaf) else object) for leaf in leaves(space)]


def _require_memory(parts: list[tuple[Layout, np.dtype]], capacity: int) -> None:
    each = sum(layout.frame_size * dtype.itemsize + 16 * layout.depth for layout, dtype in parts)
    if capacity * each > (usable := usable_memory()):
        raise ConfigError(
            f"capacity={capacity} needs {capacity * each / 2**30:.1f} GB of memory, and this "
            f"process may use {usable / 2**30:.1f} GB."
        )
