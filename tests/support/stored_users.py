"""The users' environments of samples/users. Those files name this code, so it must not change."""

import functools
import sqlite3
import types

import gymnasium
import numpy as np
from gymnasium import wrappers

import envloom

from .state_kinds import KEPT, REFUSED, Mixed, Way

ARGUMENTS = types.SimpleNamespace(difficulty=0)
LATE = []


class SharedInTwoWays(Way):
    def build(self, env):
        self.heights = heights = np.zeros(7)
        self.highest = lambda: heights.max()

    def move(self, env, action):
        self.heights[action] += 1
        ARGUMENTS.difficulty += action
        if env.steps > 7:
            LATE.append(action)
        return self.highest() + ARGUMENTS.difficulty + len(LATE)


def counter(stride):
    total = 0

    def add(amount):
        nonlocal total
        total += stride * amount
        return total

    return add


class ClosuresOfOneName(Way):
    def build(self, env):
        self.slow, self.fast = counter(1), counter(10)

    def move(self, env, action):
        return self.slow(action) - 2 * self.fast(action)


class EngineOfAnEpisode(Way):
    def build(self, env):
        self.episodes = 0

    def begin(self, env):
        self.episodes += 1
        self.engine = sqlite3.connect(":memory:")
        self.engine.execute(f"pragma user_version = {env.np_random.integers(9) + self.episodes}")

    move = (KEPT | REFUSED)["CounterBesideAnEngine"].move


class Borrows(gymnasium.Wrapper):
    def reset(self, **keywords):
        result = self.env.reset(**keywords)
        self.bag, self.generator = self.unwrapped.ways[0].bag, self.np_random
        return result

    def step(self, action):
        self.bag.append(self.generator.random() + self.np_random.random())
        return self.env.step(action)


class Slips(gymnasium.ActionWrapper):
    def action(self, action):
        return self.action_space.sample() if self.np_random.random() < 0.5 else action


class DrawsGravity(gymnasium.Wrapper):
    def reset(self, **keywords):
        result = self.env.reset(**keywords)
        self.unwrapped.model.opt.gravity[2] = -self.np_random.uniform(5, 15)
        self.unwrapped.model.opt.timestep *= 1.01
        self.height = self.unwrapped.data.qpos[1:2]
        return result

    def step(self, action):
        observation, _, *rest = self.env.step(action)
        return observation, float(self.height[0]), *rest


def own_hopper():
    from gymnasium.envs.mujoco.hopper_v5 import HopperEnv

    return DrawsGravity(type("OwnHopper", (HopperEnv,), {"__module__": __name__})())


def own_lander():
    from gymnasium.envs.box2d import LunarLander

    class Windier(LunarLander):
        def reset(self, **keywords):
            self.wind_power += 1
            return super().reset(**keywords)

    return wrappers.TimeLimit(Windier(enable_wind=True), 9)


def class_in_a_closure():
    steps, seen = 0, {}

    class Counts(gymnasium.RewardWrapper):
        def reward(self, reward):
            nonlocal steps
            steps += 1
            seen[steps % 3] = seen.get(steps % 3, 0) + steps
            return steps + sum(seen.values())

    return Counts(gymnasium.make("CartPole-v1"))


class Old:
    observation_space = action_space = gymnasium.spaces.Discrete(9)

    def seed(self, seed):
        self.rng, self.trail = np.random.RandomState(seed), []

    def reset(self):
        self.trail.append(0)
        return 0

    def step(self, action):
        self.trail[-1] += action + self.rng.randint(3)
        return self.trail[-1] % 9, sum(self.trail), self.trail[-1] > 40, {}


class Wrapper:
    def __init__(self, env):
        self.env, self.steps = env, 0

    def __getattr__(self, name):
        return getattr(vars(self).get("env"), name)

    def step(self, action):
        self.steps += 1
        return self.env.step((action + self.steps) % 9)


def seaquest():
    import minatar.gym

    return minatar.gym.BaseEnv("seaquest")


def mixed(*ways, **options):
    return lambda: envloom.make(functools.partial(Mixed, ways), **options)


def of(config, **options):
    return functools.partial(envloom.make, config, **options)


def of_id(name):
    return of(functools.partial(gymnasium.make, name))


_WAYS = KEPT | REFUSED
_NAMES = """Rectangle Views Aliases SetInOrder WordsLookedUp ClosureOfTheConstructor
ClosuresOfAnEpisode ClassAttributes Globals SingletonAndKeywordDefault GeneratorsOfSpaces
OwnGenerators Objects Iterators Buffers Fixtures CounterBesideAnEngine ScriptOfAnEpisode"""
STORED = {name: mixed(_WAYS[name]) for name in _NAMES.split()} | {
    "SharedInTwoWays": mixed(SharedInTwoWays),
    "ClosuresOfOneName": mixed(ClosuresOfOneName),
    "EngineOfAnEpisode": mixed(EngineOfAnEpisode, _WAYS["Objects"]),
    "class-in-a-closure": of(class_in_a_closure),
    "borrows": mixed(_WAYS["Aliases"], wrappers=[Borrows, wrappers.NormalizeReward]),
    "slips": of("CartPole-v1", wrappers=[Slips]),
    "hopper-wrapper": of("Hopper-v5", wrappers=[DrawsGravity]),
    "hopper-subclass": of(own_hopper),
    "lander-subclass": of(own_lander),
    "minigrid-suite": of("minigrid/BabyAI-GoToLocal", image_only=True),
    "old-gym": of(lambda: Wrapper(Old())),
    "highway": of_id("highway_env:parking-v0"),
    "minatar": of(seaquest),
    "popgym": of_id("popgym:popgym-RepeatPreviousEasy-v0"),
    "shimmy": of_id("shimmy:dm_control/reacher-easy-v0"),
    "vector": lambda: envloom.make_vec(
        functools.partial(Mixed, [_WAYS["Objects"], _WAYS["ClosureOfTheConstructor"]]), 2, workers=0
    ),
}
