"""A sweep's results as lines, or as heat maps."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from jaxcoevo.aliases import Table
from jaxcoevo.report.comparisons import Scale
from jaxcoevo.report.figures import COLOURS, HALF_WIDTH, colour_of, panels, plain
from jaxcoevo.report.statistics import PERCENT

_MARKERS = "osD^vP"
_COLUMNS = 4
_MOST_TICKS = 8
_MOST_NUMBERED = 64  # cells of a heat map


@dataclasses.dataclass(frozen=True)
class Shown:
    """A sweep's table with what is shown of it: any tests' success, or else the fitness."""

    table: pd.DataFrame
    varied: list[str]
    titles: list[str]  # of its columns to draw
    scale: Scale

    @classmethod
    def of(cls, table: pd.DataFrame, varied: list[str], episodes: int) -> Self:
        if not episodes:
            title = "Champion's fitness"
            return cls(table.assign(**{title: table.fitness}, steps=0), varied, [title], Scale())
        shown = {
            f"Success of {name[-1].upper()} (%)": 100 * values
            for name, values in table.filter(regex="^success_.$").items()
        }
        return cls(table.assign(**shown), varied, list(shown), Scale(PERCENT, episodes))

    @property
    def budgets(self) -> dict[str, pd.DataFrame]:
        """The rows of each test budget, by its name. Without tests there is one, with none."""
        groups = self.table.groupby("steps")
        return {f"by {steps:,} steps" if steps else "": rows for steps, rows in groups}

    def values(self, key: str) -> pd.Index:
        """Numbers in rising order, and words as they were given."""
        values = pd.Index(self.table[key].unique())
        return values.sort_values() if pd.api.types.is_numeric_dtype(values) else values


def sweep_figure(table: pd.DataFrame, varied: list[str], episodes: int) -> Figure:
    """Heat maps for two settings, and otherwise lines."""
    return (heat_maps if len(varied) == 2 else lines)(Shown.of(table, varied, episodes))


def lines(shown: Shown) -> Figure:
    """Results against the first setting. A line is a budget, or a combination of the others."""
    (first, *others), budgets = shown.varied, shown.budgets
    rows = {"": budgets}
    if others:
        rows = {
            budget: {
                point_words(others, point): each
                for point, each in table.groupby(others, sort=False)
            }
            for budget, table in budgets.items()
        }
    names, values = list(next(iter(rows.values()))), shown.values(first)
    height = 2.6 + (0.6 + 0.12 * len(names)) / len(rows)
    figure, axes = panels(len(rows), len(shown.titles), height, sharey=True)
    for row, (budget, tables) in zip(axes, rows.items(), strict=True):
        for panel, title in zip(row, shown.titles, strict=True):
            # Values are evenly spaced, which suits words, flags and geometric series alike.
            keys = [
                _line(
                    panel,
                    index,
                    values.get_indexer(table[first]) + 0.3 * ((index + 0.5) / len(names) - 0.5),
                    table[title],
                    shown.scale,
                )
                for index, table in enumerate(tables.values())
            ]
            _ticks(panel.xaxis, values)
            panel.set(
                xlabel=plain(first), title=f"{title} {budget}", xlim=(-0.5, len(values) - 0.5)
            )
            panel.grid(alpha=0.25)
    if any(names):
        columns = (4, 3, 1)[min(len(others), 2)]
        figure.legend(
            keys, [*map(plain, names)], loc="outside upper center", ncols=columns, frameon=False
        )
    return figure


def _line(axes: Axes, index: int, x: np.ndarray, y: pd.Series, scale: Scale) -> Any:
    means = {place: scale.mean(seeds) for place, seeds in y.groupby(x)}
    reach = [np.abs(np.subtract(m.interval or [m.value] * 2, m.value)) for m in means.values()]
    axes.plot(x, y, ".", color=colour_of(index), alpha=0.35)
    return axes.errorbar(
        list(means),
        [mean.value for mean in means.values()],
        np.transpose(reach),
        color=colour_of(index),
        elinewidth=0.7,
        marker=_MARKERS[index // len(COLOURS) % len(_MARKERS)],
    )


def heat_maps(shown: Shown) -> Figure:
    """The means over seeds for two settings: a map for each result and budget, on one scale."""
    (across, up), budgets = shown.varied, shown.budgets
    xs, ys = shown.values(across), shown.values(up)
    maps = {
        f"{title}\n{budget}".strip(): table.pivot_table(title, up, across)
        .reindex(index=ys, columns=xs)
        .to_numpy()
        for title in shown.titles
        for budget, table in budgets.items()
    }
    columns = min(len(budgets), _COLUMNS) if len(budgets) > 1 else len(maps)
    width = HALF_WIDTH * min(columns, 2)
    figure, axes = panels(-(-len(maps) // columns), columns, 3.2, width, sharey=True)
    finite = np.ma.masked_invalid([*maps.values()])
    colours = Normalize(0 if shown.scale.trials else finite.min(), finite.max())
    style = ".0f" if shown.scale.trials else ".3g"
    for panel, (title, means) in zip(axes.flat, maps.items(), strict=False):
        edges = (np.arange(len(each) + 1) - 0.5 for each in (xs, ys))
        picture = panel.pcolormesh(
            *edges, means, cmap="viridis", norm=colours, rasterized=means.size > _MOST_NUMBERED
        )
        for (y, x), mean in np.ndenumerate(means if means.size <= _MOST_NUMBERED else []):
            colour = "black" if colours(mean) > 0.6 else "white"
            panel.text(x, y, f"{mean:{style}}", ha="center", va="center", color=colour, fontsize=8)
        _ticks(panel.xaxis, xs, tilt=len(maps) > 2 and sum(len(str(x)) for x in xs) > 18)
        _ticks(panel.yaxis, ys)
        panel.set_title(title, fontsize=10)
        panel.set(xlabel=plain(across))
    figure.supylabel(plain(up), fontsize=10)
    figure.colorbar(picture, ax=axes, shrink=0.8, label="Mean over seeds")
    for unused in axes.flat[len(maps) :]:
        unused.remove()
    return figure


def point_words(keys: Sequence[str], values: Sequence[object]) -> str:
    return ", ".join(f"{key} = {value}" for key, value in zip(keys, values, strict=True))


def _ticks(axis: Axis, values: pd.Index, tilt: bool = False) -> None:
    shown = slice(None, None, -(-len(values) // _MOST_TICKS))
    style: Table = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if tilt else {}
    axis.set_ticks(range(len(values))[shown], [plain(each, 20) for each in values[shown]], **style)
