"""The core beneath ALE ids, factories and scripts that know nothing of it."""

import subprocess
import sys
import textwrap
import threading

import ale_py
import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import AtariPreprocessing, ClipReward, FrameStackObservation

import envloom

ALE = ale_py.ALEInterface


def is_on_core(env):
    return getattr(env.unwrapped.ale, "core", None) is not None


def assert_same_play(ours, theirs, steps=150):
    ours.action_space.seed(0)
    np.testing.assert_array_equal(ours.reset(seed=3)[0], theirs.reset(seed=3)[0])
    for _ in range(steps):
        action = ours.action_space.sample()
        *step, info = theirs.step(action)
        *our_step, our_info = ours.step(action)
        np.testing.assert_equal(our_step, step)
        np.testing.assert_equal({key: our_info[key] for key in info}, info)
        if step[2] or step[3]:
            np.testing.assert_array_equal(ours.reset()[0], theirs.reset()[0])


def run(script):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("ALE/Breakout-v5", {"continuous": True}),
        ("Assault-v0", {"obs_type": "grayscale", "max_num_frames_per_episode": 200}),
    ],
)
def test_an_ale_id_runs_on_the_core(name, keywords):
    ours, theirs = envloom.make(name, **keywords), gymnasium.make(name, **keywords)
    assert is_on_core(ours)
    assert type(theirs.unwrapped.ale) is ALE is ale_py.ALEInterface
    assert_same_play(ours, theirs)
    assert type(envloom.make(name, tuned=False).unwrapped.ale) is ALE


def with_gymnasiums_wrappers():
    env = gymnasium.make("BreakoutNoFrameskip-v4")
    return FrameStackObservation(AtariPreprocessing(env, terminal_on_life_loss=True), 4)


def with_sb3s_wrappers():
    from stable_baselines3.common.atari_wrappers import AtariWrapper

    return AtariWrapper(gymnasium.make("BreakoutNoFrameskip-v4"))


@pytest.mark.parametrize("factory", [with_gymnasiums_wrappers, with_sb3s_wrappers])
def test_a_factory_runs_on_the_core(factory, missing):
    try:
        theirs = factory()
    except ImportError:
        missing("pip install stable-baselines3")
    ours = envloom.make(factory)
    assert is_on_core(ours)
    assert_same_play(ours, theirs)


def test_what_another_thread_builds_meanwhile_stays_on_ale():
    others = []

    def factory():
        thread = threading.Thread(target=lambda: others.append(gymnasium.make("ALE/Pong-v5")))
        thread.start()
        thread.join()
        return gymnasium.make("ALE/Pong-v5")

    assert is_on_core(envloom.make(factory))
    assert not is_on_core(others[0])


def test_a_factory_may_be_the_first_to_import_ale_py():
    run("""
        import sys, envloom, gymnasium
        finders = list(sys.meta_path)
        envloom.make(lambda: gymnasium.make("CartPole-v1"))
        assert "ale_py" not in sys.modules and sys.meta_path == finders
        assert envloom.make(lambda: gymnasium.make("ale_py:ALE/Pong-v5")).unwrapped.ale.core
        assert not hasattr(gymnasium.make("ALE/Pong-v5").unwrapped.ale, "core")
    """)


def test_accelerate_holds_for_the_process_but_not_for_the_oracle():
    run("""
        import envloom
        envloom.accelerate()
        import gymnasium, numpy as np
        from ale_py import ALEInterface, AtariEnv, roms

        ale = ALEInterface()
        ale.loadROM(roms.get_rom_path("pong"))
        assert ale.core and AtariEnv("pong").ale.core
        ours, theirs = gymnasium.make("ALE/Pong-v5"), envloom.make("ALE/Pong-v5", tuned=False)
        assert ours.unwrapped.ale.core and not theirs.unwrapped.ale.core
        assert not hasattr(envloom.make("atari/pong", tuned=False).unwrapped.ale, "core")
        ours.reset(seed=0), theirs.reset(seed=0)
        for step in range(60):
            np.testing.assert_equal(ours.step(step % 6)[:4], theirs.step(step % 6)[:4])
    """)


def test_an_environment_that_holds_the_interface_is_not_saved_without_it():
    class Own(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(0, 255, (128,), np.uint8)
        action_space = gymnasium.spaces.Discrete(18)

        def __init__(self):
            self.engine = ale_py.ALEInterface()
            self.engine.loadROM(ale_py.roms.get_rom_path("pong"))

        def reset(self, seed=None, options=None):
            return self.engine.getRAM(), {}

    for config in (Own, "ALE/Pong-v5"):
        env = envloom.make(config)
        env.reset(seed=0)
        with pytest.raises(envloom.SnapshotError, match="ALEInterface"):
            env.snapshot()


def clipped():
    return ClipReward(AtariPreprocessing(gymnasium.make("AsterixNoFrameskip-v4")), -1, 1)


@pytest.mark.parametrize(
    ("config", "options"),
    [
        ("ALE/Asterix-v5", {}),
        ("ALE/Asterix-v5", {"tuned": False}),
        ("ALE/Asterix-v5", {"wrappers": [gymnasium.Wrapper]}),
        (clipped, {}),
    ],
)
def test_a_score_that_rolls_over_counts_on(config, options):
    env = envloom.make(config, max_episode_steps=300, **options)
    env.reset(seed=0)
    ale = env.unwrapped.ale
    for address, digits in ((0x5E, 0x99), (0x5F, 0x99), (0x60, 0x50)):
        ale.setRAM(address, digits)
    env.action_space.seed(0)
    info = {}
    while "outcome" not in info:
        info = env.step(env.action_space.sample())[4]
    shown = int(ale.getRAM()[0x5E:0x61].tobytes().hex())
    assert shown < 10_000
    assert info["outcome"]["score"] == 1_000_000 + shown


def test_a_rollover_that_earns_no_reward_counts_on_and_a_reset_is_none():
    env = envloom.make("ALE/Centipede-v5", max_episode_steps=200)
    env.reset(seed=0)
    ale = env.unwrapped.ale
    for top in (0x90, 0x99):
        env.reset()
        for address, digits in ((0x74, top), (0x75, 0x99), (0x76, 0x90)):
            ale.setRAM(address, digits)
        info = {}
        while "outcome" not in info:
            info = env.step(1)[4]
        shown = int(ale.getRAM()[0x74:0x77].tobytes().hex())
        assert (shown < 900_000) == (top == 0x99)
        assert info["outcome"]["score"] == shown + 1_000_000 * (top == 0x99)
    env.reset()
    ale.setRAM(0x74, 0x90)
    env.step(0)
    env.reset()
    while "outcome" not in (info := env.step(1)[4]):
        pass
    assert info["outcome"]["score"] < 900_000
