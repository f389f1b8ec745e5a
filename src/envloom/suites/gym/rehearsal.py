"""Tries a restore in a fork, so that `snapshot` knows whether it would be exact.

The fork plays on, restores, and plays on again. Each trial gives what went wrong, which is empty if
nothing did, or None if the environment cannot run in a fork.
"""

import copy
import hashlib
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from envloom.errors import SnapshotError
from envloom.suites.gym.objects.global_generators import global_generators_kept
from envloom.suites.gym.state import EpisodeLog
from envloom.support.sealed_fork import keep_alive, run_sealed

_EPISODES, _MOST_STEPS, _SECONDS_OF_EACH = 3, 100, 0.08
_LEAST_STEPS, _LEAST_STEPS_OF_AN_ENGINE = 2, 16
_AGEING_RESETS = 28
"""For an engine that changes every few episodes. The restore comes 31 later, which is prime."""


def rehearse(env: Any, restore: Callable[[], None]) -> str | None:
    def trial() -> str:
        future = _Future(env, _LEAST_STEPS)
        try:
            restore()
        except SnapshotError as error:
            return f"a trial restore failed ({error})"
        return "" if future.repeats() else "it plays on differently after a trial restore"

    return run_sealed(trial)


def rehearse_replay(
    log: EpisodeLog, restore: Callable[[], None], replay_earliest: Callable[[], None] | None
) -> str | None:
    """`replay_earliest` raises if the engine no longer plays as it did when it was new, as it will
    be in the process that loads the file.
    """

    def trial() -> str:
        step = log.step

        def step_alive(action: Any) -> Any:
            keep_alive()
            return step(action)

        vars(log)["step"] = step_alive
        future = _Future(log.env, _LEAST_STEPS_OF_AN_ENGINE, log.has_ended)
        with global_generators_kept():
            for _ in range(_AGEING_RESETS if replay_earliest else 0):
                keep_alive()
                log.env.reset()
        try:
            restore()
        except SnapshotError:
            return "a replay of this episode ends in another state"
        if not future.repeats():
            return "it plays on differently after a replay of this episode"
        try:
            if replay_earliest:
                replay_earliest()
        except SnapshotError:
            return "it no longer plays an earlier episode as it did"
        return ""

    return run_sealed(trial)


class _Future:
    """The next steps, and the starts of the episodes after them, as far as time allows."""

    def __init__(self, env: Any, least_steps: int, has_ended: bool = False) -> None:
        self._env, self._least_steps = env, least_steps
        self._actions = copy.deepcopy(env.action_space)
        self._lengths = [0 if has_ended else _MOST_STEPS] + [_MOST_STEPS] * (_EPISODES - 1)
        with global_generators_kept():
            self._digest = self._play(is_first=True)

    def repeats(self) -> bool:
        return self._play(is_first=False) == self._digest

    def _play(self, is_first: bool) -> bytes:
        self._actions.seed(0)
        digest = hashlib.sha256()
        for episode in range(_EPISODES):
            for result in self._episode(episode, is_first):
                keep_alive()
                for part in _bytes_of(result):
                    digest.update(part)
        return digest.digest()

    def _episode(self, episode: int, is_first: bool) -> Iterator[Any]:
        if episode:
            yield self._env.reset()[0]
        deadline = time.monotonic() + _SECONDS_OF_EACH
        for steps in range(self._lengths[episode]):
            if is_first and steps >= self._least_steps and time.monotonic() > deadline:
                self._lengths[episode] = steps
                return
            try:
                result = self._env.step(self._actions.sample())
            except (OSError, ImportError):  # it needs what the fork is cut off from
                raise
            except Exception:  # as a game may answer an illegal move
                return
            yield result[:4]  # infos often hold the time
            if result[2] or result[3]:
                return


def _bytes_of(value: Any) -> Iterator[bytes]:
    if isinstance(value, Mapping):
        yield from _bytes_of([value[key] for key in sorted(value, key=str)])
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _bytes_of(item)
    elif not (array := np.asarray(value)).dtype.hasobject:
        yield array.tobytes()
    elif array.ndim:
        yield from _bytes_of(array.tolist())
