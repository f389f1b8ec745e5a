"""Checks of the console's C. Run it from the repository's root, with `tests` on PYTHONPATH.

With no arguments it compiles without warnings, and runs fuzz_console.c on generated programs under
the address, undefined-behaviour and thread sanitizers.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support import atari_programs as programs

HERE = Path(__file__).parent.resolve()
CORE = HERE.parents[2] / "src/envloom/kernels/atari"
CHIPS = ("beam*.c", "bus.c", "console*.c", "cpu*.c", "translate.c")
SOURCES = [path for pattern in CHIPS for path in sorted(CORE.glob(pattern))]
FLAGS = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off", "-pthread", f"-I{CORE}"]
NOT_FORCED_INLINE = "-DINLINE=static inline"
SANITIZED = ["-g", "-O1", NOT_FORCED_INLINE, "-fno-sanitize-recover=all"]


def run(*command, **options):
    return subprocess.run([str(part) for part in command], check=True, **options)


def write_inputs(folder, seeds):
    """In the form that fuzz_console.c reads."""
    folder.mkdir()
    rng = random.Random(0)
    for seed in range(seeds):
        for number, cartridge in enumerate(programs.SIZES):
            for family in (*programs.FAMILIES, "noise"):
                header = [number + 9 * rng.choice([0, rng.randrange(28)]), rng.randrange(128)]
                rom = programs.program(family, cartridge, seed)
                (folder / f"{family}-{cartridge}-{seed}").write_bytes(bytes(header) + rom)
    return sorted(folder.iterdir())


def build_driver(folder, compiler, *flags):
    run(compiler, *FLAGS, *flags, HERE / "fuzz_console.c", *SOURCES, "-o", folder / "driver")
    return folder / "driver"


def check_with_sanitizers(folder, seeds):
    for compiler in filter(shutil.which, ("gcc", "clang")):
        run(compiler, *FLAGS, "-fsyntax-only", *SOURCES)
    inputs = write_inputs(folder / "inputs", seeds)
    run(build_driver(folder, "cc", *SANITIZED, "-fsanitize=address,undefined"), *inputs)
    run(build_driver(folder, "cc", *SANITIZED, "-fsanitize=thread"), *inputs[::4])


def fuzz(folder, seconds):
    write_inputs(folder / "inputs", 1)
    # Tracing an emulator's comparisons costs more inputs than it finds.
    fuzzer = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-coverage=trace-cmp"]
    driver = build_driver(folder, "clang", *SANITIZED, *fuzzer, "-DLIBFUZZER")
    run(driver, folder / "inputs", f"-max_total_time={seconds}", "-timeout=20")


def compile_for_other_systems(folder):
    zig = [sys.executable, "-m", "ziglang", "cc", "-std=gnu11", "-Wall", "-Wextra", "-Werror"]
    for target in ("aarch64-macos", "x86_64-macos", "x86_64-windows-gnu"):
        flags = ["-target", target, "-O1", NOT_FORCED_INLINE, "-shared"]
        run(*zig, *flags, *CORE.glob("*.c"), "-o", folder / f"{target}.library")


def measure_coverage(folder):
    """Of the tests in this folder, on a copy of the package whose core counts its branches."""
    package = shutil.copytree(
        CORE.parents[1], folder / "envloom", ignore=shutil.ignore_patterns("*.so")
    )
    counting = [
        "-O0",
        NOT_FORCED_INLINE,
        "--coverage",
        "-fPIC",
        "-shared",
        "-std=gnu11",
        "-pthread",
    ]
    run("gcc", *counting, *CORE.glob("*.c"), "-o", folder / "core.so")
    shutil.copy(folder / "core.so", package / "kernels/atari/_core.so")
    run(sys.executable, "-m", "pytest", "-q", HERE, env={**os.environ, "PYTHONPATH": str(folder)})

    taken = {}
    for source in SOURCES:
        notes = folder / f"core.so-{source.stem}.gcno"
        report = run(
            "gcov",
            "--branch-probabilities",
            "--json-format",
            "--stdout",
            notes,
            capture_output=True,
        )
        for file in json.loads(report.stdout)["files"]:
            for line in file["lines"]:
                for number, branch in enumerate(line["branches"]):
                    key = (Path(file["file"]).name, line["line_number"], number)
                    taken[key] = taken.get(key, False) or branch["count"] > 0
    for name in sorted({key[0] for key in taken}):
        missed = sorted(
            {line for (file, line, _), hit in taken.items() if file == name and not hit}
        )
        print(f"{name}: branches not taken on lines {missed}")
    print(f"{sum(taken.values())} of {len(taken)} branches taken")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="63 programs for each")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--fuzz", type=int, metavar="SECONDS", help="with clang's libFuzzer")
    instead.add_argument("--cross", action="store_true", help="link it for macOS and Windows")
    instead.add_argument("--coverage", action="store_true", help="of branches, by gcov")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.fuzz:
            fuzz(folder, options.fuzz)
        elif options.cross:
            compile_for_other_systems(folder)
        elif options.coverage:
            measure_coverage(folder)
        else:
            check_with_sanitizers(folder, options.seeds)


if __name__ == "__main__":
    main()
