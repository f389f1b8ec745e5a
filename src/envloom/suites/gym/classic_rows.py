"""A compiled row of classic control, as Gymnasium's own environment shows and saves it."""

from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from envloom.core.batched_path import NeedsPlainPathError
from envloom.core.quantities import Quantity
from envloom.core.simulator import ResetOptions, Simulator
from envloom.suites.gym import classic
from envloom.suites.gym.classic import RESET, STEPPED, STEPPED_SINGLE, UNSET
from envloom.suites.gym.classic_parameters import MEETING_FLOAT32
from envloom.suites.gym.stock import StockRow

_VARYING = ("state", "last_u", "steps_beyond_terminated")


class ClassicRow(StockRow):
    probe_steps = 40  # in which a pole falls
    dynamics: classic.Classic

    def __init__(self, plain: Simulator, task: str, limit: int | None) -> None:
        super().__init__(plain, getattr(classic, task), limit)
        self._defaults = {name: getattr(self.env, name) for name in self.dynamics.parameters}
        self._meeting_float32 = MEETING_FLOAT32.get(task, ())
        self._parameters: dict[str, Any] = {}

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
        if name not in self._defaults or not self._can_hold(name, value):
            return False
        self._parameters[name] = value
        setattr(self.dynamics, name, value)
        return True

    def shown_attributes(self) -> dict[str, Any]:
        return {} if self.dynamics.last == UNSET else self.dynamics.stock_attributes()

    def _can_hold(self, name: str, value: Any) -> bool:
        """A NumPy scalar brings its own precision."""
        is_double = type(value) in (np.float64, np.int64) and name not in self._meeting_float32
        return is_double or type(value) in (bool, int, float)

    def shown(self) -> Simulator:
        env = self.env
        env.state = None
        for name, value in (self._defaults | self.parameters()).items():
            vars(env).pop(name, None)
            if getattr(env, name, None) is not value:  # which Acrobot's class holds
                setattr(env, name, value)
        return super().shown()

    def load(self, state: Any) -> None:
        self.load_stock(state, lambda: self.stock.constants(*_VARYING, *self._defaults))
        env, dynamics = self.env, self.dynamics
        before = dynamics.state.copy(), dynamics.seen.copy(), dynamics.last, dynamics.other
        parameters = {name: getattr(env, name) for name in self._defaults}
        is_plain = all(self._can_hold(name, value) for name, value in parameters.items())
        for last in (RESET, STEPPED, STEPPED_SINGLE) if is_plain else ():
            self._take(last)
            shown = dynamics.stock_attributes()
            if data_equivalence(shown, {name: vars(env)[name] for name in shown}, exact=True):
                break
        else:
            dynamics.state[:], dynamics.seen[:], dynamics.last, dynamics.other = before
            raise NeedsPlainPathError("the edited state that a snapshot holds")
        taken = self.parameters()
        for name, value in parameters.items():
            if name in taken or value != self._defaults[name]:
                self.set_parameter(name, value)

    def _take(self, last: int) -> None:
        """Put the row where the stock environment is."""
        env, dynamics = self.env, self.dynamics
        self.take_generator()
        dynamics.state[:], dynamics.seen[:] = env.state, self.plain.observe()
        dynamics.last, dynamics.other = last, dynamics.other_of(env)
