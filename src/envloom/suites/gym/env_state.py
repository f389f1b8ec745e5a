"""Saves and restores a Gymnasium environment with all its wrappers, exactly or not at all.

Gymnasium's own environments are saved attribute by attribute, and a layer with `snapshot_state`
and `restore_state` saves itself. All other layers are walked as one graph of objects. Where that
meets an engine which it cannot look into, the engine's episode is replayed.
"""

import contextlib
import copy
import functools
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from envloom.core.plain_data import encode
from envloom.core.simulator import SimulatorEnv
from envloom.core.trial_budget import Trials
from envloom.env.pipeline import Pipeline
from envloom.env.score_tap import Tap
from envloom.errors import RefusedSnapshotError, SnapshotError
from envloom.suites.gym import state
from envloom.suites.gym.objects.draws import DrawWatch, is_watching
from envloom.suites.gym.objects.keeper import Kept, ObjectKeeper, native_refusal, objects_within
from envloom.suites.gym.objects.rebuild import MissingCodeError
from envloom.suites.gym.rehearsal import rehearse, rehearse_replay

_OBJECTS = "<objects>"
_OWN = "own state"
_ENGINES = ("mujoco", "dm_control", "ale_py", "Box2D")
_STOCK_WRAPPERS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
_STOCK_MODULES = ("gymnasium.envs.", "gymnasium_robotics.envs.fetch.", "ale_py.")
_MUTABLE = (list, dict, set, np.ndarray, np.random.Generator)


class EnvState:
    """Make it as soon as the environment is built."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        self._layers = [layer for layer in state.chain(env) if not isinstance(layer, Tap)]
        self._built_with = state.attribute_names(env)
        last = self._layers[-1]
        self._base = last.env if isinstance(last, state.Keeper) else last
        self._log = last if type(last) is state.EpisodeLog and not _is_stock(self._base) else None
        self._walked = [layer for layer in reversed(self._layers) if _is_walked(layer)]
        if self._log is not None:
            self._walked.insert(0, self._base)
        self._before_reset: Kept | RefusedSnapshotError | None = None
        self._earliest: tuple[dict[str, Any], dict[str, Any]] | None = None
        """The start and the log of the first episode that was played."""
        self._resets = 0
        self._runs_in_a_fork = True
        if self._walked:
            self._env, self._trials = env, Trials()
            mentioned: set[str] = set()
            # Whatever stops a survey must stop snapshots only, which survey again and say why.
            with contextlib.suppress(Exception):
                mentioned = self._objects.program.global_generators
            self._watch = DrawWatch(env, mentioned)
        if self._log is not None:
            self._log.before_reset = self._note_reset

    def save(self) -> list[Any]:
        """Each layer's name and state from the outside in, then the graph if there is one."""
        saved = [[type(layer).__name__, self._save_layer(layer)] for layer in self._layers]
        if not self._walked:
            return saved
        self._refuse_draws(self._watch.global_source)
        kept = self._kept()  # which can say where a new generator is made
        self._refuse_draws(self._watch.system_source)
        graph: dict[str, Any] = {"now": kept.state, "generators": self._watch.save()}
        graph["spaces"] = {
            name: space.np_random.bit_generator.state for name, space in self._sampled_spaces()
        }
        if not self._is_trusted:
            for model in self._objects.models:
                model.require_unedited()
            graph["models as built"] = True
        whole = [*saved, [_OBJECTS, graph]]
        if kept.natives:
            before = self._start_of_replay(kept)
            graph["before reset"], saved[-1][1] = before.state, self._layers[-1].save()
            self._require_exact_replay(whole, before, kept)
        is_tried = bool(kept.natives) and len(self._walked) == 1  # the replay was all of it
        if not (is_tried or self._is_trusted):
            self._trials.run_if_due(lambda: self._require_exact_restore(whole))
        return whole

    def load(self, saved: list[Any]) -> None:
        graph = saved[-1][1] if saved[-1][0] == _OBJECTS else None
        states = [layer_state for name, layer_state in saved if name != _OBJECTS]
        ours = [type(layer).__name__ for layer in self._layers]
        theirs = [name for name, _ in saved if name != _OBJECTS]
        if ours != theirs or (graph is not None and not self._walked):
            raise SnapshotError(f"The snapshot has the layers {theirs}, and this one has {ours}.")
        try:
            if graph is None:
                for layer, layer_state in zip(self._layers, states, strict=True):
                    self._load_layer(layer, layer_state)
            else:
                self._load_graph(graph, states)
        except (AttributeError, OverflowError, RecursionError) as error:
            raise SnapshotError(f"Its contents do not fit: {error!r}") from error

    def __getstate__(self) -> dict[str, Any]:
        """A copy surveys its own objects when it first needs to."""
        return {name: value for name, value in vars(self).items() if name != "_objects"}

    @functools.cached_property
    def _objects(self) -> ObjectKeeper:
        return ObjectKeeper(self._walked, self._base.unwrapped, self._known())

    @property
    def _is_trusted(self) -> bool:
        """A layer that saves itself may look after what the walk cannot see."""
        return any(map(state.saves_itself, self._layers))

    def _refuse_draws(self, source: str | None) -> None:
        if source and not self._is_trusted:
            raise RefusedSnapshotError(
                f"{type(self._base.unwrapped).__name__} or a wrapper of it cannot be saved: it "
                f"draws from {source}, which no snapshot can hold. Draw from self.np_random."
            )

    def _kept(self, only_base: bool = False) -> Kept:
        try:
            return self._objects.save(self._known(), self._log is not None, only_base)
        except RefusedSnapshotError:
            raise
        except Exception as error:  # a proxy, say, that runs code when it is merely looked at
            raise RefusedSnapshotError(
                f"{type(self._base).__name__} cannot be saved: looking at its objects raised "
                f"{error!r}. Give the class snapshot_state() and restore_state(state) methods."
            ) from error

    def _save_layer(self, layer: Any) -> Any:
        if isinstance(layer, Pipeline):
            return layer.save_state()
        if state.saves_itself(layer):
            return _own_state(layer)
        if layer is self._log or _is_among(layer, self._walked):
            return None
        return layer.save() if isinstance(layer, state.Keeper) else state.save_attributes(layer)

    def _load_layer(self, layer: Any, saved: Any) -> None:
        if isinstance(layer, Pipeline):
            layer.load_state(saved)
        elif isinstance(layer, state.Keeper):
            self._replay(saved) if layer is self._log else layer.load(saved)
        elif state.saves_itself(layer) and _OWN in saved:
            own, generator = copy.deepcopy((saved[_OWN], saved["generator"]))
            layer.restore_state(own)
            if generator is not None:
                state.load_attributes(layer, {"_np_random": generator}, set(vars(layer)))
        else:
            state.load_attributes(layer, saved, self._built_with)

    def _load_graph(self, graph: dict[str, Any], states: list[Any]) -> None:
        if graph["now"]["needs reset"]:
            self._warm_up()
        for model in self._objects.models if graph.get("models as built") else ():
            model.undo_edits()
        for layer, saved in zip(self._layers, states, strict=True):
            if layer is not self._log and not _is_among(layer, self._walked):
                self._load_layer(layer, saved)
        if self._log is not None:
            self._before_reset = None
            if "before reset" in graph:
                self._replay_from(graph["before reset"], states[-1])
        try:
            self._objects.load(graph["now"], self._known())
        except MissingCodeError:
            self._warm_up()  # which may import the module
            self._objects.read_present_code(self._known())
            self._objects.load(graph["now"], self._known())
        for name, space in self._sampled_spaces():
            if name in graph["spaces"]:
                space.np_random.bit_generator.state = graph["spaces"][name]
        self._watch.load(graph["generators"])

    def _replay_from(self, start: dict[str, Any], log: dict[str, Any]) -> None:
        self._objects.load(start, self._known(), only_base=True)
        self._replay(log)

    def _replay(self, log: dict[str, Any]) -> None:
        assert self._log is not None
        self._log.is_active, self._resets, self._watch.has_begun = True, 0, True
        self._log.load(log)

    def _warm_up(self) -> None:
        """Lets an environment that has never begun make what only its first reset makes."""
        if not self._watch.has_begun and _is_among(self._base, self._walked):
            self._base.reset(seed=0)
            self._watch.has_begun = True

    def _note_reset(self) -> None:
        """A replay starts from what earlier episodes left behind, such as a count of them."""
        assert self._log is not None
        self._resets += 1
        if self._earliest is None and isinstance(before := self._before_reset, Kept):
            with contextlib.suppress(RefusedSnapshotError):
                if (log := self._log.save())["actions"]:
                    self._earliest = before.state, log
        try:
            self._before_reset = kept = self._kept(only_base=True)
        except RefusedSnapshotError as refused:
            self._before_reset = refused
            return
        if self._resets > 1 and not kept.natives:  # a whole episode has made no engine
            self._log.is_active, self._before_reset, self._earliest = False, None, None

    def _start_of_replay(self, now: Kept) -> Kept:
        before = self._before_reset
        if isinstance(before, RefusedSnapshotError):
            raise RefusedSnapshotError(str(before))
        if before is None:
            assert self._log is not None
            self._log.is_active = True
            raise native_refusal(*now.natives[0], "and this episode was not logged for a replay")
        for value, place in _lasting(before, now):
            if isinstance(value, Iterator):
                raise native_refusal(value, place, "which runs on from episode to episode")
        return before

    def _require_exact_restore(self, saved: list[Any]) -> None:
        """The walk cannot see all state, so this looks at what the environment does."""
        program = self._objects.program

        def restore() -> None:
            self.load(saved)
            for cache in program.caches:  # as in the process that loads the file
                cache.cache_clear()

        if not self._runs_in_a_fork:
            return
        fault = rehearse(self._env, restore)
        self._runs_in_a_fork = fault is not None
        if fault:
            uses = ", ".join(sorted(program.suspects)) or "something outside its own objects"
            raise RefusedSnapshotError(
                f"{type(self._base.unwrapped).__name__} or a wrapper of it cannot be saved: "
                f"{fault}. Its code uses {uses}, which no snapshot can hold. Keep state in "
                "attributes, or give the class snapshot_state() and restore_state(state) methods."
            )

    def _require_exact_replay(self, saved: list[Any], before: Kept, now: Kept) -> None:
        assert self._log is not None
        lasting, earliest = _lasting(before, now), self._earliest
        fault = None
        if self._runs_in_a_fork:
            replay = functools.partial(self._replay_from, *earliest) if earliest else lambda: None
            fault = rehearse_replay(
                self._log, lambda: self.load(saved), replay if lasting else None
            )
            self._runs_in_a_fork = fault is not None
        if fault:
            raise native_refusal(*(lasting or now.natives)[0], f"and {fault}")
        if fault is None and lasting:
            reason = "which lasts from episode to episode, and cannot be tried in a fork"
            raise native_refusal(*lasting[0], reason)

    def _sampled_spaces(self) -> Iterator[tuple[str, gymnasium.Space[Any]]]:
        """A wrapper's `self.action_space` is that of a layer beneath, which may not be walked."""
        for name in ("action_space", "observation_space"):
            if self._objects.program.samples(is_for_actions=name == "action_space"):
                for at, layer in enumerate(_every_layer(self._layers)):
                    for part, space in enumerate(_parts_of(getattr(layer, name, None))):
                        yield f"{name} {at}.{part}", space

    def _known(self) -> dict[str, Any]:
        """What walked layers may share with the others, by names that hold after a load."""
        found: dict[str, Any] = {}
        for at, layer in enumerate(_every_layer(self._layers)):
            if _is_among(layer, self._walked):
                continue
            found[f"layer {at}"] = layer
            if isinstance(layer, Pipeline | state.Keeper) or type(layer) in _STOCK_WRAPPERS:
                continue
            for name, value in vars(layer).items():
                if isinstance(value, _MUTABLE) or type(value).__module__.startswith(_ENGINES):
                    found[f"layer {at}.{name}"] = value
            if not _is_stock(layer) and not isinstance(layer, SimulatorEnv):
                others = list(_every_layer(self._layers))
                within = objects_within(layer, [one for one in others if one is not layer])
                found |= {f"layer {at}@{address}": value for address, value in within.items()}
        return found


def _lasting(before: Kept, now: Kept) -> list[tuple[Any, Any]]:
    """The native objects that have outlived a reset. JAX's cannot change."""
    present = {id(value) for value, _ in now.natives}
    return [
        (value, place)
        for value, place in before.natives
        if id(value) in present and not type(value).__module__.startswith("jax")
    ]


def _own_state(layer: Any) -> dict[str, Any]:
    own = layer.snapshot_state()
    try:
        encode(own, [])
    except RefusedSnapshotError as error:
        name = type(layer).__name__
        raise RefusedSnapshotError(
            f"{name}.snapshot_state() must give plain data. {error}"
        ) from None
    is_base = not isinstance(layer, gymnasium.Wrapper)
    generator = layer.np_random if is_base and "np_random" not in vars(type(layer)) else None
    return copy.deepcopy({_OWN: own, "generator": generator})


def _every_layer(layers: list[Any]) -> Iterator[Any]:
    """Also those beneath a keeper or a pipeline."""
    yield from layers
    layer = layers[-1]
    while isinstance(layer, gymnasium.Wrapper):
        layer = layer.env
        if not isinstance(layer, Tap):
            yield layer


def _parts_of(space: Any) -> Iterator[gymnasium.Space[Any]]:
    if isinstance(space, gymnasium.Space):
        yield space
        for name, held in list(vars(space).items()):
            parts = held.values() if isinstance(held, dict) else held
            for part in parts if name == "spaces" else [held]:
                yield from _parts_of(part)


def _is_stock(layer: Any) -> bool:
    """Whether it is Gymnasium's own, and no user has put code or an object of theirs into it."""
    if type(layer) in _STOCK_WRAPPERS:
        return True
    methods = (value for name, value in vars(layer).items() if hasattr(type(layer), name))
    is_patched = any(callable(method) and not is_watching(method) for method in methods)
    return type(layer).__module__.startswith(_STOCK_MODULES) and not is_patched


def _is_walked(layer: Any) -> bool:
    is_sealed = isinstance(layer, Pipeline | state.Keeper) or state.saves_itself(layer)
    return not (is_sealed or _is_stock(layer))


def _is_among(layer: Any, layers: list[Any]) -> bool:
    return any(layer is other for other in layers)
