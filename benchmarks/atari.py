"""Measures the Atari figures in docs/performance.md. Run it on a quiet machine."""

import contextlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from unittest import mock

from targets import contender, report, run_parts, started

import envloom
from envloom.compiled.crew import Crew
from envloom.protocols import protocols_of
from envloom.tools.bench.atari import pools
from envloom.tools.bench.compare import OURS
from envloom.tools.bench.race import Ratio, race

GAMES = ("breakout", "pong", "ms_pacman")
ATARI_57 = [name.removeprefix("atari/") for name in envloom.GAME_SETS["atari57"]]


def against_pools(games, num_envs, rounds):
    leads = {}
    for game in games:
        with contextlib.ExitStack() as closing:
            ours = contender(started(closing, f"atari/{game}", num_envs, protocol="gymnasium"))
            peers = pools(game, num_envs, closing)
            rates = race({OURS: ours, **peers}, rounds, warm_up_seconds=0.3)
        report(f"{num_envs} of {game}", rates)
        leads[game] = min(Ratio.of(rates[OURS], rates[name]).median for name in peers)
    worst, best = min(leads, key=leads.get), max(leads, key=leads.get)
    mean = statistics.geometric_mean(leads.values())
    print(
        f"against the faster pool: geometric mean {mean:.2f}×, "
        f"worst {leads[worst]:.2f}× ({worst}), best {leads[best]:.2f}× ({best})"
    )


def atari57(rounds):
    against_pools(ATARI_57, 32, rounds)


def eight(rounds):
    against_pools(ATARI_57[::6], 8, rounds)


def protocols(rounds):
    for protocol in protocols_of("atari"):
        with contextlib.ExitStack() as closing:
            ours = contender(started(closing, "atari/qbert", 32, protocol=protocol))
            peer = {
                name: run for name, run in pools("qbert", 32, closing).items() if "EnvPool" in name
            }
            report(protocol, race({OURS: ours, **peer}, rounds, warm_up_seconds=0.3))


def serial_share(rounds):
    """On one thread, all the time outside the call that threads would share counts as serial."""
    shared = 0.0

    def timed(self, *arguments, run=Crew.run):
        nonlocal shared
        began = time.thread_time()
        run(self, *arguments)
        shared += time.thread_time() - began

    for protocol, game in itertools.product(("gymnasium", "baselines"), GAMES):
        with contextlib.ExitStack() as closing:
            closing.enter_context(mock.patch("envloom.makers.shards.usable_cores", return_value=1))
            closing.enter_context(mock.patch.object(Crew, "run", timed))
            envs = started(closing, f"atari/{game}", 256, protocol=protocol)
            run = contender(envs)
            for _ in range(150):  # until games end at their usual rate
                envs.step(envs.action_space.sample())
            shared, began = 0.0, time.thread_time()
            rate = run(0.2 * rounds)
            serial = 1 - shared / (time.thread_time() - began)
        estimates = (f"{rate / (serial + (1 - serial) / n):,.0f} on {n}" for n in (16, 64))
        print(
            f"{protocol}, {game}: {serial:.1%} serial; {rate:,.0f} steps/s on one core, "
            f"so by Amdahl's law {' and '.join(estimates)}"
        )


def start(rounds):
    """Seconds from `make_vec` to the end of a reset, with an empty cache and then a full one."""
    script = (
        "import envloom, sys, time\n"
        "make_vec, began = envloom.make_vec, time.perf_counter()\n"
        "envs = make_vec('atari/breakout', 32, protocol='baselines', workers=int(sys.argv[1]))\n"
        "envs.reset()\n"
        "print(time.perf_counter() - began)"
    )
    for workers in ("0", "32"):
        with tempfile.TemporaryDirectory() as cache:
            command, variables = (
                [sys.executable, "-c", script, workers],
                {**os.environ, "NUMBA_CACHE_DIR": cache},
            )
            first, later = (
                float(subprocess.check_output(command, env=variables)) for _ in range(2)
            )
        print(f"{workers} workers: {first:.1f} s at first, and then {later:.2f} s")


def memory(rounds):
    script = (
        "import envloom, numpy, psutil, sys\n"
        "n = int(sys.argv[1])\n"
        "envs = envloom.make_vec('atari/breakout', n, protocol=sys.argv[2], seed=0)\n"
        "envs.reset()\n"
        "for _ in range(250): observations = envs.step(numpy.random.randint(4, size=n))[0]\n"
        "print(psutil.Process().memory_full_info().pss / 1e6)"
    )
    for protocol in ("gymnasium", "baselines", "dreamerv3", "efficientzero"):
        few, many = (
            float(subprocess.check_output([sys.executable, "-c", script, str(n), protocol]))
            for n in (32, 288)
        )
        print(f"{protocol}: {(many - few) / 256:.2f} MB for each further environment")


if __name__ == "__main__":
    run_parts(__doc__, (atari57, eight, protocols, serial_share, start, memory))
