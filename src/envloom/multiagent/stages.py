"""Runs a plan's stages where there are several agents."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from envloom.core.simulator import Layer, ResetOptions, Transition
from envloom.core.spaces import is_shareable
from envloom.core.stage import Filter, HistoryStage, Role, Stage
from envloom.core.team import OBSERVATION, AgentSpaces, Team, TeamSimulator, blank
from envloom.errors import RefusedOptionError
from envloom.stages.endings import Limit
from envloom.stages.padding import PadAgents
from envloom.stages.randomize import Randomize
from envloom.stages.repeat import Repeat
from envloom.stages.rewards import RewardMap, TeamReward


def for_team(stages: Sequence[Stage], simulator: TeamSimulator) -> list[Stage]:
    """What to bind in place of `stages`. Each agent gets its own filters, history and rewards."""
    kinds = set(map(type, stages))
    if PadAgents in kinds:
        simulator.pad_agents()
    rest = [stage for stage in stages if type(stage) not in (TeamReward, PadAgents)]
    # Limits go beneath, where they can be compiled.
    limits = list(itertools.takewhile(lambda stage: isinstance(stage, Limit | Randomize), rest))
    arranged: list[Stage] = [*limits, _AgentRewards(shared=TeamReward in kinds)]
    for is_each_agents, run in itertools.groupby(rest[len(limits) :], _is_each_agents):
        if is_each_agents:
            arranged.append(_EachAgent(tuple(run)))
        else:
            arranged += [_for_whole_team(stage, simulator) for stage in run]
    return arranged


def team_above(stages: Sequence[Any]) -> Team:
    """The team as the outermost of these bound stages shows it."""
    team: Team = next(s.team for s in reversed(stages) if isinstance(s, _AgentRewards | _EachAgent))
    return team


def is_agent_rewards(stage: Stage) -> bool:
    """A compiled row of a team does without it, since all its agents get the team's reward."""
    return isinstance(stage, _AgentRewards)


def _is_each_agents(stage: Stage) -> bool:
    maps_values = stage.role is not None and stage.role >= Role.CROP
    return maps_values or isinstance(stage, Filter | HistoryStage | RewardMap)


def _for_whole_team(stage: Stage, simulator: TeamSimulator) -> Stage:
    if stage.role in (Role.REPEAT, Role.STICKY):
        if simulator.team.takes_turns:
            raise RefusedOptionError(f"{stage!r} would repeat an action in another agent's turn.")
        simulator.holding_stage = repr(stage)
        if simulator.team.forbids_actions:
            simulator.refuse_held_actions()
    if not isinstance(stage, Limit | Repeat) and stage.role is not Role.STICKY:
        raise RefusedOptionError(
            f"{stage!r} is for one agent. Several can have limits, repeats, sticky actions, "
            "filters, stacks, and rewards that are scaled or clipped."
        )
    return stage


class _AgentRewards(Stage):
    """Lies near the scoreboard, which counts the team's reward, and hands on the agents' own."""

    saved: ClassVar[tuple[str, ...] | None] = ()
    shared: bool

    def setup(self) -> None:
        assert isinstance(self.simulator, TeamSimulator)
        self._game = self.simulator
        team = self._game.team
        shape = () if self.shared else (len(team.agents),)
        self.team = dataclasses.replace(team, reward_shape=shape)
        self._agent_step = (0, 0)

    def step(self, action: Any) -> Any:
        if self._agent_step != (self.board.games, self.board.steps):
            self._agent_step = self.board.games, self.board.steps
            self._game.begin_agent_step()
        reward, terminated, truncated = self.inner.step(action)
        if self._game.is_void:
            self.board.outcome = None
        return reward if self.shared else self._game.rewards, terminated, truncated


class _AgentEnv(Layer):
    """What one agent's stages take for their environment. The team has moved when they step it."""

    def __init__(self, beneath: Layer, team: Team, at: int) -> None:
        self._beneath, self._spaces, self._at = beneath, team.observations, at
        self.observation_space = team.observations.each[at]
        self.action_space = team.actions.each[at]
        self.transition: Transition = (0.0, False, False)

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        pass

    def step(self, action: Any) -> Transition:
        return self.transition

    def observe(self) -> Any:
        return self._spaces.part(self._beneath.observe()[OBSERVATION], self._at)


class _EachAgent(Stage):
    """A copy of `stages` for each agent. Masks and the state pass by unchanged."""

    stages: tuple[Any, ...]

    def __repr__(self) -> str:
        return "For each agent"

    def setup(self) -> None:
        beneath: Any = self.inner
        while not isinstance(beneath, _AgentRewards | _EachAgent):
            beneath = beneath.inner
        team: Team = beneath.team
        self._agent_envs = [_AgentEnv(self.inner, team, at) for at in range(len(team.agents))]
        self._bound: list[Stage] = []
        self._tops: list[Layer] = []
        for agent_env in self._agent_envs:
            top: Layer = agent_env
            for stage in self.stages:
                top = bound = stage.bind(top, self.board)
                self._bound.append(bound)
            if not is_shareable(top.observation_space):
                raise RefusedOptionError(f"{top.observation_space} has no fixed size.")
            self._tops.append(top)
        seen = AgentSpaces(team.agents, [top.observation_space for top in self._tops])
        self.team: Team = dataclasses.replace(team, observations=seen)
        self.observation_space = self.team.observation_space
        self._blanks = [blank(top.observation_space) for top in self._tops]
        self._shown = self._present()
        self._seeds: dict[int, int] = {}
        """For agents that have not played since a seeded reset."""

    def _present(self) -> list[int]:
        assert isinstance(self.simulator, TeamSimulator)
        return [at for at, agent in enumerate(self.team.agents) if agent in self.simulator.present]

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.inner.reset(seed, options)
        if seed is not None:
            self._seeds = dict.fromkeys(range(len(self._tops)), seed)
        self._shown = self._present()
        for at in self._shown:
            self._tops[at].reset(self._seeds.pop(at, None), options)

    def step(self, action: Any) -> Any:
        reward, terminated, truncated = self.inner.step(action)
        rewards = np.broadcast_to(reward, len(self._agent_envs)).tolist()
        before, self._shown = self._shown, self._present()
        for at, top in enumerate(self._tops):
            has_joined = at in self._shown and at not in before
            if has_joined:
                top.reset(self._seeds.get(at), None)
            if at in self._shown:
                self._agent_envs[at].transition = rewards[at], terminated, truncated
                rewards[at] = top.step(self.team.actions.part(action, at))[0]
            else:
                rewards[at] = self._mapped(rewards[at])
            if has_joined:  # that step was for its reward; its history begins here
                top.reset(self._seeds.pop(at, None), None)
        return np.array(rewards) if self.team.reward_shape else rewards[0], terminated, truncated

    def _mapped(self, reward: float) -> float:
        for stage in self.stages:
            reward = stage.apply(reward) if isinstance(stage, RewardMap) else reward
        return reward

    def observe(self) -> Any:
        each = list(self._blanks)
        for at in self._shown:
            each[at] = self._tops[at].observe()
        return {**self.inner.observe(), OBSERVATION: self.team.observations.joined(each)}

    def save(self) -> dict[str, Any]:
        return {"stages": [stage.save() for stage in self._bound], "seeds": dict(self._seeds)}

    def load(self, state: dict[str, Any]) -> None:
        self._shown, self._seeds = self._present(), dict(state.get("seeds", {}))
        for stage, saved in zip(self._bound, state["stages"], strict=True):
            stage.load(saved)
