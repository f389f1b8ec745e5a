"""The figures of a comparison."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from envloom.comparison import tables
from envloom.errors import ConfigError, UnsupportedError
from envloom.records.report.plots import as_bytes, new_figure, style_of, tidy
from envloom.support.files import FilePath, write_atomically
from envloom.support.values import choose

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from envloom.comparison.comparison import Band, Comparison

_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""A method's name may hold dollar signs."""
_LONGEST_NAME = 40


def intervals(comparison: "Comparison") -> "Figure":
    titles = tables.shown_statistics(comparison)
    figure = new_figure(9, 1.1 + 0.34 * len(comparison))
    panels = figure.subplots(1, len(titles), sharey=True)
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        for at, method in enumerate(comparison.values()):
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
    panels[0].set_yticks(range(len(comparison)), list(map(_short, comparison)), **_AS_TEXT)
    panels[0].set_ylim(len(comparison) - 0.4, -0.6)
    figure.supxlabel(comparison.scale, fontsize="medium", **_AS_TEXT)
    return figure


def profiles(comparison: "Comparison") -> "Figure":
    scores = np.concatenate([method.scores.ravel() for method in comparison.values()])
    finite = scores[np.isfinite(scores)] if np.isfinite(scores).any() else np.zeros(1)
    # A few tasks with huge scores would squeeze the rest into a corner.
    low, high = np.quantile(finite, [0.01, 0.95] if len(finite) > 100 else [0, 1])
    margin = (high - low) * 0.03 or 1
    thresholds = np.linspace(low - margin, high + margin, 100)
    figure = new_figure(9, 3.6)
    axes = figure.subplots()
    lines = [_draw(axes, at, one.profile(thresholds)) for at, one in enumerate(comparison.values())]
    axes.set_ylim(-0.02, 1.02)
    _label(axes, lines, comparison, f"{comparison.scale} (τ)", "Share of runs above τ")
    return figure


def sample_efficiency(comparison: "Comparison", statistic: str) -> "Figure":
    statistic = choose("statistic", statistic, tables.TITLES)
    if not any(method.curves for method in comparison.values()):
        raise UnsupportedError(
            "These runs have only final scores. Give run folders, or a table with a step column."
        )
    figure = new_figure(9, 3.6)
    axes = figure.subplots()
    lines = [
        _draw(axes, at, method.sample_efficiency(statistic))
        if method.curves
        else axes.axhline(getattr(method, statistic), color=style_of(at)[0], linestyle="dashdot")
        for at, method in enumerate(comparison.values())
    ]
    axes.set_xlim(left=0)
    label = f"{tables.TITLES[statistic]} of {comparison.scale.lower()}"
    _label(axes, lines, comparison, "Training steps", label)
    return figure


def saved(figure: "Figure", path: FilePath | None) -> "Figure":
    if path is not None:
        suffix = Path(path).suffix.lower()
        if suffix not in (".pdf", ".png", ".svg"):
            raise ConfigError(f"A figure is a PDF, PNG or SVG file, so {path} should end in one.")
        write_atomically(path, [as_bytes(figure, suffix[1:])])
    return figure


def _draw(axes: Any, at: int, band: "Band") -> Any:
    colour, line = style_of(at)
    axes.fill_between(band.x, band.low, band.high, color=colour, alpha=0.18, linewidth=0)
    marker = "o" if len(band.x) == 1 else ""
    return axes.plot(band.x, band.y, color=colour, linestyle=line, marker=marker)[0]


def _label(axes: Any, lines: list[Any], comparison: "Comparison", x: str, y: str) -> None:
    axes.set_xlabel(x, **_AS_TEXT)
    axes.set_ylabel(y, **_AS_TEXT)
    tidy(axes)
    # Named afterwards, since a legend drops names that begin with an underscore.
    legend = axes.legend(lines, "x" * len(lines), frameon=False, loc=2, bbox_to_anchor=(1, 1))
    for text, name in zip(legend.get_texts(), comparison, strict=True):
        text.set(text=_short(name), **_AS_TEXT)


def _short(name: str) -> str:
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
