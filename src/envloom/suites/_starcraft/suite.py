"""What the two StarCraft II suites have in common, apart from the battle itself."""

import dataclasses
import importlib.util
import os
import sys
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator

from envloom.core.suite import Recipe, Settings, Suite
from envloom.errors import UnsupportedError
from envloom.suites._starcraft.battle import missing_extra, refuse_keywords
from envloom.support import system
from envloom.support.values import Count

_Difficulty = Annotated[
    Literal["1", "2", "3", "4", "5", "6", "7", "8", "9", "A"], BeforeValidator(str)
]
_NOT_KEYWORDS = {
    "map_name": "the task names the map",
    "seed": "it is an option",
    "step_mul": "it is an option",
    "difficulty": "it is an option",
}


class StarCraftSettings(Settings):
    step_mul: Count = 8
    """Game ticks in a step."""
    difficulty: _Difficulty = "7"
    keywords: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Passed to the package's `StarCraft2Env`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_keywords(self.keywords, _NOT_KEYWORDS)


class StarCraftSuite(Suite):
    """Its name is that of the package, and of oxwhirl's repository."""

    settings: ClassVar[type[Settings]] = StarCraftSettings

    def problem(self) -> str | None:
        if lack := system.lack_of_posix():
            return lack
        found = importlib.util.find_spec(self.name)
        folders = found and found.submodule_search_locations
        # The `smac` on PyPI is an optimiser of hyperparameters.
        if not any(Path(folder, "env").is_dir() for folder in folders or ()):
            return (
                f"oxwhirl/{self.name} is not installed, and is not on PyPI. It also needs "
                f"StarCraft II. Run: pip install git+{self._home}.git"
            )
        if not (_game_folder() / "Versions").is_dir():
            return (
                f"StarCraft II is not in {_game_folder()}. Install it as {self._home} describes, "
                "and set SC2PATH to its folder."
            )
        return missing_extra("smac", ["pettingzoo"])

    def keywords(self, recipe: Recipe, map_file: str) -> dict[str, Any]:
        path = _game_folder() / "Maps" / "SMAC_Maps" / f"{map_file}.SC2Map"
        if not path.is_file():
            raise UnsupportedError(
                f"{self.name}/{recipe.task} needs {path}. Get the SMAC_Maps folder as "
                f"{self._home} describes."
            )
        settings = recipe.settings
        return {"step_mul": settings.step_mul, "difficulty": settings.difficulty} | dict(
            settings.keywords
        )

    @property
    def _home(self) -> str:
        return f"https://github.com/oxwhirl/{self.name}"


def _game_folder() -> Path:
    """Where pysc2 looks."""
    usual = "/Applications/StarCraft II" if sys.platform == "darwin" else "~/StarCraftII"
    return Path(os.environ.get("SC2PATH", usual)).expanduser()
