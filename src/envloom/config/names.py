"""Which suite and task a name means."""

import dataclasses
import importlib
import re
import sys
from typing import Any

import gymnasium

from envloom.core.suite import Suite
from envloom.errors import ConfigError, brief, unknown, without_password
from envloom.suites import load_suite, suite_names, suite_problem
from envloom.suites.atari import SUITE as ATARI
from envloom.suites.gym import packages

_MODULE_AND_ID = re.compile(r"(?:gym/)?([^/:]*):(?!//)(.*)", re.DOTALL)
_SUITE_AND_TASK = re.compile(r"([A-Za-z0-9]+)(?:://|[/_])(.+)", re.DOTALL)
_ATARI_100K = re.compile(r"atari[-_]?100k[-_/:](.+)", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Task:
    suite: Suite
    name: str
    module: str | None = None
    """The one that registers a Gymnasium id."""
    implied: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Options that the name itself stands for."""


def resolve_name(name: str, has_protocol: bool, module: str | None, may_import: bool) -> Task:
    """`module` is what a saved plan says of its id. Only a name given in code may import."""
    name = name.strip()
    is_secret = name != without_password(name) and _suite_of(name) in (None, "gym")
    try:
        if not _suite_of(name) and (match := _MODULE_AND_ID.fullmatch(name)):
            module, name = match[1], match[2]
            if is_secret := is_secret or module.lower() == "vnc":
                raise ConfigError("A desktop's name has a slash.")
            if may_import:
                _import(module, name)
            elif module not in sys.modules and not packages.is_known(module):
                raise ConfigError(f"{brief(module)} is not imported.")
        if module is not None:
            packages.register_known(name.removeprefix("gym/"), module)
        suite, task = _suite_and_task(name, has_protocol)
    except ConfigError:
        if is_secret:
            raise ConfigError(
                "The name is unknown, and is not shown since it may hold a password. "
                "A desktop is vnc/HOST:PORT, with its password in ENVLOOM_VNC_PASSWORD."
            ) from None
        if module == "__main__":
            raise ConfigError(
                f"{brief(name)} is not registered. The script that made this plan registered it: "
                "do the same first."
            ) from None
        if module is not None and module not in sys.modules and not may_import:
            raise ConfigError(
                f"{brief(name)} comes from the module {brief(module)}, and a file or mapping "
                "imports nothing. Import that module first."
            ) from None
        raise
    is_ram = suite is ATARI and re.search(r"-ram(-v\d|NoFrameskip|Deterministic|$)", name, re.I)
    if suite.name != "gym":
        module = None
    elif module is None:
        module = packages.module_of(gymnasium.registry[task])
    return Task(suite, task, module, {"pixels": False} if is_ram else {})


def _import(module: str, task: str) -> None:
    try:
        importlib.import_module(module)
    except (ImportError, TypeError, ValueError) as error:
        raise ConfigError(f"Cannot import {brief(module)} for {brief(task)}: {error}.") from None


def _suite_of(name: str) -> str | None:
    """The suite that a name begins with. In `gym_maze:Maze-v0` that is a module."""
    match = _SUITE_AND_TASK.fullmatch(name)
    suite = match[1].lower() if match and name not in gymnasium.registry else None
    takes_colons = suite in ("vnc", "unreal") or name[len(suite or "") :].startswith(("/", ":/"))
    is_module = ":" in name.replace("://", "") and (suite == "gym" or not takes_colons)
    return suite if suite in suite_names() and not is_module else None


def _suite_and_task(name: str, has_protocol: bool) -> tuple[Suite, str]:
    # With a protocol an ALE id only names the game, so that frames are never skipped twice.
    if has_protocol and (game := ATARI.game_of_id(name.removeprefix("gym/"))):
        return ATARI, game
    if (named := _suite_of(name)) and (match := _SUITE_AND_TASK.fullmatch(name)):
        suite = load_suite(named)
        return suite, suite.canonical_task(match[2].strip())
    if match := _ATARI_100K.fullmatch(name):
        raise ConfigError(
            f"Unknown environment {brief(name)}. envloom calls it "
            f"'atari/{ATARI.canonical_task(match[1])}', with the paper's protocol: "
            "`envloom list atari` prints them."
        )
    gym = load_suite("gym")
    try:
        return gym, gym.canonical_task(name)
    except ConfigError:
        if game := ATARI.game_of_id(name):
            raise ConfigError(
                f"Today's ale-py has no {name!r}. Name its pipeline, such as protocol='universe' "
                f"for the Deterministic settings, or use 'atari/{game}'."
            ) from None
        if re.search(r"-v\d+$", name):
            raise
    working = [suite for suite in suite_names() if suite != "gym" and not suite_problem(suite)]
    working = [suite for suite in working if not load_suite(suite).is_slow_to_list]
    known = [f"{suite}/{task}" for suite in working for task in load_suite(suite).tasks()]
    hint = f"A name is a Gymnasium id or suite/task, with a suite of: {', '.join(suite_names())}."
    raise unknown("environment", name, [*known, *gym.tasks()], hint)
