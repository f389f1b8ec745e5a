"""Runs each script under examples/ as a user would."""

import csv
import importlib.util
import math
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"


def output_of(name, *arguments, cwd, code=0):
    run = subprocess.run(
        [sys.executable, EXAMPLES / name, *arguments], cwd=cwd, capture_output=True, text=True
    )
    assert run.returncode == code, run.stderr
    return run.stdout.splitlines()


def test_every_example_has_a_test():
    tests = Path(__file__).read_text()
    scripts = [script.name for script in EXAMPLES.glob("*.py")]
    assert scripts
    assert [name for name in scripts if f'output_of("{name}"' not in tests] == []


def test_ppo_solves_cartpole(tmp_path, missing):
    if importlib.util.find_spec("stable_baselines3") is None:
        missing("run `make trainers`")
    games, score = output_of("sb3_ppo.py", cwd=tmp_path)
    assert int(games.removeprefix("games in training: ")) > 100
    assert float(score.removeprefix("mean score: ")) >= 475


def test_ppo_on_atari_prints_the_scores_of_the_run_folder(tmp_path, missing):
    if importlib.util.find_spec("torch") is None:
        missing("run `make trainers`")
    options = "--total-steps 384 --num-envs 1 --num-steps 128 --record run"
    lines = [line.split() for line in output_of("ppo_atari.py", *options.split(), cwd=tmp_path)]
    scores, losses = ([float(w[3]) for w in lines if w[2] == kind] for kind in ("score", "loss"))
    games = csv.DictReader((tmp_path / "run" / "0.monitor.csv").read_text().splitlines()[1:])
    assert scores
    assert scores == [float(game["r"]) for game in games]
    assert list(map(math.isfinite, losses)) == [True] * 3


def test_rollout_loop_reports_games(tmp_path):
    *games, kept = output_of("rollout_loop.py", cwd=tmp_path)
    assert len(games) >= 4
    assert all(line.startswith("game over, score ") for line in games)
    assert kept == "transitions kept: 1000"


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path):
    [unbroken] = output_of("checkpoint_resume.py", "unbroken", "250", cwd=tmp_path)
    [stopped] = output_of("checkpoint_resume.py", "broken", "130", cwd=tmp_path)
    resumed = output_of("checkpoint_resume.py", "broken", "250", cwd=tmp_path)
    assert resumed == ["resumed at step 100", unbroken]
    assert stopped.split()[-1] != unbroken.split()[-1]


def test_tree_search_keeps_the_pole_up(tmp_path):
    assert output_of("tree_search.py", "80", cwd=tmp_path) == ["score: 80 of 80"]


def test_the_multiagent_examples_fail_where_too_little_is_learnt(tmp_path, missing):
    """`make multiagent-learning` runs them at full length."""
    if importlib.util.find_spec("stable_baselines3") is None:
        missing("run `make trainers`")
    teams = output_of("shared_ppo.py", "1", "4", cwd=tmp_path, code=1)
    assert [line.split()[0] for line in teams] == ["trained", "random"]
    table = output_of("self_play.py", "1", "2", cwd=tmp_path, code=1)
    assert table[0].split() == ["Mean", "score", "last", "early", "random"]
