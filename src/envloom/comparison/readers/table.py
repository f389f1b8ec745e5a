"""Rows of method, task, seed, step and score, whichever format held them."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from envloom.comparison.runs import ROLES, Request, RunScore
from envloom.errors import ConfigError, brief
from envloom.evaluation.task_names import task_key
from envloom.records import csv_text
from envloom.support.values import fold

_USUAL_TITLES = {
    "method": "method algorithm algo agent model",
    "task": "task game env environment envid envname",
    "seed": "seed run runid trial repeat repetition replicate",
    "step": "step steps trainingstep timesteps timestep totaltimesteps time/totaltimesteps "
    "globalstep envstep envsteps frame frames iteration epoch",
    "score": "score return reward value episodereward episodereturn episodicreturn meanreward",
}
_REMARKS = "walltime time timestamp date hour hours seconds runtime std stderr note notes comment"
"""Columns that cannot be what tells runs or methods apart."""
_SUMMARY = re.compile(
    r"mean|average|avg|median|iqm|std|stdev|stddev|sd|sem|stderr|min|max|total|count|\d+%"
)

Row = tuple[str, list[str]]
"""Where it stands, as `line 3`, and its cells."""


class Table(NamedTuple):
    source: str
    titles: list[str]
    rows: list[Row]
    separator: str = ","


class _Entry(NamedTuple):
    method: str | None
    task: str | None
    seed: str | None
    step: float
    score: float
    place: str
    cells: list[str]


def places_of(titles: Sequence[str], request: Request) -> dict[str, list[int]]:
    """The columns of each role. Several that the caller names make one name together."""
    folded, places = [fold(title) for title in titles], {}
    for role in ROLES:
        named, is_number = request.columns.get(role), role in ("step", "score")
        found = [folded.index(fold(name)) for name in named or () if fold(name) in folded]
        if named and not is_number and len(found) == len(named):
            places[role] = found
        elif named and is_number:
            places[role] = found[:1]
        elif named != []:
            usual = _USUAL_TITLES[role].split()
            if role == "score" and request.metric != "score":
                usual = [fold(request.metric), fold(request.metric.removesuffix("_rate"))]
            taken = {fold(name) for names in request.columns.values() for name in names}
            places[role] = [folded.index(n) for n in usual if n in folded and n not in taken][:1]
    return {role: found for role, found in places.items() if found}


def no_score_column(source: str, shown: str, request: Request) -> ConfigError:
    wanted = " or ".join(request.columns.get("score") or [request.metric])
    return ConfigError(
        f"{source} has no column {wanted}: it has {shown}. A table has a row for each run or "
        "checkpoint, under method, task, seed, step and score. Name yours as in "
        "columns={'score': 'eval/return'} (on the command line, --column score=eval/return)."
    )


def is_summary(label: str) -> bool:
    return bool(_SUMMARY.fullmatch(re.sub(r"[\s_.:-]", "", label.lower())))


def read_table(table: Table, request: Request) -> list[RunScore]:
    source, titles = table.source, table.titles
    places = places_of(titles, request)
    if "score" not in places:
        raise no_score_column(source, ", ".join(map(repr, titles[:30])), request)
    folded = [fold(title) for title in titles]
    for role, found in places.items():
        if twice := [folded[at] for at in found if folded.count(folded[at]) > 1]:
            raise ConfigError(f"{source} has two columns named {twice[0]}. Keep one.")
        if set(map(fold, request.columns.get(role, ()))) & {folded[at] for at in found}:
            request.took(role)
    known = {at for found in places.values() for at in found}
    others = [at for at, title in enumerate(folded) if at not in known and _is_title(title)]
    runs = _by_run(_entries(table, places, request), places)
    if "seed" not in places and request.columns.get("seed") != []:
        _require_one_kind_of_row(table, runs, others)
    elif "method" not in places and request.columns.get("method") != []:
        _require_one_method(table, runs, others)
    return [_run(table, entries, places, request) for entries in runs]


def decimal_mark(table: Table, cells: Iterable[tuple[str, str]]) -> str:
    """One mark holds for a table. A number such as 1,234 is read as the others settle it."""
    settled: dict[str, str] = {}
    open_to_doubt, source = None, table.source
    first_places: dict[str, str] = {}
    for place, cell in cells:
        first_places.setdefault(cell, place)
    for cell, place in first_places.items():
        marks, shown = csv_text.marks_that_fit(cell), f"{cell[:80]!r} in {place}"
        if not marks:
            raise ConfigError(f"{source}: {shown} is not a number.")
        if len(marks) == 1:
            settled.setdefault(marks.pop(), shown)
        elif "," in cell or ("." in cell and table.separator == ";"):
            open_to_doubt = open_to_doubt or shown
    if len(settled) > 1:
        raise ConfigError(
            f"{source} mixes decimal points and commas: {settled['.']}, and {settled[',']}."
        )
    if open_to_doubt and not settled:
        raise ConfigError(
            f"{source}: {open_to_doubt} may have three decimals, or be in thousands. Save the "
            "table without thousands separators, or with another number of decimals."
        )
    return next(iter(settled), ".")


def step_unit(title: str) -> str:
    units = (unit for unit in ("frame", "iteration", "epoch", "episode") if unit in title.lower())
    return f"{next(units, 'step')}s"


def _is_title(folded: str) -> bool:
    """pandas saves its index under none, and reads that as `Unnamed: 0`."""
    return folded not in ("", "index", *_REMARKS.split()) and not folded.startswith("unnamed:")


def _entries(table: Table, places: dict[str, list[int]], request: Request) -> list[_Entry]:
    rows, (score,) = table.rows, places["score"]
    labels = [*places.get("task", ()), *places.get("seed", ())]
    labels += [0] * (not _is_title(fold(table.titles[0])))
    for label in dict.fromkeys(cells[at] for _, cells in rows for at in labels):
        if is_summary(label):
            place = next(place for place, cells in rows if label in (cells[at] for at in labels))
            raise ConfigError(
                f"{table.source}, {place}: {label!r} sums up other rows, and is no run. Remove it."
            )
    if "step" in places:  # a log has rows for other things
        rows = [row for row in rows if row[1][score]]
        if 0 < len(rows) < len(table.rows):
            left_out = [place for place, cells in table.rows if not cells[score]]
            request.notes.append(
                f"{table.source}: left out the rows that have no score: {len(left_out)}, "
                f"the last in {left_out[-1]}."
            )
    if not rows:
        raise ConfigError(f"{table.source} has a header, and no scores.")
    for role, found in places.items():
        for place, cells in rows:
            if not all(cells[at] for at in found):
                raise ConfigError(
                    f"{table.source}, {place} has no {role}: {brief(cells)}. Fill it in, or "
                    "remove the row."
                )
    numbers = [*places.get("step", ()), score]
    mark = decimal_mark(table, ((place, cells[at]) for place, cells in rows for at in numbers))

    def name(role: str, cells: list[str]) -> str | None:
        return "/".join(cells[at] for at in places.get(role, ())) or None

    return [
        _Entry(
            name("method", cells),
            name("task", cells),
            (seed := name("seed", cells)) and re.sub(r"^(\d+)[.,]0*$", r"\1", seed),
            csv_text.read_number(cells[numbers[0]], mark) if "step" in places else 0.0,
            csv_text.read_number(cells[score], mark),
            place,
            cells,
        )
        for place, cells in rows
    ]


def _by_run(entries: list[_Entry], places: dict[str, list[int]]) -> list[list[_Entry]]:
    if "seed" not in places and "step" not in places:
        return [[entry] for entry in entries]
    runs: dict[object, list[_Entry]] = collections.defaultdict(list)
    spellings: dict[str, str] = {}
    for entry in entries:
        # Two methods that differ only in letter case would show as repeated rows.
        method = entry.method and spellings.setdefault(entry.method.casefold(), entry.method)
        runs[method, task_key(entry.task or ""), entry.seed].append(entry._replace(method=method))
    return list(runs.values())


def _by_method_and_task(runs: list[list[_Entry]]) -> Iterable[list[list[_Entry]]]:
    groups = collections.defaultdict(list)
    for run in runs:
        groups[run[0].method, task_key(run[0].task or "")].append(run)
    return groups.values()


def _require_one_kind_of_row(table: Table, runs: list[list[_Entry]], others: list[int]) -> None:
    """Without seeds, any column that varies may be what tells runs, methods or steps apart."""
    for group in _by_method_and_task(runs):
        for at in others:
            if len({entry.cells[at] for run in group for entry in run}) > 1:
                title = table.titles[at]
                raise ConfigError(
                    f"{table.source} has no seed column, and its column {title!r} varies. Say what "
                    f"that is, as in columns={{'seed': {title!r}}}, or with 'method', 'task' or "
                    "'step'. columns={'seed': None} says that it is none of them."
                )


def _require_one_method(table: Table, runs: list[list[_Entry]], others: list[int]) -> None:
    """A column that sorts a task's runs into groups may name methods, though seeds differ."""
    for group in _by_method_and_task(runs):
        for at in others:
            values = [{entry.cells[at] for entry in run} for run in group]
            sizes = collections.Counter(own.pop() for own in values if len(own) == 1)
            is_text = not all(map(csv_text.marks_that_fit, filter(None, sizes)))
            is_shared = (any if is_text else all)(size > 1 for size in sizes.values())
            if len(sizes) > 1 and sizes.total() == len(group) and is_shared:
                title = table.titles[at]
                raise ConfigError(
                    f"{table.source} has no method column, and its column {title!r} divides the "
                    f"runs into {brief(list(sizes))}. Say columns={{'method': {title!r}}}, or "
                    "columns={'method': None} if they are of one method."
                )


def _run(
    table: Table, entries: list[_Entry], places: dict[str, list[int]], request: Request
) -> RunScore:
    steps: dict[float, _Entry] = {}
    for entry in entries:
        earlier = steps.setdefault(entry.step, entry)
        # Logs often write their last point twice.
        if earlier is not entry and ("step" not in places or earlier.score != entry.score):
            raise _repeated(table, earlier, entry, places)
    last = steps[max(steps)]
    run = RunScore(
        last.task,
        last.score,
        "table",
        f"{table.source}, {last.place}",
        last.method,
        last.seed,
        column=table.titles[places["score"][0]],
    )
    if "step" not in places:
        return run
    run = dataclasses.replace(run, step_unit=step_unit(table.titles[places["step"][0]]))
    return request.scored(run, np.array(list(steps)), np.array([e.score for e in steps.values()]))


def _repeated(table: Table, a: _Entry, b: _Entry, places: dict[str, list[int]]) -> ConfigError:
    known = {at for found in places.values() for at in found}
    differing = [
        repr(title)
        for at, title in enumerate(table.titles)
        if at not in known and _is_title(fold(title)) and a.cells[at] != b.cells[at]
    ]
    what = a.task or "one run"
    what += f" with seed {a.seed}" * bool(a.seed) + f" at step {a.step:g}" * ("step" in places)
    remedy = (
        f"They differ in {', '.join(differing)}. Say in columns= which is the method, task, seed "
        f"or step, as in columns={{'method': {differing[0]}}}."
        if differing
        else "Keep one, or give them different seeds."
    )
    return ConfigError(f"{table.source}: {a.place} and {b.place} both score {what}. {remedy}")
