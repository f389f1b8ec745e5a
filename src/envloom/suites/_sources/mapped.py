"""Environments in gymnax's interface, stepped by one mapped call on JAX's default device.

A row with the seed s plays what gymnax's own `reset` and `step` play from `PRNGKey(s)`, split once
before each call. Its `step` would hide the last observation, so its two halves are called apart.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from envloom.core.lockstep import Asked, Played
from envloom.core.spaces import Space, split
from envloom.errors import RefusedOptionError, UnsupportedError, unknown
from envloom.suites._sources.source import Source
from envloom.support.values import checked

_REST, _STEP, _RESET = range(3)
_LIMITS = ("max_steps_in_episode", "max_timesteps")
"""gymnax's name among the parameters, and Craftax's."""
_LONGEST = 2**31 - 3


class _Rows(NamedTuple):
    keys: Any
    reset_keys: Any
    steps: Any
    state: Any


def built(creator: Callable[..., Any], keywords: dict[str, Any], limit: int | None) -> Any:
    """The environment and its parameters. A keyword is the constructor's, or else a parameter."""
    named = [p.name for p in inspect.signature(creator).parameters.values() if p.kind < 2]
    named += inspect.getfullargspec(creator).kwonlyargs
    env = creator(**{key: value for key, value in keywords.items() if key in named})
    params = env.default_params
    fields = [field.name for field in dataclasses.fields(params)]
    changes = {key: value for key, value in keywords.items() if key not in named}
    for key, value in changes.items():
        if key not in fields:
            raise unknown(f"keyword for {type(env).__name__}:", key, [*named, *fields])
        kind = type(getattr(params, key))
        if kind in (bool, int, float):
            changes[key] = checked(key, int | float if kind is int else kind, value)
        elif isinstance(value, list | tuple) and kind is not tuple:
            changes[key] = jnp.asarray(value)
    if limit is not None:
        changes |= {name: min(limit, _LONGEST) for name in _LIMITS if name in fields}
        if not changes.keys() & set(_LIMITS):
            raise RefusedOptionError(f"{type(env).__name__} has no {_LIMITS[0]} to replace.")
    return env, dataclasses.replace(params, **changes)


class Mapped(Source):
    def __init__(self, name: str, env: Any, params: Any, size: int) -> None:
        actions = _space(env.action_space(params))
        key = jax.random.PRNGKey(0)
        seen, state = jax.eval_shape(env.reset_env, key, params)
        super().__init__(name, _space(env.observation_space(params), seen), _flat(actions))
        self._size, self._params = size, jax.device_put(params)
        self._play = jax.jit(functools.partial(_play, env, actions.shape))
        self._dtype = jax.dtypes.canonicalize_dtype(actions.dtype)
        keys = np.random.default_rng().integers(2**32, size=(2, size, 2), dtype=np.uint32)
        state = jax.tree.map(lambda leaf: np.zeros((size, *leaf.shape), leaf.dtype), state)
        self._rows = _Rows(keys[0], keys[1], np.zeros(size, np.int32), state)

    def answer(self, asked: Asked) -> list[Played]:
        if asked.seeds:
            self._seed(asked.seeds)
        rows, starts = asked.rows, asked.starts
        tasks, actions = starts.view(np.int8) + np.int8(_STEP), asked.actions.astype(self._dtype)
        if len(rows) < self._size:
            tasks, actions = (_spread(part, rows, self._size) for part in (tasks, actions))
        self._rows, shown = self._play(self._rows, actions, tasks, self._params)
        index = rows if len(rows) < self._size else slice(None)
        seen, (rewards, ends, infos) = jax.tree.map(lambda leaf: np.asarray(leaf)[index], shown)
        if 1 in starts.tobytes():  # a reset has no info
            infos |= dict.fromkeys([f"_{key}" for key in infos], ~starts)
        parts = split(self.plain.observation_space, seen)
        return [Played(rows, parts, infos, rewards, ends[:, 0], ends[:, 1])]

    def state_of(self, row: int) -> Any:
        return [np.array(leaf[row]) for leaf in jax.tree.leaves(self._on_host())]

    def put(self, row: int, state: Any) -> None:
        for leaf, value in zip(jax.tree.leaves(self._on_host()), state, strict=True):
            leaf[row] = value

    def reseed(self, row: int, seed: int) -> None:
        super().reseed(row, seed)
        self._seed({row: seed})

    def _seed(self, seeds: dict[int, int]) -> None:
        words = np.array([divmod(seed % 2**64, 2**32) for seed in seeds.values()], np.uint32)
        rows, keys = self._on_host(), np.asarray(_split(words))
        rows.keys[list(seeds)], rows.reset_keys[list(seeds)] = keys[:, 0], keys[:, 1]

    def _on_host(self) -> _Rows:
        if not isinstance(self._rows.keys, np.ndarray):
            self._rows = jax.tree.map(np.array, self._rows)
        return self._rows


_split = jax.jit(jax.vmap(jax.random.split))


def _play(env: Any, shape: Any, rows: _Rows, actions: Any, tasks: Any, params: Any) -> Any:
    steps, resets = tasks == _STEP, tasks == _RESET
    step = functools.partial(_step, env, params, actions.reshape(-1, *shape), steps)
    blank = jax.eval_shape(step, rows)[1]

    def rest(rows: _Rows) -> Any:
        return rows, jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), blank)

    def reset(rows: _Rows, seen: Any) -> Any:
        first, state = jax.vmap(env.reset_env, (0, None))(rows.reset_keys, params)
        # Another key, should the next reset come before a step has drawn one.
        begun = _Rows(rows.keys, rows.reset_keys + 1, rows.steps * 0, state)
        return _where(resets, (begun, first), (rows, seen))

    rows, (seen, others) = jax.lax.cond(steps.any(), step, rest, rows)
    rows, seen = jax.lax.cond(resets.any(), reset, lambda *same: same, rows, seen)
    return rows, (seen, others)


def _step(env: Any, params: Any, actions: Any, moves: Any, rows: _Rows) -> Any:
    keys, drawn = _split(rows.keys).swapaxes(0, 1)
    step_keys, reset_keys = _split(drawn).swapaxes(0, 1)
    step = functools.partial(
        jax.vmap(env.step_env, (0, 0, 0, None)), step_keys, rows.state, actions
    )
    seen, state, rewards, done, infos = step(params)
    terminated = done = done.reshape(-1).astype(bool)
    # `done` is also set at the time limit. It is a termination if it is so under a later limit.
    if hasattr(params, "max_timesteps"):
        later = dataclasses.replace(params, max_timesteps=params.max_timesteps + 2)
        terminated = done & jax.vmap(env.is_terminal, (0, None))(state, later)
    elif hasattr(params, "max_steps_in_episode"):
        limit = params.max_steps_in_episode
        later = dataclasses.replace(params, max_steps_in_episode=limit + 2)
        terminated = jax.lax.cond(
            (moves & done & (rows.steps + 2 >= limit)).any(),
            lambda: done & step(later)[3].reshape(-1).astype(bool),
            lambda: done,
        )
    ends = jnp.stack([terminated, done & ~terminated], 1)
    moved = _where(moves, _Rows(keys, reset_keys, rows.steps + 1, state), rows)
    return moved, (seen, (rewards.reshape(len(done)), ends, dict(infos)))


def _where(chosen: Any, new: Any, old: Any) -> Any:
    def pick(one: Any, other: Any) -> Any:
        mask = chosen.reshape(-1, *[1] * (other.ndim - 1))
        return jnp.where(mask, one.astype(other.dtype).reshape(other.shape), other)

    return jax.tree.map(pick, new, old)


def _spread(values: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    whole = np.zeros((size, *values.shape[1:]), values.dtype)
    whole[rows] = values
    return whole


def _space(space: Any, seen: Any = None) -> Space:
    """Several environments declare another shape or dtype than they give, so `seen` decides."""
    if isinstance(parts := getattr(space, "spaces", None), dict):
        return spaces.Dict({k: _space(part, seen and seen[k]) for k, part in parts.items()})
    if parts is not None:
        return spaces.Tuple(_space(part, seen and seen[at]) for at, part in enumerate(parts))
    if hasattr(space, "n") and (seen is None or not seen.shape):
        return spaces.Discrete(int(space.n))
    if not hasattr(space, "low"):
        raise UnsupportedError(f"envloom has no counterpart of the space {type(space).__name__}.")
    shown = space if seen is None else seen
    shape, dtype = tuple(np.atleast_1d(shown.shape).astype(int).tolist()), np.dtype(shown.dtype)
    try:
        low, high = (
            np.broadcast_to(bound, shape).astype(dtype) for bound in (space.low, space.high)
        )
    except ValueError:
        low, high = (np.full(shape, end, dtype) for end in (np.min(space.low), np.max(space.high)))
    return spaces.Box(low, high, shape, dtype.type)


def _flat(space: Space) -> Space:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        raise UnsupportedError(f"An action should be a number or an array, not of {space}.")
    if isinstance(space, spaces.Box) and not space.shape:
        return spaces.Box(space.low.reshape(1), space.high.reshape(1), dtype=space.low.dtype.type)
    return space
