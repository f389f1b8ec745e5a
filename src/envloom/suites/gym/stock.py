"""The one stock environment through which the rows of a batched path are shown and saved."""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.utils import seeding

from envloom.core.batched_path import NeedsPlainPathError
from envloom.core.dynamics import Dynamics
from envloom.core.frames import copied
from envloom.core.plain_data import ATOMS
from envloom.core.simulator import Simulator
from envloom.core.stand_in import StandIn
from envloom.core.wrappers import layers

_BOOKKEEPING = (
    "_elapsed_steps",
    "_has_reset",
    "_np_random_seed",
    "_previous_data",
    "checked_",
    "close_called",
)
_DATA = (int, float, str, tuple, list, np.ndarray, np.generic)


class StockEnv:
    def __init__(self, plain: Simulator) -> None:
        self._layers = list(layers(plain.as_env()))
        self.base = self._layers[-1]

    def show(self, generator: tuple[Any, int], frames: int, has_begun: bool = True) -> None:
        self.base._np_random, self.base._np_random_seed = generator
        for layer in self._layers:
            for name, value in (("_elapsed_steps", frames), ("_has_reset", has_begun)):
                if name in vars(layer):
                    setattr(layer, name, value)

    def elapsed(self) -> int:
        return next(
            (vars(one)["_elapsed_steps"] for one in self._layers if "_elapsed_steps" in vars(one)),
            0,
        )

    def take_generator(self) -> tuple[Any, int]:
        """The environment's generator and seed. It gets a new one, since a load works in place."""
        generator = self.base.np_random, self.base.np_random_seed
        self.base.np_random = np.random.default_rng(0)
        return generator

    def constants(self, *varying: str) -> list[tuple[str, str]]:
        """The attributes that a user may have set, such as a reward weight or the limit."""
        left_out = {*varying, "fullpath", "render_mode"}
        return sorted(
            (name, repr(_listed(value)))
            for layer in self._layers
            for name, value in vars(layer).items()
            if name not in left_out
            and isinstance(value, _DATA)
            and not name.startswith(_BOOKKEEPING)
        )


def _listed(value: Any) -> Any:
    return value if type(value) in ATOMS else np.asarray(value, object).tolist()


class StockRow(StandIn):
    """A compiled row that Gymnasium's own environment shows and saves."""

    def __init__(self, plain: Simulator, kind: Callable[..., Dynamics], limit: int | None) -> None:
        self.stock = StockEnv(plain)
        self.env = self.stock.base
        try:
            dynamics = kind(self.env, limit)
        except AttributeError as error:  # another release of Gymnasium
            raise NeedsPlainPathError(str(error)) from None
        super().__init__(dynamics, plain)
        plain.reset(0, None)  # it cannot be saved before

    @abc.abstractmethod
    def shown_attributes(self) -> dict[str, Any]:
        """Those of the environment that differ by row. There are none before the first reset."""

    def own_row(self, row: int) -> None:
        self.rng, self.last_seed = seeding.np_random()

    def shown(self) -> Simulator:
        attributes = self.shown_attributes()
        self.stock.show((self.rng, self.last_seed), self.elapsed, has_begun=bool(attributes))
        vars(self.env).update(attributes)
        return self.plain

    def save(self) -> Any:
        return {**super().save(), "observation": copied(self.observe())}

    def load_stock(self, state: Any, constants: Callable[[], object]) -> None:
        self.shown()  # so that the load goes into the row's generator
        self.load_plain(state, constants)
        self.elapsed = self.stock.elapsed()

    def take_generator(self) -> None:
        if not isinstance(self.env.np_random, np.random.Generator):
            raise NeedsPlainPathError(f"a {type(self.env.np_random).__name__} as np_random")
        self.rng, self.last_seed = self.env.np_random, self.env.np_random_seed
