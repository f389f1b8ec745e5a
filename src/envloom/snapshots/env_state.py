"""Saves and restores an environment with all its wrappers, exactly or not at all.

Gymnasium's own environments are saved attribute by attribute, and a layer with `snapshot_state`
and `restore_state` saves itself. All other layers are walked as one graph of objects.
"""

import copy
import functools
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import gymnasium
import numpy as np

from envloom.core.plain_data import encode
from envloom.core.simulator import SimulatorEnv
from envloom.core.wrappers import layers
from envloom.env.pipeline import Pipeline
from envloom.env.score_tap import Tap
from envloom.errors import RefusedSnapshotError, SnapshotError
from envloom.snapshots import engines, first_layout, kinds, stock
from envloom.snapshots.capture import Capture
from envloom.snapshots.classify import DESCRIBES_LAYER
from envloom.snapshots.objects import REMEDY, Objects
from envloom.snapshots.program import Program, functions_in
from envloom.snapshots.rebuild import NotBuiltError
from envloom.snapshots.stock import Keeper, load_attributes, saves_itself
from envloom.support import bytecode

_GRAPH = "<objects, layout 2>"
_OWN = "own state"
_MUTABLE = (list, dict, set, np.ndarray, np.random.Generator)
_ENGINES = ("mujoco", "dm_control", "ale_py", "Box2D")


class EnvState:
    """`given` are the factory and wrappers that made `env`. What they hold is the caller's."""

    def __init__(self, env: Any, given: Iterable[Any] = ()) -> None:
        self.env, self._given = env, list(given)
        self.layers = [layer for layer in stock.chain(env) if not isinstance(layer, Tap)]
        self.walked = [layer for layer in reversed(self.layers) if _is_walked(layer)]
        self._built_with = [set(vars(layer)) for layer in self.layers]
        self._is_new = True
        beneath = _held_by(self.every_layer()[-1]).values() if self.walked else ()
        self._models = [engines.ModelAsBuilt(one) for one in beneath if engines.has_model(one)]

    def save(self) -> list[Any]:
        """Each layer's name and state from the outside in, then the graph if there is one."""
        saved = [[type(layer).__name__, self._save_layer(layer)] for layer in self.layers]
        self._is_new = False
        try:
            return [*saved, [_GRAPH, self._save_graph()]] if self.walked else saved
        except RefusedSnapshotError:
            raise
        except Exception as error:  # a proxy, say, that runs code when it is merely looked at
            raise RefusedSnapshotError(
                f"{type(self.walked[0]).__name__} cannot be saved: looking at its objects raised "
                f"{error!r}. Give {REMEDY}"
            ) from error

    def load(self, saved: Any) -> None:
        is_new, self._is_new = self._is_new, False
        try:
            try:
                self._load(saved, is_new)
            except NotBuiltError:
                if not is_new:
                    raise
                self.env.reset(seed=0)
                self._load(saved, False)
        except (AttributeError, OverflowError, RecursionError) as error:
            raise SnapshotError(f"Its contents do not fit: {error!r}") from error

    def __getstate__(self) -> dict[str, Any]:
        """A copy reads its code afresh, and has copies of all that it was given."""
        return {**{k: v for k, v in vars(self).items() if k != "objects"}, "_given": []}

    @functools.cached_property
    def objects(self) -> Objects:
        savers = [type(layer).snapshot_state for layer in self.layers if saves_itself(layer)]
        codes = [function.__code__ for one in savers for function in functions_in(one)]
        uses = [use for code in codes for use in bytecode.uses_in(code)]
        program = Program.of(self.every_layer(), self._given)
        return Objects(self.walked, program, {name for use in uses for name in use.path[1:]})

    def every_layer(self) -> list[Any]:
        """Also those beneath a keeper or a pipeline."""
        return [layer for layer in layers(self.env) if not isinstance(layer, Tap)]

    def _save_graph(self) -> dict[str, Any]:
        base = self.walked[0]
        if isinstance(base, gymnasium.Env) and base.unwrapped is base:
            base.np_random  # noqa: B018 (or its first draw would come from the system)
        capture, review = self.objects.save(self.known())
        if not any(map(saves_itself, self.layers)):
            self._require_models_as_built(capture)
        return {
            "nodes": [[n.kind, n.data, n.cls, n.items, n.attributes] for n in capture.nodes],
            "built with": [sorted(self._built_with[self.position(layer)]) for layer in self.walked],
            "spaces": {
                name: space.np_random.bit_generator.state
                for name, space in self.spaces()
                if self.objects.program.samples(name.startswith("action"))
            },
            "reads contacts": not review.names.isdisjoint({"contact", "ncon"}),
        }

    def _require_models_as_built(self, capture: Capture) -> None:
        known = {id(model.holder) for model in self._models}
        holders = [one for one in capture.values if id(one) not in known and engines.has_model(one)]
        self._models += map(engines.ModelAsBuilt, holders)
        if edited := [name for model in self._models for name in model.edited()]:
            raise RefusedSnapshotError(
                f"The environment cannot be saved: its MuJoCo model's {', '.join(edited)} changed "
                f"after it was built. Edit it in a constructor, or give {REMEDY}"
            )

    def _load(self, saved: Any, is_new: bool) -> None:
        if not self.walked:
            return self.load_layers(saved, self.layers)
        if not any(map(saves_itself, self.layers)):
            for model in self._models:
                model.undo_edits()
        if isinstance(saved, dict) or saved[-1][0] != _GRAPH:
            return first_layout.load(self, saved, is_new)
        *states, (_, graph) = saved
        self.load_layers(states, self.layers)
        added = list(map(self.added_to, self.walked, graph["built with"]))
        rebuild = self.objects.load(graph["nodes"], self.known(), added, is_new)
        for at, node in enumerate(rebuild.nodes if graph["reads contacts"] else ()):
            if node.kind == "MjData":  # from the places of the geoms, which are a substep old
                sys.modules["mujoco"].mj_collision(rebuild.made[at].model, rebuild.made[at])
        return self.load_spaces(graph["spaces"])

    def added_to(self, layer: Any, built_with: list[str]) -> set[str]:
        """What a restore leaves, so that a file outlives a constructor that gains an attribute."""
        return self._built_with[self.position(layer)].difference(built_with) | DESCRIBES_LAYER

    def position(self, layer: Any) -> int:
        return list(map(id, self.layers)).index(id(layer))

    def _save_layer(self, layer: Any) -> Any:
        if isinstance(layer, Pipeline):
            return layer.save_state()
        if saves_itself(layer):
            return _own_state(layer)
        if _is_among(layer, self.walked):
            return None
        return layer.save() if isinstance(layer, Keeper) else stock.save_attributes(layer)

    def load_layers(self, states: list[Any], ours: list[Any]) -> None:
        names, theirs = [type(layer).__name__ for layer in ours], [name for name, _ in states]
        if names != theirs:
            raise SnapshotError(f"The snapshot has the layers {theirs}, and this one has {names}.")
        for layer, (_, saved) in zip(ours, states, strict=True):
            if isinstance(layer, Pipeline):
                layer.load_state(saved)
            elif isinstance(layer, Keeper):
                layer.load(saved)
            elif saves_itself(layer) and _OWN in saved:
                own, generator = copy.deepcopy((saved[_OWN], saved["generator"]))
                layer.restore_state(own)
                if generator is not None:
                    load_attributes(layer, {"_np_random": generator}, set(vars(layer)))
            elif saved is not None:
                load_attributes(layer, saved, set().union(*self._built_with))

    def spaces(self) -> Iterator[tuple[str, gymnasium.Space[Any]]]:
        """A wrapper's `self.action_space` is that of a layer beneath, which may not be walked."""
        for name in ("action_space", "observation_space"):
            for at, layer in enumerate(self.every_layer()):
                for part, space in enumerate(_parts_of(getattr(layer, name, None))):
                    yield f"{name} {at}.{part}", space

    def load_spaces(self, generators: dict[str, Any]) -> None:
        for name, space in self.spaces() if generators else ():
            if name in generators:
                space.np_random.bit_generator.state = generators[name]

    def known(self, address: Any = lambda place: "".join(place.steps()[1:])) -> dict[str, Any]:
        """What walked layers may share with the others, by names that hold after a load."""
        every, found = self.every_layer(), {}
        for at, layer in enumerate(every):
            if _is_among(layer, self.walked):
                continue
            found[f"layer {at}"] = layer
            if isinstance(layer, Pipeline | Keeper) or type(layer) in stock.STOCK_WRAPPERS:
                continue
            for name, value in _held_by(layer).items():
                is_engine = any(one.__module__.startswith(_ENGINES) for one in type(value).__mro__)
                if isinstance(value, _MUTABLE) or is_engine:
                    found[f"layer {at}.{name}"] = value
            if not stock.is_stock(layer) and not isinstance(layer, SimulatorEnv):
                others = {str(index): one for index, one in enumerate(every)}
                within = Capture(self.objects.program, [layer], others)
                for value, place, node in within.found()[1:]:
                    kind = kinds.BY_NAME.get(node.kind)
                    if node.kind in ("opaque", "Generator") or (kind and kind.fill):
                        found[f"layer {at}@{address(place)}"] = value
        return found


def _held_by(layer: Any) -> dict[str, Any]:
    exposed = layer.simulator.exposed if isinstance(layer, SimulatorEnv) else ()
    return {**vars(layer), **{name: getattr(layer, name, None) for name in exposed}}


def _own_state(layer: Any) -> dict[str, Any]:
    own = layer.snapshot_state()
    try:
        encode(own, [])
    except RefusedSnapshotError as error:
        name = type(layer).__name__
        raise RefusedSnapshotError(
            f"{name}.snapshot_state() must give plain data. {error}"
        ) from None
    is_base = isinstance(layer, gymnasium.Env) and not isinstance(layer, gymnasium.Wrapper)
    generator = layer.np_random if is_base and "np_random" not in vars(type(layer)) else None
    return copy.deepcopy({_OWN: own, "generator": generator})


def _parts_of(space: Any) -> Iterator[gymnasium.Space[Any]]:
    if isinstance(space, gymnasium.Space):
        yield space
        for name, held in list(vars(space).items()):
            parts = held.values() if isinstance(held, dict) else held
            for part in parts if name == "spaces" else [held]:
                yield from _parts_of(part)


def _is_walked(layer: Any) -> bool:
    return not (
        isinstance(layer, Pipeline | Keeper) or saves_itself(layer) or stock.is_stock(layer)
    )


def _is_among(layer: Any, others: list[Any]) -> bool:
    return any(layer is other for other in others)
