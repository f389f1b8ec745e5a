"""Any of EnvPool's tasks for one player."""

import secrets
import warnings
from typing import Any

import envpool
import numpy as np
from gymnasium import spaces

from envloom.core.lockstep import Asked, Played
from envloom.core.spaces import Space, leaves, split
from envloom.core.suite import Recipe
from envloom.errors import ConfigError, UnsupportedError, brief
from envloom.suites._sources.pools import Pools, Slot
from envloom.suites._sources.source import Source

_SEEDS = 2**31


def spec_of(task: str, keywords: dict[str, Any]) -> Any:
    try:
        return envpool.make_spec(task, **keywords)
    except ImportError as error:
        remedy = " Run: apt install libqt5gui5" if "Qt" in str(error) else ""
        cause = str(error.__cause__ or error)
        raise UnsupportedError(f"envpool/{task} cannot load here ({cause}).{remedy}") from error
    except (TypeError, ValueError, AssertionError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise ConfigError(f"envpool/{task} cannot take {brief(keywords)}: {cause}") from error


def spaces_of(spec: Any) -> tuple[Space, Space]:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of its bounds' dtypes
        found = spec.gymnasium_observation_space, spec.gymnasium_action_space
    for box in (leaf for space in found for leaf in leaves(space) if isinstance(leaf, spaces.Box)):
        if box.dtype is not None and box.dtype.kind == "f":
            # Where there are no bounds, it gives the smallest positive float as the lower one.
            is_open = box.low == np.finfo(box.dtype).tiny
            low, high = np.where(is_open, -np.inf, box.low), np.where(is_open, np.inf, box.high)
            box.__init__(low, high, dtype=box.dtype.type)  # type: ignore[misc]
    return found


def keywords_of(recipe: Recipe) -> dict[str, Any]:
    limit = recipe.settings.time_limit
    own = {} if limit is None else {"max_episode_steps": min(limit, _SEEDS - 1)}
    return {**recipe.settings.keywords, **own}


class PooledTask(Source):
    def __init__(self, recipe: Recipe, size: int, threads: int) -> None:
        self._task, self._threads = recipe.task, threads
        self._keywords = keywords_of(recipe) | {"render_mode": recipe.render_mode}
        found = spaces_of(spec_of(self._task, self._keywords))
        super().__init__(f"envpool/{self._task}", *found, recipe.render_mode)
        self._pools, self._size = Pools(size), size

    def answer(self, asked: Asked) -> list[Played]:
        slots, space = self._pools.slots, self.plain.observation_space
        if asked.seeds or len(slots) < self._size:
            new = [row for row in asked.rows.tolist() if row in asked.seeds or row not in slots]
            self._move_to_new_pool(new, asked.seeds)
        parts = []
        for rows, _, seen, rewards, terminated, truncated, info in self._pools.play(*asked[:3]):
            del info["env_id"], info["players"]  # places in a pool
            parts.append(Played(rows, split(space, seen), info, rewards, terminated, truncated))
        return parts

    def render(self, row: int) -> Any:
        pool, place = self._pools.slots[row]
        return pool.render(place)[0]

    def close(self) -> None:
        self._pools.close()

    def _move_to_new_pool(self, rows: list[int], seeds: dict[int, int]) -> None:
        if not rows:
            return
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            pool = envpool.make_gymnasium(
                self._task,
                num_envs=len(rows),
                num_threads=min(self._threads, len(rows)),
                seed=[_fitted(seeds.get(row, secrets.randbits(31))) for row in rows],
                **self._keywords,
            )
            _ = pool.observation_space  # which it would build in its first reset, and warn
        for place, row in enumerate(rows):
            self._pools.move(row, Slot(pool, place))


def _fitted(seed: int) -> int:
    return seed if seed < _SEEDS else int(np.random.SeedSequence(seed).generate_state(1)[0]) >> 1
