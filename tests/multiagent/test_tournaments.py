"""Evaluating and recording games between agents, and tables of policies against each other."""

import csv

import numpy as np
import pytest
from scipy import stats

import envloom

from support.games import first_move, last_move, upstream

pytestmark = pytest.mark.quick

TICTACTOE = upstream("classic.tictactoe_v3").env


def evaluate(policy, config=TICTACTOE, **options):
    return envloom.evaluate(policy, config, **{"episodes": 6, "workers": 0, "seed": 0, **options})


def centre_first(seen):
    return np.where(seen["action_mask"][:, 4], 4, first_move(seen))


def score_in_pettingzoo(first, second):
    env = TICTACTOE()
    env.reset()
    policies = dict(zip(env.agents, (first, second), strict=True))
    while not any(env.terminations.values()):
        seen = {key: part[None] for key, part in env.last()[0].items()}
        env.step(int(policies[env.agent_selection](seen)[0]))
    return env.rewards["player_1"]


def test_the_table_equals_pettingzoos_games_in_both_seats():
    policies = {"first": first_move, "last": last_move, "centre": centre_first}
    table = evaluate(policies, tournament=True, num_envs=4)
    for row, (a, ours) in enumerate(policies.items()):
        for column, (b, theirs) in enumerate(policies.items()):
            if a == b:
                assert np.isnan(table.means[row, column])
                continue
            expected = np.repeat(
                [score_in_pettingzoo(ours, theirs), -score_in_pettingzoo(theirs, ours)], 6
            )
            assert np.array_equal(table[a, b].scores, expected)
            assert table.means[row, column] == expected.mean()
            assert table.win_rates[row, column] == (expected > 0).mean()


def test_intervals_and_the_printed_table(tmp_path):
    table = evaluate({"centre": centre_first, "random": "random"}, tournament=True, episodes=20)
    result = table["centre", "random"]
    expected = stats.binomtest(int((result.scores > 0).sum()), 40).proportion_ci(method="wilson")
    assert result.interval("win_rate") == pytest.approx(tuple(expected))
    assert 0 < result.win_rate < 1
    assert f"{result.win_rate:.3g} [{expected.low:.3g}, {expected.high:.3g}]" in str(table)
    assert np.array_equal(table["random", "centre"].scores, -np.roll(result.scores, 20))
    result.save(tmp_path / "centre.json")
    assert envloom.Evaluation.load(tmp_path / "centre.json").win_rate == result.win_rate


def test_teams_exchange_sides():
    def always(action):
        return lambda seen: np.full(len(seen["alive"]), action)

    policies = {"left": always(1), "still": always(0)}
    sides = [["adversary_0"], ["agent_0", "agent_1"]]
    table = evaluate(policies, "mpe/simple_adversary", tournament=sides, episodes=2, num_envs=2)
    agents = dict(zip(policies, sides, strict=True))
    alone = evaluate(policies, "mpe/simple_adversary", agents=agents, episodes=2)
    assert np.array_equal(table["left", "still"].scores[:2], alone.policies["left"].scores)
    last = table["left", "still"].outcomes[-1]
    assert table["left", "still"].scores[-1] == np.mean(last["agent_scores"][1:])
    assert table.win_rates is None


def test_with_turns_a_policy_is_asked_only_for_its_moves(tmp_path):
    def counting(seen, placed, starts):
        placed = np.where(starts, 0, placed)
        assert np.array_equal(placed, seen["observation"][..., 0].sum((1, 2)))
        return first_move(seen), placed + 1

    policies = {"player_1": "random", "player_2": counting}
    state = {"player_2": np.zeros(3)}
    result = evaluate(policies, state=state, episodes=9, num_envs=3, record=tmp_path)
    rows = list(csv.DictReader((tmp_path / "0.monitor.csv").read_text().splitlines()[1:]))
    for agent in policies:
        wins = result.agents[agent].scores > 0
        assert 0 < result.agents[agent].win_rate == result.policies[agent].win_rate == wins.mean()
        assert sum(int(row[f"won.{agent}"]) for row in rows) == wins.sum()
    assert result.win_rate is None


@pytest.mark.parametrize("team_reward", [False, True])
def test_a_shared_policy_is_evaluated_by_whole_games(team_reward):
    def shared(seen):
        return np.abs(seen[:, 2:6]).argmax(-1)

    options = {"workers": 0, "mode": "eval", "max_cycles": 4, "team_reward": team_reward}
    normalizer = envloom.Normalize(envloom.make_vec("mpe/simple_spread", 2, **options))
    with envloom.per_agent(normalizer) as envs:
        result = envloom.evaluate(shared, envs, episodes=5, seed=0)
        assert len(envloom.evaluate("random", envs, episodes=5).outcomes) == 5
    assert normalizer.observation_statistics["observation"].count < 1
    assert [game["env"] for game in result.outcomes] == [0, 0, 0, 3, 3]
    by_agent = np.stack([own.scores for own in result.agents.values()], axis=1)
    assert result.scores == pytest.approx(by_agent.sum(1) if team_reward else by_agent)


def test_a_learner_is_evaluated_against_its_opponents():
    games = envloom.make_vec(TICTACTOE, 3, workers=0, mode="eval")
    with envloom.per_agent(envloom.with_opponents(games, {"player_1": last_move})) as envs:
        result = envloom.evaluate(centre_first, envs, episodes=4)
    score = -score_in_pettingzoo(last_move, centre_first)
    assert (result.scores.tolist(), result.win_rate) == ([score] * 4, score > 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": {"a": "random"}}, "two or more"),
        ({"config": "mpe/simple_spread"}, "two lists"),
        ({"config": "CartPole-v1"}, "several agents"),
        ({"tournament": [["player_1"], ["player_1"]]}, "two policies"),
        ({"tournament": "yes"}, "tournament"),
        ({"agents": {"a": "player_1"}}, "both sides"),
        ({"record": "folder"}, "mix"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(envloom.ConfigError, match=message):
        evaluate(**{"policy": dict.fromkeys("ab", "random"), "tournament": True, **options})
