"""One row of an `ArraySimulator` as an ordinary simulator, for a pipeline to stand on."""

import collections
from typing import Any

import numpy as np

from envloom.core.batched_simulator import ArraySimulator
from envloom.core.simulator import ResetOptions, Simulator, Transition
from envloom.core.spaces import join, split
from envloom.core.team import TeamSimulator


class ArrayRow(Simulator):
    """The arrays move first. This tells the stages above it what they did."""

    def __init__(
        self,
        simulator: ArraySimulator,
        row: int,
        observations: list[np.ndarray],
        frames: np.ndarray,
    ) -> None:
        plain = simulator.plain
        self.observation_space, self.action_space = plain.observation_space, plain.action_space
        self.render_mode = plain.render_mode
        self.metadata = plain.as_env().metadata  # type: ignore[misc]
        self.transitions: collections.deque[Transition] = collections.deque()
        """The frames that the arrays have played, and the stages have yet to see."""
        self._simulator, self._row, self._frames = simulator, row, frames
        self._parts = [column[row, ...] for column in observations]
        self._observation = join(self.observation_space, iter(self._parts))

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.transitions.clear()

    def step(self, action: Any) -> Transition:
        return self.transitions.popleft()

    def observe(self) -> Any:
        return self._observation

    def outcome(self) -> dict[str, Any]:
        outcomes = self._simulator.outcomes(np.array([self._row])).items()
        return {key: values[0] if values.ndim > 1 else values.item() for key, values in outcomes}

    def reseed(self, seed: int) -> None:
        self.shown().reseed(seed)

    def render(self) -> Any:
        return self.shown().render()

    def shown(self) -> Simulator:
        """The plain simulator, put where this row is."""
        self._simulator.show(self._row, int(self._frames[self._row]))
        return self._simulator.plain

    def save(self) -> Any:
        return self._simulator.save(self._row, int(self._frames[self._row]))

    def load(self, state: Any) -> None:
        self.transitions.clear()
        observation = self._simulator.load(self._row, state)
        for ours, part in zip(self._parts, split(self.observation_space, observation), strict=True):
            ours[...] = part


class TeamRow(ArrayRow, TeamSimulator):
    """A row whose agents all get the team's reward."""

    def __init__(self, simulator: ArraySimulator, *arguments: Any) -> None:
        assert isinstance(simulator.plain, TeamSimulator)
        TeamSimulator.__init__(self, simulator.plain.team)
        ArrayRow.__init__(self, simulator, *arguments)

    def step(self, action: Any) -> Transition:
        return self.play(action)

    def play(self, actions: Any) -> Transition:
        transition = self.transitions.popleft()
        self.rewards = np.full(len(self.team.agents), transition[0])
        return transition
