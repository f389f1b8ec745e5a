"""An engine on this machine."""

import itertools

from gymnasium.vector import AutoresetMode

from envloom.support import system
from envloom.vector.engine import Engine
from envloom.vector.machine import usable_cores
from envloom.vector.transports.inline import InlineTransport
from envloom.vector.transports.transport import FaultPolicy, ShardMaker


def local_engine(
    maker: ShardMaker,
    start: int,
    stop: int,
    workers: int | None,
    mode: AutoresetMode,
    policy: FaultPolicy,
) -> Engine:
    """Runs environments `start` to `stop` in `workers` processes: by default, one a core."""
    if workers == 0:
        return Engine([InlineTransport(maker, start, stop, mode)], policy, shares=False)
    remedy = "Leave out workers, timeout, start_timeout and on_failure, to step in this process."
    system.require_posix("Workers", remedy)
    from envloom.vector.transports.process import ProcessTransport  # names POSIX's signals

    count = min(workers or usable_cores(), stop - start)
    edges = [start + (stop - start) * worker // count for worker in range(count + 1)]
    transports = [
        ProcessTransport(maker, first, end, mode) for first, end in itertools.pairwise(edges)
    ]
    return Engine(transports, policy, shares=True)
