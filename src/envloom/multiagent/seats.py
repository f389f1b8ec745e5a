"""A policy in the place of one agent, in some or all games of a vector."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from envloom.core.actions import ActionChecker
from envloom.core.spaces import join, split
from envloom.core.team import TURN, Team, blank
from envloom.errors import ActionError, ConfigError, brief
from envloom.training.policies import Policy, call_policy


class Seat:
    def __init__(
        self, team: Team, at: int, name: Any, policy: Policy | str, state: Any, num_envs: int
    ) -> None:
        """`at` is the agent's place. A policy that is text is the random one."""
        self.at, self.policy = at, policy
        self.is_recurrent = state is not None
        self.state = copy.deepcopy(state)
        self.plays = np.ones(num_envs, bool)
        self.starts = np.ones(num_envs, bool)
        """The games in which it has yet to act."""
        self._team, self._label = team, f"Policy {name!r}, for {team.agents[at]!r}"
        self._checker = ActionChecker(team.actions.each[at])

    def act(self, seen: Any, games: np.ndarray) -> list[np.ndarray]:
        """`seen` has a row for each of `games`. The result has an array for each leaf."""
        assert callable(self.policy)
        is_whole = np.array_equal(games, np.arange(len(self.plays)))
        recurrence = None
        if self.is_recurrent:
            state = self.state if is_whole else self._rows_of(self.state, games)
            recurrence = state, self.starts[games]
        space = self._team.actions.each[self.at]
        chosen, state, _ = call_policy(self.policy, space, seen, recurrence)
        if self.is_recurrent:
            self.state = state if is_whole else _with_rows(self.state, games, state)
        self.starts[games] = False
        try:
            return [np.array(part) for part in self._checker.batch(chosen, games)]
        except ActionError as error:
            raise ActionError(f"{self._label}: {error}") from None

    def _rows_of(self, state: Any, games: np.ndarray) -> Any:
        if isinstance(state, Mapping):
            return {key: self._rows_of(part, games) for key, part in state.items()}
        if isinstance(state, tuple | list):
            return _like(state, [self._rows_of(part, games) for part in state])
        if tuple(getattr(state, "shape", ()))[:1] != self.plays.shape:
            raise ConfigError(
                f"{self._label}, acts in only some games at a time, so its state should be arrays "
                f"or tensors with {len(self.plays)} rows, one for each game, not {brief(state)}."
            )
        return state[games]


def _with_rows(whole: Any, games: np.ndarray, rows: Any) -> Any:
    if isinstance(whole, Mapping):
        return {key: _with_rows(part, games, rows[key]) for key, part in whole.items()}
    if isinstance(whole, tuple | list):
        pairs = zip(whole, rows, strict=True)
        return _like(whole, [_with_rows(part, games, new) for part, new in pairs])
    if isinstance(whole, np.ndarray):  # a first state of whole numbers must not round later ones
        whole = whole.astype(np.result_type(whole, np.asarray(rows)))
    whole[games] = rows
    return whole


def _like(sequence: Any, parts: list[Any]) -> Any:
    return getattr(sequence, "_make", type(sequence))(parts)


def seated_actions(
    team: Team,
    seats: Iterable[Seat],
    observations: Any,
    games: np.ndarray,
    draw: Callable[[Any], Any],
) -> list[Any]:
    """For each agent, a batch with a row for each of `games`. A row that nobody plays is blank.

    `draw` is the whole team's random policy. With turns, a policy sees only where it is to move.
    """
    columns = [
        [np.repeat(part[None], len(games), 0) for part in split(space, blank(space))]
        for space in team.actions.each
    ]
    drawn = None
    for seat in seats:
        acts = seat.plays[games]
        if team.takes_turns:
            acts &= observations[TURN][:, seat.at] != 0
        if not acts.any():
            continue
        if isinstance(seat.policy, str):
            drawn = draw(observations) if drawn is None else drawn
            own = team.actions.part(drawn, seat.at, axis=1)
            parts = [part[acts] for part in split(team.actions.each[seat.at], own)]
        else:
            parts = seat.act(rows_of(team.view(observations, seat.at, axis=1), acts), games[acts])
        for leaf, part in enumerate(parts):
            # Environments take float64 actions unrounded.
            column = columns[seat.at][leaf]
            column = columns[seat.at][leaf] = column.astype(np.result_type(column, part))
            column[acts] = part
    return [join(space, iter(own)) for space, own in zip(team.actions.each, columns, strict=True)]


def rows_of(batch: Any, rows: Any) -> Any:
    """Of every array in it. A mask or a list of rows gives copies, which a policy may edit."""
    return mapped(lambda array: array[rows], batch)


def mapped(change: Callable[[np.ndarray], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: mapped(change, part) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(mapped(change, part) for part in value)
    return change(value)
