"""The minigrid suite against the package. `make minigrid-sweep` takes every task."""

import functools
import os
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from minigrid import wrappers
from minigrid.core.world_object import Ball, Box

import envloom
from envloom.env.pipeline import Pipeline
from envloom.errors import ConfigError
from envloom.suites import load_suite
from envloom.testing import check

from support.grid_players import meddler, solver
from support.upstream import play_rows_beside

EVERY = bool(os.environ.get("ENVLOOM_TEST_EVERY_GAME"))
SAMPLE = """
    Dynamic-Obstacles-Random-6x6 PutNear-6x6-N2 ObstructedMaze-1Dlhb MultiRoom-N4-S5-v1
    BabyAI-PutNextS5N2Carrying-v1 BabyAI-OpenDoorsOrderN4Debug-v1 BabyAI-MiniBossLevel
"""
TASKS = load_suite("minigrid").tasks() if EVERY else SAMPLE.split()
EPISODES, LEVELS = (4, 30) if EVERY else (2, 10)
MOST_EPISODES, LONGEST_MEDDLING = 200, 120


def upstream(task, **keywords):
    prefix, suffix = "MiniGrid-" * ("BabyAI" not in task), "-v0" * ("-v1" not in task)
    return gymnasium.make(gymnasium.spec(prefix + task + suffix), **keywords)


def batch(task, count, workers=0, **options):
    name = f"minigrid/{task}"
    return envloom.make_vec(name, count, workers=workers, autoreset_mode="SameStep", **options)


def first(observations):
    return {key: part[0] for key, part in observations.items()}


def play_beside(task, episodes, until_success=False, wrapper=None, keywords=None, **options):
    """Both paths play beside the package, and now and then exchange their snapshots."""
    theirs = (wrapper or (lambda env: env))(upstream(task, **keywords or {}))
    game, rng, successes = theirs.unwrapped, np.random.default_rng(0), 0
    options |= {"keywords": keywords}
    with batch(task, 1, **options) as fast, batch(task, 1, tuned=False, **options) as plain:
        seed = 1 if "SynthS5R2" in task else 3  # from which the package hangs in that task
        expected, _ = theirs.reset(seed=seed)
        for envs in (fast, plain):
            np.testing.assert_equal(first(envs.reset(seed=seed)[0]), expected)
        for episode in range(MOST_EPISODES):
            if episode >= episodes and (successes or not until_success):
                break
            is_meddling = episode % 2 and episode < episodes
            exchange_at = rng.integers(12, size=2) * (1, 4) if episode < episodes else ()
            for step, action in enumerate((meddler if is_meddling else solver)(game, rng)):
                if step in exchange_at:
                    snapshots = fast.snapshot(), plain.snapshot()
                    plain.restore(snapshots[0])
                    fast.restore(snapshots[1])
                last, *results, _ = theirs.step(action)
                has_ended = results[1] or results[2]
                expected = theirs.reset()[0] if has_ended else last
                for envs in (fast, plain):
                    observations, *ours, info = envs.step([action])
                    assert [column[0] for column in ours] == results
                    np.testing.assert_equal(first(observations), expected)
                    if has_ended:
                        np.testing.assert_equal(info["final_obs"][0], last)
                        assert info["final_info"]["outcome"]["is_success"][0] == (results[0] > 0)
                successes += results[0] > 0
                if has_ended:
                    break
                if is_meddling and step == LONGEST_MEDDLING:
                    expected, _ = theirs.reset()
                    for envs in (fast, plain):
                        np.testing.assert_equal(first(envs.reset()[0]), expected)
                    break
        assert fast.batched
        assert not plain.batched
    return successes


@pytest.mark.parametrize("task", TASKS)
def test_a_task_equals_the_package_up_to_success_and_across_snapshots(task):
    has_goal = task != "Playground"
    assert bool(play_beside(task, EPISODES, until_success=has_goal)) == has_goal


@pytest.mark.parametrize("task", TASKS)
def test_its_levels_equal_the_packages(task):
    """On the plain path, so that a level on which the package would hang is drawn again."""
    with batch(task, 1, view="full") as fast, batch(task, 1, view="full", tuned=False) as plain:
        for seed in [10, *[None] * LEVELS]:
            np.testing.assert_equal(fast.reset(seed=seed), plain.reset(seed=seed))
        for name in ("max_steps", "mission", "hash"):
            assert fast.call(name) == plain.call(name)
            assert fast.batched or name == "hash"


def test_a_file_of_one_environment_loads_into_a_row(tmp_path):
    with envloom.make("minigrid/PutNear-6x6-N2", seed=1) as env, batch("PutNear-6x6-N2", 2) as envs:
        env.reset()
        env.step(2)
        env.save(tmp_path / "snapshot")
        envs.reset(seed=5)
        envs.restore(envloom.Snapshot.load(tmp_path / "snapshot"), env_ids=[0])
        np.testing.assert_equal(first(envs.step([1, 1])[0]), env.step(1)[0])
        np.testing.assert_equal(first(envs.reset()[0]), env.reset()[0])
        assert envs.batched


@pytest.mark.parametrize(
    "edit",
    [
        lambda game: setattr(game, "see_through_walls", True),
        lambda game: game.grid.set(1, 1, Box("red", contains=Ball())),
    ],
)
def test_a_snapshot_with_edits_goes_on_along_the_plain_path(edit):
    with envloom.make("minigrid/MultiRoom-N4-S5-v1") as env, batch("MultiRoom-N4-S5-v1", 2) as envs:
        env.reset(seed=1)
        edit(env.unwrapped.game)
        envs.reset(seed=5)
        envs.restore(env.snapshot(), env_ids=[0])
        np.testing.assert_equal(first(envs.step([1, 1])[0]), env.step(1)[0])
        assert envs.get_attr("see_through_walls") == (env.unwrapped.see_through_walls, False)
        assert not envs.batched


@pytest.mark.parametrize(
    ("task", "keywords"),
    [
        ("ObstructedMaze-1Dlhb", {"agent_view_size": 3, "blocked": False}),
        ("MultiRoom-N4-S5-v1", {"agent_view_size": 11, "maxRoomSize": 7, "max_steps": 30}),
        ("Dynamic-Obstacles-Random-6x6", {"size": 9, "agent_start_pos": (2, 3), "n_obstacles": 5}),
        ("BabyAI-MiniBossLevel", {"action_kinds": ("putnext", "open"), "implicit_unlock": False}),
    ],
)
def test_keywords_are_the_constructors(task, keywords):
    play_beside(task, 2, keywords=keywords)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agent_view_size": 4}, "odd"),
        ({"keywords": {"sise": 9}}, "Did you mean 'size'"),
        ({"keywords": {"size": 2}}, "cannot be made with"),
        ({"keywords": {"max_steps": 9}, "time_limit": 5}, "Keep one"),
        ({"keywords": {"max_steps": 9}, "max_episode_steps": 5}, "Keep one"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        envloom.make("minigrid/PutNear-6x6-N2", **options)


@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
def test_the_seed_of_the_next_level_can_be_chosen(tuned, mode):
    name, theirs = "minigrid/PutNear-6x6-N2", upstream("PutNear-6x6-N2")

    def next_levels():
        for _ in range(2 + (mode == "NextStep")):
            observations = envs.step([0, 0])[0]
        return [{key: part[row] for key, part in observations.items()} for row in range(2)]

    with envloom.make_vec(
        name, 2, workers=0, autoreset_mode=mode, tuned=tuned, time_limit=2
    ) as envs:
        envs.reset(seed=0)
        envs.set_attr("next_level_seed", 2**40, env_ids=[1])
        assert envs.get_attr("next_level_seed") == (None, 2**40)
        before = envs.snapshot()
        theirs.reset(seed=0)
        expected = [theirs.reset()[0], theirs.reset(seed=2**40)[0]]
        np.testing.assert_equal(next_levels(), expected)
        after = envs.snapshot()
        envs.restore(before)
        np.testing.assert_equal(next_levels(), expected)
        envs.restore(after)
        assert envs.get_attr("next_level_seed") == (None, None)
        np.testing.assert_equal(next_levels()[1], theirs.reset()[0])
        envs.set_attr("next_level_seed", np.int64(7))
        np.testing.assert_equal(first(envs.reset(seed=8)[0]), theirs.reset(seed=8)[0])
        np.testing.assert_equal(next_levels()[0], theirs.reset()[0])
        assert envs.batched == tuned
        with pytest.raises(envloom.errors.EnvloomError, match="next_level_seed"):
            envs.set_attr("next_level_seed", -1)


@pytest.mark.parametrize(
    "wrapper",
    [
        *(
            kind
            for kind in vars(wrappers).values()
            if getattr(kind, "__module__", "") == wrappers.__name__ and kind is not wrappers.NoDeath
        ),
        functools.partial(wrappers.NoDeath, no_death_types=("lava",)),
    ],
)
@pytest.mark.filterwarnings("ignore:.*A seed has been passed")
def test_the_packages_wrappers_work_as_on_its_ids(wrapper):
    name, limit = "minigrid/LavaGapS5", {"max_episode_steps": 25}
    for ours in (
        wrapper(envloom.make(name, **limit)),
        envloom.make(name, wrappers=[wrapper], **limit),
    ):
        theirs = wrapper(upstream("LavaGapS5", max_steps=25))
        np.testing.assert_equal(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])
        for action in np.random.default_rng(0).integers(3, size=60):
            result = theirs.step(action)[:4]
            np.testing.assert_equal(ours.step(action)[:4], result)
            if result[2] or result[3]:
                np.testing.assert_equal(ours.reset()[0], theirs.reset()[0])
        ours.close()


@pytest.mark.parametrize(
    "options",
    [
        {"image_only": True, "frame_stack": 3, "sticky_actions": 0.3},
        {"pixels": True, "grayscale": True, "size": 30},
        {"pixels": True, "image_only": True, "grayscale": True, "frame_stack": 2},
    ],
)
def test_stages_stay_compiled_and_equal_the_plain_ones(options, monkeypatch):
    task = "PutNear-6x6-N2"
    with batch(task, 2, **options) as fast, batch(task, 2, tuned=False, **options) as plain:
        actions = np.random.default_rng(0).integers(7, size=(40, 2))
        expected = [plain.reset(seed=0)[0], *(plain.step(action)[:4] for action in actions)]
        monkeypatch.delattr(Pipeline, "advance")  # which a row in Python would call
        np.testing.assert_equal(
            [fast.reset(seed=0)[0], *(fast.step(a)[:4] for a in actions)], expected
        )
        monkeypatch.undo()
        snapshots = fast.snapshot(), plain.snapshot()
        np.testing.assert_equal(plain.restore(snapshots[0]), fast.restore(snapshots[1]))
        np.testing.assert_equal(plain.step([2, 2])[:4], fast.step([2, 2])[:4])


@pytest.mark.parametrize("workers", [0, 2])
def test_whole_episodes_at_any_worker_count(workers):
    rows = [upstream("KeyCorridorS3R2") for _ in range(3)]
    outcomes = play_rows_beside(batch("KeyCorridorS3R2", 3, workers), rows, seed=0, steps=280)
    assert [outcome["is_success"] for outcome in outcomes] == [True, False, False]


@pytest.mark.parametrize(
    ("options", "wrapper"),
    [
        ({"pixels": True}, wrappers.RGBImgPartialObsWrapper),
        ({"pixels": True, "view": "full"}, wrappers.RGBImgObsWrapper),
        ({"view": "full"}, wrappers.FullyObsWrapper),
        ({"image_only": True}, wrappers.ImgObsWrapper),
    ],
)
def test_each_view_equals_the_packages_wrapper(options, wrapper):
    theirs, envs = wrapper(upstream("UnlockPickup")), batch("UnlockPickup", 1, **options)
    ours, declared = envs.single_observation_space, theirs.observation_space
    assert ours == declared if "image_only" in options else ours["image"] == declared["image"]
    assert envs.batched
    play_rows_beside(envs, [theirs], seed=2, steps=60)
    if "image_only" not in options:
        assert play_beside("ObstructedMaze-1Dlhb", 1, wrapper=wrapper, **options)


def test_a_level_on_which_the_package_hangs_is_drawn_again():
    with envloom.make("minigrid/BabyAI-SynthS5R2") as env, batch("BabyAI-SynthS5R2", 1) as envs:
        for seed in (3, None, None):
            np.testing.assert_equal(first(envs.reset(seed=seed)[0]), env.reset(seed=seed)[0])


def test_it_conforms(capsys):
    check("minigrid/BabyAI-GoToLocal")
    check("minigrid/KeyCorridorS3R2", pixels=True, grayscale=True, workers=(0,), steps=20)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("given", "task"),
    [
        ("MiniGrid-KeyCorridorS3R2-v0", "KeyCorridorS3R2"),
        ("keycorridors3r2-v0", "KeyCorridorS3R2"),
        ("BabyAI-KeyCorridorS3R2", "BabyAI-KeyCorridorS3R2"),
        ("BossLevel", "BabyAI-BossLevel"),
        ("BabyAI-Unlock", "BabyAI-Unlock-v1"),
        ("Unlock", "Unlock"),
        ("MultiRoom-N4-S5", "MultiRoom-N4-S5"),
    ],
)
def test_spellings(given, task):
    assert envloom.describe(f"minigrid/{given}").task == task


def test_a_policy_reads_missions_in_evaluate_and_rollout():
    def forward_then_right(observations):
        assert all("goal" in mission for mission in observations["mission"])
        return np.where(observations["image"][:, 3, 5, 0] == 2, 1, 2)  # 2 is a wall

    result = envloom.evaluate(forward_then_right, "minigrid/Empty-5x5", episodes=2, workers=0)
    assert (result.success_rate, result.mean) == (1, pytest.approx(1 - 0.9 * 5 / 100))
    with envloom.make_vec(["minigrid/Empty-5x5", "minigrid/DoorKey-5x5"], workers=0) as envs:
        played = envloom.rollout(forward_then_right, envs, 6)
    assert played.observations["image"].shape[-3:] == (7, 7, 3)


@pytest.mark.parametrize("tuned", [True, False])
def test_a_stored_snapshot_replaces_another_level(tuned):
    path = Path(__file__).parents[2] / "samples/suites/minigrid/env.snapshot"
    with envloom.make("minigrid/DoorKey-5x5") as env, batch("DoorKey-5x5", 1, tuned=tuned) as envs:
        env.load(path)
        expected = [env.step(action)[0] for action in (0, 0, 0)]
        for seed in range(6):
            envs.reset(seed=seed)
            envs.restore(envloom.Snapshot.load(path), env_ids=[0])
            np.testing.assert_equal([first(envs.step([0])[0]) for _ in range(3)], expected)
