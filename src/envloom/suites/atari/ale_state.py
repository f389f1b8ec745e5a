"""ALE's serialised state, the one format in which both emulators save a game."""

import dataclasses
import struct
import sys
from collections.abc import Sequence

from envloom.errors import SnapshotError
from envloom.kernels.atari.catalogue import GameSpec
from envloom.suites.atari.mersenne import Generator, is_gnu, parse_generator

PADDLE_MIN = 27_450
TRUE, FALSE = struct.unpack("<2i", struct.pack("<2I", 0xFAB1FAB2, 0xBAD1BAD2))
_HEAD = struct.Struct("<2i2I2ii")
_LIMITS = struct.Struct("<2i")
_INT = struct.Struct("<i")
_SYSTEM_GENERATOR = 14
"""Where the console's own generator begins, after a name and a count of cycles."""
_IS_GNU = sys.platform == "linux"
"""Whether ale-py was built with GNU's C++ library."""


@dataclasses.dataclass(frozen=True)
class AleState:
    paddle: int
    frame: int
    episode_frame: int
    mode: int
    difficulty: int
    system: bytes
    """The console."""
    variables: Sequence[int]
    """Those that `GameSpec.saved_variables` names. A boolean is TRUE or FALSE."""
    generator: Generator | None
    """That of sticky actions, if it was included."""

    def for_ale(self, spec: GameSpec) -> bytes:
        """As this system's ale-py writes it."""
        return self.serialize(spec, _IS_GNU)

    def serialize(self, spec: GameSpec, as_gnu: bool = True) -> bytes:
        values = [*self.variables, FALSE if self.generator is None else TRUE]
        system = self.system if as_gnu else _rewritten(self.system, as_gnu)
        body = _string(spec.md5.encode()) + system + struct.pack(f"<{len(values)}i", *values)
        if self.generator is not None:
            body += _string(self.generator.text(as_gnu))
        unused_paddle = (PADDLE_MIN + spec.paddle_max) // 2
        counters = (self.frame, self.episode_frame, self.mode, self.difficulty)
        head = _HEAD.pack(self.paddle, unused_paddle, *counters, len(body))
        return head + body + _LIMITS.pack(PADDLE_MIN, spec.paddle_max)


def parse_state(serialized: bytes, spec: GameSpec) -> AleState:
    """Checks all but the console's part."""
    try:
        return _parse(serialized, spec)
    except (struct.error, ValueError, OverflowError) as error:
        raise SnapshotError(f"The saved state of {spec.name} is damaged: {error}.") from error


def _parse(serialized: bytes, spec: GameSpec) -> AleState:
    paddle, _, frame, episode_frame, mode, difficulty, length = _HEAD.unpack_from(serialized)
    body = serialized[_HEAD.size : -_LIMITS.size]
    checksum = _string(spec.md5.encode())
    if length != len(body):
        raise ValueError("it has the wrong length")
    if not body.startswith(checksum):
        raise ValueError("it names another ROM")
    if mode not in spec.modes or difficulty not in (0, *spec.difficulties):
        raise ValueError("the game has no such mode or difficulty")
    if not PADDLE_MIN <= paddle <= spec.paddle_max:
        raise ValueError("the paddle is out of its range")

    # The console's part does not give its length, so the rest is read from the end.
    end, generator = len(body) - _INT.size, None
    if _INT.unpack_from(body, end)[0] != FALSE:
        end = body.rindex(_INT.pack(TRUE))
        generator = parse_generator(body[end + 2 * _INT.size :])
    count = len(spec.saved_variables())
    start = end - _INT.size * count
    variables = struct.unpack(f"<{count}i", body[start:end])
    system = _rewritten(body[len(checksum) : start], as_gnu=True)
    return AleState(paddle, frame, episode_frame, mode, difficulty, system, variables, generator)


def _rewritten(system: bytes, as_gnu: bool) -> bytes:
    """The console's part, with its generator as one C++ library or the others write it."""
    start = _SYSTEM_GENERATOR + _INT.size
    end = start + _INT.unpack_from(system, _SYSTEM_GENERATOR)[0]
    if is_gnu(system[start:end]) == as_gnu:
        return system
    text = parse_generator(system[start:end]).text(as_gnu)
    return system[:_SYSTEM_GENERATOR] + _string(text) + system[end:]


def _string(text: bytes) -> bytes:
    return _INT.pack(len(text)) + text
