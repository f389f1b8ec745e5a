"""The true score of a game, kept beneath every stage so that none can alter it."""

from time import perf_counter
from typing import Any

import numpy as np

from envloom.core.dynamics import in_python
from envloom.core.simulator import Layer, ResetOptions, Simulator, Transition

OUTCOME_KEYS = ("score", "steps", "frames", "seconds")


class Score(Layer):
    """Counts every frame and reward of a game, which may span several of the agent's episodes.

    These methods run interpreted or compiled. `Scoreboard` adds what only Python needs.
    """

    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator
        self.observation_space = simulator.observation_space
        self.action_space = simulator.action_space
        self.raw_reward = 0.0
        """The reward since the agent's step began."""
        self.unreported = 0.0
        """The reward that the watchers have yet to be given. Their steps span many of ours."""
        self.games = self.all_frames = 0
        self.result = np.zeros(len(OUTCOME_KEYS) + 1)
        """The values of OUTCOME_KEYS for the last finished game, and whether it was cut short."""
        self.is_watched = True
        """Whether Python is told of each game's end."""
        self.is_filmed = False
        """Whether Python is told before each frame."""
        self.begin_game()

    def begin_game(self) -> None:
        self.games += 1
        self.score = 0.0
        self.steps = 0
        self.frames = 0
        self.finished = False
        self.resumable = False
        """Set by a stage that ended the episode and wants the next one in the same game."""
        self.lost_life = False
        """Whether a lost life ended the episode in the last step."""
        self.cut_short = False
        """Set where a lost life ends a game that had more."""
        self.began = perf_counter()

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        if self.resumable and seed is None:
            self.resumable = False
            return
        if self.is_watched:
            self.leave_game()
        self.simulator.reset(seed, options)
        self.begin_game()

    def step(self, action: Any) -> Transition:
        if self.is_filmed:
            self.before_frame()
        reward, terminated, truncated = self.simulator.step(action)
        self.count(reward, terminated or truncated)
        return reward, terminated, truncated

    def count(self, reward: float, has_ended: bool) -> None:
        """One frame."""
        self.frames += 1
        self.all_frames += 1
        self.resumable = False
        self.score += reward + self.simulator.hidden_score
        self.raw_reward += reward
        self.unreported += reward
        if has_ended:
            self.finish()

    def play(self, top: Layer, action: Any) -> Transition:
        """One step of the agent, through the stages up to `top`."""
        self.steps += 1
        self.raw_reward = 0.0
        transition = top.step(action)
        if (transition[1] or transition[2]) and not self.resumable:
            self.finish()
        return transition

    def begin(self, top: Layer, seed: int | None, options: ResetOptions) -> None:
        """The start of one of the agent's episodes."""
        top.reset(seed, options)
        self.resumable = False

    def finish(self) -> None:
        """Report the game, once. It is not the agent's until the agent has acted in it."""
        if self.finished or not self.steps:
            return
        self.finished = True
        result = self.result
        result[0], result[1], result[2] = self.score, self.steps, self.frames
        result[3], result[4] = perf_counter() - self.began, self.cut_short
        if self.is_watched:
            self.announce()

    def observe(self) -> Any:
        return self.simulator.observe()

    @in_python
    def leave_game(self) -> None:
        """A reset is about to replace the game."""

    @in_python
    def before_frame(self) -> None: ...

    @in_python
    def announce(self) -> None:
        """The game has finished."""
