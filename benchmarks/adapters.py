"""Races what lies on top of a vector: a JAX scan, a Minari data set and a replay memory."""

import contextlib
import os
import statistics
import tempfile
import warnings

from targets import contender, report, run_parts, started

import envloom
from envloom.tools.bench.compare import OURS
from envloom.tools.bench.race import race, repeating
from envloom.vector.machine import usable_cores

NUM_ENVS, SCAN_LENGTH = 32, 50


def scanning(handle, step, num_actions):
    """The scan reads each observation, so that neither side can leave them out."""
    import jax

    def act(handle, actions):
        handle, (observations, *_) = step(handle, actions)
        return handle, observations[:, -1, 42, 42]

    scan = jax.jit(lambda handle, actions: jax.lax.scan(act, handle, actions))
    actions = jax.random.randint(jax.random.key(0), (SCAN_LENGTH, NUM_ENVS), 0, num_actions)
    jax.block_until_ready(scan(handle, actions))
    return repeating(lambda: jax.block_until_ready(scan(handle, actions)), SCAN_LENGTH * NUM_ENVS)


def scan(rounds):
    import envpool

    for game in ("Pong", "Seaquest", "Breakout"):
        with contextlib.ExitStack() as closing:
            envs, twin = (
                started(closing, f"ALE/{game}-v5", NUM_ENVS, protocol="envpool") for _ in "ab"
            )
            pool = envpool.make_gymnasium(
                f"{game}-v5", num_envs=NUM_ENVS, num_threads=usable_cores()
            )
            closing.callback(pool.close)
            pool.reset()
            handle, _, step = envloom.adapters.to_jax(envs)
            pool_handle, _, _, pool_step = pool.xla()
            num_actions = int(envs.single_action_space.n)
            contenders = {
                OURS: scanning(handle, step, num_actions),
                "EnvPool's XLA interface": scanning(pool_handle, pool_step, num_actions),
                "its own step from Python": contender(twin),
            }
            report(f"{game} in a scan", race(contenders, rounds, warm_up_seconds=0.5))


def on_top(label, wrap, tasks, rounds):
    for name, options in tasks.items():
        with contextlib.ExitStack() as closing:
            bare, inner = (started(closing, name, NUM_ENVS, **options) for _ in "ab")
            wrapped = closing.enter_context(wrap(inner))
            wrapped.reset()
            contenders = {OURS: contender(wrapped), "the vector alone": contender(bare)}
            rates = race(contenders, rounds, warm_up_seconds=1.0)
            # Episodes are written as they end, so a median of short turns would miss that work.
            ours, alone = map(statistics.mean, rates.values())
            print(f"{label}, {name}: {ours:,.0f} steps/s, {ours / alone:.2f}× the vector alone")


def minari(rounds):
    tasks = {"atari/ms_pacman": {}, "HalfCheetah-v5": {}, "CartPole-v1": {}}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        os.environ["MINARI_DATASETS_PATH"] = folder
        on_top("Minari", envloom.adapters.to_minari, tasks, rounds)


def replay(rounds):
    tasks = {"atari/pong": {"protocol": "cleanrl"}, "atari/seaquest": {"protocol": "dopamine"}}
    on_top("Replay", lambda envs: envloom.Replay(envs, 20_000), tasks, rounds)


if __name__ == "__main__":
    run_parts(__doc__, (scan, minari, replay))
