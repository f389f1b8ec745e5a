"""Reaching an environment's attributes through its stages and wrappers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from envloom.core.stage import Role, Stage
from envloom.core.wrappers import layers
from envloom.errors import ConfigError, UnsupportedError, unknown
from envloom.stages.reward_functions import RewardFunction
from envloom.stages.rewards import RewardMap


class MissingAttributeError(ConfigError, AttributeError):
    """No layer of the environment has an attribute of that name."""


def missing_attribute(env: Any, stages: Sequence[Stage], name: str) -> MissingAttributeError:
    names = {known for layer in layers(env) for known in dir(layer)}
    names.update(known for stage in stages for known in getattr(stage, "exposed", ()))
    hint = "To add a new one, call set_wrapper_attr with force=True."
    visible = (known for known in names if not known.startswith("__"))
    return MissingAttributeError(str(unknown("attribute", name, visible, hint)))


def as_steps_reward(compute_reward: Callable[..., Any], stages: Sequence[Stage]) -> Any:
    """A goal environment's `compute_reward`, on the scale of the rewards that steps give."""
    changing = [
        stage
        for stage in stages
        if isinstance(stage, RewardMap | RewardFunction) or stage.role is Role.REPEAT
    ]
    return functools.partial(_mapped, compute_reward, changing) if changing else compute_reward


def _mapped(
    compute_reward: Callable[..., Any], stages: list[Stage], *args: Any, **kwargs: Any
) -> Any:
    rewards = given = compute_reward(*args, **kwargs)
    for stage in stages:
        if not isinstance(stage, RewardMap):
            raise UnsupportedError(
                f"compute_reward cannot give the rewards that steps give under {stage!r}, so "
                "relabelled goals would be on another scale. Remove that stage or option."
            )
        rewards = stage.apply_to_each(rewards)
    return rewards.astype(np.result_type(given, np.float32))[()]
