"""`mpe/*` and `pettingzoo/*`, against the packages' own environments."""

import functools

import numpy as np
import pytest

import envloom
from envloom.suites import load_suite

from support.games import any_move, upstream


def assert_same_games(ours, theirs, steps):
    """Parallel environments, in every bit."""
    for at, agent in enumerate(theirs.possible_agents):
        theirs.action_space(agent).seed(at)
    told, endings = [env.reset(seed=7) for env in (ours, theirs)], 0
    for _ in range(steps):
        assert ours.agents == theirs.agents
        for agent, expected in told[1][0].items():
            seen = told[0][0][agent]
            seen = seen["observation"] if isinstance(seen, dict) else seen
            assert seen.tobytes() == np.asarray(expected, seen.dtype).tobytes()
        assert told[0][1:-1] == told[1][1:-1]
        if hasattr(theirs, "state_space"):
            assert np.array_equal(ours.state(), theirs.state().astype(theirs.state_space.dtype))
        actions = {agent: theirs.action_space(agent).sample() for agent in theirs.agents}
        actions = {a: x * 1.5 if x.dtype.kind == "f" else x for a, x in actions.items()}
        told = [env.step(dict(actions)) if actions else env.reset() for env in (ours, theirs)]
        endings += not actions
    assert endings


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("task", load_suite("mpe").tasks())
def test_mpes_shortcuts_change_no_bit(task, continuous):
    create = upstream(f"mpe2.{task}").parallel_env
    factory = functools.partial(create, continuous_actions=continuous, max_cycles=25)
    with envloom.make(factory) as env:
        assert_same_games(env, factory(), 54)
        assert env._game._takes_shortcuts


def blow_wind(world):
    type(world).step(world)
    world.agents[0].state.p_vel += 1


def edit_an_object(env, monkeypatch):
    env.unwrapped.world.step = functools.partial(blow_wind, env.unwrapped.world)


def edit_a_class(env, monkeypatch):
    monkeypatch.setattr(type(env.unwrapped.scenario), "is_collision", lambda *_: True)


@pytest.mark.parametrize(
    ("edit", "is_late"), [(edit_an_object, False), (edit_an_object, True), (edit_a_class, False)]
)
def test_an_edited_mpe_runs_as_edited(edit, is_late, monkeypatch):
    inner, theirs = (upstream("mpe2.simple_spread_v4").parallel_env(max_cycles=3) for _ in "ab")
    ours = envloom.make(lambda: inner) if is_late else None
    for env in (inner, theirs):
        edit(env, monkeypatch)
    assert_same_games(ours or envloom.make(lambda: inner), theirs, 5)


def test_a_crowd_in_workers_equals_the_package():
    """Many bodies touch here, and some games end early."""
    options = {"num_adversaries": 8, "num_obstacles": 5, "terminate_on_success": True}
    factory = functools.partial(upstream("mpe2.simple_tag_v4").parallel_env, **options)
    with (
        envloom.make_vec("mpe/simple_tag", 2, workers=1, seed=0, **options) as ours,
        envloom.make_vec(factory, 2, workers=0, seed=0, tuned=False) as theirs,
    ):
        ours.action_space.seed(0)
        np.testing.assert_equal(ours.reset()[0], theirs.reset()[0])
        terminations = 0
        for _ in range(60):
            actions = ours.action_space.sample()
            np.testing.assert_equal(ours.step(actions)[:4], (step := theirs.step(actions))[:4])
            terminations += step[2].sum()
    assert terminations


@pytest.mark.parametrize(
    "path",
    [
        "classic.rps_v2",
        "butterfly.pistonball_v6",
        "butterfly.cooperative_pong_v6",
        "sisl.multiwalker_v10",
    ],
)
def test_a_parallel_game_by_name(path):
    with envloom.make(f"pettingzoo/{path.split('.')[1]}", max_episode_steps=4) as env:
        assert_same_games(env, upstream(path).parallel_env(max_cycles=4), 7)


@pytest.mark.parametrize("task", ["chess_v6", "texas_holdem_no_limit_v6"])
def test_a_game_of_turns_by_name(task):
    theirs, rng = upstream(f"classic.{task}").env(), np.random.default_rng(0)
    with envloom.make(f"pettingzoo/{task}", seed=1) as ours:
        ours.reset()
        theirs.reset(seed=1)
        for agent in theirs.agent_iter(30):
            assert ours.agent_selection == agent
            np.testing.assert_equal(ours.last()[:4], (told := theirs.last())[:4])
            action = None if any(told[2:4]) else any_move(told[0], rng)
            ours.step(action)
            theirs.step(action)


@pytest.mark.parametrize(
    "name",
    ["connect_four", "Connect-Four-v3", "classic/connect_four_v3", "classic/connect_four-v3"],
)
def test_a_plan_names_the_version(name):
    assert envloom.describe(f"pettingzoo/{name}").name == "pettingzoo/connect_four_v3"


def test_options_reach_the_constructor_and_a_saved_plan(tmp_path):
    envloom.describe("mpe/simple_spread", N="4", max_episode_steps=30).save(tmp_path / "plan.json")
    result = envloom.evaluate("random", tmp_path / "plan.json", episodes=1, workers=0)
    assert (result.steps.tolist(), len(result.agents)) == ([30], 4)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("pettingzoo/connect_four_v2", {}, "connect_four_v3"),
        ("pettingzoo/sisl/connect_four", {}, "Unknown pettingzoo task"),
        ("mpe/simple_spread", {"max_cycle": 3}, "max_cycles"),
        ("mpe/simple_spread", {"local_ratio": 2}, "between 0 and 1"),
        ("mpe/simple_spread", {"max_cycles": 3, "max_episode_steps": 3}, "Keep one"),
        ("pettingzoo/pursuit", {"n_persuers": 3}, "n_persuers"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(envloom.ConfigError, match=message):
        envloom.make(name, **options)
