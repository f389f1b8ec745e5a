"""How samples/suites was played on, both by the release that saved it and by the tests."""

import hashlib

import numpy as np
from gymnasium import spaces

STEPS = 30


def play_on(env, seed=1):
    """A checksum of the whole numbers that `env` returns, and a weighted sum of each step's floats.

    Floats are kept apart, since NumPy's last bit depends on the CPU's vector instructions.
    """
    rng, checksum, sums = np.random.default_rng(seed), hashlib.sha256(), []
    for _ in range(STEPS):
        *result, info = env.step(_action(env, rng))
        outcome = info.get("outcome", {})
        result += [outcome[key] for key in ("score", "steps", "frames") if key in outcome]
        if not hasattr(env, "num_envs") and (result[2] or result[3]):
            result.append(env.reset()[0])
        sums.append(0.0)
        for array in _arrays(result):
            if array.dtype.kind == "f":
                sums[-1] += float(array.ravel() @ np.linspace(1, 2, array.size))
            elif array.dtype.kind in "UO":  # MiniGrid's mission
                checksum.update(repr(array.tolist()).encode())
            else:
                checksum.update(array.astype(np.int64).tobytes())
    return {"checksum": checksum.hexdigest()[:16], "sums": sums}


def _action(env, rng):
    space = env.action_space
    if hasattr(env, "possible_agents"):
        return np.full(space.shape, 4)  # to stop, which SMAX always allows
    if isinstance(space, spaces.Box):
        return rng.uniform(space.low, space.high).astype(space.dtype)
    return rng.integers(space.n if isinstance(space, spaces.Discrete) else space.nvec)


def _arrays(value):
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _arrays(part)
    else:
        yield np.asarray(value)
