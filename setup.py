"""Builds the C. Everything else about the package is in pyproject.toml.

After a change to it, `python setup.py -q build_ext --inplace` rebuilds it in a checkout.
"""

from pathlib import Path

from setuptools import Extension, setup

CORE = Path("src/envloom/kernels/atari")

setup(
    ext_modules=[
        Extension(
            "envloom.kernels.atari._core",
            sources=sorted(map(str, CORE.glob("*.c"))),
            depends=sorted(map(str, CORE.glob("*.h"))),
            extra_compile_args=[
                "-std=gnu11",
                "-O3",
                "-g0",
                "-pthread",
                "-ffp-contract=off",  # a fused multiply-add would round otherwise than ALE does
                "-fno-semantic-interposition",
            ],
            extra_link_args=["-pthread"],
            optional=True,  # without a C compiler the install succeeds, and Atari runs on ALE
        ),
    ]
)
