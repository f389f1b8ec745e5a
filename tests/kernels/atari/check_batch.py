"""Runs real Atari vectors on a core built with sanitizers: several games at once, on threads."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CORE = Path(__file__).parents[3] / "src/envloom/kernels/atari"
FLAGS = ["-std=gnu11", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off", "-pthread"]
SANITIZED = ["-g", "-O1", "-DINLINE=static inline", "-fno-sanitize-recover=all", "-fPIC", "-shared"]
RUNTIMES = {"address,undefined": "libasan.so", "thread": "libtsan.so"}


def play():
    import numpy as np

    import envloom
    from envloom.makers import shards

    # The thread sanitizer cannot see the compiled atomics by which a crew hands rows on. So under
    # it each vector keeps to one thread, and two race for the cartridges that they share.
    shards.usable_cores = lambda: 1 if "tsan" in os.environ["LD_PRELOAD"] else 4

    def step(envs):
        envs.reset(seed=0)
        for actions in np.random.default_rng(0).integers(18, size=(30, len(games))):
            envs.step(actions)

    games = [f"atari/{game}" for game in ("breakout", "air_raid", "pitfall2", "video_chess")] * 2
    for protocol, mode in (
        ("baselines", "SameStep"),
        ("cleanrl", "NextStep"),
        ("dreamerv3", "NextStep"),
        ("efficientzero", "SameStep"),
    ):
        options = {"protocol": protocol, "autoreset_mode": mode, "max_episode_steps": 12}
        make = functools.partial(envloom.make_vec, games, workers=0, full_action_space=True)
        with make(**options) as envs, make(**options) as others, ThreadPoolExecutor(2) as threads:
            list(threads.map(step, (envs, others)))
            envs.restore(envs.snapshot())
            assert envs.batched


def main():
    sources = sorted(CORE.glob("*.c"))
    for compiler in filter(shutil.which, ("gcc", "clang")):
        subprocess.run([compiler, *FLAGS, "-fsyntax-only", *sources], check=True)
    with tempfile.TemporaryDirectory() as folder:
        ignored = shutil.ignore_patterns("*.so")
        package = shutil.copytree(CORE.parents[1], Path(folder, "envloom"), ignore=ignored)
        for sanitizers, runtime in RUNTIMES.items():
            build = ["gcc", *FLAGS, *SANITIZED, f"-fsanitize={sanitizers}", *sources]
            subprocess.run([*build, "-o", package / "kernels/atari/_core.so"], check=True)
            preloaded = subprocess.check_output(["gcc", f"-print-file-name={runtime}"], text=True)
            variables = {
                "PYTHONPATH": folder,
                "LD_PRELOAD": preloaded.strip(),
                "ASAN_OPTIONS": "detect_leaks=0",  # the interpreter frees little at its exit
                "TSAN_OPTIONS": "halt_on_error=1",
                "OMP_NUM_THREADS": "1",
            }
            command = [sys.executable, __file__, "play"]
            subprocess.run(command, env={**os.environ, **variables}, check=True)


if __name__ == "__main__":
    play() if sys.argv[1:] == ["play"] else main()
