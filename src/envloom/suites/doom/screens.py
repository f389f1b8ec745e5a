"""Gets a game's screens in RGB. The engine takes a quarter of a step to colour one itself."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import vizdoom

from envloom.core.suite import Recipe
from envloom.suites.doom.cfg import statements
from envloom.suites.doom.scenario import bundled_cfg
from envloom.suites.doom.wad import palette_of
from envloom.support.values import fold

_HARMLESS_IN_BASIC = {"MOVE_LEFT", "MOVE_RIGHT", "ATTACK"}
"""Its one monster ignores the player, who with these buttons can neither be hurt nor pick up."""


def screen_reader(game: Any, recipe: Recipe) -> Callable[[Any], np.ndarray]:
    """A function from a state to its screen. Call this before the game starts."""
    if not (recipe.is_sealed and _keeps_palette(game, recipe)) or game.is_automap_buffer_enabled():
        return operator.attrgetter("screen_buffer")
    from envloom.kernels.palette import colouring  # loads Numba

    game.set_screen_format(vizdoom.ScreenFormat.DOOM_256_COLORS8)
    wads = filter(None, (game.get_doom_game_path(), game.get_doom_scenario_path()))
    colour = colouring(palette_of(*wads))
    return lambda state: colour(state.screen_buffer)


def _keeps_palette(game: Any, recipe: Recipe) -> bool:
    """A flash, at a hit or a pick-up, tints the palette, and the engine does not say how."""
    settings = recipe.settings
    if settings.cfg or settings.wad or settings.iwad:  # which can bring a palette in many ways
        return False
    buttons = {button.name for button in game.get_available_buttons()}
    if recipe.task == "basic" and buttons <= _HARMLESS_IN_BASIC:
        return True
    cfg = {fold(line) for line in statements(bundled_cfg(recipe.task))}
    flashes = fold("render_screen_flashes = false") not in cfg
    return not (settings.visuals or {}).get("screen_flashes", flashes)
