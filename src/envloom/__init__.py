"""One make_env for every suite: a paper's exact pipeline by name, at the simulator's speed."""

import importlib
from typing import TYPE_CHECKING, Any

from envloom.errors import (
    ActionError,
    AuditError,
    ClosedError,
    ConfigError,
    EnvloomError,
    OrderError,
    RefusedOptionError,
    RefusedSnapshotError,
    RemoteError,
    SnapshotError,
    UnsupportedError,
    WorkerError,
)

if TYPE_CHECKING:
    from envloom import adapters, models, stages, testing
    from envloom.comparison.compare import compare
    from envloom.comparison.comparison import Comparison, UnknownMethodError
    from envloom.comparison.method_scores import Band, MethodScores
    from envloom.comparison.published import PUBLISHED_SCORES, PublishedScores
    from envloom.comparison.runs import NotComparableError
    from envloom.config.plan import Plan
    from envloom.config.resolve import describe
    from envloom.config.sources import Config
    from envloom.core.infos import outcome_of
    from envloom.core.seeding import spawn_seeds
    from envloom.env.attributes import MissingAttributeError
    from envloom.env.pipeline import Pipeline
    from envloom.env.snapshot import Snapshot
    from envloom.evaluation.atari_scores import GAME_SETS
    from envloom.evaluation.benchmarks import task_set
    from envloom.evaluation.evaluate import evaluate
    from envloom.evaluation.result import Evaluation
    from envloom.evaluation.statistics import Interval
    from envloom.evaluation.tournament import Tournament
    from envloom.makers.env import make, wrap
    from envloom.makers.registry import register
    from envloom.makers.vector import make_vec
    from envloom.multiagent.aec_env import LoomAECEnv as LoomAECEnv
    from envloom.multiagent.agent_rows import per_agent
    from envloom.multiagent.opponents import with_opponents
    from envloom.multiagent.parallel_env import LoomParallelEnv as LoomParallelEnv
    from envloom.protocols import Off, Protocol, Source, register_protocol
    from envloom.records.monitor import RecordError
    from envloom.stages.history import LazyFrames
    from envloom.stages.lookup import find_wrapper, is_wrapped, unwrap
    from envloom.suites.atari.acceleration import accelerate
    from envloom.training.diagnostics import Diagnostics, Reading
    from envloom.training.normalize import NonFiniteError, Normalize
    from envloom.training.preemption import Preemption
    from envloom.training.replay import Replay, Transitions
    from envloom.training.rollouts import Rollout, rollout
    from envloom.vector.infos import finished_games
    from envloom.vector.vector_env import LoomVectorEnv

# Loaded on first use, so that importing envloom costs little more than importing Gymnasium.
_HOMES = {
    "config.plan": ("Plan",),
    "config.resolve": ("describe",),
    "config.sources": ("Config",),
    "core.infos": ("outcome_of",),
    "core.seeding": ("spawn_seeds",),
    "env.attributes": ("MissingAttributeError",),
    "env.pipeline": ("Pipeline",),
    "env.snapshot": ("Snapshot",),
    "evaluation.atari_scores": ("GAME_SETS",),
    "evaluation.benchmarks": ("task_set",),
    "comparison.runs": ("NotComparableError",),
    "comparison.compare": ("compare",),
    "comparison.comparison": ("Comparison", "UnknownMethodError"),
    "comparison.method_scores": ("Band", "MethodScores"),
    "evaluation.evaluate": ("evaluate",),
    "comparison.published": ("PUBLISHED_SCORES", "PublishedScores"),
    "evaluation.result": ("Evaluation",),
    "evaluation.statistics": ("Interval",),
    "evaluation.tournament": ("Tournament",),
    "makers.env": ("make", "wrap"),
    "makers.registry": ("register",),
    "makers.vector": ("make_vec",),
    "multiagent.aec_env": ("LoomAECEnv",),
    "multiagent.agent_rows": ("per_agent",),
    "multiagent.opponents": ("with_opponents",),
    "multiagent.parallel_env": ("LoomParallelEnv",),
    "protocols": ("Off", "Protocol", "Source", "register_protocol"),
    "records.monitor": ("RecordError",),
    "stages.history": ("LazyFrames",),
    "suites.atari.acceleration": ("accelerate",),
    "stages.lookup": ("find_wrapper", "is_wrapped", "unwrap"),
    "training.diagnostics": ("Diagnostics", "Reading"),
    "training.normalize": ("NonFiniteError", "Normalize"),
    "training.preemption": ("Preemption",),
    "training.replay": ("Replay", "Transitions"),
    "training.rollouts": ("Rollout", "rollout"),
    "vector.infos": ("finished_games",),
    "vector.vector_env": ("LoomVectorEnv",),
}

# LoomAECEnv and LoomParallelEnv need PettingZoo, which `from envloom import *` must not.
__all__ = [
    "GAME_SETS",
    "PUBLISHED_SCORES",
    "ActionError",
    "AuditError",
    "Band",
    "ClosedError",
    "Comparison",
    "Config",
    "ConfigError",
    "Diagnostics",
    "EnvloomError",
    "Evaluation",
    "Interval",
    "LazyFrames",
    "LoomVectorEnv",
    "MethodScores",
    "MissingAttributeError",
    "NonFiniteError",
    "Normalize",
    "NotComparableError",
    "Off",
    "OrderError",
    "Pipeline",
    "Plan",
    "Preemption",
    "Protocol",
    "PublishedScores",
    "Reading",
    "RecordError",
    "RefusedOptionError",
    "RefusedSnapshotError",
    "RemoteError",
    "Replay",
    "Rollout",
    "Snapshot",
    "SnapshotError",
    "Source",
    "Tournament",
    "Transitions",
    "UnknownMethodError",
    "UnsupportedError",
    "WorkerError",
    "accelerate",
    "adapters",
    "compare",
    "describe",
    "evaluate",
    "find_wrapper",
    "finished_games",
    "is_wrapped",
    "make",
    "make_vec",
    "models",
    "outcome_of",
    "per_agent",
    "register",
    "register_protocol",
    "rollout",
    "spawn_seeds",
    "stages",
    "task_set",
    "testing",
    "unwrap",
    "with_opponents",
    "wrap",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name in ("adapters", "models", "stages", "testing"):
        return importlib.import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"{__name__}.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
