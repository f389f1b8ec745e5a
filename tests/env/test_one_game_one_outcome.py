"""Each game that the agent plays has exactly one outcome, whose score is the simulator's count."""

import functools

import pytest
from gymnasium.wrappers import NormalizeReward, RecordEpisodeStatistics, TimeLimit
from hypothesis import given, settings
from hypothesis import strategies as st

import envloom
from envloom.core.stage import Role
from envloom.protocols import Off, protocols_of
from envloom.stages import EndOnLifeLoss, FireStart, FrameLimit, Limit
from envloom.vector.infos import finished_games

from support.arcade import AGENTS_ACTION, Arcade, ClipRewardEnv, EpisodicLifeEnv, StopOnDeath

PROTOCOLS = protocols_of("atari")
MODES = [None, "NextStep", "SameStep", "Disabled"]


def play(config, mode, steps, action, watch=lambda env: None, **options):
    """Every outcome, from steps and resets alike. `mode` None is `make`."""
    if mode is None:
        with envloom.make(config, **options) as env:
            watch(env.scoring_board.simulator)
            infos = [env.reset(seed=0)[1]]
            for _ in range(steps):
                *_, terminated, truncated, info = env.step(action)
                infos += [info, env.reset()[1]] if terminated or truncated else [info]
        return [info["outcome"] for info in infos if "outcome" in info]
    with envloom.make_vec(config, 1, workers=0, autoreset_mode=mode, **options) as envs:
        infos = [envs.reset(seed=0)[1]]
        for _ in range(steps):
            *_, terminated, truncated, info = envs.step([action])
            infos.append(info)
            if mode == "Disabled" and (terminated | truncated).any():
                infos.append(envs.reset(options={"reset_mask": terminated | truncated})[1])
    return [outcome for info in infos for _, outcome in finished_games(info)]


def assert_one_each(outcomes, scores):
    """The last game may still be running."""
    assert [outcome["score"] for outcome in outcomes] in (scores, scores[:-1])


def control_stages(protocol, life_loss):
    """A protocol without its filters, and without sticky actions, which hide who acted."""
    stages = []
    for item in protocol.stages:
        stage = item.stage if isinstance(item, Off) else item
        is_on = life_loss if stage.role is Role.LIVES else not isinstance(item, Off)
        if is_on and not stage.reads_observations and stage.role is not Role.STICKY:
            stages.append(stage)
    return stages


GAMES = st.builds(
    Arcade,
    hazard=st.sampled_from([0.02, 0.1, 0.4]),
    linger=st.sampled_from([0, 3]),
    max_frames=st.sampled_from([None, 1, 2, 7, 20, 45]),
)
LIMITS = st.builds(Limit, st.integers(1, 9), st.booleans()) | st.builds(
    FrameLimit, st.integers(1, 40)
)
CUT = functools.partial(TimeLimit, max_episode_steps=7)
WRAPPERS = st.lists(
    st.sampled_from([ClipRewardEnv, NormalizeReward, CUT]), max_size=2, unique=True
).flatmap(
    lambda others: st.sampled_from([[], [EpisodicLifeEnv], [StopOnDeath]]).flatmap(
        lambda life: st.permutations(others + life)
    )
)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@settings(
    max_examples=15,
)
@given(st.data(), GAMES, st.booleans(), st.none() | LIMITS, WRAPPERS, st.sampled_from(MODES))
def test_under_a_protocols_stages(protocol, data, game, life_loss, limit, wrappers, mode):
    stages = control_stages(PROTOCOLS[protocol], life_loss)
    if limit is not None:
        stages.insert(data.draw(st.integers(0, len(stages))), limit)
    outcomes = play(lambda: game, mode, 60, AGENTS_ACTION, stages=stages, wrappers=wrappers)
    assert_one_each(outcomes, game.scores())


@settings(
    max_examples=120,
)
@given(GAMES, st.booleans(), WRAPPERS, st.booleans(), st.sampled_from(MODES), st.data())
def test_under_a_factorys_wrappers(game, statistics, wrappers, fire, mode, data):
    def factory():
        env = RecordEpisodeStatistics(game) if statistics else game
        for wrapper in wrappers:
            env = wrapper(env)
        return env

    options = {"frame_skip": data.draw(st.integers(1, 3)), "extra_stages": [FireStart()] * fire}
    options["max_episode_steps"] = data.draw(st.none() | st.integers(1, 9))
    assert_one_each(play(factory, mode, 80, AGENTS_ACTION, **options), game.scores())


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_on_the_emulator(protocol):
    scores = []

    def watch(simulator):
        step, reset = simulator.step, simulator.reset

        def counting_step(action):
            transition = step(action)
            scores[-1] += transition[0]
            return transition

        simulator.step = counting_step
        simulator.reset = lambda *arguments: (scores.append(0.0), reset(*arguments))

    stages = control_stages(PROTOCOLS[protocol], life_loss=True)
    options = {"protocol": protocol, "stages": stages, "max_frames": 1_000, "tuned": False}
    outcomes = play("atari/ms_pacman", None, 360 if stages else 1_100, 3, watch, **options)
    assert outcomes
    assert_one_each(outcomes, scores)


def first_game(env):
    """The lives left at each episode's end, and the game's outcome."""
    lives, info = [], env.reset(seed=0)[1]
    while "outcome" not in info:
        *_, terminated, truncated, info = env.step(0)
        if terminated or truncated:
            lives.append(env.unwrapped.ale.lives())
            info = info if "outcome" in info else env.reset()[1]
    return lives, info["outcome"]


def test_life_loss_without_a_protocol_leaves_the_game_as_it_is():
    lives, outcome = first_game(envloom.make("atari/ms_pacman", life_loss=True))
    whole = first_game(envloom.make("atari/ms_pacman"))[1]
    assert lives[:3] == [2, 1, 0]
    assert (outcome["score"], outcome["frames"]) == (whole["score"], whole["frames"])
    assert "cut_short" not in outcome


def test_a_snapshot_from_when_it_restarted_the_game_still_loads():
    now = envloom.describe("atari/breakout", life_loss=True)
    stages = [EndOnLifeLoss("new-game", at_zero=True), *now.stages[1:]]
    with envloom.make("atari/breakout", stages=stages) as then, envloom.make(now) as env:
        observation, _ = then.reset(seed=0)
        assert then.plan.hash != now.hash
        assert (env.restore(then.snapshot()) == observation).all()


@pytest.mark.parametrize("protocol", ["dreamer", "gymnasium", "ale-vector", "dreamerv3"])
def test_a_game_that_is_restarted_at_a_lost_life_is_cut_short(protocol):
    env = envloom.make("atari/ms_pacman", protocol=protocol, life_loss=True)
    lives, outcome = first_game(env)
    assert (lives, outcome["cut_short"]) == ([2], True)


def gymnasiums_preprocessing():
    import ale_py
    import gymnasium

    gymnasium.register_envs(ale_py)
    env = gymnasium.make("MsPacmanNoFrameskip-v4")
    return gymnasium.wrappers.AtariPreprocessing(env, terminal_on_life_loss=True)


@pytest.mark.parametrize(
    "factory",
    [gymnasiums_preprocessing, lambda: envloom.make("atari/ms_pacman", protocol="dreamer")],
)
def test_a_factory_that_restarts_at_a_lost_life_is_evaluated_on_whole_games(factory):
    env = envloom.make(factory)
    lives, outcome = first_game(env)
    assert (lives, outcome["cut_short"]) == ([2], True)
    options = {"episodes": 1, "workers": 0, "seed": 0, "metrics": {"lives": "last"}}
    (game,) = envloom.evaluate("random", factory, **options).outcomes
    assert (game["metrics"]["lives"], "cut_short" in game) == (0, False)


@pytest.mark.parametrize("max_frames", [5, 20])
def test_a_limit_inside_the_start_sequence_leaves_no_episode_without_an_outcome(max_frames):
    env = envloom.make("atari/breakout", protocol="envpool", max_frames=max_frames, seed=0)
    for _ in range(12):
        env.reset()
        while not (step := env.step(0))[3]:
            pass
        assert step[4]["outcome"]["score"] == 0
