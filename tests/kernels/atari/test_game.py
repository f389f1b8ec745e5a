"""A sample of `make atari-sweep`, on every game."""

import dataclasses
import platform

import pytest

from envloom.kernels.atari.catalogue import game_names, game_spec
from envloom.kernels.atari.game import Cartridge
from envloom.suites.atari.roms import rom_path
from scripts.atari_sweep import plans
from scripts.atari_sweep.sessions import Difference, record, replay


def cartridge_of(game):
    spec = game_spec(game)
    if game == "et" and platform.machine() == "aarch64":  # ALE keeps them in a C char
        spec = dataclasses.replace(spec, lives="ram[0xE5] + 1 & 255")
    return Cartridge(spec, rom_path(game).read_bytes())


@pytest.mark.parametrize("game", game_names())
def test_another_mode_equals_ale_through_ram_writes_sticky_actions_and_resets(game):
    spec, cartridge = game_spec(game), cartridge_of(game)
    mode = [mode for mode in spec.modes if mode not in spec.unplayable_modes][:4][-1]
    changes = {"mode": mode, "difficulty": spec.difficulties[-1], "sticky_actions": 0.25}
    (session,) = plans.ram_writes(game, 120, cartridge, **changes)
    record(session)
    replay(session, cartridge, every_frame=True)
    replay(session, cartridge, every_frame=False)


@pytest.mark.parametrize("game", ["video_chess", "othello", "qbert", "breakout"])
def test_steps_equal_ale_where_frames_are_short_or_cut_off_or_lives_are_lost(game):
    cartridge = cartridge_of(game)
    (session,) = plans.sticky_play(game, 1_000, cartridge)
    replay(record(session), cartridge, every_frame=False)


def test_the_comparison_notices_another_rule():
    (session,) = plans.random_play("asterix", 40, None)
    wrong = dataclasses.replace(game_spec("asterix"), lives="ram[0xD3] & 1")
    with pytest.raises(Difference, match="lives 1 for 3"):
        replay(record(session), Cartridge(wrong, rom_path("asterix").read_bytes()), True)
