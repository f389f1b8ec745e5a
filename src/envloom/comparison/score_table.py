"""Reads a CSV file of method, task, seed and score, as people save it."""

import csv
import io
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from envloom.errors import ConfigError, brief
from envloom.records import csv_text
from envloom.support.values import fold

_MOST_BYTES = 64 * 1024**2
_SYNONYMS = {
    "method": ("method", "algorithm", "algo", "agent"),
    "task": ("task", "game", "env", "environment", "envid"),
    "seed": ("seed", "run"),
    "step": ("step", "steps", "trainingstep", "timesteps"),
    "score": ("score", "return", "reward", "value"),
}


class TableRow(NamedTuple):
    method: str | None
    task: str
    seed: str | None
    step: float | None
    score: float
    line: int


def read_score_table(path: Path, metric: str = "score") -> list[TableRow]:
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise ConfigError(f"{path} is past the limit of {_MOST_BYTES >> 20} MB for a score table.")
    with csv_text.open_csv(path) as file:
        lines = list(io.StringIO(unicodedata.normalize("NFC", file.read()), newline=""))
        skipped, separator, titles, places = _header(path, lines, metric)
        reader = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True)
        try:
            rows = [(skipped + reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise ConfigError(f"{path}, line {skipped + reader.line_num}: {error}.") from None
    named = [
        (line, _cells(f"{path}, line {line}", row, len(titles), places))
        for line, row in rows
        if any(row) and row[: len(titles)] != titles and not _is_comment(row)
    ]
    if not named:
        raise ConfigError(f"{path} has a header, and no scores.")
    mark = _decimal_mark(path, separator, named)
    return [
        TableRow(
            cells.get("method"),
            cells["task"],
            cells.get("seed") and re.sub(r"^(\d+)[.,]0*$", r"\1", cells["seed"]),
            csv_text.read_number(cells["step"], mark) if "step" in cells else None,
            csv_text.read_number(cells["score"], mark),
            line,
        )
        for line, cells in named
    ]


def _header(
    path: Path, lines: list[str], metric: str
) -> tuple[int, str, list[str], dict[str, int]]:
    synonyms = _SYNONYMS if metric == "score" else {**_SYNONYMS, "score": (fold(metric),)}
    for count, line in enumerate(lines[: csv_text.MOST_TITLE_LINES], 1):
        for separator, titles in csv_text.splits_of(line):
            folded = [fold(title) for title in titles]
            found = {
                column: name
                for column, names in synonyms.items()
                if (name := next((name for name in names if name in folded), None))
            }
            if {"task", "score"} <= found.keys():
                if twice := [name for name in found.values() if folded.count(name) > 1]:
                    raise ConfigError(f"{path} has two columns named {twice[0]}. Keep one.")
                titles = titles[: max(at for at, title in enumerate(titles) if title) + 1]
                return count, separator, titles, {k: folded.index(v) for k, v in found.items()}
    raise ConfigError(
        f"{path} has no header with the columns task and {metric}. A score table has a row for "
        f"each run, under method, task, seed and {metric}. This begins {brief(''.join(lines[:1]))}."
    )


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and not any(row[1:])


def _cells(place: str, row: list[str], width: int, places: dict[str, int]) -> dict[str, str]:
    if any(row[width:]):
        raise ConfigError(
            f"{place} has more cells than the header's {width}: {brief(row)}. "
            "Quote a name or number that holds the separator."
        )
    cells = {column: row[at] if at < len(row) else "" for column, at in places.items()}
    for column, cell in cells.items():
        if not cell:
            raise ConfigError(
                f"{place} has no {column}: {brief(row)}. Fill it in, or remove the row."
            )
    # Undoes the guard against spreadsheet formulas in envloom's own tables.
    return {column: re.sub(r"^'(?=\s*[=+@'-])", "", cell) for column, cell in cells.items()}


def _decimal_mark(path: Path, separator: str, rows: list[tuple[int, dict[str, str]]]) -> str:
    """One mark holds for the file. A number such as 1,234 is read as the others settle it."""
    settled: dict[str, str] = {}
    open_to_doubt = None
    for line, cells in rows:
        for cell in (cells[column] for column in ("step", "score") if column in cells):
            marks, place = csv_text.marks_that_fit(cell), f"{brief(cell)} in line {line}"
            if not marks:
                raise ConfigError(f"{path}: {place} is not a number.")
            if len(marks) == 1:
                settled.setdefault(marks.pop(), place)
            elif "," in cell or ("." in cell and separator == ";"):
                open_to_doubt = open_to_doubt or place
    if len(settled) > 1:
        raise ConfigError(
            f"{path} mixes decimal points and commas: {settled['.']}, and {settled[',']}. Use one."
        )
    if open_to_doubt and not settled:
        raise ConfigError(
            f"{path}: {open_to_doubt} may have three decimals, or be in thousands. Save the table "
            "without thousands separators, or with another number of decimals."
        )
    return next(iter(settled), ".")
