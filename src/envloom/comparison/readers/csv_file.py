"""A CSV file as people save it: a score table, or a chart that W&B exported."""

import csv
import io
import re
import unicodedata
from pathlib import Path

from envloom.comparison.readers import wandb
from envloom.comparison.readers.table import Table, no_score_column, places_of, read_table
from envloom.comparison.runs import MOST_BYTES, Request, RunScore, too_large
from envloom.errors import ConfigError, brief
from envloom.records import csv_text


def read_csv(path: Path, request: Request) -> list[RunScore]:
    if path.is_file() and path.stat().st_size > MOST_BYTES:
        raise too_large(path)
    with csv_text.open_csv(path) as file:
        lines = list(io.StringIO(unicodedata.normalize("NFC", file.read()), newline=""))
        skipped, separator, titles = _header(path, lines, request)
        reader = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True)
        try:
            rows = [(skipped + reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise ConfigError(f"{path}, line {skipped + reader.line_num}: {error}.") from None
    kept = [
        (f"line {line}", _cells(f"{path}, line {line}", row, len(titles)))
        for line, row in rows
        if any(row) and row[: len(titles)] != titles and not _is_comment(row)
    ]
    table = Table(str(path), titles, kept, separator)
    steps = wandb.x_axis(titles, request)
    return read_table(table, request) if steps is None else wandb.read_chart(table, steps, request)


def _header(path: Path, lines: list[str], request: Request) -> tuple[int, str, list[str]]:
    """The first line with the most known titles, since a caption may be the word score."""
    best: tuple[int, str, list[str]] | None = None
    most = 0
    for count, line in enumerate(lines[: csv_text.MOST_TITLE_LINES], 1):
        for separator, titles in csv_text.splits_of(line):
            places = places_of(titles, request)
            is_chart = wandb.x_axis(titles, request) is not None
            known = len(titles) if is_chart else len(places) * ("score" in places)
            if known > most:
                width = max(at for at, title in enumerate(titles) if title) + 1
                best, most = (count, separator, titles[:width]), known
    if best is None and path.name.endswith("monitor.csv"):
        raise ConfigError(f"{path} is part of a run folder. Give the folder.")
    if best is None:
        first = next((line for line in lines if re.search(r"\w\W*[,;\t|]\W*\w", line)), "")
        raise no_score_column(str(path), repr(first.strip()[:300]), request)
    return best


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and not any(row[1:])


def _cells(place: str, row: list[str], width: int) -> list[str]:
    if any(row[width:]):
        raise ConfigError(
            f"{place} has more cells than the header's {width}: {brief(row)}. "
            "Quote a name or number that holds the separator."
        )
    # Undoes the guard against spreadsheet formulas in envloom's own tables.
    cells = [cell[1:] if re.match(r"'\s*[=+@'-]", cell) else cell for cell in row[:width]]
    return cells + [""] * (width - len(cells))
