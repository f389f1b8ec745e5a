"""ALE ids: options that their constructor takes under other names, and scores that roll over."""

from collections.abc import Mapping
from typing import Any

from gymnasium.envs.registration import EnvSpec

from envloom.errors import ConfigError
from envloom.kernels.atari.catalogue import game_names, game_spec
from envloom.suites.atari.rollover import RolloverWatch
from envloom.support.values import Probability, checked


def is_ale(spec: EnvSpec) -> bool:
    return str(spec.entry_point).startswith("ale_py.")


def ale_keywords(options: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that `options` stand for. `given` are the keywords of the same call."""
    keywords: dict[str, tuple[str, Any]] = {}
    if "sticky_actions" in options:
        chance = checked("sticky_actions", Probability, options["sticky_actions"])
        keywords["repeat_action_probability"] = "sticky_actions", chance
        options["sticky_actions"] = 0  # a stage would stick on top of the emulator's own sticking
    if not checked("pixels", bool, options.get("pixels", True)):
        keywords["obs_type"] = "pixels", "ram"
    for keyword, (option, value) in keywords.items():
        if given.get(keyword, value) != value:
            raise ConfigError(f"{option} and {keyword} set the same thing. Keep one.")
    return {keyword: value for keyword, (_, value) in keywords.items()}


class MissedPoints:
    """Watches the steps of ale-py's environment, whose wrappers may change its rewards."""

    def __init__(self, env: Any) -> None:
        self._watch = RolloverWatch(game_spec(env._game), env.ale)
        self._step, self._frame_number = env.step, env.ale.getEpisodeFrameNumber
        self._points, self._frame = 0, -1
        env.step = self._step_from_known_score if self._watch.reads_score else self.step

    @classmethod
    def of(cls, env: Any) -> "MissedPoints | None":
        is_known = hasattr(env, "ale") and getattr(env, "_game", None) in game_names()
        return cls(env) if is_known and game_spec(env._game).rollover else None

    def step(self, action: Any) -> Any:
        result = self._step(action)
        self._points += self._watch.missed_by(result[1])
        return result

    def _step_from_known_score(self, action: Any) -> Any:
        if self._frame_number() != self._frame:  # it has been reset or restored
            self._watch.begin()
        result = self.step(action)
        self._frame = self._frame_number()
        return result

    def take(self) -> float:
        points, self._points = self._points, 0
        return float(points)
