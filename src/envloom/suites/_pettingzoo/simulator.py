"""What all PettingZoo simulators share, and the one for agents that move at once."""

import abc
import copy
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces

from envloom.core.frames import copied
from envloom.core.infos import copy_info, outcome_of
from envloom.core.quantities import Quantity, quantity_in
from envloom.core.simulator import ResetOptions, Transition
from envloom.core.spaces import Space, is_array, is_shareable, join, leaves, split
from envloom.core.team import (
    ACTION_MASK,
    ALIVE,
    OBSERVATION,
    STATE,
    AgentSpaces,
    Team,
    TeamSimulator,
    blank,
)
from envloom.errors import ConfigError, RefusedSnapshotError, UnsupportedError, brief
from envloom.snapshots import EnvState
from envloom.suites._pettingzoo.padding import common_space, own_numbers, padded, unpadded

ByAgent = dict[Any, Any]


class Report(NamedTuple):
    """What the environment says after a reset or a step."""

    observations: ByAgent
    rewards: ByAgent
    terminations: ByAgent
    truncations: ByAgent
    infos: ByAgent
    state: Any


class PettingZooSimulator(TeamSimulator):
    takes_turns: ClassVar[bool] = False

    def __init__(self, env: Any, state_space: Space | None, factory: Callable[[], Any]) -> None:
        agents = list(getattr(env, "possible_agents", ()))
        if not agents:
            raise UnsupportedError(f"{env} lists no possible_agents, so its arrays have no size.")
        self.env = env
        self.render_mode = getattr(env, "render_mode", None)
        self.metadata = dict(getattr(env, "metadata", {}))  # type: ignore[misc]
        actions = AgentSpaces(agents, [env.action_space(agent) for agent in agents])
        declared = [env.observation_space(agent) for agent in agents]
        for space in (*declared, *actions.each, *([] if state_space is None else [state_space])):
            if not isinstance(space, spaces.Space) or not is_shareable(space):
                raise UnsupportedError(
                    f"{env} has the space {space}, which has no fixed size. Accepted: Box, "
                    "Discrete, MultiDiscrete, MultiBinary, and Dict or Tuple spaces of those."
                )
        is_discrete = all(isinstance(space, spaces.Discrete) for space in actions.each)
        self._holds_mask = [
            is_discrete and isinstance(space, spaces.Dict) and ACTION_MASK in space.spaces
            for space in declared
        ]
        seen = [
            _without_mask(space, spaces.Dict) if holds_mask else space
            for space, holds_mask in zip(declared, self._holds_mask, strict=True)
        ]
        self._unpadded = Team(
            AgentSpaces(agents, seen),
            actions,
            state_space,
            takes_turns=self.takes_turns,
            forbids_actions=any(self._holds_mask),
        )
        self._adopt(self._unpadded)
        self._env_state = EnvState(env, given=[factory])
        self._infos: ByAgent = {}
        self._leavers: dict[Any, tuple[Any, Any]] = {}
        """The last observation and info of each agent that has left during this agents' step."""

    @abc.abstractmethod
    def _begin(self, seed: int | None, options: ResetOptions) -> Report: ...

    @abc.abstractmethod
    def _move(self, actions: Any) -> Report: ...

    def pad_agents(self) -> None:
        team = self._unpadded
        seen, actions = (
            AgentSpaces(team.agents, [common_space(own.each)] * len(team.agents))
            for own in (team.observations, team.actions)
        )
        own = own_numbers(team.actions.each) if team.has_masks and not team.actions.alike else None
        added = None if own is None else ~own
        self._adopt(
            dataclasses.replace(team, observations=seen, actions=actions, padded_actions=added)
        )

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        if seed is not None:
            self.rng = _own_generator(seed)
        self.left, self._leavers = {}, {}
        report = self._begin(seed, options)
        self.scores = np.zeros(len(self.team.agents))
        self.playing = self._listed()
        self._show(report, self.playing)

    def begin_agent_step(self) -> None:
        self._leavers = {}

    def state(self) -> Any:
        return copy.deepcopy(self.env.state()) if self.team.state_space is None else super().state()

    def play(self, actions: Any) -> Transition:
        agents, report = self.team.agents, self._move(actions)
        terminations, truncations = report.terminations, report.truncations
        leaving = {
            agent: (bool(terminations.get(agent)), bool(truncations.get(agent)))
            for agent in agents
            if agent not in self.left and (terminations.get(agent) or truncations.get(agent))
        }
        self.left |= leaving
        self.playing = self._listed()
        self.rewards = np.array([float(report.rewards.get(agent, 0.0)) for agent in agents])
        # One that was only cut short could have gone on, and its value is still wanted.
        cut_short = [agent for agent, (terminated, _) in leaving.items() if not terminated]
        observations, infos = report.observations, report.infos
        for agent in leaving.keys() & observations.keys():
            self._leavers[agent] = copied(observations[agent]), copy_info(infos.get(agent) or {})
        for agent, last in self._leavers.items():
            observations[agent], infos[agent] = last
        waiting = [agent for agent in self._leavers if not self.left[agent][0]]
        self._show(report, [*self.playing, *cut_short, *waiting])
        has_ended = not self.playing
        return float(self.rewards.sum()), has_ended and not cut_short, has_ended and bool(cut_short)

    def info(self) -> dict[str, Any]:
        return self._infos

    def outcome(self) -> dict[str, Any]:
        infos = [self._infos.get(agent, {}) for agent in self.team.agents]
        for info in infos:
            inner = outcome_of(info)
            # One of envloom's own lies beneath some wrappers, and knows the true scores.
            if inner and np.shape(inner.get("agent_scores", 0)) == self.scores.shape:
                return {key: inner[key] for key in inner.keys() - {"steps", "seconds"}}
        outcome = super().outcome()
        verdicts = {bool(info["won"]) for info in infos if "won" in info}
        if len(verdicts) == 1:
            outcome["won"] = verdicts.pop()
        elif verdicts:
            outcome["agent_wins"] = np.array([bool(info.get("won")) for info in infos])
        elif (self.takes_turns or len(infos) == 2) and self.scores.sum() == 0:
            outcome["agent_wins"] = self.scores > 0
        return outcome

    def quantity(self, path: str) -> Quantity:
        return quantity_in(self.env, path)

    def render(self) -> Any:
        return self.env.render()

    def reseed(self, seed: int) -> None:
        generator = getattr(self.env.unwrapped, "np_random", None)
        if not isinstance(generator, np.random.Generator):
            raise UnsupportedError(f"{self.env} has no np_random, so it cannot be reseeded.")
        # In place, since the game may have shared it.
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
        self.rng = _own_generator(seed)

    def save(self) -> Any:
        """Agents go by their places, since their names need not be plain data."""
        _refuse_mpes_noise(self.env.unwrapped)
        place, observation = self.team.agents.index, self.observation
        own = {
            "observation": [
                np.asarray(part) for part in split(self.observation_space, observation)
            ],
            "scores": self.scores,
            "generator": self.rng,
            "playing": list(map(place, self.playing)),
            "present": [at for at, agent in enumerate(self.team.agents) if agent in self.present],
            "retired": list(map(place, self.retired)),
            "left": {place(agent): ending for agent, ending in self.left.items()},
        }
        return {"layers": self._env_state.save(), **copy.deepcopy(own)}

    def load(self, state: Any) -> None:
        self._env_state.load(state["layers"])
        own = copy.deepcopy({key: part for key, part in state.items() if key != "layers"})
        agents = self.team.agents
        self.observation = join(self.observation_space, iter(own["observation"]))
        self.scores, self.rng = own["scores"], own["generator"]
        self.playing, self.retired = ([agents[at] for at in own[k]] for k in ("playing", "retired"))
        self.present = {agents[at] for at in own["present"]}
        self.left = {agents[at]: ending for at, ending in own["left"].items()}
        self._infos, self._leavers = {}, {}

    def close(self) -> None:
        self.env.close()

    def _adopt(self, team: Team) -> None:
        super().__init__(team)
        self._blanks = [blank(space) for space in team.observations.each]
        self._open_masks: list[np.ndarray] = []
        """For an agent that is given none."""
        if team.has_masks:
            sizes: list[Any] = list(
                zip(team.actions.each, self._unpadded.actions.each, strict=True)
            )
            self._open_masks = [(np.arange(all_.n) < own.n).astype(np.int8) for all_, own in sizes]

    def _listed(self) -> list[Any]:
        listed = self.env.agents
        if strangers := set(listed).difference(self.team.agents):
            raise ConfigError(f"The possible_agents of {self.env} lack {brief(strangers)}.")
        return [agent for agent in listed if agent not in self.left]

    def _state(self) -> Any:
        space = self.team.state_space
        return None if space is None else _fitted(space, self.env.state(), STATE)

    def _action_of(self, actions: Any, at: int) -> Any:
        action, own = self.team.actions.part(actions, at), self._unpadded.actions
        is_padded = self.team.actions.alike and not own.alike
        return unpadded(own.each[at], action) if is_padded else action

    def _show(self, report: Report, alive: list[Any]) -> None:
        team, own, observations = self.team, self._unpadded, report.observations
        is_padded = team.observations.alike and not own.observations.alike
        self._infos = {
            key: one for key, one in report.infos.items() if one and isinstance(one, dict)
        }
        self.present = {*alive, *observations}
        seen, masks = list(self._blanks), list(self._open_masks)
        for at, agent in enumerate(team.agents):
            mask = self._infos[agent].get(ACTION_MASK) if agent in self._infos else None
            if mask is not None and team.has_masks:
                self.refuse_held_actions()
            if agent in observations:
                value = observations[agent]
                if self._holds_mask[at]:
                    mask, value = value[ACTION_MASK], _without_mask(value, dict)
                value = _fitted(own.observations.each[at], value, agent)
                seen[at] = padded(team.observations.each[at], value) if is_padded else value
            # With turns only the mover is held to its mask, so the others' can stay as they are.
            if mask is not None and team.has_masks and (self.takes_turns or agent in alive):
                given = _mask(own.actions.each[at], mask, agent)
                masks[at] = np.zeros_like(masks[at])
                masks[at][: len(given)] = given
        self.observation = {OBSERVATION: team.observations.joined(seen)}
        if team.has_masks:
            self.observation[ACTION_MASK] = team.joined_masks(masks)
        self.observation[ALIVE] = np.array([agent in alive for agent in team.agents], np.int8)
        if team.state_space is not None:
            self.observation[STATE] = report.state


class ParallelSimulator(PettingZooSimulator):
    def _begin(self, seed: int | None, options: ResetOptions) -> Report:
        observations, infos = self.env.reset(seed=seed, options=options)
        return Report(observations, {}, {}, {}, infos, self._state())

    def _move(self, actions: Any) -> Report:
        playing = set(self.playing)
        observations, rewards, terminations, truncations, infos = self.env.step(
            {
                agent: self._action_of(actions, at)
                for at, agent in enumerate(self.team.agents)
                if agent in playing
            }
        )
        return Report(
            dict(observations), rewards, terminations, truncations, dict(infos), self._state()
        )


def _refuse_mpes_noise(game: Any) -> None:
    """Snapshots pass over the code that draws it, since every scenario leaves it off."""
    for agent in getattr(getattr(game, "world", None), "policy_agents", ()):
        if getattr(agent, "u_noise", None) or getattr(agent, "c_noise", None):
            raise RefusedSnapshotError(
                f"{game} cannot be saved: its agents' noise comes from NumPy's global generator."
            )


def _own_generator(seed: int) -> np.random.Generator:
    """A stream apart from the environment's own and from a random policy's."""
    return np.random.default_rng(np.random.SeedSequence(seed).spawn(2)[1])


def _without_mask(whole: Mapping[str, Any], kind: Any) -> Any:
    rest = [(key, part) for key, part in whole.items() if key != ACTION_MASK]
    return whole[OBSERVATION] if [key for key, _ in rest] == [OBSERVATION] else kind(rest)


def _mask(space: Any, given: Any, agent: Any) -> np.ndarray:
    mask: np.ndarray = np.asarray(given) != 0
    if mask.shape != (space.n,):
        raise ConfigError(f"The action_mask of {agent!r} has shape {mask.shape}, for {space}.")
    return mask


def _fitted(space: Space, value: Any, owner: Any) -> Any:
    """A copy in the declared dtype. A wrong shape would be broadcast, and a fraction cut off."""
    if not is_array(space):
        pairs = zip(leaves(space), split(space, value), strict=True)
        return join(space, (_fitted(leaf, part, owner) for leaf, part in pairs))
    array, dtype = np.asarray(value), np.dtype(space.dtype)
    if array.shape != space.shape or (array.dtype.kind == "f" != dtype.kind):
        raise ConfigError(
            f"The environment has the space {space} for {owner!r}, but gives {array.dtype} with "
            f"shape {array.shape}. Declare a space that holds all of them."
        )
    return array.astype(dtype)
