"""envloom's `ALEInterface` beside ale-py's own."""

import copy
import pickle

import ale_py
import numpy as np
import pytest
from ale_py import Action, ALEState, roms
from PIL import Image

from envloom.kernels.atari.catalogue import game_spec
from envloom.suites.atari.acceleration import building
from envloom.suites.atari.ale_state import parse_state
from envloom.suites.atari.mersenne import Generator, parse_generator

SETTERS = {bool: "setBool", int: "setInt", float: "setFloat", str: "setString"}
QUESTIONS = (
    *("lives", "game_over", "game_truncated", "getFrameNumber", "getEpisodeFrameNumber", "getRAM"),
    *("getScreen", "getScreenRGB", "getScreenGrayscale", "getAudio", "cloneSystemState"),
)
FACTS = (
    *("getLegalActionSet", "getMinimalActionSet", "getAvailableModes", "getAvailableDifficulties"),
    *("getScreenDims", "getRAMSize", "getAudioSize"),
)


def loaded(game, on_core, **settings):
    with building(on_core):
        ale = ale_py.ALEInterface()
    ale.setLoggerMode(ale_py.LoggerMode.Error)
    for key, value in {"random_seed": 5, **settings}.items():
        getattr(ale, SETTERS[type(value)])(key, value)
    ale.loadROM(roms.get_rom_path(game) if isinstance(game, str) else game)
    return ale


def pair(game, **settings):
    return loaded(game, True, **settings), loaded(game, False, **settings)


def assert_same(both, method, *arguments):
    ours, theirs = (getattr(ale, method)(*arguments) for ale in both)
    assert type(ours) is type(theirs), method
    if isinstance(ours, np.ndarray):
        np.testing.assert_array_equal(ours, theirs, method, strict=True)
    else:
        assert ours == theirs, method


def play(both, frames, seed=0):
    """Looks come in no pattern, so most find frames that were left undrawn."""
    rng = np.random.default_rng(seed)
    for _ in range(frames):
        strength = rng.choice([1.0, rng.uniform(-1, 2)])
        assert_same(both, "act", Action(int(rng.integers(18))), strength)
        if rng.random() < 0.25:
            assert_same(both, QUESTIONS[rng.integers(len(QUESTIONS))])
        if both[1].game_over() and rng.random() < 0.3:
            assert_same(both, "reset_game")
    for question in QUESTIONS:
        assert_same(both, question)


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("breakout", {}),
        ("backgammon", {"repeat_action_probability": 0.123456789}),
        ("skiing", {"frame_skip": 3, "max_num_frames_per_episode": 500}),
        ("berzerk", {"random_seed": -7, "sound": False}),
        ("air_raid", {"repeat_action_probability": 0.0}),
        ("qbert", {"max_num_frames_per_episode": 150}),
    ],
)
def test_it_answers_as_ale_does(game, settings):
    both = ours, theirs = pair(game, **settings)
    assert ours.core is not None
    for fact in FACTS:
        assert_same(both, fact)
    assert_same(both, "getString", "rom_file")
    play(both, 300)
    assert_same(both, "setMode", theirs.getAvailableModes()[-1])
    assert_same(both, "setDifficulty", theirs.getAvailableDifficulties()[-1])
    play(both, 50, seed=1)
    assert_same(both, "reset_game")
    assert_same(both, "act", 40)
    assert_same(both, "setRAM", 20, 3)
    play(both, 150, seed=2)
    assert_same(both, "loadROM", "")
    play(both, 30, seed=3)


@pytest.mark.parametrize(
    "settings",
    [
        {"sound_obs": True},
        {"color_averaging": True},
        {"truncate_on_loss_of_life": True},
        {"reward_max": 0},
        {"paddle_min": 400_000},
        {"system_random_seed": 1},
    ],
)
def test_what_the_core_lacks_is_left_to_ale(settings):
    both = pair("breakout", **settings)
    assert both[0].core is None
    play(both, 60)


def test_another_rom_is_left_to_ale(tmp_path):
    rom = roms.get_rom_path("enduro").read_bytes()
    (tmp_path / "enduro.bin").write_bytes(rom[:100] + bytes([rom[100] ^ 1]) + rom[101:])
    (tmp_path / "assault.bin").write_bytes(rom)
    for name in ("enduro.bin", "assault.bin"):
        both = pair(tmp_path / name)
        assert both[0].core is None
        play(both, 20)
    assert_same(both, "loadROM", roms.get_rom_path("pong"))
    assert both[0].core is not None
    play(both, 20)


def test_states_pickle_and_pass_both_ways():
    both = ours, theirs = pair("ms_pacman", repeat_action_probability=0.0)
    play(both, 400)
    from_ours, from_theirs = (pickle.loads(pickle.dumps(ale.cloneState(True))) for ale in both)
    play(both, 40, seed=1)
    ours.restoreState(from_theirs)
    theirs.restoreState(from_ours)
    assert ours.cloneState(include_rng=True) == from_ours
    assert_same(both, "getScreen")
    play(both, 100, seed=2)


def test_miniature_golf_restores_as_wrongly_as_in_ale():
    both = pair("miniature_golf")
    play(both, 20)
    assert_same(both, "restoreState", both[1].cloneState())
    play(both, 20)


def test_buffers_are_filled(tmp_path):
    both = ours, theirs = pair("pong")
    play(both, 70)
    for method in ("getScreen", "getScreenRGB", "getScreenGrayscale", "getRAM", "getAudio"):
        buffer = np.ones_like(expected := getattr(theirs, method)())
        assert getattr(ours, method)(buffer) is None
        np.testing.assert_array_equal(buffer, expected)
    ours.saveScreenPNG(str(tmp_path / "ours"))
    theirs.saveScreenPNG(str(tmp_path / "theirs"))
    np.testing.assert_array_equal(Image.open(tmp_path / "ours"), Image.open(tmp_path / "theirs"))


def test_errors_are_ale_pys():
    both = pair("pong")
    screen = np.zeros((210, 160, 3), np.uint8)
    for error, method, *arguments in [
        *((TypeError, "act", action) for action in (1.0, -1, None, np.array([1]))),
        (TypeError, "setRAM", 0, 256),
        (RuntimeError, "setRAM", 128, 0),
        (RuntimeError, "setMode", 9),
        (RuntimeError, "setDifficulty", 9),
        (RuntimeError, "setInt", "no such key", 1),
        (RuntimeError, "getScreen", screen),
        (RuntimeError, "getScreenRGB", screen[1:]),
        (TypeError, "getScreenRGB", screen[::-1]),
        (TypeError, "getScreenRGB", screen.astype(int)),
        (TypeError, "getRAM", np.zeros(3, np.uint8)),
        (TypeError, "restoreState", b""),
    ]:
        for ale in both:
            with pytest.raises(error):
                getattr(ale, method)(*arguments)
    for ale in both:
        with pytest.raises(TypeError, match="pickle"):
            copy.deepcopy(ale)
    with pytest.raises(RuntimeError, match="another ROM"):
        both[0].restoreState(loaded("boxing", False).cloneState())
    play(both, 20)


@pytest.mark.parametrize("draws", [1, 300, 624])
def test_libcxx_writes_the_last_624_words(draws):
    """As the C++ standard has it. NumPy's generator gives the words."""
    random = np.random.RandomState(3)
    random.randint(2**32, size=624, dtype=np.uint32)
    first_block = random.get_state()[1].tolist()
    random.randint(2**32, size=draws, dtype=np.uint32)
    generator = Generator(*random.get_state()[1:3])
    text = generator.text(as_gnu=False)
    assert list(map(int, text.split())) == (first_block + generator.words.tolist())[draws:][:624]
    again = np.random.RandomState()
    again.set_state(("MT19937", *parse_generator(text)))
    np.testing.assert_array_equal(again.rand(700), random.rand(700))


def test_a_state_from_libcxx_loads():
    both = ours, theirs = pair("berzerk")
    play(both, 50)
    spec, state = game_spec("berzerk"), theirs.cloneSystemState()
    written = parse_state(state.serialize(), spec).serialize(spec, as_gnu=False)
    assert written.count(b" ") < state.serialize().count(b" ")
    ours.restoreState(ALEState(written))
    for frame in range(400):
        assert_same(both, *(("act", frame % 18) if frame % 200 else ("reset_game",)))
        assert_same(both, "getRAM")
