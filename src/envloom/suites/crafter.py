"""`crafter/reward` and `crafter/noreward`."""

import collections
import copy
import functools
import importlib.util
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from gymnasium import spaces
from pydantic import AfterValidator

from envloom.core.benchmark import Benchmark
from envloom.core.simulator import ResetOptions, Simulator, Transition
from envloom.core.suite import Recipe, Settings
from envloom.suites._time_limit import TimeLimitedSuite
from envloom.support.extras import install_command
from envloom.support.values import Count, Size

_OF_GAME = ("_seed", "_episode", "_step", "_last_health", "_unlocked")
_OF_WORLD = ("random", "daylight", "_mat_map", "_obj_map")
_LINKS = ("world", "random", "player")
_CREATURES = ("Player", "Cow", "Zombie", "Skeleton", "Arrow", "Plant", "Fence")
_OUTSIDE_GRAY = 127


def _square(size: tuple[int, int]) -> tuple[int, int]:
    if size[0] != size[1] or size[0] < 18:
        raise ValueError("Crafter draws squares of at least 18 pixels")
    return size


class CrafterSettings(Settings):
    size: Annotated[Size, AfterValidator(_square)] = (64, 64)
    """The frame is drawn at this size, not resized. At night that changes the random draws."""
    time_limit: Count = 10_000


class CrafterSimulator(Simulator):
    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 5}
    exposed: ClassVar[tuple[str, ...]] = ("game",)
    noop_action = 0

    def __init__(self, task: str, settings: CrafterSettings, render_mode: str | None) -> None:
        import crafter

        self.render_mode, self.rng = render_mode, np.random.default_rng()
        seed = int(self.rng.integers(2**31 - 1))
        self.game = game = crafter.Env(
            size=settings.size, reward=task == "reward", length=settings.time_limit, seed=seed
        )
        self.observation_space = spaces.Box(0, 255, (*settings.size, 3), np.uint8)
        self.action_space = spaces.Discrete(len(game.action_names))
        self._kinds = {name: getattr(crafter.objects, name) for name in _CREATURES}
        # Crafter picks the creature to remove from a set, whose order follows their addresses.
        balance, world = game._balance_chunk, game._world
        game._balance_chunk = lambda chunk, creatures: balance(
            chunk, sorted(creatures, key=lambda one: world._obj_map[tuple(one.pos)])
        )
        game._local_view = _TiledView(game._local_view, crafter.engine._draw_alpha)
        game._item_view = _LastInventory(game._item_view)
        self._frame: Any = None
        self._info: dict[str, Any] = {}

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        if seed is not None:
            self.rng, self.game._seed, self.game._episode = np.random.default_rng(seed), seed, 0
        self._frame, self._info = self.game.reset(), {}

    def reseed(self, seed: int) -> None:
        self.rng, self.game._seed = np.random.default_rng(seed), seed
        self.game._world.random.seed(self.rng.integers(2**32))

    def step(self, action: Any) -> Transition:
        self._frame, reward, is_over, self._info = self.game.step(int(action))
        is_dead = not self._info["discount"]
        return float(reward), is_dead, bool(is_over) and not is_dead

    def observe(self) -> Any:
        return self._frame

    def info(self) -> dict[str, Any]:
        return self._info

    def outcome(self) -> dict[str, Any]:
        return {"achievements": dict(self.game._player.achievements)}

    def render(self) -> Any:
        # Drawing again would take the night's noise from the world's generator.
        return self._frame.copy() if self.render_mode else None

    def save(self) -> Any:
        game, world = self.game, self.game._world
        creatures = [
            one and (type(one).__name__, {k: v for k, v in vars(one).items() if k not in _LINKS})
            for one in world._objects
        ]
        state = {
            "game": [getattr(game, name) for name in _OF_GAME],
            "world": [getattr(world, name) for name in _OF_WORLD],
            "chunks": list(world._chunks),  # in the order in which they are balanced
            "creatures": creatures,
        }
        return copy.deepcopy({**state, "frame": self._frame, "rng": self.rng})

    def load(self, state: Any) -> None:
        game, world, state = self.game, self.game._world, copy.deepcopy(state)
        vars(game).update(zip(_OF_GAME, state["game"], strict=True))
        vars(world).update(zip(_OF_WORLD, state["world"], strict=True))
        world._chunks = collections.defaultdict(set, {chunk: set() for chunk in state["chunks"]})
        world._objects = [one and object.__new__(self._kinds[one[0]]) for one in state["creatures"]]
        game._player = world._objects[1]
        for creature, saved in zip(world._objects, state["creatures"], strict=True):
            if creature is not None:
                vars(creature).update(saved[1], world=world, random=world.random)
                creature.player = game._player
                world._chunks[world.chunk_key(creature.pos)].add(creature)
        self._frame, self.rng, self._info = state["frame"], state["rng"], {}


class _TiledView:
    """Crafter's view of the world, with the ground looked up at once and not cell by cell."""

    def __init__(self, view: Any, blend: Any) -> None:
        self._view, self._blend = view, blend
        self._tiles = functools.cache(self._draw_tiles)

    def __call__(self, player: Any, unit: np.ndarray) -> np.ndarray:
        view, world = self._view, self._view._world
        (columns, rows), (left, top) = view._grid.tolist(), (player.pos - view._offset).tolist()
        margin = max(columns, rows)
        ground = np.zeros(np.add(world.area, 2 * margin), np.uint8)
        ground[margin:-margin, margin:-margin] = world._mat_map
        window = ground[left + margin :][:columns, top + margin :][:, :rows]
        tiles = self._tiles(*unit.tolist())[window]
        canvas = tiles.swapaxes(1, 2).reshape(columns * unit[0], rows * unit[1], 3)
        for creature in world.objects:
            x, y = creature.pos.tolist()
            if 0 <= x - left < columns and 0 <= y - top < rows:
                texture = view._textures.get(creature.texture, unit)
                self._blend(canvas, unit * (x - left, y - top), texture)
        canvas = view._light(canvas, world.daylight)
        return view._sleep(canvas) if player.sleeping else canvas  # type: ignore[no-any-return]

    def _draw_tiles(self, *unit: int) -> np.ndarray:
        """By material. The first is none, and stands for what lies outside the world."""
        _, *names = self._view._world._mat_names.values()
        tiles = [self._view._textures.get(name, unit)[..., :3] for name in names]
        return np.stack([np.full_like(tiles[0], _OUTSIDE_GRAY), *tiles])


class _LastInventory:
    """Crafter's view of the inventory, drawn again only when that changes."""

    def __init__(self, view: Any) -> None:
        self._draw = functools.lru_cache(1)(lambda items, unit: view(dict(items), unit))

    def __call__(self, inventory: dict[str, int], unit: np.ndarray) -> np.ndarray:
        return self._draw(tuple(inventory.items()), tuple(unit))  # type: ignore[no-any-return]


def crafter_score(metrics: Mapping[str, np.ndarray]) -> float:
    """In percent: the geometric mean of the achievements' success rates, each offset by 1%."""
    counts = [values for name, values in metrics.items() if name.startswith("achievements.")]
    rates = 100 * (np.array(counts) > 0).mean(axis=1)
    return float(np.expm1(np.log1p(rates).mean()))


class Crafter(TimeLimitedSuite):
    name = "crafter"
    settings = CrafterSettings
    packages = ("crafter",)
    benchmark = Benchmark(metrics={"achievements": "last"}, scores={"crafter_score": crafter_score})
    has_noop = True

    def tasks(self) -> Sequence[str]:
        return ("reward", "noreward")

    def problem(self) -> str | None:
        if importlib.util.find_spec("crafter"):
            return None
        return f"crafter is not installed. Run: {install_command('crafter')}"

    def simulator(self, recipe: Recipe) -> Simulator:
        return CrafterSimulator(recipe.task, recipe.settings, recipe.render_mode)


SUITE = Crafter()
