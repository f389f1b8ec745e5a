"""`doom/*`: ViZDoom's scenarios, and a user's own."""

import importlib.util
from collections.abc import Sequence
from typing import Any

from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe, Settings, Suite
from envloom.errors import ConfigError, RefusedOptionError
from envloom.suites.doom.cfg import files_beside
from envloom.suites.doom.settings import DoomSettings
from envloom.suites.doom.wad import SPAWNS
from envloom.support import system
from envloom.support.extras import install_command

_BUNDLED = (
    "basic",
    "basic_audio",
    "basic_notifications",
    "cig",
    "deadly_corridor",
    "deathmatch",
    "defend_the_center",
    "defend_the_line",
    "doom",
    "doom2",
    "freedoom1",
    "freedoom2",
    "health_gathering",
    "health_gathering_supreme",
    "learning",
    "multi",
    "multi_duel",
    "my_way_home",
    "oblige",
    "predict_position",
    "rocket_basic",
    "simpler_basic",
    "take_cover",
)


class Doom(Suite):
    name = "doom"
    settings = DoomSettings
    packages = ("vizdoom",)
    has_noop = True
    screen_key = "screen"

    def tasks(self) -> Sequence[str]:
        return sorted([*_BUNDLED, *SPAWNS, "custom"])

    def problem(self) -> str | None:
        if lack := system.lack_of_posix():
            return lack
        if importlib.util.find_spec("vizdoom") is None:
            return f"ViZDoom is not installed. Run: {install_command('doom')}"
        return None

    def configure(self, task: str, settings: Any, options: dict[str, Any]) -> Settings:
        own = {key: options.pop(key) for key in DoomSettings.annotations() if key in options}
        chosen = settings.replace(**own)
        if own.get("visuals"):
            chosen = chosen.replace(visuals={**(settings.visuals or {}), **chosen.visuals})
        if chosen.buttons and isinstance(chosen.actions, tuple):
            if "actions" in own or "buttons" not in own:
                raise ConfigError("A list of actions names its own buttons. Remove buttons.")
            chosen = chosen.replace(actions="single")  # in place of the protocol's list
        _require_files(task, chosen)
        return chosen  # type: ignore[no-any-return]

    def files(self, recipe: Recipe) -> Sequence[str]:
        settings = recipe.settings
        paths = [path for path in (settings.wad, settings.cfg, settings.iwad) if path]
        return [*paths, *(files_beside(settings.cfg) if settings.cfg else ())]

    def simulator(self, recipe: Recipe) -> Simulator:
        from envloom.suites.doom.simulator import DoomSimulator

        return DoomSimulator(recipe)


def _require_files(task: str, settings: DoomSettings) -> None:
    if task == "custom" and not (settings.cfg or settings.wad or settings.iwad):
        raise ConfigError("doom/custom needs your files. Add cfg, wad or both.")
    if task != "custom" and settings.cfg:
        raise RefusedOptionError(f"doom/{task} has a cfg of its own. Use doom/custom with yours.")
    if task in SPAWNS and settings.wad:
        raise RefusedOptionError(f"doom/{task} has a WAD of its own. Use doom/my_way_home.")
    if task == "oblige" and not settings.wad:
        raise ConfigError("doom/oblige is for levels that Oblige generates. Add yours as wad.")


SUITE = Doom()
