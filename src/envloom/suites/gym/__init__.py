"""`gym/*`: any id in Gymnasium's registry, and users' factories."""

import dataclasses
import importlib
import importlib.util
import os
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import gymnasium
from gymnasium.envs.registration import load_env_creator, parse_env_id
from pydantic import BeforeValidator, Field

from envloom.core.batched_path import BatchedPath
from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe, Settings
from envloom.errors import ConfigError, RefusedOptionError, brief, unknown
from envloom.suites._mujoco.observing import Cameras, Kinds, ObservingSuite, entries_of
from envloom.suites.gym import families, packages, vector_ids
from envloom.suites.gym.ale_ids import ale_keywords, is_ale
from envloom.suites.gym.batched_paths import has_compiled_step, path_of
from envloom.suites.gym.layers import prepared
from envloom.suites.gym.old_gym import as_gymnasium
from envloom.suites.gym.simulator import GymSimulator
from envloom.support.keywords import Constructor
from envloom.support.limits import NO_LIMIT
from envloom.support.values import Count, EpisodeSteps, Size, Skip, checked, fold

_CHEAP_FAMILIES = ("gymnasium.envs.classic_control.", "gymnasium.envs.toy_text.")
_CHEAP_STEP_SECONDS = 1e-5
_BAD_KEYWORD_ERRORS = (TypeError, ValueError, LookupError, AssertionError, gymnasium.error.Error)


def _as_names(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


_Names = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_as_names)]


class GymSettings(Settings):
    pixels: bool = False
    """Observe what the environment renders."""
    time_limit: Count | None = None
    """Replaces the id's own limit, in the environment's own steps."""
    keywords: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Passed to the environment's constructor."""
    renderer: Literal["gl", "raycast"] = "gl"
    """For MuJoCo environments."""
    observation_keys: _Names | None = None
    """Keep these entries of a dict observation, and join them in this order into one vector."""
    observe: Kinds | None = None
    """Observe a dict of these."""
    cameras: Cameras | None = None
    """Observe a dict with each picture from each of these."""


class Gym(ObservingSuite):
    name = "gym"
    settings = GymSettings
    packages = ("mujoco", "box2d", "gymnasium-robotics")
    images_without_pixels = True

    def tasks(self) -> Sequence[str]:
        ids = {name for name, spec in gymnasium.registry.items() if not families.is_retired(spec)}
        has_robotics = importlib.util.find_spec("gymnasium_robotics")
        return sorted(ids.union(families.FETCH_IDS if has_robotics else ()))

    def canonical_task(self, task: str) -> str:
        if task in gymnasium.registry and not families.is_retired(gymnasium.registry[task]):
            return task
        # Importing these packages registers their ids.
        importlib.import_module("ale_py")
        packages.register_known(task)
        stem = fold(task.rpartition("-v")[0] or task)
        if stem.startswith(families.ROBOTICS_STEMS) and task not in gymnasium.registry:
            families.register_robotics(task)
        by_folded = {fold(name): name for name in self.tasks()}
        if fold(task) in by_folded:
            return by_folded[fold(task)]
        if in_ale := by_folded.get(f"ale/{fold(task)}"):
            raise unknown("Gymnasium id", task, [], f"Did you mean {in_ale!r}?")
        versions = [name for name in self.tasks() if fold(name.rpartition("-v")[0]) == stem]
        if versions:
            latest = max(versions, key=lambda name: parse_env_id(name)[2] or 0)
            if task == latest.rpartition("-v")[0]:
                return latest  # as gymnasium.make does. The plan keeps the version.
            is_retired = fold(task) in map(fold, gymnasium.registry)
            verdict = "has retired" if is_retired else "has no"
            caution = ", whose scores may not compare" * is_retired
            raise ConfigError(
                f"Gymnasium {verdict} {task!r}. Its latest version is {latest!r}{caution}."
            )
        raise unknown("Gymnasium id", task, self.tasks(), "`envloom list gym` prints them.")

    def extra_options(self, task: str) -> Sequence[str]:
        return [*_constructor(task).parameters, vector_ids.KEYWORD] if task else ()

    def takes_any_option(self, task: str) -> bool:
        # Gymnasium's own environments only hand their **kwargs on to a base class.
        return bool(task and packages.module_of(gymnasium.registry[task])) and (
            _constructor(task).takes_any
        )

    def files(self, recipe: Recipe) -> Sequence[str]:
        values = recipe.settings.keywords.values()
        return [os.fspath(value) for value in values if isinstance(value, str | os.PathLike)]

    def configure(self, task: str, settings: Any, options: dict[str, Any]) -> Settings:
        listed = checked("keywords", dict[str, Any] | None, options.pop("keywords", None))
        given = {**(listed or {}), **options.pop("extra", {})}
        for key in {"observe", "cameras"}.intersection(options, self.extra_options(task)):
            given[key] = options.pop(key)  # the constructor's own
        observes = any(options.get(key, getattr(settings, key)) for key in ("observe", "cameras"))
        if observes and "size" in options and families.draws_any_size(gymnasium.registry.get(task)):
            if given.keys() & {"height", "width"}:
                raise ConfigError("With observe, size sets height and width. Keep one of them.")
            given["height"], given["width"] = checked("size", Size, options.pop("size"))
        keywords = {**settings.keywords, **given}
        if not task:
            if options.get("time_limit", settings.time_limit) not in (None, NO_LIMIT):
                raise RefusedOptionError("A factory takes no time_limit. Give max_episode_steps.")
            if checked("max_episode_steps", EpisodeSteps, options.get("max_episode_steps", 1)) < 0:
                super().configure(task, settings, options)
            return settings.replace(keywords=keywords)  # type: ignore[no-any-return]
        if (mode := keywords.pop(vector_ids.KEYWORD, None)) is not None:
            keywords[vector_ids.KEYWORD] = vector_ids.checked_mode(task, mode)
        elif gymnasium.registry[task].entry_point is None:
            raise ConfigError(
                f"{task} is registered only as a vector. Name one of its environments, or pass "
                "vectorization_mode='vector_entry_point'."
            )
        if is_ale(gymnasium.registry[task]):
            keywords |= ale_keywords(options, given)
        keywords = _constructor(task).fitted(keywords)
        if "renderer" in options and not families.may_use_mujoco(gymnasium.registry[task]):
            raise RefusedOptionError(f"{task} cannot honour renderer: it does not run on MuJoCo.")
        if "max_episode_steps" in keywords:
            raise ConfigError("max_episode_steps is an option. Move it out of keywords.")
        own_skip = {**gymnasium.registry[task].kwargs, **keywords}.get("frameskip", 1)
        skip = checked("frame_skip", Skip, options.get("frame_skip", 1))
        if "frame_skip" in options and own_skip != 1:
            raise RefusedOptionError(
                f"{task} skips frames by itself, so frame_skip={skip} would not hold. "
                "Add a protocol, such as protocol='raw'."
            )
        return super().configure(task, settings.replace(keywords=keywords), options)

    def time_limit(self, recipe: Recipe) -> int | None:
        spec = gymnasium.registry.get(recipe.task)
        return super().time_limit(recipe) or (spec.max_episode_steps if spec else None)

    def reset_options(self, task: str) -> Sequence[str] | None:
        spec = gymnasium.registry.get(task)
        return None if spec is None or spec.additional_wrappers else families.reset_options(spec)

    def step_seconds(self, recipe: Recipe) -> float | None:
        spec = gymnasium.registry.get(recipe.task)
        is_cheap = spec is not None and str(spec.entry_point).startswith(_CHEAP_FAMILIES)
        return _CHEAP_STEP_SECONDS if is_cheap and not recipe.settings.pixels else None

    def simulator(self, recipe: Recipe) -> Simulator:
        settings = recipe.settings
        if vector_ids.KEYWORD in settings.keywords:
            return vector_ids.open_id(recipe, 1, 1).plain
        keywords = dict(settings.keywords)
        if settings.pixels or recipe.render_mode:
            keywords["render_mode"] = recipe.render_mode or "rgb_array"
        task = self.canonical_task(recipe.task)
        limit = -1 if settings.time_limit == NO_LIMIT else settings.time_limit
        with families.loading(gymnasium.registry[task]):
            try:
                env = gymnasium.make(task, max_episode_steps=limit, **keywords)
            except gymnasium.error.DependencyNotInstalled:
                raise
            except _BAD_KEYWORD_ERRORS as error:
                if not settings.keywords:
                    raise
                cause = error.__cause__ or error
                raise ConfigError(
                    f"{task} cannot be made with {brief(settings.keywords)}: "
                    f"{type(cause).__name__}: {cause}"
                ) from error
        simulator = self.adopt(env, settings, settings.keywords)
        if recipe.may_compile and has_compiled_step(recipe):
            from envloom.suites.gym.mujoco.alone import compile_step  # loads Numba

            compile_step(simulator.as_env(), task)
        return simulator

    def batched(self, recipe: Recipe) -> BatchedPath | str | None:
        if recipe.task and vector_ids.KEYWORD in recipe.settings.keywords:
            return vector_ids.vector_path(recipe)
        return path_of(recipe, self.simulator)

    def note(self, recipe: Recipe) -> str | None:
        if recipe.task not in vector_ids.ENVPOOL_TWINS:
            return None
        return f"envpool/{recipe.task} is several times as fast, but plays other episodes."

    def adopt(self, env: Any, settings: GymSettings, given: Any) -> Simulator:
        """The simulator for an environment that is already built, from a factory or keywords."""
        env = as_gymnasium(env)
        if isinstance(env, gymnasium.Env):
            keys, entries = settings.observation_keys, entries_of(settings)
            env = prepared(env, settings.renderer, settings.pixels, keys, entries)
        return GymSimulator(env, [given])


def _constructor(task: str) -> Constructor:
    spec = gymnasium.registry[task]
    creator: Any = spec.entry_point or spec.vector_entry_point
    with families.loading(spec):
        creator = load_env_creator(creator) if isinstance(creator, str) else creator
    return Constructor.of(creator, {"disable_env_checker": False, **spec.kwargs})


SUITE = Gym()
