"""Users' environments: each snapshot plays on as the unbroken run does, or is refused by name."""

import argparse
import copy
import datetime
import functools
import importlib.util
import itertools
import operator
import os
import pickle
import random
import sqlite3
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

import envloom

from support import state_kinds
from support.counter import Counter
from support.replays import assert_resumes, assert_same, play
from support.state_kinds import KEPT, REFUSED, Mixed
from support.stored_users import Borrows, DrawsGravity, Slips, mixed, own_hopper


@pytest.mark.parametrize("before", [1, 23])
@pytest.mark.parametrize("name", KEPT)
def test_each_kind_of_state_is_kept(name, before, tmp_path):
    assert_resumes(mixed(KEPT[name]), tmp_path / "saved", before)


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_kept_is_named_and_play_goes_on(name):
    with mixed(REFUSED[name])() as env:
        env.reset(seed=0)
        play(env, 2)
        with pytest.raises(envloom.UnsupportedError, match=REFUSED[name].words):
            env.snapshot()
        play(env, 12)


def surroundings(callers):
    """All that is not the environment's, and that the kinds of state come near."""
    classes = [*KEPT.values(), *REFUSED.values(), state_kinds.Tally]
    shared = [vars(state_kinds), *map(vars, classes), vars(state_kinds.DAY)]
    data = [{k: repr(v) for k, v in names.items() if not k.startswith("__")} for names in shared]
    generators = random.getstate(), np.random.get_state()  # noqa: NPY002
    return pickle.dumps((data, generators, callers, sorted(os.listdir())))


@pytest.mark.parametrize("seed", range(40))
def test_a_random_mix_is_exact_or_refused_and_nothing_else_changes(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(state_kinds, "LOG", [])
    chance = random.Random(seed)
    ways = chance.sample(list(KEPT.values()), chance.randint(2, 7))
    bad = chance.sample(list(REFUSED.values()), seed % 4 == 0)
    stack = [wrappers.NormalizeReward, lambda env: wrappers.StickyAction(env, 0.3)]
    make = mixed(*ways, *bad, wrappers=chance.sample(stack, chance.randint(0, 2)))
    with make() as env:
        env.reset(seed=seed)
        play(env, steps := chance.randint(1, 30))
        callers = [env.reset()[0], env.step(0)[0]]
        before = surroundings(callers)
        if bad:
            with pytest.raises(envloom.UnsupportedError, match=f"{bad[0].words}.*snapshot_state"):
                env.snapshot()
            assert surroundings(callers) == before
            return
        snapshot = env.snapshot()
        assert surroundings(callers) == before
        expected = play(env, 20)
        before = surroundings(callers := [callers, expected])
        env.restore(snapshot)
        assert surroundings(callers) == before
        assert_same(play(env, 20), expected)
    assert_resumes(make, tmp_path / "saved", steps)


def outside(name):
    def build():
        if name.startswith("MinAtar"):
            import minatar.gym

            return minatar.gym.BaseEnv("seaquest")
        return gymnasium.make(name)

    return build


OUTSIDE = {
    "minigrid:MiniGrid-Dynamic-Obstacles-6x6-v0": 25,
    "minigrid:BabyAI-GoToLocal-v0": 70,
    "MinAtar": 60,
    "highway_env:roundabout-v0": 1,
    "popgym:popgym-RepeatPreviousEasy-v0": 60,
    "popgym:popgym-BattleshipEasy-v0": 25,
    "shimmy:dm_control/reacher-easy-v0": 25,
}
RESUME = """
import pickle, sys, cloudpickle, envloom
from support.replays import assert_same, play
for build, path, steps, expected in cloudpickle.loads(sys.stdin.buffer.read()):
    with envloom.make(build) as env:
        env.load(path)
        assert_same(play(env, steps, seed=1), expected)
"""


@pytest.mark.filterwarnings("ignore")
def test_other_peoples_packages_resume_here_and_in_a_new_process(tmp_path):
    import cloudpickle

    cases = []
    for at, (name, steps) in enumerate(OUTSIDE.items()):
        with envloom.make(outside(name)) as env:
            env.reset(seed=3)
            play(env, steps)
            snapshot = env.snapshot()
            snapshot.save(tmp_path / str(at))
            expected = play(env, 2 * steps, seed=1)
            env.restore(snapshot)
            assert_same(play(env, 2 * steps, seed=1), expected, name)
        cases.append((outside(name), tmp_path / str(at), 2 * steps, expected))
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    given = cloudpickle.dumps(cases)
    cloudpickle.unregister_pickle_by_value(sys.modules[__name__])
    script = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})\n{RESUME}"
    subprocess.run([sys.executable, "-c", script], input=given, check=True)


@pytest.mark.parametrize(
    "make",
    [
        lambda: envloom.make("Hopper-v5", wrappers=[DrawsGravity]),
        lambda: envloom.make(lambda: DrawsGravity(gymnasium.make("Hopper-v5"))),
        lambda: envloom.make(own_hopper),
    ],
    ids=["wrappers", "factory", "subclass"],
)
def test_a_wrapper_that_edits_and_views_the_physics(make, tmp_path):
    assert_resumes(make, tmp_path / "saved")


class Edits(gymnasium.Wrapper):
    def __init__(self, env, name):
        super().__init__(env)
        self.name, self.steps = name, 0

    def step(self, action):
        self.steps += 1
        if self.steps == 3:
            self.array().flat[-1] += 1
        return self.env.step(action)

    def array(self):
        base = self.unwrapped
        return getattr(getattr(base, "physics", base).model, self.name)


@pytest.mark.parametrize("name", ["geom_condim", "geom_group", "tex_data"])
@pytest.mark.parametrize("task", ["Hopper-v5", "dmc/cartpole-swingup"])
def test_an_edit_of_a_models_other_arrays_is_refused_or_undone(task, name):
    with envloom.make(task, wrappers=[functools.partial(Edits, name=name)]) as env:
        env.reset(seed=0)
        array = env.get_wrapper_attr("array")()
        snapshot, as_built = env.snapshot(), array.copy()
        play(env, 3)
        with pytest.raises(envloom.UnsupportedError, match=name):
            env.snapshot()
        env.restore(snapshot)
        np.testing.assert_array_equal(array, as_built)


def test_what_a_wrapper_shares_with_the_environment_stays_shared(tmp_path):
    assert_resumes(mixed(KEPT["Aliases"], wrappers=[Borrows]), tmp_path / "above")
    assert_resumes(lambda: envloom.make(lambda: Borrows(Mixed([KEPT["Aliases"]]))), tmp_path / "in")


@pytest.mark.parametrize(
    "make",
    [
        lambda: envloom.make("CartPole-v1", wrappers=[Slips]),
        lambda: envloom.make(lambda: Slips(gymnasium.make("Pendulum-v1"))),
    ],
)
def test_a_wrapper_that_samples_the_space_of_a_layer_beneath(make, tmp_path):
    assert_resumes(make, tmp_path / "saved")


class Scaled(Counter):
    def __init__(self, settings):
        super().__init__(9)
        self.settings = settings

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, self.settings.scale, *rest


def test_what_the_caller_shares_stays_shared_and_its_other_arguments_stay_its_own():
    settings = argparse.Namespace(scale=1, total_steps=10)
    with envloom.wrap(Scaled(settings)) as env:
        env.reset()
        snapshot = env.snapshot()
        env.restore(snapshot)
        settings.scale = 2
        assert env.step(0)[1] == 2
    longer = argparse.Namespace(scale=1, total_steps=99)
    with envloom.wrap(Scaled(longer)) as env:
        env.restore(snapshot)
        assert longer.total_steps == 99


def test_an_object_that_has_changed_is_replaced_and_stays_as_the_caller_has_it():
    with envloom.wrap(Scaled(None)) as env:
        first = env.unwrapped.settings = argparse.Namespace(scale=1)
        env.reset()
        snapshot = env.snapshot()
        first.scale = 3
        env.restore(snapshot)
        assert (env.step(0)[1], first.scale) == (1, 3)


def test_an_array_that_was_returned_is_not_rewound():
    class SharesItsState(Counter):
        def step(self, action):
            self.state = getattr(self, "state", np.zeros(1, int)) + 1
            return self.state, 0.0, False, False, {}

    with envloom.make(lambda: SharesItsState(99)) as env:
        env.reset()
        env.step(0)
        snapshot, kept = env.snapshot(), env.step(0)[0]
        env.restore(snapshot)
        assert (kept[0], env.step(0)[0][0]) == (2, 2)


def test_a_restore_rewinds_no_generator_of_the_callers():
    with mixed(KEPT["Aliases"])() as env:
        env.reset()
        snapshot, draws = env.snapshot(), set()
        for _ in range(9):
            env.restore(snapshot)
            env.step(0)
            draws.add((np.random.rand(), env.action_space.sample()))  # noqa: NPY002
        assert all(len(set(column)) > 1 for column in zip(*draws, strict=True))


def test_tables_of_its_own(tmp_path, missing):
    if not importlib.util.find_spec("pandas"):
        missing("pip install pandas")
    import pandas as pd

    class Trades(Counter):
        def __init__(self):
            super().__init__(9)
            days = pd.date_range("2020-01-01", periods=9)
            self.prices = pd.DataFrame({"close": np.arange(9.0), "name": [*"abcdefghi"]}, days)
            self.held = pd.Series([0, 0], ["cash", "stock"])

        def step(self, action):
            observation, _, *rest = super().step(action)
            self.prices.iloc[0, 0] += self.np_random.random()
            self.held["stock"] += 1
            row = self.prices.loc["2020-01-01"]
            return observation, row["close"] * self.held["stock"] + len(row["name"]), *rest

    assert_resumes(lambda: envloom.make(Trades), tmp_path / "saved")


def test_a_window_on_a_file_in_memory(tmp_path):
    np.save(tmp_path / "prices.npy", np.arange(99.0))

    class Reads(Counter):
        def __init__(self):
            super().__init__(9)
            self.prices = self.rest = np.load(tmp_path / "prices.npy", mmap_mode="r")

        def step(self, action):
            observation, _, *rest = super().step(action)
            self.rest = self.rest[1:]
            return observation, float(self.rest[0]), *rest

    assert_resumes(lambda: envloom.make(Reads), tmp_path / "saved")


def test_contacts_that_are_read_before_a_step(tmp_path):
    from gymnasium.envs.mujoco.hopper_v5 import HopperEnv

    class Touches(HopperEnv):
        def step(self, action):
            depth = float(self.data.contact.dist.sum())
            observation, _, *rest = super().step(action)
            return observation, depth, *rest

    make = functools.partial(envloom.make, lambda: Touches(terminate_when_unhealthy=False))
    assert_resumes(make, tmp_path / "saved", 40)


@pytest.mark.parametrize("steps", [0, 1, 5])
def test_an_info_of_objects_under_gymnasiums_checker(steps, tmp_path):
    class Reports(Counter):
        def reset(self, **keywords):
            return super().reset(**keywords)[0], {"day": datetime.date(2020, 1, 1)}

        def step(self, action):
            return *super().step(action)[:4], {"mood": state_kinds.Mood.CALM}

    with envloom.make(lambda: wrappers.PassiveEnvChecker(Reports(9))) as env:
        env.reset(seed=0)
        play(env, steps)
        env.save(tmp_path / "saved")
        expected = play(env, 20)
        env.load(tmp_path / "saved")
        assert_same(play(env, 20), expected)


def test_an_environment_is_neither_wrapped_nor_patched_nor_watched():
    class Looks(Counter):
        def step(self, action):
            return *super().step(action)[:4], {"watched": sys.getprofile() or sys.gettrace()}

    built = Looks(9)
    built.engine = sqlite3.connect(":memory:")
    attributes, watched = set(vars(built)), sys.getprofile() or sys.gettrace()
    with envloom.make(lambda: built) as env:
        assert env.env is built
        assert set(vars(built)) == attributes
        env.reset()
        assert [env.step(0)[4]["watched"] for _ in range(5)] == [watched] * 5


class SavesItself(Counter):
    def __init__(self):
        super().__init__(99)
        self.engine = sqlite3.connect(":memory:")

    def step(self, action):
        position = self.snapshot_state()["position"] + int(self.np_random.integers(9))
        self.restore_state({"position": position})
        return np.zeros(1, self.observation_space.dtype), position, False, False, {}

    def snapshot_state(self):
        return {"position": self.engine.execute("pragma user_version").fetchone()[0]}

    def restore_state(self, state):
        self.engine.execute(f"pragma user_version = {state['position']}")


def test_an_environment_may_save_itself(tmp_path, monkeypatch):
    assert_resumes(lambda: envloom.make(SavesItself), tmp_path / "saved")
    monkeypatch.setattr(SavesItself, "snapshot_state", lambda self: self.engine)
    with envloom.make(SavesItself) as env:
        env.reset()
        with pytest.raises(envloom.SnapshotError, match=r"snapshot_state\(\) must give plain"):
            env.snapshot()


@pytest.mark.parametrize("label", ["os:system", "subprocess:Popen", "this:s", "builtins:eval"])
def test_a_file_cannot_name_code_that_the_environment_does_not_have(label):
    with mixed(KEPT["Objects"])() as env:
        env.reset()
        play(env, 3)
        snapshot = env.snapshot()
        nodes = snapshot.state["simulator"]["layers"][-1][1]["nodes"]
        next(node for node in nodes if node[:2] == ["code", "support.state_kinds:Link"])[1] = label
        with pytest.raises(envloom.SnapshotError, match="does not have"):
            env.restore(snapshot)
    assert "this" not in sys.modules


def test_classes_of_a_script_resume_at_another_worker_count(tmp_path):
    class Piece:
        def __init__(self, value):
            self.value = value

    class Collects(Counter):
        def step(self, action):
            self.pieces = [*getattr(self, "pieces", []), Piece(self.np_random.random())]
            observation, _, *rest = super().step(action)
            return observation, sum(piece.value for piece in self.pieces), *rest

    counts = itertools.count()
    build = functools.partial(Collects, 7)
    assert_resumes(lambda: envloom.make_vec(build, 2, workers=next(counts)), tmp_path / "saved")


def test_a_native_object_that_a_wrapper_only_calls_is_no_obstacle(tmp_path):
    scale = functools.partial(lambda pick, reward: pick([reward, 0]), operator.itemgetter(0))
    stack = [lambda env: wrappers.TransformReward(env, scale)]
    assert_resumes(lambda: envloom.make("CartPole-v1", wrappers=stack), tmp_path / "saved")


def test_an_object_that_cannot_be_looked_at_stops_only_snapshots():
    class Touchy:
        def __getattribute__(self, name):
            raise OSError("gone")

    def build():
        env = gymnasium.Wrapper(Counter(9))
        env.held = [Touchy()]
        return env

    with envloom.make(build) as env:
        env.reset()
        play(env, 12)
        with pytest.raises(envloom.UnsupportedError, match="gone"):
            env.snapshot()


@pytest.mark.parametrize("name", ["CounterBesideAPath", "Fixtures"])
def test_a_file_of_the_first_release_plays_on(name):
    """It replayed every environment that held more than plain data."""
    make = mixed((KEPT | REFUSED)[name], wrappers=[wrappers.NormalizeReward])
    with make() as env:
        env.reset(seed=4)
        play(env, 5)
        expected = play(env, 20, seed=1)
    with make() as env:
        env.load(Path(__file__).parents[1] / "samples" / f"user-{name}-1.snapshot")
        assert_same(play(env, 20, seed=1), expected)


def test_a_copy_plays_and_saves_on_its_own():
    with envloom.wrap(Mixed([KEPT["Aliases"]])) as env:
        env.reset(seed=0)
        play(env, 3)
        twin = copy.deepcopy(env)
        start = twin.snapshot()
        expected = play(env, 20)
        assert_same(play(twin, 20), expected)
        twin.restore(start)
        assert_same(play(twin, 20), expected)
