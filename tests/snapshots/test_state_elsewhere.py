"""State outside an environment is left alone, or refused by name if steps change and read it."""

import collections
import functools
import heapq
import importlib.util
import itertools
import os
import random
import sqlite3
import string
import time
import uuid

import cv2
import gymnasium
import numba
import numpy as np
import pytest
from scipy import stats

import envloom

from support.counter import Counter
from support.replays import assert_resumes, assert_same, play
from support.state_kinds import Mixed, Way

TALLY, HEAP, GENERATOR = np.zeros(1), [], np.random.default_rng(0)
HERO, STATES = {"health": 3, "bag": []}, []
DATABASE = sqlite3.connect(":memory:")


@functools.cache
def visits_of(cell):
    return []


@functools.lru_cache(maxsize=9)
def level(number):
    return time.perf_counter_ns() % 1000


@numba.njit
def compiled_draw():
    return np.random.random()  # noqa: NPY002


def edits_a_cached_result(self, env, action):
    visits_of(action).append(1)
    return len(visits_of(action))


def caches_what_cannot_be_made_again(self, env, action):
    return level(0)


def counts_in_the_environment(self, env, action):
    os.environ["TALLY"] = str(int(os.environ["TALLY"]) + 1)
    return int(os.environ["TALLY"])


def reads_the_clock(self, env, action):
    return np.random.default_rng(time.time_ns()).random()


def names_at_random(self, env, action):
    return uuid.uuid4().int % 1000


def draws_in_numba(self, env, action):
    return compiled_draw()


def draws_in_opencv(self, env, action):
    return cv2.randu(np.zeros((1, 1)), 0, 1)[0, 0]


def makes_up_a_global(self, env, action):
    globals()[f"seen {action}"] = globals().get(f"seen {action}", 0) + 1
    return globals()[f"seen {action}"]


def counts_on_a_librarys_module(self, env, action):
    string.tally += 1
    return string.tally


def is_unseeded_late_in_an_episode(self, env, action):
    return np.random.default_rng().random() if env.steps > 7 else 0


def draws_in_scipy(self, env, action):
    return stats.norm.rvs()


def imports_its_generator(self, env, action):
    from random import choice

    return choice([0, 1]) if env.steps > 99 else 0


def counts_through_another_name(self, env, action):
    tally = TALLY if action else np.zeros(1)
    tally += 1
    return tally[0]


def raised(cells):
    cells[0] += 1
    return cells[0]


def counts_in_a_helper(self, env, action):
    return raised(TALLY)


def counts_in_a_view(self, env, action):
    self.cells = TALLY[:1]
    self.cells += 1
    return self.cells[0]


def pushes_on_a_heap(self, env, action):
    heapq.heappush(HEAP, action)
    return HEAP[0]


def draws_from_a_global(self, env, action):
    return GENERATOR.random()


def asks_a_global_engine(self, env, action):
    return DATABASE.execute("select 1").fetchone()[0]


class Monster:
    born = 0

    def __init__(self):
        type(self).born += 1
        self.number = type(self).born


def numbers_what_it_makes(self, env, action):
    return Monster().number


def draws_from_a_distribution(self, env, action):
    return stats.norm(0, 1).rvs()


def shaken(number):
    return number + random.random()


def passes_on_a_function_that_draws(self, env, action):
    return sum(map(shaken, [action]))


def dealt(rng=None):
    return np.random.rand() if rng is None else rng.random()  # noqa: NPY002


def forgets_to_hand_over_its_generator(self, env, action):
    return dealt(env.np_random) + dealt()


def edits_inside_a_shallow_copy(self, env, action):
    self.hero = dict(HERO)
    self.hero["bag"].append(action)
    return len(self.hero["bag"])


def takes_the_nearest_in_a_set(self, env, action):
    self.cells = {action, 8}
    return min(self.cells, key=lambda cell: cell % 8)


def keeps_the_last_in_a_set(self, env, action):
    self.cells = {action, 8}
    for cell in self.cells - {1}:
        last = cell
    return last


def leaves_a_set_early(self, env, action):
    self.cells, marks = {action, 8}, np.zeros(9)
    for cell in self.cells:
        marks[cell] = 1
        break
    return marks[8]


def adds_up_a_set_of_floats(self, env, action):
    self.cells = {action + 1, 8}
    return sum(1 / cell for cell in self.cells)


ELSEWHERE = {
    edits_a_cached_result: "visits_of",
    caches_what_cannot_be_made_again: "perf_counter_ns",
    counts_in_the_environment: r"os\.environ",
    reads_the_clock: "time_ns",
    names_at_random: "uuid",
    draws_in_numba: "compiled_draw",
    draws_in_opencv: "cv2.randu",
    makes_up_a_global: "globals",
    counts_on_a_librarys_module: "string.tally",
    is_unseeded_late_in_an_episode: "default_rng",
    draws_in_scipy: "rvs",
    imports_its_generator: "global generator of random",
    counts_through_another_name: "TALLY",
    counts_in_a_helper: "raised changes 'cells",
    counts_in_a_view: "cells",
    pushes_on_a_heap: "HEAP",
    draws_from_a_global: "GENERATOR",
    asks_a_global_engine: "DATABASE",
    numbers_what_it_makes: "born",
    draws_from_a_distribution: "rvs",
    passes_on_a_function_that_draws: "shaken uses",
    forgets_to_hand_over_its_generator: "handed no generator",
    edits_inside_a_shallow_copy: "bag",
    takes_the_nearest_in_a_set: "cells' is a set",
    keeps_the_last_in_a_set: "cells' is a set",
    leaves_a_set_early: "cells' is a set",
    adds_up_a_set_of_floats: "cells' is a set",
}


@pytest.mark.parametrize("move", ELSEWHERE, ids=lambda move: move.__name__)
def test_it_is_refused_each_time_and_named(move, monkeypatch):
    monkeypatch.setenv("TALLY", "0")
    monkeypatch.setattr(string, "tally", 0, raising=False)
    with envloom.make(functools.partial(Mixed, [type("Hides", (Way,), {"move": move})])) as env:
        env.reset(seed=0)
        for _ in range(2):
            play(env, 3)
            with pytest.raises(envloom.UnsupportedError, match=ELSEWHERE[move]):
                env.snapshot()


def test_what_only_reads_copies_or_logs_to_the_outside_is_saved(tmp_path):
    class Careful(Way):
        def begin(self, env):
            random.seed(0)
            self.hero, self.place = dict(HERO), TALLY.copy()

        def move(self, env, action):
            self.hero["health"] -= action
            self.place = self.place + dealt(rng=env.np_random)
            STATES.append(self.place)
            return self.hero["health"] + self.place[0]

    assert_resumes(lambda: envloom.make(functools.partial(Mixed, [Careful])), tmp_path / "saved")


def test_a_network_and_a_graph_of_its_own(tmp_path, missing):
    if not importlib.util.find_spec("torch"):
        missing("pip install torch")
    import networkx
    import torch

    class Dreams(Way):
        def build(self, env):
            self.network, self.hidden = torch.nn.Linear(2, 2), torch.zeros(2)
            self.roads = networkx.path_graph(7)

        def move(self, env, action):
            self.roads.add_edge(0, action)
            self.hidden = self.network(self.hidden + action).detach()
            return self.hidden.sum().item() + networkx.shortest_path_length(self.roads, 0, 6)

    assert_resumes(lambda: envloom.make(functools.partial(Mixed, [Dreams])), tmp_path / "saved")


class Bonus(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward + time.time_ns() % 1000


@pytest.mark.parametrize("workers", [0, 1])
def test_only_the_last_of_many_tasks_is_inexact(workers):
    class Draws(Counter):
        def step(self, action):
            observation, _, *rest = super().step(action)
            return observation, random.random(), *rest

    tasks = [functools.partial(kind, 9) for kind in [Counter] * 15 + [Draws]]
    with envloom.make_vec(tasks, workers=workers) as envs:
        envs.reset(seed=0)
        with pytest.raises(envloom.UnsupportedError, match=r"Draws\.step uses 'random\.random'"):
            envs.snapshot()


def test_a_wrapper_whose_reward_is_the_time():
    with envloom.make("CartPole-v1", wrappers=[Bonus]) as env:
        env.reset(seed=0)
        with pytest.raises(envloom.UnsupportedError, match="time_ns"):
            env.snapshot()


def test_the_time_in_an_info_and_a_log_are_no_state_and_no_step_is_played(tmp_path):
    class Logged(gymnasium.Wrapper):
        def step(self, action):
            with (tmp_path / "log").open("a") as log:
                log.write(".")
            *results, info = self.env.step(action)
            return *results, {**info, "seconds": time.time()}

    with envloom.make("CartPole-v1", wrappers=[Logged]) as env:
        env.reset(seed=0)
        snapshot, expected = env.snapshot(), play(env, 4)
        env.restore(snapshot)
        assert_same(play(env, 4), expected)
    assert (tmp_path / "log").read_text() == "." * 8


class Agent:
    def __init__(self):
        self.table, self.seen, self.rng = np.zeros(3), [], np.random.default_rng(0)

    def length(self):
        return self.table.sum()

    def note(self):
        self.seen.append(1)
        return self.length()

    def step(self):
        self.table += 1 + self.rng.integers(1)
        return self.length()

    __call__ = length


class Asks(Counter):
    def __init__(self, ask):
        super().__init__(99)
        self.ask = ask

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, self.ask(), *rest


HOLDERS = {
    "method": lambda agent: envloom.make(lambda: Asks(agent.length)),
    "partial": lambda agent: envloom.make(functools.partial(Asks, agent.length)),
    "closure": lambda agent: envloom.make(lambda: Asks(lambda: agent.table.sum())),
    "object": lambda agent: envloom.make(lambda: Asks(agent)),
    "array": lambda agent: envloom.make(functools.partial(Asks, agent.table.sum)),
    "log": lambda agent: envloom.make(lambda: Asks(agent.note)),
    "wrapped method": lambda agent: envloom.wrap(Asks(agent.length)),
    "wrapped closure": lambda agent: envloom.wrap(Asks(lambda: agent.length() + 0)),
    "wrapped partial": lambda agent: envloom.wrap(Asks(functools.partial(Agent.length, agent))),
    "wrapper": lambda agent: envloom.make(
        functools.partial(Counter, 99),
        wrappers=[lambda env: gymnasium.wrappers.TransformReward(env, lambda _: agent.length())],
    ),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_the_callers_learner_is_left_alone_and_still_asked(holder):
    agent = Agent()
    with HOLDERS[holder](agent) as env:
        env.reset()
        snapshot = env.snapshot()
        for learnt in (3, 6):
            env.step(0)
            agent.step()
            assert env.restore(snapshot)[0] == 0
            assert agent.length() == env.step(0)[1] == learnt


@pytest.mark.parametrize(
    "state",
    [
        lambda: Agent().step,
        lambda: collections.deque(range(9)).popleft,
        lambda: np.random.default_rng(0).random,
        lambda: functools.partial(next, itertools.count()),
    ],
)
def test_an_object_of_the_callers_that_steps_change_and_read_is_refused(state):
    with envloom.make_vec(functools.partial(Asks, state()), 2, workers=0) as envs:
        envs.reset()
        with pytest.raises(envloom.UnsupportedError, match="outside the environment"):
            envs.snapshot()


def test_a_count_on_the_class_is_refused_in_each_row():
    class Anneals(Counter):
        total = 0

        def step(self, action):
            Anneals.total += 1
            observation, _, *rest = super().step(action)
            return observation, 1 / self.total, *rest

    with envloom.make_vec(lambda: Anneals(9), 2, workers=0) as envs:
        envs.reset()
        for row in (0, 1):
            with pytest.raises(envloom.UnsupportedError, match=r"Anneals\.total"):
                envs.snapshot(env_ids=[row])


def test_an_open_transaction_is_untouched(tmp_path):
    database = sqlite3.connect(tmp_path / "results")
    database.execute("create table scores (score)")
    database.execute("insert into scores values (1)")
    with envloom.make(lambda: Counter(9)) as env:
        env.reset()
        env.restore(env.snapshot())
    assert (tmp_path / "results-journal").exists()
    database.commit()
    assert database.execute("select * from scores").fetchall() == [(1,)]


def test_two_methods_answer_only_for_what_they_save(tmp_path):
    class SavesPythons(gymnasium.Wrapper):
        def snapshot_state(self):
            return random.getstate()

        def restore_state(self, state):
            random.setstate(state)

    class SavesNothing(SavesPythons):
        def snapshot_state(self):
            return None

    def make(wrapper):
        return envloom.make(lambda: wrapper(Asks(lambda: random.random() + 0)))

    assert_resumes(lambda: make(SavesPythons), tmp_path / "saved")
    with pytest.raises(envloom.UnsupportedError, match="global generator of random"):
        assert_resumes(lambda: make(SavesNothing), tmp_path / "saved")
