"""PettingZoo's own games, and ways to play them."""

import importlib
import warnings

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


def upstream(path):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return importlib.import_module(path if path.startswith("mpe2") else f"pettingzoo.{path}")


def any_move(seen, rng):
    return int(rng.choice(np.flatnonzero(seen["action_mask"])))


def first_move(seen):
    """For a batch. It fails on a row that has no move."""
    return np.array([np.flatnonzero(mask)[0] for mask in seen["action_mask"]])


def last_move(seen):
    return np.array([np.flatnonzero(mask)[-1] for mask in seen["action_mask"]])


class Elimination(AECEnv):
    """Each move pays the mover its action and the next agent 10. `b` is out after move 2, and the
    rest are cut short after move 5. All observations lie in one buffer, and masks are in infos.
    """

    possible_agents = ("a", "b", "c")

    def __init__(self):
        self.metadata, self.render_mode, self.buffer = {}, None, np.zeros(2, np.float32)

    def observation_space(self, agent):
        return spaces.Box(0, 9, (2,), np.float32)

    def action_space(self, agent):
        return spaces.Discrete(3)

    def observe(self, agent):
        self.buffer[:] = self.moves, self.possible_agents.index(agent)
        return self.buffer

    def state(self):
        return {"moves": [self.moves]}

    def reset(self, seed=None, options=None):
        self.moves, self.agents, self.agent_selection = 0, list(self.possible_agents), "a"
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in "ab")
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in "ab")
        self.infos = {agent: {"action_mask": np.int8([0, 1, 1])} for agent in self.agents}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            return self._was_dead_step(action)
        assert action > 0
        self.moves += 1
        self.agent_selection = self.agents[(self.agents.index(mover) + 1) % len(self.agents)]
        self._clear_rewards()
        self.rewards |= {mover: action, self.agent_selection: 10}
        self._cumulative_rewards[mover] = 0
        self._accumulate_rewards()
        if self.moves == 2:
            self.terminations["b"] = True
        self.truncations = dict.fromkeys(self.agents, self.moves == 5)
        self._deads_step_first()
        return None
