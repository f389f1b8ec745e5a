"""The simulator on envloom's core against the one on ALE."""

import numpy as np
import pytest
from ale_py import Action

from envloom.errors import ConfigError, SnapshotError
from envloom.kernels.atari.catalogue import game_names, game_spec
from envloom.suites.atari.core_simulator import CoreSimulator
from envloom.suites.atari.palette import palette_of
from envloom.suites.atari.settings import AtariSettings
from envloom.suites.atari.simulator import AtariSimulator

pytestmark = pytest.mark.quick


def simulators(game, kinds=(AtariSimulator, CoreSimulator), indexed=True, **settings):
    made = [kind(game, AtariSettings(**settings), "rgb_array") for kind in kinds]
    for simulator in made:
        simulator.indexed = indexed
    return made


def assert_same_play(first, second, frames, seed=0):
    actions = np.random.default_rng(seed).integers(first.action_space.n, size=-(-frames // 3))
    assert np.array_equal(first.observe(), second.observe())
    for action in actions.repeat(3)[:frames]:
        assert first.step(action) == second.step(action)
        assert np.array_equal(first.observe(), second.observe())
        assert (first.info(), first.hidden_score) == (second.info(), second.hidden_score)


def play(simulator, frames, seed=1):
    for action in np.random.default_rng(seed).integers(simulator.action_space.n, size=frames):
        simulator.step(action)


@pytest.mark.parametrize("game", game_names())
def test_a_game_plays_alike_on_both_emulators_and_moves_between_them(game):
    on_ale, on_core = simulators(game, sticky_actions=0.25)
    spec, ale = game_spec(game), on_ale.ale
    assert list(map(Action, spec.action_codes(full=False))) == ale.getMinimalActionSet()
    assert list(map(Action, spec.action_codes(full=True))) == ale.getLegalActionSet()
    assert list(spec.modes) == ale.getAvailableModes()
    assert list(spec.difficulties) == ale.getAvailableDifficulties()

    on_ale.reset(7, None)
    on_core.reset(7, None)
    assert_same_play(on_ale, on_core, 31)
    assert np.array_equal(on_core.render(), ale.getScreenRGB())
    gray = palette_of(game, grayscale=True)[ale.getScreen(), 0]
    assert np.array_equal(gray, ale.getScreenGrayscale())
    from_ale, from_core = on_ale.save(), on_core.save()
    for key in ("emulator", "before_game", "played", "applied", "rng"):
        assert from_ale[key] == from_core[key]

    (stayed,) = simulators(game, [CoreSimulator], sticky_actions=0.25)
    for moved, state in ((on_ale, from_core), (on_core, from_ale)):
        play(moved, 9)
        moved.load(state)
        stayed.load(from_core)
        assert_same_play(moved, stayed, 12)


@pytest.mark.parametrize(
    ("game", "settings", "frames"),
    [
        ("qbert", {}, 1),
        ("video_chess", {}, 150),
        ("tic_tac_toe_3d", {}, 150),
        ("miniature_golf", {}, 400),
        ("chopper_command", {"game_mode": 2}, 20),
        ("yars_revenge", {}, 101),
        ("adventure", {"game_mode": 2, "sticky_actions": 0.0}, 20),
        ("double_dunk", {"game_mode": 5, "sticky_actions": 0.5}, 20),
        ("berzerk", {"max_frames": 60}, 70),
    ],
)
def test_states_that_ale_saves_in_part_move_between_the_emulators_and_last_through_a_reset(
    game, settings, frames
):
    settings = {"sticky_actions": 0.25, **settings}
    pair = simulators(game, **settings)
    pair[0].reset(3, None)
    for source, target in (pair, pair[::-1]):
        play(source, frames)
        target.load(source.save())
        assert_same_play(source, target, 30)
        source.reset(None, None)
        target.reset(None, None)
        assert_same_play(source, target, 2)


@pytest.mark.parametrize("settings", [{"pixels": False}, {"grayscale": True}, {}])
def test_each_kind_of_observation_is_the_same(settings):
    on_ale, on_core = simulators("mr_do", indexed=False, full_action_space=True, **settings)
    assert on_ale.observation_space == on_core.observation_space
    assert on_ale.get_action_meanings() == on_core.get_action_meanings()
    on_ale.reset(0, None)
    on_core.reset(0, None)
    assert_same_play(on_ale, on_core, 20)


def test_a_seeded_reset_forgets_earlier_play_and_an_unseeded_one_does_not():
    on_ale, on_core = simulators("frostbite", sticky_actions=0.25, game_mode=2)
    play(on_core, 200)
    for seed in (4, None, None):
        on_ale.reset(seed, None)
        on_core.reset(seed, None)
        assert_same_play(on_ale, on_core, 40)


@pytest.mark.parametrize("game", ["seaquest", "double_dunk"])
def test_reseeding_gives_both_emulators_the_same_new_draws(game):
    pair = simulators(game, sticky_actions=0.5)
    for simulator in pair:
        simulator.reset(0, None)
        play(simulator, 10)
    state = pair[1].save()
    for simulator in pair:
        simulator.reseed(1)
    assert_same_play(*pair, 60)
    reseeded = pair[1].save()["played"]
    for simulator in pair:
        simulator.reset(None, None)
    assert_same_play(*pair, 10)
    for simulator in pair:
        simulator.load(state)
    assert_same_play(*pair, 60)
    assert pair[1].save()["played"] != reseeded


def test_the_core_refuses_a_limit_that_ends_in_the_reset():
    with pytest.raises(ConfigError, match="max_frames=5 leaves no frame"):
        CoreSimulator("double_dunk", AtariSettings(max_frames=5), None)


def write_ram(simulator, values):
    for address, value in values.items():
        if isinstance(simulator, CoreSimulator):
            simulator.emulator.ram[address & 0x7F] = value
        else:
            simulator.ale.setRAM(address & 0x7F, value)


@pytest.mark.parametrize(
    ("game", "nearly_full", "rollover"),
    [
        ("asterix", {0xDE: 0x99, 0xDF: 0x99, 0xE0: 0x50}, 1_000_000),
        ("centipede", {0xF4: 0x99, 0xF5: 0x99, 0xF6: 0x99}, 1_000_000),  # its reward stops at 0
        ("carnival", {0xAD: 0x99, 0xAE: 0x99}, 100_000),
    ],
)
def test_the_score_counts_on_when_its_counter_rolls_over(game, nearly_full, rollover):
    for simulator in simulators(game):
        simulator.reset(0, None)
        play(simulator, 20)
        write_ram(simulator, nearly_full)
        rng, rewards, score = np.random.default_rng(0), 0, 0
        for action in rng.integers(simulator.action_space.n, size=150).repeat(8):
            reward, *_ = simulator.step(action)
            rewards += reward
            score += reward + simulator.hidden_score
            if score != rewards:
                break
        assert rewards < rollover <= score < rollover + 2_000


def test_a_program_that_crashed_into_the_video_chip_runs_what_ale_left_on_the_bus():
    pair = simulators("breakout")
    pair[1].reset(0, None)
    # Ends the frame with the last byte of RAM, 02, which is no instruction. The chip comes next.
    program = bytes.fromhex("a9 02 85 00  85 02 85 02 85 02  a9 00 8d 00 02")
    start = 0x100 - len(program)
    write_ram(pair[1], dict(enumerate(program, start)))
    state = pair[1].save() | {"core": None, "before_game": b""}
    counter = state["emulator"].index(b"M6502Low") + 28
    state["emulator"] = (
        state["emulator"][:counter] + bytes([start, 0]) + state["emulator"][counter + 2 :]
    )
    for simulator in pair:
        simulator.load(state)
        play(simulator, 2)
    assert pair[0].save()["emulator"] == pair[1].save()["emulator"]


DAMAGE = [
    {"emulator": b""},
    {"emulator": None},
    {"before_game": b"\0" * 64},
    {"played": b"\x63"},
    {"played": 10**12},
    {"applied": 18},
    {"applied": -1},
    {"screen": np.zeros((3, 3), np.uint8)},
    {"sticky": None},
    {"sticky": {"key": np.zeros(5, np.uint32), "turn": 0, "position": 0}},
    {"sticky": {"key": np.zeros(624, np.uint32), "turn": 10**6, "position": 0}},
    {"sticky": {"key": np.zeros(624, np.uint32), "turn": 0, "position": -2}},
]
CORE_DAMAGE = [{"console": b"1"}, {"variables": {"score": "x"}}, {"other_buffer": None}]


def test_a_damaged_state_is_refused_and_changes_nothing():
    on_ale, on_core = simulators("breakout", sticky_actions=0.25)
    for simulator in (on_ale, on_core):
        simulator.reset(0, None)
        play(simulator, 20)
    state = on_core.save()
    other_game = CoreSimulator("pong", AtariSettings(), None).save()["emulator"]
    for damage in (*DAMAGE, {"emulator": other_game}, {"emulator": state["emulator"][:-9]}):
        for simulator in (on_ale, on_core):
            with pytest.raises(SnapshotError, match="damaged"):
                simulator.load(state | damage)
    for damage in CORE_DAMAGE:
        with pytest.raises(SnapshotError, match="damaged"):
            on_core.load(state | {"core": state["core"] | damage})
    assert_same_play(on_ale, on_core, 20)


@pytest.mark.parametrize("game", ["breakout", "berzerk", "video_chess", "pitfall2"])
def test_a_state_with_any_byte_changed_is_refused_or_plays_on(game):
    (simulator,) = simulators(game, [CoreSimulator], sticky_actions=0.25)
    simulator.reset(0, None)
    play(simulator, 10)
    state = simulator.save()
    del state["core"]
    rng, refused = np.random.default_rng(0), 0
    is_binary = ~np.isin(np.frombuffer(state["emulator"], np.uint8), list(b" 0123456789"))
    for at in rng.choice(np.flatnonzero(is_binary), 60):
        damaged = bytearray(state["emulator"])
        damaged[at] ^= rng.integers(1, 256)
        try:
            simulator.load(state | {"emulator": bytes(damaged)})
        except SnapshotError:
            refused += 1
        else:
            play(simulator, 3)
    assert 0 < refused < 60
