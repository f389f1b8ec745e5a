"""Follows games through their steps, and reduces info keys over each."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from envloom.core.infos import reported_key
from envloom.errors import ConfigError, brief
from envloom.records.progress import GamesUnderWay
from envloom.records.totals import Slot, Totals
from envloom.vector.infos import finished_games, info_row

SUCCESS_KEYS = {"is_success": "last", "success": "max"}
"""As those who use each key count it: goal tasks at the last step, Meta-World at any step."""
_ONLY_ENV = np.zeros(1, np.int64)


@dataclasses.dataclass(frozen=True)
class FinishedGame:
    env: int
    outcome: dict[str, Any]
    info: dict[str, Any]
    """The last step's values for the tracker's `info_keys`."""
    metrics: dict[str, Any]
    """A dict's entries stand under dotted names, such as `achievements.collect_wood`."""
    succeeded: bool | None


class GameTracker:
    """Takes every step and reset of some environments, in any autoreset mode."""

    def __init__(
        self, num_envs: int, metrics: Mapping[str, str], info_keys: Sequence[str] = ()
    ) -> None:
        self._metrics = dict(metrics)
        self._info_keys = tuple(info_keys)
        self._success = {
            key: metrics[key] if metrics.get(key) in ("max", "last") else usual
            for key, usual in SUCCESS_KEYS.items()
        }
        self._reductions = list(dict.fromkeys([*metrics.items(), *self._success.items()]))
        self._keys = {key for key, _ in self._reductions}
        self._totals = Totals(num_envs)
        self._joined_late: set[int] = set()
        """Environments whose game began unseen, so that no reduction over it is known."""
        self._ended = np.zeros(num_envs, bool)
        self.under_way = GamesUnderWay(num_envs)

    def step(self, info: dict[str, Any], envs: np.ndarray, ended: np.ndarray) -> list[FinishedGame]:
        """`envs` is the environment of each row of a batched info."""
        final = _final_info(info)
        was_ended, self._ended[envs] = self._ended[envs], ended if final is None else False
        self.under_way.add(envs, info.get(reported_key(info, "raw_reward"), 0.0), ~was_ended)
        levels = [info] if final is None else [final, info]
        for level in levels:
            if not self._keys.isdisjoint(level):
                # In a row that was reset, the top level holds the reset's info.
                played = ~was_ended if final is None else ended if level is final else ~ended
                for key, reduction in self._reductions:
                    for name, rows, values in _batches(key, level, key, played):
                        self._add((key, reduction, name), envs[rows], values)
        games = [game for level in levels for game in self._games(level, envs)]
        for row in lost_rows(info):
            self._drop(int(envs[row]))
        return games

    def reset(
        self, info: dict[str, Any], was_reset: np.ndarray, seeds: Sequence[int | None]
    ) -> list[FinishedGame]:
        games = list(self._games(info, np.arange(len(was_reset))))
        for env in np.flatnonzero(was_reset).tolist():
            self._begin(env, seeds[env])
        return games

    def step_one(
        self, info: Mapping[str, Any], ended: bool, outcome: dict[str, Any] | None
    ) -> list[FinishedGame]:
        """For an environment that is no vector."""
        if not self._keys.isdisjoint(info):
            for key, reduction in self._reductions:
                for name, value in flattened(key, info.get(key)):
                    self._add((key, reduction, name), _ONLY_ENV, [value])
        self._ended[0] = ended
        self.under_way.add(0, info[reported_key(info, "raw_reward")], 1)
        return [self._finish(0, outcome, info)] if outcome else []

    def reset_one(
        self, seed: int | None, info: Mapping[str, Any], outcome: dict[str, Any] | None
    ) -> list[FinishedGame]:
        games = [self._finish(0, outcome, info)] if outcome else []
        self._begin(0, seed)
        return games

    def join_late(self, envs: Sequence[int]) -> None:
        self._ended[list(envs)] = False
        self._joined_late.update(envs)
        self.under_way.join_late(envs)

    def save(self) -> dict[str, Any]:
        return {
            "reductions": [list(pair) for pair in self._reductions],
            "ended": self._ended.tolist(),
            "under_way": self.under_way.save(),
            "joined_late": sorted(self._joined_late),
            "totals": self._totals.save(),
        }

    def load(self, state: Mapping[str, Any]) -> None:
        self._ended[:] = state["ended"]
        self.under_way.load(state.get("under_way"))
        self._totals.load(state["totals"])
        self._joined_late = set(state["joined_late"])
        if not set(self._reductions) <= set(map(tuple, state["reductions"])):
            self._joined_late = set(range(len(self._ended)))

    def _begin(self, env: int, seed: int | None) -> None:
        # An unseeded reset after a lost life goes on with the game.
        if seed is not None or not self._ended[env]:
            self._drop(env)
        self._ended[env] = False

    def _drop(self, env: int) -> None:
        self._totals.begin(env)
        self._joined_late.discard(env)
        self.under_way.begin(env)

    def _add(self, slot: Slot, envs: np.ndarray, values: Any) -> None:
        try:
            self._totals.add(slot, envs, values)
        except (TypeError, ValueError):
            key, _, name = slot
            if key in self._metrics:
                raise ConfigError(
                    f"metrics names {key!r}, but env {envs[0]} reports {name}={brief(values[0])}. "
                    "A metric is a number, or an array or dict of numbers of one shape."
                ) from None

    def _games(self, level: Mapping[str, Any], envs: np.ndarray) -> Iterator[FinishedGame]:
        for row, outcome in finished_games({**level, reported_key(level, "final_info"): {}}):
            yield self._finish(
                int(envs[row]), outcome, info_row(_only(level, self._info_keys), row)
            )

    def _finish(self, env: int, outcome: dict[str, Any], info: Mapping[str, Any]) -> FinishedGame:
        is_whole = env not in self._joined_late
        metrics, successes = {}, {}
        for (key, reduction, name), value in self._totals.of(env):
            if is_whole or reduction == "last":
                if self._metrics.get(key) == reduction:
                    metrics[name] = value
                if self._success.get(name) == reduction and value in (0, 1):
                    successes[name] = bool(value)
        self._drop(env)
        succeeded = next((successes[key] for key in SUCCESS_KEYS if key in successes), None)
        kept = {key: info[key] for key in self._info_keys if key in info}
        return FinishedGame(env, outcome, kept, metrics, succeeded)


def by_key(games: Sequence[dict[Any, Any]]) -> dict[Any, np.ndarray]:
    """An array for each key, with NaN for the games that lack it."""
    blanks = {key: np.full(np.shape(value), np.nan) for one in games for key, value in one.items()}
    return {
        key: np.array([game.get(key, blank) for game in games], np.float64)
        for key, blank in blanks.items()
    }


def lost_rows(info: Mapping[str, Any]) -> list[int]:
    """The rows of a batched info whose games a failure has ended, with no outcome."""
    levels = (level for level in (info, _final_info(info)) if level and "restarted" in level)
    lost = (np.flatnonzero(level[reported_key(level, "restarted")]) for level in levels)
    return sorted({row for rows in lost for row in rows.tolist()})


def _final_info(info: Mapping[str, Any]) -> dict[str, Any] | None:
    final = info.get(reported_key(info, "final_info"))
    return final if isinstance(final, dict) else None


def flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, entry in value.items():
            yield from flattened(f"{name}.{key}", entry)
    elif value is not None:
        yield name, value


def _batches(
    name: str, level: Mapping[Any, Any], key: Any, wanted: np.ndarray
) -> Iterator[tuple[str, np.ndarray, Any]]:
    """As `flattened`, over a batched info: each name, some rows that hold it, and their values."""
    if key not in level or f"_{key}" not in level:
        return
    column, held = level[key], wanted & level[f"_{key}"]
    if isinstance(column, dict):
        for inner in column:
            yield from _batches(f"{name}.{inner}", column, inner, held)
    elif column.dtype == object:
        for rows in held.nonzero()[0][:, None]:
            yield from ((part, rows, [value]) for part, value in flattened(name, column[rows[0]]))
    elif len(rows := held.nonzero()[0]):
        yield name, rows, column[rows]


def _only(level: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """These keys of a batched info, with their masks."""
    return {name: level[name] for key in keys for name in (key, f"_{key}") if name in level}
