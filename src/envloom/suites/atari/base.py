"""What an Atari simulator is, whichever emulator runs the game."""

import abc
import dataclasses
import math
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from envloom.core.seeding import generator_from_state
from envloom.core.simulator_kinds import PaletteSimulator
from envloom.errors import ConfigError, SnapshotError, UnsupportedError
from envloom.kernels.atari.catalogue import game_spec
from envloom.kernels.atari.game import FULL_TURN, RAM_SIZE, SCREEN_WIDTH, paddle_turn
from envloom.kernels.atari.rules import ACTIONS
from envloom.suites.atari import polar
from envloom.suites.atari.ale_state import AleState, parse_state
from envloom.suites.atari.mersenne import Generator
from envloom.suites.atari.palette import palette_of
from envloom.suites.atari.settings import AtariSettings, check_settings
from envloom.suites.atari.sticky import loaded_generator

NOOP, FIRE = ACTIONS.index("NOOP"), ACTIONS.index("FIRE")
_KEYS = {"NOOP": "e", "UP": "w", "DOWN": "s", "LEFT": "a", "RIGHT": "d", "FIRE": " "}
_LONGEST_RESET = 1_000
"""In frames that count towards `max_frames`."""

_REPLAYED_FRAMES = {
    # These leave parts of a frame undrawn, so older frames show, which ALE's state does not hold.
    **dict.fromkeys(("amidar", "koolaid", "qbert", "tetris", "trondead"), 4),
    # So do the board games, whenever the console is thinking.
    **dict.fromkeys(
        ("backgammon", "othello", "tic_tac_toe_3d", "video_checkers", "video_chess"), math.inf
    ),
    # ale-py 0.12 saves its stroke counts as booleans.
    "miniature_golf": math.inf,
}


@dataclasses.dataclass(frozen=True)
class SavedGame:
    """What `save` gave, once it has been checked."""

    state: AleState
    before_game: AleState | None
    """The state before the last reset, if there has been one."""
    played: bytes
    """The action applied in each frame since."""
    screen: np.ndarray
    applied: int
    turn: int
    """Of a paddle, by that action."""
    sticky: Generator | None
    core: Any
    """What ALE's state leaves out, if the core saved this."""


class AtariBase(PaletteSimulator):
    metadata: ClassVar[dict[str, Any]] = {
        "render_modes": ["rgb_array", "human"],
        "render_fps": 30,
        "frames_per_second": 60,
        "flickers": True,
    }

    exposed = ("ale", "get_action_meanings", "get_keys_to_action", "_frameskip")
    _frameskip = 1
    """Gymnasium's `AtariPreprocessing` reads it, to refuse frames that are skipped already."""

    def __init__(self, game: str, settings: AtariSettings, render_mode: str | None) -> None:
        check_settings(game, settings)
        self.game = game
        self.settings = settings
        self.render_mode = render_mode
        self.game_spec = spec = game_spec(game)
        self.mode = spec.modes[0] if settings.game_mode is None else settings.game_mode
        self.draws_at_reset = (spec.acts_in_reset and settings.sticky_actions > 0) or (
            "random_byte" in spec.choose and self.mode != spec.modes[0]
        )
        """Whether a game's start depends on the generator of sticky actions, or moves it on."""

        self._action_set = spec.action_codes(settings.full_action_space or settings.continuous)
        # Two games have no NOOP among their actions; stages reach it past the end of the set.
        self.codes = [*self._action_set, NOOP]
        """ALE's number for each action."""
        self.noop_action = self.codes.index(NOOP)
        self.fire_action = self.codes.index(FIRE) if FIRE in self.codes else None
        self.action_space = spaces.Discrete(len(self._action_set))
        if settings.continuous:
            self.codes = [code if code in self._action_set else NOOP for code in polar.POSITIONS]
            self.noop_action, self.after_fire_action = polar.POLAR_NOOP, polar.POLAR_UP
            self.fire_action = polar.POLAR_FIRE if FIRE in self.codes else None
            self.action_space = polar.polar_space()
        self._screen_shape = (spec.console.height, SCREEN_WIDTH)
        frame_shape = (*self._screen_shape, 1 if settings.grayscale else 3)
        self.observation_space = self._byte_space(frame_shape if settings.pixels else (RAM_SIZE,))

    def get_action_meanings(self) -> list[str]:
        return [ACTIONS[code] for code in self._action_set]

    def get_keys_to_action(self) -> dict[tuple[str, ...], int]:
        """For `gymnasium.utils.play`, with ale-py's keys."""
        if self.settings.continuous:
            raise UnsupportedError("Keys play discrete actions. Leave out continuous=True.")
        return {
            tuple(key for word, key in _KEYS.items() if word in meaning): action
            for action, meaning in enumerate(self.get_action_meanings())
        }

    def info(self) -> dict[str, Any]:
        if self.settings.ram_in_info:
            return {"lives": self.lives(), "ram": self._ram()}
        return {"lives": self.lives()}

    def palette(self) -> np.ndarray | None:
        return palette_of(self.game, self.settings.grayscale) if self.settings.pixels else None

    def load(self, state: dict[str, Any]) -> None:
        try:
            saved = self._checked(state)
            rng = generator_from_state(state["rng"])
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise SnapshotError(f"The saved state of {self.game} is damaged: {error}.") from error
        self._load(saved)
        self.rng = rng

    @abc.abstractmethod
    def _load(self, saved: SavedGame) -> None: ...

    @abc.abstractmethod
    def _episode_frame(self) -> int: ...

    @abc.abstractmethod
    def _ram(self) -> np.ndarray: ...

    def _byte_space(self, shape: tuple[int, ...]) -> spaces.Box:
        return spaces.Box(0, 255, shape, np.uint8)

    def _checked(self, state: dict[str, Any]) -> SavedGame:
        screen, played = np.asarray(state["screen"]), bytes(memoryview(state["played"]))
        if screen.shape != self._screen_shape or screen.dtype != np.uint8:
            raise ValueError(f"its screen is {screen.shape}, not {self._screen_shape}")
        legal = bytes(self.game_spec.action_codes(full=True))
        if (played + bytes([state["applied"]])).translate(None, legal):
            raise ValueError("it holds an action that the game does not have")
        emulator = parse_state(state["emulator"], self.game_spec)
        before = parse_state(state["before_game"], self.game_spec) if state["before_game"] else None
        sticky = loaded_generator(state["sticky"]) if self.settings.sticky_actions else None
        applied, core = int(state["applied"]), state.get("core")
        turn = int(state.get("turn", FULL_TURN))
        if not 0 <= turn <= paddle_turn(math.inf):
            raise ValueError("no paddle turns so far")
        return SavedGame(
            emulator, before, played, screen, applied, turn, sticky or emulator.generator, core
        )

    def _needs_replay(self, saved: SavedGame, is_mid_frame: bool) -> bool:
        """Whether only a replay from the game's reset gives back what ALE's state leaves out."""
        frames = _REPLAYED_FRAMES.get(self.game, 0)
        if self.game == "chopper_command" and self.mode:
            frames = math.inf  # it begins as not started, and that is not saved
        return saved.before_game is not None and (is_mid_frame or len(saved.played) < frames)

    def _seed_stages(self, seed: int | None) -> int:
        """Gives the seed of sticky actions."""
        for_stages, for_emulator = np.random.SeedSequence(seed).generate_state(2)
        self.rng = np.random.default_rng(int(for_stages))
        return int(for_emulator)

    def _may_end_in_reset(self) -> bool:
        return (self.settings.max_frames or math.inf) <= _LONGEST_RESET

    def _check_frame_limit(self) -> None:
        """Call it after a trial reset with a fixed seed."""
        used, limit = self._episode_frame(), self.settings.max_frames
        if limit is not None and limit <= used:
            raise ConfigError(
                f"max_frames={limit} leaves no frame to play: starting {self.game} takes {used}."
            )
