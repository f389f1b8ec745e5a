"""Stages that change the reward that the agent sees. The score stays the true one."""

import abc
from typing import Any, ClassVar

import numpy as np

from envloom.core.simulator import Transition
from envloom.core.stage import Role, Stage
from envloom.errors import RefusedOptionError
from envloom.support.values import Positive, Real


class RewardMap(Stage, abc.ABC):
    """Maps each reward to another, and remembers nothing."""

    saved: ClassVar[tuple[str, ...] | None] = ()
    reads_observations: ClassVar[bool] = False

    @abc.abstractmethod
    def apply(self, reward: float) -> float: ...

    def apply_to_each(self, rewards: Any) -> Any:
        return np.vectorize(self.apply, otypes=[float])(rewards)

    def step(self, action: Any) -> Transition:
        reward, terminated, truncated = self.inner.step(action)
        return mapped_reward(self, reward), terminated, truncated


def mapped_reward(stage: RewardMap, reward: Any) -> Any:
    """An array has one reward for each objective."""
    return stage.apply_to_each(reward) if type(reward) is np.ndarray else stage.apply(reward)


class ScaleReward(RewardMap):
    """Multiplies the reward by `factor`."""

    role: ClassVar[Role | None] = Role.REWARD_SCALE
    factor: Real

    def apply(self, reward: float) -> float:
        return reward * self.factor


class SignReward(RewardMap):
    """Replaces the reward by -1, 0 or 1."""

    role: ClassVar[Role | None] = Role.REWARD_CLIP

    def apply(self, reward: float) -> float:
        return 1.0 if reward > 0 else -1.0 if reward < 0 else reward


class ClampReward(RewardMap):
    """Holds the reward between -`bound` and `bound`."""

    role: ClassVar[Role | None] = Role.REWARD_CLIP
    bound: Positive = 1.0

    def apply(self, reward: float) -> float:
        return (
            self.bound if reward > self.bound else -self.bound if reward < -self.bound else reward
        )


class NoNegativeReward(RewardMap):
    """Replaces a negative reward by 0."""

    def apply(self, reward: float) -> float:
        return 0.0 if reward < 0 else reward


class TeamReward(Stage):
    """Gives one reward for the whole team in place of one for each agent."""

    role: ClassVar[Role | None] = Role.TEAM_REWARD
    reads_observations: ClassVar[bool] = False

    def setup(self) -> None:
        raise RefusedOptionError("team_reward needs an environment with several agents.")
