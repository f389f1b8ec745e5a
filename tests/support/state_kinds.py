"""Ways in which an environment can hold state, and an environment made of any mix of them.

Each way has `build` for the constructor, `begin` for a reset, and `move`, which gives a number.
Stored snapshots name this code, so add ways and change none.
"""

import collections
import csv
import ctypes
import dataclasses
import enum
import functools
import heapq
import io
import itertools
import logging
import os
import queue
import random
import sqlite3
import threading
from pathlib import Path

import gymnasium
import numpy as np

KEPT, REFUSED = {}, {}


def kept(kind):
    KEPT[kind.__name__] = kind
    return kind


def refused(words):
    def register(kind):
        REFUSED[kind.__name__], kind.words = kind, words
        return kind

    return register


class Way:
    def build(self, env):
        pass

    def begin(self, env):
        pass


class Mixed(gymnasium.Env):
    def __init__(self, ways):
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (len(ways),), np.float64)
        self.action_space = gymnasium.spaces.Discrete(7)
        self.ways = [way() for way in ways]
        for way in self.ways:
            way.build(self)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        for way in self.ways:
            way.begin(self)
        return np.zeros(len(self.ways)), {}

    def step(self, action):
        self.steps += 1
        numbers = np.array([way.move(self, int(action)) for way in self.ways], np.float64)
        return numbers, float(numbers.sum()), self.steps == 9, False, {}


@kept
class CounterBesideAPath(Way):
    def build(self, env):
        self.folder, self.episodes = Path("levels"), 0

    def begin(self, env):
        self.episodes += 1

    def move(self, env, action):
        return self.episodes


@kept
class Rectangle(Way):
    def build(self, env):
        import pygame

        self.box, self.trail = pygame.Rect(0, 0, 2, 2), pygame.Surface((9, 1))

    def move(self, env, action):
        self.box.x += action
        self.trail.set_at((action, 0), (self.box.x % 256, 0, 0))
        return self.box.x + self.trail.get_at((3, 0)).r


@kept
class Views(Way):
    def begin(self, env):
        self.state = np.asfortranarray(env.np_random.random((3, 4)))
        self.position, self.backwards = self.state[1, :2], self.state.T[::-1]

    def move(self, env, action):
        self.position += action
        self.backwards[3] *= 0.5
        return self.state.sum()


@kept
class Aliases(Way):
    def begin(self, env):
        self.bag = []
        self.nested = {"bag": (self.bag, self.bag)}
        self.nested["itself"] = self.nested
        self.put = self.bag.append

    def move(self, env, action):
        self.put(action)
        return sum(self.nested["itself"]["bag"][1])


@refused(r"\.cells' is a set")
class SetInOrder(Way):
    def build(self, env):
        self.cells = set()

    def move(self, env, action):
        self.cells.update((int(x), action) for x in env.np_random.integers(40, size=9))
        popped = [self.cells.pop() for _ in range(min(action, len(self.cells)))]
        return sum(at * x for at, (x, _) in enumerate([*popped, *self.cells]))


@kept
class WordsLookedUp(Way):
    def build(self, env):
        self.words, self.by_parity = set(), [set(), set()]

    def move(self, env, action):
        was_seen = f"word {action}" in self.words
        self.words.add(f"word {action}")
        self.by_parity[0].add(f"word {action // 2}")
        return was_seen + len(self.words) + len(self.by_parity[0])


@kept
class ClosureOfTheConstructor(Way):
    def build(self, env):
        total, drawn = 0, np.random.default_rng().random(1)

        def add(amount):
            nonlocal total
            total += amount
            return total + drawn[0]

        self.add = add

    def move(self, env, action):
        return self.add(action)


@kept
class ClosuresOfAnEpisode(Way):
    def begin(self, env):
        total = env.np_random.random()

        def raise_by(amount):
            nonlocal total
            total += amount

        self.raise_by, self.level = functools.partial(raise_by), lambda: total

    def move(self, env, action):
        self.raise_by(action)
        return self.level()


@refused(r"changes 'self.(visits|__class__.latest)")
class ClassAttributes(Way):
    visits = collections.Counter()  # noqa: RUF012

    def move(self, env, action):
        self.visits[action] += 1
        type(self).latest = getattr(type(self), "latest", 0) // 2 + action
        return self.visits[action] + self.latest


_total = 0
_heights = np.zeros(7)


@refused("changes '(_total|_heights|calls)")
class Globals(Way):
    def move(self, env, action, calls=[]):  # noqa: B006
        global _total
        _total += action
        _heights[action] += 1
        calls.append(action)
        return _total + _heights.max() + len(calls)


class Tally:
    instance = None

    def __new__(cls):
        if cls.instance is None:
            cls.instance = super().__new__(cls)
            cls.instance.sum = 0
        return cls.instance


@refused("'(calls|Tally|cls).* outside")
class SingletonAndKeywordDefault(Way):
    def move(self, env, action, *, calls=[]):  # noqa: B006
        calls.append(action)
        Tally().sum += action
        return Tally().sum + len(calls)


@functools.cache
def square(number):
    return number**2


@kept
class CacheOfAPureFunction(Way):
    def move(self, env, action):
        return square(action + env.steps)


power_of_two = functools.cache(functools.partial(pow, 2))


@kept
class CacheWithoutAName(Way):
    def move(self, env, action):
        return power_of_two(action)


@kept
class GeneratorsOfSpaces(Way):
    def build(self, env):
        self.goals = gymnasium.spaces.Tuple([gymnasium.spaces.Discrete(99)])

    def move(self, env, action):
        return self.goals.sample()[0] + (env.action_space.sample() if env.steps > 5 else 0)


@kept
class OwnGenerators(Way):
    def build(self, env):
        self.python, self.legacy = random.Random(), np.random.RandomState()

    def begin(self, env):
        self.borrowed = env.np_random

    def move(self, env, action):
        child = self.borrowed.spawn(1)[0]
        draws = self.python.gauss(), self.legacy.normal(), self.borrowed.random(), child.random()
        return sum(draws) + env.np_random.random()


class Mood(enum.Enum):
    CALM, WILD = 1, 2


@dataclasses.dataclass(frozen=True, order=True)
class Cell:
    x: int


Pair = collections.namedtuple("Pair", "mood cell")


class Link:
    __slots__ = ("next", "value")


@kept
class Objects(Way):
    def begin(self, env):
        self.head, self.heap = None, []
        self.by_cell = collections.defaultdict(list)

    def move(self, env, action):
        link, cell = Link(), Cell(action)
        link.next, link.value, self.head = self.head, action, link
        self.by_cell[cell].append(Pair(Mood(1 + action % 2), cell))
        heapq.heappush(self.heap, cell)
        moods = sum(pair.mood is Mood.WILD for pair in self.by_cell[cell])
        return moods + self.heap[0].x + (link.next.value if link.next else 0)


@kept
class Iterators(Way):
    def build(self, env):
        self.ticks, self.turns = itertools.count(), itertools.cycle([3, 1, 4, 1, 5])

    def begin(self, env):
        self.deck = iter(env.np_random.permutation(20).tolist())

    def move(self, env, action):
        return next(self.ticks) + next(self.turns) + next(self.deck)


@kept
class Buffers(Way):
    def build(self, env):
        self.raw, self.text, self.local = ctypes.c_int(), io.StringIO(), threading.local()
        self.records = np.zeros(2, [("at", "M8[s]"), ("count", "i4")])
        self.things = np.array([[], None], object)
        self.waiting = queue.Queue()

    def move(self, env, action):
        self.raw.value += action
        self.text.write("a" * action)
        self.local.sum = getattr(self.local, "sum", 0) + action
        self.records["count"] += action
        self.things[0].append(action)
        self.waiting.put(action)
        counts = self.records["count"][1], len(self.things[0]), self.waiting.qsize()
        return self.raw.value + self.text.tell() + self.local.sum + sum(counts)


@refused(r"global generator of numpy\.random")
class Fixtures(Way):
    def build(self, env):
        self.log, self.lock = logging.getLogger("mixed"), threading.Lock()
        self.noise = 0

    def move(self, env, action):
        with self.lock:
            self.log.debug("moved")
        return np.random.rand() if self.noise else action  # noqa: NPY002


@refused("engine' holds a Connection")
class CounterBesideAnEngine(Way):
    def build(self, env):
        self.engine, self.episodes = sqlite3.connect(":memory:"), 0

    def begin(self, env):
        self.episodes += 1
        self.engine.execute(f"pragma user_version = {self.episodes}")

    def move(self, env, action):
        (position,) = self.engine.execute("pragma user_version").fetchone()
        self.engine.execute(f"pragma user_version = {position + action}")
        return position


@refused("script' holds a generator")
class ScriptOfAnEpisode(Way):
    def begin(self, env):
        self.script = (int(env.np_random.integers(9)) + at for at in range(20))

    def move(self, env, action):
        return next(self.script)


@refused(r"global generator of numpy\.random")
class NumpysGenerator(Way):
    def move(self, env, action):
        return np.random.rand()  # noqa: NPY002


@refused("global generator of random")
class PythonsGenerator(Way):
    def begin(self, env):
        self.goal = random.random()

    def move(self, env, action):
        return self.goal


@refused(r"random\.default_rng")
class NewGenerators(Way):
    def move(self, env, action):
        return np.random.default_rng().random()


@refused(r"os\.urandom")
class SystemsRandomness(Way):
    def move(self, env, action):
        return os.urandom(1)[0]


@refused(r"\.names' is a set")
class WordsInOrder(Way):
    def build(self, env):
        self.names = {"key", "door", "lamp"}

    def move(self, env, action):
        return len(next(iter(self.names)))


@refused(r"\.creatures' is a set")
class ObjectsInOrder(Way):
    def begin(self, env):
        self.creatures = {Link() for _ in range(5)}
        for creature in self.creatures:
            creature.value = env.np_random.random()

    def move(self, env, action):
        return next(iter(self.creatures)).value


@refused(r"\.levels' holds a generator")
class ScriptOfAllEpisodes(Way):
    def build(self, env):
        self.levels = (level for level in itertools.count())

    def begin(self, env):
        self.level = next(self.levels)

    def move(self, env, action):
        return self.level


@kept
class CellsInSets(Way):
    def begin(self, env):
        self.coins = {(int(x), int(y)) for x, y in env.np_random.integers(7, size=(20, 2))}
        self.visited, self.recent = set(), collections.deque(maxlen=3)

    def move(self, env, action):
        here = action, env.steps % 7
        self.recent.append(here)
        self.visited |= {here}
        self.coins.discard(here)
        picture = np.zeros((7, 7))
        for x, y in self.coins:
            picture[x, y] = 1
        left = sorted(self.coins - self.visited)
        nearest = min((abs(x - action) for x, _ in self.coins), default=0)
        is_near = any(cell in self.coins for cell in self.recent)
        return picture[action].sum() + len(left) + nearest + is_near + sum(1 for _ in self.visited)


class Phase:
    def __init__(self, pay):
        self.pay = pay


DAY, NIGHT = Phase(1), Phase(2)
LEVELS = [np.arange(7.0), np.arange(7.0) ** 2]
LOG = []


@kept
class ConstantsOfTheModule(Way):
    def begin(self, env):
        self.phase, self.level = DAY, LEVELS[env.np_random.integers(2)][::-1]
        self.copy = LEVELS[0].copy()

    def move(self, env, action):
        self.phase = NIGHT if self.phase is DAY else DAY
        self.copy[action] += 1
        reward = self.level[action]
        reward += self.phase.pay
        return reward + self.copy.sum()


@kept
class WritesOnly(Way):
    moves = 0

    def build(self, env):
        self.log, self.lock = logging.getLogger("mixed"), threading.Lock()

    def move(self, env, action):
        with self.lock:
            self.log.debug("moved")
        LOG.append(action)
        WritesOnly.moves += 1
        return action


def goal_at(place):
    return lambda action: abs(action - place[0])


@kept
class FunctionsOfAnEpisode(Way):
    def begin(self, env):
        self.distance = goal_at(env.np_random.random(1))
        self.draw = np.random.default_rng(env.np_random.integers(99)).random

    def move(self, env, action):
        return self.distance(action) + self.draw()


@refused(r"\.rows' holds a reader")
class RowsOfAFile(Way):
    def build(self, env):
        self.rows = csv.reader(str(number) for number in itertools.count())

    def move(self, env, action):
        return int(next(self.rows)[0])
