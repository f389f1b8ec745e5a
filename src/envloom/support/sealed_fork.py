"""Runs a function in a fork of this process that is cut off from all that the two would share."""

import contextlib
import ctypes
import fcntl
import gc
import mmap
import os
import random
import resource
import select
import signal
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

_IDLE_SECONDS, _STALL_SECONDS = 0.5, 10
_READS = ("open", "os.listdir", "os.scandir")
_OUTWARD: tuple[str, ...] = ("os.kill", "os.remove", "os.rename", "os.rmdir", "os.mkdir", "os.link")
_OUTWARD += ("os.symlink", "os.truncate", "os.system", "os.fork", "os.posix_spawn", "os.exec")
"""Audit events that reach beyond the process, and need no new descriptor."""


def run_sealed(function: Callable[[], str]) -> str | None:
    """Its text, or None if it raised, crashed, or stalled.

    It stalls after 0.5 s without computing, or 10 s without a call of `keep_alive`. It can read
    files, but write none, and reaches no socket, shared memory or other process.
    """
    reader, writer = os.pipe()
    generator = random.getstate()  # which Python seeds anew in a fork
    with open(reader, "rb") as answer:
        with open(writer, "wb") as report:
            try:
                with warnings.catch_warnings(action="ignore"):  # of threads that the fork lacks
                    child = os.fork()
            except OSError:  # no memory or process to spare
                return None
            if not child:
                try:
                    _seal(writer)
                    random.setstate(generator)
                    report.write(function().encode(errors="replace") + b"\0")
                    report.flush()
                finally:
                    os._exit(0)
        try:
            text = answer.read() if _answers(child, reader) else b""
        finally:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
    return text[:-1].decode() if text.endswith(b"\0") else None


def _answers(child: int, reader: int) -> bool:
    """False for a child that waits for a thread which it does not have."""
    pipe, used = select.poll(), 0
    pipe.register(reader)
    while not pipe.poll(_IDLE_SECONDS * 1000):
        before, used = used, time.clock_gettime_ns(~child << 3 | 2)  # Linux's clock of its CPU time
        if used == before:
            return False
    return True


def keep_alive() -> None:
    signal.alarm(_STALL_SECONDS)


def _seal(spared: int) -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {signal.SIGALRM})
    keep_alive()
    warnings.simplefilter("ignore")
    gc.freeze()  # the finalisers of the parent's garbage are the parent's to run
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)  # OpenMP's threads are gone
    _cut_descriptors(spared)
    _freeze_shared_memory()
    _allow_only_reading()


def _cut_descriptors(spared: int) -> None:
    """A file that is only read gets a position of its own. All else writes to nowhere."""
    for number in {int(name) for name in os.listdir("/proc/self/fd")} - {spared}:
        if not (link := Path(f"/proc/self/fd/{number}")).is_symlink():
            continue  # the listing's own
        if link.is_file() and fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            other = os.open(link, os.O_RDONLY)
            os.lseek(other, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
        else:
            other = os.open(os.devnull, os.O_WRONLY)
        os.dup2(other, number)
        os.close(other)


def _freeze_shared_memory() -> None:
    protect = ctypes.CDLL(None).mprotect
    protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, mode, *_ = line.split()
        start, end = (int(address, 16) for address in span.split(b"-"))
        if mode in (b"rw-s", b"rwxs") and protect(start, end - start, mmap.PROT_READ):
            raise PermissionError(line)


def _allow_only_reading() -> None:
    """With no descriptor to be had, compiled code too can open no file and no connection."""
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)

    def forbid(*_: object) -> None:
        sys.setprofile(None)
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, usual[1]))

    def vet(event: str, arguments: tuple[Any, ...]) -> None:
        writes = event == "open" and arguments[2] & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC)
        if writes or event.startswith(_OUTWARD):
            raise PermissionError(event)
        if event in _READS:
            resource.setrlimit(resource.RLIMIT_NOFILE, usual)
            sys.setprofile(forbid)  # until the next call or return

    sys.addaudithook(vet)
    forbid()
