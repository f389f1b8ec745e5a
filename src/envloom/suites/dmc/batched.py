"""dm_control's tasks on a batch."""

import copy
import functools
from typing import Any

import numpy as np

from envloom.core.batched_simulator import FrameResult, Index, Seeds, seeded
from envloom.core.simulator import ResetOptions
from envloom.core.spaces import split
from envloom.core.suite import Recipe
from envloom.suites._mujoco.batch import MujocoBatch, UnstableError, write_joined
from envloom.suites._mujoco.loading import import_mujoco
from envloom.suites.dmc.formulas import DMC_TASKS
from envloom.suites.dmc.simulator import DmcSimulator
from envloom.suites.dmc.upstream import replaced

mujoco = import_mujoco()


class DmcBatch(MujocoBatch):
    plain: DmcSimulator

    def __init__(self, recipe: Recipe, size: int) -> None:
        plain = DmcSimulator(recipe.task, recipe.settings, recipe.render_mode)
        super().__init__(plain, size, plain.physics.model.ptr, plain.physics.data.ptr)
        task = self._task = DMC_TASKS[recipe.task]
        settings = self._settings = recipe.settings
        self.frame_limit = settings.time_limit
        # dm_control ends a step with `mj_step1`, so that positions and velocities are up to date.
        stage = mujoco.mjtStage.mjSTAGE_POS if task.tiny else mujoco.mjtStage.mjSTAGE_VEL
        self._stage = stage.value

    def start(self, threads: int) -> None:
        size = self.size
        self._open(threads, persistent=not self._task.tiny)
        self._varied = {name: self.physics.expand(name) for name in self._task.varied}
        self._randoms = [np.random.RandomState() for _ in range(size)]
        self._generators = [np.random.default_rng() for _ in range(size)]
        # Once now, since a field is filled only by the steps after its first use.
        self._task.observe(self.fields)
        self._task.reward(self.fields)

    def reset(
        self, rows: np.ndarray, seeds: Seeds, options: ResetOptions, out: list[np.ndarray]
    ) -> dict[str, np.ndarray]:
        if self._task.settles:
            self._reset_and_settle(rows, seeds, out)
            return {}
        for row, seed in seeded(rows, seeds):
            self._draw_start(row, seed)
            # The simulator's own, because it reads the sensors with the actuators off.
            parts = split(self.plain.observation_space, self.plain.observe())
            for column, part in zip(out, parts, strict=True):
                column[row] = part
        return {}

    def step(self, index: Index, actions: np.ndarray) -> FrameResult:
        self.fields.ctrl[index] = self.plain.scaled(actions)
        self._advance_checked(index, self.plain.substeps)
        return self._task.reward(self.fields)[index], None, None

    def observe(self, index: Index, out: list[np.ndarray]) -> None:
        if self._settings.pixels:
            for row in np.arange(len(out[0]))[index].tolist():
                self.show(row, 0)
                out[0][row] = self.plain.observe()
            return
        parts = list(self._task.observe(self.fields).values())
        if self._settings.flatten:
            write_joined(parts, index, out[0])
            return
        for column, part in zip(out, parts, strict=True):
            column[index] = part[index]

    def info(self) -> dict[str, np.ndarray]:
        return {}

    def generator(self, row: int) -> tuple[Any, int]:
        return self._generators[row], -1

    def show(self, row: int, frames: int) -> None:
        for name, values in self._varied.items():
            getattr(self.model, name)[:] = values[row]
        super().show(row, frames)
        self.plain.task._random, self.plain.rng = self._randoms[row], self._generators[row]
        self.plain.moved_to(frames)

    def save(self, row: int, frames: int) -> Any:
        self.show(row, frames)
        if self._placed[row] and row not in self._restored:
            self.plain.physics.after_reset()  # reads the sensors with the actuators off
        return self.plain.save()

    def load(self, row: int, state: Any) -> Any:
        self.load_plain(state, self._constants)
        self._randoms[row], self._generators[row] = self.plain.task.random, self.plain.rng
        self._take_state(row, restored=True)
        self._take_model(row)
        return self.plain.observe()

    def load_bare_row(self, row: int, state: dict[str, Any]) -> None:
        super().load_bare_row(row, state)
        for name, values in self._varied.items():
            values[row] = state["model"][name]
        self._randoms[row], self._generators[row] = copy.deepcopy(state["generators"])

    def _constants(self) -> object:
        kept = {name: getattr(self.model, name).copy() for name in self._varied}
        for name in kept:
            getattr(self.model, name)[:] = 0
        model = self._model_bytes()
        for name, values in kept.items():
            getattr(self.model, name)[:] = values
        task = vars(self.plain.task)
        return model, {name: repr(task[name]) for name in task.keys() - {"_random"}}

    def _take_model(self, row: int) -> None:
        for name, values in self._varied.items():
            values[row] = getattr(self.model, name)

    def _draw_start(self, row: int, seed: int | None) -> None:
        simulator = self.plain
        simulator.task._random, simulator.rng = self._randoms[row], self._generators[row]
        if self._task.searches:
            self._reset_by_contacts_alone(seed)
        else:
            simulator.reset(seed, None)
        self._generators[row] = simulator.rng
        self._take_state(row)
        self._take_model(row)

    def _reset_by_contacts_alone(self, seed: int | None) -> None:
        """The task would solve for the forces of every pose, and only asks whether it collides."""
        physics, model, data = self.plain.physics, self.model, self.data

        def find_contacts() -> None:
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)

        clear = functools.partial(mujoco.mj_resetData, model, data)
        with replaced(physics, reset=clear, after_reset=find_contacts):
            self.plain.reset(seed, None)
        physics.after_reset()

    def _reset_and_settle(self, rows: np.ndarray, seeds: Seeds, out: list[np.ndarray]) -> None:
        """The many steps with which the task settles its body are taken on the batch's threads."""
        physics = self.plain.physics
        step, asked = physics.step, []

        def first_step_only(nstep: int) -> None:
            # This one starts from what was derived before the joints were drawn. No batch does.
            asked.append(nstep)
            step()

        with replaced(physics, step=first_step_only):
            for row, seed in seeded(rows, seeds):
                self._draw_start(row, seed)
        self._advance_checked(rows, asked[0] - 1)
        self.fields.time[rows] = 0
        self.observe(rows, out)

    def _advance_checked(self, index: Index, substeps: int) -> None:
        """MuJoCo goes on from a default state where one blows up, and dm_control raises."""
        self._advance(index, substeps, self._stage)
        warnings = self.physics.warning
        if np.count_nonzero(warnings):
            row, kind, _ = np.argwhere(warnings)[0].tolist()
            warnings[:] = 0
            raise UnstableError(row, mujoco.mjtWarning(kind).name)
