"""The options `observe` and `cameras`: a dict of the state and of what cameras see.

Nothing here loads MuJoCo.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
from gymnasium import spaces
from pydantic import AfterValidator, BeforeValidator, Field

from envloom.core.stage import Role
from envloom.core.suite import Recipe
from envloom.errors import ConfigError, RefusedOptionError
from envloom.suites._time_limit import TimeLimitedSuite
from envloom.support import limits
from envloom.support.values import Whole, checked, fold

Kind = Literal["state", "pixels", "depth", "segmentation"]
Camera = Annotated[Whole | str, Field(union_mode="left_to_right")]
_BYTES = {"pixels": 3, "depth": 4, "segmentation": 8}


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return [value] if isinstance(value, int) else value


def _in_order(kinds: tuple[Kind, ...]) -> tuple[Kind, ...]:
    return tuple(kind for kind in get_args(Kind) if kind in kinds)


def _distinct(cameras: tuple[int | str, ...]) -> tuple[int | str, ...]:
    if len({fold(each) if isinstance(each, str) else each for each in cameras}) < len(cameras):
        raise ValueError("Input should name each camera once")
    return cameras


_Folded = Annotated[Kind, BeforeValidator(lambda v: fold(v) if isinstance(v, str) else v)]
Kinds = Annotated[
    tuple[_Folded, ...], Field(min_length=1), BeforeValidator(_listed), AfterValidator(_in_order)
]
Cameras = Annotated[
    tuple[Camera, ...], Field(min_length=1), BeforeValidator(_listed), AfterValidator(_distinct)
]


class Picture(NamedTuple):
    kind: Kind
    camera: int | str | None  # None is the one that the environment renders by


class Entries(NamedTuple):
    """What a dict observation holds."""

    has_state: bool
    pictures: dict[str, Picture]

    @classmethod
    def of(cls, observe: Sequence[Kind] | None, cameras: Sequence[Any] | None) -> "Entries | None":
        if observe is None and cameras is None:
            return None
        kinds = observe or ("pixels",)
        pictures = {
            kind if camera is None else f"{kind}_{camera}": Picture(kind, camera)
            for camera in cameras or (None,)
            for kind in kinds
            if kind != "state"
        }
        if cameras and not pictures:
            raise ConfigError("cameras needs pixels, depth or segmentation in observe.")
        return cls("state" in kinds, pictures)

    @property
    def colour_keys(self) -> list[str]:
        return [key for key, picture in self.pictures.items() if picture.kind == "pixels"]

    def space(self, state: spaces.Space[Any], size: tuple[int, int]) -> spaces.Dict:
        limits.require_modest_observation(
            sum(size[0] * size[1] * _BYTES[picture.kind] for picture in self.pictures.values())
        )
        return spaces.Dict(list(self.joined(state, lambda one: _space(one.kind, size)).items()))

    def joined(self, state: Any, draw: Callable[[Picture], Any]) -> dict[str, Any]:
        """A state that is a dict keeps its own keys, where code for goals looks for them."""
        parts = dict(state) if isinstance(state, Mapping) else {"state": state}
        parts = parts if self.has_state else {}
        for key in parts.keys() & self.pictures.keys():
            raise RefusedOptionError(f"observe cannot add {key!r}: the state has such an entry.")
        return parts | {key: draw(picture) for key, picture in self.pictures.items()}


def _space(kind: Kind, size: tuple[int, int]) -> spaces.Box:
    """The bounds follow no model, since tasks may share a batch."""
    if kind == "depth":
        return spaces.Box(0, np.inf, size, np.float32)
    if kind == "segmentation":
        return spaces.Box(-1, np.iinfo(np.int32).max, (*size, 2), np.int32)
    return spaces.Box(0, 255, (*size, 3), np.uint8)


def entries_of(settings: Any) -> Entries | None:
    return Entries.of(settings.observe, settings.cameras)


class ObservingSuite(TimeLimitedSuite):
    """Its settings have `pixels`, `observe` and `cameras`."""

    def implied_options(self, task: str, given: Mapping[str, Any]) -> dict[str, Any]:
        ours = {key: given[key] for key in given.keys() - set(self.extra_options(task))}
        observe = checked("observe", Kinds | None, ours.get("observe"))
        entries = Entries.of(observe, checked("cameras", Cameras | None, ours.get("cameras")))
        if entries is None:
            return {}
        _require_agreement(entries, checked("pixels", bool | None, given.get("pixels")))
        implied: dict[str, Any] = {"pixels": bool(entries.pictures)}
        if entries.pictures and not entries.colour_keys and "channel_order" not in given:
            implied["channel_order"] = "hwc"  # a protocol's own order has nothing to act on
        return implied

    def screen_keys(self, recipe: Recipe) -> Sequence[str]:
        entries = entries_of(recipe.settings)
        if entries is None:
            return ()
        _require_agreement(entries, recipe.settings.pixels)
        keys = entries.colour_keys
        for stage in recipe.stages:
            if stage.role in (Role.CROP, Role.RESIZE) and len(keys) < len(entries.pictures):
                raise RefusedOptionError(
                    f"{type(stage).__name__} would change the pixels alone, and depth and "
                    "segmentation would no longer match them. Draw all at the size that you want."
                )
        return keys


def _require_agreement(entries: Entries, pixels: bool | None) -> None:
    if pixels is not None and pixels != bool(entries.pictures):
        raise ConfigError(
            f"pixels={pixels} contradicts observe and cameras, which ask for "
            f"{', '.join(entries.pictures) or 'no picture'}. Set pixels={not pixels}."
        )
