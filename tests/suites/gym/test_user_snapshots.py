"""Users' environments: each snapshot plays on as the unbroken run does, or is refused by name."""

import argparse
import copy
import functools
import itertools
import operator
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
from envloom.suites.gym.objects import set_layout

from support.counter import Counter
from support.replays import assert_resumes, assert_same, play
from support.state_kinds import KEPT, REFUSED, Mixed


def mixed(*ways, **options):
    return lambda: envloom.make(functools.partial(Mixed, ways), **options)


@pytest.mark.parametrize("before", [1, 23])
@pytest.mark.parametrize("name", KEPT)
def test_each_kind_of_state_is_kept(name, before, tmp_path):
    assert_resumes(mixed(KEPT[name]), tmp_path / "saved", before)


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_kept_is_named_and_play_goes_on(name, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    with mixed(REFUSED[name])() as env:
        env.reset(seed=0)
        play(env, 2)
        with pytest.raises(envloom.UnsupportedError, match=REFUSED[name].words):
            env.snapshot()
        play(env, 12)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_mix_of_state_is_exact_or_refused(seed, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    chance = random.Random(seed)
    ways = chance.sample(list(KEPT.values()), chance.randint(2, 7))
    bad = chance.sample(list(REFUSED.values()), seed % 4 == 0)
    stack = [wrappers.NormalizeReward, lambda env: wrappers.StickyAction(env, 0.3)]
    make = mixed(*ways, *bad, wrappers=chance.sample(stack, chance.randint(0, 2)))
    resumes = functools.partial(assert_resumes, make, tmp_path / "saved", chance.randint(1, 30))
    if bad:
        with pytest.raises(envloom.UnsupportedError, match=bad[0].words):
            resumes()
    else:
        resumes()


@pytest.mark.parametrize("seed", range(30))
def test_a_set_keeps_its_order_through_any_later_changes(seed):
    chance = random.Random(seed)

    def change(*sets):
        for _ in range(chance.choice([3, 30, 400])):
            member, verb = chance.randrange(600), chance.choice(["add", "add", "discard", "pop"])
            for one in sets:
                getattr(one, verb)(member) if verb != "pop" else one and one.pop()

    original, twin = set(), {"stale"}
    change(original)
    set_layout.refill(twin, list(original), set_layout.layout_of(original))
    for _ in range(3):
        change(original, twin)
        assert list(twin) == list(original)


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
            assert "before reset" not in snapshot.state["simulator"]["layers"][-1][1], name
            snapshot.save(tmp_path / str(at))
            expected = play(env, 2 * steps, seed=1)
            env.restore(snapshot)
            assert_same(play(env, 2 * steps, seed=1), expected, name)
        cases.append((outside(name), tmp_path / str(at), 2 * steps, expected))
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    given = cloudpickle.dumps(cases)
    cloudpickle.unregister_pickle_by_value(sys.modules[__name__])
    script = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r})\n{RESUME}"
    subprocess.run([sys.executable, "-c", script], input=given, check=True)


class DrawsGravity(gymnasium.Wrapper):
    def reset(self, **keywords):
        result = self.env.reset(**keywords)
        self.unwrapped.model.opt.gravity[2] = -self.np_random.uniform(5, 15)
        self.unwrapped.model.opt.timestep *= 1.01
        self.height = self.unwrapped.data.qpos[1:2]
        return result

    def step(self, action):
        observation, _, *rest = self.env.step(action)
        return observation, float(self.height[0]), *rest


def own_hopper():
    from gymnasium.envs.mujoco.hopper_v5 import HopperEnv

    return DrawsGravity(type("OwnHopper", (HopperEnv,), {"__module__": __name__})())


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


class Borrows(gymnasium.Wrapper):
    def reset(self, **keywords):
        result = self.env.reset(**keywords)
        self.bag, self.generator = self.unwrapped.ways[0].bag, self.np_random
        return result

    def step(self, action):
        self.bag.append(self.generator.random() + self.np_random.random())
        return self.env.step(action)


def test_what_a_wrapper_shares_with_the_environment_stays_shared(tmp_path):
    assert_resumes(mixed(KEPT["Aliases"], wrappers=[Borrows]), tmp_path / "above")
    assert_resumes(lambda: envloom.make(lambda: Borrows(Mixed([KEPT["Aliases"]]))), tmp_path / "in")


class Slips(gymnasium.ActionWrapper):
    def action(self, action):
        return self.action_space.sample() if self.np_random.random() < 0.5 else action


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


def test_what_the_caller_hands_over_later_stays_shared():
    with envloom.wrap(Scaled(None)) as env:
        settings = env.unwrapped.settings = argparse.Namespace(scale=1)
        generator = env.unwrapped.generator = np.random.default_rng(0)
        env.reset()
        snapshot = env.snapshot()
        for scale in (2, 3):
            env.restore(snapshot)
            assert settings.scale == 1
            settings.scale = scale
            assert env.step(0)[1] == scale
            env.snapshot()
            draws = [env.unwrapped.generator.random(), generator.random()]
            assert draws == np.random.default_rng(0).random(2).tolist()


def test_what_the_environment_has_let_go_of_stays_the_callers():
    with envloom.wrap(Scaled(None)) as env:
        first = env.unwrapped.settings = argparse.Namespace(scale=1)
        env.reset()
        snapshot = env.snapshot()
        second = env.unwrapped.settings = argparse.Namespace(scale=2)
        first.scale = 3
        env.restore(snapshot)
        assert (env.step(0)[1], first.scale, second.scale) == (1, 3, 2)


def test_an_iterator_that_environments_share_is_refused():
    levels = itertools.count()
    with envloom.make_vec(lambda: Scaled(levels), 2, workers=0) as envs:
        envs.reset()
        with pytest.raises(envloom.UnsupportedError, match="'settings' is an iterator"):
            envs.snapshot()


_heights = np.zeros(2**18)


class DigsLate(Counter):
    def step(self, action):
        observation, _, *rest = super().step(action)
        _heights[0] += observation[0] > 9
        return observation, _heights[0], *rest


def test_a_large_global_that_first_changes_after_the_snapshot():
    with envloom.make(lambda: DigsLate(99)) as env:
        env.reset()
        snapshot, expected = env.snapshot(), play(env, 20)
        env.restore(snapshot)
        assert_same(play(env, 20), expected)


def test_a_restore_rewinds_no_generator_of_the_callers():
    with mixed(KEPT["Fixtures"])() as env:
        env.reset()
        snapshot, draws = env.snapshot(), set()
        for _ in range(9):
            env.restore(snapshot)
            env.step(0)
            draws.add((np.random.rand(), env.action_space.sample()))  # noqa: NPY002
        assert all(len(set(column)) > 1 for column in zip(*draws, strict=True))


class DrawsLate(Counter):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, random.random() if observation[0] > 40 else 0.0, *rest


def test_a_global_generator_that_is_first_drawn_from_after_the_snapshot(tmp_path):
    assert_resumes(lambda: envloom.make(lambda: DrawsLate(99)), tmp_path / "saved", 3)


def test_also_after_a_restore_and_a_draw_of_the_callers():
    with envloom.make(lambda: DrawsLate(99)) as env:
        env.reset()
        env.restore(env.snapshot())
        env.step(0)
        random.random()
        snapshot, expected = env.snapshot(), play(env, 60)
        env.restore(snapshot)
        assert_same(play(env, 60), expected)


class Noisy(gymnasium.RewardWrapper):
    steps = 0

    def reward(self, reward):
        self.steps += 1
        return reward + (random.gauss() if self.steps > 50 else 0)


@pytest.mark.parametrize("has_spare", [False, True])
def test_also_by_two_layers_or_from_a_spare_normal_number(has_spare, tmp_path):
    random.seed(0)
    for _ in range(has_spare):
        random.gauss()
    make = functools.partial(envloom.make, lambda: Noisy(Counter(99)), wrappers=[Noisy])
    assert_resumes(make, tmp_path / "saved", 3)


@pytest.mark.parametrize("workers", [0, 1])
def test_however_long_after(workers):
    class DrawsLater(gymnasium.Wrapper):
        steps = 0

        def step(self, action):
            self.steps += 1
            observation, _, *rest = self.env.step(action)
            return observation, random.random() if self.steps > 10_050 else 0.0, *rest

    with envloom.make_vec("toy/counter", 1, wrappers=[DrawsLater], workers=workers) as envs:
        envs.reset()
        snapshot, scores = envs.snapshot(), []
        for _ in range(2):
            envs.restore(snapshot)
            score = 0
            while not score:
                score = envs.step([0])[1][0]
            scores.append(score)
        assert scores[0] == scores[1]


def test_a_draw_inside_a_library_is_seen():
    from scipy import stats

    noise = stats.norm().rvs
    with envloom.make(lambda: wrappers.TransformReward(Counter(9), lambda _: noise())) as env:
        env.reset()
        env.step(0)
        with pytest.raises(envloom.SnapshotError, match=r"numpy\.random"):
            env.snapshot()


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
        nodes = snapshot.state["simulator"]["layers"][-1][1]["now"]["nodes"]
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
    with mixed(KEPT[name], wrappers=[wrappers.NormalizeReward])() as env:
        env.reset(seed=4)
        play(env, 5)
        expected = play(env, 20, seed=1)
    with mixed(KEPT[name], wrappers=[wrappers.NormalizeReward])() as env:
        env.load(Path(__file__).parents[2] / "samples" / f"user-{name}-1.snapshot")
        assert_same(play(env, 20, seed=1), expected)
        env.restore(env.snapshot())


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
