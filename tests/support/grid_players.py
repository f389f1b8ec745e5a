"""Policies that read the MiniGrid package's environment, and reach what random play does not."""

import collections
import contextlib

from minigrid.utils.baby_ai_bot import BabyAIBot

LEFT, RIGHT, FORWARD, PICK_UP, DROP, TOGGLE, DONE = range(7)
STEPS = ((1, 0), (0, 1), (-1, 0), (0, -1))


def solver(game, rng):
    """Yields the actions of one episode. The package's bot gives up on a few levels."""
    if hasattr(game, "instrs"):
        with contextlib.suppress(Exception):
            bot = BabyAIBot(game)
            while True:
                yield int(bot.replan())
    yield from errands(game, rng, aimless=0.0)


def meddler(game, rng):
    """Moves and opens things that it should leave alone, which is how tasks are failed."""
    for action in errands(game, rng, aimless=0.8):
        yield action
        if rng.random() < 0.05:
            yield int(rng.integers(game.action_space.n))


def errands(game, rng, aimless):
    while True:
        routes = _routes(game)
        useful = [] if rng.random() < aimless else _useful(game, routes)
        choices = useful or _any(game, routes)
        place, action = choices[rng.integers(len(choices))]
        route = routes[place]
        if game.action_space.n == 3:  # obstacles move, so it plans anew for each step
            yield (*route, FORWARD)[0]
        else:
            yield from (*route, action)


def _around(place):
    return [(place[0] + x, place[1] + y) for x, y in STEPS]


def _routes(game):
    """For each place that the agent can come to face, the actions that take it there."""
    start = tuple(map(int, game.agent_pos)), int(game.agent_dir)
    seen, waiting, routes = {start: ()}, collections.deque([start]), {}
    while waiting:
        place, direction = pose = waiting.popleft()
        front = _around(place)[direction]
        routes.setdefault(front, seen[pose])
        moves = {LEFT: (place, (direction - 1) % 4), RIGHT: (place, (direction + 1) % 4)}
        cell = game.grid.get(*front)
        if cell is None or getattr(cell, "is_open", False):
            moves[FORWARD] = front, direction
        for action, after in moves.items():
            if after not in seen:
                seen[after] = (*seen[pose], action)
                waiting.append(after)
    return routes


def _useful(game, routes):
    cells = {place: game.grid.get(*place) for place in routes}
    found = {place: cell for place, cell in cells.items() if cell and cell.type != "wall"}
    locked = {cell.color for cell in game.grid.grid if getattr(cell, "is_locked", False)}
    held = game.carrying

    def is_beside(place, test):
        return any(test(game.grid.get(*other)) for other in _around(place))

    def opens(door):
        return not door.is_locked or (held and (held.type, held.color) == ("key", door.color))

    if goals := [(place, FORWARD) for place, cell in found.items() if cell.type == "goal"]:
        return goals
    if hasattr(game, "success_pos"):
        return [(tuple(map(int, game.success_pos)), FORWARD)]
    shut = [p for p, cell in found.items() if cell.type == "door" and not cell.is_open]
    boxes = [place for place, cell in found.items() if cell.contains]
    wanted = [place for place, cell in found.items() if cell is getattr(game, "obj", None)]
    toggled = [place for place in shut if opens(found[place])] + boxes
    if toggled and not wanted and not hasattr(game, "target_pos"):
        return [(min(toggled, key=lambda place: len(routes[place])), TOGGLE)]
    in_reach = {found[place].color for place in shut}
    wanted = wanted or [
        place
        for place, cell in found.items()
        if cell.type == "ball" and is_beside(place, lambda c: getattr(c, "is_locked", False))
    ]
    wanted = wanted or [
        p for p, c in found.items() if c.type == "key" and c.color in locked & in_reach
    ]
    if wanted and held:
        free = [p for p, cell in cells.items() if cell is None and len(routes[p]) < 5]
        aside = [p for p in free if not is_beside(p, lambda c: c and c.type == "door")]
        return [(place, DROP) for place in aside or free]
    return [(place, PICK_UP) for place in wanted]


def _any(game, routes):
    choices = [(next(iter(routes)), LEFT)]
    for place in routes:
        cell = game.grid.get(*place)
        if cell is None or cell.type == "wall":
            continue
        if game.carrying and cell.can_pickup():
            choices += [(p, DROP) for p in _around(place) if p in routes and not game.grid.get(*p)]
        choices += [(place, action) for action in (FORWARD, PICK_UP, TOGGLE, DONE)]
    return choices
