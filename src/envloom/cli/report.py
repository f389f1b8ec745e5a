"""`report` and `compare`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from envloom.cli.arguments import AsJson
from envloom.cli.output import complain, print_json, say
from envloom.errors import ConfigError, unknown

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
            help="A file of scores, a folder of runs, or a pattern such as "
            "'runs/{method}/{task}/seed{seed}'.",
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
    normalize: Annotated[
        str, typer.Option(help="auto, human, none, or a suite's ranges such as procgen/easy.")
    ] = "auto",
    ranges: Annotated[
        list[str] | None,
        typer.Option(
            "--range",
            metavar="[TASK=]LOW:HIGH",
            help="The scores that become 0 and 1, in a task or in all others. Repeatable.",
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=TITLE",
            help="Your column or tag for method, task, seed, step or score; with no title, that "
            "there is none. Repeatable.",
        ),
    ] = None,
    agent: Annotated[str | None, typer.Option(help="The agent whose scores count.")] = None,
    published: Annotated[
        list[str] | None, typer.Option(help="Add SPR, IRIS or DIAMOND on Atari-100k. Repeatable.")
    ] = None,
    accept_differences: Annotated[
        bool, typer.Option("--accept-differences", help="Compare runs whose plans differ.")
    ] = False,
    last_games: Annotated[
        int | None, typer.Option(help="How many of a run folder's last games give its score.")
    ] = None,
    last_points: Annotated[
        int | None, typer.Option(help="How many last points of another curve give its score.")
    ] = None,
    seeds_in_turn: Annotated[
        str | None, typer.Option(help="Whether seeds in one folder are 'runs' or 'one run'.")
    ] = None,
    video_mb: _VideoMegabytes = 25,
    as_json: AsJson = False,
) -> None:
    """Compare methods over runs and tasks: print the table, and write one HTML page."""
    from envloom.comparison import page as study_page
    from envloom.comparison import tables
    from envloom.comparison.study import Study
    from envloom.records.report.page import page_path, require_settings
    from envloom.support.files import refuse_to_replace

    # With --json a page is written only where one is asked for.
    page = None if as_json and out is None else page_path(out, "comparison.html")
    if page is not None:
        require_settings(page, video_mb)
    for path in table or ():
        if path.suffix.lower() not in _TABLE_WRITERS:
            raise ConfigError(f"--table {path} should end in {', '.join(_TABLE_WRITERS)}.")
    study = Study(
        task,
        metric=metric,
        agent=agent,
        columns=_columns(column or ()),
        last_games=last_games,
        last_points=last_points,
        seeds_in_turn=seeds_in_turn,
    )
    named: dict[str | None, list[str]] = {}
    for source in sources:
        method, equals, path_text = source.partition("=")
        # A folder may be called lr=0.1, in a pattern too.
        is_path = Path(source).expanduser().exists() or "{method}" in source
        is_named = equals and not is_path
        named.setdefault(method.strip() if is_named else None, []).append(
            path_text if is_named else source
        )
    for name, paths in named.items():
        if name is None:
            study.add_all(paths)
        else:
            study.add(name, paths)
    study.add_published(published or ())
    for path in [*(table or ()), *filter(None, [page])]:
        refuse_to_replace(path, study.request.files)
    if ranges and normalize != "auto":
        raise ConfigError("Give --range or --normalize, not both.")
    runs = [run for by_task in study.grid().values() for own in by_task.values() for run in own]
    scale = _ranges(ranges, {str(run.task) for run in runs}) if ranges else normalize
    comparison = study.comparison(scale, accept_differences)
    for path in table or ():
        getattr(comparison, _TABLE_WRITERS[path.suffix.lower()])(path)
    if as_json:
        print_json(_as_data(comparison))
    else:
        say(comparison)
    if page is not None:
        text = study_page.page(study.grid(), comparison, comparison.notes, (), video_mb)
        tables.written(page, text)
        if not as_json:
            say(f"Wrote {page}")


def _columns(given: Sequence[str]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for text in given:
        role, equals, title = text.partition("=")
        if not equals:
            raise ConfigError(f"--column {text} should be ROLE=TITLE, as in score=eval/return.")
        columns.setdefault(role, []).extend(filter(None, [title]))
    return columns


def _ranges(given: Sequence[str], tasks: Iterable[str]) -> dict[str, tuple[float, float]]:
    from envloom.evaluation.task_names import task_key

    pairs = {}
    for text in given:
        task, _, ends = text.rpartition("=")
        try:
            low, high = map(float, ends.split(":"))
        except ValueError:
            raise ConfigError(f"--range {text} should be TASK=LOW:HIGH, as in maze=0:10.") from None
        if task_key(task) in pairs:
            raise ConfigError(f"--range is given twice for {task or 'all tasks'}. Keep one.")
        if task and task_key(task) not in map(task_key, tasks):
            raise unknown("task in --range", task, tasks)
        pairs[task_key(task)] = low, high
    return {task: pair for task in tasks if (pair := pairs.get(task_key(task), pairs.get("")))}


def _as_data(comparison: "Comparison") -> dict[str, Any]:
    from envloom.comparison.tables import shown_statistics

    names = shown_statistics(comparison)
    return {
        "scale": comparison.scale,
        "tasks": comparison.tasks,
        "notes": comparison.notes,
        "methods": {
            name: {
                **{key: method.interval(key).beside(getattr(method, key)) for key in names},
                "probability_of_improvement": {
                    other: comparison.probability_of_improvement(name, other)
                    for other in comparison
                    if other != name
                },
                "raw_scores": method.raw_scores.tolist(),
                "runs": {task: len(scores) for task, scores in method.by_task.items()},
                "sources": method.sources,
            }
            for name, method in comparison.items()
        },
    }
