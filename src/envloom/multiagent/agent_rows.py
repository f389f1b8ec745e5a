"""A team's games as an ordinary vector, with a row for each agent."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv

from envloom.core.actions import ActionChecker
from envloom.core.infos import reported_key
from envloom.core.seeding import seeds_per_env
from envloom.core.spaces import Space, join
from envloom.core.team import ACTION_MASK, ALIVE, OBSERVATION, STATE, TEAM_KEY, TURN, Team
from envloom.errors import ConfigError, brief
from envloom.multiagent.seats import mapped, rows_of
from envloom.multiagent.view import GamesView, shown_team
from envloom.support.values import Count, checked, choose
from envloom.vector.infos import InfoColumn, batched
from envloom.vector.results import StepResult, add_to
from envloom.vector.vector_env import EnvIds, SeedArgument

_MASKS_METHOD = "action_masks"
"""What sb3-contrib's MaskablePPO asks each environment for."""


def per_agent(
    envs: VectorEnv[Any, Any, Any], keys: str | Sequence[str] | None = None
) -> "AgentRows":
    """An ordinary vector with a row for each agent of each game, so that one policy plays them all.

    The rows of a game lie together, and end when it does. `info["alive"]` is false where an agent
    is absent, and each row's `outcome` has its agent's own true `score`.

    Args:
        envs: From `make_vec` or `with_opponents`, under `Normalize` or not.
        keys: What a row observes: one of "observation", "action_mask", "alive", "turn" and
            "state", or a list of them for a dict. By default the agent's observation, in a dict
            with its mask where the game's observations hold one.

    Example:
        with envloom.per_agent(envloom.make_vec("mpe/simple_tag", 2, pad=True)) as envs:
            observations, info = envs.reset(seed=0)
            assert observations.shape == (8, 16)
    """
    team = shown_team("per_agent", envs)
    if not (team.observations.alike and team.actions.alike):
        raise ConfigError(
            f"The spaces of {brief(list(team.agents))} differ, so no one array holds them. "
            "Pass pad=True to make_vec, or fix the others' policies with with_opponents."
        )
    offered = list(team.observation_space.keys())
    if keys is None:
        keys = [OBSERVATION, ACTION_MASK] if team.forbids_actions else OBSERVATION
    if isinstance(keys, str):
        return AgentRows(envs, team, choose("key", keys, offered))
    listed = [choose("key", key, offered) for key in checked("keys", list[str], keys)]
    if not listed:
        raise ConfigError(f"keys=[] leaves nothing to observe. Choose among {offered}.")
    return AgentRows(envs, team, listed)


class AgentRows(GamesView):
    """What `per_agent` returns. `env_ids` and `reset_mask` must take in whole games."""

    def __init__(self, envs: VectorEnv[Any, Any, Any], team: Team, keys: str | list[str]) -> None:
        super().__init__(envs, len(team.agents))
        del self.metadata[TEAM_KEY]
        self.team, self._keys = team, keys
        self.possible_agents = list(team.agents)
        self.agents = self.possible_agents * envs.num_envs
        """The agent of each row."""
        if isinstance(keys, str):
            seen = self._space_of(keys)
        else:
            seen = spaces.Dict([(key, self._space_of(key)) for key in keys])
        self._declare(seen, team.actions.each[0])
        self._checker = ActionChecker(self.single_action_space)
        self._all = np.arange(self.num_envs)
        self._masks: np.ndarray | None = None
        self._has_finals = self.autoreset_mode is AutoresetMode.SAME_STEP
        self._of_agents = {*team.agents, *(f"_{agent}" for agent in team.agents)}
        core = self._games
        self.observation_mask, self.action_mask = (
            None if mask is None else _as_rows(mask)
            for mask in (core.observation_mask, core.action_mask)
        )

    @property
    def needs_reset(self) -> np.ndarray:
        return self._repeated(self._games.needs_reset)

    @property
    def at_start(self) -> np.ndarray:
        return self._repeated(self._games.at_start)

    def reset(
        self, *, seed: SeedArgument = None, options: dict[str, Any] | list[Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Game i gets `seed + i`. Of a list of seeds or options, each takes its first row's."""
        if isinstance(options, list) and len(options) == self.num_envs:
            options = options[:: self.rows_per_game]
        elif isinstance(options, Mapping) and options.get("reset_mask") is not None:
            mask = self._reset_mask(options["reset_mask"])
            self._games_of(np.flatnonzero(mask), "reset_mask")
            options = {**options, "reset_mask": mask[:: self.rows_per_game]}
        observations, info = self.env.reset(seed=self._game_seeds(seed), options=options)
        return self._shown(observations, self._all), self._info(info, observations)

    def step(self, actions: Any, env_ids: EnvIds | None = None) -> StepResult:
        ids = self._all if env_ids is None else self._checked_ids(env_ids)
        games = None if env_ids is None else self._games_of(ids, "env_ids")
        return self._result(self.env.step(self._joint(actions, ids), games), ids)

    def send(self, actions: Any, env_ids: EnvIds | None = None) -> None:
        ids = self._all if env_ids is None else self._checked_ids(env_ids)
        games = None if env_ids is None else self._games_of(ids, "env_ids")
        self.env.send(self._joint(actions, ids), games)

    def recv(self, first_ready: bool = False, *, batch_size: int | None = None) -> StepResult:
        if batch_size is not None:
            if checked("batch_size", Count, batch_size) % self.rows_per_game:
                raise ConfigError(
                    f"batch_size={batch_size} would split a game. Give a multiple of "
                    f"{self.rows_per_game}."
                )
            batch_size //= self.rows_per_game
        result = self.env.recv(first_ready, batch_size=batch_size)
        ids = self._rows_of(_popped(result[4], "env_id")[0])
        result = self._result(result, ids)
        add_to(result[4], "env_id", ids, np.ones(len(ids), bool))
        return result

    def call(
        self, name: str, /, *args: Any, env_ids: EnvIds | None = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        if self.team.has_masks and (name, *args) == ("has_wrapper_attr", _MASKS_METHOD):
            return (True,) * len(self._ids(env_ids))
        if name == _MASKS_METHOD and self._masks is not None:
            return tuple(self._masks[self._ids(env_ids)])
        return super().call(name, *args, env_ids=env_ids, **kwargs)

    def snapshot(self, /, env_ids: Any = None) -> Any:
        self._require_all(env_ids)
        return self.env.snapshot()

    def restore(
        self, snapshot: Any, env_ids: Any = None, *, seed: SeedArgument = None, **options: Any
    ) -> Any:
        self._require_all(env_ids)
        observations = self.env.restore(snapshot, seed=self._game_seeds(seed), **options)
        return self._shown(observations, self._all)

    def whole_game(self, outcome: dict[str, Any]) -> dict[str, Any]:
        """A row's outcome as that of its game."""
        game = dict(outcome)
        game["score"] = game.pop("team_score")
        if "agent_wins" in game and self.rows_per_game > 1:
            del game["won"]
        return game

    def _space_of(self, key: str) -> Space:
        team = self.team
        if key == ACTION_MASK:
            return spaces.MultiBinary(int(team.observation_space[key].shape[1]))  # type: ignore[index]
        if key == OBSERVATION:
            return team.observations.each[0]
        return team.observation_space[STATE] if key == STATE else spaces.Discrete(2)

    def _game_seeds(self, seed: Any) -> Any:
        is_list = isinstance(seed, Sequence) or np.ndim(seed)
        return seeds_per_env(seed, self.num_envs)[:: self.rows_per_game] if is_list else seed

    def _games_of(self, ids: np.ndarray, keyword: str) -> np.ndarray:
        games: np.ndarray = ids[:: self.rows_per_game] // self.rows_per_game
        if not np.array_equal(self._rows_of(games), ids):
            raise ConfigError(
                f"{keyword} takes the rows {brief(ids.tolist())}, but agents move together. "
                f"Give all {self.rows_per_game} rows of each game, in order, and count episodes in "
                "multiples of that."
            )
        return games

    def _joint(self, actions: Any, ids: np.ndarray) -> Any:
        parts = self._checker.batch(actions, ids)
        by_game = (part.reshape(-1, self.rows_per_game, *part.shape[1:]) for part in parts)
        return join(self.single_action_space, by_game)

    def _repeated(self, array: np.ndarray) -> np.ndarray:
        return array.repeat(self.rows_per_game, 0)

    def _shown(self, observations: Any, ids: np.ndarray) -> Any:
        if self.team.has_masks:
            masks = _as_rows(observations[ACTION_MASK])
            if self._masks is None:
                self._masks = np.ones((self.num_envs, masks.shape[1]), bool)
            self._masks[ids] = masks
        return self._observed(observations)

    def _observed(self, observations: Any) -> Any:
        def part(key: str) -> Any:
            rows = mapped(self._repeated if key == STATE else _as_rows, observations[key])
            return rows.astype(np.int64) if key in (ALIVE, TURN) else rows

        keys = self._keys
        return part(keys) if isinstance(keys, str) else {key: part(key) for key in keys}

    def _result(self, result: StepResult, ids: np.ndarray) -> StepResult:
        observations, rewards, terminated, truncated, info = result
        rewards = rewards.reshape(-1) if self.team.reward_shape else self._repeated(rewards)
        ended, last = terminated | truncated, observations
        if self._has_finals and ended.any():
            finals, _ = _popped(info, "final_obs")
            final_info, _ = _popped(info, "final_info")
            last = {key: observations[key].copy() for key in (ALIVE, TURN) if key in observations}
            final_rows = np.empty(len(ids), object)
            for game in np.flatnonzero(ended).tolist():
                rows = self._observed(mapped(lambda part: np.asarray(part)[None], finals[game]))
                for at in range(self.rows_per_game):
                    final_rows[game * self.rows_per_game + at] = rows_of(rows, at)
                for key, marks in last.items():
                    marks[game] = finals[game][key]
            info = self._info(info, observations)
            add_to(info, "final_obs", final_rows, self._repeated(ended))
            add_to(info, "final_info", self._info(final_info, last, ended), self._repeated(ended))
        else:
            info = self._info(info, observations)
        terminated, truncated = self._repeated(terminated), self._repeated(truncated)
        if not self.team.shares_reward:  # nothing more can come to an agent that has left
            has_left = truncated & (last[ALIVE].reshape(-1) == 0)
            terminated, truncated = terminated | has_left, truncated & ~has_left
        return self._shown(observations, ids), rewards, terminated, truncated, info

    def _info(self, info: Any, observations: Any, games: np.ndarray | None = None) -> Any:
        """Each agent's own, then its game's. `games` masks those that this info is about."""
        count = observations[ALIVE].size
        _popped(info, "raw_reward")  # a sum over the agents
        outcome, finished = _popped(info, "outcome")
        columns = [
            InfoColumn(path, rows * self.rows_per_game + at, values)
            for at, agent in enumerate(self.team.agents)
            for path, rows, values in _columns_in(info.get(agent, {}))
        ]
        own = batched(columns, count) if columns else {}
        for key in info.keys() - self._of_agents:
            if f"_{key}" in info:
                shared = mapped(self._repeated, (info[key], info[f"_{key}"]))
                add_to(own, key, *shared)
        told = np.ones(count, bool) if games is None else self._repeated(games)
        for key in (ALIVE, TURN) if self.team.takes_turns else (ALIVE,):
            add_to(own, key, (observations[key].reshape(-1) != 0) & told, told.copy())
        if outcome is not None:
            add_to(own, "outcome", self._outcome(outcome), self._repeated(finished))
        return own

    def _outcome(self, of_games: dict[str, Any]) -> dict[str, Any]:
        outcome: dict[str, Any] = mapped(self._repeated, of_games)
        add_to(outcome, "team_score", outcome["score"], outcome["_score"].copy())
        outcome["score"] = of_games["agent_scores"].reshape(-1).copy()
        if "agent_wins" in outcome:
            outcome["won"] = of_games["agent_wins"].reshape(-1) | outcome.get("won", False)
            outcome["_won"] = outcome["_agent_wins"] | outcome.get("_won", False)
        return outcome


def _as_rows(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1, *array.shape[2:])


def _popped(info: dict[str, Any], key: str) -> tuple[Any, Any]:
    """One of envloom's keys and its mask, or two Nones."""
    key = reported_key(info, key)
    return info.pop(key, None), info.pop(f"_{key}", None)


def _columns_in(info: Mapping[Any, Any], path: tuple[Any, ...] = ()) -> Iterator[InfoColumn]:
    for key, values in info.items():
        if (mask := info.get(f"_{key}")) is not None:
            is_nested = isinstance(values, dict)
            yield InfoColumn((*path, key), mask.nonzero()[0], None if is_nested else values[mask])
            yield from _columns_in(values, (*path, key)) if is_nested else ()
