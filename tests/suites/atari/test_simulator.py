"""The Atari simulator against ale-py's own Gymnasium environment."""

import shutil

import numpy as np
import pytest
from ale_py import AtariEnv, roms

import envloom
from envloom.suites.atari import SUITE

pytestmark = pytest.mark.usefixtures("either_emulator")


def assert_same_play(ours, theirs, steps, seeds=(5, None)):
    rng = np.random.default_rng(0)
    assert ours.action_space == theirs.action_space
    for reset_seed in seeds:
        np.testing.assert_array_equal(
            ours.reset(seed=reset_seed)[0], theirs.reset(seed=reset_seed)[0]
        )
        for action in rng.integers(ours.action_space.n, size=steps):
            got, wanted = ours.step(action), theirs.step(action)
            assert np.array_equal(got[0], wanted[0])
            assert got[1:4] == wanted[1:4]
            assert got[4]["lives"] == wanted[4]["lives"]


def test_the_tasks_are_ale_pys_104_single_player_games():
    two_player_only = {"combat", "joust", "maze_craze", "warlords"}
    assert set(SUITE.tasks()) == set(roms.get_all_rom_ids()) - two_player_only
    assert len(SUITE.tasks()) == 104


@pytest.mark.parametrize(
    ("game", "probability", "mode", "difficulty", "full"),
    [
        ("pong", 0.25, None, None, False),
        ("ms_pacman", 0.7, None, None, True),
        ("breakout", 0.1, 8, 1, False),
        ("adventure", 0.25, 2, None, False),
        ("backgammon", 0.25, None, None, False),
    ],
)
def test_settings_and_sticky_actions_equal_ale_py(game, probability, mode, difficulty, full):
    ours = envloom.make(
        f"atari/{game}",
        protocol="raw",
        sticky_actions=probability,
        game_mode=mode,
        difficulty=difficulty,
        full_action_space=full,
    )
    theirs = AtariEnv(
        game,
        mode,
        difficulty,
        "rgb",
        1,
        repeat_action_probability=probability,
        full_action_space=full,
    )
    assert_same_play(ours, theirs, 700)


def test_a_seeded_reset_forgets_earlier_play_in_a_game_whose_start_remembers_it():
    used = envloom.make("atari/frostbite", protocol="raw")
    used.reset(seed=1)
    for _ in range(300):
        used.step(5)
    assert_same_play(used, AtariEnv("frostbite", frameskip=1, repeat_action_probability=0), 200)


def test_a_mode_that_the_game_lacks_is_refused_with_those_it_has():
    with pytest.raises(envloom.ConfigError, match=r"pong has no game_mode=9.*\[0, 1\]"):
        envloom.make("atari/pong", game_mode=9)


@pytest.mark.parametrize(
    ("game", "mode"),
    [("berzerk", None), ("double_dunk", None), ("video_cube", 301), ("adventure", 1)],
)
def test_resets_that_use_up_sticky_draws_equal_ale_py(game, mode):
    options = {"game_mode": mode, "sticky_actions": 0.25, "pixels": False}
    ours = envloom.make(f"atari/{game}", protocol="raw", **options)
    theirs = AtariEnv(game, mode, obs_type="ram", frameskip=1, repeat_action_probability=0.25)
    assert_same_play(ours, theirs, 60, seeds=(3, None, None, None))


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("demon_attack", {"game_mode": 3}, r"cannot be played with game_mode=3.*\[1\]"),
        ("double_dunk", {"max_frames": 5}, "max_frames=5 leaves no frame to play"),
        ("asteroids", {"game_mode": 20, "max_frames": 10}, "max_frames=10 leaves no frame"),
        ("double_dunk", {"sticky_actions": 1.0}, "cannot start with sticky_actions=1"),
        ("double_dunk", {"sticky_actions": 0.8, "game_mode": 15}, "The most is 0.5"),
        ("video_cube", {"sticky_actions": 1.0, "game_mode": 200}, "cannot start with sticky"),
    ],
)
def test_settings_that_leave_no_game_to_play_are_refused(game, options, message):
    with pytest.raises(envloom.ConfigError, match=message):
        envloom.make(f"atari/{game}", protocol="raw", **options)


def test_a_limit_that_the_reset_counts_towards_truncates_where_ale_py_does():
    ours = envloom.make("atari/berzerk", protocol="raw", sticky_actions=0.25, max_frames=50)
    theirs = AtariEnv("berzerk", frameskip=1, max_num_frames_per_episode=50)
    for seed in (1, None):
        ours.reset(seed=seed)
        theirs.reset(seed=seed)
        truncated = False
        while not truncated:
            screen, _, _, truncated, _ = theirs.step(3)
            got = ours.step(3)
            assert np.array_equal(got[0], screen)
            assert got[3] == truncated


def test_a_rom_folder_needs_only_the_game_asked_for(tmp_path, monkeypatch, capfd):
    shutil.copy(roms.get_rom_path("boxing"), tmp_path)
    (tmp_path / "tennis.bin").write_bytes(bytes(2048))
    monkeypatch.setenv("ALE_ROMS_DIR", str(tmp_path))
    envloom.make("atari/boxing").reset(seed=0)
    assert capfd.readouterr().out == ""
    with pytest.raises(envloom.ConfigError, match=r"pong\.bin.*ALE_ROMS_DIR"):
        envloom.make("atari/pong")
    with pytest.raises(envloom.ConfigError, match=r"is not the ROM.*ALE_ROMS_DIR"):
        envloom.make("atari/tennis")
