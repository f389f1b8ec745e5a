"""What the agent sees, as codes or as the package's tiles."""

from typing import Any

import numpy as np
from minigrid.core.grid import Grid as PackageGrid
from minigrid.core.world_object import WorldObj

from envloom.core.dynamics import in_python
from envloom.kernels.machine import copy_bytes
from envloom.suites.minigrid.codes import AGENT, COLOURS, EMPTY, KIND, KINDS, NORTH, STATE, WALL
from envloom.suites.minigrid.instructions import Instructions
from envloom.suites.minigrid.simulator import MiniGridSettings

_NO_AGENT = 4
_TILES = (len(KINDS), len(COLOURS), 3, _NO_AGENT + 1, 2)
"""By kind, colour, state, the direction of an agent on it, and whether it is lit."""
_USUAL_LINE = 8 * 3


class Views(Instructions):
    def __init__(self, game: Any, settings: MiniGridSettings) -> None:
        super().__init__(game)
        self.view_size = int(game.agent_view_size)
        self.sees_through_walls = bool(game.see_through_walls)
        self.is_full, self.highlights = settings.view == "full", bool(game.highlight)
        self.tile_size = size = settings.tile_size if settings.pixels else 0
        self.sight = np.zeros(self.view_size, np.int64)
        """For each distance, a bit for each cell that is seen, from the left."""
        self.block, self.image = np.zeros(0, np.uint8), np.zeros(0, np.uint8)
        self.shown_direction = np.zeros(1, np.int64)
        # The package takes milliseconds for a tile, so each is drawn when some row first shows it.
        count = int(np.prod(_TILES))
        self._atlas = [np.zeros((count, size, 3 * size), np.uint8), np.zeros(count, bool)]
        self.tiles, self.has_tile = (array.view() for array in self._atlas)
        self.tiles.flags.writeable = self.has_tile.flags.writeable = False
        self.missing_tile = 0

    def observe(self, out: Any) -> None:
        self.shown_direction[0] = self.direction
        if self.is_full and not self.tile_size:
            self._encode_grid(out)
            return
        self._look()
        if self.is_full:
            self._paint_grid()
        elif self.tile_size:
            self._paint_view()
        else:
            self._encode_view(out)

    def show(self) -> None:
        self.observe(self.image)

    def _look(self) -> None:
        """Sight spreads sideways through open cells, and from those to the three cells ahead."""
        size, cells = self.view_size, self.cells
        forward, right, first = self._axes()
        whole = (1 << size) - 1
        lit = whole if self.sees_through_walls else 1 << size // 2
        for distance in range(size):
            if lit == 0 or self.sees_through_walls:
                self.sight[distance] = lit
                continue
            clear = 0
            for column in range(size):
                cell = cells[np.uint64(first + distance * forward + column * right)]
                clear |= ((cell & KIND != WALL) & (cell & STATE == 0)) << column
            while True:
                passing = lit & clear
                spread = (passing | passing << 1 | passing >> 1) & whole
                if not spread & ~lit:
                    break
                lit |= spread
            self.sight[distance], lit = lit, spread

    def _axes(self) -> tuple[int, int, int]:
        """The steps forward and to the right, and the view's nearest place on the left."""
        right = self.ahead[(self.direction + 1) & 3]
        return self.ahead[self.direction], right, self.agent - right * (self.view_size // 2)

    def _encode_view(self, out: np.ndarray) -> None:
        size, cells = self.view_size, self.cells
        forward, right, first = self._axes()
        for distance in range(size):
            lit = self.sight[distance]
            for column in range(size):
                cell = cells[np.uint64(first + distance * forward + column * right)]
                _encode(out, (column + 1) * size - 1 - distance, cell & -(lit >> column & 1))
        _encode(out, (size // 2 + 1) * size - 1, self.carried or EMPTY)

    def _encode_grid(self, out: np.ndarray) -> None:
        for x in range(self.width):
            for y in range(self.height):
                at = self.at(x, y)
                cell = AGENT | self.direction << 16 if at == self.agent else self.cells[at]
                _encode(out, x * self.height + y, cell)

    def _paint_view(self) -> None:
        size = self.view_size
        forward, right, first = self._axes()
        for distance in range(size):
            for column in range(size):
                at, lit = first + distance * forward + column * right, self.sight[distance]
                is_lit, agent = lit >> column & 1, _NO_AGENT
                cell = self.cells[at] if is_lit else EMPTY
                if at == self.agent:
                    cell, agent = self.carried or EMPTY, NORTH
                self._paint(column, size - 1 - distance, size, cell, agent, is_lit)

    def _paint_grid(self) -> None:
        size, (agent_x, agent_y) = self.view_size, self.xy(self.agent)
        for y in range(self.height):
            for x in range(self.width):
                offsets = x - agent_x, y - agent_y, agent_x - x, agent_y - y
                distance = offsets[self.direction]
                column, is_lit = offsets[(self.direction + 1) & 3] + size // 2, 0
                if self.highlights and 0 <= distance < size and 0 <= column < size:
                    is_lit = self.sight[distance] >> column & 1
                at = self.at(x, y)
                agent = self.direction if at == self.agent else _NO_AGENT
                self._paint(x, y, self.width, self.cells[at], agent, is_lit)

    def _paint(self, x: int, y: int, width: int, cell: int, agent: int, is_lit: int) -> None:
        looks = ((cell & 255) * _TILES[1] + (cell >> 8 & 255)) * _TILES[2] + (cell >> 16 & 255)
        tile, size = (looks * _TILES[3] + agent) * 2 + is_lit, self.tile_size
        if not self.has_tile[tile]:
            self.missing_tile = tile
            self.draw_tile()
        line = 3 * size
        source = np.int64(self.tiles.ctypes.data) + tile * size * line
        target = np.int64(self.image.ctypes.data) + (y * size * width + x) * line
        for at in range(size):
            if line == _USUAL_LINE:  # a constant length needs no call
                copy_bytes(target + at * width * line, source + at * line, _USUAL_LINE)
            else:
                copy_bytes(target + at * width * line, source + at * line, line)

    @in_python
    def draw_tile(self) -> None:
        (tiles, has_tile), tile = self._atlas, self.missing_tile
        *code, agent, is_lit = map(int, np.unravel_index(tile, _TILES))
        image = PackageGrid.render_tile(
            WorldObj.decode(*code),
            None if agent == _NO_AGENT else agent,
            bool(is_lit),
            self.tile_size,
        )
        tiles[tile] = image.reshape(self.tile_size, -1)
        has_tile[tile] = True


def _encode(out: np.ndarray, at: int, cell: int) -> None:
    out[np.uint64(3 * at)] = cell
    out[np.uint64(3 * at + 1)] = cell >> 8
    out[np.uint64(3 * at + 2)] = cell >> 16
