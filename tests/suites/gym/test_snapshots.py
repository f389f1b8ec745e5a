import sqlite3

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

import envloom
from envloom.suites.gym import box2d

from support.counter import Counter
from support.replays import assert_resumes, assert_same, play

PLAIN_IDS = [
    "Acrobot-v1",
    "Blackjack-v1",
    "CartPole-v1",
    "CliffWalkingSlippery-v1",
    "FrozenLake-v1",
    "MountainCar-v0",
    "MountainCarContinuous-v0",
    "Pendulum-v1",
    "Taxi-v4",
]


@pytest.mark.parametrize("name", PLAIN_IDS)
def test_classic_control_and_toy_text_resume(name, tmp_path):
    assert_resumes(lambda: envloom.make(name, max_episode_steps=40), tmp_path / "saved")


@pytest.mark.parametrize("name", ["CartPole-v1", "FrozenLake-v1"])
def test_rendered_observations_resume(name, tmp_path):
    assert_resumes(lambda: envloom.make(name, pixels=True, size=(32, 32)), tmp_path / "saved", 3)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("before", [4, 5, 6])
def test_vectors_resume_before_at_and_after_an_ending(mode, before, tmp_path):
    options = {"autoreset_mode": mode, "max_episode_steps": 5, "frame_stack": 3, "workers": 0}
    assert_resumes(lambda: envloom.make_vec("Pendulum-v1", 3, **options), tmp_path / "s", before)


def test_vectors_of_text_resume(tmp_path):
    def spelled():
        space = gymnasium.spaces.Text(9)
        return wrappers.TransformObservation(Counter(7), lambda count: "a" * count[0], space)

    assert_resumes(lambda: envloom.make_vec(spelled, 2, workers=0), tmp_path / "saved")


def test_wrappers_keep_their_running_statistics_and_history(tmp_path):
    stack = [
        wrappers.NormalizeObservation,
        wrappers.NormalizeReward,
        lambda env: wrappers.StickyAction(env, 0.5),
        lambda env: wrappers.FrameStackObservation(env, 3),
        lambda env: wrappers.DelayObservation(env, 2),
    ]
    assert_resumes(lambda: envloom.make("CartPole-v1", wrappers=stack), tmp_path / "saved")


def test_wrap_resumes(tmp_path):
    def wrapped():
        return envloom.wrap(gymnasium.make("CartPole-v1"), envloom.stages.Stack(2))

    assert_resumes(wrapped, tmp_path / "saved")


def test_an_attribute_made_after_the_snapshot_is_gone_after_the_restore():
    class Treasure(Counter):
        def step(self, action):
            reward, self.found = float(not hasattr(self, "found")), True
            return super().step(action)[0], reward, False, False, {}

    with envloom.make(lambda: Treasure(9)) as env:
        env.reset()
        start = env.snapshot()
        assert [env.step(0)[1] for _ in range(2)] == [1, 0]
        env.restore(start)
        assert env.step(0)[1] == 1


def test_a_replay_allows_for_wrappers_that_draw_from_the_same_generator(tmp_path):
    def sticky():
        return wrappers.StickyAction(gymnasium.make("LunarLander-v3"), 0.5)

    assert_resumes(lambda: envloom.make(sticky), tmp_path / "saved")


def test_a_replay_uses_the_actions_as_they_were_given():
    with envloom.make("LunarLanderContinuous-v3") as env:
        action = np.ones(2, np.float32)
        env.reset()
        observation = env.step(action)[0]
        action[0] = 0
        assert_same(env.restore(env.snapshot()), observation)


def test_a_replay_on_another_build_is_an_error_and_needs_a_reset(monkeypatch):
    with envloom.make("LunarLander-v3") as env:
        env.reset(seed=0)
        play(env, 3)
        snapshot = env.snapshot()
        monkeypatch.setattr(env.unwrapped, "gravity", -5)
        with pytest.raises(envloom.SnapshotError, match="ended in another state"):
            env.restore(snapshot)
        with pytest.raises(gymnasium.error.ResetNeeded):
            play(env, 1)


def test_an_episode_too_long_to_replay_is_refused(monkeypatch):
    monkeypatch.setattr(box2d, "MOST_REPLAYED_STEPS", 5)
    with envloom.make("LunarLander-v3") as env:
        env.reset()
        play(env, 5)
        env.restore(env.snapshot())
        play(env, 1)
        with pytest.raises(envloom.SnapshotError, match="past the limit of 5 steps"):
            env.snapshot()


def test_a_wrapper_with_opaque_state_is_refused_by_name_and_steps_on():
    def locked():
        env = gymnasium.Wrapper(Counter(9))
        env.guard = sqlite3.connect(":memory:")
        return env

    with envloom.make_vec(locked, 2, workers=1) as envs:
        envs.reset()
        with pytest.raises(envloom.SnapshotError, match=r"Wrapper cannot be saved.*'guard'"):
            envs.snapshot()
        assert envs.step([0, 0])[0].tolist() == [[1], [1]]


def test_an_ale_id_without_a_protocol_points_to_the_atari_suite():
    with envloom.make("ALE/Pong-v5") as env:
        env.reset()
        with pytest.raises(envloom.UnsupportedError, match="Use atari/GAME"):
            env.snapshot()


def test_a_snapshot_needs_a_reset_and_no_step_under_way():
    with envloom.make("CartPole-v1") as env, envloom.make_vec("CartPole-v1", 2) as envs:
        for one in (env, envs):
            with pytest.raises(envloom.EnvloomError, match=r"Call reset\(\)"):
                one.snapshot()
        envs.reset()
        envs.send([0, 0])
        with pytest.raises(envloom.EnvloomError, match=r"Call recv\(\)"):
            envs.snapshot()
