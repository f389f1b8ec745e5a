"""Replaces a shard that failed, and keeps what its replacement must be told."""

import copy
import logging
import time
from typing import Any, NamedTuple

import numpy as np

from envloom.core.plain_data import is_storable
from envloom.vector.buffers import ALL, LASTING_COLUMNS, StepBuffers
from envloom.vector.fitting import require_alike
from envloom.vector.transports.shared_memory import SharedMemory
from envloom.vector.transports.transport import Request
from envloom.vector.worker_handle import Task, WorkerHandle

_log = logging.getLogger("envloom")
_STRIKES = 5
_STEADY_STEPS = 20
"""A shard that fails _STRIKES times, each within this many steps of starting, is in a loop."""


class _Past(NamedTuple):
    """What one environment's replacement depends on."""

    seed: int | None
    restarts: int
    assigned: dict[str, Any]
    """What set_attr gave it, where a snapshot can hold that."""
    unsaved: dict[str, Any]


class Recovery:
    def __init__(self, buffers: StepBuffers, memory: SharedMemory | None, restarts: bool) -> None:
        self._buffers = buffers
        self._memory = memory
        self._before = StepBuffers(buffers.spec, buffers.size if restarts else 0)
        """Each row as it was before the step under way, which a dying shard may leave torn."""
        self._pasts = [_Past(None, 0, {}, {})] * buffers.size
        self._before_load: dict[int, _Past] = {}

    def past_of(self, env: int) -> dict[str, Any]:
        """The entries of a snapshot's row from which `remember` takes all this up again."""
        past = self._pasts[env]
        return {"seed": past.seed, "restarts": past.restarts, "assigned": dict(past.assigned)}

    def assigned(self) -> list[dict[str, Any]]:
        return [past.assigned | past.unsaved for past in self._pasts]

    def remember(self, task: Task) -> None:
        """Note a request that its shard has carried out."""
        command, _, arguments = task.request
        pasts, envs = self._pasts, task.envs.tolist()
        if command == "reset":
            for env, seed in zip(envs, arguments[0], strict=True):
                if seed is not None:
                    pasts[env] = pasts[env]._replace(seed=seed)
        elif command == "set_attr":
            for env, value in zip(envs, arguments[0], strict=True):
                pasts[env] = _with_attribute(pasts[env], value, *arguments[1:])
        elif command == "load":
            for env, state in zip(envs, arguments[0], strict=True):
                self._before_load[env] = pasts[env]
                known = {
                    key: state[key] for key in ("seed", "restarts", "assigned") if key in state
                }
                pasts[env] = pasts[env]._replace(**known) if known else pasts[env]
        elif command == "undo_load":
            for env in envs:
                pasts[env] = self._before_load.get(env, pasts[env])

    def expect_load(self) -> None:
        self._before_load = {}

    def keep_rows(self, envs: np.ndarray) -> None:
        for name in LASTING_COLUMNS:
            pairs = zip(self._before.columns[name], self._buffers.columns[name], strict=True)
            for kept, column in pairs:
                kept[envs] = column[envs]

    def restart(self, handle: WorkerHandle, error: BaseException) -> None:
        """Replace the shard, and give the new one the requests that the old one left."""
        stepping = [task.envs for task in handle.waiting if task.request.command == "step"]
        self.keep_rows(np.setdiff1d(handle.envs, np.concatenate(stepping) if stepping else []))
        before = self._before.part(handle.first, handle.end)
        self._replace(handle, error, (before.terminated | before.truncated).tolist())
        handle.transport.overwrite(before.export(LASTING_COLUMNS, ALL))
        handle.since = time.monotonic()
        for task in handle.waiting:
            handle.transport.send(task.request)

    def relaunch(self, handle: WorkerHandle) -> None:
        """Build the shard anew. Its environments have not begun."""
        transport = handle.transport
        handle.abandon_shard()
        transport.launch(self._memory)
        require_alike(self._buffers.spec, handle.expect("launch")[0])
        transport.attach(self._buffers, handle.first)
        handle.expect("attach")
        by_name: dict[tuple[str, bool], dict[int, Any]] = {}
        for row, past in enumerate(self._pasts[handle.first : handle.end]):
            for saved, values in ((False, past.unsaved), (True, copy.deepcopy(past.assigned))):
                for name, value in values.items():
                    by_name.setdefault((name, saved), {})[row] = value
        for (name, saved), by_row in by_name.items():
            arguments = list(by_row.values()), name, saved
            transport.send(Request("set_attr", np.array(list(by_row)), arguments))
            handle.expect("set_attr")

    def _replace(self, handle: WorkerHandle, error: BaseException, ended: list[bool]) -> None:
        while True:
            handle.strikes = 1 if handle.steady_steps >= _STEADY_STEPS else handle.strikes + 1
            handle.steady_steps = 0
            if handle.strikes >= _STRIKES:
                error.args = (f"Gave up after {_STRIKES} failures in a row. {error}",)
                raise error
            _log.warning("Restarting a worker. %s", error)
            pasts = list(zip(self._fresh_seeds(handle), ended, strict=True))
            try:
                self.relaunch(handle)
                handle.transport.send(Request("take_over", None, (pasts,)))
                handle.expect("take_over")
                return
            except Exception as another:
                error = another

    def _fresh_seeds(self, handle: WorkerHandle) -> list[int]:
        """The same on a rerun, yet not the seeds whose episodes were played already."""
        seeds = []
        for env in range(handle.first, handle.end):
            past = self._pasts[env] = self._pasts[env]._replace(
                restarts=self._pasts[env].restarts + 1
            )
            sequence = np.random.SeedSequence(past.seed, spawn_key=[past.restarts])
            seeds.append(int(sequence.generate_state(1)[0]))
        return seeds


def _with_attribute(past: _Past, value: Any, name: str, saved: bool) -> _Past:
    assigned, unsaved = (
        {other: kept for other, kept in values.items() if other != name}
        for values in (past.assigned, past.unsaved)
    )
    if saved and is_storable(value):
        assigned[name] = copy.deepcopy(value)
    else:
        unsaved[name] = value
    return past._replace(assigned=assigned, unsaved=unsaved)
