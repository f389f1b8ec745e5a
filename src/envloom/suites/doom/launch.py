"""Starts Doom's engine, a child process, so that it leaves nothing behind however Python ends."""

import os
import shlex
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path
from typing import Any

import vizdoom

from envloom.errors import ConfigError, UnsupportedError
from envloom.suites.doom.wad import SPAWNS, with_fixed_spawn
from envloom.support.process_group import GuardedGroup

_JOIN_GROUP_AND_RUN = (
    "import os, sys; os.setpgid(0, int(sys.argv[1])); os.closerange(3, 4096); "
    "os.execv(sys.argv[2], sys.argv[2:])"
)
_ARGUMENTS = "arguments"
_SHARED_FILES = ("ViZDoomMQCtr", "ViZDoomMQDoom", "ViZDoomSM")


def launch(game: Any, task: str) -> GuardedGroup:
    """Calls `game.init()`. The engine dies with the group.

    ViZDoom lets its caller choose only the program to run, so a script sets the process group and
    the working directory. The engine keeps its files open, and their names can go at once.
    """
    group = GuardedGroup()
    try:
        with tempfile.TemporaryDirectory(prefix="envloom-doom-") as folder:
            if task in SPAWNS:
                wad = Path(folder, f"{task}.wad")
                stock = Path(game.get_doom_scenario_path()).read_bytes()
                wad.write_bytes(with_fixed_spawn(stock, task))
                game.set_doom_scenario_path(str(wad))
            game.set_vizdoom_path(_script(folder, group))
            game.set_doom_config_path(os.path.join(folder, "vizdoom.ini"))
            try:
                _init(game)
            finally:
                _unlink_shared_memory(Path(folder, _ARGUMENTS))
    except BaseException:
        group.kill()
        raise
    # A game that is dropped unclosed would leave the group's leader. An exit ends it anyway.
    weakref.finalize(game, group.kill).atexit = False
    return group


def _script(folder: str, group: GuardedGroup) -> str:
    command = [sys.executable, "-IS", "-c", _JOIN_GROUP_AND_RUN, str(group.id), vizdoom.exe_path]
    script = Path(folder, "start")
    lines = (
        "#!/bin/sh -e",
        f"cd {shlex.quote(folder)}",
        f'printf "%s\\n" "$@" >{_ARGUMENTS}',
        f'exec {shlex.join(command)} "$@" >/dev/null',
    )
    # Another thread's fork would inherit it open for writing, and Linux runs no such file.
    subprocess.run(["/bin/sh", "-c", 'printf %s "$1" >"$0"', script, "\n".join(lines)], check=True)
    script.chmod(0o700)
    if not os.access(script, os.X_OK):
        raise UnsupportedError(
            f"Doom starts from {tempfile.gettempdir()}, where no program may run. "
            "Set TMPDIR to another folder."
        )
    return str(script)


def _unlink_shared_memory(arguments: Path) -> None:
    """After a failed start, only the engine's arguments still tell the names of its files."""
    if arguments.exists():
        words = arguments.read_bytes().splitlines()
        instance = words[words.index(b"+viz_instance_id") + 1].decode()
        for name in _SHARED_FILES:
            Path("/dev/shm", name + instance).unlink(missing_ok=True)


def _init(game: Any) -> None:
    try:
        game.init()
    except vizdoom.ViZDoomNoOpenALSoundException:
        raise UnsupportedError(
            "Doom's audio buffer needs OpenAL. Run: apt install libopenal1"
        ) from None
    except (vizdoom.ViZDoomErrorException, vizdoom.ViZDoomUnexpectedExitException) as error:
        wad = game.get_doom_scenario_path() or game.get_doom_game_path()
        raise ConfigError(
            f"Doom cannot start {game.get_doom_map()} of {wad}: {str(error).strip()}"
        ) from None
