"""`envpool/*`: EnvPool's own versions of many benchmarks, on its threads."""

import dataclasses
import importlib.util
from collections.abc import Sequence
from typing import Any

from envloom.core.batched_path import BatchedPath
from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe, Settings
from envloom.errors import RefusedOptionError, unknown
from envloom.stages.compilable import is_compilable_action
from envloom.suites._sources.source import Source, path_on
from envloom.suites._time_limit import TimeLimitedSuite
from envloom.support.extras import install_command
from envloom.support.values import Count, checked, with_booleans

_OF_THE_POOL = (
    *("num_envs", "batch_size", "num_threads", "max_num_players", "thread_affinity_offset"),
    *("base_path", "seed", "env_seed", "gym_reset_return_info", "max_episode_steps"),
)
_OF_PIXELS = {"from_pixels": False, "render_width": 0, "render_height": 0, "render_camera_id": 0}
_BENEATH_THE_SCORE = ("episodic_life", "reward_clip")
_ALSO_OURS = ("frame_skip", "noop_max")


class EnvPoolSettings(Settings):
    time_limit: Count | None = None
    """Replaces the task's own limit."""
    keywords: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Passed to `envpool.make`."""


class EnvPool(TimeLimitedSuite):
    name = "envpool"
    settings = EnvPoolSettings
    packages = ("envpool",)
    images_without_pixels = True
    is_slow_to_list = True

    def tasks(self) -> Sequence[str]:
        return [] if self.problem() else importlib.import_module("envpool").list_all_envs()

    def canonical_task(self, task: str) -> str:
        if problem := self.problem():
            raise RefusedOptionError(f"envpool/{task} cannot run here: {problem}")
        task = task if task in self.tasks() else super().canonical_task(task)
        if (players := _defaults(task)["max_num_players"]) > 1:
            raise RefusedOptionError(
                f"envpool/{task} has {players} players, and envloom runs only EnvPool's tasks for "
                "one. Games of several agents come through PettingZoo."
            )
        return task

    def problem(self) -> str | None:
        is_installed = importlib.util.find_spec("envpool")
        return None if is_installed else f"EnvPool is missing. Run: {install_command('envpool')}"

    def note(self, recipe: Recipe) -> str:
        return (
            "This is EnvPool's own version of the task. A seed plays other episodes than upstream, "
            "and its rules may differ, so compare it only with itself."
        )

    def extra_options(self, task: str) -> Sequence[str]:
        return [key for key in _OF_PIXELS | _defaults(task) if key not in _OF_THE_POOL]

    def configure(self, task: str, settings: Any, options: dict[str, Any]) -> Settings:
        listed = checked("keywords", dict[str, Any] | None, options.pop("keywords", None))
        keywords = {**settings.keywords, **(listed or {}), **options.pop("extra", {})}
        defaults = _OF_PIXELS | _defaults(task)
        for key, value in keywords.items():
            if key not in (accepted := self.extra_options(task)):
                raise unknown(f"keyword for envpool/{task}:", key, accepted)
            kind = type(defaults[key])
            is_simple = kind in (bool, int, float, str)
            keywords[key] = checked(key, kind, value) if is_simple else with_booleans(value)
            if key in _BENEATH_THE_SCORE and keywords[key]:
                raise RefusedOptionError(
                    f"EnvPool's {key} would hide the true score. envloom's own options, such as "
                    "reward_clip, lie above it, and atari/GAME has them all."
                )
        if "num_levels" in defaults and options.keys() & {"max_episode_steps", "time_limit"}:
            raise RefusedOptionError(f"envpool/{task} ignores a time limit. Use procgen/GAME.")
        for key in _ALSO_OURS:
            if key in options and key in defaults and key not in keywords:
                raise RefusedOptionError(
                    f"envpool/{task} has a {key} of its own, {defaults[key]}. Pass that as "
                    f"keywords={{{key!r}: ...}}; beside it, {key}= is envloom's, and comes on top."
                )
        return super().configure(task, settings.replace(keywords=keywords), options)

    def time_limit(self, recipe: Recipe) -> int | None:
        own = _defaults(recipe.task)["max_episode_steps"]
        return super().time_limit(recipe) or (own if own < 2**31 - 1 else None)

    def simulator(self, recipe: Recipe) -> Simulator:
        return _open(recipe, 1, 1).plain

    def batched(self, recipe: Recipe) -> BatchedPath | str:
        from envloom.suites._sources.pooled_task import keywords_of, spaces_of, spec_of

        if not is_compilable_action(spaces_of(spec_of(recipe.task, keywords_of(recipe)))[1]):
            return "its actions are not flat"
        return path_on("EnvPool", _open, recipe)


def _defaults(task: str) -> dict[str, Any]:
    from envloom.suites._sources.pooled_task import spec_of  # loads EnvPool

    return dict(spec_of(task, {}).config._asdict())


def _open(recipe: Recipe, rows: int, threads: int) -> Source:
    from envloom.suites._sources.pooled_task import PooledTask

    return PooledTask(recipe, rows, threads)


SUITE = EnvPool()
