"""PettingZoo factories in `make`, `make_vec` and `evaluate`."""

import copy
import functools
import os
import signal

import numpy as np
import pytest
from pettingzoo.butterfly import knights_archers_zombies_v11 as zombies
from pettingzoo.classic import rps_v2
from pettingzoo.sisl import multiwalker_v10, pursuit_v6
from pettingzoo.test import parallel_api_test
from pettingzoo.utils import BaseParallelWrapper

import envloom
from envloom.stages import ChosenRepeat

from support.relay import Relay

pytestmark = pytest.mark.quick

ROCK, PAPER, SCISSORS = range(3)
RPS = functools.partial(rps_v2.parallel_env, max_cycles=5)


def highest(seen):
    """Relay's best available action."""
    return seen["action_mask"].shape[-1] - seen["action_mask"][..., ::-1].argmax(-1)


def lowest(seen):
    return seen["action_mask"].argmax(-1) + 1


def always(action):
    return lambda seen: np.full(len(seen["alive"]), action)


@pytest.mark.parametrize(
    ("factory", "workers"),
    [
        (RPS, 2),
        (functools.partial(pursuit_v6.parallel_env, max_cycles=12, n_evaders=8, n_pursuers=3), 0),
        (
            functools.partial(multiwalker_v10.parallel_env, max_cycles=25, terminate_on_fall=False),
            0,
        ),
        (functools.partial(zombies.parallel_env, max_cycles=25), 0),
    ],
    ids=["rps", "pursuit", "multiwalker", "zombies"],
)
def test_a_vector_equals_pettingzoos_own_environments(factory, workers):
    bare = [factory(), factory()]
    endings = 0
    with envloom.make_vec(factory, 2, workers=workers) as envs:
        agents = envs.possible_agents
        assert agents == list(bare[0].possible_agents)
        envs.action_space.seed(0)
        envs.reset(seed=4)
        for row, env in enumerate(bare):
            env.reset(seed=4 + row)
        for _ in range(40):
            actions = envs.action_space.sample()
            seen, rewards, terminated, truncated, _ = envs.step(actions)
            for row, env in enumerate(bare):
                if env.agents:
                    own = {agent: actions[row, agents.index(agent)] for agent in env.agents}
                    theirs, paid, *_ = env.step(own)
                else:
                    theirs, paid = env.reset()[0], {}
                for agent, observation in theirs.items():
                    ours = seen["observation"][row, agents.index(agent)]
                    assert np.array_equal(ours, np.asarray(observation, ours.dtype))
                assert rewards[row].tolist() == [paid.get(agent, 0) for agent in agents]
                assert (terminated[row] or truncated[row]) == (not env.agents)
                endings += not env.agents
    assert endings >= 2


@pytest.mark.parametrize("masks_in", ["observation", "info"])
def test_agents_that_leave_and_join(masks_in):
    with envloom.make_vec(lambda: Relay(masks_in=masks_in), 1, workers=0) as envs:
        seen, _ = envs.reset()
        history = []
        for _ in range(4):
            seen, rewards, terminated, truncated, info = envs.step(highest(seen))
            row = seen["alive"][0], seen["observation"][0, :, 0], rewards[0], seen["state"][0]
            history.append([part.tolist() for part in row])
    assert history == [
        [[1, 1, 0], [2, 2, 0], [3, 3, 0], [1]],
        [[1, 0, 1], [3, 3, 3], [3, 3, 0], [2]],
        [[1, 0, 1], [4, 0, 4], [2, 0, 2], [3]],
        [[1, 0, 1], [5, 0, 5], [3, 0, 3], [4]],
    ]
    assert (terminated[0], truncated[0]) == (False, True)
    assert info["outcome"]["agent_scores"].tolist() == [[11, 6, 5]]
    assert info["outcome"]["score"] == [22]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("factory", [Relay, lambda: Relay(False, "info"), RPS])
def test_conformance_and_pettingzoos_own_test(factory):
    envloom.testing.check(factory, steps=20, workers=(0,), frame_stack=2, reward_clip=True)
    for options in ({}, {"max_episode_steps": 3}):
        with envloom.make(factory, **options) as env:
            parallel_api_test(env)
            observations, _ = env.reset()
            assert all(seen in env.observation_space(agent) for agent, seen in observations.items())


def test_agents_with_different_spaces_go_by_name():
    with envloom.make_vec(lambda: Relay(alike=False), 2, workers=1) as envs:
        seen, _ = envs.reset()
        assert seen["observation"]["late"].shape == seen["action_mask"]["late"].shape == (2, 5)
        with pytest.raises(envloom.ActionError, match="1 is not available to 'early' in env 1"):
            envs.step({"steady": [2, 2], "early": [2, 1], "late": [1, 1]})
        rewards = envs.step({"steady": [2, 3], "early": [3, 2], "late": [5, 5]})[1]
        assert rewards.tolist() == [[2, 3, 0], [3, 2, 0]]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_an_unavailable_action_moves_no_environment(workers, mode):
    with envloom.make_vec(Relay, 2, workers=workers, autoreset_mode=mode, copy=False) as envs:
        with pytest.raises(envloom.EnvloomError, match="reset"):
            envs.step(np.full((2, 3), 2))
        seen, _ = envs.reset()
        for clock in range(4):
            good, bad = highest(seen), highest(seen)
            bad[1, 0] = clock % 3 + 1
            seen["action_mask"][:] = 1  # the caller's own business
            for send in (envs.step, lambda actions: envs.send(actions[::-1], [1, 0])):
                with pytest.raises(envloom.ActionError, match=r"'steady' in env 1\. .* allows \["):
                    send(bad)
            seen = envs.step(good)[0]
            assert seen["state"].tolist() == [[(clock + 1) % (4 if mode == "SameStep" else 5)]] * 2
        if mode == "NextStep":  # a reset reads no action
            seen = envs.step(np.full((2, 3), 2))[0]
        with pytest.raises(envloom.ActionError, match="allows \\[2, 3\\]"):
            envs.step(np.ones((2, 3), int))


def test_masks_are_those_that_the_caller_saw_when_a_worker_restarts():
    with envloom.make_vec(Relay, 2, workers=1, on_failure="restart") as envs:
        seen = envs.step(highest(envs.reset()[0]))[0]
        os.kill(envs.worker_pids[0], signal.SIGKILL)
        for row in range(2):
            envs.send(lowest(seen)[[row]], [row])
            assert envs.recv()[3].tolist() == [True]


def test_one_environment_refuses_bad_actions_and_does_not_move():
    with envloom.make(Relay) as env:
        env.reset()
        for actions, message in [
            ({"steady": 2, "early": 1}, "1 is not available to 'early'"),
            ({"steady": 2, "early": 4}, "'early': The action is 4"),
            ({"steady": 2}, "an action for each of"),
            ({"steady": 2, "early": 2, "late": 2}, "an action for each of"),
            ([2, 2], "not a dict"),
        ]:
            with pytest.raises(envloom.ActionError, match=message):
                env.step(actions)
        for action in (3, 3, 2, 3):
            infos = env.step(dict.fromkeys(env.agents, action))[4]
        assert infos["late"]["outcome"]["steps"] == 4
        with pytest.raises(envloom.EnvloomError, match="has ended"):
            env.step({})


def test_stages_act_on_each_agent_and_leave_masks_and_scores_alone():
    options = {"frame_stack": 2, "reward_scale": 0.1, "max_episode_steps": 2}
    with envloom.make_vec(Relay, 1, workers=0, **options) as envs:
        seen = envs.step(highest(envs.reset()[0]))[0]
        seen, rewards, _, truncated, info = envs.step([[3, 1, 1]])
    assert seen["observation"][0, :, :, 0].tolist() == [[2, 3], [2, 3], [3, 3]]
    assert (seen["action_mask"].shape, seen["state"].shape) == ((1, 3, 3), (1, 1))
    assert rewards[0] == pytest.approx([0.3, 0.1, 0])
    assert truncated[0]
    assert info["outcome"]["agent_scores"].tolist() == [[6, 4, 0]]


def test_each_agents_picture_is_resized():
    import cv2

    factory = functools.partial(pursuit_v6.parallel_env, n_pursuers=2)
    with envloom.make(factory, size=(4, 5), channel_order="chw") as env:
        for agent, picture in factory().reset(seed=1)[0].items():
            expected = cv2.resize(picture, (5, 4), interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
            assert np.array_equal(env.reset(seed=1)[0][agent]["observation"], expected)


def test_a_team_reward_is_summed_before_it_is_clipped():
    with envloom.make_vec(Relay, 1, workers=0, team_reward=True, reward_clip=4) as envs:
        envs.reset()
        _, rewards, _, _, info = envs.step([[2, 3, 1]])
    assert (rewards.tolist(), info["raw_reward"].tolist()) == ([4], [5])
    with envloom.make(Relay, team_reward=True) as env:
        env.reset()
        assert env.step({"steady": 2, "early": 3})[1] == {"steady": 5, "early": 5}


def test_a_repeat_sums_each_agents_rewards():
    with envloom.make_vec(RPS, 1, workers=0, frame_skip=3) as envs:
        envs.reset()
        assert [envs.step([[PAPER, ROCK]])[1].tolist() for _ in "ab"] == [[[3, -3]], [[2, -2]]]


def test_rollouts_and_the_normaliser_keep_the_agent_axis():
    with envloom.make_vec(Relay, 3, workers=0, autoreset_mode="SameStep") as envs:
        normalized = envloom.Normalize(envs, observations=["observation", "state"], gamma=0)
        steps = envloom.rollout(highest, normalized, 4)
    assert steps.rewards.shape == steps.actions.shape == (4, 3, 3)
    assert set(steps.observations["action_mask"].flat) == {0, 1}
    assert normalized.return_statistics.mean == pytest.approx(22 / 8, abs=1e-4)  # agents in play


def test_scores_come_from_beneath_pettingzoo_wrappers():
    def factory():
        won = dict.fromkeys(Relay.possible_agents, True)
        return BaseParallelWrapper(envloom.make(lambda: Relay(won=won), reward_scale=100))

    result = envloom.evaluate(highest, factory, episodes=2, workers=0)
    assert (result.mean, result.win_rate) == (22, 1)


class Misshapen(Relay):
    def state(self):
        return np.zeros(2)


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        (rps_v2.env, {"frame_skip": 2}, "another agent's turn"),
        (Relay, {"wrappers": [copy.copy]}, "inside a factory"),
        (Relay, {"frame_skip": 2}, "action_mask may forbid"),
        (Relay, {"size": 8}, "Resize"),
        (Relay, {"pixels": True}, "for one agent"),
        (RPS, {"extra_stages": [ChosenRepeat()]}, "for one agent"),
        (Misshapen, {}, "for 'state', but gives"),
        ("CartPole-v1", {"team_reward": True}, "several agents"),
    ],
)
def test_refusals(config, options, message):
    with pytest.raises(envloom.ConfigError, match=message):
        envloom.make(config, **options).reset()


def evaluate(policy, config=RPS, **options):
    return envloom.evaluate(policy, config, episodes=4, workers=0, seed=0, **options)


def test_named_policies_get_their_own_means():
    result = evaluate({"player_1": always(SCISSORS), "player_0": always(ROCK)})
    assert {name: own.mean for name, own in result.policies.items()} == {
        "player_0": 5,
        "player_1": -5,
    }
    assert (result.scores.tolist(), result.win_rate) == ([[5, -5]] * 4, None)
    assert result.tasks[0].policies["player_1"].scores.tolist() == [-5] * 4


@pytest.mark.parametrize(("alike", "late"), [(True, 5), (False, 10)])
def test_a_policy_may_play_for_several_agents(alike, late):
    result = evaluate(
        {"greedy": highest, "early": lowest},
        lambda: Relay(alike, won={"steady": True, "late": True}),
        agents={"greedy": ["steady", "late"]},
    )
    assert result.policies["greedy"].mean == (11 + late) / 2
    assert result.policies["early"].mean == 2 + 1
    assert result.win_rate == 1


def test_agents_that_disagree_on_the_winner_give_no_win_rate():
    assert evaluate("random", lambda: Relay(won={"steady": True, "late": False})).wins is None


def test_each_agent_of_a_recurrent_policy_has_its_own_state():
    def counting(seen, count, starts):
        count[starts] = 0
        count += 1
        assert np.array_equal(count, seen["state"][:, 0] + 1)
        return highest(seen), count

    first = np.zeros(4)
    policies, agents = {"both": counting, "early": "random"}, {"both": ("steady", "late")}
    result = evaluate(policies, Relay, agents=agents, state={"both": first})
    assert result.policies["both"].mean == 8
    assert not first.any()


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ({"player_0": "random"}, {}, r"No policy plays for \['player_1'\]"),
        ({"player0": "random"}, {}, "Did you mean 'player_0'"),
        ({"player_0": "random", "b": "random"}, {"agents": {"b": "player_0"}}, "two policies"),
        ({"a": "random"}, {"agents": {"a": []}}, "nobody"),
        ({"a": "random"}, {"agents": {"b": []}}, "Unknown policy in agents="),
        ({"player_0": 3}, {}, "should be a function"),
        ("random", {"agents": {}}, "as a mapping"),
        ({"player_0": always(0), "player_1": always(0)}, {"state": 0}, "mapping from their names"),
        ({"player_0": always(0), "player_1": always(7)}, {}, "Policy 'player_1', for 'player_1'"),
        ({"a": "random"}, {"config": "CartPole-v1"}, "several agents"),
    ],
)
def test_bad_lineups(policy, options, message):
    with pytest.raises(envloom.EnvloomError, match=message):
        evaluate(policy, **options)
