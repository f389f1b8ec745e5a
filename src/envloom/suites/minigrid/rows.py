"""A compiled row of MiniGrid, as the package's own environment shows and saves it."""

import copy
import dataclasses
from typing import Any

import numpy as np

from envloom.core.batched_path import NeedsPlainPathError
from envloom.core.dynamics import parts_of, value_of
from envloom.core.plain_data import is_storable
from envloom.core.simulator import ResetOptions, Simulator
from envloom.core.stand_in import StandIn
from envloom.suites.minigrid import mirror
from envloom.suites.minigrid.draws import generator_at, state_of
from envloom.suites.minigrid.generator import Generator
from envloom.suites.minigrid.simulator import NEXT_LEVEL_SEED, MiniGridSimulator, level_seed
from envloom.suites.minigrid.world import World

_VARYING = {"agent_dir", "agent_pos", "carrying", "goal_position", "locked_room", "rooms"}
"""Of the attributes that a constructor sets."""


@dataclasses.dataclass
class _OnShow:
    """The level that the plain simulator has. All rows share this."""

    source: Any = None
    """The saved state that it came from, or the bytes of the generator's."""
    grid: Any = None
    objects: mirror.Objects = dataclasses.field(default_factory=dict)


class MiniGridRow(StandIn):
    probe_steps = 8
    dynamics: World
    plain: MiniGridSimulator

    def __init__(self, plain: MiniGridSimulator, generator: type[Generator]) -> None:
        game = plain.game
        names = {name for name, value in vars(game).items() if is_storable(value)} - _VARYING
        names -= set() if generator.has_fixed_mission else {"mission"}
        names -= set() if getattr(game, "fixed_max_steps", True) else {"max_steps"}
        self._constant_names = sorted(name for name in names if "np_random" not in name)
        plain.reset(0, None)  # the package refuses bad keywords here
        super().__init__(world := World(plain, generator), plain)
        self._constants = self._constants_now()
        self._on_show, self._loaded, self._next_seed = _OnShow(), None, 0
        # Views of the block, so that one compiled class serves every kind of observation.
        del world.observation
        world.block, parts = self.block, parts_of(self.observation_space, self.block)
        keys = getattr(self.observation_space, "spaces", ["image"])
        named = dict(zip(keys, parts, strict=True))
        world.image = named["image"].reshape(-1)
        world.shown_direction = named.get("direction", world.shown_direction)
        world.mission = named.get("mission", world.mission)
        mirror.set_mission(world, game.mission)

    def prepare(self, seed: int | None, options: ResetOptions) -> None:
        super().prepare(seed, options)
        if seed is not None:
            self.dynamics.has_next_level = False

    def observe(self) -> Any:
        self.dynamics.show()
        space = self.observation_space
        return value_of(space, parts_of(space, self.dynamics.block))

    def reseed(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def parameters(self) -> dict[str, Any]:
        return {NEXT_LEVEL_SEED: self._next_seed if self.dynamics.has_next_level else None}

    def set_parameter(self, name: str, value: Any) -> bool:
        if name != NEXT_LEVEL_SEED:
            return False
        if (seed := level_seed(value)) is not None:
            self._next_seed = seed
            self.dynamics.next_level[:] = state_of(np.random.default_rng(seed))
        self.dynamics.has_next_level = seed is not None
        return True

    def shown(self) -> Simulator:
        world, plain, on_show = self.dynamics, self.plain, self._on_show
        if world.has_level:
            source = self._loaded if world.is_loaded else world.level_start.tobytes()
            is_same = source is on_show.source if world.is_loaded else source == on_show.source
            if not is_same or on_show.grid is not plain.game.grid:
                self._put_on_show(source)
            mirror.show(world, plain.game, on_show.objects)
            plain.look_again(world.is_success)
        plain.rng, plain.last_seed = self.rng, self.last_seed
        plain.next_level_seed = self.parameters()[NEXT_LEVEL_SEED]
        return plain

    def load(self, state: Any) -> None:
        world, game = self.dynamics, self.plain.game
        try:
            self._put_on_show(state)
            is_usual = type(getattr(game.np_random, "bit_generator", None)) is np.random.PCG64
            if not is_usual or self._constants_now() != self._constants:
                raise NeedsPlainPathError("the edits to the environment that a snapshot holds")
            mirror.take(world, game, self._on_show.objects)
        except BaseException:
            vars(game).update(copy.deepcopy(self._constants))
            self._on_show.source = None
            raise
        self.rng, self._loaded = copy.deepcopy(game.np_random), state
        world.has_level, world.is_loaded, world.is_success = True, True, state["succeeded"]
        self.set_parameter(NEXT_LEVEL_SEED, self.plain.next_level_seed)

    def _put_on_show(self, source: Any) -> None:
        plain, on_show = self.plain, self._on_show
        on_show.source = plain.next_level_seed = None
        if isinstance(source, bytes):
            plain.rng = generator_at(source)
            plain.reset(None, None)
        else:
            plain.reseed(0)  # or the load would go into the generator that a row has lent it
            plain.load(source)
        on_show.objects = mirror.objects_of(plain.game, self.dynamics)
        on_show.source, on_show.grid = source, plain.game.grid

    def _constants_now(self) -> dict[str, Any]:
        return {name: copy.copy(getattr(self.plain.game, name)) for name in self._constant_names}
