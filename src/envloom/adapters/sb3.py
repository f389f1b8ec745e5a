"""A vector environment as a Stable-Baselines3 `VecEnv`."""

import time
from collections.abc import Iterable
from typing import Any, Self, cast

import numpy as np
from gymnasium.vector import VectorEnv
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from envloom.adapters.ownership import kept
from envloom.core.infos import free_key, outcome_of, reported_key
from envloom.env.attributes import MissingAttributeError
from envloom.errors import ConfigError, OrderError, brief
from envloom.vector.infos import finished_games, info_rows
from envloom.vector.vector_env import LoomVectorEnv

Indices = int | Iterable[int] | None


class SB3VecEnv(VecEnv):
    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        # Not `envs` or `venv`, which SB3's users know as a list and as a VecEnv.
        self.vector_env = envs
        self._loom = cast(LoomVectorEnv, envs.unwrapped)
        self._pending: list[Any] = []
        self._began = time.monotonic()
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        if "render_fps" in envs.metadata:
            self.metadata["render_fps"] = envs.metadata["render_fps"]

    def reset(self) -> Any:
        self._pending = []
        if len(self._options) != self.num_envs:
            raise ConfigError(
                f"set_options got {len(self._options)} dicts for {self.num_envs} environments."
            )
        seeds: Any = self._seeds if any(seed is not None for seed in self._seeds) else None
        shared = self._options[0]
        is_shared = all(options is shared or not (options or shared) for options in self._options)
        each: Any = (shared or None) if is_shared else [own or None for own in self._options]
        observations, info = self.vector_env.reset(seed=seeds, options=each)
        self.reset_infos = info_rows(info, self.num_envs)
        self._reset_seeds()
        self._reset_options()
        return kept(observations, self.vector_env)

    def step_async(self, actions: np.ndarray) -> None:
        # `send` would begin sooner, but it would bypass vector wrappers.
        self._pending = [actions]

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        if not self._pending:
            raise OrderError("There is no step to wait for. Call step_async() first.")
        step = self.vector_env.step(self._pending.pop())
        observations, rewards, terminated, truncated, batched = step
        infos, dones = info_rows(batched, self.num_envs), terminated | truncated
        for row in batched["_final_obs"].nonzero()[0].tolist() if "final_obs" in batched else ():
            infos[row] = self._final_info_first(row, infos[row])
        for info, timed_out in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            info["TimeLimit.truncated"] = timed_out
            # A statistics wrapper counts lives and clipped rewards, and SB3 would believe it.
            if "episode" in info:
                info["env_episode"] = info.pop("episode")
        for row, outcome in finished_games(batched):
            infos[row][_outcome_key(infos[row])] = outcome
            is_statistics = isinstance(infos[row].get("env_episode"), dict)
            infos[row]["episode"] = {
                **(infos[row].pop("env_episode") if is_statistics else {}),
                "r": outcome["score"],
                "l": outcome["steps"],
                "t": round(time.monotonic() - self._began, 6),
            }
        # SB3 keeps the last observations across a step, and edits rewards in place.
        return kept(observations, self.vector_env), rewards.astype(np.float32), dones, infos

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        if attr_name == "render_mode":  # batched environments have it only as a batch
            return [self.vector_env.render_mode for _ in self._rows(indices)]
        self._require_attribute(attr_name, rows := self._rows(indices))
        # The vector environment's own get_attr would call a method; SB3 expects to get it.
        return self._call(rows, "get_wrapper_attr", attr_name)

    def has_attr(self, attr_name: str) -> bool:
        return all(self._loom.call("has_wrapper_attr", attr_name))

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        if rows := sorted(set(self._rows(indices))):
            self._loom.set_attr(attr_name, [value] * len(rows), env_ids=rows)

    def env_method(
        self, method_name: str, *method_args: Any, indices: Indices = None, **method_kwargs: Any
    ) -> list[Any]:
        if method_name in ("reset", "step", "close", "restore", "load"):
            raise ConfigError(
                f"env_method({method_name!r}) would bypass the vector environment. "
                f"Use {method_name}() of this VecEnv or of its vector_env."
            )
        self._require_attribute(method_name, rows := self._rows(indices))
        return self._call(rows, method_name, *method_args, **method_kwargs)

    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
        rows = self._rows(indices)
        if wrapper_class is Monitor:  # only then does evaluate_policy trust info["episode"]
            return [True] * len(rows)
        # By name, since the wrappers may be in another process.
        return self._call(rows, "is_wrapped", wrapper_class.__name__)

    def get_images(self) -> list[Any]:
        if self.vector_env.render_mode != "rgb_array":
            raise ConfigError(
                f"There are no images with render_mode={self.vector_env.render_mode!r}. "
                "Pass render_mode='rgb_array' to make_vec."
            )
        return list(self.vector_env.render() or ())

    def close(self) -> None:
        self.vector_env.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _final_info_first(self, row: int, info: dict[str, Any]) -> dict[str, Any]:
        """At an episode's end SB3 reports the last step's info, and sets the reset's aside."""
        final: dict[str, Any] = info.pop("final_info")
        final["terminal_observation"] = info.pop("final_obs")
        info.pop(reported_key(info, "raw_reward"), None)  # the final info has it too
        if (key := reported_key(info, "restarted")) in info:
            final[key] = info.pop(key)
        self.reset_infos[row] = info
        return final

    def _rows(self, indices: Any) -> list[int]:
        every = range(self.num_envs)
        if indices is None:
            return list(every)
        try:
            return [every[at] for at in (indices if np.iterable(indices) else [indices])]
        except (IndexError, TypeError):
            raise ConfigError(
                f"indices={brief(indices)} is not accepted: it should be a whole number from 0 to "
                f"{self.num_envs - 1}, or a list of them."
            ) from None

    def _require_attribute(self, name: str, rows: list[int]) -> None:
        for row, has_it in zip(rows, self._call(rows, "has_wrapper_attr", name), strict=True):
            if not has_it:
                raise MissingAttributeError(f"Environment {row} has no attribute {name!r}.")

    def _call(self, rows: list[int], name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        distinct = sorted(set(rows))
        results = self._loom.call(name, *args, env_ids=distinct, **kwargs) if rows else ()
        by_row = dict(zip(distinct, results, strict=True))
        return [by_row[row] for row in rows]


def _outcome_key(info: dict[str, Any]) -> str:
    return reported_key(info, "outcome") if outcome_of(info) else free_key(info, "outcome")
