"""Preprocessing steps, for protocols, the `extra_stages` option and `envloom.wrap`."""

from envloom.core.stage import Filter, Stage
from envloom.stages.actions import ActionTable, RescaleActions, StickyActions
from envloom.stages.encoding import Encode, decode_image
from envloom.stages.endings import EndOnLifeLoss, FrameLimit, LifeLossNoop, Limit, PlayOn
from envloom.stages.features import Features
from envloom.stages.history import FrameDiff, LazyFrames, Stack
from envloom.stages.images import ChannelsFirst, Crop, Gray, Resize
from envloom.stages.padding import Pad
from envloom.stages.randomize import Randomize
from envloom.stages.repeat import ChosenRepeat, MaxRepeat, Repeat, RollingMaxRepeat
from envloom.stages.reward_functions import FunctionReward, LinearReward, TabularReward
from envloom.stages.rewards import (
    ClampReward,
    NoNegativeReward,
    ScaleReward,
    SignReward,
    TeamReward,
)
from envloom.stages.starts import FireFrameStart, FireStart, NoopStart
from envloom.stages.values import (
    Float32,
    RamBits,
    RL2Observation,
    RunningNormalize,
    Scale,
    Truncate,
)

__all__ = [
    "ActionTable",
    "ChannelsFirst",
    "ChosenRepeat",
    "ClampReward",
    "Crop",
    "Encode",
    "EndOnLifeLoss",
    "Features",
    "Filter",
    "FireFrameStart",
    "FireStart",
    "Float32",
    "FrameDiff",
    "FrameLimit",
    "FunctionReward",
    "Gray",
    "LazyFrames",
    "LifeLossNoop",
    "Limit",
    "LinearReward",
    "MaxRepeat",
    "NoNegativeReward",
    "NoopStart",
    "Pad",
    "PlayOn",
    "RL2Observation",
    "RamBits",
    "Randomize",
    "Repeat",
    "RescaleActions",
    "Resize",
    "RollingMaxRepeat",
    "RunningNormalize",
    "Scale",
    "ScaleReward",
    "SignReward",
    "Stack",
    "Stage",
    "StickyActions",
    "TabularReward",
    "TeamReward",
    "Truncate",
    "decode_image",
]
