"""The true scores of the games that a vector finishes, kept between two readings."""

import array
import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from envloom.core.team import reward_shape_of, team_of
from envloom.vector.infos import outcome_columns
from envloom.vector.vector_env import LoomVectorEnv


class Games(NamedTuple):
    """A row for each finished game, in order."""

    envs: np.ndarray
    steps: np.ndarray
    scores: np.ndarray


class ScoreLog:
    def __init__(self, envs: LoomVectorEnv) -> None:
        team = team_of(envs)
        # Agents with rewards of their own may be opponents, whose sum says nothing.
        self._agents = team.agents if team and reward_shape_of(envs) else ()
        self._groups, self._group_of_env = np.unique(_group_names(envs), return_inverse=True)
        self._numbers = array.array("d")

    def note(self, info: dict[str, Any], env_ids: np.ndarray | None) -> None:
        for outcome in outcome_columns(info):
            rows = np.flatnonzero(outcome["_score"])
            scores = outcome["agent_scores" if self._agents else "score"][rows]
            envs = rows if env_ids is None else env_ids[rows]
            table = np.column_stack([envs, outcome["steps"][rows], scores])
            self._numbers.frombytes(table.astype(np.float64).tobytes())

    def take(self) -> Games:
        numbers, self._numbers = self._numbers, array.array("d")
        table = np.array(numbers).reshape(-1, 2 + max(len(self._agents), 1))
        scores = table[:, 2:] if self._agents else table[:, 2]
        return Games(table[:, 0].astype(np.intp), table[:, 1], scores)

    def scalars(self, games: Games) -> dict[str, float]:
        """Means for each task apart, since their scales differ."""
        scalars: dict[str, float] = {}
        groups = self._group_of_env[games.envs]
        for at, group in enumerate(self._groups):
            own = groups == at
            scalars[f"{group}/count"] = int(own.sum())
            if own.any():
                names: Sequence[str] = [f"score/{agent}" for agent in self._agents] or ["score"]
                means = np.atleast_1d(games.scores[own].mean(axis=0)).tolist()
                scalars |= {f"{group}/{name}": x for name, x in zip(names, means, strict=True)}
                scalars[f"{group}/steps"] = float(games.steps[own].mean())
        return scalars


def _group_names(envs: LoomVectorEnv) -> list[str]:
    plans = list(dict.fromkeys(envs.plans))
    if len(plans) == 1:
        return ["games"] * envs.num_envs
    uses = collections.Counter(plan.name for plan in plans)
    names = {
        plan: f"games/{plan.name}" + (f"#{at}" if uses[plan.name] > 1 else "")
        for at, plan in enumerate(plans)
    }
    return [names[plan] for plan in envs.plans]
