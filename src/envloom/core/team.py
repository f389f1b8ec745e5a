"""Several agents in one environment: their arrays side by side, and the masks of their actions."""

import abc
import copy
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from envloom.core.simulator import Simulator, Transition
from envloom.core.spaces import Space, is_array, join, leaves, split
from envloom.errors import ActionError, RefusedOptionError, brief

OBSERVATION, ACTION_MASK, ALIVE, STATE = "observation", "action_mask", "alive", "state"
TURN = "turn"
TEAM_KEY = "envloom_team"
"""Where the metadata of an environment with several agents holds its `Team`."""


class AgentSpaces:
    """A space for each agent, as one: along an agent axis if all are alike, else by name.

    `axis` is where the agent axis lies: 0 in one environment, 1 in a batch.
    """

    def __init__(self, agents: Sequence[Any], each: Sequence[Space], alike: bool = True) -> None:
        """With `alike` false they go by name in any case."""
        self.agents = tuple(agents)
        self.each = tuple(each)
        self.alike = alike and all(space == each[0] for space in each)
        self._is_array = self.alike and is_array(each[0])
        self.space: Space = (
            batch_space(each[0], len(each))
            if self.alike
            else spaces.Dict(list(zip(agents, each, strict=True)))
        )

    def joined(self, values: Sequence[Any], axis: int = 0) -> Any:
        if not self.alike:
            return dict(zip(self.agents, values, strict=True))
        space = self.each[0]
        if axis == 0 and self._is_array:  # several times faster
            return np.array(values)
        columns = zip(*(split(space, value) for value in values), strict=True)
        return join(space, (np.stack(column, axis) for column in columns))

    def part(self, value: Any, at: int, axis: int = 0) -> Any:
        if not self.alike:
            return value[self.agents[at]]
        if self._is_array:
            return np.asarray(value).take(at, axis)
        space = self.each[0]
        return join(space, (np.asarray(leaf).take(at, axis) for leaf in split(space, value)))


@dataclasses.dataclass(eq=False)
class Team:
    """The agents of an environment, and how its observations, actions and rewards hold them."""

    observations: AgentSpaces
    actions: AgentSpaces
    state_space: Space | None
    reward_shape: tuple[int, ...] = ()
    takes_turns: bool = False
    """Whether a step is one agent's move. The others' actions then go unread."""
    shares_reward: bool = False
    """Whether every agent, alive or dead, is paid the team's one reward, as in a battle."""
    forbids_actions: bool = False
    """Whether it is known before the first reset that masks will rule some actions out."""
    padded_actions: np.ndarray | None = None
    """By agent, the discrete actions that padding added. Each plays that agent's first."""

    def __post_init__(self) -> None:
        self.agents = self.actions.agents
        self.has_masks = all(isinstance(space, spaces.Discrete) for space in self.actions.each)
        parts: list[tuple[str, Space]] = [(OBSERVATION, self.observations.space)]
        if self.has_masks:
            parts.append((ACTION_MASK, self._mask_space()))
        parts.append((ALIVE, spaces.MultiBinary(len(self.agents))))
        if self.takes_turns:
            parts.append((TURN, spaces.MultiBinary(len(self.agents))))
        if self.state_space is not None:
            parts.append((STATE, self.state_space))
        self.observation_space = spaces.Dict(parts)

    def joined_masks(self, masks: Sequence[np.ndarray], axis: int = 0) -> Any:
        if not self.actions.alike:
            return dict(zip(self.agents, masks, strict=True))
        return np.stack(masks, axis) if axis else np.array(masks)

    def view(self, observation: Mapping[str, Any], at: int, axis: int = 0) -> dict[str, Any]:
        """One agent's part of an observation, with the state that all share."""
        seen = {**observation, ALIVE: np.take(observation[ALIVE], at, axis)}
        if self.takes_turns:
            seen[TURN] = np.take(observation[TURN], at, axis)
        seen[OBSERVATION] = self.observations.part(observation[OBSERVATION], at, axis)
        if self.has_masks:
            masks = observation[ACTION_MASK]
            alike = self.actions.alike
            seen[ACTION_MASK] = np.take(masks, at, axis) if alike else masks[self.agents[at]]
        return seen

    def enforced_masks(self, observation: Mapping[str, Any]) -> Any:
        """The masks that actions are held to, for one environment or a batch."""
        masks = observation[ACTION_MASK]
        if self.padded_actions is not None:
            masks = np.where(self.padded_actions, masks[..., :1], masks)
        if not self.takes_turns:
            return masks
        turn = observation[TURN]
        if self.actions.alike:
            return masks * turn[..., None]
        return {agent: masks[agent] * turn[..., at, None] for at, agent in enumerate(self.agents)}

    def require_available(self, actions: Any, masks: Any, envs: np.ndarray | None = None) -> None:
        """For actions that fit their space: of one environment, or with a row for each of `envs`.

        An empty mask forbids nothing, since no action could satisfy it.
        """
        for agent, start, mask in self._groups(masks):
            if mask.all():
                continue
            chosen = np.asarray(actions if self.actions.alike else actions[agent])
            allowed = np.take_along_axis(mask, (chosen - start)[..., None], -1)[..., 0]
            if allowed.all() or not (refused := (allowed == 0) & mask.any(-1)).any():
                continue
            at = tuple(np.argwhere(refused)[0])
            name = self.agents[at[-1]] if self.actions.alike else agent
            place = "" if envs is None else f" in env {envs[at[0]]}"
            raise ActionError(
                f"Action {chosen[at]} is not available to {brief(name)}{place}. Its action_mask "
                f"allows {(np.flatnonzero(mask[at]) + start).tolist()}."
            )

    def sample(self, masks: Any, rng: np.random.Generator) -> Any:
        """Uniform among the available actions, for one environment or a batch."""
        drawn = {
            agent: (rng.random(mask.shape) + (mask != 0)).argmax(-1) + start
            for agent, start, mask in self._groups(masks)
        }
        return drawn[None] if self.actions.alike else drawn

    def _groups(self, masks: Any) -> Iterator[tuple[Any, int, np.ndarray]]:
        """The owner, first action and mask of each array. One with an agent axis has no owner."""
        each: Any = self.actions.each
        if self.actions.alike:
            yield None, int(each[0].start), masks
        else:
            for agent, space in zip(self.agents, each, strict=True):
                yield agent, int(space.start), masks[agent]

    def _mask_space(self) -> Space:
        # Not a Box, which a normaliser would take for something to standardise.
        each: Any = self.actions.each
        if self.actions.alike:
            return spaces.MultiBinary((len(each), int(each[0].n)))
        pairs = zip(self.agents, each, strict=True)
        return spaces.Dict([(agent, spaces.MultiBinary(int(space.n))) for agent, space in pairs])


def blank(space: Space) -> Any:
    """The value nearest to zero, which fills the place of an agent that is not in the game."""
    return join(space, map(_blank_leaf, leaves(space)))


def _blank_leaf(space: Any) -> np.ndarray:
    zeros = np.zeros(space.shape, space.dtype)
    if isinstance(space, spaces.Box):
        return np.asarray(zeros.clip(space.low, space.high))
    return np.asarray(zeros + getattr(space, "start", 0), space.dtype)


def team_of(env: Any) -> Team | None:
    """For one environment, a vector of them or a `ShardSpec`. None where there is one agent."""
    team: Team | None = env.metadata.get(TEAM_KEY)
    return team


def reward_shape_of(env: Any) -> tuple[int, ...]:
    team = team_of(env)
    return () if team is None else team.reward_shape


class TeamSimulator(Simulator):
    """Steps with the joint action, and gives the reward of the whole team."""

    holding_stage: str | None = None
    """The stage, if any, that plays an action again without asking the agents."""
    exposed = ("state",)

    def __init__(self, team: Team) -> None:
        self.team = team
        self.observation_space = team.observation_space
        self.action_space = team.actions.space
        self.rng = np.random.default_rng()
        self.observation: dict[str, Any] = {}
        self.rewards = np.zeros(len(team.agents))
        """Each agent's own, of the last step."""
        self.scores = np.zeros(len(team.agents))
        self.playing = list(team.agents)
        """The agents that PettingZoo lists. A unit that has died in a battle stays among them."""
        self.left: dict[Any, tuple[bool, bool]] = {}
        """Terminated and truncated, for each agent that has left this game."""
        self.present = set(team.agents)
        """The agents that the observation shows: those playing, and those that have just left."""
        self.retired: list[Any] = []
        """With turns, those that left at the last move, in the order in which they were told."""
        self.is_void = False
        """Set where the engine failed, so that the game which it cut short has no score."""

    @abc.abstractmethod
    def play(self, actions: Any) -> Transition:
        """Take available actions, and set `observation` and `rewards`."""

    def pad_agents(self) -> None:
        """Give all agents the same spaces. It is called before any stage is bound."""

    def begin_agent_step(self) -> None:
        """The frames that follow belong to a new step of the agents."""

    def state(self) -> Any:
        """A copy of the global view."""
        if self.team.state_space is None:
            raise NotImplementedError(f"{type(self).__name__} has no global state.")
        return copy.deepcopy(self.observation[STATE])

    def refuse_held_actions(self) -> None:
        if self.holding_stage is not None:
            raise RefusedOptionError(
                f"{self.holding_stage} would repeat an action that the next action_mask may "
                "forbid. Remove it."
            )

    def step(self, action: Any) -> Transition:
        if self.team.has_masks:  # a stage may have changed what the caller chose
            self.team.require_available(action, self.team.enforced_masks(self.observation))
        transition = self.play(action)
        self.scores = self.scores + self.rewards
        return transition

    def observe(self) -> Any:
        return self.observation

    def outcome(self) -> dict[str, Any]:
        return {"agent_scores": self.scores.copy()}
