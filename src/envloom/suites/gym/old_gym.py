"""An environment in the interface of Gym, whose steps mostly give four values, as Gymnasium's."""

import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from envloom.core.simulator import ResetOptions
from envloom.core.spaces import Space
from envloom.core.wrappers import layers
from envloom.errors import ConfigError, brief

_MEMBERS = ("step", "reset", "observation_space", "action_space")


def as_gymnasium(env: Any) -> Any:
    """`env` behind Gymnasium's interface if it has Gym's, and otherwise `env` itself."""
    if isinstance(env, gymnasium.Env):
        # A port that changed only its imports.
        resets = inspect.signature(env.unwrapped.reset).parameters.values()
        is_old = not any(p.name == "seed" or p.kind is p.VAR_KEYWORD for p in resets)
        return FromOldGym(env) if is_old and env.unwrapped is env else env
    is_one_env = all(hasattr(env, name) for name in _MEMBERS) and not hasattr(env, "num_envs")
    return FromOldGym(env) if is_one_env and not callable(env.action_space) else env


class FromOldGym(gymnasium.Env[Any, Any]):
    wraps_old_gym = True

    def __init__(self, env: Any) -> None:
        self.env = env
        self.observation_space = _space(env.observation_space)
        self.action_space = _space(env.action_space)
        metadata = dict(getattr(env, "metadata", None) or {})
        modes = list(metadata.get("render_modes") or metadata.get("render.modes") or ())
        self.metadata = {**metadata, "render_modes": modes}
        if "video.frames_per_second" in metadata:
            self.metadata.setdefault("render_fps", metadata["video.frames_per_second"])
        base = list(layers(env))[-1]
        parameters = inspect.signature(base.reset).parameters
        self._reset_takes_seed = "seed" in parameters
        self._reset_gives_info = "seed" in parameters and "return_info" not in parameters
        self._render_takes_mode = getattr(env, "render_mode", None) is None
        # Gym chose the mode at each call, so a factory has no way to set it.
        self.render_mode = getattr(env, "render_mode", None) or (
            "rgb_array" if "rgb_array" in modes else None
        )

    def reset(
        self, *, seed: int | None = None, options: ResetOptions = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        keywords: dict[str, Any] = {} if options is None else {"options": options}
        if seed is not None and self._reset_takes_seed:
            keywords["seed"] = seed
        elif seed is not None and hasattr(self.env, "seed"):
            self.env.seed(seed)
        result = self.env.reset(**keywords)
        is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
        return result if self._reset_gives_info and is_pair else (result, {})

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        if len(result) == 5:
            return result
        observation, reward, done, info = result
        info = info or {}
        truncated = bool(done and info.get("TimeLimit.truncated", False))
        return observation, reward, bool(done) and not truncated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return self.env.render(self.render_mode) if self._render_takes_mode else self.env.render()

    def close(self) -> None:
        if hasattr(self.env, "close"):
            self.env.close()

    def __getattr__(self, name: str) -> Any:
        owner = self._owner(name)
        if owner is None:
            raise AttributeError(f"{self} has no attribute {name!r}.")
        return getattr(owner, name)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        owner = self._owner(name)
        if owner is None:
            return super().set_wrapper_attr(name, value, force=force)
        setattr(owner, name, value)
        return True

    def _owner(self, name: str) -> Any:
        """Gym's wrappers forward what is read, but would keep what is written."""
        if name.startswith("__") or "env" not in vars(self):
            return None
        return next((layer for layer in layers(self.env) if name in dir(layer)), None)


def _space(space: Any) -> Space:
    """By its attributes, since it may be of any release of Gym, or only look like one."""
    if isinstance(space, spaces.Space):
        return space
    if hasattr(space, "spaces"):
        if isinstance(space.spaces, Mapping):
            return spaces.Dict([(key, _space(part)) for key, part in space.spaces.items()])
        return spaces.Tuple(map(_space, space.spaces))
    if hasattr(space, "nvec"):
        return spaces.MultiDiscrete(space.nvec)
    if hasattr(space, "n"):
        if "Binary" in type(space).__name__:
            return spaces.MultiBinary(space.n)
        return spaces.Discrete(int(space.n), start=int(getattr(space, "start", 0)))
    if hasattr(space, "low") and hasattr(space, "high"):
        shape = getattr(space, "shape", np.shape(space.low))
        dtype: Any = np.dtype(getattr(space, "dtype", np.float32)).type
        return spaces.Box(
            np.full(shape, space.low, dtype), np.full(shape, space.high, dtype), dtype=dtype
        )
    if hasattr(space, "max_length"):
        return spaces.Text(space.max_length, min_length=space.min_length, charset=space.characters)
    raise ConfigError(
        f"The space {brief(space)} is unknown. Accepted: Gymnasium's, and Gym's Box, Discrete, "
        "MultiDiscrete, MultiBinary, Text, Tuple and Dict."
    )
