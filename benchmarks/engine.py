"""Races the engine on cheap and uneven environments, and times restores. Use a quiet machine.

    python benchmarks/engine.py [cheap] [uneven] [search] [--rounds N]

It exits with 1 if a floor is missed.
"""

import argparse
import contextlib
import functools
import statistics
import sys
import time
import tracemalloc

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv

import envloom
from envloom.tools.bench.race import Ratio, race, repeating, stepping

UNEVEN_ENVS, BATCH_SIZE, SEARCH_ROWS, ARCHIVED = 32, 8, 32, 1000
MOST_KB_A_STATE = 64


class Uneven(gymnasium.Env):
    """Waits 1 ms in a step, and 50 ms in one of twenty, as for a simulator in another process."""

    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        time.sleep(0.05 if self.np_random.random() < 0.05 else 0.001)
        return 0, 0.0, False, False, {}


def holds(label, rates, floor):
    ours, theirs = rates.values()
    ratio = Ratio.of(ours, theirs)
    speeds = ", ".join(f"{name} {statistics.median(own):,.0f}/s" for name, own in rates.items())
    print(f"{label}: {ratio}, floor {floor}× ({speeds})", flush=True)
    return ratio.median >= floor


def cheap(rounds):
    factory = functools.partial(gymnasium.make, "CartPole-v1")
    for size, floor in ((64, 1.2), (512, 1.45)):
        with (
            envloom.make_vec(factory, size) as ours,
            contextlib.closing(SyncVectorEnv([factory] * size)) as theirs,
        ):
            contenders = {}
            for name, envs in (("envloom", ours), ("SyncVectorEnv", theirs)):
                envs.reset(seed=0)
                contenders[name] = stepping(envs, envs.single_action_space, size)
            yield holds(f"{size} CartPoles from a factory", race(contenders, rounds, 0.5), floor)


def uneven(rounds):
    with envloom.make_vec(Uneven, UNEVEN_ENVS, workers=UNEVEN_ENVS) as envs:
        envs.reset(seed=0)
        actions = np.zeros(UNEVEN_ENVS, int)

        def first_few():
            envs.send(actions[:BATCH_SIZE], envs.recv(batch_size=BATCH_SIZE)[4]["env_id"])

        def by_batch_size(seconds):
            envs.send(actions)
            rate = repeating(first_few, BATCH_SIZE)(5 * seconds)
            envs.recv(batch_size=UNEVEN_ENVS)
            return rate

        lockstep = repeating(lambda: envs.step(actions), UNEVEN_ENVS)
        contenders = {"batch_size": by_batch_size, "lockstep": lambda s: lockstep(5 * s)}
        yield holds("32 uneven environments", race(contenders, max(rounds // 3, 3), 0.1), 2)


def search(rounds):
    with envloom.make_vec("atari/breakout", SEARCH_ROWS, protocol="baselines") as envs:
        envs.reset(seed=0)
        state, rows = envs.snapshot(env_ids=0), np.arange(SEARCH_ROWS)
        contenders = {
            "restore": repeating(lambda: envs.restore(state, rows), SEARCH_ROWS),
            "step": stepping(envs, envs.single_action_space, SEARCH_ROWS),
        }
        yield holds("One Atari state into 32 rows, by a step", race(contenders, rounds, 0.3), 0.5)
        tracemalloc.start()
        archive = []
        for _ in range(ARCHIVED):
            envs.step([1], env_ids=[0])
            archive.append(envs.snapshot(env_ids=0))
        each = tracemalloc.get_traced_memory()[0] / len(archive) / 1024
        tracemalloc.stop()
        print(f"An archive of Atari states: {each:.0f} KB each, of {MOST_KB_A_STATE} allowed")
        yield each <= MOST_KB_A_STATE


def main():
    parts = {part.__name__: part for part in (cheap, uneven, search)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    results = [held for name in arguments.parts or parts for held in parts[name](arguments.rounds)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
