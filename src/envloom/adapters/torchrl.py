"""A vector environment beneath TorchRL's own `GymWrapper`."""

import inspect
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from tensordict import NonTensorStack
from torchrl.data import NonTensor
from torchrl.envs import GymWrapper

from envloom.adapters.ownership import kept
from envloom.core.spaces import Space, is_shareable, is_text
from envloom.errors import UnsupportedError
from envloom.training.rows import batch_of, columns_of, views_of
from envloom.vector.infos import batched, info_rows
from envloom.vector.infos import columns_of as info_columns
from envloom.vector.results import StepResult


class TorchRLEnv(GymWrapper):
    observation_spec: Any

    def _build_env(self, env: VectorEnv[Any, Any, Any], **options: Any) -> Any:
        return super()._build_env(_ForTorchRL(env), **options)

    def _make_specs(self, env: "_ForTorchRL", batch_size: Any = None) -> None:
        super()._make_specs(env, batch_size)
        if env.texts:
            spec = self.observation_spec.clone()
            for key in env.texts:
                spec[key] = NonTensor(shape=self.batch_size, example_data="", device=self.device)
            self.observation_spec = spec

    def read_obs(self, observations: Any) -> Any:
        # TorchRL's own would give each row the texts of all.
        texts = {key: NonTensorStack(*observations.pop(key)) for key in self._env.texts}
        return {**super().read_obs(observations), **texts}

    def _step(self, tensordict: Any) -> Any:
        # TorchRL lets finished environments rest under `break_when_all_done`.
        mask = tensordict.get("_step", None)
        self._env.moving = None if mask is None else mask.reshape(-1).numpy(force=True)
        return super()._step(tensordict)

    def _replace_reset(self, reset: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
        # TorchRL's own fails on a reset without a mask, and on a mask that is not on the CPU.
        mask = None if reset is None else reset.reshape(self.batch_size).numpy(force=True)
        masked = {} if mask is None else {"reset_mask": mask}
        return {**kwargs, "options": {**(kwargs.get("options") or {}), **masked} or None}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close(raise_if_closed=False)


class _ForTorchRL(VectorWrapper[Any, Any, Any, Any, Any]):
    """TorchRL's tensors share the memory of the arrays that it is given, so it gets its own."""

    autoreset_mode = AutoresetMode.DISABLED  # where TorchRL looks, and no wrapper forwards it

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        super().__init__(envs)
        self.moving: np.ndarray | None = None
        self._shown: Any = None
        self._flags = np.zeros((2, envs.num_envs), bool)
        space = envs.single_observation_space
        parts: dict[Any, Space] = (
            dict(space.items()) if isinstance(space, spaces.Dict) else {None: space}
        )
        self.texts = [key for key in parts if key is not None and is_text(parts[key])]
        others = [part for key, part in parts.items() if key not in self.texts]
        for part in (*others, envs.single_action_space):
            if not is_shareable(part):
                raise UnsupportedError(
                    f"to_torchrl takes arrays, and text in a Dict observation, but not {part}."
                )
        if self.texts:
            whole: Any = envs.observation_space
            self.observation_space = spaces.Dict(
                {k: whole[k] for k in parts if k not in self.texts}
            )

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        mask = (arguments.get("options") or {}).get("reset_mask", slice(None))
        self._shown, info = self.env.reset(**arguments)
        self._flags[:, mask] = False
        return kept(self._shown, self.env), info

    def step(self, actions: Any) -> StepResult:
        if self.moving is None or self.moving.all():
            result = self.env.step(actions)
        else:
            result = self._step_some(actions, np.flatnonzero(self.moving))
        self._shown, self._flags = result[0], np.array(result[2:4])
        return kept(self._shown, self.env), *result[1:]

    def _step_some(self, actions: Any, ids: np.ndarray) -> StepResult:
        """A row that rests shows what it showed, and has no reward."""
        if "env_ids" not in inspect.signature(self.env.step).parameters:
            raise UnsupportedError(
                "break_when_all_done steps some environments while others rest, which "
                f"{type(self.env).__name__} cannot. Give its single-environment form to make_vec, "
                "in wrappers=[...]."
            )
        space, action_space = self.single_observation_space, self.single_action_space
        columns = columns_of(space, self._shown)
        own = batch_of(action_space, [part[ids] for part in views_of(action_space, actions)])
        observations, *numbers, info = self.env.step(own, env_ids=ids)  # type: ignore[call-arg]
        rewards, (terminated, truncated) = np.zeros(self.num_envs), self._flags.copy()
        wholes = [*columns, rewards, terminated, truncated]
        for whole, part in zip(wholes, [*views_of(space, observations), *numbers], strict=True):
            whole[ids] = part
        rows = batched(info_columns(ids, info_rows(info, len(ids))), self.num_envs)
        return batch_of(space, columns), rewards, terminated, truncated, rows
