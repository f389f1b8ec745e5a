"""The report of a study: its comparison, and its runs by method and task."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from envloom.comparison import plots, tables
from envloom.comparison.comparability import Grid, NotComparableError
from envloom.comparison.compare import Study
from envloom.comparison.comparison import Comparison
from envloom.comparison.sources import RunScore
from envloom.records.reader import is_run_folder
from envloom.records.report import page
from envloom.records.report.plots import as_svg_url, plot

_VIDEOS_OF_A_RUN = 1


def write_report(folders: Sequence[Path], out: Path, video_megabytes: float) -> list[str]:
    """Write the page of run folders, or of folders of runs, and return its warnings."""
    page.require_settings(out, video_megabytes)
    if all(is_run_folder(folder) or not folder.is_dir() for folder in folders):
        text, warnings = page.runs_page(folders, video_megabytes)
    else:
        study = Study()
        study.add_paths(folders)
        comparison, warnings = None, []
        try:
            comparison = study.comparison()
        except NotComparableError as error:
            warnings.append(f"No aggregate results. {error}")
        warnings += [f"{r.folder}: {note}" for r in study.reader.runs.values() for note in r.notes]
        text = study_page(study, comparison, warnings, video_megabytes)
    tables.written(out, text)
    return warnings


def comparison_page(comparison: Comparison) -> str:
    by_task = tables.cells(comparison, by_task=True)
    return page.render(**_aggregates(comparison), by_task=by_task, score_label="Raw scores")


def study_page(
    study: Study, comparison: Comparison | None, warnings: Sequence[str], video_megabytes: float
) -> str:
    grid = study.grid()
    tasks = list(next(iter(grid.values())))
    scored = [run for by_task in grid.values() for own in by_task.values() for run in own]
    runs = {r.origin: study.reader.run(Path(r.origin)) for r in scored if r.kind == "run folder"}
    details = page.run_details(runs, video_megabytes, _VIDEOS_OF_A_RUN)
    by_origin = dict(zip(runs, details, strict=True))
    label = study.metric.replace("_", " ").capitalize()
    return page.render(
        **(_aggregates(comparison) if comparison else {}),
        warnings=warnings,
        score_label=f"{label}, not normalised",
        by_task=[
            ["Task", *grid],
            *([task, *(_cell(by_task[task]) for by_task in grid.values())] for task in tasks),
        ],
        keys=[page.key(at, method) for at, method in enumerate(grid)],
        task_plots=[(task, url) for task in tasks if (url := _task_plot(grid, task, label))],
        methods={
            method: [
                (task, [(run, by_origin.get(run.origin)) for run in runs])
                for task, runs in by_task.items()
                if runs and runs[0].kind in ("run folder", "evaluation")
            ]
            for method, by_task in grid.items()
        },
    )


def _aggregates(comparison: Comparison) -> dict[str, Any]:
    figures = {
        "intervals": plots.intervals(comparison),
        "profiles": plots.profiles(comparison),
    }
    if any(method.curves for method in comparison.values()):
        figures["efficiency"] = plots.sample_efficiency(comparison, "iqm")
    return {
        "caption": tables.caption(comparison),
        "summary": tables.cells(comparison),
        "notes": comparison.notes,
        "figures": {name: as_svg_url(figure) for name, figure in figures.items()},
        "improvement": tables.improvement_cells(comparison) if len(comparison) > 1 else None,
    }


def _cell(runs: Sequence[RunScore]) -> str:
    scores = np.array([run.score for run in runs if run.score is not None])
    return f"{tables.spread(scores)} ({len(scores)})" if len(scores) else "no run"


def _task_plot(grid: Grid, task: str, label: str) -> str | None:
    lines = [
        (at, run.curve)
        for at, by_task in enumerate(grid.values())
        for run in by_task[task]
        if run.curve is not None and len(run.curve.x)
    ]
    return plot(lines, (), ("Training steps", label), size=(4.2, 2.6)) if lines else None
