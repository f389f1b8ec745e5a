"""What a suite supplies so that one call steps many environments: stepping, and nothing else.

Scores, limits, repeats and autoreset are the vector's job. Each row is also an ordinary
`Simulator` under an ordinary pipeline, which does whatever arrays cannot.
"""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from envloom.core.simulator import ResetOptions, Simulator
from envloom.core.stage import Stage

Index = slice | np.ndarray
"""`ALL` rows, or some in rising order."""
ALL = slice(None)
Seeds = Sequence[int | None] | None
"""One for each row, or None for an autoreset."""
FrameResult = tuple[np.ndarray, np.ndarray | None, np.ndarray | None]
"""Rewards, terminations, and truncations other than by `frame_limit`. None where there are none."""


REST, PLAY, HAND_BACK = range(3)
"""What a row of a `ThreadedSimulator` can be told to do."""


def seeded(rows: np.ndarray, seeds: Seeds) -> list[tuple[int, int | None]]:
    return list(zip(rows.tolist(), seeds or [None] * len(rows), strict=True))


class RowError(RuntimeError):
    """A failure that one row caused."""

    row: int


class NeedsPlainPathError(Exception):
    """The rows cannot hold this state or give this attribute. The message says what it is."""


@dataclasses.dataclass
class Schedule:
    """What a plan's stages do in a step where nothing happens. Lists begin with the innermost."""

    action_maps: list[Stage] = dataclasses.field(default_factory=list)
    """They work on each number by itself, so they take a whole batch as they take one action."""
    repeat: int = 1
    pooled: int = 1
    """How many of the repeat's last frames the observation is the maximum of."""
    reward_maps: list[Callable[[float], float]] = dataclasses.field(default_factory=list)
    observers: list[Stage] = dataclasses.field(default_factory=list)
    """They change only observations."""
    limits: dict[int, int] = dataclasses.field(default_factory=dict)
    """For the position of each limit among the stages, how many frames it counts as one step."""
    watches_lives: bool = False
    is_flat: bool = True
    """Whether the above also says what resets and episode ends do."""


class BatchedSimulator(abc.ABC):
    @abc.abstractmethod
    def start(self, threads: int) -> None:
        """Get ready to step, on that many cores."""

    def fuse(self, schedule: Schedule) -> bool:
        """Take over the schedule's observers, if this simulator can. Called before `start`."""
        return not schedule.observers

    @abc.abstractmethod
    def info(self) -> dict[str, np.ndarray]:
        """Of each row's last frame. Valid until the next step or reset."""

    @abc.abstractmethod
    def close(self) -> None: ...


class ArraySimulator(BatchedSimulator):
    """Steps all rows by one frame at a time, as a physics batch does. It runs flat schedules."""

    plain: Simulator
    """Tells the spaces and attributes, draws frames, and writes and reads saved states."""

    size: int
    frame_limit: float
    """An episode is truncated at this many frames."""

    probe_steps = 0
    """For how many steps it is compared with `plain` before use, if it has its own formulas.

    The comparison runs on a shallow copy of one row, so `start` must make all that rows hold.
    """

    @abc.abstractmethod
    def reset(
        self, rows: np.ndarray, seeds: Seeds, options: ResetOptions, out: list[np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Begin episodes, write each leaf of their observations to `out`, and give their info."""

    @abc.abstractmethod
    def step(self, index: Index, actions: np.ndarray) -> FrameResult:
        """One frame of those rows."""

    def outcomes(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """What `plain.outcome` would give for each of these rows."""
        return {}

    @abc.abstractmethod
    def observe(self, index: Index, out: list[np.ndarray]) -> None:
        """Write each leaf of the observations after a step."""

    @abc.abstractmethod
    def generator(self, row: int) -> tuple[Any, int]:
        """The row's `np_random` and `np_random_seed`."""

    @abc.abstractmethod
    def show(self, row: int, frames: int) -> None:
        """Put the plain simulator where the row is, `frames` into its episode.

        It is lent the row's own generators, which its `reseed` changes in place.
        """

    def save(self, row: int, frames: int) -> Any:
        """The row's state, as the plain simulator saves it."""
        self.show(row, frames)
        return self.plain.save()

    @abc.abstractmethod
    def load(self, row: int, state: Any) -> Any:
        """Put the row into a state of the plain simulator, and give the observation there."""

    def load_plain(self, state: Any, constants: Callable[[], object]) -> None:
        """Load the plain simulator, unless that changes the `constants` that all rows share."""
        before, stock = self.plain.save(), constants()
        try:
            self.plain.load(state)
            if constants() != stock:
                raise NeedsPlainPathError("the edits to the environment that a snapshot holds")
        except BaseException:
            self.plain.load(before)
            raise

    def load_bare_row(self, row: int, state: dict[str, Any]) -> None:
        """Put the row into a state that version 0.1 stored on its batched path."""
        raise ValueError("its states are of another simulator")

    def finish_loading(self) -> None:
        """For work that is faster on all loaded rows at once."""

    def close(self) -> None:
        self.plain.close()


class ThreadedSimulator(BatchedSimulator):
    """Plays whole steps on its threads, and hands back each step in which something happens."""

    tasks: np.ndarray
    actions: np.ndarray
    """The caller sets these two for each row before `play`."""
    rewards: np.ndarray
    score_changes: np.ndarray
    """The rewards, and any points that they miss."""
    frames: np.ndarray
    """These three are zero for a row that rested or was handed back."""

    plain_attributes: tuple[str, ...] = ()
    """What only the plain simulator has."""

    @abc.abstractmethod
    def row(self, row: int) -> Simulator:
        """An ordinary simulator over the row's own state."""

    @abc.abstractmethod
    def play(
        self, out: np.ndarray, copies: np.ndarray | None, hand_back: Callable[[int], None]
    ) -> tuple[int, BaseException] | None:
        """Do each row's task. One that plays a step of the fused schedule writes its observation.

        A row that would end its episode or change its lives stays as it was, and goes to
        `hand_back` as if that were its task. Any of the threads may call that. If it raises, the
        other rows still finish, and the result is the row and its error.
        """

    @abc.abstractmethod
    def copy_row(self, source: int, row: int) -> bool:
        """Put a row's simulator where another's is. False if they are not of one game."""

    @abc.abstractmethod
    def recent(self, row: int) -> tuple[tuple[Any, ...], tuple[np.ndarray, ...]]:
        """The row's last two frames as its simulator shows them, and the frames of its stack."""

    @abc.abstractmethod
    def resume(self, row: int, stack: Sequence[np.ndarray]) -> None:
        """Go on from where the row's own simulator has been taken, with this stack."""


@dataclasses.dataclass(frozen=True)
class BatchedPath:
    """A suite's offer to run a recipe on a batched simulator. Making it starts no engine."""

    name: str
    open: Callable[[Sequence[Any]], BatchedSimulator]
    """Takes the `Recipe` of each row."""
    prefers_threads: bool
    """Whether it is faster on threads of the calling process than in workers."""
    mixes_recipes: bool = False
    """Whether the rows may differ, in any recipes for which the suite offers this path."""
