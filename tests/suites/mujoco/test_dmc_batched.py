"""dm_control's compiled steps against its own. `make control-sweep` plays every task."""

import copy
import pickle
import runpy
import types
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import envloom
from envloom import stages
from envloom.errors import WorkerError
from envloom.suites._mujoco.loading import import_control_suite
from envloom.suites.dmc import SUITE
from envloom.testing import check
from envloom.vector.machine import usable_cores

from support.replays import assert_same

# A cheetah settles, a quadruped searches for its start, and the others change their models.
SAMPLE = "cheetah-run quadruped-escape finger-turn_hard lqr-lqr_6_2 manipulator-insert_peg".split()  # noqa: SIM905


@pytest.fixture(autouse=True)
def _installed(missing, tmp_path, monkeypatch):
    if problem := SUITE.problem():
        missing(problem)
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warnings to a file


@pytest.fixture
def sweep():
    script = Path(__file__).parents[3] / "benchmarks" / "control_sweep.py"
    return types.SimpleNamespace(**runpy.run_path(str(script)))


def play(envs, steps, dtype=np.float32, seed=5):
    """Everything that `envs` returns, for actions that go somewhat past their bounds."""
    rng, results = np.random.default_rng(1), []
    if seed is not None:
        results.append(envs.reset(seed=seed))
    for _ in range(steps):
        results.append(envs.step(rng.uniform(-1.1, 1.1, envs.action_space.shape).astype(dtype)))
    return results


def on_both_paths(use, task, size=2, **options):
    """`use` gives the same for the batched vector as for the plain one. Gives that."""
    with (
        envloom.make_vec(f"dmc/{task}", size, workers=0, **options) as tuned,
        envloom.make_vec(f"dmc/{task}", size, workers=0, tuned=False, **options) as plain,
    ):
        assert (tuned.batched, plain.batched) == (True, False)
        assert tuned.observation_space == plain.observation_space
        assert tuned.metadata == plain.metadata
        assert_same(use(tuned), expected := use(plain))
    return expected


def alone_and_plain(use, task, **options):
    with (
        envloom.make(f"dmc/{task}", **options) as tuned,
        envloom.make(f"dmc/{task}", tuned=False, **options) as plain,
    ):
        assert_same(use(tuned), expected := use(plain))
    return expected


@pytest.mark.parametrize("task", SAMPLE)
def test_short_episodes_equal_upstream(task, sweep):
    assert sweep.compare(f"dmc/{task}", steps=35, limit=10).resets == 6


def test_a_whole_episode_ends_where_upstream_ends_it(sweep):
    assert sweep.compare("dmc/cheetah-run", steps=1010, num_envs=1, physics_every=100).resets == 1


@pytest.mark.parametrize(
    "task", ["cheetah-run", "finger-turn_hard", "manipulator-bring_ball", "cartpole-swingup"]
)
def test_rewards_equal_upstream_in_states_that_random_play_does_not_reach(task, sweep):
    assert np.ptp(sweep.compare_rewards(f"dmc/{task}")) > 0.3


@pytest.mark.parametrize("task", ["quadruped-walk", "lqr-lqr_2_1"])  # odd bounds, and none
@pytest.mark.parametrize("scaling", ["dmc2gym", "drqv2", "dreamer", "dreamerv3", "dm_control"])
def test_action_scalings(task, scaling):
    def use(envs):
        return [play(envs, 6, dtype) for dtype in (np.float32, np.float64)]

    on_both_paths(use, task, size=1, action_scaling=scaling)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("cartpole-swingup", {"frame_skip": 2, "sticky_actions": 0.3}),
        ("cartpole-swingup", {"protocol": "tdmpc2"}),
        ("cartpole-swingup", {"extra_stages": [stages.RunningNormalize()]}),
        ("finger-turn_easy", {"flatten": False, "frame_stack": 2}),
        ("manipulator-bring_ball", {"flatten": False}),
    ],
)
def test_options_with_episode_ends_inside_a_repeat(task, options, mode):
    options = {"time_limit": 7, "autoreset_mode": mode, **options}
    assert any(step[3].all() for step in on_both_paths(lambda e: play(e, 16), task, **options)[1:])


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("cartpole-swingup", {"protocol": "drqv2"}),
        ("finger-turn_hard", {"protocol": "dreamer"}),
        ("cheetah-run", {"observe": "state,pixels,depth", "cameras": [0, 1], "size": 21}),
        ("reacher-easy", {"renderer": "gl"}),
    ],
)
def test_pixels(task, options):
    options = {"pixels": True, "renderer": "raycast", "max_episode_steps": 2, **options}
    on_both_paths(lambda envs: play(envs, 4), task, **options)


def test_pixels_are_batched_and_drawn_on_every_core():
    options = {"protocol": "drqv2", "renderer": "raycast", "max_episode_steps": 2}
    with (
        envloom.make_vec("dmc/walker-walk", 2, workers=0, tuned=False, **options) as plain,
        envloom.make_vec("dmc/walker-walk", 2, **options) as envs,
    ):
        assert envs.batched
        assert len(envs.worker_pids) == min(usable_cores(), 2)
        assert_same(play(envs, 4), play(plain, 4))


def test_render_shows_each_row_and_moves_nothing():
    def use(envs):
        envs.reset(seed=0)
        return [envs.render(), play(envs, 3, seed=None), envs.render(), play(envs, 3, seed=None)]

    frames = on_both_paths(use, "reacher-easy", render_mode="rgb_array", renderer="raycast")
    assert not np.array_equal(*frames[2])


def test_video(tmp_path):
    options = {"record": tmp_path, "record_video": True, "time_limit": 2, "renderer": "raycast"}
    with envloom.make_vec("dmc/pendulum-swingup", 2, pixels=True, workers=0, **options) as envs:
        play(envs, 3)
        assert envs.batched
    assert list(tmp_path.rglob("*.mp4"))


def test_threads_that_reset_at_once_keep_their_rows_apart():
    with envloom.make_vec("dmc/reacher-easy", 24, time_limit=2) as envs:
        assert envs.batched
        assert envs.worker_pids == []
        rows = [step[0] for step in play(envs, 12)[::3]]
    with envloom.make("dmc/reacher-easy", tuned=False) as env:
        for row in range(24):
            starts = [env.reset(seed=None if at else 5 + row)[0] for at in range(5)]
            assert_same([start[row] for start in rows], starts)


def test_unseeded_rows_differ():
    with envloom.make_vec("dmc/lqr_2_1", 3, workers=0) as envs:
        assert len({row.tobytes() for row in envs.reset()[0]}) == 3
        assert len({one.model.jnt_stiffness[0] for one in envs.get_attr("physics")}) == 3


@pytest.mark.parametrize("steps", [0, 5])
@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("cheetah-run", {}),
        ("quadruped-escape", {}),
        ("finger-turn_hard", {"flatten": False}),
        ("reacher-hard", {"protocol": "drqv2", "renderer": "raycast", "size": 16}),
    ],
)
def test_a_saved_snapshot_goes_on_the_same_on_either_path(task, options, steps, tmp_path):
    def make(tuned):
        return envloom.make_vec(f"dmc/{task}", 2, workers=0, time_limit=8, tuned=tuned, **options)

    with make(True) as batched, make(False) as plain, make(True) as new:
        for tuned, envs in ((True, batched), (False, plain)):
            observations = play(envs, steps)[-1][0]
            envs.save(tmp_path / f"{tuned}.snapshot")
        expected = play(plain, 10, seed=None)
        for saved, envs in ((True, plain), (False, new), (True, batched)):
            assert_same(envs.load(tmp_path / f"{saved}.snapshot"), observations)
            envs.restore(envs.snapshot())
            assert_same(play(envs, 10, seed=None), expected)
        assert (batched.batched, new.batched) == (True, True)


def test_one_state_in_many_rows_with_new_seeds():
    def use(envs):
        play(envs, 2)
        envs.restore(envs.snapshot(env_ids=1), seed=9)
        return play(envs, 5, seed=None), [generator.random() for generator in envs.np_random]

    on_both_paths(use, "reacher-easy", size=3, time_limit=4)


def edited_snapshot(task, edit):
    with envloom.make_vec(f"dmc/{task}", 2, workers=0, tuned=False) as envs:
        envs.reset(seed=0)
        edit(
            types.SimpleNamespace(
                physics=envs.get_attr("physics")[1], task=envs.get_attr("task")[1]
            )
        )
        return envs.snapshot()


@pytest.mark.parametrize("tuned", [True, False])
def test_physics_that_blows_up_raises_as_in_dm_control(tuned):
    snapshot = edited_snapshot("pendulum-swingup", lambda env: env.physics.data.qvel.fill(1e30))
    with envloom.make_vec("dmc/pendulum-swingup", 2, workers=0, tuned=tuned) as envs:
        for _ in range(2):
            envs.restore(snapshot)
            assert envs.batched == tuned
            with pytest.raises(WorkerError, match=r"env 1 .*mjWARN_BADQPOS"):
                play(envs, 1, seed=None)
            assert len(play(envs, 2)) == 3
    with envloom.make("dmc/pendulum-swingup", tuned=tuned) as env:
        play(env, 3)
        env.unwrapped.physics.data.qvel[:] = 1e30
        with pytest.raises(import_control_suite().control.PhysicsError, match="mjWARN_BADQPOS"):
            play(env, 1, seed=None)


def test_lqr_terminates_at_rest_in_a_vector():
    snapshot = edited_snapshot("lqr_2_1", lambda env: env.physics.reset())
    with envloom.make_vec("dmc/lqr_2_1", 2, workers=0) as envs:
        envs.restore(snapshot)
        assert envs.step(np.zeros((2, 1)))[2].tolist() == [False, True]
        assert envs.batched


def reload(env):
    env.physics.reload_from_xml_string(*import_control_suite().walker.get_model_and_assets())


EDITS = {
    "a goal": lambda env: setattr(env.task, "_move_speed", 0),
    "gravity": lambda env: env.physics.model.opt.gravity.fill(3),
    "the integrator": lambda env: setattr(env.physics.model.opt, "integrator", 1),
    "the state": lambda env: env.physics.data.qvel.fill(3),
    "the reward": lambda env: setattr(env.task, "get_reward", lambda physics: 7),
    "a reading": lambda env: setattr(env.physics, "torso_height", lambda: 0.5),
    "the manner of stepping": lambda env: setattr(env.physics, "legacy_step", False),
    "the whole model": reload,
}


@pytest.mark.parametrize("edit", EDITS)
def test_make_follows_an_edit_in_mid_episode(edit):
    def use(env):
        play(env, 5)
        unedited = play(env, 3, seed=None)
        play(env, 5)
        EDITS[edit](env.unwrapped)
        return unedited, play(env, 3, seed=None)

    unedited, edited = alone_and_plain(use, "walker-walk")
    assert unedited[-1][1] != edited[-1][1]


@pytest.mark.parametrize("edit", ["a goal", "gravity"])
def test_a_snapshot_of_edited_environments_keeps_the_edits(edit):
    snapshot = edited_snapshot("walker-walk", EDITS[edit])

    def use(envs):
        envs.restore(snapshot)
        return play(envs, 4, seed=None)

    on_both_paths(use, "walker-walk")


def test_reaching_the_physics_moves_a_vector_to_the_plain_path():
    def use(envs):
        play(envs, 5)
        envs.get_attr("physics")[1].data.qvel.fill(3)
        assert not envs.batched
        return play(envs, 12, seed=None)

    on_both_paths(use, "reacher-easy", time_limit=9)


@pytest.mark.parametrize(
    "patch",
    [
        lambda walker: (walker, "_STAND_HEIGHT", 3.0),
        lambda walker: (walker.Physics, "torso_height", lambda self: 0.5),
        lambda walker: (walker.PlanarWalker, "before_step", lambda self, action, physics: None),
    ],
)
def test_a_patched_package_is_followed(patch, monkeypatch):
    monkeypatch.setattr(*patch(import_control_suite().walker))
    alone_and_plain(lambda env: play(env, 5), "walker-walk")
    with (
        envloom.make_vec("dmc/walker-walk", 1, workers=0) as tuned,
        envloom.make_vec("dmc/walker-walk", 1, workers=0, tuned=False) as plain,
    ):
        assert_same(play(tuned, 5), play(plain, 5))


def test_a_release_that_renames_a_goal_runs_on_the_plain_path(monkeypatch, caplog):
    cartpole = import_control_suite().cartpole
    monkeypatch.delattr(cartpole.Balance, "_CART_RANGE")  # which only the sparse tasks read
    alone_and_plain(lambda env: play(env, 3), "cartpole-swingup")
    with envloom.make_vec("dmc/cartpole-swingup", 2, workers=0) as envs:
        assert len(play(envs, 3)) == 4
        assert not envs.batched
    assert "_CART_RANGE" in caplog.text


class Pushed(gymnasium.Wrapper):
    def step(self, action):
        self.unwrapped.physics.data.qfrc_applied[0] += 0.5
        return super().step(action)


@pytest.mark.parametrize("flatten", [True, False])
def test_under_a_wrapper_each_row_has_its_own_physics_and_a_compiled_step(flatten, monkeypatch):
    def results(tuned):
        options = {"wrappers": [Pushed], "time_limit": 6, "flatten": flatten, "tuned": tuned}
        with envloom.make_vec("dmc/walker-walk", 2, workers=0, **options) as envs:
            return play(envs, 9)

    expected = results(False)
    monkeypatch.setattr("mujoco.mj_step2", None)  # which dm_control's own step would call
    assert_same(results(True), expected)


def test_a_copy_of_make_goes_its_own_way():
    with envloom.make("dmc/walker-walk") as env:
        play(env, 4)
        with copy.deepcopy(env) as copied, pickle.loads(pickle.dumps(env)) as unpickled:
            expected = play(env, 4, seed=None)
            assert_same([play(one, 4, seed=None) for one in (copied, unpickled)], [expected] * 2)


def test_conformance():
    check("dmc/walker-walk", steps=30, workers=(0,))
