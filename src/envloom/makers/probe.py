"""Holds a stand-in to the installed package whose formulas it repeats."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from envloom.core.simulator import Simulator
from envloom.core.spaces import split
from envloom.core.stand_in import StandIn
from envloom.core.team import ACTION_MASK, TeamSimulator

_SEED = 0


def disagreement(row: StandIn) -> str | None:
    """Where a seeded reset, a few steps, an autoreset and a step differ between the paths.

    Nothing is remembered, since a package may be patched at any time.
    """
    if not row.probe_steps:
        return None
    try:
        expected = list(_play(row.plain, row.probe_steps))
        for ours, theirs in zip(_play(row, row.probe_steps), expected, strict=True):
            for name in sorted(ours.keys() | theirs.keys()):
                if (
                    name not in ours
                    or name not in theirs
                    or not row.agrees(ours[name], theirs[name])
                ):
                    return f"they differ in {name}"
    except Exception as error:  # such as an attribute that this release does not have
        return f"comparing them raised {error!r}"
    return None


def _play(simulator: Simulator, steps: int) -> Iterator[dict[str, Any]]:
    space, rng = copy.deepcopy(simulator.action_space), np.random.default_rng(_SEED)
    space.seed(_SEED)
    for seed, count in ((_SEED, steps), (None, 1)):
        simulator.reset(seed, None)
        yield _record(simulator)
        for _ in range(count):
            if isinstance(simulator, TeamSimulator):
                action = simulator.team.sample(simulator.observe()[ACTION_MASK], rng)
            else:
                action = space.sample()
            reward, terminated, truncated = simulator.step(action)
            yield _record(simulator) | {"a reward": reward, "an end": (terminated, truncated)}
            if terminated or truncated:
                break


def _record(simulator: Simulator) -> dict[str, Any]:
    parts = split(simulator.observation_space, simulator.observe())
    return {
        **{
            "an observation" + f" (part {at + 1})" * bool(at): np.array(part)
            for at, part in enumerate(parts)
        },
        **{f"info[{key!r}]": np.array(value) for key, value in simulator.info().items()},
    }
