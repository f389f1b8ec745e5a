"""envloom's own results: evaluations and run folders. SB3's monitor files are run folders too."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from envloom.comparison.runs import NotComparableError, Request, RunScore, listed
from envloom.config.differences import labels_of
from envloom.config.plan import Plan
from envloom.errors import ConfigError, unknown
from envloom.evaluation import atari
from envloom.evaluation.atari_scores import REFERENCES
from envloom.evaluation.benchmarks import benchmark_of
from envloom.evaluation.result import Evaluation
from envloom.records.curves import moving, window_for
from envloom.records.reader import Run, plans_in, read_run

_COLUMNS = {"score": "r", "success_rate": "succeeded", "win_rate": "won"}


def read_evaluation(result: Evaluation, origin: str, request: Request) -> list[RunScore]:
    runs = []
    for task, name in zip(result.tasks, labels_of(result.plans), strict=True):
        (plan,), sides = task.plans, {str(k): own for k, own in task.agents.items()}
        run = RunScore(
            name,
            None,
            "evaluation",
            origin,
            result.method,
            None if plan.seed is None else str(plan.seed),
            plan=plan,
            attributes=task.attributes[0] if task.attributes else {},
            why_not_human_normalized=task.why_not_human_normalized,
        )
        agents = _agents(origin, list(sides), task.scores.ndim > 1, request)
        for agent in agents:
            score = _figure(task if agent is None else sides[agent], agent, origin, request.metric)
            runs.append(dataclasses.replace(run, score=score, agent=agent))
    return runs


def read_folder(folder: Path, request: Request) -> list[RunScore]:
    metric = request.metric
    wanted = []
    if metric not in _COLUMNS:
        benchmark = benchmark_of(plan.name for plan in plans_in(folder, []))
        wanted = [metric, metric.partition(".")[0], *benchmark.metrics]
    whole = read_run(folder, wanted)
    request.files += [path for path in folder.iterdir() if path.is_file()]
    request.notes += [f"{folder}: {note}" for note in whole.notes]
    parts = [whole] if request.seeds_in_turn == "one run" else whole.by_seed()
    if len(parts) > 1 and request.seeds_in_turn is None:
        files = listed([one.writers[0].name for one in parts])
        raise NotComparableError(
            f"{folder} holds {len(parts)} seeds that were recorded in turn ({files}). They are "
            f"{len(parts)} runs, or one that went on under new seeds. Pass seeds_in_turn='runs' "
            "or 'one run' (on the command line, --seeds-in-turn)."
        )
    origins = [str(folder / run.writers[0].name if len(parts) > 1 else folder) for run in parts]
    return [one for pair in zip(parts, origins, strict=True) for one in _scores(*pair, request)]


def task_of_folder(folder: Path) -> str | None:
    tasks = _tasks(read_run(folder))
    return tasks[0][1] if len(tasks) == 1 else None


def _tasks(run: Run) -> list[tuple[Plan | None, str | None]]:
    # Stable-Baselines3's own monitor has no plan, and writes the text None for no id.
    env_id = str(run.header.get("env_id"))
    planless = [(None, None if env_id == "None" else env_id)]
    return [*zip(run.plans, labels_of(run.plans), strict=True)] or [*planless]


def _agents(
    origin: str, agents: list[str], are_opponents: bool, request: Request
) -> Sequence[str | None]:
    """Whose scores count. None stands for the one agent, or a team."""
    if request.agent is None:
        return agents if are_opponents and request.metric in ("score", "win_rate") else [None]
    if agents and request.agent not in agents:
        raise unknown(f"agent in {origin}", request.agent, agents)
    if agents:
        request.took("agent")
    return [request.agent if agents else None]


def _figure(task: Evaluation, agent: str | None, origin: str, metric: str) -> float:
    if metric == "score" and task.is_human_normalized:
        if (game := atari.game_of(task.plans[0])) is None:
            raise ConfigError(f"{origin} is damaged: {task.plans[0].name} has no human score.")
        random, human = REFERENCES[game]
        return random + task.mean * (human - random)
    if metric == "score":
        return task.mean
    figures = {name: float(values.mean()) for name, values in task.metrics.items()}
    rates = {"success_rate": task.success_rate, "win_rate": task.win_rate}
    figures |= {name: rate for name, rate in rates.items() if rate is not None}
    figures |= task.benchmark_scores
    if metric not in figures:
        raise unknown(f"metric in {origin}", metric, ["score", *figures])
    return figures[metric]


def _scores(run: Run, origin: str, request: Request) -> Iterator[RunScore]:
    cut_short = None
    if (run.column("cut_short") == 1).any():
        cut_short = f"{origin} holds games that were cut short at a lost life"
        request.notes.append(f"{cut_short}.")
    if not run.agents and any(_is_of_pettingzoo(plan) for plan in run.plans):
        request.notes.append(f"{origin} has no scores by agent: its score is the sum over them.")
    seed = run.header.get("seed")
    for plan, name in _tasks(run):
        games = run.games_of(plan)
        why_unscored = _why_unscored(run, plan, games, request.last_games)
        for agent in _agents(origin, run.agents, run.has_opponents, request):
            figure = _figure_of_games(run, games, name, agent, request.metric)
            curve = moving(run.training_steps[games], figure, request.last_games)
            yield RunScore(
                name,
                None if why_unscored else float(curve.y[-1]),
                "run folder",
                origin,
                run.method,
                None if seed is None else str(seed),
                agent,
                plan=plan,
                folder=run,
                curve=curve,
                steps_reached=run.steps_reached,
                why_unscored=why_unscored,
                why_not_human_normalized=(plan and atari.why_references_do_not_apply(plan))
                or cut_short,
            )


def _is_of_pettingzoo(plan: Plan) -> bool:
    return (plan.factory_name or "").startswith(("pettingzoo.", "mpe2."))


def _why_unscored(run: Run, plan: Plan | None, games: np.ndarray, window: int | None) -> str | None:
    """An agent that has stopped losing ends no games, so its last are those of a worse agent."""
    if not games.any():
        return "has finished no game"
    lengths, unfinished = run.column("l")[games], run.unfinished_steps(plan)
    longest = lengths[-max(window or 0, window_for(len(lengths))) :].max()
    usual = sum(unfinished) / max(len(unfinished), 1)
    # One long game may be luck, unless it is far longer or fills a tenth of the run.
    if usual > 10 * longest or (usual > 2 * longest and sum(unfinished) > lengths.sum() / 9):
        return (
            f"reached step {run.steps_reached:,.0f} with games unfinished after {usual:,.0f} steps "
            f"on average, where its last took at most {longest:,.0f}. Those are stale: evaluate "
            "its policy, or record with a max_episode_steps that games reach"
        )
    return None


def _figure_of_games(
    run: Run, games: np.ndarray, task: str | None, agent: str | None, metric: str
) -> Callable[[slice], float]:
    benchmark = benchmark_of([task or ""])
    if metric in benchmark.scores:
        columns = {
            title: run.column(title)[games]
            for title in run.titles
            if title.partition(".")[0] in benchmark.metrics and np.isfinite(run.column(title)).any()
        }
        if games.any() and not columns:
            raise _not_recorded(run, metric, benchmark.metrics)
        score = benchmark.scores[metric]
        return lambda some: score({title: values[some] for title, values in columns.items()})
    title = _COLUMNS.get(metric, metric)
    if agent is not None and title in ("r", "won"):
        title = f"{'score' if title == 'r' else title}.{agent}"
    values = run.column(title)[games]
    if title != "r" and len(values) and np.isnan(values).all():
        raise _not_recorded(run, metric, {metric.partition(".")[0]: "last"})
    values = np.nan_to_num(values) if title == "succeeded" else values
    return lambda some: values[some].mean()


def _not_recorded(run: Run, metric: str, keys: Mapping[str, str]) -> ConfigError:
    remedy = {
        "win_rate": "Its games have no winner, or 0.2 recorded them without record_info=['won']",
        "success_rate": "Its task reports neither is_success nor success",
    }.get(metric, f"Record it with metrics={dict(keys)}")
    return ConfigError(f"{run.folder} has no {metric}. {remedy}.")
