"""PPO on Atari in one file, with CleanRL's preprocessing and settings. It prints true scores.

python examples/ppo_atari.py --game breakout --device cuda --checkpoints runs/ppo/checkpoints

Run the same line again to go on from the last checkpoint. SIGTERM makes it save and stop.
With --ram it learns from the console's memory, which two CPU cores can do in minutes.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

import envloom
from envloom.adapters import to_torch

DISCOUNT, GAE_LAMBDA = 0.99, 0.95
EPOCHS, MINIBATCHES, CLIP, ENTROPY_WEIGHT, VALUE_WEIGHT, MAX_GRADIENT = 4, 4, 0.1, 0.01, 0.5, 0.5
CHECKPOINT_EVERY = 100  # updates


def orthogonal(layer, gain=2**0.5):
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class Agent(nn.Module):
    def __init__(self, num_actions, from_ram):
        super().__init__()
        layers = []
        if not from_ram:
            for shape in ((4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)):
                layers += [orthogonal(nn.Conv2d(*shape)), nn.ReLU()]
        inputs, width = (4 * 128, 128) if from_ram else (3136, 512)
        self.torso = nn.Sequential(
            *layers, nn.Flatten(), orthogonal(nn.Linear(inputs, width)), nn.ReLU()
        )
        self.actor = orthogonal(nn.Linear(width, num_actions), gain=0.01)
        self.critic = orthogonal(nn.Linear(width, 1), gain=1)

    def forward(self, observations):
        features = self.torso(observations / 255)
        return Categorical(logits=self.actor(features)), self.critic(features).squeeze(-1)


@torch.no_grad()
def collect(agent, envs, observations, first_step, num_steps):
    steps = []
    for step in range(1, num_steps + 1):
        policy, values = agent(observations)
        actions = policy.sample()
        following, rewards, terminated, truncated, info = envs.step(actions)
        # An episode is one life and its rewards are clipped. A game is whole, and unclipped.
        for _, game in envloom.finished_games(info):
            print(f"step {first_step + step * envs.num_envs}: score {game['score']:g}")
        rewards = rewards.float()
        for row in (truncated & ~terminated).nonzero().flatten().tolist():
            rewards[row] += DISCOUNT * agent(info["final_obs"][row][None])[1][0]
        goes_on = ~(terminated | truncated)
        steps.append((observations, actions, policy.log_prob(actions), values, rewards, goes_on))
        observations = following

    *batch, values, rewards, goes_on = map(torch.stack, zip(*steps, strict=True))
    advantages = torch.zeros_like(values)
    next_return = next_value = agent(observations)[1]
    for at in reversed(range(num_steps)):
        ahead = (1 - GAE_LAMBDA) * next_value + GAE_LAMBDA * next_return
        next_return, next_value = rewards[at] + DISCOUNT * goes_on[at] * ahead, values[at]
        advantages[at] = next_return - values[at]
    return [column.flatten(0, 1) for column in (*batch, values, advantages)], observations


def learn(agent, optimizer, batch):
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(batch[0])).chunk(MINIBATCHES):
            observations, actions, old_log_probs, old_values, advantages = (c[rows] for c in batch)
            policy, values = agent(observations)
            returns = old_values + advantages
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            ratios = (policy.log_prob(actions) - old_log_probs).exp()
            gain = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
            near_values = values.clamp(old_values - CLIP, old_values + CLIP)
            error = torch.max((values - returns) ** 2, (near_values - returns) ** 2) / 2
            loss = (VALUE_WEIGHT * error - gain - ENTROPY_WEIGHT * policy.entropy()).mean()
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(agent.parameters(), MAX_GRADIENT)
            optimizer.step()
    return loss.item()


def save(folder, step, envs, agent, optimizer):
    folder.mkdir(parents=True, exist_ok=True)
    envs.save(folder / f"{step}.snapshot")
    state = [step, agent.state_dict(), optimizer.state_dict()]
    # The learner's file is replaced last and at once, so a kill always leaves a matching pair.
    torch.save(state, folder / "learner.draft")
    (folder / "learner.draft").replace(folder / "learner.pt")
    for older in set(folder.glob("*.snapshot")) - {folder / f"{step}.snapshot"}:
        older.unlink()


def load(folder, envs, agent, optimizer):
    step, weights, moments = torch.load(folder / "learner.pt", map_location="cpu")
    agent.load_state_dict(weights)
    optimizer.load_state_dict(moments)
    print(f"resumed at step {step}")
    return step, envs.load(folder / f"{step}.snapshot")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--game", default="breakout")
parser.add_argument("--ram", action="store_true", help="observe the memory, not the screen")
parser.add_argument("--total-steps", type=int, default=10_000_000)
parser.add_argument("--num-envs", type=int, default=8)
parser.add_argument("--num-steps", type=int, default=128, help="for each environment and update")
parser.add_argument("--learning-rate", type=float, default=2.5e-4)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--device", default="cpu")
parser.add_argument("--record", help="a run folder, for `envloom report`")
parser.add_argument("--tensorboard", help="a folder for scores and speed")
parser.add_argument("--checkpoints", type=Path, help="a folder of this run's own, to resume from")
args = parser.parse_args()

torch.manual_seed(args.seed)
config = {"name": f"atari/{args.game}", "protocol": "cleanrl", "pixels": not args.ram}
vector = envloom.make_vec(config, args.num_envs, autoreset_mode="SameStep", record=args.record)
with (
    to_torch(vector, device=args.device) as envs,
    envloom.Diagnostics(envs, tensorboard=args.tensorboard) as diagnostics,
    envloom.Preemption() as preemption,
):
    agent = Agent(int(envs.single_action_space.n), args.ram).to(args.device)
    optimizer = torch.optim.Adam(agent.parameters(), eps=1e-5)
    if args.checkpoints and (args.checkpoints / "learner.pt").exists():
        step, observations = load(args.checkpoints, envs, agent, optimizer)
    else:
        # Environment i would get seed + i, so runs with seeds 1 and 2 would share all but one.
        step, (observations, _) = 0, envs.reset(seed=envloom.spawn_seeds(args.seed, args.num_envs))
    batch_size, stops = args.num_envs * args.num_steps, False
    while step < args.total_steps and not stops:
        # Each update has a seed of its own, so a resumed run draws what an unbroken one does.
        torch.manual_seed(int(np.random.SeedSequence([args.seed, step]).generate_state(1)[0]))
        optimizer.param_groups[0]["lr"] = args.learning_rate * (1 - step / args.total_steps)
        batch, observations = collect(agent, envs, observations, step, args.num_steps)
        loss = learn(agent, optimizer, batch)
        step += batch_size
        speed = diagnostics.read(step).steps_per_second
        print(f"step {step}: loss {loss:.4f} at {speed:.0f} steps/s", flush=True)
        stops = preemption.requested or step >= args.total_steps
        if args.checkpoints and (stops or step % (CHECKPOINT_EVERY * batch_size) == 0):
            save(args.checkpoints, step, envs, agent, optimizer)
