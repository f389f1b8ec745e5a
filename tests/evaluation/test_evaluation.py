import functools
import importlib.util
import json

import gymnasium
import numpy as np
import pytest

import envloom
from envloom.core.seeding import evaluation_seed
from envloom.evaluation.atari_scores import GAME_SETS, REFERENCES
from envloom.evaluation.evaluate import evaluate
from envloom.evaluation.result import Evaluation
from envloom.stages import EndOnLifeLoss
from envloom.suites import load_suite
from envloom.training.normalize import Normalize

from support.counter import Counter
from support.reference_script import Scripted


def counter(length):
    return functools.partial(Counter, length)


def idle(observations):
    return np.zeros(len(observations), int)


def balance(observations):
    return (observations[:, 2] + observations[:, 3] > 0).astype(int)


def result_of(*rows, names=("CartPole-v1",)):
    scores = np.array(rows, float).ravel()
    return Evaluation(tuple(map(envloom.describe, names)), scores, ({"steps": 1},) * len(scores))


class LengthFromSeed(Counter):
    def reset(self, *, seed=None, options=None):
        self.length = self.length if seed is None else 1 + 10 * (seed - evaluation_seed(0))
        return super().reset(seed=seed)


def test_short_games_do_not_crowd_out_long_ones():
    result = evaluate(idle, lambda: LengthFromSeed(1), episodes=7, num_envs=3, seed=0, workers=0)
    assert result.scores.tolist() == result.steps.tolist() == [1, 1, 1, 11, 11, 21, 21]


def test_more_environments_than_games_keeps_the_batch_whole():
    sizes = set()

    def policy(observations):
        sizes.add(len(observations))
        return idle(observations)

    assert evaluate(policy, counter(3), episodes=2, num_envs=5, workers=0).scores.tolist() == [3, 3]
    assert sizes == {5}


def test_scores_equal_a_plain_gymnasium_loop_at_any_worker_count():
    def lean(observations):
        return (observations[:, 2] > 0).astype(int)

    expected = []
    for index in range(3):
        env = gymnasium.make("CartPole-v1")
        for seed in (evaluation_seed(5) + index, None):
            observation, score, ended = env.reset(seed=seed)[0], 0, False
            while not ended:
                observation, reward, ended, _, _ = env.step(lean(observation[None])[0])
                score += reward
            expected.append(score)
    for workers in (0, 2):
        result = evaluate(lean, "CartPole-v1", episodes=6, num_envs=3, seed=5, workers=workers)
        assert result.scores.tolist() == expected


def test_a_list_gives_each_task_its_games():
    short, long = (lambda: Counter(2)), (lambda: Counter(5))
    result = evaluate(idle, [short, long, short], episodes=3, workers=0)
    assert [task.scores.tolist() for task in result.tasks] == [[2, 2, 2], [5, 5, 5]]


def test_recurrent_policy_is_told_of_each_start():
    def policy(observations, state, starts):
        state[starts] = 0
        assert state.tolist() == observations[:, 0].tolist()
        state += 1
        return idle(observations), state

    state = np.full(2, 99)
    result = evaluate(policy, counter(3), episodes=4, num_envs=2, state=state, workers=0)
    assert result.scores.tolist() == [3] * 4
    assert state.tolist() == [99, 99]


def test_statistics_are_applied_and_stay_frozen(tmp_path):
    with Normalize(envloom.make_vec(counter(4), 2, workers=0), clip_observations=1.2) as training:
        training.reset()
        for _ in range(9):
            training.step([0, 0])
    training.save_statistics(tmp_path / "statistics")
    expected = training.normalize_observations(np.arange(4)[:, None]).ravel().tolist() * 2
    for source in (training, tmp_path / "statistics"):
        seen = []

        def policy(observations, seen=seen):
            seen.append(observations.item())
            return [0]

        result = evaluate(policy, counter(4), episodes=2, num_envs=1, normalize=source, workers=0)
        assert seen == expected
        assert result.scores.tolist() == [4, 4]
    assert not training.frozen


def test_atari_games_are_whole_in_either_mode_and_only_they_are_recorded(tmp_path):
    options = {"protocol": "baselines", "episodes": 2, "seed": 0, "workers": 0}
    result = evaluate("random", "atari/breakout", record=tmp_path, **options)
    assert result.plans[0].mode == "eval"
    assert result.human_normalized.scores.tolist() == ((result.scores - 1.7) / 28.8).tolist()
    (monitor,) = tmp_path.glob("*monitor.csv")
    assert len(monitor.read_text().splitlines()) == 2 + 2
    training = evaluate("random", "atari/breakout", mode="train", **options)
    assert training.plans[0].mode == "train"
    # One life lasts about 25 steps.
    assert min(*result.steps, *training.steps) > 100


def test_a_training_configs_folder_is_left_alone(tmp_path):
    config = {"name": "CartPole-v1", "record": tmp_path / "run", "record_info": ["raw_reward"]}
    assert len(evaluate(idle, config, episodes=2).scores) == 2
    assert list(tmp_path.iterdir()) == []


def test_a_game_that_ends_during_a_reset_counts_once():
    result = evaluate(
        idle,
        lambda: Scripted(6, rewards={5: 2, 6: 3}, lives={5: 2}),
        episodes=2,
        num_envs=1,
        workers=0,
        mode="train",
        extra_stages=[EndOnLifeLoss("noop-or-new-game")],
    )
    assert (result.scores.tolist(), result.steps.tolist()) == ([5, 5], [5, 5])


def test_game_sets_name_real_games():
    games = {f"atari/{task}" for task in load_suite("atari").tasks()}
    assert set(GAME_SETS["atari100k"]) < set(GAME_SETS["atari57"]) <= games
    assert [len(set(games)) for games in GAME_SETS.values()] == [57, 26]
    assert all(human > random for random, human in REFERENCES.values())


def test_a_set_plays_each_game_with_its_own_policy(monkeypatch):
    games = ("atari/pong", "atari/breakout")
    monkeypatch.setattr("envloom.evaluation.benchmarks.GAME_SETS", {"pair": games})
    calls = []
    policies = {game: lambda _, game=game: calls.append(game) or [0] for game in games}
    result = evaluate(policies, "pair", episodes=1, max_episode_steps=2, workers=0)
    assert tuple(plan.name for plan in result.plans) == games
    assert calls == [games[0]] * 2 + [games[1]] * 2


def test_statistics_of_one_task():
    result = result_of([100, 1, 2, 3, 4, 9, 10, -50])
    assert (result.mean, result.median, result.iqm) == (9.875, 3.5, 4.5)
    assert result.human_normalized is None


def test_several_tasks_take_the_median_of_means_and_resample_within_tasks():
    names = ("atari/pong", "atari/boxing", "atari/freeway")
    assert result_of([0, 0, 9], [0, 0, 3], [0, 0, 30], names=names).median == 3
    human = result_of([14.6] * 2, [0.1] * 2, [59.2] * 2, names=names).human_normalized
    assert human.scores.tolist() == [1, 1, 0, 0, 2, 2]
    assert human.interval() == (1, 1)


def test_interval_is_seeded_and_has_the_exact_bootstrap_quantiles():
    # A resampled mean is Binomial(20, 1/2) / 20, with 5% and 95% points 6 and 14.
    coins = result_of([0, 1] * 10)
    assert coins.interval(confidence=0.9) == (0.3, 0.7)
    assert coins.interval(confidence=0.6) == (0.4, 0.6)
    spread = result_of(np.random.default_rng(0).normal(size=200))
    assert spread.interval("iqm") == spread.interval("iqm") != spread.interval("iqm", seed=1)


@pytest.mark.parametrize(
    ("policy", "config", "options", "message"),
    [
        (idle, "CartPole-v1", {"episodes": 0}, "episodes=0"),
        ("best", "CartPole-v1", {}, "policy='best'"),
        (idle, "CartPole-v1", {"autoreset_mode": "NextStep"}, "autoreset_mode"),
        (lambda _: [0], "CartPole-v1", {}, r"shape \(1,\)"),
        (lambda *_: [0] * 8, "CartPole-v1", {"state": 0}, r"\(actions, state\)"),
        (idle, "CartPole-v1", {"normalize": True}, "Expected a Normalize"),
        ({"atari/pong": idle}, "atari100k", {}, "lack atari/alien"),
        ([idle], ["CartPole-v1", "Acrobot-v1"], {}, "lists 1 for 2 tasks"),
        (idle, [], {}, "empty"),
        (idle, "CartPole-v1", {"metrics": {"a": "most"}}, "reduction of 'a'"),
        (idle, "CartPole-v1", {"metrics": ["a"]}, "should map info keys"),
        (idle, "CartPole-v1", {"metrics": {"sucess": "max"}}, "'sucess', which no step"),
    ],
)
def test_bad_input(policy, config, options, message):
    with pytest.raises(envloom.EnvloomError, match=message):
        evaluate(policy, config, **options)


def test_command(tmp_path, cli):
    (tmp_path / "agent.py").write_text(
        "def act(x):\n    print('noise')\n    return (x[:, 2] + x[:, 3] > 0).astype(int)\n"
        "def broken(x):\n    raise KeyError('weights')\n"
    )
    common = ("CartPole-v1", "--episodes", "3", "--seed", "1", "--policy")
    expected = evaluate(balance, "CartPole-v1", episodes=3, seed=1)
    report = cli("eval", *common, "agent.py:act", "--json").data
    assert report["tasks"][0]["scores"] == expected.scores.tolist()
    assert report["score"]["iqm"] == expected.interval("iqm").beside(expected.iqm)
    printed = cli("eval", *common, "agent.py:act").out
    assert f"{expected.mean:.2f} {expected.interval():.2f}" in printed
    assert "broken raised KeyError" in cli("eval", *common, "agent.py:broken", code=2).err


def test_command_prints_no_interval_of_no_width_and_saves(cli):
    line = "eval CartPole-v1 Acrobot-v1 --policy random --episodes 3 --set max_episode_steps=4"
    assert "4.00 (all games equal)" in cli(line, "--save", "new/result.json").out
    assert Evaluation.load("new/result.json").scores.tolist() == [4] * 3 + [-4] * 3


def test_the_iqm_of_several_tasks_is_over_their_means():
    result = result_of(*[[0, 0, 0, 4]] * 4, names=["CartPole-v1"] * 4)
    assert result.iqm == 1
    assert result.interval("iqm").low < 1 < result.interval("iqm").high


@pytest.mark.parametrize("rows", [[[1, 2, 3, 4, 5, np.nan]], [[1, 2]] * 4 + [[np.nan, 0]]])
def test_a_nan_score_shows_in_every_statistic(rows):
    result = result_of(*rows, names=["CartPole-v1"] * len(rows))
    assert np.isnan([result.mean, result.median, result.iqm, *result.interval("iqm")]).all()


def test_a_saved_nan_is_valid_json(tmp_path):
    class Spoilt(Counter):
        def step(self, action):
            return super().step(action)[0], np.nan, True, False, {}

    result = evaluate(idle, lambda: Spoilt(1), episodes=2, workers=0)
    result.save(tmp_path / "nan.json")
    json.loads((tmp_path / "nan.json").read_text(), parse_constant=pytest.fail)
    assert np.isnan(Evaluation.load(tmp_path / "nan.json").scores).all()


def test_equal_scores_are_reported_as_such():
    interval = result_of([5] * 4).interval()
    assert (interval, interval.note, f"{interval:.1f}") == (
        (5, 5),
        "all games equal",
        "(all games equal)",
    )
    assert result_of([5]).interval().note == "one game"


def test_seeds_share_no_games_with_each_other_or_with_training():
    def openings(seed):
        seen = set()

        def policy(observations, state, starts):
            seen.update(map(bytes, observations[starts]))
            return idle(observations), state

        evaluate(policy, "CartPole-v1", seed=seed, state=0)
        return seen

    first, second = openings(0), openings(1)
    assert len(first) >= 30
    assert first == openings(0)
    assert not first & second
    with envloom.make_vec("CartPole-v1", 64, autoreset_mode="SameStep") as envs:
        for seed in (0, envloom.spawn_seeds(0, 64)):
            batch = envloom.rollout(idle, envs, 60, start=envs.reset(seed=seed)[0])
            assert not first & set(map(bytes, batch.observations.reshape(-1, 4)))


def with_lives():
    env = gymnasium.make("ale_py:BreakoutNoFrameskip-v4")
    return gymnasium.wrappers.AtariPreprocessing(env, terminal_on_life_loss=True)


@pytest.mark.parametrize(
    ("config", "options"),
    [
        ({"name": "atari/breakout", "frame_skip": 4, "life_loss": True}, {}),
        ({"name": "atari/breakout", "protocol": "gymnasium", "life_loss": True}, {}),
        ("atari/breakout", {"protocol": "dreamer", "mode": "train"}),
        ("atari/breakout", {"frame_skip": 4, "extra_stages": [EndOnLifeLoss("new-game")]}),
        (with_lives, {}),
    ],
)
def test_games_are_whole_wherever_life_loss_came_from(config, options):
    result = evaluate("random", config, episodes=1, seed=0, workers=0, **options)
    assert result.steps[0] > 100  # one life lasts about 25


@pytest.mark.parametrize(
    ("config", "options", "scores"),
    [
        ("CliffWalking-v1", {}, None),
        (counter(99), {}, None),
        ("CliffWalking-v1", {"max_episode_steps": 30}, [-30]),
        ("MountainCar-v0", {}, [-200]),
        (counter(99), {"max_episode_steps": 30}, [30]),
        (lambda: gymnasium.wrappers.TimeLimit(Counter(99), 30), {}, [30]),
        (counter(20), {}, [20]),
    ],
)
def test_only_a_task_without_a_limit_is_given_up(monkeypatch, config, options, scores):
    monkeypatch.setattr("envloom.evaluation.play.MOST_STEPS", 20)
    play = functools.partial(evaluate, idle, config, episodes=1, workers=0, **options)
    if scores is None:
        with pytest.raises(envloom.ConfigError, match="max_episode_steps"):
            play()
    else:
        assert play().scores.tolist() == scores


def test_games_that_always_raise_end_in_an_error_despite_restarts():
    class Raising(Counter):
        def step(self, action):
            assert self.count < 30
            return super().step(action)

    with pytest.raises(envloom.WorkerError, match="in a row"):
        evaluate(idle, lambda: Raising(99), episodes=1, workers=1, on_failure="restart")


def human_normalized(name, **options):
    plan = envloom.describe(name, **options)
    return Evaluation((plan,), np.array([3.0]), ({"steps": 1},))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ALE/Breakout-v5", {}),
        ("BreakoutNoFrameskip-v4", {}),
        ("Breakout-v4", {}),
        ("atari/breakout", {"game_mode": 0, "difficulty": 0}),
        ("atari/breakout", {"protocol": "dopamine"}),
        ("atari/breakout", {"protocol": "efficientzero"}),
    ],
)
def test_the_references_apply(name, options):
    assert human_normalized(name, **options).human_normalized.mean == pytest.approx(0.045, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("atari/breakout", {"game_mode": 44}, "game_mode 44"),
        ("atari/breakout", {"difficulty": 1}, "difficulty 1"),
        ("atari/breakout", {"protocol": "sb3", "max_episode_steps": 50}, "cut at 200 frames"),
        ("atari/breakout", {"max_frames": 50}, "cut at 50 frames"),
        ("atari/breakout", {"protocol": "dreamer"}, "lost life"),
        ("ALE/Breakout-v5", {"max_episode_steps": 50}, "cut at 200 frames"),
        ("ALE/Breakout-v5", {"keywords": {"mode": 44}}, "game_mode 44"),
        ("atari/tetris", {}, "none of the 57"),
    ],
)
def test_the_references_do_not_apply(name, options, reason):
    result = human_normalized(name, **options)
    assert result.human_normalized is None
    assert reason in result.why_not_human_normalized


def test_a_wrappers_limit_is_noticed_too():
    wrappers = [lambda env: gymnasium.wrappers.TimeLimit(env, 5)]
    result = evaluate("random", "atari/pong", episodes=1, wrappers=wrappers, workers=0)
    assert "cut at 20 frames" in result.why_not_human_normalized


def test_an_ale_ids_own_frame_skip_counts_once():
    wrappers = [lambda env: gymnasium.wrappers.TimeLimit(env, 20)]
    result = evaluate("random", "ALE/Pong-v5", episodes=1, wrappers=wrappers, workers=0)
    assert "cut at 80 frames" in result.why_not_human_normalized


def test_sb3s_predict_and_vec_normalize_score_as_in_sb3(missing):
    if not importlib.util.find_spec("stable_baselines3"):
        missing("Run: pip install -e '.[sb3]'")
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    theirs = VecNormalize(DummyVecEnv([lambda: gymnasium.make("CartPole-v1")]), norm_reward=False)
    model = PPO("MlpPolicy", theirs, n_steps=64, n_epochs=1, seed=0, device="cpu").learn(64)
    predict, count = functools.partial(model.predict, deterministic=True), theirs.obs_rms.count
    options = {"episodes": 1, "seed": 0, "workers": 0}
    result = evaluate(predict, "CartPole-v1", normalize=theirs, **options)
    assert theirs.obs_rms.count == count
    assert result.mean != evaluate(predict, "CartPole-v1", **options).mean
    theirs.training = False
    theirs.seed(evaluation_seed(0))
    observations, steps, done = theirs.reset(), 0, False
    while not done:
        observations, _, (done,), _ = theirs.step(predict(observations)[0])
        steps += 1
    assert result.mean == steps
    with pytest.raises(envloom.ConfigError, match=r"of shape \(4,\), not \(6,\)"):
        evaluate(model.predict, "Acrobot-v1", normalize=theirs, **options)


def test_minigrids_text_comes_as_a_dict_of_batches():
    pytest.importorskip("minigrid")

    def policy(observations):
        assert observations["image"].shape == (2, 7, 7, 3)
        assert observations["mission"] == ("get to the green goal square",) * 2
        return [2, 2]

    options = {"max_episode_steps": 3, "workers": 0}
    result = evaluate(policy, "MiniGrid-Empty-5x5-v0", episodes=3, num_envs=2, **options)
    assert result.steps.tolist() == [3] * 3
    with envloom.make_vec("MiniGrid-Empty-5x5-v0", 2, autoreset_mode="SameStep", **options) as envs:
        batch = envloom.rollout(policy, envs, 4)
    assert batch.observations["mission"].shape == batch.observations["direction"].shape == (4, 2)
    assert batch.final_observations["image"].shape == (2, 7, 7, 3)


def push(observations):
    return np.zeros((len(observations), 1))


@pytest.mark.parametrize(
    "policies", [[idle, push], {"pendulum-v1": push, "gym/CartPole-v1": idle}, "random"]
)
def test_tasks_with_different_spaces_are_played_and_recorded(tmp_path, policies):
    options = {"episodes": 2, "max_episode_steps": 3, "workers": 0, "record": tmp_path}
    result = evaluate(policies, ["CartPole-v1", "Pendulum-v1"], **options)
    assert [game["task"] for game in result.outcomes[1:3]] == ["gym/CartPole-v1", "gym/Pendulum-v1"]
    recorded = envloom.compare({"it": tmp_path})["it"]
    np.testing.assert_allclose(recorded.raw_scores, [[task.mean for task in result.tasks]], 1e-5)


def test_a_list_that_shares_its_spaces_keeps_a_row_for_each_config():
    result = evaluate(
        lambda x: [0, 0, 0], [counter(1), counter(2), counter(3)], episodes=1, workers=0
    )
    assert [game["env"] for game in result.outcomes] == [0, 1, 2]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("wrap", [lambda envs: envs, Normalize, gymnasium.vector.VectorWrapper])
def test_a_live_vector_keeps_its_curriculum_its_place_and_its_folder(tmp_path, mode, wrap):
    def policy(observations, state, starts):
        state[starts] = 0
        lengths.append(state.max())
        return idle(observations), state + 1

    lengths = []
    core = envloom.make_vec(counter(9), 2, workers=0, autoreset_mode=mode, record=tmp_path)
    envs = wrap(core)
    envs.reset()
    envs.step([0, 0])
    core.set_attr("length", [3, 5])
    result = evaluate(policy, envs, episodes=3, state=np.zeros(2))
    assert result.scores.tolist() == [3, 3, 5]
    assert 4 <= max(lengths) <= 6
    assert core.step([0, 0])[0].tolist() == [[2], [2]]
    assert not getattr(envs, "frozen", False)
    assert len((tmp_path / "0.monitor.csv").read_text().splitlines()) == 2
    with pytest.raises(envloom.ConfigError, match="Leave out frame_skip="):
        evaluate(idle, envs, frame_skip=2)
    envs.close()


def test_a_live_vector_that_cuts_games_short_is_refused():
    envs = envloom.make_vec("atari/breakout", 1, protocol="dreamer", workers=0)
    with envs, pytest.raises(envloom.ConfigError, match="not of whole games"):
        evaluate("random", envs, episodes=1)


def test_opponents_are_scored_one_by_one(cli):
    rps = pytest.importorskip("pettingzoo.classic.rps_v2")
    game = functools.partial(rps.parallel_env, max_cycles=5)
    result = evaluate(lambda _: [[0, 2]], game, episodes=1, workers=0)
    assert {name: own.mean for name, own in result.agents.items()} == {
        "player_0": 5,
        "player_1": -5,
    }
    assert "mean of player_1 -5" in repr(result)
    with pytest.raises(envloom.UnsupportedError, match="team_reward=True"):
        _ = result.mean
    assert evaluate(lambda _: [[0, 2]], game, episodes=1, workers=0, team_reward=True).mean == 0


def test_run_gives_no_mean_that_favours_short_games(cli):
    line = "run CliffWalking-v1 --seed 0 --workers 0"
    report = cli(line, "--json").data
    assert report["scores"]
    assert report["mean_score"] is None
    assert "the short ones" in report["score_line"]
    assert (
        cli("run CartPole-v1 --steps 800 --set max_episode_steps=5 --json").data["mean_score"] == 5
    )
