import csv
import io
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import envloom
from envloom import ConfigError, Evaluation, NotComparableError, compare
from envloom.evaluation.atari_scores import REFERENCES

GAMES = ("atari/ms_pacman", "atari/pong")
A = np.array([[1200.5, -20.25], [900.75, 3.5], [2345.25, 14.0]])
B = A / 2
CLEAN = "method,task,seed,score\n" + "".join(
    f"{method},{task},{seed},{table[seed, at]}\n"
    for method, table in (("a", A), ("b", B))
    for at, task in enumerate(("ms_pacman", "pong"))
    for seed in range(3)
)


def evaluation(scores, games=GAMES, **options):
    plans = tuple(envloom.describe(game, **{"protocol": "sb3", **options}) for game in games)
    outcomes = tuple({"score": score, "steps": 1, "frames": 4} for score in scores)
    return Evaluation(plans, np.array(scores, float), outcomes)


def table(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "scores.csv"
    path.write_text(text, encoding=encoding, newline="")
    return path


def test_every_kind_of_runs_gives_the_same_comparison(tmp_path):
    results = [evaluation(row.tolist()) for row in A]
    for at, result in enumerate(results):
        result.save(tmp_path / f"saved/{at}.json")
    runs = {
        "evaluations": results,
        "one by one": [task for result in results for task in result.tasks],
        "normalised": [result.human_normalized for result in results],
        "files": tmp_path.glob("saved/*.json"),
        "folder": str(tmp_path / "saved"),
        "array": A,
        "mapping": {"Pong": A[:, 1], "MsPacman": A[:, 0]},
        "a": table(tmp_path, CLEAN),
    }
    comparison = compare(runs, tasks=GAMES)
    random, human = np.array([REFERENCES[game] for game in GAMES]).T
    assert (comparison.scale, comparison.tasks) == ("Human-normalised score", GAMES)
    for method in comparison.values():
        np.testing.assert_allclose(method.scores, (A - random) / (human - random))
        assert method.interval("iqm") == pytest.approx(comparison["a"].interval("iqm"))


def in_german(text):
    return text.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "resave",
    [
        in_german,
        lambda text: in_german(text).replace("1200", "1.200").replace("2345", "2 345"),
        lambda text: text.replace("1200.5", '"1,200.5"').replace("-", "−"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "Atari results, final\n,,,\n" + text.replace("\nb", "\n\n,,,\nb", 1),
        lambda text: "sep=;\n" + in_german(text).replace("\n", ";;\n"),
        lambda text: text.replace(",", "\t").replace("method\ttask", "Algorithm\tGAME").strip(),
        lambda text: text.replace(",", " , "),
        lambda text: text.replace("a,pong", "A,PONG"),
        lambda text: text.replace("ms_pacman", "MsPacman", 2).replace("ms_pacman", "Ms. Pac-Man"),
        lambda text: text.replace("pong", "ALE/Pong-v5").replace("ms_", "atari/ms_"),
        lambda text: text.replace("b,ms", "method,task,seed,score\nb,ms", 1),
    ],
)
def test_tables_as_people_save_them(tmp_path, resave):
    comparison = compare(table(tmp_path, resave(CLEAN)))
    assert comparison.tasks == GAMES
    np.testing.assert_equal({k: v.raw_scores for k, v in comparison.items()}, {"a": A, "b": B})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task;score\nx;1,234\nx;5", "'1,234' in line 2 may have three decimals"),
        ("task;score\nx;1.234", "may have three decimals"),
        ("task;score\nx;1,5\nx;2.5", "mixes decimal points and commas"),
        ("task,seed,score\nx,0,1,5", "line 2 has more cells"),
        ("task,seed,score\nx,0,", "line 2 has no score"),
        ("task,seed,score\nx,0,n/a", "'n/a' in line 2 is not a number"),
        ("task,seed,score\nx,0,1\nX,0.0,2", "line 2 and line 3 both score"),
        ("task,score,Score\nx,0,1", "two columns named score"),
        ("game,dqn,ppo\nx,0,1", "no column score: it has 'game,dqn,ppo'"),
        ("task,score\n", "no scores"),
        ("task,score\né,1", "not UTF-8"),
        ("task,seed,score\nx,0,1\nx,1,3\nx,Mean,2\nx,std,1", "line 4: 'Mean' sums up"),
        ("task,score\nx,1\ny,3\nAverage,2", "line 4: 'Average' sums up"),
        (",task,score\n0,x,1\n1,x,3\nmean,x,2", "line 4: 'mean' sums up"),
        ("variant,task,score\na,x,1\nb,x,3", "no seed column, and its column 'variant' varies"),
        ("id,steps,score\n1,100,1\n2,101,3", "no seed column, and its column 'id' varies"),
        ("lr,seed,score\n1,0,1\n2,0,3", "They differ in 'lr'"),
        ("net,seed,score\na,0,1\na,1,2\nb,2,3", "its column 'net' divides the runs"),
        ("step,score\nnan,1\n5,3", "no finite number"),
        ("seed,step,score\n0,5,1\n0,5,3", "both score one run with seed 0 at step 5"),
        (re.sub("a,pong.*\n", "", CLEAN), "a has no run of atari/pong"),
    ],
)
def test_a_table_that_cannot_be_trusted_names_the_cause(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        compare(table(tmp_path, text, "latin-1"))


def test_tasks_choose_what_is_compared(tmp_path):
    comparison = compare(table(tmp_path, re.sub("a,pong.*\n", "", CLEAN)), tasks=["MsPacman"])
    assert comparison["b"].raw_scores.tolist() == B[:, :1].tolist()


def test_scales():
    assert (
        compare({"a": A}).scale == compare({"a": A}, tasks=GAMES, normalize=None).scale == "Score"
    )
    own = compare({"a": A}, tasks=["x", "y"], normalize={"x": (0, 1000), "Y": (-1, 1)})
    np.testing.assert_allclose(own["a"].scores[0], [1.2005, -9.625])
    for runs in ({"a": [[0.1, 0.5]]}, {"a": [[0.1, 0.5]], "b": B}):
        with pytest.raises(ConfigError, match=r"of a are far smaller.*'human'.*\(0, 1\)"):
            compare(runs, tasks=GAMES)
    already = compare({"a": [[0.1, 0.5]]}, tasks=GAMES, normalize=(0, 1))["a"]
    assert (already.mean, already.optimality_gap) == (0.3, 0.7)
    cut = {"a": evaluation([1, 2], max_episode_steps=50)}
    assert compare(cut)["a"].scores.tolist() == [[1, 2]]
    assert "cut at 200 frames" in compare(cut).notes[0]
    with pytest.raises(ConfigError, match="cut at 200 frames"):
        compare(cut, normalize="human")


@pytest.mark.parametrize(
    ("options", "message", "name"),
    [
        (
            {"sticky_actions": 0.25},
            "StickyActions is absent for a but .*0.25.* for b",
            "sticky_actions",
        ),
        ({"full_action_space": True}, "space is false for a but true for b", "full_action_space"),
        ({"frame_stack": 2}, '"depth": 4.* for a but .*"depth": 2', "Stack"),
    ],
)
def test_different_plans_are_refused_by_name_unless_accepted(options, message, name):
    runs = {"a": evaluation([1, 2], seed=1), "b": evaluation([3, 4], **options)}
    for accepted in (False, ["size"]):
        with pytest.raises(NotComparableError, match=message):
            compare(runs, accept_differences=accepted)
    for accepted in (True, [name]):
        assert re.search(message, compare(runs, accept_differences=accepted).notes[0])
    with pytest.raises(NotComparableError, match="plans differ"):
        compare({"one method": list(runs.values())})


def test_ale_ids_differ_in_what_their_registration_hides():
    runs = {
        name: evaluation([1], [name], protocol=None)
        for name in ("ALE/Pong-v5", "PongNoFrameskip-v4")
    }
    with pytest.raises(
        NotComparableError, match=r"sticky_actions is 0.25 for ALE/Pong-v5 but 0 for"
    ):
        compare(runs)


def test_published_scores_give_their_papers_figures_and_hold_plans_to_their_protocol():
    comparison = compare(envloom.PUBLISHED_SCORES)
    assert comparison.tasks == envloom.GAME_SETS["atari100k"]
    found = [(method.mean, method.iqm) for method in comparison.values()]
    np.testing.assert_allclose(found, [(0.616, 0.337), (1.046, 0.501), (1.459, 0.641)], atol=1e-3)
    comparison = compare({"ours": evaluation([900, 3], protocol="efficientzero")}, published="iris")
    assert comparison["IRIS"].scores.shape == (5, 2)
    assert any("ICLR 2023" in note for note in comparison.notes)
    with pytest.raises(NotComparableError, match=r"sticky_actions is 0.25 for ours but 0 for IRIS"):
        compare({"ours": evaluation([900, 3], protocol="dopamine")}, published=["IRIS"])
    with pytest.raises(NotComparableError, match="SPR has no run of atari/skiing"):
        compare({"ours": evaluation([1], ["atari/skiing"])}, published=["SPR"])


def test_one_run_equal_runs_and_nan_get_no_interval():
    comparison = compare({"one": [[1, 2]], "equal": [[1, 2]] * 3, "nan": [[1, 2], [3, np.nan]] * 4})
    notes = [method.interval("iqm").note for method in comparison.values()]
    assert notes == ["one run", "all runs equal", "a score is not finite"]
    assert np.isnan(
        [comparison["nan"].iqm, comparison.probability_of_improvement("nan", "one")]
    ).all()
    assert any(
        "task 1 (The array of the scores of nan, run 1)" in note for note in comparison.notes
    )
    assert "(one run)" in comparison.to_html()


@pytest.mark.parametrize(
    ("methods", "options", "message"),
    [
        ({}, {}, "takes a mapping"),
        ({"a": [[1, 2], [3]]}, {}, "no score is missing"),
        ({"a": [1, 2]}, {"tasks": GAMES}, "not runs by tasks"),
        ({"a": A}, {"tasks": ["x"]}, "2 columns, for 1 tasks"),
        ({"a": A, "b": A[:, :1]}, {}, "b has no run of task 1"),
        ({"a": {"x": np.ones((3, 4))}}, {}, r"shape \(3, 4\) for x. Give one score for each run"),
        ({"a": {}}, {}, "is empty"),
        ({"a": {"x": [1], "y": []}}, {}, r"shape \(0,\) for y"),
        ({"a": np.ones((3, 2, 4))}, {}, "not runs by tasks"),
        ({"a": {"x": [1, None]}}, {}, "no score is missing"),
        ({"a": {"x": [1], "mean": [1]}}, {}, "'mean' sums up"),
        ({"a": A}, {"columns": {"seed": "trial"}}, "No table has it"),
        ({"a": A}, {"columns": {"sede": "trial"}}, "Did you mean 'seed'"),
        ({"a": A}, {"last_points": 3}, "None was given"),
        ({"a": A}, {"agent": "red"}, "None was given"),
        ({"a": A}, {"normalize": "procgen/esay"}, "Did you mean 'procgen/easy'"),
        ([evaluation([1, 2])], {}, "names no method"),
        ({"a": "nowhere"}, {}, "does not exist"),
        ({"a": [evaluation([1, 2])] * 2}, {}, "twice"),
        ({"a": evaluation([1, 2])}, {"metric": "success_rate"}, "Unknown metric"),
        ({"a": A}, {"published": ["IRSI"]}, "Did you mean 'IRIS'"),
        ({"a": A}, {"normalize": {"task 0": (0, 1)}}, "no .low, high. for task 1"),
    ],
)
def test_bad_input(methods, options, message):
    with pytest.raises(ConfigError, match=message):
        compare(methods, **options)


NAMES = ["=cmd|x", r"[a_b] & 100% $\x$ #{1}~^", "<script>", "_得点\n--"]


def test_names_stay_text(tmp_path):
    comparison = compare(dict.fromkeys(NAMES, A), tasks=["@t", "*|*"], normalize=None)
    for by_task in (False, True):
        rows = list(csv.reader(io.StringIO(comparison.to_csv(by_task=by_task))))
        assert list(dict.fromkeys(row[0] for row in rows[1:])) == ["'=cmd|x", *NAMES[1:]]
        lines = comparison.to_markdown(by_task=by_task).splitlines()
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in lines}) == 1
        assert r"\<script\>" in "".join(lines)
        expected = r"{[}a\_b] \& 100\% \$\textbackslash{}x\$ \#\{1\}\textasciitilde{}"
        assert expected in comparison.to_latex(by_task=by_task)
    comparison.to_csv(tmp_path / "runs.csv", by_task=True)
    again = compare(tmp_path / "runs.csv", normalize=None)
    assert (list(again), again.tasks, again["=cmd|x"].iqm) == (
        NAMES,
        ("@t", "*|*"),
        comparison["=cmd|x"].iqm,
    )
    assert "<script>" not in comparison.to_html()
    legend = comparison.plot_profiles(tmp_path / "profiles.svg").axes[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [*NAMES[:3], "_得点 --"]


def test_sample_efficiency_from_a_table_of_steps(tmp_path):
    rows = "".join(f"x,{seed},{step},{step * seed}\n" for seed in (1, 2, 3) for step in (20, 10))
    comparison = compare({"a": table(tmp_path, f"task,seed,step,score\n{rows}"), "b": {"x": [5]}})
    band = comparison["a"].sample_efficiency("mean")
    assert (band.x.tolist(), band.y.tolist(), comparison["a"].mean) == ([10, 20], [20, 40], 40)
    assert (band.low < band.y).all()
    comparison.plot_sample_efficiency(tmp_path / "efficiency.pdf")
    assert (tmp_path / "efficiency.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(envloom.UnsupportedError, match="only final scores"):
        comparison["b"].sample_efficiency()


def record(folder, task, seed, action=0, **options):
    with envloom.make_vec(task, 2, seed=seed, record=folder, workers=0, **options) as envs:
        envloom.rollout(lambda _: [action] * 2, envs, 40)


@pytest.mark.parametrize(
    "layout",
    [
        "{method}/{task}/seed{seed}",
        "{task}/{method}/{seed}",
        "{method}_{short}_s{seed}",
        "{task}__{method}__{seed}",
    ],
)
def test_a_folder_of_runs_is_grouped_by_method_and_task(tmp_path, layout):
    for method in ("nstep-1", "nstep-3"):
        for task in ("CartPole-v1", "MountainCar-v0"):
            for seed in (1, 3):
                name = layout.format(method=method, task=task, short=task[:-3].lower(), seed=seed)
                record(tmp_path / name, task, seed, max_episode_steps=5)
    comparison = compare(tmp_path)
    assert {name: one.raw_scores.tolist() for name, one in comparison.items()} == {
        "nstep-1": [[5, -5]] * 2,
        "nstep-3": [[5, -5]] * 2,
    }


def test_unequal_runs_are_compared_with_their_counts_and_tasks_weigh_the_same(tmp_path):
    comparison = compare(table(tmp_path, CLEAN.replace("b,pong,1,1.75\n", "")), normalize=None)
    b = comparison["b"]
    np.testing.assert_equal(b.raw_scores[:, 1], [B[0, 1], B[2, 1], np.nan])
    assert b.mean == pytest.approx((B[:, 0].mean() + B[::2, 1].mean()) / 2)
    assert "2 to 3" in str(comparison)
    assert "but 2 of atari/pong" in str(comparison)
    assert "(2) |" in comparison.to_markdown(by_task=True)
    assert len(comparison.to_csv(by_task=True).splitlines()) == 1 + 11


@pytest.mark.parametrize("spelling", ["dmc_cheetah_run", "DMC/cheetah/run", "cheetah-run"])
def test_a_task_has_the_spellings_that_make_takes(spelling):
    runs = {"a": {"dmc/cheetah-run": [1], "dmc/ball_in_cup-catch": [3]}}
    comparison = compare({**runs, "b": {"dmc_cup_catch": [8], spelling: [2]}})
    assert (comparison["b"].raw_scores.tolist(), comparison["b"].mean) == ([[2, 8]], 5)


def test_nothing_is_averaged_over_tasks_that_share_no_scale():
    scores = {"CartPole-v1": [400, 500], "Pendulum-v1": [-900, -200]}
    runs = {"a": scores, "b": {task: np.add(own, 1000) for task, own in scores.items()}}
    comparison = compare(runs)
    for statistic in (lambda a: a.iqm, lambda a: a.interval("mean"), lambda a: a.profile([0])):
        with pytest.raises(envloom.UnsupportedError, match="no common scale"):
            statistic(comparison["a"])
    for text in (str(comparison), comparison.to_latex(), comparison.to_html()):
        assert ("IQM" in text, "450.0" in text) == (False, True)
    assert comparison.probability_of_improvement("b", "a") == 1
    assert compare(runs, normalize=None)["a"].mean == -50


@pytest.mark.parametrize("options", [{}, {"normalize": None}])
def test_there_is_no_gap_to_a_1_that_means_nothing(options):
    runs = {"a": {"crafter/reward": [1.3, 1.2]}}
    comparison = compare(runs, metric="crafter_score", **options)
    assert (
        "gap" not in str(comparison) + comparison.to_csv() + comparison.to_html().split("<h1>")[1]
    )
    with pytest.raises(envloom.UnsupportedError, match="means nothing"):
        _ = compare(runs)["a"].optimality_gap
    assert compare(runs, normalize=(0, 100))["a"].optimality_gap == pytest.approx(0.9875)


def test_procgen_is_normalised_by_the_ranges_of_its_difficulty():
    games = ["procgen/bigfish", "procgen/maze"]
    for protocol, expected in {"easy": [19 / 39, 0.4], "hard": [0.5, 0.5]}.items():
        played = compare({"a": evaluation([20, 7], games, protocol=protocol)})
        bare = compare(
            {"a": {"BigFish": [20], "procgen_maze": [7]}}, normalize=f"procgen/{protocol}"
        )
        for comparison in (played, bare):
            np.testing.assert_allclose(comparison["a"].scores, [expected])
    with pytest.raises(ConfigError, match="do not apply to runs with hard"):
        compare({"a": evaluation([20, 7], games, protocol="hard")}, normalize="procgen/easy")
    cut = compare({"a": evaluation([20, 7], games, protocol="hard", max_episode_steps=9)})
    assert cut.scale == "Score"
    unknown = compare({"a": np.ones((2, 16))}, tasks="procgen/all")
    assert "normalize='procgen/easy' or 'procgen/hard'" in str(unknown)


def test_ranges_and_columns_on_the_command_line(cli):
    Path("s.csv").write_text("net,level,eval\na,x,5\na,y,-3\na,z,1\n")
    line = "compare s.csv --json --column method=net --column task=level --column score=eval"
    assert "mean" not in cli(line).data["methods"]["a"]
    data = cli(f"{line} --range X=0:10 --range=-4:0").data["methods"]["a"]
    assert (data["mean"]["value"], data["sources"]) == ((0.5 + 0.25 + 1.25) / 3, ["s.csv"])
    assert "no (low, high) for y, z" in cli(f"{line} --range x=0:1", code=2).err
    assert "Unknown task in --range" in cli(f"{line} --range w=0:1", code=2).err
    assert "TASK=LOW:HIGH" in cli(f"{line} --range x=1", code=2).err


def test_no_output_replaces_an_input(cli):
    Path("results.csv").write_text(CLEAN)
    Path("link.csv").symlink_to("results.csv")
    Path("link.html").hardlink_to("results.csv")
    record("runs/a", "CartPole-v1", 0)
    envloom.describe("CartPole-v1").save("config.json")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for line in (
        "compare results.csv --table first.md --table ./results.csv",
        "compare a=results.csv --table link.csv",
        "compare results.csv --out link.html",
        "compare runs --table runs/a/0.monitor.csv",
        "eval config.json --policy random --save config.json",
    ):
        assert "is one of the inputs" in cli(line, code=2).err
    line = "eval CartPole-v1 --policy random --out runs/a --save runs/a/plan.json"
    assert "needs the name plan.json" in cli(line, code=2).err
    with pytest.raises(ConfigError, match="is one of the inputs"):
        compare("results.csv").to_csv("results.csv", by_task=True)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_evaluations_differ_by_their_files_contents(tmp_path):
    pytest.importorskip("mujoco")
    model = Path(gymnasium.__file__).parent / "envs/mujoco/assets/inverted_pendulum.xml"
    path, runs = tmp_path / "model.xml", {}
    for name, gravity in {"a": "-9.81", "b": "-1.6"}.items():
        path.write_text(model.read_text().replace("-9.81", gravity))
        runs[name] = tmp_path / f"{name}.json"
        options = {"xml_file": str(path), "episodes": 1, "workers": 0}
        envloom.evaluate("random", "InvertedPendulum-v5", **options).save(runs[name])
    with pytest.raises(NotComparableError, match=r"model\.xml"):
        compare(runs)


def test_live_evaluations_differ_by_what_set_attr_changed(tmp_path):
    def played(envs, name):
        envloom.evaluate("random", envs, episodes=2).save(tmp_path / f"{name}.json")
        return tmp_path / f"{name}.json"

    options = {"max_episode_steps": 3, "workers": 0}
    with envloom.make_vec("Pendulum-v1", 2, **options) as envs:
        plain = played(envs, "plain")
        envs.set_attr("g", 0)
        weightless, snapshot = played(envs, "weightless"), envs.snapshot()
    with envloom.make_vec("Pendulum-v1", 2, **options) as envs:
        envs.restore(snapshot)
        restored = played(envs, "restored")
    with pytest.raises(NotComparableError, match="attribute g is unset for a but 0 for b"):
        compare({"a": plain, "b": weightless})
    assert "accepted" in compare({"a": plain, "b": restored}, accept_differences="g").notes[0]
    assert not compare({"a": weightless, "b": restored}).notes


def test_one_factory_on_two_ids_is_two_tasks():
    def make_env(env_id):
        return lambda: gymnasium.make(env_id, max_episode_steps=3)

    ids = ["CartPole-v1", "Acrobot-v1"]
    first, second = (envloom.evaluate("random", make_env(i), episodes=1, workers=0) for i in ids)
    assert compare({"a": [first, second]})["a"].raw_scores.tolist() == [[3, -3]]
    with pytest.raises(NotComparableError, match="a has no run of gym/Acrobot-v1"):
        compare({"a": first, "b": second}, accept_differences=True)


def test_the_commands_give_the_same_page(cli):
    for method, action in (("left", 0), ("right", 1)):
        for seed in (0, 10):
            record(f"runs/{method}/seed{seed}", "CartPole-v1", seed, action)
    expected = compare({"left": "runs/left", "right": sorted(Path("runs/right").iterdir())})
    assert str(expected) in cli("compare runs --table t.tex").out
    assert Path("t.tex").read_text() == expected.to_latex()
    cli("report runs")
    page = Path("report.html").read_text()
    without_figures = (
        re.sub('src="[^"]*"', "", p) for p in (page, Path("comparison.html").read_text())
    )
    assert len(set(without_figures)) == 1
    assert all(
        text in page for text in ("Sample efficiency", "Runs of <bdi>right", "runs/left/seed10")
    )
    data = cli("compare x=runs/left/seed0 x=runs/left/seed10 y=runs/right --json").data
    assert data["methods"]["x"]["iqm"]["value"] == expected["left"].iqm
    record("runs/sticky/seed0", "CartPole-v1", 0, sticky_actions=0.25)
    assert "StickyActions" in cli("compare runs", code=2).err
    assert "StickyActions" in cli("report runs").err
    assert "Runs of <bdi>sticky" in Path("report.html").read_text()
    assert "accepted" in cli("compare runs --accept-differences --json").out
