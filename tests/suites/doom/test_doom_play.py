"""Doom's scenarios, played by scripts and beside ViZDoom itself."""

import ctypes.util
from collections import deque
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from PIL import Image

import envloom
from envloom.makers.env import build
from envloom.suites import load_suite

SMALL = {"resolution": (120, 160)}
PLACE = ["position_x", "position_y", "angle"]
PLAYED_IN_OTHER_TESTS = {
    *("basic", "basic_audio", "basic_notifications", "custom", "deadly_corridor"),
    *("defend_the_center", "defend_the_line", "health_gathering"),
    *("my_way_home", "my_way_home_sparse", "my_way_home_very_sparse"),
}


def test_every_scenario_of_the_installed_vizdoom_is_a_task():
    import vizdoom

    bundled = {path.stem for path in Path(vizdoom.scenarios_path).glob("*.cfg")}
    own = {"custom", "my_way_home_sparse", "my_way_home_very_sparse"}
    assert set(load_suite("doom").tasks()) == bundled | own


@pytest.mark.parametrize("task", sorted({*load_suite("doom").tasks()} - PLAYED_IN_OTHER_TESTS))
def test_a_scenario_shows_an_image_that_follows_the_buttons(task, corridors):
    import vizdoom

    files = {
        "doom": {"iwad": Path(vizdoom.root_path, "freedoom1.wad")},
        "doom2": {"iwad": Path(vizdoom.root_path, "freedoom2.wad")},
        "oblige": {"wad": corridors},
    }.get(task, {})
    options = {"actions": "noop, turn_left", "frame_skip": 10, **SMALL, **files}
    with envloom.make(f"doom/{task}", **options) as env:
        seen = []
        for action in (0, 1, 0):
            env.reset(seed=1)
            seen.append(env.step(action)[0])
    assert np.array_equal(seen[0], seen[2])
    assert (seen[0] != seen[1]).mean() > 0.1


def test_an_agent_that_aims_by_the_labels_kills_the_monster():
    with envloom.make("doom/basic", buffers="labels", frame_skip=2, seed=0, **SMALL) as env:
        left, right, attack = map(
            env.unwrapped.action_meanings.index, ("move_left", "move_right", "attack")
        )
        scores = []
        for _ in range(5):
            seen, info = env.reset()
            while "outcome" not in info:
                columns = np.nonzero(seen["labels"][:70] > 1)[1]  # above the pistol
                off = columns.mean() - 80
                action = attack if abs(off) < 4 else left if off < 0 else right
                seen, reward, terminated, truncated, info = env.step(action)
            assert (terminated, truncated, reward > 90) == (True, False, True)
            assert info["outcome"]["score"] == env.unwrapped.game.get_total_reward()
            scores.append(info["outcome"]["score"])
    assert np.mean(scores) > 40
    assert len(set(scores)) > 1


@pytest.mark.parametrize(
    ("task", "x", "y", "least", "most"),
    [("sparse", 240, -176, 0, 3.6), ("very_sparse", 543.986, -672.089, 176.4, 183.6)],
)
def test_the_sparse_spawns(task, x, y, least, most):
    with envloom.make(f"doom/my_way_home_{task}", variables=PLACE, seed=0, **SMALL) as env:
        starts = [env.reset()[1] for _ in range(12)]
    for start in starts:
        assert (start["position_x"], start["position_y"]) == pytest.approx((x, y), abs=1e-3)
        assert least <= start["angle"] <= most
    assert np.ptp([start["angle"] for start in starts]) > (most - least) / 2


@pytest.mark.parametrize(
    ("task", "skip", "ending"),
    [("basic", 1, "timeout"), ("basic", 7, "timeout"), ("health_gathering", 5, "death")],
)
def test_a_game_equals_vizdoom_played_tic_by_tic(bare_doom, task, skip, ending):
    game = bare_doom(task, 3, "screen_resolution = RES_160X120")
    actions = np.random.default_rng(0)
    tics = 0
    with envloom.make(f"doom/{task}", frame_skip=skip, **SMALL) as env:
        seen, info = env.reset(seed=3)
        while not game.is_episode_finished():
            assert "outcome" not in info
            assert np.array_equal(seen, game.get_state().screen_buffer)
            action, expected = actions.integers(3), 0
            for _ in range(skip):
                if not game.is_episode_finished():
                    expected += game.make_action(np.eye(4)[action, 1:].tolist())
                    tics += 1
            seen, reward, terminated, truncated, info = env.step(action)
            assert reward == expected
    assert (terminated, truncated) == (ending == "death", ending == "timeout")
    assert (info["outcome"]["score"], info["outcome"]["frames"]) == (game.get_total_reward(), tics)
    assert tics == 300 or ending == "death"


def test_a_timeout_shows_its_own_image():
    options = {"frame_skip": 4, "actions": ["turn_left"], **SMALL}
    with (
        envloom.make("doom/basic", time_limit=8, **options) as short,
        envloom.make("doom/basic", time_limit=0, **options) as endless,
    ):
        ours, theirs = ([e.reset(seed=0), e.step(0), e.step(0)][-1] for e in (short, endless))
    assert (ours[3], theirs[3]) == (True, False)
    assert np.array_equal(ours[0], theirs[0])


@pytest.mark.parametrize("time_limit", [2100, 12], ids=["exit", "timeout"])
def test_icm_equals_the_papers_wrappers_on_vizdoom(bare_doom, corridors, time_limit):
    def small(*frames):
        gray = np.sum(np.maximum.reduce(frames) * [0.299, 0.587, 0.114], axis=2).astype(np.uint8)
        return np.array(Image.fromarray(gray).resize((42, 42), Image.Resampling.BILINEAR))

    config = f"""
        doom_scenario_path = {corridors}
        screen_resolution = RES_160X120
        episode_start_time = 14
        episode_timeout = {time_limit}
        render_hud = true
        render_weapon = false
        available_buttons = {{ MOVE_FORWARD TURN_RIGHT TURN_LEFT }}
    """
    game = bare_doom("my_way_home", 0, config)
    frame = game.get_state().screen_buffer
    stack = deque([np.zeros((42, 42), np.uint8)] * 3 + [small(frame)], maxlen=4)
    options = {"protocol": "icm", "wad": corridors, "time_limit": time_limit}
    with envloom.make("doom/my_way_home", **options) as env:
        env.reset(seed=0)
        for action in [2, 0, 3, *[1] * 20]:
            expected = 0
            for tic in range(4):
                expected += max(game.make_action(np.eye(4)[action, 1:].tolist()), 0)
                before, state = frame, game.get_state()
                frame = state.screen_buffer if state else np.zeros_like(frame)
                if tic == 3:
                    stack.append(small(before, frame))
                if game.is_episode_finished():
                    break
            seen, reward, terminated, truncated, _ = env.step(action)
            assert np.array_equal(seen, np.stack(stack, -1).astype(np.float32) * (1.0 / 255))
            assert reward == pytest.approx(expected, rel=1e-12)
            if game.is_episode_finished():
                break
    assert (terminated, truncated) == (time_limit > 12, time_limit == 12)


def test_basic_is_ten_tics_a_step_and_an_ending_repeats_the_image(bare_doom):
    config = """
        screen_resolution = RES_640X480
        episode_start_time = 10
        episode_timeout = 200
    """
    game = bare_doom("basic", 2, config)
    with envloom.make("doom/basic", protocol="basic") as env:
        seen, _ = env.reset(seed=2)
        for step in range(20):
            gray = game.get_state().screen_buffer / 255 @ [0.2125, 0.7154, 0.0721]
            # Each new pixel's centre lies midway between four old ones.
            expected = np.mean([gray[y::6, x::8] for y in (2, 3) for x in (3, 4)], axis=0)
            np.testing.assert_allclose(seen, expected[None], atol=1e-6)
            before = seen
            seen, reward, _, truncated, _ = env.step(step % 2)
            assert reward == game.make_action(np.eye(3)[step % 2].tolist(), 10)
            assert truncated == game.is_episode_finished() == (step == 19)
    assert np.array_equal(seen, before)


def test_universe_84_resizes_rgb(bare_doom):
    import cv2

    with envloom.make("doom/deadly_corridor", protocol="universe-84") as env:
        seen, _ = env.reset(seed=4)
    screen = bare_doom("deadly_corridor", 4).get_state().screen_buffer
    assert np.array_equal(seen, cv2.resize(screen, (84, 84)).astype(np.float32) * (1.0 / 255))


def test_buffers_and_variables_are_vizdooms(bare_doom):
    names = ("depth", "labels", "automap")
    config = "".join(f"{name}_buffer_enabled = true\n" for name in names)
    game = bare_doom("basic", 0, config + "available_game_variables = { AMMO2 POSITION_Y }")
    options = {"buffers": [*names, "variables"], "variables": "AMMO2, position_y", "frame_skip": 6}
    with envloom.make("doom/basic", **options) as env:
        env.reset(seed=0)
        for action in (1, 3, 3):
            seen, *_, info = env.step(action)
            game.make_action(np.eye(4)[action, 1:].tolist(), 6)
        assert seen in env.observation_space
    state = game.get_state()
    for name in ("screen", *names):
        assert np.array_equal(seen[name].squeeze(), getattr(state, f"{name}_buffer"))
    assert seen["variables"].tolist() == [info["ammo2"], info["position_y"]]
    assert seen["variables"].tolist() == state.game_variables.tolist()
    assert info["ammo2"] < 50


def test_basic_audio_is_heard_by_default(missing):
    if not ctypes.util.find_library("openal"):
        missing("Run: apt install libopenal1")
    with envloom.make("doom/basic_audio", frame_skip=4, **SMALL) as env:
        env.reset(seed=0)
        heard = [env.step(3)[0]["audio"] for _ in range(5)]
        assert heard[0] in env.observation_space["audio"]
    assert np.abs(heard).max() > 100


def test_notifications_are_in_info():
    with envloom.make("doom/basic_notifications", frame_skip=4, **SMALL) as env:
        infos = [env.reset(seed=0)[1], *(env.step(0)[4] for _ in range(10))]
    assert "shoot" in "".join(info["notifications"] for info in infos).lower()


def test_combined_actions_press_several_buttons_and_turn_by_degrees():
    options = {"buttons": "attack, turn_left_right_delta", "variables": "angle, ammo2"}
    with envloom.make("doom/basic", actions="combined", frame_skip=6, **options, **SMALL) as env:
        env.reset(seed=0)
        *_, turned = env.step([0.4, -5])
        *_, fired = env.step([0.6, 5])
    assert (turned["angle"], turned["ammo2"]) == pytest.approx((30, 50), abs=0.1)
    assert (fired["angle"], fired["ammo2"]) == pytest.approx((0, 49), abs=0.1)


NEEDS_FILES = {"custom", "doom", "doom2", "oblige"}


@pytest.mark.parametrize(
    ("task", "options", "channels"),
    [
        *(
            (task, {"visuals": {"hud": True, "screen_flashes": False}}, 1)
            for task in sorted({*load_suite("doom").tasks()} - NEEDS_FILES)
        ),
        ("basic", {"start_tic": 1, "actions": "combined"}, 1),
        ("basic", {"actions": "drop_selected_weapon, move_forward, move_backward"}, 3),
        ("health_gathering", {}, 1),
        ("health_gathering", {"visuals": {"screen_flashes": True}}, 3),
        ("rocket_basic", {}, 3),
    ],
)
def test_screens_coloured_by_the_palette_equal_the_engines_own(task, options, channels):
    plan = envloom.describe(f"doom/{task}", frame_skip=6, buffers=[], **options, **SMALL)
    with build(plan, is_sealed=True) as sealed, envloom.make(plan) as plain:
        assert sealed.unwrapped.game.get_screen_channels() == channels
        plain.action_space.seed(0)
        np.testing.assert_array_equal(sealed.reset(seed=0)[0], plain.reset(seed=0)[0], strict=True)
        for _ in range(60):
            action = plain.action_space.sample()
            np.testing.assert_array_equal(seen := sealed.step(action)[0], plain.step(action)[0])
        np.testing.assert_array_equal(plain.restore(sealed.snapshot()), seen)


def test_code_that_can_reach_the_game_finds_rgb_there():
    class ReadsTheGame(gymnasium.Wrapper):
        def reset(self, **arguments):
            screen, _ = self.env.reset(**arguments)
            own = self.unwrapped.game.get_state().screen_buffer
            return screen, {"same": np.array_equal(screen, own)}

    with envloom.make_vec("doom/basic", 1, workers=1, wrappers=[ReadsTheGame], **SMALL) as envs:
        assert envs.reset()[1]["same"].all()
    with envloom.make_vec("doom/basic", 1, workers=0, **SMALL) as envs:
        (screen,), _ = envs.reset()
        np.testing.assert_array_equal(envs.get_attr("game")[0].get_state().screen_buffer, screen)
