"""How a suite is judged, beyond the scores of its games."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """A suite's `benchmark`, which `evaluate` and `compare` read.

    Benchmark(
        task_sets={"easy": ("reach", "push")},
        metrics={"achievements": "max"},
        scores={"unlocked": lambda metrics: sum((v > 0).mean() for v in metrics.values())},
    )
    """

    task_sets: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    """Lists of the suite's tasks. `evaluate` takes one as "suite/set"."""
    metrics: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Info keys that `evaluate` reduces over each game unasked."""
    scores: Mapping[str, Callable[[Mapping[str, np.ndarray]], float]] = dataclasses.field(
        default_factory=dict
    )
    """Each maps an evaluation's metrics, with an entry for each game, to one figure."""
    ranges: Mapping[str, Mapping[str, tuple[float, float]]] = dataclasses.field(
        default_factory=dict
    )
    """Named tables of the scores that become 0 and 1 in each task, for "suite/name"."""
    ranges_by: str | None = None
    """The setting whose value names the table of `ranges` that applies to a plan."""
    same_scale: Sequence[str] = ()
    """The tasks whose scores can be averaged as they are."""
