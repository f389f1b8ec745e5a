"""Vectors on envloom's core against vectors on ALE: every byte, reward, boolean and info."""

from unittest import mock

import numpy as np
import pytest

import envloom
from envloom import stages
from envloom.protocols.atari import PROTOCOLS
from envloom.suites.atari.availability import core_problem

from support.replays import assert_same

MODES = ("NextStep", "SameStep", "Disabled")


@pytest.fixture(autouse=True)
def core(missing):
    if problem := core_problem():
        missing(problem)


def play(envs, steps, seed=3):
    rng, results = np.random.default_rng(steps), []
    if seed is not None:
        results.append(envs.reset(seed=seed))
    for _ in range(steps):
        results.append(envs.step(rng.integers(envs.single_action_space.n, size=envs.num_envs)))
        ended = results[-1][2] | results[-1][3]
        if envs.autoreset_mode.value == "Disabled" and ended.any():
            results.append(envs.reset(options={"reset_mask": ended}))
    return results


def assert_like_ale(config, steps, size=3, workers=0, **options):
    with (
        envloom.make_vec(config, size, workers=workers, **options) as ours,
        envloom.make_vec(config, size, workers=0, tuned=False, **options) as ale,
    ):
        expected = play(ale, steps)
        assert_same(play(ours, steps), expected)
        assert (ours.batched, ale.batched) == (True, False)
        assert ours.metadata == ale.metadata
        if workers == 0:
            counts = [(t.steps, t.frames) for envs in (ours, ale) for _, t in envs.timings()]
            assert counts[0] == counts[1]
    return [result for result in expected if len(result) == 5]


@pytest.mark.parametrize("number", range(len(PROTOCOLS)), ids=[p.name for p in PROTOCOLS])
def test_every_protocol_through_lost_lives_and_new_games(number):
    name, mode = PROTOCOLS[number].name, MODES[number % 3]
    # Long enough for two lives. Games that are played out follow below.
    options = {"protocol": name, "autoreset_mode": mode, "max_frames": 280}
    results = assert_like_ale("atari/breakout", 290 if name == "raw" else 100, 2, **options)
    assert any("outcome" in info or "outcome" in info.get("final_info", {}) for *_, info in results)


@pytest.mark.parametrize("protocol", ["baselines", "gymnasium", "dreamerv3", "envpool"])
def test_games_that_end_inside_a_repeat(protocol):
    results = assert_like_ale("atari/breakout", 260, 3, protocol=protocol, full_action_space=False)
    assert any("outcome" in info and terminated.any() for _, _, terminated, _, info in results)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("seaquest", {"protocol": "baselines", "max_frames": 203}),
        ("qbert", {"protocol": "gymnasium", "max_episode_steps": 17, "life_loss": True}),
        ("asteroids", {"protocol": "dreamerv3", "max_frames": 77}),
    ],
)
def test_limits_inside_a_repeat(game, options, mode):
    results = assert_like_ale(f"atari/{game}", 45, autoreset_mode=mode, **options)
    assert any(truncated.any() for _, _, _, truncated, _ in results)


@pytest.mark.parametrize(
    ("game", "listed"),
    [
        ("air_raid", [stages.MaxRepeat(3), stages.Gray(), stages.Resize(84, 84), stages.Stack(3)]),
        ("tetris", [stages.Repeat(5), stages.Resize(30, 21), stages.Stack(2)]),
        ("river_raid", [stages.MaxRepeat(1), stages.Crop(20, 180), stages.ChannelsFirst()]),
        ("enduro", [stages.RollingMaxRepeat(2), stages.Resize(97, 131, "pillow")]),
        (
            "robotank",
            [stages.Repeat(2), stages.Resize(64, 64), stages.ChannelsFirst(), stages.Stack(2)],
        ),
        ("video_chess", [stages.MaxRepeat(4), stages.Gray(), stages.Stack(2, axis="new")]),
        ("pong", [stages.Limit(50), stages.MaxRepeat(4), stages.ScaleReward(0.3), stages.Limit(9)]),
        ("pong", [stages.MaxRepeat(4), stages.Gray(), stages.SignReward(), stages.Resize(84, 84)]),
    ],
    ids=str,
)
def test_other_filters_and_repeats(game, listed):
    assert_like_ale(f"atari/{game}", 50, 2, protocol="raw", extra_stages=listed)


@pytest.mark.parametrize("workers", [0, 2])
def test_different_games_share_a_vector(workers):
    games = [f"atari/{game}" for game in ("pong", "air_raid", "berzerk", "boxing")]
    options = {"protocol": "dopamine", "full_action_space": True, "max_episode_steps": 20}
    assert_like_ale(games, 30, 4, workers, **options)


def test_the_default_is_threads_unless_stages_run_in_python():
    with envloom.make_vec("atari/pong", 2) as envs:
        assert envs.worker_pids == []
    with envloom.make_vec("atari/pong", 2, extra_stages=[stages.RL2Observation()]) as envs:
        assert envs.worker_pids


@pytest.mark.parametrize(
    ("options", "path"),
    [
        ({}, "batched, on envloom's Atari core"),
        ({"tuned": False}, "plain, on ALE: tuned=False asks for it"),
        ({"wrappers": [lambda env: env]}, "batched, on envloom's Atari core"),
    ],
)
def test_a_plan_says_which_emulator_runs_and_why(options, path):
    assert path in str(envloom.describe("atari/pong", **options))


def test_groups_in_any_order():
    def results(tuned):
        rng, seen = np.random.default_rng(0), []
        options = {"protocol": "sb3", "tuned": tuned, "workers": 0, "seed": 0}
        with envloom.make_vec("atari/breakout", 4, **options) as envs:
            envs.reset()
            for _ in range(70):
                ids = rng.permutation(4)[: rng.integers(1, 5)]
                envs.send(rng.integers(4, size=len(ids)), ids)
                seen.append(envs.recv())
        return seen

    assert_same(results(True), results(False))


@pytest.mark.parametrize("protocol", ["baselines", "dopamine", "dreamer"])
def test_a_snapshot_goes_on_the_same_on_either_emulator(protocol, tmp_path):
    def make():
        return envloom.make_vec("atari/breakout", 2, protocol=protocol, workers=0)

    with mock.patch("envloom.suites.atari.core_problem", return_value="a test asks"):
        on_ale = make()
    with make() as envs, on_ale as other:
        play(envs, 21)
        envs.save(tmp_path / "core")
        expected = play(envs, 50, seed=None)
        other.load(tmp_path / "core")
        play(other, 0, seed=None)
        assert other.call("get_action_meanings")[0] == ["NOOP", "FIRE", "RIGHT", "LEFT"]
        assert [ale.lives() for ale in other.get_attr("ale")] == [5, 5]
        assert not other.batched
        other.save(tmp_path / "ale")
        envs.load(tmp_path / "ale")
        for each in (envs, other):
            assert_same(play(each, 50, seed=None), expected)
        assert envs.batched


def test_edits_to_uncopied_observations_reach_no_later_step():
    options = {"protocol": "baselines", "workers": 0}
    with (
        envloom.make_vec("atari/pong", 2, copy=False, **options) as edited,
        envloom.make_vec("atari/pong", 2, **options) as kept,
    ):
        for envs in (edited, kept):
            envs.reset(seed=0)
        for _ in range(6):
            observations = edited.step([2, 3])[0]
            assert_same(observations, kept.step([2, 3])[0])
            observations[:] = 0


@pytest.mark.parametrize("seed", [None, 5])
@pytest.mark.parametrize("protocol", ["baselines", "dopamine", "efficientzero"])
def test_one_state_into_many_rows(protocol, seed):
    def results(tuned):
        options = {"protocol": protocol, "tuned": tuned, "workers": 0, "max_episode_steps": 25}
        with envloom.make_vec("atari/breakout", 4, **options) as envs:
            play(envs, 12)
            state = envs.snapshot(env_ids=2)
            play(envs, 5, seed=None)
            return envs.restore(state, env_ids=[3, 0, 1], seed=seed), play(envs, 20, seed=None)

    assert_same(results(True), results(False))


def test_a_reset_sets_no_stage_up_anew(monkeypatch):
    """It would clear what a restored stage carries from one game to the next."""
    with envloom.make_vec("atari/pong", 3, protocol="baselines") as envs:
        setups = []
        monkeypatch.setattr(stages.MaxRepeat, "setup", setups.append)
        envs.reset(seed=0)
        assert setups == []
