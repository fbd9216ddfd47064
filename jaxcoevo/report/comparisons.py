"""Methods against each other, with the run as the unit: a table, sentences and a figure."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from jaxcoevo.report.figures import COLOURS, plain
from jaxcoevo.report.statistics import NOT_ENOUGH, Estimate, holm, mean_of

METHOD = (
    "Brackets and bands are 95% intervals over runs. Two methods are compared by the mean of their "
    "differences, seed by seed, and by the Mann–Whitney U test, with Holm's correction."
)
_LEVEL = 0.05


@dataclasses.dataclass(frozen=True)
class Difference:
    """One method's result less another's."""

    first: str
    second: str
    estimate: Estimate
    p: float  # corrected; NaN with one run

    def words(self, style: str) -> str:
        if np.isnan(self.p):
            return (
                f"{self.first} against {self.second}: {self.estimate:+{style}}, from one run, "
                f"which is {NOT_ENOUGH}."
            )
        relation, ahead = "does not detectably differ from", self.estimate.value > 0
        if self.p < _LEVEL:
            relation = "beats" if ahead else "is worse than"
        elif np.prod(self.estimate.interval or 0) > 0:  # the interval and the test disagree
            relation = "may beat" if ahead else "may be worse than"
        return f"{self.first} {relation} {self.second}: {self.estimate:+{style}}, p = {self.p:.2g}."


def differences(
    results: Mapping[str, pd.Series], pairs: Sequence[tuple[str, str]], paired: bool = True
) -> list[Difference]:
    """Compare the pairs that are in `results`, which has each method's values by seed."""
    pairs = [pair for pair in pairs if {*pair} <= results.keys()]
    tests = [
        stats.mannwhitneyu(results[a], results[b]).pvalue if len(results[a]) > 1 else np.nan
        for a, b in pairs
    ]
    return [
        Difference(
            a, b, mean_of(results[a] - results[b]) if paired else _welch(results[a], results[b]), p
        )
        for (a, b), p in zip(pairs, holm(tests), strict=True)
    ]


def _welch(first: pd.Series, second: pd.Series) -> Estimate:
    low, high = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    return Estimate(first.mean() - second.mean(), (low, high))


def median_run(results: pd.Series) -> int:
    """The seed with the median result; of two in the middle, the weaker."""
    return int(results.sort_values(kind="stable").index[(len(results) - 1) // 2])


def progress_table(curves: Mapping[str, pd.DataFrame], y: str, style: str) -> pd.DataFrame:
    """Each method's first and last generation, and its gain, in words."""
    rows = []
    for name, table in curves.items():
        first, last = ends(table, y)
        cells = (format(mean_of(values), style) for values in (first, last, last - first))
        rows.append([name, *cells, f"{(last > first).sum()} of {len(last)}"])
    return pd.DataFrame(
        rows, columns=["", "Generation 0", "At the end", "Gain", "Runs that gained"]
    )


def ends(table: pd.DataFrame, y: str) -> tuple[pd.Series, pd.Series]:
    """Each seed's first and last value of a metric."""
    by_seed = table.sort_values("generation").groupby("seed")[y]
    return by_seed.first(), by_seed.last()


def draw_means(axes: Axes, curves: Mapping[str, pd.DataFrame], x: str, y: str) -> None:
    """Draw each table's mean of `y` over its seeds, in a band that is its 95% interval."""
    for index, table in enumerate(curves.values()):
        means = {at: mean_of(values) for at, values in table.dropna(subset=y).groupby(x)[y]}
        low, high = np.transpose([mean.interval or [np.nan] * 2 for mean in means.values()])
        colour, marker = COLOURS[index % len(COLOURS)], "o" if len(means) == 1 else None
        axes.fill_between(list(means), low, high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(list(means), [mean.value for mean in means.values()], color=colour, marker=marker)
    axes.grid(alpha=0.25)


def draw_runs(axes: Axes, results: Mapping[str, pd.Series]) -> None:
    """Draw a row for each method: a faint dot for each run, and their mean with its interval."""
    for index, values in enumerate(results.values()):
        mean, colour = mean_of(values), COLOURS[index % len(COLOURS)]
        axes.plot(values, np.full(len(values), index + 0.2), ".", color=colour, alpha=0.45)
        axes.plot(mean.interval or [np.nan] * 2, [index] * 2, color=colour)
        axes.plot(mean.value, index, "o", color=colour)
    axes.set_yticks(range(len(results)), map(plain, results))
    axes.set_ylim(len(results) - 0.4, -0.6)
    axes.grid(axis="x", alpha=0.25)
