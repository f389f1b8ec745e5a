"""Snapshots of a whole vector environment, and of single environments in it."""

import contextlib
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from envloom.core.spaces import is_shareable
from envloom.env.compact_snapshot import compact_snapshot
from envloom.env.snapshot import Snapshot, state_for
from envloom.errors import OrderError, RefusedSnapshotError, SnapshotError, UnsupportedError
from envloom.vector.buffers import ALL, LASTING_COLUMNS, StepBuffers
from envloom.vector.fitting import observation_writer
from envloom.vector.stepping import Stepper

_WHOLE = "a vector environment"
_ROW = "row"
"""What a vector adds to one environment's state. `make` ignores it."""


class Identified(Protocol):
    def identity(self) -> dict[str, Any]: ...


class Saver:
    def __init__(self, stepper: Stepper, plans: Sequence[Identified]) -> None:
        self._stepper = stepper
        self._plans = plans
        self._identities: dict[int, dict[str, Any]] = {}

    def whole(self) -> Snapshot:
        stepper, buffers = self._stepper, self._stepper.buffers
        stepper.settle()
        stepper.finish_interrupted()
        if stepper.order.sent:
            raise OrderError(
                "A step is under way. Call recv() for each send() first: "
                f"{len(stepper.order.sent)} more."
            )
        stepper.order.require_ready(stepper.all)
        columns: dict[str, Any] = buffers.export(LASTING_COLUMNS, ALL)
        if not is_shareable(buffers.spec.observation_space):
            each = buffers.read_each(buffers.observations, stepper.all)
            columns["observations"] = [each.tolist()]
        past_of = stepper.engine.recovery.past_of
        envs = [{**row, **past_of(env)} for env, row in enumerate(stepper.engine.run("save"))]
        state = {"envs": envs, "rows": columns}
        if stepper.recorder is not None:
            state["recorder"] = stepper.recorder.save()
        return Snapshot(self._whole_identity(), state)

    def single(self, ids: np.ndarray) -> list[Snapshot]:
        stepper, buffers = self._stepper, self._stepper.buffers
        self._quiet(ids)
        stepper.order.require_ready(ids)
        rows = np.sort(ids)
        saved = dict(zip(rows.tolist(), stepper.engine.run("save", rows), strict=True))
        ended = stepper.ended()
        return [
            compact_snapshot(
                dict(self._identity(env)),
                _single_state(
                    {**saved[env], **stepper.engine.recovery.past_of(env)},
                    ended[env],
                    buffers.starts[env],
                ),
            )
            for env in ids.tolist()
        ]

    def restore(
        self, given: Any, ids: np.ndarray | None, seeds: list[int | None], simulator_only: bool
    ) -> None:
        stepper = self._stepper
        is_jump = simulator_only or any(seed is not None for seed in seeds)
        if ids is None and not simulator_only and _is_whole(given):
            states, columns = self._contents(given)
            stepper.settle()
            seeded = [{**s, "new_seed": seed} for s, seed in zip(states, seeds, strict=True)]
            self._load(stepper.all, seeded, simulator_only)
            stepper.engine.overwrite(columns)
        else:
            is_jump = True
            self._restore_each(given, stepper.all if ids is None else ids, seeds, simulator_only)
        envs = (stepper.all if ids is None else ids).tolist()
        stepper.order.begun(envs)
        for env in envs:
            stepper.first_seeds[env] = None
        stepper.shown(ids)
        if stepper.recorder is not None and is_jump:
            stepper.recorder.note_jump(envs)
        elif stepper.recorder is not None:
            stepper.recorder.load(given.state.get("recorder"))

    def _restore_each(
        self, given: Any, ids: np.ndarray, seeds: list[int | None], simulator_only: bool
    ) -> None:
        states = self._single_states(given, ids.tolist(), simulator_only)
        if len(ids) == len(self._plans):
            self._stepper.settle()
        else:
            self._quiet(ids)
        rising = ids.argsort().tolist()
        loads, marks = [], []
        for at in rising:
            row = {} if simulator_only else states[at].get(_ROW, {})
            load = {"env": states[at], "ended": False, "lost": False, "new_seed": seeds[at]}
            loads.append({**load, "assigned": row["assigned"]} if "assigned" in row else load)
            marks.append((row.get("ended", False), row.get("start", False)))
        self._load(ids[rising], loads, simulator_only)
        self._stepper.engine.run("show", ids[rising], marks)

    def _load(self, rows: np.ndarray, states: list[Any], simulator_only: bool) -> None:
        """The rows are left unready, unless this fails and can be undone."""
        stepper, envs = self._stepper, rows.tolist()
        order, engine = stepper.order, stepper.engine
        undoable = order.unready.isdisjoint(envs)
        # One state that fits a shard's first row fits all, so a planner's fan-out saves only that.
        is_fan_out = len({(id(state["env"]), state["new_seed"] is None) for state in states}) == 1
        guarded = (1 if is_fan_out else len(envs)) if undoable else 0
        order.unready.update(envs)
        try:
            engine.run("load", rows, states, guarded, simulator_only)
        except BaseException as error:
            is_refusal = isinstance(error, SnapshotError | UnsupportedError)
            if undoable and is_refusal and all(engine.run("undo_load", rows)):
                order.begun(envs)
            elif undoable:
                order.fault = error
            raise
        if len(envs) == len(self._plans):
            stepper.drop_steps()

    def _quiet(self, ids: np.ndarray) -> None:
        self._stepper.settle()
        self._stepper.finish_interrupted()
        self._stepper.order.require_idle(ids)

    def _single_states(self, given: Any, envs: list[int], simulator_only: bool) -> list[Any]:
        """The state for each of `envs`, checked before anything moves."""
        if _is_whole(given):
            return self._rows_of_whole(given, envs, simulator_only)
        snapshots = given if isinstance(given, list | tuple) else [given]
        if len(snapshots) not in (1, len(envs)):
            raise SnapshotError(
                f"Got {len(snapshots)} snapshots for {len(envs)} environments. "
                "Give one for all, or one for each of env_ids."
            )
        states, checked = [], {}
        for at, env in enumerate(envs):
            snapshot = snapshots[at % len(snapshots)]
            if (pair := (id(snapshot), id(self._plans[env]))) not in checked:
                identity = _shared(self._identity(env), simulator_only)
                checked[pair] = state_for(identity, snapshot)
                if not isinstance(checked[pair], dict):
                    raise SnapshotError("The snapshot's contents do not fit these environments.")
            states.append(checked[pair])
        return states

    def _rows_of_whole(
        self, snapshot: Snapshot, envs: list[int], simulator_only: bool
    ) -> list[Any]:
        state = state_for(_shared(self._whole_identity(), simulator_only), snapshot)
        try:
            rows = _with_starts(state["rows"])
            ended = rows["terminated"][0] | rows["truncated"][0]
            ended &= ~rows["starts"][0] & (snapshot.identity["autoreset_mode"] != "SameStep")
            return [
                _single_state(state["envs"][env], ended[env], rows["starts"][0][env])
                for env in envs
            ]
        except (LookupError, TypeError, ValueError) as error:
            raise SnapshotError(f"The snapshot's contents do not fit: {error!r}") from None

    def _contents(self, snapshot: Snapshot) -> tuple[list[Any], dict[str, list[np.ndarray]]]:
        """The state of each environment and the buffers' columns, checked before anything moves."""
        state, buffers = state_for(self._whole_identity(), snapshot), self._stepper.buffers
        with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError):
            states = [{**row, "env": row["env"]} for row in state["envs"]]
            columns = {name: _with_starts(state["rows"])[name] for name in LASTING_COLUMNS}
            if buffers.loose:
                columns["observations"] = [np.fromiter(columns["observations"][0], object)]
            elif not is_shareable(buffers.spec.observation_space):
                columns["observations"] = _with_packed_texts(buffers, columns["observations"][0])
            if len(states) == buffers.size and all(
                [a.shape for a in group] == [a.shape for a in buffers.columns[name]]
                for name, group in columns.items()
            ):
                return states, columns
        raise SnapshotError("The snapshot's contents do not fit this vector environment.")

    def _plan_identity(self, env: int) -> dict[str, Any]:
        plan = self._plans[env]
        if id(plan) not in self._identities:
            self._identities[id(plan)] = plan.identity()
        return self._identities[id(plan)]

    def _identity(self, env: int) -> dict[str, Any]:
        """As `Pipeline.identity`."""
        spec = self._stepper.buffers.spec
        return {
            "kind": "one environment",
            **self._plan_identity(env),
            "observation shape": spec.observation_space.shape,
            "action shape": spec.action_space.shape,
        }

    def _whole_identity(self) -> dict[str, Any]:
        buffers = self._stepper.buffers
        identities = [self._plan_identity(env) for env in range(buffers.size)]
        return {
            "kind": _WHOLE,
            "num_envs": buffers.size,
            "autoreset_mode": self._stepper.mode.value,
            "observation shape": [column.shape[1:] for column in buffers.observations]
            if is_shareable(buffers.spec.observation_space)
            else [()],
            "action shape": [column.shape[1:] for column in buffers.actions],
            **{key: [own.get(key) for own in identities] for key in identities[0]},
        }


def _is_whole(given: Any) -> bool:
    return isinstance(given, Snapshot) and given.identity.get("kind") == _WHOLE


def _shared(identity: dict[str, Any], simulator_only: bool) -> dict[str, Any]:
    if not simulator_only:
        return identity
    return {key: identity[key] for key in ("kind", "num_envs", "name") if key in identity}


def _with_packed_texts(buffers: StepBuffers, observations: list[Any]) -> list[np.ndarray]:
    packed = StepBuffers(buffers.spec, len(observations))
    for row, observation in enumerate(observations):
        observation_writer(packed, row)(observation)
    return packed.observations


def _with_starts(columns: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1 did not store which rows show the first observation of an episode."""
    return {"starts": [np.zeros_like(columns["terminated"][0])], **columns}


def _single_state(row: dict[str, Any], ended: Any, start: Any) -> dict[str, Any]:
    if row["lost"]:
        raise RefusedSnapshotError("That environment's episode was lost in a restart. Step first.")
    own = {"ended": bool(ended), "start": bool(start), "assigned": row.get("assigned", {})}
    return {**row["env"], _ROW: own}
