"""Times `compare` on 5 methods, 10 runs and 57 games. The targets are 5 s and 500 MB.

`coverage` counts how often 95% intervals hold the truth, taking SPR's 100 published runs of each
Atari-100k game as the population. `report` reads a run folder of a million games.
"""

import argparse
import itertools
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import envloom
from envloom.comparison.report import write_report
from envloom.evaluation import statistics
from envloom.evaluation.atari_scores import REFERENCES


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def speed():
    random, human = np.array(list(REFERENCES.values())).T
    generator = np.random.default_rng(0)
    runs = {
        f"method {at}": random + (human - random) * generator.lognormal(at / 5, 1, (10, 57))
        for at in range(5)
    }
    began = time.perf_counter()
    comparison = envloom.compare(runs, tasks="atari57")
    comparison.to_markdown()  # four intervals for each method
    for a, b in itertools.combinations(comparison, 2):
        comparison.improvement_interval(a, b)
    seconds = time.perf_counter() - began
    print(f"30 intervals of 10,000 resamples: {seconds:.2f} s, {peak_megabytes():.0f} MB at most")
    return seconds < 5 and peak_megabytes() < 500


def coverage(studies=1000):
    population = envloom.compare({"SPR": envloom.PUBLISHED_SCORES["SPR"]})["SPR"].scores.T
    generator, tasks = np.random.default_rng(0), np.arange(len(population))[:, None]
    estimates = statistics.aggregates
    truth = estimates(population)
    print("runs", *statistics.AGGREGATES)
    for runs in (3, 10):
        picks = generator.integers(population.shape[1], size=(studies, len(tasks), runs))
        ends = np.array(
            [statistics.bands(population[tasks, one], estimates, 1000) for one in picks]
        )
        covered = ((ends[:, 0] <= truth) & (truth <= ends[:, 1])).mean(0)
        print(runs, *(f"{share:.1%}" for share in covered))
    return True


def report():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "0.monitor.csv")
        with path.open("w") as file:
            file.write("#{}\nr,l,t,episode_id,env_index,frames\n")
            for at in range(1_000_000):
                file.write(f'{at % 97}.0,21,{at / 997:.6f},"w0-{at}",{at % 8},21\r\n')
        before = peak_megabytes()
        write_report([Path(folder)], Path(folder, "report.html"), 0)
        size = path.stat().st_size / 2**20
    print(f"A file of {size:.0f} MB: {peak_megabytes():.0f} MB at most, from {before:.0f} MB")
    return True


if __name__ == "__main__":
    parts = {"speed": speed, "coverage": coverage, "report": report}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="?", default="speed", choices=parts)
    sys.exit(not parts[parser.parse_args().what]())
