"""Users' environments as version 0.2 stored them. Never write these files again."""

import json
from pathlib import Path

import pytest

from support.samples import play_on
from support.stored_users import STORED

SAMPLES = Path(__file__).parents[1] / "samples" / "users"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", STORED)
def test_a_file_plays_on_in_a_new_environment_and_in_a_used_one(name):
    expected = json.loads((SAMPLES / "played.json").read_text())[name]
    with STORED[name]() as env:
        for _ in range(2):
            env.load(SAMPLES / f"{name}.snapshot")
            played = play_on(env)
            assert played["checksum"] == expected["checksum"]
            assert played["sums"] == pytest.approx(expected["sums"], rel=1e-9)
