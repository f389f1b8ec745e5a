"""One environment with several agents, behind PettingZoo's parallel interface."""

from collections.abc import Mapping
from typing import Any

from pettingzoo import ParallelEnv

from envloom.env.snapshot import Snapshot
from envloom.errors import ActionError, OrderError, brief
from envloom.multiagent.team_env import ByAgent, TeamEnv


class LoomParallelEnv(TeamEnv, ParallelEnv):  # type: ignore[misc]
    """What `make` returns where several agents move at once."""

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        observation, info = self._pipeline.reset(seed=seed, options=options)
        self.agents = list(self._game.playing)
        return self._by_agent(observation, info, self.agents)

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        self._pipeline.require_begun()
        if not self.agents:
            raise OrderError("The game has ended. Call reset() first.")
        if not isinstance(actions, Mapping) or actions.keys() != set(self.agents):
            given = list(actions) if isinstance(actions, Mapping) else actions
            raise ActionError(
                f"Got {brief(given)}, not a dict with an action for each of {self.agents}."
            )
        result = self._advance(actions)
        self.agents = self._still_playing()
        return result

    def restore(self, snapshot: Snapshot) -> ByAgent:
        """Return to a snapshot, and give the observations there. A failure changes nothing."""
        observation = self._pipeline.restore(snapshot)
        self.agents = self._still_playing()
        return self._by_agent(observation, {}, self._game.playing)[0]
