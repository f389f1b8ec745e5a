"""Measures the control suites against EnvPool and SyncVectorEnv. Use a quiet machine.

A median over rounds leaves out the rare step at which all of a dm_control batch resets, so each
line also has the ratio of the means. Most of a run goes into building the peers.
"""

import argparse
import contextlib
import statistics

import envloom
from envloom.suites.dmc.tasks import TASKS
from envloom.suites.gym.mujoco import MUJOCO_TASKS
from envloom.tools.bench import dmc, gym
from envloom.tools.bench.compare import OURS
from envloom.tools.bench.race import Ratio, race

NUM_ENVS = 64
PEERS = {"gym": gym, "dmc": dmc}
HEADLINE = ("gym/HalfCheetah-v5", "dmc/cheetah-run", "dmc/walker-walk")
ONE_OF_EACH = (
    *(f"gym/{task}" for task in MUJOCO_TASKS if "v5" in task and f"gym/{task}" not in HEADLINE),
    "dmc/acrobot-swingup",
    "dmc/ball_in_cup-catch",
    "dmc/cartpole-swingup",
    "dmc/finger-spin",
    "dmc/hopper-hop",
    "dmc/humanoid-run",
    "dmc/pendulum-swingup",
    "dmc/quadruped-walk",
    "dmc/reacher-easy",
)
VARIANTS = [f"dmc/{task}" for task in TASKS if f"dmc/{task}" not in HEADLINE + ONE_OF_EACH]
PLAIN = (
    "gym/Pendulum-v1",
    "gym/Taxi-v4",
    "gym/LunarLander-v3",
    "gym/BipedalWalker-v3",
)
BY_ENGINE = (*HEADLINE, "gym/Hopper-v5", "gym/Ant-v5", "gym/Humanoid-v5", "dmc/cartpole-swingup")


def run(name, rounds, peers, targets):
    plan = envloom.describe(name)
    with contextlib.ExitStack() as closing:
        contenders = {OURS: gym.started(envloom.make_vec(plan, NUM_ENVS), closing)}
        rates = race(contenders | peers(plan, closing), rounds, warm_up_seconds=0.4)
    ours, parts = rates.pop(OURS), []
    for peer, theirs in rates.items():
        ratio, of_means = Ratio.of(ours, theirs), statistics.mean(ours) / statistics.mean(theirs)
        missed = f" BELOW {targets[peer]}" if ratio.median < targets.get(peer, 0) else ""
        parts.append(f"{peer} {ratio}, means {of_means:.2f}×{missed}")
    print(f"{name}: {statistics.median(ours):,.0f} steps/s; {'; '.join(parts)}", flush=True)


def batched_peers(plan, closing):
    return PEERS[plan.suite.name].batched_peers(plan, NUM_ENVS, closing)


def one_by_one(plan, closing):
    return {gym.SYNC: PEERS[plan.suite.name].one_by_one(plan, NUM_ENVS, closing)}


def both_engines(plan, closing):
    """To see whether `workers=None` chooses well."""
    choices = {"threads": {"workers": 0}, "processes": {"timeout": 60}}
    return {
        label: gym.started(envloom.make_vec(plan, NUM_ENVS, **options), closing)
        for label, options in choices.items()
    }


PARTS = {
    "headline": (HEADLINE, batched_peers, {gym.ENVPOOL: 1.3}),
    "domains": (ONE_OF_EACH, batched_peers, {gym.ENVPOOL: 1.0}),
    "variants": (VARIANTS, batched_peers, {gym.ENVPOOL: 1.0}),
    "plain": (PLAIN, one_by_one, {gym.SYNC: 1.6}),
    "workers": (BY_ENGINE, both_engines, {}),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="headline", choices=PARTS)
    parser.add_argument("--tasks", nargs="+", help="in place of the part's own")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    names, peers, targets = PARTS[arguments.part]
    for name in arguments.tasks or names:
        run(name, arguments.rounds, peers, targets)
