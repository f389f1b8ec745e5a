"""Snapshots, and their file format: JSON and zipped arrays under a checksum, with no pickle."""

import dataclasses
import hashlib
import itertools
import json
import struct
import zlib
from pathlib import Path
from typing import Any

from envloom.core.plain_data import decode, encode
from envloom.errors import SnapshotError, brief
from envloom.support.files import FilePath, cause_of, write_atomically
from envloom.support.formats import changed_input, require_version

FORMAT_VERSION = 2
_MAGIC = b"envloom snapshot"
_HEADER = struct.Struct("<16sIQ")  # magic, format version, length of the JSON
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@dataclasses.dataclass(frozen=True, eq=False)
class Snapshot:
    """The state of an environment or a vector environment. It can be restored many times.

    `env.snapshot()` gives one and `env.restore(snapshot)` returns to it. `snapshot.save(path)` and
    `Snapshot.load(path)` take it through a file.
    """

    identity: dict[str, Any]
    """What must agree between the environment that took it and the one that restores it."""
    state: Any = dataclasses.field(repr=False)

    def save(self, path: FilePath) -> None:
        blobs: list[bytes] = []
        tree = encode({"identity": self.identity, "state": self.state}, blobs)
        text = json.dumps({"lengths": [len(blob) for blob in blobs], "tree": tree}).encode()
        # Most of the bytes are screens, which even the fastest level shrinks many times over.
        zipper = zlib.compressobj(1)
        zipped = [*map(zipper.compress, blobs), zipper.flush()]
        chunks = [_HEADER.pack(_MAGIC, FORMAT_VERSION, len(text)), text, *zipped]
        checksum = hashlib.sha256()
        for chunk in chunks:
            checksum.update(chunk)
        try:
            write_atomically(path, [*chunks, checksum.digest()])
        except OSError as error:
            raise SnapshotError(f"Cannot write {path}: {cause_of(error)}") from error

    @classmethod
    def load(cls, path: FilePath) -> "Snapshot":
        text, zipped = _read_verified(path)
        try:
            document = json.loads(text)
            content = decode(document["tree"], _unzipped(zipped, document["lengths"]))
            return cls(dict(content["identity"]), content["state"])
        except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
            raise SnapshotError(f"{path} is malformed: {error!r}") from None


def state_for(identity: dict[str, Any], snapshot: object) -> Any:
    """The snapshot's state, if it was taken from an environment with this identity."""
    if not isinstance(snapshot, Snapshot):
        raise SnapshotError(
            f"Got {brief(snapshot)}, not the result of snapshot(). To read a file, use load()."
        )
    for key, ours in identity.items():
        theirs = snapshot.identity.get(key)
        if key == "inputs":
            _require_same_inputs(theirs, ours)
        elif theirs != ours:
            if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
                # A long list would be cut off before the entry that differs.
                ours, theirs = next((a, b) for a, b in zip(ours, theirs, strict=True) if a != b)
            raise SnapshotError(
                f"The snapshot is of another environment: its {key} is {brief(theirs)}, "
                f"and this one's is {brief(ours)}."
            )
    return snapshot.state


def _require_same_inputs(stored: Any, ours: Any) -> None:
    """A vector has a list of them. Older files have none, and are taken on trust."""
    lists = (inputs if isinstance(inputs, list) else [inputs] for inputs in (stored, ours))
    for was, now in zip(*lists, strict=False):
        if change := changed_input(was, now):
            raise SnapshotError(f"The snapshot is of another environment: {change}.")


def _read_verified(path: FilePath) -> tuple[bytes, memoryview]:
    try:
        with Path(path).expanduser().open("rb") as file:
            header = file.read(_HEADER.size)
            if len(header) < _HEADER.size or not header.startswith(_MAGIC):
                raise SnapshotError(f"{path} is not an envloom snapshot, or is cut short.")
            _, version, text_length = _HEADER.unpack(header)
            require_version(path, "snapshot", version, FORMAT_VERSION, SnapshotError)
            rest = memoryview(file.read())
    except OSError as error:
        raise SnapshotError(f"Cannot read {path}: {cause_of(error)}") from error
    checksum = hashlib.sha256(header)
    checksum.update(rest[:-_CHECKSUM_BYTES])
    if checksum.digest() != rest[-_CHECKSUM_BYTES:]:
        raise SnapshotError(f"{path} is truncated or corrupt: its checksum does not match.")
    return bytes(rest[:text_length]), rest[text_length:-_CHECKSUM_BYTES]


def _unzipped(zipped: memoryview, lengths: list[int]) -> list[memoryview]:
    ends = list(itertools.accumulate(lengths, initial=0))
    try:
        body = memoryview(zlib.decompressobj().decompress(zipped, ends[-1] + 1))
    except zlib.error as error:
        raise ValueError(error) from None
    if len(body) != ends[-1]:
        raise ValueError("the blobs do not have the stated lengths")
    return [body[start:end] for start, end in itertools.pairwise(ends)]
