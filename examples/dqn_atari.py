"""DQN on Atari in one file. Its replay memory holds each frame once: 7 GB for a million steps.

python examples/dqn_atari.py --game pong --device cuda
"""

import argparse
import copy

import numpy as np
import torch
from torch import nn

import envloom

LEARNING_RATE, DISCOUNT, BATCH_SIZE = 1e-4, 0.99, 32
STEPS_PER_UPDATE, UPDATES_PER_TARGET = 4, 250
LAST_EPSILON, EXPLORING_SHARE = 0.01, 0.1


class QNetwork(nn.Sequential):
    def __init__(self, num_actions):
        layers = []
        for shape in ((4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)):
            layers += [nn.Conv2d(*shape), nn.ReLU()]
        head = nn.Linear(3136, 512), nn.ReLU(), nn.Linear(512, num_actions)
        super().__init__(*layers, nn.Flatten(), *head)

    def forward(self, observations):
        return super().forward(observations / 255)


def learn(online, target, optimizer, transitions, device):
    batch = envloom.Transitions(*(torch.as_tensor(part, device=device) for part in transitions))
    with torch.no_grad():
        # A truncated episode would have gone on, so only a termination has no future.
        future = target(batch.next_observations).amax(1) * ~batch.terminated
    values = online(batch.observations).gather(1, batch.actions[:, None])[:, 0]
    loss = nn.functional.smooth_l1_loss(values, batch.rewards.float() + DISCOUNT * future)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--game", default="pong")
parser.add_argument("--total-steps", type=int, default=10_000_000)
parser.add_argument("--first-steps", type=int, default=80_000, help="before learning begins")
parser.add_argument("--capacity", type=int, default=1_000_000)
parser.add_argument("--num-envs", type=int, default=4)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--device", default="cpu")
parser.add_argument("--record", help="a run folder, for `envloom report`")
args = parser.parse_args()

torch.manual_seed(args.seed)
rng = np.random.default_rng(args.seed)
config = {"name": f"atari/{args.game}", "protocol": "cleanrl"}
vector = envloom.make_vec(config, args.num_envs, autoreset_mode="SameStep", record=args.record)
with vector, envloom.Replay(vector, args.capacity) as envs:
    num_actions = int(envs.single_action_space.n)
    online = QNetwork(num_actions).to(args.device)
    target = copy.deepcopy(online)
    optimizer = torch.optim.Adam(online.parameters(), LEARNING_RATE)
    observations, _ = envs.reset(seed=envloom.spawn_seeds(args.seed, args.num_envs))
    updates = 0
    while envs.total < args.total_steps:
        epsilon = max(1 - envs.total / (EXPLORING_SHARE * args.total_steps), LAST_EPSILON)
        with torch.no_grad():
            best = online(torch.as_tensor(observations, device=args.device)).argmax(1).cpu()
        drawn = rng.integers(num_actions, size=args.num_envs)
        actions = np.where(rng.random(args.num_envs) < epsilon, drawn, best.numpy())
        observations, *_, info = envs.step(actions)
        for _, game in envloom.finished_games(info):
            print(f"step {envs.total}: score {game['score']:g}")

        while updates < (envs.total - args.first_steps) // STEPS_PER_UPDATE:
            transitions = envs.transitions(rng.integers(envs.stored, size=BATCH_SIZE))
            loss = learn(online, target, optimizer, transitions, args.device)
            if updates % UPDATES_PER_TARGET == 0:
                target.load_state_dict(online.state_dict())
                print(
                    f"step {envs.total}: loss {loss:.4f} with {envs.nbytes / 1e6:.1f} MB of replay"
                )
            updates += 1
