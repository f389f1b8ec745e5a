"""The kernels against the plain OpenCV, Pillow and NumPy filters, on every byte."""

import functools

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import envloom
from envloom.core.frames import Frame
from envloom.core.simulator_kinds import PaletteSimulator
from envloom.env.binding import bind_stages
from envloom.protocols import protocols_of
from envloom.stages import Crop, Gray, Resize, RollingMaxRepeat


class Screens(PaletteSimulator):
    action_space = spaces.Discrete(1)

    def __init__(self, height, colours):
        self.colours, channels = colours, colours.shape[1]
        self.observation_space = spaces.Box(0, 255, (height, 160, channels), np.uint8)
        self.shown = ()

    def palette(self):
        return self.colours

    def reset(self, seed, options):
        raise NotImplementedError

    def step(self, action):
        raise NotImplementedError

    def observe(self):
        return self.shown


def scribbled(screen, rng):
    """A copy with a few rectangles of noise, from one pixel to the whole screen."""
    screen = screen.copy()
    for _ in range(rng.integers(3)):
        top, left = rng.integers(screen.shape)
        height, width = rng.choice([1, 3, 9, 300], 2)
        patch = screen[top : top + height, left : left + width]
        patch[...] = rng.integers(256, size=patch.shape)
    return screen


GRAYS = [Gray(), Gray("luma", "uint8"), Gray("luma-float32"), Gray("mean"), Gray("luma-sum")]


@settings(max_examples=250)
@given(
    height=st.sampled_from([210, 214, 220, 230, 250]),
    channels=st.sampled_from([1, 3]),
    crop=st.none() | st.builds(Crop, st.integers(0, 40), st.integers(160, 210)),
    gray=st.none() | st.sampled_from(GRAYS),
    size=st.sampled_from([(84, 84), (96, 96), (64, 64), (110, 84), (80, 80), (105, 80)])
    | st.tuples(st.integers(1, 260), st.integers(1, 170)),
    method=st.sampled_from(["area", "area", "pillow", "linear"]),
    late_gray=st.none()
    | st.sampled_from([*GRAYS, Gray("luma-2989", "float32"), Gray("luma-709", "uint8")]),
    seed=st.integers(0, 2**32),
)
def test_kernel_equals_plain_filters(height, channels, crop, gray, size, method, late_gray, seed):
    rng = np.random.default_rng(seed)
    if channels == 1 or (method == "pillow" and gray not in GRAYS[:2]):
        gray = None
    if channels == 1 or gray:
        late_gray = None
    filters = [stage for stage in (crop, gray, Resize(*size, method), late_gray) if stage]
    palette = rng.integers(256, size=(256, channels), dtype=np.uint8)
    palette[0] = 0
    source, depth = Screens(height, palette), int(rng.choice([2, 4]))
    _, (pool, *_), top = bind_stages(source, [RollingMaxRepeat(1, depth), *filters], tuned=True)

    def through(stages, image):
        return functools.reduce(lambda image, stage: stage.apply(image), stages, image)

    screen = rng.integers(256, size=(height, 160), dtype=np.uint8)
    screen[::3] = screen[::3, ::16].repeat(16, axis=1)  # runs of one colour take a shortcut
    for count in (2, 2, 1, 2, 3, 0, 4, 2, 2):
        source.shown = tuple(screen := scribbled(screen, rng) for _ in range(min(count, depth)))
        pool.recent = [Frame(source.shown)]
        black = np.zeros((height, 160, channels), np.uint8)
        pooled = functools.reduce(np.maximum, (palette[shown] for shown in source.shown), black)
        np.testing.assert_array_equal(top.observe(), through(filters, pooled), strict=True)


@pytest.mark.parametrize("protocol", sorted(set(protocols_of("atari")) - {"ram-bits"}))
@pytest.mark.parametrize("emulator", ["core", "ALE"])
def test_tuned_path_equals_plain_path_on_a_tall_game_with_odd_indices(
    protocol, emulator, monkeypatch
):
    if emulator == "ALE":
        monkeypatch.setattr("envloom.suites.atari.core_problem", lambda game=None: "a test asks")
    tuned, plain = (
        envloom.make("atari/air_raid", protocol=protocol, seed=3, tuned=flag, max_episode_steps=40)
        for flag in (True, False)
    )
    for _ in range(2):
        np.testing.assert_array_equal(tuned.reset()[0], plain.reset()[0], strict=True)
        for action in np.random.default_rng(0).integers(6, size=40):
            ours, theirs = tuned.step(action), plain.step(action)
            np.testing.assert_array_equal(ours[0], theirs[0], strict=True)
            assert ours[1:4] == theirs[1:4]
