"""Levels that are a lattice of square rooms, numbered row by row."""

from typing import Any

import numpy as np

from envloom.suites.minigrid.codes import (
    ANY,
    CLOSED,
    DOOR,
    EAST,
    EMPTY,
    KEY,
    KIND,
    LOCKED,
    NORTH,
    NOWHERE,
    SOUTH,
    STONE,
    WALL,
    WEST,
)
from envloom.suites.minigrid.grid import Grid

_PLACING_TRIES, _CONNECTING_TRIES = 1000, 5000


class Rooms(Grid):
    """An argument that is ANY is drawn."""

    def __init__(self, game: Any) -> None:
        super().__init__(game)
        self.room_size = int(getattr(game, "room_size", 0))
        self.columns, self.rows = (int(getattr(game, n, 0)) for n in ("num_cols", "num_rows"))
        count = self.columns * self.rows
        self.doorways = np.zeros((count, 4), np.int64)
        """The place for a door on each side of each room, or NOWHERE on the outside."""
        self.is_locked, self.regions = np.zeros(count, bool), np.zeros(count, np.int64)
        self.regions_left = self.present = 0
        self.is_visited = np.zeros(len(self.cells), bool)
        self.frontier = np.zeros(self.width * self.height, np.int32)

    def begin_rooms(self) -> None:
        self.clear()
        span, doorways = self.room_size - 1, self.doorways
        for column in range(self.columns + 1):
            self.fill(column * span, 0, 1, self.height, STONE)
        for row in range(self.rows + 1):
            self.fill(0, row * span, self.width, 1, STONE)
        for room in range(len(doorways)):
            left, top = self.corner(room)
            self.is_locked[room], self.regions[room] = False, room
            doorways[room, EAST] = doorways[room, SOUTH] = NOWHERE
            if left + span < self.width - 1:
                doorways[room, EAST] = self.at(left + span, top + self.draw(1, span))
            if top + span < self.height - 1:
                doorways[room, SOUTH] = self.at(left + self.draw(1, span), top + span)
            doorways[room, WEST] = doorways[room - 1, EAST] if left else NOWHERE
            doorways[room, NORTH] = doorways[room - self.columns, SOUTH] if top else NOWHERE
        self.regions_left, self.present = len(doorways), 0
        middle = self.room_size // 2
        self.agent = self.at(self.columns // 2 * span + middle, self.rows // 2 * span + middle)

    def room(self, column: int, row: int) -> int:
        if not (0 <= column < self.columns and 0 <= row < self.rows):
            raise ValueError("With these keywords, the level lacks a room that it needs.")
        return row * self.columns + column

    def draw_room(self) -> int:
        column = self.draw(0, self.columns)
        return self.draw(0, self.rows) * self.columns + column

    def corner(self, room: int) -> tuple[int, int]:
        span = self.room_size - 1
        return room % self.columns * span, room // self.columns * span

    def agents_room(self) -> int:
        x, y = self.xy(self.agent)
        return y // (self.room_size - 1) * self.columns + x // (self.room_size - 1)

    def is_within(self, room: int, at: int) -> bool:
        """Its walls count."""
        (left, top), (x, y) = self.corner(room), self.xy(at)
        return 0 <= x - left < self.room_size and 0 <= y - top < self.room_size

    def beyond(self, room: int, side: int) -> int:
        return room + (1, self.columns, -1, -self.columns)[side]

    def is_walled(self, room: int, side: int) -> bool:
        """Whether a door could be added there."""
        at = self.doorways[room, side]
        return at != NOWHERE and self.cells[at] == STONE  # type: ignore[no-any-return]

    def _join(self, room: int, side: int) -> None:
        if not self.is_walled(room, side):
            raise ValueError("With these keywords, the level lacks a wall that it needs.")
        ours, theirs = self.regions[room], self.regions[self.beyond(room, side)]
        self.regions_left -= ours != theirs
        for other in range(len(self.regions)):
            if self.regions[other] == theirs:
                self.regions[other] = ours

    def add_door(self, room: int, side: int, colour: int, state: int) -> int:
        while side == ANY:
            side = self.draw(0, 4)
            side = side if self.is_walled(room, side) else ANY
        colour = self.draw_colour() if colour == ANY else colour
        if state == ANY:
            state = CLOSED if self.draw(0, 2) else LOCKED
        self._join(room, side)
        self.is_locked[room] = state == LOCKED
        return self.add(self.doorways[room, side], DOOR | colour | state)

    def remove_wall(self, room: int, side: int) -> None:
        self._join(room, side)
        (left, top), span = self.corner(room), self.room_size - 1
        if side % 2:
            self.fill(left + 1, top + span * (side == SOUTH), span - 1, 1, EMPTY)
        else:
            self.fill(left + span * (side == EAST), top + 1, 1, span - 1, EMPTY)

    def add_object(self, room: int, kind: int, colour: int) -> int:
        kind = KEY + self.draw(0, 3) if kind == ANY else kind
        cell = kind | (self.draw_colour() if colour == ANY else colour)
        (left, top), size = self.corner(room), self.room_size
        at = self.find_space(left, top, size, size, _PLACING_TRIES, True)
        if at == NOWHERE:
            self.reject()
        self.present |= self.bit(cell)
        return self.add(at, cell)

    def add_distractors(self, room: int, count: int, are_unique: bool) -> int:
        """Gives the number of the first among `things`."""
        first = self.count
        while self.count < first + count:
            colour = self.draw_colour()
            kind = KEY + self.draw(0, 3)
            if not (are_unique and self.present & self.bit(kind | colour)):
                self.add_object(self.draw_room() if room == ANY else room, kind, colour)
        return first

    def enter(self, room: int) -> None:
        """Place the agent so that it faces no object."""
        (left, top), size = self.corner(self.draw_room() if room == ANY else room), self.room_size
        while True:
            self.place_agent(left, top, size, size, _PLACING_TRIES)
            if self.cells[self.agent + self.ahead[self.direction]] & KIND <= WALL:
                return

    def connect_all(self, shunned_colours: int) -> None:
        for _ in range(_CONNECTING_TRIES + 1):
            if self.regions_left == 1:
                return
            room = self.draw_room()
            side = self.draw(0, 4)
            if self.is_walled(room, side) and not (
                self.is_locked[room] or self.is_locked[self.beyond(room, side)]
            ):
                self.add_door(room, side, self.draw_colour_but(shunned_colours), CLOSED)
        self.reject()

    def can_reach_all(self) -> bool:
        """Through any door, without moving an object."""
        cells, is_visited, frontier = self.cells, self.is_visited, self.frontier
        for at in range(len(is_visited)):
            is_visited[at] = False
        frontier[0], waiting, is_visited[self.agent] = self.agent, 1, True
        while waiting:
            waiting -= 1
            here = frontier[waiting]
            for side in range(4):
                beside = np.uint64(here + self.ahead[side])
                if not is_visited[beside]:
                    is_visited[beside] = True
                    if cells[beside] == EMPTY or cells[beside] & KIND == DOOR:
                        frontier[waiting] = beside
                        waiting += 1
        reached = 0
        for number in range(self.count):
            reached += is_visited[self.things[number]]
        return reached == self.count

    def require_reachable(self) -> None:
        if not self.can_reach_all():
            self.reject()
