"""Races randomised vectors against the same ones without. Run it on a quiet machine."""

import contextlib

from targets import contender, report, run_parts, started

from envloom.tools.bench.compare import OURS
from envloom.tools.bench.race import race

MASSES = {"model.body_mass": {"scale": [0.5, 1.5]}}


def against_fixed(task, num_envs, ranges, rounds):
    with contextlib.ExitStack() as closing:
        contenders = {
            OURS: contender(started(closing, task, num_envs, randomize=ranges)),
            "not randomised": contender(started(closing, task, num_envs)),
        }
        report(f"{num_envs} of {task}, {ranges}", race(contenders, rounds, warm_up_seconds=0.3))


def cart_pole(rounds):
    for num_envs in (64, 1024):
        against_fixed("CartPole-v1", num_envs, {"gravity": [5, 15]}, rounds)


def hopper(rounds):
    against_fixed("Hopper-v5", 64, MASSES, rounds)


def walker(rounds):
    against_fixed("dmc/walker-walk", 64, MASSES, rounds)


if __name__ == "__main__":
    run_parts(__doc__, (cart_pole, hopper, walker))
