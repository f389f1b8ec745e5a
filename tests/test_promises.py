"""One game, played on every path, has the same outcome: past a million points, and over all lives.

The oracle is ale-py, driven directly. Asterix's counter is set to 999,950 after each reset.
"""

import contextlib
import csv
import functools

import ale_py
import gymnasium
import numpy as np
import pytest

import envloom

NAME, SKIP = "atari/asterix", 4
NEARLY_FULL = {0xDE: 0x99, 0xDF: 0x99, 0xE0: 0x50}
OPTIONS = {"protocol": "raw", "frame_skip": SKIP, "seed": 0}
LIVES = {"extra_stages": [envloom.stages.EndOnLifeLoss("resume")]}
MILLION = 1_000_000


def action_at(step):
    return (step // 9 * 5 + 2) % 9


def fill_counter(ale):
    for address, value in NEARLY_FULL.items():
        ale.setRAM(address & 0x7F, value)


@functools.cache
def expected():
    """The score, steps and frames. The score is read from the counter, and its one wrap added."""
    ale = ale_py.ALEInterface()
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(ale_py.roms.get_rom_path("asterix"))
    ale.reset_game()
    fill_counter(ale)
    frames, actions = 0, ale.getMinimalActionSet()
    while not ale.game_over():
        ale.act(actions[action_at(frames // SKIP)])
        frames += 1
    counter = int(bytes(ale.getRAM()[[address & 0x7F for address in NEARLY_FULL]]).hex())
    assert 0 < counter < MILLION // 2
    return {"score": MILLION + counter, "steps": -(-frames // SKIP), "frames": frames}


def assert_true(outcome):
    assert {key: outcome[key] for key in expected()} == expected()


class Filled(gymnasium.Wrapper):
    def reset(self, **arguments):
        result = self.env.reset(**arguments)
        if self.unwrapped.ale.getEpisodeFrameNumber() < SKIP:
            fill_counter(self.unwrapped.ale)
        return result


def outcome_of_env(env, step=0):
    while True:
        *_, terminated, _, info = env.step(action_at(step))
        step += 1
        if "outcome" in info:
            return info["outcome"]
        if terminated:
            env.reset()


def outcome_of_vector(envs, step=0):
    while True:
        resting = envs.needs_reset[0]
        games = envloom.finished_games(envs.step([action_at(step)] * envs.num_envs)[4])
        step += not resting
        if games:
            assert [row for row, _ in games] == list(range(envs.num_envs))
            return games[0][1]


@contextlib.contextmanager
def started(**options):
    with envloom.make(NAME, **OPTIONS, **options) as env:
        env.reset()
        fill_counter(env.unwrapped.ale)
        yield env


def start_of(**options):
    """A snapshot carries the counter to any row, where `ale` may be in another process."""
    with started(**options) as env:
        return env.snapshot()


VARIANTS = {
    "usual": {},
    "on ALE": {"tuned": False},
    "from RAM": {"pixels": False},
    "under a wrapper": {"wrappers": [gymnasium.Wrapper]},
    "with a stage in Python": {"size": 300},
}
each_variant = pytest.mark.parametrize("variant", VARIANTS)
with_and_without_lives = pytest.mark.parametrize("lives", [{}, LIVES], ids=["whole", "by life"])


@each_variant
@with_and_without_lives
def test_make(variant, lives):
    with started(**VARIANTS[variant], **lives) as env:
        assert_true(outcome_of_env(env))


@each_variant
@with_and_without_lives
@pytest.mark.parametrize(("workers", "mode"), [(0, "NextStep"), (0, "SameStep"), (2, "NextStep")])
def test_make_vec(variant, lives, workers, mode):
    options = VARIANTS[variant] | lives
    with envloom.make_vec(
        NAME, 2, workers=workers, autoreset_mode=mode, **OPTIONS, **options
    ) as envs:
        envs.restore(start_of(**options))
        assert_true(outcome_of_vector(envs))


@with_and_without_lives
def test_a_factory(lives):
    def factory():
        return Filled(envloom.make(NAME, **OPTIONS, **lives))

    with envloom.make_vec(factory, 1, workers=0) as envs:
        envs.reset(seed=0)
        assert_true(outcome_of_vector(envs))


@with_and_without_lives
def test_recorded(lives, tmp_path):
    with envloom.make_vec(
        NAME, 1, workers=0, wrappers=[Filled], record=tmp_path, **OPTIONS, **lives
    ) as envs:
        envs.reset()
        outcome_of_vector(envs)
    (row,) = csv.DictReader((tmp_path / "0.monitor.csv").read_text().splitlines()[1:])
    assert (float(row["r"]), int(row["l"])) == (expected()["score"], expected()["steps"])


@with_and_without_lives
def test_evaluated(lives):
    steps = iter(range(10**6))

    def policy(observations):
        return np.full(len(observations), action_at(next(steps)))

    result = envloom.evaluate(
        policy, NAME, episodes=1, workers=0, wrappers=[Filled], **OPTIONS, **lives
    )
    assert result.mean == expected()["score"]


@with_and_without_lives
@pytest.mark.parametrize("tuned", [True, False])
def test_restored_from_a_file_after_the_rollover(lives, tuned, tmp_path):
    steps = expected()["steps"] - 5
    with started(tuned=tuned, **lives) as env:
        for step in range(steps):
            if env.step(action_at(step))[2]:
                env.reset()
        env.save(tmp_path / "late")
    with envloom.make_vec(NAME, 2, tuned=tuned, workers=0, **OPTIONS, **lives) as envs:
        envs.load(tmp_path / "late")
        assert_true(outcome_of_vector(envs, steps))
