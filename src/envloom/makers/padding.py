"""Pads the plans of different tasks to the same spaces, for `make_vec(configs, pad=True)`."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from envloom.config.plan import Plan
from envloom.core.team import Team, TeamSimulator
from envloom.errors import RefusedOptionError
from envloom.makers.env import build, require_suite, staged
from envloom.stages.padding import Pad, PadAgents, flat_size
from envloom.suites._pettingzoo.padding import own_numbers


def padded(plans: Sequence[Plan]) -> tuple[list[Plan], Any, Any]:
    """The plans, and for each the masks of its own observation and action.

    Only an environment knows its spaces, so each distinct plan is built once in this process.
    """
    distinct = {id(plan): plan for plan in plans}  # equal plans may differ in their seeds
    spaces = {key: _spaces_of(plan) for key, plan in distinct.items()}
    teams = {key: team for key, team in spaces.items() if isinstance(team, Team)}
    if len(teams) == len(spaces):
        return _padded_teams(plans, teams)
    if teams:
        raise RefusedOptionError("pad=True cannot join tasks for one agent with tasks for several.")
    shares_actions = all(action == spaces[id(plans[0])][1] for _, action in spaces.values())
    sizes = {}
    for key, (observation, action) in spaces.items():
        try:
            width = np.prod(action.shape or 1) if shares_actions else flat_size("action", action)
            sizes[key] = flat_size("observation", observation), width
        except RefusedOptionError as error:
            name = distinct[key].name
            raise RefusedOptionError(f"pad=True cannot take {name}: {error}") from None
    dtype: Any = np.result_type(np.float32, *(space.dtype for space, _ in spaces.values())).name
    columns = np.array([sizes[id(plan)] for plan in plans]).T
    size, action_size = columns.max(axis=1).tolist()
    pad = Pad(size, None if shares_actions else action_size, dtype)
    changed = {key: _with_padding(plan, pad) for key, plan in distinct.items()}
    observation_mask, action_mask = (np.arange(own.max()) < own[:, None] for own in columns)
    return [changed[id(plan)] for plan in plans], observation_mask, action_mask


def _padded_teams(plans: Sequence[Plan], teams: dict[int, Team]) -> tuple[list[Plan], Any, Any]:
    """The agents of each game are padded to one another. The masks have an agent axis."""
    changed = {id(plan): plan for plan in plans}
    for key, team in teams.items():
        plan = changed[key]
        if not ((team.observations.alike and team.actions.alike) or PadAgents() in plan.stages):
            stages, change = (*plan.stages, PadAgents()), "padded the agents to the same spaces"
            changed[key] = dataclasses.replace(plan, stages=stages, changes=(*plan.changes, change))
    masks = []
    for kind in ("observations", "actions"):
        own = {key: own_numbers(getattr(team, kind).each) for key, team in teams.items()}
        is_even = len({None if mask is None else mask.shape for mask in own.values()}) == 1
        fits = is_even and own[id(plans[0])] is not None
        masks.append(np.array([own[id(plan)] for plan in plans]) if fits else None)
    return [changed[id(plan)] for plan in plans], masks[0], masks[1]


def _spaces_of(plan: Plan) -> Any:
    """Those of observations and actions, or for several agents their team before any padding."""
    require_suite(plan)
    unpadded = tuple(stage for stage in plan.stages if not isinstance(stage, PadAgents))
    with contextlib.closing(build(dataclasses.replace(plan, stages=unpadded))) as env:
        if isinstance(env.simulator, TeamSimulator):
            return env.simulator.team
        return env.observation_space, env.action_space


def _with_padding(plan: Plan, pad: Pad) -> Plan:
    changes = (*plan.changes, "padded to share a batch with other tasks")
    if plan.wrappers:  # which lie above the stages, and may change the spaces

        def padding(env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
            return staged(env, pad)

        return dataclasses.replace(plan, wrappers=(*plan.wrappers, padding), changes=changes)
    return dataclasses.replace(plan, stages=(*plan.stages, pad), changes=changes)
