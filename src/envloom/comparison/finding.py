"""The files that a folder or a pattern stands for."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from envloom.comparison.readers.tensorboard import is_event_file
from envloom.comparison.runs import NotComparableError
from envloom.errors import ConfigError, unknown
from envloom.evaluation.result_file import is_evaluation
from envloom.records.reader import in_number_order

_WILDCARD = re.compile(r"(\*+|\{[^{}/]*\})")
_FIELDS = ("method", "task", "seed")
_TABLES = (".csv", ".tsv", ".json", ".json.gz")


class Pattern(NamedTuple):
    """A path with `{method}`, `{task}`, `{seed}` or `*`, each of which stays within one level."""

    base: Path
    levels: tuple[str, ...]

    @classmethod
    def of(cls, path: Path) -> "Pattern":
        """One that exists is taken as it is spelt."""
        levels: list[str] = []
        while not path.exists() and _WILDCARD.search(str(path)):
            path, levels = path.parent, [path.name, *levels]
        for field in _WILDCARD.findall("/".join(levels)):
            if field[0] == "{" and field[1:-1] not in _FIELDS:
                raise unknown("field of a pattern", field[1:-1], _FIELDS)
        return cls(path, tuple(levels))

    def matches(self) -> dict[Path, dict[str, str]]:
        """Each file or folder that fits, with its fields."""
        pieces = _WILDCARD.split("/".join(self.levels))
        wild = "".join("*" if at % 2 else glob.escape(piece) for at, piece in enumerate(pieces))
        names = glob.glob(re.sub(r"\*+", "*", wild), root_dir=self.base)
        paths = sorted((self.base / name for name in names), key=in_number_order)
        return {path: fields for path in paths if (fields := self.fields_of(path)) is not None}

    def fields_of(self, path: Path) -> dict[str, str] | None:
        """A field that stands several times gives its parts, joined by slashes."""
        text = path.relative_to(self.base).as_posix()
        names = [name[1:-1] for name in _WILDCARD.findall("/".join(self.levels)) if name[0] == "{"]
        short, long = (re.fullmatch(self._expression(greed), text) for greed in ("?", ""))
        if short is None or long is None:
            return None
        if short.groups() != long.groups():
            readings = (
                ", ".join(map("=".join, zip(names, m.groups(), strict=True))) for m in (short, long)
            )
            raise NotComparableError(
                f"{path} fits its pattern in several ways: {'; or '.join(readings)}. Spell more "
                "of it out, or give each method a pattern of its own."
            )
        parts = list(zip(names, short.groups(), strict=True))
        return {name: "/".join(part for own, part in parts if own == name) for name in names}

    def _expression(self, greed: str) -> str:
        def piece(text: str, level: str) -> str:
            if text == "{seed}" and level not in ("{seed}", *(f"{text}{end}" for end in _TABLES)):
                return r"(?<!\d)(\d+)(?!\d)"
            if _WILDCARD.fullmatch(text):
                return f"[^/]*{greed}" if text[0] == "*" else f"([^/]+{greed})"
            return re.escape(text)

        return "/".join(
            "".join(piece(text, level) for text in _WILDCARD.split(level)) for level in self.levels
        )


def find_runs(folder: Path, notes: list[str]) -> list[Path]:
    """Results of one kind, the first that it holds, since one run often leaves several kinds."""
    kinds: dict[str, list[Path]] = {
        "run folders and evaluations": [],
        "SB3's evaluations": [],
        "TensorBoard logs": [],
        "tables": [],
    }
    own, arrays, logs, tables = kinds.values()
    for parent, names in _walk(folder):
        own += [parent] * any(name.endswith("monitor.csv") for name in names)
        logs += [parent] * any(map(is_event_file, names))
        for path in (parent / name for name in names if (parent / name).is_file()):
            if path.suffix.lower() == ".json" and is_evaluation(path):
                own.append(path)
            elif path.name.endswith("evaluations.npz"):
                arrays.append(path)
            elif path.name.lower().endswith(_TABLES):
                tables.append(path)
    kind = next((kind for kind, paths in kinds.items() if paths), None)
    if kind is None:
        raise ConfigError(
            f"{folder} is not a run folder, and holds none, nor an evaluation, a TensorBoard log "
            "or a table. Give a folder that record= or `envloom run --out` wrote."
        )
    found = sorted(kinds.pop(kind), key=in_number_order)
    for other in ("SB3's evaluations", "TensorBoard logs"):
        if apart := [p for p in kinds.get(other, ()) if not {p, *p.parents} & set(found)]:
            notes.append(f"Of {folder}, {kind} count. {other} such as {apart[0]} were left out.")
    return found


def _walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "videos"]
        yield Path(parent), [name for name in names if not name.startswith(".")]
