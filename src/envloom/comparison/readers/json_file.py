"""JSON, plain or gzipped: scores by task, curves, Dopamine's baselines, or a table's rows."""

import collections
import dataclasses
import gzip
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from envloom.comparison.readers.numbers import as_table, read_mapping
from envloom.comparison.readers.table import places_of, read_table
from envloom.comparison.runs import MOST_BYTES, Request, RunScore, too_large
from envloom.errors import ConfigError, brief
from envloom.support.values import fold

_Records = list[dict[str, Any]]


def read_json(path: Path, request: Request) -> list[RunScore]:
    content, source = _content(path), str(path)
    if isinstance(content, dict) and content and all(map(_is_scores, content.values())):
        return read_mapping(source, content, request)
    if isinstance(content, list) and content and all(isinstance(one, dict) for one in content):
        titles = list(dict.fromkeys(key for record in content for key in record))
        if set(map(fold, titles)) == {"iteration", "value", "agent"} and not request.columns:
            return _dopamine(source, content, request)
        x, y = (
            next((name for name in [*request.columns.get(role, ()), usual] if name in titles), "")
            for role, usual in (("step", "xs"), ("score", "ys"))
        )
        if isinstance(content[0].get(x), list) and isinstance(content[0].get(y), list):
            return _curves(source, content, x, y, request)
        rows = ([record.get(title) for title in titles] for record in content)
        return read_table(as_table(source, titles, rows), request)
    raise ConfigError(
        f"{path} holds {brief(content)}, which is no layout that compare knows. It reads a saved "
        "evaluation, an object from tasks to their runs' scores, a list of a table's rows, and a "
        "list of runs with task, method, seed, xs and ys."
    )


def _content(path: Path) -> Any:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) <= MOST_BYTES:
            return json.loads(data)
    except (OSError, EOFError, zlib.error, ValueError, RecursionError) as error:
        raise ConfigError(f"Cannot read {path} as JSON: {error}") from None
    raise too_large(path)


def _is_scores(value: Any) -> bool:
    return isinstance(value, list) or type(value) in (int, float)


def _curves(source: str, records: _Records, x: str, y: str, request: Request) -> list[RunScore]:
    """As DreamerV3 publishes them. Without its lists, each run is a row of a table."""
    titles = [title for title in records[0] if title not in (x, y)]
    if y == "ys" and request.metric != "score" and "score" not in request.columns:
        raise ConfigError(
            f"{source} does not say that its ys are the {request.metric}. If they are, pass "
            "columns={'score': 'ys'}."
        )
    title = (request.columns.get("score") or [request.metric])[0]
    for role, name in (("step", x), ("score", y)):
        if name in request.columns.get(role, ()):
            request.took(role)
    known = {at for found in places_of(titles, request).values() for at in found}
    titles = [t for at, t in enumerate(titles) if at in known or isinstance(records[0][t], str)]
    rows = ([at, *(record.get(key) for key in titles)] for at, record in enumerate(records))
    runs = []
    for run in read_table(as_table(source, [title, *titles], rows), request):
        record = records[int(run.score or 0)]
        try:
            steps, scores = np.array([record[x], record[y]], np.float64)
            if steps.ndim != 1:
                raise ValueError
        except (KeyError, TypeError, ValueError):
            raise ConfigError(f"{run.origin}: {x} and {y} should be as many numbers.") from None
        run = dataclasses.replace(run, column=y, step_unit=x)
        runs.append(request.scored(run, steps, scores))
    return runs


def _dopamine(source: str, records: _Records, request: Request) -> list[RunScore]:
    """Its files name no seeds. An agent's runs follow each other, or take turns."""
    by_agent: dict[str, list[tuple[Any, Any]]] = collections.defaultdict(list)
    for record in records:
        row = {fold(key): value for key, value in record.items()}
        if type(row.get("iteration")) not in (int, float):
            raise ConfigError(f"{source}: {brief(record)} has no number as its Iteration.")
        by_agent[str(row.get("agent", ""))].append((row["iteration"], row.get("value")))
    rows = []
    for agent, points in by_agent.items():
        changes = np.diff([iteration for iteration, _ in points], prepend=-np.inf)
        take_turns, seed = (changes >= 0).all(), 0
        for change, (iteration, value) in zip(changes, points, strict=True):
            seed = seed + 1 if change <= 0 else 0 if take_turns else seed
            rows.append([agent, seed, iteration, value])
    return read_table(as_table(source, ["Agent", "seed", "Iteration", "Value"], rows), request)
