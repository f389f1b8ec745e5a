"""What the suite's settings and snapshots add to an environment that is already built."""

from typing import Any

import gymnasium
from gymnasium import spaces

from envloom.core.spaces import is_shareable
from envloom.errors import ConfigError, RefusedOptionError
from envloom.snapshots.stock import Keeper, chain, needs_keeper
from envloom.suites.gym.box2d import EpisodeLog, WorldLog
from envloom.support.values import choose

Env = gymnasium.Env[Any, Any]

_STOCK_MUJOCO = ("gymnasium.envs.mujoco.", "gymnasium_robotics.envs.fetch.")
"""Known to draw nothing of their own and to read no contacts of the step before."""
_ONE_WORLD = "gymnasium.envs.box2d.bipedal_walker"


def prepared(env: Env, renderer: str, pixels: bool, keys: tuple[str, ...] | None) -> Env:
    *wrappers, base = chain(env)
    module = type(base).__module__
    keeper: type[Keeper] = WorldLog if module == _ONE_WORLD else EpisodeLog
    if module.startswith(_STOCK_MUJOCO) or renderer != "gl":
        if getattr(base, "mujoco_renderer", None) is None:
            raise RefusedOptionError(f"{base} cannot honour renderer: it has no mujoco_renderer.")
        from envloom.suites.gym import physics  # loads MuJoCo

        physics.draw_by(base, renderer)
        keeper = physics.KeptPhysics if module.startswith(_STOCK_MUJOCO) else keeper
    # ALE's sticky actions draw from a generator that no reset or attribute reaches.
    if needs_keeper(base) and is_shareable(base.observation_space) and not hasattr(base, "ale"):
        if wrappers:
            wrappers[-1].env = keeper(base)
        else:
            env = keeper(base)
    if pixels and keys:
        raise ConfigError("pixels=True and observation_keys exclude each other. Keep one.")
    if pixels:
        if env.render_mode != "rgb_array":
            raise RefusedOptionError(
                f"pixels=True needs render_mode='rgb_array', not {env.render_mode!r}."
            )
        return gymnasium.wrappers.AddRenderObservation(env)
    return _flattened(env, keys) if keys else env


def _flattened(env: Env, keys: tuple[str, ...]) -> Env:
    whole = env.observation_space
    if not isinstance(whole, spaces.Dict):
        raise RefusedOptionError(f"observation_keys needs a Dict observation, not {whole}.")
    names = [key if key in whole.spaces else choose("observation key", key, whole) for key in keys]
    kept = spaces.Tuple([whole[name] for name in names])
    return gymnasium.wrappers.TransformObservation(
        env,
        lambda parts: spaces.flatten(kept, tuple(parts[name] for name in names)),
        spaces.flatten_space(kept),
    )
