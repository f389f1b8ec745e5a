"""A plan: exactly what will run, as data that can be printed, cited, saved and rebuilt."""

import copy
import dataclasses
import functools
import json
import os
import platform
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from envloom.config.hashing import content_of, digest, name_of
from envloom.config.json_values import to_json_values
from envloom.core.batched_path import BatchedPath, path_of
from envloom.core.stage import Role, Stage
from envloom.core.suite import Recipe, Settings, Suite
from envloom.errors import ConfigError, unknown
from envloom.protocols import Protocol
from envloom.stages import Limit, Randomize
from envloom.suites._sources.factories import source_path
from envloom.support import system
from envloom.support.files import FilePath, write_atomically

FORMAT_VERSION = 1
FORMAT_KEY = "envloom_plan"
_MOST_FILES_CITED = 3
_OTHERS_RESET_OPTIONS = ("minari_autoseed", "options")
"""Minari's collector passes its own on, and PettingZoo's API test makes one up."""
_REBUILT = ("suite", "task", "protocol", "settings", "stages")
_COMMON_PACKAGES = ("envloom", "gymnasium", "numpy", "opencv-python-headless", "pillow")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """Exactly what a config runs. Two plans are equal when their `hash` and `inputs` are.

    One that was stored, in an evaluation or a run folder, is read as data: its suite, stages and
    factory need not be at hand. It rebuilds `suite`, `task`, `protocol`, `settings` and `stages`
    when they are first read.

    Example:
        plan = envloom.describe("atari/pong", protocol="sb3")
        plan.save("plan.json")  # itself a config
    """

    suite: Suite
    task: str
    protocol: Protocol | None
    mode: str
    settings: Settings
    stages: tuple[Stage, ...]
    changes: tuple[str, ...]
    """How this differs from its protocol in the same mode, or without one from the bare task."""
    seed: int | None = None
    render_mode: str | None = None
    tuned: bool = True
    factory: Callable[[], Any] | None = None
    wrappers: tuple[Callable[[Any], Any], ...] = ()
    module: str | None = None
    """The one that registers the task's Gymnasium id, where that is another package's."""
    files: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The SHA-256 of each file that the plan names, such as a WAD, by its path."""
    captured: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The values that its factory, wrappers and other code read, as numbers or digests."""
    hashes_containers: bool = True
    """False for a plan stored when sets, dataclasses and the like counted by their type."""
    factory_task: str | None = None
    """What its factory was seen to make, such as gym/CartPole-v1."""
    replaces_limit: bool = False
    """Whether its `Limit` came from `max_episode_steps`, and so replaces its factory's own."""
    stored: Mapping[str, Any] | None = dataclasses.field(default=None, init=False)
    """What `from_dict` was given."""

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Plan":
        """The plan that `to_dict` wrote, in any release. Nothing is imported or run."""
        about = _mapping(content.get("about"))
        changes, factory = about.get("changes"), about.get("factory")
        plan = cls.__new__(cls)
        # These stand in for its fields, and for the properties that are computed from them.
        vars(plan).update(
            {key: content.get(key) for key in ("mode", "seed", "render_mode", "tuned")},
            stored=content,
            name=str(content.get("name") or about.get("task") or factory),
            factory_name=str(factory) if factory else None,
            factory_task=about.get("task"),
            protocol_name=content.get("protocol"),
            hash=str(about.get("hash")),
            methods=str(about.get("methods", "")),
            changes=tuple(changes) if isinstance(changes, list) else (),
            module=about.get("module"),
            versions=_mapping(about.get("versions")),
            captured=_mapping(about.get("captured")),
            files={path: str(sha) for path, sha in _mapping(content.get("files")).items()},
        )
        return plan

    if not TYPE_CHECKING:  # which would take any name for an attribute

        def __getattr__(self, name):
            if name not in _REBUILT or self.stored is None:
                raise AttributeError(f"A plan has no attribute {name!r}.")
            from envloom.config.resolve import describe  # which imports this module

            rebuilt = describe(self.stored)
            vars(self).update({key: getattr(rebuilt, key) for key in _REBUILT})
            return getattr(rebuilt, name)

    @functools.cached_property
    def name(self) -> str:
        """The task's. Until a factory has been seen to make one with an id, the factory's."""
        return self.factory_task or self.factory_name or f"{self.suite.name}/{self.task}"

    @functools.cached_property
    def factory_name(self) -> str | None:
        return None if self.factory is None else name_of(self.factory, self.hashes_containers)

    @functools.cached_property
    def protocol_name(self) -> str | None:
        return None if self.protocol is None else self.protocol.name

    @functools.cached_property
    def versions(self) -> dict[str, str]:
        """Of Python and the libraries that it runs on."""
        packages = _COMMON_PACKAGES + self.suite.packages
        return {"python": platform.python_version(), **_versions(packages)}

    @property
    def simulator_values(self) -> dict[str, Any]:
        """Its settings, as JSON data."""
        return _mapping(self.to_config().get("simulator"))

    @property
    def stage_values(self) -> list[dict[str, Any]]:
        """Each stage's fields as JSON data, with its class's name under `stage`."""
        listed = self.to_config().get("stages")
        return [_mapping(stage) for stage in listed] if isinstance(listed, list) else []

    def values_by_name(self) -> dict[str, str]:
        """Everything that shapes results, under names such as `simulator sticky_actions`."""
        values = {f"simulator {key}": value for key, value in self.simulator_values.items()}
        keywords = _mapping(values.pop("simulator keywords", None))
        values |= {f"keyword {key}": value for key, value in keywords.items()}
        kinds: list[Any] = []
        for stage in self.stage_values:
            if stage.get("stage") == Randomize.__name__:
                values |= {f"randomize {k}": v for k, v in _mapping(stage.get("ranges")).items()}
                continue
            earlier = kinds.count(kind := stage.get("stage"))
            kinds.append(kind)
            name = f"stage {kind}{f' #{earlier + 1}' if earlier else ''}"
            values[name] = {key: value for key, value in stage.items() if key != "stage"} or "on"
        values["wrappers"] = self.to_config().get("wrappers")
        values |= {"factory": self.factory_name} if self.factory_name else {}
        values |= {f"input {key}": value for key, value in self.inputs.items()}
        return {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}

    @property
    def inputs(self) -> dict[str, str]:
        """What shapes the results and is not in the hash. Run folders and snapshots check it."""
        files = {f"the SHA-256 of {path}": sha[:12] for path, sha in self.files.items()}
        return {**self.captured, **files}

    @property
    def modified(self) -> bool:
        return bool(self.changes)

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.task, self.settings, self.stages, self.render_mode)

    @property
    def is_tuned_here(self) -> bool:
        return self.tuned and system.may_run_compiled_code()

    @property
    def batched_path(self) -> BatchedPath | None:
        """The suite's batched path, where `make_vec` takes it."""
        return self._path_or_reason if isinstance(self._path_or_reason, BatchedPath) else None

    @property
    def path(self) -> str:
        """What `make_vec` runs this plan on, and why if that is not the fastest there is."""
        found, engine = self._path_or_reason, self.suite.plain_engine
        if isinstance(found, BatchedPath):
            return f"batched, on {found.name}"
        return "plain" + (f", on {engine}" if engine else "") + (f": {found}" if found else "")

    @property
    def limit_for_factory(self) -> int | None:
        """The frames in an episode, where they are to replace the factory's own limit."""
        if not self.replaces_limit:
            return None
        skip = 1
        for stage in self.stages:
            if stage.role is Role.REPEAT:
                skip *= stage.values().get("up_to") or stage.values().get("frames", 1)
            elif isinstance(stage, Limit) and not stage.per_life:
                return stage.steps * skip
        return self.settings.values()["time_limit"]  # type: ignore[no-any-return]

    @functools.cached_property
    def _path_or_reason(self) -> BatchedPath | str | None:
        if not self.tuned:
            return "tuned=False asks for it"
        if not system.may_run_compiled_code():
            return "this process may not run code that it compiles"
        if self.factory is None:
            found = self.suite.batched(self.recipe)
        else:
            found = source_path(self.factory, self.recipe, self.limit_for_factory)
            found = found or path_of(self.factory, self.settings)
        if not isinstance(found, BatchedPath):
            return found
        for stage in (one for one in self.stages if isinstance(one, Randomize)):
            for path in stage.ranges:
                if not found.varies(path) or not (found.is_whole or stage.is_numeric):
                    return f"randomising {path} needs an environment each"
        if self.render_mode not in (None, "rgb_array"):
            return f"render_mode={self.render_mode!r} needs an environment each"
        return (
            "wrappers need an environment each" if self.wrappers and not found.is_whole else found
        )

    @functools.cached_property
    def hash(self) -> str:
        """Of all that shapes the results, except `inputs`, the seed and library versions."""
        content = {
            "name": self.factory_name or self.name,
            "simulator": self.settings.chosen_values(),
            "stages": [[type(stage).__name__, stage.chosen_values()] for stage in self.stages],
            "wrappers": self._wrapper_names,
        }
        return digest(content_of(content, self.hashes_containers))

    @functools.cached_property
    def former_hash(self) -> str:
        """The hash under which run folders and plans of the first release know this plan."""
        return dataclasses.replace(self, hashes_containers=False).hash

    @property
    def _wrapper_names(self) -> list[str]:
        return [name_of(wrapper, self.hashes_containers) for wrapper in self.wrappers]

    @functools.cached_property
    def methods(self) -> str:
        """A sentence for the methods section of a paper."""
        text = f"We ran {self.name} with envloom {self.versions['envloom']}"
        if self.factory_task:
            text += f", as made by {self.factory_name},"
        if self.protocol is not None:
            source = f" ({self.protocol.source})" if self.protocol.source else ""
            text += f" under the {self.protocol.name} protocol{source} in {self.mode} mode"
        if self.changes:
            text += f", modified as follows: {'; '.join(self.changes)}"
        files = [f"; {Path(path).name} has SHA-256 {sha[:12]}" for path, sha in self.files.items()]
        text = text.removesuffix(",")
        return f"{text} (plan {self.hash}{''.join(files[:_MOST_FILES_CITED])})."

    def require_reset_options(self, options: Mapping[str, Any]) -> None:
        """Refuse those that nothing would read. A user's own code may read any."""
        is_ours = all(type(stage).__module__.startswith("envloom.") for stage in self.stages)
        known = self.suite.reset_options(self.task) if is_ours and not self.wrappers else None
        for key in options if known is not None and isinstance(options, Mapping) else ():
            if key not in (*(known or ()), *_OTHERS_RESET_OPTIONS):
                is_setting = key in (
                    *self.settings.annotations(),
                    *self.suite.extra_options(self.task),
                )
                hint = f"Pass {key}= to make or make_vec." if is_setting else ""
                hint = hint or ("" if known else "It takes none.")
                raise unknown(f"reset option for {self.name}:", key, known or (), hint)

    def identity(self) -> dict[str, Any]:
        """What a snapshot must agree on. A factory's name changes when its code is moved."""
        stages = self.protocol.as_first_released(self.stages) if self.protocol else self.stages
        anonymous = dataclasses.replace(
            self, factory=None, factory_task=None, wrappers=(), stages=stages
        )
        identity: dict[str, Any] = {"name": anonymous.name, "plan hash": anonymous.former_hash}
        identity["inputs"] = self.inputs
        # Atari's stages hold palette indices when tuned, and colours when not.
        return identity | ({"tuned": self.tuned} if self.suite.plain_engine else {})

    def to_config(self) -> dict[str, Any]:
        """Plain JSON data, which is itself a config."""
        if self.stored is not None:
            return copy.deepcopy(dict(self.stored))
        about = {"module": self.module, "replaces_limit": self.replaces_limit}
        return {
            FORMAT_KEY: FORMAT_VERSION,
            "name": self.name if self.factory is None else None,
            "protocol": self.protocol_name,
            "mode": self.mode,
            "seed": self.seed,
            "render_mode": self.render_mode,
            "tuned": self.tuned,
            "simulator": to_json_values(self.settings.values()),
            "stages": [
                {"stage": type(stage).__name__, **to_json_values(stage.values())}
                for stage in self.stages
            ],
            "wrappers": self._wrapper_names,
            **({"files": dict(self.files)} if self.files else {}),
            "about": {"hash": self.hash, **{key: value for key, value in about.items() if value}},
        }

    def to_dict(self) -> dict[str, Any]:
        """`to_config`, with all that a reader may want to know under `about`."""
        if self.stored is not None:
            return self.to_config()
        protocol, content = self.protocol, self.to_config()
        content["about"] |= {
            "factory": self.factory_name,
            **({"task": self.factory_task} if self.factory_task else {}),
            **({"captured": self.captured} if self.captured else {}),
            "source": protocol and protocol.source and str(protocol.source),
            "fidelity": protocol and protocol.fidelity,
            "quirks": list(protocol.quirks) if protocol else [],
            "modified": self.modified,
            "changes": self.changes,
            "versions": self.versions,
            "methods": self.methods,
        }
        return dict(json.loads(json.dumps(content)))

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, ensure_ascii=False)

    def save(self, path: FilePath) -> None:
        """Write the plan as a JSON config file."""
        if Path(path).suffix.lower() != ".json":
            raise ConfigError(f"A plan is saved as JSON, so {path} should end in .json.")
        try:
            write_atomically(os.path.expanduser(path), [f"{self.to_json()}\n".encode()])
        except OSError as error:
            raise ConfigError(f"Cannot write {path}: {error.strerror}.") from error

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plan) and (self.hash, self.inputs) == (other.hash, other.inputs)

    def __hash__(self) -> int:
        return hash(self.hash)

    def __deepcopy__(self, memo: Any) -> "Plan":
        return self  # Gymnasium copies specs, and a factory's arguments may not bear that

    def __repr__(self) -> str:
        return f"<Plan {self.hash} of {self.name}>"

    def __str__(self) -> str:
        if self.stored is not None:
            return self.to_json()
        protocol = self.protocol
        rows: dict[str, list[Any]] = {"name": [self.name]}
        rows["factory"] = [self.factory_name] if self.factory_task else []
        if protocol is not None:
            state = "modified" if self.modified else protocol.fidelity
            rows["protocol"] = [f"{protocol.name} ({state}), {self.mode} mode"]
            rows["source"] = [protocol.source] if protocol.source else []
        settings = ", ".join(f"{key}={value!r}" for key, value in self.settings.values().items())
        rows |= {
            "changes": list(self.changes),
            "simulator": [settings] if settings else [],
            "stages": list(self.stages),
            "wrappers": self._wrapper_names,
            "inputs": [f"{name} is {value}" for name, value in self.inputs.items()],
            "quirks": list(protocol.quirks) if protocol else [],
            "path": [self.path],
            "note": [note] if (note := self.suite.note(self.recipe)) else [],
            "seed": [] if self.seed is None else [self.seed],
            "hash": [self.hash],
            "versions": [", ".join(map(" ".join, self.versions.items()))],
            "methods": [self.methods],
        }
        return "\n".join(
            f"{'' if at else label:<11}{line}"
            for label, lines in rows.items()
            for at, line in enumerate(lines)
        )


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


@functools.cache
def _versions(packages: tuple[str, ...]) -> Mapping[str, str]:
    return {
        package: distribution.version
        for package in packages
        for distribution in metadata.distributions(name=package)
    }
