"""Writing a file so that a crash leaves the old contents or the new, never a mix."""

import contextlib
import errno
import os
import platform
import shutil
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from envloom.errors import ConfigError
from envloom.support import system

FilePath = str | os.PathLike[str]

_DRAFTS = ".envloom-*.tmp"
_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_ABANDONED_SECONDS = 600
_REMEDIES = {
    errno.EMFILE: "Raise the limit with `ulimit -n`.",
    errno.EAGAIN: "Raise the limit on processes and threads, with `ulimit -u` or the container's.",
    errno.ENOSPC: "Free some space, or choose another disk.",
    errno.EDQUOT: "Free some space, or choose another disk.",
}


def write_atomically(path: FilePath, chunks: Iterable[bytes], *open_files: BinaryIO) -> None:
    """Replaces `path`, in which `~` is expanded. An `OSError` names `path`, not its draft.

    `open_files` are the caller's own on `path`, which may be closed at the last moment.
    """
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        # Renaming would replace a device such as /dev/null.
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    try:
        _remove_abandoned_drafts(target)
        with _draft_of(target) as (draft, file):
            with contextlib.suppress(OSError):  # a new file, or a file system without modes
                shutil.copymode(target, draft)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
            system.close_if_in_the_way(file, *open_files)
            draft.replace(target)
    except OSError as error:
        reason = error.strerror
        if error.errno == errno.ENOENT and not target.parent.is_dir():
            reason = f"The folder {target.parent} does not exist"
        raise OSError(error.errno, reason or str(error), str(path)) from error


def refuse_to_replace(path: FilePath, inputs: Iterable[FilePath]) -> None:
    """A result must not take the place of what it was made from, under any spelling or link."""
    for source in inputs:
        pair = os.path.expanduser(path), os.path.expanduser(source)
        if all(map(os.path.exists, pair)) and os.path.samefile(*pair):
            raise ConfigError(
                f"{path} is one of the inputs, and would be lost. Write to another file."
            )


def cause_of(error: OSError) -> str:
    """The system's reason as a sentence, with the remedy where there is a usual one."""
    return f"{error.strerror or error}. {_REMEDIES.get(error.errno or 0, '')}".rstrip()


@contextlib.contextmanager
def _draft_of(target: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """A new file beside `target`, locked for as long as its writer lives."""
    while True:
        draft = target.with_name(f".envloom-{_mark(target)}-{_HOST}-{uuid.uuid4().hex}.tmp")
        try:
            with draft.open("wb") as file:
                with contextlib.suppress(OSError):  # a file system without locks
                    system.lock(file, wait=True)
                if draft.exists():  # or another writer removed it just before the lock
                    yield draft, file
                    return
        finally:
            draft.unlink(missing_ok=True)


def _remove_abandoned_drafts(target: Path) -> None:
    for draft in target.parent.glob(_DRAFTS):
        with contextlib.suppress(OSError), draft.open("r+b") as file:
            # Some clusters' locks do not reach other hosts, whose drafts may be in the writing.
            is_ours = _HOST in draft.name or _mark(target) in draft.name
            is_old = time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS
            if is_ours and not is_old:
                system.lock(file)
            if is_ours or is_old:
                system.close_if_in_the_way(file)
                draft.unlink()


def _mark(target: Path) -> str:
    return f"{zlib.crc32(os.fsencode(target.name)):08x}"
