"""`pettingzoo/*`: the games of PettingZoo's four families."""

from importlib import resources
from typing import Any

from envloom.core.suite import Recipe
from envloom.suites._pettingzoo.suite import GameSuite


class PettingZoo(GameSuite):
    name = package = "pettingzoo"
    packages = ("pettingzoo",)
    families = ("classic", "butterfly", "sisl", "atari")

    def game(self, recipe: Recipe, **defaults: Any) -> Any:
        if self._family_of[recipe.task] == "atari":  # its emulator comes without ROMs
            defaults["auto_rom_install_path"] = str(resources.files("ale_py"))
        return super().game(recipe, **defaults)


SUITE = PettingZoo()
