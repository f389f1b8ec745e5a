"""Races the Atari core beneath `make`, wrappers, ALE ids and scripts. Use a quiet machine."""

import contextlib

import gymnasium
from targets import contender, report, run_parts, started

import envloom
from envloom.suites.atari.acceleration import building
from envloom.tools.bench.atari import pools, wrapper_stack
from envloom.tools.bench.compare import OURS
from envloom.tools.bench.race import race, repeating

GAMES = ("assault", "krull", "road_runner")


def alone(env):
    env.reset(seed=0)
    actions = env.np_random.integers(env.action_space.n, size=1 << 12).tolist()

    def step():
        actions.append(action := actions.pop(0))
        if any(env.step(action)[2:4]):
            env.reset()

    return repeating(step, 1)


def against(label, ours, theirs, rounds):
    report(label, race({OURS: alone(ours), "on ALE": alone(theirs)}, rounds, warm_up_seconds=0.3))


def make(rounds):
    """Floor 7×, goal 12×."""
    for game in GAMES:
        ours = envloom.make(f"atari/{game}", protocol="gymnasium")
        against(f"make, {game}", ours, wrapper_stack(game, "gymnasium"), rounds)


def wrapped(rounds):
    """Floor 5× EnvPool, goal 8×."""
    options = {"protocol": "gymnasium", "wrappers": [gymnasium.Wrapper]}
    for game in GAMES:
        with contextlib.ExitStack() as closing:
            ours = contender(started(closing, f"atari/{game}", 32, **options))
            rates = race({OURS: ours, **pools(game, 32, closing)}, rounds, warm_up_seconds=0.3)
        report(f"32 of {game} under a wrapper", rates)


def ids(rounds):
    """Floor 3.5×, goal 7×."""
    for game in GAMES:
        name = f"ALE/{game.title().replace('_', '')}-v5"
        against(name, envloom.make(name), gymnasium.make(name), rounds)


def scripts(rounds):
    """Floor 2×, goal 3×. `building` is `accelerate` for one block."""
    from stable_baselines3.common.atari_wrappers import AtariWrapper

    for game in GAMES:
        name = f"{game.title().replace('_', '')}NoFrameskip-v4"
        for wrapper in (gymnasium.wrappers.AtariPreprocessing, AtariWrapper):

            def factory(name=name, wrapper=wrapper):
                return gymnasium.wrappers.FrameStackObservation(wrapper(gymnasium.make(name)), 4)

            with building(on_core=True):
                accelerated = factory()
            label = f"{wrapper.__name__}, {game}"
            against(f"{label}, accelerated", accelerated, factory(), rounds)
            against(f"{label}, as a factory", envloom.make(factory), factory(), rounds)


if __name__ == "__main__":
    run_parts(__doc__, (make, wrapped, ids, scripts))
