"""TensorBoard's event files. Those of one folder are one run."""

import importlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from envloom.comparison.readers.tags import score_tag
from envloom.comparison.runs import Request, RunScore
from envloom.errors import ConfigError, UnsupportedError
from envloom.support.extras import install_command

_FRAMING = 16
"""The bytes of a record's length and checksums."""


def is_event_file(name: str) -> bool:
    return "tfevents" in name and not name.endswith(".profile-empty")


def read_events(path: Path, request: Request) -> list[RunScore]:
    """`path` is one file, or a folder."""
    files = [path] if path.is_file() else [f for f in path.iterdir() if is_event_file(f.name)]
    request.files += files
    scalars = [list(_scalars(file, request)) for file in sorted(files)]
    tag = score_tag(str(path), (tag for own in scalars for tag, *_ in own), request)
    # Clocks order the files of a resumed run, whatever they are named.
    parts = sorted(filter(None, ([one[1:] for one in own if one[0] == tag] for own in scalars)))
    points: list[tuple[int, float]] = []
    for part in parts:
        first = part[0][1]
        # Each run's first game ends at another step, so the start is the first twentieth.
        if points and first <= points[0][0] + (points[-1][0] - points[0][0]) / 20:
            raise ConfigError(
                f"{path} logs {tag} from the start more than once, so it may hold several runs. "
                "Give the event files that count: each is then a run."
            )
        # A resumption replaces what came after its checkpoint.
        points = [point for point in points if point[0] < first]
        points += [(step, value) for _, step, value in part]
    x, y = np.array(points, np.float64).T
    return [request.scored(RunScore(None, None, "log", str(path), column=tag), x, y)]


def _scalars(file: Path, request: Request) -> Iterator[tuple[str, float, int, float]]:
    """Each one's tag, Unix time, step and value."""
    try:
        loaders = importlib.import_module("tensorboard.backend.event_processing.event_file_loader")
    except ImportError:
        raise UnsupportedError(
            f"Reading {file} needs TensorBoard. Run: {install_command('tensorboard')}"
        ) from None
    events = importlib.import_module("tensorboard.compat.proto.event_pb2")
    tensors = importlib.import_module("tensorboard.util.tensor_util")
    unread = file.stat().st_size
    for record in loaders.RawEventFileLoader(str(file)).Load():
        unread -= len(record) + _FRAMING
        event = events.Event.FromString(record)
        for value in event.summary.value:
            if value.HasField("simple_value"):
                yield value.tag, event.wall_time, event.step, value.simple_value
            elif value.HasField("tensor") and not value.tensor.tensor_shape.dim:
                number = tensors.make_ndarray(value.tensor)
                if number.dtype.kind in "fiub":
                    yield value.tag, event.wall_time, event.step, float(number)
    if unread > 0:
        request.notes.append(
            f"{file}: its last {unread:,} bytes are torn or damaged, and left out."
        )
