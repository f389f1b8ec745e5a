"""Where among a factory's own wrappers the score is taken."""

import copy
import functools

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

import envloom
from envloom.stages import SignReward

from support.arcade import AGENTS_ACTION, Arcade, ClipRewardEnv, EpisodicLifeEnv

pytestmark = pytest.mark.quick

STATISTICS = wrappers.RecordEpisodeStatistics
CLIP = functools.partial(wrappers.ClipReward, min_reward=-1, max_reward=1)
SCALE = functools.partial(wrappers.TransformReward, func=lambda reward: reward / 10)


class Bonus(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward + 1


class Shaping(gymnasium.Wrapper):
    """Part of the task, for all that envloom can tell."""

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward + observation[0].item(), *rest

    def reset(self, **keywords):
        for _ in range(9):
            observation, info = self.draw(**keywords)
            if observation[0] < 2:
                break
        return observation, info

    def draw(self, seed=None, options=None):
        return self.env.reset(seed=seed) if options is None else self.env.reset(options=options)


def named(name, kind):
    return type(name, (kind,), {})


def pendulum(*layers):
    return functools.reduce(lambda env, layer: layer(env), layers, gymnasium.make("Pendulum-v1"))


def episode(env):
    env.reset(seed=0)
    return [env.step(np.float32([0.5])) for _ in range(200)]


@pytest.mark.parametrize(
    ("task", "training"),
    [
        ([STATISTICS], [CLIP]),
        ([STATISTICS], [wrappers.ClipAction, wrappers.NormalizeReward, SCALE]),
        ([STATISTICS], [Bonus]),
        ([Bonus, STATISTICS], [CLIP]),
        ([CLIP, STATISTICS], [SCALE]),
        ([SCALE, STATISTICS], []),
        ([], [CLIP]),
        ([], [wrappers.NormalizeObservation, wrappers.NormalizeReward, CLIP]),
        ([], [ClipRewardEnv]),
        ([], [lambda env: envloom.wrap(env, SignReward())]),
        ([Shaping], [SCALE]),
        ([], [named("SignalReward", Bonus)]),
        ([], [named("GoalReward", Bonus), SCALE]),
        ([], [named("Monitor", Bonus)]),
        ([named("ScaleReward", Shaping)], []),
        ([named("LivesLeft", Shaping)], []),
    ],
)
def test_the_score_is_the_tasks_and_the_rewards_are_the_wrappers(task, training):
    true = [step[1] for step in episode(pendulum(*task))]
    theirs = episode(pendulum(*task, *training))
    ours = episode(envloom.make(lambda: pendulum(*task, *training)))
    assert [step[1] for step in ours] == [step[1] for step in theirs]
    assert [step[4]["raw_reward"] for step in ours] == true
    outcome = ours[-1][4]["outcome"]
    assert (outcome["score"], outcome["steps"], outcome["frames"]) == (sum(true), 200, 200)


def test_a_snapshot_holds_the_score_beneath_the_wrappers():
    env, other = (envloom.make(lambda: pendulum(wrappers.NormalizeReward)) for _ in "12")
    env.reset(seed=0)
    for _ in range(199):
        env.step(np.float32([0.5]))
    other.restore(env.snapshot())
    expected = sum(step[1] for step in episode(pendulum()))
    for twin in (copy.deepcopy(env), other, env):
        outcome = twin.step(np.float32([0.5]))[4]["outcome"]
        assert (outcome["score"], outcome["steps"]) == (expected, 200)


def test_statistics_above_a_life_wrapper_do_not_split_the_game():
    game = Arcade(hazard=0.02)
    env = envloom.make(lambda: STATISTICS(ClipRewardEnv(EpisodicLifeEnv(game))))
    env.reset(seed=0)
    episodes, steps = 0, 1
    while "outcome" not in (step := env.step(AGENTS_ACTION))[4]:
        steps += 1
        if step[2]:
            episodes += 1
            env.reset()
    assert episodes == 2
    assert [step[4]["outcome"][key] for key in ("score", "steps")] == [*game.scores(), steps]


class Rounds(gymnasium.Wrapper):
    """Makes an episode of each round, and never says that lives have to do with it."""

    over = True

    def step(self, action):
        observation, reward, self.over, truncated, info = self.env.step(action)
        return observation, reward, self.over or observation[0] % 5 == 0, truncated, info

    def reset(self, **keywords):
        if not self.over:
            observation, _, self.over, _, info = self.env.step(0)
            if not self.over:
                return observation, info
        return self.env.reset(**keywords)


@pytest.mark.parametrize("in_factory", [True, False])
def test_any_wrapper_whose_reset_stays_in_the_game_gives_one_outcome(in_factory):
    game = Arcade()
    config = (lambda: Rounds(game)) if in_factory else {"name": lambda: game, "wrappers": [Rounds]}
    env = envloom.make(config)
    info = env.reset(seed=0)[1]
    while "outcome" not in info:
        *_, terminated, _, info = env.step(AGENTS_ACTION)
        info = env.reset()[1] if terminated and "outcome" not in info else info
    assert info["outcome"]["frames"] > 5
    assert [info["outcome"]["score"]] == game.scores()


def test_a_wrapper_that_ends_the_task_has_its_outcome_on_that_step():
    class Success(gymnasium.Wrapper):
        def reset(self, *, seed=None, options=None):
            if seed is not None:
                self.goal = seed + 2
            return self.env.reset(seed=seed, options=options)

        def step(self, action):
            observation, reward, _, truncated, info = self.env.step(action)
            return observation, reward, observation[0] == self.goal, truncated, info

    env = envloom.make(Arcade, wrappers=[Success])
    env.reset(seed=0)
    assert ["outcome" in env.step(0)[4] for _ in range(2)] == [False, True]


def test_a_wrapper_that_restarts_at_a_lost_life_is_seen_to_cut_the_game_short():
    class Strict(gymnasium.Wrapper):
        def step(self, action):
            observation, reward, _, *rest = self.env.step(action)
            return observation, reward, self.unwrapped.ale.lives() < 5, *rest

    with envloom.make(lambda: Strict(gymnasium.make("ale_py:ALE/Breakout-v5"))) as env:
        env.reset(seed=0)
        while "outcome" not in (info := env.step(1)[4]):
            pass
    assert info["outcome"]["cut_short"]


def test_a_wrapper_that_rewards_lives_is_part_of_the_task():
    class Survival(gymnasium.Wrapper):
        def reset(self, **keywords):
            return self.env.reset(**keywords)

        def step(self, action):
            observation, _, *rest = self.env.step(action)
            return observation, self.unwrapped.lives(), *rest

    env = envloom.make(lambda: ClipRewardEnv(STATISTICS(Survival(Arcade(0, max_frames=2)))))
    env.reset()
    assert [env.step(0) for _ in range(2)][-1][4]["outcome"]["score"] == 6


def test_an_environment_that_resets_itself_has_an_outcome_for_each_game():
    game = Arcade(hazard=0.5)
    env = envloom.make(lambda: wrappers.Autoreset(game))
    env.reset(seed=0)
    infos = [env.step(AGENTS_ACTION)[4] for _ in range(50)]
    scores = [info["outcome"]["score"] for info in infos if "outcome" in info]
    assert len(scores) > 3
    assert scores in (game.scores(), game.scores()[:-1])
