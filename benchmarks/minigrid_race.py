"""Races MiniGrid and BabyAI against EnvPool, in random play. Run it on a quiet machine."""

import contextlib

import envpool
from targets import report, run_parts

import envloom
from envloom.tools.bench.compare import OURS
from envloom.tools.bench.gym import ENVPOOL, started
from envloom.tools.bench.race import race, stepping
from envloom.vector.machine import usable_cores

NUM_ENVS = 64
MINIGRID = ("MiniGrid-DoorKey-8x8-v0", "MiniGrid-KeyCorridorS3R2-v0", "MiniGrid-MultiRoom-N6-v0")
BABYAI = ("BabyAI-GoToLocal-v0", "BabyAI-BossLevel-v0")


def against_envpool(ids, rounds, **limit):
    for env_id in ids:
        with contextlib.ExitStack() as closing:
            ours = envloom.make_vec(f"minigrid/{env_id}", NUM_ENVS, **limit)
            pool = envpool.make_gymnasium(
                env_id, num_envs=NUM_ENVS, num_threads=usable_cores(), **limit
            )
            closing.callback(pool.close)
            pool.reset()
            theirs = stepping(pool, pool.action_space, NUM_ENVS)
            contenders = {OURS: started(ours, closing), ENVPOOL: theirs}
            report(f"{env_id} {limit or ''}", race(contenders, rounds, warm_up_seconds=0.3))


def minigrid(rounds):
    against_envpool(MINIGRID, rounds)


def short(rounds):
    """Episodes as short as a trained agent's, so that drawing levels counts."""
    against_envpool(MINIGRID, rounds, max_episode_steps=20)


def babyai(rounds):
    against_envpool(BABYAI, rounds)


if __name__ == "__main__":
    run_parts(__doc__, (minigrid, short, babyai))
