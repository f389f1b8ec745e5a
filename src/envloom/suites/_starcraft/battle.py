"""A team of units that shares one reward, against a built-in enemy."""

import importlib.util
from collections.abc import Callable, Iterable, Mapping
from inspect import signature
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from envloom.core.team import (
    ACTION_MASK,
    ALIVE,
    OBSERVATION,
    STATE,
    AgentSpaces,
    Team,
    TeamSimulator,
)
from envloom.errors import ConfigError, unknown
from envloom.support.extras import install_command


class Battle(TeamSimulator):
    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 4}

    def __init__(self, allies: int, observed: int, actions: int, state: int) -> None:
        agents = [f"ally_{at}" for at in range(allies)]
        seen = AgentSpaces(agents, [_vector(observed)] * allies)
        moves = AgentSpaces(agents, [spaces.Discrete(actions)] * allies)
        super().__init__(
            Team(seen, moves, _vector(state), shares_reward=True, forbids_actions=True)
        )
        self.won = False
        self.dead_enemies = 0

    def show(self, observations: Any, masks: Any, alive: Any, state: Any) -> None:
        self.observation = {
            OBSERVATION: np.array(observations, np.float32),
            ACTION_MASK: np.array(masks, np.int8),
            ALIVE: np.array(alive, np.int8),
            STATE: np.array(state, np.float32),
        }

    def reward_team(self, reward: Any) -> float:
        self.rewards = np.full(len(self.team.agents), float(reward))
        return float(reward)

    def outcome(self) -> dict[str, Any]:
        return {
            "won": self.won,
            "dead_allies": int(np.count_nonzero(self.observation[ALIVE] == 0)),
            "dead_enemies": self.dead_enemies,
            **super().outcome(),
        }


def _vector(size: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, (int(size),), np.float32)


def missing_extra(extra: str, modules: Iterable[str]) -> str | None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            return f"{module} is not installed. Run: {install_command(extra)}"
    return None


def refuse_keywords(keywords: Mapping[str, Any], reasons: Mapping[str, str]) -> None:
    for key in sorted(keywords.keys() & reasons.keys()):
        raise ConfigError(f"keywords cannot hold {key!r}: {reasons[key]}.")


def require_known(keywords: Mapping[str, Any], *constructors: Callable[..., Any]) -> None:
    accepted = {name for one in constructors for name in signature(one).parameters}
    for key in sorted(keywords.keys() - accepted):
        raise unknown(f"keyword of {constructors[0].__name__}", key, accepted)
