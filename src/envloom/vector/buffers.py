"""The arrays through which a vector environment and its shards exchange a step."""

import copy
import dataclasses
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from envloom.core.score import OUTCOME_KEYS
from envloom.core.spaces import (
    ShortText,
    Space,
    fits_in_arrays,
    is_array,
    is_shareable,
    join,
    leaves,
    stored_as,
    text_in,
)

Rows = slice | np.ndarray | list[int]
ALL = slice(None)
LASTING_COLUMNS = ("observations", "terminated", "truncated", "starts")
"""The columns that still matter when the next step begins."""
_CACHE_LINE = 64
_INFO_BYTES = 512
_LEAF_COLUMNS = ("observations", "final_observations", "actions", "is_double")
_DOUBLE = np.dtype(np.float64)


@dataclasses.dataclass(frozen=True)
class ShardSpec:
    """What a shard tells the calling process about its environments."""

    observation_space: Space
    action_space: Space
    metadata: dict[str, Any] = dataclasses.field(default_factory=dict, compare=False)
    render_mode: str | None = dataclasses.field(default=None, compare=False)
    reward_shape: tuple[int, ...] = ()
    other_bounds: dict[int, tuple[Space, Space]] = dataclasses.field(
        default_factory=dict, compare=False
    )
    """The observation and action space of each row whose Boxes have bounds of their own."""


class StepBuffers:
    """Columns with a row for each environment, laid out in one buffer.

    A nested space has a column for each leaf. Observations of no fixed size (text, encoded
    images) are `loose`: they stay whole in an object column, whose entries the transport carries.
    So does each such leaf of the actions.
    """

    accepts_hand_over = False
    """Whether the caller, in this process, will want a copy of all of this step's observations."""
    handed_over: np.ndarray | None = None
    """That copy, where a shard's threads made it as they went."""

    def __init__(self, spec: ShardSpec, size: int, buffer: Any = None) -> None:
        self.spec = spec
        self.size = size
        self.loose = not fits_in_arrays(spec.observation_space)
        self.loose_actions = not is_shareable(spec.action_space)
        self._is_one_array = is_array(spec.observation_space)
        self._keys = _keys_if_flat(spec.observation_space)
        buffer = np.zeros(self.bytes_needed(spec, size), np.uint8) if buffer is None else buffer
        columns: dict[str, list[np.ndarray]] = {name: [] for name in _LEAF_COLUMNS}
        for name, shape, dtype, offset, _ in _layout(spec, size):
            is_loose = dtype is object
            column = np.full(size, None) if is_loose else np.ndarray(shape, dtype, buffer, offset)
            columns.setdefault(name, []).append(column)
        self._adopt(columns)

    def _adopt(self, columns: dict[str, list[np.ndarray]]) -> None:
        self.columns = columns
        self.observations = columns["observations"]
        self.final_observations = columns["final_observations"]
        self._texts = {
            at: _TextReader()
            for at, leaf in enumerate(leaves(self.spec.observation_space))
            if isinstance(leaf, ShortText) and not self.loose
        }
        self.actions = columns["actions"]
        self.is_double = columns["is_double"]
        """Whether the caller gave float64. Float actions always travel as that."""
        (self.rewards,) = columns["rewards"]
        (self.raw_rewards,) = columns["raw_rewards"]
        (self.terminated,) = columns["terminated"]
        (self.truncated,) = columns["truncated"]
        (self.starts,) = columns["starts"]
        """Whether the observation is the first of its episode."""
        (self.outcomes,) = columns["outcomes"]
        """The values of OUTCOME_KEYS. Zero steps means that no game ended."""
        (self.final_outcomes,) = columns["final_outcomes"]
        (self.cursor,) = columns["cursor"]
        """A shard's first entry is the row that it is working on, or -1."""
        (self.info_bytes,) = columns["info_bytes"]
        """Room for the numbers in each row's info. See `InfoSlots`."""
        dtypes = [
            leaf.dtype if is_array(leaf) else object for leaf in leaves(self.spec.action_space)
        ]
        self._action_leaves = [
            (column, is_double if column.dtype == _DOUBLE else None, np.dtype(dtype))
            for column, is_double, dtype in zip(self.actions, self.is_double, dtypes, strict=True)
        ]

    @staticmethod
    def bytes_needed(spec: ShardSpec, size: int) -> int:
        return max(end for *_, end in _layout(spec, size))

    def part(self, start: int, stop: int) -> Self:
        """A view of some consecutive rows."""
        if stop - start == self.size:
            return self
        part = copy.copy(self)
        part.size = stop - start
        part._adopt({name: [a[start:stop] for a in group] for name, group in self.columns.items()})
        return part

    def export(self, names: tuple[str, ...], rows: Rows) -> dict[str, list[np.ndarray]]:
        return {name: [column[rows].copy() for column in self.columns[name]] for name in names}

    def absorb(self, exported: dict[str, list[np.ndarray]], rows: Rows) -> None:
        for name, group in exported.items():
            for column, values in zip(self.columns[name], group, strict=True):
                column[rows] = values

    def write_actions(self, arrays: list[np.ndarray], rows: Rows) -> None:
        for at, (column, is_double, _) in enumerate(self._action_leaves):
            array = column[rows] = arrays[at]
            if is_double is not None:
                is_double[rows] = array.dtype == _DOUBLE

    def read_actions(self, rows: Rows) -> list[np.ndarray]:
        """A copy of each leaf's actions, in the dtype that the caller gave."""
        return [
            column[rows].astype(_DOUBLE if is_double is not None and is_double[rows][0] else dtype)
            for column, is_double, dtype in self._action_leaves
        ]

    def read_observations(self, rows: Rows, copied: bool) -> Any:
        """The observations of `rows`, batched as Gymnasium batches them."""
        if self._is_one_array and rows is ALL and copied:
            ready, self.handed_over = self.handed_over, None
            return self.observations[0].copy() if ready is None else ready
        space = self.spec.observation_space
        parts: list[Any] = [column[rows] for column in self.observations]
        if self.loose:
            empty: Any = create_empty_array(space, len(parts[0]))
            return concatenate(space, list(parts[0]), empty)
        for at, part in enumerate(parts):
            if at in self._texts:
                parts[at] = self._texts[at].read(part)
            elif copied and isinstance(rows, slice):
                parts[at] = part.copy()
        return dict(zip(self._keys, parts, strict=True)) if self._keys else join(space, iter(parts))

    def read_finals(self, rows: np.ndarray) -> np.ndarray:
        """An object array of the final observations of `rows`."""
        return self.read_each(self.final_observations, rows)

    def read_each(self, columns: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
        parts: list[Any] = [column[rows] for column in columns]
        if self.loose:
            return np.asarray(parts[0])
        if self._is_one_array:
            return np.fromiter(parts[0], object, len(rows))
        space = self.spec.observation_space
        for at in self._texts:
            parts[at] = list(map(text_in, parts[at]))
        joined = (join(space, (part[at] for part in parts)) for at in range(len(rows)))
        return np.fromiter(joined, object, len(rows))


def _keys_if_flat(space: Space) -> list[str]:
    """Such a dict is made ten times faster than `join` makes it."""
    if not isinstance(space, spaces.Dict):
        return []
    is_flat = not any(isinstance(part, spaces.Dict | spaces.Tuple) for part in space.values())
    return list(space) if is_flat else []


class _TextReader:
    """Looks only as far as the longest text so far, and decodes only after a change."""

    def __init__(self) -> None:
        self._width, self._bytes = 16, b""
        self._texts: tuple[str, ...] = ()

    def read(self, column: np.ndarray) -> tuple[str, ...]:
        width = min(self._width, column.shape[1])
        if (stored := column[:, :width].tobytes()) != self._bytes:
            if width < column.shape[1] and stored[width - 1 :: width].strip(b"\0"):
                self._width, self._bytes = 2 * width, b""
                return self.read(column)
            texts = np.frombuffer(stored, f"S{width}").tolist()
            self._bytes, self._texts = stored, tuple(map(bytes.decode, texts))
        return self._texts if stored else ()


def _layout(spec: ShardSpec, size: int) -> Iterator[tuple[str, tuple[int, ...], Any, int, int]]:
    """Name, shape, dtype, first byte and end of each column."""
    columns: list[tuple[str, Any, Any]] = [
        ("rewards", spec.reward_shape, np.float64),
        ("raw_rewards", (), np.float64),
        ("terminated", (), np.bool_),
        ("truncated", (), np.bool_),
        ("starts", (), np.bool_),
        ("outcomes", (len(OUTCOME_KEYS),), np.float64),
        ("final_outcomes", (len(OUTCOME_KEYS),), np.float64),
        ("cursor", (), np.int64),
        ("info_bytes", (_INFO_BYTES,), np.uint8),
    ]
    for leaf in leaves(spec.action_space):
        if is_array(leaf):
            is_float = np.dtype(leaf.dtype).kind == "f"
            columns.append(("actions", leaf.shape, np.float64 if is_float else leaf.dtype))
        else:
            columns.append(("actions", (), object))
        columns.append(("is_double", (), np.bool_))
    for name in ("observations", "final_observations"):
        if fits_in_arrays(spec.observation_space):
            columns += [(name, *stored_as(leaf)) for leaf in leaves(spec.observation_space)]
        else:
            columns.append((name, (), object))
    offset = 0
    for name, shape, dtype in columns:
        length = size * math.prod(shape) * np.dtype(dtype).itemsize
        end = offset + -(-length // _CACHE_LINE) * _CACHE_LINE
        yield name, (size, *shape), dtype, offset, end
        offset = end
