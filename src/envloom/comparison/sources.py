"""Hands each thing that `compare` is given to its reader."""

import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from envloom.comparison import paths
from envloom.comparison.finding import Pattern, find_runs
from envloom.comparison.published import PublishedScores, read_published
from envloom.comparison.readers import csv_file, json_file, numbers, own, sb3, tensorboard
from envloom.comparison.runs import Request, RunScore, listed
from envloom.errors import ConfigError
from envloom.evaluation.result import Evaluation
from envloom.evaluation.result_file import is_evaluation
from envloom.evaluation.task_names import task_key
from envloom.records.reader import is_run_folder

_Fields = Mapping[str, str]


def read_sources(source: Any, method: str | None, request: Request) -> list[RunScore]:
    """Without a `method`, each run has the one that it recorded, or that its path names."""
    given = list(_flattened(source))
    label = "the scores" if method is None else f"the scores of {method}"
    places = [Path(one).expanduser() for one in given if isinstance(one, str | os.PathLike)]
    evaluations = [one for one in given if isinstance(one, Evaluation)]
    if len(set(evaluations)) < len(evaluations):
        raise ConfigError(f"An evaluation stands twice among {label}. A run counts once.")
    runs = _read_paths(places, method, request) if places else []
    for one in given:
        if isinstance(one, Evaluation):
            runs += own.read_evaluation(one, f"evaluation {evaluations.index(one)}", request)
        elif isinstance(one, PublishedScores):
            runs += read_published(one, request)
        elif isinstance(one, Mapping):
            runs += numbers.read_mapping(f"The mapping of {label}", one, request)
        elif hasattr(one, "iloc"):
            runs += numbers.read_frame(f"The DataFrame of {label}", one, request)
        elif not isinstance(one, str | os.PathLike):
            runs += numbers.read_array(f"The array of {label}", one, request)
    return runs


def _flattened(source: Any) -> Iterator[Any]:
    if isinstance(source, Iterator | set):  # as from Path.glob
        source = sorted(source, key=str)
    kinds = (str, os.PathLike, Evaluation, Mapping)
    is_list = isinstance(source, list | tuple)
    if is_list and any(isinstance(one, kinds) or hasattr(one, "columns") for one in source):
        for one in source:
            yield from _flattened(one)
    else:
        yield source


def _read_paths(given: Sequence[Path], method: str | None, request: Request) -> list[RunScore]:
    patterns = [Pattern.of(path) for path in given]
    found: dict[Path, _Fields] = {}
    searched, seen = [], set()
    for path, pattern in zip(given, patterns, strict=True):
        for match, fields in _matches(path, pattern, request).items():
            # A run folder that is given as a method's run counts itself, not what it holds.
            is_run = match.is_file() or (method is not None and is_run_folder(match))
            for one in [match] if is_run else find_runs(match, request.notes):
                if method is not None and one.resolve() in seen:
                    raise ConfigError(f"The runs of {method} name {one} twice. A run counts once.")
                if one.resolve() not in seen:
                    found[one] = fields
                    searched += [one] * (not is_run)
                seen.add(one.resolve())
    root = paths.root_of(pattern.base for pattern in patterns)
    for path in _of_other_tasks(searched, found, root, request):
        del found[path]
    if not found:
        raise ConfigError(f"No file in {root} is named for {listed(request.tasks or ())}.")
    runs = [_with(run, found[path]) for path in found for run in _read_file(path, request)]
    for pattern in patterns:
        if pattern.levels and pattern.base.is_file():
            runs = list(_named_within(pattern, runs))
    runs = _with_tasks(_with_their_folders(runs), root, request)
    nameless = [run for run in runs if run.method is None]
    if method is None and nameless:
        within = {
            parent for run in nameless for parent in (run.path, *Path(run.path or "").parents)
        }
        root = paths.root_of(pattern.base for pattern in patterns if pattern.base in within)
        names = paths.methods_of(nameless, root)
        runs = [dataclasses.replace(run, method=names.get(run, run.method)) for run in runs]
    return runs


def _matches(path: Path, pattern: Pattern, request: Request) -> Mapping[Path, _Fields]:
    if not pattern.base.exists():
        raise ConfigError(f"{pattern.base} does not exist.")
    if not pattern.levels or pattern.base.is_file():
        return {pattern.base: {}}
    wanted = set(map(task_key, request.tasks or ()))
    matches = {
        match: fields
        for match, fields in pattern.matches().items()
        if not wanted or "task" not in fields or task_key(fields["task"]) in wanted
    }
    if not matches:
        raise ConfigError(f"Nothing fits the pattern {path}{' for these tasks' * bool(wanted)}.")
    return matches


def _of_other_tasks(
    searched: list[Path], found: Mapping[Path, _Fields], root: Path, request: Request
) -> list[Path]:
    """Where files are named by task, those of other tasks may have other columns."""
    files = [p for p in searched if p.is_file() and not is_evaluation(p) and "task" not in found[p]]
    named = paths.tasks_in(files, root, request.tasks) if request.tasks else {}
    wanted = set(map(task_key, request.tasks or ()))
    others = [path for path in files if named and task_key(named.get(path, "")) not in wanted]
    if unnamed := [str(path) for path in others if path not in named]:
        request.notes.append(f"Left out, as not named for one of the tasks: {listed(unnamed, 3)}.")
    return others


def _read_file(path: Path, request: Request) -> list[RunScore]:
    request.files.append(path)
    name = path.name.lower()
    if path.is_dir() and is_run_folder(path):
        runs = own.read_folder(path, request)
    elif path.is_dir() or tensorboard.is_event_file(name):
        runs = tensorboard.read_events(path, request)
    elif is_evaluation(path):
        runs = own.read_evaluation(Evaluation.load(path), str(path), request)
    elif name.endswith(".npz"):
        runs = sb3.read_npz(path, request)
        if is_run_folder(path.parent):  # whose monitor file knows the task
            task = own.task_of_folder(path.parent)
            runs = [dataclasses.replace(run, task=task) for run in runs]
    elif name.endswith((".json", ".json.gz")):
        runs = json_file.read_json(path, request)
    else:
        runs = csv_file.read_csv(path, request)
    return [dataclasses.replace(run, path=run.path or path) for run in runs]


def _with(run: RunScore, fields: _Fields) -> RunScore:
    """What a file says holds over what its path says."""
    return dataclasses.replace(
        run,
        method=run.method or fields.get("method"),
        task=run.task or fields.get("task"),
        named_seed=fields.get("seed"),
    )


def _named_within(pattern: Pattern, runs: list[RunScore]) -> Iterator[RunScore]:
    """Keeps those of a W&B export's runs whose names fit."""
    inside = {run: run.path for run in runs if run.path and run.path.parent == pattern.base}
    fields = {run: pattern.fields_of(path) for run, path in inside.items()}
    if all(own is None for own in fields.values()):
        names = listed([path.name for path in inside.values()]) or "none"
        raise ConfigError(
            f"No run in {pattern.base} fits {'/'.join(pattern.levels)!r}. It names {names}."
        )
    for run in runs:
        if run not in inside:
            yield run
        elif (own := fields[run]) is not None:
            yield _with(run, own)


def _with_their_folders(runs: list[RunScore]) -> list[RunScore]:
    """An evaluation that lies in a run's folder is of that run, and stands in for its games."""
    folders = {run.path: run.folder for run in runs if run.kind == "run folder"}
    kept, evaluated = [], set()
    for run in runs:
        if run.kind == "evaluation" and run.path is not None:
            home = next((parent for parent in run.path.parents if parent in folders), None)
            if home is not None and (folder := folders[home]) is not None:
                run = dataclasses.replace(run, folder=folder, method=run.method or folder.method)
                evaluated.add(home)
        kept.append(run)
    # Nor are the games that were recorded while it was evaluated another run.
    return [run for run in kept if run.kind != "run folder" or run.path not in evaluated]


def _with_tasks(runs: list[RunScore], root: Path, request: Request) -> list[RunScore]:
    unknown = list(dict.fromkeys(run.path for run in runs if run.task is None and run.path))
    named = paths.tasks_in(unknown, root, request.tasks or ())
    others = [str(path) for path in unknown if path not in named]
    if named and others and request.tasks:
        request.notes.append(f"Left out, as not named for one of the tasks: {listed(others, 3)}.")
        runs = [run for run in runs if run.task is not None or run.path in named]
    elif named and others:
        raise ConfigError(
            f"Neither {others[0]} nor its path names a task that envloom knows. Give tasks=, or a "
            "pattern such as 'results/{method}/{task}.csv'."
        )
    return [
        dataclasses.replace(run, task=named[run.path])
        if not run.task and run.path in named
        else run
        for run in runs
    ]
