"""What the two PettingZoo interfaces share: a team's pipeline, read agent by agent."""

import abc
import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from envloom.core.actions import ActionChecker
from envloom.core.infos import free_key
from envloom.core.spaces import Space
from envloom.core.team import ACTION_MASK, ALIVE, OBSERVATION, TEAM_KEY, Team, TeamSimulator, blank
from envloom.env.pipeline import Pipeline
from envloom.env.snapshot import Snapshot
from envloom.errors import ActionError, brief
from envloom.support.files import FilePath

ByAgent = dict[Any, Any]
_ADDED = ("outcome", "raw_reward", ALIVE)


class TeamEnv(abc.ABC):
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self.plan = pipeline.plan
        self.metadata = {"name": self.plan.name, **pipeline.metadata}
        self.render_mode = pipeline.render_mode
        team: Team = self.metadata.pop(TEAM_KEY)
        self._team = team
        self._places = {agent: at for at, agent in enumerate(team.agents)}
        self.possible_agents = list(team.agents)
        self.agents: list[Any] = []
        # Copies, because agents that shared a space would share its seed.
        self.observation_spaces = {
            agent: copy.deepcopy(self._seen_space(at)) for agent, at in self._places.items()
        }
        self.action_spaces = {
            agent: copy.deepcopy(team.actions.each[at]) for agent, at in self._places.items()
        }
        if team.state_space is not None:
            self.state_space = team.state_space
        self._checkers = [ActionChecker(space) for space in team.actions.each]

    @property
    def _game(self) -> TeamSimulator:
        assert isinstance(self._pipeline.simulator, TeamSimulator)
        return self._pipeline.simulator

    def observation_space(self, agent: Any) -> Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: Any) -> Space:
        return self.action_spaces[agent]

    def state(self) -> Any:
        self._pipeline.require_begun()
        return self._game.state()

    def render(self) -> Any:
        self._pipeline.require_begun()
        return self._pipeline.render()

    def close(self) -> None:
        self._pipeline.close()

    def snapshot(self) -> Snapshot:
        return self._pipeline.snapshot()

    @abc.abstractmethod
    def restore(self, snapshot: Snapshot) -> ByAgent:
        """Return to a snapshot, and give the observations there. A failure changes nothing."""

    def snapshot_state(self) -> list[Any]:
        """For a snapshot of a factory that puts wrappers around this."""
        snapshot = self.snapshot()
        return [snapshot.identity, snapshot.state]

    def restore_state(self, state: list[Any]) -> None:
        self.restore(Snapshot(*state))

    def save(self, path: FilePath) -> None:
        self.snapshot().save(path)

    def load(self, path: FilePath) -> ByAgent:
        return self.restore(Snapshot.load(path))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _still_playing(self) -> list[Any]:
        return [] if self._pipeline.episode_over else list(self._game.playing)

    def _seen_space(self, at: int) -> Space:
        team = self._team
        if not team.has_masks:
            return team.observations.each[at]
        actions: Any = team.actions.each[at]
        mask = spaces.Box(0, 1, (int(actions.n),), np.int8)
        return spaces.Dict({OBSERVATION: team.observations.each[at], ACTION_MASK: mask})

    def _joint(self, actions: Mapping[Any, Any]) -> Any:
        team = self._team
        each = []
        for agent, at in self._places.items():
            try:
                is_playing = agent in actions
                each.append(
                    self._checkers[at].single(actions[agent])
                    if is_playing
                    else blank(team.actions.each[at])
                )
            except ActionError as error:
                raise ActionError(f"{brief(agent)}: {error}") from None
        joint = team.actions.joined(each)
        if team.has_masks:
            team.require_available(joint, team.enforced_masks(self._game.observation))
        return joint

    def _by_agent(
        self, observation: Any, info: dict[Any, Any], agents: list[Any]
    ) -> tuple[ByAgent, ByAgent]:
        shared = {key: value for key, value in info.items() if key not in self._places}
        observations, infos = {}, {}
        for agent in agents:
            view = self._team.view(observation, self._places[agent])
            observations[agent] = (
                {key: view[key] for key in (OBSERVATION, ACTION_MASK)}
                if self._team.has_masks
                else view[OBSERVATION]
            )
            infos[agent] = own = dict(info.get(agent, {}))
            for key, value in {**shared, ALIVE: bool(view[ALIVE])}.items():
                own[free_key(own, key) if key in _ADDED else key] = value
        return observations, infos

    def _advance(
        self, actions: Mapping[Any, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """A step, as told to those that were playing before it or are now."""
        game = self._game
        before, gone = list(game.playing), set(game.left)
        observation, reward, terminated, truncated, info = self._pipeline.step(self._joint(actions))
        listed = {*before, *game.playing, *(game.left.keys() - gone)}
        told = [agent for agent in self.possible_agents if agent in listed]
        rewards = np.broadcast_to(reward, len(self._places)).tolist()
        ends = {agent: game.left.get(agent, (terminated, truncated)) for agent in told}
        observations, infos = self._by_agent(observation, info, told)
        return (
            observations,
            {agent: rewards[self._places[agent]] for agent in told},
            {agent: ends[agent][0] for agent in told},
            {agent: ends[agent][1] for agent in told},
            infos,
        )
