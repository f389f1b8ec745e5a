"""Crafter and Meta-World against SyncVectorEnv. Run it on a quiet machine.

A suite that is not installed is passed over, so run it in Meta-World's environment too.
"""

import contextlib
import functools

import gymnasium
import numpy as np
from targets import report, run_parts

import envloom
from envloom.suites import suite_problem
from envloom.tools.bench.race import race, stepping

NUM_ENVS = 8


class CrafterEnv(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (64, 64, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(17)

    def __init__(self, seed):
        import crafter

        self.game = crafter.Env(seed=seed)

    def reset(self, *, seed=None, options=None):
        return self.game.reset(), {}

    def step(self, action):
        frame, reward, done, info = self.game.step(action)
        return frame, reward, done, False, info


def against_sync(name, upstream, rounds, turn_seconds):
    """A turn must be long enough to hold its share of resets."""
    if problem := suite_problem(name.partition("/")[0]):
        print(f"{name}: {problem}")
        return
    factories = [functools.partial(upstream, seed) for seed in range(NUM_ENVS)]
    with (
        envloom.make_vec(name, NUM_ENVS) as ours,
        contextlib.closing(gymnasium.vector.SyncVectorEnv(factories)) as theirs,
    ):
        contenders = {}
        for label, envs in (("envloom", ours), ("SyncVectorEnv", theirs)):
            envs.reset(seed=0)
            run = stepping(envs, envs.single_action_space, NUM_ENVS)
            contenders[label] = lambda seconds, run=run: run(max(seconds, turn_seconds))
        report(name, race(contenders, rounds), "envloom")


def crafter(rounds):
    against_sync("crafter/reward", CrafterEnv, rounds, 3)


def metaworld(rounds):
    def upstream(task, seed):
        return gymnasium.make(
            "metaworld:Meta-World/MT1", env_name=f"{task}-v3", seed=seed, disable_env_checker=True
        )

    for task in ("push", "reach"):  # the reward of the first reads contacts
        against_sync(f"metaworld/{task}", functools.partial(upstream, task), rounds, 2)


if __name__ == "__main__":
    run_parts(__doc__, (crafter, metaworld))
