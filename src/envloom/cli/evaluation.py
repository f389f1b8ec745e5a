"""`eval`."""

import contextlib
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from envloom.cli.arguments import (
    AsJson,
    Assignments,
    ProtocolName,
    Seed,
    Workers,
    options_from,
)
from envloom.cli.output import counted, print_json, print_table, say
from envloom.errors import ConfigError, EnvloomError

if TYPE_CHECKING:
    from envloom.evaluation.result import Evaluation
    from envloom.training.policies import Policy

_STATISTICS = {"mean": "Mean", "median": "Median", "iqm": "Interquartile mean"}
_NOT_OPTIONS = (
    "policy",
    "episodes",
    "state",
    "agents",
    "normalize",
    "progress",
    "metrics",
    "method",
)


def evaluate(
    configs: Annotated[
        list[str],
        typer.Argument(
            metavar="CONFIG...", help="Names or config files, or a task set such as atari100k."
        ),
    ],
    policy: Annotated[
        list[str],
        typer.Option(
            help="module:function or file.py:function, from a batch of observations to a batch "
            "of actions. Or: random. With several agents, also AGENT,AGENT=POLICY, repeated."
        ),
    ],
    protocol: ProtocolName = None,
    episodes: Annotated[int, typer.Option(min=1, help="Whole games of each task.")] = 30,
    num_envs: Annotated[int | None, typer.Option(help="Environments; by default up to 8.")] = None,
    workers: Workers = None,
    seed: Seed = None,
    mode: Annotated[str | None, typer.Option(help="eval (the default) or train.")] = None,
    normalize: Annotated[
        str | None, typer.Option(help="A file from Normalize.save_statistics.")
    ] = None,
    out: Annotated[str | None, typer.Option(help="A folder to record the games in.")] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=HOW", help="An info key's max, last, mean or sum. Repeatable."),
    ] = None,
    save: Annotated[
        str | None, typer.Option(help="A file for the result, which `envloom compare` reads.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="The name under which `envloom compare` takes the result.")
    ] = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Score a policy over whole games, with bootstrap intervals."""
    from envloom.evaluation import evaluate as evaluation

    options = options_from(assignments, protocol=protocol, mode=mode, seed=seed, record=out)
    for key in _NOT_OPTIONS:
        if key in options:
            raise ConfigError(f"--set cannot change {key}. See this command's --help.")
    if save is not None:
        _require_own_file(save, [*configs, normalize or "", *policy, *(assignments or ())], out)
    # What a policy prints must not end up in the JSON.
    with contextlib.redirect_stdout(sys.stderr):
        policies, agents = _policies(policy)
        result = evaluation.evaluate(
            policies,
            configs[0] if len(configs) == 1 else configs,
            metrics={key: how for key, _, how in (one.partition("=") for one in metric or ())},
            agents=agents,
            episodes=episodes,
            # Several tasks take turns, each on its own environments.
            num_envs=min(episodes, 8) if num_envs is None else num_envs,
            normalize=normalize,
            method=method,
            workers=workers,
            **options,
        )
    if save is not None:
        result.save(save)
    if as_json:
        print_json({**_summary(result), "tasks": [_task(task) for task in result.tasks]})
    else:
        _print(result)


def _require_own_file(save: str, arguments: list[str], out: str | None) -> None:
    """Any part of an argument may be a file: a config, statistics, or `AGENT=file.py:function`."""
    from envloom.support.files import refuse_to_replace

    parts = [part for text in arguments for part in (text, *re.split("[=:]", text))]
    refuse_to_replace(save, parts)
    path = Path(save).expanduser().resolve()
    is_in_run = out is not None and Path(out).expanduser().resolve() in path.parents
    if is_in_run and re.fullmatch(r"(run|plan|plan-\w{12})\.json|\d+\.\w+\.\w+", path.name):
        raise ConfigError(f"The run folder {out} needs the name {path.name}. Save to another file.")


def _policies(given: list[str]) -> tuple[Any, dict[str, list[str]] | None]:
    """The one policy, or each by name with its agents."""
    matches = [match for text in given if (match := re.fullmatch(r"([^=:/]+)=(.*)", text))]
    if len(given) == 1 and not matches:
        return _load_policy(given[0]), None
    references = {match[1].strip(): match[2].strip() for match in matches}
    if len(references) < len(given):
        raise ConfigError("Give --policy once, or as AGENT,AGENT=POLICY with each agent once.")
    return (
        {name: _load_policy(reference) for name, reference in references.items()},
        {name: [agent.strip() for agent in name.split(",")] for name in references},
    )


def _load_policy(reference: str) -> "Policy | str":
    from envloom.support.importing import load_factory

    if reference == "random":
        return reference
    function: Policy = load_factory(reference)

    def policy(observations: Any) -> Any:
        try:
            return function(observations)
        except Exception as error:
            raise EnvloomError(f"{reference} raised {type(error).__name__}: {error}") from error

    return policy


def _estimates(result: "Evaluation") -> dict[str, Any]:
    return {name: result.interval(name).beside(getattr(result, name)) for name in _STATISTICS}


def _other_figures(result: "Evaluation") -> dict[str, float]:
    rates = {"success_rate": result.success_rate, "win_rate": result.win_rate}
    return {
        **{name: rate for name, rate in rates.items() if rate is not None},
        **{name: float(v.mean()) for name, v in result.metrics.items() if v.ndim == 1},
        **result.benchmark_scores,
    }


def _summary(result: "Evaluation") -> dict[str, Any]:
    normalized = result.human_normalized
    figures = _other_figures(result)
    return {
        "score": _estimates(result) if result.scores.ndim == 1 else None,
        "human_normalized": normalized and _estimates(normalized),
        "why_not_human_normalized": result.why_not_human_normalized,
        "success_rate": result.success_rate,
        "win_rate": result.win_rate,
        "metrics": {name: result.interval(name).beside(value) for name, value in figures.items()},
        "agents": {str(name): _estimates(own) for name, own in result.agents.items()},
        "policies": {name: _estimates(own) for name, own in result.policies.items()},
    }


def _task(task: "Evaluation") -> dict[str, Any]:
    plan = task.plans[0]
    return {
        "name": plan.name,
        "hash": plan.hash,
        "methods": plan.methods,
        **_summary(task),
        "scores": task.scores.tolist(),
        "steps": task.steps.tolist(),
    }


def _cell(result: "Evaluation", statistic: str, digits: int) -> str:
    return f"{getattr(result, statistic):,.{digits}f} {result.interval(statistic):,.{digits}f}"


def _print(result: "Evaluation") -> None:
    if len(result.plans) == 1:
        say(f"{result.plans[0].methods}\n")
    if result.scores.ndim == 1:
        _print_scores(result)
    sides = {"Policy of": result.policies}
    if not result.policies and result.scores.ndim > 1:
        sides = {"Agent": result.agents}
    for heading, results in sides.items():
        if results:
            means = ([name, _cell(own, "mean", 2)] for name, own in results.items())
            print_table((heading, "Mean for an agent"), means, numeric=(1,))
            say()
    if figures := _other_figures(result):
        rows = ([name, f"{x:,.3f} {result.interval(name):,.3f}"] for name, x in figures.items())
        print_table(("Metric", "Value"), rows, numeric=(1,))
        say()
    if result.wins is not None:
        say(f"Won {result.wins.sum()} of {len(result.wins)}: a rate of {result.win_rate:.3f}.")
    say("In brackets: 95% intervals, binomial for rates and else by bootstrap.")


def _print_scores(result: "Evaluation") -> None:
    from envloom.config.differences import labels_of
    from envloom.evaluation.atari import game_named

    columns = {"Score": (result, 2)}
    if (normalized := result.human_normalized) is not None:
        columns["Human-normalised"] = (normalized, 3)
    if len(result.plans) > 1:
        rows = (
            [label, *(_cell(one.tasks[at], "mean", digits) for one, digits in columns.values())]
            for at, label in enumerate(labels_of(result.plans))
        )
        print_table(("Mean of", *columns), rows, numeric=(1, 2))
        say()
        del columns["Score"]  # the tasks' scales differ too much to share a mean
    if columns:
        print_table(
            (f"Over {counted(len(result.scores), 'game')}", *columns),
            (
                [label, *(_cell(one, name, digits) for one, digits in columns.values())]
                for name, label in _STATISTICS.items()
            ),
            numeric=(1, 2),
        )
        say()
    if normalized is None and any(game_named(plan.name) for plan in result.plans):
        say(f"No human-normalised score: {result.why_not_human_normalized}.\n")
