"""Some of a team's agents as a team of their own."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from envloom.core.infos import outcome_of, reported_key
from envloom.core.team import ACTION_MASK, ALIVE, OBSERVATION, TURN, AgentSpaces, Team


class Subteam:
    def __init__(self, whole: Team, agents: Sequence[Any]) -> None:
        self._whole = whole
        self.places = places = [whole.agents.index(agent) for agent in agents]
        self._others = set(whole.agents).difference(agents)
        padded = whole.padded_actions
        self.team = dataclasses.replace(
            whole,
            observations=AgentSpaces(agents, [whole.observations.each[at] for at in places]),
            actions=AgentSpaces(agents, [whole.actions.each[at] for at in places]),
            reward_shape=(len(agents),),
            padded_actions=None if padded is None else padded[places],
        )

    def observations(self, whole: dict[str, Any], axis: int) -> dict[str, Any]:
        """`axis` is the agents': 0 in one game, 1 in a batch."""
        team, own = self.team, dict(whole)
        views = [self._whole.view(whole, at, axis) for at in self.places]
        own[OBSERVATION] = team.observations.joined([view[OBSERVATION] for view in views], axis)
        if self._whole.has_masks:
            own[ACTION_MASK] = team.joined_masks([view[ACTION_MASK] for view in views], axis)
        elif team.has_masks:  # only the others' actions are continuous
            games = whole[ALIVE].shape[:axis]
            choices: Any = team.actions.each
            masks = [np.ones((*games, space.n), np.int8) for space in choices]
            own[ACTION_MASK] = team.joined_masks(masks, axis)
        for key in whole.keys() & {ALIVE, TURN}:
            own[key] = whole[key].take(self.places, axis)
        return own

    def info(self, whole: dict[Any, Any]) -> dict[Any, Any]:
        """One game's, without the others' infos, rewards and scores."""
        info = {key: value for key, value in whole.items() if key not in self._others}
        info.pop(reported_key(info, "raw_reward"), None)
        if outcome := outcome_of(info):
            own = info[reported_key(info, "outcome")] = dict(outcome)
            own["agent_scores"] = outcome["agent_scores"][self.places]
            if not self.team.shares_reward:
                own["score"] = float(own["agent_scores"].sum())
            if "agent_wins" in outcome:
                own["agent_wins"] = outcome["agent_wins"][self.places]
                if len(self.places) == 1:
                    own["won"] = bool(own["agent_wins"][0])
        return info
