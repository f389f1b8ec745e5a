"""A saved evaluation: one JSON object, with a format version."""

import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pydantic

from envloom.config.plan import Plan
from envloom.errors import ConfigError
from envloom.records.cells import as_plain
from envloom.records.metrics import by_key
from envloom.support.files import FilePath, cause_of, write_atomically
from envloom.support.formats import require_version
from envloom.support.strict_json import with_floats_spelt

FORMAT_KEY = "envloom_evaluation"
FORMAT_VERSION = 2
"""Version 1 has no `method` and no `attributes`."""
_FLOAT_KEY = "$float"
"""JSON has no NaN or infinity, so they are written as {"$float": "nan"}."""


class Contents(NamedTuple):
    """The fields of an `Evaluation`."""

    plans: tuple[Plan, ...]
    scores: np.ndarray
    outcomes: tuple[dict[str, Any], ...]
    is_human_normalized: bool
    method: str | None
    attributes: tuple[dict[str, str], ...]


class _Game(pydantic.BaseModel):
    score: float
    steps: int = pydantic.Field(ge=0, lt=2**63)
    frames: int = pydantic.Field(ge=0, lt=2**63)
    truncated: bool = False
    won: bool | Literal[0, 1] | None = None
    succeeded: bool | None = None
    metrics: dict[str, float | list[Any]] = {}
    by_agent: dict[str, float] = {}
    by_policy: dict[str, float] = {}
    won_by_agent: dict[str, bool] = {}
    won_by_policy: dict[str, bool] = {}


class _File(pydantic.BaseModel):
    plans: list[dict[str, Any]] = pydantic.Field(min_length=1)
    scores: list[float] | list[list[float]]
    outcomes: list[_Game] = pydantic.Field(min_length=1)
    human_normalized: bool
    method: str | None = None
    attributes: list[dict[str, str]] = []


def write(path: FilePath, contents: Contents) -> None:
    content = {
        FORMAT_KEY: FORMAT_VERSION,
        "method": contents.method,
        "plans": [plan.to_dict() for plan in contents.plans],
        "attributes": contents.attributes,
        "human_normalized": contents.is_human_normalized,
        "scores": contents.scores,
        "outcomes": contents.outcomes,
    }
    text = json.dumps(with_floats_spelt(as_plain(content), _FLOAT_KEY), indent=1, allow_nan=False)
    Path(path).expanduser().parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, [f"{text}\n".encode()])


def read(path: FilePath) -> Contents:
    try:
        content = json.loads(Path(path).expanduser().read_bytes(), object_hook=_as_float)
        version = content[FORMAT_KEY]
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {cause_of(error)}") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ConfigError(f"{path} is not a file from Evaluation.save, or is damaged.") from None
    require_version(path, "evaluation", version, FORMAT_VERSION)
    try:
        file = _File.model_validate(content, strict=True)
        scores = np.array(file.scores, np.float64)
        by_key([game.metrics for game in file.outcomes])
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ConfigError(f"{path} is damaged at {place}: {first['msg']}.") from None
    except (ValueError, TypeError):
        raise ConfigError(f"{path} is damaged: its scores or metrics form no table.") from None
    if (
        len(scores) != len(file.outcomes)
        or len(scores) % len(file.plans)
        or len(file.attributes) not in (0, len(file.plans))
    ):
        raise ConfigError(f"{path} is damaged: its scores, games and plans do not match in number.")
    plans = tuple(map(Plan.from_dict, file.plans))
    outcomes, attributes = tuple(content["outcomes"]), tuple(file.attributes)
    return Contents(plans, scores, outcomes, file.human_normalized, file.method, attributes)


def is_evaluation(path: Path) -> bool:
    """By its first bytes, so that other JSON files need not be read."""
    with path.open("rb") as file:
        return f'"{FORMAT_KEY}"'.encode() in file.read(200)


def _as_float(entries: dict[str, Any]) -> Any:
    return float(entries[_FLOAT_KEY]) if entries.keys() == {_FLOAT_KEY} else entries
