"""A live vector environment's true scores and speed, and where each worker's time goes."""

import dataclasses
import importlib
import os
import time
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from gymnasium.vector import VectorEnv

from envloom.errors import ConfigError, EnvloomError, UnsupportedError, brief
from envloom.support.extras import install_command
from envloom.support.files import FilePath
from envloom.support.values import Natural, checked
from envloom.training.scores import ScoreLog
from envloom.vector.shard import Timings
from envloom.vector.vector_env import LoomVectorEnv

_BUSY_PARTS = ("simulator", "filters", "resets")


@dataclasses.dataclass(frozen=True)
class Reading:
    """The work of a vector environment, or of one of its workers, over `seconds` on the clock.

    Attributes:
        steps: Agent steps, without those that only reset.
        frames: Simulator frames, with those of start sequences.
        workers: A reading for each worker, or one for the calling process.
    """

    num_envs: int
    steps: int
    frames: int
    seconds: float
    time: dict[str, float]
    """Seconds in simulator, filters, resets and waiting. For the whole, the workers' mean."""
    workers: tuple["Reading", ...] = ()
    scores: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0), compare=False)
    """The true score of each whole game that finished. Agents with rewards of their own have a
    column each."""

    @property
    def steps_per_second(self) -> float:
        return self.steps / self.seconds

    @property
    def frames_per_second(self) -> float:
        return self.frames / self.seconds

    def __str__(self) -> str:
        shares = (f"{part} {seconds / self.seconds:.0%}" for part, seconds in self.time.items())
        whole = (
            f"{self.steps:,} steps, {self.steps_per_second:,.0f} steps/s, "
            f"{self.frames_per_second:,.0f} frames/s; {', '.join(shares)}"
        )
        return "\n".join([whole, *(f"  worker {at}: {one}" for at, one in enumerate(self.workers))])


class Diagnostics:
    """Reads the true scores of finished games, and the counters that workers keep anyway.

    Args:
        envs: The result of `make_vec`, under any wrappers.
        tensorboard: A folder. Each reading's mean score goes there under `games/`, and its rates
            and time shares under `envloom/`, `envloom_worker_0/` and so on. Call `close()` at the
            end, or use `with`.
        log: A function such as `wandb.log`. It gets one dict of the same numbers, with the step
            as `global_step`.

    Example:
        with envloom.make_vec("CartPole-v1", 8) as envs:
            diagnostics = envloom.Diagnostics(envs, log=print)
            envloom.rollout(lambda x: envs.action_space.sample(), envs, 100)
            print(diagnostics.read().scores)
    """

    def __init__(
        self,
        envs: VectorEnv[Any, Any, Any],
        *,
        tensorboard: FilePath | None = None,
        log: Callable[[dict[str, float]], object] | None = None,
    ) -> None:
        core = envs.unwrapped if isinstance(envs, VectorEnv) else None
        if not isinstance(core, LoomVectorEnv):
            raise ConfigError(f"Diagnostics needs the result of make_vec, not {brief(envs)}.")
        if log is not None and not callable(log):
            raise ConfigError(f"log={brief(log)} is not accepted: it is no function.")
        core = core.source
        self._envs, self._log = core, log
        self._total_steps = 0
        self._before, self._pids = core.timings(), core.worker_pids
        self._board = None if tensorboard is None else _Board(tensorboard)
        self._scores = ScoreLog(core)
        core.info_listeners.append(self._scores.note)
        self._stop_listening = weakref.finalize(self, core.info_listeners.remove, self._scores.note)
        self._since = time.perf_counter()

    def read(self, step: int | None = None) -> Reading:
        """What was done since the last reading. In the logs it stands at `step`.

        By default that is the number of steps in all readings so far.
        """
        step = checked("step", Natural | None, step)
        timings, pids = self._envs.timings(), self._envs.worker_pids
        now = time.perf_counter()
        seconds = now - self._since
        games, workers, first = self._scores.take(), [], 0
        for at, (num_envs, after) in enumerate(timings):
            before = self._before[at][1]
            if pids[at : at + 1] != self._pids[at : at + 1] or after.steps < before.steps:
                before = Timings()  # a replaced worker counts from zero
            scores = games.scores[(first <= games.envs) & (games.envs < first + num_envs)]
            workers.append(_worker_reading(num_envs, before, after, seconds, scores))
            first += num_envs
        self._before, self._pids, self._since = timings, pids, now
        reading = _combined(workers, games.scores)
        self._total_steps += reading.steps
        step = self._total_steps if step is None else step
        scalars = {**self._scores.scalars(games), **_speeds(reading)}
        if self._board is not None:
            self._board.write(scalars, step)
        if self._log is not None:
            self._log({"global_step": step, **scalars})
        return reading

    def close(self) -> None:
        """Stop counting games, and close the TensorBoard file. The environments stay open."""
        self._stop_listening()
        board, self._board = self._board, None
        if board is not None:
            board.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _worker_reading(
    num_envs: int, before: Timings, after: Timings, seconds: float, scores: np.ndarray
) -> Reading:
    busy = {part: getattr(after, part) - getattr(before, part) for part in _BUSY_PARTS}
    parts = {**busy, "waiting": max(seconds - sum(busy.values()), 0.0)}
    steps, frames = after.steps - before.steps, after.frames - before.frames
    return Reading(num_envs, steps, frames, seconds, parts, scores=scores)


def _combined(workers: Sequence[Reading], scores: np.ndarray) -> Reading:
    first = workers[0]
    return Reading(
        sum(one.num_envs for one in workers),
        sum(one.steps for one in workers),
        sum(one.frames for one in workers),
        first.seconds,
        # Workers run side by side, so it is their mean that adds up to the time on the clock.
        {part: sum(one.time[part] for one in workers) / len(workers) for part in first.time},
        tuple(workers),
        scores,
    )


def _speeds(reading: Reading) -> dict[str, float]:
    groups = {f"envloom_worker_{at}": one for at, one in enumerate(reading.workers)}
    scalars = {}
    for group, one in {"envloom": reading, **groups}.items():
        scalars[f"{group}/steps_per_second"] = one.steps_per_second
        scalars[f"{group}/frames_per_second"] = one.frames_per_second
        scalars |= {f"{group}/share_{part}": t / one.seconds for part, t in one.time.items()}
    return scalars


class _Board:
    """Scalars through TensorBoard's own writer, which needs neither PyTorch nor TensorFlow."""

    def __init__(self, folder: FilePath) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise ConfigError(
                f"tensorboard={brief(folder)} is not accepted: it should be a folder."
            )
        try:
            self._events = importlib.import_module("tensorboard.compat.proto.event_pb2")
            writers = importlib.import_module("tensorboard.summary.writer.event_file_writer")
        except ImportError as error:
            raise UnsupportedError(
                f"TensorBoard is missing ({error}). Run: {install_command('tensorboard')}"
            ) from error
        path = Path(folder).expanduser().absolute()
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._writer = writers.EventFileWriter(str(path))
        except OSError as error:
            raise EnvloomError(f"Cannot write to {folder}: {error.strerror}.") from error

    def write(self, scalars: dict[str, float], step: int) -> None:
        event = self._events.Event(wall_time=time.time(), step=step)
        for tag, value in scalars.items():
            event.summary.value.add(tag=tag, simple_value=value)
        self._writer.add_event(event)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
