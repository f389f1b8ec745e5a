"""Draws curves, and embeds figures in a page."""

import base64
import io
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from envloom.errors import UnsupportedError
from envloom.records.curves import Curve
from envloom.support.extras import install_command

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#8c564b")
_LINES = ("solid", "dashed", "dotted")


def style_of(index: int) -> tuple[str, str]:
    """A colour and a kind of line, in words that both Matplotlib and CSS know."""
    return _COLOURS[index % len(_COLOURS)], _LINES[index // len(_COLOURS) % len(_LINES)]


def missing_package(name: str) -> UnsupportedError:
    return UnsupportedError(f"Reports and plots need {name}. Run: {install_command('report')}")


def new_figure(width: float, height: float) -> "Figure":
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise missing_package("Matplotlib") from None
    return Figure(figsize=(width, height), layout="constrained")


def tidy(axes: Any) -> None:
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def plot(
    lines: Sequence[tuple[int, Curve]],
    dots: Sequence[tuple[int, Curve]],
    labels: tuple[str, str],
    from_zero: bool = False,
) -> str:
    """A figure's URL. Each curve comes with the index of its style: the page is the legend."""
    figure = new_figure(9, 3.4)
    axes = figure.subplots()
    for at, curve in dots:
        axes.plot(*curve, "o", color=style_of(at)[0], alpha=0.3, markersize=4, markeredgewidth=0)
    for at, curve in lines:
        colour, line = style_of(at)
        marker = "o" if len(curve.x) == 1 else ""
        axes.plot(*curve, color=colour, linestyle=line, linewidth=1.2, marker=marker)
    axes.set_xlabel(labels[0])
    axes.set_ylabel(labels[1], parse_math=False)
    axes.set_xlim(left=0)
    if from_zero:
        axes.set_ylim(0, axes.get_ylim()[1] * 1.05)
    tidy(axes)
    return as_svg_url(figure)


def as_bytes(figure: "Figure", kind: str) -> bytes:
    import matplotlib

    content = io.BytesIO()
    # In SVG the viewer draws the text, with fonts for any script. Journals refuse Type 3 fonts.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}),
        warnings.catch_warnings(),
    ):
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(
            content, format=kind, dpi=200, metadata={"Date": None} if kind == "svg" else None
        )
    return content.getvalue()


def as_svg_url(figure: "Figure") -> str:
    return data_url("image/svg+xml", as_bytes(figure, "svg"))


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
