"""BabyAI's instructions: what they mean, how they read, and whether they have been carried out.

An instruction is one or two steps in an order, and a step one or two clauses in any. So clauses
0 and 1 are the step that is named first. Clause c has the descriptions 2c and, for PUT, 2c + 1.
"""

from typing import Any

import numpy as np

from envloom.suites.minigrid.codes import (
    ANY,
    COLOUR,
    DOOR,
    DROP,
    GO_TO,
    GREY,
    KIND,
    LIFT,
    MARK,
    MARKS_SHIFT,
    OPEN,
    PICK_UP,
    PUT,
    SAY_A,
    SAY_AND,
    SAY_KIND,
    SAY_NEXT_TO,
    SAY_OBJECT,
    SAY_ORDER,
    SAY_SIDE,
    SAY_THE,
    STATE,
    TOGGLE,
)
from envloom.suites.minigrid.rooms import Rooms

CLAUSES = 4
FAILED, UNDER_WAY, SUCCEEDED = range(3)


class Instructions(Rooms):
    def __init__(self, game: Any) -> None:
        super().__init__(game)
        self.verbs = np.zeros(CLAUSES, np.int64)
        """0 where there is no such clause."""
        self.is_strict, self.is_done = np.zeros(CLAUSES, bool), np.zeros(CLAUSES, bool)
        self.carried_before = np.zeros(CLAUSES, np.int64)
        """When the clause was last checked."""
        self.first_step = 0
        self.descriptions = np.zeros((2 * CLAUSES, 3), np.int64)
        """The kind, colour and side of each, or ANY."""
        self.spots = np.zeros(len(self.cells), np.uint8)
        """The marks of each place as of the last DROP, by which the package judges."""
        self.has_moved = False

    def begin_instruction(self) -> None:
        self.first_step = 0
        for clause in range(CLAUSES):
            self.verbs[clause] = self.carried_before[clause] = 0
            self.is_strict[clause] = self.is_done[clause] = False

    def describe(self, number: int, kind: int, colour: int, side: int) -> None:
        description = self.descriptions[number]
        description[0], description[1], description[2] = kind, colour, side

    def instruct(self, clause: int, verb: int, at: int) -> None:
        """About whatever looks like the object there."""
        self.verbs[clause] = verb
        self.describe(2 * clause, self.cells[at] & KIND, self.cells[at] & COLOUR, ANY)

    def instruct_by_kind(self, verb: int, at: int) -> None:
        self.verbs[0] = verb
        self.describe(0, self.cells[at] & KIND, ANY, ANY)

    def instruct_to_put(self, clause: int, moved: int, fixed: int) -> None:
        self.instruct(clause, PUT, moved)
        self.describe(2 * clause + 1, self.cells[fixed] & KIND, self.cells[fixed] & COLOUR, ANY)

    def means(self, number: int, at: int) -> bool:
        description, cell = self.descriptions[number], self.cells[at]
        kind, colour, side = description[0], description[1], description[2]
        if (kind != ANY and kind != cell & KIND) or (colour != ANY and colour != cell & COLOUR):
            return False
        if side == ANY:
            return True
        (x, y), (agent_x, agent_y) = self.xy(at), self.xy(self.agent)
        towards = (self.direction + (3, 1, 0, 2)[side]) % 4
        distance = (x - agent_x, y - agent_y, agent_x - x, agent_y - y)[towards]
        return distance > 0 and self.is_within(self.agents_room(), at)

    def announce(self) -> int:
        """Mark and say what is meant, or reject it. Gives the number of walks that it takes."""
        self.unsay()
        walks = 0
        for clause in range(CLAUSES):
            verb = self.verbs[clause]
            if verb:
                if clause:
                    self.say(SAY_AND if clause % 2 else SAY_ORDER + self.first_step)
                self.say(verb)
                self._point_out(2 * clause)
                if verb == PUT:
                    self.say(SAY_NEXT_TO)
                    self._point_out(2 * clause + 1)
                    self._require_apart(clause)
                walks += 1 + (verb == PUT)
        self.note_spots()
        return walks

    def _point_out(self, number: int) -> None:
        description = self.descriptions[number]
        kind, colour, side = description[0], description[1], description[2]
        meant = 2 * (kind == ANY and colour == GREY)  # walls are grey objects
        for thing in range(self.count):
            if self.means(number, self.things[thing]):
                self.cells[self.things[thing]] |= MARK << number
                meant += 1
        self.say(SAY_A if meant > 1 else SAY_THE)
        if colour != ANY:
            self.say_colour(colour)
        self.say(SAY_OBJECT if kind == ANY else SAY_KIND + kind)
        if side != ANY:
            self.say(SAY_SIDE + side)

    def _require_apart(self, clause: int) -> None:
        cells, moved = self.cells, MARK << 2 * clause
        for thing in range(self.count):
            at = self.things[thing]
            around = cells[at]
            for side in range(4):
                around |= cells[at + self.ahead[side]]
            if cells[at] & moved and around & moved << 1:
                self.reject()

    def note_spots(self) -> None:
        cells, spots = self.cells, self.spots
        for at in range(len(spots)):
            spots[at] = cells[at] >> MARKS_SHIFT
        self.has_moved = False

    def verdict(self, action: int) -> int:
        if action == DROP and self.has_moved:
            self.note_spots()
        first, second = 2 * self.first_step, 2 - 2 * self.first_step
        if self.is_done[first] and (self.is_done[first + 1] or not self.verbs[first + 1]):
            return self._verdict_on_step(second, action)
        verdict = self._verdict_on_step(first, action)
        if verdict != SUCCEEDED:
            return verdict
        # The action that ends one step may end the next too, but cannot fail it.
        return max(self._verdict_on_step(second, action), UNDER_WAY)

    def _verdict_on_step(self, first: int, action: int) -> int:
        verdict = SUCCEEDED
        for clause in range(first, first + 2):
            if self.verbs[clause] and not self.is_done[clause]:
                own = self._verdict_on_clause(clause, action)
                self.is_done[clause], verdict = own == SUCCEEDED, min(verdict, own)
        return verdict

    def _verdict_on_clause(self, clause: int, action: int) -> int:
        verb, mark, front = self.verbs[clause], MARK << 2 * clause, self.front()
        before, self.carried_before[clause] = self.carried_before[clause], self.carried
        has_succeeded = is_attempt = False
        if verb == GO_TO:
            has_succeeded = self.spots[front] << MARKS_SHIFT & mark != 0
        elif verb == OPEN and action == TOGGLE:
            is_attempt = self.cells[front] & KIND == DOOR
            has_succeeded = self.cells[front] & (mark | STATE) == mark
        elif verb == LIFT and action == PICK_UP:
            is_attempt = self.carried != 0
            has_succeeded = before == 0 and self.carried & mark != 0
        elif verb == PUT and action == DROP and before & mark and not self.carried:
            for side in range(4):
                if self.spots[front + self.ahead[side]] << MARKS_SHIFT & mark << 1:
                    has_succeeded = True
        if has_succeeded:
            return SUCCEEDED
        return FAILED if is_attempt and self.is_strict[clause] else UNDER_WAY

    def front(self) -> int:
        return self.agent + self.ahead[self.direction]  # type: ignore[no-any-return]
