"""The page of a study: its comparison, and its runs by method and task."""

from collections.abc import Sequence
from typing import Any

from envloom.comparison import plots, tables
from envloom.comparison.method_scores import Methods, scale_of
from envloom.comparison.runs import Grid
from envloom.records.report import page as run_page
from envloom.records.report.plots import as_svg_url

_VIDEOS_OF_A_RUN = 1


def page(
    grid: Grid,
    methods: Methods | None,
    notes: Sequence[str],
    warnings: Sequence[str] = (),
    video_megabytes: float = 0,
) -> str:
    """Without `methods`, the runs could not be compared, and are shown by task alone."""
    scored = [run for by_task in grid.values() for own in by_task.values() for run in own]
    folders = {run.origin: run.folder for run in scored if run.folder and run.kind == "run folder"}
    details = run_page.run_details(folders, video_megabytes, _VIDEOS_OF_A_RUN)
    by_origin = dict(zip(folders, details, strict=True))
    label = scale_of(methods).raw_label if methods else "Score"
    has_curves = any(run.curve is not None and len(run.curve.x) for run in scored)
    return run_page.render(
        **(_results(methods) if methods else {}),
        notes=notes,
        warnings=warnings,
        score_label=f"{label}, not normalised",
        by_task=tables.cells_by_task(grid, with_counts=True),
        learning_curves=has_curves and as_svg_url(plots.learning_curves(grid, label)),
        methods={
            method: [
                (task, [(run, by_origin.get(run.origin)) for run in runs])
                for task, runs in by_task.items()
                if runs and runs[0].kind in ("run folder", "evaluation")
            ]
            for method, by_task in grid.items()
        },
    )


def _results(methods: Methods) -> dict[str, Any]:
    sections = {
        "caption": scale_of(methods).why_not_averaged or tables.caption(methods),
        "sources": {name: method.sources for name, method in methods.items() if method.sources},
        "improvement": tables.improvement_cells(methods) if len(methods) > 1 else None,
    }
    if scale_of(methods).why_not_averaged:
        return sections
    figures = {"intervals": plots.intervals(methods), "profiles": plots.profiles(methods)}
    if any(method.curves for method in methods.values()):
        figures["efficiency"] = plots.sample_efficiency(methods, "iqm")
    urls = {name: as_svg_url(figure) for name, figure in figures.items()}
    return {**sections, "summary": tables.cells(methods), "figures": urls}
