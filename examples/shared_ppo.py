"""Trains one PPO policy for all agents of an MPE task. Needs the `sb3` and `mpe` extras.

python examples/shared_ppo.py [steps] [test games]

It exits with 1 unless the team's interval lies above a random team's.
"""

import sys

import torch
from stable_baselines3 import PPO

import envloom
from envloom.adapters import to_sb3

TASK = "mpe/simple_spread"
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 400_000
episodes = int(sys.argv[2]) if len(sys.argv) > 2 else 200
torch.set_num_threads(1)  # more threads only slow a network this small


def rows(games, **options):
    return envloom.per_agent(envloom.make_vec(TASK, games, autoreset_mode="SameStep", **options))


with to_sb3(envloom.Normalize(rows(32), observations=False, gamma=0.9)) as envs:
    model = PPO(
        "MlpPolicy",
        envs,
        n_steps=50,
        batch_size=600,
        learning_rate=2e-3,
        gamma=0.9,
        seed=0,
        device="cpu",
    )
    model.learn(steps)


def trained(observations):
    return model.predict(observations, deterministic=True)[0]


intervals = []
with rows(20, mode="eval", team_reward=True) as envs:
    for name, policy in (("trained", trained), ("random", "random")):
        result = envloom.evaluate(policy, envs, episodes=episodes, seed=0)
        intervals.append(result.interval())
        print(f"{name} team: {result.mean:.1f} {intervals[-1]:.1f}")
sys.exit(int(intervals[0].low <= intervals[1].high))
