"""A process group that cannot outlive this process, however this process ends."""

import contextlib
import os
import signal
import subprocess
import uuid
import weakref

from envloom.support import system

_living: "weakref.WeakSet[GuardedGroup]" = weakref.WeakSet()

_SWEEP_SECONDS = 5.0
# The kernel sends SIGHUP to an orphaned group with a stopped member, and clusters signal every
# process of a job. The sweep repeats, since a process may fork just before it is killed.
_GUARD = """
trap '' HUP INT TERM USR1 USR2
read -r _
for _ in ${1:+1 2 3}; do
    marked=$(grep -lsF "$1" /proc/[0-9]*/environ)
    [ -n "$marked" ] || break
    for file in $marked; do file=${file#/proc/}; kill -s KILL "${file%/environ}"; done
done
kill -s KILL 0
"""


class GuardedGroup:
    """Start a process with `process_group=group.id`; its children join the group by themselves.

    The leader is a shell that waits on a pipe from this process, and kills the group when the
    pipe closes. That works after SIGKILL and with a member stuck in native code, and unlike
    Linux's parent-death signal it reaches grandchildren and ignores which thread started it.
    Being a group of its own also keeps a terminal's Ctrl-C away from the members.

    A daemon leaves its group. With `follows_sessions`, add `environment` to the first member's:
    on Linux, every process that has inherited that mark is killed too.
    """

    def __init__(self, follows_sessions: bool = False) -> None:
        system.require_posix("Guarded processes, in which this runs,")
        mark = f"ENVLOOM_GROUP_{uuid.uuid4().hex}" if follows_sessions else ""
        self.environment = {mark: "1"} if mark else {}
        self._leader = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "envloom-guard", mark],
            # Without an outer group's mark, it lives to end its own members.
            env={"PATH": os.environ.get("PATH", os.defpath)},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self.id = self._leader.pid
        _living.add(self)

    def kill(self) -> None:
        if self in _living:
            _living.discard(self)
            self._let_go()
            if self.environment:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._leader.wait(_SWEEP_SECONDS)
            if self._leader.returncode is None:
                # The leader is not reaped yet, so no other process can have taken this id.
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.id, signal.SIGKILL)
                self._leader.wait()

    def _let_go(self) -> None:
        assert self._leader.stdin is not None
        self._leader.stdin.close()


def fill_standard_streams() -> None:
    """Open the null device in place of a closed stdin, stdout or stderr.

    Otherwise the next pipe or shared memory would get that number, and a print would land in it.
    """
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _disown_after_fork() -> None:
    """A forked child, such as a data loader, must neither hold the pipes open nor kill groups."""
    for group in _living:
        group._let_go()
    _living.clear()


system.register_at_fork(after_in_child=_disown_after_fork)
