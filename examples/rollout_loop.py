"""Collects transitions from Breakout with a random policy, and prints the score of each game.

python examples/rollout_loop.py
"""

import collections

import numpy as np

import envloom

replay = collections.deque(maxlen=1000)

with envloom.make_vec(
    "atari/breakout", 4, protocol="baselines", autoreset_mode="SameStep", seed=0
) as envs:
    envs.action_space.seed(0)
    observations, _ = envs.reset()
    for _ in range(300):
        actions = envs.action_space.sample()
        following, rewards, terminated, truncated, info = envs.step(actions)

        # Where an episode ended, `following` already shows the next one.
        successors = following.copy()
        for index in np.flatnonzero(terminated | truncated):
            successors[index] = info["final_obs"][index]
        replay.extend(zip(observations, actions, rewards, successors, terminated, strict=True))
        observations = following

        # An episode is one life here, and its rewards are clipped. A game is neither.
        for _, game in envloom.finished_games(info):
            print(f"game over, score {game['score']:g}")

print(f"transitions kept: {len(replay)}")
