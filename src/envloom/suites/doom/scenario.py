"""Sets up a `DoomGame` from a cfg file and the options over it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import vizdoom

from envloom.errors import ConfigError, brief
from envloom.suites.doom.cfg import PATH_KEYS, statements
from envloom.suites.doom.settings import DoomSettings
from envloom.suites.doom.wad import SPAWNS, maps_in
from envloom.support.values import choose, fold

_OVERRIDE_FILE = "_vizdoom.cfg"
_DEATHMATCH_STARTS_ONLY = ("cig", "multi_duel")
_FIRST_MAPS = ("map01", "e1m1")


def configured_game(task: str, settings: DoomSettings) -> Any:
    """A game that is ready for `init`."""
    if os.path.exists(_OVERRIDE_FILE):
        raise ConfigError(
            f"ViZDoom would apply {os.path.abspath(_OVERRIDE_FILE)} over the plan. Remove it, or "
            "rename it and pass it to doom/custom as cfg."
        )
    game = vizdoom.DoomGame()
    game.set_screen_resolution(vizdoom.ScreenResolution.RES_320X240)
    cfg = settings.cfg if task == "custom" else bundled_cfg(task)
    files = _load_cfg(game, Path(cfg)) if cfg else {}
    _choose_map(game, settings, files)
    _apply(game, settings)
    for name in ("depth", "labels", "automap", "audio"):
        getattr(game, f"set_{name}_buffer_enabled")(name in settings.buffers_in(task))
    if task in _DEATHMATCH_STARTS_ONLY:
        game.add_game_args("-deathmatch")
    # A spectre's shimmer goes on from game to game, whatever the seed, so it is drawn as a shadow.
    game.add_game_args("+r_drawfuzz 2")
    game.add_game_args("+snd_efx 0")  # reverberation crashes OpenAL 1.19
    game.set_mode(vizdoom.Mode.PLAYER)
    game.set_window_visible(False)
    game.set_sound_enabled(False)
    game.set_screen_format(vizdoom.ScreenFormat.RGB24)
    return game


def bundled_cfg(task: str) -> Path:
    return Path(vizdoom.scenarios_path, f"{'my_way_home' if task in SPAWNS else task}.cfg")


def members(kind: str, enumeration: Any, names: Iterable[str]) -> list[Any]:
    """ViZDoom's buttons or game variables, by names in any spelling."""
    known = {name.lower(): member for name, member in enumeration.__members__.items()}
    return [known[choose(kind, name, known)] for name in names]


def _load_cfg(game: Any, path: Path) -> dict[str, str]:
    """Gives the files that it names. ViZDoom's own loader would skip a bad line and go on."""
    files = {}
    for statement in statements(path):
        key, _, value = statement.partition("=")
        if fold(key) in PATH_KEYS and value.strip():
            files[PATH_KEYS[fold(key)]] = _named_file(path.parent, value.strip())
        elif not game.set_config(statement):
            raise ConfigError(f"ViZDoom does not accept {brief(statement)} in {path}.")
    return files


def _named_file(folder: Path, name: str) -> str:
    """A file beside the cfg, or else one that comes with ViZDoom."""
    places = [Path(place, name) for place in (folder, vizdoom.scenarios_path, vizdoom.root_path)]
    return str(next((place for place in places if place.exists()), places[0]))


def _choose_map(game: Any, settings: DoomSettings, files: dict[str, str]) -> None:
    wad = settings.wad or files.get("wad")
    # Left to itself, ViZDoom prefers a doom2.wad in the working directory, whose images differ.
    iwad = settings.iwad or files.get("iwad") or os.path.join(vizdoom.root_path, "freedoom2.wad")
    if not os.path.exists(iwad):
        raise ConfigError(f"There is no {iwad}. Give the path of your copy of the game as iwad.")
    game_maps = maps_in(iwad)
    # The game's own levels must not stand in for a map that the scenario lacks.
    maps = (maps_in(wad) if wad else []) or game_maps
    name = settings.map or game.get_doom_map()
    if settings.map is None and name == _FIRST_MAPS[0]:
        name = next((first for first in _FIRST_MAPS if first in maps), name)
    game.set_doom_map(choose(f"map of {Path(wad or iwad).name}", name, maps))
    game.set_doom_game_path(iwad)
    if wad:
        game.set_doom_scenario_path(wad)


def _apply(game: Any, settings: DoomSettings) -> None:
    for value, setter in (
        (settings.skill, game.set_doom_skill),
        (settings.start_tic, game.set_episode_start_time),
        (settings.time_limit, game.set_episode_timeout),
        (settings.living_reward, game.set_living_reward),
    ):
        if value is not None:
            setter(value)
    if not settings.monsters:
        game.add_game_args("-nomonsters")
    if settings.resolution:
        game.set_screen_resolution(_resolution(*settings.resolution))
    for name, shown in (settings.visuals or {}).items():
        getattr(game, f"set_render_{name}")(shown)
    if settings.buttons is not None:
        game.set_available_buttons(members("button", vizdoom.Button, settings.buttons))
    if settings.variables is not None:
        variables = members("game variable", vizdoom.GameVariable, settings.variables)
        game.set_available_game_variables(variables)


def _resolution(height: int, width: int) -> Any:
    known = vizdoom.ScreenResolution.__members__
    if f"RES_{width}X{height}" not in known:
        accepted = ("x".join(name[4:].split("X")[::-1]) for name in known)
        raise ConfigError(
            f"ViZDoom has no resolution of {height} rows by {width} columns. Height comes first, "
            f"and size gives any other shape. Accepted: {', '.join(accepted)}."
        )
    return known[f"RES_{width}X{height}"]
