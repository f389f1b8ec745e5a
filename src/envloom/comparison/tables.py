"""A comparison as a table. Names stay text in every format."""

import math
import os
import re
from collections.abc import Sequence

import numpy as np

from envloom.comparison import method_scores
from envloom.comparison.method_scores import Methods, run_counts, runs_of, scale_of
from envloom.comparison.runs import Grid, listed
from envloom.evaluation.statistics import Interval
from envloom.records.cells import as_csv, as_text
from envloom.support.files import FilePath, write_atomically

Cells = list[list[str]]
"""Rows under a header. The first row and column hold names, and the rest numbers."""
TITLES = {"iqm": "IQM", "mean": "Mean", "median": "Median", "optimality_gap": "Optimality gap"}
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    # The first two would be read as arguments of the \\ before them.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
}


def shown_statistics(methods: Methods) -> dict[str, str]:
    scale = scale_of(methods)
    if scale.why_not_averaged:
        return {}
    return {name: title for name, title in TITLES.items() if scale.has_unit or "gap" not in name}


def caption(methods: Methods) -> str:
    scale, tasks = scale_of(methods), next(iter(methods.values())).tasks
    if scale.why_not_averaged:
        return f"{scale.raw_label}: the mean ± standard deviation of runs. {scale.why_not_averaged}"
    subject = tasks[0] if len(tasks) == 1 else f"{len(tasks)} tasks"
    return f"{scale.label} on {subject}, with 95% stratified bootstrap intervals."


def sources(methods: Methods) -> list[str]:
    """A line for each method that has files. The page and `sources` list them all."""
    lines = []
    for name, by_task in runs_of(methods).items():
        paths = methods[name].sources
        columns = dict.fromkeys(run.column for own in by_task.values() for run in own if run.column)
        shared = _shared_folder(paths) if len(paths) > 3 else ""
        shown = listed([path.removeprefix(f"{shared}/" * bool(shared)) for path in paths], 12)
        if paths:
            what = f"{', '.join(columns)} " * bool(columns)
            lines.append(_one_line(f"{name}: {what}from {f'{shared}: ' * bool(shared)}{shown}"))
    return lines


def _shared_folder(paths: Sequence[str]) -> str:
    is_mixed = len(set(map(os.path.isabs, paths))) > 1
    return "" if is_mixed else os.path.commonpath(map(os.path.dirname, paths))


def cells(methods: Methods, by_task: bool = False) -> Cells:
    titles = shown_statistics(methods)
    if by_task or not titles:
        ragged = any(" " in run_counts(method) for method in methods.values())
        return cells_by_task(runs_of(methods), with_counts=ragged or not by_task)
    specs = {name: _format_for([getattr(one, name) for one in methods.values()]) for name in titles}
    rows = [
        [
            method.name,
            run_counts(method),
            *(estimate(getattr(method, n), method.interval(n), specs[n]) for n in titles),
        ]
        for method in methods.values()
    ]
    return [["Method", "Runs", *titles.values()], *rows]


def cells_by_task(grid: Grid, with_counts: bool) -> Cells:
    table = [["Task", *grid]]
    for task in next(iter(grid.values())):
        row = [[r.score for r in own[task] if r.score is not None] for own in grid.values()]
        spec = _format_for([sum(scores) / len(scores) for scores in row if scores])
        spreads = (
            _spread(np.array(own), spec) + f" ({len(own)})" * with_counts if own else "no run"
            for own in row
        )
        table.append([task, *spreads])
    return table


def improvement_cells(methods: Methods) -> Cells:
    names, table = list(methods), {}
    for at, a in enumerate(names):
        table[a, a] = ""
        for b in names[at + 1 :]:
            value = method_scores.improvement(methods[a], methods[b])
            ends = method_scores.improvement_interval(methods[a], methods[b])
            table[a, b] = estimate(value, ends, ".2f")
            table[b, a] = estimate(
                1 - value, Interval((1 - ends.high, 1 - ends.low), ends.note), ".2f"
            )
    return [["", *names], *([a, *(table[a, b] for b in names)] for a in names)]


def estimate(value: float, interval: Interval, spec: str) -> str:
    return f"{value:{spec}} {interval:{spec}}"


def _spread(scores: np.ndarray, spec: str) -> str:
    """The mean of runs, and their standard deviation."""
    with np.errstate(invalid="ignore"):
        deviation = f" ± {scores.std(ddof=1):{spec}}" if len(scores) > 1 else ""
        return f"{scores.mean():{spec}}{deviation}"


def plain(table: Cells) -> str:
    rows = [[_one_line(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) + "\n"
        for row in rows
    )


def markdown(table: Cells) -> str:
    def escaped(name: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$!#])", r"\\\1", _one_line(name))

    head, *body = table
    rows = [map(escaped, head), ["---", *["--:"] * (len(head) - 1)]]
    rows += [[escaped(row[0]), *row[1:]] for row in body]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def latex(table: Cells) -> str:
    def escaped(name: str) -> str:
        return re.sub("-(?=-)", "-{}", _one_line(name).translate(str.maketrans(_LATEX)))

    def numbers(cell: str) -> str:
        return re.sub(r"-(?=\d|inf)", "$-$", cell.replace("±", _LATEX["±"]))

    head, *body = table
    lines = [
        rf"\begin{{tabular}}{{l{'r' * (len(head) - 1)}}}",
        r"\hline",
        " & ".join(map(escaped, head)) + r" \\",
        r"\hline",
        *(" & ".join([escaped(row[0]), *map(numbers, row[1:])]) + r" \\" for row in body),
        r"\hline",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def csv_of(methods: Methods, by_task: bool) -> str:
    names = shown_statistics(methods)
    if by_task or not names:
        runs = [
            [as_text(method.name), as_text(task), run, score]
            for method in methods.values()
            for task, scores in method.by_task.items()
            for run, score in enumerate(scores.tolist())
        ]
        return as_csv([["method", "task", "run", "score"], *runs])
    ends = ("", "_low", "_high")
    rows: list[list[object]] = [["method", "runs", *(name + end for name in names for end in ends)]]
    for method in methods.values():
        rows.append([as_text(method.name), run_counts(method)])
        for name in names:
            interval = method.interval(name)
            rows[-1] += [getattr(method, name), *(("", "") if interval.note else interval)]
    return as_csv(rows)


def written(path: FilePath | None, text: str) -> str:
    if path is not None:
        # A folder's name need not be valid Unicode.
        write_atomically(path, [text.encode(errors="backslashreplace")])
    return text


def _format_for(values: list[float]) -> str:
    """About three significant digits of the largest."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0) or 1
    return f".{min(max(2 - math.floor(math.log10(largest)), 3 if largest < 10 else 1), 8)}f"


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
