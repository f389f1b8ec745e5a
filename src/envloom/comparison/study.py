"""Runs by method and task, and the checks that turn them into a `Comparison`."""

import collections
import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

from envloom.comparison.comparability import accepted_differences, require_all_tasks
from envloom.comparison.comparison import Comparison
from envloom.comparison.method_scores import MethodScores
from envloom.comparison.paths import require_separate_runs
from envloom.comparison.published import PUBLISHED_SCORES
from envloom.comparison.runs import Grid, Request, RunScore, listed, unnamed_task
from envloom.comparison.scales import Normalization, scale_for
from envloom.comparison.sources import read_sources
from envloom.errors import ConfigError, brief, unknown
from envloom.evaluation.atari import game_named
from envloom.evaluation.benchmarks import find_task_set
from envloom.evaluation.task_names import task_key
from envloom.support.values import checked, choose, fold

_SHORTER_RUN = 0.8
"""A run that stopped before this share of the longest one's steps is named."""


class Study:
    """Its runs need not be comparable yet. The keywords are those of `Request`."""

    def __init__(self, tasks: Sequence[str] | str | None = None, **choices: Any) -> None:
        given = checked("tasks", list[str] | None, [tasks] if isinstance(tasks, str) else tasks)
        names = given and [task for name in given for task in find_task_set(name) or [name]]
        if names is not None and not 0 < len(names) == len(set(map(task_key, names))):
            raise ConfigError(f"tasks={brief(tasks)} is not accepted: it should list each once.")
        self.request = Request(names, **choices)
        self._runs: dict[str, list[RunScore]] = collections.defaultdict(list)

    def add(self, method: str, source: Any) -> None:
        """Of a table or folder that holds several methods, it takes the one of this name."""
        runs = read_sources(source, method, self.request)
        self._runs[method] += self._evaluations_first(method, self._chosen(method, runs))

    def add_all(self, source: Any) -> None:
        """Runs that name their methods, or whose paths do."""
        methods = collections.defaultdict(list)
        for run in read_sources(source, None, self.request):
            if run.method is None:
                raise ConfigError(
                    f"{run.origin} names no method. Give compare a mapping from each method's "
                    "name to its runs, a table with a method column, or evaluations with method=."
                )
            methods[run.method].append(run)
        for method, runs in methods.items():
            self._runs[method] += self._evaluations_first(method, runs)

    def add_published(self, names: Sequence[str] | str) -> None:
        for given in [names] if isinstance(names, str) else names:
            name = choose("published method", given, PUBLISHED_SCORES)
            self.add(f"{name} (published)" if name in self._runs else name, PUBLISHED_SCORES[name])

    def grid(self) -> Grid:
        """Opponents' scores are never summed: a task then has an entry for each agent."""
        runs = [run for own in self._runs.values() for run in own]
        # Published results are given on the tasks that the other methods ran.
        named = [run.task for run in runs if run.task and run.kind != "published"]
        labels: dict[str, str] = {}
        for task in self.request.tasks or named or [run.task or unnamed_task(0) for run in runs]:
            labels.setdefault(task_key(task), game_named(task) or task)
        agents: dict[str, dict[str | None, None]] = {label: {} for label in labels.values()}
        placed = collections.defaultdict(list)
        for method, own in self._runs.items():
            for run in own:
                if run.task is None and len(labels) > 1:
                    raise ConfigError(
                        f"{run.origin} does not say its task. Name one in tasks=, or give a "
                        "pattern such as 'results/{method}/{task}.csv'."
                    )
                if label := labels.get(task_key(run.task) if run.task else next(iter(labels))):
                    agent = run.agent if self.request.agent is None else None
                    agents[label][agent] = None
                    placed[method, label, agent].append(dataclasses.replace(run, task=label))
        return {
            method: {
                task if agent is None else f"{task}: {agent}": placed[method, task, agent]
                for task, own in agents.items()
                for agent in own or [None]
            }
            for method in self._runs
        }

    def comparison(self, normalize: Normalization = "auto", accepted: Any = False) -> Comparison:
        grid, request = self.grid(), self.request
        request.require_all_taken()
        for method, by_task in grid.items():
            require_separate_runs(method, [run for own in by_task.values() for run in own])
        require_all_tasks(grid)
        notes = accepted_differences(grid, accepted)
        scale = scale_for(grid, normalize, request)
        notes += [*filter(None, [scale.note]), *_remarks(grid), *request.notes]
        unknown_tasks = {r.path for own in self._runs.values() for r in own if r.task is None}
        if len(unknown_tasks) > 1 and not request.tasks:
            notes.append("Results that name no task were taken to be of the same one.")
        methods = {name: MethodScores.of(name, by_task, scale) for name, by_task in grid.items()}
        return Comparison(methods, tuple(dict.fromkeys(notes)), request.files)

    def _chosen(self, method: str, runs: list[RunScore]) -> list[RunScore]:
        names = list(dict.fromkeys(run.method for run in runs if run.method is not None))
        matches = [method] if method in names else [n for n in names if fold(n) == fold(method)]
        in_tables = any(run.method is not None and run.is_bare for run in runs)
        if len(matches) != 1 and (in_tables or len(names) > 1):
            where = next(run.path or f"the runs of {method}" for run in runs if run.method)
            raise unknown(f"method in {where}", method, names)
        if names and not matches:
            self.request.notes.append(f"The runs of {method} were recorded as {names[0]}.")
        if len(names) > 1 and (unnamed := [run.origin for run in runs if run.method is None]):
            raise ConfigError(
                f"{unnamed[0]} names no method, and lies among runs of {listed(names)}. Give "
                f"{method} only its own runs."
            )
        return [run for run in runs if len(names) < 2 or run.method in matches]

    def _evaluations_first(self, method: str, runs: list[RunScore]) -> list[RunScore]:
        """A run's saved evaluation and its training games are not two runs."""
        saved = [run for run in runs if run.kind == "evaluation" and run.path]
        kept = [run for run in runs if not (saved and run.kind == "run folder")]
        if len(kept) < len(runs) or any(run.folder for run in saved):
            note = f"{method} is scored by its saved evaluations, not its run folders."
            self.request.notes.append(note)
        return kept


def _remarks(grid: Grid) -> Iterator[str]:
    runs = {name: [run for own in tasks.values() for run in own] for name, tasks in grid.items()}
    every = [run for own in runs.values() for run in own]
    counts = {name: {task: len(own) for task, own in by.items()} for name, by in grid.items()}
    for name, own in counts.items():
        usual = collections.Counter(own.values()).most_common(1)[0][0]
        if other := [f"{count} of {task}" for task, count in own.items() if count != usual]:
            yield f"{name} has {usual} runs of a task, but {listed(other)}. Tasks weigh the same."
    if few := [name for name, own in counts.items() if 1 < min(own.values()) < 10]:
        yield f"With fewer than 10 runs, intervals are too narrow: {listed(few)}."
    for name, scored in runs.items():
        if bad := [f"{r.task} ({r.origin})" for r in scored if not math.isfinite(r.score or 0)]:
            yield f"{name} has scores that are not finite: {listed(bad)}."
    unchecked = [n for n, own in runs.items() if any(not (r.plan or r.conditions) for r in own)]
    if unchecked and any(run.plan or run.conditions for run in every):
        yield f"No plan says how {listed(unchecked)} ran, so that was not checked."
    if trained := [n for n, own in runs.items() if any(r.kind == "run folder" for r in own)]:
        yield f"Scored by the last games in their run folders: {listed(trained)}."
    units = dict.fromkeys(
        f"{n} in {r.step_unit}" for n, own in runs.items() for r in own if r.curve
    )
    if len({run.step_unit for run in every if run.curve}) > 1:
        yield f"Curves count in different units, which are not converted: {listed(list(units))}."
    early = [text for task in next(iter(grid.values())) for text in _ended_early(grid, task)]
    if early:
        yield f"Some runs end before others of their task: {listed(early)}."


def _ended_early(grid: Grid, task: str) -> Iterator[str]:
    ends = {run: run.steps_reached for own in grid.values() for run in own[task]}
    furthest: dict[str, float] = collections.defaultdict(float)
    for run, end in ends.items():
        furthest[run.step_unit] = max(furthest[run.step_unit], end or 0)
    for run, end in ends.items():
        if end is not None and end < _SHORTER_RUN * (most := furthest[run.step_unit]):
            yield f"{run.origin} (at {end:,.0f} of {most:,.0f})"
