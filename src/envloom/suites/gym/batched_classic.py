"""Gymnasium's classic control tasks on arrays."""

from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from envloom.core.batched_simulator import (
    ALL,
    ArraySimulator,
    FrameResult,
    Index,
    NeedsPlainPathError,
    Seeds,
    seeded,
)
from envloom.core.simulator import ResetOptions, Simulator
from envloom.kernels import classic_control
from envloom.kernels.classic_control import RESET, STEPPED, STEPPED_SINGLE, UNSET
from envloom.kernels.draws import RowGenerators
from envloom.suites.gym import classic_tasks
from envloom.suites.gym.classic_tasks import ClassicTask
from envloom.suites.gym.stock import StockEnv

_VARYING = ("state", "last_u", "steps_beyond_terminated")


class ClassicBatch(ArraySimulator):
    """A row holds the environment's `state`, one more number, and what came last."""

    probe_steps = 40  # in which a pole falls

    def __init__(self, plain: Simulator, size: int, task: ClassicTask, limit: int | None) -> None:
        self.plain, self.size, self.frame_limit = plain, size, limit or np.inf
        self._task = task
        self._stock = StockEnv(plain)
        self._env = self._stock.base

    def start(self, threads: int) -> None:
        size, task = self.size, self._task
        self.plain.reset(0, None)  # it cannot be saved before
        self._kernel = getattr(classic_control, task.kernel)
        self._constants = tuple(map(float, task.constants(self._env)))
        self._low, self._high = np.array(task.low), np.array(task.high)
        self._rows = np.arange(size, dtype=np.intp)
        self._states = np.zeros((size, task.variables + 2))
        self._seen = np.zeros((size, *self._env.observation_space.shape), np.float32)
        self._rewards, self._ended = np.zeros(size), np.zeros(size, bool)
        self._generators = RowGenerators(size)
        self._seeds = [_seed_of(self._generators[row]) for row in range(size)]

    def reset(
        self, rows: np.ndarray, seeds: Seeds, options: ResetOptions, out: list[np.ndarray]
    ) -> dict[str, np.ndarray]:
        if seeds is None and options is None:
            self._generators.uniform(rows, self._low, self._high, self._states)
            classic_control.mark_reset(rows, len(self._low), self._states, self._seen)
            self._observe_starts(rows)
        else:
            for row, seed in seeded(rows, seeds):
                self._stock.show(self.generator(row), 0)
                self._seen[row] = self._env.reset(seed=seed, options=options)[0]
                self._take(row, RESET)
        self.observe(rows, out)
        return {}

    def step(self, index: Index, actions: np.ndarray) -> FrameResult:
        rows, count = self._rows if index is ALL else index, len(actions)
        rewards, ended = self._rewards[:count], self._ended[:count]
        self._kernel(self._constants, rows, actions, self._states, self._seen, rewards, ended)
        return rewards, ended, None

    def observe(self, index: Index, out: list[np.ndarray]) -> None:
        out[0][...] = self._seen  # faster than picking rows out

    def info(self) -> dict[str, np.ndarray]:
        return {}

    def generator(self, row: int) -> tuple[Any, int]:
        return self._generators[row], self._seeds[row]

    def show(self, row: int, frames: int) -> None:
        self._stock.show(self.generator(row), frames, bool(self._states[row, -1] != UNSET))
        vars(self._env).update(self._attributes(self._states[row]))

    def save(self, row: int, frames: int) -> Any:
        return {**super().save(row, frames), "observation": self._seen[row].copy()}

    def load(self, row: int, state: Any) -> Any:
        self._stock.show(self.generator(row), 0)  # so that the load goes into the row's generator
        self.load_plain(state, lambda: self._stock.constants(*_VARYING))
        for last in (RESET, STEPPED, STEPPED_SINGLE):
            shown = self._attributes(self._numbers(last))
            if data_equivalence(shown, {name: vars(self._env)[name] for name in shown}, exact=True):
                break
        else:
            raise NeedsPlainPathError("the edited state that a snapshot holds")
        self._take(row, last)
        self._seen[row] = self.plain.observe()
        return self._seen[row]

    def _observe_starts(self, rows: np.ndarray) -> None:
        """By NumPy's own sine, which for float32 is not the C library's."""
        starts: np.ndarray
        if self._task is classic_tasks.ACROBOT:
            self._states[rows, :4] = starts = self._states[rows, :4].astype(np.float32)
            joints = 2
        elif self._task is classic_tasks.PENDULUM:
            starts, joints = self._states[rows, :2], 1
        else:
            return
        angles, seen = np.ascontiguousarray(starts[:, :joints]), self._seen
        seen[rows, 0 : 2 * joints : 2] = np.cos(angles)
        seen[rows, 1 : 2 * joints : 2] = np.sin(angles)
        seen[rows, 2 * joints :] = starts[:, joints:]

    def _take(self, row: int, last: int) -> None:
        """Put the row where the stock environment is."""
        generator = self._env.np_random
        if not isinstance(generator, np.random.Generator):
            raise NeedsPlainPathError(f"a {type(generator).__name__} as np_random")
        if generator is not self._generators[row]:
            self._generators[row] = generator
        self._seeds[row] = self._env.np_random_seed
        self._states[row] = self._numbers(last)

    def _numbers(self, last: int) -> np.ndarray:
        env, other = self._env, 0.0
        if self._task is classic_tasks.CART_POLE and env.steps_beyond_terminated is not None:
            other = env.steps_beyond_terminated + 1
        elif self._task is classic_tasks.PENDULUM and env.last_u is not None:
            other = env.last_u
        return np.array([*env.state, other, last], np.float64)

    def _attributes(self, numbers: np.ndarray) -> dict[str, Any]:
        """The stock environment's, in the types that it gives them. Later steps depend on those."""
        task, state, other, last = self._task, numbers[:-2].copy(), numbers[-2], numbers[-1]
        if last == UNSET:
            return {"state": None}
        if task is classic_tasks.CART_POLE:
            return {"state": state, "steps_beyond_terminated": int(other) - 1 if other else None}
        if task is classic_tasks.PENDULUM:
            torque = np.float32(other) if last == STEPPED_SINGLE else other
            return {"state": state, "last_u": None if last == RESET else torque}
        if task is classic_tasks.MOUNTAIN_CAR:
            return {"state": state if last == RESET else (state[0], state[1] or 0)}
        is_single = (last == RESET) == (task is classic_tasks.ACROBOT)
        return {"state": state.astype(np.float32) if is_single else state}


def _seed_of(generator: Any) -> int:
    return int(generator.bit_generator.seed_seq.entropy)
