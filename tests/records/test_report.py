import base64
import csv
import html.parser
import io
import json
import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import envloom
from envloom.cli import main
from envloom.comparison.report import write_report
from envloom.records import curves
from envloom.records.reader import read_run

MARKUP = '<b>"$\\x$ & 得点'


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.sources += [value for key, value in attrs if key in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)

    def videos(self):
        prefix = "data:video/mp4;base64,"
        return [base64.b64decode(s[len(prefix) :]) for s in self.sources if s.startswith(prefix)]


def record(folder, **options):
    with envloom.make_vec("CartPole-v1", 2, record=folder, **options) as envs:
        envs.reset()
        for _ in range(25):
            envs.step([0, 0])
    return folder


def monitor(folder, games, number=0, started=1000.0):
    """Games are (score, steps, seconds), all of one environment."""
    folder.mkdir(exist_ok=True)
    lines = [f"#{json.dumps({'t_start': started, 'seed': 0})}", "r,l,t,env_index,note"]
    lines += [f'{score},{steps},{seconds},0,"é,\n12"' for score, steps, seconds in games]
    path = folder / f"{number}.monitor.csv"
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def scores(folder):
    return read_run(folder).column("r").tolist()


def test_the_command_writes_a_page_that_needs_no_other_file(tmp_path, capsys):
    run = record(tmp_path / "run", seed=0, record_video=100, render_mode="rgb_array")
    other = record(tmp_path / "other", seed=0, max_episode_steps=5)
    with pytest.raises(SystemExit) as exit_:
        main(["report", str(run), str(other), "--out", str(tmp_path / "page.html")])
    assert exit_.value.code == 0
    assert "plans differ" in capsys.readouterr().err
    page = Page(tmp_path / "page.html")
    assert [source[:10] for source in page.sources] == ["data:image"] * 2 + ["data:video"]
    assert page.videos() == [(run / "videos/w0-env0-game0.mp4").read_bytes()]
    first = read_run(run).column("r")[read_run(run).column("env_index") == 0][0]
    assert f"score {first:g} in {first:g} steps" in page.texts
    assert any("plans differ" in text for text in page.texts)
    assert "simulator time_limit" in page.texts


def test_seeds_are_no_difference(tmp_path):
    runs = [record(tmp_path / str(seed) / "run", seed=seed) for seed in (0, 1)]
    assert write_report(runs, tmp_path / "page.html", 1) == []
    texts = Page(tmp_path / "page.html").texts
    assert {"0/run", "1/run"} <= set(texts)
    assert "What differs" not in texts


def test_a_kill_at_any_byte_costs_only_the_torn_row(tmp_path):
    whole = len(monitor(tmp_path, [(1, 1, 1)]).read_bytes())
    path = monitor(tmp_path, [(1, 1, 1), (25, 25, 25)])
    content = path.read_bytes()
    for size in range(whole + 1, len(content)):
        path.write_bytes(content[:size])
        assert scores(tmp_path) == [1]
        assert "left out 1 of 2" in read_run(tmp_path).notes[0]


def through_a_spreadsheet(text):
    out = io.StringIO()
    csv.writer(out).writerows(csv.reader(io.StringIO(text)))
    return out.getvalue()


@pytest.mark.parametrize(
    "resave", [str, lambda text: text.replace("\n", "\r\n"), through_a_spreadsheet]
)
def test_resaved_files_keep_their_games_and_their_order(tmp_path, resave):
    monitor(tmp_path, [(1, 5, 1), (3, 5, 3)])
    path = monitor(tmp_path, [(2, 5, 1), (4, 5, 3)], number=1, started=1001.0)
    path.write_bytes(resave(path.read_text(encoding="utf-8")).encode("utf-8-sig"))
    assert scores(tmp_path) == [1, 2, 3, 4]
    assert read_run(tmp_path).notes == []


def test_ranks_add_up_and_the_pause_before_a_resumption_is_left_out(tmp_path):
    for number, started in enumerate([1000.0, 1000.0, 9000.0]):
        monitor(tmp_path, [(number, 100, 1), (number, 100, 2)], number, started)
    run = read_run(tmp_path)
    assert curves.running_seconds(run) == 4
    np.testing.assert_allclose(curves.throughput(run).y, [200] * 3 + [100] * 3)
    means = curves.score_curves(run)[1]
    assert means.x.tolist() == [100, 200, 300, 400, 500, 600]
    np.testing.assert_allclose(means.y, [0, 1 / 2, 1 / 3, 1 / 2, 4 / 5, 1])


def test_a_long_run_is_sampled_and_ends_on_its_last_hundred_games(tmp_path):
    monitor(tmp_path, [(game, 1, game) for game in range(2000)])
    means = curves.score_curves(read_run(tmp_path))[1]
    assert (len(means.y), means.x[-1], means.y[-1]) == (500, 2000, 1949.5)


def test_users_text_stays_text(tmp_path):
    run = record(tmp_path / MARKUP, seed=0)
    plan = json.loads((run / "plan.json").read_text())
    plan["name"] = plan["about"]["methods"] = plan["about"]["hash"] = f"plan {MARKUP}"
    (run / "plan.json").write_text(json.dumps(plan))
    with (run / "1.monitor.csv").open("w", newline="", encoding="utf-8") as file:
        file.write('#{"t_start": 99999999999}\n')
        csv.writer(file).writerows([["r", "l", "t", f"key {MARKUP}"], [1, 1, 1, f"'={MARKUP}"]])
    (run / "videos").mkdir()
    (run / "videos" / f"{MARKUP}.mp4").write_bytes(b"1")
    write_report([run, record(tmp_path / "plain", seed=0)], tmp_path / "page.html", 1)
    page = Page(tmp_path / "page.html")
    assert "b" not in page.tags
    expected = {MARKUP, f"plan {MARKUP}", f"key {MARKUP}", f"={MARKUP}", f"{MARKUP}.mp4"}
    assert expected <= set(page.texts)


def test_runs_share_the_limit_for_video_and_show_their_latest(tmp_path):
    runs = [tmp_path / "a", tmp_path / "b"]
    for run in runs:
        monitor(run, [])
        (run / "videos").mkdir()
        for game in range(20):
            (run / f"videos/w0-env0-game{game}.mp4").write_text(f"{run.name}{game}".ljust(1000))
    write_report(runs, tmp_path / "page.html", 0.0045)
    page = Page(tmp_path / "page.html")
    assert [video.strip() for video in page.videos()] == [b"a0", b"a19", b"b0", b"b19"]
    assert sum("2 of the 20 videos" in text for text in page.texts) == 2
    write_report(runs, tmp_path / "page.html", 1)
    assert len(Page(tmp_path / "page.html").videos()) == 24


def test_damage_is_named_and_the_rest_is_shown(tmp_path):
    monitor(tmp_path, [("nan", 1, 0), (7, 1, 0), ("seven", 1, 0), ("inf", 1, 0)])
    (tmp_path / "1.monitor.csv").touch()
    (tmp_path / "plan.json").write_text("{")
    warnings = write_report([tmp_path], tmp_path / "page.html", 1)
    assert [warning.split()[1] for warning in warnings] == [
        "plan.json",
        "0.monitor.csv:",
        "1.monitor.csv",
    ]
    np.testing.assert_equal(scores(tmp_path), [np.nan, 7, np.nan])


@pytest.mark.parametrize(
    ("run", "out", "megabytes", "message"),
    [
        ("missing", "page.html", 1, "not a run folder"),
        ("run", "run/0.monitor.csv", 1, "should end in .html"),
        ("run", "missing/page.html", 1, "no folder"),
        ("run", "page.html", -1, "0 MB or more"),
    ],
)
def test_bad_arguments(tmp_path, run, out, megabytes, message):
    monitor(tmp_path / "run", [])
    with pytest.raises(envloom.ConfigError, match=message):
        write_report([tmp_path / run], tmp_path / out, megabytes)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monitor(tmp_path, [])
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(envloom.UnsupportedError, match=r"pip install .*\[report\]"):
        write_report([tmp_path], tmp_path / "page.html", 1)


@pytest.mark.parametrize("separator", [";", "\t", ","])
def test_a_spreadsheet_with_decimal_commas_keeps_the_games(tmp_path, separator):
    path = monitor(tmp_path, [(1.125, 1200, 0.5), (-2345.5, 5, 3.25)])
    rows = csv.reader(io.StringIO(path.read_text(encoding="utf-8")))
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        cells = ([re.sub(r"^(-?\d+)\.", r"\1,", cell) for cell in row] for row in rows)
        csv.writer(file, delimiter=separator).writerows(cells)
    run = read_run(tmp_path)
    assert (scores(tmp_path), run.column("t").tolist()) == ([1.125, -2345.5], [0.5, 3.25])
    assert (run.notes, run.writers[0].header["seed"]) == ([], 0)


def test_reading_takes_a_few_times_the_file(tmp_path):
    rows = "".join(f'21.0,21,{at / 99:.6f},"w0-{at}",{at % 8},21\r\n' for at in range(20_000))
    (tmp_path / "0.monitor.csv").write_text(f"#{{}}\nr,l,t,episode_id,env_index,frames\n{rows}")
    tracemalloc.start()
    run = read_run(tmp_path)
    curves.score_curves(run), curves.throughput(run)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(run.column("r")) == 20_000
    assert peak < 4 * len(rows)


def test_released_run_folders_open_whole(tmp_path):
    folders = [path.parent for path in Path(__file__).parents[1].glob("samples/**/run.json")]
    folders = [folder for folder in folders if "resumed" not in folder.parent.name]
    assert len(folders) > 3
    for folder in folders:
        run, lines = read_run(folder), (folder / "0.monitor.csv").read_text().splitlines()[1:]
        rows = list(csv.DictReader(lines))
        assert run.column("r").tolist() == [float(row["r"]) for row in rows]
        lengths = np.cumsum([int(row["l"]) for row in rows])
        steps = [int(row.get("training_step", n)) for row, n in zip(rows, lengths, strict=True)]
        assert run.training_steps.tolist() == steps
        assert (run.notes, len(run.plans)) == ([], 1)
    write_report(folders, tmp_path / "page.html", 1)


def test_only_a_report_is_replaced_unasked(cli):
    monitor(Path("run"), [(1, 1, 1)])
    Path("report.html").write_text("mine")
    assert "--out" in cli("report run", code=2).err
    assert Path("report.html").read_text() == "mine"
    cli("report run --out report.html")
    cli("report run")
