"""Threads that run many rows' tasks, without the GIL and without Python.

Each thread has a share of the tasks, so that a row stays in one core's cache, and then helps with
the others'. A call returns only when all are done, so a signal finds no step half taken.
"""

import ctypes
import threading
from typing import Any

import numpy as np

from envloom.compiled import jit
from envloom.compiled.layout import WORD
from envloom.compiled.lowering import words_at
from envloom.kernels.machine import (
    acquire,
    atomic_add,
    atomic_load,
    atomic_swap,
    attempt,
    perf_counter,
    relax,
    release,
    throw,
)

FUNCTION, TABLE, ADDRESS, TASK, ERROR, TASK_WORDS = range(6)
"""The words of a task."""
_LINE = 16
"""Words. What different threads write lies this far apart."""
_ROUND, _IS_STOPPED, _THREADS, _TASKS, _NAP_LOCK, _ROW_NANOSECONDS, _FAILED = range(7)
_UNFINISHED = _LINE
_SHARES = 2 * _LINE
_LEFT, _END, _IS_ASLEEP, _LOCK = range(4)
_WORTH_THREADS_NANOSECONDS = 20_000
_CLAIM_NANOSECONDS = 2_000
"""A claim waits for the core's pending writes, so a thread takes this much work at once."""
_SPIN_SECONDS = 150e-6
"""Waking a thread takes about as long as a row's step, so a thread waits this long awake."""
_NAP_MICROSECONDS = 20

_new_lock = ctypes.PYFUNCTYPE(ctypes.c_int64)(("PyThread_allocate_lock", ctypes.pythonapi))
_free_lock = ctypes.PYFUNCTYPE(None, ctypes.c_int64)(("PyThread_free_lock", ctypes.pythonapi))


class Crew:
    """`threads` counts the caller's own."""

    def __init__(self, threads: int) -> None:
        self._queue = queue = np.zeros(_SHARES + _LINE * threads, np.int64)
        self._address = queue.ctypes.data
        self._locks = [_new_lock() for _ in range(threads)]
        queue[_THREADS], queue[_NAP_LOCK], queue[_SHARES + _LOCK :: _LINE] = (
            threads,
            self._locks[0],
            self._locks,
        )
        self._command = jit.callable_from_python(_command)
        self._command(self._address, _PREPARE, 0, 0)
        self._threads: list[threading.Thread] = []
        for number in range(1, threads):
            arguments = self._address, _SERVE, number, 0
            thread = threading.Thread(None, self._serve, "envloom", arguments, daemon=True)
            try:
                thread.start()
            except RuntimeError:  # the system's limit. The others take this one's share.
                break
            self._threads.append(thread)

    def run(self, tasks: int, count: int) -> None:
        """`tasks` is their address. If any raise, the others finish, and the first is raised."""
        self._command(self._address, _RUN, tasks, count)

    @property
    def failed(self) -> int:
        """The number of the task whose error `run` raised last."""
        return int(self._queue[_FAILED])

    def close(self) -> None:
        if self._locks:
            self._command(self._address, _STOP, 0, 0)
            for thread in self._threads:
                thread.join()
            while self._locks:
                _free_lock(self._locks.pop())

    def _serve(self, *arguments: int) -> None:
        """A method, so that the thread keeps the queue alive."""
        self._command(*arguments)


_PREPARE, _SERVE, _RUN, _STOP = range(4)


def _command(address: int, command: int, first: int, second: int) -> None:
    """One function, since each that Python can call takes a while to load."""
    queue = words_at(address, _SHARES)
    if command == _RUN:
        _run(address, first, second)
    elif command == _SERVE:
        _serve(address, first)
    elif command == _STOP:
        atomic_swap(address + WORD * _IS_STOPPED, 1)
        _wake(address)
    else:
        for thread in range(queue[_THREADS]):
            acquire(words_at(_share(address, thread), _LINE)[_LOCK], 0)


def _share(address: int, thread: int) -> int:
    return address + WORD * (_SHARES + _LINE * thread)


def _run(address: int, first_task: int, count: int) -> None:
    queue = words_at(address, _SHARES)
    tasks = words_at(first_task, TASK_WORDS * count).reshape(count, TASK_WORDS)
    threads, started = queue[_THREADS], perf_counter()
    queue[_TASKS], queue[_FAILED] = first_task, 0
    if min(threads, count) == 1 or 0 < queue[_ROW_NANOSECONDS] * count < _WORTH_THREADS_NANOSECONDS:
        for at in range(count):
            _do(queue, at)
        done = count
    else:
        atomic_swap(address + WORD * _UNFINISHED, count)
        for thread in range(threads):
            first, end = count * thread // threads, count * (thread + 1) // threads
            atomic_swap(_share(address, thread) + WORD * _END, end)
            atomic_swap(_share(address, thread) + WORD * _LEFT, end - first)
        atomic_add(address + WORD * _ROUND, 1)
        _wake(address)
        started = perf_counter()
        done = _work(address, np.int64(0))
    now = perf_counter()
    queue[_ROW_NANOSECONDS] = 1 + 1e9 * (now - started) / max(done, 1)
    while atomic_load(address + WORD * _UNFINISHED):
        relax()
        if perf_counter() - now > _SPIN_SECONDS:
            acquire(queue[_NAP_LOCK], _NAP_MICROSECONDS)
    for at in range(count if queue[_FAILED] else 0):
        if tasks[at, ERROR]:
            error, queue[_FAILED] = tasks[at, ERROR], at
            tasks[:, ERROR] = 0
            throw(error)


def _do(queue: Any, at: int) -> None:
    task = words_at(queue[_TASKS] + WORD * TASK_WORDS * at, TASK_WORDS)
    error = attempt(task[FUNCTION], task[TABLE], task[ADDRESS], task[TASK])
    if error:
        task[ERROR], queue[_FAILED] = error, 1


def _work(address: int, thread: Any) -> int:
    queue, done = words_at(address, _SHARES), 0
    at_once = 1 + _CLAIM_NANOSECONDS // queue[_ROW_NANOSECONDS] if queue[_ROW_NANOSECONDS] else 1
    for turn in range(queue[_THREADS]):
        share = _share(address, (thread + turn) % queue[_THREADS])
        while atomic_load(share + WORD * _LEFT) > 0:
            left = atomic_add(share + WORD * _LEFT, -at_once)
            first = words_at(share, _LINE)[_END] - left
            for at in range(first, first + min(left, at_once)):
                _do(queue, at)
                done += 1
    if done:
        atomic_add(address + WORD * _UNFINISHED, -done)
    return done


def _wake(address: int) -> None:
    for thread in range(1, words_at(address, _SHARES)[_THREADS]):
        share = _share(address, thread)
        if atomic_load(share + WORD * _IS_ASLEEP) and atomic_swap(share + WORD * _IS_ASLEEP, 0):
            release(words_at(share, _LINE)[_LOCK])


def _has_news(address: int, last_round: int) -> Any:
    is_stopped = atomic_load(address + WORD * _IS_STOPPED)
    return is_stopped != 0 or atomic_load(address + WORD * _ROUND) != last_round


def _serve(address: int, thread: int) -> None:
    share = _share(address, thread)
    while not atomic_load(address + WORD * _IS_STOPPED):
        last_round = atomic_load(address + WORD * _ROUND)
        _work(address, thread)
        idle_since = perf_counter()
        while not _has_news(address, last_round) and perf_counter() - idle_since < _SPIN_SECONDS:
            relax()
        if _has_news(address, last_round):
            continue
        atomic_swap(share + WORD * _IS_ASLEEP, 1)
        # Whoever clears the flag first decides whether the lock is released.
        if not (_has_news(address, last_round) and atomic_swap(share + WORD * _IS_ASLEEP, 0)):
            acquire(words_at(share, _LINE)[_LOCK], -1)
