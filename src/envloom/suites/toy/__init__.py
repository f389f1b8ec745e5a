"""`toy/*`: small tasks whose answers are known."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from gymnasium.wrappers import TimeLimit
from pydantic import Field

from envloom.core.model import ModelEnv
from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe, Settings
from envloom.errors import RefusedOptionError
from envloom.suites._time_limit import TimeLimitedSuite
from envloom.suites.gym.simulator import GymSimulator
from envloom.suites.toy.chain import Chain
from envloom.suites.toy.counter import LONGEST, Counter
from envloom.suites.toy.maze import Maze
from envloom.support.values import Count

_MAZE_STEPS = 200
_STEP_SECONDS = 3e-5
_ABC_BOOLEANS = ("continuous", "partially_observable", "episodic", "deterministic", "absorbing")
_OWN_SETTINGS: dict[str, tuple[str, ...]] = {
    "abc": ("length", *_ABC_BOOLEANS),
    "counter": ("length",),
    "maze0": (),
    "maze1": (),
}


class ToySettings(Settings):
    length: Annotated[Count, Field(le=LONGEST)] | None = None
    """By default 2 for abc and 3 for the counter."""
    continuous: bool = False
    partially_observable: bool = False
    episodic: bool = True
    deterministic: bool = False
    absorbing: bool = False
    time_limit: Count | None = None
    """In the task's own steps. The mazes have 200 by default, the others none."""


class Toy(TimeLimitedSuite):
    name = "toy"
    settings = ToySettings

    def tasks(self) -> Sequence[str]:
        return list(_OWN_SETTINGS)

    def configure(self, task: str, settings: Any, options: dict[str, Any]) -> Settings:
        _require_own(task, [*settings.chosen_values(), *options])
        return super().configure(task, settings, options)

    def time_limit(self, recipe: Recipe) -> int | None:
        return recipe.settings.time_limit or (_MAZE_STEPS if "maze" in recipe.task else None)

    def step_seconds(self, recipe: Recipe) -> float | None:
        return _STEP_SECONDS

    def simulator(self, recipe: Recipe) -> Simulator:
        settings, limit = recipe.settings, self.time_limit(recipe)
        model: ModelEnv
        if recipe.task == "abc":
            booleans = {name: getattr(settings, name) for name in _ABC_BOOLEANS}
            model = Chain(settings.length or 2, **booleans)
        elif recipe.task == "counter":
            model = Counter(settings.length or 3)
        else:
            model = Maze(swapped=recipe.task == "maze1", render_mode=recipe.render_mode)
        return GymSimulator(TimeLimit(model, limit) if limit else model)


def _require_own(task: str, given: Iterable[str]) -> None:
    for key in given:
        if key in _OWN_SETTINGS["abc"] and key not in _OWN_SETTINGS[task]:
            owners = [f"toy/{name}" for name, own in _OWN_SETTINGS.items() if key in own]
            raise RefusedOptionError(
                f"toy/{task} has no option {key!r}. It belongs to {' and '.join(owners)}."
            )


SUITE = Toy()
