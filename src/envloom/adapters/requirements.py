"""What an adapter needs before it can be made."""

import importlib
from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode, VectorEnv

from envloom.core.team import reward_shape_of
from envloom.errors import ConfigError, UnsupportedError, brief
from envloom.support.extras import install_command


def require_library(adapter: str, module: str, extra: str) -> None:
    try:
        importlib.import_module(module)
    except ImportError as error:
        raise UnsupportedError(
            f"{adapter} needs {module} ({error}). Install it: {install_command(extra)}"
        ) from error


def require_single(adapter: str, env: object) -> None:
    if not isinstance(env, gymnasium.Env):
        raise ConfigError(
            f"{adapter} got {brief(env)}. It takes one Gymnasium environment, as from envloom.make."
        )


def require_vector(adapter: str, envs: object) -> None:
    if not isinstance(envs, VectorEnv):
        raise ConfigError(
            f"{adapter} got {brief(envs)}. It takes a vector environment, as from envloom.make_vec."
        )


def require_mode(adapter: str, envs: Any, mode: AutoresetMode, reason: str) -> None:
    """For a trainer of single agents. `reason` says how it resets."""
    from envloom.vector.vector_env import LoomVectorEnv  # the other adapters need no engine

    remedy = f'envloom.make_vec(..., autoreset_mode="{mode.value}")'
    if not (isinstance(envs, VectorEnv) and isinstance(envs.unwrapped, LoomVectorEnv)):
        raise ConfigError(f"{adapter} got {brief(envs)}. It takes the result of {remedy}.")
    if reward_shape_of(envs):
        raise ConfigError(
            f"{adapter} takes one reward for each row. Give it envloom.per_agent(envs), or for one "
            "policy that moves the whole team add team_reward=True."
        )
    if (given := envs.unwrapped.autoreset_mode) is not mode:
        raise ConfigError(
            f"{adapter} got autoreset_mode={given.value!r}, but {reason}. Use {remedy}."
        )
