"""A run folder, which many processes may share and none may overwrite."""

import itertools
import json
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from envloom.config.hashing import digest
from envloom.config.plan import Plan
from envloom.errors import ConfigError, brief
from envloom.support.files import write_atomically
from envloom.support.formats import changed_input, require_version

FORMAT_VERSION = 2
FORMAT_KEY = "envloom_run"
MANIFEST = "run.json"
_RACE_SECONDS = 5


def claim_folder(folder: Path, plans: Sequence[Plan], method: str | None) -> str | None:
    """Begin a run of these plans, or join the one that has the same. Gives the run's method."""
    folder.mkdir(parents=True, exist_ok=True)
    # Listed first: a rank that is racing with this one writes the manifest before anything else.
    contents = sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
    if contents and not (folder / MANIFEST).exists():
        raise ConfigError(
            f"{folder} is not a run folder, and holds {brief(contents)}. "
            "Give record= a new or empty folder."
        )
    hashes = sorted({plan.hash for plan in plans})
    inputs = list({json.dumps(plan.inputs): plan.inputs for plan in plans}.values())
    tasks = sorted({plan.name for plan in plans})
    content = {"plans": hashes, "inputs": inputs, "tasks": tasks, "method": method}
    _create_manifest(folder / MANIFEST, _as_json({FORMAT_KEY: FORMAT_VERSION, **content}))
    manifest = _manifest(folder)
    for kind, held, given in (
        ("", manifest.get("tasks"), tasks),
        ("the method ", manifest.get("method"), method),
    ):
        if held and given and held != given:
            raise ConfigError(
                f"{folder} holds a run of {kind}{brief(held)}, and this is {brief(given)}. "
                "Resume it with the same config, or give record= another folder."
            )
    recorded = manifest.get("plans")
    if recorded not in (hashes, sorted({plan.former_hash for plan in plans})):
        raise ConfigError(
            f"{folder} holds a run of plan {brief(recorded)}, and this is {brief(hashes)}. "
            "Resume it with the same config, or give record= another folder."
        )
    for own in inputs:
        changes = [changed_input(stored, own) for stored in manifest.get("inputs") or [{}]]
        if all(changes):
            raise ConfigError(
                f"{folder} holds a run in which {changes[0]}. "
                "Resume it with the same config, or give record= another folder."
            )
    if "tasks" in manifest or not any(folder.glob("plan*.json")):  # format 1 named them otherwise
        for path, plan in _plan_files(folder, plans).items():
            if not path.exists():
                write_atomically(path, [_as_json(plan.to_dict())])
    if method and not manifest.get("method"):
        write_atomically(folder / MANIFEST, [_as_json({**manifest, "method": method})])
    return method or manifest.get("method")


def correct_seed(folder: Path, plans: Sequence[Plan], seed: int | None) -> None:
    """For the first writer, whose reset was given another seed than its config."""
    for path, plan in _plan_files(folder, plans).items():
        write_atomically(path, [_as_json({**plan.to_dict(), "seed": seed})])


def claim_monitor(folder: Path, header: bytes) -> tuple[int, Path]:
    """The number and path of a new monitor file, which no other writer has."""
    paths = ((number, monitor_path(folder, number)) for number in itertools.count())
    return next((number, path) for number, path in paths if _create(path, header))


def monitor_path(folder: Path, writer: int) -> Path:
    return folder / f"{writer}.monitor.csv"


def superseded_path(monitor: Path) -> Path:
    return monitor.with_name(monitor.name.replace("monitor.csv", "superseded.csv"))


def progress_path(monitor: Path) -> Path:
    return monitor.with_name(monitor.name.replace("monitor.csv", "progress.json"))


def writers_in(folder: Path) -> list[int]:
    names = (path.name.partition(".")[0] for path in folder.glob("*.monitor.csv"))
    return sorted(int(name) for name in names if name.isdecimal())


def _plan_files(folder: Path, plans: Sequence[Plan]) -> dict[Path, Plan]:
    distinct = {(plan.hash, plan.name): plan for plan in reversed(plans)}
    if len(distinct) == 1:
        return {folder / "plan.json": plans[0]}
    return {
        # One factory, and so one hash, may stand for several tasks.
        folder / f"plan-{digest(key) if plan.factory_task else plan.hash}.json": plan
        for key, plan in distinct.items()
    }


def _manifest(folder: Path) -> dict[str, Any]:
    try:
        content = dict(json.loads((folder / MANIFEST).read_bytes()))
        version = content[FORMAT_KEY]
    except (ValueError, LookupError, TypeError):
        raise ConfigError(
            f"{folder / MANIFEST} is damaged, or not envloom's. Give record= another folder."
        ) from None
    require_version(folder, "run folder", version, FORMAT_VERSION)
    return content


def _as_json(content: Any) -> bytes:
    return f"{json.dumps(content, indent=2)}\n".encode()


def _create(path: Path, content: bytes) -> bool:
    """Whether this call made the file. It needs no hard link, which buckets do not have."""
    try:
        file = path.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        path.unlink(missing_ok=True)
        raise
    return True


def _create_manifest(path: Path, content: bytes) -> None:
    """An empty one is a rank's that is about to write it, or was killed just then."""
    deadline = time.monotonic() + _RACE_SECONDS
    while not _create(path, content) and not path.stat().st_size:
        if time.monotonic() > deadline:
            write_atomically(path, [content])
        time.sleep(0.01)
