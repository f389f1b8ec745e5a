"""Procgen games that can be reseeded and restored one by one, on EnvPool's pools.

A pool fixes each game's stream of levels when it is made, and takes a millisecond to make. So a
row that needs another stream moves to a new pool, and a pool lasts while a row is in it.
"""

import dataclasses
import hashlib
import operator
import secrets
from collections.abc import Sequence
from typing import Annotated, Any

import envpool
import numpy as np
from gymnasium import spaces
from pydantic import Field

from envloom.core.lockstep import Asked, Played
from envloom.errors import RefusedOptionError, SnapshotError
from envloom.suites._sources.pools import Pools, Slot
from envloom.suites.procgen.settings import LEVELS, ProcgenSettings
from envloom.support.values import Natural, checked

SIDE = 64
NOOP = 4
METADATA = {"render_modes": ["rgb_array"], "render_fps": 15}
LEVELS_A_STREAM = 128
"""A restore must generate its stream's earlier levels, so streams are kept short."""

NEXT_LEVEL = "next_level_seed"

_Level = Annotated[Natural, Field(lt=LEVELS)] | None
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


@dataclasses.dataclass
class _History:
    """All that a row's state follows from."""

    seed: int
    games: int = 0
    """How many have begun since the seed."""
    heading: int | None = None
    """The last move of earlier games in this stream, in whose direction dodgeball throws."""
    actions: bytearray = dataclasses.field(default_factory=bytearray)
    level: int | None = None
    next_level: int | None = None
    """Where the user has chosen that of this game, and of the next."""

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
        self.actions, self.level, self.next_level = bytearray(), self.next_level, None
        if self.level is None:
            self.games += 1
        else:  # it takes the place of the rest of the stream
            self.games = -(-max(self.games, 1) // LEVELS_A_STREAM) * LEVELS_A_STREAM
            self.heading = None


class Games:
    """A game that has ended must be reset before its next step."""

    def __init__(self, game: str, settings: ProcgenSettings, size: int, threads: int = 1) -> None:
        self._threads = threads
        self._id, self._options = envpool_arguments(game, settings, channels_first=False)
        self._histories = [_History(secrets.randbits(128)) for _ in range(size)]
        self._pools, self._pools_made = Pools(size), 0
        self._next_slots: dict[int, Slot] = {}
        self._new_slots([0])  # loads the sprites, which takes seconds, before any deadline runs

    def play(self, asked: Asked) -> list[Played]:
        """The engine does not check actions, and a wrong one can crash it."""
        histories, rows, starts = self._histories, asked.rows, asked.starts
        starting = rows[starts].tolist()
        for row, action in zip(
            rows[~starts].tolist(), asked.actions[~starts].tolist(), strict=True
        ):
            histories[row].actions.append(action)
        pools_before, newcomers = self._pools_made, []
        for row in starting:
            if row in asked.seeds:
                histories[row] = _History(asked.seeds[row])
            if not histories[row].games or histories[row].next_level is not None:
                newcomers.append(row)
            elif histories[row].games % LEVELS_A_STREAM == 0:
                self._move_on(row)
            histories[row].begin_game()
        self._move_to_new_pool(newcomers)
        parts = self._run(rows, asked.actions, starts)
        if self._pools_made > pools_before:
            self._merge_pools()
        return parts

    def next_level(self, row: int) -> int | None:
        return self._histories[row].next_level

    def choose_next_level(self, row: int, level: Any) -> None:
        if level is not None and "Exploration" in self._id:
            raise RefusedOptionError(f"Exploration is one fixed level, so it has no {NEXT_LEVEL}.")
        self._histories[row].next_level = checked(NEXT_LEVEL, _Level, level)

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
        self._pools.close()
        self._next_slots.clear()

    def _replay(self, rows: list[int]) -> dict[int, np.ndarray]:
        """Move the rows to one new pool, play their histories there, and give their screens."""
        self._move_to_new_pool(rows)
        scripts = [_script(self._histories[row]) for row in rows]
        screens: dict[int, np.ndarray] = {}
        for at in range(max(map(len, scripts))):
            due = {row: one[at] for row, one in zip(rows, scripts, strict=True) if at < len(one)}
            starts = np.array([action is None for action in due.values()])
            actions = np.array([action or 0 for action in due.values()])
            for played in self._run(np.array([*due]), actions, starts):
                screens.update(zip(played.rows.tolist(), played.observations[0], strict=True))
        return screens

    def _merge_pools(self) -> None:
        """Each pool has threads and costs a call a step. Merge the quickest to replay."""
        pools: dict[int, list[int]] = {}
        for row, slot in self._pools.slots.items():
            if self._histories[row].level is None:
                pools.setdefault(id(slot.pool), []).append(row)
        if len(pools) > _MOST_POOLS:
            histories = self._histories
            ranked = sorted(
                pools.values(), key=lambda rows: sum(len(_script(histories[row])) for row in rows)
            )
            self._replay(sorted(row for rows in ranked[: -_MOST_POOLS // 2] for row in rows))

    def _new_slots(self, streams: list[int], **options: int) -> list[Slot]:
        count = len(streams)
        self._pools_made += 1
        pool = envpool.make_gymnasium(
            self._id,
            num_envs=count,
            num_threads=min(self._threads, count),
            seed=streams,
            **self._options | options,
        )
        return [Slot(pool, place) for place in range(count)]

    def _move_to_new_pool(self, rows: list[int]) -> None:
        """To the start of each row's current stream. A chosen level needs a pool of its own."""
        streams = {}
        for row in rows:
            past = self._histories[row]
            self._next_slots.pop(row, None)
            if past.level is None:
                streams[row] = past.stream(past.games - 1)
            else:
                self._pools.move(row, *self._new_slots([0], start_level=past.level, num_levels=1))
        slots = self._new_slots(list(streams.values())) if streams else []
        for row, slot in zip(streams, slots, strict=True):
            self._pools.move(row, slot)

    def _move_on(self, row: int) -> None:
        """Rows reach the ends of their streams one by one, but share the pool of their next."""
        if row not in self._next_slots:
            rows = sorted(self._pools.slots.keys() - self._next_slots.keys())
            histories = [self._histories[other] for other in rows]
            streams = [past.stream(past.games - 1 + LEVELS_A_STREAM) for past in histories]
            self._next_slots.update(zip(rows, self._new_slots(streams), strict=True))
        self._pools.move(row, self._next_slots.pop(row))

    def _run(self, rows: np.ndarray, actions: np.ndarray, starts: np.ndarray) -> list[Played]:
        parts = []
        for answer in self._pools.play(rows, actions, starts):
            completed = (answer.info["prev_level_complete"] != 0) & ~answer.starts
            infos = {
                "level_seed": answer.info["level_seed"].astype(np.int64),
                "level_complete": completed,
            }
            # EnvPool calls a level that is won on its last step only a timeout.
            ended = answer.terminated | (answer.truncated & completed)
            screens, truncated = [answer.observations], answer.truncated
            parts.append(Played(answer.rows, screens, infos, answer.rewards, ended, truncated))
        return parts


def _history(state: Any) -> _History:
    try:
        seed, games = operator.index(state["seed"]), operator.index(state["games"])
        history = _History(seed, games, state["heading"], bytearray(state["actions"]))
        history.level = checked("level", _Level, state.get("level"))
        history.next_level = checked(NEXT_LEVEL, _Level, state.get("next_level"))
    except (LookupError, TypeError, ValueError) as error:
        raise SnapshotError(f"The snapshot's contents do not fit: {error!r}") from error
    if history.heading not in (None, *_MOVES) or max(history.actions, default=0) >= _ACTIONS:
        raise SnapshotError("The snapshot holds an action that Procgen does not have.")
    return history


def _script(history: _History) -> list[int | None]:
    """The actions that lead from the start of the stream to this state. None is a reset."""
    earlier_games = (history.games - 1) % LEVELS_A_STREAM if history.level is None else 0
    heading = [] if history.heading is None else [history.heading]
    return [*[None] * earlier_games, *heading, None, *history.actions]
