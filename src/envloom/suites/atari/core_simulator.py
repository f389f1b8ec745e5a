"""An Atari game on envloom's own core, one frame a step. It gives what AtariSimulator gives."""

import copy
import functools
import itertools
from typing import Any

import numpy as np
from gymnasium import spaces

from envloom.core.dynamics import DynamicsSimulator
from envloom.core.simulator import ResetOptions
from envloom.errors import SnapshotError, UnsupportedError
from envloom.kernels.atari.game import (
    Cartridge,
    Emulator,
    GameSetup,
    cartridge_of,
    sticky_threshold,
)
from envloom.suites.atari.base import AtariBase, SavedGame
from envloom.suites.atari.console import Console, PolarConsole
from envloom.suites.atari.core_state import StoredGame
from envloom.suites.atari.palette import palette_of
from envloom.suites.atari.roms import rom_path
from envloom.suites.atari.settings import AtariSettings
from envloom.suites.atari.sticky import saved_generator


@functools.cache
def _powered_on(cartridge: Cartridge) -> Emulator:
    """Never played: the game as its ROM loads, for every simulator to copy."""
    emulator = Emulator(cartridge)
    emulator.power_on(GameSetup(), seed=0)
    return emulator


@functools.cache
def _shared_space(shape: tuple[int, ...]) -> spaces.Box:
    return spaces.Box(0, 255, shape, np.uint8)


class CoreSimulator(AtariBase, DynamicsSimulator):
    """Python keeps nothing that changes with a frame. Ask `core_problem` before making one."""

    dynamics: Console

    def __init__(self, game: str, settings: AtariSettings, render_mode: str | None) -> None:
        if render_mode == "human":
            raise UnsupportedError("Only ALE can show an Atari game in a window.")
        AtariBase.__init__(self, game, settings, render_mode)
        described = dict(vars(self))
        self._original = _powered_on(cartridge_of(game, rom_path(game).read_bytes()))
        DynamicsSimulator.__init__(self, (PolarConsole if settings.continuous else Console)(self))
        vars(self).update(described)
        self._setup = GameSetup(
            sticky_threshold(settings.sticky_actions),
            self.mode,
            settings.difficulty or 0,
            settings.max_frames or 0,
        )
        self.own_row(0)
        if self._may_end_in_reset():
            self.reset(0, None)
            self._check_frame_limit()
            self._power_on(None)

    @functools.cached_property
    def ale(self) -> Any:
        from envloom.suites.atari.row_interface import RowInterface

        return RowInterface(self)

    def own_row(self, row: int) -> None:
        vars(self).pop("ale", None)  # the template's, if a stage asked for it in its `setup`
        self.emulator = Emulator(self._original.cartridge)
        self.dynamics.plug_in(self.emulator)
        self._power_on(None)

    def prepare(self, seed: int | None, options: ResetOptions) -> None:
        if seed is not None:
            self._power_on(seed)

    def observe(self) -> Any:
        # Copies, as from ALE, since the next frames are drawn into the same memory.
        if self.indexed:
            return (self.emulator.screen.copy(),)
        if not self.settings.pixels:
            return self._ram()
        return self._coloured(self.settings.grayscale)

    def copy_from(self, other: "CoreSimulator") -> bool:
        ours, theirs = self.emulator, other.emulator
        ours.draw()
        ours.game[:], ours.before_reset[:] = theirs.game, theirs.before_reset
        ours.actions[: theirs.progress.played] = theirs.actions[: theirs.progress.played]
        ours.set_screens(theirs.screen, theirs.other_buffer)
        self.rng.bit_generator.state = other.rng.bit_generator.state
        self.dynamics.read_infos()
        return True

    def render(self) -> Any:
        return self._coloured(grayscale=False) if self.render_mode == "rgb_array" else None

    def reseed(self, seed: int) -> None:
        """New draws from here on, in the same game."""
        self.emulator.seed(self._seed_stages(seed))

    def save(self) -> dict[str, Any]:
        emulator = self.emulator
        emulator.draw()
        now, before = self._stored(emulator.game), self._stored(emulator.before_reset)
        is_sticky = self.settings.sticky_actions > 0
        return {
            "emulator": self._serialized(now),
            "before_game": self._serialized(before) if emulator.before_reset.any() else b"",
            "played": emulator.actions[: emulator.progress.played].tobytes(),
            "screen": emulator.screen.copy(),
            "applied": emulator.progress.applied,
            "turn": emulator.progress.turn,
            "sticky": saved_generator(now.generator()) if is_sticky else None,
            "rng": self.rng.bit_generator.state,
            "core": {**now.extras(), "other_buffer": emulator.other_buffer.copy()},
        }

    def _load(self, saved: SavedGame) -> None:
        """Nothing changes until all of the state has been accepted."""
        emulator = self.emulator
        emulator.draw()
        now, before = self._stored(emulator.game.copy()), self._stored(emulator.game.copy())
        try:
            now.read(saved.state, saved.core)
            other_buffer = saved.screen if saved.core is None else saved.core["other_buffer"]
            if (other_buffer.shape, other_buffer.dtype) != (self._screen_shape, np.uint8):
                raise ValueError("its second screen is not one")
            if saved.before_game:
                before.read(saved.before_game, None)
            if len(saved.played) > len(emulator.actions):
                raise ValueError("it is longer than any game")
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise SnapshotError(f"The saved state of {self.game} is damaged: {error}.") from error

        needs_replay = saved.core is None and self._needs_replay(saved, now.is_mid_frame)
        if not (needs_replay and self._replay(before, saved.played, now)):
            emulator.game[:] = now.memory
            emulator.set_screens(saved.screen, other_buffer)
        emulator.before_reset[:] = before.memory if saved.before_game else 0
        emulator.actions[: len(saved.played)] = np.frombuffer(saved.played, np.uint8)
        emulator.progress.played = len(saved.played)
        emulator.progress.applied, emulator.progress.turn = saved.applied, saved.turn
        if saved.sticky:
            self._stored(emulator.game).set_generator(saved.sticky)
        self.dynamics.read_infos()

    def _replay(self, before: StoredGame, played: bytes, goal: StoredGame) -> bool:
        """Whether those actions lead there. They do not after a write to RAM from outside."""
        emulator = self.emulator
        emulator.game[:] = before.memory
        if not emulator.reset():
            return False
        emulator.head.setup.sticky_threshold = 0
        for code, run in itertools.groupby(played):
            emulator.play(code, len(list(run)))
        emulator.head.setup.sticky_threshold = self._setup.sticky_threshold
        return self._serialized(self._stored(emulator.game)) == self._serialized(goal)

    def _byte_space(self, shape: tuple[int, ...]) -> spaces.Box:
        """Shares its bounds with the other rows': for a screen they take 400 KB."""
        return copy.copy(_shared_space(shape))

    def _stored(self, memory: np.ndarray) -> StoredGame:
        return StoredGame(memory, self.emulator.cartridge)

    def _serialized(self, game: StoredGame) -> bytes:
        return game.state(with_generator=self.draws_at_reset).serialize(self.game_spec)

    def _power_on(self, seed: int | None) -> None:
        emulator, original = self.emulator, self._original
        emulator.draw()
        sticky_seed = self._seed_stages(seed)
        if self.draws_at_reset:
            self.check_started(emulator.power_on(self._setup, sticky_seed))
        else:
            emulator.game[:] = original.game
            emulator.head.setup = self._setup
            emulator.seed(sticky_seed)
            emulator.set_screens(original.screen, original.other_buffer)
        emulator.before_reset[:] = 0
        self.dynamics.read_infos()

    def check_started(self, has_started: bool) -> None:
        if not has_started:
            raise UnsupportedError(f"{self.game} never reached game_mode={self.mode} in a reset.")

    def _episode_frame(self) -> int:
        return self.emulator.progress.episode_frame  # type: ignore[no-any-return]

    def _ram(self) -> np.ndarray:
        return self.emulator.ram.copy()

    def _coloured(self, grayscale: bool) -> np.ndarray:
        return palette_of(self.game, grayscale).take(self.emulator.screen, axis=0)
