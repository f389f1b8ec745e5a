"""Peers for `minigrid/*`."""

import contextlib

from envloom.config.plan import Plan
from envloom.suites.minigrid import ids_by_task
from envloom.tools.bench.gym import envpool_peer
from envloom.tools.bench.race import Contender


def peers(plan: Plan, num_envs: int, closing: contextlib.ExitStack) -> dict[str, Contender]:
    if plan.stages or plan.settings.chosen_values().keys() - {"image_only"}:
        return {}
    return envpool_peer(ids_by_task()[plan.task], num_envs, closing)
