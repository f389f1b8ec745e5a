"""One writer's monitor file, which loses no row to a full disk and is rewound in place."""

import array
import bisect
import itertools
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from envloom.records import resumption
from envloom.records.folder import claim_monitor, superseded_path
from envloom.support.files import write_atomically


class MonitorFile:
    """A method that raises `OSError` can be called again, and takes up where it failed."""

    def __init__(self, folder: Path, header: dict[str, Any], titles: bytes) -> None:
        self.header = header
        """Changes to it are written by `flush`."""
        self._titles = titles
        self._top = self._header_line() + titles
        self._written_header = dict(header)
        self.number, self.path = claim_monitor(folder, self._top)
        self._open()
        self._unwritten = bytearray()
        self._games, self._starts = array.array("q"), array.array("q", [0])
        """The game of each row, and where that row starts, from the end of the titles."""
        self._superseded: dict[int, tuple[int, int]] = {}
        """The start and length of each game's row in the other file."""

    @property
    def closed(self) -> bool:
        return self._file.closed

    def add(self, game: int, row: bytes) -> None:
        self._games.append(game)
        self._starts.append(self._starts[-1] + len(row))
        self._unwritten += row

    def flush(self) -> None:
        if self.header != self._written_header:
            self._rewrite_header()
        # A full disk takes some of the bytes. The rest follow them once there is room.
        while self._unwritten:
            del self._unwritten[: self._file.write(self._unwritten)]

    def rewind(self, first: int, spans: np.ndarray) -> None:
        """From game `first` on, hold just those of `spans`. It costs only the rows that move."""
        self.flush()
        at = bisect.bisect_left(self._games, first)
        end = len(self._top) + self._starts[at]
        with self.path.open("rb") as file:
            file.seek(end)
            lengths = (stop - start for start, stop in itertools.pairwise(self._starts[at:]))
            self._supersede(zip(self._games[at:], map(file.read, lengths), strict=True))
        ranges = (range(max(start, first), stop) for _, start, stop in spans.tolist())
        returning = self._read_superseded(itertools.chain.from_iterable(ranges))
        self._file.truncate(end)
        del self._games[at:], self._starts[at + 1 :]
        for game, row in returning:
            self.add(game, row)

    def close(self) -> None:
        self._file.close()

    def _supersede(self, rows: Iterable[tuple[int, bytes]]) -> None:
        if new := {game: row for game, row in rows if game not in self._superseded}:
            start = resumption.set_aside(self.path, self._top, new.values())
            for game, row in new.items():
                self._superseded[game] = start, len(row)
                start += len(row)

    def _read_superseded(self, games: Iterable[int]) -> list[tuple[int, bytes]]:
        rows = []
        if wanted := list(itertools.takewhile(self._superseded.__contains__, games)):
            with superseded_path(self.path).open("rb") as file:
                for game in wanted:
                    start, length = self._superseded[game]
                    file.seek(start)
                    rows.append((game, file.read(length)))
        return rows

    def _rewrite_header(self) -> None:
        top = self._header_line() + self._titles
        try:
            with self.path.open("rb") as file:
                file.seek(len(self._top))
                write_atomically(self.path, itertools.chain([top], file), file, self._file)
            self._top, self._written_header = top, dict(self.header)
            self._file.close()
        finally:
            if self._file.closed:
                self._open()

    def _header_line(self) -> bytes:
        return f"#{json.dumps(self.header)}\n".encode()

    def _open(self) -> None:
        self._file = self.path.open("ab", buffering=0)
        resumption.hold(self._file)
