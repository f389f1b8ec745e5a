import numpy as np
import pytest
from gymnasium.spaces import Dict

import envloom
from envloom.errors import ActionError, ConfigError, RefusedOptionError, RefusedSnapshotError
from envloom.suites.gym.vector_ids import ENVPOOL_TWINS

from support.replays import assert_same
from support.sources import MODES, Episodes

envpool = pytest.importorskip("envpool")
pytestmark = pytest.mark.filterwarnings("ignore:.*precision lowered")

FAMILIES = (
    *("Pong-v5", "LunarLander-v3", "CartPole-v1", "gfootball/academy_empty_goal_close-v1"),
    *("highway-fast-v0", "Snake-v1", "MiniGrid-Empty-Random-5x5-v0", "CartpoleBalance-v1"),
    *("Hopper-v5", "MetaWorld/Reach-v3", "myoFingerReachFixed-v0", "PandaPickCube-v1"),
    *("FetchReach-v4", "Play2048-v1", "BigfishEasy-v0", "FrozenLake-v1", "D1Basic-v1"),
)


@pytest.mark.parametrize("task", FAMILIES)
def test_each_family_equals_envpool(task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # ViZDoom leaves files
    limit = {} if task == "BigfishEasy-v0" else {"max_episode_steps": 5}
    with envloom.make_vec(f"envpool/{task}", 2, **limit) as ours:
        theirs = envpool.make_gymnasium(task, num_envs=2, seed=[3, 4], **limit)
        assert ours.batched
        assert_equal(ours.reset(seed=3)[0], theirs.reset()[0])
        ours.action_space.seed(0)
        scores, games = np.zeros(2), 0
        for _ in range(13):
            actions = ours.action_space.sample()
            if task == "D1Basic-v1":
                actions = np.float64(actions > 0)
            *results, info = ours.step(actions)
            *expected, own_info = theirs.step(actions)
            expected[1] = expected[1] * (own_info["elapsed_step"] > 0)  # some reward a reset
            for pair in zip(results, expected, strict=True):
                assert_equal(*pair)
            assert_equal(info["elapsed_step"], own_info["elapsed_step"])
            scores += expected[1]
            if (ended := expected[2] | expected[3]).any():
                assert_equal(info["outcome"]["score"][ended], scores[ended])
                scores[ended], games = 0, games + ended.sum()
        assert games or not limit


def assert_equal(ours, theirs):
    if not isinstance(ours, dict):
        return np.testing.assert_array_equal(ours, theirs)
    assert ours.keys() == theirs.keys()
    for key in ours:
        assert_equal(ours[key], theirs[key])


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        *((mode, {"tuned": tuned, "workers": 0}) for mode in MODES for tuned in (True, False)),
        ("SameStep", {"workers": 2}),
    ],
)
def test_every_mode_and_path_plays_envpools_episodes(mode, options):
    theirs = envpool.make_gymnasium("CartPole-v1", num_envs=4, seed=7)
    expected = Episodes(theirs, "NextStep", seed=None)
    with envloom.make_vec("envpool/CartPole-v1", 4, autoreset_mode=mode, **options) as envs:
        Episodes(envs, mode, seed=7).assert_equal(expected)


def test_stages_and_infos_equal_those_of_one_environment_each():
    options = {"frame_skip": 3, "frame_stack": 2, "reward_scale": 0.5, "workers": 0, "seed": 1}
    options |= {"autoreset_mode": "SameStep", "max_episode_steps": 9}
    with (
        envloom.make_vec("envpool/CartPole-v1", 3, **options) as batched,
        envloom.make_vec("envpool/CartPole-v1", 3, tuned=False, **options) as plain,
    ):
        assert_same(batched.reset(), plain.reset())
        batched.action_space.seed(0)
        for step in range(30):
            actions, ids = batched.action_space.sample(), [[0, 1, 2], [2, 0]][step % 2]
            assert_same(*(envs.step(actions[ids], ids) for envs in (batched, plain)))


def test_a_seed_reaches_one_environment_in_mid_run():
    with envloom.make_vec("envpool/CartPole-v1", 3) as envs:
        first, _ = envs.reset(seed=5)
        stepped = envs.step([0, 0, 0])[0]
        seen, _ = envs.reset(seed=[None, 5, None], options={"reset_mask": np.arange(3) == 1})
        assert_equal(seen, [stepped[0], first[0], stepped[2]])
        assert_equal(envs.step([0, 0, 0])[0][1], stepped[0])
        assert_equal(envs.reset(seed=2**40)[0], envs.reset(seed=2**40)[0])


def test_observations_lie_in_their_space_and_frames_are_drawn():
    with envloom.make("envpool/LunarLander-v3", seed=0, render_mode="rgb_array") as env:
        assert env.reset()[0] in env.observation_space
        assert env.render().shape[2] == 3
    with envloom.make("envpool/CartpoleBalance-v1", seed=0) as env:
        assert isinstance(env.observation_space, Dict)
        assert env.reset()[0] in env.observation_space


def test_evaluation_and_run_folders(tmp_path):
    result = envloom.evaluate("random", "envpool/CartPole-v1", episodes=9, record=tmp_path, seed=0)
    assert list(result.scores) == [outcome["steps"] for outcome in result.outcomes]
    assert len(result.scores) == 9
    assert "envpool/CartPole-v1" in (tmp_path / "plan.json").read_text()


def test_it_is_another_plan_and_slow_tasks_name_it():
    ours, upstream = (envloom.describe(f"{suite}/LunarLander-v3") for suite in ("envpool", "gym"))
    assert ours.hash != upstream.hash
    assert "other episodes than upstream" in str(ours)
    assert "envpool/LunarLander-v3 is" in str(upstream)
    assert set(ENVPOOL_TWINS) <= set(envpool.list_all_envs())


def test_what_it_cannot_do_is_refused():
    with envloom.make_vec("envpool/BigfishEasy-v0", 2, seed=0) as envs:
        envs.reset()
        with pytest.raises(ActionError, match="env 1"):
            envs.step([0, 10**6])
        with pytest.raises(RefusedSnapshotError, match="envpool/BigfishEasy-v0 cannot save"):
            envs.snapshot()
        envs.step([0, 0])
    for task, options, message in [
        ("BigfishEasy-v0", {"max_episode_steps": 5}, "ignores"),
        ("TicTacToe-v1", {}, "2 players"),
        ("Pong-v5", {"episodic_life": True}, "hide the true score"),
        ("Pong-v5", {"frame_skip": 4}, "frame_skip of its own"),
    ]:
        with pytest.raises(RefusedOptionError, match=message):
            envloom.describe(f"envpool/{task}", **options)
    with pytest.raises(ConfigError, match="batch_size"):
        envloom.describe("envpool/Pong-v5", keywords={"batch_size": 2})
