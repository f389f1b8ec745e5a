"""One environment's part of a vector's step. The only autoreset code, interpreted or compiled."""

import abc
from typing import Any

from envloom.core.score import OUTCOME_KEYS

STEP, RESET, SEEDED_RESET = range(3)
_OUTCOME_SIZE = len(OUTCOME_KEYS)


class Row(abc.ABC):
    """Its arrays are the shard's, in which it has the entries `at`. A task finds those clear."""

    at: int
    autoresets: bool
    resets_at_once: bool
    due: Any
    """Whether the next step is an autoreset."""
    lost: Any
    """Whether the episode died with its worker, so that the next step ends it."""
    terminated: Any
    truncated: Any
    starts: Any
    outcomes: Any
    final_outcomes: Any

    def run(self, task: int) -> None:
        at = self.at
        if task == STEP and not self.due[at]:
            if self.lost[at]:
                self.truncated[at] = True
            elif not self.advance():
                return
            self.due[at] = self.autoresets
            if not self.resets_at_once:
                return
            self.keep_final()
            for key in range(_OUTCOME_SIZE):
                self.final_outcomes[at, key], self.outcomes[at, key] = self.outcomes[at, key], 0.0
        self.begin(task == SEEDED_RESET)
        self.due[at], self.starts[at] = False, True

    @abc.abstractmethod
    def advance(self) -> bool:
        """Step, write all that the step gives, and say whether the episode has ended."""

    @abc.abstractmethod
    def begin(self, is_seeded: bool) -> None:
        """Reset, and write the observation."""

    @abc.abstractmethod
    def keep_final(self) -> None:
        """Set the observation and info aside, since a reset follows in this step."""
