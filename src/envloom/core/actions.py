"""Checks a whole batch of actions against its space before any environment moves."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from envloom.core.spaces import Space, is_array, join, leaves
from envloom.errors import ActionError, brief

Envs = Sequence[int] | np.ndarray
_INT64, _UINT64 = np.dtype(np.int64), np.dtype(np.uint64)


class ActionChecker:
    def __init__(self, space: Space, batched: Space | None = None) -> None:
        """`batched` gives each environment's own bounds, where they differ."""
        self._space = space
        self._leaves = [
            _Leaf(leaf, bounds) if is_array(leaf) else _LooseLeaf(leaf)
            for leaf, bounds in zip(leaves(space), _bounds(space, batched), strict=True)
        ]
        self._is_one_leaf = not isinstance(space, spaces.Dict | spaces.Tuple)
        self._whole_range = (
            range(int(space.start), int(space.start + space.n))
            if isinstance(space, spaces.Discrete)
            else range(0)
        )
        self._flat_floats: list[tuple[Any, ...]] = []
        """The dtypes and shape of the actions that need only be finite."""
        if isinstance(space, spaces.Box) and space.low.dtype.kind == "f" and space.low.ndim == 1:
            self._flat_floats = [(space.dtype, space.shape), (np.dtype(np.float64), space.shape)]

    def batch(self, actions: Any, envs: Envs) -> list[np.ndarray]:
        """One array for each leaf of the space, with a row for each of `envs`."""
        if self._is_one_leaf:
            return [self._leaves[0].checked(actions, envs)]
        parts = action_parts(self._space, actions)
        return [leaf.checked(part, envs) for leaf, part in zip(self._leaves, parts, strict=True)]

    def single(self, action: Any) -> Any:
        """The action as a vector environment would hand it over."""
        if type(action) in (int, np.int64) and int(action) in self._whole_range:
            return action
        is_usual = type(action) is np.ndarray and (action.dtype, action.shape) in self._flat_floats
        if is_usual and math.isfinite(sum(action.tolist())):
            return action.copy()
        if self._is_one_leaf:
            return self._leaves[0].checked([action], None)[0]
        parts = zip(self._leaves, action_parts(self._space, action), strict=True)
        return join(self._space, (leaf.checked([part], None)[0] for leaf, part in parts))


def _bounds(space: Space, batched: Any) -> list[spaces.Box | None]:
    """For each leaf that is a Box, its part of the batched space."""
    if batched is not None and isinstance(space, spaces.Dict):
        return [box for key, part in space.items() for box in _bounds(part, batched[key])]
    if batched is not None and isinstance(space, spaces.Tuple):
        return [box for at, part in enumerate(space) for box in _bounds(part, batched[at])]
    return [batched if isinstance(space, spaces.Box) else None] * len(leaves(space))


def action_parts(space: Space, value: Any) -> list[Any]:
    if isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping) or value.keys() != space.keys():
            raise ActionError(f"Got {brief(value)}, not a dict with the keys {list(space.keys())}.")
        return [leaf for key, part in space.items() for leaf in action_parts(part, value[key])]
    if isinstance(space, spaces.Tuple):
        has_parts = isinstance(value, tuple | list) or getattr(value, "ndim", 0) > 0
        if not has_parts or len(value) != len(space):
            raise ActionError(f"Got {brief(value)}, not a tuple with a part for each of {space}.")
        pairs = zip(space, value, strict=True)
        return [leaf for part, item in pairs for leaf in action_parts(part, item)]
    return [value]


class _LooseLeaf:
    """Text, graphs and the like, whose batch is a sequence with an action for each environment."""

    def __init__(self, space: Space) -> None:
        self._space = space

    def checked(self, value: Any, envs: Envs | None) -> np.ndarray:
        count = 1 if envs is None else len(envs)
        is_listed = isinstance(value, tuple | list) or getattr(value, "ndim", 0) > 0
        if not is_listed or len(value) != count:
            raise ActionError(
                f"Got {brief(value)}, not a tuple with an action of {self._space} for each of "
                f"{count} environments."
            )
        for row, action in enumerate(value):
            with contextlib.suppress(NotImplementedError):  # a space of the user's may not say
                if not self._space.contains(action):
                    raise ActionError(
                        f"{_owner(envs, row)} is {brief(action)}, which is not in {self._space}."
                    )
        return np.fromiter(value, object, count)


class _Leaf:
    def __init__(self, space: Any, bounds: spaces.Box | None) -> None:
        self._space = space
        self._bounds = bounds
        self._shape = space.shape
        self._dtype = space.dtype
        self._continuous = space.dtype.kind == "f"
        self._choices = 0
        if isinstance(space, spaces.Discrete):
            self._low, self._high = space.start, space.start + space.n - 1
            self._choices = int(space.n) if space.start == 0 and space.dtype == np.int64 else 0
        elif isinstance(space, spaces.MultiDiscrete):
            self._low, self._high = space.start, space.start + space.nvec - 1
        elif isinstance(space, spaces.MultiBinary):
            self._low, self._high = 0, 1
        else:
            self._low, self._high = space.low, space.high

    def checked(self, value: Any, envs: Envs | None) -> np.ndarray:
        array = self._as_array(value, envs)
        if self._choices and array.dtype == _INT64:
            # A negative number reads as a huge one, and argmax is several times faster than max.
            unsigned = array.view(_UINT64)
            if unsigned.item(unsigned.argmax()) < self._choices:
                return array
        if self._continuous:
            good = np.isfinite(array)
        else:
            low, high = self._low, self._high
            if self._bounds is not None:
                low, high = self._bounds.low[envs], self._bounds.high[envs]
            good = (array >= low) & (array <= high)
            if array.dtype.kind == "f":
                good &= array == np.floor(array)
        if 0 in good.tobytes():
            row = int(np.argwhere(~good)[0, 0])
            bounds = self._space if self._bounds is None else "that environment's own bounds"
            wanted = "finite numbers" if self._continuous else f"whole numbers in {bounds}"
            raise ActionError(
                f"{_owner(envs, row)} is {brief(array[row].tolist())}. Accepted: {wanted}."
            )
        # Gymnasium hands float64 on as it is, and rounding it would change the physics.
        keeps_precision = self._continuous and array.dtype == np.float64
        return array if keeps_precision else array.astype(self._dtype, copy=False)

    def _as_array(self, value: Any, envs: Envs | None) -> np.ndarray:
        try:
            array = np.asarray(value)
        except (ValueError, TypeError, RuntimeError) as error:
            raise ActionError(f"The actions {brief(value)} are not an array: {error}") from None
        wanted = (1 if envs is None else len(envs), *self._shape)
        if array.shape != wanted:
            if envs is None:
                raise ActionError(
                    f"The action has shape {array.shape[1:]}; {self._space} needs {self._shape}."
                )
            raise ActionError(
                f"The actions have shape {array.shape}; "
                f"{len(envs)} environments with {self._space} need {wanted}."
            )
        if array.dtype.kind not in "biuf":
            rows = [np.asarray(item) for item in value]
            row = next((at for at, item in enumerate(rows) if item.dtype.kind not in "biuf"), None)
            if row is not None:
                raise ActionError(
                    f"{_owner(envs, row)} is {brief(value[row])}. Accepted: {self._space}."
                )
            return np.array(rows)
        return array


def _owner(envs: Envs | None, row: int) -> str:
    return "The action" if envs is None else f"The action for env {envs[row]}"
