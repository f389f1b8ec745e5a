"""Plays a logged episode again, to restore an engine that cannot be copied."""

import copy
import hashlib
from typing import Any

import numpy as np

from envloom.core.spaces import split
from envloom.errors import SnapshotError


def replay(env: Any, log: dict[str, Any]) -> None:
    start, score = log["start"], 0.0
    _set_generator(env, start["generator"])
    observation, _ = env.reset(seed=start["seed"], options=copy.deepcopy(start["options"]))
    for at, action in enumerate(log["actions"]):
        _set_generator(env, log["draws"].get(at))
        observation, reward, *_ = env.step(copy.deepcopy(action))
        score += float(np.sum(reward))
    if digest_of(env, observation, score) != log["digest"]:
        raise SnapshotError(
            f"Replaying the episode of {env} ended in another state. It depends on more than its "
            "generator and actions, or on another build of its simulator."
        )
    _set_generator(env, log["generator"])


def digest_of(env: Any, observation: Any, score: float) -> str:
    parts = (np.asarray(part).tobytes() for part in split(env.observation_space, observation))
    return hashlib.sha256(repr(score).encode() + b"".join(parts)).hexdigest()


def _set_generator(env: Any, state: dict[str, Any] | None) -> None:
    if state is not None and "gauss" in state:  # a RandomState's
        env.np_random.set_state(state)
    elif state is not None:
        env.np_random.bit_generator.state = state
