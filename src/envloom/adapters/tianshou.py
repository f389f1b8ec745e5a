"""A vector environment as a Tianshou `BaseVectorEnv`."""

import copy
import inspect
from typing import Any, Self, cast

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from tianshou.env import BaseVectorEnv

from envloom.adapters.ownership import kept, map_leaves
from envloom.core.seeding import seeds_per_env
from envloom.errors import ConfigError, UnsupportedError
from envloom.vector.infos import info_rows
from envloom.vector.vector_env import LoomVectorEnv

Ids = int | list[int] | np.ndarray | None


class TianshouVectorEnv(BaseVectorEnv):
    is_async = False
    timeout = None

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        # The base class's constructor would start a worker for each environment.
        if "env_ids" not in inspect.signature(envs.step).parameters:
            raise ConfigError(
                f"Tianshou steps some environments while others rest, which {type(envs).__name__} "
                "cannot. Give its single-environment form to make_vec, in wrappers=[...]."
            )
        if isinstance(envs.single_observation_space, spaces.Tuple):
            raise UnsupportedError("Tianshou takes no Tuple observations. Use a Dict or a Box.")
        self.vector_env = envs
        self._loom = cast(LoomVectorEnv, envs.unwrapped)
        self.env_num = envs.num_envs
        # `step` waits for all, so `AsyncCollector` finds none of them under way.
        self.wait_num, self.ready_id = envs.num_envs, list(range(envs.num_envs))
        self.waiting_id: list[int] = []
        self._all = np.arange(envs.num_envs)
        # Tianshou seeds and samples each environment's space on its own.
        self._action_spaces = [copy.deepcopy(envs.single_action_space) for _ in self._all]

    @property
    def is_closed(self) -> bool:
        return self._loom.closed

    def reset(
        self, env_id: Ids = None, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As in Tianshou, each of these environments gets the same `seed`."""
        ids = self._ids(env_id)
        observations, info = self.vector_env.reset(
            seed=cast(Any, [seed] * self.env_num),
            options={**(options or {}), "reset_mask": np.isin(self._all, ids)},
        )
        infos = np.array(info_rows(info, self.env_num))
        return self._rows(observations)[ids], infos[ids]

    def step(self, action: Any, id: Ids = None) -> tuple[np.ndarray, ...]:
        ids = self._ids(id)
        some = {} if np.array_equal(ids, self._all) else {"env_ids": ids}
        step = self.vector_env.step(self._batched(action), **some)
        observations, rewards, terminated, truncated, info = step
        infos = info_rows(info, len(ids))
        for row, env_id in zip(infos, ids.tolist(), strict=True):
            row["env_id"] = env_id
        observations = self._rows(kept(observations, self.vector_env))
        return observations, rewards, terminated, truncated, np.array(infos)

    def seed(self, seed: int | list[int] | None = None) -> list[list[int | None]]:
        """As in Tianshou, this resets the environments."""
        seeds = seeds_per_env(seed, self.env_num)
        self.vector_env.reset(seed=cast(Any, seeds))
        for space, own in zip(self._action_spaces, seeds, strict=True):
            space.seed(own)
        return [[own] for own in seeds]

    def get_env_attr(self, key: str, id: Ids = None) -> list[Any]:
        ids = self._ids(id)
        if key == "action_space":
            return [self._action_spaces[at] for at in ids]
        if key == "observation_space":
            return [self.vector_env.single_observation_space] * len(ids)
        if key == "metadata":
            return [self.vector_env.metadata] * len(ids)
        return list(self._loom.call("get_wrapper_attr", key, env_ids=ids))

    def set_env_attr(self, key: str, value: Any, id: Ids = None) -> None:
        ids = self._ids(id)
        self._loom.set_attr(key, [value] * len(ids), env_ids=ids)

    def render(self) -> list[Any]:
        return list(self.vector_env.render() or ())

    def close(self) -> None:
        self.vector_env.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ids(self, given: Ids) -> np.ndarray:
        return self._all if given is None else np.atleast_1d(self._all[given])

    def _rows(self, observations: Any) -> np.ndarray:
        """Tianshou takes a dict for each environment, not a dict of batches."""
        if isinstance(observations, np.ndarray):
            return observations
        rows = iterate(self.vector_env.observation_space, observations)
        return np.fromiter((map_leaves(copy.copy, row) for row in rows), object)

    def _batched(self, actions: Any) -> Any:
        space = self.vector_env.single_action_space
        if not isinstance(space, spaces.Dict | spaces.Tuple):
            return actions
        rows = [actions[at] for at in range(len(actions))]
        empty: Any = create_empty_array(space, len(rows))
        return concatenate(space, rows, empty)
