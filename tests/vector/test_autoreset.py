import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import envloom
from envloom.vector.infos import finished_games

from support.counter import Counter
from support.engine_envs import MODES, Obedient, reset_ended

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("mode", MODES)
def test_no_usable_transition_crosses_an_ending(mode):
    transitions = []
    with envloom.make_vec(lambda: Counter(3), 1, workers=0, autoreset_mode=mode) as envs:
        before, resting = envs.reset()[0].item(), False
        for _ in range(7):
            observation, reward, terminated, _, info = result = envs.step([0])
            after = info["final_obs"][0] if "final_obs" in info else observation
            assert reward.tolist() == info["raw_reward"].tolist() == [0.0 if resting else 1.0]
            if not resting:
                transitions.append((before, after.item()))
            resting = mode == "NextStep" and terminated[0]
            before = (reset_ended(envs, result) or result)[0].item()
    assert transitions == ([(0, 1), (1, 2), (2, 3)] * 3)[: 6 if mode == "NextStep" else 7]


@pytest.mark.parametrize("workers", [0, 1])
def test_same_step_gives_the_first_and_the_final_observation(workers):
    with envloom.make_vec(
        lambda: Counter(4), 1, workers=workers, autoreset_mode="SameStep"
    ) as envs:
        envs.reset()
        for _ in range(3):
            assert envs.step([0])[4].keys() == {"raw_reward", "_raw_reward"}
        observation, *_, info = envs.step([0])
    assert observation.tolist() == [[0]]
    assert info["final_obs"].dtype == object
    assert info["final_obs"][0].tolist() == [4]
    assert info["final_info"]["outcome"]["score"].tolist() == [4.0]
    assert "outcome" not in info


def test_each_vector_has_its_own_mode():
    with (
        envloom.make_vec(lambda: Counter(3), 1, workers=0) as first,
        envloom.make_vec(lambda: Counter(3), 1, workers=0, autoreset_mode="SameStep") as second,
    ):
        assert first.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
        assert second.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    assert "autoreset_mode" not in Counter.metadata


@pytest.mark.parametrize("mode", MODES)
def test_every_score_and_length_is_three(mode):
    games = []
    with envloom.make_vec(lambda: Counter(3), 2, workers=0, autoreset_mode=mode) as envs:
        envs.reset()
        for _ in range(15):
            result = envs.step([0, 0])
            games += [(game["score"], game["steps"]) for _, game in finished_games(result[4])]
            reset_ended(envs, result)
    assert games == [(3.0, 3)] * (8 if mode == "NextStep" else 10)


def test_clipping_leaves_the_score_alone():
    with envloom.make_vec(lambda: Obedient(2), 1, workers=0, reward_clip=True) as envs:
        envs.reset()
        for pay in (5.0, 30.0):
            envs.set_attr("pay", pay)
            _, reward, *_, info = envs.step([0])
            assert (reward[0], info["raw_reward"][0]) == (1.0, pay)
    assert info["outcome"]["score"].tolist() == [35.0]


def test_a_partial_reset_cancels_a_pending_autoreset_and_keeps_the_options():
    with envloom.make_vec(lambda: Counter(1), 2, workers=0) as envs:
        envs.reset()
        envs.step([0, 0])
        options = {"reset_mask": np.array([True, False])}
        assert envs.reset(options=options)[0].tolist() == [[0], [1]]
        assert "reset_mask" in options
        assert envs.step([0, 0])[0].tolist() == [[1], [0]]


def test_a_seed_gives_four_different_starts_and_the_same_again():
    with envloom.make_vec("CartPole-v1", 4, seed=0) as envs:
        first = envs.reset()[0]
        assert len(np.unique(first, axis=0)) == 4
        assert not np.array_equal(envs.reset()[0], first)
        assert np.array_equal(envs.reset(seed=np.int64(0))[0], first)
