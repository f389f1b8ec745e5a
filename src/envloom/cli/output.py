"""Printing. Nothing here reads markup or passes on control codes, so users' text stays text."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from rich import progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from envloom.errors import without_password
from envloom.support import system

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_documents: list[str] = []
"""What `print_json` was given, until `only_json` ends."""


def _console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def _escaped(text: object) -> str:
    """Text that this terminal can show, and that cannot steer it."""
    shown = _CONTROL_CODES.sub(lambda code: f"\\x{ord(code[0]):02x}", str(text))
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def say(text: object = "") -> None:
    _console().print(Text(_escaped(text)), soft_wrap=True)


def complain(text: str) -> None:
    _console(stderr=True).print(Text(_escaped(text), style="red"), soft_wrap=True)


def print_json(data: Any) -> None:
    """JSON has no NaN or infinity, so each of those is printed as null."""
    finite = json.loads(json.dumps(data), parse_constant=lambda _: None)
    _documents.append(json.dumps(finite, indent=2))


@contextlib.contextmanager
def only_json() -> Iterator[None]:
    """Keeps standard output for `print_json`: what simulators print goes to standard error."""
    standard_output = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        system.c_library().fflush(None)  # C buffers what it prints to a pipe
        os.dup2(standard_output, 1)
        os.close(standard_output)
        while _documents:
            print(_documents.pop(0))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], numeric: Sequence[int] = ()
) -> None:
    table = Table(box=None, pad_edge=False)
    for at, heading in enumerate(headings):
        table.add_column(
            Text(_escaped(heading)), justify="right" if at in numeric else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(_escaped(cell)) for cell in row))
    _console().print(table)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextlib.contextmanager
def progress_bar(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances the bar. What environments print goes to standard error."""
    console = _console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        *([progress.MofNCompleteColumn(), progress.TimeRemainingColumn()] if total else []),
        console=console,
        transient=True,
        # Drawing takes its time from the workers' cores.
        refresh_per_second=4,
        disable=not console.is_terminal,
    )
    with contextlib.redirect_stdout(sys.stderr), bar:
        task = bar.add_task(_escaped(without_password(label)), total=total)
        yield lambda amount: bar.advance(task, amount)
