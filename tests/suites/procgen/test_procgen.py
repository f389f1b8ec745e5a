"""Procgen against OpenAI's engine and EnvPool. One file, since a process loads sprites slowly."""

import json
import runpy
from pathlib import Path

import numpy as np
import psutil
import pytest

import envloom
from envloom.stages import Stack
from envloom.suites import load_suite
from envloom.testing import check

from support.replays import assert_same

HERE = Path(__file__).parent
OPENAI = json.loads((HERE / "openai_games.json").read_text())["games"]
RECORDER = runpy.run_path(HERE / "record_openai.py")
NOOP, RIGHT, RIGHT_UP = 4, 7, 8


def random_actions(steps, count):
    return np.random.default_rng(0).integers(15, size=(steps, count))


def trajectory(envs, actions):
    steps = [envs.step(batch) for batch in actions]
    arrays = [np.array([step[part] for step in steps]) for part in range(4)]
    return [*arrays, np.array([step[4]["level_seed"] for step in steps])]


def same(first, second):
    return all(np.array_equal(*pair) for pair in zip(first, second, strict=True))


@pytest.mark.parametrize("protocol", ["easy", "hard"])
@pytest.mark.parametrize("game", load_suite("procgen").tasks())
def test_a_level_equals_openais(game, protocol):
    options = {"protocol": protocol, "num_levels": 1, "start_level": RECORDER["LEVEL"]}
    with envloom.make(f"procgen/{game}", **options) as env:
        found = RECORDER["summary"](env.reset()[0], lambda action: env.step(action)[:3])
    expected = OPENAI[f"{game} {protocol}"]
    assert found["rewards"] == expected["rewards"]
    pairs = zip(found["pictures"].split(), expected["pictures"].split(), strict=True)
    # In six games, up to one frame in eleven differs from OpenAI's by a pixel or two.
    assert np.mean([ours == theirs for ours, theirs in pairs]) > 0.85


def test_every_difficulty_of_the_engine_is_offered_and_no_other():
    import envpool

    offered = set()
    for game in load_suite("procgen").tasks():
        for difficulty in ("easy", "hard", "extreme", "memory", "exploration"):
            name = f"{game.title()}{difficulty.title()}-v0"
            if name in envpool.list_all_envs():
                with envloom.make(f"procgen/{game}", difficulty=difficulty) as env:
                    assert env.reset(seed=0)[0].std() > 0
                offered.add(name)
            else:
                with pytest.raises(envloom.ConfigError, match="has no difficulty"):
                    envloom.describe(f"procgen/{game}", difficulty=difficulty)
    assert len(offered) == 50


def test_running_and_jumping_right_collects_coins():
    scores = []
    with envloom.make_vec("procgen/coinrun", 8, protocol="easy", seed=0) as envs:
        envs.reset()
        for step in range(150):
            _, rewards, terminated, _, info = envs.step([RIGHT_UP if step % 3 else RIGHT] * 8)
            assert np.array_equal(rewards == 10, info["level_complete"])
            if terminated.any():
                scores += info["outcome"]["score"][terminated].tolist()
    assert set(scores) <= {0, 10}
    assert scores.count(10) >= 4


def test_a_vector_equals_envpool_across_autoresets():
    import envpool

    actions = random_actions(120, 4)
    seeds = [5, 6, 7, 8]
    pool = envpool.make_gymnasium("DodgeballHard-v0", num_envs=4, seed=seeds, channel_first=False)
    with envloom.make_vec("procgen/dodgeball", 4) as envs:
        assert np.array_equal(envs.reset(seed=5)[0], pool.reset()[0])
        ours = trajectory(envs, actions)
    assert same(ours, trajectory(pool, actions))
    assert ours[2].sum() > 3


def test_reseeding_one_row_or_all():
    with envloom.make_vec("procgen/coinrun", 3) as envs:
        first, _ = envs.reset(seed=5)
        expected = trajectory(envs, random_actions(10, 3))
        assert np.array_equal(envs.reset(seed=5)[0], first)
        trajectory(envs, random_actions(5, 3))
        mask = np.array([False, True, False])
        seen, _ = envs.reset(seed=5, options={"reset_mask": mask})
        assert np.array_equal(seen[1], first[1])
        later = trajectory(envs, random_actions(10, 3)[5:])
    assert np.array_equal(later[0][:, ~mask], expected[0][5:, ~mask])
    assert len({row.tobytes() for row in first}) == 3


def test_training_and_test_levels_do_not_overlap():
    def levels(**options):
        with envloom.make_vec("procgen/bigfish", 8, seed=0, **options) as envs:
            return {level for _ in range(8) for level in envs.reset()[1]["level_seed"].tolist()}

    assert levels(num_levels=5) == {0, 1, 2, 3, 4}
    assert levels(num_levels=3, start_level=5) == {5, 6, 7}
    unseen = levels(start_level=2_000_000_000)
    assert (len(unseen), min(unseen) >= 2_000_000_000) == (64, True)


def test_a_timeout_is_truncated_and_shows_its_own_game():
    with envloom.make_vec("procgen/maze", 1, autoreset_mode="SameStep", seed=0) as envs:
        first, began = envs.reset()
        for _ in range(500):
            seen, _, terminated, truncated, info = envs.step([NOOP])
    assert (terminated[0], truncated[0]) == (False, True)
    assert np.array_equal(info["final_obs"][0], first[0])  # nothing moves in a maze
    assert not np.array_equal(seen, first)
    assert info["final_info"]["outcome"]["steps"] == [500]
    assert info["final_info"]["level_seed"] == began["level_seed"] != info["level_seed"]


@pytest.mark.parametrize(
    ("game", "options", "is_batched"),
    [
        ("dodgeball", {}, True),
        ("bigfish", {"channel_order": "chw", "render_mode": "rgb_array"}, True),
        ("chaser", {"frame_skip": 5, "frame_stack": 3, "reward_clip": "sign"}, True),
        ("starpilot", {"max_episode_steps": 7, "grayscale": True, "size": 32}, True),
        ("bossfight", {"sticky_actions": 0.25, "noop_max": 5}, False),
        ("bigfish", {"extra_stages": [Stack(2, skip_partial=True)]}, True),
    ],
)
def test_conformance(game, options, is_batched):
    assert (envloom.describe(f"procgen/{game}", **options).batched_path is not None) == is_batched
    check(f"procgen/{game}", steps=24, workers=[0], **options)


def test_a_worker_changes_nothing_and_takes_a_snapshot_from_threads(tmp_path):
    actions = random_actions(60, 3)
    with envloom.make_vec("procgen/dodgeball", 3, workers=0) as envs:
        envs.reset(seed=2**40)  # past what the engine takes
        expected = trajectory(envs, actions)
        envs.save(tmp_path / "run.snapshot")
        afterwards = trajectory(envs, actions)
    assert expected[2].any()
    with envloom.make_vec("procgen/dodgeball", 3, workers=1) as envs:
        envs.reset(seed=2**40)
        assert same(trajectory(envs, actions), expected)
        envs.reset(seed=0)
        envs.load(tmp_path / "run.snapshot")
        assert same(trajectory(envs, actions), afterwards)


def test_rows_pass_from_one_stream_of_levels_to_the_next_as_single_games_do(monkeypatch):
    monkeypatch.setattr("envloom.suites.procgen.games.LEVELS_A_STREAM", 2)
    actions, runs = random_actions(100, 3), []
    for tuned in (True, False):
        options = {"workers": 0, "tuned": tuned, "frame_skip": 2}
        with envloom.make_vec("procgen/bossfight", 3, **options) as envs:
            envs.reset(seed=1)
            runs.append(trajectory(envs, actions[:80]))
            snapshot = envs.snapshot()
            rest = trajectory(envs, actions[80:])
            envs.restore(snapshot)
            assert same(trajectory(envs, actions[80:]), rest)
    assert same(*runs)
    _, _, terminated, _, levels = runs[0]
    assert terminated.sum(axis=0).max() > 4
    assert len(np.unique(levels)) >= terminated.sum()


def test_render_is_the_screen_whatever_the_caller_does_to_observations():
    options = {"render_mode": "rgb_array", "channel_order": "chw", "copy": False}
    with envloom.make_vec("procgen/coinrun", 2, **options) as envs:
        seen, _ = envs.reset(seed=0)
        expected = seen.transpose(0, 2, 3, 1).copy()
        seen[...] = 0
        assert np.array_equal(envs.render(), expected)


def test_a_bad_action_never_reaches_the_engine():
    with envloom.make_vec("procgen/coinrun", 2) as envs, envloom.make("procgen/coinrun") as env:
        envs.reset()
        env.reset()
        for action in (-1, 15, 10**9):
            with pytest.raises(envloom.ActionError):
                envs.step([0, action])
            with pytest.raises(envloom.ActionError):
                env.unwrapped.step(action)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_levels": -1}, "num_levels"),
        ({"start_level": 2**31 - 2, "num_levels": 2}, "past the last level"),
        ({"difficulty": "exploration", "num_levels": 5}, "one fixed level"),
        ({"difficulty": "medium"}, "difficulty"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(envloom.ConfigError, match=message):
        envloom.describe("procgen/maze", **options)


def test_a_release_of_envpool_with_other_pictures_is_refused(monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda name: "1.2.7")
    with pytest.raises(envloom.UnsupportedError, match=r"1\.2\.7 is installed"):
        envloom.make("procgen/maze")


def test_a_game_is_recorded_and_filmed(tmp_path):
    options = {"workers": 0, "record": tmp_path, "record_video": 1, "max_episode_steps": 9}
    with envloom.make_vec("procgen/coinrun", 1, **options) as envs:
        envs.reset(seed=0)
        trajectory(envs, [[RIGHT]] * 9)
    assert [path.stat().st_size > 1000 for path in tmp_path.rglob("*.mp4")] == [True]


def test_rows_that_are_seeded_one_by_one_share_few_threads_and_play_the_same():
    def play(tuned, size=14):
        rng, results = np.random.default_rng(0), []
        with envloom.make_vec("procgen/bigfish", size, workers=0, tuned=tuned, seed=0) as envs:
            envs.reset()
            threads = psutil.Process().num_threads()
            for row in range(size):
                results.append(envs.reset(seed=row, options={"reset_mask": np.arange(size) == row}))
                results += [envs.step(rng.integers(15, size=size)) for _ in range(8)]
            return results, psutil.Process().num_threads() - threads

    results, new_threads = play(True)
    assert new_threads <= 14
    assert_same(results, play(False)[0])


@pytest.mark.parametrize("tuned", [True, False])
def test_the_next_level_can_be_chosen_and_a_snapshot_keeps_the_choice(tuned):
    options = {"max_episode_steps": 3, "workers": 0, "autoreset_mode": "SameStep"}
    with envloom.make("procgen/dodgeball", start_level=77, num_levels=1) as alone:
        expected = [alone.reset()[0], alone.step(9)[0], alone.step(1)[0]]
    with envloom.make_vec("procgen/dodgeball", 2, tuned=tuned, **options) as envs:
        envs.reset(seed=0)
        envs.set_attr("next_level_seed", [None, 77])
        assert envs.get_attr("next_level_seed") == (None, 77)
        pending = envs.snapshot()
        for _ in range(2):
            seen, *_, info = [envs.step([7, 7]) for _ in range(3)][-1]
            assert (info["level_seed"] == 77).tolist() == [False, True]
            np.testing.assert_array_equal([seen[1], envs.step([9, 9])[0][1]], expected[:2])
            envs.restore(envs.snapshot())
            np.testing.assert_array_equal(envs.step([1, 1])[0][1], expected[2])
            assert envs.get_attr("next_level_seed") == (None, None)
            assert envs.step([1, 1])[4]["level_seed"][1] != 77
            envs.restore(pending)
        assert envs.batched == tuned
        with pytest.raises(ValueError, match="next_level_seed"):
            envs.set_attr("next_level_seed", 2**31)
