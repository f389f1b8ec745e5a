"""The package's own environment, which is the plain path."""

import contextlib
import copy
import dataclasses
import io
import itertools
import string
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

import gymnasium
import numpy as np
from gymnasium import spaces
from pydantic import AfterValidator, Field

from envloom.core.simulator import ResetOptions, Simulator, SimulatorEnv, Transition
from envloom.core.spaces import ShortText
from envloom.core.suite import Settings
from envloom.errors import ConfigError, brief
from envloom.snapshots import EnvState
from envloom.support.values import Count, Natural, checked

_EMPTY, _WALL, _AGENT = (1, 0, 0), (2, 5, 0), (10, 0)
_FORWARD = ((1, 0), (0, 1), (-1, 0), (0, -1))
LONGEST_MISSION = 512
MOST_PLACINGS = 5_000
NEXT_LEVEL_SEED = "next_level_seed"


def _odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError("it should be odd")
    return size


class MiniGridSettings(Settings):
    pixels: bool = False
    view: Literal["partial", "full"] = "partial"
    tile_size: Annotated[Count, Field(le=128)] = 8
    image_only: bool = False
    """Leave the direction and the mission out."""
    time_limit: Count | None = None
    """Replaces the task's `max_steps`, on which its reward depends too."""
    agent_view_size: Annotated[Count, Field(ge=3, le=255), AfterValidator(_odd)] = 7
    keywords: dict[str, Any] = dataclasses.field(default_factory=dict)
    """For the constructor of the package's environment."""


def game_of(env_id: str, settings: MiniGridSettings) -> Any:
    keywords = {"max_steps": settings.time_limit} if settings.time_limit else {}
    keywords |= {"agent_view_size": settings.agent_view_size, **settings.keywords}
    try:
        return gymnasium.make(gymnasium.spec(env_id), **keywords).unwrapped  # type: ignore[arg-type]
    except (AssertionError, TypeError, ValueError) as error:
        raise ConfigError(f"{env_id} cannot be made with {brief(keywords)}: {error!r}") from error


def level_seed(value: Any) -> int | None:
    return checked(NEXT_LEVEL_SEED, Natural | None, value)  # type: ignore[no-any-return]


class MiniGridSimulator(Simulator):
    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 10}
    exposed: ClassVar[tuple[str, ...]] = ("game",)

    def __init__(self, env_id: str, settings: MiniGridSettings, render_mode: str | None) -> None:
        self.settings, self.render_mode = settings, render_mode
        game = game_of(env_id, settings)
        self.game, self.action_space = game, game.action_space
        game.gen_obs = self._look
        self._state = EnvState(game)
        shape = (game.agent_view_size,) * 2
        if settings.view == "full":
            shape = (game.height, game.width) if settings.pixels else (game.width, game.height)
        scale = settings.tile_size if settings.pixels else 1
        image = spaces.Box(0, 255, (shape[0] * scale, shape[1] * scale, 3), np.uint8)
        # One space for all tasks, so that they can share a batch.
        mission = ShortText(LONGEST_MISSION, min_length=0, charset=string.printable)
        whole = spaces.Dict(image=image, direction=spaces.Discrete(4), mission=mission)
        self.observation_space = image if settings.image_only else whole
        self._seen: dict[str, Any] = {}
        self._succeeded = False
        self.next_level_seed: int | None = None

    def as_env(self) -> gymnasium.Env[Any, Any]:
        return _GameEnv(self)

    @property
    def rng(self) -> np.random.Generator:
        return self.game.np_random  # type: ignore[no-any-return]

    @rng.setter
    def rng(self, generator: np.random.Generator) -> None:
        self.game.np_random = generator

    def reseed(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        seed, self.next_level_seed = self.next_level_seed if seed is None else seed, None
        # BabyAI prints each level that it rejects.
        with contextlib.redirect_stdout(io.StringIO()), _bounded_placing(self.game):
            self._seen, _ = self.game.reset(seed=seed, options=options)
        self._succeeded = False

    def step(self, action: Any) -> Transition:
        self._seen, reward, terminated, truncated, _ = self.game.step(int(action))
        self._succeeded = bool(terminated and reward > 0)
        return float(reward), terminated, truncated

    def info(self) -> dict[str, Any]:
        return {"is_success": self._succeeded}

    def outcome(self) -> dict[str, Any]:
        return self.info()

    def observe(self) -> Any:
        game, settings, image = self.game, self.settings, self._seen["image"]
        if settings.pixels:
            image = game.get_frame(game.highlight, settings.tile_size, settings.view == "partial")
        elif settings.view == "full":
            image = game.grid.encode()
            image[tuple(game.agent_pos)] = (*_AGENT, game.agent_dir)
        return image if settings.image_only else {**self._seen, "image": image}

    def render(self) -> Any:
        game = self.game
        return (
            game.get_frame(game.highlight, game.tile_size, game.agent_pov)
            if self.render_mode
            else None
        )

    def save(self) -> Any:
        return {
            "game": self._state.save(),
            "seen": copy.deepcopy(self._seen),
            "succeeded": self._succeeded,
            NEXT_LEVEL_SEED: self.next_level_seed,
        }

    def load(self, state: Any) -> None:
        self._state.load(state["game"])
        self._seen, self._succeeded = copy.deepcopy(state["seen"]), state["succeeded"]
        self.next_level_seed = state.get(NEXT_LEVEL_SEED)

    def look_again(self, has_succeeded: bool) -> None:
        """The game has been put into another state."""
        self._seen, self._succeeded = self._look(), has_succeeded

    def _look(self) -> dict[str, Any]:
        game = self.game
        return {"image": _partial_view(game), "direction": game.agent_dir, "mission": game.mission}


class _GameEnv(SimulatorEnv):
    """Has the attributes of the package's environment, which the package's wrappers use."""

    simulator: MiniGridSimulator

    @property
    def next_level_seed(self) -> int | None:
        return self.simulator.next_level_seed

    @next_level_seed.setter
    def next_level_seed(self, seed: int | None) -> None:
        self.simulator.next_level_seed = level_seed(seed)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.game, name) if self._is_the_games(name) else super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_the_games(name):
            setattr(self.game, name, value)
        else:
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *filter(self._is_the_games, dir(self.game))]

    def _is_the_games(self, name: str) -> bool:
        is_own = (
            name.startswith("_")
            or name.endswith("_space")
            or name in vars(self)
            or hasattr(type(self), name)
        )
        return not is_own and "simulator" in vars(self) and hasattr(self.simulator.game, name)


@contextlib.contextmanager
def _bounded_placing(game: Any) -> Iterator[None]:
    """BabyAI tries for ever to place the agent in a full room. This makes it reject the level."""
    place, tries = game.place_obj, itertools.count(1)

    def bounded(obj: Any, *arguments: Any, **keywords: Any) -> Any:
        if obj is None and next(tries) % MOST_PLACINGS == 0:
            raise RecursionError("The agent fits nowhere in its room.")
        return place(obj, *arguments, **keywords)

    game.place_obj = bounded
    try:
        yield
    finally:
        del game.place_obj


def _partial_view(game: Any) -> np.ndarray:
    """MiniGrid's own codes, without the rotated copies of the grid that take most of its step.

    Sight spreads sideways through open cells, and from those to the three cells ahead of each.
    """
    size, cells, width, height = game.agent_view_size, game.grid.grid, game.width, game.height
    half, (ahead_x, ahead_y) = size // 2, _FORWARD[game.agent_dir]
    agent_x, agent_y = map(int, game.agent_pos)
    codes = bytearray(size * size * 3)
    lit = set(range(size)) if game.see_through_walls else {half}
    for distance in range(size):
        waiting, is_x_ray, lit_ahead = list(lit), game.see_through_walls, set()
        for column in waiting:
            x = agent_x + ahead_x * distance - ahead_y * (column - half)
            y = agent_y + ahead_y * distance + ahead_x * (column - half)
            code, is_open = _WALL, False
            if 0 <= x < width and 0 <= y < height:
                cell = cells[y * width + x]
                code, is_open = (cell.encode(), cell.see_behind()) if cell else (_EMPTY, True)
            if distance == 0 and column == half:
                code = game.carrying.encode() if game.carrying else _EMPTY
            at = ((column + 1) * size - 1 - distance) * 3
            codes[at : at + 3] = code
            if is_open or is_x_ray:
                for beside in range(max(column - 1, 0), min(column + 2, size)):
                    lit_ahead.add(beside)
                    if beside not in lit:
                        lit.add(beside)
                        waiting.append(beside)
        lit = lit_ahead
    return np.frombuffer(codes, np.uint8).reshape(size, size, 3)
