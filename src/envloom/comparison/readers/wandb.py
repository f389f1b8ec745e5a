"""A chart that W&B exported as CSV: steps, then columns `RUN - TAG` and `RUN - TAG__MIN`."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from envloom.comparison.readers.table import Table, decimal_mark, places_of, step_unit
from envloom.comparison.readers.tags import score_tag
from envloom.comparison.runs import Request, RunScore
from envloom.errors import ConfigError
from envloom.records.csv_text import read_number
from envloom.support.values import fold

_GROUP = re.compile(r"[^:]+: ")
"""How W&B names the mean over a group's runs, as in `algo: ppo`."""


def x_axis(titles: Sequence[str], request: Request) -> int | None:
    """The column of a chart's steps. None for any other table."""
    others = [at for at, title in enumerate(titles) if title and " - " not in title]
    places = places_of([title * (at in others) for at, title in enumerate(titles)], request)
    if "score" in places or not any(" - " in title for title in titles):
        return None
    if len(others) == 1 and any(title.upper().endswith("__MIN") for title in titles):
        return others[0]
    return places["step"][0] if places.keys() == {"step"} else None


def read_chart(table: Table, steps: int, request: Request) -> list[RunScore]:
    if fold(table.titles[steps]) in map(fold, request.columns.get("step", ())):
        request.took("step")
    series = {
        at: title.rpartition(" - ")[::2]
        for at, title in enumerate(table.titles)
        if " - " in title and not title.upper().endswith(("__MIN", "__MAX"))
    }
    tag = score_tag(table.source, (tag for _, tag in series.values()), request)
    names = {at: name for at, (name, own) in series.items() if own == tag}
    if groups := [name for name in names.values() if _GROUP.match(name)]:
        raise ConfigError(
            f"{table.source} holds the mean over a group's runs, {groups[0]!r}, not the runs. "
            "Turn grouping off in W&B, and export the chart again."
        )
    points = {at: [row for row in table.rows if row[1][at]] for at in names}
    cells = ((place, row[k]) for at in names for place, row in points[at] for k in (steps, at))
    mark = decimal_mark(table, cells)
    runs = []
    for at, name in names.items():
        x, y = (np.array([read_number(row[k], mark) for _, row in points[at]]) for k in (steps, at))
        run = RunScore(None, None, "log", f"{table.source}, {name}", column=tag)
        # The name stands where a folder would, so that paths and patterns read it.
        path = Path(table.source, name.replace("/", "_"))
        run = dataclasses.replace(run, path=path, step_unit=step_unit(table.titles[steps]))
        runs.append(request.scored(run, x, y))
    return runs
