"""All that differs between Linux, macOS and Windows, and what a locked-down Linux forbids."""

import ctypes
import errno
import mmap
import os
import platform
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from envloom.errors import UnsupportedError

try:
    import fcntl
except ImportError:
    IS_POSIX = False
else:
    IS_POSIX = True

IS_LINUX = IS_POSIX and hasattr(os, "sched_getaffinity")
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
USER_SIGNALS = tuple(
    signal.Signals[name] for name in ("SIGUSR1", "SIGUSR2") if hasattr(signal, name)
)
UNCATCHABLE_SIGNALS = {getattr(signal, name, None) for name in ("SIGKILL", "SIGSTOP")}
_MFD_CLOEXEC = 1
_LOCKED_BYTE = 2**31 - 2
"""Windows keeps readers from what is locked, so this lies beyond the contents."""


def lack_of_linux() -> str | None:
    """For a suite's `problem`."""
    return None if IS_LINUX else "It runs only on Linux."


def lack_of_posix() -> str | None:
    return None if IS_POSIX else "It runs only on Linux and macOS, and on Windows under WSL."


def require_posix(what: str, remedy: str = "") -> None:
    if not IS_POSIX:
        raise UnsupportedError(f"{what} need Linux or macOS, or on Windows WSL. {remedy}".rstrip())


def may_run_compiled_code() -> bool:
    """Not where `PR_SET_MDWE`, SELinux or systemd keep a process from running code that it made."""
    if IS_LINUX:
        try:
            mmap.mmap(-1, 1, mmap.MAP_PRIVATE, mmap.PROT_WRITE | mmap.PROT_EXEC).close()
        except PermissionError:
            return False
    return True


def register_at_fork(**hooks: Callable[[], Any]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**hooks)


def c_library() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if os.name == "nt" else None, use_errno=True)


def memory_file(name: str) -> IO[bytes]:
    """A file that no folder lists. It lies on disk only where the system offers none in memory."""
    # From the C library, since conda's Pythons are built without `os.memfd_create`.
    library = c_library()
    if not (IS_LINUX and hasattr(library, "memfd_create")):
        return tempfile.TemporaryFile()
    if (descriptor := library.memfd_create(name.encode(), _MFD_CLOEXEC)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return open(descriptor, "r+b")


def physical_memory() -> int:
    if hasattr(os, "sysconf"):
        return mmap.PAGESIZE * os.sysconf("SC_PHYS_PAGES")
    import psutil

    return int(psutil.virtual_memory().total)


def resident_bytes() -> int:
    if sys.platform != "linux":
        import psutil

        return int(psutil.Process().memory_info().rss)
    try:
        return mmap.PAGESIZE * int(Path("/proc/self/statm").read_text().split()[1])
    except OSError:  # a sandbox without /proc
        return 0


def lock(file: IO[bytes], wait: bool = False) -> None:
    """Until it is closed. BlockingIOError if another has it, and OSError if there are no locks."""
    if IS_POSIX:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        return
    try:
        import msvcrt
    except ImportError as error:
        raise OSError(errno.ENOLCK, "This system has no locks") from error
    position = os.lseek(file.fileno(), 0, os.SEEK_CUR)
    os.lseek(file.fileno(), _LOCKED_BYTE, os.SEEK_SET)
    try:
        mode = msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK  # type: ignore[attr-defined]
        msvcrt.locking(file.fileno(), mode, 1)  # type: ignore[attr-defined]
    except PermissionError as error:
        raise BlockingIOError(*error.args) from error
    finally:
        os.lseek(file.fileno(), position, os.SEEK_SET)


def close_if_in_the_way(*files: IO[bytes]) -> None:
    """Windows neither replaces nor removes an open file. Elsewhere their locks stay."""
    if not IS_POSIX:
        for file in files:
            file.close()
