"""Conditions against each other, with the seed as the unit: in numbers, words and figures."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from jaxcoevo.report.figures import GREY, HALF_WIDTH, colour_of, panels, plain
from jaxcoevo.report.page import Section
from jaxcoevo.report.statistics import (
    LEVEL,
    NOT_ENOUGH,
    POSITIVE,
    UNBOUNDED,
    Estimate,
    Measure,
    detectable,
    holm,
    margin,
    mean_of,
    p_value,
    percent_error,
    within,
)

METHOD = (
    "Each small dot is one seed, and each large one the mean with its 95% interval. Conditions are "
    "compared seed by seed where they share seeds, by Student's t. A difference counts as detected "
    "if p is under 0.05 after Holm's correction for the number of comparisons; the intervals are "
    "not corrected. A size that “would have been” detected is one that as many seeds find four "
    "times in five."
)


class Gap(NamedTuple):
    """One mean less another."""

    estimate: Estimate
    error: float
    freedom: float  # NaN if there is no interval


@dataclasses.dataclass(frozen=True)
class Scale:
    """What a seed's result can be. With `trials`, it is a percentage of that many episodes."""

    bounds: tuple[float, float] = UNBOUNDED
    trials: int = 0

    def mean(self, values: ArrayLike) -> Estimate:
        return mean_of(values, self.bounds, self._errors(values))

    def gap(self, first: pd.Series, second: pd.Series, shared: Measure | None = None) -> Gap:
        """Compare results that are indexed by seed. Seeds in both are paired.

        It is the paired t-test if all are, and Welch's if none is. A few seeds may agree by luck,
        so the error is at least that of the episodes. `shared` is the same gap, episode by episode;
        with it, a lone seed is compared too, as a fixed pair of controllers.
        """
        value, sizes = float(first.mean() - second.mean()), np.array([len(first), len(second)])
        if shared is not None and shared.units > 1:
            least = shared.error
        elif sizes.min() > 1:
            least = sum(np.mean(self._errors(x) ** 2) / len(x) for x in (first, second)) ** 0.5
        else:
            return Gap(Estimate(value, None), np.nan, np.nan)
        error, freedom = _over_seeds(first, second)
        if shared is not None and np.isnan(freedom):
            freedom = shared.units - 1
        error, span = max(error, least), self.bounds[1] - self.bounds[0]
        estimate = within(value, float(margin(error, freedom)), (-span, span))
        return Gap(estimate, error, freedom if estimate.interval else np.nan)

    def _errors(self, values: ArrayLike) -> np.ndarray:
        return percent_error(values, self.trials) if self.trials else np.zeros(())


ANY, AMOUNT = Scale(), Scale(POSITIVE)


def _over_seeds(first: pd.Series, second: pd.Series) -> tuple[float, float]:
    """The standard error and the degrees of freedom, for samples that may overlap in part."""
    sizes = np.array([len(first), len(second)])
    spreads = np.nan_to_num([first.std(), second.std()])
    if not (variances := spreads**2 / sizes).any():
        return 0.0, float(sizes.max() - 1) or np.nan
    welch = variances.sum() ** 2 / (variances**2 / np.maximum(sizes - 1, 1)).sum()
    ours, theirs = first.align(second, join="inner")
    if (pairs := len(ours)) < 2:
        return float(variances.sum() ** 0.5), float(welch)
    correlation = ours.corr(theirs) if ours.std() and theirs.std() else 0.0
    variance = variances.sum() - 2 * correlation * spreads.prod() * pairs / sizes.prod()
    alone = 1 - 2 * pairs / sizes.sum()
    return float(max(variance, 0) ** 0.5), float((1 - alone) * (pairs - 1) + alone * welch)


@dataclasses.dataclass(frozen=True)
class Difference:
    """One condition's result less another's."""

    first: str
    second: str
    estimate: Estimate
    p: float  # corrected; NaN if there is no interval
    detectable: float  # infinite if no possible difference is

    @property
    def detected(self) -> bool:
        return bool(self.p < LEVEL)

    def words(self, style: str, unit: str = "") -> str:
        value, interval = self.estimate.value, self.estimate.interval
        both = f"{self.first} against {self.second}"
        if interval is None:
            return f"{both}: {value:+{style}}{unit}, with {NOT_ENOUGH} to tell that from chance."
        if self.detected:
            low, high = sorted(map(abs, interval))
            return (
                f"{self.first} is {abs(value):{style}}{unit} {'above' if value > 0 else 'below'} "
                f"{self.second} (95% interval {low:{style}} to {high:{style}})."
            )
        low, high = interval
        corrected = ", once corrected for the number of comparisons" * (low * high > 0)
        return (
            f"{both}: a difference was not detected{corrected} ({value:+{style}}{unit}, 95% "
            f"interval {low:+{style}} to {high:+{style}}). "
            f"{would_have(self.detectable, style, unit)}"
        )


def would_have(size: float, style: str, unit: str) -> str:
    if np.isfinite(size):
        return f"One of about {size:{style}}{unit} would have been."
    return "These seeds are too few to detect one of any size."


def differences(
    results: Mapping[str, pd.Series],
    pairs: Sequence[tuple[str, str]],
    scale: Scale = ANY,
    shared: Mapping[str, Measure] | None = None,
) -> list[Difference]:
    """Compare those `pairs` that are in `results`, which has each condition's values by seed.

    `shared` has each one's mean again, over episodes that all of them played.
    """
    pairs = [pair for pair in pairs if {*pair} <= results.keys()]
    gaps = [
        scale.gap(results[a], results[b], shared[a] - shared[b] if shared else None)
        for a, b in pairs
    ]
    tests = holm([p_value(gap.estimate.value, gap.error, gap.freedom) for gap in gaps])
    sizes = np.array([detectable(gap.error, gap.freedom, len(gaps)) for gap in gaps])
    sizes[sizes > scale.bounds[1] - scale.bounds[0]] = np.inf
    return [
        Difference(*pair, gap.estimate, float(p), float(size))
        for pair, gap, p, size in zip(pairs, gaps, tests, sizes, strict=True)
    ]


def strongest(found: Sequence[Difference], most: int) -> list[Difference]:
    """At most `most` of them, in their own order: those that chance explains least."""
    kept = np.argsort([each.p for each in found], kind="stable")[:most]
    return [found[index] for index in sorted(kept.tolist())]


def median_run(results: pd.Series) -> int:
    """The index of the median result; of two in the middle, the weaker."""
    return int(results.sort_values(kind="stable").index[(len(results) - 1) // 2])


def comparison_section(
    title: str,
    results: Mapping[str, pd.Series],
    found: Sequence[Difference],
    style: str,
    scale: Scale = ANY,
    words: Sequence[str] = (),
) -> Section:
    """What a page leads with: every seed of every condition, and their differences."""
    rows = {name: (values, scale.mean(values)) for name, values in results.items()}
    baseline, *others = {each.second for each in found} or [""]
    gaps = {
        each.first + f" less {each.second}" * bool(others): (
            (results[each.first] - results[each.second]).dropna(),
            each.estimate,
        )
        for each in found
    }
    table = [[name, len(values), format(mean, style)] for name, (values, mean) in rows.items()]
    height = 0.8 + 0.45 * max(len(rows), len(gaps))
    return Section(
        title,
        [*words, METHOD],
        pd.DataFrame(table, columns=["", "Seeds", "Mean"]),
        _dots(rows, title, height),
        beside=_dots(gaps, "Difference" if others else f"Less {baseline}", height, zero=True)
        if gaps
        else None,
        name="comparison",
        data=pd.concat(results, names=["condition", "seed"]).reset_index(name="value"),
    )


def _dots(
    rows: Mapping[str, tuple[pd.Series, Estimate]], label: str, height: float, zero: bool = False
) -> Figure:
    figure, ((axes,),) = panels(1, 1, height, HALF_WIDTH)
    for index, (values, mean) in enumerate(rows.values()):
        colour = GREY if zero else colour_of(index)
        # In order of size, so that equal results do not hide each other.
        heights = index + 0.16 + 0.06 * (np.arange(len(values)) % 4)
        axes.plot(values.sort_values(), heights, ".", color=colour, alpha=0.55)
        axes.plot(mean.interval or [np.nan] * 2, [index] * 2, color=colour)
        axes.plot(mean.value, index, "o", color=colour)
    if zero:
        axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(rows)), [plain(name, 24) for name in rows], fontsize=9)
    axes.set(ylim=(len(rows) - 0.4, -0.5), xlabel=plain(label, 40))
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.grid(axis="x", alpha=0.25)
    return figure
