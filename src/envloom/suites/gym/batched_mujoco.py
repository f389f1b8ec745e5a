"""Gymnasium's MuJoCo tasks on a batch."""

import copy
from typing import Any

import numpy as np
from gymnasium.utils import seeding

from envloom.core.batched_simulator import FrameResult, Index, Seeds, seeded
from envloom.core.simulator import ResetOptions, Simulator
from envloom.errors import SnapshotError
from envloom.suites._mujoco.batch import MujocoBatch, write_joined
from envloom.suites._mujoco.loading import import_mujoco
from envloom.suites._mujoco.profiler import Unprofiled
from envloom.suites.gym.mujoco_formulas import GymTask
from envloom.suites.gym.stock import StockEnv

mujoco = import_mujoco()

_MOST_NUDGES = 200
_NO_STAGE = mujoco.mjtStage.mjSTAGE_NONE.value


class GymBatch(MujocoBatch):
    def __init__(self, plain: Simulator, size: int, task: GymTask, frame_limit: int | None) -> None:
        self._stock = StockEnv(plain)
        self._env = self._stock.base
        super().__init__(plain, size, self._env.model, self._env.data)
        self._task = task
        self._seconds = self._env.dt
        self.frame_limit = frame_limit or np.inf

    def start(self, threads: int) -> None:
        size = self.size
        # Contact forces and frames are made from a row's whole MjData. Sharing one is faster.
        persistent = self._task.contact_cost is not None or self.plain.render_mode is not None
        self._open(threads, persistent)
        self._blank = self.physics.state[0].copy()
        self._generators = [seeding.np_random() for _ in range(size)]
        self._positions = np.zeros((size, self._task.axes))
        """Some are derived before a step's last substep, so the state does not give them."""
        self._velocities = np.zeros_like(self._positions)
        self._control_costs = np.zeros(size)
        self._forces = vars(self.fields)["contact_forces"] = np.zeros((size, self.model.nbody, 6))
        self._contacts = self.fields.ncon
        # Once now, since a field is filled only by the steps after its first use.
        self._position(self.fields)
        self._rewards()
        self._observed()
        self.info()

    def reset(
        self, rows: np.ndarray, seeds: Seeds, options: ResetOptions, out: list[np.ndarray]
    ) -> dict[str, np.ndarray]:
        env, task, sims = self._env, self._task, self.fields
        noise = np.array([self._noise(row, seed) for row, seed in seeded(rows, seeds)])
        self.physics.state[rows] = self._blank
        sims.qpos[rows] = env.init_qpos + noise[:, : self.model.nq]
        sims.qvel[rows] = env.init_qvel + noise[:, self.model.nq :]
        self._forces[rows], self._placed[rows] = 0, True
        for row in rows.tolist() if self._restored else ():
            self._restored.pop(row, None)
        if task.position is not None:  # only these tasks read what MuJoCo derives
            with Unprofiled():
                self.physics.forward(rows)
        self._positions[rows] = self._position(sims)[rows]
        self.observe(rows, out)
        return {key: values[rows] for key, values in self._place_info().items()}

    def step(self, index: Index, actions: np.ndarray) -> FrameResult:
        env, task = self._env, self._task
        self.fields.ctrl[index] = actions
        self._advance(index, env.frame_skip, _NO_STAGE)
        if task.contact_cost is not None:
            self._find_contact_forces(np.arange(len(self._forces))[index])
        positions = self._position(self.fields)[index]
        self._velocities[index] = (positions - self._positions[index]) / self._seconds
        self._positions[index] = positions
        squares = np.square(self.fields.ctrl[index] if task.costs_controls else actions)
        costs = env._ctrl_cost_weight * np.add.reduce(squares, 1)
        if costs.dtype is not self._control_costs.dtype:
            self._control_costs = self._control_costs.astype(costs.dtype)
        self._control_costs[index] = costs
        rewards, healthy = self._rewards()
        ends = healthy is not None and env._terminate_when_unhealthy
        return rewards[index], ~healthy[index] if ends else None, None

    def observe(self, index: Index, out: list[np.ndarray]) -> None:
        write_joined(self._observed(), index, out[0])

    def info(self) -> dict[str, np.ndarray]:
        speeds = dict(zip(("x_velocity", "y_velocity"), self._velocities.T, strict=False))
        return {**self._place_info(), **speeds, **self._reward_terms}

    def generator(self, row: int) -> tuple[Any, int]:
        return self._generators[row]

    def show(self, row: int, frames: int) -> None:
        super().show(row, frames)
        self._stock.show(self._generators[row], frames)
        if not (self._placed[row] and row in self._restored):
            self.data.cfrc_ext = 0 if self._placed[row] else self._forces[row]

    def save(self, row: int, frames: int) -> Any:
        return {**super().save(row, frames), "observation": self._env._get_obs()}

    def load(self, row: int, state: Any) -> Any:
        self._stock.take_generator()
        self.load_plain(state, lambda: (self._stock.constants(), self._model_bytes()))
        self._take_state(row, restored=True)
        self._generators[row] = self._stock.take_generator()
        self._positions[row] = self._position(self.data)
        return self.plain.observe()

    def load_bare_row(self, row: int, state: dict[str, Any]) -> None:
        super().load_bare_row(row, state)
        self._generators[row] = copy.deepcopy(state["generator"])
        self._positions[row] = state["position"]
        self.show(row, 0)
        # Only the position was stored of what is a substep old, so move the bodies until it fits.
        masses = self.model.body_mass
        for _ in range(_MOST_NUDGES):
            error = self._positions[row] - self._position(self.data)
            if not error.any():
                self._take_state(row, restored=True)
                return
            self.data.xpos[:, : len(error)] += error
            self.data.xipos[-1, : len(error)] += error * masses.sum() / masses[-1] / 2
        raise SnapshotError("The saved position does not fit the saved physics.")

    def _noise(self, row: int, seed: int | None) -> Any:
        """What a reset adds to the positions and velocities."""
        if seed is not None:
            self._generators[row] = seeding.np_random(seed)
        generator, scale, model = self._generators[row][0], self._env._reset_noise_scale, self.model
        if not self._task.normal_velocities:
            return generator.uniform(-scale, scale, model.nq + model.nv)
        positions = generator.uniform(-scale, scale, model.nq)
        return np.concatenate([positions, scale * generator.standard_normal(model.nv)])

    def _place_info(self) -> dict[str, np.ndarray]:
        """The keys that a reset has too."""
        qpos = self.fields.qpos
        info = {"x_position": qpos[:, 0]}
        if self._task.axes == 2:
            info["y_position"] = qpos[:, 1]
            info["distance_from_origin"] = np.sqrt(np.vecdot(qpos[:, :2], qpos[:, :2]))
        return info | self._task.info(self._env, self.fields)

    def _position(self, sims: Any) -> Any:
        task = self._task
        return task.position(self._env, sims) if task.position else sims.qpos[..., : task.axes]

    def _find_contact_forces(self, rows: np.ndarray) -> None:
        """A batch has no call for these, and its sensors would be a substep older."""
        self._forces[rows] = 0
        for row in rows[self._contacts[rows] > 0].tolist():
            self.physics.get_data(row, self.data)
            mujoco.mj_rnePostConstraint(self.model, self.data)
            self._forces[row] = self.data.cfrc_ext

    def _rewards(self) -> tuple[np.ndarray, Any]:
        env, task = self._env, self._task
        gains = env._forward_reward_weight * self._velocities[:, 0]
        costs, healthy = self._control_costs, None
        terms = self._reward_terms = {"reward_forward": gains, "reward_ctrl": -costs}
        if task.healthy is not None:
            healthy = task.healthy(env, self.fields)
            terms["reward_survive"] = healthy * env._healthy_reward
            gains = gains + terms["reward_survive"]
        if task.contact_cost is not None:
            contact = task.contact_cost(env, self._forces)
            terms["reward_contact"], costs = -contact, costs + contact
        return gains - costs, healthy

    def _observed(self) -> list[np.ndarray]:
        env, task = self._env, self._task
        qpos = self.fields.qpos[:, task.axes * env._exclude_current_positions_from_observation :]
        return [qpos, *task.observed(env, self.fields)]
