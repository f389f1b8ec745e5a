"""A comparison as a table. Names stay text in every format."""

import math
import re
from typing import TYPE_CHECKING

import numpy as np

from envloom.evaluation.statistics import AGGREGATES, Interval
from envloom.records.cells import as_csv, as_text
from envloom.support.files import FilePath, write_atomically

if TYPE_CHECKING:
    from envloom.comparison.comparison import Comparison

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


def shown_statistics(comparison: "Comparison") -> dict[str, str]:
    """A gap to 1 means nothing for scores on their own scale."""
    is_raw = comparison.scale == "Score" and any(
        np.abs(np.nan_to_num(method.scores)).mean() > 10 for method in comparison.values()
    )
    return {name: title for name, title in TITLES.items() if not is_raw or name != "optimality_gap"}


def caption(comparison: "Comparison") -> str:
    count = len(comparison.tasks)
    subject = comparison.tasks[0] if count == 1 else f"{count} tasks"
    return f"{comparison.scale} on {subject}, with 95% stratified bootstrap intervals."


def cells(comparison: "Comparison", by_task: bool = False) -> Cells:
    methods = comparison.values()
    if by_task:
        rows = [
            [task, *(spread(method.raw_scores[:, at]) for method in methods)]
            for at, task in enumerate(comparison.tasks)
        ]
        return [["Task", *comparison], *rows]
    titles = shown_statistics(comparison)
    spec = _format_for([getattr(method, name) for method in methods for name in titles])
    rows = [
        [
            method.name,
            str(len(method.scores)),
            *(estimate(getattr(method, name), method.interval(name), spec) for name in titles),
        ]
        for method in methods
    ]
    return [["Method", "Runs", *titles.values()], *rows]


def improvement_cells(comparison: "Comparison") -> Cells:
    names, table = list(comparison), {}
    for at, a in enumerate(names):
        table[a, a] = ""
        for b in names[at + 1 :]:
            value, ends = (
                comparison.probability_of_improvement(a, b),
                comparison.improvement_interval(a, b),
            )
            table[a, b] = estimate(value, ends, ".2f")
            table[b, a] = estimate(
                1 - value, Interval((1 - ends.high, 1 - ends.low), ends.note), ".2f"
            )
    return [["", *names], *([a, *(table[a, b] for b in names)] for a in names)]


def estimate(value: float, interval: Interval, spec: str) -> str:
    return f"{value:{spec}} {interval:{spec}}"


def spread(scores: np.ndarray) -> str:
    """The mean of runs, and their standard deviation."""
    with np.errstate(invalid="ignore"):
        spec = _format_for([scores.mean()])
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


def summary_csv(comparison: "Comparison") -> str:
    ends = ("", "_low", "_high")
    rows: list[list[object]] = [["method", "runs", *(n + e for n in AGGREGATES for e in ends)]]
    for method in comparison.values():
        rows.append([as_text(method.name), len(method.scores)])
        for name in AGGREGATES:
            interval = method.interval(name)
            rows[-1] += [getattr(method, name), *(("", "") if interval.note else interval)]
    return as_csv(rows)


def runs_csv(comparison: "Comparison") -> str:
    rows = [
        [as_text(method.name), as_text(task), run, score]
        for method in comparison.values()
        for task, scores in zip(comparison.tasks, method.raw_scores.T.tolist(), strict=True)
        for run, score in enumerate(scores)
    ]
    return as_csv([["method", "task", "run", "score"], *rows])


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
