"""ale-py's continuous actions: a radius, an angle and the fire button."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from envloom.kernels.atari.rules import ACTIONS

POLAR_NOOP, POLAR_FIRE, POLAR_UP = np.array([[0, 0, 0], [0, 0, 1], [1, np.pi / 2, 0]], np.float32)
POSITIONS = [
    ACTIONS.index(vertical + horizontal + button or "NOOP")
    for button in ("", "FIRE")
    for vertical in ("DOWN", "", "UP")
    for horizontal in ("LEFT", "", "RIGHT")
]
"""ALE's number for each result of `position_of`."""


def polar_space() -> spaces.Box:
    return spaces.Box(np.array([0, -np.pi, 0], np.float32), np.array([1, np.pi, 1], np.float32))


def position_of(action: Any, threshold: float) -> int:
    """In float32, as ale-py has it. NumPy's own float32 sine would depend on the CPU."""
    radius, angle, least = np.float32(action[0]), np.float32(action[1]), np.float32(threshold)
    x = radius * np.float32(math.cos(np.float64(angle)))
    y = radius * np.float32(math.sin(np.float64(angle)))
    column, row = 1 + int(x > least) - int(x < -least), 1 + int(y > least) - int(y < -least)
    return 9 * int(np.float32(action[2]) > least) + 3 * row + column
