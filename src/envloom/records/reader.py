"""Reads a run folder as it is found: killed, shared by ranks, resumed or saved by a spreadsheet."""

import array
import collections
import csv
import dataclasses
import functools
import itertools
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from envloom.config.plan import Plan
from envloom.errors import ConfigError
from envloom.records import csv_text
from envloom.records.folder import FORMAT_KEY, FORMAT_VERSION, MANIFEST
from envloom.records.metrics import by_key, flattened
from envloom.records.progress import Progress, read_progress
from envloom.records.resumption import RESUMED_KEY
from envloom.records.runs import Session, runs_in
from envloom.support.formats import require_version
from envloom.support.values import fold

LATEST_GAMES = 10
_NEEDED = ("r", "l", "t")
_OPTIONAL = ("env_index", "training_step", "succeeded", "cut_short", "won")
_LARGEST = 1e100
"""Sums and axis limits of larger numbers could overflow."""
_WORDS = {"": math.nan, "true": 1.0, "false": 0.0}


@dataclasses.dataclass(frozen=True)
class Writer:
    """One monitor file. Only numbers are kept of its games, since there may be millions."""

    name: str
    started: float
    header: dict[str, Any]
    columns: dict[str, np.ndarray]
    """By title: r, l and t, and those of the others that were asked for. NaN where empty."""
    latest: list[tuple[float, dict[str, str]]]
    """The last rows as written, each with its Unix time."""
    progress: Progress | None

    def __len__(self) -> int:
        return len(self.columns["r"])

    def column(self, title: str, default: float = math.nan) -> np.ndarray:
        return self.columns.get(title, np.broadcast_to(default, len(self)))

    @property
    def session(self) -> Session:
        ends, progress = self.started + self.columns["t"], self.progress
        first, last = (progress.first_step_time, progress.last_step_time) if progress else (0, 0)
        first = first or self.started
        # Two writers without a seed do not have the same one.
        header = self.header | ({"seed": self.name} if self.header.get("seed") is None else {})
        return Session(self.name, header, first, ends.max(initial=last or first))


@dataclasses.dataclass(frozen=True)
class Run:
    folder: Path
    plans: list[Plan]
    writers: list[Writer]
    notes: list[str]
    """What could not be read."""
    method: str | None = None

    def by_seed(self) -> list["Run"]:
        """Itself, or a run for each seed where several were recorded in turn."""
        # One that finished no game and took no step only opened the folder.
        writers = [
            one
            for one in self.writers
            if len(one) or (one.progress is not None and one.progress.training_step)
        ]
        groups = runs_in([writer.session for writer in writers])
        if len(groups) < 2:
            return [self]
        return [dataclasses.replace(self, writers=[writers[at] for at in one]) for one in groups]

    @property
    def header(self) -> dict[str, Any]:
        return self.writers[0].header if self.writers else {}

    @property
    def titles(self) -> list[str]:
        return list(dict.fromkeys(title for writer in self.writers for title in writer.columns))

    @property
    def agents(self) -> list[str]:
        """Those that have a column `score.AGENT`."""
        return [title.removeprefix("score.") for title in self.titles if title.startswith("score.")]

    @property
    def has_opponents(self) -> bool:
        """Then `r` is a sum over them, which says nothing, unless they win or lose together."""
        if any(one.header.get("one_side") for one in self.writers):
            return False
        return len(self.agents) > 1 and not np.isfinite(self.column("won")).any()

    @property
    def steps_reached(self) -> float:
        """Of all writers together. Where they kept no progress, as far as the games show."""
        recorded = sum(progress.training_step for _, progress in self._progress())
        return float(max(recorded, self.training_steps.max(initial=0)))

    def unfinished_steps(self, plan: Plan | None) -> list[int]:
        """How long each game had lasted that was under way when the run last stepped."""
        last_began = max((writer.session.first for writer, _ in self._progress()), default=0)
        return [
            game.steps
            for writer, progress in self._progress()
            for game in progress.unfinished
            if game.steps is not None
            and writer.session.last >= last_began
            and (plan is None or len(self.plans) == 1 or game.env_index in self._envs(writer, plan))
        ]

    def column(self, title: str) -> np.ndarray:
        """Of the games of all ranks and resumptions, in the order in which they ended."""
        return self._in_order(writer.column(title) for writer in self.writers)

    @functools.cached_property
    def training_steps(self) -> np.ndarray:
        """The steps of all writers together, as each game ended."""
        return np.cumsum(self._in_order(map(self._steps_between_games, self.writers)))

    def games_of(self, plan: Plan | None) -> np.ndarray:
        """A mask of the games that were played under one of `plans`."""
        if plan is None or len(self.plans) == 1:
            return np.ones(len(self._order), bool)
        masks = (np.isin(one.column("env_index"), self._envs(one, plan)) for one in self.writers)
        return self._in_order(masks).astype(bool)

    def _envs(self, writer: Writer, plan: Plan) -> list[int]:
        hashes = writer.header.get("plans")
        if not isinstance(hashes, list) or "env_index" not in writer.columns:
            raise ConfigError(
                f"{self.folder} holds several plans, and {writer.name} no longer says which "
                "environment ran which. Restore its first line."
            )
        names = writer.header.get("tasks") or [plan.name] * len(hashes)
        keys = enumerate(zip(hashes, names, strict=False))
        return [env for env, own in keys if own == (plan.hash, plan.name)]

    def _progress(self) -> list[tuple[Writer, Progress]]:
        """Of the writers that no other has taken over from."""
        pairs = ((writer, writer.progress) for writer in self.writers)
        return [(writer, own) for writer, own in pairs if own and own.resumed_by is None]

    @functools.cached_property
    def _order(self) -> np.ndarray:
        times = [writer.started + writer.columns["t"] for writer in self.writers]
        return np.argsort(np.concatenate([[], *times]), kind="stable")

    def _in_order(self, parts: Iterable[np.ndarray]) -> np.ndarray:
        return np.asarray(np.concatenate([[], *parts])[self._order])

    def _steps_between_games(self, writer: Writer) -> np.ndarray:
        steps = writer.column("training_step")
        if np.isnan(steps).any():  # an earlier release's file, which has only the games' lengths
            return writer.columns["l"]
        return np.asarray(np.diff(steps, prepend=self._steps_before(writer)).clip(0))

    def _steps_before(self, writer: Writer) -> float:
        """The steps that the writers which this one resumed have accounted for."""
        by_name = {one.name: one for one in self.writers if one is not writer}
        while isinstance(origin := writer.header.get(RESUMED_KEY), list) and origin:
            if (earlier := by_name.pop(f"{origin[0]}.monitor.csv", None)) is None:
                break
            if len(writer := earlier):
                return float(np.nan_to_num(writer.column("training_step")[-1]))
        return 0.0


def is_run_folder(folder: Path) -> bool:
    return any(folder.glob("*monitor.csv"))


def read_run(folder: Path, more_columns: Sequence[str] = ()) -> Run:
    """Of `more_columns`, one that holds dicts gives a column for each entry, as `outer.inner`."""
    monitors = sorted(folder.glob("*monitor.csv"), key=in_number_order)
    if not monitors:
        raise ConfigError(
            f"{folder} is not a run folder: it holds no monitor.csv file. "
            "Give a folder that record= or `envloom run --out` wrote."
        )
    notes: list[str] = []
    manifest = _json_file(folder / MANIFEST, notes) if (folder / MANIFEST).exists() else {}
    require_version(folder, "run folder", manifest.get(FORMAT_KEY, FORMAT_VERSION), FORMAT_VERSION)
    plans = plans_in(folder, notes)
    writers = [_writer(path, more_columns, notes) for path in monitors]
    return Run(
        folder,
        plans,
        [writer for writer in writers if writer is not None],
        notes,
        method if isinstance(method := manifest.get("method"), str) else None,
    )


def plans_in(folder: Path, notes: list[str]) -> list[Plan]:
    paths = [*folder.glob("plan.json"), *sorted(folder.glob("plan-*.json"))]
    return [Plan.from_dict(plan) for path in paths if (plan := _json_file(path, notes))]


def in_number_order(path: Path) -> list[str]:
    return [
        piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", str(path))
    ]


def _json_object(text: str | bytes) -> dict[str, Any]:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def _json_file(path: Path, notes: list[str]) -> dict[str, Any]:
    content = _json_object(path.read_bytes())
    if not content:
        notes.append(f"{path.name} is damaged and was left out.")
    return content


def _writer(path: Path, more_columns: Sequence[str], notes: list[str]) -> Writer | None:
    # A kill may cut a character in half.
    with csv_text.open_csv(path, errors="replace") as file:
        top = _top(file)
        if top is None:
            notes.append(f"{path.name} lacks the columns r, l and t, and was left out.")
            return None
        first, separator, titles = top
        header, started = _header(first, separator)
        folded = [fold(title.removeprefix("'")) for title in titles]
        by_agent = [title for title in titles if title.startswith(("score.", "won."))]
        wanted = (*_NEEDED, *_OPTIONAL, *by_agent, *more_columns)
        places = {name: folded.index(fold(name)) for name in wanted if fold(name) in folded}
        asked = {name: at for name, at in places.items() if name in more_columns}
        entries: list[dict[str, float]] = []
        values, count = array.array("d"), 0
        latest: collections.deque[tuple[float, list[str]]] = collections.deque(maxlen=LATEST_GAMES)
        width = max(at for at, title in enumerate(titles) if title) + 1
        # A kill may have cost the last cell digits, unless it has one or a spreadsheet wrote it.
        may_be_torn = separator == "," and folded[width - 1] != fold("cut_short")
        mark, rows = _decimal_mark(_rows(file, separator, may_be_torn), places, separator)
        read = _number_reader(mark)
        for row in rows:
            count += 1
            if len(row) >= width and not any(row[width:]) and (game := _game(row, places, read)):
                values.extend(game)
                latest.append((started + game[2], row))
                if asked:
                    entries.append(_entries(row, asked))
    table = np.frombuffer(values).reshape(-1, len(places))
    if len(table) < count:
        notes.append(
            f"{path.name}: left out {count - len(table)} of {count} rows, cut short or unreadable."
        )
    rows_shown = [(time, dict(zip(titles[:width], row, strict=False))) for time, row in latest]
    columns = dict(zip(places, table.T, strict=True)) | by_key(entries)
    return Writer(path.name, started, header, columns, rows_shown, read_progress(path))


def _entries(row: list[str], places: dict[str, int]) -> dict[str, float]:
    dicts = {name: _json_object(row[at]) for name, at in places.items() if row[at].startswith("{")}
    return {
        key: value
        for name, content in dicts.items()
        for key, value in flattened(name, content)
        if isinstance(value, int | float)
    }


def _top(lines: Iterator[str]) -> tuple[str, str, list[str]] | None:
    """The line of JSON, the separator and the columns' titles."""
    first = ""
    for line in itertools.islice(lines, csv_text.MOST_TITLE_LINES):
        for separator, titles in csv_text.splits_of(line):
            if set(_NEEDED) <= {title.lower() for title in titles}:
                return first, separator, titles
        first = line if "t_start" in line else first
    return None


def _header(line: str, separator: str) -> tuple[dict[str, Any], float]:
    # A spreadsheet cuts the JSON into cells, and quotes those.
    cells = next(csv.reader([line], delimiter=separator), [])
    rejoined = ",".join(cells).rstrip(",")
    header = _json_object(line.strip()[1:]) or _json_object(rejoined[1:])
    started = re.search(r't_start"*: *(\d{1,12}(\.\d+)?)', line)
    return header, float(started[1]) if started else 0.0


def _rows(file: Iterable[str], separator: str, may_be_torn: bool) -> Iterator[list[str]]:
    """The rows that are not blank. One that is torn, or is not CSV, comes as an empty list."""
    is_torn = False

    def lines() -> Iterator[str]:
        nonlocal is_torn
        for line in file:
            is_torn = may_be_torn and line[-1] not in "\r\n"
            yield line

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        try:
            for row in reader:
                if "".join(row).strip():
                    yield [] if is_torn else row
        except csv.Error:
            yield []
        else:
            return


def _decimal_mark(
    rows: Iterator[list[str]], places: dict[str, int], separator: str
) -> tuple[str, Iterator[list[str]]]:
    """The first number with one reading settles it, and times have six decimals."""
    seen = list(itertools.islice(rows, 1000))
    cells = (row[at] for row in seen for at in places.values() if at < len(row))
    settled = (marks.pop() for cell in cells if len(marks := csv_text.marks_that_fit(cell)) == 1)
    return next(settled, "," if separator == ";" else "."), itertools.chain(seen, rows)


def _number_reader(mark: str) -> Callable[[str], float]:
    def read(text: str) -> float:
        try:
            if mark == "." or text.isdigit():
                return float(text) if text else math.nan
        except ValueError:
            pass
        word = text.strip().lower()
        return _WORDS[word] if word in _WORDS else csv_text.read_number(text, mark)

    return read


def _game(row: list[str], places: dict[str, int], read: Callable[[str], float]) -> list[float]:
    numbers: list[float] = []
    for at in places.values():
        try:
            numbers.append(read(row[at]))
        except ValueError:
            if len(numbers) < len(_NEEDED):
                return []
            numbers.append(math.nan)
    if not (row[places["r"]] and 0 <= numbers[1] < _LARGEST and 0 <= numbers[2] < _LARGEST):
        return []
    if not abs(numbers[0]) < _LARGEST:
        numbers[0] = math.nan
    return numbers
