"""ale-py's `ALEInterface`, which plays on the core whatever the core can play."""

# ruff: noqa: N802  # the names are ale-py's

import functools
import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ale_py import Action
from ale_py._ale_py import ALEInterface as OnAle

from envloom.kernels.atari.catalogue import GameSpec, game_names, game_spec
from envloom.kernels.atari.game import Emulator, GameSetup, cartridge_of, sticky_threshold
from envloom.suites.atari.acceleration import wants_core
from envloom.suites.atari.availability import core_problem
from envloom.suites.atari.core_game import CoreGame

_HONOURED = {"random_seed", "repeat_action_probability", "max_num_frames_per_episode", "frame_skip"}
_SWITCHES = {"sound", "sound_obs", "display_screen", "color_averaging", "truncate_on_loss_of_life"}
"""The core plays with these off. Any other setting leaves the game to ALE."""
_SEED_FROM_CLOCK = -1
_LARGEST_ROM = 1 << 15


class ALEInterface(OnAle):  # type: ignore[misc]
    """Settings are ale-py's own, and `loadROM` chooses the emulator from them and the ROM."""

    def __init__(self) -> None:
        super().__init__()
        self.core: CoreGame | None = None
        """The game, while it runs on the core."""
        self._wants_core = wants_core()
        self._assigned: set[str] = set()

    def setString(self, key: str, value: str) -> None:
        super().setString(key, value)
        self._assigned.add(key)

    def setInt(self, key: str, value: int) -> None:
        super().setInt(key, value)
        self._assigned.add(key)

    def setBool(self, key: str, value: bool) -> None:
        super().setBool(key, value)
        self._assigned.add(key)

    def setFloat(self, key: str, value: float) -> None:
        super().setFloat(key, value)
        self._assigned.add(key)

    def loadROM(self, rom: str | os.PathLike[str]) -> None:
        rom = os.fspath(rom) or self.getString("rom_file")
        found = self._for_the_core(Path(rom))
        if found is None:
            self.core = None
            super().loadROM(rom)
            return
        spec, contents = found
        cartridge = cartridge_of(spec.name, contents)
        is_loaded = self.core is not None and self.core.emulator.cartridge is cartridge
        emulator = self.core.emulator if self.core and is_loaded else Emulator(cartridge)
        super().setString("rom_file", rom)
        if spec.paddle_max != GameSpec.paddle_max:
            super().setInt("paddle_max", spec.paddle_max)  # in ALE it outlasts the game, too
        self.core = CoreGame(emulator, max(self.getInt("frame_skip"), 1))
        setup = GameSetup(
            sticky_threshold(min(max(self.getFloat("repeat_action_probability"), 0), 1)),
            mode=spec.modes[0],
            max_frames=max(self.getInt("max_num_frames_per_episode"), 0),
        )
        seed = self.getInt("random_seed")
        seed = int(time.time()) if seed == _SEED_FROM_CLOCK else seed
        self.core.check_started(emulator.power_on(setup, seed % 2**32))

    def act(self, action: Action | int, paddle_strength: float = 1.0) -> int:
        if self.core is None:
            return super().act(action, paddle_strength)  # type: ignore[no-any-return]
        return self.core.act(action, paddle_strength)

    def game_over(self, with_truncation: bool = True) -> bool:
        if self.core is None:
            return super().game_over(with_truncation=with_truncation)  # type: ignore[no-any-return]
        return self.core.game_over(with_truncation)

    def _for_the_core(self, path: Path) -> tuple[GameSpec, bytes] | None:
        changed = self._assigned - _HONOURED
        if not self._wants_core or not changed <= _SWITCHES or any(map(self.getBool, changed)):
            return None
        if not path.is_file() or path.stat().st_size > _LARGEST_ROM:
            return None
        contents = path.read_bytes()
        spec = _by_checksum().get(hashlib.md5(contents, usedforsecurity=False).hexdigest())
        if spec is None or core_problem(spec.name):
            return None
        # ALE may take the rules from the file's name, and a paddle's range from an earlier game.
        has_other_name = path.stem.lower() in set(game_names()) - {spec.name}
        has_other_range = self.getInt("paddle_max") not in (-1, spec.paddle_max)
        return None if has_other_name or has_other_range else (spec, contents)


@functools.cache
def _by_checksum() -> dict[str, GameSpec]:
    return {spec.md5: spec for spec in map(game_spec, game_names())}


def _on_either(name: str) -> Callable[..., Any]:
    on_ale, on_core = getattr(OnAle, name), getattr(CoreGame, name)

    @functools.wraps(on_core)
    def method(self: ALEInterface, *arguments: Any, **keywords: Any) -> Any:
        if self.core is None:
            return on_ale(self, *arguments, **keywords)
        return on_core(self.core, *arguments, **keywords)

    @functools.wraps(on_core)
    def question(self: ALEInterface) -> Any:
        return on_ale(self) if self.core is None else on_core(self.core)

    return question if on_core.__code__.co_argcount == 1 else method  # it is asked on every frame


for _name in vars(CoreGame).keys() & vars(OnAle).keys() - vars(ALEInterface).keys():
    if not _name.startswith("_"):
        setattr(ALEInterface, _name, _on_either(_name))
