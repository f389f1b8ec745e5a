"""`rollout`, which puts envloom's scores above a user's own vector first."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

from gymnasium.vector import VectorEnv

from envloom.errors import ConfigError, UnsupportedError
from envloom.makers.vector import make_vec
from envloom.makers.wrap import borrowing, is_foreign
from envloom.suites._sources.factories import is_source
from envloom.suites._sources.gym_vector import mode_of
from envloom.training import rollouts
from envloom.training.policies import Policy
from envloom.training.rollouts import Rollout
from envloom.vector.results import StepResult


def rollout(
    policy: Policy,
    envs: VectorEnv[Any, Any, Any] | type,
    steps: int,
    *,
    num_envs: int | None = None,
    start: Any = None,
    state: Any = None,
    on_start: Callable[[Any], object] | None = None,
    on_step: Callable[[int, StepResult], object] | None = None,
    on_episode: Callable[[dict[str, Any]], object] | None = None,
    on_end: Callable[[Rollout], object] | None = None,
) -> Rollout:
    """Step every environment `steps` times, in any autoreset mode.

    A callback that returns False stops the rollout. The step under way is kept, its other
    callbacks and `on_end` still run, and the arrays are shorter.

    Args:
        policy: From a batch of observations to a batch of actions. A dict that it returns
            beside them, of arrays or tensors, is copied to NumPy and kept in `extras`.
        envs: Any Gymnasium vector environment, or its class.
        steps: How many steps each environment takes.
        num_envs: With a class, how many environments to build.
        start: The previous rollout, or the observations from `reset`, `restore` or `load`.
            Without it the environments are reset.
        state: A recurrent policy's first state: anything that `copy.deepcopy` takes. The policy
            is then called as `policy(observations, state, starts)`, and returns
            `(actions, state)`. It carries over from the rollout given as `start`.
        on_start: Called with the first observations.
        on_step: Called after each step, with its index and the five values of `envs.step`.
        on_episode: Called with the outcome of each whole game, and not for a lost life.
        on_end: Called last, with the rollout.

    Example:
        with envloom.make_vec("CartPole-v1", 4, seed=0) as envs:
            batch = envloom.rollout(lambda x: (x[:, 2] > 0).astype(int), envs, 128)
        print(batch.rewards[batch.valid].sum(), batch.outcomes)
    """
    scorer = _scorer(envs, num_envs, start)
    result = rollouts.rollout(
        policy,
        scorer,
        steps,
        start=start,
        state=state,
        on_start=on_start,
        on_step=on_step,
        on_episode=on_episode,
        on_end=on_end,
    )
    if scorer is envs:
        return result
    return dataclasses.replace(result, _source_and_scorer=(envs, scorer))


def _scorer(envs: Any, num_envs: int | None, start: Any) -> Any:
    is_class = isinstance(envs, type) and is_source(envs)
    if num_envs is not None and not is_class:
        raise ConfigError("num_envs is for a vector's class. This vector has its own.")
    source, scorer = start._source_and_scorer if isinstance(start, Rollout) else (None, None)
    if source is envs and num_envs in (None, getattr(scorer, "num_envs", None)):
        return scorer
    if is_class and start is not None:
        raise ConfigError("With a class, start should be an earlier rollout of it, of that size.")
    if is_class:
        return make_vec(envs, num_envs, autoreset_mode=mode_of(envs))
    if start is None and is_foreign(envs):
        with contextlib.suppress(UnsupportedError):  # then it is stepped without outcomes
            return borrowing(envs)
    return envs
