"""What each option does to a protocol's list of stages."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from envloom.config.draft import Draft, Slot
from envloom.core.stage import Role, Stage
from envloom.errors import ConfigError
from envloom.stages import (
    ChannelsFirst,
    ClampReward,
    Crop,
    EndOnLifeLoss,
    FrameDiff,
    Gray,
    Limit,
    NoopStart,
    RamBits,
    Randomize,
    Repeat,
    Resize,
    ScaleReward,
    SignReward,
    Stack,
    StickyActions,
    TeamReward,
)
from envloom.support.values import (
    BOOLEAN_WORDS,
    Count,
    Depth,
    EpisodeSteps,
    Natural,
    Noops,
    Positive,
    Probability,
    Real,
    Size,
    Skip,
    checked,
)

_IMAGE_ROLES = (Role.CROP, Role.GRAY, Role.RESIZE, Role.PIXEL_VALUES, Role.CHANNEL_ORDER)
_DQN_SIDE, _DQN_TALL, _DQN_TOP = 84, 110, 18
"""The DQN paper of 2013 resizes to 110 rows and keeps 84 of them, from row 18."""


def apply_option(draft: Draft, name: str, value: Any) -> None:
    """A stage that the protocol has takes the option; else the simulator; else a new stage."""
    option = OPTIONS.get(name)
    if option is not None and option.role in _IMAGE_ROLES:
        _require_pixels(draft, name, checked(name, option.annotation, value))
    is_setting = name in draft.settings.annotations()
    if is_setting and not (option and option.role and draft.slot(option.role)):
        draft.settings = draft.settings.replace(**{name: value})
        if name == "pixels":
            _follow_pixels(draft)
    elif option is not None:
        option.edit(draft, checked(name, option.annotation, value))


def _require_pixels(draft: Draft, name: str, value: Any) -> None:
    has_images = getattr(draft.settings, "pixels", True) or draft.suite.images_without_pixels
    if not has_images and value not in (False, "hwc"):
        raise ConfigError(f"{name}={value!r} needs an image. Remove it, or set pixels=True.")


def _follow_pixels(draft: Draft) -> None:
    if draft.settings.pixels:
        draft.slots = [slot for slot in draft.slots if not isinstance(slot.stage, RamBits)]
        return
    draft.drop(*_IMAGE_ROLES)
    if repeat := draft.active(Role.REPEAT):
        draft.put(repeat if isinstance(repeat, Repeat) else Repeat(repeat.frames))
    if stack := draft.active(Role.STACK):
        draft.put(stack.replace(axis="auto"))


def _frame_skip(draft: Draft, frames: int) -> None:
    repeat = draft.active(Role.REPEAT)
    if repeat is not None and not isinstance(repeat, Repeat):
        draft.put(repeat.replace(frames=frames))
    elif frames > 1:
        draft.put(Repeat(frames))
    else:
        draft.drop(Role.REPEAT)


def _frame_stack(draft: Draft, depth: int) -> None:
    if depth == 1:
        draft.drop(Role.STACK)
    else:
        axis: Any = "first" if draft.active(Role.CHANNEL_ORDER) else "auto"
        draft.change(Stack(depth, axis=axis), depth=depth)


def _of_stack(option: str, field: str) -> Callable[[Draft, Any], None]:
    def edit(draft: Draft, value: Any) -> None:
        stack = draft.active(Role.STACK)
        if stack is None and value is not False:
            raise ConfigError(f"{option} needs a stack. Add frame_stack.")
        if stack is not None:
            draft.put(stack.replace(**{field: value}))

    return edit


def _frame_diff(draft: Draft, distance: int) -> None:
    if not distance:
        draft.drop(Role.DIFFERENCE)
    else:
        draft.change(FrameDiff(), distance=int(distance))
        draft.drop(Role.STACK)  # the difference takes the place of the protocol's stack


def _crop_after_resize(draft: Draft) -> Slot | None:
    resize, crop = draft.slot(Role.RESIZE), draft.slot(Role.CROP)
    if resize is None or crop is None or not (resize.on and crop.on):
        return None
    return crop if draft.slots.index(crop) > draft.slots.index(resize) else None


def _size(draft: Draft, size: tuple[int, int]) -> None:
    height, width = size
    crop = _crop_after_resize(draft)
    if crop is not None:
        # Scale the resize and the crop together, so that the same part of the screen is seen.
        tall = draft.active(Role.RESIZE).height
        factor = height / ((crop.stage.bottom or tall) - crop.stage.top)
        top = round(crop.stage.top * factor)
        crop.stage = Crop(top, top + height)
        height = max(round(tall * factor), top + height)
    draft.change(Resize(height, width), height=height, width=width)


def _crop(draft: Draft, crop: bool | tuple[int, int, int, int]) -> None:
    resize, late_crop = draft.active(Role.RESIZE), _crop_after_resize(draft)
    if late_crop is not None:
        if crop is True:
            return
        resize = resize.replace(
            height=(late_crop.stage.bottom or resize.height) - late_crop.stage.top
        )
        draft.put(resize)
    draft.slots = [slot for slot in draft.slots if slot.stage.role is not Role.CROP]
    if isinstance(crop, tuple):
        if crop[0] >= crop[1] or crop[2] >= crop[3]:
            raise ConfigError(f"crop={crop} is empty. Its order is top, bottom, left, right.")
        draft.put(Crop(*crop))
    elif crop:
        if resize is None:
            raise ConfigError("crop=True needs a resize. Add size, or give the crop's four edges.")
        draft.put(resize.replace(height=_DQN_TALL))
        place = next(at for at, slot in enumerate(draft.slots) if slot is draft.slot(Role.RESIZE))
        draft.slots.insert(place + 1, Slot(Crop(_DQN_TOP, _DQN_TOP + _DQN_SIDE), True))
        _size(draft, (resize.height, resize.width))


def _switch(default: Stage) -> Callable[[Draft, Any], None]:
    def edit(draft: Draft, on: bool) -> None:
        assert default.role is not None
        if on:
            draft.change(default)
        else:
            draft.drop(default.role)

    return edit


def _channel_order(draft: Draft, order: str) -> None:
    _switch(ChannelsFirst())(draft, order == "chw")
    stack = draft.active(Role.STACK)
    if stack is not None and stack.axis != "new":
        draft.put(stack.replace(axis="first" if order == "chw" else "auto"))


def _noop_max(draft: Draft, most: int) -> None:
    slot = draft.slot(Role.NOOPS)
    if slot is not None and not isinstance(slot.stage, NoopStart):
        draft.put(slot.stage.replace(noop_max=most))
    elif most == 0:
        draft.drop(Role.NOOPS)
    elif not draft.has_noop:
        raise draft.refuse("noop_max", "it has no action that is known to do nothing")
    else:
        draft.put(NoopStart(min(slot.stage.low, most) if slot else 1, most))


def _sticky_actions(draft: Draft, probability: float) -> None:
    if probability:
        draft.put(StickyActions(probability))
    else:
        draft.drop(Role.STICKY)


def _life_loss(draft: Draft, on: bool) -> None:
    if on and not draft.has_lives:
        raise draft.refuse("life_loss", "it has no lives")
    draft.drop(Role.WHOLE_GAME)
    _switch(EndOnLifeLoss("noop-or-new-game"))(draft, on)


def _reward_clip(draft: Draft, clip: bool | str | float) -> None:
    if isinstance(clip, bool):
        _switch(ClampReward())(draft, clip)
    elif isinstance(clip, str):
        draft.put(SignReward() if clip == "sign" else ClampReward())
    else:
        draft.put(ClampReward(clip))


def _reward_scale(draft: Draft, factor: float) -> None:
    if factor == 1:
        draft.drop(Role.REWARD_SCALE)
    else:
        draft.put(ScaleReward(factor))


def _max_episode_steps(draft: Draft, steps: int) -> None:
    if steps == -1:
        draft.drop(Role.LIMIT)
    else:
        draft.change(Limit(steps), steps=steps)


def _randomize(draft: Draft, ranges: Any) -> None:
    if ranges is False or (isinstance(ranges, Mapping) and not ranges):
        draft.drop(Role.RANDOMIZE)
    else:
        draft.put(Randomize(ranges))


def _refused(option: str) -> Callable[[Draft, Any], None]:
    def edit(draft: Draft, value: Any) -> None:
        raise draft.refuse(f"{option}={value!r}", "it offers no such choice")

    return edit


def _strict_boolean(value: Any) -> Any:
    """Only true and false are booleans here, since a number has a meaning of its own."""
    value = BOOLEAN_WORDS.get(value.lower()) if isinstance(value, str) else value
    if not isinstance(value, bool):
        raise ValueError("Input should be true or false")
    return value


_Boolean = Annotated[bool, BeforeValidator(_strict_boolean)]


@dataclasses.dataclass(frozen=True)
class Option:
    annotation: Any
    role: Role | None
    edit: Callable[[Draft, Any], None]


OPTIONS = {
    "pixels": Option(bool, None, _refused("pixels")),
    "renderer": Option(str, None, _refused("renderer")),
    "randomize": Option(Any, Role.RANDOMIZE, _randomize),
    "sticky_actions": Option(Probability, Role.STICKY, _sticky_actions),
    "noop_max": Option(Noops, Role.NOOPS, _noop_max),
    "frame_skip": Option(Skip, Role.REPEAT, _frame_skip),
    "life_loss": Option(bool, Role.LIVES, _life_loss),
    "max_episode_steps": Option(EpisodeSteps, Role.LIMIT, _max_episode_steps),
    "team_reward": Option(bool, Role.TEAM_REWARD, _switch(TeamReward())),
    "grayscale": Option(bool, Role.GRAY, _switch(Gray())),
    "size": Option(Size, Role.RESIZE, _size),
    "crop": Option(_Boolean | tuple[Natural, Count, Natural, Count], Role.CROP, _crop),
    "frame_diff": Option(_Boolean | Depth | Literal[0], Role.DIFFERENCE, _frame_diff),
    "channel_order": Option(Literal["hwc", "chw"], Role.CHANNEL_ORDER, _channel_order),
    "reward_scale": Option(Real, Role.REWARD_SCALE, _reward_scale),
    "reward_clip": Option(
        _Boolean | Literal["sign", "clamp"] | Positive, Role.REWARD_CLIP, _reward_clip
    ),
    "frame_stack": Option(Depth, Role.STACK, _frame_stack),
    "stack_padding": Option(
        Literal["repeat", "zero"], Role.STACK, _of_stack("stack_padding", "padding")
    ),
    "lazy_frames": Option(bool, Role.STACK, _of_stack("lazy_frames", "lazy")),
}
"""In the order in which they are applied, so that the order of a config's keys does not matter."""
