"""The cores and memory that this process may use, within a container's limits."""

import contextlib
import gc
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from envloom.env.pipeline import Pipeline
from envloom.errors import UnsupportedError
from envloom.support import system
from envloom.vector.buffers import ShardSpec, StepBuffers
from envloom.vector.shard import Shard, spec_of

_ROOT = Path("/")
_WARM_AFTER = 4
"""The first few environments also load libraries and fill caches."""
_WEIGH_EVERY = 32
_MANY = 512


def usable_cores() -> int:
    """The cores of the affinity mask, or as many as a CPU quota keeps busy."""
    has_mask = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_mask else os.cpu_count() or 1
    for group in _control_groups("cpu"):
        numbers = _numbers(group, "cpu.max") or _numbers(
            group, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        if numbers and numbers[0] > 0:
            cores = min(cores, math.ceil(numbers[0] / numbers[1]))
    return cores


def usable_memory() -> int:
    limits = [system.physical_memory()]
    for group in _control_groups("memory"):
        limits += _numbers(group, "memory.max") + _numbers(group, "memory.limit_in_bytes")
    return min(limits)


def require_memory(spec: ShardSpec, num_envs: int, bytes_each: int = 0) -> None:
    """Refuse environments whose buffers, with `bytes_each` of their own, cannot fit."""
    # The buffers hold two batches. Once play begins, the stages and the caller hold one each.
    needed = 2 * StepBuffers.bytes_needed(spec, num_envs) + num_envs * bytes_each
    if needed > (usable := usable_memory()):
        raise UnsupportedError(
            f"{num_envs} of these environments need {needed / 2**30:.1f} GB of memory, and this "
            f"process may use {usable / 2**30:.1f} GB. Lower num_envs, size or frame_stack."
        )


def weigh_batch(open_shard: Callable[[int], Shard], num_envs: int) -> None:
    """Refuse `num_envs` rows that cannot fit, by a few. A batch makes all its rows in one call."""
    with contextlib.closing(open_shard(1)) as first:
        require_memory(first.spec, num_envs)
        gc.collect()  # or garbage that goes meanwhile would hide what they take
        before = system.resident_bytes()
        with contextlib.closing(open_shard(_WEIGH_EVERY)) as shard:
            require_memory(shard.spec, num_envs, (system.resident_bytes() - before) // _WEIGH_EVERY)


class MemoryGauge:
    """Watches a shard build its `size` environments, and stops it if all `num_envs` cannot fit."""

    def __init__(self, size: int, num_envs: int, are_alike: bool) -> None:
        self._size = size
        self._are_alike = are_alike
        self._num_envs = num_envs
        self._built = self._bytes_before = 0

    def passed(self, env: Pipeline) -> Pipeline:
        """The environment just built, which is closed if the rest are refused."""
        built = self._built = self._built + 1
        try:
            if built == 1:
                require_memory(spec_of(env), self._num_envs)
            elif built == _WARM_AFTER:
                if self._size >= _MANY:
                    gc.collect()
                self._bytes_before = system.resident_bytes()
            elif built <= self._size and built % _WEIGH_EVERY == 0:
                each = (system.resident_bytes() - self._bytes_before) // (built - _WARM_AFTER)
                # The rest of a mixed vector may be lighter, so only those that are built count.
                share = 1 if self._are_alike else built / self._size
                require_memory(spec_of(env), self._num_envs, int(each * share))
        except UnsupportedError:
            env.close()
            raise
        return env


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's control group and those above it, since a limit on any of them applies."""
    listing = ""
    with contextlib.suppress(OSError):  # only Linux has them
        listing = (_ROOT / "proc/self/cgroup").read_text()
    for line in listing.splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = _ROOT / "sys/fs/cgroup" / controllers
            mount = mount if mount.is_dir() else mount.with_name(controller)
            # A container is shown the host's path, but only the end of it is mounted there.
            parts = Path(name).parts[1:]
            ends = (Path(*parts[at:]) for at in range(len(parts)))
            group = next((end for end in ends if (mount / end).is_dir()), Path(*parts))
            yield from (mount / level for level in (group, *group.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """Empty where the files are absent or say "max"."""
    with contextlib.suppress(OSError, ValueError):
        return [int(word) for file in files for word in (group / file).read_text().split()]
    return []
