"""`procgen/*`: the 16 games, on EnvPool's build of OpenAI's engine."""

import ctypes
import importlib.util
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from envloom.core.batched_path import BatchedPath
from envloom.core.dynamics import DynamicsSimulator
from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe, Settings, Suite
from envloom.errors import RefusedOptionError
from envloom.stages.compilable import fits_lockstep
from envloom.suites.procgen.ranges import BENCHMARK
from envloom.suites.procgen.settings import ProcgenSettings
from envloom.support.extras import install_command

_EXACT_RELEASE = "1.2.5"
_FURTHER_DIFFICULTIES: dict[str, tuple[str, ...]] = {
    "bigfish": (),
    "bossfight": (),
    "caveflyer": ("memory", "exploration"),
    "chaser": ("extreme",),
    "climber": ("exploration",),
    "coinrun": ("exploration",),
    "dodgeball": ("extreme", "memory"),
    "fruitbot": (),
    "heist": ("memory", "exploration"),
    "jumper": ("memory", "exploration"),
    "leaper": ("extreme", "exploration"),
    "maze": ("memory", "exploration"),
    "miner": ("memory",),
    "ninja": ("exploration",),
    "plunder": (),
    "starpilot": ("extreme",),
}


class Procgen(Suite):
    name = "procgen"
    settings = ProcgenSettings
    default_protocol = "hard"
    packages = ("envpool",)
    has_noop = True
    benchmark = BENCHMARK

    def tasks(self) -> Sequence[str]:
        return list(_FURTHER_DIFFICULTIES)

    def problem(self) -> str | None:
        spec = importlib.util.find_spec("envpool")
        if spec is None or spec.origin is None:
            return f"EnvPool is not installed. Run: {install_command('procgen')}"
        if (release := metadata.version("envpool")) != _EXACT_RELEASE:
            return (
                f"EnvPool {release} is installed, and only {_EXACT_RELEASE} is known to draw "
                f"OpenAI's frames. Run: pip install envpool=={_EXACT_RELEASE}"
            )
        try:
            # Importing EnvPool takes seconds, and loading its one library does not.
            for library in Path(spec.origin).with_name("procgen").glob("*.so"):
                ctypes.CDLL(str(library))
        except OSError as error:
            return f"EnvPool needs Qt 5 ({error}). Run: apt install libqt5gui5"
        return None

    def configure(self, task: str, settings: Any, options: dict[str, Any]) -> Settings:
        own = {key: options.pop(key) for key in ProcgenSettings.annotations() if key in options}
        chosen: ProcgenSettings = settings.replace(**own)
        offered = ("easy", "hard", *_FURTHER_DIFFICULTIES[task])
        if chosen.difficulty not in offered:
            raise RefusedOptionError(
                f"procgen/{task} has no difficulty {chosen.difficulty!r}. "
                f"Accepted: {', '.join(offered)}."
            )
        return chosen

    def simulator(self, recipe: Recipe) -> Simulator:
        from envloom.suites.procgen.simulator import ProcgenSimulator

        return ProcgenSimulator(recipe)

    def batched(self, recipe: Recipe) -> BatchedPath | str:
        if not fits_lockstep(recipe.stages):
            return "these stages need an environment each"
        return BatchedPath("EnvPool batch", _open_rows)


def _open_rows(recipe: Recipe, rows: int, threads: int) -> DynamicsSimulator:
    from envloom.compiled.lockstep import LockstepSimulator  # these load Numba and EnvPool
    from envloom.suites.procgen.batched import ProcgenBatch

    return LockstepSimulator(ProcgenBatch(recipe, rows, threads), rows, recipe.stages)


SUITE = Procgen()
