"""A row for each agent, padding, and the normaliser for agents that differ."""

import importlib.util
import inspect

import numpy as np
import pytest
import supersuit
from gymnasium import spaces

import envloom
from envloom import adapters

from support.games import Elimination, upstream
from support.relay import Relay

pytestmark = pytest.mark.quick


def rows(config, games=2, mode="SameStep", keys=None, **options):
    envs = envloom.make_vec(config, games, autoreset_mode=mode, **{"workers": 0, **options})
    return envloom.per_agent(envs, keys)


def highest(seen):
    return seen["action_mask"].shape[-1] - seen["action_mask"][..., ::-1].argmax(-1)


@pytest.mark.parametrize(
    ("task", "continuous", "workers"),
    [
        ("simple_spread_v4", False, 2),
        ("simple_tag_v4", False, 0),
        ("simple_speaker_listener_v4", False, 0),
        ("simple_world_comm_v3", True, 0),
    ],
)
def test_it_equals_supersuits_vector(task, continuous, workers):
    options = {"max_cycles": 6, "continuous_actions": continuous}
    env = upstream(f"mpe2.{task}").parallel_env(**options)
    env = supersuit.pad_action_space_v0(supersuit.pad_observations_v0(env))
    theirs = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 3)
    with rows(f"mpe/{task}", 3, pad=True, workers=workers, **options) as ours:
        assert ours.num_envs == theirs.num_envs
        assert ours.single_observation_space == theirs.observation_space
        assert ours.single_action_space == theirs.action_space
        assert np.array_equal(ours.reset(seed=5)[0], theirs.reset(seed=5)[0])
        ours.action_space.seed(0)
        scores = np.zeros(ours.num_envs)
        for step in range(1, 14):
            actions = ours.action_space.sample()
            seen, rewards, *ends, info = ours.step(actions)
            *expected, infos = theirs.step(actions)
            np.testing.assert_equal([seen, rewards.astype(np.float32), *ends], expected)
            scores += rewards
            if step % 6 == 0:
                finals = [one["terminal_observation"] for one in infos]
                np.testing.assert_equal(list(info["final_obs"]), finals)
                assert np.array_equal(info["final_info"]["outcome"]["score"], scores)
                scores[:] = 0


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_absent_agents_are_marked_and_scores_are_their_own(mode):
    won = {"steady": True, "early": False, "late": False}
    with rows(lambda: Relay(won=won), 2, mode, reward_scale=10) as envs:
        assert envs.agents == ["steady", "early", "late"] * 2
        marks = []

        def note(_, step):
            info = step[4].get("final_info", step[4])
            marks.append([info[key][3:].tolist() for key in ("alive", "_won")])

        steps = envloom.rollout(highest, envs, 4, on_step=note)
        assert envs.needs_reset.tolist() == [mode == "NextStep"] * 6
    assert [alive for alive, _ in marks] == [[1, 1, 0], [1, 0, 1], [1, 0, 1], [1, 0, 1]]
    assert [told for _, told in marks] == [[1, 1, 0], [1, 1, 1], [1, 0, 1], [1, 0, 1]]
    assert steps.rewards[:, 3:].tolist() == [[30, 30, 0], [30, 30, 0], [20, 0, 20], [30, 0, 30]]
    assert not (steps.terminated | steps.truncated)[:3].any()
    assert steps.terminated[3].tolist() == (~steps.truncated[3]).tolist() == [0, 1, 0] * 2
    assert steps.final_observations["observation"][:, 0].tolist() == [5, 0, 5] * 2
    told = [(game["score"], game["team_score"]) for game in steps.outcomes]
    assert told == [(11, 22), (6, 22), (5, 22)] * 2


def test_turns_and_wins():
    keys = ["observation", "action_mask", "turn"]
    with rows("pettingzoo/tictactoe", 1, keys=keys) as envs:
        steps = envloom.rollout(lambda seen: seen["action_mask"].argmax(-1), envs, 7)
        assert envs.reset()[0] in envs.observation_space
    assert steps.observations["turn"].tolist() == [[1, 0], [0, 1]] * 3 + [[1, 0]]
    assert [(game["score"], game["won"]) for game in steps.outcomes] == [(1, True), (-1, False)]


def test_the_state_is_there_only_on_request():
    with rows("mpe/simple_spread", keys=("observation", "state")) as envs:
        seen, _ = envs.reset(seed=0)
    assert np.array_equal(seen["state"], seen["observation"].reshape(2, -1).repeat(3, 0))


def test_groups_step_whole_games():
    with rows("mpe/simple_spread", 4, seed=0) as envs, rows("mpe/simple_spread", 4, seed=0) as twin:
        envs.reset()
        twin.reset()
        actions = np.arange(12) % 5
        expected = twin.step(actions)[0]
        for ids in envs.groups(2):
            envs.send(actions[ids], ids)
        for options in ({}, {"batch_size": 6}):
            seen, *_, info = envs.recv(**options)
            assert np.array_equal(seen, expected[info["env_id"]])
        assert np.array_equal(envs.call("state", env_ids=[4])[0], expected[3:6].ravel())
        for call in (
            lambda: envs.step([0, 0, 0], env_ids=[1, 2, 3]),
            lambda: envs.reset(options={"reset_mask": np.arange(12) < 2}),
        ):
            with pytest.raises(envloom.ConfigError, match="move together"):
                call()


@pytest.mark.parametrize(
    "view", [envloom.per_agent, lambda e: envloom.with_opponents(e, {"agent_0": "random"})]
)
def test_a_view_answers_all_that_a_vector_does(view):
    """It has no engine of its own, so whatever it inherits must do without."""
    inner = envloom.make_vec("mpe/simple_spread", 2, workers=0)
    with view(inner) as envs:
        envs.reset()
        for name in (name for name in dir(inner) if not name.startswith("_")):
            found = getattr(envs, name)
            if inspect.ismethod(found) and name in vars(envloom.LoomVectorEnv):
                is_inherited = found.__func__ is vars(envloom.LoomVectorEnv)[name]
                assert not is_inherited or name in ("get_attr", "render", "save", "load"), name
    assert inner.closed


def test_padding_keeps_masks_and_goes_beneath_stacks():
    with rows(lambda: Relay(alike=False), 1, pad=True, frame_stack=2) as envs:
        assert (
            envs.observation_mask.sum(1).tolist() == envs.action_mask.sum(1).tolist() == [3, 3, 5]
        )
        seen, _ = envs.reset()
        assert seen["observation"][0].tolist() == [[1, 1, 1, 0, 0]] * 2
        assert seen["action_mask"][0].tolist() == [0, 1, 1, 0, 0]
        with pytest.raises(envloom.ActionError, match="5 is not available to 'steady'"):
            envs.step([5, 2, 1])  # it stands for the first, which is forbidden now
        envs.step([2, 2, 1])
        assert envs.step([5, 3, 1])[1].tolist() == [1, 3, 0]
        plan = envs.plan
    with envloom.make_vec(plan, 1, workers=0, pad=True) as again:
        assert (again.plan, again.action_mask.sum()) == (plan, 11)


def test_agents_that_differ_are_normalised_each_by_itself():
    def normalized(**options):
        envs = envloom.make_vec("mpe/simple_tag", 3, workers=0, seed=0, **options)
        return envloom.Normalize(envs)

    with normalized() as named, envloom.per_agent(normalized(pad=True)) as padded:
        raw = [envloom.make("mpe/simple_tag", seed=row).reset()[0]["agent_0"] for row in range(3)]
        prey = np.array([seen["observation"] for seen in raw])
        seen, wide = named.reset()[0], padded.reset()[0]
        assert (seen in named.observation_space, wide in padded.observation_space) == (True, True)
        expected = (prey - prey.mean(0)) / np.sqrt(prey.var(0) + 1e-4 / 3)
        assert seen["observation"]["agent_0"] == pytest.approx(expected, abs=1e-2)
        assert np.array_equal(wide[3::4], np.pad(seen["observation"]["agent_0"], [(0, 0), (0, 2)]))


def test_statistics_leave_out_an_absent_agent_and_go_through_a_file(tmp_path):
    def normalized():
        envs = envloom.make_vec(lambda: Relay(alike=False), 1, workers=0, autoreset_mode="SameStep")
        return envloom.Normalize(envs)

    with normalized() as envs, normalized() as other:
        steps = envloom.rollout(
            lambda seen: {a: highest({"action_mask": m}) for a, m in seen["action_mask"].items()},
            envs,
            4,
        )
        envs.save_statistics(tmp_path / "statistics")
        other.sync(tmp_path / "statistics")
    assert steps.observations["observation"]["late"][:2, 0, 0].tolist() == [0, 0]
    assert other.observation_statistics["observation", "late"].mean == pytest.approx(3.5, abs=1e-3)


def test_statistics_saved_without_a_state_still_serve(tmp_path):
    class Stateless(Relay):
        state_space = None

        def state(self):
            raise NotImplementedError

    with envloom.Normalize(envloom.make_vec(Stateless, 1, workers=0)) as earlier:
        envloom.rollout(highest, earlier, 3)
        earlier.save_statistics(tmp_path / "statistics")
    with envloom.Normalize(envloom.make_vec(Relay, 1, workers=0)) as envs:
        envs.sync(tmp_path / "statistics")
    means = [one.observation_statistics["observation"].mean for one in (earlier, envs)]
    assert np.array_equal(*means)


class Mixed(Relay):
    def action_space(self, agent):
        return spaces.Box(0, 1, (2,)) if agent == "late" else spaces.Discrete(3)


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        ("mpe/simple_tag", {}, "pad=True"),
        ("CartPole-v1", {}, "several agents"),
        (Relay, {"keys": "turn"}, "Unknown key"),
        (Relay, {"keys": []}, "nothing to observe"),
        (Mixed, {"pad": True}, "cannot give agents with"),
        (["CartPole-v1", Elimination], {"pad": True}, "one agent with tasks for several"),
    ],
)
def test_refusals(config, options, message):
    with pytest.raises(envloom.ConfigError, match=message):
        rows(config, **options)


@pytest.fixture
def trainers(missing):
    if not all(map(importlib.util.find_spec, ("stable_baselines3", "torchrl", "tianshou"))):
        missing("run `make trainers`")


def test_sb3_gets_each_agents_score_and_masks(trainers):
    with adapters.to_sb3(rows(Relay)) as envs:
        seen = envs.reset()
        assert envs.has_attr("action_masks")
        for _ in range(4):
            assert np.array_equal(envs.env_method("action_masks"), seen["action_mask"])
            seen, _, done, infos = envs.step(highest(seen))
    assert done.all()
    assert [info["episode"]["r"] for info in infos] == [11, 6, 5] * 2
    assert [info["TimeLimit.truncated"] for info in infos] == [True, False, True] * 2
    assert infos[0]["terminal_observation"]["observation"].tolist() == [5, 5, 5]


def test_torchrl_and_tianshou_collect_the_same_rows(trainers):
    from tianshou.algorithm.algorithm_base import RandomActionPolicy
    from tianshou.data import Collector, VectorReplayBuffer

    def make():
        return rows("mpe/simple_tag", mode="Disabled", pad=True, max_cycles=3, seed=0)

    def replayed(actions):
        with make() as envs:
            steps = iter(actions)
            return envloom.rollout(lambda _: next(steps), envs, len(actions))

    with adapters.to_torchrl(make()) as env:
        first = env.reset(seed=0)
        steps = env.rollout(7, tensordict=first, auto_reset=False, break_when_any_done=False)
    expected = replayed(steps["action"].numpy().T)
    assert np.array_equal(steps["observation"].numpy().swapaxes(0, 1), expected.observations)
    with adapters.to_tianshou(make()) as envs:
        buffer = VectorReplayBuffer(48, 8)
        collector = Collector(RandomActionPolicy(spaces.Discrete(5)), envs, buffer)
        collector.collect(n_episode=16, reset_before_collect=True)
    expected = replayed(buffer.act.reshape(8, 6).T)
    assert np.array_equal(buffer.rew.reshape(8, 6).T, expected.rewards)
    assert np.array_equal(buffer.obs.reshape(8, 6, -1).swapaxes(0, 1), expected.observations)
