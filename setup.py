"""Builds the C. Everything else about the package is in pyproject.toml.

After a change to it, `python setup.py -q build_ext --inplace` rebuilds it in a checkout.
"""

import os
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

CORE = Path("src/envloom/kernels/atari")
IS_WINDOWS = os.name == "nt"


class BuildLibrary(build_ext):
    """The core is loaded by ctypes, and uses nothing of Python's."""

    def initialize_options(self):
        super().initialize_options()
        if IS_WINDOWS:
            self.compiler = "mingw32"  # Microsoft's compiler lacks GNU's extensions of C

    def get_ext_filename(self, fullname):
        return os.path.join(*fullname.split(".")) + (".pyd" if IS_WINDOWS else ".so")

    def get_export_symbols(self, extension):
        return None


class WheelForEveryPython(bdist_wheel):
    def get_tag(self):
        return "py3", "none", super().get_tag()[2]


setup(
    cmdclass={"build_ext": BuildLibrary, "bdist_wheel": WheelForEveryPython},
    ext_modules=[
        Extension(
            "envloom.kernels.atari._core",
            sources=sorted(map(str, CORE.glob("*.c"))),
            depends=sorted(map(str, CORE.glob("*.h"))),
            extra_compile_args=[
                "-std=gnu11",
                "-O3",
                "-g0",
                "-ffp-contract=off",  # a fused multiply-add would round otherwise than ALE does
                "-fno-semantic-interposition",
            ],
            extra_link_args=["-static"] if IS_WINDOWS else [],
            # Without a C compiler the install succeeds, and Atari runs on ALE.
            optional="CIBUILDWHEEL" not in os.environ,
        ),
    ],
)
