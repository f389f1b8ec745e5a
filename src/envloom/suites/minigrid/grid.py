"""The cells, the agent and the mission, and the ways in which levels fill them."""

from typing import Any

import numpy as np

from envloom.compiled.twin import shared
from envloom.suites.minigrid import codes
from envloom.suites.minigrid.codes import (
    ALPHABETICAL,
    ANY,
    COLOUR,
    EMPTY,
    KEY,
    KIND,
    NOWHERE,
    ORIGIN_SHIFT,
    SAY_COLOUR,
    SAY_KIND,
    STONE,
)
from envloom.suites.minigrid.draws import Draws
from envloom.suites.minigrid.simulator import LONGEST_MISSION, MOST_PLACINGS

_SPACE, _COMMA = b" ,"


class Grid(Draws):
    """A place is an index of `cells`, which has a margin of walls as wide as the agent sees."""

    def __init__(self, game: Any) -> None:
        self.width, self.height = int(game.width), int(game.height)
        self.margin = int(game.agent_view_size) - 1
        self.stride = stride = self.width + 2 * self.margin
        self.cells = np.full(stride * (self.height + 2 * self.margin), STONE, np.int64)
        self.ahead = shared([1, stride, -1, -stride], np.int64)
        """The step in each direction."""
        self.agent, self.direction, self.carried = NOWHERE, 0, 0
        self.things, self.count = np.zeros(self.width * self.height, np.int64), 0
        """The places of the objects that were placed, and of rooms' doors."""
        self.draws = self.placings = 0
        self.is_rejected = False
        self.mission, self.said = np.zeros(LONGEST_MISSION, np.uint8), 0
        texts = np.array([text + "\0" for text in codes.PHRASES], "S32")
        self.phrases = shared(texts.view(np.uint8).reshape(len(texts), -1))

    def at(self, x: int, y: int) -> int:
        return (y + self.margin) * self.stride + x + self.margin

    def xy(self, at: int) -> tuple[int, int]:
        return at % self.stride - self.margin, at // self.stride - self.margin

    def touch(self, at: int, other: int) -> bool:
        return abs(at - other) == 1 or abs(at - other) == self.stride

    def are_near(self, at: int, other: int) -> bool:
        return abs(at - other) <= 1 or abs(abs(at - other) - self.stride) <= 1

    def fill(self, left: int, top: int, width: int, height: int, cell: int) -> None:
        """With what never moves."""
        if width > 0 and height > 0:
            if left < 0 or top < 0 or left + width > self.width or top + height > self.height:
                raise ValueError("With these keywords, a level does not fit into its grid.")
            cells, first = self.cells, self.at(left, top)
            for y in range(height):
                for x in range(width):
                    cells[np.uint64(first + y * self.stride + x)] = cell

    def enclose(self, left: int, top: int, width: int, height: int) -> None:
        self.fill(left, top, width, 1, STONE)
        self.fill(left, top + height - 1, width, 1, STONE)
        self.fill(left, top, 1, height, STONE)
        self.fill(left + width - 1, top, 1, height, STONE)

    def clear(self) -> None:
        self.fill(0, 0, self.width, self.height, EMPTY)
        self.agent, self.count = NOWHERE, 0

    def begin_room(self) -> None:
        self.clear()
        self.enclose(0, 0, self.width, self.height)

    def put(self, x: int, y: int, cell: int) -> int:
        at = self.at(x, y)
        self.fill(x, y, 1, 1, cell | at << ORIGIN_SHIFT)
        return at

    def add(self, at: int, cell: int) -> int:
        self.cells[at] = cell | at << ORIGIN_SHIFT
        self.things[self.count] = at
        self.count += 1
        return at

    def thing(self, number: int) -> int:
        return self.cells[self.things[number]]  # type: ignore[no-any-return]

    def reject(self) -> None:
        self.is_rejected = True
        raise RecursionError("The level has no room for all of its objects.")

    def find_space(
        self, left: int, top: int, width: int, height: int, tries: int, shuns_agent: bool
    ) -> int:
        """A free place, or NOWHERE after that many further tries, unless they are ANY."""
        left, top, failures = max(left, 0), max(top, 0), 0
        right, bottom = min(left + width, self.width), min(top + height, self.height)
        while tries == ANY or failures <= tries:
            x = self.draw(left, right)
            at = self.at(x, self.draw(top, bottom))
            is_free = self.cells[at] == EMPTY and at != self.agent
            if is_free and not (shuns_agent and self.touch(at, self.agent)):
                return at
            failures += 1
        return NOWHERE

    def place(self, cell: int, left: int, top: int, width: int, height: int) -> int:
        return self.add(self.find_space(left, top, width, height, ANY, False), cell)

    def place_agent(self, left: int, top: int, width: int, height: int, tries: int) -> None:
        self.agent = NOWHERE
        self.placings += 1
        if self.placings % MOST_PLACINGS:
            self.agent = self.find_space(left, top, width, height, tries, False)
        if self.agent == NOWHERE:
            self.reject()
        self.direction = self.draw(0, 4)

    def place_agent_anywhere(self) -> None:
        self.place_agent(0, 0, self.width, self.height, ANY)

    def draw_colour(self) -> int:
        return ALPHABETICAL[self.draw(0, len(ALPHABETICAL))]

    def draw_colour_but(self, taken: int) -> int:
        """`taken` has the `bit` of each colour that is ruled out."""
        free = 0
        for colour in ALPHABETICAL:
            free += not taken & self.bit(colour)
        passed = self.draw(0, free)
        for colour in ALPHABETICAL:
            passed -= not taken & self.bit(colour)
            if passed < 0:
                break
        return colour

    def draw_colours(self, colours: np.ndarray) -> None:
        taken = 0
        for number in range(len(colours)):
            colours[number] = self.draw_colour_but(taken)
            taken |= self.bit(colours[number])

    def draw_object(self, kinds: int) -> int:
        """Of the first `kinds` among key, ball and box."""
        kind = KEY + self.draw(0, kinds)
        return kind | self.draw_colour()

    def bit(self, cell: int) -> int:
        """One for each colour, and for each object of each colour."""
        return 1 << (6 * (cell & KIND) + ((cell & COLOUR) >> 8))

    def say(self, phrase: int) -> None:
        mission, text = self.mission, self.phrases[phrase]
        if self.said and text[0] != _COMMA:
            mission[self.said] = _SPACE
            self.said += 1
        for letter in text:
            if not letter:
                break
            mission[self.said] = letter
            self.said += 1

    def say_colour(self, cell: int) -> None:
        self.say(SAY_COLOUR + ((cell & COLOUR) >> 8))

    def say_object(self, verb: int, article: int, cell: int) -> None:
        self.say(verb)
        self.say(article)
        self.say_colour(cell)
        self.say(SAY_KIND + (cell & KIND))

    def unsay(self) -> None:
        mission = self.mission
        for at in range(len(mission)):
            mission[at] = 0
        self.said = 0
