import functools

import gymnasium
import numpy as np
import pytest

import envloom
from envloom.adapters import to_jax

from support.cartpoles import keyed_cartpole
from support.counter import Counter


@pytest.fixture
def jax(library):
    return library("jax")


def scanned(jax, envs, actions):
    handle, reset, step = to_jax(envs)

    @jax.jit
    def play(handle):
        handle, first = reset(handle)
        return first, jax.lax.scan(step, handle, actions)[1]

    return jax.tree.map(np.asarray, play(handle))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(
    ("config", "options"),
    [
        ("atari/ms_pacman", {"protocol": "cleanrl", "size": 16, "copy": False}),
        ("Pendulum-v1", {"max_episode_steps": 70, "reward_scale": 0.1}),
        (keyed_cartpole, {"workers": 1}),
    ],
)
def test_a_scan_gets_what_a_python_loop_gets(jax, config, options, mode):
    make = functools.partial(envloom.make_vec, config, 2, seed=0, autoreset_mode=mode, **options)
    with make() as envs, make() as twin:
        envs.action_space.seed(0)
        actions = np.array([envs.action_space.sample() for _ in range(700)])
        (first, first_info), steps = scanned(jax, envs, actions)
        np.testing.assert_equal(first, twin.reset()[0])
        assert jax.tree.structure(first_info) == jax.tree.structure(steps[4])
        sums, games = np.zeros(2), 0
        for at, action in enumerate(actions):
            *got, info = jax.tree.map(lambda column, at=at: column[at], steps)
            observations, rewards, terminated, truncated, own = twin.step(action)
            expected = [observations, rewards.astype(np.float32), terminated, truncated]
            np.testing.assert_equal(got, expected)
            sums += info["raw_reward"]
            finished = dict(envloom.finished_games(own))
            assert np.flatnonzero(info["_outcome"]).tolist() == sorted(finished)
            for row, game in finished.items():
                outcome = {key: column[row] for key, column in info["outcome"].items()}
                assert outcome == {key: np.float32(game[key]) for key in outcome}
                assert outcome["score"] == pytest.approx(sums[row], 1e-6)
                sums[row], games = 0, games + 1
            if mode == "SameStep":
                np.testing.assert_equal(info["_final_obs"], terminated | truncated)
                for row in np.flatnonzero(terminated | truncated):
                    final = jax.tree.map(lambda column, row=row: column[row], info["final_obs"])
                    np.testing.assert_equal(final, own["final_obs"][row])
        assert games


def test_no_step_is_dropped_where_its_result_goes_unused(jax):
    with envloom.make_vec(functools.partial(Counter, 100), 2, workers=0) as envs:
        handle, reset, step = to_jax(envs)

        @jax.jit
        def twice(handle):
            step(handle, np.zeros(2, int))
            return step(handle, np.zeros(2, int))[1][0]

        reset(handle)
        assert [twice(handle)[0, 0] for _ in range(2)] == [2, 4]
        with pytest.raises(ValueError, match="vmap"):
            jax.vmap(step, (None, 0))(handle, np.zeros((3, 2), int))


def test_a_bad_action_is_named_and_moves_nothing(jax):
    with envloom.make_vec(functools.partial(Counter, 100), 2, workers=0) as envs:
        handle, reset, step = to_jax(envs)
        reset(handle)
        with pytest.raises(envloom.ActionError, match=r"shape \(3,\)"):
            step(handle, np.zeros(3, int))
        with pytest.raises(Exception, match="action for env 1 is 5"):
            jax.block_until_ready(jax.lax.scan(step, handle, np.tile([0, 5], (50, 1))))
        assert step(handle, np.zeros(2, int))[1][0].tolist() == [[1], [1]]


def test_whole_numbers_are_never_wrapped_round(jax):
    def huge():
        return gymnasium.wrappers.TransformObservation(Counter(9), lambda x: x + 2**40, None)

    with envloom.make_vec(huge, 1, workers=0) as envs:
        handle, reset, _ = to_jax(envs)
        with pytest.raises(Exception, match="jax_enable_x64"):
            jax.block_until_ready(reset(handle))


def test_opponents_have_a_score_each(jax):
    from pettingzoo.classic import rps_v2

    game = functools.partial(rps_v2.parallel_env, max_cycles=3)
    with envloom.make_vec(game, 3, workers=0) as envs:
        info = scanned(jax, envs, np.tile([1, 0], (3, 3, 1)))[1][4]
    assert info["outcome"]["agent_scores"][-1].tolist() == [[3, -3]] * 3


def test_what_jax_cannot_do_is_refused(jax):
    envs = envloom.make_vec("CartPole-v1", 2, autoreset_mode="Disabled")
    with envs, pytest.raises(envloom.ConfigError, match="SameStep"):
        to_jax(envs)
    envs = envloom.make_vec("minigrid:MiniGrid-Empty-5x5-v0", 1, workers=0)
    with envs, pytest.raises(envloom.UnsupportedError, match="mission"):
        to_jax(envs)
