"""The figures of a comparison."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from envloom.comparison import tables
from envloom.comparison.method_scores import Band, Methods, runs_of, scale_of, shared_steps
from envloom.comparison.runs import Grid, RunScore
from envloom.errors import ConfigError, UnsupportedError
from envloom.records.curves import Curve
from envloom.records.report.plots import as_bytes, new_figure, style_of, tidy
from envloom.support.files import FilePath, write_atomically
from envloom.support.values import choose

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""A method's name may hold dollar signs."""
_LONGEST_NAME = 40
_MOST_POINTS = 150
_NO_CURVES = "These runs have only final scores. Give run folders, or a table with a step column."


def intervals(methods: Methods) -> "Figure":
    if reason := scale_of(methods).why_not_averaged:
        raise UnsupportedError(reason)
    titles = tables.shown_statistics(methods)
    figure = new_figure(9, 1.1 + 0.34 * len(methods))
    panels = figure.subplots(1, len(titles), sharey=True)
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        for at, method in enumerate(methods.values()):
            interval = method.interval(name)
            if not interval.note:
                width = interval.high - interval.low
                axes.barh(at, width, 0.6, interval.low, color=style_of(at)[0], alpha=0.75)
            axes.plot([getattr(method, name)] * 2, [at - 0.3, at + 0.3], color="black")
        axes.use_sticky_edges = False
        axes.margins(x=0.08)
        axes.set_title(title, fontsize="medium")
        axes.locator_params(axis="x", nbins=4)
        axes.tick_params(axis="y", length=0)
        tidy(axes)
    panels[0].set_yticks(range(len(methods)), list(map(_short, methods)), **_AS_TEXT)
    panels[0].set_ylim(len(methods) - 0.4, -0.6)
    figure.supxlabel(scale_of(methods).label, fontsize="medium", **_AS_TEXT)
    return figure


def profiles(methods: Methods) -> "Figure":
    scores = np.concatenate([method.scores.ravel() for method in methods.values()])
    finite = scores[np.isfinite(scores)] if np.isfinite(scores).any() else np.zeros(1)
    # A few tasks with huge scores would squeeze the rest into a corner.
    low, high = np.quantile(finite, [0.01, 0.95] if len(finite) > 100 else [0, 1])
    margin = (high - low) * 0.03 or 1
    thresholds = np.linspace(low - margin, high + margin, 100)
    figure = new_figure(9, 3.6)
    axes = figure.subplots()
    lines = [_draw(axes, at, one.profile(thresholds)) for at, one in enumerate(methods.values())]
    axes.set_ylim(-0.02, 1.02)
    _label(axes, lines, methods, f"{scale_of(methods).label} (τ)", "Share of runs above τ")
    return figure


def sample_efficiency(methods: Methods, statistic: str) -> "Figure":
    statistic = choose("statistic", statistic, tables.TITLES)
    if not any(method.curves for method in methods.values()):
        raise UnsupportedError(_NO_CURVES)
    figure = new_figure(9, 3.6)
    axes = figure.subplots()
    lines = [
        _draw(axes, at, method.sample_efficiency(statistic))
        if method.curves
        else axes.axhline(getattr(method, statistic), color=style_of(at)[0], linestyle="dashdot")
        for at, method in enumerate(methods.values())
    ]
    _steps_from_zero(axes)
    label = f"{tables.TITLES[statistic]} of {scale_of(methods).label.lower()}"
    _label(axes, lines, methods, _step_label(runs_of(methods)), label)
    return figure


def learning_curves(grid: Grid, label: str) -> "Figure":
    tasks = list(next(iter(grid.values())))
    if not any(run.curve for by_task in grid.values() for own in by_task.values() for run in own):
        raise UnsupportedError(_NO_CURVES)
    columns = len(tasks) if len(tasks) < 4 else 2 if len(tasks) == 4 else 3 + (len(tasks) > 9)
    rows = math.ceil(len(tasks) / columns)
    figure = new_figure(9, 0.7 + 0.25 * math.ceil(len(grid) / 4) + rows * (3.2 - 0.35 * columns))
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes, task in zip(panels, tasks, strict=False):
        for at, by_task in enumerate(grid.values()):
            _draw_runs(axes, at, by_task[task])
        axes.set_title(_short(task), fontsize="medium", **_AS_TEXT)
        axes.tick_params(labelsize="small")
        axes.locator_params(nbins=4)
        _steps_from_zero(axes)
        tidy(axes)
    for axes in panels[len(tasks) :]:
        axes.remove()
    figure.supxlabel(_step_label(grid), fontsize="medium", **_AS_TEXT)
    figure.supylabel(label, fontsize="medium", **_AS_TEXT)
    styles = map(style_of, range(len(grid)))
    lines = [panels[0].plot([], color=colour, linestyle=line)[0] for colour, line in styles]
    _legend(figure, lines, grid, loc="outside upper center", ncols=min(len(grid), 4))
    return figure


def saved(figure: "Figure", path: FilePath | None) -> "Figure":
    if path is not None:
        suffix = Path(path).suffix.lower()
        if suffix not in (".pdf", ".png", ".svg"):
            raise ConfigError(f"A figure is a PDF, PNG or SVG file, so {path} should end in one.")
        write_atomically(path, [as_bytes(figure, suffix[1:])])
    return figure


def _draw_runs(axes: Any, at: int, runs: Sequence[RunScore]) -> None:
    """Each run faintly, and their mean for as long as all have a score."""
    colour, line = style_of(at)
    curves = [run.curve for run in runs if run.curve is not None and len(run.curve.x)]
    for curve in curves:
        axes.plot(*_thinned(curve), color=colour, alpha=0.3, linewidth=0.6)
    if curves:
        steps = shared_steps(curves, _MOST_POINTS)
        mean = np.mean([curve.at(steps) for curve in curves], 0)
        axes.plot(
            steps, mean, color=colour, linestyle=line, marker="o" * (len(steps) == 1), zorder=3
        )
    elif scores := [run.score for run in runs if run.score is not None]:
        axes.axhline(np.mean(scores), color=colour, linestyle="dashdot")


def _thinned(curve: Curve) -> Curve:
    steps = shared_steps([curve], _MOST_POINTS)
    return Curve(steps, curve.at(steps))


def _step_label(grid: Grid) -> str:
    runs = (run for by_task in grid.values() for own in by_task.values() for run in own)
    units = dict.fromkeys(run.step_unit for run in runs if run.curve)
    return (
        f"Training, in each file's own {' or '.join(units)}"
        if units.keys() - {"steps"}
        else "Training steps"
    )


def _steps_from_zero(axes: Any) -> None:
    from matplotlib.ticker import EngFormatter

    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _draw(axes: Any, at: int, band: Band) -> Any:
    colour, line = style_of(at)
    axes.fill_between(band.x, band.low, band.high, color=colour, alpha=0.18, linewidth=0)
    marker = "o" if len(band.x) == 1 else ""
    return axes.plot(band.x, band.y, color=colour, linestyle=line, marker=marker)[0]


def _label(axes: Any, lines: list[Any], methods: Methods, x: str, y: str) -> None:
    axes.set_xlabel(x, **_AS_TEXT)
    axes.set_ylabel(y, **_AS_TEXT)
    tidy(axes)
    _legend(axes, lines, methods, loc=2, bbox_to_anchor=(1, 1))


def _legend(owner: Any, lines: list[Any], names: Iterable[str], **placing: Any) -> None:
    # Named afterwards, since a legend drops names that begin with an underscore.
    legend = owner.legend(lines, "x" * len(lines), frameon=False, **placing)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=_short(name), **_AS_TEXT)


def _short(name: str) -> str:
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
