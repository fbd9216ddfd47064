"""Methods against each other, with the run as the unit: a table, sentences and a figure."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy import stats

from jaxcoevo.report.figures import COLOURS, plain
from jaxcoevo.report.statistics import (
    NOT_ENOUGH,
    POSITIVE,
    UNBOUNDED,
    Estimate,
    holm,
    margin,
    mean_of,
    percent_error,
    within,
)

METHOD = (
    "Brackets and bands are 95% intervals over runs. Two methods are compared by the mean of their "
    "differences, seed by seed, and by the Mann–Whitney U test, with Holm's correction."
)
_LEVEL = 0.05


@dataclasses.dataclass(frozen=True)
class Scale:
    """What a run's result can be. With `trials`, it is a percentage of that many episodes."""

    bounds: tuple[float, float] = UNBOUNDED
    trials: int = 0

    def mean(self, values: ArrayLike) -> Estimate:
        return mean_of(values, self.bounds, self._errors(values))

    def paired(self, first: pd.Series, second: pd.Series) -> Estimate:
        """The mean of the runs' differences."""
        errors = np.hypot(self._errors(first), self._errors(second))
        return mean_of(first - second, self._gaps, errors)

    def unpaired(self, first: pd.Series, second: pd.Series) -> Estimate:
        """The difference of two means, with Welch's interval."""
        runs = np.array([len(first), len(second)])
        spreads = [max(np.var(x, ddof=1), np.mean(self._errors(x) ** 2)) for x in (first, second)]
        variances = spreads / runs
        freedom = variances.sum() ** 2 / (variances**2 / (runs - 1)).sum()
        reach = float(margin(variances.sum() ** 0.5, freedom))
        return within(first.mean() - second.mean(), reach, self._gaps)

    @property
    def _gaps(self) -> tuple[float, float]:
        return self.bounds[0] - self.bounds[1], self.bounds[1] - self.bounds[0]

    def _errors(self, values: ArrayLike) -> np.ndarray:
        return percent_error(values, self.trials) if self.trials else np.zeros(())


ANY, AMOUNT = Scale(), Scale(POSITIVE)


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
    results: Mapping[str, pd.Series],
    pairs: Sequence[tuple[str, str]],
    paired: bool = True,
    scale: Scale = ANY,
) -> list[Difference]:
    """Compare the pairs that are in `results`, which has each method's values by seed."""
    pairs = [pair for pair in pairs if {*pair} <= results.keys()]
    tests = [
        stats.mannwhitneyu(results[a], results[b]).pvalue if len(results[a]) > 1 else np.nan
        for a, b in pairs
    ]
    subtract = scale.paired if paired else scale.unpaired
    return [
        Difference(a, b, subtract(results[a], results[b]), p)
        for (a, b), p in zip(pairs, holm(tests), strict=True)
    ]


def median_run(results: pd.Series) -> int:
    """The seed with the median result; of two in the middle, the weaker."""
    return int(results.sort_values(kind="stable").index[(len(results) - 1) // 2])


def progress_table(
    curves: Mapping[str, pd.DataFrame], y: str, style: str, scale: Scale = ANY
) -> pd.DataFrame:
    """Each method's first and last generation, and its gain, in words."""
    rows = []
    for name, table in curves.items():
        first, last = ends(table, y)
        cells = (
            format(each, style)
            for each in (scale.mean(first), scale.mean(last), scale.paired(last, first))
        )
        rows.append([name, *cells, f"{(last > first).sum()} of {len(last)}"])
    return pd.DataFrame(
        rows, columns=["", "Generation 0", "At the end", "Gain", "Runs that gained"]
    )


def ends(table: pd.DataFrame, y: str) -> tuple[pd.Series, pd.Series]:
    """Each seed's first and last value of a metric."""
    by_seed = table.sort_values("generation").groupby("seed")[y]
    return by_seed.first(), by_seed.last()


def draw_means(
    axes: Axes, curves: Mapping[str, pd.DataFrame], x: str, y: str, scale: Scale = ANY
) -> None:
    """Draw each table's mean of `y` over its seeds, in a band that is its 95% interval."""
    for index, table in enumerate(curves.values()):
        means = {at: scale.mean(values) for at, values in table.dropna(subset=y).groupby(x)[y]}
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
