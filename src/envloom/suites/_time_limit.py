"""For suites whose simulator ends episodes at a limit of its own, which a stage can only cut."""

from typing import Any

from envloom.core.suite import Recipe, Settings, Suite
from envloom.errors import ConfigError
from envloom.support.limits import NO_LIMIT
from envloom.support.values import EpisodeSteps, Skip, checked


def take_episode_limit(options: dict[str, Any], into: dict[str, Any], name: str) -> None:
    """Moves `max_episode_steps` from `options` to `into[name]`, in the simulator's own steps."""
    if "max_episode_steps" in options:
        if into.get(name):
            raise ConfigError(f"{name} and max_episode_steps exclude each other. Keep one.")
        steps = checked("max_episode_steps", EpisodeSteps, options.pop("max_episode_steps"))
        skip = checked("frame_skip", Skip, options.get("frame_skip", 1))
        into[name] = NO_LIMIT if steps == -1 else steps * skip


class TimeLimitedSuite(Suite):
    """Its settings have a `time_limit`."""

    def configure(self, task: str, settings: Any, options: dict[str, Any]) -> Settings:
        take_episode_limit(options, options, "time_limit")
        return super().configure(task, settings, options)

    def time_limit(self, recipe: Recipe) -> int | None:
        return recipe.settings.time_limit  # type: ignore[no-any-return]
