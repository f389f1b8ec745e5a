"""Trains `examples/ppo_atari.py` on Breakout's memory, and fails unless it has learnt to play."""

import re
import statistics
import subprocess
import sys
from pathlib import Path

import envloom

EXAMPLE = Path(__file__).parent.parent / "examples" / "ppo_atari.py"
OPTIONS = "--ram --total-steps 800000 --num-envs 32 --num-steps 64 --learning-rate 0.001"
GAMES = 200
TIMES_RANDOM = 3

scores = []
command = [sys.executable, EXAMPLE, "--game", "breakout", *OPTIONS.split()]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as training:
    for line in training.stdout:
        if game := re.fullmatch(r"step (\d+): score (\S+)\n", line):
            scores.append(float(game[2]))
            if len(scores) % GAMES == 0:
                print(f"step {game[1]}: {statistics.mean(scores[-GAMES:]):.2f}", flush=True)
if training.returncode:
    sys.exit("The training failed.")

config = {"name": "atari/breakout", "protocol": "cleanrl", "pixels": False}
chance = envloom.evaluate("random", config, episodes=GAMES, seed=0).mean
trained = statistics.mean(scores[-GAMES:])
print(f"Mean of the last {GAMES} games: {trained:.2f}. A random policy: {chance:.2f}.")
if trained < TIMES_RANDOM * chance:
    sys.exit(f"That is less than {TIMES_RANDOM} times as much.")
