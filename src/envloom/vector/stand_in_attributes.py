"""Reading the attributes of a row that stands in for another package's environment."""

import copy
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from envloom.core.batched_path import NeedsPlainPathError
from envloom.core.plain_data import is_storable
from envloom.core.stand_in import StandIn
from envloom.env.pipeline import Pipeline
from envloom.support.read_only import read_only

_READING_METHODS = (
    "__str__",
    "compute_reward",
    "compute_terminated",
    "compute_truncated",
    "has_wrapper_attr",
    "is_wrapped",
    "render",
    "render_depth",
    "render_segmentation",
    "state",
)


def attribute_of(simulator: StandIn, reference: Pipeline, own: Pipeline, name: str) -> Any:
    """Plain data can be read. A change made through anything else would be lost.

    `reference` stands on the plain simulator, and `own` on the row.
    """
    if own.is_own_attribute(name):
        return own.get_wrapper_attr(name)
    simulator.shown()
    found = reference.get_wrapper_attr(name)
    if name == "np_random" or (name in _READING_METHODS and callable(found)):
        return found
    if not (isinstance(found, gymnasium.Space | EnvSpec) or is_storable(found)):
        raise NeedsPlainPathError(f"each environment's own {name!r}")
    return read_only(copy.deepcopy(found))
