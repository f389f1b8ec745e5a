"""`record` and the options beside it, which say where games go and are no part of a plan."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from envloom.errors import ConfigError, brief
from envloom.support.values import Count, checked, choose

_VIDEO_KEYS = ("video_view", "video_format", "video_envs")
RECORD_KEYS = ("record", "method", "record_info", "metrics", "record_video", *_VIDEO_KEYS)
COLUMNS: tuple[str, ...] = ("r", "l", "t", "episode_id", "env_index", "frames")
COLUMNS += ("training_step", "reset_seed", "succeeded", "cut_short")
_LONGEST_METHOD = 200


@dataclasses.dataclass(frozen=True)
class VideoConfig:
    """What `record_video` and the options beside it ask for."""

    every: int
    view: Literal["simulator", "agent"]
    format: Literal["mp4", "png", "both"]
    envs: int


@dataclasses.dataclass(frozen=True)
class Destination:
    """What `record` and the options beside it ask for."""

    folder: Path
    info_keys: tuple[str, ...]
    video: VideoConfig | None = None
    metrics: tuple[tuple[str, str], ...] = ()
    """Info keys, each with its reduction over a game."""
    method: str | None = None


def checked_method(given: object) -> str | None:
    """The name of the algorithm or variant, by which `compare` groups runs."""
    if given is None:
        return None
    name = given.strip() if isinstance(given, str) else ""
    if not name or not name.isprintable() or len(name) > _LONGEST_METHOD:
        raise ConfigError(
            f"method={brief(given)} is not accepted: it should be a name such as 'ppo', on one "
            f"line of at most {_LONGEST_METHOD} characters."
        )
    return name


def checked_metrics(given: object) -> dict[str, str]:
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise ConfigError(
            f"metrics={brief(given)} is not accepted: it should map info keys to max, last, mean "
            "or sum, as in {'success': 'max'}."
        )
    reductions = ("max", "last", "mean", "sum")
    return {key: choose(f"reduction of {key!r}", how, reductions) for key, how in given.items()}


def destination_of(given: Mapping[str, Any]) -> Destination | None:
    folder, keys = given.get("record"), given.get("record_info", ())
    keys = checked("record_info", tuple[str, ...], [keys] if isinstance(keys, str) else keys)
    video = _video_config(given)
    metrics = checked_metrics(given.get("metrics", {}))
    method = checked_method(given.get("method"))
    if folder is None:
        if method is not None:
            raise ConfigError(
                "method names the runs in a folder, so it needs record. If it is the "
                "constructor's, pass it in keywords={...}."
            )
        if keys or video or metrics:
            option = "record_info" if keys else "metrics" if metrics else "record_video"
            raise ConfigError(f"{option} needs a folder to write to. Add record.")
        return None
    if not isinstance(folder, str | os.PathLike) or not str(folder).strip():
        raise ConfigError(f"record={brief(folder)} is not accepted: it should be a folder's path.")
    for option, named, taken in (("record_info", keys, ()), ("metrics", metrics, keys)):
        for key in named:
            if key in COLUMNS or key in taken:
                raise ConfigError(f"{option} names {key!r}, which is already a column. Remove it.")
    path = Path(os.path.expanduser(folder)).absolute()
    return Destination(path, tuple(dict.fromkeys(keys)), video, tuple(metrics.items()), method)


def _video_config(given: Mapping[str, Any]) -> VideoConfig | None:
    every = given.get("record_video")
    if every is None:
        for key in _VIDEO_KEYS:
            if key in given:
                raise ConfigError(f"{key} needs a schedule. Add one, such as record_video=100.")
    if every is None or every is False:
        return None
    return VideoConfig(
        1 if every is True else checked("record_video", Count, every),
        checked("video_view", Literal["simulator", "agent"], given.get("video_view", "simulator")),
        checked("video_format", Literal["mp4", "png", "both"], given.get("video_format", "mp4")),
        checked("video_envs", Count, given.get("video_envs", 1)),
    )
