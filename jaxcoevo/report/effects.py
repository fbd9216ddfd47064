"""Effects with intervals, by group: from each subject's readings to tables, words and figures."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxcoevo.report.comparisons import would_have
from jaxcoevo.report.figures import GREY, colour_of, legend_above, panels, plain
from jaxcoevo.report.statistics import (
    LEVEL,
    NOT_ENOUGH,
    Estimate,
    detectable,
    holm,
    margin,
    p_value,
)

_KEYS = ["group", "measure", "x"]


@dataclasses.dataclass(frozen=True)
class Effects:
    """A row for each group, measure and `x`: its value, error and interval, NaN if there is none.

    With two or more independent lineages the unit is the lineage. With one it is the episode, and
    the interval speaks only of the subjects at hand.
    """

    rows: pd.DataFrame
    lineages: pd.DataFrame  # each one's own value

    @classmethod
    def of(cls, readings: pd.DataFrame) -> Self:
        """`readings` has group, lineage, measure, x, value, error, episodes, least and most."""
        options: Any = {"sort": False, "dropna": False}
        each = readings.assign(variance=readings.error**2).groupby(_KEYS, **options)
        lines = readings.groupby([*_KEYS, "lineage"], as_index=False, **options).value.mean()
        across = lines.groupby(_KEYS, **options).value.agg(["mean", "sem", "count"])
        runs, episodes = across["count"].to_numpy(), each.episodes.sum().to_numpy()
        within = (each.variance.sum(min_count=1) ** 0.5 / each.value.count()).to_numpy()
        # One run that had something to measure, among many that had not, is not their group.
        alone = (each.lineage.nunique().to_numpy() == 1) & (episodes > 0)
        rows = across.index.to_frame(index=False).assign(
            value=across["mean"].to_numpy(),
            # A few runs may agree by luck, but not more closely than their episodes allow.
            error=np.where(alone, within, np.maximum(across["sem"], np.nan_to_num(within))),
            units=np.where(alone, episodes, runs),
            unit=np.where(alone, "episodes", "runs"),
        )
        rows, bounds = (
            _with_intervals(rows),
            (each.least.min().to_numpy(), each.most.max().to_numpy()),
        )
        return cls(rows.assign(low=rows.low.clip(*bounds), high=rows.high.clip(*bounds)), lines)

    @property
    def groups(self) -> list[str]:
        return list(self.rows.group.unique())

    @property
    def measures(self) -> list[str]:
        """Those that are not curves."""
        return list(self.rows.measure[self.rows.x.isna()].unique())

    def of_group(self, group: str) -> Self:
        return type(self)(*(each[each.group == group] for each in (self.rows, self.lineages)))

    def get(self, measure: str, group: str | None = None) -> Estimate | None:
        """One estimate, of the first group by default; None if there is not enough data."""
        row = self._row(measure, group or self.groups[0])
        if row is None or np.isnan(row.value):
            return None
        return Estimate(row.value, None if np.isnan(row.low) else (row.low, row.high))

    def words(self, measure: str, group: str, style: str) -> str:
        if self._row(measure, group) is None:
            return ""
        if (estimate := self.get(measure, group)) is None:
            return NOT_ENOUGH
        return format(estimate, style) + ("" if estimate.interval else f" ({NOT_ENOUGH})")

    def listing(self, measure: str, style: str, unit: str = "", groups: Sequence[str] = ()) -> str:
        """A measure in words, for each group that has it. A lone group's has its interval."""
        found = {g: self.get(measure, g) for g in groups or self.groups if self._row(measure, g)}
        unknown = f"unknown ({NOT_ENOUGH})"
        words = {g: f"{e.value:{style}}{unit}" if e else unknown for g, e in found.items()}
        if len(self.groups) > 1:
            return _joined([f"{text} for {group}" for group, text in words.items()], "and")
        (estimate,), (text,) = found.values(), words.values()
        if estimate and estimate.interval:
            text += " (95% interval {:{style}} to {:{style}})".format(
                *estimate.interval, style=style
            )
        return text

    def verdict(
        self, measure: str, cause: str, outcome: str, style: str = "+.1f", unit: str = " points"
    ) -> str:
        """Say where `cause` changes `outcome`, by tests that are corrected for the groups."""
        rows = self.rows[(self.rows.measure == measure) & self.rows.low.notna()]
        if rows.empty:
            cause = cause[0].lower() + cause[1:]
            return f"There is {NOT_ENOUGH} to say whether {cause} changes {outcome}."
        is_seen = holm(p_value(rows.value, rows.error, rows.units - 1)) < LEVEL
        seen, unseen = rows[is_seen], rows[~is_seen]
        sizes = [detectable(row.error, row.units - 1, len(rows)) for row in unseen.itertuples()]
        size = would_have(max(sizes, default=0), style.removeprefix("+"), unit)
        if len(self.groups) == 1:
            where = f", at {self.listing(measure, style, unit)}"
        else:
            where = f" for {_joined(list(unseen.group), 'or')}"
        if seen.empty:
            return f"{cause}: a change in {outcome} was not detected{where}. {size}"
        found = (
            f"{cause} changes {outcome} by {self.listing(measure, style, unit, list(seen.group))}."
        )
        return found + f" A change was not detected{where}. {size}" * bool(sizes)

    def shown(
        self, styles: Mapping[str, str], paper: Mapping[str, str] | None = None
    ) -> pd.DataFrame:
        """A table in words of the measures in `styles`, with a column for each group."""
        names = [name for name in styles if name in self.measures]
        columns = [("Measure", names)]
        columns += [(g, [self.words(name, g, styles[name]) for name in names]) for g in self.groups]
        if paper and paper.keys() & names:
            columns.append(("The paper", [paper.get(name, "") for name in names]))
        return pd.concat([pd.Series(cells, name=title) for title, cells in columns], axis=1)

    def tidy(self) -> pd.DataFrame:
        """The rows for a program to read. A missing number is `pd.NA`, with a note."""
        rows = self.rows.assign(note=np.where(self.rows.low.isna(), NOT_ENOUGH, ""))
        rows = rows.drop(columns="x") if rows.x.isna().all() else rows
        return rows.astype(dict.fromkeys(rows.select_dtypes(float), "Float64"))

    def forest(self, sets: Mapping[str, Sequence[str]]) -> Figure:
        """Draw each set of measures as intervals about zero, in a panel with that axis label."""
        sets = {label: [n for n in names if n in self.measures] for label, names in sets.items()}
        sizes = [len(names) + 0.3 for names in sets.values()]
        height = 0.7 + sum(sizes) * (0.14 + 0.09 * len(self.groups)) / len(sets)
        figure, axes = panels(len(sets), 1, height=height + 0.3 / len(sets), height_ratios=sizes)
        for panel, (label, names) in zip(axes.flat, sets.items(), strict=True):
            self.draw_intervals(panel, names)
            panel.set(xlabel=label)
        legend_above(figure, self.groups)
        return figure

    def draw_intervals(self, axes: Axes, names: Sequence[str], null: float = 0.0) -> None:
        for index, group in enumerate(self.groups):
            colour, offset = colour_of(index), (index + 0.5) / len(self.groups) - 0.5
            for place, name in enumerate(names):
                if estimate := self.get(name, group):
                    y, own = place + 0.7 * offset, self._of_lineages(name, group)
                    axes.plot(own, np.full(len(own), y), ".", color=colour, alpha=0.35, ms=4)
                    axes.plot(estimate.value, y, "o", color=colour, markersize=4.5)
                    axes.plot(estimate.interval or [np.nan] * 2, [y, y], color=colour)
        for place, name in enumerate(names):
            if not any(self.get(name, group) for group in self.groups):
                axes.text(null, place, f" {NOT_ENOUGH}", va="center", color=GREY, fontsize=8)
            axes.axhspan(place - 0.5, place + 0.5, color="black", alpha=0.04 * (place % 2), lw=0)
        axes.axvline(null, color=GREY, linewidth=0.8)
        axes.set_yticks(range(len(names)), [plain(name) for name in names], fontsize=9)
        axes.set_ylim(max(len(names), 1) - 0.5, -0.5)

    def draw_curves(self, axes: Axes, measure: str) -> None:
        """Draw a measure against `x` for each group, in a band that is its interval."""
        for index, group in enumerate(self.groups):
            rows = self.rows[(self.rows.measure == measure) & (self.rows.group == group)]
            rows, colour = rows.sort_values("x"), colour_of(index)
            axes.fill_between(rows.x, rows.low, rows.high, color=colour, alpha=0.15, linewidth=0)
            axes.plot(rows.x, rows.value, color=colour)
        axes.grid(alpha=0.25)

    def _of_lineages(self, measure: str, group: str) -> pd.Series:
        each = self.lineages
        return each.value[(each.measure == measure) & (each.group == group)]

    def _row(self, measure: str, group: str) -> Any:
        found = self.rows[(self.rows.measure == measure) & (self.rows.group == group)]
        return next(found.itertuples(), None)


def contrast(first: pd.DataFrame, second: pd.DataFrame, group: str, measure: str) -> pd.DataFrame:
    """A row of `Effects` for one set of readings less another, with the lineage as the unit.

    It is paired if both have the same lineages. Otherwise it has the smaller one's freedom.
    """
    ours, theirs = (rows.groupby("lineage").value.mean().dropna() for rows in (first, second))
    paired = ours.index.equals(theirs.index)
    row = {"group": group, "measure": measure, "x": np.nan, "value": ours.mean() - theirs.mean()}
    between = (ours - theirs).sem() if paired else np.hypot(ours.sem(), theirs.sem())
    allowed = np.hypot(*((rows.error**2).sum() ** 0.5 / len(rows) for rows in (first, second)))
    row |= {"error": np.maximum(between, allowed), "units": min(len(ours), len(theirs))}
    rows, span = (
        _with_intervals(pd.DataFrame([row | {"unit": "runs"}])),
        first.most.max() - first.least.min(),
    )
    return rows.assign(low=rows.low.clip(-span, span), high=rows.high.clip(-span, span))


def _with_intervals(rows: pd.DataFrame) -> pd.DataFrame:
    reach = margin(rows.error, rows.units - 1)
    return rows.assign(low=rows.value - reach, high=rows.value + reach)


def _joined(words: Sequence[str], last: str) -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)
