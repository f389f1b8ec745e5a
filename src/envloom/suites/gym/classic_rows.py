"""A compiled row of classic control, as Gymnasium's own environment shows and saves it."""

from typing import Any

import numpy as np
from gymnasium.utils import seeding
from gymnasium.utils.env_checker import data_equivalence

from envloom.core.batched_path import NeedsPlainPathError
from envloom.core.quantities import Quantity
from envloom.core.simulator import ResetOptions, Simulator
from envloom.core.stand_in import StandIn
from envloom.suites.gym import classic
from envloom.suites.gym.classic import RESET, STEPPED, STEPPED_SINGLE, UNSET
from envloom.suites.gym.stock import StockEnv

_VARYING = ("state", "last_u", "steps_beyond_terminated")


class ClassicRow(StandIn):
    probe_steps = 40  # in which a pole falls
    dynamics: classic.Classic

    def __init__(self, plain: Simulator, task: str, limit: int | None) -> None:
        self._stock = StockEnv(plain)
        self._env = env = self._stock.base
        super().__init__(getattr(classic, task)(env, limit), plain)
        self._defaults = {name: getattr(env, name) for name in self.dynamics.parameters}
        self._parameters: dict[str, Any] = {}
        plain.reset(0, None)  # it cannot be saved before

    def own_row(self, row: int) -> None:
        self.rng, self.last_seed = seeding.np_random()

    def prepare(self, seed: int | None, options: ResetOptions) -> None:
        super().prepare(seed, options)
        if options is not None:
            self.shown().reset(None, options)
            self._take(RESET)
            self.dynamics.is_prepared = True

    def parameters(self) -> dict[str, Any]:
        given = self._defaults | self._parameters
        held = {name: getattr(self.dynamics, name) for name in given}
        return self._parameters | {name: one for name, one in held.items() if one != given[name]}

    def quantity(self, path: str) -> Quantity:
        self.dynamics.derives |= self.plain.quantity(path).derive is not None
        return super().quantity(path)

    def set_parameter(self, name: str, value: Any) -> bool:
        # A NumPy scalar brings its own precision.
        if name not in self._defaults or type(value) not in (bool, int, float):
            return False
        self._parameters[name] = value
        setattr(self.dynamics, name, value)
        return True

    def shown(self) -> Simulator:
        env, has_begun = self._env, self.dynamics.last != UNSET
        self._stock.show((self.rng, self.last_seed), self.elapsed, has_begun)
        vars(env).update(self.dynamics.stock_attributes() if has_begun else {"state": None})
        for name, value in (self._defaults | self.parameters()).items():
            vars(env).pop(name, None)
            if getattr(env, name, None) is not value:  # which Acrobot's class holds
                setattr(env, name, value)
        return self.plain

    def save(self) -> Any:
        return {**super().save(), "observation": self.dynamics.seen.copy()}

    def load(self, state: Any) -> None:
        self.shown()  # so that the load goes into the row's generator
        self.load_plain(state, lambda: self._stock.constants(*_VARYING, *self._defaults))
        env, dynamics = self._env, self.dynamics
        before = dynamics.state.copy(), dynamics.seen.copy(), dynamics.last, dynamics.other
        parameters = {name: getattr(env, name) for name in self._defaults}
        is_plain = {type(value) for value in parameters.values()} <= {bool, int, float}
        for last in (RESET, STEPPED, STEPPED_SINGLE) if is_plain else ():
            self._take(last)
            shown = dynamics.stock_attributes()
            if data_equivalence(shown, {name: vars(env)[name] for name in shown}, exact=True):
                break
        else:
            dynamics.state[:], dynamics.seen[:], dynamics.last, dynamics.other = before
            raise NeedsPlainPathError("the edited state that a snapshot holds")
        self.elapsed = self._stock.elapsed()
        taken = self.parameters()
        for name, value in parameters.items():
            if name in taken or value != self._defaults[name]:
                self.set_parameter(name, value)

    def _take(self, last: int) -> None:
        """Put the row where the stock environment is."""
        env, dynamics = self._env, self.dynamics
        if not isinstance(env.np_random, np.random.Generator):
            raise NeedsPlainPathError(f"a {type(env.np_random).__name__} as np_random")
        self.rng, self.last_seed = env.np_random, env.np_random_seed
        dynamics.state[:], dynamics.seen[:] = env.state, self.plain.observe()
        dynamics.last, dynamics.other = last, dynamics.other_of(env)
