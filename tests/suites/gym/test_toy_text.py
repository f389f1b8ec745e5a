"""Compiled toy text beside Gymnasium's own environments."""

import contextlib

import gymnasium
import numpy as np
import pytest

import envloom
from envloom.suites.gym.batched_paths import TOY_TEXT_TASKS

from support.replays import assert_same, play

CASES = [
    *((task, {}) for task in TOY_TEXT_TASKS if task in gymnasium.registry and "Taxi" not in task),
    (max(task for task in gymnasium.registry if task.startswith("Taxi")), {"is_rainy": True}),
    ("FrozenLake-v1", {"desc": ["SF", "FG"], "is_slippery": False}),
    ("Blackjack-v1", {"sab": False, "natural": True}),
]


def action_for(env, rng):
    """Mostly that of a policy that reaches the goal, which random play seldom does."""
    base = env.unwrapped
    if not hasattr(base, "P") or rng.random() < 0.2:
        return int(rng.integers(env.action_space.n))
    if not hasattr(base, "worth"):
        base.worth = worth = np.zeros((len(base.P), env.action_space.n))
        for _ in range(20):
            best = worth.max(1)
            for state, action in np.ndindex(worth.shape):
                branches = base.P[state][action]
                worth[state, action] = sum(
                    p * (r + 0.95 * best[s] * (not d)) for p, s, r, d in branches
                )
    return int(base.worth[base.s].argmax())


@pytest.mark.parametrize(("task", "keywords"), CASES)
def test_whole_episodes_equal_gymnasiums(task, keywords):
    rng, theirs, ends = np.random.default_rng(0), gymnasium.make(task, **keywords), 0
    with envloom.make_vec(task, 1, autoreset_mode="Disabled", keywords=keywords) as ours:
        assert ours.batched
        seen, expected = ours.reset(seed=7)[0], theirs.reset(seed=7)[0]
        for _ in range(1500):
            np.testing.assert_array_equal(np.ravel(seen), np.ravel(expected))
            action = action_for(theirs, rng)
            seen, *results, info = ours.step([action])
            expected, *wanted, wanted_info = theirs.step(action)
            assert [column[0] for column in results] == wanted
            np.testing.assert_equal({key: info[key][0] for key in wanted_info}, wanted_info)
            if wanted[1] or wanted[2]:
                np.testing.assert_array_equal(np.ravel(seen), np.ravel(expected))
                seen, expected, ends = ours.reset()[0], theirs.reset()[0], ends + wanted[1]
    assert ends > 1


@pytest.mark.parametrize(("task", "keywords"), CASES[-3:])
def test_snapshots_pass_between_the_paths(task, keywords):
    with contextlib.ExitStack() as closing:
        batched, plain = (
            closing.enter_context(
                envloom.make_vec(task, 2, keywords=keywords, tuned=tuned, workers=0)
            )
            for tuned in (True, False)
        )
        for source, target in ((batched, plain), (plain, batched)):
            source.reset(seed=1)
            play(source, 9)
            target.restore(source.snapshot())
            assert_same(*([step[:4] for step in play(envs, 60)] for envs in (source, target)))
        assert batched.batched


@pytest.mark.parametrize("edits", [False, True])
def test_a_file_brings_its_own_table_of_transitions(edits, tmp_path):
    with (
        envloom.make_vec("FrozenLake-v1", 2) as batched,
        envloom.make_vec("FrozenLake-v1", 2, tuned=False, workers=0) as plain,
    ):
        plain.reset(seed=1)
        if edits:
            plain.get_attr("P")[1][0] = {action: [(1.0, 1, 7.0, False)] for action in range(4)}
        plain.save(tmp_path / "lake")
        batched.load(tmp_path / "lake")
        assert_same(*([step[:4] for step in play(envs, 60)] for envs in (plain, batched)))
        assert batched.batched is not edits


def test_a_map_drawn_for_each_environment_takes_the_plain_path():
    assert "map of its own" in envloom.describe("FrozenLake-v1", map_name=None).path
