"""Gathers what page.html shows of run folders, and fills it in."""

import os
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from envloom.config.differences import differing_values
from envloom.errors import ConfigError
from envloom.records import curves
from envloom.records.reader import LATEST_GAMES, Run, read_run
from envloom.records.report.gallery import MOST_VIDEOS, galleries
from envloom.records.report.plots import missing_package, plot, style_of

_LONGEST_CELL = 200
_TITLE = b"<title>envloom report</title>"
_Cells = list[list[Any]]


def render(**sections: Any) -> str:
    try:
        import jinja2
    except ImportError:
        raise missing_package("Jinja2") from None
    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return str(environment.from_string(source).render(sections))


def page_path(out: Path | None, default: str) -> Path:
    """Where a command writes. Unless the user named the file, only a report is replaced."""
    if out is not None:
        return out.expanduser()
    path = Path(default)
    if os.path.lexists(path) and not _is_report(path):
        raise ConfigError(
            f"{path} exists, and envloom did not write it. Choose another name with --out, "
            f"or replace it with --out {path}."
        )
    return path


def require_settings(out: Path, video_megabytes: float) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"A report is an HTML page, so {out} should end in .html.")
    if not out.parent.is_dir():
        raise ConfigError(f"Cannot write {out}: there is no folder {out.parent}.")
    if not video_megabytes >= 0:
        raise ConfigError(f"The limit for video should be 0 MB or more, not {video_megabytes}.")


def runs_page(
    folders: Sequence[Path], video_megabytes: float, warnings: Sequence[str] = ()
) -> tuple[str, list[str]]:
    """A page that shows each run on its own, and the warnings on it."""
    runs = {name: read_run(folder) for name, folder in _named(folders).items()}
    warnings = [*warnings, *_plan_warnings(runs)]
    warnings += [
        f"{name} holds {count} seeds that were recorded in turn, and are drawn as one run."
        for name, run in runs.items()
        if (count := len(run.by_seed())) > 1
    ]
    warnings += [f"{name}: {note}" for name, run in runs.items() for note in run.notes]
    details = run_details(runs, video_megabytes, MOST_VIDEOS)
    sides = [(name, agent, pair) for name in runs for agent, pair in _sides(runs[name]).items()]
    scores, means = (list(enumerate(pair[at] for *_, pair in sides)) for at in (0, 1))
    rates = list(enumerate(one["rates"] for one in details))
    text = render(
        warnings=warnings,
        runs=details,
        keys=[one["key"] for one in details],
        score_keys=[
            key(at, f"{name}: {agent}" if agent else name)
            for at, (name, agent, _) in enumerate(sides)
        ],
        score_plot=plot(means, scores, ("Training steps", "Score")),
        rate_plot=plot(rates, (), ("Seconds of running", "Agent steps a second"), from_zero=True),
        differences=_differences(runs),
    )
    return text, warnings


def key(index: int, name: str) -> dict[str, str]:
    colour, line = style_of(index)
    return {"name": name, "colour": colour, "line": line}


def run_details(runs: Mapping[str, Run], megabytes: float, most: int) -> list[dict[str, Any]]:
    videos = galleries(list(runs.values()), megabytes, most)
    return [
        {"key": key(at, name), "gallery": videos[at], **_details(run)}
        for at, (name, run) in enumerate(runs.items())
    ]


def _sides(run: Run) -> dict[str, tuple[curves.Curve, curves.Curve]]:
    """The scores of each opponent, or under no name those of the one agent or team."""
    if run.has_opponents:
        return {agent: curves.score_curves(run, f"score.{agent}") for agent in run.agents}
    return {"": curves.score_curves(run)}


def _details(run: Run) -> dict[str, Any]:
    rates, unfinished = curves.throughput(run), run.unfinished_steps(None)
    recent = [
        f"{name} {means.y[-1]:,.6g}" for name, (_, means) in _sides(run).items() if len(means.y)
    ]
    figures = {
        "Task": ", ".join(dict.fromkeys(plan.name for plan in run.plans)) or "—",
        "Plan": ", ".join(_hashes_of(run)) or "—",
        "Games": f"{sum(map(len, run.writers)):,}",
        "Steps": f"{run.steps_reached:,.0f}",
        "Seconds": f"{curves.running_seconds(run):,.1f}",
        "Steps/s": f"{rates.y.mean():,.1f}" if len(rates.y) else "—",
        "Recent score": ", ".join(recent).strip() or "—",
    }
    writers = [
        [one.name, one.header.get("num_envs", "—"), one.header.get("seed", "—"), len(one)]
        for one in run.writers
    ]
    return {
        "unfinished": unfinished
        and f"Unfinished games: {len(unfinished)}, of up to {max(unfinished):,} steps so far.",
        "rates": rates,
        "figures": figures,
        "cut_short": int((run.column("cut_short") == 1).sum()),
        "plans": [(p.methods, p.to_json()) for p in run.plans],
        "writers": [["File", "Environments", "Seed", "Games"], *writers],
        "latest": _latest_games(run),
    }


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _TITLE in file.read(1000)


def _named(folders: Sequence[Path]) -> dict[str, Path]:
    """Each folder once, under its path from where the folders diverge."""
    distinct = {folder.resolve(): folder for folder in folders}
    shared = os.path.commonpath([path.parent for path in distinct])
    return {str(path.relative_to(shared)): folder for path, folder in distinct.items()}


def _hashes_of(run: Run) -> list[str]:
    return sorted(plan.hash for plan in run.plans)


def _plan_warnings(runs: Mapping[str, Run]) -> list[str]:
    known = {name: _hashes_of(run) for name, run in runs.items() if run.plans}
    warnings = [
        f"{name} has no plan, so it may not be comparable with the other runs."
        for name in runs
        if name not in known and len(runs) > 1
    ]
    if len(set(map(tuple, known.values()))) > 1:
        listed = "; ".join(f"{name} has {', '.join(hashes)}" for name, hashes in known.items())
        warnings.append(f"The runs' plans differ, so their scores may not be comparable: {listed}.")
    return warnings


def _differences(runs: Mapping[str, Run]) -> _Cells:
    """For each value on which the runs disagree: its name, then each run's value."""
    owners = [name for name, run in runs.items() for _ in run.plans]
    plans = [plan for run in runs.values() for plan in run.plans]
    columns = {
        "task": [plan.name for plan in plans],
        "protocol": [str(plan.protocol_name) for plan in plans],
        "mode": [str(plan.mode) for plan in plans],
        **differing_values(plans),
    }
    for package in dict.fromkeys(package for plan in plans for package in plan.versions):
        columns[f"{package} version"] = [str(plan.versions.get(package, "—")) for plan in plans]
    rows = []
    for name, values in columns.items():
        pairs = list(zip(owners, values, strict=True))
        cells = [", ".join(sorted({v for owner, v in pairs if owner == run})) for run in runs]
        if len(set(filter(None, cells))) > 1:
            rows.append([name, *cells])
    return [["", *runs], *rows] if rows else []


def _latest_games(run: Run) -> _Cells:
    timed = sorted((row for one in run.writers for row in one.latest), key=lambda row: row[0])
    games = [game for _, game in timed[-LATEST_GAMES:]]
    columns = list(dict.fromkeys(title for game in games for title, cell in game.items() if cell))
    rows = [columns, *([game.get(column, "") for column in columns] for game in games)]
    return [[_as_written(cell) for cell in row] for row in rows] if games else []


def _as_written(cell: str) -> str:
    text = cell.removeprefix("'")  # the monitor's guard against spreadsheet formulas
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
