"""Other projects' files, made here in the shapes in which they are published."""

import gzip
import importlib
import json
from pathlib import Path

import numpy as np
import pytest

import envloom
from envloom import ConfigError, NotComparableError, compare

pytestmark = pytest.mark.usefixtures("cli")  # which runs each test in an empty folder

STEPS = [100, 200, 300]
CURVES = {1: [0.5, 9.0, 4.0], 2: [1.5, 3.0, 8.0], 3: [2.5, 7.0, 6.0]}
ROWS = [(seed, x, y) for seed, ys in CURVES.items() for x, y in zip(STEPS, ys, strict=True)]
LAST = [4, 8, 6]


@pytest.fixture
def needs(missing):
    def module(name, extra):
        if not importlib.util.find_spec(name.partition(".")[0]):
            missing(f"Run: pip install {extra}")
        return importlib.import_module(name)

    return module


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    data = (content if isinstance(content, str) else json.dumps(content)).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def curve(header, line, rows=ROWS):
    return "\n".join([header, *(line.format(*row) for row in rows)]) + "\n"


def dopamine(rows):
    return [{"Iteration": x, "Value": y, "Agent": "ours"} for _, x, y in rows]


def steps_last(text):
    return "\n".join("{2},{0}".format(*line.partition(",")) for line in text.splitlines())


def scores(comparison):
    return {name: method.raw_scores.T.tolist() for name, method in comparison.items()}


def wandb(names, tags=("charts/episodic_return",)):
    titles = [f"{n} - {t}{end}" for n in names for t in tags for end in ("", "__MIN", "__MAX")]
    # Runs seldom log at the same step, so each row has one's cells.
    width = 3 * len(tags)
    rows = [
        [x + seed, *[""] * width * (seed - 1), *[y] * width, *[""] * width * (3 - seed)]
        for seed, x, y in ROWS
    ]
    return "\n".join(",".join(f'"{c}"' for c in row) for row in [["Step", *titles], *sorted(rows)])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "drq.csv",
            curve(",agent,task,seed,frame,episode_reward,hour", "{1}{0},ours,pong,{0},{1},{2},{2}"),
        ),
        ("ours/pong.csv", curve("step,reward,seed", "{1},{2},{0}", ROWS + ROWS[-1:])),
        (
            "a.csv",
            curve("model,game,trial,steps,score", "ours,Pong,{},{},{}") + "ours,Pong,3,400,\n",
        ),
        ("pong.json", dopamine(ROWS)),
        ("pong.json", dopamine(sorted(ROWS, key=lambda row: row[1]))),
        (
            "a.json",
            [{"algo": "ours", "env": "pong", "seed": s, "step": x, "score": y} for s, x, y in ROWS],
        ),
        (
            "a.json.gz",
            [
                {
                    "task": "atari_pong",
                    "method": "ours",
                    "seed": seed,
                    "xs": [0, *STEPS],
                    "ys": [np.nan, *ys],
                }
                for seed, ys in CURVES.items()
            ],
        ),
        ("moved.csv", steps_last(wandb([f"ours_pong_seed{seed}" for seed in CURVES]))),
        ("wandb_export.csv", wandb([f"ours_pong_seed{seed}" for seed in CURVES])),
    ],
)
def test_a_curve_scores_each_seeds_last_point(name, content):
    path, options = write(name, content), {"tasks": "pong", "normalize": None}
    for source in (path, {"ours": path}):
        comparison = compare(source, **options)
        assert (scores(comparison), comparison.tasks) == ({"ours": [LAST]}, ("atari/pong",))
    assert [own.y.tolist() for own in comparison["ours"].curves[0]] == list(CURVES.values())
    assert scores(compare(path, last_points=2, **options)) == {"ours": [[6.5, 5.5, 6.5]]}


def test_json_of_each_games_scores():
    write("data/IRIS.json", {"Pong": [14.6, -20.7], "MsPacman": [307.3, 307.3]})
    write("data/Human.json", {"Pong": 14.6, "MsPacman": 6951.6})
    assert {name: one.mean for name, one in compare("data").items()} == {"Human": 1, "IRIS": 0.25}


def test_a_folder_of_files_named_by_task():
    for method in ("tdmpc", "tdmpc2"):
        for task in ("cheetah-run", "cheetah-run-back", "cup-catch"):
            write(f"results/{method}/{task}.csv", curve("seed,step,reward", "{},{},{}"))
        write(f"results/{method}/mw-push.csv", curve("seed,step,success", "{},{},0.5"))
    tasks = ["dmc/cheetah-run", "dmc/ball_in_cup-catch"]
    for source in ("results", "results/{method}/{task}.csv"):
        comparison = compare(source, tasks=tasks)
        assert scores(comparison) == {"tdmpc": [LAST] * 2, "tdmpc2": [LAST] * 2}
    assert compare("results", tasks="mw-push", metric="success_rate")["tdmpc"].mean == 0.5
    with pytest.raises(ConfigError, match=r"cheetah-run-back\.csv nor its path names a task"):
        compare("results/*/c*.csv")
    figure = comparison.plot_learning_curves("curves.pdf")
    assert [axes.get_title() for axes in figure.axes] == tasks
    assert figure.axes[0].lines[3].get_ydata().tolist() == np.mean([*CURVES.values()], 0).tolist()


def test_a_table_that_lacks_the_method_or_repeats_anothers_runs_is_refused():
    path = write("a.csv", curve("method,seed,step,score", "dqn,{},{},{}"))
    with pytest.raises(ConfigError, match=r"Unknown method in a\.csv 'ppo'. Accepted: dqn"):
        compare({"ppo": path})
    with pytest.raises(NotComparableError, match="would be two runs of dqn"):
        compare([path, write("b.csv", path.read_text())])


def test_the_caller_names_the_columns():
    path = write("a.csv", "net,lr,id,reward,eval\na,1,7,0,5\na,2,7,0,6\na,2,8,0,7\n")
    columns = {"method": ["net", "lr"], "seed": "id", "score": ["test", "eval"]}
    assert scores(compare(path, columns=columns)) == {"a/1": [[5]], "a/2": [[6, 7]]}
    assert scores(compare(path, columns={"seed": None, "score": "eval"})) == {"a": [[5, 6, 7]]}
    with pytest.raises(ConfigError, match="no column test"):
        compare(path, columns={"score": "test"})


def test_data_frames(needs):
    pd = needs("pandas", "pandas")
    long = pd.DataFrame(ROWS, columns=["seed", "step", "reward"])
    by_step = long.pivot(index="seed", columns="step", values="reward")
    wide = pd.DataFrame({"maze": LAST})
    for runs in (
        long,
        long.to_dict("list"),
        long.set_index(["seed", "step"])["reward"],
        long.groupby("seed")["reward"].last(),
        wide,
        wide["maze"],
        wide.assign(seed=[1, 2, 3]),
    ):
        assert scores(compare({"a": runs})) == {"a": [LAST]}
    walker = {"walk": [1.0], "run": [2.0]}
    assert scores(compare({"a": walker, "b": pd.DataFrame(walker)}))["b"] == [[1], [2]]
    assert scores(compare(long.assign(algo="b"))) == {"b": [LAST]}
    for runs, message in (
        (by_step, "the column 100, not a task"),
        (wide.assign(run=[0, 1, 2]), "may number the runs or be a task"),
        (wide.describe(), "'count' sums up"),
        (long.rename(columns={"reward": "r"}), "no column score"),
        (pd.DataFrame([LAST], index=["Pong"]), "a row for each task"),
    ):
        with pytest.raises(ConfigError, match=message):
            compare({"a": runs})


def test_sb3s_evaluations(needs):
    sb3 = needs("stable_baselines3", "-e '.[sb3]'")
    callbacks = importlib.import_module("stable_baselines3.common.callbacks")
    envs = importlib.import_module("stable_baselines3.common.env_util").make_vec_env("CartPole-v1")
    callback = callbacks.EvalCallback(envs, log_path="run", eval_freq=10, verbose=0)
    model = sb3.A2C("MlpPolicy", "CartPole-v1", seed=0, device="cpu", tensorboard_log="board")
    model.learn(30, callback)
    expected = pytest.approx(callback.last_mean_reward)
    assert compare({"a": "run/evaluations.npz"})["a"].mean == expected
    assert compare({"a": "board"}, columns={"score": "eval/mean_reward"})["a"].mean == expected


def log(needs, folder, points, tags=("charts/episodic_return", "losses/value_loss"), time=0):
    events = needs("tensorboard.compat.proto.event_pb2", "-e '.[tensorboard]'")
    records = importlib.import_module("tensorboard.summary.writer.record_writer")
    Path(folder).mkdir(parents=True, exist_ok=True)
    with open(f"{folder}/events.out.tfevents.{time}.host", "wb") as file:
        for step, value in points:
            event = events.Event(step=step, wall_time=time + step / 1000)
            for tag in tags:
                event.summary.value.add(tag=tag, simple_value=value)
            records.RecordWriter(file).write(event.SerializeToString())
    return Path(file.name)


def test_cleanrls_tensorboard_logs(needs):
    for seed, ys in CURVES.items():
        log(needs, f"runs/CartPole-v1__ppo__{seed}__16{seed}0", zip(STEPS, ys, strict=True))
    for source in ("runs/{task}__{method}__{seed}__*", {"ppo": "runs"}):
        comparison = compare(source)
        assert (scores(comparison), comparison.tasks) == ({"ppo": [LAST]}, ("CartPole-v1",))
    assert "ppo: charts/episodic_return from runs/CartPole-v1__ppo__1__1610" in str(comparison)


def test_envlooms_own_tensorboard_log(needs):
    needs("tensorboard", "-e '.[tensorboard]'")
    with envloom.make_vec("CartPole-v1", 2, max_episode_steps=4, workers=0) as envs:
        diagnostics = envloom.Diagnostics(envs, tensorboard="board")
        envloom.rollout(lambda _: [0, 0], envs, 10)
        diagnostics.read()
        diagnostics.close()
    assert scores(compare("board")) == {"board": [[4]]}


def test_a_resumed_torn_or_doubled_tensorboard_log(needs):
    log(needs, "run", [(100, 1), (200, 2), (300, 99), (400, 99)], time=9)
    resumed = log(needs, "run", [(250, 3), (300, 4), (350, 5)], time=10)
    resumed.write_bytes(resumed.read_bytes()[:-3])
    comparison = compare({"a": "run"})
    assert comparison["a"].curves[0][0].y.tolist() == [1, 2, 3, 4]
    assert "torn or damaged" in str(comparison)
    log(needs, "run", [(101, 7)], time=11)
    with pytest.raises(ConfigError, match="from the start more than once"):
        compare({"a": "run"})
    log(needs, "two", [(1, 1)], ["eval/mean_reward", "rollout/ep_rew_mean"])
    with pytest.raises(ConfigError, match=r"several tags .* eval/mean_reward, rollout/ep_rew_mean"):
        compare("two")


def test_a_pattern_reads_the_names_of_wandbs_runs():
    names = ["Maze__ppo__1__160", "Maze__ppo__2__170", "Maze__dqn__1__180"]
    write("export.csv", wandb(names, ["_step", "eval/score"]))
    comparison = compare("export.csv/{task}__{method}__{seed}__*")
    assert (scores(comparison), comparison.tasks) == ({"ppo": [[4, 8]], "dqn": [[6]]}, ("Maze",))
    assert scores(compare({"ours": "export.csv/*ppo*"})) == {"ours": [[4, 8]]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", {"config": {"lr": 1}}, "no layout that compare knows"),
        ("a.json", [{"game": "Pong", "HNS": 0.5}], "no column score: it has 'game', 'HNS'"),
        ("a.json", {"Pong": [[1, 2], [3, 4]]}, "one score for each run"),
        ("a.json", [{"task": "x", "xs": [1, 2], "ys": [1]}], "as many numbers"),
        ("a.json", "{", "Cannot read a.json as JSON"),
        ("a.json.gz", " " * (65 << 20), "past the limit of 64 MB"),
        ("a.npz", "text", "Cannot read a.npz"),
        ("a.csv", wandb(["algo: a", "algo: b", "algo: c"]), "Turn grouping off"),
        ("a.csv", wandb("abc", ["loss"]), "no tag for the score. It holds loss"),
    ],
    ids=range(9),
)
def test_unknown_layouts_are_refused(name, content, message):
    with pytest.raises(ConfigError, match=message):
        compare(write(name, content))


def test_an_npz_file_runs_no_code():
    np.savez("a.npz", timesteps=[1], results=np.array([print], object))
    with pytest.raises(ConfigError, match="as arrays of numbers"):
        compare("a.npz")
