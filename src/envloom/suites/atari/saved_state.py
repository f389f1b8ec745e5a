"""Restores ALE, with what its saved state leaves out.

It omits the masks of the ball and missiles, which the video chip derives from their positions only
when the game moves them. After a plain restore they are those of whatever ran before, and the next
frame can draw and collide wrongly; Yars' Revenge does on every other frame. It also omits whether
the chip is halfway through a frame, and the action that stickiness would repeat. So the state is
first restored with the CPU pointed at a short program, one frame of which sets all three right, and
then restored as it was saved.
"""

import dataclasses
from typing import Any

import numpy as np
from ale_py import ALEState

from envloom.errors import SnapshotError
from envloom.kernels.atari.catalogue import GameSpec
from envloom.suites.atari.ale_state import AleState
from envloom.suites.atari.mersenne import GENERATOR_WORDS, Generator

_RAM_START = 0x80
_CPU_NAME = b"M6502Low"
_PROGRAM_COUNTER = 5 * 4  # bytes after the name: A, X, Y, SP and IR come first
_STATUS = _PROGRAM_COUNTER + 8 * 4  # then seven flags
_STOPPED_BY_VSYNC = 1

_MOVE_BY_ZERO = bytes.fromhex("85 2b  85 02  85 2a")  # STA HMCLR, STA WSYNC, STA HMOVE
_END_FRAME = bytes.fromhex("a9 02 85 00  85 02 85 02 85 02  a9 00 85 00")  # three lines of VSYNC
_NEVER_END_FRAME = bytes.fromhex("4c 86 00")  # JMP to itself
_CHOPPER_HAS_STARTED = 0x42
"""Chopper Command cannot end until ALE has seen this byte set, which it does not save either."""

_NEVER_STICKS = Generator(np.full(GENERATOR_WORDS, 0x12DD9BB3, np.uint32), 1)
"""Each of these words gives the largest draw."""


def _cpu_offset(state: AleState) -> int:
    at = state.system.find(_CPU_NAME) + len(_CPU_NAME)
    if not len(_CPU_NAME) <= at < len(state.system) - _STATUS:
        raise SnapshotError("The saved state is damaged: it holds no CPU.")
    return at


def is_mid_frame(state: AleState) -> bool:
    return not state.system[_cpu_offset(state) + _STATUS] & _STOPPED_BY_VSYNC


def restore(ale: Any, spec: GameSpec, state: AleState, applied: int = 0) -> None:
    """`applied` matters only to an ALE that is sticky itself, whose state has a generator."""
    at = _cpu_offset(state) + _PROGRAM_COUNTER
    diverted = dataclasses.replace(
        state,
        system=state.system[:at] + _RAM_START.to_bytes(4, "little") + state.system[at + 4 :],
        generator=state.generator and _NEVER_STICKS,
    )
    ale.restoreState(ALEState(diverted.for_ale(spec)))
    program = _MOVE_BY_ZERO + (_NEVER_END_FRAME if is_mid_frame(state) else _END_FRAME)
    for address, byte in enumerate(program):
        ale.setRAM(address, byte)
    ale.setRAM(_CHOPPER_HAS_STARTED, 1)
    ale.act(applied)
    ale.restoreState(ALEState(state.for_ale(spec)))
