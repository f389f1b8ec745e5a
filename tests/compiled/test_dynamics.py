"""The public contract: a user's dynamics, compiled, beside the same code interpreted."""

import multiprocessing
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from gymnasium import spaces

import envloom
from envloom import stages
from envloom.suites import Dynamics
from examples.forage import Forage

from support.replays import assert_resumes, assert_same, play


class Cart(Dynamics):
    """Continuous actions, a Dict observation, and an outcome of its own."""

    info_keys, outcome_keys = ("place",), ("pushes",)

    def __init__(self):
        self.action_space = spaces.Box(-2, 3, (2,))
        parts = {"place": spaces.Box(-99, 99, (2,), np.float64), "side": spaces.Discrete(2)}
        self.observation_space = spaces.Dict(parts)
        self.place, self.pushes, self.drag = np.zeros(2), 0, 0.5

    def reset(self):
        self.place[:], self.pushes = self.rng.normal(0, 1, 2), 0

    def step(self, action):
        self.place *= self.drag
        self.place += action
        self.pushes += 1
        return self.place[0], abs(self.place[1]) > 3, False

    def observe(self, out):
        out[0][:], out[1][0] = self.place, self.place[0] > 0


class Bonus(stages.Stage):
    def step(self, action):
        reward, *ends = self.inner.step(action)
        return reward + self.simulator.rng.random(), *ends


def results(config, steps=250, **options):
    with envloom.make_vec(config, 3, **options) as envs:
        return envs.batched, [envs.reset(seed=2), *play(envs, steps)]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize(
    ("config", "options"),
    [
        (Forage, {"keywords": {"side": 7, "wolves": 9}, "life_loss": True, "noop_max": 4}),
        (
            Forage,
            {"frame_skip": 3, "sticky_actions": 0.3, "frame_stack": 2, "max_episode_steps": 9},
        ),
        (Forage, {"extra_stages": [stages.MaxRepeat(3), Bonus(), stages.Stack(2)]}),
        (
            Cart,
            {"extra_stages": [stages.RescaleActions()], "sticky_actions": 0.5, "frame_stack": 2},
        ),
        (Cart, {"extra_stages": [stages.ActionTable([[0, 3], [1, -2]])], "reward_clip": 0.7}),
    ],
)
def test_compiled_equals_interpreted(config, options, mode):
    is_batched, ours = results(config, workers=0, autoreset_mode=mode, **options)
    is_also_batched, theirs = results(
        config, workers=0, autoreset_mode=mode, tuned=False, **options
    )
    assert (is_batched, is_also_batched) == (True, False)
    assert any("outcome" in step[-1] or "final_info" in step[-1] for step in theirs)
    assert_same(ours, theirs)


def test_workers_and_threads_give_the_same(monkeypatch):
    monkeypatch.setattr("envloom.makers.shards.usable_cores", lambda: 3)
    with (
        envloom.make_vec(Forage, 300) as threaded,
        envloom.make_vec(Forage, 300, workers=2) as apart,
    ):
        assert (threaded.worker_pids, len(apart.worker_pids)) == ([], 2)
        assert_same(*([envs.reset(seed=0), *play(envs, 220)] for envs in (threaded, apart)))


@pytest.mark.parametrize("config", [Forage, Cart])
def test_snapshots_resume_and_pass_to_the_interpreter(config, tmp_path):
    options = {"frame_stack": 2, "sticky_actions": 0.2}
    assert_resumes(lambda: envloom.make(config, **options), tmp_path / "env")
    assert_resumes(lambda: envloom.make_vec(config, 2, **options), tmp_path / "vector")
    with (
        envloom.make(config, **options) as ours,
        envloom.make(config, tuned=False, **options) as plain,
    ):
        assert_same(ours.load(tmp_path / "env"), plain.load(tmp_path / "env"))
        assert_same(play(ours, 50), play(plain, 50))


def test_attributes_are_each_rows_own_and_stay_compiled():
    with envloom.make_vec(Cart, 2) as envs:
        envs.set_attr("drag", [0, 1.0])
        before = envs.reset(seed=0)[0]["place"]
        after = envs.step(np.ones((2, 2)))[0]["place"]
        np.testing.assert_array_equal(after, [[1, 1], before[1] + 1])
        assert envs.get_attr("pushes") == (1, 1)
        assert envs.batched
        with pytest.raises(envloom.ConfigError, match="pushes holds int64"):
            envs.set_attr("pushes", 0.5)


def test_the_limit_is_in_the_spec_and_can_be_replaced():
    assert envloom.make(Forage, frame_skip=2).spec.max_episode_steps == 100
    with envloom.make_vec(Forage, 1, keywords={"wolves": 0}, max_episode_steps=300) as envs:
        envs.reset()
        assert [step[3][0] for step in play(envs, 300)].index(True) == 299


@pytest.mark.parametrize("tuned", [True, False])
def test_a_limit_among_the_attributes_survives_a_restore_and_can_be_set(tuned):
    class Short(Walker):
        def __init__(self):
            super().__init__()
            self.time_limit = 2

    def steps_to_the_end(envs):
        return [envs.step([0])[3][0] for _ in range(6)].index(True) + 1

    with envloom.make_vec(Short, 1, max_episode_steps=5, tuned=tuned, workers=0) as envs:
        envs.reset()
        envs.restore(envs.snapshot())
        assert steps_to_the_end(envs) == 5
        envs.set_attr("time_limit", 3)
        envs.reset()
        assert steps_to_the_end(envs) == 3


class Walker(Dynamics):
    def __init__(self):
        self.observation_space, self.action_space = spaces.Discrete(9), spaces.Discrete(9)
        self.cells, self.total = np.zeros(3, np.int64), 0

    def reset(self):
        self.total = 0

    def step(self, action):
        self.cells[action] += 1
        return 0.0, False, False

    def observe(self, out):
        out[0] = self.total


def test_an_error_names_its_environment_and_leaves_the_threads_usable():
    with envloom.make_vec(Walker, 6) as envs:
        envs.reset()
        with pytest.raises(envloom.WorkerError, match=r"env 4 .*IndexError"):
            envs.step([0, 1, 2, 0, 7, 1])
        envs.reset()
        envs.step([2] * 6)
        assert envs.get_attr("cells")[5].tolist() == [0, 1, 1]


def test_a_float_is_never_cut_to_fit_an_integer():
    class Halves(Walker):
        def reset(self):
            self.total = 0.5

    with pytest.raises(
        envloom.UnsupportedError, match=r"(?s)tuned=False.*self.total began as int64"
    ):
        envloom.make(Halves)


def test_what_a_row_lacks_is_refused():
    with pytest.raises(envloom.UnsupportedError, match="Cart has no lives"):
        envloom.make(Cart, life_loss=True)
    with pytest.raises(envloom.ConfigError, match="no action that does nothing"):
        envloom.make(Cart, noop_max=3)


def python_calls(name, rows, **options):
    """Of each step but the first."""
    with envloom.make_vec(name, rows, **options) as envs:
        envs.reset(seed=0)
        counts = []
        for actions in np.ones((20, rows), int):
            calls = []
            sys.setprofile(lambda *event, calls=calls: calls.append(event[1]))
            envs.step(actions)
            sys.setprofile(None)
            counts.append(len(calls))
    return counts[1:]


@pytest.mark.parametrize(
    ("name", "options"), [("atari/breakout", {"protocol": "baselines"}), (Forage, {})]
)
def test_the_python_calls_of_a_step_do_not_grow_with_the_rows(name, options):
    few, many = (python_calls(name, rows, max_episode_steps=7, **options) for rows in (16, 64))
    assert max(many) == max(few)


def test_nor_do_those_of_a_metric(tmp_path):
    options = {"metrics": {"raw_reward": "max"}}
    few, many = (
        python_calls("MountainCar-v0", rows, record=tmp_path / str(rows), **options)
        for rows in (16, 64)
    )
    assert np.median(many) == np.median(few)


def test_a_handler_that_raises_inside_a_step_leaves_the_vector_usable():
    def ring(*_):
        raise TimeoutError

    options = {"protocol": "baselines", "frame_skip": 16}
    with envloom.make_vec("atari/pong", 16, **options) as envs:
        expected, before = envs.reset(seed=0)[0], signal.signal(signal.SIGALRM, ring)
        try:
            for delay in np.linspace(1e-4, 4e-3, 12):
                with pytest.raises((TimeoutError, envloom.WorkerError)):  # noqa: PT012
                    signal.setitimer(signal.ITIMER_REAL, delay)
                    play(envs, 10_000)
                np.testing.assert_array_equal(envs.reset(seed=0)[0], expected)
        finally:
            signal.signal(signal.SIGALRM, before)


def test_close_ends_the_threads_and_a_fork_is_safe_beside_them(monkeypatch):
    monkeypatch.setattr("envloom.makers.shards.usable_cores", lambda: 3)
    before = threading.active_count()
    with envloom.make_vec("CartPole-v1", 8) as envs:
        envs.reset()
        assert threading.active_count() == before + 2
        child = multiprocessing.get_context("fork").Process(target=results, args=("CartPole-v1", 5))
        child.start()
        child.join(120)
        assert child.exitcode == 0
    assert threading.active_count() == before


@pytest.mark.parametrize("tuned", [True, False])
def test_a_vector_knows_its_seeds(tuned):
    with envloom.make_vec("atari/pong", 2, tuned=tuned, workers=0) as envs:
        envs.reset(seed=5)
        assert envs.np_random_seed == (5, 6)


def test_workers_that_start_at_once_compile_each_piece_once_and_say_so(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")
    script = "import envloom; envloom.make_vec('FrozenLake-v1', 3, workers=3).close()"
    first, second = (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    saved = [line for line in first.stdout.splitlines() if "data saved" in line]
    assert len(saved) == len(set(saved)) > 0
    assert first.stderr.count("Compiling") == 1
    assert "saved" not in second.stdout
    assert "Compiling" not in second.stderr
