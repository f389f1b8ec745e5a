"""Builds envloom and its peers for a plan, and races them."""

import contextlib
import importlib
import importlib.util
from typing import Any

from envloom.config.plan import Plan
from envloom.core.team import team_of
from envloom.makers.vector import make_vec
from envloom.tools.bench.race import Contender, race, repeating, stepping
from envloom.training.policies import random_policy
from envloom.vector.vector_env import LoomVectorEnv

OURS = "envloom"


def compare(
    plan: Plan, num_envs: int, rounds: int, workers: int | None = None
) -> dict[str, list[float]]:
    """Each contender's steps a second in each round. A suite's peers are in its module here."""
    with contextlib.ExitStack() as closing:
        envs = closing.enter_context(make_vec(plan, num_envs, workers=workers))
        contenders = {OURS: _ours(envs)}
        if module := _module_of(plan):
            contenders |= module.peers(plan, num_envs, closing)
        return race(contenders, rounds)


def fastest_peers(plan: Plan, num_envs: int, closing: contextlib.ExitStack) -> dict[str, Contender]:
    """Of a suite's peers, those that step a whole batch in compiled code."""
    module = _module_of(plan)
    return getattr(module, "batched_peers", module.peers)(plan, num_envs, closing)  # type: ignore[no-any-return]


def _module_of(plan: Plan) -> Any:
    name = f"{__package__}.{plan.suite.name}"
    return importlib.util.find_spec(name) and importlib.import_module(name)


def _ours(envs: LoomVectorEnv) -> Contender:
    observations, _ = envs.reset(seed=0)
    if team_of(envs) is None:
        return stepping(envs, envs.single_action_space, envs.num_envs)
    # Actions cannot be drawn beforehand, since each must be available.
    policy = random_policy(envs, 0)

    def step() -> None:
        nonlocal observations
        observations = envs.step(policy(observations))[0]

    return repeating(step, envs.num_envs)
