"""`report` and `compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from envloom.cli.arguments import AsJson
from envloom.cli.output import complain, print_json, say
from envloom.errors import ConfigError

if TYPE_CHECKING:
    from envloom.comparison.comparison import Comparison

_VideoMegabytes = Annotated[
    float, typer.Option(help="The most megabytes of video that the page embeds.")
]
_TABLE_WRITERS = {".md": "to_markdown", ".csv": "to_csv", ".tex": "to_latex"}


def report(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Run folders, or folders of runs.")
    ],
    out: Annotated[Path | None, typer.Option(help="The page; report.html by default.")] = None,
    video_mb: _VideoMegabytes = 25,
) -> None:
    """Write one HTML page of runs. A folder of runs is grouped by method and task."""
    from envloom.comparison.report import write_report
    from envloom.records.report.page import page_path

    out = page_path(out, "report.html")
    for warning in write_report([run.expanduser() for run in runs], out, video_mb):
        complain(f"Warning: {warning}")
    say(f"Wrote {out}")


def compare(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="[METHOD=]PATH...",
            help="A score table or a folder of runs; or a method's run folders and evaluations.",
        ),
    ],
    out: Annotated[Path | None, typer.Option(help="The page; comparison.html by default.")] = None,
    table: Annotated[
        list[Path] | None, typer.Option(help="A .md, .csv or .tex file for the table. Repeatable.")
    ] = None,
    task: Annotated[
        list[str] | None, typer.Option(help="Compare only on this task or set. Repeatable.")
    ] = None,
    metric: Annotated[str, typer.Option(help="score, success_rate or a metric.")] = "score",
    normalize: Annotated[str, typer.Option(help="auto, human or none.")] = "auto",
    published: Annotated[
        list[str] | None, typer.Option(help="Add SPR, IRIS or DIAMOND on Atari-100k. Repeatable.")
    ] = None,
    accept_differences: Annotated[
        bool, typer.Option("--accept-differences", help="Compare runs whose plans differ.")
    ] = False,
    last_games: Annotated[
        int | None, typer.Option(help="How many of a run folder's last games give its score.")
    ] = None,
    video_mb: _VideoMegabytes = 25,
    as_json: AsJson = False,
) -> None:
    """Compare methods over runs and tasks: print the table, and write one HTML page."""
    from envloom.comparison import tables
    from envloom.comparison.compare import Study
    from envloom.comparison.report import study_page
    from envloom.records.report.page import page_path, require_settings

    # With --json a page is written only where one is asked for.
    page = None if as_json and out is None else page_path(out, "comparison.html")
    if page is not None:
        require_settings(page, video_mb)
    for path in table or ():
        if path.suffix.lower() not in _TABLE_WRITERS:
            raise ConfigError(f"--table {path} should end in {', '.join(_TABLE_WRITERS)}.")
    study = Study(task[0] if task and len(task) == 1 else task, metric, last_games)
    unnamed = []
    for source in sources:
        method, equals, path_text = source.partition("=")
        if equals and not Path(source).expanduser().exists():
            study.add(method.strip(), path_text)
        else:
            unnamed.append(Path(source).expanduser())
    study.add_paths(unnamed)
    study.add_published(published or ())
    comparison = study.comparison(normalize, accept_differences)
    for path in table or ():
        getattr(comparison, _TABLE_WRITERS[path.suffix.lower()])(path)
    if as_json:
        print_json(_as_data(comparison))
    else:
        say(comparison)
    if page is not None:
        tables.written(page, study_page(study, comparison, (), video_mb))
        if not as_json:
            say(f"Wrote {page}")


def _as_data(comparison: "Comparison") -> dict[str, Any]:
    from envloom.evaluation.statistics import AGGREGATES

    return {
        "scale": comparison.scale,
        "tasks": comparison.tasks,
        "notes": comparison.notes,
        "methods": {
            name: {
                **{key: method.interval(key).beside(getattr(method, key)) for key in AGGREGATES},
                "probability_of_improvement": {
                    other: comparison.probability_of_improvement(name, other)
                    for other in comparison
                    if other != name
                },
                "raw_scores": method.raw_scores.tolist(),
            }
            for name, method in comparison.items()
        },
    }
