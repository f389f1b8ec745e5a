"""The spellings of a task's name, in configs and in other projects' results."""

import contextlib
import functools
import re

from envloom.errors import EnvloomError
from envloom.evaluation.atari import game_named
from envloom.suites import load_suite, suite_names
from envloom.support.values import fold

_SUITE_AND_TASK = re.compile(r"([a-z0-9]+)[/_](.+)", re.IGNORECASE | re.DOTALL)
_OFTEN_LEFT_OUT = ("gym", "atari", "dmc", "procgen")


@functools.lru_cache(maxsize=4096)
def suite_and_task(name: str) -> tuple[str | None, str]:
    """As `make` reads them, though the task need not exist here.

    Without a suite, only Atari's and dm_control's names are distinct enough to be recognised.
    """
    name = name.strip()
    if game := game_named(name):
        return "atari", game.removeprefix("atari/")
    match = _SUITE_AND_TASK.fullmatch(name)
    suite, task = (match[1].lower(), match[2]) if match else (None, name)
    if suite not in suite_names():
        suite, task = None, name
    if suite is None and not any(fold(task.replace("/", "")) in own for own in _dmc_tasks()):
        return None, task  # sooner than by an error, which looks for the nearest name
    if suite != "gym":  # which would import packages, and choose a version
        with contextlib.suppress(EnvloomError):
            return suite or "dmc", load_suite(suite or "dmc").canonical_task(task)
    return suite, task


@functools.cache
def _dmc_tasks() -> list[str]:
    return [fold(task) for task in load_suite("dmc").tasks()]


def task_key(name: str) -> str:
    """Equal for the spellings of one task, as MsPacman and atari/ms_pacman."""
    suite, task = suite_and_task(name)
    return fold(task if suite is None or suite in _OFTEN_LEFT_OUT else f"{suite}/{task}")
