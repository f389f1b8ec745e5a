import logging
import os
import random

import gymnasium
import numpy as np
import pytest

from envloom.core.actions import ActionChecker
from envloom.env.pipeline import Pipeline
from envloom.models import Features, FunctionReward, LinearReward, ModelEnv, TabularReward
from envloom.stages import Stage
from envloom.testing import ConformanceError, check


class Walk(ModelEnv):
    def __init__(self):
        self.state_space = self.observation_space = gymnasium.spaces.Discrete(10)
        self.action_space = gymnasium.spaces.Discrete(2)

    def initial_state(self):
        return int(self.np_random.integers(10))

    def transition(self, state, action):
        return int(state + action + self.np_random.integers(3)) % 10

    def reward(self, state, action, next_state):
        return next_state - state

    def terminal(self, state, steps):
        return steps == 9

    def obs_from_state(self, state):
        return state


def walk_with(**methods):
    return type("Broken", (Walk,), methods)


@pytest.mark.parametrize(
    ("config", "options"),
    [
        ("atari/pong", {"protocol": "baselines", "steps": 10}),
        ("CartPole-v1", {"frame_stack": 2, "frame_skip": 2}),
        ("Pendulum-v1", {}),
        ("Blackjack-v1", {}),
        ("FrozenLake-v1", {"extra_stages": [TabularReward("sas", seed=0)]}),
        ("toy/counter", {}),
        ("toy/abc", {"partially_observable": True, "deterministic": True}),
        ("toy/abc", {"partially_observable": True, "continuous": True, "episodic": False}),
        ("toy/abc", {"absorbing": True}),
        ("toy/maze1", {"extra_stages": [Features(), LinearReward(seed=0)]}),
        (Walk, {}),
        (Walk(), {}),
    ],
)
def test_passes_in_this_process(config, options):
    check(config, workers=[0], **options)


def test_passes_with_workers():
    paid = FunctionReward(lambda s, a, n, w: w @ (n - s), seed=0, size=20)
    check("toy/maze0", workers=[1, 2], extra_stages=[Features(), paid])


class Plain(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(2)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, 0.0, False, False, {}


class NeverForgets(Plain):
    steps = 0

    def step(self, action):
        self.steps += 1
        return 0, self.steps, False, False, {}


class ReportsItsOwnOutcome(Plain):
    def step(self, action):
        return (
            0,
            0.0,
            False,
            False,
            {"outcome": {"score": 1, "steps": 1, "frames": 1, "seconds": 1}},
        )


class Unsaved(Stage):
    saved = ()

    def reset(self, seed, options):
        self.inner.reset(seed, options)
        self.steps = 0

    def step(self, action):
        self.steps += 1
        return self.steps, *self.inner.step(action)[1:]


def counted_reward(self, state, action, next_state):
    self.calls = getattr(self, "calls", 0) + 1
    return self.calls


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        (walk_with(obs_from_state=lambda self, state: 10), {}, "spaces: .* 10 is not in"),
        (walk_with(transition=lambda self, s, a: -1), {}, "spaces: .*The state -1"),
        (walk_with(reward=lambda self, *_: np.nan), {}, "spaces: .*reward is nan"),
        (walk_with(reward=lambda self, *_: random.random()), {}, "global randomness: .*of random"),
        (walk_with(reward=lambda self, *_: np.random.default_rng().random()), {}, "seeding: .*sec"),
        (walk_with(reward=counted_reward), {}, "model: .*reward depends on more"),
        (NeverForgets, {}, "seeded reset: .*differs in reward at step 1"),
        (ReportsItsOwnOutcome, {}, "outcome: .*while the game goes on"),
        (Plain, {"extra_stages": [Unsaved()]}, r"snapshots: .*after restore\(\) differs"),
    ],
)
def test_catches_broken_environments(config, options, message):
    with pytest.raises(ConformanceError, match=f"^{message}"):
        check(config, workers=[0], **options)


def test_catches_an_environment_that_differs_in_a_worker():
    paid = FunctionReward(lambda state: os.getpid(), "s")
    with pytest.raises(ConformanceError, match=r"^vector: .*workers=1\) differs in reward"):
        check("toy/counter", workers=[0, 1], extra_stages=[paid])


@pytest.mark.parametrize(
    ("owner", "method", "broken", "rule"),
    [
        (Pipeline, "require_begun", lambda self: None, "order"),
        (ActionChecker, "single", lambda self, action: action, "actions"),
    ],
)
def test_catches_a_missing_guard(monkeypatch, owner, method, broken, rule):
    monkeypatch.setattr(owner, method, broken)
    with pytest.raises(ConformanceError, match=f"^{rule}: .*was accepted"):
        check(Plain, workers=[])


def test_a_clear_refusal_of_snapshots_passes():
    def holding_an_object():
        env = gymnasium.Wrapper(Walk())
        env.handle = (step for step in range(3))
        return env

    check(holding_an_object, workers=[])


def test_a_snapshot_is_tried_in_a_new_process():
    class KeptByALibrary(gymnasium.RewardWrapper):
        def reset(self, *, seed=None, options=None):
            if seed is not None:
                logging.getLogger("difficulty").setLevel(5)
            return self.env.reset(seed=seed, options=options)

        def reward(self, reward):
            return reward + logging.getLogger("difficulty").level

    with pytest.raises(ConformanceError, match=r"snapshots: .* in a new process differs in reward"):
        check("CartPole-v1", wrappers=[KeptByALibrary], steps=10, workers=[1])
