"""envloom's environments behind other libraries' interfaces. Each library loads on first use."""

from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.vector import AutoresetMode, VectorEnv

from envloom.adapters.old_gym import OldGymEnv
from envloom.adapters.requirements import (
    require_library,
    require_mode,
    require_single,
    require_vector,
)
from envloom.errors import RefusedOptionError

if TYPE_CHECKING:
    from envloom.adapters.deepmind import DmEnv
    from envloom.adapters.sb3 import SB3VecEnv
    from envloom.adapters.tensors import TorchVectorEnv
    from envloom.adapters.tianshou import TianshouVectorEnv
    from envloom.adapters.torchrl import TorchRLEnv
    from envloom.adapters.traced import JaxEnv

__all__ = [
    "to_dm_env",
    "to_jax",
    "to_minari",
    "to_old_gym",
    "to_sb3",
    "to_tianshou",
    "to_torch",
    "to_torchrl",
]

_PIXELS = "pixels=True, or Gymnasium's AddRenderObservation in wrappers=,"
# TorchRL's repeat stops for all rows when one of them ends.
_NOT_FOR_A_BATCH = {
    "from_pixels": (False, _PIXELS),
    "pixels_only": (False, _PIXELS),
    "frame_skip": (1, "frame_skip="),
}


def to_torch(envs: VectorEnv[Any, Any, Any], device: Any = "cpu") -> "TorchVectorEnv":
    """A vector environment that gives and takes tensors. No later step changes one that it gave.

    Args:
        envs: From `make_vec`, in any autoreset mode.
        device: Where the tensors are put. Actions may come from any device.

    Example:
        with envloom.adapters.to_torch(envloom.make_vec("CartPole-v1", 4)) as envs:
            observations, _ = envs.reset(seed=0)
            envs.step(observations[:, 2] > 0)
    """
    require_vector("to_torch", envs)
    require_library("to_torch", "torch", extra="torch")
    from envloom.adapters.tensors import TorchVectorEnv

    return TorchVectorEnv(envs, device)


def to_jax(envs: VectorEnv[Any, Any, Any]) -> "JaxEnv":
    """`handle, reset, step`, which work under `jax.jit` and `jax.lax.scan`.

    Every info has `raw_reward`, `outcome` and its mask `_outcome`, and in same-step mode
    `final_obs` and `_final_obs`.

    Args:
        envs: From `make_vec`, in next-step or same-step mode. Seed it there, and close it once
            JAX has finished.

    Example:
        with envloom.make_vec("CartPole-v1", 4, seed=0) as envs:
            handle, reset, step = envloom.adapters.to_jax(envs)
            handle, (observations, info) = reset(handle)
            actions = observations[:, 2] > 0
            handle, (observations, rewards, terminated, truncated, info) = step(handle, actions)
            print(rewards)
    """
    require_vector("to_jax", envs)
    require_library("to_jax", "jax", extra="jax")
    from envloom.adapters.traced import jax_env

    return jax_env(envs)


def to_sb3(envs: VectorEnv[Any, Any, Any]) -> "SB3VecEnv":
    """A Stable-Baselines3 `VecEnv`, which reports whole-game, unclipped scores.

    Args:
        envs: From `make_vec(..., autoreset_mode="SameStep")`.

    Example:
        envs = envloom.make_vec("CartPole-v1", 4, autoreset_mode="SameStep")
        with envloom.adapters.to_sb3(envs) as vec_env:
            observations = vec_env.reset()
    """
    reason = "SB3 resets within the step that ends an episode"
    require_mode("to_sb3", envs, AutoresetMode.SAME_STEP, reason)
    require_library("to_sb3", "stable_baselines3", extra="sb3")
    from envloom.adapters.sb3 import SB3VecEnv

    return SB3VecEnv(envs)


def to_tianshou(envs: VectorEnv[Any, Any, Any]) -> "TianshouVectorEnv":
    """A Tianshou `BaseVectorEnv`, for its `Collector`.

    Args:
        envs: From `make_vec(..., autoreset_mode="Disabled")`.

    Example:
        envs = envloom.make_vec("CartPole-v1", 4, autoreset_mode="Disabled")
        with envloom.adapters.to_tianshou(envs) as vector:
            observations, infos = vector.reset()
    """
    reason = "Tianshou's collector resets each environment itself"
    require_mode("to_tianshou", envs, AutoresetMode.DISABLED, reason)
    require_library("to_tianshou", "tianshou", extra="tianshou")
    from envloom.adapters.tianshou import TianshouVectorEnv

    return TianshouVectorEnv(envs)


def to_torchrl(envs: VectorEnv[Any, Any, Any], **options: Any) -> "TorchRLEnv":
    """A batched TorchRL environment. Discrete actions are indices by default, not one-hot.

    Args:
        envs: From `make_vec(..., autoreset_mode="Disabled")`.
        **options: Those of TorchRL's `GymWrapper`, such as `device`.

    Example:
        envs = envloom.make_vec("CartPole-v1", 4, autoreset_mode="Disabled")
        with envloom.adapters.to_torchrl(envs) as env:
            steps = env.rollout(20, break_when_any_done=False)
    """
    reason = "TorchRL resets each environment itself"
    require_mode("to_torchrl", envs, AutoresetMode.DISABLED, reason)
    for option, (default, remedy) in _NOT_FOR_A_BATCH.items():
        if options.get(option, default) != default:
            raise RefusedOptionError(
                f"TorchRL's {option} is for a single environment. Pass {remedy} to make_vec."
            )
    require_library("to_torchrl", "torchrl", extra="torchrl")
    from envloom.adapters.torchrl import TorchRLEnv

    return TorchRLEnv(envs, **{"categorical_action_encoding": True, **options})


def to_minari(env: gymnasium.Env[Any, Any] | VectorEnv[Any, Any, Any], **options: Any) -> Any:
    """Records all steps for Minari, with their infos and exact frames, until `create_dataset`.

    Args:
        env: From `make` or `make_vec`, or any other Gymnasium environment or vector.
        **options: Those of Minari's `DataCollector`. A vector takes only `record_infos`.

    Example:
        import os

        os.environ["MINARI_DATASETS_PATH"] = os.path.abspath("datasets")
        with envloom.adapters.to_minari(envloom.make("CartPole-v1")) as collector:
            collector.reset(seed=0)
            collector.step(1)
    """
    if not isinstance(env, VectorEnv):
        require_single("to_minari", env)
    require_library("to_minari", "minari", extra="minari")
    if not isinstance(env, VectorEnv):
        from envloom.adapters.minari import Collector

        return Collector(env, **options)
    if refused := options.keys() - {"record_infos"}:
        raise RefusedOptionError(
            f"For a vector, to_minari takes only record_infos, not {', '.join(sorted(refused))}."
        )
    from envloom.adapters.minari_vector import VectorCollector

    return VectorCollector(env, **options)


def to_dm_env(env: gymnasium.Env[Any, Any]) -> "DmEnv":
    """A `dm_env.Environment`.

    Args:
        env: From `make`, or any other Gymnasium environment.

    Example:
        with envloom.adapters.to_dm_env(envloom.make("CartPole-v1")) as env:
            assert env.reset().first()
    """
    require_single("to_dm_env", env)
    require_library("to_dm_env", "dm_env", extra="dm-env")
    from envloom.adapters.deepmind import DmEnv

    return DmEnv(env)


def to_old_gym(env: gymnasium.Env[Any, Any]) -> OldGymEnv:
    """The interface of Gym before 0.26.

    Args:
        env: From `make`, or any other Gymnasium environment.

    Example:
        with envloom.adapters.to_old_gym(envloom.make("CartPole-v1")) as env:
            observation = env.reset()
            observation, reward, done, info = env.step(0)
    """
    require_single("to_old_gym", env)
    return OldGymEnv(env)
