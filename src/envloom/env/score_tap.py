"""Counts the score in the middle of a factory's wrappers, beneath those that serve training."""

import contextlib
from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from envloom.env import wrapper_kinds as kinds
from envloom.env.scoreboard import Scoreboard


def wrapper_above_score(wrappers: Sequence[Any]) -> int | None:
    """Which of `wrappers`, outermost first, takes in the true score. None if it comes out on top.

    The score is what the user's own statistics wrapper sees. Without one that sees whole games, it
    is what enters the innermost wrapper that is known to serve only training.
    """
    found: int | None = None
    for at, layer in reversed(list(enumerate(wrappers))):
        if kinds.keeps_statistics(layer):
            return None if all(map(kinds.leaves_scores_alone, wrappers[:at])) else at - 1
        if kinds.splits_games(layer):
            return at if found is None else found
        if found is None and kinds.changes_rewards_for_training(layer):
            found = at
    return found


class Tap:
    """Lies beneath `above` and feeds `board`. It changes nothing, and snapshots never see it."""

    env: Any

    def attach(self, above: Any, board: Scoreboard) -> None:
        self.above, self.board = above, board
        self._put_beneath(self)

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        self.board.leave_game()
        result = self.env.reset(*args, **kwargs)
        self.board.begin_game()
        return result

    def step(self, action: Any) -> Any:
        board = self.board
        started = perf_counter()
        result = self.env.step(action)
        board.simulator_seconds += perf_counter() - started
        board.steps += 1
        board.count(board.total(result[1]), any(result[2:-1]))  # old Gym has one flag, not two
        return result

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        self._put_beneath(self.env)
        try:
            yield
        finally:
            self._put_beneath(self)

    def _put_beneath(self, env: Any) -> None:
        self.above.env = env
        simulator: Any = vars(self.above).get("simulator")  # that of `wrap`, which steps it
        if getattr(simulator, "env", None) in (self, self.env):
            simulator.env = env


class ScoreTap(Tap, gymnasium.Wrapper[Any, Any, Any, Any]):
    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        return self.env.spec  # type: ignore[no-any-return]

    def __str__(self) -> str:
        return str(self.env)


class OldGymScoreTap(Tap):
    wraps_old_gym = True

    def __init__(self, env: Any) -> None:
        self.env = env

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)


def tap_beneath(above: Any, board: Scoreboard) -> Tap:
    env = above.env
    tap = ScoreTap(env) if isinstance(env, gymnasium.Env) else OldGymScoreTap(env)
    tap.attach(above, board)
    return tap
