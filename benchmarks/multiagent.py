"""32 games of MPE with a row for each agent, against SuperSuit's vectors. Use a quiet machine."""

import contextlib
import importlib

import supersuit
from targets import report, run_parts

import envloom
from envloom.tools.bench.race import race, stepping
from envloom.vector.machine import usable_cores

GAMES = 32


def against_supersuit(task, rounds):
    module = importlib.import_module(f"mpe2.{task}")
    game = module.parallel_env()
    if len({game.observation_space(agent).shape for agent in game.possible_agents}) > 1:
        game = supersuit.pad_observations_v0(game)
    rows = supersuit.pettingzoo_env_to_vec_env_v1(game)
    # SuperSuit forks, so it goes first, and its workers inherit none of envloom's pipes.
    vectors = {
        f"SuperSuit, num_cpus={cpus}": supersuit.concat_vec_envs_v1(rows, GAMES, num_cpus=cpus)
        for cpus in (usable_cores(), 2 * usable_cores(), 0)
    }
    for label, config in (("envloom", f"mpe/{task}"), ("envloom, by factory", module.parallel_env)):
        games = envloom.make_vec(config, GAMES, pad=True, autoreset_mode="SameStep")
        vectors[label] = envloom.per_agent(games)
    with contextlib.ExitStack() as closing:
        contenders = {}
        for label, envs in vectors.items():
            closing.callback(envs.close)
            envs.reset(seed=0)
            contenders[label] = stepping(envs, rows.action_space, envs.num_envs)
        report(task, race(contenders, rounds), "envloom")


def spread(rounds):
    against_supersuit("simple_spread_v4", rounds)


def tag(rounds):
    against_supersuit("simple_tag_v4", rounds)


if __name__ == "__main__":
    run_parts(__doc__, (spread, tag))
