"""`smax/*`: JaxMARL's battles in the style of SMAC, which need no game."""

import dataclasses
from collections.abc import Sequence

from envloom.core.batched_path import BatchedPath
from envloom.core.dynamics import DynamicsSimulator
from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe, Settings, Suite
from envloom.stages import Limit, TeamReward
from envloom.suites._starcraft.battle import missing_extra, refuse_keywords

_MAPS = (
    *("3m", "8m", "25m", "5m_vs_6m", "10m_vs_11m", "27m_vs_30m", "2s3z", "3s5z", "3s5z_vs_3s6z"),
    *("3s_vs_5z", "6h_vs_8z", "smacv2_5_units", "smacv2_10_units", "smacv2_20_units"),
)
_OF_THE_MAP = (
    *("scenario", "num_allies", "num_enemies"),
    *("smacv2_position_generation", "smacv2_unit_type_generation"),
)
_NOT_KEYWORDS = {
    **dict.fromkeys(_OF_THE_MAP, "the task decides that"),
    "action_type": "actions are discrete",
}


class SmaxSettings(Settings):
    keywords: dict[str, bool | int | float | str] = dataclasses.field(default_factory=dict)
    """Passed to JaxMARL's `HeuristicEnemySMAX`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_keywords(self.keywords, _NOT_KEYWORDS)


class Smax(Suite):
    name = "smax"
    settings = SmaxSettings
    packages = ("jaxmarl", "jax", "pettingzoo")

    def tasks(self) -> Sequence[str]:
        return _MAPS

    def problem(self) -> str | None:
        return missing_extra("smax", ["jaxmarl", "pettingzoo"])

    def simulator(self, recipe: Recipe) -> Simulator:
        from envloom.suites.smax.simulator import SmaxBattle

        return SmaxBattle(recipe.task, recipe.settings.keywords, recipe.render_mode)

    def batched(self, recipe: Recipe) -> BatchedPath | str:
        if any(type(stage) not in (Limit, TeamReward) for stage in recipe.stages):
            return "these stages need an environment each"
        return BatchedPath("jax", _open_rows, needs_python=True)


def _open_rows(recipe: Recipe, rows: int, threads: int) -> DynamicsSimulator:
    from envloom.compiled.lockstep import TeamFollower  # these load Numba and JAX
    from envloom.suites.smax.batched import SmaxBatch

    return TeamFollower(SmaxBatch(recipe, rows), rows, recipe.stages)


SUITE = Smax()
