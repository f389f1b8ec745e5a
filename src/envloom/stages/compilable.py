"""Which of a plan's stages can run compiled. Asking loads no compiler."""

from collections.abc import Sequence
from typing import Any

from gymnasium import spaces

from envloom import stages as known
from envloom.core.spaces import Space
from envloom.core.stage import Stage
from envloom.stages.entry import filter_within
from envloom.stages.repeat import Pooling

FILTERS = (
    known.ChannelsFirst,
    known.Crop,
    known.Float32,
    known.Gray,
    known.RamBits,
    known.Resize,
    known.Scale,
    known.Truncate,
)
HISTORIES = (known.RunningNormalize, known.Stack)
HOLDING_FRAMES = (known.FireStart, known.MaxRepeat, known.RollingMaxRepeat)
_OTHERS = (
    *(known.ActionTable, known.RescaleActions, known.StickyActions, known.Repeat),
    *(known.EndOnLifeLoss, known.LifeLossNoop, known.FrameLimit, known.Limit, known.PlayOn),
    *(known.FireFrameStart, known.NoopStart),
    *(known.ClampReward, known.NoNegativeReward, known.ScaleReward, known.SignReward),
)
_PLAYING_THEIR_OWN = (
    *HOLDING_FRAMES,
    *(known.StickyActions, known.FireFrameStart, known.NoopStart),
    *(known.EndOnLifeLoss, known.LifeLossNoop),
)
_DEEPEST_POOL = 8


def leading_compilable(stages: Sequence[Stage]) -> Sequence[Stage]:
    """The others run in Python above these. A subclass of a stage may do anything."""
    for count, stage in enumerate(stages):
        if not _is_compilable(stage, stages[:count]):
            return stages[:count]
    return stages


def is_filter(stage: Stage) -> bool:
    return type(filter_within(stage)) in FILTERS


def _is_compilable(stage: Any, beneath: Sequence[Stage]) -> bool:
    if type(stage) is known.Randomize:
        return stage.is_numeric
    if is_filter(stage):
        return True
    if type(stage) not in HOLDING_FRAMES:
        return type(stage) in HISTORIES + _OTHERS and not getattr(stage, "lazy", False)
    # A row keeps only the simulator's own images.
    if any(other.reads_observations for other in beneath):
        return False
    is_nested = isinstance(stage, Pooling) and any(isinstance(one, Pooling) for one in beneath)
    return not is_nested and getattr(stage, "depth", 0) <= _DEEPEST_POOL


def fits_lockstep(stages: Sequence[Stage]) -> bool:
    """Whether a row can take back half a step of these stages, to wait for an engine's frame."""
    has_history = False
    for stage in leading_compilable(stages):
        is_repeat = isinstance(stage, known.Repeat)
        if isinstance(stage, _PLAYING_THEIR_OWN) or (
            is_repeat and (has_history or stage.values()["up_to"])
        ):
            return False
        has_history |= isinstance(stage, HISTORIES)
    return True


def passes_actions_on(stages: Sequence[Stage]) -> bool:
    """Of stages that fit in lockstep: whether each step is one frame, with the agent's action."""
    changing = known.ActionTable, known.RescaleActions, known.Repeat
    return not any(isinstance(stage, changing) for stage in stages)


def is_compilable_action(space: Space) -> bool:
    """A number, or a vector of them."""
    is_vector = len(space.shape or ()) == 1 and space.dtype != "float16"
    return is_vector or isinstance(space, spaces.Discrete)
