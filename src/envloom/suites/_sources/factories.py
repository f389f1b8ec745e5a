"""A user's own batched environment as a plan's factory: its class, or a live one."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from gymnasium.vector import VectorEnv, VectorWrapper

from envloom.core.batched_path import BatchedPath
from envloom.core.suite import Recipe
from envloom.errors import ConfigError, RefusedOptionError
from envloom.stages import Limit
from envloom.suites._sources.gym_vector import GymVector, mode_of
from envloom.suites._sources.jax_suite import open_mapped
from envloom.suites._sources.source import Opener, Source, path_on

_OF_ANY_SIZE = ("num_envs", "vectorization_mode", "vector_kwargs", "wrappers", "render_mode")
_SETTINGS = {"keywords", "time_limit"}


class Live:
    """Stands for an object that exists already. A plan records the public attributes."""

    def __init__(self, env: Any) -> None:
        self._env = env
        kind = type(getattr(env, "unwrapped", env))
        self.__module__, self.__qualname__ = kind.__module__, kind.__qualname__
        self.id: str | None = None
        if not isinstance(env, VectorEnv):
            self.attributes = {**vars(env), "params": env.default_params}
            return
        self.wrappers = []
        while isinstance(env, VectorWrapper):
            self.wrappers.append(type(env).__name__)
            env = env.env
        members = getattr(env, "envs", None)
        self.member = type(members[0].unwrapped).__name__ if isinstance(members, list) else None
        spec = env.spec or (members[0].spec if isinstance(members, list) else None)
        self.id = getattr(spec, "id", None)
        keywords = getattr(spec, "kwargs", {})
        self.keywords = {key: value for key, value in keywords.items() if key not in _OF_ANY_SIZE}

    def __call__(self) -> Any:
        return self.held()

    def held(self) -> Any:
        return self._env


def is_source(env: Any) -> bool:
    """Of an object or a class."""
    kind = env if isinstance(env, type) else type(env)
    return issubclass(kind, VectorEnv) or (hasattr(kind, "step_env") and hasattr(kind, "reset_env"))


def is_batch_factory(factory: Any) -> bool:
    return is_source(_made_by(factory))


def is_live_vector(factory: Any) -> bool:
    return isinstance(factory, Live) and isinstance(factory(), VectorEnv)


def opener_of(factory: Any, limit: int | None) -> Opener | None:
    """`limit` is in frames, and replaces the environment's own."""
    if not is_source(made := _made_by(factory)):
        return None
    is_vector = issubclass(made if isinstance(made, type) else type(made), VectorEnv)

    def open_source(recipe: Recipe, rows: int, threads: int) -> Source:
        name = getattr(made, "__name__", type(made).__name__)
        if chosen := recipe.settings.chosen_values().keys() - _SETTINGS:
            raise RefusedOptionError(f"{name} is a batch, and takes no {' or '.join(chosen)}.")
        recipe = dataclasses.replace(recipe, settings=recipe.settings.replace(time_limit=limit))
        if is_vector:
            return open_vector(factory, recipe, rows)
        return open_mapped(name, factory, recipe, rows)

    return open_source


def source_path(factory: Any, recipe: Recipe, limit: int | None) -> BatchedPath | str | None:
    if (opener := opener_of(factory, limit)) is None:
        return None
    made = _made_by(factory)
    if hasattr(made, "step_env"):
        return path_on("jax", opener, recipe)
    return path_on("its own vector", opener, recipe, mode_of(made))


def open_vector(creator: Callable[..., Any], recipe: Recipe, rows: int) -> Source:
    keywords, limit = dict(recipe.settings.keywords), recipe.settings.time_limit
    if isinstance(creator, Live):
        if keywords:
            raise RefusedOptionError("A live vector has been built already, so takes no keywords.")
        envs = creator()
    else:
        if limit and "max_episode_steps" in inspect.signature(creator).parameters:
            keywords["max_episode_steps"], limit = limit, None
            stages = tuple(stage for stage in recipe.stages if type(stage) is not Limit)
            is_only_limit = len(stages) == len(recipe.stages) - 1
            recipe = dataclasses.replace(recipe, stages=stages) if is_only_limit else recipe
        keywords |= {"render_mode": recipe.render_mode} if recipe.render_mode else {}
        try:
            inspect.signature(creator).bind(num_envs=rows, **keywords)
        except TypeError as error:
            raise ConfigError(f"A vector is built with num_envs= and keywords: {error}.") from None
        envs = creator(num_envs=rows, **keywords)
    own = getattr(envs.unwrapped, "max_episode_steps", None)
    own = own or getattr(envs.spec, "max_episode_steps", None)
    if limit and isinstance(own, int) and own < limit:
        raise RefusedOptionError(
            f"This vector ends its episodes after {own} steps, so a longer max_episode_steps "
            "would not hold. Set the limit where it is built."
        )
    return GymVector(envs, recipe, rows, closes=not isinstance(creator, Live))


def _made_by(factory: Any) -> Any:
    if isinstance(factory, functools.partial):
        return factory.func
    return factory() if isinstance(factory, Live) else factory
