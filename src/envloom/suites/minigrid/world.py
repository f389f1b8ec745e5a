"""The one set of dynamics that plays every task. Only the generator of levels differs."""

from typing import Any

import numpy as np

from envloom.core.simulator import Transition
from envloom.suites.minigrid.codes import (
    BOX,
    CLOSED,
    COLOUR,
    CONTENT,
    CONTENT_SHIFT,
    DODGE,
    DONE,
    DOOR,
    DROP,
    EMPTY,
    FETCH,
    FLOOR,
    FORWARD,
    GOAL,
    KEY,
    KIND,
    LAVA,
    LOCKED,
    LOOKS,
    MARK,
    NOWHERE,
    OBEY,
    OPEN_BOTH,
    ORIGIN_SHIFT,
    PICK_UP,
    PUT_NEAR,
    RECALL,
    RIGHT,
    STAND_BY,
    STATE,
    TAKE,
    TOGGLE,
    UNLOCK,
    UNPACKED,
)
from envloom.suites.minigrid.draws import STATE_BYTES
from envloom.suites.minigrid.generator import OBSTACLE_TRIES, Generator
from envloom.suites.minigrid.instructions import FAILED, SUCCEEDED, UNDER_WAY
from envloom.suites.minigrid.simulator import MiniGridSimulator
from envloom.suites.minigrid.views import Views


class World(Views):
    info_keys = reset_info_keys = outcome_keys = ("is_success",)
    links = ("generator",)
    """So a task compiles its own generator, and nothing else anew."""

    def __init__(self, plain: MiniGridSimulator, generator: type[Generator]) -> None:
        super().__init__(game := plain.game, plain.settings)
        self.observation_space, self.action_space = plain.observation_space, plain.action_space
        self.rule, self.steps, self.max_steps = generator.rule, 0, int(game.max_steps)
        self.target = self.other_target = NOWHERE
        self.wanted = 0
        """The looks of the object to take."""
        self.is_success = self.has_level = self.is_loaded = self.has_next_level = False
        self.level_start, self.next_level = np.zeros((2, STATE_BYTES), np.uint8)
        """The states of `rng` from which this level was drawn, and the next shall be."""
        self.generator: Any = generator(self, game)

    def reset(self) -> None:
        if self.has_next_level:
            self.move_generator(self.next_level)
        self.note_generator(self.level_start)
        self.is_success = self.is_loaded = self.has_next_level = False
        self.steps = self.carried = self.draws = self.placings = 0
        self.has_level = True
        self.generator.reset(None, None)

    def step(self, action: int) -> Transition:
        self.steps += 1
        self.draws = 0
        if self.rule == RECALL and action == PICK_UP:
            action = TOGGLE
        carried, ahead = self.carried, self.cells[self.front()] & KIND
        was_target_open = self.cells[self.target] & STATE == 0
        was_other_open = self.cells[self.other_target] & STATE == 0
        if self.rule == DODGE:
            self._move_obstacles()
        verdict = self._act(action)
        if self.rule == OBEY:
            own = self.verdict(action)
        elif self.rule == OPEN_BOTH:
            own = self._verdict_on_doors(was_target_open, was_other_open)
        else:
            own = self._verdict_on_task(action, carried)
        verdict = verdict if own == UNDER_WAY else own
        reward = 1 - 0.9 * (self.steps / self.max_steps) if verdict == SUCCEEDED else 0.0
        if self.rule == DODGE and action == FORWARD and ahead != EMPTY and ahead != GOAL:
            verdict, reward = FAILED, -1.0
        self.is_success = reward > 0
        return reward, verdict != UNDER_WAY, self.steps >= self.max_steps

    def _act(self, action: int) -> int:
        cells, front = self.cells, self.front()
        cell = cells[front]
        kind = cell & KIND
        if action <= RIGHT:
            self.direction = (self.direction + 2 * action - 1) & 3
        elif action == FORWARD:
            if kind in (EMPTY, FLOOR) or kind >= GOAL or cell & (KIND | STATE) == DOOR:
                self.agent = front
            if kind >= GOAL:
                return FAILED if kind == LAVA else SUCCEEDED
        elif action == PICK_UP and KEY <= kind <= BOX and not self.carried:
            self.carried, cells[front], self.has_moved = cell, EMPTY, True
        elif action == DROP and kind == EMPTY and self.carried:
            cells[front], self.carried, self.has_moved = self.carried, 0, True
        elif action == TOGGLE and kind == BOX:
            cells[front], self.has_moved = EMPTY, True
            if cell & CONTENT:
                colour = ((cell & CONTENT) >> CONTENT_SHIFT) - 1 << 8
                origin = cell >> ORIGIN_SHIFT | UNPACKED
                cells[front] = KEY | colour | origin << ORIGIN_SHIFT
        elif action == TOGGLE and kind == DOOR:
            if not cell & LOCKED:
                cells[front] = cell ^ CLOSED
            elif self.carried & LOOKS == KEY | cell & COLOUR:
                cells[front] = cell ^ LOCKED
        return UNDER_WAY

    def _move_obstacles(self) -> None:
        cells, things = self.cells, self.things
        for number in range(self.count):
            x, y = self.xy(things[number])
            at = self.find_space(x - 1, y - 1, 3, 3, OBSTACLE_TRIES, False)
            if at != NOWHERE:
                cells[at], cells[things[number]] = cells[things[number]], EMPTY
                things[number] = at

    def _verdict_on_task(self, action: int, carried_before: int) -> int:
        rule, carried = self.rule, self.carried
        is_over = is_won = False
        if rule == TAKE:
            is_won = action == PICK_UP and carried & MARK != 0
        elif rule == FETCH:
            is_over, is_won = carried != 0, carried & LOOKS == self.wanted
        elif rule == UNLOCK:
            is_won = action == TOGGLE and self.cells[self.target] & STATE == 0
        elif rule == STAND_BY:
            is_over = action >= TOGGLE
            is_won = action == DONE and self.touch(self.agent, self.target)
        elif rule == RECALL:
            is_over, is_won = self.agent == self.other_target, self.agent == self.target
        elif rule == PUT_NEAR and action == PICK_UP:
            is_over = carried != 0 and carried & LOOKS != self.wanted
        elif rule == PUT_NEAR and action == DROP and carried_before:
            is_over, is_won = True, carried == 0 and self.are_near(self.front(), self.target)
        return SUCCEEDED if is_won else FAILED if is_over else UNDER_WAY

    def _verdict_on_doors(self, was_first_open: bool, was_second_open: bool) -> int:
        if self.cells[self.other_target] & STATE == 0:
            return SUCCEEDED if was_first_open else FAILED
        return FAILED if was_second_open and self.cells[self.target] & STATE == 0 else UNDER_WAY
