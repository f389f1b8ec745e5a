"""The levels of MiniGrid. Each makes the package's draws in the package's order."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from envloom.suites.minigrid.codes import (
    ANY,
    BALL,
    BLUE,
    CLOSED,
    DODGE,
    DOOR,
    EAST,
    EMPTY,
    FETCH,
    GO_TO,
    GREEN,
    GREEN_GOAL,
    KEY,
    LAVA,
    LOCKED,
    LOOKS,
    NORTH,
    NOWHERE,
    OPEN_BOTH,
    PUT,
    PUT_NEAR,
    RECALL,
    RED,
    SAY_A,
    SAY_FETCH,
    SAY_FROM,
    SAY_GO_TO_GOAL,
    SAY_KIND,
    SAY_NEAR,
    SAY_ROOM_UNLOCK,
    SAY_THE,
    SOUTH,
    STAND_BY,
    STONE,
    WEST,
    YELLOW,
)
from envloom.suites.minigrid.generator import OBSTACLE_TRIES, Generator

if TYPE_CHECKING:
    from envloom.suites.minigrid.world import World

_EXIT_TRIES, _SMALLEST_ROOM = 8, 4


class EmptyEnv(Generator):
    takes: ClassVar = {"start_direction": "agent_start_dir"}

    def read(self, game: Any) -> None:
        start = game.agent_start_pos
        self.start = NOWHERE if start is None else self.world.at(*map(int, start))

    def build(self, world: World) -> None:
        world.begin_room()
        self.furnish(world)
        world.agent, world.direction = self.start, self.start_direction
        if self.start == NOWHERE:
            world.place_agent_anywhere()
        self.add_obstacles(world)

    def furnish(self, world: World) -> None:
        world.put(world.width - 2, world.height - 2, GREEN_GOAL)

    def add_obstacles(self, world: World) -> None:
        pass


class DistShiftEnv(EmptyEnv):
    takes: ClassVar = {**EmptyEnv.takes, "second_strip": "strip2_row"}

    def furnish(self, world: World) -> None:
        world.put(world.width - 2, 1, GREEN_GOAL)
        world.fill(3, 1, world.width - 6, 1, LAVA)
        world.fill(3, self.second_strip, world.width - 6, 1, LAVA)


class DynamicObstaclesEnv(EmptyEnv):
    rule = DODGE
    takes: ClassVar = {**EmptyEnv.takes, "obstacles": "n_obstacles"}

    def add_obstacles(self, world: World) -> None:
        for _ in range(self.obstacles):
            at = world.find_space(0, 0, world.width, world.height, OBSTACLE_TRIES, False)
            if at == NOWHERE:
                world.reject()
            world.add(at, BALL | BLUE)


class DoorKeyEnv(Generator):
    def build(self, world: World) -> None:
        width, height = world.width, world.height
        world.begin_room()
        world.put(width - 2, height - 2, GREEN_GOAL)
        wall = world.draw(2, width - 2)
        world.fill(wall, 0, 1, height, STONE)
        world.place_agent(0, 0, wall, height, ANY)
        world.put(wall, world.draw(1, height - 2), DOOR | YELLOW | LOCKED)
        world.place(KEY | YELLOW, 0, 0, wall, height)


class LavaGapEnv(Generator):
    takes: ClassVar = {"obstacle": "obstacle_type"}

    def build(self, world: World) -> None:
        world.begin_room()
        world.agent, world.direction = world.at(1, 1), EAST
        world.put(world.width - 2, world.height - 2, GREEN_GOAL)
        self.obstruct(world, LAVA if self.obstacle == LAVA else STONE)

    def obstruct(self, world: World, cell: int) -> None:
        x = world.draw(2, world.width - 2)
        world.fill(x, 1, 1, world.height - 2, cell)
        world.fill(x, world.draw(1, world.height - 1), 1, 1, EMPTY)


class CrossingEnv(LavaGapEnv):
    takes: ClassVar = {**LavaGapEnv.takes, "crossings": "num_crossings"}

    def read(self, game: Any) -> None:
        self.order = np.zeros(game.width, np.int64)
        self.is_bank = np.zeros((2, game.width), bool)
        """Along x and along y: whether a river or the outer wall lies there."""

    def obstruct(self, world: World, cell: int) -> None:
        size, order, is_bank = world.width, self.order, self.is_bank
        each_way = (size - 3) // 2
        for at in range(size):
            order[at] = at
            is_bank[0, at] = is_bank[1, at] = at == size - 1
        world.shuffle(order, 2 * each_way)
        rivers, upright = min(self.crossings, 2 * each_way), 0
        for river in range(rivers):
            axis, line = order[river] // each_way, 2 + 2 * (order[river] % each_way)
            is_bank[axis, line] = True
            if axis:
                world.fill(1, line, size - 2, 1, cell)
            else:
                world.fill(line, 1, 1, size - 2, cell)
                upright += 1
        for river in range(rivers):
            order[river] = river >= upright
        world.shuffle(order, rivers)
        left = top = 0
        for river in range(rivers):
            right, bottom = left + 1, top + 1
            while not is_bank[0, right]:
                right += 1
            while not is_bank[1, bottom]:
                bottom += 1
            if order[river]:
                world.fill(world.draw(left + 1, right), bottom, 1, 1, EMPTY)
                top = bottom
            else:
                world.fill(right, world.draw(top + 1, bottom), 1, 1, EMPTY)
                left = right


class FetchEnv(Generator):
    rule, has_fixed_mission = FETCH, False
    takes: ClassVar = {"objects": "numObjs"}

    def build(self, world: World) -> None:
        world.begin_room()
        for _ in range(self.objects):
            world.place(world.draw_object(2), 0, 0, world.width, world.height)
        world.place_agent_anywhere()
        world.wanted = world.thing(world.draw(0, world.count)) & LOOKS
        world.unsay()
        world.say_object(SAY_FETCH + world.draw(0, 5), SAY_A, world.wanted)


class GoToObjectEnv(Generator):
    rule, has_fixed_mission = STAND_BY, False
    takes: ClassVar = {"objects": "numObjs"}

    def build(self, world: World) -> None:
        world.begin_room()
        present = 0
        while world.count < self.objects:
            cell = world.draw_object(3)
            if not present & world.bit(cell):
                present |= world.bit(cell)
                world.add(self.find_space(world), cell)
        world.place_agent_anywhere()
        world.unsay()
        self.choose(world, world.draw(0, world.count))

    def find_space(self, world: World) -> int:
        return world.find_space(0, 0, world.width, world.height, ANY, False)

    def choose(self, world: World, thing: int) -> None:
        world.target = world.things[thing]
        world.say_object(GO_TO, SAY_THE, world.thing(thing))


class PutNearEnv(GoToObjectEnv):
    rule = PUT_NEAR

    def find_space(self, world: World) -> int:
        while True:
            at, near = world.find_space(0, 0, world.width, world.height, ANY, False), 0
            for thing in range(world.count):
                near += world.are_near(at, world.things[thing])
            if not near:
                return at

    def choose(self, world: World, thing: int) -> None:
        fixed = thing
        while fixed == thing:
            fixed = world.draw(0, world.count)
        world.wanted, world.target = world.thing(thing) & LOOKS, world.things[fixed]
        world.say_object(PUT, SAY_THE, world.wanted)
        world.say_object(SAY_NEAR, SAY_THE, world.thing(fixed))


class GoToDoorEnv(Generator):
    rule, has_fixed_mission = STAND_BY, False

    def build(self, world: World) -> None:
        world.clear()
        width, height = world.draw(5, world.width + 1), world.draw(5, world.height + 1)
        world.enclose(0, 0, width, height)
        doorways = (
            world.at(world.draw(2, width - 2), 0),
            world.at(world.draw(2, width - 2), height - 1),
            world.at(0, world.draw(2, height - 2)),
            world.at(width - 1, world.draw(2, height - 2)),
        )
        taken = 0
        while world.count < len(doorways):
            colour = world.draw_colour()
            if not taken & world.bit(colour):
                taken |= world.bit(colour)
                world.add(doorways[world.count], DOOR | colour | CLOSED)
        world.place_agent(0, 0, width, height, ANY)
        world.target = doorways[world.draw(0, len(doorways))]
        world.unsay()
        world.say_object(GO_TO, SAY_THE, world.cells[world.target])


class FourRoomsEnv(Generator):
    def read(self, game: Any) -> None:
        self.start, self.goal = (
            NOWHERE if place is None else self.world.at(*map(int, place))
            for place in (game._agent_default_pos, game._goal_default_pos)
        )

    def build(self, world: World) -> None:
        world.begin_room()
        half = world.width // 2
        world.fill(half, 0, 1, world.height, STONE)
        world.fill(0, half, world.width, 1, STONE)
        world.fill(half, world.draw(1, half), 1, 1, EMPTY)
        world.fill(world.draw(1, half), half, 1, 1, EMPTY)
        world.fill(half + world.draw(1, half), half, 1, 1, EMPTY)
        world.fill(half, half + world.draw(1, half), 1, 1, EMPTY)
        if self.start == NOWHERE:
            world.place_agent_anywhere()
        else:
            world.agent, world.cells[self.start] = self.start, EMPTY
            world.direction = world.draw(0, 4)
        if self.goal == NOWHERE:
            world.place(GREEN_GOAL, 0, 0, world.width, world.height)
        else:
            world.add(self.goal, GREEN_GOAL)


class PlaygroundEnv(Generator):
    def build(self, world: World) -> None:
        world.begin_room()
        span = world.width // 3
        for line in (span, 2 * span):
            world.fill(line, 0, 1, world.height, STONE)
            world.fill(0, line, world.width, 1, STONE)
        for room in range(9):
            left, top = room % 3 * span, room // 3 * span
            if left < 2 * span:
                y = top + world.draw(1, span - 1)
                world.put(left + span, y, DOOR | world.draw_colour() | CLOSED)
            if top < 2 * span:
                x = left + world.draw(1, span - 1)
                world.put(x, top + span, DOOR | world.draw_colour() | CLOSED)
        world.place_agent_anywhere()
        for _ in range(12):
            world.place(world.draw_object(3), 0, 0, world.width, world.height)


class LockedRoomEnv(Generator):
    """Three rooms on each side of a hall, numbered row by row."""

    has_fixed_mission = False

    def read(self, game: Any) -> None:
        self.colours = np.zeros(6, np.int64)
        self.west, self.east = game.width // 2 - 2, game.width // 2 + 2
        self.span = game.height // 3

    def build(self, world: World) -> None:
        west, east, colours = self.west, self.east, self.colours
        world.begin_room()
        world.fill(west, 0, 1, world.height, STONE)
        world.fill(east, 0, 1, world.height, STONE)
        for top in (self.span, 2 * self.span):
            world.fill(0, top, west, 1, STONE)
            world.fill(east, top, world.width - east, 1, STONE)
        locked = with_key = world.draw(0, 6)
        self.put_into(world, locked, GREEN_GOAL)
        world.draw_colours(colours)
        for room in range(6):
            door = DOOR | colours[room] | (LOCKED if room == locked else CLOSED)
            world.put(east if room % 2 else west, room // 2 * self.span + 3, door)
        while with_key == locked:
            with_key = world.draw(0, 6)
        self.put_into(world, with_key, KEY | colours[locked])
        world.place_agent(west, 0, east - west, world.height, ANY)
        world.unsay()
        world.say_object(SAY_FETCH, SAY_THE, KEY | colours[locked])
        world.say(SAY_FROM)
        world.say_colour(colours[with_key])
        world.say(SAY_ROOM_UNLOCK)
        world.say_colour(colours[locked])
        world.say(SAY_KIND + DOOR)
        world.say(SAY_GO_TO_GOAL)

    def put_into(self, world: World, room: int, cell: int) -> None:
        x = room % 2 * self.east + world.draw(1, self.west)
        world.put(x, room // 2 * self.span + world.draw(1, self.span), cell)


class MemoryEnv(Generator):
    rule = RECALL
    takes: ClassVar = {"has_random_length": "random_length"}

    def build(self, world: World) -> None:
        world.begin_room()
        middle = world.height // 2
        end = world.draw(4, world.width - 2) if self.has_random_length else world.width - 3
        for side in (-1, 1):
            world.fill(1, middle + 2 * side, 4, 1, STONE)
            world.fill(4, middle + side, max(end - 4, 1), 1, STONE)
        world.fill(end, 0, 1, middle, STONE)
        world.fill(end, middle + 1, 1, middle, STONE)
        world.fill(end + 2, 0, 1, world.height, STONE)
        world.agent, world.direction = world.at(world.draw(1, end + 1), middle), EAST
        shown, upper = KEY + world.draw(0, 2), BALL - world.draw(0, 2)
        world.put(1, middle - 1, shown | GREEN)
        world.put(end + 1, middle - 2, upper | GREEN)
        world.put(end + 1, middle + 2, KEY + BALL - upper | GREEN)
        side = -1 if shown == upper else 1
        world.target = world.at(end + 1, middle + side)
        world.other_target = world.at(end + 1, middle - side)


class RedBlueDoorEnv(Generator):
    rule = OPEN_BOTH

    def build(self, world: World) -> None:
        size, left = world.height, world.height // 2
        world.begin_room()
        world.enclose(left, 0, size, size)
        world.place_agent(left, 0, size, size, ANY)
        world.target = world.put(left, world.draw(1, size - 1), DOOR | RED | CLOSED)
        y = world.draw(1, size - 1)
        world.other_target = world.put(left + size - 1, y, DOOR | BLUE | CLOSED)


class MultiRoomEnv(Generator):
    takes: ClassVar = {"fewest": "minNumRooms", "most": "maxNumRooms", "largest": "maxRoomSize"}

    def read(self, game: Any) -> None:
        self.rooms = np.zeros((self.most, 6), np.int64)
        """The left, top, width and height of each, and the x and y of its entrance."""

    def build(self, world: World) -> None:
        count, rooms = world.draw(self.fewest, self.most + 1), self.rooms
        while self.chain_rooms(world, count) < count:
            pass
        world.clear()
        shunned = 0
        for at in range(count):
            world.enclose(rooms[at, 0], rooms[at, 1], rooms[at, 2], rooms[at, 3])
            if at:
                colour = world.draw_colour_but(shunned)
                world.put(rooms[at, 4], rooms[at, 5], DOOR | colour | CLOSED)
                shunned = world.bit(colour)
        first, last = rooms[0], rooms[count - 1]
        world.place_agent(first[0], first[1], first[2], first[3], ANY)
        world.place(GREEN_GOAL, last[0], last[1], last[2], last[3])

    def chain_rooms(self, world: World, count: int) -> int:
        """Gives how many it has found space for."""
        x, y = world.draw(0, world.width - 2), world.draw(0, world.width - 2)
        entered_by, placed, failures = WEST, int(self.add_room(world, 0, WEST, x, y)), 0
        while 0 < placed < count and failures < _EXIT_TRIES:
            last, side = self.rooms[placed - 1], world.draw_another(4, entered_by)
            if side % 2:
                x, y = world.draw(1, last[2] - 1), (last[3] - 1) * (side == SOUTH)
            else:
                x, y = (last[2] - 1) * (side == EAST), world.draw(1, last[3] - 1)
            failures += 1
            if self.add_room(world, placed, (side + 2) % 4, last[0] + x, last[1] + y):
                entered_by, placed, failures = (side + 2) % 4, placed + 1, 0
        return placed

    def add_room(self, world: World, number: int, entered_by: int, x: int, y: int) -> bool:
        width = world.draw(_SMALLEST_ROOM, self.largest + 1)
        height = world.draw(_SMALLEST_ROOM, self.largest + 1)
        left, top = x, y
        if number and entered_by % 2:
            left, top = world.draw(x - width + 2, x), y if entered_by == NORTH else y - height + 1
        elif number:
            left, top = x if entered_by == WEST else x - width + 1, world.draw(y - height + 2, y)
        if left < 0 or top < 0 or left + width > world.width or top + height >= world.height:
            return False
        for earlier in range(number - 1):
            other = self.rooms[earlier]
            if -width <= left - other[0] < other[2] and -height <= top - other[1] < other[3]:
                return False
        room = self.rooms[number]
        room[0], room[1], room[2], room[3], room[4], room[5] = left, top, width, height, x, y
        return True
