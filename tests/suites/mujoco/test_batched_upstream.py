"""The batched path against Gymnasium. benchmarks/control_sweep.py plays longer."""

import runpy
import types
from pathlib import Path

import pytest

sweep = types.SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "control_sweep.py"))
)


@pytest.mark.parametrize(
    "name",
    {name.partition("-")[0]: name for name in sweep.NAMES if name.startswith("gym/")}.values(),
)
def test_short_episodes_equal_upstream(name):
    assert sweep.compare(name, steps=65, limit=20).resets >= 6


def test_a_whole_episode_ends_where_upstream_ends_it():
    assert (
        sweep.compare("gym/HalfCheetah-v5", steps=1010, num_envs=1, physics_every=100).resets == 1
    )
