"""Scores in memory: an array of runs by tasks, a mapping by task, or a DataFrame."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from envloom.comparison.readers.table import Table, is_summary, places_of, read_table
from envloom.comparison.runs import Request, RunScore, unnamed_task
from envloom.errors import ConfigError, brief
from envloom.evaluation.task_names import suite_and_task

_ONE_SCORE_EACH = (
    "Give one score for each run: of checkpoints the last, as `scores[:, -1]`, and of games the "
    "mean. A table with the columns seed, step and score keeps the curves."
)


def as_table(source: str, titles: Iterable[object], rows: Iterable[Iterable[object]]) -> Table:
    def cell(value: object) -> str:
        is_absent = isinstance(value, float) and math.isnan(value)
        return "" if value is None or is_absent or str(value) == "<NA>" else str(value).strip()

    cells = [(f"row {at}", list(map(cell, row))) for at, row in enumerate(rows, 1)]
    return Table(source, [str(title).strip() for title in titles], cells)


def read_mapping(source: str, scores: Mapping[Any, Any], request: Request) -> list[RunScore]:
    """From tasks to their runs' scores, or from a table's titles to its columns."""
    if places_of([str(key) for key in scores], request).keys() & {"score", "step"}:
        columns = [np.atleast_1d(np.array(column, object)) for column in scores.values()]
        if len({column.shape for column in columns}) > 1 or columns[0].ndim > 1:
            raise ConfigError(f"The columns of {source} should be lists of one length.")
        return read_table(as_table(source, scores, zip(*columns, strict=True)), request)
    _require_no_summary(source, scores)
    if not scores:
        raise ConfigError(f"{source} is empty.")
    runs = []
    for task, given in scores.items():
        own = _numbers(source, given)
        if not own.size or (own.ndim > 1 and own.size != len(own)):
            raise ConfigError(f"{source} has shape {own.shape} for {task}. {_ONE_SCORE_EACH}")
        runs += _runs(source, own.reshape(-1, 1), [str(task)])
    return runs


def read_frame(source: str, frame: Any, request: Request) -> list[RunScore]:
    """A pandas DataFrame or Series: a score table, or runs by tasks."""
    if frame.empty:
        raise ConfigError(f"{source} is empty.")
    labels = [str(label) for label in frame.index]
    _require_no_summary(source, labels)
    is_series, index = frame.ndim == 1, [name for name in frame.index.names if name is not None]
    titles = [*map(str, index), *map(str, [frame.name] if is_series else frame.columns)]
    if index and is_series:
        frame = frame.to_frame(request.metric if frame.name is None else frame.name)
    places = places_of(titles, request)
    if frame.ndim == 2 and (is_series or "score" in places or places.keys() - {"seed"}):
        frame = frame.reset_index() if index else frame
        return read_table(as_table(source, frame.columns, frame.itertuples(False, None)), request)
    if any(suite_and_task(label)[0] for label in labels):
        raise ConfigError(f"{source} has a row for each task. Give a column for each, or a dict.")
    if is_series or list(frame.columns) == list(range(frame.shape[1])):
        return read_array(source, frame, request)
    for title in [] if index else [frame.columns[at] for at in places.get("seed", ())]:
        if str(title).lower() == "seed" or request.columns.get("seed"):
            request.took("seed")
            frame = frame.drop(columns=[title])
        elif frame[title].dtype.kind != "f":  # walkers have a task called run
            raise ConfigError(
                f"In {source}, {title!r} may number the runs or be a task. Make it the index, or "
                "pass columns={'seed': None}."
            )
    if numbered := [title for title in map(str, frame.columns) if title.replace(".", "").isdigit()]:
        raise ConfigError(f"{source} has the column {numbered[0]}, not a task. {_ONE_SCORE_EACH}")
    _require_no_summary(source, frame.columns)
    return _runs(source, _numbers(source, frame), list(map(str, frame.columns)))


def read_array(source: str, scores: Any, request: Request) -> list[RunScore]:
    table = _numbers(source, scores)
    if table.ndim == 1 and len(request.tasks or [None]) == 1:
        table = table[:, None]
    if table.ndim != 2 or not table.size:
        raise ConfigError(f"{source} has shape {table.shape}, not runs by tasks. {_ONE_SCORE_EACH}")
    tasks = request.tasks or [unnamed_task(at) for at in range(table.shape[1])]
    if len(tasks) != table.shape[1]:
        raise ConfigError(
            f"{source} has {table.shape[1]} columns, for {len(tasks)} tasks. {_ONE_SCORE_EACH}"
        )
    return _runs(source, table, tasks)


def _require_no_summary(source: str, labels: Iterable[object]) -> None:
    for label in map(str, labels):
        if is_summary(label):
            raise ConfigError(f"In {source}, {label!r} sums up other scores. Remove it.")


def _numbers(source: str, given: Any) -> np.ndarray:
    try:
        if not np.equal(np.array(given, object), np.array(None)).any():
            return np.array(given, np.float64)
    except (TypeError, ValueError):
        pass
    raise ConfigError(
        f"{source} holds {brief(given)}. Give evaluations, run folders, files of scores, or an "
        "array of runs by tasks in which no score is missing."
    )


def _runs(source: str, table: np.ndarray, tasks: Sequence[str]) -> list[RunScore]:
    return [
        RunScore(task, score, "array", f"{source}, run {run}")
        for run, row in enumerate(table.tolist())
        for task, score in zip(tasks, row, strict=True)
    ]
