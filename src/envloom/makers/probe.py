"""Holds an `ArraySimulator` to the installed package whose formulas it repeats."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from envloom.core.batched_simulator import ALL, ArraySimulator
from envloom.core.simulator import Simulator
from envloom.core.spaces import leaves, split
from envloom.core.team import ACTION_MASK, TeamSimulator

_SEED = 0
_Record = dict[str, Any]


def disagreement(simulator: ArraySimulator) -> str | None:
    """Where a seeded reset, a few steps, an autoreset and a step differ between the paths.

    Call it before `start`. Nothing is remembered, since a package may be patched at any time.
    """
    if not simulator.probe_steps:
        return None
    try:
        actions, expected = _on_plain_path(simulator.plain, simulator.probe_steps)
        for ours, theirs in zip(_on_arrays(simulator, actions), expected, strict=True):
            for name in sorted(ours.keys() | theirs.keys()):
                if name not in ours or name not in theirs or _differ(ours[name], theirs[name]):
                    return f"they differ in {name}"
    except Exception as error:  # such as an attribute that this release does not have
        return f"comparing them raised {error!r}"
    return None


def _differ(ours: Any, theirs: Any) -> bool:
    return not np.array_equal(ours, theirs)


def _on_plain_path(plain: Simulator, steps: int) -> tuple[list[Any], list[_Record]]:
    """The actions that it played, with None for the autoreset, and what came of each."""
    space, rng = copy.deepcopy(plain.action_space), np.random.default_rng(_SEED)
    space.seed(_SEED)
    actions: list[Any] = []
    records = []

    def note(*transition: Any) -> None:
        parts = split(plain.observation_space, plain.observe())
        records.append(_record(parts, plain.info(), *transition))

    plain.reset(_SEED, None)
    note()
    for count in (steps, 1):
        if actions:
            plain.reset(None, None)
            actions.append(None)
            note()
        for _ in range(count):
            if isinstance(plain, TeamSimulator):
                actions.append(plain.team.sample(plain.observe()[ACTION_MASK], rng))
            else:
                actions.append(space.sample())
            reward, terminated, truncated = plain.step(actions[-1])
            note(reward, terminated)
            if terminated or truncated:
                break
    return actions, records


def _on_arrays(simulator: ArraySimulator, actions: list[Any]) -> Iterator[_Record]:
    trial = copy.copy(simulator)
    trial.size = 1
    trial.start(1)
    parts: list[Any] = leaves(trial.plain.observation_space)
    out = [np.zeros((1, *part.shape), part.dtype) for part in parts]
    first = np.zeros(1, np.intp)
    for at, action in enumerate([None, *actions]):
        if action is None:
            info = trial.reset(first, None if at else [_SEED], None, out)
            yield _record([part[0] for part in out], _first_row(info))
            continue
        rewards, terminated, _ = trial.step(ALL, np.array([action]))
        trial.observe(ALL, out)
        is_over = terminated is not None and terminated[0]
        yield _record([part[0] for part in out], _first_row(trial.info()), rewards[0], is_over)


def _first_row(info: dict[str, np.ndarray]) -> dict[str, Any]:
    return {key: values[0] for key, values in info.items()}


def _record(
    parts: Any, info: dict[str, Any], reward: Any = 0.0, terminated: Any = False
) -> _Record:
    return {
        "an observation": np.concatenate([np.ravel(part) for part in parts]),
        "a reward": reward,
        "a termination": terminated,
        **{f"info[{key!r}]": np.array(value) for key, value in info.items()},
    }
