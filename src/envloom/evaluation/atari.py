"""Which Atari game a name or a plan means, and whether the published scores apply to it."""

import dataclasses
import importlib
import math
import re
from typing import Any

import gymnasium

from envloom.config.plan import Plan
from envloom.errors import ConfigError
from envloom.evaluation.atari_scores import REFERENCES

SHORTEST_LIMIT = 100_000
"""Frames. The references are cut at 108,000, and Dopamine's games at this."""
_GAMES = {name.removeprefix("atari/").replace("_", ""): name for name in REFERENCES}
_SPELLING = re.compile(
    r"(?:gym/)?(?:atari(?:100k|57)?[/_ -]|ale/)?(.*?)"
    r"(?:-ram)?(?:(?:noframeskip|deterministic)?-v[045])?",
    re.DOTALL,
)


@dataclasses.dataclass(frozen=True)
class Conditions:
    """What makes an Atari game another game, whatever the agent sees of it."""

    sticky_actions: float = 0.0
    full_action_space: bool = False
    frame_skip: float = 4
    game_mode: int | None = None
    difficulty: int | None = None
    life_loss_ends_game: bool = False
    max_frames: float = math.inf


def game_named(name: str) -> str | None:
    """`atari/ms_pacman` for MsPacman, Ms. Pac-Man or ALE/MsPacman-v5. Only for the 57 games."""
    spelt = _SPELLING.fullmatch(name.strip().lower())
    letters = re.sub(r"[\W_]", "", spelt[1]) if spelt else ""
    return _GAMES.get(letters.replace("montezumas", "montezuma").replace("upand", "upn"))


def game_of(plan: Plan) -> str | None:
    if plan.factory_name:  # whose settings the plan does not show
        return None
    if plan.name.startswith("atari/"):
        return plan.name if plan.name in REFERENCES else None
    game = f"atari/{_ale_keywords(plan).get('game')}"
    return game if game in REFERENCES else None


def conditions_of(plan: Plan) -> Conditions:
    try:
        return _conditions_of(plan)
    except (TypeError, ValueError, LookupError) as error:  # only a stored plan can hold such values
        raise ConfigError(f"The saved plan of {plan.name} is damaged: {error!r}.") from None


def _conditions_of(plan: Plan) -> Conditions:
    ale, settings = _ale_keywords(plan), plan.simulator_values
    skip: float = _mean_skip(ale.get("frameskip", 1))
    sticky = ale.get("repeat_action_probability") or settings.get("sticky_actions") or 0.0
    limits = [ale.get("max_num_frames_per_episode"), settings.get("max_frames")]
    limits.append(skip * (settings.get("time_limit") or 0))
    ends_game = False
    for stage in plan.stage_values:
        kind = str(stage.get("stage"))
        if kind.endswith("Repeat") and "frames" in stage:
            skip *= (stage["frames"] + (stage.get("up_to") or stage["frames"])) / 2
        elif kind in ("Limit", "FrameLimit") and not _goes_on_after(stage, plan):
            limits.append(skip * stage["steps"])
        elif kind == "StickyActions":
            sticky += stage["probability"] * (1 - sticky)
        ends_game |= kind == "EndOnLifeLoss" and stage.get("then") == "new-game"
    return Conditions(
        float(sticky),
        bool(ale.get("full_action_space") or settings.get("full_action_space")),
        float(skip),
        ale.get("mode", settings.get("game_mode")),
        ale.get("difficulty", settings.get("difficulty")),
        ends_game,
        float(min(filter(None, limits), default=math.inf)),
    )


def why_references_do_not_apply(plan: Plan) -> str | None:
    game = game_of(plan)
    if plan.factory_name and game_named(plan.name):
        return f"{plan.name} comes from a factory, whose settings its plan does not show"
    if game is None:
        return f"{plan.name} is none of the 57 Atari games that have reference scores"
    conditions = conditions_of(plan)
    if conditions.game_mode is not None and conditions.game_mode != _default_mode(game):
        return f"{plan.name} is in game_mode {conditions.game_mode}, not the references' default"
    if conditions.difficulty:
        return f"{plan.name} is at difficulty {conditions.difficulty}, not the references' default"
    if conditions.life_loss_ends_game:
        return f"{plan.name} is cut short at a lost life, and the references are of whole games"
    if conditions.max_frames < SHORTEST_LIMIT:
        return (
            f"{plan.name} is cut at {conditions.max_frames:,.0f} frames, the references at 108,000"
        )
    return None


def _default_mode(game: str) -> int:
    ale_py = importlib.import_module("ale_py")
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    ale = ale_py.ALEInterface()
    ale.loadROM(importlib.import_module("ale_py.roms").get_rom_path(game.removeprefix("atari/")))
    return int(ale.getAvailableModes()[0])


def _goes_on_after(limit: dict[str, Any], plan: Plan) -> bool:
    resumes = (
        s.get("then") != "new-game" for s in plan.stage_values if s.get("stage") == "EndOnLifeLoss"
    )
    return bool(limit.get("per_life")) and any(resumes)


def _mean_skip(frameskip: Any) -> float:
    """ALE draws from a pair's first number to one below its second."""
    return (sum(frameskip) - 1) / 2 if isinstance(frameskip, list | tuple) else float(frameskip)


def _ale_keywords(plan: Plan) -> dict[str, Any]:
    """What ALE's own environment is built with. Empty for any other plan."""
    if plan.factory_name or not plan.name.startswith("gym/") or game_named(plan.name) is None:
        return {}
    importlib.import_module("ale_py")  # registers its ids
    spec = gymnasium.registry.get(plan.name.removeprefix("gym/"))
    if spec is None or not str(spec.entry_point).startswith("ale_py"):
        return {}
    keywords = plan.simulator_values.get("keywords")
    return {**spec.kwargs, **(keywords if isinstance(keywords, dict) else {})}
