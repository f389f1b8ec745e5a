"""A game that is scored further in than the pipeline that reports it, beneath users' wrappers."""

import contextlib
from collections.abc import Sequence
from typing import Any

from envloom.env import wrapper_kinds as kinds
from envloom.env.score_tap import Tap
from envloom.env.scoreboard import Scoreboard
from envloom.errors import UnsupportedError


class InnerGame:
    """Gives each game one outcome, whatever the wrappers in between make of its episodes.

    An episode that a wrapper ends is the end of the game, unless a wrapper may resume that game.
    Then the next reset decides: the game is over if that reset reaches the simulator.
    """

    def __init__(
        self, board: Scoreboard, wrappers: Sequence[Any], boards: list[Scoreboard], tap: Tap | None
    ) -> None:
        self.board = board
        self._boards = boards
        """Those of the pipelines from the reporting one inwards, whose stages may resume a game."""
        self._tap = tap
        self._resuming = [layer for layer in wrappers if kinds.may_resume_games(layer)]
        self._first_lives = 0
        """At the start of the episode."""
        self._game = self._steps = 0
        """The number of the last game in which the agent acted, and its steps there."""
        self._undecided: str | None = None
        """How the episode ended, while the next reset is yet to show if the game did too."""
        self._outcome: dict[str, Any] | None = None
        self.raw_reward = 0.0
        board.watchers.append(self)

    @property
    def goes_on(self) -> bool:
        if self.board.finished:
            return False
        return self._undecided is not None or any(board.resumable for board in self._boards)

    def before_step(self) -> None:
        board = self.board
        if board.games != self._game:
            self._game, self._steps, board.finished = board.games, 0, False
        self._steps += 1
        board.share_rewards()
        self._undecided, self.raw_reward = None, 0.0

    def before_reset(self, seeded: bool) -> None:
        if seeded and self._undecided == "terminated" and self._has_lost_a_life():
            self._undecided = None  # abandoned after a lost life

    def after_reset(self) -> None:
        self._undecided, self._first_lives = None, self._lives()

    def episode_ended(self, terminated: bool) -> None:
        if self.board.finished or self.goes_on:
            return
        # Baselines' wrapper and its copies say whether their reset will begin a new game.
        if any(not vars(layer).get("was_real_done", False) for layer in self._resuming):
            self._undecided = "terminated" if terminated else "truncated"
        else:
            self._finish(terminated)

    def report(self, ended: bool) -> tuple[float, dict[str, Any] | None]:
        """The raw reward of the last step, and the outcome that is due."""
        own, board = self._boards[0], self.board
        outcome, self._outcome = self._outcome, None
        if outcome and ended and self._tap is not None and board.games == self._game:
            outcome |= own.simulator.outcome()  # which reads the info of the whole step
        if not board.has_array_rewards:
            board.share_rewards()
            return self.raw_reward, outcome
        # The wrappers say what the objectives are worth.
        return own.raw_reward, {**outcome, "score": own.score} if outcome and ended else outcome

    def game_finished(self, outcome: dict[str, Any]) -> None:
        if self.board.games == self._game and self._steps:
            self._outcome = {**outcome, "steps": self._steps}

    def game_interrupted(self) -> None:
        if self._undecided is not None:
            self._finish(self._undecided == "terminated")

    def hidden(self) -> contextlib.AbstractContextManager[None]:
        """While the simulator is saved or loaded, its wrappers are as the user built them."""
        return contextlib.nullcontext() if self._tap is None else self._tap.lifted()

    def save(self) -> dict[str, Any]:
        state = {"steps": self._steps * (self.board.games == self._game), "ended": self._undecided}
        state["lives"] = self._first_lives
        return state if self._tap is None else {**state, "score": self.board.save()}

    def load(self, state: dict[str, Any] | None) -> None:
        """`state` is None in a snapshot from before games were followed here."""
        if self._tap is not None:
            self.board.load(state["score"] if state else self._boards[0].save())
        self._steps = state["steps"] if state else self.board.steps
        self._undecided = state["ended"] if state else None
        self._first_lives = (state or {}).get("lives", self._lives())
        self._game, self._outcome = self.board.games, None

    def _finish(self, terminated: bool) -> None:
        lost_a_life = terminated and self._has_lost_a_life()
        self.board.cut_short = lost_a_life or any(board.cut_short for board in self._boards)
        self.board.finish()

    def _has_lost_a_life(self) -> bool:
        """In this episode, and not the last one."""
        return 0 < self._lives() < self._first_lives

    def _lives(self) -> int:
        try:
            return self.board.simulator.lives()
        except UnsupportedError:
            return 0
