import numpy as np
import pytest

import envloom
from envloom.errors import ActionError, ConfigError

from support.replays import assert_resumes, assert_same, play
from support.sources import MODES, Episodes, action_after

gymnax = pytest.importorskip("gymnax")

import jax  # noqa: E402
from gymnax.environments.classic_control import CartPole  # noqa: E402


def own_steps(env, params, seeds, choose, count):
    """gymnax's own step, which resets at once."""
    split = jax.jit(jax.vmap(jax.random.split))
    step = jax.jit(jax.vmap(env.step, (0, 0, 0, None)))
    keys, drawn = split(np.array([jax.random.PRNGKey(seed) for seed in seeds])).swapaxes(0, 1)
    seen, state = jax.jit(jax.vmap(env.reset, (0, None)))(drawn, params)
    yield np.asarray(seen)
    for _ in range(count):
        keys, drawn = split(keys).swapaxes(0, 1)
        actions = choose()
        seen, state, rewards, done, _ = step(drawn, state, actions, params)
        yield actions, *map(np.asarray, (seen, rewards, done))


@pytest.mark.parametrize("task", ["CartPole-v1", "Pendulum-v1", "Breakout-MinAtar"])
def test_a_task_equals_gymnax(task):
    env, params = gymnax.make(task)
    with envloom.make_vec(
        f"gymnax/{task}", 4, autoreset_mode="SameStep", max_episode_steps=14
    ) as envs:
        envs.action_space.seed(0)
        params = params.replace(max_steps_in_episode=14)
        theirs = own_steps(env, params, range(5, 9), envs.action_space.sample, 90)
        np.testing.assert_array_equal(envs.reset(seed=5)[0], next(theirs))
        scores, steps, kinds = np.zeros(4), np.zeros(4, int), set()
        for actions, *expected in theirs:
            seen, rewards, terminated, truncated, info = envs.step(actions)
            for pair in zip((seen, rewards, terminated | truncated), expected, strict=True):
                np.testing.assert_array_equal(*pair)
            scores, steps, done = scores + expected[1], steps + 1, expected[2]
            assert (steps[truncated] == 14).all()
            for row in done.nonzero()[0]:
                assert info["final_info"]["outcome"]["score"][row] == scores[row]
                kinds.add(bool(terminated[row]))
                if task == "CartPole-v1":
                    assert terminated[row] == (abs(info["final_obs"][row][2]) > np.pi / 15)
            scores[done] = steps[done] = 0
        assert kinds == ({False} if task == "Pendulum-v1" else {False, True})


def test_every_mode_plays_the_same_episodes_of_a_name_a_class_or_an_instance():
    played = []
    for mode, config in zip(MODES, ("gymnax/CartPole-v1", CartPole, CartPole()), strict=True):
        options = {"keywords": {"gravity": 3}, "max_episode_steps": 20}
        with envloom.make_vec(config, 4, autoreset_mode=mode, **options) as envs:
            played.append(Episodes(envs, mode, seed=0))
        played[-1].assert_equal(played[0])
    env, params = CartPole(), CartPole().default_params.replace(gravity=3.0)
    choices = iter(np.full(4, action_after(step)) for step in range(5))
    *_, (_, seen, _, _) = own_steps(env, params, range(4), lambda: next(choices), 5)
    assert [games[0][5][0] for games in played[0].games] == seen.tolist()


def test_snapshots_are_exact(tmp_path):
    def make():
        return envloom.make_vec("gymnax/CartPole-v1", 4, frame_stack=2)

    assert_resumes(make, tmp_path / "saved")
    with make() as envs, envloom.make(envs.plan) as one:
        envs.reset(seed=0)
        seen = play(envs, 5)[-1][0]
        np.testing.assert_array_equal(one.restore(envs.snapshot(env_ids=2)), seen[2])
        envs.restore(one.snapshot())
        rested = envs.snapshot()
        envs.step([1], [0])
        assert_same(envs.snapshot(env_ids=1).state["simulator"], one.snapshot().state["simulator"])
        envs.restore(rested, seed=3)
        assert len({tuple(row.ravel()) for row in play(envs, 60)[-1][0]}) == 4
        with pytest.raises(ActionError, match="env 3"):
            envs.step([0, 0, 0, 2])


def test_evaluation_and_unknown_keywords():
    result = envloom.evaluate("random", CartPole, episodes=6, num_envs=4, seed=0)
    assert list(result.scores) == [outcome["steps"] for outcome in result.outcomes]
    with pytest.raises(ConfigError, match="gravity"):
        envloom.make_vec("gymnax/CartPole-v1", 2, keywords={"gravty": 3})
