"""Learns Connect Four against its earlier selves. Needs the `torch` extra and pettingzoo[classic].

python examples/self_play.py [updates] [test games in each seat]

It never meets random play in training, and exits with 1 unless it beats that clearly.
"""

import copy
import random
import sys

import numpy as np
import torch
from torch import nn

import envloom

TASK, GAMES, MOVES, DISCOUNT = "pettingzoo/connect_four", 32, 8, 0.9
updates = int(sys.argv[1]) if len(sys.argv) > 1 else 100
episodes = int(sys.argv[2]) if len(sys.argv) > 2 else 100
torch.set_num_threads(1)
torch.manual_seed(0)
random.seed(0)


class Player(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(2, 32, 4, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(32 * 5 * 6, 7 + 1)
        )

    def forward(self, seen):
        """The distribution of moves, and the value."""
        boards = torch.as_tensor(seen["observation"]).float().reshape(-1, 6, 7, 2)
        forbidden = torch.as_tensor(seen["action_mask"]).reshape(-1, 7) == 0
        out = self.layers(boards.permute(0, 3, 1, 2))
        logits = out[:, :7].masked_fill(forbidden, -1e9)
        return torch.distributions.Categorical(logits=logits), out[:, 7]

    @torch.no_grad()
    def act(self, seen):
        return self(seen)[0].sample().numpy()


def learn(player, optimizer, batch):
    """A few epochs of PPO, on returns that the last value completes."""
    actions = torch.as_tensor(batch.actions).flatten()
    with torch.no_grad():
        before, values = player(batch.observations)
        returns = [player(batch.last_observations)[1].numpy()]
    for rewards, ended in zip(batch.rewards[::-1], batch.terminated[::-1], strict=True):
        returns.append(rewards + DISCOUNT * returns[-1] * ~ended)
    returns = torch.as_tensor(np.concatenate(returns[:0:-1])).float()
    advantages = returns - values
    for _ in range(4):
        moves, values = player(batch.observations)
        ratio = (moves.log_prob(actions) - before.log_prob(actions)).exp()
        gain = torch.minimum(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages)
        optimizer.zero_grad()
        ((values - returns) ** 2 / 2 - gain - 0.02 * moves.entropy()).mean().backward()
        optimizer.step()


player = Player()
optimizer = torch.optim.Adam(player.parameters(), 1e-3)
earlier = [copy.deepcopy(player)]

# One vector for each seat, so that it learns to open and to answer.
seats = {}
for seed, opponent in enumerate(("player_0", "player_1")):
    games = envloom.make_vec(TASK, GAMES, workers=0, autoreset_mode="SameStep", seed=GAMES * seed)
    seats[opponent] = envloom.per_agent(envloom.with_opponents(games, {opponent: earlier[0].act}))

batches = dict.fromkeys(seats)
for update in range(1, updates + 1):
    for opponent, envs in seats.items():
        envs.env.set_opponents({opponent: random.choice(earlier).act})
        batches[opponent] = envloom.rollout(player.act, envs, MOVES, start=batches[opponent])
        learn(player, optimizer, batches[opponent])
    if update % 10 == 0:
        earlier.append(copy.deepcopy(player))
for envs in seats.values():
    envs.close()

policies = {"last": player.act, "early": earlier[len(earlier) // 4].act, "random": "random"}
table = envloom.evaluate(policies, TASK, tournament=True, episodes=episodes, workers=0, seed=0)
print(table)
sys.exit(int(table["last", "random"].interval("win_rate").low <= 0.7))
