"""The scores that Procgen's authors normalise to 0 and 1, when easy and when hard.

The figures are those of openai/train-procgen at 1a2ae2194a, in train_procgen/constants.py (MIT).
"""

from envloom.core.benchmark import Benchmark

_RANGES = {
    "bigfish": ((1, 40), (0, 40)),
    "bossfight": ((0.5, 13), (0.5, 13)),
    "caveflyer": ((3.5, 12), (2, 13.4)),
    "chaser": ((0.5, 13), (0.5, 14.2)),
    "climber": ((2, 12.6), (1, 12.6)),
    "coinrun": ((5, 10), (5, 10)),
    "dodgeball": ((1.5, 19), (1.5, 19)),
    "fruitbot": ((-1.5, 32.4), (-0.5, 27.2)),
    "heist": ((3.5, 10), (2, 10)),
    "jumper": ((1, 10), (1, 10)),
    "leaper": ((1.5, 10), (1.5, 10)),
    "maze": ((5, 10), (4, 10)),
    "miner": ((1.5, 13), (1.5, 20)),
    "ninja": ((3.5, 10), (2, 10)),
    "plunder": ((4.5, 30), (3, 30)),
    "starpilot": ((2.5, 64), (1.5, 35)),
}

BENCHMARK = Benchmark(
    task_sets={"all": tuple(_RANGES)},
    ranges={
        "easy": {game: easy for game, (easy, _) in _RANGES.items()},
        "hard": {game: hard for game, (_, hard) in _RANGES.items()},
    },
    ranges_by="difficulty",
)
