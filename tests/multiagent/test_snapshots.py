"""Snapshots of PettingZoo's games, and of the vectors over them."""

import functools
from pathlib import Path

import numpy as np
import pytest
from pettingzoo.utils import BaseParallelWrapper

import envloom
from envloom.training.policies import random_policy

from support.games import Elimination, first_move, upstream
from support.relay import Relay

pytestmark = pytest.mark.quick

SAMPLES = Path(__file__).parents[1] / "samples" / "multiagent"


def played(envs, start, steps=12, policy=None):
    batch = envloom.rollout(policy or random_policy(envs, 1), envs, steps, start=start)
    scores = [game["agent_scores"] for game in batch.outcomes]
    return batch.observations, batch.rewards, batch.terminated, batch.truncated, scores


def wrapped_twice():
    return BaseParallelWrapper(envloom.make(Relay, reward_scale=2))


@pytest.mark.parametrize(
    ("config", "options", "workers"),
    [
        ("mpe/simple_tag", {"pad": True, "max_cycles": 7}, 1),
        ("mpe/simple_crypto", {"max_cycles": 7}, 0),
        ("pettingzoo/chess", {"max_episode_steps": 7}, 1),  # a process that has seen no move
        ("pettingzoo/go", {"board_size": 3}, 0),
        ("pettingzoo/texas_holdem", {}, 0),
        ("pettingzoo/knights_archers_zombies", {"max_cycles": 7}, 0),
        (Relay, {"frame_stack": 2}, 0),
        (Elimination, {"frame_stack": 2}, 0),
        (wrapped_twice, {}, 0),
    ],
)
def test_a_game_plays_on_as_it_did(config, options, workers, tmp_path):
    with (
        envloom.make_vec(config, 2, workers=0, seed=0, **options) as envs,
        envloom.make_vec(config, 2, workers=workers, **options) as fresh,
    ):
        start = envloom.rollout(random_policy(envs, 0), envs, 1 if config is Relay else 3)
        envs.save(tmp_path / "snapshot")
        expected = played(envs, start)
        assert expected[-1]
        for vector in (envs, fresh):
            np.testing.assert_equal(played(vector, vector.load(tmp_path / "snapshot")), expected)


def test_one_game_of_turns_keeps_the_rewards_that_it_owes(tmp_path):
    def rest_of(env):
        lines = []
        for agent in env.agent_iter():
            seen, *told, _ = env.last()
            lines.append((agent, seen["observation"].tolist(), told))
            env.step(None if any(told[1:]) else 2)
        return lines

    env, fresh = envloom.make(Elimination), envloom.make(Elimination)
    for moves in range(7):
        env.reset()
        for _ in env.agent_iter(moves):
            env.step(None if any(env.last()[2:4]) else 1)
        env.save(tmp_path / "snapshot")
        fresh.load(tmp_path / "snapshot")
        assert rest_of(fresh) == rest_of(env) != []


def counting(seen, count, starts):
    """Its move depends on how many it has made."""
    count = np.where(starts, 0, count) + 1
    choices = [np.flatnonzero(mask) for mask in seen["action_mask"]]
    return [own[int(at) % len(own)] for own, at in zip(choices, count, strict=True)], count


def against_two(mode):
    options = {"workers": 0, "seed": 0, "num_players": 3, "autoreset_mode": mode}
    games = envloom.make_vec("pettingzoo/texas_holdem", 3, **options)
    policies, state = {"player_0": "random", "player_1": counting}, {"player_1": np.zeros(3)}
    return envloom.per_agent(envloom.with_opponents(games, policies, state=state))


def lowest(seen):
    return seen["action_mask"].argmax(-1)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_opponents_go_on_as_they_did(mode, tmp_path):
    with against_two(mode) as envs, against_two(mode) as fresh:
        start = None
        for _ in range(4):
            start = envloom.rollout(lowest, envs, 2, start=start)
            envs.save(tmp_path / "snapshot")
            expected = played(envs, start, 6, lowest)
            again = played(fresh, fresh.load(tmp_path / "snapshot"), 6, lowest)
            np.testing.assert_equal(again, expected)
            start = envs.load(tmp_path / "snapshot")


def test_evaluating_leaves_training_where_it_was():
    with against_two("SameStep") as envs, against_two("SameStep") as twin:
        starts = [envloom.rollout(lowest, one, 3) for one in (envs, twin)]
        assert len(envloom.evaluate(first_move, envs, episodes=4).outcomes) == 4
        np.testing.assert_equal(
            played(envs, starts[0], 6, lowest), played(twin, starts[1], 6, lowest)
        )


def test_a_seed_gives_other_games_from_there_on():
    with envloom.make_vec("mpe/simple", 1, workers=0, seed=0, max_cycles=1) as envs:
        envs.reset()
        root = envs.snapshot()
        seen = [played(envs, envs.restore(root, seed=s), 3)[0]["state"] for s in (1, 1, 2)]
    assert np.array_equal(seen[0], seen[1])
    assert np.array_equal(seen[0][:2], seen[2][:2])
    assert not np.array_equal(seen[0][2], seen[2][2])


def noisy():
    env = upstream("mpe2.simple_v3").parallel_env()
    env.unwrapped.world.agents[0].u_noise = 0.1
    return env


@pytest.mark.parametrize(
    ("config", "message"), [("pettingzoo/multiwalker", "b2World"), (noisy, "global generator")]
)
def test_what_cannot_be_saved_is_refused(config, message):
    with envloom.make(config) as env:
        env.reset()
        with pytest.raises(envloom.RefusedSnapshotError, match=message):
            env.snapshot()


STORED = {
    "simple_tag": lambda: envloom.per_agent(
        envloom.make_vec("mpe/simple_tag", 1, workers=0, seed=0, pad=True, max_cycles=5),
        ["observation", "action_mask"],
    ),
    "opponents": functools.partial(against_two, "SameStep"),
}


@pytest.mark.parametrize("name", STORED)
def test_a_stored_snapshot_plays_on_like_a_game_from_its_seed(name):
    """Each was saved after three steps of `lowest`. Never write them again."""
    with STORED[name]() as envs, STORED[name]() as twin:
        ours = played(envs, envs.load(SAMPLES / f"{name}-1.snapshot"), 8, lowest)
        theirs = played(twin, envloom.rollout(lowest, twin, 3), 8, lowest)
    np.testing.assert_allclose(ours[0]["observation"], theirs[0]["observation"], rtol=1e-5)
    np.testing.assert_allclose(ours[1], theirs[1])
