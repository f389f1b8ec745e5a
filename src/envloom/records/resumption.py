"""Brings a run folder back to where a snapshot left it, so that each game counts once.

A snapshot lists the games that led to it. When it is resumed, the other games of that run move from
`N.monitor.csv` to `N.superseded.csv`, which only grows. They return if a later snapshot needs them.
"""

import bisect
import contextlib
import heapq
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from envloom.records.folder import monitor_path, superseded_path, writers_in
from envloom.records.progress import mark_resumed
from envloom.support import system
from envloom.support.files import write_atomically

RESUMED_KEY = "resumed_from"
"""In a monitor file's header: the writer of the snapshot that it resumed, and its games by then."""
_ROW = re.compile(rb'(?:[^,]*,){3}"w\d+-(\d+)",(\d+),')


Spans = np.ndarray
"""Rows of a writer, its first game and the one after its last. A long search has thousands."""


class History:
    """The games that led to where one writer is now."""

    def __init__(self, writer: int) -> None:
        self.writer = writer
        self.games = 0
        """How many it has finished, on any branch."""
        self._past: Spans = np.zeros((0, 3), np.int64)
        self._first = 0
        """Its games from this one on follow those of `_past`."""

    @property
    def spans(self) -> Spans:
        return np.vstack([self._past, (self.writer, self._first, self.games)])

    @property
    def own(self) -> Spans:
        spans = self.spans
        return np.asarray(spans[(spans[:, 0] == self.writer) & (spans[:, 1] < spans[:, 2])])

    @property
    def inherited(self) -> Spans:
        return np.asarray(self._past[self._past[:, 0] != self.writer])

    def go_to(self, spans: Spans) -> int | None:
        """Gives the first of its own games that thereby leaves the history or returns to it."""
        before = self.own[:, 1:].ravel()
        self._past = spans[(spans[:, 0] != self.writer) | (spans[:, 1] < spans[:, 2])]
        self._first = self.games
        if len(self._past) and tuple(self._past[-1, ::2]) == (self.writer, self.games):
            self._past, self._first = self._past[:-1], int(self._past[-1, 1])
        after = self.own[:, 1:].ravel()
        shared = min(len(before), len(after))
        unlike = np.flatnonzero(before[:shared] != after[:shared])
        at = unlike[0] if len(unlike) else shared
        return min(map(int, [*before[at : at + 1], *after[at : at + 1]]), default=None)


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
        system.lock(file)
    except OSError as error:  # some network file systems have no locks
        return not isinstance(error, BlockingIOError)
    return True


def rewind_others(folder: Path, history: Spans, own: int) -> int:
    """Rewind the run's earlier writers, and return how many games were set aside."""
    moved = 0
    for writer in _writers_of_run(folder, history) - {own}:
        path = monitor_path(folder, writer)
        with contextlib.suppress(FileNotFoundError), path.open("r+b") as file:
            # A writer that is still at work is a branch of its own, not a past to be replaced.
            if hold(file):
                moved += _rewind(path, history[history[:, 0] == writer], file)
                mark_resumed(path, own)
    return moved


def set_aside(monitor: Path, top: bytes, rows: Iterable[bytes]) -> int:
    """Add rows to a monitor's superseded ones, and give the position of the first."""
    with superseded_path(monitor).open("a+b") as file:
        file.seek(0)
        has_top = file.readline().endswith(b"\n") and file.readline().endswith(b"\n")
        end = file.seek(0, os.SEEK_END) if has_top else 0
        # A kill or a full disk may have left half a row, which is still whole in the monitor file.
        while end and file.seek(end - 1) and file.read(1) != b"\n":
            end -= 1
        file.seek(file.truncate(end))
        file.write(b"" if has_top else top)
        start = file.tell()
        file.writelines(rows)
    return start


def _rewind(monitor: Path, spans: Spans, held: BinaryIO) -> int:
    """Leave in the file just the games of `spans`, and return how many were set aside."""
    edges = spans[:, 1:].ravel().tolist()

    def is_kept(row: Row) -> bool:
        return bisect.bisect_right(edges, row.game) % 2 == 1

    with monitor.open("rb") as file:
        top = file.readline() + file.readline()
    leaving = [row.text for row in _rows(monitor) if not is_kept(row)]
    staying = {row.game for row in _rows(monitor) if is_kept(row)}
    returning = {}
    if len(staying) < (spans[:, 2] - spans[:, 1]).sum():
        rows = _rows(superseded_path(monitor))
        returning = {row.game: row for row in rows if is_kept(row) and row.game not in staying}
    if leaving:
        set_aside(monitor, top, leaving)
    if leaving or returning:
        kept = heapq.merge(filter(is_kept, _rows(monitor)), sorted(returning.values()))
        write_atomically(monitor, itertools.chain([top], (row.text for row in kept)), held)
    return len(leaving)


def games_of_env(monitor: Path, env: int, superseded: bool = True) -> list[int]:
    """The numbers of the games that an environment finished."""
    rows = itertools.chain(_rows(monitor), _rows(superseded_path(monitor)) if superseded else ())
    return sorted({row.game for row in rows if row.env == env})


def _writers_of_run(folder: Path, history: Spans) -> set[int]:
    """Those in `history`, and those that resumed it at some point and went another way."""
    # Ranks may all have begun from one snapshot. They do not replace each other.
    forks = {(a[0], a[2]) for a, b in itertools.pairwise(history.tolist()) if a[0] != b[0]}
    writers = set(history[:, 0].tolist())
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
            text = line if _ROW.match(line) else text + line  # a torn row swallows no other
            if text.count(b'"') % 2 == 0:  # else a quoted cell goes on in the next line
                if (match := _ROW.match(text)) and text.endswith(b"\n"):
                    yield Row(int(match[1]), int(match[2]), text)
                text = b""
