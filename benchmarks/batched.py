"""Races the batched paths and Doom against their peers. Run it on a quiet machine."""

import contextlib
import functools
import itertools
import runpy
from pathlib import Path

import gymnasium
import numpy as np
from targets import report, run_parts

import envloom
from envloom.core.team import team_of
from envloom.suites.dmc.tasks import TASKS
from envloom.suites.gym.batched_paths import CLASSIC_TASKS
from envloom.suites.gym.mujoco import MUJOCO_TASKS
from envloom.tools.bench import dmc, gym
from envloom.tools.bench.compare import OURS
from envloom.tools.bench.race import race, repeating

NUM_ENVS = 64
WRAPPED = ("HalfCheetah-v4", "Hopper-v5", "Humanoid-v5")
DMC = ("cheetah-run", "walker-walk", "cartpole-swingup")


def against(label, plan, num_envs, rounds, peers):
    with contextlib.ExitStack() as closing:
        contenders = {OURS: gym.started(envloom.make_vec(plan, num_envs), closing)}
        report(label, race(contenders | peers(num_envs, closing), rounds, warm_up_seconds=0.3))


def classic(rounds):
    variants = {"": {}, ", stacked and sticky": {"frame_stack": 4, "sticky_actions": 0.25}}
    for task, num_envs, variant in itertools.product(CLASSIC_TASKS, (64, 1024), variants):
        if task != "CartPole-v0":  # version 1 with another limit
            plan, peer = (
                envloom.describe(task, **variants[variant]),
                functools.partial(gym.envpool_peer, task),
            )
            against(f"{num_envs} of {task}{variant}", plan, num_envs, rounds, peer)


def toy_text(rounds):
    for task in ("Blackjack-v1", "CliffWalking-v1", "FrozenLake-v1", "FrozenLake8x8-v1", "Taxi-v4"):
        against(task, task, NUM_ENVS, rounds, functools.partial(gym.envpool_peer, task))


def dynamics(rounds):
    forage = runpy.run_path(Path(__file__).parents[1] / "examples/forage.py")["Forage"]

    def interpreted(num_envs, closing):
        return {
            "interpreted": gym.started(envloom.make_vec(forage, num_envs, tuned=False), closing)
        }

    against("1,024 of examples/forage.py", forage, 1024, rounds, interpreted)


def gym_mujoco(rounds):
    """Version 4 has the same physics, and so has a dense reward."""
    for task in MUJOCO_TASKS:
        if task.endswith("v5") or (task.startswith("Fetch") and "Dense" not in task):
            against(task, task, NUM_ENVS, rounds, functools.partial(gym.envpool_peer, task))


def wrapped_mujoco(rounds):
    for task in WRAPPED:
        plan = envloom.describe(task, wrappers=[gymnasium.Wrapper])
        peer = functools.partial(gym.envpool_peer, task)
        against(f"{task} under a wrapper", plan, NUM_ENVS, rounds, peer)
        with envloom.make(task) as ours, gymnasium.make(task) as theirs:
            contenders = {OURS: playing(ours), "gymnasium.make": playing(theirs)}
            report(f"one {task}", race(contenders, rounds, warm_up_seconds=0.3))


def playing(env):
    env.reset(seed=0)
    actions = itertools.cycle([env.action_space.sample() for _ in range(1000)])

    def step():
        if any(env.step(next(actions))[2:4]):
            env.reset()

    return repeating(step, 1)


def mujoco(rounds, tasks=DMC, **options):
    for task in tasks:
        peer = functools.partial(gym.envpool_peer, dmc.envpool_name(task))
        plan = envloom.describe(f"dmc/{task}", **options)
        against(plan.name + " under a wrapper" * bool(options), plan, NUM_ENVS, rounds, peer)


def wrapped_dmc(rounds):
    mujoco(rounds, wrappers=[gymnasium.Wrapper])


def dmc_domains(rounds):
    """The tasks of a domain have much the same physics. EnvPool takes minutes to build some."""
    last_of_each = {task.partition("-")[0]: task for task in TASKS}
    mujoco(rounds, [task for task in last_of_each.values() if not task.startswith("lqr")])


def doom(rounds):
    from envloom.tools.bench.doom import batched_peers

    dqn = {"frame_skip": 4, "grayscale": True, "size": 84, "frame_stack": 4}
    for task, options in (("basic", {"frame_skip": 4}), ("health_gathering", dqn)):
        plan = envloom.describe(f"doom/{task}", **options)
        against(f"{plan.name} {options}", plan, 16, rounds, functools.partial(batched_peers, plan))


def smax(rounds):
    with contextlib.ExitStack() as closing:
        contenders = {
            label: fighting(closing.enter_context(envloom.make_vec("smax/3m", NUM_ENVS, **options)))
            for label, options in ((OURS, {}), ("the plain path", {"tuned": False}))
        }
        contenders["JaxMARL under vmap"] = jaxmarl("3m")
        report("smax/3m", race(contenders, rounds, warm_up_seconds=0.5))


def fighting(envs):
    seen, _ = envs.reset(seed=0)
    team, rng = team_of(envs), np.random.default_rng(0)

    def step():
        nonlocal seen
        seen = envs.step(team.sample(seen["action_mask"], rng))[0]

    return repeating(step, envs.num_envs)


def jaxmarl(task):
    """Its own step with its autoreset, and masked random actions, as one compiled call."""
    from envloom.suites.smax.simulator import jax, smax

    env = smax.HeuristicEnemySMAX(scenario=smax.map_name_to_scenario(task))

    def play(key, world):
        key, for_step, *for_agents = jax.random.split(key, 2 + len(env.agents))
        masks = env.get_avail_actions(world)
        actions = {
            agent: jax.random.categorical(own, jax.numpy.log(masks[agent].astype(float)))
            for agent, own in zip(env.agents, for_agents, strict=True)
        }
        seen, world, rewards, ended, _ = env.step(for_step, world, actions)
        return key, world, seen, rewards, ended

    keys = jax.random.split(jax.random.PRNGKey(0), NUM_ENVS)
    worlds, mapped = jax.jit(jax.vmap(env.reset))(keys)[1], jax.jit(jax.vmap(play))

    def step():
        nonlocal keys, worlds
        keys, worlds, *_ = jax.block_until_ready(mapped(keys, worlds))

    for _ in range(2):  # it compiles anew once its inputs are its own outputs
        step()
    return repeating(step, NUM_ENVS)


if __name__ == "__main__":
    run_parts(
        __doc__,
        (classic, toy_text, dynamics, gym_mujoco, wrapped_mujoco, mujoco, wrapped_dmc, doom, smax),
        [dmc_domains],
    )
