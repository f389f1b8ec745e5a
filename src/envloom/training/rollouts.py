"""Collects steps of a vector environment into arrays."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from envloom.core.infos import reported_key
from envloom.core.spaces import Space, is_array, join, leaves
from envloom.core.team import reward_shape_of
from envloom.errors import ConfigError, brief
from envloom.support.values import Count, checked
from envloom.training.policies import Actor, Policy
from envloom.training.rows import (
    autoreset_mode_of,
    batch_of,
    columns_of,
    columns_of_rows,
    row_shapes,
)
from envloom.vector.infos import finished_games
from envloom.vector.results import StepResult
from envloom.vector.vector_env import LoomVectorEnv

_BOOLEANS = ("terminated", "truncated", "starts", "valid")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Rollout:
    """What `rollout` returns. Arrays are indexed by step, then by environment."""

    observations: Any
    """What the policy saw."""
    actions: Any
    extras: dict[str, Any]
    """The dict that the policy returned beside its actions, such as values, stacked by step."""
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    starts: np.ndarray
    """Where the observation is the first of an episode."""
    valid: np.ndarray
    """False where next-step mode ignored the action, and reset instead."""
    final_observations: Any
    """A batch with a row for each episode end, in the order of `array[terminated | truncated]`."""
    last_observations: Any
    last_starts: np.ndarray
    """These two are what the policy would be given next."""
    first_state: Any
    last_state: Any
    outcomes: list[dict[str, Any]]
    """Of the games that finished, each with its `env`."""
    stopped: bool
    """Whether a callback asked to stop."""
    _source_and_scorer: tuple[Any, Any] = (None, None)
    """A user's vector or class, and the vector of envloom's above it. No copy has them."""

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_source_and_scorer"}


def rollout(
    policy: Policy,
    envs: VectorEnv[Any, Any, Any],
    steps: int,
    *,
    start: Any = None,
    state: Any = None,
    on_start: Callable[[Any], object] | None = None,
    on_step: Callable[[int, StepResult], object] | None = None,
    on_episode: Callable[[dict[str, Any]], object] | None = None,
    on_end: Callable[[Rollout], object] | None = None,
) -> Rollout:
    """`envloom.rollout`, which describes the arguments, on a vector as it stands."""
    mode = autoreset_mode_of(envs)
    steps = checked("steps", Count, steps)
    callbacks = {"start": on_start, "step": on_step, "episode": on_episode, "end": on_end}
    for name, callback in callbacks.items():
        if callback is not None and not callable(callback):
            raise ConfigError(f"on_{name}={brief(callback)} is not accepted: it is no function.")
    if state is None and isinstance(start, Rollout):
        state = start.last_state
    # A policy may update its state in place, and training needs the one that it began with.
    actor = Actor(policy, _copied(state), envs)
    collector = Collector(envs, mode, start)
    buffer = RolloutBuffer(envs, steps)
    stopped = _stops(on_start, collector.observations())
    reported = 0
    while not stopped and buffer.length < steps:
        seen, starts, valid = collector.columns, collector.starts, ~collector.ended
        actions = actor.act(collector.observations(), starts)
        buffer.add_extras(actor.extras)
        result = collector.step(actions)
        buffer.append(seen, actions, result[1], (result[2], result[3], starts, valid))
        stopped = _stops(on_step, buffer.length - 1, result)
        for outcome in collector.outcomes[reported:]:
            stopped |= _stops(on_episode, outcome)
        reported = len(collector.outcomes)
    collected = Rollout(
        **buffer.arrays(),
        final_observations=collector.final_observations(),
        last_observations=collector.observations(),
        last_starts=collector.starts,
        first_state=state,
        last_state=actor.state,
        outcomes=collector.outcomes,
        stopped=stopped,
    )
    return dataclasses.replace(collected, stopped=True) if _stops(on_end, collected) else collected


def _stops(callback: Callable[..., object] | None, *arguments: Any) -> bool:
    answer = None if callback is None else callback(*arguments)
    return answer is False or answer is np.False_


def _copied(state: Any) -> Any:
    try:
        return copy.deepcopy(state)
    except (TypeError, RuntimeError) as error:
        raise ConfigError(
            f"The policy's state cannot be copied: {error} "
            "With PyTorch, run the policy under torch.no_grad()."
        ) from error


class Collector:
    """Steps the environments, and hides how each autoreset mode reports an episode end."""

    def __init__(self, envs: VectorEnv[Any, Any, Any], mode: AutoresetMode, start: Any) -> None:
        self._envs, self._mode = envs, mode
        self._space = envs.single_observation_space
        self.outcomes: list[dict[str, Any]] = []
        self.ended = np.zeros(envs.num_envs, bool)
        """Environments that show a final observation."""
        if start is None:
            start, info = envs.reset()
            self._note(info)
            self.starts = ~self.ended
        else:
            self.ended = _awaiting_reset(envs, mode, start)
            if isinstance(start, Rollout):
                self.starts, start = start.last_starts.copy(), start.last_observations
            else:
                self.starts = _at_start(envs)
        self.columns = _checked_columns(envs, start)
        self._finals = [[column[:0]] for column in self.columns]
        self._reset_if_disabled()

    def observations(self) -> Any:
        return batch_of(self._space, [column.copy() for column in self.columns])

    def final_observations(self) -> Any:
        return batch_of(self._space, [np.concatenate(parts) for parts in self._finals])

    def step(self, actions: list[np.ndarray]) -> StepResult:
        envs = self._envs
        result: StepResult = envs.step(batch_of(envs.single_action_space, actions))
        observations, _, terminated, truncated, info = result
        self.columns = columns_of(self._space, observations)
        self._note(info)
        ended = np.logical_or(terminated, truncated)
        if self._mode is AutoresetMode.SAME_STEP:
            self.starts = ended
            key = reported_key(info, "final_obs")
            finals = columns_of_rows(self._space, info[key][ended]) if ended.any() else None
        else:
            self.starts, self.ended = self.ended, ended
            finals = [column[ended] for column in self.columns] if ended.any() else None
            self._reset_if_disabled()
        if finals is not None:
            for parts, part in zip(self._finals, finals, strict=True):
                parts.append(part)
        return result

    def _reset_if_disabled(self) -> None:
        if self._mode is AutoresetMode.DISABLED and self.ended.any():
            observations, info = self._envs.reset(options={"reset_mask": self.ended.copy()})
            self.columns = columns_of(self._space, observations)
            self._note(info)
            self.starts, self.ended = self.starts | self.ended, np.zeros_like(self.ended)

    def _note(self, info: dict[str, Any]) -> None:
        self.outcomes += [{**outcome, "env": row} for row, outcome in finished_games(info)]


def _awaiting_reset(envs: VectorEnv[Any, Any, Any], mode: AutoresetMode, start: Any) -> np.ndarray:
    if isinstance(start, Rollout) and len(start.last_starts) != envs.num_envs:
        raise ConfigError(
            f"start is a rollout of {len(start.last_starts)} environments, not {envs.num_envs}."
        )
    core = envs.unwrapped
    if mode is AutoresetMode.SAME_STEP or core.closed:
        return np.zeros(envs.num_envs, bool)
    if isinstance(core, LoomVectorEnv):
        # Observations do not say this, and a snapshot may have been taken at an episode's end.
        return np.array(core.needs_reset)
    if mode is AutoresetMode.NEXT_STEP and isinstance(start, Rollout):
        return np.array((start.terminated | start.truncated)[-1:].any(axis=0))
    return np.zeros(envs.num_envs, bool)


def _at_start(envs: VectorEnv[Any, Any, Any]) -> np.ndarray:
    """A restore may lie mid-episode. Other vectors have none, so theirs come from a reset."""
    core = envs.unwrapped
    if isinstance(core, LoomVectorEnv) and not core.closed:
        return np.array(core.at_start)
    return np.ones(envs.num_envs, bool)


def _checked_columns(envs: VectorEnv[Any, Any, Any], observations: Any) -> list[np.ndarray]:
    space = envs.single_observation_space
    try:
        columns = columns_of(space, observations)
    except (LookupError, TypeError, ValueError):
        columns = []
    if [column.shape for column in columns] != [(envs.num_envs, *row) for row in row_shapes(space)]:
        raise ConfigError(
            f"start={brief(observations)} is not accepted: it should be the previous rollout, or "
            f"{envs.num_envs} observations of {space}."
        )
    return columns


class RolloutBuffer:
    """Arrays with room for all steps, so that a rollout of images is never held twice."""

    def __init__(self, envs: VectorEnv[Any, Any, Any], steps: int) -> None:
        self.length = 0
        self._extras: list[dict[str, Any]] = []
        self._spaces = envs.single_observation_space, envs.single_action_space
        size = (steps, envs.num_envs)
        try:
            self._observations, self._actions = (_room(space, size) for space in self._spaces)
            self._rewards = np.empty((*size, *reward_shape_of(envs)))
            self._booleans = [np.empty(size, bool) for _ in _BOOLEANS]
        except (MemoryError, ValueError) as error:
            raise ConfigError(f"steps={steps} does not fit in memory: {error}") from None

    def add_extras(self, extras: Mapping[str, Any]) -> None:
        if self._extras and extras.keys() != self._extras[0].keys():
            raise ConfigError(
                f"The policy's extras had the keys {brief(list(self._extras[0]))}, and now have "
                f"{brief(list(extras))}. Return the same keys at every step."
            )
        self._extras.append({key: _as_arrays(value) for key, value in extras.items()})

    def append(
        self, observations: list[np.ndarray], actions: list[np.ndarray], rewards: Any, booleans: Any
    ) -> None:
        for arrays, parts in ((self._observations, observations), (self._actions, actions)):
            for at, part in enumerate(parts):
                # Environments take float64 actions unrounded, whatever their space says.
                if not np.can_cast(part.dtype, arrays[at].dtype):
                    wider = np.empty_like(arrays[at], np.result_type(arrays[at], part))
                    wider[: self.length] = arrays[at][: self.length]
                    arrays[at] = wider
                arrays[at][self.length] = part
        for array, part in zip([self._rewards, *self._booleans], [rewards, *booleans], strict=True):
            array[self.length] = part
        self.length += 1

    def arrays(self) -> dict[str, Any]:
        filled = slice(self.length)
        observation_space, action_space = self._spaces
        seen = [array[filled] for array in self._observations]
        return {
            "observations": join(observation_space, iter(seen)),
            "actions": join(action_space, (array[filled] for array in self._actions)),
            "extras": _stacked(self._extras, "extras") if self._extras else {},
            "rewards": self._rewards[filled],
            **{name: array[filled] for name, array in zip(_BOOLEANS, self._booleans, strict=True)},
        }


def _room(space: Space, size: tuple[int, int]) -> list[np.ndarray]:
    return [
        np.empty((*size, *shape), leaf.dtype if is_array(leaf) else object)
        for leaf, shape in zip(leaves(space), row_shapes(space), strict=True)
    ]


def _as_arrays(value: Any) -> Any:
    """A copy, since the policy may write to the same buffer at its next call."""
    if isinstance(value, Mapping):
        return {key: _as_arrays(entry) for key, entry in value.items()}
    return np.array(value.detach().cpu().numpy() if hasattr(value, "detach") else value)


def _stacked(steps: list[Any], name: str) -> Any:
    try:
        if isinstance(steps[0], dict):
            return {k: _stacked([step[k] for step in steps], f"{name}[{k!r}]") for k in steps[0]}
        return np.stack(steps)
    except ConfigError:
        raise
    except (ValueError, LookupError):
        raise ConfigError(f"The policy's {name} changes its shape between steps.") from None
