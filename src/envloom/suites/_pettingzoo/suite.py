"""A suite of the games that a package holds in modules such as `connect_four_v3`."""

import dataclasses
import functools
import importlib
import importlib.util
import os
import pkgutil
import re
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any, ClassVar

from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe, Settings, Suite
from envloom.errors import ConfigError, UnsupportedError
from envloom.suites._pettingzoo import simulator_of
from envloom.suites._time_limit import take_episode_limit
from envloom.support.extras import install_command
from envloom.support.keywords import Constructor
from envloom.support.values import checked, fold

_VERSION = re.compile(r"[-_]v\d+$")


class GameSettings(Settings):
    keywords: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Passed to the game's constructor."""


class GameSuite(Suite):
    settings = GameSettings
    package: ClassVar[str]
    families: ClassVar[tuple[str, ...]] = ("",)
    """The package's folders that hold games."""

    def problem(self) -> str | None:
        if importlib.util.find_spec(self.package):
            return None
        return f"{self.package} is not installed. Run: {install_command(self.name)}"

    def tasks(self) -> Sequence[str]:
        return list(self._family_of)

    def canonical_task(self, task: str) -> str:
        """Also takes a name without its version, or after its family, as in PettingZoo's ids."""
        family, _, game = task.rpartition("/")
        for name, own in self._family_of.items():
            is_named = fold(game) in (fold(name), fold(_VERSION.sub("", name)))
            if is_named and fold(family) in ("", own):
                return name
        return super().canonical_task(task)

    def extra_options(self, task: str) -> Sequence[str]:
        return list(self._constructor(task).parameters)

    def takes_any_option(self, task: str) -> bool:
        return self._constructor(task).takes_any

    def configure(self, task: str, settings: Any, options: dict[str, Any]) -> Settings:
        listed = checked("keywords", dict[str, Any] | None, options.pop("keywords", None))
        given = {**(listed or {}), **options.pop("extra", {})}
        if "render_mode" in given:
            raise ConfigError("render_mode is an option. Move it out of keywords.")
        if hasattr(self._module(task), "parallel_env"):
            take_episode_limit(options, given, "max_cycles")
        keywords = self._constructor(task).fitted({**settings.keywords, **given})
        return settings.replace(keywords=keywords)  # type: ignore[no-any-return]

    def simulator(self, recipe: Recipe) -> Simulator:
        factory = functools.partial(self.game, recipe)
        return simulator_of(factory(), factory, tuned=recipe.is_sealed)

    def game(self, recipe: Recipe, **defaults: Any) -> Any:
        """The package's own environment: a parallel one, unless its agents must take turns."""
        module = self._module(recipe.task)
        create = getattr(module, "parallel_env", module.env)
        keywords = {**defaults, **recipe.settings.keywords}
        try:
            return create(**keywords, render_mode=recipe.render_mode)
        except ImportError as error:
            raise self._lacks_package(recipe.task, error) from error
        except (AssertionError, TypeError, ValueError) as error:
            raise ConfigError(f"{self.name}/{recipe.task} refuses its options: {error}") from error

    @property
    def _family_of(self) -> dict[str, str]:
        if problem := self.problem():
            raise UnsupportedError(problem)
        return _games_in(self.package, self.families)

    def _module(self, task: str) -> ModuleType:
        path = ".".join(filter(None, [self.package, self._family_of[task], task]))
        try:
            # Newer releases prefer their registry, which older ones lack.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                return importlib.import_module(path)
        except ImportError as error:
            raise self._lacks_package(task, error) from error

    def _constructor(self, task: str) -> Constructor:
        return Constructor.of(self._module(task).raw_env, {})

    def _lacks_package(self, task: str, error: ImportError) -> UnsupportedError:
        extra = f"[{family}]" if (family := self._family_of[task]) else ""
        return UnsupportedError(
            f"{self.name}/{task} cannot run ({error}). Run: pip install '{self.package}{extra}'"
        )


@functools.cache
def _games_in(package: str, families: tuple[str, ...]) -> dict[str, str]:
    """The family of each game, found without importing any."""
    spec: Any = importlib.util.find_spec(package)
    return {
        module.name: family
        for family in families
        for module in pkgutil.iter_modules([os.path.join(os.path.dirname(spec.origin), family)])
        if _VERSION.search(module.name)
    }
