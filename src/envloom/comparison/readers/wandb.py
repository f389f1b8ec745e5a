"""A chart that W&B exported as CSV: steps, then columns `RUN - TAG` and `RUN - TAG__MIN`."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from envloom.comparison.readers.table import Table, decimal_mark, step_unit
from envloom.comparison.readers.tags import score_tag
from envloom.comparison.runs import Request, RunScore
from envloom.errors import ConfigError
from envloom.records.csv_text import read_number

_GROUP = re.compile(r"[^:]+: ")
"""How W&B names the mean over a group's runs, as in `algo: ppo`."""


def is_chart(titles: Sequence[str]) -> bool:
    series = [title for title in titles[1:] if title]
    return bool(series) and " - " not in titles[0] and all(" - " in title for title in series)


def read_chart(table: Table, request: Request) -> list[RunScore]:
    series = {
        at: title.rpartition(" - ")[::2]
        for at, title in enumerate(table.titles)
        if at and title and not title.upper().endswith(("__MIN", "__MAX"))
    }
    tag = score_tag(table.source, (tag for _, tag in series.values()), request)
    names = {at: name for at, (name, own) in series.items() if own == tag}
    if groups := [name for name in names.values() if _GROUP.match(name)]:
        raise ConfigError(
            f"{table.source} holds the mean over a group's runs, {groups[0]!r}, not the runs. "
            "Turn grouping off in W&B, and export the chart again."
        )
    points = {at: [row for row in table.rows if row[1][at]] for at in names}
    cells = ((place, row[k]) for at in names for place, row in points[at] for k in (0, at))
    mark = decimal_mark(table, cells)
    runs = []
    for at, name in names.items():
        x, y = (np.array([read_number(row[k], mark) for _, row in points[at]]) for k in (0, at))
        run = RunScore(None, None, "log", f"{table.source}, {name}", column=tag)
        # The name stands where a folder would, so that paths and patterns read it.
        path = Path(table.source, name.replace("/", "_"))
        run = dataclasses.replace(run, path=path, step_unit=step_unit(table.titles[0]))
        runs.append(request.scored(run, x, y))
    return runs
