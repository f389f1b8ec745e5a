"""A vector environment of teams, which refuses unavailable actions before any of them moves."""

from typing import Any

import numpy as np

from envloom.core.spaces import join, leaves, split
from envloom.core.team import ACTION_MASK, TEAM_KEY, Team
from envloom.vector.stepping import Stepper
from envloom.vector.vector_env import LoomVectorEnv


class _TeamStepper(Stepper):
    """Goes by the masks that the caller was last given.

    Those in the buffers will not do: a restarted worker replaces them unasked, and with
    `copy=False` the caller may write to them.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._team: Team = self.buffers.spec.metadata[TEAM_KEY]
        self._masks: list[np.ndarray] = []
        if self._team.has_masks:
            self._mask_space = self._team.observation_space[ACTION_MASK]
            self._masks = [
                np.zeros((len(self.all), *(leaf.shape or ())), np.int8)
                for leaf in leaves(self._mask_space)
            ]

    def vet(self, actions: list[np.ndarray], envs: np.ndarray) -> None:
        if self._masks:
            chosen = join(self.buffers.spec.action_space, iter(actions))
            masks = join(self._mask_space, (mask[envs] for mask in self._masks))
            self._team.require_available(chosen, masks, envs)

    def shown(self, ids: np.ndarray | None) -> None:
        if not self._masks:
            return
        buffers, rows = self.buffers, self.all if ids is None else ids
        observations = join(buffers.spec.observation_space, iter(buffers.observations))
        masks = self._team.enforced_masks(observations)
        # A row that shows a final observation is reset next, and its actions go unread.
        finals = rows[self.ended()[rows]]
        for kept, column in zip(self._masks, split(self._mask_space, masks), strict=True):
            kept[rows] = column[rows]
            kept[finals] = 1


class TeamVectorEnv(LoomVectorEnv):
    """What `make_vec` returns where each environment has several agents."""

    _stepper_class = _TeamStepper

    @property
    def possible_agents(self) -> list[Any]:
        """In the order of the agent axis."""
        return list(self.metadata[TEAM_KEY].agents)
