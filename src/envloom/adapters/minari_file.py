"""Writes episodes in Minari's HDF5 layout.

Minari's own writer opens the file for each episode, cuts every image across many chunks, and reads
all of it back for the statistics of the rewards. That takes several times as long as playing.
"""

import functools
from collections.abc import Mapping
from typing import Any

import h5py
import numpy as np
from minari.dataset.minari_storage import MinariStorage

_FILE_NAME = "main_data.hdf5"
_TEXT = h5py.string_dtype()


class EpisodeFile:
    def __init__(self, storage: MinariStorage) -> None:
        self._storage = storage
        self._file = h5py.File(storage.data_path / _FILE_NAME, "a", track_order=True)
        self.episodes, self.steps = storage.total_episodes, storage.total_steps

    def add(self, episode: Mapping[str, Any], seed: int | None) -> None:
        """`episode` holds dicts and tuples of arrays, each of which may be a list of its parts."""
        group = h5py.h5g.create(self._file.id, f"episode_{self.episodes}".encode())
        _write_all(group, episode)
        rewards = episode["rewards"]
        attributes = {
            "id": self.episodes,
            "total_steps": len(rewards),
            "rewards_sum": rewards.sum(),
            "rewards_mean": rewards.mean(),
            "rewards_std": rewards.std(),
            "rewards_max": rewards.max(),
            "rewards_min": rewards.min(),
            **({} if seed is None else {"seed": seed}),
        }
        for name, value in attributes.items():
            number = np.array(value)
            kind = _type_of(number.dtype)
            h5py.h5a.create(group, name.encode(), kind, _space_of(())).write(number, kind)
        self.episodes += 1
        self.steps += len(rewards)

    def close(self) -> None:
        self._file.close()
        totals = {"total_episodes": self.episodes, "total_steps": self.steps}
        self._storage.update_metadata({**totals, "dataset_size": self._storage.get_size()})


def _write_all(group: Any, values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        if isinstance(value, tuple):
            value = {f"_index_{at}": part for at, part in enumerate(value)}
        if isinstance(value, dict):
            _write_all(h5py.h5g.create(group, key.encode()), value)
        else:
            _write(group, key, value if isinstance(value, list) else [value])


def _write(group: Any, name: str, parts: list[np.ndarray]) -> None:
    dtype, row = parts[0].dtype, parts[0].shape[1:]
    if dtype.hasobject:
        h5py.Group(group).create_dataset(name, data=np.concatenate(parts), dtype=_TEXT)
        return
    kind, whole = _type_of(dtype), _space_of((sum(map(len, parts)), *row))
    dataset = h5py.h5d.create(group, name.encode(), kind, whole)
    if len(parts) == 1:
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.ascontiguousarray(parts[0]), kind)
        return
    place, first = whole.copy(), 0
    for part in parts:
        place.select_hyperslab((first, *[0] * len(row)), part.shape)
        dataset.write(_space_of(part.shape), place, np.ascontiguousarray(part), kind)
        first += len(part)


@functools.cache
def _type_of(dtype: np.dtype) -> Any:
    return h5py.h5t.py_create(dtype, logical=True)


@functools.lru_cache(maxsize=1024)
def _space_of(shape: tuple[int, ...]) -> Any:
    return h5py.h5s.create_simple(shape) if shape else h5py.h5s.create(h5py.h5s.SCALAR)
