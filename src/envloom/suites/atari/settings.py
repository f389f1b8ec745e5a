"""How the Atari emulator is set up."""

from typing import Annotated

from pydantic import Field

from envloom.core.suite import Settings
from envloom.errors import ConfigError
from envloom.kernels.atari.catalogue import game_spec
from envloom.support.values import Count, Natural, Probability


class AtariSettings(Settings):
    sticky_actions: Probability = 0.0
    max_frames: Annotated[Count, Field(lt=2**31)] | None = None
    """A game is truncated at this frame, its start sequence included."""
    pixels: bool = True
    """False observes the 128 bytes of RAM."""
    grayscale: bool = False
    """The emulator's own gray screen, so that frames are pooled in gray."""
    full_action_space: bool = False
    continuous: bool = False
    """ale-py's actions of radius, angle and fire. The radius also turns a paddle."""
    continuous_action_threshold: Probability = 0.5
    ram_in_info: bool = False
    game_mode: Natural | None = None
    difficulty: Natural | None = None


def check_settings(game: str, settings: AtariSettings) -> None:
    """Refuses settings under which no game could be played."""
    if "continuous_action_threshold" in settings.chosen_values() and not settings.continuous:
        raise ConfigError("continuous_action_threshold needs continuous=True.")
    spec = game_spec(game)
    modes = [mode for mode in spec.modes if mode not in spec.unplayable_modes]
    if settings.game_mode in spec.unplayable_modes:
        raise ConfigError(
            f"{game} cannot be played with game_mode={settings.game_mode}: ALE takes each game to "
            f"be over before its first frame. Accepted: {modes}."
        )
    for option, accepted in (("game_mode", modes), ("difficulty", list(spec.difficulties))):
        value = getattr(settings, option)
        if value is not None and value not in accepted:
            raise ConfigError(f"{game} has no {option}={value}. Accepted: {accepted}.")
    mode = settings.game_mode or 0
    most = min((p for first, p in spec.stickiest.items() if mode >= int(first)), default=1.0)
    if settings.sticky_actions > most:
        raise ConfigError(
            f"{game} cannot start with sticky_actions={settings.sticky_actions}: ALE steers "
            f"through its menu with sticky actions too, and could hang. The most is {most}."
        )
