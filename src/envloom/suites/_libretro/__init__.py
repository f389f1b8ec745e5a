"""The emulator cores that stable-retro ships, driven through the libretro API."""

import importlib.util
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from envloom.errors import ConfigError
from envloom.support import system
from envloom.support.extras import install_command


def core_path(core: str) -> Path | None:
    """Only this one file of stable-retro is used, so the package is never imported."""
    spec = importlib.util.find_spec("stable_retro")
    if spec is None or spec.origin is None:
        return None
    path = Path(spec.origin).parent / "cores" / f"{core}_libretro.so"
    return path if path.is_file() else None


def missing_core(core: str, extra: str) -> str | None:
    if not system.IS_LINUX or core_path(core) is not None:
        return system.lack_of_linux()
    return f"stable-retro, with its {core} core, is missing. Run: {install_command(extra)}"


def absolute(path: str | Path) -> str:
    """A path that means the same in a worker that starts after a change of directory."""
    try:
        return str(Path(path).expanduser().absolute())
    except RuntimeError as error:
        raise ConfigError(f"Cannot expand {path}: {error}") from None


OptionalPath = Annotated[
    str | None,
    BeforeValidator(lambda value: absolute(value) if isinstance(value, str | Path) else value),
]


def read_file(what: str, path: str, most_bytes: int) -> bytes:
    try:
        if not Path(path).is_file():  # a pipe or a device could block for ever
            cause = "is not a file" if Path(path).exists() else "does not exist"
            raise ConfigError(f"{what}, {path}, {cause}.")
        if Path(path).stat().st_size > most_bytes:
            raise ConfigError(f"{what}, {path}, is past the limit of {most_bytes >> 20} MB.")
        content = Path(path).read_bytes()
    except OSError as error:
        raise ConfigError(f"{what}, {path}, cannot be read: {error.strerror}.") from None
    if content.startswith((b"PK\x03\x04", b"7z\xbc\xaf")):
        raise ConfigError(f"{what}, {path}, is an archive. Unpack it.")
    return content
