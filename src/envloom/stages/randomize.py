"""Domain randomisation: attributes that are drawn anew before each game."""

import copy
import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from envloom.core.dynamics import before_compiled, in_python
from envloom.core.infos import free_key
from envloom.core.quantities import Quantity, is_path, parse_path
from envloom.core.seeding import generator_from_state
from envloom.core.simulator import ResetOptions
from envloom.core.stage import Role, Stage
from envloom.errors import ConfigError, brief
from envloom.stages.distributions import Distribution, distributions_of

RANDOMIZED = "randomized"
"""The key of the info that holds the game's values."""
_STREAM = int.from_bytes(b"vary")
_UNIFORM, _WHOLE, _LOG_UNIFORM, _CHOICE, _AS_BEFORE = range(5)
_LAW, _START, _WIDTH, _FACTOR, _OFFSET = range(5)
"""The columns of `laws`, which has a row for each number that is drawn."""


class Target(NamedTuple):
    path: str
    span: slice
    """Its part of `drawn`."""
    shape: tuple[int, ...]
    kind: type
    """`float`, `int`, or `object` for a choice among other things, of which the place is drawn."""


class Randomize(Stage):
    """Sets attributes before each game, from a generator of its own. `randomize=` adds it."""

    role: ClassVar[Role | None] = Role.RANDOMIZE
    reads_observations: ClassVar[bool] = False
    exposed: ClassVar[tuple[str, ...]] = ("randomize",)
    borrowed: ClassVar[tuple[str, ...]] = ("laws", "choices", "cells")
    ranges: Any

    def __post_init__(self) -> None:
        self._distributions = distributions_of(self.ranges)
        self.ranges = self.randomize
        if not self.ranges:
            raise ConfigError("Randomize has no attribute to draw.")

    @property
    def is_numeric(self) -> bool:
        return all(one.is_numeric for one in self._distributions.values())

    @property
    def randomize(self) -> dict[str, Any]:
        """The ranges of the games to come."""
        return copy.deepcopy({path: one.as_data() for path, one in self._distributions.items()})

    @randomize.setter
    def randomize(self, ranges: Any) -> None:
        distributions = distributions_of(ranges)
        if distributions.keys() != self._distributions.keys():
            raise ConfigError(
                f"New ranges must name what the plan randomises, {list(self.ranges)}, and not "
                f"{list(distributions)}. To hold one still, give it a range such as [1, 1]."
            )
        self._tabulate(distributions)

    def setup(self) -> None:
        if hasattr(self, "targets"):  # a reset has replaced a space
            return
        if any(isinstance(stage, Randomize) for stage in self.stages_beneath()):
            raise ConfigError("a plan has one. List all attributes in it.")
        self.targets: list[Target] = []
        self._originals: list[float] = []
        for path, distribution in self._distributions.items():
            self._add_target(path, distribution, self.simulator.quantity(path).unlocked())
        self.drawn, self.slots = np.zeros(len(self._originals)), np.zeros(len(self._originals), int)
        self._tabulate(self._distributions)
        self.cells, self.rng = np.zeros(1), np.random.default_rng(0)
        self.has_started = self.is_seeded = self.is_direct = False
        self._quantities: list[Quantity] = []
        self._shown: dict[str, Any] | None = None
        self._options = self._distributions
        """As they were when this game's choices were made."""

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        if seed is None and self.board.resumable:
            self.inner.reset(seed, options)
            return
        self.note_seed(seed, options)
        self.is_seeded = seed is not None
        is_first = self.is_seeded or not self.has_started
        if is_first:
            self.start()
        self.draw()
        if self.is_direct:
            for at in range(len(self.drawn)):
                self.cells[self.slots[at]] = self.drawn[at]
        else:
            self.assign()
        self.inner.reset(seed, options)
        if is_first:
            self.require_effect()

    def draw(self) -> None:
        value = 0.0
        for at in range(len(self.drawn)):
            law, start, width = self.laws[at, _LAW], self.laws[at, _START], self.laws[at, _WIDTH]
            if law != _AS_BEFORE:
                part = width * self.rng.random()
                if law == _UNIFORM:
                    value = start + part
                elif law == _LOG_UNIFORM:
                    value = start * math.exp(part)
                elif law == _WHOLE:
                    value = start + math.floor(part)
                else:
                    value = self.choices[int(start) + int(part)]
            self.drawn[at] = self.laws[at, _FACTOR] * value + self.laws[at, _OFFSET]

    @before_compiled
    def note_seed(self, seed: int | None, options: ResetOptions) -> None:
        """Compiled code knows only whether there is one."""
        if seed is not None:
            self.simulator.last_seed = seed

    @in_python
    def start(self) -> None:
        self.reseed(self.simulator.last_seed if self.is_seeded else None)
        self._find_quantities()

    @in_python
    def assign(self) -> None:
        self._options = self._distributions
        self._shown = self._values()
        for quantity, value in zip(self._quantities, self._shown.values(), strict=True):
            quantity.set(copy.deepcopy(value) if type(value) is list else value)
        for derive in dict.fromkeys(one.derive for one in self._quantities if one.derive):
            derive()

    @in_python
    def require_effect(self) -> None:
        for quantity, (path, value) in zip(self._quantities, self._values().items(), strict=True):
            held = quantity.get()
            if _differ(held, value):
                raise ConfigError(
                    f"randomize set {path} to {brief(value)}, and the environment's reset replaced "
                    f"that with {brief(held)}. Randomise what the reset leaves alone."
                )

    def reseed(self, seed: int | None) -> None:
        self.rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[_STREAM]))
        self.has_started = True

    def read_back(self) -> None:
        """The simulator has been put into a game for which this stage did not draw."""
        self._find_quantities()
        self.reseed(0)
        self._shown = None
        for target, quantity in zip(self.targets, self._quantities, strict=True):
            held = quantity.get()
            if target.kind is not object:
                self.drawn[target.span] = np.ravel(held)
                continue
            same = [not _differ(held, one) for one in self._distributions[target.path].values]
            if True not in same:
                raise ValueError(
                    f"its {target.path} is {brief(held)}, which is none of the choices"
                )
            self.drawn[target.span] = same.index(True)
        self._options = self._distributions

    def require_undrawn(self, path: str) -> None:
        """For a path that a user is about to set."""
        for own in self.ranges if is_path(path) else ():
            if _overlap(own, path):
                raise ConfigError(
                    f"{own} is drawn anew for each game, so setting {path} would not last. "
                    "Set 'randomize' to new ranges instead."
                )

    def info(self) -> dict[str, Any]:
        for target, quantity in zip(self.targets, self._quantities, strict=False):
            if quantity.is_shared():
                raise ConfigError(
                    f"Several environments share the object that holds {target.path}, so each "
                    "would play with the others' draws. Give each its own copy."
                )
        info = self.inner.info()
        return {**info, free_key(info, RANDOMIZED): self._shown or self._values()}

    def save(self) -> dict[str, Any]:
        return {
            "ranges": self.randomize,
            "drawn from": {path: one.as_data() for path, one in self._options.items()},
            "originals": list(self._originals),
            "drawn": self.drawn.copy(),
            "generator": self.rng.bit_generator.state,
        }

    def load(self, state: dict[str, Any]) -> None:
        self._find_quantities()
        self._originals, self.drawn[:] = list(state["originals"]), state["drawn"]
        self.randomize, self._options = state["ranges"], distributions_of(state["drawn from"])
        self.rng, self.has_started = generator_from_state(state["generator"]), True
        self._shown = None

    def _add_target(self, path: str, distribution: Distribution, quantity: Quantity) -> None:
        if other := next((one.path for one in self.targets if _overlap(one.path, path)), None):
            raise ConfigError(f"{other} and {path} would set the same numbers. Keep one.")
        held, kind = np.zeros(()), object
        if distribution.is_numeric:
            held = np.asarray(quantity.get())
            if held.dtype.kind not in "iuf" or not held.size:
                raise ConfigError(
                    f"{path} is {brief(quantity.get())}, and a range needs a number or an array "
                    "of them. List its values, as in {'choice': [True, False]}."
                )
            is_whole = held.dtype.kind != "f" and not quantity.is_real
            if is_whole and quantity.writes_in_place and not distribution.is_whole:
                raise ConfigError(f"{path} holds whole numbers, so give it a range of those.")
            kind = int if is_whole and distribution.is_whole else float
        span = slice(len(self._originals), len(self._originals) + held.size)
        self.targets.append(Target(path, span, held.shape, kind))
        self._originals += held.astype(float).ravel().tolist()

    def _tabulate(self, distributions: dict[str, Distribution]) -> None:
        laws, choices = np.zeros((len(self._originals), _OFFSET + 1)), [0.0]
        for target in self.targets:
            one, rows = distributions[target.path], laws[target.span]
            if one.is_numeric == (target.kind is object) or (
                target.kind is int and not one.is_whole
            ):
                kind = {int: "whole numbers", float: "numbers"}.get(target.kind, "other choices")
                raise ConfigError(f"The plan draws {target.path} from {kind}. Keep to those.")
            low, high = one.values[0], one.values[-1]
            if one.law == "choice":
                law = _CHOICE, len(choices), len(one.values)
                choices += one.values if one.is_numeric else range(len(one.values))
            elif one.law == "log_uniform":
                law = _LOG_UNIFORM, low, math.log(high / low)  # type: ignore[assignment]
            else:
                law = (
                    (_WHOLE, low, high - low + 1)
                    if target.kind is int
                    else (_UNIFORM, low, high - low)
                )
            originals = self._originals[target.span]
            if one.change == "scale" and not any(originals):
                raise ConfigError(
                    f"{target.path} is 0, which no scale changes. Use add or a range."
                )
            rows[:, :_FACTOR] = law
            rows[1:, _LAW] = law[0] if one.each else _AS_BEFORE
            rows[:, _FACTOR] = originals if one.change == "scale" else 1
            rows[:, _OFFSET] = originals if one.change == "add" else 0
        self.laws, self.choices, self._distributions = laws, np.array(choices, float), distributions

    def _find_quantities(self) -> None:
        """Each compiled row has its own. Those in the row's memory are written without Python."""
        if self._quantities:
            return
        self._quantities = [self.simulator.quantity(path).unlocked() for path in self.ranges]
        places = [_places_in_row(quantity) for quantity in self._quantities]
        self.is_direct = self.is_numeric and all(one is not None for one in places)
        if self.is_direct:
            self.cells = self._quantities[0].root.row_cells()
            self.slots[:] = np.concatenate(places, axis=None)

    def _values(self) -> dict[str, Any]:
        values = {}
        for path, span, shape, kind in self.targets:
            if kind is object:
                values[path] = self._options[path].values[int(self.drawn[span.start])]
            else:
                drawn = self.drawn[span]
                values[path] = drawn.astype(kind).reshape(shape) if shape else kind(drawn[0])
        return values


def _places_in_row(quantity: Quantity) -> Any:
    find = getattr(type(quantity.root), "places_of", None)
    if find is None or len(quantity.names) > 1 or quantity.derive is not None:
        return None
    places = find(quantity.root, quantity.names[0])
    return None if places is None else places[quantity.index]


def _differ(held: Any, value: Any) -> bool:
    """In the precision of what holds it."""
    is_real = isinstance(held, np.ndarray | np.generic) and held.dtype.kind == "f"
    return not np.array_equal(held, np.asarray(value, held.dtype) if is_real else value)


def _overlap(first: str, second: str) -> bool:
    steps = ([*names, *keys] for names, keys in map(parse_path, (first, second)))
    return all(one == other for one, other in zip(*steps, strict=False))
