import contextlib
import csv
import resource
import shutil

import psutil
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import envloom
from envloom.records.reader import read_run

COLUMNS = ("r", "l", "env_index", "training_step", "reset_seed", "raw_reward")


def vector(folder, **options):
    options = {"seed": 0, "metrics": {"raw_reward": "sum"}, **options}
    return envloom.make_vec("CartPole-v1", 2, workers=0, record=folder, **options)


def single(folder):
    return envloom.make("CartPole-v1", seed=0, record=folder, metrics={"raw_reward": "sum"})


def play(env, steps):
    for _ in range(steps):
        if hasattr(env, "num_envs"):
            env.step([0, 0])
        elif any(env.step(0)[2:4]):
            env.reset()


def games(folder, pattern="*.monitor.csv"):
    texts = (path.read_text().splitlines()[1:] for path in sorted(folder.glob(pattern)))
    return [[row[key] for key in COLUMNS] for text in texts for row in csv.DictReader(text)]


def session(make, folder, start, *legs):
    """Plays each leg's steps, and saves where it names a file."""
    with make(folder) as env:
        env.reset() if start is None else env.load(folder.parent / start)
        for steps, name in legs:
            play(env, steps)
            if name:
                env.save(folder.parent / name)


def require_unbroken(make, folder, steps):
    whole = folder.with_name(f"whole{steps}")
    session(make, whole, None, (steps, None))
    assert games(folder) == games(whole)
    assert read_run(folder).training_steps.tolist() == read_run(whole).training_steps.tolist()


@pytest.mark.parametrize("make", [vector, single, lambda run: envloom.Normalize(vector(run))])
def test_games_count_once_however_a_run_is_resumed(tmp_path, make):
    run = tmp_path / "run"
    session(make, run, None, (25, "a"), (30, "b"), (30, None))
    first = games(run)
    session(make, run, "a", (45, None))
    require_unbroken(make, run, 70)
    assert all(game in games(run) + games(run, "*.superseded.csv") for game in first)
    session(make, run, "a", (1, "c"), (20, "d"), (20, None))  # the same checkpoint again
    session(make, run, "c", (40, None))
    require_unbroken(make, run, 66)
    session(make, run, "b", (20, None))  # a later one of the first session
    require_unbroken(make, run, 75)
    session(make, run, "d", (30, None))
    require_unbroken(make, run, 76)


@pytest.mark.parametrize("make", [vector, single])
def test_a_rollback_in_one_process(tmp_path, make):
    with make(tmp_path / "run") as env:
        env.reset()
        play(env, 25)
        early = env.snapshot()
        play(env, 25)
        late = env.snapshot()
        for snapshot in (early, early, late):
            env.restore(snapshot)
            play(env, 30)
    require_unbroken(make, tmp_path / "run", 80)


def test_looking_at_a_checkpoint_or_playing_beside_a_live_run_moves_nothing(tmp_path):
    run = tmp_path / "run"
    with vector(run) as training:
        training.reset()
        training.save(tmp_path / "a")
        play(training, 30)
        session(vector, run, "a", (2, None))
        play(training, 30)
    session(vector, run, "a")
    require_unbroken(vector, run, 60)


def test_ranks_rewind_only_their_own_games(tmp_path):
    run = tmp_path / "run"
    session(vector, run, None, (30, "a"), (30, None))
    session(lambda run: vector(run, seed=9), run, None, (30, "b"), (30, None))
    other = games(run, "1.monitor.csv")
    session(vector, run, "a", (1, None))
    assert games(run, "1.monitor.csv") == other
    assert games(run, "0.superseded.csv")


def test_a_copied_folder_is_resumed_and_another_is_left_alone(tmp_path):
    session(vector, tmp_path / "run", None, (30, "a"), (30, None))
    shutil.copytree(tmp_path / "run", tmp_path / "copy")
    session(vector, tmp_path / "copy", "a", (40, None))
    require_unbroken(vector, tmp_path / "copy", 70)
    session(vector, tmp_path / "other", None, (60, None))
    session(vector, tmp_path / "other", "a", (1, None))
    assert not games(tmp_path / "other", "*.superseded.csv")


def test_a_game_that_began_unrecorded_has_no_sum(tmp_path):
    session(lambda _: envloom.make("CartPole-v1", seed=0), tmp_path / "run", None, (3, "a"))
    session(single, tmp_path / "run", "a", (25, None))
    first, second = games(tmp_path / "run")[:2]
    assert (first[-1], second[-1]) == ("", second[0])


@contextlib.contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("room", [0, 100, 500, 700, 1100])
@pytest.mark.parametrize("is_new_process", [True, False])
def test_a_disk_that_is_full_just_after_a_resume_loses_no_game(tmp_path, room, is_new_process):
    run = tmp_path / "run"
    with contextlib.ExitStack() as stack:
        envs = stack.enter_context(vector(run))
        envs.reset()
        play(envs, 60)
        envs.save(tmp_path / "early")
        play(envs, 100)
        envs.save(tmp_path / "late")
        if is_new_process:
            envs.close()
            envs = stack.enter_context(vector(run))
        envs.load(tmp_path / "early")
        failures = 0
        with files_limited_to(room):
            for _ in range(40):
                try:
                    play(envs, 1)
                except envloom.RecordError:
                    failures += 1
        assert failures
        play(envs, 20)
        envs.save(tmp_path / "after")
    require_unbroken(vector, run, 120)
    session(vector, run, "after", (10, None))
    require_unbroken(vector, run, 130)
    session(vector, run, "late", (10, None))
    require_unbroken(vector, run, 170)


@pytest.mark.parametrize("torn", [b'9.0,9,0.01,"w0-', b"9.", b'9.0,9,0.01,"w0-9",0,9,"a\n'])
def test_a_torn_superseded_row_costs_no_other(tmp_path, torn):
    run = tmp_path / "run"
    session(vector, run, None, (20, "a"), (40, "b"), (40, "c"))
    session(vector, run, "b", (1, None))
    with (run / "0.superseded.csv").open("ab") as file:
        file.write(torn)
    session(vector, run, "a", (1, None))
    session(vector, run, "c", (10, None))
    require_unbroken(vector, run, 110)


def test_a_search_reads_and_writes_only_the_games_that_it_tries(tmp_path):
    def bytes_moved(rounds):
        before = psutil.Process().io_counters()
        for _ in range(rounds):
            here = envs.snapshot()
            play(envs, 12)
            envs.restore(here)
            play(envs, 5)
        after = psutil.Process().io_counters()
        return after.read_chars + after.write_chars - before.read_chars - before.write_chars

    with vector(tmp_path / "run") as envs:
        envs.reset()
        early, _, late = bytes_moved(20), bytes_moved(200), bytes_moved(20)
    assert late < 3 * early
    require_unbroken(vector, tmp_path / "run", 1200)


@settings(max_examples=20, phases=[Phase.generate])
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 25)), max_size=9), st.integers(0, 9))
def test_any_tree_of_restores_leaves_one_unbroken_run(tmp_path_factory, moves, restart_at):
    run = tmp_path_factory.mktemp("tree") / "run"
    envs = vector(run)
    envs.reset()
    saved = [(envs.snapshot(), 0)]
    for at, (which, steps) in enumerate(moves):
        if at == restart_at:
            envs.close()
            envs = vector(run)
        snapshot, step = saved[which % len(saved)]
        envs.restore(snapshot)
        play(envs, steps)
        saved.append((envs.snapshot(), step + steps))
    envs.close()
    require_unbroken(vector, run, saved[-1][1])
