"""`randomize=`: against upstream with the same values set by hand, and on every path."""

import copy
import csv
import functools
import types

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import envloom
from envloom.core.dynamics import Dynamics
from envloom.errors import ConfigError, UnsupportedError

from support.engine_envs import assert_same, without

POLE = {"gravity": [5, 15], "masscart": {"log_uniform": [0.5, 2]}, "length": {"scale": [0.5, 2]}}
BODY = {
    "model.body_mass": {"scale": [0.5, 1.5], "each": True},
    "model.geom_friction[floor, 0]": {"choice": [0.5, 1.5, 2.5]},
    "model.opt.gravity[2]": {"add": [-2, 2]},
}


class Cart(gymnasium.Env):
    observation_space, action_space = spaces.Box(-np.inf, np.inf, (2,), float), spaces.Discrete(2)

    def __init__(self, config=None):
        self.length, self.ground, self.fuel, self.gains = 10, "road", 1.0, np.ones(3)
        self.config = config or types.SimpleNamespace(wind=[0.0, 0.0], drag={"air": 1.0})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.fuel = 1.0
        return self.step(0)[0], {}

    def step(self, action):
        return np.array([self.length, self.config.wind[1]]), self.gains.sum(), False, False, {}


class Drift(Dynamics):
    top_speed = 5.0

    def __init__(self):
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,), float)
        self.action_space, self.time_limit = spaces.Discrete(2), 3
        self.wind, self.gains, self.gear, self.place = 0.0, np.ones(2), 1, 0.0

    def reset(self):
        self.place = self.rng.random()

    def step(self, action):
        self.place += self.wind + self.gear * self.gains[action]
        return self.place, False, False

    def observe(self, out):
        out[0] = self.place


def played(envs, steps, seed=0):
    envs.action_space.seed(seed)
    return [without(envs.step(envs.action_space.sample()), "seconds") for _ in range(steps)]


def first_draws(config, ranges, count=200, **options):
    with envloom.make(config, randomize=ranges, seed=0, **options) as env:
        return [env.reset()[1]["randomized"] for _ in range(count)]


def assert_follows(ours, theirs, set_by_hand, games):
    ours.action_space.seed(0)
    for game in range(games):
        seed = None if game else 3
        observation, info = ours.reset(seed=seed)
        set_by_hand(theirs.unwrapped, info["randomized"])
        assert_same(observation, theirs.reset(seed=seed)[0])
        for _ in range(8):
            action = ours.action_space.sample()
            np.testing.assert_equal(ours.step(action)[:2], theirs.step(action)[:2])


def set_body(model, drawn):
    import mujoco

    model.body_mass[:] = drawn["model.body_mass"]
    model.geom("floor").friction[0] = drawn["model.geom_friction[floor, 0]"]
    model.opt.gravity[2] = drawn["model.opt.gravity[2]"]
    mujoco.mj_setConst(model, mujoco.MjData(model))


def test_cart_pole_equals_gymnasiums_with_the_values_set_by_hand():
    def set_by_hand(env, drawn):
        vars(env).update(drawn)
        env.total_mass, env.polemass_length = env.masspole + env.masscart, env.masspole * env.length

    ours = envloom.make("CartPole-v1", randomize=POLE)
    assert_follows(ours, gymnasium.make("CartPole-v1"), set_by_hand, games=5)


@pytest.mark.parametrize("task", ["Hopper-v5", "Humanoid-v5"])
def test_mujoco_equals_gymnasiums_with_the_values_set_by_hand(task):
    ours, theirs = envloom.make(task, randomize=BODY), gymnasium.make(task)
    assert_follows(ours, theirs, lambda env, drawn: set_body(env.model, drawn), games=3)


def test_dm_control_equals_its_own_with_the_values_set_by_hand():
    ours = envloom.make("dmc/walker-walk", randomize=BODY, action_scaling="dm_control")
    from dm_control import suite

    theirs = suite.load("walker", "walk", task_kwargs={"random": 3})
    for seed in (3, None):
        set_body(theirs.physics.model.ptr, ours.reset(seed=seed)[1]["randomized"])
        theirs.reset()
        for action in np.random.default_rng(0).uniform(-1, 1, (30, 6)):
            observation, reward, *_ = ours.step(action)
            step = theirs.step(action)
            assert_same(observation, np.concatenate(list(step.observation.values()), axis=None))
            assert reward == step.reward


def test_a_resized_geom_collides_as_one_that_was_built_so():
    import mujoco

    with envloom.make("Hopper-v5", randomize={"model.geom_size[foot_geom, 0]": [0.3, 0.3]}) as env:
        env.reset(seed=0)
        hopper = env.unwrapped
        spec = mujoco.MjSpec.from_file(hopper.fullpath)
        spec.geom("foot_geom").size[0] = 0.3
        built = spec.compile()
        data = mujoco.MjData(built)
        data.qpos[:] = hopper.data.qpos
        mujoco.mj_forward(built, data)
        assert data.ncon > 0
        assert_same(hopper.data.contact.dist, data.contact.dist)
        assert_same(hopper.model.geom_rbound, built.geom_rbound)


@pytest.mark.parametrize(
    ("config", "ranges", "later", "options"),
    [
        ("CartPole-v1", POLE, {"gravity": {"choice": [1, 2, 30]}}, {"frame_stack": 2}),
        ("Pendulum-v1", {"max_speed": [1, 3]}, {}, {"autoreset_mode": "same_step"}),
        ("Hopper-v5", BODY, {"model.body_mass": {"scale": [2, 3]}}, {}),
        ("Ant-v5", BODY | {"model.geom_size[torso_geom]": {"scale": [1, 3]}}, {}, {}),
        ("dmc/walker-walk", BODY, {"model.body_mass": {"scale": [2, 3]}}, {}),
        (Drift, {"wind": [-1, 1], "gains": {"scale": [1, 2], "each": True}}, {"wind": [4, 5]}, {}),
        (Drift, {"gear": [1, 4]}, {"gear": [7, 9]}, {}),
    ],
)
def test_every_path_plays_alike_through_curricula_and_snapshots(
    config, ranges, later, options, tmp_path
):
    make = functools.partial(
        envloom.make_vec, config, 3, randomize=ranges, max_episode_steps=4, **options
    )
    with make(workers=0) as batched, make(workers=0, tuned=False) as plain:
        runs = []
        for envs in (batched, plain):
            run = [envs.reset(seed=1), *played(envs, 7)]
            envs.set_attr("randomize", ranges | later, env_ids=[0, 2])
            runs.append([*run, *played(envs, 5)])
        assert_same(*runs)
        for source, target in ((batched, plain), (plain, batched)):
            source.save(tmp_path / "state")
            expected = played(source, 12)
            target.set_attr("randomize", ranges)
            target.reset(seed=9)
            target.load(tmp_path / "state")
            assert_same(played(target, 12), expected)
        with make(workers=0) as fresh:
            fresh.load(tmp_path / "state")
            assert_same(played(fresh, 12), expected)
            assert fresh.batched
        assert (batched.batched, plain.batched) == (True, False)


@pytest.mark.parametrize("tuned", [True, False])
def test_workers_and_make_draw_the_same(tuned):
    make = functools.partial(envloom.make_vec, "CartPole-v1", 3, randomize=POLE, tuned=tuned)
    with make(workers=0) as inline, make(workers=2) as spread:
        first = inline.reset(seed=4)
        assert_same(spread.reset(seed=4), first)
        assert_same(played(spread, 40), played(inline, 40))
    alone = envloom.make("CartPole-v1", randomize=POLE).reset(seed=6)[1]["randomized"]
    assert alone == {name: first[1]["randomized"][name][2] for name in POLE}


def test_unseeded_rows_and_reseeded_restores_draw_apart():
    with envloom.make_vec(
        "CartPole-v1", 4, randomize=POLE, max_episode_steps=1, audit=True
    ) as envs:
        assert len(set(envs.reset()[1]["randomized"]["gravity"])) == 4
        envs.set_attr("randomize", POLE | {"gravity": [20, 30]})
        played(envs, 4)
        state = envs.snapshot(env_ids=0)
        for seed, count in ((None, 1), (5, 4)):
            envs.restore(state, env_ids=range(4), seed=seed)
            drawn = played(envs, 2)[-1][4]["randomized"]["gravity"]
            assert len(set(drawn)) == count
            assert drawn.min() >= 20


def test_each_law_has_its_distribution():
    ranges = {
        "length": [1, 3],
        "ground": {"choice": ["ice", "sand"]},
        "gains": {"scale": {"log_uniform": [0.01, 100]}},
        "config.wind[1]": [2, 4],
        "config.drag.air": {"add": {"choice": [1, 2]}},
    }
    draws = first_draws(Cart, ranges, 400)
    column = {name: [one[name] for one in draws] for name in ranges}
    assert {(type(one), one) for one in column["length"]} == {(int, 1), (int, 2), (int, 3)}
    assert set(column["ground"]) == {"ice", "sand"}
    assert set(column["config.drag.air"]) == {2, 3}
    quartiles = functools.partial(np.quantile, q=[0, 0.25, 0.5, 0.75, 1])
    assert quartiles(column["config.wind[1]"]) == pytest.approx([2, 2.5, 3, 3.5, 4], abs=0.15)
    assert quartiles(np.log10(column["gains"])) == pytest.approx([-2, -1, 0, 1, 2], abs=0.3)
    assert np.ptp(column["gains"], axis=1).max() == 0
    assert first_draws(Cart, {"length": {"uniform": [1, 3]}}, 1)[0]["length"] % 1


def test_the_environment_plays_with_the_draws_beneath_wrappers():
    ranges = {"length": [1, 99], "config.wind[1]": [2, 4], "gains[0]": [5, 6]}
    env = envloom.make(
        Cart, randomize=ranges, wrappers=[gymnasium.wrappers.RecordEpisodeStatistics]
    )
    env.reset(seed=0)
    state = env.snapshot()
    observation, reward, _, _, info = step = env.step(0)
    drawn = info["randomized"]
    assert [*observation, reward] == [
        drawn["length"],
        drawn["config.wind[1]"],
        drawn["gains[0]"] + 2,
    ]
    env.set_wrapper_attr("randomize", ranges | {"length": [200, 200]})
    assert env.reset()[0][0] == 200
    env.restore(state)
    assert_same(env.step(0), step)
    assert env.reset()[0][0] < 100
    with pytest.raises(ConfigError, match="would not last"):
        env.set_wrapper_attr("length", 3)


def test_a_reset_may_replace_a_space_to_suit_the_draws():
    class Growing(Cart):
        def reset(self, *, seed=None, options=None):
            self.observation_space = spaces.Box(-self.length, self.length, (2,), float)
            return super().reset(seed=seed)

    ranges = {"length": {"scale": [1.5, 2]}}
    assert first_draws(Growing, ranges, 5) == first_draws(Cart, ranges, 5)


def test_a_restore_into_other_stages_reports_the_values_that_it_brings():
    source = envloom.make("CartPole-v1", randomize=POLE)
    target = envloom.make("CartPole-v1", randomize=POLE, frame_stack=2)
    drawn = source.reset(seed=5)[1]["randomized"]
    target.restore(source.snapshot(), simulator_only=True)
    assert target.step(0)[4]["randomized"] == drawn


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_a_run_folder_has_each_games_values(mode, tmp_path):
    options = {"randomize": {"wind": [1, 2]}, "autoreset_mode": mode, "max_episode_steps": 1}
    with envloom.make_vec(lambda: Drift(), 2, record=tmp_path, workers=0, **options) as envs:
        envs.reset(seed=0)
        scores = [step[1] for step in played(envs, 6) if step[3].all()]
    games = list(csv.DictReader(next(tmp_path.glob("*.monitor.csv")).read_text().splitlines()[1:]))
    starts = [np.random.default_rng(seed).random(len(scores)) for seed in (0, 1)]
    winds = (np.array(scores) - np.transpose(starts) - 1).ravel()
    assert [float(game["randomized.wind"]) for game in games] == pytest.approx(winds)


def test_the_ranges_are_data_in_the_plan(tmp_path):
    plan = envloom.describe("Hopper-v5", randomize=BODY)
    plan.save(tmp_path / "plan.json")
    assert envloom.describe(tmp_path / "plan.json") == plan
    assert envloom.describe("Hopper-v5", randomize=dict(reversed(BODY.items()))) == plan
    assert envloom.describe(plan, randomize={}) == envloom.describe("Hopper-v5") != plan
    assert envloom.describe(plan, randomize=BODY | {"model.opt.gravity[2]": [-9, -8]}) != plan
    assert "randomising frame_skip" in envloom.describe(plan, randomize={"frame_skip": [2, 6]}).path


@pytest.mark.parametrize(
    ("config", "ranges", "message"),
    [
        (Cart, ["length"], "should map attributes"),
        (Cart, {"length": 5}, r"should be \[low, high\]"),
        (Cart, {"length": [1, 2, 3]}, "not accepted"),
        (Cart, {"length": [3, 1]}, "lower bound first"),
        (Cart, {"length": [1, float("inf")]}, "finite"),
        (Cart, {"length": {"log_uniform": [0, 1]}}, "above 0"),
        (Cart, {"length": {"choice": []}}, "nothing to choose"),
        (Cart, {"lenght": [1, 2]}, "Did you mean 'length'"),
        (Cart, {"gains[3]": [1, 2]}, "no entry"),
        (Cart, {"gains": [1, 2], "gains[0]": [1, 2]}, "same numbers"),
        (Cart, {"ground": [1, 2]}, "needs a number"),
        (Cart, {"config.wind": {"scale": [1, 2]}}, "no scale changes"),
        (Cart, {"fuel": [2, 3]}, "reset replaced"),
        (Drift, {"top_speed": [1, 2]}, "that __init__ sets"),
        (Drift, {"gear": [0.5, 2]}, "whole numbers"),
        ("CartPole-v1", {"length": [1, 2], "total_mass": [2, 3]}, "reset replaced"),
        ("Hopper-v5", {"model.body_mass[toros]": [1, 2]}, "Did you mean 'torso'"),
        ("Hopper-v5", {"model.body_parentid": [0, 1]}, "cannot be changed"),
        ("dmc/finger-spin", {"model.dof_damping": [1, 2]}, "reset replaced"),
    ],
)
def test_what_would_have_no_effect_or_a_wrong_one_is_refused(config, ranges, message):
    with pytest.raises(ConfigError, match=message):
        first_draws(config, ranges, 1, tuned=False)


def test_environments_that_share_the_drawn_object_are_refused():
    shared = types.SimpleNamespace(wind=[0.0, 0.0])
    ranges = {"config.wind[1]": [1, 2]}
    with envloom.make_vec(lambda: Cart(shared), 2, workers=0, randomize=ranges) as envs:
        envs.reset(seed=0)
        with pytest.raises(envloom.errors.EnvloomError, match="share the object"):
            envs.step([0, 0])


@pytest.mark.parametrize(
    ("config", "name", "values"),
    [
        ("Hopper-v5", "model.body_mass[torso]", [1.0, 30.0]),
        ("Hopper-v5", "model.opt.timestep", [0.001, 0.003]),
        ("dmc/walker-walk", "model.dof_damping[left_knee]", [1.0, 30.0]),
        (Drift, "wind", [1.0, 30.0]),
        ("CartPole-v1", "gravity", list(np.array([1.1, 30.3]))),
        ("Pendulum-v1", "g", list(np.array([1.1, 30.3]))),
        ("Acrobot-v1", "LINK_MASS_2", list(np.array([1.1, 3.3]))),
        ("MountainCar-v0", "gravity", list(np.array([0.001, 0.005]))),
    ],
)
def test_set_attr_stays_batched_and_equals_the_plain_path(config, name, values):
    make = functools.partial(envloom.make_vec, config, 3, workers=0, max_episode_steps=6)
    with make() as batched, make(tuned=False) as plain, make() as untouched:
        runs = []
        for envs in (batched, plain, untouched):
            envs.reset(seed=0)
            played(envs, 2)
            if envs is not untouched:
                envs.set_attr(name, values, env_ids=[0, 2])
                assert list(envs.get_attr(name, env_ids=[0, 2])) == values
            runs.append(played(envs, 10))
        assert_same(runs[0], runs[1])
        assert (runs[0][-1][0] != runs[2][-1][0]).any(axis=1).tolist() == [True, False, True]
        untouched.restore(batched.snapshot())
        assert_same(played(untouched, 8), played(plain, 8))
        assert batched.batched
        assert untouched.batched


def test_draws_and_ranges_survive_a_move_to_the_plain_path():
    make = functools.partial(envloom.make_vec, "Hopper-v5", 2, randomize=BODY, max_episode_steps=3)
    with make(workers=0) as moved, make(workers=0) as kept:
        for envs in (moved, kept):
            envs.reset(seed=0)
            envs.set_attr("randomize", BODY | {"model.opt.gravity[2]": [-3, -1]})
            envs.set_attr("model.dof_armature", np.full(6, 0.5))
        moved.get_attr("model")
        assert_same(played(moved, 10), played(kept, 10))
        assert (moved.batched, kept.batched) == (False, True)


def test_an_edit_that_cannot_reach_a_worker_is_an_error():
    with envloom.make_vec("Hopper-v5", 1, workers=1, tuned=False) as envs:
        (model,) = envs.get_attr("model")
        (env,) = envs.get_attr("unwrapped")
        arrays = model.body_mass, model.body("torso").mass, env.model.opt.gravity
        for array in (*arrays, *envs.get_attr("init_qpos"), *envs.get_attr("model.body_mass")):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 2.0
        with pytest.raises(UnsupportedError, match="set_attr"):
            model.opt.timestep = 0.01
        own = copy.copy(model)
        own.body_mass[1], own.opt.timestep = 2.0, 0.01
        assert (model.nq, model.opt.timestep) == (6, 0.002)
        envs.set_attr("model.opt.timestep", 0.01)
        assert envs.get_attr("dt") == (0.04,)


def test_a_sweep_is_labelled_by_the_values_that_differ(tmp_path):
    sweep = [{"name": "Pendulum-v1", "g": g, "max_episode_steps": 2} for g in (5.0, 15.0)]
    sweep += [{"name": "CartPole-v1", "randomize": {"gravity": [1, top]}} for top in (2, 3)]
    results = [
        envloom.evaluate(
            lambda seen, act=act: np.array([act] * len(seen)), part, episodes=2, seed=0
        )
        for part, act in ((sweep[:2], [0.0]), (sweep[2:], 0))
    ]
    assert "gym/Pendulum-v1 (g=5.0)" in repr(results[0])
    assert "gym/CartPole-v1 (randomize gravity=[1.0, 3.0])" in repr(results[1])
    compared = envloom.compare({"still": results[0]}, normalize=None)
    assert list(compared.tasks) == ["gym/Pendulum-v1 (g=5.0)", "gym/Pendulum-v1 (g=15.0)"]
