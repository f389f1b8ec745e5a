"""Whether envloom's own Atari core can stand in for ALE."""

import functools
import importlib.metadata

from envloom.kernels.atari.catalogue import game_spec
from envloom.kernels.atari.library import library
from envloom.suites.atari.roms import checksum_of

COMPARED_VERSIONS = ("0.12.0", "0.12.1")
"""The releases of ale-py whose every frame the core gives. Their emulator's source is the same."""


def core_problem(game: str | None = None) -> str | None:
    """Why the core cannot run `game`, or any game, worded to follow "because". None if it can."""
    try:
        library()
    except OSError as error:
        return (
            f"envloom's core is not available ({error}). Install a C compiler, as with "
            "`apt install build-essential`, and then install envloom again with --no-cache-dir."
        )
    if _ale_version() not in COMPARED_VERSIONS:
        return (
            f"envloom's core has not been compared with ale-py {_ale_version()}. "
            f"Run: pip install ale-py=={COMPARED_VERSIONS[-1]}"
        )
    if game is not None and checksum_of(game) != game_spec(game).md5:
        return f"envloom's core has not been compared with ALE on this ROM of {game}."
    return None


@functools.cache
def _ale_version() -> str:
    return importlib.metadata.version("ale-py")
