"""A vector's episodes as beginnings and transitions, which are the same in every autoreset mode."""

import abc
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from envloom.core.actions import ActionChecker
from envloom.core.infos import reported_key
from envloom.core.seeding import seeds_per_env
from envloom.env.snapshot import Snapshot
from envloom.errors import OrderError, UnsupportedError
from envloom.support.files import FilePath
from envloom.training.rows import autoreset_mode_of, columns_of_rows, views_of
from envloom.vector.interrupts import held_signals
from envloom.vector.results import StepResult
from envloom.vector.vector_env import LoomVectorEnv


class Moves(NamedTuple):
    """One transition for each of `envs`. Its arrays have a row for each, and are only lent."""

    envs: np.ndarray
    actions: list[np.ndarray]
    observations: list[np.ndarray]
    """Those that followed. Where an episode ended, its last."""
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    infos: list[tuple[np.ndarray, dict[str, Any]]]
    """Infos of the whole vector, each with the environments for which it is the step's."""


class TransitionWrapper(VectorWrapper[Any, Any, Any, Any, Any], abc.ABC):
    """Passes everything on unchanged, and tells its subclass what each environment did."""

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        self._mode = autoreset_mode_of(envs)
        super().__init__(envs)
        self._checker = ActionChecker(envs.single_action_space)
        self._all = np.arange(envs.num_envs)
        self._has_begun = False
        self._ended = np.zeros(envs.num_envs, bool)
        """Environments whose next step only resets."""

    @abc.abstractmethod
    def _begin(
        self,
        envs: np.ndarray,
        observations: list[np.ndarray],
        info: dict[str, Any],
        seeds: list[int | None] | None = None,
    ) -> None:
        """`observations` have a row for each of `envs`. `info` and `seeds` are the vector's."""

    @abc.abstractmethod
    def _advance(self, moves: Moves) -> None: ...

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        # Read first, because Gymnasium's own vector environments take the mask out.
        mask = options.get("reset_mask") if isinstance(options, dict) else None
        with held_signals:
            observations, info = self.env.reset(seed=seed, options=options)
            envs = self._all if mask is None else np.flatnonzero(mask)
            self._ended[envs] = False
            self._has_begun |= len(envs) == self.num_envs
            columns = [column[envs] for column in self._columns(observations)]
            self._begin(envs, columns, info, seeds_per_env(seed, self.num_envs))
        return observations, info

    def step(self, actions: Any) -> StepResult:
        if not self._has_begun:
            raise OrderError(
                f"{type(self).__name__} has not seen the first observations. Call its own reset()."
            )
        checked = self._checker.batch(actions, self._all)
        with held_signals:
            result = self.env.step(actions)
            observations, rewards, terminated, truncated, info = result
            columns = self._columns(observations)
            ended = np.logical_or(terminated, truncated)
            moves = Moves(
                self._all, checked, columns, rewards, terminated, truncated, [(self._all, info)]
            )
            if self._mode is AutoresetMode.SAME_STEP:
                begun = np.flatnonzero(ended)
                if len(begun):
                    moves = self._with_finals(moves, info, ended)
            else:
                begun = np.flatnonzero(self._ended)
                if len(begun):
                    moves = _only(moves, np.flatnonzero(~self._ended), info)
                self._ended = ended
            if len(moves.envs):
                self._advance(moves)
            if len(begun):
                self._begin(begun, [column[begun] for column in columns], info)
        return result

    def snapshot(self) -> Any:
        """Of the environments alone."""
        return self._inner("snapshot")()

    def restore(self, snapshot: Snapshot, **options: Any) -> Any:
        """No transition spans the jump: for what is kept, episodes begin there."""
        core = self.unwrapped
        if options.get("env_ids") is not None or not isinstance(core, LoomVectorEnv):
            raise UnsupportedError(f"{type(self).__name__} restores all of a vector from make_vec.")
        with held_signals:
            observations = self._inner("restore")(snapshot, **options)
            self._ended, self._has_begun = core.needs_reset, True
            self._begin(self._all, self._columns(observations), {})
        return observations

    def save(self, path: FilePath) -> None:
        self.snapshot().save(path)

    def load(self, path: FilePath) -> Any:
        return self.restore(Snapshot.load(path))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _columns(self, observations: Any) -> list[np.ndarray]:
        return views_of(self.single_observation_space, observations)

    def _with_finals(self, moves: Moves, info: dict[str, Any], ended: np.ndarray) -> Moves:
        finals = info[reported_key(info, "final_obs")][ended]
        columns = [column.copy() for column in moves.observations]
        parts = columns_of_rows(self.single_observation_space, finals)
        for column, part in zip(columns, parts, strict=True):
            column[ended] = part
        final_info = info[reported_key(info, "final_info")]
        infos = [(np.flatnonzero(~ended), info), (np.flatnonzero(ended), final_info)]
        return moves._replace(observations=columns, infos=infos)

    def _inner(self, method: str) -> Any:
        if not hasattr(self.env, method):
            raise UnsupportedError(f"{type(self.env).__name__} has no {method}().")
        return getattr(self.env, method)


def _only(moves: Moves, envs: np.ndarray, info: dict[str, Any]) -> Moves:
    return Moves(
        envs,
        [column[envs] for column in moves.actions],
        [column[envs] for column in moves.observations],
        moves.rewards[envs],
        moves.terminated[envs],
        moves.truncated[envs],
        [(envs, info)],
    )
