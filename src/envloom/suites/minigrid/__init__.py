"""`minigrid/*`: the tasks of MiniGrid and BabyAI."""

import contextlib
import functools
import importlib
import importlib.util
import io
import re
from collections.abc import Sequence
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from envloom.core.batched_path import BatchedPath
from envloom.core.dynamics import DynamicsSimulator
from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe, Settings
from envloom.errors import ConfigError, UnsupportedError, unknown
from envloom.suites._time_limit import TimeLimitedSuite
from envloom.suites.minigrid import babyai_levels, levels, room_levels
from envloom.suites.minigrid.generator import Generator
from envloom.suites.minigrid.simulator import MiniGridSettings, MiniGridSimulator, game_of
from envloom.support.extras import install_command
from envloom.support.keywords import Constructor
from envloom.support.values import checked, fold

_WIDEST_COMPILED_VIEW = 61
"""A line of the view is the bits of one integer."""
_OPTIONS_OF_KEYWORDS = {"max_steps": "time_limit", "agent_view_size": "agent_view_size"}


class MiniGrid(TimeLimitedSuite):
    name = "minigrid"
    settings = MiniGridSettings
    packages = ("minigrid",)
    screen_key = "image"

    def problem(self) -> str | None:
        if importlib.util.find_spec("minigrid"):
            return None
        return f"minigrid is not installed. Run: {install_command('minigrid')}"

    def tasks(self) -> Sequence[str]:
        return list(self._ids)

    def canonical_task(self, task: str) -> str:
        """Also takes the Gymnasium id, and a name without `BabyAI-` or the version, if unique."""
        spellings = (
            {fold(name): name for name in self._ids}
            | {fold(env_id): name for name, env_id in self._ids.items()}
            | {fold(env_id.removeprefix("MiniGrid-")): name for name, env_id in self._ids.items()}
        )
        for dropped in (r"-v\d+$", r"^BabyAI-|-v\d+$"):
            names = [name for name in self._ids if fold(re.sub(dropped, "", name)) == fold(task)]
            if len(names) == 1:
                spellings.setdefault(fold(task), names[0])
        return spellings.get(fold(task)) or super().canonical_task(task)

    def configure(self, task: str, settings: Any, options: dict[str, Any]) -> Settings:
        given = dict(
            checked("keywords", dict[str, Any] | None, options.pop("keywords", None)) or {}
        )
        for keyword in given.keys() & _OPTIONS_OF_KEYWORDS:
            if (option := _OPTIONS_OF_KEYWORDS[keyword]) in options:
                raise ConfigError(f"{option} and the keyword {keyword} are one. Keep one of them.")
            options[option] = given.pop(keyword)
        if given:
            spec = gymnasium.spec(self._ids[task])
            constructor = Constructor.of(_class_of(spec.id), spec.kwargs)
            if "render_mode" in given:
                raise ConfigError("render_mode is an option. Move it out of keywords.")
            for keyword in given.keys() - constructor.parameters.keys():
                raise unknown(f"keyword of {task}:", keyword, constructor.parameters)
            fitted = constructor.fitted({**settings.keywords, **given}).items()
            # The package compares places as tuples, and a file has only lists.
            keywords = {key: tuple(one) if type(one) is list else one for key, one in fitted}
            settings = settings.replace(keywords=keywords)
        return super().configure(task, settings, options)

    def time_limit(self, recipe: Recipe) -> int | None:
        """None for BabyAI's tasks that set it anew for each mission."""
        if recipe.settings.time_limit:
            return recipe.settings.time_limit  # type: ignore[no-any-return]
        game = game_of(self._ids[recipe.task], recipe.settings)
        return game.max_steps if getattr(game, "fixed_max_steps", True) else None

    def batched(self, recipe: Recipe) -> BatchedPath | str:
        if _generator_of(self._ids[recipe.task]) is None:
            return "the batched one does not know this task's levels"
        if recipe.settings.agent_view_size > _WIDEST_COMPILED_VIEW:
            return f"the batched one sees at most {_WIDEST_COMPILED_VIEW} cells"
        verifier = importlib.import_module("minigrid.envs.babyai.core.verifier")
        if verifier.use_done_actions and "BabyAI" in recipe.task:
            return "the batched one has no BABYAI_DONE_ACTIONS"
        for name, value in recipe.settings.keywords.items():
            if not _is_simple(value) and name != "locked_room_prob":
                return f"the batched one takes {name} only as whole numbers from 0 up, or words"
        return BatchedPath("numba", _open_rows)

    def simulator(self, recipe: Recipe) -> Simulator:
        return MiniGridSimulator(self._ids[recipe.task], recipe.settings, recipe.render_mode)

    @property
    def _ids(self) -> dict[str, str]:
        if problem := self.problem():
            raise UnsupportedError(problem)
        return ids_by_task()


def _open_rows(recipe: Recipe, rows: int, threads: int) -> DynamicsSimulator:
    from envloom.suites.minigrid.rows import MiniGridRow  # loads Numba

    env_id = ids_by_task()[recipe.task]
    generator = _generator_of(env_id)
    assert generator is not None
    return MiniGridRow(MiniGridSimulator(env_id, recipe.settings, recipe.render_mode), generator)


def _class_of(env_id: str) -> Any:
    entry_point = gymnasium.spec(env_id).entry_point
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point


def _generator_of(env_id: str) -> type[Generator] | None:
    """That of the nearest of the package's classes, since some only preset another's keywords."""
    for kind in getattr(_class_of(env_id), "__mro__", ()):
        if not kind.__module__.startswith("minigrid.envs."):
            break
        for module in [babyai_levels] if ".babyai." in kind.__module__ else [levels, room_levels]:
            if hasattr(module, kind.__name__):
                return getattr(module, kind.__name__)  # type: ignore[no-any-return]
    return None


def _is_simple(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_simple, value))
    return value is None or type(value) is str or (type(value) in (bool, int) and value >= 0)


@functools.cache
def ids_by_task() -> dict[str, str]:
    with contextlib.redirect_stdout(io.StringIO()):  # pygame's greeting
        importlib.import_module("minigrid")
    # The package is published without the pattern images from which its WFC tasks are made.
    ids = (key for key in gymnasium.registry if re.match("MiniGrid-(?!WFC)|BabyAI-", key))
    return {env_id.removeprefix("MiniGrid-").removesuffix("-v0"): env_id for env_id in ids}


SUITE = MiniGrid()
