"""Replays recordings of the original authors' wrapper code, and compares every event."""

import dataclasses
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pydantic

from envloom.errors import ConfigError
from envloom.makers.env import make_pipeline
from envloom.makers.vector import make_vec
from envloom.support import system
from envloom.support.values import choose

_SHIPPED = Path(__file__).parent.parent / "traces"
_BLAS_NOTE = (
    "chainerrl's gray truncates a float64 dot product, whose last bit follows the BLAS build."
)
_CORE_NOTE = "ALE matches and envloom's core does not. Pass tuned=False, and report this."
_ARM_NOTE = "The trace is from x86-64, and OpenCV's float64 resize may differ on Arm."


class Event(NamedTuple):
    """A step, or a reset where `action` is None. `crc` is of the observation's bytes."""

    action: int | None
    crc: int
    reward: float
    ended: bool


class Run(pydantic.BaseModel):
    protocol: str = ""
    game: str
    seed: int
    options: dict[str, Any]
    shape: tuple[int, ...]
    dtype: str
    events: Annotated[list[Event], pydantic.Field(min_length=1)]

    @property
    def config(self) -> dict[str, Any]:
        name = f"atari/{self.game}"
        return {**self.options, "name": name, "protocol": self.protocol, "seed": self.seed}


class _Trace(pydantic.BaseModel):
    protocol: str
    runs: Annotated[list[Run], pydantic.Field(min_length=1)]


@dataclasses.dataclass(frozen=True)
class Mismatch:
    event: int
    aspect: str
    expected: Any
    found: Any
    notes: tuple[str, ...]
    """Known reasons why this machine's libraries may give other bytes."""

    def __str__(self) -> str:
        fact = f"event {self.event}: {self.aspect} is {self.found}, and was {self.expected}."
        return " ".join([fact, *self.notes])


@dataclasses.dataclass(frozen=True)
class Replay:
    protocol: str
    game: str
    events: int
    emulators: tuple[str, ...]
    """Those that were tried. A mismatch is of the last."""
    mismatch: Mismatch | None


def load_runs(wanted: Sequence[str] = ()) -> list[Run]:
    """The runs of these protocols or trace files, or of all shipped traces."""
    shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.json"))}
    if not (wanted or shipped):
        raise ConfigError(f"{_SHIPPED} holds no traces. Reinstall envloom.")
    runs = []
    for name in wanted or shipped:
        is_file = name.lower().endswith(".json")
        trace = _read(Path(name) if is_file else shipped[choose("trace", name, shipped)])
        runs += [run.model_copy(update={"protocol": trace.protocol}) for run in trace.runs]
    return runs


def _read(path: Path) -> _Trace:
    try:
        return _Trace.model_validate_json(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"Cannot read the trace {path}: {error.strerror}.") from None
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the file"
        raise ConfigError(f"{path} is not a trace. In {place}: {first['msg']}.") from None


def replay(run: Run) -> Replay:
    """Play a run on ALE through `make`, and then on envloom's core where `make_vec` takes it."""
    with make_pipeline(run.config) as env:
        mismatch = _first_mismatch(run, lambda: env.reset()[0], env.step)
    if mismatch or env.plan.batched_path is None:
        return Replay(run.protocol, run.game, len(run.events), ("ALE",), mismatch)
    with make_vec(run.config, 1, workers=0, autoreset_mode="Disabled") as envs:
        mismatch = _first_mismatch(
            run,
            lambda: envs.reset()[0][0],
            lambda action: [column[0] for column in envs.step([action])[:4]],
        )
    if mismatch:
        mismatch = dataclasses.replace(mismatch, notes=(_CORE_NOTE,))
    return Replay(run.protocol, run.game, len(run.events), ("ALE", "core"), mismatch)


def _first_mismatch(
    run: Run, reset: Callable[[], Any], step: Callable[[int], Sequence[Any]]
) -> Mismatch | None:
    for at, event in enumerate(run.events):
        if event.action is None:
            mismatch = _mismatch(run, at, reset(), 0.0, False)
        else:
            observation, reward, terminated, truncated, *_ = step(event.action)
            mismatch = _mismatch(run, at, observation, float(reward), terminated or truncated)
        if mismatch:
            return mismatch
    return None


def _mismatch(run: Run, at: int, observation: Any, reward: float, ended: bool) -> Mismatch | None:
    event, array = run.events[at], np.asarray(observation)
    for aspect, expected, found in (
        ("shape", run.shape, array.shape),
        ("dtype", run.dtype, array.dtype.name),
        ("reward", event.reward, reward),
        ("ended", event.ended, bool(ended)),
    ):
        if found != expected:
            return Mismatch(at, aspect, expected, found, ())
    crc = zlib.crc32(array.tobytes())
    if crc == event.crc:
        return None
    notes = [_BLAS_NOTE] if run.protocol == "chainerrl" else []
    if not system.IS_X86:
        notes.append(_ARM_NOTE)
    return Mismatch(at, "observation checksum", event.crc, crc, tuple(notes))
