"""Carries a level between a row and the package's objects.

The package draws the row's level again from the same random numbers, so that every attribute is
its own. The objects are then moved to where the row has them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from minigrid.core import world_object
from minigrid.envs.babyai.core import verifier

from envloom.core.batched_path import NeedsPlainPathError
from envloom.suites.minigrid import codes
from envloom.suites.minigrid.codes import HELD, MARK, MARKS_SHIFT, ORIGIN_SHIFT, UNPACKED
from envloom.suites.minigrid.room_levels import holding_key
from envloom.suites.minigrid.world import World

Objects = dict[int, Any]
"""The package's objects by their origins."""
_CLASSES = {getattr(world_object, kind.title()) for kind in codes.KINDS[codes.WALL : codes.AGENT]}
_VERBS = {
    verifier.GoToInstr: codes.GO_TO,
    verifier.PickupInstr: codes.LIFT,
    verifier.OpenInstr: codes.OPEN,
    verifier.PutNextInstr: codes.PUT,
}
_SUCCESS = "success"
_EDITED = "the edited level that a snapshot holds"


def objects_of(game: Any, world: World) -> Objects:
    """Counted from where they are now."""
    placed = zip(_places(world).tolist(), game.grid.grid, strict=True)
    objects = {at: one for at, one in (*placed, (HELD, game.carrying)) if one is not None}
    return objects | {at | UNPACKED: one.contains for at, one in objects.items() if one.contains}


def show(world: World, game: Any, objects: Objects) -> None:
    places = _places(world)
    for index, (at, cell) in enumerate(
        zip(places.tolist(), world.cells[places].tolist(), strict=True)
    ):
        one = None if cell == codes.EMPTY else objects[cell >> ORIGIN_SHIFT or at]
        game.grid.grid[index] = one
        if cell & codes.KIND == codes.DOOR:
            vars(one).update(is_open=not cell & codes.STATE, is_locked=bool(cell & codes.LOCKED))
        elif codes.KEY <= cell & codes.KIND <= codes.BOX:
            vars(one).update(cur_pos=world.xy(at))
    game.carrying = objects.get(world.carried >> ORIGIN_SHIFT)
    if game.carrying is not None:
        game.carrying.cur_pos = np.array([-1, -1])
    game.agent_pos, game.agent_dir = world.xy(world.agent), world.direction
    game.step_count = world.steps
    if world.rule == codes.OBEY:
        _show_progress(world, game.instrs, objects)


def _show_progress(world: World, instruction: Any, objects: Objects) -> None:
    for clause, own, holder, flag in _clauses(instruction):
        if holder is not None:
            setattr(holder, flag, _SUCCESS if world.is_done[clause] else False)
        if hasattr(own, "preCarrying"):
            own.preCarrying = objects.get(int(world.carried_before[clause]) >> ORIGIN_SHIFT)
        for number, description in enumerate(_descriptions(own), 2 * clause):
            spots = np.flatnonzero(world.spots >> number & 1).tolist()
            description.obj_poss = sorted(map(world.xy, spots))
    for name in "ab" if _has_two_steps(instruction) else "":
        if isinstance(step := getattr(instruction, f"instr_{name}"), verifier.AndInstr):
            is_done = step.a_done == step.b_done == _SUCCESS
            setattr(instruction, f"{name}_done", _SUCCESS if is_done else False)


def take(world: World, game: Any, objects: Objects) -> None:
    """Put the row where the game is. What the row cannot hold is refused before it changes."""
    mission = game.mission.encode()
    is_inside = all(
        0 < at < end - 1 for at, end in zip(game.agent_pos, (game.width, game.height), strict=True)
    )
    if not is_inside or len(mission) > len(world.mission) or game.agent_dir not in range(4):
        raise NeedsPlainPathError(_EDITED)
    cells = {id(one): _cell(one) | origin << ORIGIN_SHIFT for origin, one in objects.items()}
    origins = {id(one): origin for origin, one in objects.items()}
    targets = _targets(world, game, origins)
    if world.rule == codes.TAKE and id(game.obj) in cells:
        cells[id(game.obj)] |= MARK
    elif world.rule == codes.OBEY:
        _take_instruction(world, game.instrs, cells)
    elif world.rule == codes.DODGE:
        world.count = len(game.obstacles)
        world.things[: world.count] = [origins[id(one)] for one in game.obstacles]
    world.target, world.other_target, world.wanted = targets
    world.cells[_places(world)] = [cells.get(id(one), codes.EMPTY) for one in game.grid.grid]
    world.carried = cells.get(id(game.carrying), 0)
    world.agent, world.direction = world.at(*map(int, game.agent_pos)), int(game.agent_dir)
    world.steps, world.max_steps = int(game.step_count), int(game.max_steps)
    set_mission(world, game.mission)


def set_mission(world: World, mission: str) -> None:
    world.mission[:] = np.frombuffer(mission.encode().ljust(len(world.mission), b"\0"), np.uint8)


def _cell(one: Any) -> int:
    is_odd_door = getattr(one, "is_open", False) and one.is_locked
    is_odd_box = one.contains is not None and type(one.contains) is not world_object.Key
    if type(one) not in _CLASSES or is_odd_door or is_odd_box:
        raise NeedsPlainPathError(_EDITED)
    content = 0 if one.contains is None else holding_key(one.contains.encode()[1] << 8)
    return int.from_bytes(bytes(one.encode()), "little") | content


def _targets(world: World, game: Any, origins: dict[int, int]) -> tuple[int, int, int]:
    def at(place: Any) -> int:
        return world.at(*map(int, place))

    def looks(kind: str, colour: str) -> int:
        return codes.KINDS.index(kind) | codes.COLOURS.index(colour) << 8

    match world.rule:
        case codes.FETCH:
            return 0, 0, looks(game.targetType, game.targetColor)
        case codes.UNLOCK:
            return origins[id(game.door)], 0, 0
        case codes.STAND_BY:
            return at(game.target_pos), 0, 0
        case codes.RECALL:
            return at(game.success_pos), at(game.failure_pos), 0
        case codes.PUT_NEAR:
            return at(game.target_pos), 0, looks(game.move_type, game.moveColor)
        case codes.OPEN_BOTH:
            return origins[id(game.red_door)], origins[id(game.blue_door)], 0
    return 0, 0, 0


def _take_instruction(world: World, instruction: Any, cells: dict[int, int]) -> None:
    clauses = list(_clauses(instruction))
    for _, own, holder, _ in clauses:
        may_be_strict = type(own) is not verifier.PutNextInstr and not isinstance(
            holder, verifier.AndInstr
        )
        is_strict = getattr(own, "strict", False) and not may_be_strict
        if type(own) not in _VERBS or is_strict or getattr(holder, "strict", False):
            raise NeedsPlainPathError(_EDITED)
    world.begin_instruction()
    world.first_step = int(isinstance(instruction, verifier.AfterInstr))
    world.spots[:], world.has_moved = 0, True
    for clause, own, _, _ in clauses:
        for number, description in enumerate(_descriptions(own), 2 * clause):
            for key in cells.keys() & map(id, description.obj_set):
                cells[key] |= 1 << MARKS_SHIFT + number
            for x, y in description.obj_poss:
                world.spots[world.at(x, y)] |= 1 << number
    for clause, own, holder, flag in clauses:
        world.verbs[clause] = _VERBS[type(own)]
        world.is_strict[clause] = getattr(own, "strict", False)
        world.is_done[clause] = getattr(holder, flag, None) == _SUCCESS
        world.carried_before[clause] = cells.get(id(getattr(own, "preCarrying", None)), 0)


def _clauses(instruction: Any) -> Iterator[tuple[int, Any, Any, str]]:
    """Each with its number, and the object and attribute that say whether it is done."""
    steps = [(0, instruction, None, "")]
    if _has_two_steps(instruction):
        steps = list(_halves(instruction, 0, 2))
    for step in steps:
        yield from _halves(step[1], step[0], 1) if type(step[1]) is verifier.AndInstr else [step]


def _halves(pair: Any, first: int, stride: int) -> Iterator[tuple[int, Any, Any, str]]:
    yield first, pair.instr_a, pair, "a_done"
    yield first + stride, pair.instr_b, pair, "b_done"


def _has_two_steps(instruction: Any) -> bool:
    return type(instruction) in (verifier.BeforeInstr, verifier.AfterInstr)


def _descriptions(clause: Any) -> list[Any]:
    return [clause.desc] if hasattr(clause, "desc") else [clause.desc_move, clause.desc_fixed]


def _places(world: World) -> np.ndarray:
    """In the order of the package's list of cells."""
    lines = world.at(0, 0) + world.stride * np.arange(world.height)
    return np.add.outer(lines, np.arange(world.width)).ravel()
