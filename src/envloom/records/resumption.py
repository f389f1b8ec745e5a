"""Brings a run folder back to where a snapshot left it, so that each game counts once.

A snapshot lists the games that led to it. When it is resumed, the other games of that run move from
`N.monitor.csv` to `N.superseded.csv`, which only grows. They return if a later snapshot needs them.
"""

import contextlib
import fcntl
import heapq
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from envloom.records.folder import monitor_path, superseded_path, writers_in
from envloom.records.progress import mark_resumed
from envloom.support.files import write_atomically

RESUMED_KEY = "resumed_from"
"""In a monitor file's header: the writer of the snapshot that it resumed, and its games by then."""
_ROW = re.compile(rb'(?:[^,]*,){3}"w\d+-(\d+)",(\d+),')


class Span(NamedTuple):
    """The games `first` to `stop - 1` of one writer."""

    writer: int
    first: int
    stop: int


class Row(NamedTuple):
    game: int
    env: int
    text: bytes


def header_of(monitor: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, TypeError), monitor.open("rb") as file:
        return dict(json.loads(file.readline()[1:]))
    return {}


def hold(file: BinaryIO) -> bool:
    """Mark a monitor file as in use until it is closed. False if another writer has done so."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # some network file systems have no locks
        return not isinstance(error, BlockingIOError)
    return True


def rewind_others(folder: Path, history: Sequence[Span], own: int) -> int:
    """Rewind the run's earlier writers, and return how many games were set aside."""
    moved = 0
    for writer in _writers_of_run(folder, history) - {own}:
        path = monitor_path(folder, writer)
        with contextlib.suppress(FileNotFoundError), path.open("r+b") as file:
            # A writer that is still at work is a branch of its own, not a past to be replaced.
            if hold(file):
                moved += rewind(path, [span for span in history if span.writer == writer])
                mark_resumed(path, own)
    return moved


def rewind(monitor: Path, spans: Sequence[Span]) -> int:
    """Leave in the file just the games of `spans`, and return how many were set aside."""

    def is_kept(row: Row) -> bool:
        return any(span.first <= row.game < span.stop for span in spans)

    archive = superseded_path(monitor)
    with monitor.open("rb") as file:
        top = [file.readline(), file.readline()]
    leaving = [row.text for row in _rows(monitor) if not is_kept(row)]
    staying = {row.game for row in _rows(monitor) if is_kept(row)}
    returning = {}
    if len(staying) < sum(span.stop - span.first for span in spans):
        returning = {r.game: r for r in _rows(archive) if is_kept(r) and r.game not in staying}
    if leaving:
        with archive.open("ab") as out:
            out.writelines(leaving if out.tell() else top + leaving)
    if leaving or returning:
        rows = heapq.merge(filter(is_kept, _rows(monitor)), sorted(returning.values()))
        write_atomically(monitor, itertools.chain(top, (row.text for row in rows)))
    return len(leaving)


def games_of_env(monitor: Path, env: int, superseded: bool = True) -> list[int]:
    """The numbers of the games that an environment finished."""
    rows = itertools.chain(_rows(monitor), _rows(superseded_path(monitor)) if superseded else ())
    return sorted({row.game for row in rows if row.env == env})


def _writers_of_run(folder: Path, history: Sequence[Span]) -> set[int]:
    """Those in `history`, and those that resumed it at some point and went another way."""
    # Ranks may all have begun from one snapshot. They do not replace each other.
    forks = {(a.writer, a.stop) for a, b in itertools.pairwise(history) if a.writer != b.writer}
    writers = {span.writer for span in history}
    for writer in writers_in(folder):
        origin = tuple(header_of(monitor_path(folder, writer)).get(RESUMED_KEY, ()))
        if origin and origin[0] in writers and origin not in forks:
            writers.add(writer)
    return writers


def _rows(path: Path) -> Iterator[Row]:
    """Whole rows as they were written. One that a kill cut short is none."""
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        text = b""
        for line in itertools.islice(file, 2, None):
            text += line
            if text.count(b'"') % 2 == 0:  # else a quoted cell goes on in the next line
                if (match := _ROW.match(text)) and text.endswith(b"\n"):
                    yield Row(int(match[1]), int(match[2]), text)
                text = b""
