"""Named policies, each playing for some of an environment's agents."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from envloom.core.team import Team, team_of
from envloom.errors import ConfigError, brief, unknown
from envloom.multiagent.seats import Seat, seated_actions
from envloom.training.policies import random_policy


class MultiAgentPolicy:
    """One recurrent policy for the whole team. Each agent has its own call, and its own state."""

    def __init__(
        self,
        policies: Mapping[Any, Any],
        agents: Any,
        envs: VectorEnv[Any, Any, Any],
        seed: int | None,
    ) -> None:
        team = team_of(envs)
        if team is None:
            raise ConfigError(
                f"policy={brief(policies)} is not accepted: it should be a function. A mapping "
                "is for a list or set of tasks, or for an environment with several agents."
            )
        self._team, self._policies = team, policies
        self._names = _policy_of_each_agent(team, policies, {} if agents is None else agents)
        self._games = np.arange(envs.num_envs)
        self._random = random_policy(envs, seed)

    def first_state(self, states: Any) -> list[Seat]:
        """From `state=`, which holds one for each recurrent policy."""
        states = checked_states(states, self._policies)
        return [
            Seat(self._team, at, name, self._policies[name], states.get(name), len(self._games))
            for at, name in enumerate(self._names)
        ]

    def __call__(
        self, observations: Any, seats: list[Seat], starts: np.ndarray
    ) -> tuple[Any, list[Seat]]:
        for seat in seats:
            seat.starts |= starts
        each = seated_actions(self._team, seats, observations, self._games, self._random)
        return self._team.actions.joined(each, axis=1), seats

    def places(self) -> dict[Any, list[bool]]:
        """For each policy, which agents are its own."""
        return {name: [own == name for own in self._names] for name in self._policies}


def by_agent_and_policy(
    outcome: Mapping[str, Any], team: Team, named: MultiAgentPolicy | None
) -> dict[str, dict[Any, Any]]:
    """A game's scores and wins by name. A policy scores its agents' mean, and wins if one does."""
    scores = np.asarray(outcome["agent_scores"], np.float64)
    places = named.places() if named else {}
    told: dict[str, dict[Any, Any]] = {
        "by_agent": dict(zip(team.agents, scores.tolist(), strict=True)),
        "by_policy": {name: float(scores[own].mean()) for name, own in places.items()},
    }
    if "agent_wins" in outcome:
        wins = np.asarray(outcome["agent_wins"], bool)
        told["won_by_agent"] = dict(zip(team.agents, wins.tolist(), strict=True))
        told["won_by_policy"] = {name: bool(wins[own].any()) for name, own in places.items()}
    return told


def checked_states(states: Any, policies: Mapping[Any, Any]) -> Mapping[Any, Any]:
    given: Mapping[Any, Any] = {} if states is None else states
    _require_names("state", given, policies)
    for name in given:
        if isinstance(policies[name], str):
            raise ConfigError(f"The random policy has no state. Take {name!r} out of state=.")
    return given


def _policy_of_each_agent(team: Team, policies: Mapping[Any, Any], agents: Any) -> list[Any]:
    _require_names("agents", agents, policies)
    names: dict[Any, Any] = {}
    for name in policies:
        listed = agents.get(name, name)
        is_one = listed in team.agents or not isinstance(listed, list | tuple | set | range)
        if not is_one and not listed:
            raise ConfigError(f"agents= gives the policy {name!r} nobody to play for.")
        for agent in [listed] if is_one else listed:
            if agent not in team.agents:
                hint = "Name a policy for its agent, or list its agents in agents=."
                raise unknown("agent", agent, map(str, team.agents), hint)
            if names.setdefault(agent, name) != name:
                raise ConfigError(f"{agent!r} has two policies: {names[agent]!r} and {name!r}.")
    if idle := [agent for agent in team.agents if agent not in names]:
        raise ConfigError(f"No policy plays for {idle}. Give them one, or 'random'.")
    return [names[agent] for agent in team.agents]


def _require_names(keyword: str, given: Any, policies: Mapping[Any, Any]) -> None:
    if not isinstance(given, Mapping):
        raise ConfigError(
            f"{keyword}={brief(given)} is not accepted: with named policies it should be a "
            "mapping from their names."
        )
    for name in given:
        if name not in policies:
            raise unknown(f"policy in {keyword}=", name, map(str, policies))
