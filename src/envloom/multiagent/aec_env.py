"""One environment whose agents take turns, behind PettingZoo's AEC interface."""

import copy
from typing import Any

from pettingzoo import AECEnv

from envloom.core.frames import copied
from envloom.core.team import TURN
from envloom.env.snapshot import Snapshot
from envloom.errors import ActionError, OrderError, brief, unknown
from envloom.multiagent.team_env import ByAgent, TeamEnv

_SAVED = (
    *("agents", "agent_selection", "rewards", "_cumulative_rewards"),
    *("terminations", "truncations", "_observations"),
)
_SNAPSHOT_KEY = "turns"


class LoomAECEnv(TeamEnv, AECEnv):  # type: ignore[misc]
    """What `make` returns where several agents take turns."""

    terminations: ByAgent
    truncations: ByAgent
    infos: ByAgent
    _cumulative_rewards: ByAgent
    _observations: ByAgent

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._take_up(*self._pipeline.reset(seed=seed, options=options))

    def observe(self, agent: Any) -> Any:
        self._pipeline.require_begun()
        if agent not in self._places:
            raise unknown("agent", agent, map(str, self.possible_agents))
        return copied(self._observations.get(agent))

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._require_game()
        return super().last(observe)  # type: ignore[no-any-return]

    def step(self, action: Any) -> None:
        self._require_game()
        agent = self.agent_selection
        if self._is_out(agent):
            if action is not None:
                raise ActionError(f"{brief(agent)} is out of the game, so its action is None.")
            self.agents.remove(agent)
            for told in (self.terminations, self.truncations, self.infos, self._cumulative_rewards):
                del told[agent]
            self.rewards = dict.fromkeys(self.agents, 0.0)
        else:
            step = self._advance({agent: action})
            observations, self.rewards, self.terminations, self.truncations, self.infos = step
            self._observations |= observations
            self.agents = list(observations)
            owed = {**self._cumulative_rewards, agent: 0.0}
            self._cumulative_rewards = {a: owed.get(a, 0.0) + r for a, r in self.rewards.items()}
        self._select()

    def snapshot(self) -> Snapshot:
        """It also holds the rewards that agents have yet to read."""
        game = self._pipeline.snapshot()
        own = copy.deepcopy({name: getattr(self, name) for name in _SAVED})
        return Snapshot(game.identity, {**game.state, _SNAPSHOT_KEY: own})

    def restore(self, snapshot: Snapshot) -> ByAgent:
        """Return to a snapshot, and give the observations there. A failure changes nothing."""
        self._take_up(self._pipeline.restore(snapshot), {})
        own = snapshot.state.get(_SNAPSHOT_KEY, {})  # a row of a vector owes no rewards
        for name in own.keys() & _SAVED:
            setattr(self, name, copy.deepcopy(own[name]))
        self.infos = {agent: self.infos.get(agent, {}) for agent in self.agents}
        return {agent: self.observe(agent) for agent in self.agents}

    def _take_up(self, observation: Any, info: dict[Any, Any]) -> None:
        self.agents = self._still_playing()
        self._observations, self.infos = self._by_agent(observation, info, self.agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict(self.rewards)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict(self.terminations)
        self._select()

    def _select(self) -> None:
        """Those that are out of the game are told so before anybody moves again."""
        game = self._game
        mover = self.possible_agents[game.observation[TURN].argmax()]
        out = (a for a in (*game.retired, mover, *self.agents) if self._is_out(a))
        self.agent_selection: Any = next(out, mover)

    def _is_out(self, agent: Any) -> bool:
        return bool(self.terminations.get(agent) or self.truncations.get(agent))

    def _require_game(self) -> None:
        self._pipeline.require_begun()
        if not self.agents:
            raise OrderError("The game has ended. Call reset() first.")
