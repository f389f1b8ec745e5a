"""Procgen games that can be reseeded and restored one by one, on EnvPool's pools.

A pool fixes each game's stream of levels when it is made, and takes a millisecond to make. So a
row that needs another stream moves to a new pool, and a pool lasts while a row is in it.
"""

import dataclasses
import hashlib
import operator
import secrets
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import envpool
import numpy as np
from gymnasium import spaces

from envloom.errors import SnapshotError
from envloom.suites.procgen.settings import LEVELS, ProcgenSettings

SIDE = 64
NOOP = 4
METADATA = {"render_modes": ["rgb_array"], "render_fps": 15}
LEVELS_A_STREAM = 128
"""A restore must generate its stream's earlier levels, so streams are kept short."""

_MOST_POOLS = 6
_ACTIONS = 15
_MOVES = frozenset(range(9)) - {NOOP}
_JUMPER_MEMORY_STEPS = 2_000


def action_space() -> spaces.Discrete[Any]:
    return spaces.Discrete(_ACTIONS)


def screen_space() -> spaces.Box:
    return spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)


def envpool_arguments(
    game: str, settings: ProcgenSettings, channels_first: bool
) -> tuple[str, dict[str, Any]]:
    options = {**settings.values(), "channel_first": channels_first}
    name = f"{game.capitalize()}{options.pop('difficulty').capitalize()}-v0"
    if settings.start_level and not settings.num_levels:
        # The engine would ignore start_level, and test on the training levels too.
        options["num_levels"] = LEVELS - settings.start_level
    if name == "JumperMemory-v0":
        # EnvPool states 1,000, and so would call a later death a timeout.
        options["max_episode_steps"] = _JUMPER_MEMORY_STEPS
    return name, options


class Frames(NamedTuple):
    """What a step or reset gave, with an entry for each of the rows that it was for."""

    screens: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    levels: np.ndarray
    completed: np.ndarray


class _PoolSlot(NamedTuple):
    pool: Any
    place: int


@dataclasses.dataclass
class _History:
    """All that a row's state follows from."""

    seed: int
    games: int = 0
    """How many have begun since the seed."""
    heading: int | None = None
    """The last move of earlier games in this stream, in whose direction dodgeball throws."""
    actions: bytearray = dataclasses.field(default_factory=bytearray)

    def stream(self, game: int) -> int:
        """The first one is the seed itself where that fits, so its levels are EnvPool's."""
        number = game // LEVELS_A_STREAM
        if number == 0 and self.seed < LEVELS:
            return self.seed
        (drawn,) = np.random.SeedSequence(self.seed, spawn_key=[number]).generate_state(1)
        return int(drawn) % LEVELS

    def begin_game(self) -> None:
        moves = (action for action in reversed(self.actions) if action in _MOVES)
        self.heading = next(moves, self.heading) if self.games % LEVELS_A_STREAM else None
        self.games += 1
        self.actions = bytearray()


class Games:
    """A game that has ended must be reset before its next step."""

    def __init__(self, game: str, settings: ProcgenSettings, size: int, threads: int = 1) -> None:
        self._threads = threads
        self._id, self._options = envpool_arguments(game, settings, channels_first=False)
        self._histories = [_History(secrets.randbits(128)) for _ in range(size)]
        self._slots: dict[int, _PoolSlot] = {}
        self._next_slots: dict[int, _PoolSlot] = {}
        self._all_rows = list(range(size))
        self._only_pool: Any = None
        """The pool that holds every row at its own place, as it does after a seeded reset."""
        self._new_slots([0])  # loads the sprites, which takes seconds, before any deadline runs

    def reset(self, rows: list[int], seeds: Sequence[int | None]) -> Frames:
        histories = self._histories
        for row, seed in zip(rows, seeds, strict=True):
            if seed is not None:
                histories[row] = _History(seed)
            elif histories[row].games and histories[row].games % LEVELS_A_STREAM == 0:
                self._move_on(row)
            histories[row].begin_game()
        self._move_to_new_pool([row for row in rows if histories[row].games == 1])
        frames = self._run(rows, None)
        if self._only_pool is None:
            self._merge_pools()
        return frames

    def step(self, rows: list[int], actions: np.ndarray) -> Frames:
        """The engine does not check `actions`, and a wrong one can crash it."""
        histories = self._histories
        for row, action in zip(rows, actions.tolist(), strict=True):
            histories[row].actions.append(action)
        return self._run(rows, actions)

    def save(self, row: int, screen: np.ndarray) -> dict[str, Any]:
        history = self._histories[row]
        return {**vars(history), "actions": bytes(history.actions), "digest": self.digest(screen)}

    def load(self, rows: list[int], states: Sequence[Any]) -> None:
        """Replays each row's current game, all rows at once."""
        histories = [_history(state) for state in states]
        for row, history in zip(rows, histories, strict=True):
            self._histories[row] = history
        screens = self._replay(rows)
        for row, state in zip(rows, states, strict=True):
            # In some games a first frame shows the pose of the game before, which is not replayed.
            if state["actions"] and self.digest(screens[row]) != state["digest"]:
                raise SnapshotError(
                    "Replaying the game ended in another frame. It was played with another "
                    "release of EnvPool."
                )

    def digest(self, screen: np.ndarray) -> str:
        return hashlib.sha256(screen.tobytes()).hexdigest()

    def close(self) -> None:
        self._slots.clear()
        self._next_slots.clear()
        self._only_pool = None

    def _replay(self, rows: list[int]) -> dict[int, np.ndarray]:
        """Move the rows to one new pool, play their histories there, and give their screens."""
        self._move_to_new_pool(rows)
        scripts = [_script(self._histories[row]) for row in rows]
        screens: dict[int, np.ndarray] = {}
        for at in range(max(map(len, scripts))):
            for resets in (True, False):
                due = {
                    row: script[at]
                    for row, script in zip(rows, scripts, strict=True)
                    if at < len(script) and (script[at] is None) == resets
                }
                if due:
                    frames = self._run(list(due), None if resets else np.array([*due.values()]))
                    screens.update(zip(due, frames.screens, strict=True))
        return screens

    def _merge_pools(self) -> None:
        """Each pool has threads and costs a call a step. Merge the quickest to replay."""
        pools: dict[int, list[int]] = {}
        for row, slot in self._slots.items():
            pools.setdefault(id(slot.pool), []).append(row)
        if len(pools) > _MOST_POOLS:
            histories = self._histories
            ranked = sorted(
                pools.values(), key=lambda rows: sum(len(_script(histories[row])) for row in rows)
            )
            self._replay(sorted(row for rows in ranked[: -_MOST_POOLS // 2] for row in rows))

    def _new_slots(self, streams: list[int]) -> list[_PoolSlot]:
        count = len(streams)
        pool = envpool.make_gymnasium(
            self._id,
            num_envs=count,
            num_threads=min(self._threads, count),
            seed=streams,
            **self._options,
        )
        return [_PoolSlot(pool, place) for place in range(count)]

    def _move_to_new_pool(self, rows: list[int]) -> None:
        """To the start of the stream of each row's current game."""
        if not rows:
            return
        histories = [self._histories[row] for row in rows]
        slots = self._new_slots([past.stream(past.games - 1) for past in histories])
        self._slots.update(zip(rows, slots, strict=True))
        self._only_pool = slots[0].pool if rows == self._all_rows else None
        for row in rows:
            self._next_slots.pop(row, None)

    def _move_on(self, row: int) -> None:
        """Rows reach the ends of their streams one by one, but share the pool of their next."""
        if row not in self._next_slots:
            rows = sorted(self._slots.keys() - self._next_slots.keys())
            histories = [self._histories[other] for other in rows]
            streams = [past.stream(past.games - 1 + LEVELS_A_STREAM) for past in histories]
            self._next_slots.update(zip(rows, self._new_slots(streams), strict=True))
        self._slots[row] = self._next_slots.pop(row)
        self._only_pool = None

    def _run(self, rows: list[int], actions: np.ndarray | None) -> Frames:
        if self._only_pool is not None:
            return _ask(self._only_pool, rows, actions)()
        groups: dict[int, list[int]] = {}
        slots = [self._slots[row] for row in rows]
        for at, slot in enumerate(slots):
            groups.setdefault(id(slot.pool), []).append(at)
        answers = [
            _ask(
                slots[group[0]].pool,
                [slots[at].place for at in group],
                None if actions is None else actions[group],
            )
            for group in groups.values()
        ]
        parts = [answer() for answer in answers]
        if len(parts) == 1:
            return parts[0]
        order = np.argsort([at for group in groups.values() for at in group])
        return Frames(*(np.concatenate(column)[order] for column in zip(*parts, strict=True)))


def _ask(pool: Any, places: list[int], actions: np.ndarray | None) -> Callable[[], Frames]:
    """A step runs until its answer is called for, so that several pools work at once."""
    ids = np.array(places, np.int32)
    if actions is None:
        screens, info = pool.reset(ids)
        no = np.zeros(len(ids), bool)
        return lambda: Frames(screens, np.zeros(len(ids)), no, no, info["level_seed"], no)
    pool.send(actions, ids)
    return lambda: _stepped(pool)


def _stepped(pool: Any) -> Frames:
    screens, rewards, terminated, truncated, info = pool.recv()
    completed = info["prev_level_complete"] != 0
    # EnvPool calls a level that is won on its last step only a timeout.
    ended = terminated | (truncated & completed)
    return Frames(screens, rewards, ended, truncated, info["level_seed"], completed)


def _history(state: Any) -> _History:
    try:
        seed, games = operator.index(state["seed"]), operator.index(state["games"])
        history = _History(seed, games, state["heading"], bytearray(state["actions"]))
    except (LookupError, TypeError, ValueError) as error:
        raise SnapshotError(f"The snapshot's contents do not fit: {error!r}") from error
    if history.heading not in (None, *_MOVES) or max(history.actions, default=0) >= _ACTIONS:
        raise SnapshotError("The snapshot holds an action that Procgen does not have.")
    return history


def _script(history: _History) -> list[int | None]:
    """The actions that lead from the start of the stream to this state. None is a reset."""
    earlier_games = (history.games - 1) % LEVELS_A_STREAM
    heading = [] if history.heading is None else [history.heading]
    return [*[None] * earlier_games, *heading, None, *history.actions]
