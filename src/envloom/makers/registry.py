"""Gymnasium's registry: plans as ids, and the caller's registrations carried to workers."""

import contextlib
import dataclasses
import functools
import pickle
import warnings
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from envloom.config.record import RECORD_KEYS
from envloom.config.resolve import resolve
from envloom.config.sources import Config, as_mapping, registered_config
from envloom.errors import ConfigError, RefusedOptionError, brief
from envloom.makers.specs import limit_above, own_limit, spec_of
from envloom.support.values import respell_keys

_VECTOR_ENTRY_POINT = "envloom.makers.vector:make_vec_for_gymnasium"


def register(env_id: str, config: Config, /, **options: Any) -> None:
    """Make a config and its options a Gymnasium id, for any trainer that takes one.

    `gymnasium.make_vec` gives envloom's vector for it, and takes `make_vec`'s keywords.
    A trainer's own statistics may count clipped rewards for each life. For SB3, use `to_sb3`.

    Args:
        env_id: The new id. It has no seed, since all its copies would play the same games.
        config: As for `make`.
        **options: As for `make`. They are checked now.

    Example:
        envloom.register("MyPong-v0", "atari/pong", protocol="dopamine")
        env = gymnasium.make("MyPong-v0")
    """
    if env_id in gymnasium.registry and registered_config(env_id) is None:
        raise ConfigError(f"{brief(env_id)} is registered already, and not by envloom.")
    if options.get("seed") is not None:
        raise RefusedOptionError(
            "An id cannot honour seed: all its copies would play the same games. Seed the reset."
        )
    plan, destination = resolve(config, {**options, "seed": None})
    given = {} if destination is None else respell_keys(as_mapping(config), RECORD_KEYS)
    given |= respell_keys(options, RECORD_KEYS)
    recording = {key: given[key] for key in RECORD_KEYS if key in given}
    if destination is not None:
        recording["record"] = str(destination.folder)
    try:
        spec = spec_of(plan, env_id, limit_above(plan.stages, own_limit(plan)), **recording)
    except (gymnasium.error.Error, TypeError):
        raise ConfigError(f"{brief(env_id)} is not an id, such as 'MyPong-v0'.") from None
    spec.vector_entry_point = _VECTOR_ENTRY_POINT
    if isinstance(spec.entry_point, functools.partial):  # the plan holds code
        creator: Any = load_env_creator(_VECTOR_ENTRY_POINT)
        spec.vector_entry_point = functools.partial(creator, **spec.entry_point.keywords)
    gymnasium.registry[env_id] = spec


class CarriedRegistry:
    """Unpickling this registers what the pickling process had, whose script no worker runs."""

    def __reduce__(self) -> Any:
        packed = []
        for spec in list(gymnasium.registry.values()):
            if not str(spec.entry_point).startswith("gymnasium."):
                # One that cannot travel may not be needed; if it is, the worker names the id.
                with contextlib.suppress(Exception):
                    packed.append(cloudpickle.dumps(_portable(spec)))
        return _register, (packed,)


class _LateCreator:
    """Keeps a worker from importing the libraries of environments that it never makes."""

    def __init__(self, creator: Any) -> None:
        self._packed = cloudpickle.dumps(creator)

    def __call__(self, **keywords: Any) -> Any:
        return pickle.loads(self._packed)(**keywords)


def _portable(spec: EnvSpec) -> EnvSpec:
    creator: Any = spec.entry_point
    if isinstance(creator, str) and creator.startswith("__main__:"):
        creator = load_env_creator(creator)
    if not callable(creator):
        return spec
    return dataclasses.replace(spec, entry_point=_LateCreator(creator), vector_entry_point=None)


def _register(packed: list[bytes]) -> CarriedRegistry:
    # A library registers its ids again when the worker comes to import it.
    warnings.filterwarnings("ignore", message=".*Overriding environment .* already in registry")
    for spec in map(pickle.loads, packed):
        gymnasium.registry.setdefault(spec.id, spec)
    return CarriedRegistry()
