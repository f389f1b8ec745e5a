"""Turns the arguments of `evaluate` into tasks, each with its plan and its policy."""

import dataclasses
import inspect
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from envloom.config.plan import Plan
from envloom.config.record import RECORD_KEYS
from envloom.config.resolve import describe
from envloom.core.stage import Role
from envloom.errors import ConfigError, brief
from envloom.evaluation.task_names import task_key
from envloom.makers.vector import make_vec
from envloom.records.folder import MANIFEST

_PARAMETERS = inspect.signature(make_vec).parameters.values()
_VECTOR_KEYS = {one.name for one in _PARAMETERS if one.kind is one.KEYWORD_ONLY}


@dataclasses.dataclass(frozen=True)
class Task:
    config: Any
    plan: Plan
    """Without the stages that would cut a game short."""

    @property
    def identity(self) -> Any:
        return identity_of(self.plan)


def identity_of(plan: Plan) -> Any:
    # A hash knows functions by name, and all lambdas have the same one.
    return (plan.hash, id(plan.factory), *map(id, plan.wrappers))


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that shape a plan, and those of the vector and its run folder."""
    others = {key: options[key] for key in options if key in _VECTOR_KEYS or key in RECORD_KEYS}
    return {key: value for key, value in options.items() if key not in others}, others


def tasks_of(configs: Sequence[Any], options: Mapping[str, Any]) -> list[Task]:
    if not configs:
        raise ConfigError("The list of configs is empty. Name at least one task.")
    # A config's folder is the training run's, whose curve these games must not join.
    options = {**options, **dict.fromkeys(RECORD_KEYS)}
    distinct = {id(config): config for config in configs}
    plans = {key: _whole_games(describe(config, **options)) for key, config in distinct.items()}
    return [Task(config, plans[id(config)]) for config in configs]


def for_each_task(keyword: str, given: Any, tasks: Sequence[Task]) -> list[Any] | None:
    """The values of a list or a mapping by task name. None where `given` is neither."""
    if isinstance(given, list | tuple):
        if len(given) != len(tasks):
            raise ConfigError(
                f"{keyword} lists {len(given)} for {len(tasks)} tasks. Give one each."
            )
        return list(given)
    if not isinstance(given, Mapping):
        return None
    by_name = {task_key(name): value for name, value in given.items() if isinstance(name, str)}
    found = [_entry_for(task, given, by_name) for task in tasks]
    if not any(found):
        return None
    if absent := [task.plan.name for task, own in zip(tasks, found, strict=True) if not own]:
        raise ConfigError(f"The entries of {keyword} lack {', '.join(absent)}.")
    return [own[0] for own in found]


def folders_for(tasks: Sequence[Task], record: Any) -> list[Any]:
    """A run folder holds one vector's plans, so tasks that take turns get one each."""
    if record is None or len(tasks) == 1:
        return [record] * len(tasks)
    if not isinstance(record, str | Path) or not str(record).strip():
        raise ConfigError(f"record={brief(record)} is not accepted: it should be a folder's path.")
    root = Path(record).expanduser()
    if (root / MANIFEST).exists():
        raise ConfigError(f"{root} holds a run. Several tasks need a folder for their folders.")
    names = [re.sub(r"[^\w-]+", "-", task.plan.name).strip("-")[:100] for task in tasks]
    return [
        root / (f"{name}-task{at}" if names.count(name) > 1 else name)
        for at, name in enumerate(names)
    ]


def _entry_for(task: Task, given: Mapping[Any, Any], by_name: Mapping[str, Any]) -> list[Any]:
    as_listed = [value for key, value in given.items() if key == task.config]
    key = task_key(task.plan.name)
    return as_listed or ([by_name[key]] if key in by_name else [])


def _whole_games(plan: Plan) -> Plan:
    """Train mode keeps the episode ends after which the game goes on."""
    if any(stage.role is Role.WHOLE_GAME for stage in plan.stages):
        return plan
    kept = tuple(
        stage
        for stage in plan.stages
        if stage.role is not Role.LIVES
        or (plan.mode == "train" and getattr(stage, "then", None) != "new-game")
    )
    return plan if len(kept) == len(plan.stages) else dataclasses.replace(plan, stages=kept)
