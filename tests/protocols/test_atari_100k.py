"""`spr` and `bbf` against plain versions, and on the core against ALE."""

import numpy as np
import pytest

import envloom

from support.reference_atari import Bbf, Spr
from support.reference_play import play_beside


@pytest.mark.parametrize(("game", "mode"), [("qbert", "train"), ("asterix", "eval")])
def test_spr_in_games_that_its_trace_lacks(game, mode):
    env = envloom.make(f"atari/{game}", protocol="spr", mode=mode)
    oracle = Spr(game, training=mode == "train")
    tally = play_beside(env, oracle, games=1)
    assert (tally.endings > 1) == (mode == "train")


def test_spr_overlooks_the_loss_of_a_life_that_was_won():
    oracle = Spr("demon_attack")
    with envloom.make("atari/demon_attack", protocol="spr") as env:
        for side, ale in ((env, env.unwrapped.ale), (oracle, oracle.ale)):
            side.reset(seed=0)
            ale.setRAM(114, ale.getRAM()[114] + 1)  # the lives in reserve
        while not oracle.unnoticed_losses:
            step = env.step(0)
            np.testing.assert_equal(step[:4], oracle.step(0)[:4])
            assert not step[2]


def test_a_life_lost_among_bbfs_noops_restarts_the_game():
    oracle, restarted = Bbf("galaxian"), 0
    with envloom.make("atari/galaxian", protocol="bbf") as env:
        for seed in range(4):
            np.testing.assert_array_equal(env.reset(seed=seed)[0], oracle.reset(seed)[0])
            frames = oracle.console.ale.getEpisodeFrameNumber()
            assert env.unwrapped.ale.getEpisodeFrameNumber() == frames
            restarted += oracle.console.ale.getFrameNumber() > frames
    assert restarted


def test_bbf_empties_its_stack_at_a_lost_life_in_evaluation_too():
    oracle, lost_lives = Bbf("breakout"), 0
    with envloom.make("atari/breakout", protocol="bbf", mode="eval") as env:
        np.testing.assert_array_equal(env.reset(seed=0)[0], oracle.reset(0)[0])
        for action in np.random.default_rng(0).integers(4, size=2000):
            expected, _, has_ended, *_ = oracle.step(action)
            if oracle.goes_on:
                expected, has_ended, lost_lives = oracle.reset()[0], False, lost_lives + 1
            observation, _, terminated, _, info = env.step(action)
            np.testing.assert_array_equal(observation, expected)
            assert terminated == has_ended == ("outcome" in info)
            if terminated:
                break
    assert terminated
    assert lost_lives >= 4


def test_an_option_for_life_loss_holds_in_bbfs_evaluation():
    options = {"protocol": "bbf", "mode": "eval"}
    for life_loss in (True, False):
        plan = envloom.describe("atari/breakout", life_loss=life_loss, **options)
        names = {type(stage).__name__ for stage in plan.stages}
        assert names & {"EndOnLifeLoss", "PlayOn"} == ({"EndOnLifeLoss"} if life_loss else set())


@pytest.mark.parametrize(("protocol", "oracle"), [("spr", Spr), ("bbf", Bbf)])
def test_the_limit_is_for_the_whole_game(protocol, oracle):
    env = envloom.make("atari/breakout", protocol=protocol, max_episode_steps=70)
    tally = play_beside(env, oracle("breakout", limit=70), games=2)
    assert tally.endings > tally.truncations > 0


@pytest.mark.parametrize("mode", ["train", "eval"])
@pytest.mark.parametrize("protocol", ["spr", "bbf"])
def test_the_core_equals_ale(protocol, mode):
    options = {"protocol": protocol, "mode": mode, "seed": 1, "workers": 0}
    with (
        envloom.make_vec("atari/breakout", 2, **options) as core,
        envloom.make_vec("atari/breakout", 2, tuned=False, **options) as ale,
    ):
        np.testing.assert_array_equal(core.reset()[0], ale.reset()[0])
        games = 0
        for actions in np.random.default_rng(0).integers(4, size=(260, 2)):
            ours, theirs = core.step(actions), ale.step(actions)
            np.testing.assert_equal(ours[:4], theirs[:4])
            games += "outcome" in ours[4]
    assert games
