"""Each kind of config as one mapping, and what a saved plan requires of the call that loads it."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium

from envloom.config.draft import Draft
from envloom.config.files import SUFFIXES, read_config, require_modest, without_omegaconf
from envloom.config.hashing import OBJECT_KEY
from envloom.config.json_values import from_json_value
from envloom.config.plan import FORMAT_KEY, FORMAT_VERSION, Plan
from envloom.errors import ConfigError, brief
from envloom.protocols import Protocol
from envloom.suites._sources.factories import Live, is_source
from envloom.support.formats import require_version
from envloom.support.values import checked, fold, respell_keys

Config = str | os.PathLike[str] | Mapping[str, Any] | Plan | Callable[[], Any]
"""A name, a file, a mapping with `name`, a plan, or a function that returns an environment."""

ENTRY_POINT = "envloom.makers.env:make_for_gymnasium"
"""Of the specs and registered ids that envloom makes. Saved specs hold this text."""
_PLAN_FIELDS = ("protocol", "mode", "seed", "render_mode", "tuned", "wrappers", "stages", "files")
PLAN_KEYS = ("name", *_PLAN_FIELDS, "extra_stages", "simulator", "about", FORMAT_KEY)


def as_mapping(config: Any) -> dict[str, Any]:
    """A copy, in which the keys of a plan have their own spelling and others are as given."""
    if isinstance(config, Plan) and config.stored is not None:
        config = config.stored
    mapping = respell_keys(_read(without_omegaconf(config)), PLAN_KEYS)
    if FORMAT_KEY in mapping:
        require_version("This config", "plan", mapping[FORMAT_KEY], FORMAT_VERSION)
    if FORMAT_KEY in mapping and not isinstance(config, Plan):
        mapping = from_json_value(mapping)
    return mapping


def registered_config(name: object) -> dict[str, Any] | None:
    """What `envloom.register` was given for this id, if that is where it comes from."""
    spec = gymnasium.registry.get(name.strip()) if isinstance(name, str) else None
    if spec is None:
        return None
    entry = spec.entry_point
    arguments = {**entry.keywords, **spec.kwargs} if isinstance(entry, functools.partial) else {}
    if entry == ENTRY_POINT:
        arguments = dict(spec.kwargs)
    elif not isinstance(arguments.get("plan"), Plan):
        return None
    arguments.pop("env_id", None)
    return {**as_mapping(arguments.pop("plan")), **arguments}


def is_file_name(config: object) -> bool:
    return isinstance(config, os.PathLike) or (
        isinstance(config, str) and config.strip().lower().endswith(SUFFIXES)
    )


def _read(config: Any) -> Mapping[str, Any]:
    if isinstance(config, Plan):
        return {
            FORMAT_KEY: FORMAT_VERSION,
            "name": config.factory or config.name,
            "simulator": config.settings.values(),
            "about": {
                "module": config.module,
                "hash": config.hash,
                "replaces_limit": config.replaces_limit,
            },
            **{key: getattr(config, key) for key in _PLAN_FIELDS},
        }
    if is_source(config) and not isinstance(config, type):
        return {"name": Live(config)}
    if is_file_name(config):
        return read_config(Path(os.path.expanduser(os.fspath(config).strip())))
    if isinstance(config, Mapping):
        require_modest(dict(config))
        return config
    if isinstance(config, str) or callable(config):
        return {"name": config}
    raise ConfigError(
        f"A config is a name, a mapping, a file's path or a function that returns an environment, "
        f"not {brief(config)}."
    )


def require_same_basis(saved: Mapping[str, Any], overrides: Mapping[str, Any]) -> None:
    protocol = saved.get("protocol")
    was = protocol.name if isinstance(protocol, Protocol) else protocol
    if overrides.get("protocol", protocol) is not protocol and not spell_alike(
        overrides["protocol"], was
    ):
        raise ConfigError("A saved plan lists its stages, so its protocol cannot be overridden.")
    if spell_alike(saved.get("mode"), "eval") and not spell_alike(
        overrides.get("mode", "eval"), "eval"
    ):
        raise ConfigError("A plan saved in eval mode no longer has its training stages.")


def spell_alike(first: object, second: object) -> bool:
    return isinstance(first, str) and isinstance(second, str) and fold(first) == fold(second)


def require_same_files(recorded: Any, found: Mapping[str, str]) -> None:
    for path, digest in checked("files", dict[str, str], recorded).items():
        if found.get(path, digest) != digest:
            raise ConfigError(
                f"{path} has changed since this plan was made: its SHA-256 was {brief(digest)}. "
                "Put the old file back, or pass files=None to play the new one."
            )


def require_no_lost_objects(draft: Draft) -> None:
    waiting = [item for part in (draft.settings, *draft.stages()) for item in part.values().items()]
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, dict):
            if OBJECT_KEY in value:
                raise ConfigError(
                    f"{key} was a Python object ({value[OBJECT_KEY]}), which a saved plan cannot "
                    f"hold. Pass it again in the call."
                )
            waiting += value.items()
        elif isinstance(value, list | tuple):
            waiting += [(key, part) for part in value]
