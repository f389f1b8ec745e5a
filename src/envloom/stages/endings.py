"""Stages that end the agent's episode before the simulator does."""

from typing import Any, ClassVar, Literal

from envloom.core.frames import NO_FRAME
from envloom.core.simulator import Layer, ResetOptions, Transition
from envloom.core.stage import Role, Stage
from envloom.stages.repeat import MaxRepeat
from envloom.stages.starts import require_own_actions, reset_after_episode_end
from envloom.support.values import Count


class LifeLossNoop(Stage):
    """After a step that loses a life, plays one no-op frame, which replaces the step's last one.

    That frame's reward is dropped. As in SPR, lives are counted only at a game's start and after
    a loss, so a life that was won in between goes unnoticed when it is lost.
    """

    saved: ClassVar[tuple[str, ...] | None] = ("lives",)
    reads_observations: ClassVar[bool] = False
    links: ClassVar[tuple[str, ...]] = ("inner", "_frames")

    def setup(self) -> None:
        require_own_actions(self, noop=True)
        repeat = next((s for s in self.stages_beneath() if s.role is Role.REPEAT), None)
        self._frames = (repeat or self).inner
        self._pool = repeat if isinstance(repeat, MaxRepeat) else None
        self.lives, self.lost_life = self.simulator.lives(), False

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.inner.reset(seed, options)
        self.lives = self.simulator.lives()

    def step(self, action: Any) -> Transition:
        reward, terminated, truncated = self.inner.step(action)
        self.lost_life = 0 < self.simulator.lives() < self.lives
        if self.lost_life and not (terminated or truncated):
            _, terminated, truncated = self._frames.step(self.simulator.noop_action)
            self.lives = self.simulator.lives()
            _replace_last_frame(self._pool, self._frames)
        return reward, terminated, truncated


# Compiled code drops the branch on None only where that is an argument.


def _replace_last_frame(pool: MaxRepeat | None, frames: Layer) -> None:
    if pool is not None:
        pool.newest = frames.keep()


def _show_last_frame(pool: MaxRepeat | None) -> None:
    if pool is not None:
        pool.older = NO_FRAME


def _has_lost_life(noop: LifeLossNoop | None, by_count: bool) -> bool:
    if noop is not None:
        return noop.lost_life
    return by_count


class EndOnLifeLoss(Stage):
    """Terminates the episode when a life is lost.

    `then` is what the next unseeded reset does: nothing to the game (`resume`), take one no-op step
    in it (`noop`), the same but start anew if that step ends the game (`noop-or-new-game`), play
    the start sequence in it (`start-sequence`), or start a `new-game`, which cuts this one short.
    `at_zero` also counts the drop to no lives, which some games show a few frames before they end.
    Above a `LifeLossNoop`, that stage says when a life is lost, and its frame is shown unpooled.
    """

    role: ClassVar[Role | None] = Role.LIVES
    saved: ClassVar[tuple[str, ...] | None] = ("lives",)
    reads_observations: ClassVar[bool] = False
    then: Literal["resume", "noop", "noop-or-new-game", "start-sequence", "new-game"] = "noop"
    at_zero: bool = False

    def setup(self) -> None:
        self.lives = self.simulator.lives()
        self.enabled = True
        self._noop = next((s for s in self.stages_beneath() if isinstance(s, LifeLossNoop)), None)
        self._pool = self._noop._pool if self._noop else None
        self._plays_noop = self.then in ("noop", "noop-or-new-game")
        self._may_restart = self.then == "noop-or-new-game"
        self._plays_start = self.then == "start-sequence"
        self._ends_game = self.then == "new-game"
        if self._plays_noop:
            require_own_actions(self, noop=True)

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        if seed is not None or not self.board.resumable or self._plays_start:
            self.inner.reset(seed, options)
        elif self._plays_noop:
            _, terminated, truncated = self.inner.step(self.simulator.noop_action)
            if (terminated or truncated) and self._may_restart:
                reset_after_episode_end(self, options)
        self.lives = self.simulator.lives()

    def step(self, action: Any) -> Transition:
        reward, terminated, truncated = self.inner.step(action)
        before, self.lives = self.lives, self.simulator.lives()
        has_fewer = self.lives < before and (self.lives > 0 or self.at_zero)
        self.board.lost_life = self.enabled and _has_lost_life(self._noop, has_fewer)
        if self.board.lost_life:
            _show_last_frame(self._pool)
            if not self._ends_game:
                self.board.resumable = not (terminated or truncated)
            elif not (terminated or truncated):
                self.board.cut_short = self.lives > 0
            terminated = True
        return reward, terminated, truncated


class PlayOn(Stage):
    """Resets at once after an episode that a lost life ended, so that the agent plays whole games.

    The stages beneath do all that they do in training, such as emptying the stack.
    """

    role: ClassVar[Role | None] = Role.WHOLE_GAME
    saved: ClassVar[tuple[str, ...] | None] = ()
    reads_observations: ClassVar[bool] = False

    def step(self, action: Any) -> Transition:
        reward, terminated, truncated = self.inner.step(action)
        if terminated and self.board.resumable:
            self.board.begin(self.inner, None, None)
            terminated = False
        return reward, terminated, truncated


class Limit(Stage):
    """Truncates after `steps` steps of the stage beneath, counted over a whole game.

    With `per_life` each episode has its own count, and reaching it does not restart the game.
    """

    role: ClassVar[Role | None] = Role.LIMIT
    saved: ClassVar[tuple[str, ...] | None] = ("elapsed",)
    reads_observations: ClassVar[bool] = False
    steps: Count
    per_life: bool = False

    def setup(self) -> None:
        self.elapsed = 0
        self._game_goes_on = self.per_life and any(
            isinstance(stage, EndOnLifeLoss) and stage.then != "new-game"
            for stage in self.stages_beneath()
        )

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.inner.reset(seed, options)
        if self.per_life or self.board.steps == 0:
            self.elapsed = 0

    def step(self, action: Any) -> Transition:
        reward, terminated, truncated = self.inner.step(action)
        self.elapsed += 1
        if self.elapsed >= self.steps:
            self.board.resumable = self._game_goes_on and not self.board.finished
            truncated = truncated or not terminated
        return reward, terminated, truncated


class FrameLimit(Limit):
    """A `Limit` beneath the repeat, so that `steps` counts frames after the start sequence."""

    role: ClassVar[Role | None] = None
