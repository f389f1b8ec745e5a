"""What holds for all Atari protocols: their spaces, Gymnasium's checker and eval mode."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import envloom
from envloom.protocols.atari import PROTOCOLS
from envloom.stages import ClampReward, EndOnLifeLoss, Limit, PlayOn, SignReward

OBSERVATIONS = {
    "baselines": ((84, 84, 4), "uint8"),
    "sb3": ((84, 84, 4), "uint8"),
    "cleanrl": ((4, 84, 84), "uint8"),
    "efficientzero": ((96, 96, 3), "uint8"),
    "rnd": ((84, 84, 4), "uint8"),
    "gymnasium": ((4, 84, 84), "uint8"),
    "dopamine": ((84, 84, 4), "uint8"),
    "dreamer": ((64, 64, 3), "uint8"),
    "dreamerv3": ((64, 64, 3), "uint8"),
    "spr": ((4, 1, 84, 84), "uint8"),
    "bbf": ((84, 84, 4), "uint8"),
    "chainerrl": ((4, 84, 84), "uint8"),
    "universe": ((42, 42, 1), "float32"),
    "ale-vector": ((4, 84, 84), "uint8"),
    "envpool": ((4, 84, 84), "uint8"),
    "pytorch-a3c": ((1, 42, 42), "float32"),
    "rl-a3c": ((1, 80, 80), "float32"),
    "dqn-2013": ((84, 84, 4), "uint8"),
    "universe-84": ((84, 84, 1), "float32"),
    "ram-bits": ((1024,), "uint8"),
    "raw": ((210, 160, 3), "uint8"),
}
NAMES = [protocol.name for protocol in PROTOCOLS]


@pytest.mark.parametrize("name", NAMES)
def test_eval_mode_plays_on_past_a_lost_life_with_true_rewards(name):
    env = envloom.make("atari/qbert", protocol=name, mode="eval", seed=0)
    assert (env.observation_space.shape, env.observation_space.dtype) == OBSERVATIONS[name]
    actions = np.random.default_rng(0)
    env.reset()
    rewards, lives = [], [4]
    while max(rewards, default=0) < 25 or not 0 < lives[-1] < max(lives):
        observation, reward, terminated, truncated, info = env.step(actions.choice([3, 5]))
        assert (reward, terminated, truncated) == (info["raw_reward"], False, False)
        rewards.append(reward)
        lives.append(info["lives"])
    assert observation in env.observation_space


@pytest.mark.parametrize("name", NAMES)
def test_eval_mode_changes_nothing_else(name):
    train, evaluation = (
        envloom.describe("atari/pong", protocol=name, mode=mode) for mode in ("train", "eval")
    )
    dropped = EndOnLifeLoss | SignReward | ClampReward
    expected = [stage for stage in train.stages if not isinstance(stage, dropped)]
    if name == "efficientzero":
        expected[expected.index(Limit(3_000, per_life=True))] = Limit(27_000)
    if name == "bbf":  # whose original evaluates through its lost lives
        expected = [train.stages[0], *expected, PlayOn()]
    assert list(evaluation.stages) == expected
    assert (evaluation.settings, evaluation.modified) == (train.settings, False)


@pytest.mark.filterwarnings("ignore:.*(different from the unwrapped|infinity)")
@pytest.mark.parametrize("name", ["dopamine", "baselines", "rl-a3c", "ram-bits"])
def test_gymnasiums_checker_passes(name):
    with envloom.make("atari/pong", protocol=name) as env:
        check_env(env, skip_render_check=True)
