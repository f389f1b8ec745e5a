"""`minigrid/*`: the tasks of MiniGrid and BabyAI."""

import contextlib
import copy
import functools
import importlib
import importlib.util
import io
import itertools
import re
import string
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal

import gymnasium
import numpy as np
from gymnasium import spaces
from pydantic import Field

from envloom.core.simulator import ResetOptions, Simulator, Transition
from envloom.core.suite import Recipe, Settings
from envloom.errors import UnsupportedError
from envloom.snapshots import EnvState
from envloom.suites._time_limit import TimeLimitedSuite
from envloom.support.extras import install_command
from envloom.support.values import Count, fold

_EMPTY, _WALL, _AGENT = (1, 0, 0), (2, 5, 0), (10, 0)
_FORWARD = ((1, 0), (0, 1), (-1, 0), (0, -1))
_LONGEST_MISSION = 512
_MOST_PLACINGS = 5_000


class MiniGridSettings(Settings):
    pixels: bool = False
    view: Literal["partial", "full"] = "partial"
    tile_size: Annotated[Count, Field(le=128)] = 8
    image_only: bool = False
    """Leave the direction and the mission out."""
    time_limit: Count | None = None
    """Replaces the task's `max_steps`, on which its reward depends too."""


class MiniGridSimulator(Simulator):
    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 10}
    exposed: ClassVar[tuple[str, ...]] = ("game",)

    def __init__(self, env_id: str, settings: MiniGridSettings, render_mode: str | None) -> None:
        self._settings, self.render_mode = settings, render_mode
        limit: Any = {"max_steps": settings.time_limit} if settings.time_limit else {}
        game: Any = gymnasium.make(gymnasium.spec(env_id), **limit).unwrapped
        self.game, self.action_space = game, game.action_space
        game.gen_obs = self._look
        self._state = EnvState(game)
        shape = (game.agent_view_size,) * 2
        if settings.view == "full":
            shape = (game.height, game.width) if settings.pixels else (game.width, game.height)
        scale = settings.tile_size if settings.pixels else 1
        image = spaces.Box(0, 255, (shape[0] * scale, shape[1] * scale, 3), np.uint8)
        # One space for all tasks, so that they can share a batch.
        mission = spaces.Text(_LONGEST_MISSION, min_length=0, charset=string.printable)
        whole = spaces.Dict(image=image, direction=spaces.Discrete(4), mission=mission)
        self.observation_space = image if settings.image_only else whole
        self._seen: dict[str, Any] = {}
        self._succeeded = False

    @property
    def rng(self) -> np.random.Generator:
        return self.game.np_random  # type: ignore[no-any-return]

    @rng.setter
    def rng(self, generator: np.random.Generator) -> None:
        self.game.np_random = generator

    def reseed(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def reset(self, seed: int | None, options: ResetOptions) -> None:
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
        game, settings, image = self.game, self._settings, self._seen["image"]
        if settings.pixels:
            image = game.get_frame(game.highlight, settings.tile_size, settings.view == "partial")
        elif settings.view == "full":
            image = game.grid.encode()
            image[tuple(game.agent_pos)] = (*_AGENT, game.agent_dir)
        return image if settings.image_only else {**self._seen, "image": image}

    def render(self) -> Any:
        return self.game.get_frame() if self.render_mode else None

    def save(self) -> Any:
        game = self._state.save()
        return {"game": game, "seen": copy.deepcopy(self._seen), "succeeded": self._succeeded}

    def load(self, state: Any) -> None:
        self._state.load(state["game"])
        self._seen, self._succeeded = copy.deepcopy(state["seen"]), state["succeeded"]

    def _look(self) -> dict[str, Any]:
        game = self.game
        return {"image": _partial_view(game), "direction": game.agent_dir, "mission": game.mission}


@contextlib.contextmanager
def _bounded_placing(game: Any) -> Iterator[None]:
    """BabyAI tries for ever to place the agent in a full room. This makes it reject the level."""
    place, tries = game.place_obj, itertools.count(1)

    def bounded(obj: Any, *arguments: Any, **keywords: Any) -> Any:
        if obj is None and next(tries) % _MOST_PLACINGS == 0:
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


class MiniGrid(TimeLimitedSuite):
    name = "minigrid"
    settings = MiniGridSettings
    packages = ("minigrid",)
    screen_key = "image"

    def problem(self) -> str | None:
        if importlib.util.find_spec("minigrid"):
            return None
        return f"minigrid is not installed. Run: {install_command('minigrid')}"

    def tasks(self) -> Sequence[str]:
        return list(self._ids)

    def canonical_task(self, task: str) -> str:
        """Also takes the Gymnasium id, and a name without `BabyAI-` or the version, if unique."""
        spellings = (
            {fold(name): name for name in self._ids}
            | {fold(env_id): name for name, env_id in self._ids.items()}
            | {fold(env_id.removeprefix("MiniGrid-")): name for name, env_id in self._ids.items()}
        )
        for dropped in (r"-v\d+$", r"^BabyAI-|-v\d+$"):
            names = [name for name in self._ids if fold(re.sub(dropped, "", name)) == fold(task)]
            if len(names) == 1:
                spellings.setdefault(fold(task), names[0])
        return spellings.get(fold(task)) or super().canonical_task(task)

    def time_limit(self, recipe: Recipe) -> int | None:
        return recipe.settings.time_limit or _own_limit(self._ids[recipe.task])

    def simulator(self, recipe: Recipe) -> Simulator:
        return MiniGridSimulator(self._ids[recipe.task], recipe.settings, recipe.render_mode)

    @property
    def _ids(self) -> dict[str, str]:
        if problem := self.problem():
            raise UnsupportedError(problem)
        return _ids_by_task()


@functools.cache
def _own_limit(env_id: str) -> int | None:
    """None for BabyAI's tasks that set it anew for each mission."""
    game: Any = gymnasium.make(gymnasium.spec(env_id)).unwrapped
    return game.max_steps if getattr(game, "fixed_max_steps", True) else None


@functools.cache
def _ids_by_task() -> dict[str, str]:
    with contextlib.redirect_stdout(io.StringIO()):  # pygame's greeting
        importlib.import_module("minigrid")
    # The package is published without the pattern images from which its WFC tasks are made.
    ids = (key for key in gymnasium.registry if re.match("MiniGrid-(?!WFC)|BabyAI-", key))
    return {env_id.removeprefix("MiniGrid-").removesuffix("-v0"): env_id for env_id in ids}


SUITE = MiniGrid()
