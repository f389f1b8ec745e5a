"""`audit=True`: one row of a batched shard, played on the plain path too and compared."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

from envloom.core.score import OUTCOME_KEYS
from envloom.core.simulator import ResetOptions
from envloom.env.pipeline import Pipeline
from envloom.errors import AuditError, brief
from envloom.vector.buffers import StepBuffers
from envloom.vector.infos import InfoColumn
from envloom.vector.shard import Shard

_ROW = np.zeros(1, np.intp)
_OF_A_RESET = ("observations", "outcomes")
_OF_A_STEP = ("rewards", "raw_rewards", "terminated", "truncated", *_OF_A_RESET)
_OF_AN_END = ("final_observations", "final_outcomes")


class Audit:
    """Call `begin` and `advance` just after the shard has moved its first row."""

    def __init__(self, pipeline: Pipeline, audited: StepBuffers, mode: AutoresetMode) -> None:
        self.twin = Shard({0: pipeline})
        self.twin.attach(StepBuffers(self.twin.spec, 1), mode)
        self._audited = audited
        self._steps = 0

    def follow(self, states: list[Any]) -> None:
        self.twin.load(_ROW, states, 0, False)

    def begin(self, seed: int | None, options: ResetOptions, columns: list[InfoColumn]) -> None:
        self._compare("a reset", _OF_A_RESET, columns, self.twin.reset(_ROW, [seed], options))

    def advance(self, columns: list[InfoColumn]) -> None:
        buffers = self.twin.buffers
        buffers.write_actions(self._audited.read_actions(_ROW), _ROW)
        self._steps += 1
        plain = self.twin.step(_ROW)
        has_final = buffers.starts[0] and (buffers.terminated[0] or buffers.truncated[0])
        self._compare("a step", _OF_A_STEP + _OF_AN_END * bool(has_final), columns, plain)

    def _compare(
        self, event: str, names: tuple[str, ...], batched: list[InfoColumn], plain: list[InfoColumn]
    ) -> None:
        ours = dict(_results(self._audited, names, batched))
        theirs = dict(_results(self.twin.buffers, names, plain))
        for name in {**theirs, **ours}:
            found, expected = ours.get(name), theirs.get(name)
            if not _is_same(found, expected):
                raise AuditError(
                    f"The batched path diverged from the plain one in env 0, at {event} after "
                    f"{self._steps:,} steps: {name} is {brief(found)}, not {brief(expected)}. "
                    "Pass tuned=False, and report this with the plan and the seed."
                )


def _results(
    buffers: StepBuffers, names: tuple[str, ...], columns: list[InfoColumn]
) -> Iterator[tuple[str, Any]]:
    for name in names:
        values = [column[0] for column in buffers.columns[name]]
        if name.endswith("outcomes"):
            outcome = dict(zip(OUTCOME_KEYS, values[0].tolist(), strict=True))
            yield f"the {name[:-1]}", {key: outcome[key] for key in outcome if key != "seconds"}
        else:
            yield name, values
    for path, rows, infos in columns:
        if infos is not None and len(rows) and rows[0] == 0:
            yield f"info{list(path)}", infos[0]


def _is_same(found: Any, expected: Any) -> bool:
    if isinstance(found, list) and isinstance(expected, list):
        return all(map(_is_same, found, expected))
    if isinstance(found, np.ndarray | np.generic) and found.dtype.kind in "biuf":
        return expected is not None and np.array_equal(found, expected, equal_nan=True)
    return bool(data_equivalence(found, expected, exact=True))
