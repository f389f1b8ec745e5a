"""Plays a fixed number of whole games on each environment of a vector."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from envloom.config.plan import Plan
from envloom.core.seeding import evaluation_seed
from envloom.errors import ConfigError, WorkerError
from envloom.records.metrics import FinishedGame, GameTracker, lost_rows
from envloom.stages import Limit
from envloom.support.limits import NO_LIMIT
from envloom.training.normalize import Normalize
from envloom.training.policies import Actor
from envloom.training.rows import autoreset_mode_of, batch_of, columns_of
from envloom.vector.vector_env import LoomVectorEnv

MOST_STEPS = 100_000
"""Of one game, where the task has no limit of its own."""
_MOST_LOST_GAMES = 5
_log = logging.getLogger("envloom")


def plans_of(envs: VectorEnv[Any, Any, Any]) -> tuple[Plan, ...]:
    """One for each environment."""
    core: Any = envs.unwrapped
    return tuple(core.plans)


class Player:
    """Each environment has a quota, fixed in advance, since the first games to end are short."""

    def __init__(
        self,
        envs: VectorEnv[Any, Any, Any],
        actor: Actor,
        quotas: np.ndarray,
        metrics: Mapping[str, str],
        on_game: Callable[[], None],
    ) -> None:
        self._envs: Any = envs
        self._actor, self._on_game = actor, on_game
        self._mode = autoreset_mode_of(envs)
        self._plans = plans_of(envs)
        self._owed = quotas.copy()
        self._tracker = GameTracker(len(quotas), metrics)
        self._games: list[list[dict[str, Any]]] = [[] for _ in quotas]
        self._steps = np.zeros(len(quotas), np.int64)
        self._lost_in_a_row = np.zeros(len(quotas), np.int64)
        self._lost = 0
        self._truncated = np.zeros(len(quotas), bool)
        inner = envs
        while isinstance(inner, Normalize):
            inner = inner.env
        self._can_rest = isinstance(inner, LoomVectorEnv) and not inner.steps_together
        """Gymnasium's wrappers step all rows or none."""

    def play(self, seeds: Sequence[int | None]) -> list[list[dict[str, Any]]]:
        """Each environment's outcomes. One that has met its quota rests, but keeps its row."""
        envs, space = self._envs, self._envs.single_observation_space
        firsts = {seed: evaluation_seed(seed) for seed in seeds}
        observations, _ = envs.reset(seed=[firsts[seed] + at for at, seed in enumerate(seeds)])
        columns = columns_of(space, observations)
        starts, needs_reset = np.ones(len(seeds), bool), np.zeros(len(seeds), bool)
        while self._owed.any():
            rows = np.flatnonzero(self._owed) if self._can_rest else np.arange(len(seeds))
            # The policy may keep or edit what it is given.
            actions = self._actor.act(batch_of(space, (one.copy() for one in columns)), starts)
            observations, ended = self._step(actions, rows)
            for column, part in zip(columns, columns_of(space, observations), strict=True):
                column[rows] = part
            starts[:] = False
            starts[rows] = needs_reset[rows] if self._mode is AutoresetMode.NEXT_STEP else ended
            needs_reset[rows] = ended
            if self._mode is AutoresetMode.DISABLED and ended.any():
                observations, info = envs.reset(options={"reset_mask": starts.copy()})
                columns = columns_of(space, observations)
                self._count(self._tracker.reset(info, starts, [None] * len(seeds)))
        if self._lost:
            _log.warning("%d games were lost to failures, and others took their place.", self._lost)
        return self._games

    def _step(self, actions: list[np.ndarray], rows: np.ndarray) -> tuple[Any, np.ndarray]:
        envs = self._envs
        batch = batch_of(envs.single_action_space, (part[rows] for part in actions))
        observations, _, terminated, truncated, info = (
            envs.step(batch) if len(rows) == len(self._owed) else envs.step(batch, rows)
        )
        self._steps[rows] += self._owed[rows] > 0
        self._truncated[rows] = truncated & ~terminated
        self._count(self._tracker.step(info, rows, terminated | truncated))
        self._note_lost(rows[lost_rows(info)])
        for env in np.flatnonzero(self._steps == MOST_STEPS + 1).tolist():
            self._require_limit(env)
        return observations, terminated | truncated

    def _count(self, games: list[FinishedGame]) -> None:
        for game in games:
            name = self._plans[game.env].name
            self._steps[game.env] = self._lost_in_a_row[game.env] = 0
            if game.outcome.get("cut_short"):
                raise ConfigError(
                    f"{name} starts a new game at a lost life, so its scores are not of whole "
                    "games. Evaluate its config, or an environment made without that life loss."
                )
            if self._owed[game.env]:
                self._owed[game.env] -= 1
                told = {"task": name, "env": game.env, "truncated": bool(self._truncated[game.env])}
                told |= {"succeeded": game.succeeded, "metrics": game.metrics}
                self._games[game.env].append({**game.outcome, **told})
                self._on_game()

    def _note_lost(self, envs: np.ndarray) -> None:
        if not len(envs := envs[self._owed[envs] > 0]):
            return
        self._lost += len(envs)
        self._steps[envs] = 0
        self._lost_in_a_row[envs] += 1
        if self._lost_in_a_row[self._owed > 0].max(initial=0) >= _MOST_LOST_GAMES:
            env = int(self._lost_in_a_row.argmax())
            error = WorkerError(
                f"Env {env} ({self._plans[env].name}) lost {_MOST_LOST_GAMES} games in a row to "
                "failures, which the envloom logger names. on_failure='raise' shows the first."
            )
            error.env_index = env
            raise error

    def _require_limit(self, env: int) -> None:
        plan, core = self._plans[env], self._envs.unwrapped
        settings = plan.settings.values()
        if settings.get("time_limit") != NO_LIMIT and (
            any(isinstance(stage, Limit) and not stage.per_life for stage in plan.stages)
            or settings.get("max_frames")
            or settings.get("time_limit")
            or core.call("has_wrapper_attr", "_max_episode_steps", env_ids=[env])[0]
        ):
            return
        raise ConfigError(
            f"A game of {plan.name} has not ended in {MOST_STEPS:,} steps, and the task has no "
            "limit of its own. Give it one with max_episode_steps, which may be larger than that."
        )
