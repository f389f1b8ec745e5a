"""The levels of MiniGrid that are a lattice of rooms. BabyAI has some of them too."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from envloom.suites.minigrid.codes import (
    ANY,
    BALL,
    BLUE,
    BOX,
    CLOSED,
    COLOUR,
    CONTENT_SHIFT,
    EAST,
    GREEN,
    GREY,
    KEY,
    LIFT,
    LOCKED,
    MARK,
    NORTH,
    SAY_THE,
    TAKE,
    UNLOCK,
    WEST,
)
from envloom.suites.minigrid.generator import Generator

if TYPE_CHECKING:
    from envloom.suites.minigrid.world import World


def lock_in_box(world: World, is_blocked: bool) -> int:
    """Of two rooms, the second has a box and the first the key to it. Gives the box's place."""
    box, door = world.add_object(1, BOX, ANY), world.add_door(0, EAST, ANY, LOCKED)
    if is_blocked:
        world.add(door - 1, BALL | world.draw_colour())
    world.add_object(0, KEY, world.cells[door] & COLOUR)
    return box


def key_corridor(world: World, kind: int) -> int:
    """Gives the place of the object behind the locked door."""
    for row in range(1, world.rows):
        world.remove_wall(world.room(1, row), NORTH)
    locked = world.room(2, world.draw(0, world.rows))
    colour = world.cells[world.add_door(locked, WEST, ANY, LOCKED)] & COLOUR
    wanted = world.add_object(locked, kind, ANY)
    world.add_object(world.room(0, world.draw(0, world.rows)), KEY, colour)
    world.enter(world.room(1, world.rows // 2))
    world.connect_all(0)
    return wanted


def holding_key(colour: int) -> int:
    return (colour >> 8) + 1 << CONTENT_SHIFT


class UnlockEnv(Generator):
    rule = UNLOCK

    def build(self, world: World) -> None:
        world.begin_rooms()
        world.target = world.add_door(0, EAST, ANY, LOCKED)
        world.add_object(0, KEY, world.cells[world.target] & COLOUR)
        world.enter(0)


class _Taking(Generator):
    rule, has_fixed_mission = TAKE, False

    def build(self, world: World) -> None:
        world.begin_rooms()
        wanted = self.furnish(world)
        world.cells[wanted] |= MARK
        world.unsay()
        world.say_object(LIFT, SAY_THE, world.cells[wanted])

    def furnish(self, world: World) -> int:
        raise NotImplementedError


class UnlockPickupEnv(_Taking):
    def read(self, game: Any) -> None:
        self.is_blocked = False

    def furnish(self, world: World) -> int:
        box = lock_in_box(world, self.is_blocked)
        world.enter(0)
        return box


class BlockedUnlockPickupEnv(UnlockPickupEnv):
    def read(self, game: Any) -> None:
        self.is_blocked = True


class KeyCorridorEnv(_Taking):
    takes: ClassVar = {"kind": "obj_type"}

    def furnish(self, world: World) -> int:
        return key_corridor(world, self.kind)


class ObstructedMazeEnv(_Taking):
    takes: ClassVar = {"hides_keys": "key_in_box", "is_blocked": "blocked"}

    def read(self, game: Any) -> None:
        self.colours = np.zeros(6, np.int64)
        self.quarters = len(range(4)[: getattr(game, "num_quarters", 0)])
        start: Any = getattr(game, "agent_room", (0, 0))
        self.start_column, self.start_row = start
        self.locks_both_first = type(game).__name__.endswith("V1")

    def furnish(self, world: World) -> int:
        colours = self.colours
        world.draw_colours(colours)
        if world.rows == 1:
            self.lock(world, 0, EAST, colours[0])
            self.add_key(world, 0, colours[0])
        for side in range(self.quarters):
            world.add_door(4, side, colours[side], CLOSED)
            room = world.beyond(4, side)
            for turned in (side - 1, side + 1):
                self.lock(world, room, turned % 4, colours[turned])
                if not self.locks_both_first:
                    self.add_key(world, room, colours[turned])
            if self.locks_both_first:
                self.add_key(world, room, colours[side - 1])
                self.add_key(world, room, colours[side + 1])
        last = 1 if world.rows == 1 else (2, 8, 6, 0)[world.draw(0, self.quarters)]
        ball = world.add_object(last, BALL, BLUE)
        world.enter(world.room(self.start_column, self.start_row))
        return ball

    def lock(self, world: World, room: int, side: int, colour: int) -> None:
        door = world.add_door(room, side, colour, LOCKED)
        if self.is_blocked:
            world.add(door - world.ahead[side], BALL | GREEN)

    def add_key(self, world: World, room: int, colour: int) -> None:
        if self.hides_keys:
            world.add_object(room, BOX | holding_key(colour), GREY)
        else:
            world.add_object(room, KEY, colour)
