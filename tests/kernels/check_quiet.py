"""Runs the vector's own tests on the quiet loops, built without warnings and with sanitizers."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
FLAGS = ["-std=gnu11", "-Wall", "-Wextra", "-Werror", f"-isystem{sysconfig.get_path('include')}"]
SANITIZED = ["-g", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
TESTS = ["test_bare_rows.py", "test_quiet_exchange.py"]


def main():
    with tempfile.TemporaryDirectory() as folder:
        package = shutil.copytree(ROOT / "src/envloom", Path(folder, "envloom"))
        for source in (package / "kernels/quiet").glob("*.c"):
            built = source.with_name(f"_{source.stem}{sysconfig.get_config_var('EXT_SUFFIX')}")
            build = ["gcc", *FLAGS, *SANITIZED, "-fPIC", "-shared", source, "-o", built]
            subprocess.run(build, check=True)
        runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True)
        variables = {
            "PYTHONPATH": folder,
            "LD_PRELOAD": runtime.strip(),
            "ASAN_OPTIONS": "detect_leaks=0",  # the interpreter frees little at its exit
            "PYTHONMALLOC": "malloc",  # so that a reference too few is a use after free
            "OMP_NUM_THREADS": "1",
        }
        tests = [ROOT / "tests/vector" / name for name in TESTS]
        command = [sys.executable, "-m", "pytest", "-q", "-s", "-p", "no:cacheprovider", *tests]
        subprocess.run(command, env={**os.environ, **variables}, check=True)


if __name__ == "__main__":
    main()
