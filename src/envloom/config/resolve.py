"""Resolves a config and options to a plan. No simulator is started."""

import dataclasses
import difflib
from collections.abc import Mapping, Sequence
from typing import Any

from envloom.config.differences import differences
from envloom.config.draft import Draft
from envloom.config.files import without_omegaconf
from envloom.config.hashing import name_of
from envloom.config.inputs import captured_values, file_digests, objects_among
from envloom.config.names import Task, resolve_name
from envloom.config.options import OPTIONS, apply_option
from envloom.config.plan import FORMAT_KEY, Plan
from envloom.config.record import RECORD_KEYS, Destination, destination_of
from envloom.config.sources import (
    PLAN_KEYS,
    Config,
    as_mapping,
    is_file_name,
    registered_config,
    require_no_lost_objects,
    require_same_basis,
    require_same_files,
    spell_alike,
)
from envloom.config.spellings import own_name
from envloom.core.batched_path import is_dynamics
from envloom.core.seeding import checked_seed
from envloom.core.stage import STAGES_BY_NAME, Role, Stage
from envloom.core.suite import Recipe, Suite
from envloom.errors import ConfigError, RefusedOptionError, brief, unknown
from envloom.protocols import Off, Protocol, protocols_of
from envloom.stages import ChannelsFirst, FrameDiff, Repeat, Resize, Stack
from envloom.suites import load_suite
from envloom.suites._sources.factories import Live, is_batch_factory
from envloom.support import limits
from envloom.support.keywords import Constructor
from envloom.support.values import checked, choose, fold, respell_keys, with_booleans

_COMMON_KEYS = (*PLAN_KEYS, *RECORD_KEYS, *OPTIONS)
_SHARED_NAMES = ("size", "crop", "grayscale", "reward_scale")
_VECTOR_KEYS = (
    "num_envs",
    "workers",
    "audit",
    "pad",
    "autoreset_mode",
    "timeout",
    "start_timeout",
    "on_failure",
    "copy",
    "address",
)


def describe(config: Config | None = None, /, **options: Any) -> Plan:
    """The plan that `make` or `make_vec` would run for these arguments. Nothing is started.

    Args:
        config: A name, mapping, config file, plan or factory.
        **options: As for `make`.

    Example:
        plan = envloom.describe("atari/pong", protocol="sb3", frame_stack=2)
        print(plan.hash, plan.methods)
    """
    return resolve(config, options)[0]


def resolve(
    config: Any, options: Mapping[str, Any], *, for_vector: bool = False
) -> tuple[Plan, Destination | None]:
    """The plan, and where its games are recorded."""
    # Other keys wait until the task is known: an ALE id's own `frameskip` is not `frame_skip`.
    overrides = respell_keys(without_omegaconf(dict(options)), PLAN_KEYS)
    if config is None:  # beside a positional one, `config` is a keyword of the constructor
        config = overrides.pop("config", {} if "name" in overrides else None)
    base = as_mapping(config)
    may_import = "name" in overrides or (isinstance(config, str) and not is_file_name(config))
    name = overrides.pop("name", base.pop("name", None))
    if FORMAT_KEY not in base and (registered := registered_config(name)) is not None:
        return resolve(registered, {**base, **overrides}, for_vector=for_vector)
    is_saved = FORMAT_KEY in base
    if is_saved:
        require_same_basis(base, overrides)
    about = base["about"] if is_saved and isinstance(base.get("about"), dict) else {}
    has_protocol = {**base, **overrides}.get("protocol") is not None
    task = _task(name, has_protocol, about.get("module"), may_import)
    given, extra = _given(task, base, overrides)
    if for_vector and checked("lazy_frames", bool, given.get("lazy_frames", False)):
        raise RefusedOptionError(
            "make_vec cannot honour lazy_frames: a batch is one array, whose stacks share no "
            "frames. Pass lazy_frames=False, or use make."
        )

    mode = _mode(given, extra)
    protocol = _protocol(task.suite, given, is_saved)
    draft = _draft(task.suite, task.name, _for_pixels(protocol, given), mode)
    if is_dynamics(name):  # only an instance can say, and its stages will ask
        draft.has_noop = draft.has_lives = True
    published = draft.settings, draft.stages()
    _adopt_listed(draft, given)
    if is_saved and mode == "eval" and not spell_alike(base.get("mode"), "eval"):
        _to_eval(draft, protocol)
    own = [key for key in extra if key not in _COMMON_KEYS]
    takes = _parameters_of(name, given) if callable(name) else extra
    _refuse_two_readings(task, given, takes, draft)
    if "method" in extra and "method" in given and "record" not in given:
        own.append("method")
    _apply(draft, task.name, given, own)
    require_no_lost_objects(draft)
    _require_modest_growth(draft.stages())
    wrappers = _wrappers(given.get("wrappers", ()))
    changes = differences((published[0], draft.settings), (published[1], draft.stages()))
    changes += [f"added the wrapper {name_of(wrapper)}" for wrapper in wrappers]
    files = file_digests(task.suite.files(Recipe(task.name, draft.settings, draft.stages(), None)))
    require_same_files(given.get("files", {}), files)
    factory = name if callable(name) else None
    plan = Plan(
        suite=task.suite,
        task=task.name,
        protocol=protocol,
        mode=mode,
        settings=draft.settings,
        stages=draft.stages(),
        changes=tuple(changes),
        seed=checked_seed(given.get("seed")),
        render_mode=checked("render_mode", str | None, given.get("render_mode")),
        tuned=checked("tuned", bool, given.get("tuned", True)),
        factory=factory,
        wrappers=wrappers,
        module=task.module,
        factory_task=f"gym/{factory.id}" if isinstance(factory, Live) and factory.id else None,
        replaces_limit=bool(factory)
        and ("max_episode_steps" in given or about.get("replaces_limit") is True),
        files=files,
        captured=_captured(draft, factory, wrappers),
    )
    if about.get("hash") not in (None, plan.hash) and about["hash"] == plan.former_hash:
        plan = dataclasses.replace(plan, hashes_containers=False)
    recording = {key: given[key] for key in RECORD_KEYS if key in given and key not in own}
    return plan, destination_of(with_booleans(recording))


def _task(name: Any, has_protocol: bool, module: Any, may_import: bool) -> Task:
    if callable(name):
        return Task(load_suite("gym"), "")
    if not isinstance(name, str):
        raise ConfigError(
            f"The config needs a name such as 'atari/pong', and has name={brief(name)}. "
            "For the saved plan of a factory, pass that function again as name=."
        )
    return resolve_name(name, has_protocol, module if isinstance(module, str) else None, may_import)


def _given(
    task: Task, base: Mapping[str, Any], overrides: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """Every option under its own spelling, and the names of those that the task itself takes."""
    suite = task.suite
    extra = list(suite.extra_options(task.name))
    accepted = [*_COMMON_KEYS, *suite.settings.annotations(), *extra]
    merged = {**task.implied, **respell_keys(base, accepted), **respell_keys(overrides, accepted)}
    for key in sorted(merged.keys() - set(accepted)):
        if fold(key) in map(fold, _VECTOR_KEYS):
            raise ConfigError(f"{key!r} is not an option of the environment. Pass it to make_vec.")
        is_open = suite.takes_any_option(task.name)
        if not is_open and (own := own_name(key)) in (*accepted, *_VECTOR_KEYS):
            place = ", an argument of make_vec" * (own in _VECTOR_KEYS)
            raise ConfigError(f"Unknown option {brief(key)}. envloom calls it {own!r}{place}.")
        # A constructor's **kwargs would swallow a misspelt option without a word.
        if not is_open or difflib.get_close_matches(key.lower(), _COMMON_KEYS, n=1, cutoff=0.85):
            hint = "If it is the constructor's, pass it in keywords={...}."
            hint *= is_open or not task.name
            raise unknown("option", key, set(accepted) - {"about", "files", FORMAT_KEY}, hint)
        extra.append(key)
    # None leaves a common option alone, but is a value like any other to a simulator.
    given = {k: v for k, v in merged.items() if v is not None or k not in _COMMON_KEYS}
    return given | suite.implied_options(task.name, given), extra


def _mode(given: Mapping[str, Any], extra: Sequence[str]) -> str:
    mode = given.get("mode", "train")
    hint = f"For the constructor's own, pass keywords={{'mode': {brief(mode)}}}."
    return choose("mode", mode, ("train", "eval"), hint * ("mode" in extra))


def _parameters_of(factory: Any, given: Mapping[str, Any]) -> Sequence[str]:
    if is_batch_factory(factory):
        return ()  # its keywords may also be parameters, and it checks them itself
    try:
        constructor = Constructor.of(factory, {})
    except (TypeError, ValueError):  # a function in C may have no signature
        return ()
    for key in checked("keywords", dict[str, Any] | None, given.get("keywords")) or ():
        if key not in constructor.parameters and not constructor.takes_any:
            raise unknown("entry of keywords for this factory:", key, constructor.parameters)
    return list(constructor.parameters)


def _refuse_two_readings(
    task: Task, given: Mapping[str, Any], takes: Sequence[str], draft: Draft
) -> None:
    """For an option whose name the constructor has too, as a grid world has `size`."""
    shared = [key for key in (*_SHARED_NAMES, "method") if key in given and key in takes]
    if task.suite.name != "gym" or not shared:
        return
    listed = checked("keywords", dict[str, Any] | None, given.get("keywords")) or {}
    for key in shared:
        is_clear = key in listed or key in draft.settings.keywords
        if key == "method":
            is_clear |= "record" not in given
        elif key != "reward_scale":
            is_clear |= checked("pixels", bool, given.get("pixels", draft.settings.pixels))
        if not is_clear:
            raise ConfigError(
                f"{key} is both an option of envloom's and a keyword of the constructor. Pass the "
                f"constructor's as keywords={{{key!r}: ...}}; beside that, {key}= is envloom's."
            )


def _captured(draft: Draft, factory: Any, wrappers: Sequence[Any]) -> dict[str, str]:
    captured = {} if factory is None else captured_values("the factory", factory)
    for number, wrapper in enumerate(wrappers, 1):
        captured |= captured_values(f"wrapper {number}", wrapper)
    values = draft.settings.values()
    captured |= objects_among("the simulator", {**values.pop("keywords", {}), **values})
    for stage in draft.stages():
        captured |= objects_among(type(stage).__name__, stage.values())
    return captured


def _protocol(suite: Suite, config: Mapping[str, Any], is_saved: bool) -> Protocol | None:
    given = config.get("protocol", suite.default_protocol)
    if isinstance(given, Protocol) and given.suite != suite.name:
        raise ConfigError(f"The protocol {given.name!r} is for {given.suite}, not {suite.name}.")
    if given is None or isinstance(given, Protocol):
        return given
    protocols = protocols_of(suite.name)
    if is_saved and isinstance(given, str) and fold(given) not in map(fold, protocols):
        # The plan lists its stages, so a protocol that was never registered here is only a label.
        stages = _stages("stages", config.get("stages", ()))
        simulator = checked("simulator", dict[str, Any], config.get("simulator", {}))
        return Protocol(name=given, suite=suite.name, stages=stages, simulator=simulator)
    hint = "" if protocols else f"The {suite.name} suite has none."
    return protocols[choose(f"{suite.name} protocol", given, protocols, hint)]


def _for_pixels(protocol: Protocol | None, given: Mapping[str, Any]) -> Protocol | None:
    """Where the original offers both state and pixels, choosing one is no modification."""
    listed = checked("simulator", dict[str, Any], given.get("simulator", {}))
    pixels = checked("pixels", bool | None, given.get("pixels", listed.get("pixels")))
    if protocol is None or pixels not in protocol.by_pixels:
        return protocol
    simulator = {**protocol.simulator, "pixels": pixels}
    return dataclasses.replace(protocol, stages=protocol.by_pixels[pixels], simulator=simulator)


def _draft(suite: Suite, task: str, protocol: Protocol | None, mode: str) -> Draft:
    if protocol is None:
        return Draft(suite, suite.settings(), ())
    stages = _replaced(protocol.stages, protocol.per_task.get(task, ()))
    draft = Draft(suite, suite.settings.from_values(protocol.simulator), stages)
    if mode == "eval":
        _to_eval(draft, protocol)
    return draft


def _replaced(stages: Sequence[Stage | Off], by: Sequence[Stage]) -> list[Stage | Off]:
    by_class: dict[type, Stage] = {type(stage): stage for stage in by}
    return [by_class.get(type(stage), stage) for stage in stages]


def _to_eval(draft: Draft, protocol: Protocol | None) -> None:
    draft.drop(Role.LIVES, Role.REWARD_CLIP)
    for stage in protocol.in_eval if protocol else ():
        draft.put(stage)


def _adopt_listed(draft: Draft, given: dict[str, Any]) -> None:
    if "simulator" in given:
        values = checked("simulator", dict[str, Any], given["simulator"])
        draft.settings = draft.suite.settings.from_values(values)
    if "stages" in given:
        draft.replace_stages(_stages("stages", given["stages"]))


def _apply(draft: Draft, task: str, given: dict[str, Any], extra: Sequence[str]) -> None:
    suite = draft.suite
    repeat = draft.active(Role.REPEAT)
    if "max_episode_steps" in given and isinstance(repeat, Repeat) and repeat.up_to is None:
        # A suite that counts the limit in its own steps must know of a repeat that is there.
        given = {"frame_skip": repeat.frames, **given}
    own = {key: given[key] for key in (*OPTIONS, *suite.settings.annotations()) if key in given}
    own["extra"] = {key: given[key] for key in extra if key in given and key not in own}
    draft.settings = suite.configure(task, draft.settings, own)
    own.pop("extra", None)
    for key, value in own.items():
        apply_option(draft, key, value)
    draft.append(_stages("extra_stages", given.get("extra_stages", ())))
    if draft.active(Role.DIFFERENCE) and draft.active(Role.STACK):
        raise ConfigError("frame_diff and frame_stack exclude each other. Keep one of them.")


def _require_modest_growth(stages: Sequence[Stage]) -> None:
    """By a lower bound, since the stages beneath one that refuses would take gigabytes first."""
    size = 1
    for stage in stages:
        if isinstance(stage, Resize):
            size = stage.height * stage.width
        elif isinstance(stage, Stack):
            size *= stage.depth
        elif isinstance(stage, FrameDiff):
            size *= 1 if stage.gray else 2
        elif stage.reads_observations and not isinstance(stage, ChannelsFirst):
            size = 1
        limits.require_modest_observation(size)


def _stages(key: str, items: Any) -> list[Stage]:
    if not isinstance(items, list | tuple):
        raise ConfigError(f"{key}={brief(items)} is not accepted: it should be a list of stages.")
    return [_stage(key, item) for item in items]


def _stage(key: str, item: Any) -> Stage:
    if isinstance(item, Stage):
        return item
    values = respell_keys(item, ["stage"]) if isinstance(item, Mapping) else {"stage": item}
    public = [name for name in STAGES_BY_NAME if not name.startswith("_")]
    hint = "Import the module that defines a stage of your own before its plan is loaded."
    kind = STAGES_BY_NAME[choose(f"stage in {key}", values.pop("stage", None), public, hint)]
    return kind.from_values(values)


def _wrappers(given: Any) -> tuple[Any, ...]:
    wrappers = tuple(given) if isinstance(given, list | tuple) else (given,)
    for wrapper in wrappers:
        if not callable(wrapper):
            raise ConfigError(
                f"wrappers holds {brief(wrapper)}, not a function from one environment to another. "
                "A file cannot name code: pass wrappers=[...] in the call, or use extra_stages."
            )
    return wrappers
