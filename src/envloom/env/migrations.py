"""Reads the states of pipelines that earlier releases stored. A state without a format is of 1."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from envloom import stages as known
from envloom.core.stage import Role, Stage
from envloom.core.team import TeamSimulator

if TYPE_CHECKING:
    from envloom.env.pipeline import Pipeline

STATE_FORMAT = 2


def upgraded(state: dict[str, Any], env: "Pipeline", with_stages: bool) -> dict[str, Any]:
    if state.get("format") == STATE_FORMAT:
        return state
    if "simulation" in state:
        return _from_bare_row(state, env)
    if not with_stages:
        return state
    saved = list(state["stages"])
    if len(saved) == len(env.stages) - 1:  # from before its protocol gained this stateless stage
        kinds = [isinstance(stage, known.NoNegativeReward) for stage in env.stages]
        saved.insert(kinds.index(True), {})
    if isinstance(env.simulator, TeamSimulator):  # its rewards were handed on beneath the limits
        limits = next(at for at, s in enumerate(env.stages) if not isinstance(s, known.Limit))
        saved.insert(limits, saved.pop(0))
    return {**state, "stages": [_frames(*pair) for pair in zip(env.stages, saved, strict=True)]}


def _frames(stage: Stage, state: dict[str, Any]) -> dict[str, Any]:
    """A frame was None, one image, or a tuple of screens. Now it is always a tuple."""
    stage = getattr(stage, "_bound", stage) if stage.role is None else stage  # on a Dict's entry

    def pooled(*frames: Any) -> tuple[Any, ...]:
        present = [frame for frame in frames if frame is not None]
        return tuple(sum(present, ()) if stage.indexed else present)

    if isinstance(stage, known.FireStart):
        return {"stale": pooled(state["stale"]), "is_stale": state["stale"] is not None}
    if isinstance(stage, known.RollingMaxRepeat):
        return {"recent": ([()] * stage.depth + list(map(pooled, state["shown"])))[-stage.depth :]}
    if isinstance(stage, known.MaxRepeat):
        shown, (first, second) = state["shown"], map(pooled, state["slots"])
        older, newest = pooled(*shown[:-1]), pooled(*shown[-1:])
        return {"older": older, "newest": newest, "first": first, "second": second}
    return state


def _from_bare_row(state: dict[str, Any], env: "Pipeline") -> dict[str, Any]:
    """Version 0.1 stored batched rows with no scoreboard, and only the observers' states."""
    frames = int(state["frames"])
    simulator: Any = env.simulator
    if not hasattr(simulator, "from_first_release"):
        raise ValueError("version 0.1 stored it on the batched path, and only that path reads it")
    observers, stages = iter(state["stages"]), []
    for at, stage in enumerate(env.stages):
        if isinstance(stage, known.Limit):
            stages.append({"elapsed": _steps_in(frames, env.stages[:at])})
        else:
            stages.append(next(observers, {}) if stage.reads_observations else {})
    score = {"score": state["score"], "frames": frames, "steps": _steps_in(frames, env.stages)}
    return {
        "simulator": simulator.from_first_release(state["simulation"], frames),
        "score": {**score, "seconds": state["seconds"], "finished": False, "resumable": False},
        "stages": stages,
    }


def _steps_in(frames: int, stages: Sequence[Stage]) -> int:
    repeats = (stage.values()["frames"] for stage in stages if stage.role is Role.REPEAT)
    return -(-frames // next(repeats, 1))
