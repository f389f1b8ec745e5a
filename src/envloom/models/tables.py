"""The transitions and rewards of a tabular task, as arrays."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from envloom.core.model import Branch, TabularModel
from envloom.env.pipeline import Pipeline
from envloom.errors import UnsupportedError
from envloom.makers.env import make
from envloom.stages import Features, FunctionReward, Limit, LinearReward, TabularReward
from envloom.stages.features import discrete_index
from envloom.stages.lookup import _layers
from envloom.suites.gym.box2d import EpisodeLog

_MOST_DENSE_ENTRIES = 2**27
_MOST_PAIRS = 2**22
_KEEP_THE_TASK = (
    *(Pipeline, EpisodeLog, OrderEnforcing, PassiveEnvChecker, TimeLimit, Limit),
    *(Features, FunctionReward, LinearReward, TabularReward),
)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Tables:
    """The first four arrays are (states, actions, branches); unused branches have chance 0."""

    next_states: np.ndarray
    probabilities: np.ndarray
    branch_rewards: np.ndarray
    terminated: np.ndarray
    initial: np.ndarray
    """The chance of starting in each state."""
    horizon: int | None
    index_of: Callable[[Any], int]
    """The number of the state that an observation shows."""

    @functools.cached_property
    def rewards(self) -> np.ndarray:
        """The expected true reward of each (state, action)."""
        return np.asarray((self.probabilities * self.branch_rewards).sum(axis=2))

    @functools.cached_property
    def transitions(self) -> np.ndarray:
        """The chance of each (state, action, next state)."""
        states, actions, _ = self.next_states.shape
        if states * actions * states > _MOST_DENSE_ENTRIES:
            raise UnsupportedError(
                f"Dense transitions would take {8e-9 * states * actions * states:.1f} GB. "
                "Use next_states and probabilities, which hold the same."
            )
        dense = np.zeros((states, actions, states))
        state, action, _ = np.indices(self.next_states.shape)
        np.add.at(dense, (state, action, self.next_states), self.probabilities)
        return dense


def tabulate(config: Any, **options: Any) -> Tables:
    """The tables of a toy task, or of an environment with a `P` such as FrozenLake's."""
    with make(config, **options) as env:
        base: Any = env.unwrapped
        layers = [layer for layer in _layers(env) if layer is not base]
        problem = _why_not(base, layers)
        if problem is not None:
            raise UnsupportedError(f"{env.plan.name} has no tables: {problem}.")
        limits = [layer._max_episode_steps for layer in layers if isinstance(layer, TimeLimit)]
        limits += [layer.steps for layer in layers if isinstance(layer, Limit)]
        index_of: Callable[[Any], int]
        if isinstance(base, TabularModel):
            branches, index_of = base.branches, base.index_of
            initial = np.zeros(base.num_states)
            initial[base.first_index] = 1
        else:
            branches = functools.partial(_listed_branches, base.P)
            index_of = functools.partial(discrete_index, base.observation_space)
            initial = np.array(base.initial_state_distrib, np.float64)
        actions = int(base.action_space.n)
        if len(initial) * actions > _MOST_PAIRS:
            raise UnsupportedError(
                f"{len(initial):,} states with {actions:,} actions are past the limit of "
                f"{_MOST_PAIRS:,} pairs."
            )
        rows = [branches(at, action) for at in range(len(initial)) for action in range(actions)]
    width = max(map(len, rows))
    padded = np.array([[*row, *[(0, 0, 0, 0)] * (width - len(row))] for row in rows], np.float64)
    chance, after, reward, ends = padded.transpose(2, 0, 1).reshape(4, -1, actions, width).copy()
    horizon = min(limits, default=None)
    return Tables(
        after.astype(np.int64), chance, reward, ends.astype(bool), initial, horizon, index_of
    )


def _listed_branches(listed: Any, index: int, action: int) -> Sequence[Branch]:
    return list(listed[index][action])


def _why_not(base: Any, layers: list[Any]) -> str | None:
    if not _counts_from_zero(base.action_space):
        return f"its actions are {base.action_space}"
    for layer in layers:
        if type(layer) not in _KEEP_THE_TASK and not isinstance(layer, Limit):
            return f"{type(layer).__name__} may change the task"
    if isinstance(base, TabularModel):
        return base.why_not_tabular()
    if getattr(base, "fickle_passenger", False):
        return "its P leaves out the fickle passenger"
    is_listed = hasattr(base, "P") and hasattr(base, "initial_state_distrib")
    if not (is_listed and _counts_from_zero(base.observation_space)):
        return "that takes discrete observations, `P` and `initial_state_distrib`, as in FrozenLake"
    return None


def _counts_from_zero(space: Any) -> bool:
    return isinstance(space, spaces.Discrete) and bool(space.start == 0)
