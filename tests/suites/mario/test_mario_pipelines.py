"""Mario against stable-retro's own front end, and under stages, workers and snapshots."""

import gc
import signal
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import envloom
from envloom.suites._libretro.core import Core
from envloom.suites.mario.screen import CORE_OPTIONS, palette, screen_of
from envloom.testing import check

pytestmark = pytest.mark.usefixtures("rom")

RETRO_BUTTONS = ["B", None, "select", "start", "up", "down", "left", "right", "A"]
ICM_ACTIONS = [
    *([], ["up"], ["down"], ["left"], ["left", "A"], ["left", "B"], ["left", "A", "B"]),
    *(["right"], ["right", "A"], ["right", "B"], ["right", "A", "B"], ["A"], ["B"], ["A", "B"]),
]


@pytest.fixture
def retro():
    """Opens a ROM in stable-retro, which allows one emulator at a time."""
    import stable_retro

    opened = []

    def start(path):
        opened.append(stable_retro.RetroEmulator(str(path)))
        return opened[-1]

    yield start
    opened.clear()
    gc.collect()


def mostly_rightwards(count, seed=0):
    weights = np.array([1] * 7 + [4] * 4 + [1] * 3)
    return np.random.default_rng(seed).choice(14, count, p=weights / weights.sum()).tolist()


def test_icm_equals_the_papers_wrappers_on_stable_retro(rom, retro):
    def small(screen):
        gray = np.sum(screen[24:-12] * [0.299, 0.587, 0.114], axis=2).astype(np.uint8)
        return np.array(Image.fromarray(gray).resize((42, 42), Image.Resampling.BILINEAR))

    emulator = retro(rom)
    emulator.step()
    with (
        envloom.make("mario/1-1", protocol="icm", render_mode="rgb_array") as env,
        envloom.make("mario/1-1", protocol="icm", stages=[]) as by_frame,
    ):
        _, info = env.reset()
        by_frame.reset()
        emulator.set_state(env.simulator.save()["emulator"])
        stack = deque([np.zeros((42, 42), np.uint8)] * 3 + [small(env.render())], maxlen=4)
        actions = [*range(14), *mostly_rightwards(100)]
        for played, action in enumerate(actions):  # noqa: B007
            x = info["x"]
            observation, reward, terminated, _, info = env.step(action)
            frames = [by_frame.step(action)]
            while len(frames) < 12 and not frames[-1][2]:
                frames.append(by_frame.step(action))
            assert info["raw_reward"] == info["x"] - x
            forwards = sum(max(frame[1], 0) for frame in frames)
            assert reward == pytest.approx(forwards / 3000, rel=1e-12)
            if not terminated:
                mask = np.array([name in ICM_ACTIONS[action] for name in RETRO_BUTTONS], np.uint8)
                emulator.set_button_mask(mask, 0)
                for _ in range(12):
                    emulator.step()
                assert np.array_equal(env.render(), emulator.get_screen())
                stack.append(small(emulator.get_screen()))
            expected = np.stack(stack, axis=-1).astype(np.float32) * (1.0 / 255)
            assert observation.dtype == np.float32
            assert np.array_equal(observation, expected)
            if terminated:
                break
    assert terminated
    assert played > 25


def test_all_64_colours_are_stable_retros(retro, tmp_path):
    # A 6502 loop that shows a counter as the backdrop's colour, one more each frame.
    code = bytes.fromhex(
        "2c0220 10fb"  # wait for the vertical blank
        "a93f 8d0620 a900 8d0620"  # point at the backdrop
        "e8 8e0720"  # count, and write
        "8d0620 8d0620 4c0080"  # point away, and again
    )
    cartridge = b"NES\x1a\x02\x01".ljust(16, b"\0") + code.ljust(0x7FFA, b"\0") + b"\0\x80" * 3
    path = tmp_path / "colours.nes"
    path.write_bytes(cartridge + bytes(0x2000))
    emulator, core = retro(path), Core("fceumm", path.read_bytes(), CORE_OPTIONS)
    theirs, ours = [], []
    for _ in range(200):
        emulator.step()
        core.run()
        theirs.append(tuple(emulator.get_screen()[100, 100]))
        ours.append(screen_of(core)[100, 100])
    core.close()
    assert len(set(ours)) == 64
    shown = [tuple(colour) for colour in palette()[ours]]
    assert any(shown[20:180] == theirs[20 + lag : 180 + lag] for lag in (-1, 0, 1))


@pytest.mark.parametrize(
    ("options", "workers"),
    [
        ({"protocol": "icm"}, (0, 2)),
        ({"pixels": False, "frame_skip": 4, "noop_max": 9, "sticky_actions": 0.25}, (0,)),
        ({"actions": ["right+B"], "frame_skip": 20, "lives": 2, "life_loss": True}, (0,)),
    ],
    ids=["icm", "tiles", "lives"],
)
def test_conformance(options, workers):
    check("mario/1-1", steps=20, workers=workers, **options)


@pytest.mark.parametrize("options", [{}, {"grayscale": True, "size": 84}], ids=["rgb", "gray"])
def test_the_tuned_path_equals_the_plain_one(options):
    tuned, plain = (
        envloom.make("mario/2-2", frame_skip=4, tuned=flag, **options) for flag in (True, False)
    )
    with tuned, plain:
        assert np.array_equal(tuned.reset()[0], plain.reset()[0])
        for action in mostly_rightwards(50):
            assert np.array_equal(tuned.step(action)[0], plain.step(action)[0])


def test_eight_emulators_play_alike_at_any_worker_count():
    actions = np.reshape(mostly_rightwards(8 * 24), (24, 8))
    runs = []
    for workers in (0, 1, 3):
        with envloom.make_vec("mario/1-1", 8, workers=workers, frame_skip=10, noop_max=20) as envs:
            envs.reset(seed=5)
            steps = [envs.step(batch) for batch in actions]
        runs.append([np.array([step[part] for step in steps]) for part in range(3)])
    observations, _, terminated = runs[0]
    assert terminated.any()
    assert len({row.tobytes() for row in observations[10]}) == 8
    for run in runs[1:]:
        assert all(map(np.array_equal, run, runs[0]))


def test_emulators_in_threads_do_not_touch_each_other():
    def play(level):
        with envloom.make(f"mario/{level}", frame_skip=4) as env:
            env.reset()
            return [env.step(action)[0].tobytes() for action in mostly_rightwards(30)]

    levels = ("1-1", "2-2", "8-4")
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(play, levels)) == list(map(play, levels))


def test_a_snapshot_of_any_frame_goes_on_exactly_in_another_emulator():
    """Through a death, the title card and the next life."""
    with envloom.make("mario/1-1", lives=2) as env, envloom.make("mario/1-1", lives=2) as other:
        env.reset()
        lives = []
        for _ in range(650):
            other.restore(env.snapshot())
            ours, theirs = env.step(9), other.step(9)
            assert np.array_equal(ours[0], theirs[0])
            assert np.array_equal(env.unwrapped.get_ram(), other.unwrapped.get_ram())
            assert ours[1:4] == theirs[1:4]
            lives.append(ours[4]["lives"])
    assert set(lives) == {2, 1, 0}


def test_a_signal_during_a_frame_is_not_swallowed():
    def interrupt(*_):
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        with envloom.make("mario/1-1", frame_skip=1000) as env:
            for _ in range(10):
                env.reset()
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
                with pytest.raises(KeyboardInterrupt):
                    env.step(0)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def test_closing_or_dropping_an_environment_unloads_its_core():
    def mappings():
        return Path("/proc/self/maps").read_text().count("memfd:fceumm")

    gc.collect()
    before = mappings()
    dropped = envloom.make("mario/1-1")
    with_one = mappings()
    closed = envloom.make("mario/1-1")
    assert mappings() > with_one > before
    closed.close()
    assert mappings() == with_one
    del dropped
    gc.collect()
    assert mappings() == before
    with pytest.raises(envloom.EnvloomError, match="closed"):
        closed.unwrapped.get_ram()


def test_a_game_is_recorded_and_filmed(tmp_path):
    with envloom.make("mario/1-1", protocol="icm", record=tmp_path, record_video=1) as env:
        env.reset(seed=0)
        while not env.step(7)[2]:
            pass
    assert [path.stat().st_size > 1000 for path in tmp_path.rglob("*.mp4")] == [True]
