"""Whether runs can be compared: the same tasks, as many runs of each, and the same plans."""

import collections
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from envloom.comparison.sources import RunScore
from envloom.config.differences import differing_values
from envloom.errors import ConfigError
from envloom.evaluation import atari

Grid = Mapping[str, Mapping[str, Sequence[RunScore]]]
"""Runs by method and task. Every method has a list for every task."""
_MOST_LISTED = 8


class NotComparableError(ConfigError):
    """Runs or tasks are missing, or the methods ran different plans."""


class Difference(NamedTuple):
    name: str
    values: str
    tasks: list[str]

    def __str__(self) -> str:
        return f"{self.name} is {self.values}, on {listed(self.tasks)}"


def listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + f" and {more} more" * (more > 0)


def missing_runs(grid: Grid) -> list[str]:
    return [line for method, tasks in grid.items() for line in _missing_of(method, tasks)]


def plan_differences(grid: Grid) -> list[Difference]:
    found: dict[tuple[str, str], list[str]] = collections.defaultdict(list)
    for task in next(iter(grid.values())):
        runs = [(method, run) for method, tasks in grid.items() for run in tasks[task]]
        planned = [(method, run.plan) for method, run in runs if run.plan is not None]
        differing = differing_values([plan for _, plan in planned])
        if len(set(names := [plan.name for _, plan in planned])) > 1:
            differing["name"] = names
        for name, values in differing.items():
            found[name, _by_value([method for method, _ in planned], values)].append(task)
        # An ALE id keeps its settings in its registration, where the plan does not show them.
        if any(run.conditions for _, run in runs) or "name" in differing:
            known = [(method, c) for method, run in runs if (c := _conditions_of(run))]
            for name in known[0][1] if known else ():
                values = [conditions[name] for _, conditions in known]
                if len(set(values)) > 1:
                    found[name, _by_value([method for method, _ in known], values)].append(task)
    return [Difference(name, values, tasks) for (name, values), tasks in found.items()]


def _missing_of(method: str, tasks: Mapping[str, Sequence[RunScore]]) -> Iterator[str]:
    if absent := [task for task, runs in tasks.items() if not runs]:
        yield f"{method} has no run of {', '.join(absent)}"
    fullest = max(tasks.values(), key=len)
    for task, runs in tasks.items():
        if runs and len(runs) < len(fullest):
            seeds = {run.seed for run in fullest} - {run.seed for run in runs}
            is_known = len(seeds) == len(fullest) - len(runs) and None not in seeds
            lacking = f": it lacks seed {', '.join(sorted(map(str, seeds)))}" * is_known
            yield f"{method} has {len(runs)} of {len(fullest)} runs of {task}{lacking}"
        for run in runs:
            if run.score is None:
                yield f"{run.origin}, of {method}, has finished no game of {task}"


def _conditions_of(run: RunScore) -> dict[str, str] | None:
    """Published scores have no plan, so they are held to what makes the game another game."""
    conditions = run.conditions or (run.plan and atari.conditions_of(run.plan))
    if not conditions:
        return None
    values = dataclasses.asdict(conditions)
    values["difficulty"] = values["difficulty"] or 0
    if values["max_frames"] >= atari.SHORTEST_LIMIT:
        values["max_frames"] = f"{atari.SHORTEST_LIMIT:,} or more"
    return {name: f"{v:g}" if type(v) in (int, float) else str(v) for name, v in values.items()}


def _by_value(methods: Sequence[str], values: Sequence[str]) -> str:
    holders: dict[str, dict[str, None]] = collections.defaultdict(dict)
    for method, value in zip(methods, values, strict=True):
        holders[value][method] = None
    return " but ".join(f"{value} for {', '.join(names)}" for value, names in holders.items())
