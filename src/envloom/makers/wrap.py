"""An environment or vector that the user has built, under envloom."""

from typing import Any, overload

import gymnasium
from gymnasium.vector import VectorEnv

from envloom.core.stage import Stage
from envloom.env.pipeline import Pipeline
from envloom.errors import ConfigError, brief
from envloom.makers.env import staged
from envloom.makers.vector import make_vec
from envloom.suites._sources.gym_vector import mode_of
from envloom.vector.vector_env import LoomVectorEnv


@overload
def wrap(env: VectorEnv[Any, Any, Any], *stages: Stage, **options: Any) -> LoomVectorEnv: ...
@overload
def wrap(env: gymnasium.Env[Any, Any], *stages: Stage) -> Pipeline: ...
def wrap(env: Any, *stages: Stage, **options: Any) -> Pipeline | LoomVectorEnv:
    """Any Gymnasium environment under stages, as an ordinary wrapper that adds nothing to info.

    A `VectorEnv` becomes one of envloom's, with outcomes, in its own autoreset mode by default.

    Args:
        env: An environment of Gymnasium or of old Gym, or a vector.
        *stages: From `envloom.stages`, or your own, innermost first.
        **options: For a vector, those of `make_vec`.

    Example:
        env = envloom.wrap(gymnasium.make("CartPole-v1"), envloom.stages.Stack(3))
    """
    for stage in stages:
        if not isinstance(stage, Stage):
            raise ConfigError(f"{brief(stage)} is not a stage, such as envloom.stages.Gray().")
    if isinstance(env, VectorEnv):
        envs = borrowing(env, extra_stages=[*stages, *options.pop("extra_stages", ())], **options)
        envs.wrapped = env
        return envs
    if options:
        raise ConfigError(f"For one environment, wrap takes stages, and no {min(options)}=.")
    return staged(env, *stages)


def is_foreign(envs: object) -> bool:
    """Whether it is a live vector with nothing of envloom's beneath it."""
    module = type(envs.unwrapped).__module__ if isinstance(envs, VectorEnv) else "envloom."
    return not module.startswith("envloom.")


def borrowing(envs: VectorEnv[Any, Any, Any], **options: Any) -> LoomVectorEnv:
    """Closing the result leaves `envs` open."""
    if not is_foreign(envs):
        raise ConfigError("This vector is envloom's already. Give its options to make_vec.")
    options.setdefault("autoreset_mode", mode_of(envs))
    return make_vec(envs, envs.num_envs, **options)
