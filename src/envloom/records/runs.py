"""Which writers of a folder are one training run."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from envloom.records.resumption import RESUMED_KEY


class Session(NamedTuple):
    """One monitor file, with the Unix times of its first and last step."""

    name: str
    header: Mapping[str, Any]
    first: float
    last: float


def runs_in(sessions: Sequence[Session]) -> list[list[int]]:
    """The positions of each run's sessions.

    Those of one run stepped at the same time, as ranks do, have one seed, or resumed another's
    snapshot. So seeds that were recorded in turn are runs of their own.
    """
    run_of = list(range(len(sessions)))
    for (a, one), (b, other) in itertools.combinations(enumerate(sessions), 2):
        if run_of[a] != run_of[b] and _are_of_one_run(one, other):
            kept, joined = sorted((run_of[a], run_of[b]))
            run_of = [kept if run == joined else run for run in run_of]
    return [[at for at, own in enumerate(run_of) if own == run] for run in sorted(set(run_of))]


def _are_of_one_run(one: Session, other: Session) -> bool:
    if _resumed(one) == other.name or _resumed(other) == one.name:
        return True
    if max(one.first, other.first) < min(one.last, other.last):
        return True
    # One that resumed a snapshot plays on with that one's seeds, whatever its own config says.
    is_fresh = not (_resumed(one) or _resumed(other))
    return is_fresh and all(one.header.get(k) == other.header.get(k) for k in ("seed", "seeds"))


def _resumed(session: Session) -> str | None:
    origin = session.header.get(RESUMED_KEY)
    return f"{origin[0]}.monitor.csv" if isinstance(origin, list) and origin else None
