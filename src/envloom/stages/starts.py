"""Start sequences: what is played after a reset, before the agent acts."""

from typing import Any, ClassVar, Literal

from envloom.core.frames import NO_FRAME, Frame
from envloom.core.simulator import ResetOptions, Transition
from envloom.core.stage import Role, Stage
from envloom.errors import ConfigError, RefusedOptionError
from envloom.support.values import Noops

SEEN_FRAMES = 2
"""Of several frames in a row, so many of the last are drawn."""


def require_own_actions(stage: Stage, *, noop: bool) -> None:
    """For a stage that plays the simulator's actions itself, which nothing beneath may rename."""
    if stage.action_space is not stage.simulator.action_space:
        raise ConfigError("list it before the stage that changes the actions.")
    if noop and stage.simulator.noop_action is None:
        raise RefusedOptionError("this simulator has no action that does nothing.")


def reset_after_episode_end(stage: Stage, options: ResetOptions) -> None:
    """For an episode that ends inside a reset, where the pipeline cannot see it end."""
    if not stage.board.resumable:
        stage.board.finish()
    stage.inner.reset(None, options)


def resumes_beneath(stage: Stage) -> bool:
    """Whether the reset after a lost life leaves the game untouched beneath this stage."""
    return any(getattr(other, "then", None) == "resume" for other in stage.stages_beneath())


class _Start(Stage):
    saved: ClassVar[tuple[str, ...] | None] = ()
    reads_observations: ClassVar[bool] = False

    def setup(self) -> None:
        require_own_actions(self, noop=True)
        self._once_a_game = resumes_beneath(self)

    def _idle(self, count: int, options: ResetOptions) -> None:
        for remaining in range(count, 0, -1):
            self.simulator.is_unseen = remaining > SEEN_FRAMES
            _, terminated, truncated = self.inner.step(self.simulator.noop_action)
            if terminated or truncated:
                self.board.resumable &= not self._once_a_game
                reset_after_episode_end(self, options)


class NoopStart(_Start):
    """Plays `low` to `high` no-ops. If the game ends meanwhile, it resets and counts on.

    Above `EndOnLifeLoss("resume")` it plays once a game, and a life lost meanwhile restarts that.
    """

    role: ClassVar[Role | None] = Role.NOOPS
    low: Noops = 1
    high: Noops = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low > self.high:
            raise ConfigError(f"NoopStart's low={self.low} is above its high={self.high}.")

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        resumes = self._once_a_game and self.board.resumable and seed is None
        self.inner.reset(seed, options)
        if not resumes:
            self._idle(int(self.simulator.rng.integers(self.low, self.high + 1)), options)


class FireFrameStart(_Start):
    """Plays a drawn number of frames, one of them FIRE where the game has that action.

    ALE's vector environment fires first and draws below `noop_max`. EnvPool fires last and draws
    from 1 to `noop_max`.
    """

    role: ClassVar[Role | None] = Role.NOOPS
    fire: Literal["first", "last"] = "first"
    noop_max: Noops = 30

    def setup(self) -> None:
        super().setup()
        self._fires_last = self.fire == "last"

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.inner.reset(seed, options)
        frames = 0
        if self.noop_max:
            frames = int(self.simulator.rng.integers(0, self.noop_max)) + self._fires_last
        fire_action = self.simulator.fire_action
        if fire_action is not None and not self._fires_last:
            self.inner.step(fire_action)
        self._idle(frames - (fire_action is not None), options)
        if fire_action is not None and self._fires_last:
            self.inner.step(fire_action)


class FireStart(Stage):
    """Where the game has FIRE: one step of it, then one of action 2, after every reset."""

    role: ClassVar[Role | None] = Role.FIRE
    saved: ClassVar[tuple[str, ...] | None] = ("stale", "is_stale")
    reads_observations: ClassVar[bool] = False

    def setup(self) -> None:
        require_own_actions(self, noop=False)
        self.stale, self.is_stale = NO_FRAME, False

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.stale, self.is_stale = NO_FRAME, False
        self.inner.reset(seed, options)
        if self.simulator.fire_action is None:
            return
        _, terminated, truncated = self.inner.step(self.simulator.fire_action)
        if terminated or truncated:
            reset_after_episode_end(self, options)
        _, terminated, truncated = self.inner.step(self.simulator.after_fire_action)
        if terminated or truncated:
            # The original returns this step's observation although it resets after it.
            self.stale, self.is_stale = self.inner.keep(), True
            reset_after_episode_end(self, options)

    def step(self, action: Any) -> Transition:
        self.stale, self.is_stale = NO_FRAME, False
        return self.inner.step(action)

    def keep(self) -> Frame:
        return self.stale if self.is_stale else self.inner.keep()

    def observe(self) -> Any:
        if not self.is_stale:
            return self.inner.observe()
        return self.stale if self.indexed else self.stale.pooled(self.observation_space)
