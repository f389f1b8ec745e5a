"""Fixed policies for some agents, against PettingZoo's own loop."""

import functools

import numpy as np
import pytest

import envloom

from support.games import Elimination, first_move, last_move, upstream
from support.relay import Relay

pytestmark = pytest.mark.quick

LEDUC = upstream("classic.leduc_holdem_v4").env
TICTACTOE = upstream("classic.tictactoe_v3").env
MODES = ["NextStep", "SameStep", "Disabled"]


def games(config, count=2, mode="SameStep", **options):
    return envloom.make_vec(config, count, autoreset_mode=mode, **{"workers": 0, **options})


def by_sight(seen):
    """A fixed policy whose moves vary with what it sees."""
    moves = []
    for observation, mask in zip(seen["observation"], seen["action_mask"], strict=True):
        choices, flat = np.flatnonzero(mask), observation.ravel()
        moves.append(
            choices[int(flat @ np.arange(len(flat))) % len(choices)] if len(choices) else 0
        )
    return np.array(moves)


def episodes_of(env, learner, seed):
    """What the learner meets in PettingZoo's loop: observations, then the rewards after each."""
    while True:
        env.reset(seed=seed)
        seed, views, rewards = None, [], []
        for agent in env.agent_iter():
            seen, reward, terminated, truncated, _ = env.last()
            if agent == learner:
                views.append(seen["observation"].tolist())
                rewards.append(reward)
            batch = {key: part[None] for key, part in seen.items()}
            env.step(None if terminated or truncated else int(by_sight(batch)[0]))
        if len(views) == 1:  # it had no move, and is told so in one step
            yield views * 2, rewards
        else:
            yield views, [rewards[0] + rewards[1], *rewards[2:]]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("factory", "learner"),
    [
        (TICTACTOE, "player_1"),
        (TICTACTOE, "player_2"),
        (LEDUC, "player_0"),
        (functools.partial(upstream("classic.texas_holdem_v4").env, num_players=3), "player_2"),
    ],
    ids=["first", "second", "leduc", "three_at_poker"],
)
def test_the_rest_meet_what_they_would_in_pettingzoos_loop(factory, learner, mode):
    others = {agent: by_sight for agent in factory().possible_agents if agent != learner}
    with envloom.per_agent(envloom.with_opponents(games(factory, 3, mode, seed=2), others)) as envs:
        steps = envloom.rollout(by_sight, envs, 30)
    ended, without_a_move = steps.terminated | steps.truncated, 0
    final_of = np.cumsum(ended).reshape(ended.shape) - 1
    for row in range(3):
        expected = episodes_of(factory(), learner, 2 + row)
        outcomes = (game for game in steps.outcomes if game["env"] == row)
        for start, end in zip(
            *map(np.flatnonzero, (steps.starts[:, row], ended[:, row])), strict=False
        ):
            views, rewards = next(expected)
            seen = steps.observations["observation"][start : end + 1, row].tolist()
            final = steps.final_observations["observation"][final_of[end, row]].tolist()
            assert ([*seen, final], steps.rewards[start : end + 1, row].tolist()) == (
                views,
                rewards,
            )
            outcome = next(outcomes)
            assert (outcome["score"], outcome["won"]) == (sum(rewards), sum(rewards) > 0)
            without_a_move += views[0] == views[-1] and len(views) == 2
        assert ended[:, row].sum() >= 4
    assert without_a_move or factory is not LEDUC


@pytest.mark.parametrize("mode", MODES)
def test_rewards_from_before_the_first_move_and_after_the_last_reach_their_agent(mode):
    policies = {"a": last_move, "c": first_move}
    with envloom.per_agent(envloom.with_opponents(games(Elimination, 2, mode), policies)) as envs:
        steps = envloom.rollout(lambda _: [1, 2], envs, 3)
    assert steps.rewards[0].tolist() == steps.rewards[2].tolist() == [11, 12]
    assert steps.terminated[0].all()


def test_predators_need_no_padding_once_the_prey_is_fixed():
    def prey(seen):
        return (seen["observation"][:, 2] > 0) + 1

    bare = upstream("mpe2.simple_tag_v4").parallel_env(max_cycles=5)
    opposed = envloom.with_opponents(games("mpe/simple_tag", 1, max_cycles=5), {"agent_0": prey})
    assert opposed.possible_agents == bare.possible_agents[:3]
    with envloom.per_agent(opposed) as envs:
        seen, theirs = envs.reset(seed=1)[0], bare.reset(seed=1)[0]
        for step in range(12):
            assert np.array_equal(seen, [theirs[agent] for agent in envs.agents])
            actions = [step % 5, 1, 2, prey({"observation": theirs["agent_0"][None]})[0]]
            theirs, paid, *_ = bare.step(dict(zip(bare.agents, actions, strict=True)))
            seen, rewards, _, truncated, _ = envs.step(actions[:3])
            assert rewards.tolist() == [paid[agent] for agent in envs.agents]
            assert truncated.all() == (not bare.agents)
            theirs = theirs if bare.agents else bare.reset()[0]


def squares_of_the_opponent(seen):
    return [np.flatnonzero(board[..., 1]).tolist() for board in seen["observation"][:, 0]]


def test_opponents_are_swapped_in_mid_game_and_by_game():
    with envloom.with_opponents(games(TICTACTOE, workers=1), {"player_2": first_move}) as envs:
        envs.reset()
        assert squares_of_the_opponent(envs.step([[4], [4]])[0]) == [[0], [0]]
        envs.set_opponents({"player_2": last_move}, env_ids=[1])
        assert squares_of_the_opponent(envs.step([[2], [2]])[0]) == [[0, 1], [0, 8]]
        with pytest.raises(envloom.ConfigError, match="Unknown opponent 'player_1'"):
            envs.set_opponents({"player_1": "random"})


@pytest.mark.parametrize("options", [{}, {"continuous_actions": True}, None])
def test_a_seed_fixes_random_opponents(options):
    def play(first, **seeded):
        inner = (
            games(TICTACTOE, **seeded)
            if options is None
            else games("mpe/simple_push", **options, **seeded)
        )
        with envloom.with_opponents(inner, {inner.possible_agents[0]: "random"}) as envs:
            start = envs.reset(seed=first)[0]
            envs.action_space.seed(0)
            policy = (
                (lambda seen: seen["action_mask"].argmax(-1))
                if options is None
                else (lambda _: envs.action_space.sample())
            )
            return (
                envloom.rollout(policy, envs, 6, start=start).observations["observation"].tolist()
            )

    assert play(0) == play(0) == play(None, seed=0) != play(5)


def counting(seen, state, starts):
    """Its state is how many pieces it has placed."""
    placed = np.where(starts, 0, state["placed"])
    assert np.array_equal(placed, seen["observation"][..., 0].sum((1, 2)))
    return by_sight(seen), {"placed": placed + 1}


@pytest.mark.parametrize("mode", MODES)
def test_a_recurrent_opponent_keeps_a_state_for_each_game(mode):
    policies, state = {"player_1": counting}, {"player_1": {"placed": np.zeros(4)}}
    rng = np.random.default_rng(0)
    with envloom.with_opponents(games(TICTACTOE, 4, mode), policies, state=state) as envs:
        steps = envloom.rollout(
            lambda x: (x["action_mask"] + rng.random((4, 1, 9))).argmax(-1), envs, 20
        )
        assert len({game["steps"] for game in steps.outcomes}) > 1
        envs.set_opponents(
            {"player_1": lambda seen, state, starts: (by_sight(seen), state)},
            [0],
            state={"player_1": 0},
        )
        with pytest.raises(envloom.ConfigError, match="arrays or tensors with 4 rows"):
            envs.reset()


def test_a_refused_action_moves_nothing_and_a_failing_opponent_asks_for_a_reset():
    calls = []

    def opponent(seen):
        calls.append(seen)
        return last_move(seen) + (1 if len(calls) == 1 else 9)

    with envloom.with_opponents(games(Relay, 1), {"early": opponent, "late": "random"}) as envs:
        with pytest.raises(envloom.OrderError, match="not begun"):
            envs.step([[2]])
        envs.reset()
        with pytest.raises(envloom.ActionError, match="1 is not available to 'steady'"):
            envs.step([[1]])
        assert envs.step([[2]])[1].tolist() == [[2]]
        with pytest.raises(envloom.ActionError, match="Policy 'early'"):
            envs.step([[1]])
        with pytest.raises(envloom.OrderError, match="broken off"):
            envs.step([[1]])


def test_opponents_that_never_stop_are_refused(monkeypatch):
    monkeypatch.setattr("envloom.multiagent.opponents.MOST_MOVES_IN_A_ROW", 2)
    with envloom.with_opponents(games(Elimination), dict.fromkeys("ac", "random")) as envs:
        envs.reset()
        with pytest.raises(envloom.ConfigError, match="2 moves in a row"):
            envs.step([[1], [1]])


@pytest.mark.parametrize(
    ("policies", "options", "message"),
    [
        ({"player2": "random"}, {}, "Did you mean 'player_2'"),
        ({"player_1": "random", "player_2": "random"}, {}, "none is left"),
        ({"player_1": "best"}, {}, "should be a function"),
        (first_move, {}, "should map"),
        ({"player_1": "random"}, {"team_reward": True}, "opponents' rewards"),
    ],
)
def test_refusals(policies, options, message):
    with games(TICTACTOE, **options) as envs, pytest.raises(envloom.ConfigError, match=message):
        envloom.with_opponents(envs, policies)
