"""What the vectors that show a team's games in another arrangement have in common."""

import dataclasses
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from envloom.core.spaces import Space
from envloom.core.team import OBSERVATION, STATE, AgentSpaces, Team, team_of
from envloom.errors import ConfigError, UnsupportedError, brief
from envloom.training.normalize import Normalize
from envloom.vector.shard import Timings
from envloom.vector.stepping import Recorder
from envloom.vector.vector_env import EnvIds, LoomVectorEnv


class GamesView(LoomVectorEnv):
    """Stands wherever the result of `make_vec` may, but leaves all stepping to the vector `env`."""

    def __init__(self, envs: VectorEnv[Any, Any, Any], rows_per_game: int) -> None:
        self.env: Any = envs
        self.rows_per_game = rows_per_game
        self._games = core = cast(LoomVectorEnv, envs.unwrapped)
        self.num_envs = envs.num_envs * rows_per_game
        self.plans = tuple(plan for plan in core.plans for _ in range(rows_per_game))
        self.plan = self.plans if isinstance(core.plan, tuple) else core.plan
        self.autoreset_mode, self.info_listeners = core.autoreset_mode, core.info_listeners
        self.metadata, self.render_mode = dict(envs.metadata), envs.render_mode

    def _declare(self, observation_space: Space, action_space: Space) -> None:
        self.single_observation_space, self.single_action_space = observation_space, action_space
        self.observation_space = batch_space(observation_space, self.num_envs)
        self.action_space = batch_space(action_space, self.num_envs)

    @property
    def closed(self) -> bool:  # type: ignore[override]
        return self._games.closed

    def close(self, **kwargs: Any) -> None:
        self.env.close(**kwargs)

    close_extras = close

    @property
    def source(self) -> LoomVectorEnv:
        return self._games.source

    @property
    def worker_pids(self) -> list[int]:
        return self._games.worker_pids

    @property
    def batched(self) -> bool:
        return self._games.batched

    @property
    def recorder(self) -> Recorder | None:
        return self._games.recorder

    def record_with(self, recorder: Recorder, attributes: Mapping[str, list[Any]]) -> None:
        self._games.record_with(recorder, attributes)

    def timings(self) -> list[tuple[int, Timings]]:
        return self._games.timings()

    def groups(self, count: int) -> list[np.ndarray]:
        return [self._rows_of(games) for games in self._games.groups(count)]

    def call(
        self, name: str, /, *args: Any, env_ids: EnvIds | None = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Each game is asked once, and its rows share the answer."""
        games, places = np.unique(self._ids(env_ids) // self.rows_per_game, return_inverse=True)
        answers = self._games.call(name, *args, env_ids=games, **kwargs)
        return tuple(answers[at] for at in places)

    def set_attr(self, name: str, values: Any, env_ids: EnvIds | None = None) -> None:
        """A game takes the value of its first row."""
        ids = self._ids(env_ids)
        games, firsts = np.unique(ids // self.rows_per_game, return_index=True)
        if isinstance(values, list | tuple):
            if len(values) != len(ids):
                raise ConfigError(f"Got {len(values)} values for {len(ids)} environments.")
            values = [values[at] for at in firsts]
        self._games.set_attr(name, values, games)

    def assigned(self) -> list[dict[str, Any]]:
        return [own for own in self._games.assigned() for _ in range(self.rows_per_game)]

    def _ids(self, env_ids: EnvIds | None) -> np.ndarray:
        return np.arange(self.num_envs) if env_ids is None else self._checked_ids(env_ids)

    def _rows_of(self, games: np.ndarray) -> np.ndarray:
        return np.ravel(games[:, None] * self.rows_per_game + np.arange(self.rows_per_game))

    def _require_all(self, env_ids: Any) -> None:
        if env_ids is not None:
            raise UnsupportedError(
                "This vector's snapshots are of all its games, so it takes no env_ids here. "
                "Search on the result of make_vec."
            )


def shown_team(function: str, envs: Any) -> Team:
    """The team of a vector, with the spaces that a normaliser may have given it."""
    core = envs.env if isinstance(envs, Normalize) else envs
    team = team_of(envs) if isinstance(core, LoomVectorEnv) else None
    if team is None:
        raise ConfigError(
            f"{function} got {brief(envs)}. It takes the result of make_vec for a task with "
            "several agents, under Normalize or not. Other wrappers go outside it."
        )
    space, seen = envs.single_observation_space, team.observations
    if (shown := space[OBSERVATION]) != seen.space:
        each = (
            [spaces.Box(shown.low[0], shown.high[0], dtype=shown.dtype)] * len(team.agents)
            if seen.alike
            else [shown[agent] for agent in team.agents]
        )
        seen = AgentSpaces(team.agents, each, alike=seen.alike)
    return dataclasses.replace(team, observations=seen, state_space=space.get(STATE))
