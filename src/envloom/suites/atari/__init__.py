"""`atari/*`: every single-player game in ale-py."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from envloom.core.batched_path import BatchedPath
from envloom.core.dynamics import DynamicsSimulator
from envloom.core.simulator import Simulator
from envloom.core.stage import Role
from envloom.core.suite import Recipe, Suite
from envloom.kernels.atari.catalogue import game_names
from envloom.suites.atari.availability import core_problem
from envloom.suites.atari.roms import rom_folder_problem
from envloom.suites.atari.settings import AtariSettings
from envloom.support.values import fold

if TYPE_CHECKING:
    from envloom.suites.atari.base import AtariBase

_Simulator = TypeVar("_Simulator", bound="AtariBase")
_ALE_ID = re.compile(
    r"ALE/(\w+?)(?:-ram)?(?:-v5)?|(\w+?)(?:-ram)?(?:NoFrameskip|Deterministic)?-v[034]",
    re.IGNORECASE,
)


class Atari(Suite):
    name = "atari"
    settings = AtariSettings
    default_protocol = "dopamine"
    packages = ("ale-py",)
    plain_engine = "ALE"
    has_noop = True
    has_lives = True

    def tasks(self) -> Sequence[str]:
        return sorted(game_names())

    def canonical_task(self, task: str) -> str:
        return self.game_of_id(task) or super().canonical_task(task)

    def game_of_id(self, gymnasium_id: str) -> str | None:
        """The game that an id such as PongNoFrameskip-v4 names."""
        match = _ALE_ID.fullmatch(gymnasium_id)
        games = {fold(game): game for game in self.tasks()} if match else {}
        return games.get(fold(match[1] or match[2])) if match else None

    def problem(self) -> str | None:
        try:
            return rom_folder_problem()
        except (ImportError, OSError) as error:
            return (
                f"ale-py is missing or broken ({error}). Run: pip install --force-reinstall ale-py"
            )

    def caveat(self) -> str | None:
        reason = core_problem()
        return reason and f"Atari runs on ALE, several times slower, because {reason}"

    def simulator(self, recipe: Recipe) -> Simulator:
        from envloom.suites.atari.simulator import AtariSimulator

        return _made(AtariSimulator, recipe)

    def batched(self, recipe: Recipe) -> BatchedPath | str:
        if problem := core_problem(recipe.task):
            return problem
        return BatchedPath("envloom's Atari core", _on_the_core, is_whole=True)


def _on_the_core(recipe: Recipe, rows: int, threads: int) -> DynamicsSimulator:
    from envloom.suites.atari.core_simulator import CoreSimulator

    return _made(CoreSimulator, recipe)


def _made(kind: type[_Simulator], recipe: Recipe) -> _Simulator:
    simulator = kind(recipe.task, recipe.settings, recipe.render_mode)
    repeats = [stage.values() for stage in recipe.stages if stage.role is Role.REPEAT]
    simulator._frameskip = math.prod(one.get("up_to") or one.get("frames", 1) for one in repeats)
    return simulator


SUITE = Atari()
