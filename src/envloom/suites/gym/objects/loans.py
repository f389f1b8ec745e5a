"""Objects that came after the constructor, and that someone outside the environment holds too."""

import collections
import itertools
import sys
import time
from typing import Any

from envloom.suites.gym.objects import kinds, review
from envloom.suites.gym.objects.capture import Capture

_tickets = itertools.count(time.time_ns())
"""Unlike those of any other process, whose snapshots this one may load."""


class Loans:
    """A restore refills those that the environment has held ever since, so they stay shared.

    One that it has let go of may be the caller's record of an episode, and is left alone.
    """

    def __init__(self) -> None:
        self._latest: dict[bool, dict[int, tuple[int, Any]]] = {False: {}, True: {}}
        """Each ticket and its object by id, in the latest capture of all layers and of the base."""

    def note(self, capture: Capture, only_base: bool) -> list[list[int]]:
        """The node and the ticket of each."""
        tickets, loans, listed = self._tickets(), {}, []
        for at in self._held_outside(capture):
            value = capture.values[at]
            ticket = tickets.get(id(value)) or next(_tickets)
            loans[id(value)] = ticket, value
            listed.append([at, ticket])
        self._latest[only_base] = loans
        return listed

    def has_any(self, listed: list[list[int]]) -> bool:
        return not set(self._tickets().values()).isdisjoint(ticket for _, ticket in listed)

    def still_held(self, listed: list[list[int]], present: Capture) -> dict[int, Any]:
        """By their nodes in the snapshot."""
        tickets = self._tickets()
        held = {tickets[id(value)]: value for value in present.values if id(value) in tickets}
        return {at: held[ticket] for at, ticket in listed if ticket in held}

    def _held_outside(self, capture: Capture) -> list[int]:
        """The nodes of objects that have more references than the capture accounts for."""
        *counts, unheld = map(sys.getrefcount, [*capture.values, object()])
        inside = collections.Counter(at for node in capture.nodes for at in review.indices(node))
        noted = collections.Counter(key for latest in self._latest.values() for key in latest)
        found, parts = [], set()
        for at, node in enumerate(capture.nodes):
            if node.origin or not (kind := kinds.BY_NAME.get(node.kind)):
                continue
            key = id(capture.values[at])
            is_viewed = node.kind == "ndarray" and _base_id(node.data.get("memory")) == key
            captures_own = 1 + is_viewed
            if at in parts or counts[at] > unheld + captures_own + inside[at] + noted[key]:
                # What cannot be refilled, such as a generator, is made anew around its parts.
                found.append(at) if kind.fill else parts.update(review.indices(node))
        return found

    def _tickets(self) -> dict[int, int]:
        return {key: loan[0] for latest in self._latest.values() for key, loan in latest.items()}


def _base_id(memory: Any) -> int:
    return id(getattr(memory, "base", None))
