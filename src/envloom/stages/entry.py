"""Image stages over entries of a dict observation."""

from collections.abc import Sequence
from typing import Any

from gymnasium import spaces

from envloom.core.simulator import Layer, ResetOptions, Transition
from envloom.core.stage import Role, Stage
from envloom.errors import RefusedOptionError
from envloom.stages.history import Stack
from envloom.stages.repeat import Repeat


def on_entries(keys: Sequence[str], stages: Sequence[Stage]) -> list[Stage]:
    """The stages, with those for images applied to `keys` alone. A stack takes every entry."""

    def placed(stage: Stage) -> list[Stage]:
        if isinstance(stage, Stack):
            return [stage.replace(axis="auto")]
        is_for_images = stage.role is not None and Role.CROP <= stage.role <= Role.NORMALIZE
        pools = stage.role is Role.REPEAT and not isinstance(stage, Repeat)
        if pools and len(keys) != 1:
            raise RefusedOptionError(f"{type(stage).__name__} pools one image, not {len(keys)}.")
        return [_OnEntry(key, stage) for key in keys] if is_for_images or pools else [stage]

    return [each for stage in stages for each in placed(stage)]


def filter_within(stage: Stage) -> Stage:
    """What a stage applies to one entry, or else the stage itself."""
    return stage.stage if isinstance(stage, _OnEntry) else stage


class _Entry(Layer):
    def __init__(self, whole: Any, key: str) -> None:
        self._whole, self._key = whole, key
        self.observation_space = whole.observation_space[key]
        self.action_space = whole.action_space

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self._whole.reset(seed, options)

    def step(self, action: Any) -> Transition:
        return self._whole.step(action)  # type: ignore[no-any-return]

    def observe(self) -> Any:
        return self._whole.observe()[self._key]


class _OnEntry(Stage):
    key: str
    stage: Any

    def __repr__(self) -> str:
        return f"On {self.key}"

    def setup(self) -> None:
        self._bound: Stage = self.stage.bind(_Entry(self.inner, self.key), self.board)
        whole: Any = self.observation_space
        entries = {**whole, self.key: self._bound.observation_space}
        self.observation_space = spaces.Dict(list(entries.items()))

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self._bound.reset(seed, options)

    def step(self, action: Any) -> Transition:
        return self._bound.step(action)

    def observe(self) -> Any:
        return {**self.inner.observe(), self.key: self._bound.observe()}

    def save(self) -> dict[str, Any]:
        return self._bound.save()

    def load(self, state: dict[str, Any]) -> None:
        self._bound.load(state)
