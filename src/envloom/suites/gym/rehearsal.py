"""Tries a restore by replay in a fork, so that `snapshot` knows whether it would be exact."""

import copy
import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from envloom.core.spaces import split
from envloom.errors import SnapshotError
from envloom.suites.gym.objects.global_generators import global_generators_kept
from envloom.suites.gym.state import EpisodeLog
from envloom.support.sealed_fork import keep_alive, run_sealed

_EPISODES_AHEAD, _STEPS_OF_EACH = 3, 16
_AGEING_RESETS = 28
"""For an engine that changes every few episodes. The restore comes 31 later, which is prime."""


def rehearse(
    log: EpisodeLog, restore: Callable[[], None], replay_earliest: Callable[[], None] | None
) -> str | None:
    """What goes wrong, which is empty if nothing does. None if the engine cannot run in a fork.

    The fork plays on, restores, and plays on again. `replay_earliest` raises if the engine no
    longer plays as it did when it was new, as it will be in the process that loads the file.
    """

    def trial() -> str:
        has_ended, step = log.has_ended, log.step

        def step_alive(action: Any) -> Any:
            keep_alive()
            return step(action)

        vars(log)["step"] = step_alive
        with global_generators_kept():
            expected = _future(log.env, has_ended)
            for _ in range(_AGEING_RESETS if replay_earliest else 0):
                keep_alive()
                log.env.reset()
        try:
            restore()
        except SnapshotError:
            return "a replay of this episode ends in another state"
        if _future(log.env, has_ended) != expected:
            return "it plays on differently after a replay of this episode"
        try:
            if replay_earliest:
                replay_earliest()
        except SnapshotError:
            return "it no longer plays an earlier episode as it did"
        return ""

    return run_sealed(trial)


def _future(env: Any, has_ended: bool) -> bytes:
    """A digest of the next steps, and of the starts of the episodes after them."""
    actions, digest = copy.deepcopy(env.action_space), hashlib.sha256()
    actions.seed(0)

    def note(observation: Any, *numbers: Any) -> None:
        keep_alive()
        for part in (*split(env.observation_space, observation), *numbers):
            digest.update(np.asarray(part).tobytes())

    for episode in range(has_ended, _EPISODES_AHEAD):
        if episode:
            note(env.reset()[0])
        for _ in range(_STEPS_OF_EACH):
            try:
                result = env.step(actions.sample())
            except OSError:  # it needs what the fork is cut off from
                raise
            except Exception:  # as a game may answer an illegal move
                break
            note(*result[:4])
            if result[2] or result[3]:
                break
    return digest.digest()
