"""Everything here plays 3m with the same keywords, so that it is compiled once."""

import functools
import json
import os
import sys

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

import envloom
from envloom.cli import main
from envloom.core.team import team_of
from envloom.suites import load_suite

from support.replays import assert_same

NORTH, EAST, SOUTH, WEST, STOP, FIRST_ATTACK = range(6)
FEATURES = 13
"""For each other unit, beginning with its health. Allies come first."""


@pytest.fixture(scope="module", autouse=True)
def _installed(missing):
    if problem := load_suite("smax").problem():
        missing(problem)


def focus_fire(seen):
    """Wait for the enemy, and shoot at the weakest one in range."""
    in_range = seen["action_mask"][..., FIRST_ATTACK:] == 1
    health = seen["observation"][..., 2 * FEATURES : 5 * FEATURES : FEATURES]
    weakest = np.where(in_range, health, np.inf).argmin(-1)
    sees_enemy = (health > 0).any(-1) | (seen["alive"] == 0)
    return np.where(in_range.any(-1), FIRST_ATTACK + weakest, np.where(sees_enemy, STOP, EAST))


def test_focus_fire_beats_random_play(capfd, tmp_path):
    options, streams = {"episodes": 100, "seed": 0, "workers": 0}, (sys.stdout, sys.stderr)
    scripted = envloom.evaluate(focus_fire, "smax/3m", record=tmp_path, **options)
    assert (capfd.readouterr().out, sys.stdout, sys.stderr) == ("", *streams)  # it has just loaded
    random = envloom.evaluate("random", "smax/3m", **options)
    assert scripted.interval()[0] > 2 * random.interval()[1]
    assert scripted.win_rate > 0.2
    assert random.win_rate == 0
    recorded = envloom.compare({"a": tmp_path}, metric="win_rate", last_games=100)
    assert recorded["a"].mean == pytest.approx(scripted.win_rate)
    # All the enemies' health is worth 1, and so is the win. A draw takes the first only.
    assert scripted.scores[scripted.wins] == pytest.approx(2)
    assert scripted.scores[~scripted.wins].max() < 1.001
    named = envloom.evaluate({f"ally_{at}": focus_fire for at in range(3)}, "smax/3m", **options)
    assert np.array_equal(named.policies["ally_1"].scores, scripted.scores)


@pytest.mark.filterwarnings("error::UserWarning")
def test_pettingzoos_own_test_passes():
    with envloom.make("smax/3m") as env:
        parallel_api_test(env, num_cycles=200)


def test_conformance():
    envloom.testing.check("smax/3m", workers=(0,))
    envloom.testing.check("smax/3m", workers=(0,), frame_stack=2, reward_scale=3, team_reward=True)


def test_battles_equal_jaxmarls_own_and_a_workers():
    with (
        envloom.make_vec("smax/3m", 1, workers=1, seed=3, autoreset_mode="Disabled") as worker,
        envloom.make_vec("smax/3m", 1, workers=0, seed=3, autoreset_mode="Disabled") as envs,
    ):
        from jaxmarl.environments import smax

        assert set(load_suite("smax").tasks()) == set(smax.smax_env.MAP_NAME_TO_SCENARIO)
        bare = smax.HeuristicEnemySMAX(scenario=smax.map_name_to_scenario("3m"))
        rng = np.random.default_rng(3)
        key = functools.partial(rng.integers, 2**32, size=2, dtype=np.uint32)
        for _ in range(10):
            seen, _ = envs.reset()
            worker.reset()
            _, world = bare.reset(key())
            has_ended = False
            while not has_ended:
                actions = focus_fire(seen)
                seen, rewards, terminated, truncated, _ = envs.step(actions)
                by_name = dict(zip(bare.agents, actions[0].astype(np.int32), strict=True))
                theirs, world, paid, ended, _ = bare.step_env(key(), world, by_name)
                masks, has_ended = bare.get_avail_actions(world), ended["__all__"]
                for at, agent in enumerate(bare.agents):
                    assert np.array_equal(seen["observation"][0, at], theirs[agent])
                    assert np.array_equal(seen["action_mask"][0, at], masks[agent])
                    assert (rewards[0, at], seen["alive"][0, at]) == (paid[agent], ~ended[agent])
                assert np.array_equal(seen["state"][0], theirs["world_state"])
                assert (terminated[0], truncated[0]) == (has_ended, False)
                assert np.array_equal(worker.step(actions)[0]["state"], seen["state"])


def play(envs, seen, steps):
    """The first rows fight to win, and the others at random."""
    rng, results = np.random.default_rng(0), []
    for _ in range(steps):
        actions = team_of(envs).sample(seen["action_mask"], rng)
        actions[:2] = focus_fire(seen)[:2]
        results.append(envs.step(actions))
        ended = results[-1][2] | results[-1][3]
        if envs.autoreset_mode.value == "Disabled" and ended.any():
            results.append(envs.reset(options={"reset_mask": ended}))
        seen = results[-1][0]
    return results


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"autoreset_mode": "SameStep", "team_reward": True},
        {"autoreset_mode": "Disabled", "max_episode_steps": 14},
    ],
    ids=str,
)
def test_the_batched_path_equals_the_plain_one(options):
    steps, results = 5000 if os.environ.get("ENVLOOM_TEST_LONG") else 150, []
    for tuned in (True, False):
        with envloom.make_vec("smax/3m", 4, workers=0, tuned=tuned, **options) as envs:
            first = envs.reset(seed=0)
            played = play(envs, first[0], steps)
            results.append(
                [first, played, envs.call("state"), [g.random() for g in envs.np_random]]
            )
            assert envs.batched == tuned
    assert_same(*results)
    assert sum((result[2] | result[3]).sum() for result in played if len(result) == 5) > 10


def test_snapshots_pass_between_the_paths():
    with (
        envloom.make_vec("smax/3m", 4, workers=0, max_episode_steps=12) as batched,
        envloom.make_vec(batched.plan, 4, workers=0, tuned=False) as plain,
    ):
        for source, target in ((plain, batched), (batched, plain)):
            seen = play(source, source.reset(seed=1)[0], 9)[-1][0]
            assert_same(target.restore(source.snapshot()), seen)
            assert_same(play(target, seen, 30), play(source, seen, 30))
        one = plain.snapshot(env_ids=0)
        assert_same(*(play(envs, envs.restore(one, seed=2), 20) for envs in (batched, plain)))
        assert batched.batched


def test_a_timeout_is_a_truncation_on_the_batched_path():
    with envloom.make_vec("smax/3m", 4, workers=0, seed=0) as envs:
        envs.reset()
        snapshot = envs.snapshot()
        snapshot.state["envs"][2]["env"]["simulator"]["world"][1] = np.array(100, np.int32)  # step
        envs.restore(snapshot)
        _, _, terminated, truncated, info = envs.step(np.full((4, 3), STOP))
        assert (terminated.any(), truncated.tolist()) == (False, [False, False, True, False])
        assert_same(info["outcome"]["_won"], truncated)
        assert envs.batched


def test_a_timeout_is_a_truncation():
    with envloom.make("smax/3m", seed=0) as env:
        env.reset()
        world = env._game.world
        env._game.world = world.replace(state=world.state.replace(step=np.int32(100)))
        *_, terminated, truncated, infos = env.step(dict.fromkeys(env.agents, STOP))
        assert (terminated["ally_0"], truncated["ally_0"]) == (False, True)
        assert infos["ally_0"]["outcome"]["won"] is False
        assert env.agents == []


def test_a_saved_battle_goes_on_in_another_environment(tmp_path):
    moves = dict.fromkeys(["ally_0", "ally_1", "ally_2"], NORTH)
    with envloom.make("smax/3m", seed=0) as env, envloom.make("smax/3m") as other:
        env.reset()
        env.save(tmp_path / "battle")
        assert list(other.load(tmp_path / "battle")) == other.agents == list(moves)
        for one in (env, other):
            one.step(moves)
        assert np.array_equal(env.state(), other.state())


def test_a_video_shows_both_sides(tmp_path):
    from PIL import Image

    options = {"record": tmp_path, "record_video": 1, "video_format": "png", "workers": 0}
    with pytest.raises(envloom.ConfigError, match="add render_mode='rgb_array'"):
        envloom.make_vec("smax/3m", 1, **options)
    result = envloom.evaluate("random", "smax/3m", episodes=1, render_mode="rgb_array", **options)
    pictures = sorted(tmp_path.rglob("*.png"))
    assert len(pictures) == result.steps[0] + 1
    red, _, blue = np.moveaxis(np.array(Image.open(pictures[0]), int), -1, 0)
    assert (blue > red).nonzero()[1].max() < (red > blue).nonzero()[1].min()


def test_keywords_are_checked():
    with pytest.raises(envloom.ConfigError, match="Did you mean 'max_steps'"):
        envloom.make("smax/3m", keywords={"max_step": 5})
    with pytest.raises(envloom.ConfigError, match="the task decides"):
        envloom.describe("smax/3m", keywords={"num_allies": 5})


def test_commands(capsys, tmp_path):
    def cli(line):
        with pytest.raises(SystemExit) as exit_:
            main(line.split())
        printed = capsys.readouterr()
        assert exit_.value.code == 0, printed.err
        return printed.out

    assert "smax/smacv2_5_units" in cli("list smax")
    assert "MultiDiscrete([8 8 8])" in cli("describe smax/3m")
    run = json.loads(cli(f"run smax/3m --steps 400 --workers 0 --seed 0 --out {tmp_path} --json"))
    assert len((tmp_path / "0.monitor.csv").read_text().splitlines()) - 2 == len(run["scores"]) > 0
    line = "eval smax/3m --workers 0 --episodes 4 --seed 0 --policy ally_0=random"
    line += " --policy ally_1,ally_2=random"
    report = json.loads(cli(f"{line} --json"))
    assert report["win_rate"] == 0
    assert report["policies"]["ally_1,ally_2"]["mean"] == report["score"]["mean"]
    assert "Won 0 of 4" in cli(line)
