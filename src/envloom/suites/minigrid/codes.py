"""A cell of the grid as one number, whose first three bytes are the package's code for it."""

KIND, COLOUR, STATE = 0xFF, 0xFF << 8, 0xFF << 16
LOOKS = KIND | COLOUR
MARKS_SHIFT, CONTENT_SHIFT, ORIGIN_SHIFT = 24, 32, 40
MARK = 1 << MARKS_SHIFT
"""The first of eight bits, each set in the objects that one description of the mission means."""
CONTENT = 0xFF << CONTENT_SHIFT
"""One more than the number of the colour of the key in a box."""
HELD, UNPACKED = 1, 1 << 21
"""An object's origin is where it began the level, or HELD. A key adds UNPACKED to its box's."""

KINDS = ("unseen", "empty", "wall", "floor", "door", "key", "ball", "box", "goal", "lava", "agent")
EMPTY, WALL, FLOOR, DOOR, KEY, BALL, BOX, GOAL, LAVA, AGENT = range(1, len(KINDS))
COLOURS = ("red", "green", "blue", "purple", "yellow", "grey")
RED, GREEN, BLUE, PURPLE, YELLOW, GREY = (number << 8 for number in range(len(COLOURS)))
ALPHABETICAL = (BLUE, GREEN, GREY, PURPLE, RED, YELLOW)
"""The order in which the package draws colours."""
CLOSED, LOCKED = 1 << 16, 2 << 16
STONE, GREEN_GOAL = WALL | GREY, GOAL | GREEN
ANY, NOWHERE = -1, 0

EAST, SOUTH, WEST, NORTH = range(4)
LEFT, RIGHT, FORWARD, PICK_UP, DROP, TOGGLE, DONE = range(7)

# What ends an episode, beside a goal and lava.
REACH, DODGE, TAKE, FETCH, UNLOCK, STAND_BY, RECALL, PUT_NEAR, OPEN_BOTH, OBEY = range(10)

PHRASES: list[str] = []


def _phrases(*texts: str) -> int:
    """The number of the first."""
    PHRASES.extend(texts)
    return len(PHRASES) - len(texts)


SAY_KIND, SAY_COLOUR = _phrases(*KINDS), _phrases(*COLOURS)
SAY_A, SAY_THE, SAY_OBJECT = _phrases("a"), _phrases("the"), _phrases("object")
SAY_FETCH = _phrases("get", "go get", "fetch", "go fetch", "you must fetch")
SAY_FROM, SAY_ROOM_UNLOCK = _phrases("from the"), _phrases("room, unlock the")
SAY_GO_TO_GOAL, SAY_NEAR = _phrases("and go to the goal"), _phrases("near")
SAY_NEXT_TO, SAY_AND = _phrases("next to"), _phrases("and")
SAY_ORDER = _phrases(", then", "after you")
SAY_SIDE = _phrases("on your left", "on your right", "in front of you", "behind you")
VERBS = GO_TO, LIFT, OPEN, PUT = tuple(map(_phrases, ("go to", "pick up", "open", "put")))
