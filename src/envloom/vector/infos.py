"""Infos on their way from environments to Gymnasium's batched dict."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from envloom.core.infos import SPARE_PREFIX, outcome_of, reported_key
from envloom.errors import ConfigError, brief

FINAL_INFO, OUTCOME, RESTARTED = (
    SPARE_PREFIX + key for key in ("final_info", "outcome", "restarted")
)
"""Where envloom's own values travel, apart from an environment's keys of the same names."""

_NUMBERS = (int, float, np.number, np.bool_)
_PLAIN_NUMBERS = {int, float, bool}


class InfoColumn(NamedTuple):
    """One key of the infos of some rows, which rise. `values` is None where the key holds a dict.

    Columns of the same rows are fastest where they share one array of them.
    """

    path: tuple[Any, ...]
    rows: np.ndarray
    values: np.ndarray | None


def columns_of(
    rows: np.ndarray | list[int], infos: Sequence[dict[Any, Any]], path: tuple[Any, ...] = ()
) -> list[InfoColumn]:
    columns = []
    for key, holders, values in _by_key(np.asarray(rows, np.intp), infos):
        kinds = set(map(type, values))
        if kinds <= _PLAIN_NUMBERS:
            columns.append(InfoColumn((*path, key), holders, np.array(values)))
        elif all(issubclass(kind, dict) for kind in kinds):
            columns.append(InfoColumn((*path, key), holders, None))
            columns += columns_of(holders, values, (*path, key))
        else:
            columns.append(InfoColumn((*path, key), holders, _stacked(values, kinds)))
    return columns


def _by_key(
    rows: np.ndarray, infos: Sequence[dict[Any, Any]]
) -> Iterable[tuple[Any, np.ndarray, Sequence[Any]]]:
    if len(set(map(tuple, infos))) == 1:  # the usual case: all have the same keys
        by_key = zip(*[info.values() for info in infos], strict=True)
        return [(key, rows, values) for key, values in zip(infos[0], by_key, strict=True)]
    gathered: dict[Any, tuple[list[int], list[Any]]] = {}
    for row, info in zip(rows.tolist(), infos, strict=True):
        for key, value in info.items():
            holders, values = gathered.get(key) or gathered.setdefault(key, ([], []))
            holders.append(row)
            values.append(value)
    distinct = {tuple(holders) for holders, _ in gathered.values()}
    arrays = {holders: np.array(holders, np.intp) for holders in distinct}
    return [(key, arrays[tuple(holders)], values) for key, (holders, values) in gathered.items()]


def _stacked(values: Sequence[Any], kinds: set[type]) -> np.ndarray:
    if all(issubclass(kind, _NUMBERS) for kind in kinds):
        return np.array(values)
    if all(issubclass(kind, np.ndarray) for kind in kinds) and (
        len({value.shape for value in values}) == 1
    ):
        return np.array(values)
    return np.fromiter(values, object, len(values))


def select(columns: Iterable[InfoColumn], wanted: np.ndarray) -> list[InfoColumn]:
    """What the columns say about the rows of the mask `wanted`."""
    selected = []
    last = None
    for path, rows, values in columns:
        if rows is not last:
            last, keep = rows, wanted[rows]
            kept = rows[keep]
        if len(kept):
            selected.append(InfoColumn(path, kept, None if values is None else values[keep]))
    return selected


def renumbered(
    columns: Iterable[InfoColumn], number: Callable[[np.ndarray], np.ndarray]
) -> list[InfoColumn]:
    changed = []
    last = None
    for path, rows, values in columns:
        if rows is not last:
            last, new = rows, number(rows)
        changed.append(InfoColumn(path, new, values))
    return changed


def batched(columns: Sequence[InfoColumn], size: int) -> dict[Any, Any]:
    """Each key with its `_` mask. Dtypes are promoted, so 0 and 0.75 become [0.0, 0.75].

    The result takes over the columns' arrays.
    """
    if (info := _batched_if_whole(columns, size)) is not None:
        return info
    by_path: dict[tuple[Any, ...], list[InfoColumn]] = {}
    for column in columns:
        by_path.setdefault(column.path, []).append(column)
    info = {}
    places: dict[tuple[int, ...], tuple[np.ndarray | None, np.ndarray]] = {}
    for path, parts in by_path.items():
        level = info
        for key in path[:-1]:
            level = level.setdefault(key, {})
        # Most keys are held by the same rows.
        holders = tuple([id(part.rows) for part in parts])
        rows, mask = places.get(holders) or places.setdefault(holders, _place(parts, size))
        values = [part.values for part in parts if part.values is not None]
        if not values:
            level.setdefault(path[-1], {})
        elif len(values) == len(parts):
            joined = values[0] if len(values) == 1 else _joined(values)
            level[path[-1]] = joined if rows is None else _spread(joined, rows, size)
        else:
            return batched(_with_dicts_as_objects(columns, path), size)
        level[f"_{path[-1]}"] = mask.copy()
    return info


def _batched_if_whole(columns: Sequence[InfoColumn], size: int) -> dict[Any, Any] | None:
    """The usual case on a batched path: every column has all rows, in order."""
    in_order, everywhere = _all_rows(size)
    info: dict[Any, Any] = {}
    whole = None
    for path, rows, values in columns:
        if rows is not whole and np.asarray(rows).tobytes() != in_order:
            return None
        whole, level, name = rows, info, path[-1]
        for key in path[:-1]:
            level = level.setdefault(key, {})
        if values is None:
            level.setdefault(name, {})
        else:
            level[name] = values
        level[f"_{name}"] = everywhere.copy()
    return info


def _place(parts: list[InfoColumn], size: int) -> tuple[np.ndarray | None, np.ndarray]:
    """The rows of these columns, or None if they are all in order, and their mask."""
    rows = np.asarray(parts[0].rows) if len(parts) == 1 else np.concatenate([p.rows for p in parts])
    in_order, everywhere = _all_rows(size)
    if rows.tobytes() == in_order:
        return None, everywhere
    mask = np.zeros(size, bool)
    mask[rows] = True
    return rows, mask


@functools.lru_cache(maxsize=16)
def _all_rows(size: int) -> tuple[bytes, np.ndarray]:
    return np.arange(size, dtype=np.intp).tobytes(), np.ones(size, bool)


def _with_dicts_as_objects(
    columns: Sequence[InfoColumn], path: tuple[Any, ...]
) -> list[InfoColumn]:
    """For a key that is a dict in only some shards: what one shard with all rows would give."""
    others = []
    dicts: dict[int, Any] = {}
    for column in columns:
        if column.path == path and column.values is None:
            dicts.update((row, {}) for row in column.rows.tolist())
        elif column.path == path or column.path[: len(path)] != path:
            others.append(column)
        else:
            *parents, last = column.path[len(path) :]
            for at, row in enumerate(column.rows.tolist()):
                level = functools.reduce(operator.getitem, parents, dicts[row])
                level[last] = {} if column.values is None else column.values[at]
    return [*others, InfoColumn(path, np.array(list(dicts)), np.fromiter(dicts.values(), object))]


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    if len({array.shape[1:] for array in arrays}) > 1:
        arrays = [np.fromiter(array, object, len(array)) for array in arrays]
    return np.concatenate(arrays)


def _spread(values: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    shape = (size, *values.shape[1:])
    spread = np.full(shape, None) if values.dtype == object else np.zeros(shape, values.dtype)
    spread[rows] = values
    return spread


def info_rows(info: Mapping[Any, Any], size: int) -> list[dict[Any, Any]]:
    """A batched info as one dict for each environment."""
    return _infos_of(info, np.arange(size))


def info_row(info: Mapping[Any, Any], row: int) -> dict[Any, Any]:
    """What one environment reported in a batched info."""
    return _infos_of(info, np.array([row]))[0]


def _infos_of(info: Mapping[Any, Any], rows: np.ndarray) -> list[dict[Any, Any]]:
    """A key costs only as much as the rows that hold it, and few hold a final info or outcome."""
    infos: list[dict[Any, Any]] = [{} for _ in range(len(rows))]
    for key, column in info.items():
        mask = info.get(f"_{key}")
        if mask is None:  # the key is itself a mask
            continue
        holders, held = infos, rows
        if len(places := mask[rows].nonzero()[0]) < len(rows):
            holders, held = [infos[at] for at in places.tolist()], rows[places]
        if isinstance(column, dict):
            values = _infos_of(column, held)
        else:
            values = column[held].tolist() if column.ndim == 1 else column[held]
        for holder, value in zip(holders, values, strict=True):
            holder[key] = value
    return infos


def finished_games(info: Mapping[str, Any]) -> list[tuple[int, dict[str, Any]]]:
    """The row and outcome of each whole game that a vector's step or reset finished.

    It serves every autoreset mode. A lost life is no game, and scores are unclipped. After `recv`,
    `info["env_id"][row]` is the environment.

    Example:
        with envloom.make_vec("CartPole-v1", 2, max_episode_steps=1) as envs:
            envs.reset()
            *_, info = envs.step([0, 1])
        for row, game in envloom.finished_games(info):
            print(row, game["score"], game["steps"], game["frames"])
    """
    if not isinstance(info, Mapping):
        raise ConfigError(
            f"finished_games takes a vector's info, which is one dict, not {brief(info)}. "
            "For a list of infos, call envloom.outcome_of on each."
        )
    if (single := outcome_of(info)) and "_score" not in single:  # from `make`: a batch of one
        return [(0, single)]
    games: list[tuple[int, dict[str, Any]]] = []
    for outcome in outcome_columns(info):
        rows = outcome["_score"].nonzero()[0]
        games += zip(rows.tolist(), _infos_of(outcome, rows), strict=True)
    return games


def outcome_columns(info: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The batched outcomes of a vector's info: those of the step, then those of a reset."""
    final = info.get(reported_key(info, "final_info"))
    for level in (final, info) if isinstance(final, dict) else (info,):
        outcome = level.get(reported_key(level, "outcome"))
        # An environment's own `outcome` is no game's.
        if isinstance(outcome, dict) and outcome.keys() >= {"_score", "_frames", "_seconds"}:
            yield outcome
