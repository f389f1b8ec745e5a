"""What users' wrappers do to rewards and episodes, as far as their classes tell."""

import dis
import re
from typing import Any

import gymnasium

from envloom.core.stage import Role, StagedEnv
from envloom.stages.rewards import RewardMap

_STATISTICS = {"RecordEpisodeStatistics", "Monitor"}
_REWARD_FOR_TRAINING = re.compile(
    r"(Clip|Clamp|Sign|Scale|Rescale|Normali[sz]|Transform)\w*Reward"
    r"|Reward\w*(Clip|Clamp|Sign|Scal|Norm)"
)
_LIVES = re.compile(r"(?<![a-z])(life|lives)(?![a-z])|Life(?![a-z])|Lives|real_done")
_LIBRARIES = ("gymnasium.", "gym.", "envloom.")
_LEAVE_SCORES_ALONE = (
    gymnasium.ObservationWrapper,
    gymnasium.ActionWrapper,
    gymnasium.wrappers.FrameStackObservation,
    gymnasium.wrappers.OrderEnforcing,
    gymnasium.wrappers.PassiveEnvChecker,
)


def keeps_statistics(layer: Any) -> bool:
    return not _STATISTICS.isdisjoint(_class_names(layer))


def leaves_scores_alone(layer: Any) -> bool:
    return isinstance(layer, _LEAVE_SCORES_ALONE) or keeps_statistics(layer)


def changes_rewards_for_training(layer: Any) -> bool:
    if isinstance(layer, StagedEnv):
        return any(isinstance(stage, RewardMap) for stage in layer.stages)
    return any(map(_REWARD_FOR_TRAINING.search, _class_names(layer)))


def ends_at_life_loss(layer: Any) -> bool:
    """True of Baselines' EpisodicLifeEnv, its many copies, and any wrapper that counts lives."""
    if isinstance(layer, StagedEnv):
        return any(stage.role is Role.LIVES for stage in layer.stages)
    if isinstance(layer, gymnasium.wrappers.AtariPreprocessing):
        return bool(layer.terminal_on_life_loss)
    # Old Gym's AtariPreprocessing counts lives even where it ends no episode.
    if not vars(layer).get("terminal_on_life_loss", True):
        return False
    words = _words_in(layer, "step")
    return bool(words) and any(map(_LIVES.search, [*words, *vars(layer), type(layer).__name__]))


def may_resume_games(layer: Any) -> bool:
    """Whether the wrapper's reset may go on with the same game after an episode that it ended."""
    reset = _words_in(layer, "reset")
    if not (reset and _words_in(layer, "step")) or "terminal_on_life_loss" in vars(layer):
        return False
    if "reset" not in reset[1:]:  # it leaves that to a helper
        return ends_at_life_loss(layer) or "step" in reset
    return _may_skip_inner_reset(type(layer).reset)


def is_for_life_loss(layer: Any) -> bool:
    """Not every wrapper that counts lives: one that always restarts may define the task."""
    if may_resume_games(layer):
        return ends_at_life_loss(layer) or "step" in _words_in(layer, "reset")
    is_declared = isinstance(layer, StagedEnv) or "terminal_on_life_loss" in vars(layer)
    return ends_at_life_loss(layer) and bool(is_declared or _LIVES.search(type(layer).__name__))


def _may_skip_inner_reset(reset: Any) -> bool:
    """Whether this method can return, or jump on, before its first use of a `reset`.

    It is read and not run, since a trial would disturb the game.
    """
    code = list(dis.get_instructions(reset))
    first = next((i.offset for i in code if i.argval == "reset" and i.opcode in dis.hasname), 0)
    return any(
        i.opname.startswith("RETURN") or (i.opcode in dis.hasjrel and i.argval > first)
        for i in code
        if i.offset < first
    )


def _class_names(layer: Any) -> list[str]:
    return [kind.__name__ for kind in type(layer).__mro__]


def _words_in(layer: Any, method: str) -> list[str]:
    """The attributes and keys that a method uses, unless it is Gymnasium's or Gym's own."""
    function: Any = getattr(type(layer), method, None)
    code = getattr(function, "__code__", None)
    if code is None or str(function.__module__).startswith(_LIBRARIES):
        return []
    keys = [word for word in code.co_consts if isinstance(word, str) and " " not in word]
    return [method, *code.co_names, *keys]
