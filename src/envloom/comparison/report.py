"""`envloom report`: run folders one by one, or a folder of them as a comparison."""

from collections.abc import Sequence
from pathlib import Path

from envloom.comparison import tables
from envloom.comparison.finding import find_runs
from envloom.comparison.page import page
from envloom.comparison.runs import NotComparableError
from envloom.comparison.study import Study
from envloom.records.reader import is_run_folder
from envloom.records.report.page import require_settings, runs_page
from envloom.support.files import refuse_to_replace


def write_report(folders: Sequence[Path], out: Path, video_megabytes: float) -> list[str]:
    """Write the page of run folders, or of folders of runs, and return its warnings."""
    require_settings(out, video_megabytes)
    if all(is_run_folder(folder) or not folder.is_dir() for folder in folders):
        text, warnings = runs_page(folders, video_megabytes)
    else:
        text, warnings = _study_page(folders, out, video_megabytes)
    tables.written(out, text)
    return warnings


def _study_page(folders: Sequence[Path], out: Path, megabytes: float) -> tuple[str, list[str]]:
    study = Study()
    try:
        study.add_all(list(folders))
    except NotComparableError as error:
        found = [path for folder in folders for path in find_runs(folder, [])]
        if not (runs := list(filter(is_run_folder, found))):
            raise
        return runs_page(runs, megabytes, [f"The runs are shown one by one. {error}"])
    refuse_to_replace(out, study.request.files)
    grid = study.grid()
    read = [run.folder for by_task in grid.values() for own in by_task.values() for run in own]
    warnings = list(dict.fromkeys(f"{r.folder}: {note}" for r in read if r for note in r.notes))
    try:
        comparison = study.comparison()
    except NotComparableError as error:
        warnings.insert(0, f"No aggregate results. {error}")
        return page(grid, None, (), warnings, megabytes), warnings
    return page(grid, comparison, comparison.notes, warnings, megabytes), warnings
