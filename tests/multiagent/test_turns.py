"""Games whose agents take turns, against PettingZoo's own loop."""

import functools

import numpy as np
import pytest
from pettingzoo.test import api_test

import envloom

from support.games import Elimination, any_move, upstream

pytestmark = pytest.mark.quick

GAMES = {
    "tictactoe": upstream("classic.tictactoe_v3").env,
    "connect_four": upstream("classic.connect_four_v3").env,
    "leduc": upstream("classic.leduc_holdem_v4").env,
    "three_at_poker": functools.partial(upstream("classic.texas_holdem_v4").env, num_players=3),
    "go": functools.partial(upstream("classic.go_v6").env, board_size=3),
    "elimination": Elimination,
}
each_game = pytest.mark.parametrize("factory", GAMES.values(), ids=GAMES)


def last(env):
    seen, reward, terminated, truncated, info = env.last()
    if not isinstance(seen, dict):
        seen = {"observation": seen, "action_mask": info["action_mask"]}
    return seen, reward, terminated, truncated


def transcript(env, seed):
    rng, lines = np.random.default_rng(seed), []
    env.reset(seed=seed)
    for agent in env.agent_iter():
        seen, reward, terminated, truncated = last(env)
        arrays = {key: np.asarray(part).tolist() for key, part in seen.items()}
        lines.append((agent, list(env.agents), arrays, reward, terminated, truncated))
        env.step(None if terminated or truncated else any_move(seen, rng))
    return lines


@each_game
def test_one_environment_equals_pettingzoos_loop(factory):
    with envloom.make(factory) as env:
        for seed in range(4):
            assert transcript(env, seed) == transcript(factory(), seed)


@each_game
def test_a_vector_equals_pettingzoos_loop(factory):
    bare, rng, games = [factory(), factory()], np.random.default_rng(0), 0
    with envloom.make_vec(factory, 2, workers=0, autoreset_mode="SameStep") as envs:
        agents = envs.possible_agents
        seen, _ = envs.reset(seed=3)
        for row, env in enumerate(bare):
            env.reset(seed=3 + row)
        owed, scores = np.zeros((2, 2, len(agents)))
        while games < 6:
            actions = rng.integers(envs.single_action_space.nvec, size=(2, len(agents)))
            for row, env in enumerate(bare):
                theirs, reward, *_ = last(env)
                at = agents.index(env.agent_selection)
                assert np.flatnonzero(seen["turn"][row]).tolist() == [at]
                for key, part in theirs.items():
                    assert np.array_equal(seen[key][row, at], part)
                assert owed[row, at] == reward
                owed[row, at], actions[row, at] = 0, any_move(theirs, rng)
                env.step(int(actions[row, at]))
            seen, rewards, terminated, truncated, info = envs.step(actions)
            owed += rewards
            scores += rewards
            for row, env in enumerate(bare):
                while env.agents and any(last(env)[2:]):
                    at = agents.index(env.agent_selection)
                    assert owed[row, at] == last(env)[1]
                    owed[row, at] = 0
                    env.step(None)
                assert (terminated[row] or truncated[row]) == (not env.agents)
                if not env.agents:
                    outcome = info["final_info"]["outcome"]
                    assert np.array_equal(outcome["agent_scores"][row], scores[row])
                    if factory is not Elimination:
                        assert np.array_equal(outcome["agent_wins"][row], scores[row] > 0)
                    games, scores[row] = games + 1, 0
                    env.reset()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("options", [{}, {"max_episode_steps": 3, "frame_stack": 2}])
def test_pettingzoos_own_test(options):
    for factory in (GAMES["tictactoe"], Elimination):
        with envloom.make(factory, **options) as env:
            api_test(env, num_cycles=20)


def test_conformance():
    envloom.testing.check(GAMES["tictactoe"], steps=20, workers=(0,))


def test_only_the_mover_is_held_to_its_mask():
    with envloom.make_vec(Elimination, 2, workers=1) as envs:
        envs.reset()
        with pytest.raises(envloom.ActionError, match="0 is not available to 'a' in env 1"):
            envs.step([[1, 1, 1], [0, 1, 1]])
        seen, rewards, *_ = envs.step([[1, 0, 0], [2, 0, 0]])
    assert rewards.tolist() == [[1, 10, 0], [2, 10, 0]]
    assert seen["state"]["moves"].tolist() == [[1], [1]]


def test_bad_calls_move_nothing():
    with envloom.make(Elimination, reward_scale=2) as env:
        with pytest.raises(envloom.OrderError, match="reset"):
            env.step(1)
        env.reset()
        for action, message in [
            (0, "not available to 'a'"),
            (None, "'a': The action"),
            (3, "is 3"),
        ]:
            with pytest.raises(envloom.ActionError, match=message):
                env.step(action)
        env.step(1)
        env.step(2)
        assert (env.agent_selection, *env.last()[1:3]) == ("b", 4, True)
        with pytest.raises(envloom.ActionError, match="its action is None"):
            env.step(1)
        for action in (None, 1, 1, 1, None):
            env.step(action)
        assert env.last()[4]["outcome"]["agent_scores"].tolist() == [22, 12, 22]
        env.step(None)
        with pytest.raises(envloom.OrderError, match="has ended"):
            env.step(None)


def test_a_game_that_never_retires_its_agents_is_refused_and_does_not_hang():
    class Stuck(Elimination):
        def _was_dead_step(self, action):
            pass

    with envloom.make(Stuck) as env:
        env.reset()
        env.step(1)
        with pytest.raises(envloom.ConfigError, match="_was_dead_step"):
            env.step(1)
