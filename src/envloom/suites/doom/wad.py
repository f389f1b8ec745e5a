"""What envloom needs from WAD files: the names of maps, the palette, and a fixed spawn."""

import struct
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np

from envloom.errors import ConfigError, UnsupportedError

SPAWNS = {
    "my_way_home_sparse": (10, 0.0, 0.01),
    "my_way_home_very_sparse": (15, 0.49, 0.51),
}
"""The map spot, and the range of the first heading in turns, of Pathak et al. (2017)."""

_HEADER = struct.Struct("<4sII")  # kind, number of lumps, offset of their directory
_ENTRY = struct.Struct("<II8s")  # offset, size, name
_FIRST_LUMPS_OF_A_MAP = ("things", "textmap")

# Doom's script bytecode, ACS.
_FIXED_ONE = 1 << 16
_NO_OPERATION, _PUSH_NUMBER, _PUSH_BYTE = b"\0", 0x03, 0xA7
_DRAW_A_SPOT = bytes.fromhex("1d02 1d02 1d03 0e a701 0f 39")
"""random(first, first + count - 1)"""
_ANY_HEADING = bytes.fromhex("b00000 0300000100")
"""Pushes the player's id 0, and the bounds 0.0 and 1.0 of the next draw."""


def maps_in(path: str) -> list[str]:
    """ViZDoom waits for ever on a map that does not exist, so the name is checked first."""
    try:
        with open(path, "rb") as file:
            if file.read(2) == b"PK":
                members = map(PurePosixPath, zipfile.ZipFile(file).namelist())
                return [m.stem.lower() for m in members if m.parent.name.lower() == "maps"]
        names = [name for name, _ in _lumps(path)]
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except (struct.error, zipfile.BadZipFile):
        raise ConfigError(f"{path} is not a WAD or PK3 file, or is cut short.") from None
    return [names[at - 1] for at in range(1, len(names)) if names[at] in _FIRST_LUMPS_OF_A_MAP]


def palette_of(*wads: str) -> np.ndarray:
    """The (256, 3) colours of the last of these WADs that has any."""
    *_, (path, at) = ((path, at) for path in wads for name, at in _lumps(path) if name == "playpal")
    return np.fromfile(path, np.uint8, 256 * 3, offset=at).reshape(256, 3)


def _lumps(path: str) -> list[tuple[str, int]]:
    """Each one's name and offset."""
    with open(path, "rb") as file:
        kind, count, offset = _HEADER.unpack(file.read(_HEADER.size))
        if kind not in (b"IWAD", b"PWAD"):
            raise ConfigError(f"{path} is not a WAD or PK3 file.")
        if offset + count * _ENTRY.size > Path(path).stat().st_size:
            raise ConfigError(f"{path} is cut short.")
        file.seek(offset)
        entries = _ENTRY.iter_unpack(file.read(count * _ENTRY.size))
    return [(name.split(b"\0")[0].decode("latin-1").lower(), at) for at, _, name in entries]


def with_fixed_spawn(stock: bytes, task: str) -> bytes:
    """Rewrites the two draws in the map's compiled script, within the bytes that they take."""
    spot, *turns = SPAWNS[task]
    start, found, rest = stock.partition(_DRAW_A_SPOT)
    move, also_found, end = rest.partition(_ANY_HEADING)
    if not (found and also_found):
        raise UnsupportedError(f"This ViZDoom's my_way_home.wad cannot be made into {task}.")
    bounds = (struct.pack("<Bi", _PUSH_NUMBER, int(turn * _FIXED_ONE)) for turn in turns)
    code = b"".join([bytes([_PUSH_BYTE, spot]), move, bytes([_PUSH_BYTE, 0]), *bounds])
    return start + code.rjust(len(found + move + also_found), _NO_OPERATION) + end
