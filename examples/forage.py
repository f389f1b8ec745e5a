"""An environment in plain Python over arrays, which envloom compiles and steps on threads.

python examples/forage.py
"""

import numpy as np
from gymnasium import spaces

import envloom
from envloom.suites import Dynamics

MOVES = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
SIGHT = 3


class Forage(Dynamics):
    """Collect berries on a grid that wraps around, and avoid the wolves."""

    info_keys = ("berries",)

    def __init__(self, side=12, wolves=3):
        self.observation_space = spaces.Box(0, 1, (2 * SIGHT + 1, 2 * SIGHT + 1, 2), np.uint8)
        self.action_space = spaces.Discrete(len(MOVES))
        self.time_limit, self.noop_action = 200, 0
        self.side, self.y, self.x, self.lives, self.berries = side, 0, 0, 3, 0
        self.bushes = np.zeros((side, side), np.uint8)
        self.wolves = np.zeros((wolves, 2), np.int64)

    def reset(self):
        self.y, self.x, self.lives, self.berries = 0, 0, 3, 0
        for y in range(self.side):
            for x in range(self.side):
                self.bushes[y, x] = self.rng.random() < 0.2
        self.wolves[:] = self.side // 2

    def step(self, action):
        self.y, self.x = self.moved(self.y, self.x, action)
        reward = float(self.bushes[self.y, self.x])
        self.berries += int(reward)
        self.bushes[self.y, self.x] = 0
        for wolf in self.wolves:
            wolf[0], wolf[1] = self.moved(wolf[0], wolf[1], int(self.rng.random() * len(MOVES)))
            if wolf[0] == self.y and wolf[1] == self.x:
                self.lives -= 1
        return reward, self.lives <= 0, False

    def observe(self, out):
        for row in range(len(out)):
            for column in range(len(out)):
                y, x = self.wrapped(self.y + row - SIGHT), self.wrapped(self.x + column - SIGHT)
                out[row, column, 0], out[row, column, 1] = self.bushes[y, x], 0
        for wolf in self.wolves:
            row, column = (
                self.wrapped(wolf[0] - self.y + SIGHT),
                self.wrapped(wolf[1] - self.x + SIGHT),
            )
            if row < len(out) and column < len(out):
                out[row, column, 1] = 1

    def moved(self, y, x, action):
        return self.wrapped(y + MOVES[action][0]), self.wrapped(x + MOVES[action][1])

    def wrapped(self, place):
        return (
            place + self.side if place < 0 else place - self.side if place >= self.side else place
        )


if __name__ == "__main__":
    with envloom.make_vec(
        Forage, 1024, keywords={"wolves": 4}, frame_stack=2, sticky_actions=0.1, seed=0
    ) as envs:
        envs.reset()
        scores = []
        for _ in range(400):
            *_, info = envs.step(envs.action_space.sample())
            scores += [game["score"] for _, game in envloom.finished_games(info)]
        print(
            f"{envs.plan.path}: {len(scores):,} games, with a mean score of {np.mean(scores):.1f}"
        )
