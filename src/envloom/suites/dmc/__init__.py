"""`dmc/*`: every task of dm_control's suite."""

import importlib.util
import sys
from collections.abc import Sequence
from typing import Any

from envloom.core.batched_path import BatchedPath
from envloom.core.benchmark import Benchmark
from envloom.core.dynamics import DynamicsSimulator
from envloom.core.quantities import is_model_field
from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe, Settings
from envloom.suites._mujoco.observing import ObservingSuite
from envloom.suites.dmc.settings import DmcSettings
from envloom.suites.dmc.tasks import ALIASES, TASKS, default_camera
from envloom.support import system
from envloom.support.extras import install_command
from envloom.support.values import fold


class Dmc(ObservingSuite):
    name = "dmc"
    settings = DmcSettings
    default_protocol = "dmc2gym"
    packages = ("dm-control", "mujoco")
    benchmark = Benchmark(same_scale=[task for task in TASKS if not task.startswith("lqr-")])

    def tasks(self) -> Sequence[str]:
        return TASKS

    def canonical_task(self, task: str) -> str:
        task = task.replace("/", "-")
        aliases = {fold(alias): name for alias, name in ALIASES.items()}
        return aliases.get(fold(task)) or super().canonical_task(task)

    def problem(self) -> str | None:
        if all(map(importlib.util.find_spec, ("dm_control", "mujoco"))):
            return None
        caveat = " (from Python 3.13 on, see docs/control.md)" * (sys.version_info >= (3, 13))
        return f"dm-control is not installed{caveat}. Run: {install_command('dmc')}"

    def configure(self, task: str, settings: Any, options: dict[str, Any]) -> Settings:
        if settings.replace(camera=options.get("camera")).camera == default_camera(task):
            options["camera"] = None  # the same plan, with the same hash
        return super().configure(task, settings, options)

    def simulator(self, recipe: Recipe) -> Simulator:
        if recipe.may_compile and system.IS_POSIX:
            from envloom.suites.dmc.alone import CompiledDmcSimulator  # loads Numba

            return CompiledDmcSimulator(recipe.task, recipe.settings, recipe.render_mode)
        from envloom.suites.dmc.simulator import DmcSimulator

        return DmcSimulator(recipe.task, recipe.settings, recipe.render_mode)

    def batched(self, recipe: Recipe) -> BatchedPath | str:
        if not system.IS_POSIX:
            return "the batched one needs Linux or macOS"
        return BatchedPath(
            "mujoco", _open_rows, needs_python=recipe.settings.pixels, varies=is_model_field
        )


def _open_rows(recipe: Recipe, rows: int, threads: int) -> DynamicsSimulator:
    from envloom.suites.dmc.row import DmcRow  # loads MuJoCo and Numba

    return DmcRow(recipe)


SUITE = Dmc()
