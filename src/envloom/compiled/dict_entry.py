"""The twins beneath and above a filter that is for one entry of a dict."""

from typing import Any

import numpy as np

from envloom.compiled.twin import Twin, shared, source_layer
from envloom.core.dynamics import spans_of
from envloom.kernels.machine import copy_bytes


class TakeEntry(Twin):
    """Its block is a part of the one beneath, so it has nothing to do."""

    leaf: int

    def setup(self) -> None:
        start, size = spans_of(self.observation_space)[self.leaf]
        self.block = source_layer(self.inner).block[start : start + size]
        self.observation_space = list(self.observation_space.values())[self.leaf]  # type: ignore[attr-defined]


class ReturnEntry(Twin):
    space: Any
    """Of the dict with the filtered entry."""

    def setup(self) -> None:
        taken = next(stage for stage in self.stages_beneath() if isinstance(stage, TakeEntry))
        self.leaf, self.entry = taken.leaf, self.take_source()
        self.others = source_layer(taken.inner).block
        pairs = zip(spans_of(taken.inner.observation_space), spans_of(self.space), strict=True)
        self.spans = shared([(start, new_start, size) for (start, _), (new_start, size) in pairs])
        self.make_block(self.space)

    def show(self) -> None:
        self.inner.observe()
        spans, entry = self.spans, np.int64(self.entry.ctypes.data)
        block, others = np.int64(self.block.ctypes.data), np.int64(self.others.ctypes.data)
        for leaf in range(len(spans)):
            source = entry if leaf == self.leaf else others + spans[leaf, 0]
            copy_bytes(block + spans[leaf, 1], source, spans[leaf, 2])
