"""What the suites in gymnax's interface share."""

import abc
import dataclasses
import importlib.util
from collections.abc import Callable
from typing import Any

from envloom.core.batched_path import BatchedPath
from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe, Settings
from envloom.suites._sources.source import Source, path_on
from envloom.suites._time_limit import TimeLimitedSuite
from envloom.support.extras import install_command
from envloom.support.values import Count, checked


class JaxSettings(Settings):
    time_limit: Count | None = None
    """Replaces the task's own limit."""
    keywords: dict[str, Any] = dataclasses.field(default_factory=dict)
    """For the environment's constructor, or else its parameters."""


class JaxSuite(TimeLimitedSuite):
    settings = JaxSettings
    images_without_pixels = True

    @abc.abstractmethod
    def creator(self, task: str) -> Callable[..., Any]: ...

    def problem(self) -> str | None:
        is_installed = importlib.util.find_spec(self.name)
        return None if is_installed else f"It is not installed. Run: {install_command(self.name)}"

    def configure(self, task: str, settings: Any, options: dict[str, Any]) -> Settings:
        listed = checked("keywords", dict[str, Any] | None, options.pop("keywords", None))
        keywords = {**settings.keywords, **(listed or {})}
        return super().configure(task, settings.replace(keywords=keywords), options)

    def simulator(self, recipe: Recipe) -> Simulator:
        return self._open(recipe, 1, 1).plain

    def batched(self, recipe: Recipe) -> BatchedPath | str:
        return path_on("jax", self._open, recipe)

    def _open(self, recipe: Recipe, rows: int, threads: int) -> Source:
        return open_mapped(f"{self.name}/{recipe.task}", self.creator(recipe.task), recipe, rows)


def open_mapped(name: str, creator: Callable[..., Any], recipe: Recipe, rows: int) -> Source:
    from envloom.suites._sources.mapped import Mapped, built  # loads JAX

    env, params = built(creator, recipe.settings.keywords, recipe.settings.time_limit)
    return Mapped(name, env, params, rows)
