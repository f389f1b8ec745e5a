"""Takes from Python what the system in `ENVLOOM_TEST_SYSTEM` lacks, in workers too.

It is a stand-in: only the missing calls and Windows's rules for open files are like the real thing.
"""

import ctypes
import errno
import fcntl
import mmap
import os
import select
import signal
import sys
import types

ONLY_LINUX = {
    os: "memfd_create sched_getaffinity sched_setaffinity posix_fallocate pipe2 eventfd pidfd_open",
    select: "epoll",
}
ONLY_POSIX = {
    os: "fork register_at_fork killpg setsid setpgid getuid geteuid sched_yield pread pwrite "
    "sysconf fchmod mkfifo uname",
    select: "poll POLLIN POLLOUT",
    signal: "SIGUSR1 SIGUSR2 SIGKILL SIGSTOP SIGURG SIGTTOU SIGHUP SIGPIPE SIGALRM SIGCHLD "
    "pthread_sigmask setitimer",
    mmap: "MAP_PRIVATE MAP_SHARED MAP_ANONYMOUS PROT_READ PROT_WRITE PROT_EXEC MADV_DONTNEED",
}


def remove(names_by_module):
    for module, names in names_by_module.items():
        for name in names.split():
            vars(module).pop(name, None)


def hide_linux_folders(event, arguments):
    if event == "open" and str(arguments[0]).startswith(("/proc/", "/sys/", "/dev/shm")):
        caller = sys._getframe(1).f_globals["__name__"]
        if not caller.startswith("psutil"):  # which has its own code for each system
            raise FileNotFoundError(errno.ENOENT, "No such file", arguments[0])


def keep_open_files(event, arguments):
    if event in ("os.rename", "os.remove"):
        links = (f"/proc/self/fd/{number}" for number in os.listdir("/proc/self/fd"))
        held = {os.path.realpath(link) for link in links}
        for path in arguments[: 2 if event == "os.rename" else 1]:
            if os.path.realpath(path) in held:
                raise PermissionError(errno.EACCES, "The file is in use", str(path))


def locking(descriptor, mode, count):
    try:
        fcntl.flock(descriptor, mode)
    except BlockingIOError:
        raise PermissionError(errno.EACCES, "Permission denied") from None


def macos():
    remove({**ONLY_LINUX, mmap: "MADV_NOHUGEPAGE MADV_HUGEPAGE MAP_POPULATE"})
    sys.addaudithook(hide_linux_folders)


def windows():
    # Each of these has its own code for Windows.
    import ale_py, cv2, filelock, numba, psutil, rich.console, typer  # noqa: E401, F401, I001

    macos()
    remove(ONLY_POSIX)
    sys.modules.update(dict.fromkeys(("fcntl", "resource", "pwd", "grp", "termios")))
    sys.modules["msvcrt"] = types.SimpleNamespace(
        locking=locking, LK_LOCK=fcntl.LOCK_EX, LK_NBLCK=fcntl.LOCK_EX | fcntl.LOCK_NB
    )
    sys.addaudithook(keep_open_files)


def no_huge_pages():
    mmap.MADV_NOHUGEPAGE = -1  # for which madvise gives EINVAL


def no_executable_memory():
    set_mdwe, refuse_exec_gain = 65, 1
    if ctypes.CDLL(None).prctl(set_mdwe, *map(ctypes.c_ulong, (refuse_exec_gain, 0, 0, 0))):
        os._exit(errno.ENOSYS)


if name := os.environ.get("ENVLOOM_TEST_SYSTEM"):
    globals()[name]()
