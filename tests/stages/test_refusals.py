"""A stage that cannot work says so when it is made or bound, never on some later step."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import envloom
from envloom import stages as s

from support.reference_script import Scripted, Slides

pytestmark = pytest.mark.quick

VECTOR = spaces.Box(-np.inf, np.inf, (4,))
CELL = spaces.Discrete(3)
TEXT = spaces.Text(5)
GRAY = spaces.Box(0, 255, (8, 8), np.uint8)
PLANES = spaces.Box(0, 255, (3, 8, 8), np.uint8)
FLOATS = spaces.Box(0, 1, (8, 8, 3))


@pytest.mark.parametrize(
    ("stage", "space", "message"),
    [
        (s.Crop(1), VECTOR, "needs an image"),
        (s.Crop(0, 9), GRAY, "inside the 8×8 image"),
        (s.Crop(left=4, right=4), GRAY, "inside the 8×8 image"),
        (s.Gray(), GRAY, "needs uint8 RGB"),
        (s.Gray(), FLOATS, "needs uint8 RGB"),
        (s.Resize(4, 4), PLANES, "channels last"),
        (s.Resize(4, 4, "pillow"), FLOATS, "needs a uint8 image"),
        (s.ChannelsFirst(), CELL, "needs an image"),
        (s.Scale(), CELL, "needs a Box"),
        (s.Truncate(), VECTOR, "between 0 and 255"),
        (s.RamBits(), GRAY, "vector of bytes"),
        (s.RunningNormalize(), CELL, "needs a Box"),
        (s.RL2Observation(), TEXT, "flatten"),
        (s.Stack(2), TEXT, "cannot stack"),
        (s.Stack(2, lazy=True), CELL, "need a Box"),
        (s.Stack(2, axis="last"), spaces.Box(0, 1, ()), "has no axis"),
        (s.FrameDiff(), FLOATS, "needs a uint8 image"),
        (s.FrameDiff(gray=True), GRAY, "needs uint8 RGB"),
        (s.Encode(), FLOATS, "needs uint8"),
        (s.Encode(), PLANES, "channels last"),
        (s.MaxRepeat(4), CELL, "needs a Box"),
        (s.RescaleActions(), VECTOR, "needs continuous actions"),
        (s.ActionTable([]), VECTOR, "at least one action"),
        (s.ActionTable([0, 2]), VECTOR, "entry 1 does not fit"),
        (s.NoopStart(), VECTOR, "no action that does nothing"),
        (s.EndOnLifeLoss(), VECTOR, "has no lives"),
    ],
    ids=repr,
)
def test_a_wrong_space(stage, space, message):
    with pytest.raises(envloom.EnvloomError, match=f"^{type(stage).__name__}.*{message}"):
        envloom.wrap(Slides([], space), stage)


@pytest.mark.parametrize("beneath", [s.ActionTable([2, 1, 0]), s.ChosenRepeat()], ids=repr)
@pytest.mark.parametrize(
    "stage", [s.NoopStart(), s.FireFrameStart(), s.FireStart(), s.EndOnLifeLoss()], ids=repr
)
def test_a_stage_that_plays_actions_must_lie_beneath_one_that_renames_them(beneath, stage):
    with pytest.raises(envloom.ConfigError, match="before the stage that changes the actions"):
        envloom.wrap(Scripted(9), beneath, stage)
    envloom.wrap(Scripted(99), stage, beneath).reset(seed=0)


def test_a_life_cannot_be_resumed_without_a_noop():
    renamed = gymnasium.wrappers.TransformAction(Scripted(9), int, spaces.Discrete(2))
    with pytest.raises(envloom.ConfigError, match="no action that does nothing"):
        envloom.wrap(renamed, s.EndOnLifeLoss())
    envloom.wrap(renamed, s.EndOnLifeLoss("new-game"))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: s.Stack(0), "depth"),
        (lambda: s.Stack(4, padding="zeros"), "Did you mean 'zero'"),
        (lambda: s.Resize(84, 8.5), "width"),
        (lambda: s.NoopStart(5, 2), "above its high"),
        (lambda: s.Repeat(4, up_to=2), "below its frames"),
        (lambda: s.StickyActions(1.5), "probability"),
        (lambda: s.ScaleReward(float("nan")), "factor"),
        (lambda: s.Encode(quality=101), "quality"),
        (lambda: envloom.wrap(Scripted(9), s.Gray), "is not a stage"),
    ],
)
def test_a_wrong_parameter(make, message):
    with pytest.raises(envloom.ConfigError, match=message):
        make()
