"""An id's `vector_entry_point`, which Gymnasium's own keyword asks for, and ids' faster twins."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from envloom.core.batched_path import BatchedPath
from envloom.core.suite import Recipe
from envloom.errors import RefusedOptionError
from envloom.suites._sources.factories import open_vector
from envloom.suites._sources.gym_vector import mode_of
from envloom.suites._sources.source import Source, path_on

KEYWORD, _MODE = "vectorization_mode", "vector_entry_point"
_HIGHWAY = ("highway", "highway-fast", "exit", "intersection", "lane-keeping", "merge", "parking")
ENVPOOL_TWINS = (
    *("LunarLander-v3", "LunarLanderContinuous-v3", "CarRacing-v3"),
    *("BipedalWalker-v3", "BipedalWalkerHardcore-v3", "intersection-v1"),
    *(f"{name}-v0" for name in (*_HIGHWAY, "racetrack", "roundabout", "two-way", "u-turn")),
)
"""Slow ids of which EnvPool has a version under the same name."""


def checked_mode(task: str, given: Any) -> str:
    if getattr(given, "value", given) != _MODE:
        raise RefusedOptionError(
            f"{KEYWORD} can only be {_MODE!r}. For environments in this process pass workers=0."
        )
    if not isinstance(gymnasium.registry[task].vector_entry_point, str | Callable):
        raise RefusedOptionError(f"{task} has no {_MODE}. Leave {KEYWORD} out.")
    return _MODE


def creator_of(task: str) -> Any:
    creator: Any = gymnasium.registry[task].vector_entry_point
    return load_env_creator(creator) if isinstance(creator, str) else creator


def vector_path(recipe: Recipe) -> BatchedPath | str:
    return path_on(f"its {_MODE}", open_id, recipe, mode_of(creator_of(recipe.task)))


def open_id(recipe: Recipe, rows: int, threads: int) -> Source:
    spec, settings = gymnasium.registry[recipe.task], recipe.settings
    if chosen := settings.chosen_values().keys() - {"keywords", "time_limit"}:
        raise RefusedOptionError(f"A {_MODE} takes no {' or '.join(sorted(chosen))}.")
    if spec.additional_wrappers:
        raise RefusedOptionError(f"The {_MODE} of {spec.id} would leave out the id's wrappers.")
    keywords = {key: value for key, value in settings.keywords.items() if key != KEYWORD}
    if limit := settings.time_limit or spec.max_episode_steps:
        keywords["max_episode_steps"] = limit
    settings = settings.replace(keywords=keywords, time_limit=None)
    creator = functools.partial(creator_of(recipe.task), **spec.kwargs)
    return open_vector(creator, dataclasses.replace(recipe, settings=settings), rows)
