"""`flash/GAME.swf` and `flash/GAME.html`: a browser game on a private desktop, in real time."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe
from envloom.errors import ConfigError, UnsupportedError, brief
from envloom.suites.flash.desktop import CHROMIUM, XVNC
from envloom.suites.flash.game import SUFFIXES, find_assets
from envloom.suites.flash.ruffle import ruffle_files
from envloom.suites.flash.settings import FlashSettings
from envloom.suites.vnc.suite import ScreenSuite
from envloom.support import system


class Flash(ScreenSuite):
    name = "flash"
    settings = FlashSettings
    default_protocol = "universe"

    def canonical_task(self, task: str) -> str:
        if not task.lower().endswith(SUFFIXES) or "\0" in task:
            raise ConfigError(
                f"{brief(task)} is not a game's path: it should end in {' or '.join(SUFFIXES)}."
            )
        return task.removeprefix(f".{os.sep}")

    def problem(self) -> str | None:
        if lack := system.lack_of_linux():
            return lack
        if missing := [name for name in (XVNC, CHROMIUM) if shutil.which(name) is None]:
            return (
                f"It lacks {' and '.join(missing)}. "
                "Run: apt install tigervnc-standalone-server chromium libvncclient1"
            )
        return super().problem()

    def caveat(self) -> str | None:
        try:
            ruffle_files()
        except UnsupportedError as error:
            return str(error)
        return None

    def files(self, recipe: Recipe) -> Sequence[str]:
        game = Path(recipe.task).expanduser()
        assets = find_assets(game.parent, recipe.settings.assets) if game.is_file() else {}
        return [recipe.task, *map(str, assets.values())]

    def simulator(self, recipe: Recipe) -> Simulator:
        from envloom.suites.flash.simulator import FlashSimulator

        return FlashSimulator(recipe)


SUITE = Flash()
