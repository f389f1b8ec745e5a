"""Races one task of each suite through each way in, against the fastest peer that has it.

The peers are those of `envloom bench`. Run it on a quiet machine.
"""

import contextlib
import functools
import itertools
import multiprocessing
import statistics
import time

import ale_py
import gymnasium
import minigrid
from batched import playing
from targets import contender, run_parts, started

import envloom
from envloom.adapters import to_sb3
from envloom.tools.bench.atari import wrapper_stack
from envloom.tools.bench.compare import OURS, fastest_peers
from envloom.tools.bench.race import Ratio, race, random_batches, stepping

gymnasium.register_envs(ale_py)
gymnasium.register_envs(minigrid)

PLANS = {
    "atari/breakout": {"protocol": "gymnasium"},
    "CartPole-v1": {},
    "FrozenLake-v1": {},
    "minigrid/DoorKey-8x8": {"image_only": True},
    "HalfCheetah-v5": {},
    "dmc/cheetah-run": {},
    "procgen/coinrun": {},
    "doom/basic": {"frame_skip": 4, "size": 84, "grayscale": True},
}
UPSTREAM = {
    "atari/breakout": functools.partial(wrapper_stack, "breakout", "gymnasium"),
    "minigrid/DoorKey-8x8": functools.partial(gymnasium.make, "MiniGrid-DoorKey-8x8-v0"),
    **{
        name: functools.partial(gymnasium.make, name)
        for name in ("CartPole-v1", "FrozenLake-v1", "HalfCheetah-v5")
    },
}
SLOW_TO_BUILD = ("atari", "doom")
"""Their peers take minutes to build 1,024 environments, so these stop at 64."""


def report(label, rates):
    peer = max(rates.keys() - {OURS}, key=lambda name: statistics.median(rates[name]))
    ours = statistics.median(rates[OURS])
    print(f"{label}: {ours:,.0f} steps/s; {peer} {Ratio.of(rates[OURS], rates[peer])}", flush=True)


def against_peers(way, build, sizes, rounds):
    def one_row(name, num_envs):
        plan = envloom.describe(name, **PLANS[name])
        with contextlib.ExitStack() as closing:
            contenders = {OURS: build(closing, plan, num_envs)}
            contenders |= fastest_peers(plan, num_envs, closing)
            report(f"{way}, {num_envs} of {name}", race(contenders, rounds, warm_up_seconds=0.2))

    for name, num_envs in itertools.product(PLANS, sizes):
        if num_envs <= 64 or not name.startswith(SLOW_TO_BUILD):
            # A process for each, since a closed EnvPool of 1,024 cheetahs still holds gigabytes.
            row = multiprocessing.get_context("fork").Process(target=one_row, args=(name, num_envs))
            row.start()
            row.join()
            if row.exitcode:
                raise SystemExit(f"{way}, {num_envs} of {name}, ended with status {row.exitcode}.")


def make(rounds):
    for name, upstream in UPSTREAM.items():
        with envloom.make(name, **PLANS[name]) as ours, upstream() as theirs:
            contenders = {OURS: playing(ours), "Gymnasium": playing(theirs)}
            report(f"make, {name}", race(contenders, rounds, warm_up_seconds=0.2))


def make_vec(rounds):
    def build(closing, plan, num_envs):
        return contender(started(closing, plan, num_envs))

    against_peers("make_vec", build, (4, 64, 1024), rounds)


def sb3(rounds):
    """The peer has no adapter, so it builds none of the dicts that SB3 wants for each row."""

    def build(closing, plan, num_envs):
        envs = to_sb3(started(closing, plan, num_envs, autoreset_mode="SameStep"))
        envs.reset()
        return stepping(envs, envs.action_space, num_envs)

    against_peers("to_sb3", build, (4, 64, 1024), rounds)


def evaluate(rounds):
    """Whole calls, with their building and closing, against a peer that is already running."""

    def build(closing, plan, num_envs):
        with envloom.make(plan) as env:
            actions = random_batches(env.action_space, num_envs)

        def policy(observations):
            return next(actions)

        def run(seconds):
            began = time.perf_counter()
            played = envloom.evaluate(
                policy, plan, episodes=2 * num_envs, num_envs=num_envs, progress=False
            )
            return played.steps.sum() / (time.perf_counter() - began)

        return run

    against_peers("evaluate", build, (4, 64), max(rounds // 7, 1))


if __name__ == "__main__":
    run_parts(__doc__, (make, make_vec, sb3, evaluate))
