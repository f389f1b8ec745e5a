"""Races each batched source against itself, driven directly. Run it on a quiet machine.

`craftax` checks, and does not race: it compiles for minutes, and needs the `craftax` extra.
"""

import contextlib
import itertools

import gymnasium
import numpy as np
from targets import report, run_parts

import envloom
from envloom.tools.bench.compare import OURS, compare
from envloom.tools.bench.race import race, repeating, stepping

MANY = 1024


def against(label, envs, direct, rounds):
    with envs:
        envs.reset(seed=0)
        ours = stepping(envs, envs.single_action_space, envs.num_envs)
        report(label, race({OURS: ours, "its own step": direct}, rounds))


def envpool(rounds):
    for task in ("LunarLander-v3", "BipedalWalker-v3", "highway-fast-v0"):
        report(f"64 of envpool/{task}", compare(envloom.describe(f"envpool/{task}"), 64, rounds))


def procgen(rounds):
    for game in ("coinrun", "bigfish", "starpilot"):
        report(f"64 of procgen/{game}", compare(envloom.describe(f"procgen/{game}"), 64, rounds))


def numpy_vector(rounds):
    with contextlib.closing(gymnasium.make_vec("CartPole-v1", MANY)) as theirs:
        theirs.reset(seed=0)
        direct = stepping(theirs, theirs.single_action_space, MANY)
        ours = envloom.wrap(gymnasium.make_vec("CartPole-v1", MANY))
        against(f"{MANY} of CartPoleVectorEnv", ours, direct, rounds)


def own_steps(env, seeds, batches):
    """One jitted call a step, which splits the keys too. Its results come back to NumPy."""
    import jax

    params, split = env.default_params, jax.vmap(jax.random.split)

    @jax.jit
    def step(keys, state, actions, params):
        keys, drawn = split(keys).swapaxes(0, 1)
        return keys, jax.vmap(env.step, (0, 0, 0, None))(drawn, state, actions, params)

    keys, drawn = split(jax.vmap(jax.random.PRNGKey)(np.array(seeds))).swapaxes(0, 1)
    seen, state = jax.jit(jax.vmap(env.reset, (0, None)))(drawn, params)
    yield np.asarray(seen)
    params = jax.device_put(params)
    for actions in batches:
        keys, (seen, state, rewards, done, _) = step(keys, state, actions, params)
        yield np.asarray(seen), np.asarray(rewards), np.asarray(done)


def gymnax(rounds):
    from gymnax import make

    for task in ("CartPole-v1", "Breakout-MinAtar"):
        envs = envloom.make_vec(f"gymnax/{task}", MANY)
        batches = itertools.cycle([envs.action_space.sample() for _ in range(64)])
        direct = repeating(own_steps(make(task)[0], range(MANY), batches).__next__, MANY)
        against(f"{MANY} of gymnax/{task}", envs, direct, rounds)


def craftax(rounds, task="Craftax-Classic-Symbolic-v1"):
    from craftax.craftax_env import make_craftax_env_from_name

    with envloom.make_vec(f"craftax/{task}", 2, autoreset_mode="SameStep") as envs:
        envs.action_space.seed(0)
        batches = [envs.action_space.sample() for _ in range(600)]
        theirs = own_steps(make_craftax_env_from_name(task, auto_reset=True), [0, 1], batches)
        np.testing.assert_array_equal(envs.reset(seed=0)[0], next(theirs))
        scores, games = np.zeros(2), 0
        for actions, (seen, rewards, done) in zip(batches, theirs, strict=True):
            ours = envs.step(actions)
            for pair in zip(ours[:3], (seen, rewards, done), strict=True):
                np.testing.assert_array_equal(*pair)
            scores += rewards
            for row in done.nonzero()[0]:
                assert ours[4]["final_info"]["outcome"]["score"][row] == scores[row]
                scores[row], games = 0, games + 1
                envs.restore(envs.snapshot())
    print(f"{games} games of craftax/{task} equal Craftax's own.")


if __name__ == "__main__":
    run_parts(__doc__, (envpool, procgen, numpy_vector, gymnax), on_request=[craftax])
