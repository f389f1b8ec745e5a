"""Whether runs can be compared: the same tasks, and the same plans."""

import collections
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from envloom.comparison.runs import Grid, NotComparableError, RunScore, listed
from envloom.config.differences import differing_values
from envloom.evaluation import atari
from envloom.support.values import checked, fold


class Difference(NamedTuple):
    name: str
    values: str
    tasks: list[str]

    def __str__(self) -> str:
        return f"{self.name} is {self.values}, on {listed(self.tasks)}"


def require_all_tasks(grid: Grid) -> None:
    if missing := [line for method, tasks in grid.items() for line in _missing_of(method, tasks)]:
        raise NotComparableError(
            f"Runs are missing: {'; '.join(missing[:20])}. Add them, or choose the tasks to "
            "compare with tasks=."
        )


def accepted_differences(grid: Grid, accepted: Any) -> list[str]:
    """A note for each. Any other difference is refused."""
    names = [accepted] if isinstance(accepted, str) else accepted
    names = checked("accept_differences", bool | list[str], names)
    differences = _plan_differences(grid)
    refused = [
        one
        for one in differences
        if names is not True and not any(_is_named(one.name, name) for name in names or ())
    ]
    if refused:
        raise NotComparableError(
            f"The runs' plans differ: {'; '.join(map(str, refused))}. If that is what you compare, "
            f"pass accept_differences={list(dict.fromkeys(one.name for one in refused))} "
            "(on the command line, --accept-differences)."
        )
    return [f"The plans differ, which was accepted: {one}." for one in differences]


def _is_named(difference: str, given: str) -> bool:
    return fold(given) in (fold(difference), fold(difference.partition(" ")[2]))


def _plan_differences(grid: Grid) -> list[Difference]:
    found: dict[tuple[str, str], list[str]] = collections.defaultdict(list)
    for task in next(iter(grid.values())):
        runs = [(method, run) for method, tasks in grid.items() for run in tasks[task]]
        planned = [(method, run.plan) for method, run in runs if run.plan is not None]
        differing = differing_values([plan for _, plan in planned])
        if len(set(names := [plan.name for _, plan in planned])) > 1:
            differing["name"] = names
        attributes = [run.attributes for _, run in runs if run.plan is not None]
        for name in dict.fromkeys(name for own in attributes for name in own):
            if len(set(values := [own.get(name, "unset") for own in attributes])) > 1:
                differing[f"attribute {name}"] = values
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
    for task, runs in tasks.items():
        for run in runs:
            if run.score is None:
                yield f"on {task}, {run.origin} of {method} {run.why_unscored}"


def _conditions_of(run: RunScore) -> dict[str, str] | None:
    """Published scores have no plan, so they are held to what makes the game another game."""
    conditions = run.conditions
    if run.plan is not None and atari.game_of(run.plan):
        conditions = atari.conditions_of(run.plan)
    if conditions is None:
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
