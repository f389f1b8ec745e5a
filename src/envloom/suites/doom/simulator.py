"""ViZDoom, a tic a step."""

import hashlib
import itertools
from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding

from envloom.core.seeding import generator_from_state
from envloom.core.simulator import ResetOptions, Simulator, SimulatorEnv, Transition
from envloom.core.spaces import Space
from envloom.core.stage import Stage
from envloom.core.suite import Recipe
from envloom.errors import ConfigError, RefusedSnapshotError, SnapshotError
from envloom.stages import MaxRepeat, Repeat, RollingMaxRepeat
from envloom.suites.doom.controls import Controls
from envloom.suites.doom.launch import launch
from envloom.suites.doom.scenario import configured_game
from envloom.suites.doom.screens import screen_reader
from envloom.suites.gym.box2d import MOST_REPLAYED_STEPS

_TICS_A_SECOND = 35
_GOING_ON = (0.0, False, False)


def strides(stages: Sequence[Stage]) -> tuple[int, ...]:
    """The runs of tics in an agent's step of which only the last is ever looked at.

    Drawing is most of a tic's cost, and ViZDoom must be told beforehand whether to draw.
    """
    first = stages[0] if stages else None
    if type(first) is Repeat and first.up_to is None:
        frames, drawn = first.frames, 1
    elif type(first) is MaxRepeat:
        frames, drawn = first.frames, min(first.frames, 2)
    elif type(first) is RollingMaxRepeat:
        frames, drawn = first.frames, min(first.frames, first.depth)
    else:
        return (1,)
    return (frames - drawn + 1, *[1] * (drawn - 1))


class DoomSimulator(Simulator):
    """Plays a whole stride at its first tic, and gives its reward and episode end at its last."""

    metadata: ClassVar[dict[str, Any]] = {
        "render_modes": ["rgb_array"],
        "render_fps": _TICS_A_SECOND,
    }
    exposed = ("game", "action_meanings")

    def __init__(self, recipe: Recipe) -> None:
        settings = recipe.settings
        self.render_mode = recipe.render_mode
        self.rng = seeding.np_random()[0]
        self.game = game = configured_game(recipe.task, settings)
        self._controls = controls = Controls(game, settings)
        self.action_space, self.noop_action = controls.space, controls.noop
        self.action_meanings = controls.meanings
        self._strides = strides(recipe.stages)
        self._buffers = settings.buffers_in(recipe.task)
        self._draws_timeouts = settings.draw_timeouts
        self._variables = {v.name.lower(): v for v in game.get_available_game_variables()}
        self._hears_messages = game.is_notifications_buffer_enabled()
        game.set_audio_buffer_size(sum(self._strides))
        game.set_notifications_buffer_size(sum(self._strides))
        # ViZDoom draws nothing once a game is over, so the timeout is counted here.
        timeout = game.get_episode_timeout()
        self._last_tic = game.get_episode_start_time() + timeout if timeout else 1 << 62
        game.set_episode_timeout(0)
        self.observation_space = self._observation_space()
        self._screen_of = screen_reader(game, recipe)
        self._group = launch(game, recipe.task)
        self._begin_log(0)

    def _observation_space(self) -> Space:
        game = self.game
        shape = game.get_screen_height(), game.get_screen_width()
        screen = spaces.Box(0, 255, (*shape, 3), np.uint8)
        if not self._buffers:
            return screen
        if "variables" in self._buffers and not self._variables:
            raise ConfigError("This scenario has no game variables. Name some as variables.")
        samples = game.get_audio_sampling_rate() // _TICS_A_SECOND * game.get_audio_buffer_size()
        known: dict[str, Space] = {
            "depth": spaces.Box(0, 255, (*shape, 1), np.uint8),
            "labels": spaces.Box(0, 255, (*shape, 1), np.uint8),
            "automap": screen,
            "audio": spaces.Box(-(1 << 15), (1 << 15) - 1, (samples, 2), np.int16),
            "variables": spaces.Box(-np.inf, np.inf, (len(self._variables),), np.float64),
        }
        return spaces.Dict([("screen", screen), *((name, known[name]) for name in self._buffers)])

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        if seed is not None:
            self.rng = seeding.np_random(seed)[0]
        self._begin(int(self.rng.integers(1 << 32)))

    def _begin(self, game_seed: int) -> None:
        # The automap is drawn before the screen, so its first image has traces of the last game.
        for _ in range(2 if "automap" in self._buffers else 1):
            self.game.set_seed(game_seed)
            self.game.new_episode()
        self._begin_log(game_seed)
        if self._state is None:
            raise ConfigError("The game is over before its first tic. Lower start_tic.")

    def _begin_log(self, game_seed: int) -> None:
        self._game_seed = game_seed
        self._log: list[tuple[list[float], int]] = []
        self._next_strides = itertools.cycle(self._strides)
        self._tics_ahead = 0
        self._result: Transition = _GOING_ON
        self._tic: int = self.game.get_episode_time()
        self._state = self.game.get_state()

    def step(self, action: Any) -> Transition:
        if not self._tics_ahead:
            self._tics_ahead = self._play(self._controls.presses(action), next(self._next_strides))
        self._tics_ahead -= 1
        return _GOING_ON if self._tics_ahead else self._result

    def step_alone(self, action: Any) -> Transition:
        """One tic, for a caller that is not the repeat."""
        self._play(self._controls.presses(action), 1)
        return self._result

    def _play(self, presses: list[float], tics: int) -> int:
        """Gives the number of tics that were played."""
        game = self.game
        _, terminated, truncated = self._result
        if terminated or truncated:
            self._result = 0.0, terminated, truncated
            return 1
        if len(self._log) <= MOST_REPLAYED_STEPS:
            self._log.append((presses, tics))
        tics = min(tics, self._last_tic - self._tic)
        reward = game.make_action(presses, tics)
        if game.is_episode_finished():
            # A game argument or the map may set a limit of its own.
            truncated = game.is_episode_timeout_reached() and not game.is_player_dead()
            self._result = reward, not truncated, truncated
            return int(min(max(game.get_episode_time() - self._tic, 1), tics))
        self._tic += tics
        truncated = self._tic >= self._last_tic
        self._result = reward, False, truncated
        if self._draws_timeouts or not truncated:
            self._state = game.get_state()
        return tics

    def observe(self) -> Any:
        state = self._state
        if not self._buffers:
            return self._screen_of(state)
        observation = {"screen": self._screen_of(state)}
        for name in self._buffers:
            if name == "variables":
                observation[name] = np.array([*self._read_variables().values()])
            else:
                buffer = getattr(state, f"{name}_buffer")
                observation[name] = buffer[..., None] if name in ("depth", "labels") else buffer
        return observation

    def info(self) -> dict[str, Any]:
        info: dict[str, Any] = self._read_variables()
        if self._hears_messages:
            info["notifications"] = self._state.notifications_buffer
        return info

    def _read_variables(self) -> dict[str, float]:
        read = self.game.get_game_variable
        return {name: read(variable) for name, variable in self._variables.items()}

    def render(self) -> Any:
        return self._screen_of(self._state).copy() if self.render_mode else None

    def save(self) -> Any:
        """Doom's own saved games lose state and take tics, so a restore replays the episode."""
        if len(self._log) > MOST_REPLAYED_STEPS:
            raise RefusedSnapshotError(
                f"Doom is restored by replaying its episode, and this one is past the limit of "
                f"{MOST_REPLAYED_STEPS:,} steps."
            )
        return {
            "game_seed": self._game_seed,
            "presses": np.array([presses for presses, _ in self._log]),
            "tics": np.array([tics for _, tics in self._log]),
            "generator": self.rng.bit_generator.state,
            "digest": self._digest(),
        }

    def load(self, state: Any) -> None:
        self._begin(state["game_seed"])
        for presses, tics in zip(state["presses"].tolist(), state["tics"].tolist(), strict=True):
            self._play(presses, tics)
        if self._digest() != state["digest"]:
            raise SnapshotError(
                "Replaying the episode ended in another state. It was played with another WAD or "
                "release of ViZDoom, or moved through env.unwrapped.game."
            )
        self.rng = generator_from_state(state["generator"])

    def _digest(self) -> str:
        facts = repr((self._tic, self.game.get_total_reward(), self._read_variables()))
        return hashlib.sha256(facts.encode() + self._screen_of(self._state).tobytes()).hexdigest()

    def close(self) -> None:
        try:
            self.game.close()
        finally:
            self._group.kill()

    def as_env(self) -> gymnasium.Env[Any, Any]:
        return _Unwrapped(self)


class _Unwrapped(SimulatorEnv):
    simulator: DoomSimulator

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward, terminated, truncated = self.simulator.step_alone(action)
        return self.observe(), reward, terminated, truncated, self.simulator.info()
