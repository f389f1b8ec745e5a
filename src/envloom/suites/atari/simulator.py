"""The Arcade Learning Environment, one frame a step."""

import dataclasses
from typing import Any

import numpy as np
from ale_py import ALEState, LoggerMode
from ale_py._ale_py import ALEInterface  # `accelerate` replaces the public name

from envloom.core.simulator import ResetOptions, Transition
from envloom.errors import SnapshotError, UnsupportedError
from envloom.kernels.atari.game import FULL_TURN, paddle_turn
from envloom.suites.atari.ale_state import AleState, parse_state
from envloom.suites.atari.base import NOOP, AtariBase, SavedGame
from envloom.suites.atari.mersenne import Generator
from envloom.suites.atari.palette import palette_of
from envloom.suites.atari.polar import position_of
from envloom.suites.atari.rollover import RolloverWatch
from envloom.suites.atari.roms import checksum_of, rom_path
from envloom.suites.atari.saved_state import is_mid_frame, restore
from envloom.suites.atari.settings import AtariSettings
from envloom.suites.atari.sticky import StickyStream, after_draws, seeded_generator


class AtariSimulator(AtariBase):
    def __init__(self, game: str, settings: AtariSettings, render_mode: str | None) -> None:
        super().__init__(game, settings, render_mode)
        self.game_spec = dataclasses.replace(self.game_spec, md5=checksum_of(game))
        self._used = False
        self._restored: tuple[int, np.ndarray] | None = None
        """The frame number and screen of a restored state, until the emulator draws again."""
        ALEInterface.setLoggerMode(LoggerMode.Error)
        self.ale: Any = ALEInterface()
        # Where a reset plays sticky frames, only ALE can make the draws; ours then shadow them.
        own_stickiness = settings.sticky_actions if self.draws_at_reset else 0.0
        self.ale.setFloat("repeat_action_probability", own_stickiness)
        # A reset that reached ALE's own limit would wait for ever for frames that are not played.
        own_limit = None if self.game_spec.acts_in_reset else settings.max_frames
        self.ale.setInt("max_num_frames_per_episode", own_limit or 0)
        self._limit = None if own_limit else settings.max_frames
        self.ale.setBool("display_screen", render_mode == "human")
        self._rollover = (
            RolloverWatch(self.game_spec, self.ale) if self.game_spec.rollover else None
        )
        if self._may_end_in_reset():
            self._seed(0)
            self._load_rom()
            self.ale.reset_game()
            self._check_frame_limit()
        self._seed(None)
        self._load_rom()
        self._check_palette()

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        if seed is not None:
            self._seed(seed)
            # A start can depend on what was played before, and only loading the ROM undoes that.
            if self._used or self.draws_at_reset:
                self._load_rom()
        self._before_game = self._serialized()
        self._played = bytearray()
        self._restored = None
        self.ale.reset_game()
        self._follow_draws()
        if self._rollover:
            self._rollover.begin()
        self._used = True
        self._applied, self._strength = NOOP, 1.0
        self.hidden_score = 0.0

    def step(self, action: Any) -> Transition:
        ale, settings, strength = self.ale, self.settings, 1.0
        if settings.continuous:
            action, strength = position_of(action, settings.continuous_action_threshold), action[0]
        code = self.codes[action]
        if self._sticky is None or self._sticky.accepts():
            self._applied, self._strength = code, float(strength)
        self._played.append(self._applied)
        if self._limit and ale.getEpisodeFrameNumber() >= self._limit:
            return self._step_past_limit()
        reward = ale.act(code if self.draws_at_reset else self._applied, self._strength)
        if self._rollover:
            self.hidden_score = float(self._rollover.missed_by(reward))
        if self._limit:
            return float(reward), ale.game_over(False), ale.getEpisodeFrameNumber() >= self._limit
        if ale.game_over():
            return float(reward), ale.game_over(False), ale.game_truncated()
        return float(reward), False, False

    def observe(self) -> Any:
        if self.indexed:
            return (self._screen(),)
        if not self.settings.pixels:
            return self.ale.getRAM()
        if self._is_stale():
            return palette_of(self.game, self.settings.grayscale)[self._screen()]
        if self.settings.grayscale:
            return self.ale.getScreenGrayscale()[..., None]
        return self.ale.getScreenRGB()

    def lives(self) -> int:
        return self.ale.lives()  # type: ignore[no-any-return]

    def render(self) -> Any:
        if self.render_mode != "rgb_array":
            return None
        if self._is_stale():
            return palette_of(self.game, grayscale=False)[self._screen()]
        return self.ale.getScreenRGB()

    def reseed(self, seed: int) -> None:
        """New draws from here on, in the same game."""
        self._set_generator(seeded_generator(self._seed(seed)))

    def save(self) -> dict[str, Any]:
        return {
            "emulator": self._serialized(),
            "before_game": self._before_game,
            "played": bytes(self._played),
            "screen": self._screen(),
            "applied": self._applied,
            "turn": paddle_turn(self._strength),
            "sticky": self._sticky and self._sticky.save(),
            "rng": self.rng.bit_generator.state,
        }

    def _load(self, saved: SavedGame) -> None:
        self._used = True
        try:
            self._restore(saved)
        except (RuntimeError, SystemError) as error:
            raise SnapshotError(f"The emulator refuses the saved state: {error}") from error
        self._before_game = (
            saved.before_game.serialize(self.game_spec) if saved.before_game else b""
        )
        self._played = bytearray(saved.played)
        self._restored = (self.ale.getFrameNumber(), saved.screen)
        self._applied, self._strength = saved.applied, (saved.turn + 0.5) / FULL_TURN
        self.hidden_score = 0.0
        if self._sticky and saved.sticky:
            self._sticky.follow(saved.sticky)
        if self._rollover:
            self._rollover.begin()

    def _restore(self, saved: SavedGame) -> None:
        generator = saved.sticky if self.draws_at_reset else None
        state = dataclasses.replace(saved.state, generator=generator)
        if saved.before_game and self._needs_replay(saved, is_mid_frame(state)):
            restore(self.ale, self.game_spec, saved.before_game)
            self.ale.reset_game()
            for code in saved.played:
                self.ale.act(code)
            if self._serialized() == state.for_ale(self.game_spec):
                return
            # It was not reached by play alone, as after a write to `ale` from outside.
        restore(self.ale, self.game_spec, state, saved.applied)

    def _step_past_limit(self) -> Transition:
        """As under ALE's own limit, this takes a frame's two draws and emulates nothing."""
        if generator := self._state().generator:
            self._set_generator(after_draws(generator, 2))
        self.hidden_score = 0.0
        return 0.0, self.ale.game_over(False), True

    def _follow_draws(self) -> None:
        if self.draws_at_reset and self._sticky:
            generator = self._state().generator
            assert generator is not None
            self._sticky.follow(generator)

    def _set_generator(self, generator: Generator) -> None:
        if self.draws_at_reset:
            state = dataclasses.replace(self._state(), generator=generator)
            self.ale.restoreState(ALEState(state.for_ale(self.game_spec)))

    def _state(self) -> AleState:
        return parse_state(self._serialized(), self.game_spec)

    def _episode_frame(self) -> int:
        return self.ale.getEpisodeFrameNumber()  # type: ignore[no-any-return]

    def _ram(self) -> np.ndarray:
        return self.ale.getRAM()  # type: ignore[no-any-return]

    def _serialized(self) -> bytes:
        return self.ale.cloneState(include_rng=self.draws_at_reset).serialize()  # type: ignore[no-any-return]

    def _seed(self, seed: int | None) -> int:
        for_emulator = self._seed_stages(seed)
        self.ale.setInt("random_seed", int(np.uint32(for_emulator).astype(np.int32)))
        probability = self.settings.sticky_actions
        self._sticky = StickyStream(probability, for_emulator) if probability else None
        return for_emulator

    def _load_rom(self) -> None:
        self.ale.loadROM(rom_path(self.game))
        self.ale.setMode(self.mode)
        if self.settings.difficulty is not None:
            self.ale.setDifficulty(self.settings.difficulty)
        self._follow_draws()
        self._used = False
        self._before_game = b""
        self._played = bytearray()
        self._applied, self._strength = NOOP, 1.0
        self._restored = None

    def _is_stale(self) -> bool:
        """Whether the emulator, which does not restore its screen, has not drawn one since."""
        if self._restored is not None and self._restored[0] != self.ale.getFrameNumber():
            self._restored = None
        return self._restored is not None

    def _screen(self) -> np.ndarray:
        if self._restored is not None and self._is_stale():
            return self._restored[1]
        screen = np.empty(self._screen_shape, np.uint8)
        self.ale.getScreen(screen)
        return screen

    def _check_palette(self) -> None:
        shown = palette_of(self.game, grayscale=False)[self._screen()]
        if not np.array_equal(shown, self.ale.getScreenRGB()):
            raise UnsupportedError(
                f"This ale-py draws {self.game} in colours that envloom does not know. "
                "Install a tested one: pip install 'ale-py==0.12.*'."
            )
