import importlib.util
import subprocess
import sys

import cv2
import gymnasium
import numpy as np
import pytest

import envloom
from envloom.suites._mujoco.loading import compiling
from envloom.suites.gym import box2d
from envloom.support.extras import install_command
from envloom.testing import check

from support.reference_control import assert_resumes
from support.replays import assert_same, play

MUJOCO = """Ant HalfCheetah Hopper Humanoid HumanoidStandup InvertedDoublePendulum InvertedPendulum
Pusher Reacher Swimmer Walker2d""".split()  # noqa: SIM905
FETCH = ["FetchReach-v4", "FetchPush-v4", "FetchSlide-v4", "FetchPickAndPlaceDense-v4"]
IDS = [*(f"{name}-v5" for name in MUJOCO), *FETCH, "LunarLander-v3", "BipedalWalker-v3"]
KEYS = ["observation", "desired_goal"]


@pytest.fixture(autouse=True)
def _installed(missing):
    for module, extra in (("gymnasium_robotics", "robotics"), ("Box2D", "box2d")):
        if importlib.util.find_spec(module) is None:
            missing(f"Run: {install_command(extra)}")


def without_scores(results):
    added = ("raw_reward", "outcome")
    return [
        [
            result[0],
            *map(float, result[1:-1]),
            {k: v for k, v in result[-1].items() if k not in added},
        ]
        for result in results
    ]


@pytest.mark.parametrize("name", IDS)
def test_a_used_environment_plays_like_a_new_one_of_gymnasium(name):
    limit = {"max_episode_steps": 150 if name.startswith("Bipedal") else 15}
    steps = 4 * limit["max_episode_steps"]
    with envloom.make(name, **limit) as ours, compiling(), gymnasium.make(name, **limit) as theirs:
        ours.reset(seed=99)
        play(ours, steps // 4)
        assert_same(ours.reset(seed=1), theirs.reset(seed=1))
        assert_same(without_scores(play(ours, steps)), without_scores(play(theirs, steps)))


@pytest.mark.parametrize("name", IDS)
def test_a_snapshot_resumes_into_the_next_episode(name, tmp_path):
    assert_resumes(name, tmp_path / "saved", 27, 15, max_episode_steps=20)


def test_bipedal_walker_resumes_in_a_later_episode(tmp_path):
    assert_resumes("BipedalWalker-v3", tmp_path / "saved", 700, 300, max_episode_steps=150)


def test_bipedal_walker_refuses_a_replay_past_the_limit_until_it_is_seeded(monkeypatch):
    monkeypatch.setattr(box2d, "MOST_REPLAYED_STEPS", 10)
    with envloom.make("BipedalWalker-v3", max_episode_steps=3) as env:
        env.reset()
        play(env, 7)
        env.restore(env.snapshot())
        play(env, 7)
        with pytest.raises(envloom.SnapshotError, match="since its last seeded reset"):
            env.snapshot()
        observation, _ = env.reset(seed=0)
        assert_same(env.restore(env.snapshot()), observation)


def test_hopper_resumes_in_a_new_process(tmp_path):
    script = """
import sys, numpy as np, envloom
env = envloom.make("Hopper-v5", terminate_when_unhealthy=False)
env.load(sys.argv[1])
steps = [env.step(action) for action in np.random.default_rng(0).uniform(-1, 1, (200, 3))]
np.save(sys.argv[2], [[*step[0], step[1]] for step in steps])
"""
    saved, played = tmp_path / "saved", tmp_path / "played.npy"
    with envloom.make("Hopper-v5", terminate_when_unhealthy=False) as env:
        env.reset(seed=0)
        play(env, 50)
        env.save(saved)
        steps = [env.step(action) for action in np.random.default_rng(0).uniform(-1, 1, (200, 3))]
    subprocess.run([sys.executable, "-c", script, saved, played], check=True, timeout=100)
    assert_same(np.load(played), np.array([[*step[0], step[1]] for step in steps]))


def test_a_factorys_mujoco_state_is_saved_and_not_replayed():
    with envloom.make(lambda: gymnasium.make("Ant-v5")) as env:
        env.reset(seed=0)
        env.unwrapped.set_state(env.unwrapped.init_qpos, env.unwrapped.init_qvel + 1)
        play(env, 2)
        snapshot = env.snapshot()
        expected = play(env, 3)
        env.restore(snapshot)
        assert_same(play(env, 3), expected)


def test_observation_keys_are_joined_in_the_order_given():
    with (
        envloom.make("FetchPush-v4", observation_keys="observation, Desired-Goal") as flat,
        envloom.make("FetchPush-v4") as whole,
    ):
        parts = whole.reset(seed=0)[0]
        assert_same(flat.reset(seed=0)[0], np.concatenate([parts[key] for key in KEYS]))
        assert flat.observation_space == gymnasium.spaces.Box(-np.inf, np.inf, (28,), np.float64)


def test_an_unknown_key_or_version_names_the_right_one():
    with pytest.raises(envloom.ConfigError, match="Did you mean 'desired_goal'"):
        envloom.make("FetchReach-v4", observation_keys=["desired_gaol"])
    with pytest.raises(envloom.ConfigError, match=r"retired.*is 'FetchReach-v4'"):
        envloom.describe("FetchReach-v1")
    with pytest.raises(envloom.ConfigError, match=r"retired.*is 'Humanoid-v5'"):
        envloom.describe("Humanoid-v2")  # which gymnasium-robotics has registered again


def test_success_is_in_the_outcome_and_the_record(tmp_path):
    options = {"observation_keys": KEYS, "record": tmp_path, "record_info": ["is_success"]}
    with envloom.make_vec("FetchReach-v4", 2, workers=1, max_episode_steps=12, **options) as envs:
        observations, _ = envs.reset(seed=0)
        for _ in range(12):
            # The first gripper goes to its goal, and the second away from it.
            toward = (observations[:, -3:] - observations[:, :3]) * [[10], [-10]]
            observations, *_, info = envs.step(np.pad(toward, [(0, 0), (0, 1)]))
    assert_same(info["outcome"]["is_success"], np.array([True, False]))
    rows = next(tmp_path.rglob("*.csv")).read_text().splitlines()[-2:]
    assert [row.rpartition(",")[2] for row in rows] == ["True", "False"]


def test_carracing_32_follows_its_description():
    table = np.float32([[-1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]])
    mean = deviation = 0.0
    with (
        envloom.make("CarRacing-v3", protocol="carracing-32") as ours,
        gymnasium.make("CarRacing-v3") as theirs,
    ):
        assert ours.action_space == gymnasium.spaces.Discrete(5)
        pairs = [(ours.reset(seed=0), theirs.reset(seed=0))]
        pairs += [(ours.step(at), theirs.step(table[at])) for at in (2, 2, 0, 2, 1, 3, 4)]
    assert [got[1] for got, _ in pairs[1:]] == [step[1] for _, step in pairs[1:]]
    for count, (got, step) in enumerate(pairs, 1):
        frame = cv2.resize(step[0], (32, 32)).mean(2).astype(np.float32)[None] * (1 / 255)
        mean = mean * 0.9999 + float(frame.mean()) * (1 - 0.9999)
        deviation = deviation * 0.9999 + float(frame.std()) * (1 - 0.9999)
        weight = 1 - 0.9999**count
        assert_same(got[0], (frame - mean / weight) / (deviation / weight + 1e-8))


def test_carracing_resumes(tmp_path):
    options = {"protocol": "carracing-32", "max_episode_steps": 4}
    assert_resumes("CarRacing-v3", tmp_path / "saved", 6, 3, **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [("Reacher-v5", {}), ("BipedalWalker-v3", {}), ("FetchReach-v4", {"observation_keys": KEYS})],
)
def test_conformance(name, options):
    check(name, max_episode_steps=8, steps=20, workers=(0,), **options)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("Hopper-v5", "mujoco", "mujoco"),
        ("LunarLander-v3", "Box2D", "box2d"),
        ("FetchReach-v4", "gymnasium_robotics", "robotics"),
    ],
)
def test_a_missing_package_names_its_extra(name, module, extra):
    script = f"import sys; sys.modules[{module!r}] = None; import envloom; envloom.make({name!r})"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.strip().endswith(f"Run: {install_command(extra)}")
