"""The levels of BabyAI. Each makes the package's draws in the package's order."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from envloom.core.simulator import ResetOptions
from envloom.suites.minigrid.codes import (
    ALPHABETICAL,
    ANY,
    BALL,
    BLUE,
    BOX,
    CLOSED,
    COLOUR,
    DOOR,
    EAST,
    EMPTY,
    GO_TO,
    GREY,
    HELD,
    KEY,
    KIND,
    LIFT,
    LOCKED,
    NORTH,
    OBEY,
    OPEN,
    ORIGIN_SHIFT,
    PUT,
    RED,
    STATE,
    VERBS,
    WEST,
)
from envloom.suites.minigrid.generator import Generator
from envloom.suites.minigrid.room_levels import holding_key, key_corridor, lock_in_box

if TYPE_CHECKING:
    from envloom.suites.minigrid.world import World

_DESCRIBING_TRIES = 100
_ONE_CLAUSE, _TWO_CLAUSES, _TWO_STEPS = range(3)
_DISTRACTORS = {"distractors": "num_dists"}


class _Level(Generator):
    rule, has_fixed_mission = OBEY, False

    def __init__(self, world: World, game: Any) -> None:
        super().__init__(world, game)
        area = game.room_size**2 * game.num_rows * game.num_cols
        self.steps_for_a_walk = 0 if game.fixed_max_steps else int(area)

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        world = self.world
        walks = 0
        while not walks:
            walks = self.attempt(world)
            if not (walks or world.is_rejected):
                raise ValueError("No level fits these keywords.")
        if self.steps_for_a_walk:
            world.max_steps = walks * self.steps_for_a_walk
        self.finish(world)

    def attempt(self, world: World) -> int:
        world.is_rejected = False
        world.begin_rooms()
        world.begin_instruction()
        try:
            self.build(world)
            return world.announce()
        except Exception:  # Numba cannot tell one kind from another
            return 0

    def finish(self, world: World) -> None:
        pass


def _draw_thing(world: World, first: int) -> int:
    return world.things[world.draw(first, world.count)]  # type: ignore[no-any-return]


def _fill_maze(world: World, distractors: int) -> int:
    """Gives the number of the first distractor among the things."""
    world.enter(ANY)
    world.connect_all(0)
    return world.add_distractors(ANY, distractors, False)


def _hide_key(world: World, locked: int, door: int) -> None:
    room = locked
    while room == locked:
        room = world.draw_room()
    world.add_object(room, KEY, world.cells[door] & COLOUR)


def _enter_another(world: World, locked: int) -> None:
    world.enter(ANY)
    while world.agents_room() == locked:
        world.enter(ANY)


def _fill_around(world: World, locked: int, distractors: int) -> None:
    for column in range(world.columns):
        for row in range(world.rows):
            if world.room(column, row) != locked:
                world.add_distractors(world.room(column, row), distractors, False)
    _enter_another(world, locked)
    world.require_reachable()


class GoToRedBall(_Level):
    takes: ClassVar = _DISTRACTORS

    def build(self, world: World) -> None:
        world.enter(ANY)
        ball = world.add_object(0, BALL, RED)
        self.recolour(world, world.add_distractors(ANY, self.distractors, False))
        world.require_reachable()
        world.instruct(0, GO_TO, ball)

    def recolour(self, world: World, first: int) -> None:
        pass


class GoToRedBallGrey(GoToRedBall):
    def recolour(self, world: World, first: int) -> None:
        for thing in range(first, world.count):
            world.cells[world.things[thing]] = world.thing(thing) & ~COLOUR | GREY


class GoToRedBlueBall(_Level):
    takes: ClassVar = _DISTRACTORS

    def build(self, world: World) -> None:
        _fill_maze(world, self.distractors)
        if world.present & (world.bit(BALL | RED) | world.bit(BALL | BLUE)):
            world.reject()
        ball = world.add_object(0, BALL, BLUE if world.draw(0, 2) else RED)
        world.require_reachable()
        world.instruct(0, GO_TO, ball)


class GoToObj(_Level):
    def build(self, world: World) -> None:
        _fill_maze(world, 1)
        world.instruct(0, GO_TO, world.things[0])


class GoTo(_Level):
    def read(self, game: Any) -> None:
        self.verb, self.distractors, self.is_blocked = GO_TO, int(game.num_dists), False
        self.opens_doors = bool(getattr(game, "doors_open", False))

    def build(self, world: World) -> None:
        first = _fill_maze(world, self.distractors)
        if world.can_reach_all() == self.is_blocked:
            world.reject()
        world.instruct(0, self.verb, _draw_thing(world, first))
        for door in range(first * self.opens_doors):
            world.cells[world.things[door]] &= ~STATE


GoToLocal = GoTo


class Pickup(GoTo):
    def read(self, game: Any) -> None:
        self.verb, self.distractors, self.is_blocked, self.opens_doors = LIFT, 18, False, False


class UnblockPickup(GoTo):
    def read(self, game: Any) -> None:
        self.verb, self.distractors, self.is_blocked, self.opens_doors = LIFT, 20, True, False


class GoToImpUnlock(_Level):
    def build(self, world: World) -> None:
        locked = world.draw_room()
        _hide_key(world, locked, world.add_door(locked, ANY, ANY, LOCKED))
        world.connect_all(0)
        _fill_around(world, locked, 2)
        world.instruct(0, GO_TO, world.things[world.add_distractors(locked, 1, False)])


class Unlock(_Level):
    def build(self, world: World) -> None:
        locked = world.draw_room()
        door = world.add_door(locked, ANY, ANY, LOCKED)
        _hide_key(world, locked, door)
        world.connect_all(0 if world.draw(0, 2) else world.bit(world.cells[door] & COLOUR))
        _fill_around(world, locked, 3)
        world.instruct(0, OPEN, door)


class GoToDoor(_Level):
    def build(self, world: World) -> None:
        for _ in range(4):
            world.add_door(world.room(1, 1), ANY, ANY, ANY)
        world.enter(world.room(1, 1))
        world.instruct(0, GO_TO, _draw_thing(world, 0))


class GoToObjDoor(_Level):
    def build(self, world: World) -> None:
        middle = world.room(1, 1)
        world.enter(middle)
        world.add_distractors(middle, 8, False)
        for _ in range(4):
            world.add_door(middle, ANY, ANY, ANY)
        world.require_reachable()
        world.instruct(0, GO_TO, _draw_thing(world, 0))


class ActionObjDoor(_Level):
    def build(self, world: World) -> None:
        middle = world.room(1, 1)
        world.add_distractors(middle, 5, True)
        for _ in range(4):
            world.add_door(middle, ANY, ANY, CLOSED)
        world.enter(middle)
        at = _draw_thing(world, 0)
        verb = OPEN if world.cells[at] & KIND == DOOR else LIFT
        world.instruct(0, verb if world.draw(0, 2) else GO_TO, at)


class Open(_Level):
    def build(self, world: World) -> None:
        doors = _fill_maze(world, 18)
        world.require_reachable()
        passed = world.draw(0, 2 * doors)  # each is met from both of its rooms
        for column in range(world.columns):
            for row in range(world.rows):
                for at in world.doorways[world.room(column, row)]:
                    if world.cells[at] & KIND == DOOR:
                        if passed == 0:
                            world.instruct(0, OPEN, at)
                        passed -= 1


class OpenRedDoor(_Level):
    def build(self, world: World) -> None:
        world.instruct(0, OPEN, world.add_door(0, EAST, RED, CLOSED))
        world.enter(0)


class OpenDoor(_Level):
    takes: ClassVar = {"is_strict": "debug"}

    def read(self, game: Any) -> None:
        self.colours = np.zeros(4, np.int64)
        self.by_side = {None: ANY, "color": 0, "loc": 1}[game.select_by]

    def build(self, world: World) -> None:
        world.draw_colours(self.colours)
        for side in range(4):
            world.add_door(world.room(1, 1), side, self.colours[side], CLOSED)
        world.instruct(0, OPEN, world.things[0])
        if world.draw(0, 2) if self.by_side == ANY else self.by_side:
            world.describe(0, DOOR, ANY, world.draw(0, 4))
        world.enter(world.room(1, 1))
        world.is_strict[0] = self.is_strict


class OpenTwoDoors(_Level):
    takes: ClassVar = {"first": "first_color", "second": "second_color", "is_strict": "strict"}

    def read(self, game: Any) -> None:
        self.colours = np.zeros(2, np.int64)

    def build(self, world: World) -> None:
        middle = world.room(1, 1)
        world.draw_colours(self.colours)
        first = self.colours[0] if self.first == ANY else self.first
        second = self.colours[1] if self.second == ANY else self.second
        world.instruct(0, OPEN, world.add_door(middle, WEST, first, CLOSED))
        world.instruct(2, OPEN, world.add_door(middle, EAST, second, CLOSED))
        world.enter(middle)
        world.is_strict[0] = self.is_strict


class OpenDoorsOrder(_Level):
    takes: ClassVar = {"is_strict": "debug"}

    def read(self, game: Any) -> None:
        self.colours = np.zeros(game.num_doors, np.int64)

    def build(self, world: World) -> None:
        world.draw_colours(self.colours)
        for colour in self.colours:
            world.add_door(world.room(1, 1), ANY, colour, CLOSED)
        world.enter(world.room(1, 1))
        first = world.draw(0, world.count)
        second = world.draw_another(world.count, first)
        world.instruct(0, OPEN, world.things[first])
        order = world.draw(0, 3)
        if order:
            world.instruct(2, OPEN, world.things[second])
            world.first_step = order - 1
        world.is_strict[0] = world.is_strict[2] = self.is_strict


class FindObjS5(_Level):
    def build(self, world: World) -> None:
        column = world.draw(0, world.rows)  # as the package has them
        room = world.room(column, world.draw(0, world.columns))
        world.instruct_by_kind(LIFT, world.add_object(room, ANY, ANY))
        world.enter(world.room(1, 1))
        world.connect_all(0)


class KeyCorridor(_Level):
    takes: ClassVar = {"kind": "obj_type"}

    def build(self, world: World) -> None:
        world.instruct_by_kind(LIFT, key_corridor(world, self.kind))


class OneRoomS8(_Level):
    def build(self, world: World) -> None:
        world.instruct_by_kind(LIFT, world.add_object(0, BALL, ANY))
        world.enter(ANY)


class PickupDist(_Level):
    takes: ClassVar = {"is_strict": "debug"}

    def build(self, world: World) -> None:
        world.add_distractors(ANY, 5, True)
        world.enter(0)
        world.instruct(0, LIFT, _draw_thing(world, 0))
        named = world.draw(0, 3)  # the kind, the colour, or both
        if named < 2:
            world.descriptions[0, 1 - named] = ANY
        world.is_strict[0] = self.is_strict


class PickupAbove(_Level):
    def build(self, world: World) -> None:
        world.instruct(0, LIFT, world.add_object(world.room(1, 0), ANY, ANY))
        world.add_door(world.room(1, 1), NORTH, ANY, CLOSED)
        world.enter(world.room(1, 1))
        world.connect_all(0)


class PutNextLocal(_Level):
    takes: ClassVar = {"objects": "num_objs"}

    def build(self, world: World) -> None:
        world.enter(ANY)
        world.add_distractors(ANY, self.objects, True)
        world.require_reachable()
        moved = world.draw(0, world.count)
        fixed = world.draw_another(world.count, moved)
        world.instruct_to_put(0, world.things[moved], world.things[fixed])


def _fill_both_halves(world: World, each: int) -> None:
    world.enter(0)
    world.add_distractors(0, each, True)
    world.add_distractors(1, each, True)
    world.remove_wall(0, EAST)


class PutNext(_Level):
    takes: ClassVar = {"each": "objs_per_room", "starts_carrying": "start_carrying"}

    def build(self, world: World) -> None:
        _fill_both_halves(world, self.each)
        west, east = world.things[world.draw(0, self.each)], _draw_thing(world, self.each)
        world.target, fixed = (west, east) if world.draw(0, 2) else (east, west)
        world.instruct_to_put(0, world.target, fixed)

    def finish(self, world: World) -> None:
        if self.starts_carrying:
            world.carried = world.cells[world.target] % (1 << ORIGIN_SHIFT) | HELD << ORIGIN_SHIFT
            world.carried_before[0] = world.carried
            world.cells[world.target], world.has_moved = EMPTY, True


class MoveTwoAcross(_Level):
    takes: ClassVar = {"each": "objs_per_room"}

    def build(self, world: World) -> None:
        each, things = self.each, world.things
        _fill_both_halves(world, each)
        west = world.draw(0, each)
        other_west, east = world.draw_another(each, west), world.draw(0, each)
        other_east = world.draw_another(each, east)
        world.instruct_to_put(0, things[west], things[each + east])
        world.instruct_to_put(2, things[each + other_east], things[other_west])


class UnlockLocal(_Level):
    takes: ClassVar = {"has_distractors": "distractors"}

    def build(self, world: World) -> None:
        middle = world.room(1, 1)
        door = world.add_door(middle, ANY, ANY, LOCKED)
        self.add_key(world, middle, world.cells[door] & COLOUR)
        world.enter(middle)
        world.instruct_by_kind(OPEN, door)

    def add_key(self, world: World, room: int, colour: int) -> None:
        world.add_object(room, KEY, colour)
        world.add_distractors(room, 3 if self.has_distractors else 0, True)


class KeyInBox(UnlockLocal):
    takes: ClassVar = {}

    def add_key(self, world: World, room: int, colour: int) -> None:
        world.add_object(room, BOX | holding_key(colour), ANY)


class UnlockPickup(_Level):
    takes: ClassVar = {"has_distractors": "distractors"}

    def build(self, world: World) -> None:
        world.instruct(0, LIFT, lock_in_box(world, False))
        world.add_distractors(ANY, 4 if self.has_distractors else 0, True)
        world.enter(0)


class BlockedUnlockPickup(_Level):
    def build(self, world: World) -> None:
        world.instruct_by_kind(LIFT, lock_in_box(world, True))
        world.enter(0)


class UnlockToUnlock(_Level):
    def build(self, world: World) -> None:
        first = world.draw_colour()
        second = world.draw_colour_but(world.bit(first))
        world.add_door(0, EAST, first, LOCKED)
        world.add_object(2, KEY, first)
        world.add_door(1, EAST, second, LOCKED)
        world.add_object(1, KEY, second)
        world.instruct_by_kind(LIFT, world.add_object(0, BALL, ANY))
        world.enter(1)


class LevelGen(_Level):
    """The levels whose instructions are drawn from the whole grammar."""

    takes: ClassVar = {
        **_DISTRACTORS,
        "has_sides": "locations",
        "may_block": "unblocking",
        "may_hide": "implicit_unlock",
    }

    def read(self, game: Any) -> None:
        verbs = dict(zip(("goto", "pickup", "open", "putnext"), VERBS, strict=True))
        self.verbs = np.array([verbs[name] for name in game.action_kinds])
        self.forms = np.array([("action", "and", "seq").index(name) for name in game.instr_kinds])
        self.locking_chance, self.locked = float(game.locked_room_prob), ANY

    def build(self, world: World) -> None:
        self.locked, key = ANY, EMPTY
        if world.draw_fraction() < self.locking_chance:
            while self.locked == ANY:
                room, side = world.draw_room(), world.draw(0, 4)
                self.locked = room if world.is_walled(room, side) else ANY
            door = world.add_door(room, side, ANY, LOCKED)
            _hide_key(world, room, door)
            key = KEY | world.cells[door] & COLOUR
        world.connect_all(0)
        world.add_distractors(ANY, self.distractors, False)
        _enter_another(world, self.locked)
        if not self.may_block:
            world.require_reachable()
        form = self.forms[world.draw(0, len(self.forms))]
        if form == _TWO_STEPS:
            self.draw_step(world, 0, world.draw(_ONE_CLAUSE, _TWO_STEPS))
            self.draw_step(world, 2, world.draw(_ONE_CLAUSE, _TWO_STEPS))
            world.first_step = world.draw(0, 2)
        else:
            self.draw_step(world, 0, form)
        for number in range(len(world.descriptions)):
            verb, description = world.verbs[number // 2], world.descriptions[number]
            is_used = verb == PUT or (verb != 0 and number % 2 == 0)
            if self.may_block and is_used and description[0] | description[1] == key:
                world.reject()

    def draw_step(self, world: World, first: int, form: int) -> None:
        for clause in range(first, first + 1 + (form == _TWO_CLAUSES)):
            verb = world.verbs[clause] = self.verbs[world.draw(0, len(self.verbs))]
            self.draw_description(
                world, 2 * clause, 3 * (verb == OPEN), 3 + (verb in (GO_TO, OPEN))
            )
            if verb == PUT:
                self.draw_description(world, 2 * clause + 1, 0, 4)

    def draw_description(self, world: World, number: int, first_kind: int, end: int) -> None:
        """The kinds count down from the box to the door."""
        for _ in range(_DESCRIBING_TRIES + 1):
            colour = world.draw(-1, len(ALPHABETICAL))
            kind, side = BOX - world.draw(first_kind, end), ANY
            if self.has_sides and world.draw(0, 2) == 0:
                side = world.draw(0, 4)
            world.describe(number, kind, ANY if colour < 0 else ALPHABETICAL[colour], side)
            for thing in range(world.count):
                at = world.things[thing]
                if world.means(number, at) and (
                    self.may_hide or self.locked == ANY or not world.is_within(self.locked, at)
                ):
                    return
        world.reject()
