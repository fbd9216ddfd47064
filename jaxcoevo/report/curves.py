"""Curves over generations. However long a run is, they have a bounded number of points."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from jaxcoevo.report.comparisons import ANY, Scale
from jaxcoevo.report.figures import HALF_WIDTH, colour_of, legend_above, panels, plain

CURVES_METHOD = (
    "Lines are means over seeds. A band is the mean's 95% interval; with under five seeds, a faint "
    "line shows each one instead. Long runs are averaged over neighbouring generations."
)
_MOST_POINTS = 200
_FEW_SEEDS = 5


def binned(table: pd.DataFrame, x: str, points: int = _MOST_POINTS) -> pd.DataFrame:
    """Average each seed's rows over neighbouring values of `x`, so that at most `points` remain."""
    places, values = pd.factorize(table[x], sort=True)
    bins = places // max(1, -(-len(values) // points))
    table = table.assign(**{x: table[x].groupby(bins).transform("mean")})
    return table.groupby(["seed", x], as_index=False).mean()


def draw_means(
    axes: Axes,
    tables: Mapping[str, pd.DataFrame],
    x: str,
    y: str,
    scale: Scale = ANY,
    points: int = _MOST_POINTS,
) -> None:
    """Draw each table's mean of `y` over its seeds, as `CURVES_METHOD` says."""
    for index, table in enumerate(tables.values()):
        rows, colour = (
            binned(table.loc[np.isfinite(table[y]), ["seed", x, y]], x, points),
            colour_of(index),
        )
        means = {at: scale.mean(values) for at, values in rows.groupby(x)[y]}
        marker = "o" if len(means) == 1 else None
        if rows.seed.nunique() >= _FEW_SEEDS:
            low, high = np.transpose([mean.interval or [np.nan] * 2 for mean in means.values()])
            axes.fill_between(list(means), low, high, color=colour, alpha=0.15, linewidth=0)
        elif rows.seed.nunique() > 1:
            for _, seed in rows.groupby("seed"):
                axes.plot(seed[x], seed[y], color=colour, alpha=0.3, lw=0.7, marker=marker, ms=3)
        axes.plot(list(means), [mean.value for mean in means.values()], color=colour, marker=marker)
    axes.grid(alpha=0.25)


def learning_curves(
    runs: Mapping[str, pd.DataFrame], metrics: Mapping[str, str], points: int = _MOST_POINTS
) -> Figure:
    """Draw one panel for each of `metrics`, which maps a column to its title."""
    columns = min(3, len(metrics))
    figure, axes = panels(
        -(-len(metrics) // columns), columns, height=2.9, width=HALF_WIDTH * min(columns, 2)
    )
    for panel, (metric, title) in zip(axes.flat, metrics.items(), strict=False):
        draw_means(panel, runs, "generation", metric, points=points)
        panel.set(xlabel="Generation", title=plain(title))
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        if max(np.abs(panel.get_ylim())) >= 1e4:
            panel.yaxis.set_major_formatter(EngFormatter(sep=""))
    for unused in axes.flat[len(metrics) :]:
        unused.remove()
    legend_above(figure, list(runs))
    return figure


def ends(table: pd.DataFrame, y: str) -> tuple[pd.Series, pd.Series]:
    """Each seed's first and last value of a metric."""
    by_seed = table.sort_values("generation").groupby("seed")[y]
    return by_seed.first(), by_seed.last()


def progress_table(
    curves: Mapping[str, pd.DataFrame], y: str, style: str, scale: Scale = ANY
) -> pd.DataFrame:
    """Each method's first and last generation, and its gain, in words."""
    rows = []
    for name, table in curves.items():
        first, last = ends(table, y)
        found = scale.mean(first), scale.mean(last), scale.gap(last, first).estimate
        cells = (format(each, style) for each in found)
        rows.append([name, *cells, f"{(last > first).sum()} of {len(last)}"])
    return pd.DataFrame(
        rows, columns=["", "Generation 0", "At the end", "Gain", "Seeds that gained"]
    )
