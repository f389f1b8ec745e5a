"""Plays scripted actions on one environment or a vector of them, into comparable records."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from envloom.core.infos import outcome_of
from envloom.core.spaces import Space, split
from envloom.core.team import ACTION_MASK, reward_shape_of, team_of
from envloom.errors import brief
from envloom.vector.infos import finished_games

Record = dict[str, Any]


class BrokenRuleError(Exception):
    """Says what an environment did; the caller knows which rule was being checked."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise BrokenRuleError(otherwise)


def random_actions(space: Space, count: int, seed: int) -> list[Any]:
    sampler = copy.deepcopy(space)
    sampler.seed(seed)
    return [sampler.sample() for _ in range(count)]


def available(env: Any, action: Any, observation: Any) -> Any:
    """`action`, or with masks an available one that depends on nothing but the two arguments."""
    team = team_of(env)
    if team is None or not team.has_masks:
        return action
    entropy = np.abs(np.hstack(split(team.actions.space, action)))
    return team.sample(observation[ACTION_MASK], np.random.default_rng(entropy))


def start(env: Any, seed: int | None) -> Record:
    observation, info = env.reset(seed=seed)
    return _record(observation, np.zeros(reward_shape_of(env)), False, False, outcome_of(info))


def play(env: Any, actions: Sequence[Any], last: Record) -> list[Record]:
    """The action after an episode end is spent on a reset, as in next-step autoreset."""
    records = []
    for action in actions:
        if last["terminated"] or last["truncated"]:
            last = start(env, None)
        else:
            *step, info = env.step(available(env, copy.deepcopy(action), last["observation"]))
            last = _record(step[0], step[1], step[2], step[3], outcome_of(info))
        records.append(last)
    return records


def run(env: Any, seed: int, actions: Sequence[Any]) -> list[Record]:
    first = start(env, seed)
    return [first, *play(env, actions, first)]


def run_vector(envs: Any, seed: int, scripts: Sequence[Sequence[Any]]) -> list[list[Record]]:
    return play_vector(envs, scripts, envs.reset(seed=seed))


def play_vector(
    envs: Any, scripts: Sequence[Sequence[Any]], first: tuple[Any, dict[str, Any]]
) -> list[list[Record]]:
    count, space = len(scripts), envs.single_action_space
    observations, info = first
    rewards = np.zeros((count, *reward_shape_of(envs)))
    steps = [(observations, rewards, [False] * count, [False] * count, info)]
    for actions in zip(*scripts, strict=True):
        batch: Any = create_empty_array(space, count)
        seen = iterate(envs.observation_space, steps[-1][0])
        chosen = [available(envs, *pair) for pair in zip(actions, seen, strict=True)]
        steps.append(envs.step(concatenate(space, chosen, batch)))
    runs: list[list[Record]] = [[] for _ in scripts]
    for observations, rewards, terminated, truncated, info in steps:
        outcomes = dict(finished_games(info))
        for row, observation in enumerate(iterate(envs.observation_space, observations)):
            ends = terminated[row], truncated[row]
            runs[row].append(_record(observation, rewards[row], *ends, outcomes.get(row)))
    return runs


def require_same(expected: Sequence[Record], found: Sequence[Record], what: str) -> None:
    for step, (ours, theirs) in enumerate(zip(expected, found, strict=True)):
        for key, value in ours.items():
            if not equal(value, theirs[key]):
                raise BrokenRuleError(
                    f"{what} differs in {key} at step {step}: "
                    f"{brief(theirs[key])}, not {brief(value)}"
                )


def equal(first: Any, second: Any) -> bool:
    """Exact in value. A batch may hand a Python number back as a NumPy one."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(equal(first[k], second[k]) for k in first)
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(equal, first, second))
    # NaN equals itself here, so that it is reported once, by the rule on spaces.
    are_real = all(np.asarray(value).dtype.kind == "f" for value in (first, second))
    return bool(np.array_equal(first, second, equal_nan=are_real))


def _record(observation: Any, reward: Any, terminated: Any, truncated: Any, outcome: Any) -> Record:
    return {
        "observation": copy.deepcopy(observation),
        "reward": reward,
        "terminated": terminated,
        "truncated": truncated,
        "outcome": outcome and tuple(outcome[key] for key in ("score", "steps", "frames")),
    }
