"""Figures. They are made without pyplot, so no global state or screen is touched."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

# Okabe and Ito's palette, which survives colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#57606a"
HALF_WIDTH = 5.0  # inches; two such figures stand side by side, or one on a phone

_DOTS_PER_INCH = 150
_MOST_DRAWN = 1500  # points of one line, beyond which it becomes pixels, to keep a page small


def panels(
    rows: int, columns: int, height: float = 3.4, width: float = 2 * HALF_WIDTH, **options: Any
) -> tuple[Figure, Any]:
    """Return a figure and its axes, [rows, columns]. `height` is a row's, in inches."""
    figure = Figure(figsize=(width, rows * height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def colour_of(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def plain(label: object, width: int = 60) -> str:
    """A label may be a user's, so it is not mathematics, and may be long."""
    text = "".join(each if each.isprintable() else " " for each in str(label))
    return textwrap.fill(text, width, max_lines=4, placeholder="…").replace("$", r"\$")


def legend_above(figure: Figure, labels: Sequence[str], markers: Sequence[str] = ()) -> None:
    """Name the colours, in order, as lines or as `markers`."""
    styles: list[Any] = [{"marker": marker, "linestyle": ""} for marker in markers] or [{}] * len(
        labels
    )
    keys = [
        Line2D([], [], color=COLOURS[i % len(COLOURS)], **style) for i, style in enumerate(styles)
    ]
    columns = 5 if max(map(len, labels)) < 25 else 2
    figure.legend(
        keys, map(plain, labels), loc="outside upper center", ncols=columns, frameon=False
    )


def file_of(figure: Figure, kind: str) -> bytes:
    """The contents of a "png", "svg" or "pdf" file. In the last two, text stays text."""
    for line in (line for axes in figure.axes for line in axes.lines):
        line.set_rasterized(np.size(line.get_xdata()) > _MOST_DRAWN)
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "jaxcoevo", "pdf.fonttype": 42}):
        figure.savefig(file := io.BytesIO(), format=kind, dpi=_DOTS_PER_INCH, metadata=undated)
    return file.getvalue()
