"""One preprocessing step. Its fields are data for the plan; `bind` makes a working copy."""

import abc
import copy
import enum
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from gymnasium import spaces

from envloom.core.frames import Frame, copied
from envloom.core.simulator import Layer, ResetOptions, Transition
from envloom.core.spaces import Space
from envloom.errors import ConfigError, UnsupportedError
from envloom.support.parameters import Parameters

if TYPE_CHECKING:
    from envloom.env.scoreboard import Scoreboard

STAGES_BY_NAME: dict[str, type["Stage"]] = {}
"""Every stage defined so far. A saved plan can name these, and imports nothing."""


class Role(enum.IntEnum):
    """What a stage is for. An option finds its stage by role, or inserts one in this order."""

    RANDOMIZE = enum.auto()
    STICKY = enum.auto()
    NOOPS = enum.auto()
    REPEAT = enum.auto()
    LIVES = enum.auto()
    FIRE = enum.auto()
    LIMIT = enum.auto()
    TEAM_REWARD = enum.auto()
    CROP = enum.auto()
    GRAY = enum.auto()
    RESIZE = enum.auto()
    PIXEL_VALUES = enum.auto()
    DIFFERENCE = enum.auto()
    CHANNEL_ORDER = enum.auto()
    NORMALIZE = enum.auto()
    REWARD_SCALE = enum.auto()
    REWARD_CLIP = enum.auto()
    STACK = enum.auto()
    WHOLE_GAME = enum.auto()


class Stage(Parameters, Layer):
    """Override the methods that the stage changes; the others go straight to `self.inner`."""

    role: ClassVar[Role | None] = None

    saved: ClassVar[tuple[str, ...] | None] = None
    """The attributes that a snapshot holds. None means all that the stage has set on itself."""

    reads_observations: ClassVar[bool] = True
    """False promises never to look inside an observation, which may then be palette indices."""

    links: ClassVar[tuple[str, ...]] = ("inner",)
    """For the compiler: the attributes that may hold any kind of layer."""
    held_actions: ClassVar[tuple[str, ...]] = ()
    """And those that hold an action or None."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        taken = STAGES_BY_NAME.get(cls.__name__)
        is_internal = abc.ABC in cls.__bases__ or cls.__name__.startswith("_")
        if cls.__module__.startswith("envloom." if is_internal else "envloom.compiled."):
            return
        if taken is None or not taken.__module__.startswith("envloom."):
            STAGES_BY_NAME[cls.__name__] = cls

    def bind(self, inner: Layer, board: "Scoreboard") -> Self:
        bound = copy.deepcopy(self)
        bound._connect(inner, board)
        bound.fit_spaces()
        return bound

    def fit_spaces(self) -> None:
        """Set a bound stage up for the spaces that the layer beneath it has now."""
        self.observation_space = self.inner.observation_space
        self.action_space = self.inner.action_space
        try:
            self.setup()
        except (ConfigError, UnsupportedError) as error:
            raise type(error)(f"{self!r}: {error}") from None

    def _connect(self, inner: Layer, board: "Scoreboard") -> None:
        self.inner = inner
        self.board = board
        self.simulator = board.simulator
        self.observation_space = inner.observation_space
        self.action_space = inner.action_space
        self.indexed = inner.indexed
        # A call skips every stage that would only forward it.
        untouched = [
            name
            for name in ("reset", "step", "observe", "info")
            if getattr(type(self), name) is getattr(Stage, name)
        ]
        for name in untouched + ["observe_into", "keep"] * ("observe" in untouched):
            setattr(self, name, getattr(inner, name))
        self._wiring = {*vars(self), "_wiring"}

    def stages_beneath(self) -> Iterator["Stage"]:
        """The bound stages that this one steps through, nearest first."""
        layer = self.inner
        while isinstance(layer, Stage):
            yield layer
            layer = layer.inner

    def setup(self) -> None:
        """Check the spaces of `self.inner`, set this stage's own, and create its state."""

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.inner.reset(seed, options)

    def step(self, action: Any) -> Transition:
        return self.inner.step(action)

    def observe(self) -> Any:
        return self.inner.observe()

    def info(self) -> dict[str, Any]:
        return self.inner.info()

    def save(self) -> dict[str, Any]:
        names = sorted(vars(self).keys() - self._wiring) if self.saved is None else self.saved
        return {name: _stored(getattr(self, name)) for name in names}

    def load(self, state: dict[str, Any]) -> None:
        for name in state if self.saved is None else self.saved:
            setattr(self, name, _restored(state[name], like=vars(self).get(name)))


class Filter(Stage):
    """A stage that maps each observation to another and remembers nothing."""

    saved: ClassVar[tuple[str, ...] | None] = ()

    @abc.abstractmethod
    def apply(self, observation: Any) -> Any:
        """The mapped observation. Do not write to the argument."""

    def output_space(self, space: Space) -> Space:
        """The space of what `apply` gives. Override this if shape, dtype or bounds change."""
        return space

    def setup(self) -> None:
        self.observation_space = self.output_space(self.inner.observation_space)

    def observe(self) -> Any:
        observation = self.inner.observe()
        if not isinstance(observation, np.ndarray) and isinstance(
            self.inner.observation_space, spaces.Box
        ):
            observation = np.asarray(observation)  # lazy frames, or a list
        return self.apply(observation)


class HistoryStage(Stage):
    """A stage whose observation depends on earlier ones, so it looks at every one of them."""

    @abc.abstractmethod
    def begin(self, observation: Any, seeded: bool) -> None: ...

    @abc.abstractmethod
    def advance(self, observation: Any) -> None: ...

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.inner.reset(seed, options)
        self.begin(self.inner.observe(), seed is not None)

    def step(self, action: Any) -> Transition:
        transition = self.inner.step(action)
        self.advance(self.inner.observe())
        return transition


class StagedEnv:
    """An environment that runs stages."""

    stages: list[Stage]
    """Bound, and innermost first."""


def _holds_frames(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and type(value[0]) is Frame


def _stored(value: Any) -> Any:
    if _holds_frames(value):
        return list(map(tuple, value))
    return tuple(value) if type(value) is Frame else copied(value)


def _restored(value: Any, like: Any) -> Any:
    if _holds_frames(like):
        return [Frame(images) for images, _ in zip(value, like, strict=True)]
    return Frame(value) if type(like) is Frame else copied(value)
