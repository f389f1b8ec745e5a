"""The one stock environment through which the rows of a batched path are shown and saved."""

from typing import Any

import numpy as np

from envloom.core.simulator import Simulator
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
        return sorted(
            (name, repr(_listed(value)))
            for layer in self._layers
            for name, value in vars(layer).items()
            if isinstance(value, _DATA)
            and not name.startswith(_BOOKKEEPING)
            and name not in (*varying, "fullpath", "render_mode")
        )


def _listed(value: Any) -> Any:
    return value if type(value) in (int, float, bool) else np.asarray(value, object).tolist()
