"""What users' wrappers do to rewards and episodes, by their types. No name of a user's counts."""

import inspect
from typing import Any

import gymnasium

from envloom.core.stage import Role, StagedEnv
from envloom.stages.rewards import RewardMap
from envloom.support import bytecode

_LIBRARIES = ("gymnasium.", "gym.", "stable_baselines", "baselines.", "envloom.")
_LEAVE_SCORES_ALONE = (
    gymnasium.ObservationWrapper,
    gymnasium.ActionWrapper,
    gymnasium.wrappers.FrameStackObservation,
    gymnasium.wrappers.OrderEnforcing,
    gymnasium.wrappers.PassiveEnvChecker,
)


def keeps_statistics(layer: Any) -> bool:
    return _is_a(layer, "RecordEpisodeStatistics", "Monitor")


def leaves_scores_alone(layer: Any) -> bool:
    return isinstance(layer, _LEAVE_SCORES_ALONE) or keeps_statistics(layer)


def changes_rewards_for_training(layer: Any) -> bool:
    """A `RewardWrapper` sees only the reward, so it cannot define a task."""
    if isinstance(layer, StagedEnv):
        return any(isinstance(stage, RewardMap) for stage in layer.stages)
    return _is_a(layer, "RewardWrapper", "NormalizeReward")


def splits_games(layer: Any) -> bool:
    """Whether it may make several episodes of one game, or one episode of several."""
    if isinstance(layer, StagedEnv):
        return any(stage.role is Role.LIVES for stage in layer.stages)
    if _is_a(layer, "AtariPreprocessing"):
        return bool(layer.terminal_on_life_loss)
    return isinstance(layer, gymnasium.wrappers.Autoreset) or may_resume_games(layer)


def may_resume_games(layer: Any) -> bool:
    """Whether its `reset` can return without the inner one. Each reset shows whether it did."""
    methods = {
        name: inspect.unwrap(member).__code__
        for base in reversed(type(layer).__mro__)
        if not base.__module__.startswith(("gymnasium.", "gym.", "envloom."))
        for name, member in vars(base).items()
        if inspect.isfunction(member)
    }
    if not methods.keys() >= {"step", "reset"}:
        return False
    helpers = {name for name, code in methods.items() if not bytecode.may_avoid(code, {"reset"})}
    return bytecode.may_avoid(methods["reset"], {"reset", *helpers})


def _is_a(layer: Any, *names: str) -> bool:
    """Of a library's classes, by name: it may not be installed, and old Gym is often a copy."""
    homes = _LIBRARIES if isinstance(layer, gymnasium.Env) else ""
    classes = type(layer).__mro__
    return any(one.__name__ in names and one.__module__.startswith(homes) for one in classes)
