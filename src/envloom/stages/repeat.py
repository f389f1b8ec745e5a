"""Action repeat, and the ways in which the originals pool the frames of a step."""

import abc
import enum
from typing import Any, ClassVar, Literal

from gymnasium import spaces

from envloom.core.frames import NO_FRAME, Frame
from envloom.core.simulator import ResetOptions, Transition
from envloom.core.stage import Role, Stage
from envloom.errors import ConfigError
from envloom.stages.starts import SEEN_FRAMES, resumes_beneath
from envloom.support.values import Depth, Skip


class _Repeating(Stage):
    saved: ClassVar[tuple[str, ...] | None] = ()
    reads_observations: ClassVar[bool] = False

    def _repeat(self, action: Any, times: int, seen: int) -> Transition:
        """Stops at an episode end. The last `seen` frames are likely to be observed."""
        total = 0.0
        terminated = truncated = False
        for remaining in range(times, 0, -1):
            self.simulator.is_unseen = remaining > seen
            reward, terminated, truncated = self.inner.step(action)
            total += reward
            self._after_frame(remaining - 1)
            if terminated or truncated:
                break
        return total, terminated, truncated

    def _after_frame(self, to_come: int) -> None:
        pass


class Repeat(_Repeating):
    """Plays the action `frames` times, or a drawn `frames` to `up_to` times, and sums the rewards.

    It stops at an episode end and shows the last frame.
    """

    role: ClassVar[Role | None] = Role.REPEAT
    frames: Skip
    up_to: Skip | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.up_to is not None and self.up_to < self.frames:
            raise ConfigError(f"Repeat's up_to={self.up_to} is below its frames={self.frames}.")

    def _times(self, up_to: int | None) -> int:
        if up_to is not None:
            return int(self.simulator.rng.integers(self.frames, up_to + 1))
        return self.frames

    def step(self, action: Any) -> Transition:
        return self._repeat(action, self._times(self.up_to), SEEN_FRAMES)


class ChosenRepeat(_Repeating):
    """The agent chooses the repeat: the action (a, k) plays a k + 1 times."""

    max_repeats: Skip = 30

    def setup(self) -> None:
        self.action_space = spaces.Tuple((self.action_space, spaces.Discrete(self.max_repeats)))

    def step(self, action: Any) -> Transition:
        return self._repeat(action[0], int(action[1]) + 1, SEEN_FRAMES)


class Pooling(_Repeating, abc.ABC):
    """Shows the frame that `keep` gives."""

    role: ClassVar[Role | None] = Role.REPEAT
    frames: Skip

    def setup(self) -> None:
        if not isinstance(self.observation_space, spaces.Box):
            raise ConfigError(f"pooling needs a Box observation, not {self.observation_space}.")

    @abc.abstractmethod
    def keep(self) -> Frame: ...

    def observe(self) -> Any:
        return self.keep() if self.indexed else self.keep().pooled(self.observation_space)


_Original = Literal["baselines", "dopamine", "dreamerv3", "gymnasium", "dreamer", "envpool", "spr"]


class _Like(enum.IntEnum):
    BASELINES, DOPAMINE, DREAMERV3, GYMNASIUM, DREAMER, ENVPOOL, SPR = range(7)


class MaxRepeat(Pooling):
    """Repeats the action and shows the maximum of the last two frames.

    The originals differ only in what a step shows when the episode ends inside it. `like` names
    one of them; docs/protocols.md has the table.
    """

    saved: ClassVar[tuple[str, ...] | None] = ("older", "newest", "first", "second")
    like: _Original = "baselines"

    def setup(self) -> None:
        super().setup()
        self.older = self.newest = NO_FRAME
        """What is shown."""
        self.first = self.second = NO_FRAME
        """The latest frames seen in the last two places of a step."""
        self._before_last = self._last = NO_FRAME
        """Those of the step that is under way."""
        self._like = int(_Like[self.like.upper()])
        self._may_resume = resumes_beneath(self)

    def keep(self) -> Frame:
        return self.older | self.newest

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        resumes = self._may_resume and self.board.resumable and seed is None
        self.inner.reset(seed, options)
        if resumes:
            return
        self.older, self.newest = NO_FRAME, self.inner.keep()
        # Baselines keeps its two frames from one game to the next.
        if self._like != _Like.BASELINES:
            self.first = self.newest
            self.second = self.newest if self._like == _Like.DREAMERV3 else NO_FRAME
        elif seed is not None:
            self.first = self.second = NO_FRAME

    def step(self, action: Any) -> Transition:
        self._before_last = self._last = NO_FRAME
        transition = self._repeat(action, self.frames, SEEN_FRAMES)
        if (transition[1] or transition[2]) and self.frames > 1:
            self._show_episode_end(self._before_last, self._last)
        else:
            self.older = self.first = self._before_last
            self.newest = self.second = self._last
        return transition

    def _after_frame(self, to_come: int) -> None:
        if to_come == 1:
            self._before_last = self.inner.keep()
        elif to_come == 0:
            self._last = self.inner.keep()

    def _show_episode_end(self, before_last: Frame, last: Frame) -> None:
        first, second = shown = self.first, self.second
        self.first, self.second = before_last or first, last or second
        if self._like == _Like.GYMNASIUM:
            shown = (first | second, before_last) if last else shown
        elif self._like == _Like.DREAMER:
            shown = (before_last, second) if last else shown
        elif self._like == _Like.ENVPOOL:
            shown = (before_last, last) if before_last else shown
        elif self._like == _Like.SPR and not last:
            shown = NO_FRAME, self.inner.keep()  # it plays on, and a finished game stands still
        else:
            shown = self.first, self.second
        self.older, self.newest = shown


class RollingMaxRepeat(Pooling):
    """Repeats the action and shows the maximum of the last `depth` frames since the reset."""

    saved: ClassVar[tuple[str, ...] | None] = ("recent",)
    depth: Depth = 2

    def setup(self) -> None:
        super().setup()
        self.recent = [NO_FRAME] * self.depth

    def keep(self) -> Frame:
        shown = NO_FRAME
        for frame in self.recent:
            shown |= frame
        return shown

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.inner.reset(seed, options)
        for age in range(self.depth):
            self.recent[age] = NO_FRAME
        self._after_frame(0)

    def step(self, action: Any) -> Transition:
        return self._repeat(action, self.frames, self.frames)

    def _after_frame(self, to_come: int) -> None:
        recent = self.recent
        for age in range(1, self.depth):
            recent[age - 1] = recent[age]
        recent[self.depth - 1] = self.inner.keep()
