"""What releases stored, in each suite and on each path. Never write these files again.

Folders that end in -2 hold snapshots of format 2. Nintendo 64 and Flash have none, since their
plans name a file by its absolute path.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

import envloom
from envloom.records.progress import read_progress
from envloom.suites import suite_problem

from support.samples import play_on

SAMPLES = Path(__file__).parent / "samples" / "suites"


def each(pattern):
    paths = sorted(SAMPLES.glob(f"*/{pattern}"))
    assert paths
    return pytest.mark.parametrize(
        "path", paths, ids=lambda path: f"{path.parent.name}-{path.stem}"
    )


@pytest.fixture
def plan(path, missing):
    saved = path.with_name("plan.json")
    suite = json.loads(saved.read_text())["name"].partition("/")[0]
    if path != saved and (problem := suite_problem(suite)):
        missing(problem)
    return envloom.describe(saved)


@each("plan.json")
def test_a_plan_keeps_its_hash(path, plan):
    assert plan.hash == json.loads(path.read_text())["about"]["hash"]


@each("*.snapshot")
def test_a_snapshot_plays_on_as_it_did(path, plan):
    expected = json.loads(path.with_name("played.json").read_text())[path.stem]
    with envloom.make(plan) if path.stem == "env" else envloom.make_vec(plan, 2, workers=0) as env:
        env.load(path)
        played = play_on(env)
    assert played["checksum"] == expected["checksum"]
    assert played["sums"] == pytest.approx(expected["sums"], rel=1e-9)


@each("run")
def test_a_run_folder_is_reported_whole_and_can_be_continued(path, plan, cli, tmp_path):
    folder = shutil.copytree(path, tmp_path / "run")
    before = (folder / "0.monitor.csv").read_text()
    with envloom.make_vec(plan, 2, workers=0, record=folder):
        assert (folder / "1.monitor.csv").exists()
    assert (folder / "0.monitor.csv").read_text() == before
    cli("report", folder, "--out", "page.html")
    games = len(list(csv.DictReader(before.splitlines()[1:])))
    assert f">{games}<" in Path("page.html").read_text()


@pytest.mark.parametrize(("snapshot", "step"), [(None, 70), ("45", 45), ("55", 55)])
def test_a_resumed_run_folder_opens_whole_and_is_resumed_again(snapshot, step, tmp_path):
    """Its first session played 85 steps. The second went back to step 25, and played to 70."""
    sample = shutil.copytree(SAMPLES.parent / "run-resumed-1", tmp_path / "sample")
    options = {"workers": 0, "seed": 0, "metrics": {"raw_reward": "sum"}}
    if snapshot:
        with envloom.make_vec("CartPole-v1", 2, record=sample / "run", **options) as envs:
            envs.load(sample / f"{snapshot}.snapshot")
            for _ in range(70 - step):
                envs.step([0, 0])
    with envloom.make_vec("CartPole-v1", 2, record=tmp_path / "unbroken", **options) as envs:
        envs.reset()
        for _ in range(70):
            envs.step([0, 0])
    assert len(games_in(sample / "run")) > 10
    assert games_in(sample / "run") == games_in(tmp_path / "unbroken")


def games_in(folder):
    texts = (path.read_text().splitlines()[1:] for path in sorted(folder.glob("*.monitor.csv")))
    columns = ("r", "l", "env_index", "training_step", "raw_reward")
    return [[row[key] for key in columns] for text in texts for row in csv.DictReader(text)]


def test_a_run_folder_of_format_2_keeps_its_method_and_progress(tmp_path):
    folder = shutil.copytree(SAMPLES.parent / "run-format-2", tmp_path / "run")
    progress = read_progress(folder / "0.monitor.csv")
    assert (progress.training_step, len(progress.unfinished)) == (50, 2)
    assert "left" in str(envloom.compare(folder))
    with pytest.raises(envloom.ConfigError, match="the method 'left'"):
        envloom.make("CartPole-v1", record=folder, method="right")
