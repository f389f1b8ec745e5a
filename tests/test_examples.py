"""Runs each script under examples/ as a user would."""

import csv
import importlib.util
import math
import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest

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


def logged(lines, kind):
    return [float(words[3]) for words in map(str.split, lines) if words[2] == kind]


def recorded(folder, column="r"):
    games = csv.DictReader((folder / "0.monitor.csv").read_text().splitlines()[1:])
    return [float(game[column]) for game in games]


@pytest.fixture
def torch(missing):
    if importlib.util.find_spec("torch") is None:
        missing("run `make trainers`")


def test_ppo_on_atari_prints_its_speed_and_the_scores_of_the_run_folder(tmp_path, torch):
    options = "--total-steps 384 --num-envs 1 --num-steps 128 --record run"
    lines = output_of("ppo_atari.py", *options.split(), cwd=tmp_path)
    assert logged(lines, "score") == recorded(tmp_path / "run") != []
    assert list(map(math.isfinite, logged(lines, "loss"))) == [True] * 3
    assert re.search(r" at [1-9]\d* steps/s$", lines[-1])


def test_ppo_resumes_as_if_unbroken_and_shares_no_environment_with_another_seed(
    tmp_path, torch, monkeypatch
):
    def run(options, stops=False):
        """In this process, since PyTorch takes longer to load than these take to run."""

        def note(line, **_):
            lines.append(line)
            if stops and len(lines) == 2:
                signal.raise_signal(signal.SIGTERM)

        lines = []
        options = f"ppo_atari.py --ram --total-steps 1024 --num-envs 2 {options}"
        monkeypatch.setattr(sys, "argv", options.split())
        runpy.run_path(str(EXAMPLES / "ppo_atari.py"), {"print": note})
        return lines

    monkeypatch.chdir(tmp_path)
    unbroken = run("--seed 1 --record one")
    first = run("--seed 1 --checkpoints saved", stops=True)
    resumed, *rest = run("--seed 1 --checkpoints saved")
    assert resumed.startswith("resumed at step")
    for kind in ("score", "loss"):
        assert logged(rest, kind)
        assert logged(first + rest, kind) == logged(unbroken, kind)
    run("--seed 2 --record two")
    seeds = [set(recorded(tmp_path / name, "reset_seed")) for name in ("one", "two")]
    assert len(seeds[0] | seeds[1]) == 4


def test_dqn_on_atari_learns_from_one_copy_of_each_frame(tmp_path, torch):
    options = "--game breakout --total-steps 600 --first-steps 580 --capacity 400 --record run"
    lines = output_of("dqn_atari.py", *options.split(), "--num-envs", "1", cwd=tmp_path)
    assert logged(lines, "score") == recorded(tmp_path / "run") != []
    [update] = [line.split() for line in lines if "loss" in line]
    assert math.isfinite(float(update[3]))
    assert float(update[5]) * 1e6 < 1.25 * 400 * 84 * 84


def test_the_jax_scan_learns_cartpole(tmp_path):
    means = [float(line.split()[-1]) for line in output_of("jax_scan.py", cwd=tmp_path)]
    assert means[0] < 150
    assert means[-1] > 400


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


def test_forage_runs_compiled(tmp_path):
    (line,) = output_of("forage.py", cwd=tmp_path)
    games, score = re.fullmatch(r"batched, on numba: (.*) games, .* of (.*)", line).groups()
    assert int(games.replace(",", "")) > 1024
    assert float(score) > 1
