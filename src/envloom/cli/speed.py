"""`run` and `bench`."""

from typing import Annotated, Any

import typer

from envloom.cli.arguments import (
    AsJson,
    Assignments,
    Config,
    Mode,
    NumEnvs,
    ProtocolName,
    Seed,
    Workers,
    options_from,
)
from envloom.cli.output import counted, print_json, print_table, progress_bar, say


def run(
    config: Config,
    protocol: ProtocolName = None,
    num_envs: NumEnvs = 8,
    steps: Annotated[int, typer.Option(min=1, help="Agent steps over all environments.")] = 10_000,
    workers: Workers = None,
    seed: Seed = None,
    mode: Mode = None,
    address: Annotated[str | None, typer.Option(help="A Ray cluster to run on.")] = None,
    out: Annotated[str | None, typer.Option(help="A folder to record the run in.")] = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Play a random policy, and report scores and speed."""
    from envloom.tools.random_run import random_run

    options = options_from(
        assignments, protocol=protocol, mode=mode, seed=seed, address=address, record=out
    )
    with progress_bar(config, steps) as advance:
        report = random_run(config, num_envs, steps, advance, workers=workers, **options)
    if as_json:
        print_json(report)
        return
    _print_run(report)
    if out is not None:
        say(f"\nRecorded in {out}")


def _print_run(report: dict[str, Any]) -> None:
    pipeline = f", protocol {report['protocol']}" if report["protocol"] else ""
    pipeline += " (modified)" if report["modified"] else ""
    place = f"on {counted(report['workers'], 'worker')}" if report["workers"] else "in this process"
    say(f"{report['name']}{pipeline}, plan {report['hash']}")
    say(f"Path: {report['path']}")
    say(
        f"{counted(report['steps'], 'step')} of {counted(report['num_envs'], 'environment')} "
        f"{place}, in {report['seconds']:.2f} s\n"
    )
    say(f"Score  {report['score_line']}")
    say(
        f"Speed  {report['steps_per_second']:,.0f} steps/s, "
        f"{report['frames_per_second']:,.0f} frames/s\n"
    )
    print_table(
        ("Time in", "Seconds", "Share"),
        (
            (part, f"{seconds:.2f}", f"{seconds / report['seconds']:.0%}")
            for part, seconds in report["time"].items()
        ),
        numeric=(1, 2),
    )


def bench(
    config: Annotated[
        str | None, typer.Argument(help="By default atari/pong, with protocol gymnasium.")
    ] = None,
    protocol: ProtocolName = None,
    num_envs: NumEnvs = 32,
    rounds: Annotated[int, typer.Option(min=1, help="How often each contender is timed.")] = 30,
    workers: Workers = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Race envloom against its peers and the bare simulator."""
    from envloom.config.resolve import describe
    from envloom.tools.bench.compare import OURS, compare
    from envloom.tools.bench.race import Ratio, summary

    options = options_from(assignments, protocol=protocol)
    if config is None:
        config, options = "atari/pong", {"protocol": "gymnasium", **options}
    plan = describe(config, **options)
    with progress_bar(f"Racing on {plan.name}"):
        results = summary(compare(plan, num_envs, rounds, workers), OURS)
    protocol = plan.protocol.name if plan.protocol else None
    if as_json:
        about = {"name": plan.name, "protocol": protocol, "hash": plan.hash}
        print_json({**about, "num_envs": num_envs, "rounds": rounds, "results": results})
        return
    pipeline = f", protocol {protocol}" if protocol else ""
    say(f"{plan.name}{pipeline}, {counted(num_envs, 'environment')}, {counted(rounds, 'round')}\n")
    print_table(
        ("Contender", "Steps/s", "envloom against it (quartiles)"),
        (
            (
                row["contender"],
                f"{row['steps_per_second']:,.0f}",
                Ratio(**row["ratio"]) if row["ratio"] else "",
            )
            for row in results
        ),
        numeric=(1,),
    )
    if note := plan.suite.note(plan.recipe):
        say(f"\n{note}")
